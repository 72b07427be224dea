"""`heddle swap`, on small trees that start their generator in the ways that hipBLASLt's releases do."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml
from library.logic_files import contents, items, solution, write

OWN_GENERATOR = '''#!/usr/bin/env python3
"""Stands for the tree's own generator."""
from __future__ import annotations

import sys

if __name__ == "__main__":
    sys.exit("the tree's own generator ran")
'''
# For each style: how CMake starts the library's build and the check, and the scripts that these run.
STYLES = {
    "script": ("${package}/bin/TensileCreateLibrary", None, ["Tensile/bin/TensileCreateLibrary"]),
    "module": (
        "-m Tensile.TensileCreateLibrary",
        "${package}/bin/TensileLogic",
        ["Tensile/TensileCreateLibrary/__main__.py", "Tensile/bin/TensileLogic"],
    ),
    "subcommand": ("-m tensilelite create-library", "-m tensilelite logic", ["tensilelite/__main__.py"]),
}
SIZE = {(64, 64, 1, 64): 0}
TOO_LARGE = solution((8, 8), DepthU=512)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def make_tree(root, style="module", version="1.1.0", flags="--architecture=gfx942"):
    """Its build also runs a script that imports the generator, and leaves what that prints in `other`."""
    create, check, scripts = STYLES[style]
    python = (
        f"COMMAND ${{CMAKE_COMMAND}} -E env PYTHONPATH=${{CMAKE_SOURCE_DIR}}/tensilelite {sys.executable} -B"
    )
    put(
        root / "CMakeLists.txt",
        f"""cmake_minimum_required(VERSION 3.25)
        project(mock NONE)
        set(VERSION_STRING "{version}")
        set(package ${{CMAKE_SOURCE_DIR}}/tensilelite/Tensile)
        add_custom_target(gemm ALL VERBATIM
          {f"{python} {check} ${{CMAKE_SOURCE_DIR}}/library --use-bundled-known-bugs --check-all" if check else ""}
          {python} {create} {flags} ${{CMAKE_SOURCE_DIR}}/library out HIP
          {python} ${{CMAKE_SOURCE_DIR}}/tensilelite/other.py)
        """,
    )
    for script in scripts:
        put(root / "tensilelite" / script, OWN_GENERATOR)
        (root / "tensilelite" / script).chmod(0o755)
    put(
        root / "tensilelite/other.py",
        f"import runpy\nrunpy.run_path({str(root / 'tensilelite' / scripts[0])!r})\nopen('other', 'w').close()\n",
    )
    write(root / "library/gfx942/a.yaml", [solution(k=16)], SIZE, "gfx942")
    return root


def build(tree, folder):
    subprocess.run(["cmake", "-S", tree, "-B", folder], check=True, capture_output=True)
    done = subprocess.run(["cmake", "--build", folder], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("style", "version", "release", "flags"),
    [
        ("script", "0.11.0", "2024", "--merge-files --lazy-library-loading --library-print-debug"),
        ("script", "0.12.1", "6.4", "--merge-files --lazy-library-loading --no-compress --experimental"),
        ("module", "1.1.0", "7.1", "--disable-asm-comments"),
        ("subcommand", "1.4.1", "newest", "--cxx-compiler=clang++"),
    ],
)
def test_cmake_runs_heddle_until_the_swap_is_undone(cli, tmp_path, style, version, release, flags):
    tree = make_tree(tmp_path / "tree", style, version, f"{flags} --architecture=gfx942:xnack-")
    before = contents(tree)
    assert cli.json("swap", tree)["rocm"] == release
    swapped = contents(tree)
    assert {str(path) for path in before if before[path] != swapped[path]} == {
        f"tensilelite/{script}" for script in STYLES[style][2]
    }
    cli("swap", tree)
    assert contents(tree) == swapped

    status, output = build(tree, tmp_path / "build")
    assert status == 0, output
    assert f"--rocm {release}" in output
    assert (tmp_path / "build/other").exists()
    write(tmp_path / "a.yaml", [solution(k=16)], SIZE, "gfx942")
    cli("library", tmp_path / "a.yaml", "-o", tmp_path / "direct", "--rocm", release)
    assert contents(tmp_path / "build/out/library") == contents(tmp_path / "direct/library")

    assert len(cli.json("swap", tree, "--undo")["scripts"]) == len(STYLES[style][2])
    assert contents(tree) == before
    assert (tree / "tensilelite" / STYLES[style][2][0]).stat().st_mode & 0o777 == 0o755
    assert "own generator ran" in build(tree, tmp_path / "again")[1]
    assert "does not use Heddle" in cli("swap", tree, "--undo").stdout


def run_script(script, *words):
    return subprocess.run([sys.executable, script, *words], capture_output=True, text=True, check=False)


def test_a_copy_of_the_script_finds_the_tree_and_keeps_the_options(cli, tmp_path):
    """The build of 2024 runs the copy that pip makes."""
    tree = make_tree(tmp_path / 'a "tr\\ée"/projects/hipblaslt', "script")
    cli("swap", tree.parents[1], "--rocm", "6.4.1", "--check", "--allow-partial")
    copy = shutil.copy(tree / "tensilelite/Tensile/bin/TensileCreateLibrary", tmp_path)
    logic = write(tmp_path / "logic/a.yaml", [solution(k=16)], SIZE, "gfx942")
    done = run_script(copy, "--architecture=gfx908_gfx942_gfx950", logic, tmp_path, "HIP", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["rocm"], report["hipblaslt"], report["valid"]) == (
        0,
        "6.4",
        str(tree),
        True,
    )
    assert report["missing"] == [
        "gfx908: Heddle has no generator for it.",
        "gfx950: the loader of 6.4 does not know it.",
    ]


def test_other_subcommands_stay_the_trees_own(cli, tmp_path):
    cli("swap", make_tree(tmp_path, "subcommand"))
    assert "own generator ran" in run_script(tmp_path / "tensilelite/tensilelite/__main__.py", "tune").stderr


def test_the_python_package_is_found_without_the_path(python, tmp_path):
    """The build may run in another shell, where the virtual environment is not active."""
    script = make_tree(tmp_path, "script") / "tensilelite/Tensile/bin/TensileCreateLibrary"
    printed = python(
        f"""
        import subprocess, sys
        subprocess.run([sys.executable, "-m", "heddle", "swap", {str(tmp_path)!r}], check=True)
        subprocess.run([sys.executable, {str(script)!r}, "--help"], check=True)
        """,
        PATH="/nowhere",
    )
    assert "TensileCreateLibrary [OPTIONS]" in printed


def test_a_program_that_is_gone(cli, tmp_path):
    script = make_tree(tmp_path, "script") / "tensilelite/Tensile/bin/TensileCreateLibrary"
    cli("swap", tmp_path)
    script.write_text(script.read_text().replace(str(cli.path.resolve()), str(tmp_path / "gone")))
    done = run_script(script)
    assert done.returncode == 1
    assert "gone: No such file or directory. Run `heddle swap` again" in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "-m Tensile.TensileCreateLibrary",
            "-m Other # -m Tensile.TensileCreateLibrary",
            "does not know how",
        ),
        ("VERSION_STRING", "EDITION", "name the release with --rocm"),
        ('"1.1.0"', '"0.8.0"', "older than"),
    ],
)
def test_a_tree_that_is_not_recognised_stays_as_it_is(cli, tmp_path, old, new, cause):
    lists = make_tree(tmp_path) / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace(old, new))
    before = contents(tmp_path)
    assert cause in cli("swap", tmp_path, status=2).stderr
    assert "not a source tree" in cli("swap", tmp_path / "library", status=2).stderr
    assert contents(tmp_path) == before


def test_half_removed_lines_are_not_guessed_at(cli, tmp_path):
    cli("swap", make_tree(tmp_path))
    script = tmp_path / "tensilelite/Tensile/bin/TensileLogic"
    script.write_text(script.read_text().replace("# End of", "# "))
    before = contents(tmp_path)
    assert "restore the file" in cli("swap", tmp_path, "--undo", status=2).stderr
    assert contents(tmp_path) == before


def test_a_development_branch_is_ahead_of_its_version(cli, tmp_path):
    assert cli.json("swap", make_tree(tmp_path, version="1.2.2"))["rocm"] == "7.2"
    put(tmp_path / "tensilelite/include/Tensile/Serialization/ContractionSolution.hpp", '"computeInputTypeA"')
    assert cli.json("swap", tmp_path)["rocm"] == "newest"


def test_hand_written_kernels_are_found_in_the_tree(cli, tmp_path):
    tree = make_tree(tmp_path / "tree")
    (kernel,) = cli.json("library", tree / "library", "-o", tmp_path / "source", "--keep-assembly")["kernels"]
    config = '"custom.config": {InternalSupportParams: {KernArgsVersion: 2}},'
    with open(kernel["assembly"]) as file:
        text = file.read().replace(kernel["name"], "Mine").replace("---\n{", "---\n{" + config)
    put(tree / "tensilelite/Tensile/CustomKernels/someone/Mine.s", text)
    write(tree / "library/gfx942/a.yaml", [solution(k=16, CustomKernelName="Mine")], SIZE, "gfx942")
    (kernel,) = cli.json("TensileCreateLibrary", tree / "library", tmp_path / "out", "HIP")["kernels"]
    assert kernel["name"] == "Mine"


def test_a_folder_for_each_target(cli, tmp_path):
    """Where the other kernels go into such a folder, the loader would not look beside it."""
    tree = make_tree(tmp_path / "tree", version="1.4.0")
    write(tree / "library/gfx950/a.yaml", [solution()], SIZE)
    put(tree / "library/model.json", "{}")
    cli("TensileCreateLibrary", tree / "library", tmp_path / "flat", "HIP")
    flat = contents(tmp_path / "flat/library")
    refusal = cli(
        "TensileCreateLibrary", tree / "library", tmp_path / "flat", "HIP", "--package-library", status=2
    )
    assert "has no folder for each target" in refusal.stderr

    put(tree / "device-library/extops/CMakeLists.txt", 'file(MAKE_DIRECTORY "${out}/library/${arch}")')
    for target in ("gfx942", "gfx950", "gfx950"):
        report = cli.json("TensileCreateLibrary", tree / "library", tmp_path, "HIP", "--architecture", target)
    assert report["kept"] == 1
    files = contents(tmp_path / "library")
    assert sorted(map(str, files)) == sorted([*report["files"], "TensileManifest.txt"])
    assert {path: data for path, data in files.items() if "gfx" in path.name} == {
        next(target for target in ("gfx942", "gfx950") if target in path.name) / path: data
        for path, data in flat.items()
        if "gfx" in path.name
    }


@pytest.mark.parametrize("target", ["gfx940", {"Architecture": "gfx908", "CUCount": 104}, "gfx950:xnack-"])
@pytest.mark.parametrize("form", ["list", "map", "json"])
def test_a_file_for_another_target_is_read_no_further_than_its_header(cli, tmp_path, target, form):
    write(tmp_path / "logic/a.yaml", [solution(k=16)], SIZE, "gfx942")
    head = {"ScheduleName": "s", "ArchitectureName": target, "DeviceNames": ["d"]}
    text = {
        "list": yaml.safe_dump(items([], {}, target)[:4]),
        "map": yaml.safe_dump(head),
        "json": json.dumps(items([], {}, target), indent=1),
    }[form]
    put(tmp_path / "logic/b.yaml", text + "\n" * 5000 + '- ]"')
    assert cli.json("library", tmp_path / "logic", "-o", tmp_path, "--arch", "gfx942")["logic_files"] == 1
    cli("library", tmp_path / "logic", "-o", tmp_path, status=2 if "gfx950" in target else 1)


def test_a_file_without_a_proper_target_is_named(cli, tmp_path):
    write(tmp_path / "logic/a.yaml", [solution(k=16)], SIZE, "gfx942")
    write(tmp_path / "logic/b.yaml", [solution(k=16)], SIZE, "{Architecture: gfx942}")
    (note,) = cli.json("library", tmp_path / "logic", "-o", tmp_path, "--arch", "gfx942")["notes"]
    assert "b.yaml" in note


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--embed-library=x", "--embed-library is not supported"),
        ("--enable-gemm-a2a-fusion", "--enable-gemm-a2a-fusion is not supported"),
        ("--library-format=yaml", "msgpack only"),
        ("--logic-format=json", "there is no logic file"),
        ("--architecture=gfx942[cu=64]", "whole targets"),
    ],
)
def test_flags_that_cannot_be_honoured_stop_the_build(cli, tmp_path, flag, cause):
    write(tmp_path / "logic/a.yaml", [solution()], SIZE)
    assert cause in cli("TensileCreateLibrary", flag, tmp_path / "logic", tmp_path, "HIP", status=2).stderr


def test_the_check_of_logic_files(cli, tmp_path):
    lacked = solution(DebugStreamK=1, StreamK=3)
    write(tmp_path / "a.yaml", [solution(), TOO_LARGE, lacked], SIZE | {(1, 1, 1, 1): 2})
    write(tmp_path / "b.yaml", [TOO_LARGE], SIZE, "gfx908")
    report = cli.json("TensileLogic", tmp_path, "--check-all", "--known-bugs", "bugs.yaml")
    assert [each["kind"] for each in report["rejected"]] == ["invalid", "unsupported"]
    assert (report["solutions"], report["unused_options"]) == (3, ["--known-bugs"])
    assert "gfx908" in report["notes"][0]

    write(tmp_path / "a.yaml", [solution(), TOO_LARGE], {(1, 1, 1, 1): 1})
    assert "1 of its 1 sizes have an invalid winner" in cli("TensileLogic", tmp_path, status=1).stdout
    assert cli.json("TensileLogic", tmp_path, "--check-only-custom-kernels")["solutions"] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.yaml", "b.yaml"]


def test_what_later_logic_files_hold(cli, tmp_path):
    """An infinite speed, and a new key that resembles an old one beside it."""
    path = write(tmp_path / "a.yaml", [solution(DepthV=1)], SIZE, speed=float("inf"))
    assert cli.json("library", path, "-o", tmp_path)["unknown_keys"] == ["DepthV"]
