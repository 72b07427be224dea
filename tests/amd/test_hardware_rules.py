"""What AMD's own tools do for the hardware's sake (docs/internals/amd-hardware.md), in kernels, helpers and libraries."""

import json
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from amd.splits import ARCHS, small_tile, sweep, write_sweeps
from amd.test_assembly import assert_same_bytes, section
from configs import BF16_TN
from emulator.snippets import kinds, run, write_launch
from library import logic_files

# The padding's word, the bytes of a cache line, and the lines that follow the last one of code.
PADDING = {"gfx942": (0xBF800000, 64, 16), "gfx950": (0xBF800000, 64, 16), "gfx1250": (0xBF9F0000, 128, 3)}
OPENING = ["s_mov_b64 s[64:65], 0", "v_nop", "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"]
ELF_FLAGS, STRICT = 48, 0xEB


def generate(cli, folder, arch, problem=BF16_TN, **parameters):
    config = write_sweeps(folder / "config.yaml", arch, [sweep(problem, parameters, [(128, 64, 1, 256)])])
    (kernel,) = cli.json("generate", config, "-o", folder)["kernels"]
    return kernel


def code_objects(cli, folder, arch):
    """A kernel with a summing helper, and a library of two kernels with theirs."""
    generate(cli, folder, arch, **small_tile(arch, GlobalSplitU=2))
    k = 16 if arch == "gfx942" else 32
    solutions = [logic_files.solution((1, 1), k=k, GlobalSplitU=2), logic_files.solution((1, 2), k=k)]
    logic = logic_files.write(
        folder / "logic/a.yaml", solutions, {(8, 8, 1, 512): 0, (64, 64, 1, 64): 1}, arch
    )
    cli("library", logic, "-o", folder / "built")
    files = [*folder.glob("*.co"), *(folder / "built/library").rglob("*co")]
    assert len(files) == 4
    return files


def functions(path):
    """The offset in .text and the size of each, in order."""
    rows = subprocess.check_output(["llvm-nm-22", "-nS", path], text=True).splitlines()
    found = [(int(row.split()[0], 16), int(row.split()[1], 16)) for row in rows if row.split()[2] == "T"]
    return [(address - found[0][0], size) for address, size in found]


