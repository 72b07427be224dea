"""The manual's links lead somewhere, and its commands on the examples run."""

import re
import shlex
import subprocess

import pytest

pytestmark = pytest.mark.long


def pages(root):
    return sorted([*root.glob("*.md"), *root.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links(root):
    broken = []
    for page in pages(root):
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_commands(cli, root, tmp_path):
    (tmp_path / "examples").symlink_to(root / "examples")
    text = "".join(block for page in pages(root) for block in blocks(page, "sh")).replace("\\\n", "")
    lines = re.findall(
        r"^(?:\w+=\S+ )*(?:build/)?heddle .*examples/.*|^(?:\w+=\S+ )*build/heddle select --arch.*",
        text,
        re.MULTILINE,
    )
    assert len(lines) >= 5
    for line in lines:
        command = re.sub(r"(build/)?heddle ", shlex.quote(str(cli.path)) + " ", line, count=1)
        done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0 or "NVIDIA" in done.stderr, f"{line}\n{done.stdout[-2000:]}{done.stderr}"


def test_the_first_example_of_each_page_for_users(cli, python, root, tmp_path):
    python(blocks(root / "docs" / "python.md", "python")[0])
    (tmp_path / "config.yaml").write_text(blocks(root / "docs" / "configs.md", "yaml")[0])
    assert cli.json("generate", tmp_path / "config.yaml", "-o", tmp_path)["rejected"] == []
