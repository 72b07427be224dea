"""What a user must read: the README, the tutorials and the how-to pages. It is short and plain, and its steps work.

Pages that need more than a folder are followed beside the tests of their subject.
"""

import re
from pathlib import Path

import pytest
from library.test_swap import make_tree
from manual import FENCED, PAGES, ROOT, blocks, follow, page, run_line

GUIDES = [path for path in PAGES if path.parent.name in ("tutorials", "how-to")]
MUST_READ = [ROOT / "README.md", *GUIDES]
WORD = r"[a-z]\w*"


@pytest.fixture
def folder(tmp_path):
    """One that has the examples, as the source folder does."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    return tmp_path


def test_it_is_under_8000_words():
    assert sum(len(path.read_text().split()) for path in MUST_READ) < 8000


@pytest.mark.parametrize("path", MUST_READ, ids=lambda path: path.name)
def test_each_word_is_in_the_dictionary_or_the_glossary(path):
    terms = " ".join(re.findall(r"\*\*(.*?)\*\*", page("glossary.md").read_text()))
    english = Path("/usr/share/dict/british-english").read_text(encoding="utf-8")
    known = set(re.findall(WORD, f"{terms} {english} heddle debian mib gb x86 changelog".lower()))
    prose = re.sub(r"`[^`]*`|\]\([^)]*\)", " ", FENCED.sub("", path.read_text())).lower()
    assert {
        word for word in re.findall(rf"\b{WORD}", prose) if not {word, word.removesuffix("s")} & known
    } == set()


@pytest.mark.parametrize("path", GUIDES, ids=lambda path: path.name)
def test_a_test_follows_each_guide(path):
    assert not re.search(r"^    \S", FENCED.sub("", path.read_text()), re.MULTILINE), (
        "only fenced blocks are followed"
    )
    assert any(f'"{path.name}"' in test.read_text() for test in ROOT.glob("tests/**/test_*.py"))


@pytest.mark.parametrize("name", ["config-to-library.md", "tune-your-sizes.md", "reorder-a-main-loop.md"])
def test_a_guide_that_needs_nothing_else(cli, folder, name):
    assert follow(name, folder, cli.path.parent)


def test_replacing_tensilelite(cli, folder):
    make_tree(folder / "hipBLASLt", flags="--architecture=${GPU_TARGETS}")
    follow("replace-tensilelite.md", folder, cli.path.parent)
    assert list(folder.glob("build-heddle/out/library/*gfx942.co"))
    assert "does not use Heddle" in cli("swap", folder / "hipBLASLt", "--undo").stdout


def test_calling_from_c(cli, folder):
    (folder / "build").symlink_to(cli.path.resolve().parent)
    assert follow("call-from-c.md", folder, cli.path.parent)


def test_checking_any_kernel(cli, folder):
    pytest.importorskip("triton", reason="Triton is not installed")
    follow("check-any-kernel.md", folder, cli.path.parent)
    (folder / "double.py").write_text(blocks("check-any-kernel.md", "python")[0].text)
    assert re.search(r"out_of_bounds .*double.py:7", run_line("python double.py", folder, cli.path.parent))


def test_testing_a_card(cli, hip_stand_in, folder, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    monkeypatch.setenv("STAND_IN_GPUS", "gfx942")
    monkeypatch.setenv("STAND_IN_UNITS", "8")
    follow("test-a-card.md", folder, cli.path.parent)
    assert (folder / "heddle-selftest.json").exists()