@pytest.mark.parametrize("arch", ARCHS)
def test_code_is_padded_for_the_prefetcher(cli, tmp_path, arch):
    word, line, lines = PADDING[arch]
    for path in code_objects(cli, tmp_path, arch):
        text, places = section(path, ".text", tmp_path), functions(path)
        ends = [offset + size for offset, size in places]
        assert len(text) == -(-ends[-1] // line) * line + lines * line
        for end, following in zip(ends, [offset for offset, _ in places[1:]] + [len(text)], strict=True):
            assert text[end - 4 : end] != struct.pack(
                "<I", word
            )  # a kernel does not carry padding of its own
            assert text[end:following] == struct.pack("<I", word) * ((following - end) // 4)
    for source in tmp_path.glob("*.s"):
        assert_same_bytes(
            {"arch": arch, "assembly": source, "code_object": source.with_suffix(".co")}, tmp_path
        )


def test_every_gfx1250_kernel_opens_as_amds_do(cli, tmp_path):
    for path in code_objects(cli, tmp_path, "gfx1250"):
        listing = subprocess.check_output(["llvm-objdump-22", "-d", path], text=True)
        starts = re.findall(r">:\n(.*?)//.*\n(.*?)//.*\n(.*?)//", listing)
        assert [[line.strip() for line in start] for start in starts] == [OPENING] * len(functions(path))


@pytest.mark.parametrize("sparse", [0, 1, 2])
def test_only_dense_kernels_issue_past_their_wmma(cli, tmp_path, sparse):
    instruction = [16, 16, 64 if sparse else 32, 1, 1, 2, 2, 1, 1]
    problem = BF16_TN | {"Sparse": sparse}
    kernel = generate(
        cli, tmp_path, "gfx1250", problem, MatrixInstruction=instruction, DepthU=128, SourceSwap=sparse == 2
    )
    listing = subprocess.check_output(["llvm-objdump-22", "-d", kernel["code_object"]], text=True)
    assert ("v_swmmac" in listing, "SCHED_MODE" in listing) == (sparse != 0, sparse == 0)


def cluster_launch(folder, kernel, **more):
    """Two by two tiles of 64x32, in one cluster."""
    m, n, k = 128, 64, 256
    launch = {
        "code": kernel["code_object"],
        "grid": [2, 2, 1],
        "cluster": [2, 2, 1],
        "block": [kernel["threads"], 1, 1],
        "buffers": {"a": {"bytes": 2 * m * k}, "b": {"bytes": 2 * n * k}, "d": {"bytes": 2 * m * n}},
        "arguments": [
            *({"u32": word} for word in (1, 1, 1, 4, m, n, 1, k)),
            *({"buffer": name} for name in "ddab"),
            *({"u32": word} for word in (m, 0, m, 0, k, 0, k, 0)),
            {"f32": 1},
            {"f32": 0},
        ],
    }
    (folder / "launch.json").write_text(json.dumps(launch | more))
    return folder / "launch.json"


@pytest.mark.parametrize("subtile", [True, False], ids=["subtile", "classic"])
def test_a_cluster_is_safe_on_a0_unless_multicast_is_asked_for(cli, tmp_path, subtile):
    parameters = small_tile("gfx1250", ClusterDim=[2, 2], TDMInst=3, UseSubtileImpl=subtile)
    kernel = generate(cli, tmp_path, "gfx1250", **parameters)
    report = cli.json("emulate", cluster_launch(tmp_path, kernel, stepping="A0"))
    assert (report["bytes_written"]["d"], report["warnings"]) == (2 * 128 * 64, [])

    kernel = generate(cli, tmp_path, "gfx1250", **parameters, ClusterMulticast=True)
    report = cli.json("emulate", cluster_launch(tmp_path, kernel, stepping="A0"), status=1)
    assert kinds(report) == {"deadlock"}
    assert all(each["instructions"][0]["text"].startswith("tensor_load") for each in report["findings"])
    report = cli.json("check", tmp_path / "config.yaml")
    assert "can hang stepping A0" in report["results"][0]["warnings"][0]["message"]


@pytest.mark.parametrize(
    "load", ["cluster_load_b32 v4, v1, s[4:5]", "cluster_load_async_to_lds_b32 v1, v1, s[4:5]"]
)
@pytest.mark.parametrize(
    ("mask", "stepping", "found"), [(3, "A0", {"deadlock"}), (0, "A0", set()), (3, "B0", set())]
)
def test_a0_has_no_multicast_for_other_loads_either(cli, tmp_path, load, mask, stepping, found):
    launch = {"grid": [2, 1, 1], "cluster": [2, 1, 1], "stepping": stepping}
    assert kinds(run(cli, tmp_path, "gfx1250", f"s_mov_b32 m0, {mask}\n{load}", **launch)) == found


@pytest.mark.parametrize("form", ["assembly", "code_object"])
def test_strict_code_runs_on_a0(cli, tmp_path, form):
    kernel = generate(
        cli, tmp_path, "gfx1250", **small_tile("gfx1250", ClusterDim=[2, 2], ClusterMulticast=True)
    )
    path = Path(kernel[form])
    contents = bytearray(path.read_bytes())
    if form == "assembly":
        contents = contents.replace(b"amdgcn-amd-amdhsa--gfx1250", b"amdgpu12.50s-amd-amdhsa--gfx1250-strict")
    else:
        contents[ELF_FLAGS] = STRICT
    path.write_bytes(contents)
    assert kinds(cli.json("emulate", cluster_launch(tmp_path, kernel, code=str(path)), status=1)) == {
        "deadlock"
    }
    assert cli.json("emulate", cluster_launch(tmp_path, kernel, code=str(path), stepping="B0"))["valid"]


@pytest.mark.parametrize(
    ("arch", "store", "target"),
    [
        ("gfx1250", "global_store_b32", "amdgcn-amd-amdhsa--gfx1250-strict:xnack-"),
        ("gfx942", "global_store_dword", "amdgpu9.42-amd-amdhsa-unknown-gfx942"),
        ("gfx950", "global_store_dword", "amdgpu9.50-amd-amdhsa-unknown-gfx950:sramecc+:xnack-"),
    ],
)
def test_assembly_of_a_later_llvm_keeps_its_line_numbers(cli, tmp_path, arch, store, target):
    launch = write_launch(tmp_path, arch, f"{store} v1, v9, s[4:5]", np.zeros(64, np.uint32))
    source = (tmp_path / "k.s").read_text().replace(f"amdgcn-amd-amdhsa--{arch}", target)
    (tmp_path / "k.s").write_text(source)
    (site,) = cli.json("emulate", launch, status=1)["findings"][0]["instructions"]
    assert source.splitlines()[site["line"] - 1] == site["text"]


@pytest.mark.parametrize("name", ["gfx1250-strict", "gfx1250v0"])
def test_the_names_of_a0_are_read_wherever_a_target_is_named(cli, tmp_path, name):
    kernel = generate(cli, tmp_path, name, **small_tile("gfx1250"))
    assert kernel["arch"] == "gfx1250"
    config = write_sweeps(tmp_path / "other.yaml", "gfx942", [sweep(BF16_TN, small_tile("gfx1250"))])
    assert cli.json("check", config, "--arch", name.upper())["kernels"][0]["name"] == kernel["name"]
    picks = [
        cli.json("select", "--arch", arch, "--size", "512x512x512")["kernel"] for arch in (name, "gfx1250")
    ]
    assert picks[0] == picks[1]
    logic = logic_files.write(tmp_path / "logic/a.yaml", [logic_files.solution()], {(64, 64, 1, 64): 0}, name)
    assert cli.json("library", logic, "--arch", name, "-o", tmp_path / "built")["kernels"]
    assert cli.json("select", "--logic", logic)["sizes"]
