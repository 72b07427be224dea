"""What the manual names exists, and its commands run."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from configs import write_config

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def commands(page):
    """Those of Heddle's programs in the page's blocks, fenced or indented, and the lines that make their files."""
    text = page.read_text().replace("\\\n", "")
    start = r"^ *(?:\w+=\S+ )*(?:heddle|build/heddle|build/Tensile\w*) "
    return re.findall(rf"{start}.*|^ *echo '[^']*' > \S+", text, re.MULTILINE)


@each_page
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_each_page_once():
    manual = (ROOT / "README.md").read_text().split("## Manual")[1]
    assert sorted(re.findall(r"\(docs/([\w-]+\.md)\)", manual)) == [
        page.name for page in PAGES if page.parent != ROOT
    ]


@each_page
def test_named_files_and_tests_exist(page):
    text = page.read_text()
    paths = re.findall(r"(?<![\w/])(?:src|tests|bench|examples|tools|include)/[\w./-]*[\w/]", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []
    sources = [
        path.as_posix() for folder in ("src", "tests", "bench") for path in (ROOT / folder).rglob("*.*")
    ]
    for name in re.findall(r"`(?!llvm/)([\w/]+\.(?:cpp|h))`", text):
        assert name == "heddle/heddle.h" or any(source.endswith(f"/{name}") for source in sources), name
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in tests] == []


def test_each_field_fault_is_tested_on_the_targets_that_its_row_names():
    sources = {
        folder: [path.read_text() for path in (ROOT / "tests" / folder).rglob("test_*.py")]
        for folder in ("", "hopper")
    }
    rows = re.findall(
        r"^\|.*\| (`.*) \| the same.*\|$", (ROOT / "docs" / "field-faults.md").read_text(), re.MULTILINE
    )
    assert rows
    for name in re.findall(r"test_\w+", " ".join(rows)):
        everywhere, on_hopper = (
            sum(f"def {name}(" in text for text in sources[folder]) for folder in sources
        )
        assert everywhere > on_hopper > 0, name


def test_named_flags_exist(cli):
    helps = {}
    for page in PAGES:
        for command, rest in re.findall(r"heddle ([a-z]+)( [^`#'\n]*)", page.read_text()):
            for flag in re.findall(r" (--?[a-z][\w-]*)", rest):
                if command not in helps:
                    helps[command] = cli(command, "--help").stdout
                assert re.search(rf"{flag}\b", helps[command]), f"{page.name}: {command} {flag}"


@pytest.mark.long
@each_page
def test_commands(cli, page, tmp_path):
    """In their order, from a folder like the repository's. One with a placeholder in capitals is left out."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "build").mkdir()
    for program in ("heddle", "Tensile", "TensileCreateLibrary"):
        (tmp_path / "build" / program).symlink_to(cli.path)
    write_config(
        tmp_path, MatrixInstruction=[[16, 16, 16, 1, 1, 4, 4, 2, 2]], DepthU=[32], UseSubtileImpl=[False]
    )
    environment = os.environ | {"PATH": f"{tmp_path / 'build'}:{os.environ['PATH']}"}
    for line in commands(page):
        if re.search(r" (LOGIC_DIR|FILE|CONFIG)\b", line):
            continue
        done = subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        status = int(re.findall(r"# status (\d)|$", line)[0] or 0)
        assert done.returncode == status or "NVIDIA" in done.stderr, (
            f"{line}\n{done.stdout[-2000:]}{done.stderr}"
        )


@pytest.mark.long
def test_the_first_example_of_each_page_for_users(cli, python, tmp_path):
    for example in blocks(ROOT / "docs" / "python.md", "python")[:2]:  # for PyTorch, and for NumPy
        python(example)
    (tmp_path / "config.yaml").write_text(blocks(ROOT / "docs" / "configs.md", "yaml")[0])
    assert cli.json("generate", tmp_path / "config.yaml", "-o", tmp_path)["rejected"] == []


@pytest.mark.long
def test_the_compatibility_page_is_current(cli):
    assert (ROOT / "docs" / "compatibility.md").read_text() == cli("parameters").stdout, "run `make docs`"
