"""The tree is as docs/architecture.md says."""

import re

import pytest

BELOW = {
    "support": "",
    "problem": "support",
    "target": "support problem",
    "plan": "support problem target",
    "schedule": "support",
    "emulator": "support",
    "amd": "support problem target plan schedule",
    "hopper": "support problem target plan",
    "select": "support problem target plan amd",
    "tensile": "support problem target plan",
    "runtime": "support problem target plan schedule amd hopper emulator select",
    "workflows": "support problem target plan schedule amd hopper emulator select runtime tensile",
    "capi": "support problem plan select runtime tensile heddle",
}
OPTIONAL = re.compile(r"(^|/)(amd|emulator)/")  # left out by HEDDLE_AMD=OFF


def includes(root):
    for path in sorted((root / "src").glob("*/**/*.[ch]*")):
        for included in re.findall(r'^#include ["<]([\w/.-]+)[">]', path.read_text(), re.MULTILINE):
            yield path.relative_to(root / "src"), included


def test_each_folder_uses_only_those_below_it(root):
    folders = {path.name for path in (root / "src").iterdir() if path.is_dir()}
    assert folders == {*BELOW, "cli"}
    upward = [
        f"{path} includes {included}"
        for path, included in includes(root)
        if (folder := path.parts[0]) != "cli"
        and included.split("/")[0] in folders - {folder, *BELOW[folder].split()}
    ]
    assert not upward


def test_llvm_stays_where_a_hopper_build_leaves_it_out(root):
    assert not [
        str(path)
        for path, included in includes(root)
        if included.startswith("llvm") and not OPTIONAL.search(str(path))
    ]


@pytest.mark.long
def test_the_compatibility_page_is_current(cli, root):
    assert (root / "docs" / "compatibility.md").read_text() == cli("parameters").stdout, "run `make docs`"
