"""What each command writes: whole or not at all, where it is told to, and with users' text as text."""

import csv
import json
import os
import signal
import subprocess
import threading

import pytest
from configs import write_config
from emulator.snippets import write_launch

# Each with a second run that would write something else.
WRITERS = {
    "generate": ("generate c.yaml -o out", "--full-waits"),
    "tune": ("tune c.yaml -o out --estimate", "--size 64x64x64"),
    "library": ("library tuned/logic -o out", "--kern-args-version 3"),
    "explain": ("explain c.yaml -o out/page.html", "--arch gfx1250"),
    "schedule": ("schedule c.yaml --export out/loop.json", "--arch gfx1250"),
    "emulate": ("emulate out/launch.json", ""),
}


@pytest.fixture
def folder(cli, tmp_path, monkeypatch):
    """The working folder, whose name has spaces and accents."""
    path = tmp_path / "mes fichiers d'été"
    (path / "out").mkdir(parents=True)
    monkeypatch.chdir(path)
    cli("tune", write_config(path, "c.yaml"), "-o", "tuned", "--estimate")
    write_launch(path / "out", "gfx950", "")
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".tmp"}


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("killed", [False, True], ids=["full disk", "killed in mid-write"])
def test_a_failed_write_leaves_earlier_outputs_whole(cli, folder, command, killed):
    """A write past `ulimit -f` raises SIGXFSZ or, if that is ignored, fails as on a full disk."""
    first, more = (words.split() for words in WRITERS[command])
    cli(*first)
    before = contents(folder / "out")
    script = ("" if killed else 'trap "" XFSZ; ') + 'ulimit -c 0 -f 1; exec "$@"'
    done = subprocess.run(
        ["bash", "-c", script, "-", cli.path, *first, *more], capture_output=True, text=True, check=False
    )
    assert done.returncode == (-signal.SIGXFSZ if killed else 2)
    assert killed or ("cannot write" in done.stderr and not list(folder.rglob("*.tmp")))
    after = contents(folder / "out")
    for path, old in before.items():
        assert after[path] == old or len(after[path]) < 1024, path  # a new file that fits is whole too
    cli(*first, *more)


def test_a_report_that_cannot_be_written_is_a_failure_and_loses_no_file(cli, folder):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full:
        for number, (stdout, status) in enumerate([(writer, -signal.SIGPIPE), (full, 2)]):
            command = [cli.path, "generate", "c.yaml", "-o", str(number), "--json"]
            done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
            assert done.returncode == status
            assert status < 0 or "standard output" in done.stderr
            assert sorted(path.suffix for path in (folder / str(number)).iterdir()) == [".co", ".s"]
    os.close(writer)


def test_a_pipe_or_a_link_is_written_through(cli, folder):
    pipe, link, read = folder / "pipe", folder / "link", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: read.append(pipe.read_text()), daemon=True)
    reader.start()
    cli("schedule", "c.yaml", "--export", pipe)
    assert pipe.is_fifo()
    reader.join()
    (folder / "old").write_text("old")
    link.symlink_to("old")
    cli("schedule", "c.yaml", "--export", link)
    assert link.is_symlink()
    assert json.loads(link.read_text()) == json.loads(read[0])


def test_names_stay_out_of_assembly_pages_and_tables(cli, folder):
    name = '=1+1\ns_trap 2 ;<script>"x",'
    cli("schedule", "c.yaml", "--export", f"{name}.json")
    logic = {"ScheduleName": f"../../{name}", "DeviceNames": [name]}
    config = write_config(
        folder, f"{name}.yaml", MainLoopScheduleFile=[f"{name}.json"], top={"LibraryLogic": logic}
    )
    before = set(folder.parent.rglob("*"))
    cli("generate", config, "-o", "made")
    cli("explain", config, "-o", "made/page.html")
    cli("tune", config, "-o", "made", "--estimate")
    assert all(path.is_relative_to(folder / "made") for path in set(folder.parent.rglob("*")) - before)
    (assembly,) = (folder / "made").glob("*.s")
    assert "s_trap" not in assembly.read_text()
    assert not any('<script>"x' in page.read_text() for page in (folder / "made").glob("*.html"))
    with (folder / "made" / "results.csv").open(newline="") as table:
        header, row = csv.reader(table)
    assert len(row) == len(header)
    assert not any(cell.startswith(("=", "+", "@")) for cell in row)
