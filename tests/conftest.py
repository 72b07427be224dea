"""Fixtures for the end-to-end tests: the built program, and data kept outside the repository."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


class Program:
    """Runs build/heddle."""

    path = Path(os.environ.get("HEDDLE_PROGRAM", ROOT / "build" / "heddle"))

    def __call__(self, *arguments, status=0, timeout=600):
        """The finished process. `status` is the exit status to insist on, or None for any."""
        command = [str(self.path), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout, check=False)
        assert status is None or done.returncode == status, f"{command}\n{done.stdout[-4000:]}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        """What the command prints with --json."""
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def cli():
    return Program()


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data: $HEDDLE_SHARED, or `shared` beside the repository."""
    folder = Path(os.environ.get("HEDDLE_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"the outside data is absent: no folder {folder}")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the user's own cache, records and modes out of the tests, and the tests out of them."""
    home = tmp_path_factory.mktemp("home")
    os.environ.update(HEDDLE_CACHE_DIR=str(home / "cache"), XDG_DATA_HOME=str(home / "data"))
    os.environ["HEDDLE_COMPILE_AHEAD"] = "0"  # few tests come back to a shape of weights
    for name in ("HEDDLE_TUNING", "HEDDLE_BATCH_INVARIANT", "HEDDLE_ENABLE", "HEDDLE_SHIM"):
        os.environ.pop(name, None)


@pytest.fixture
def hip_stand_in(monkeypatch):
    """Makes the HIP runtime the one of tests/stand_in/, and returns its path."""
    path = Program.path.parent / "tests" / "libhip_stand_in.so"
    if not path.exists():
        pytest.skip("the stand-in HIP library is not built: it needs HIP's header")
    monkeypatch.setenv("HEDDLE_HIP_LIBRARY", str(path))
    return path


@pytest.fixture
def python():
    """Runs a script in a fresh interpreter that sees the package under test, and returns what it prints."""

    def run(script, **variables):
        environment = (
            os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | {k: str(v) for k, v in variables.items()}
        )
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout.strip()

    return run
