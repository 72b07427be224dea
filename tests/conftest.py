"""Fixtures for the end-to-end tests: the built program, and data kept outside the repository."""

import json
import os
import subprocess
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
