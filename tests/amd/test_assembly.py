"""The code object is encoded without parsing the assembly, so LLVM's assembler is an independent check of it."""

import subprocess

import pytest
from amd.solutions import classic_case, random_cases, subtile_case, write_config

CASES = [
    (classic_case, "gfx942"),
    (classic_case, "gfx950"),
    (classic_case, "gfx1250"),
    (classic_case, "gfx90a"),
    (classic_case, "gfx1100"),
    (classic_case, "gfx1201"),
    (subtile_case, "gfx950"),
    (subtile_case, "gfx1250"),
]


def section(path, name, folder):
    dump = folder / "section.bin"
    subprocess.run(["llvm-objcopy-22", f"--dump-section={name}={dump}", path, folder / "copy.o"], check=True)
    return dump.read_bytes()


def assert_same_bytes(kernel, folder):
    assembled = folder / "assembled.o"
    target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={kernel['arch']}"]
    subprocess.run(["llvm-mc-22", *target, "-filetype=obj", kernel["assembly"], "-o", assembled], check=True)
    assert section(assembled, ".text", folder) == section(kernel["code_object"], ".text", folder)
    # Bytes 16 to 23 of the descriptor are the distance to the code, which only linking fills in.
    theirs, ours = (section(path, ".rodata", folder) for path in (assembled, kernel["code_object"]))
    assert (theirs[:16], theirs[24:]) == (ours[:16], ours[24:])


def test_the_example(cli, root, tmp_path):
    (kernel,) = cli.json("generate", root / "examples" / "gfx950_bf16.yaml", "-o", tmp_path)["kernels"]
    assert_same_bytes(kernel, tmp_path)


@pytest.mark.parametrize(("make", "arch"), CASES)
def test_random_solutions(cli, tmp_path, make, arch):
    path = write_config(tmp_path / "cases.yaml", arch, random_cases(make, arch, range(12)))
    kernels = cli.json("generate", path, "-o", tmp_path)["kernels"]
    assert len(kernels) >= 6
    for kernel in kernels:
        assert_same_bytes(kernel, tmp_path)
