"""Other tests of the kernels, run again under each tool of compute-sanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = {
    "experts": ("test_expert_kernels.py", "some_routings or at_once or alignment or forced"),
    "clusters": ("test_matmul.py", "test_each_family and (bfloat16-cooperative or bfloat16-cluster_split)"),
}


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize(("file", "names"), TESTS.values(), ids=TESTS)
def test_compute_sanitizer_finds_nothing(file, names, tool, request):
    if (file, tool) == ("test_matmul.py", "synccheck"):
        request.applymarker(
            pytest.mark.xfail(reason="a known finding: see docs/internals/hopper.md", strict=True)
        )
    sanitizer = shutil.which("compute-sanitizer") or pytest.skip("there is no compute-sanitizer")
    options = ["--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=heddle"]
    tests = [sys.executable, "-m", "pytest", Path(__file__).with_name(file), "-k", f"cuda and ({names})"]
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    ran = subprocess.run(
        [sanitizer, *options, *tests],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
        timeout=600,
    )
    assert ran.returncode == 0, ran.stdout[-4000:]
