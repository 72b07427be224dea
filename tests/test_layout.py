"""The tree is as docs/architecture.md says."""

import re

import pytest

OPTIONAL = re.compile(r"(^|/)(amd|emulator)/")  # left out by HEDDLE_AMD=OFF


@pytest.fixture(scope="module")
def allowed(root):
    """By folder, all that the page's table lets it use, directly or not. A row may name only earlier rows."""
    layers = (root / "docs" / "architecture.md").read_text().split("## Layers")[1].split("\n## ")[0]
    below = {}
    for folder, uses in re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", layers, re.MULTILINE):
        below[folder] = {folder}.union(*(below[used] for used in re.findall(r"`(\w+)`", uses)))
    return below


def includes(root):
    """Each file, the name that it includes, and whether that is in quotes."""
    for path in sorted((root / "src").glob("*/**/*.[ch]*")):
        for mark, included in re.findall(
            r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.MULTILINE
        ):
            yield path.relative_to(root / "src"), included, mark == '"'


def test_each_folder_uses_only_those_below_it(root, allowed):
    assert {path.name for path in (root / "src").iterdir() if path.is_dir()} == allowed.keys()
    strays = []
    for path, included, quoted in includes(root):
        folder = included.split("/")[0]
        is_ours = folder in allowed or (quoted and included != "heddle/heddle.h")
        if is_ours and (folder not in allowed[path.parts[0]] or ".." in included):
            strays.append(f"{path} includes {included}")
    assert not strays


def test_the_emulator_shares_only_plumbing_with_the_generators(allowed):
    assert allowed["emulator"] == {"emulator", "support"}
    assert "emulator" not in allowed["amd"]


def test_llvm_stays_where_a_hopper_build_leaves_it_out(root):
    assert not [
        str(path)
        for path, included, _ in includes(root)
        if included.startswith("llvm") and not OPTIONAL.search(str(path))
    ]
