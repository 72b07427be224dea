"""A test that is marked `gpu` needs a Hopper GPU. One that takes `device` runs there, and also on the CPU."""

import pytest
from hopper import stand_in


def _import_torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        cuda = _import_torch().cuda
        if not cuda.is_available() or cuda.get_device_capability() != (9, 0):
            pytest.skip("there is no Hopper GPU")


@pytest.fixture(scope="session")
def torch():
    return _import_torch()


@pytest.fixture(params=[pytest.param("cuda", marks=pytest.mark.gpu), "cpu"])
def device(request, torch, monkeypatch):
    """Where to make tensors. On "cpu", the stand-in CUDA driver interprets the kernels."""
    if request.param == "cpu":
        stand_in.install(monkeypatch.setattr)
    torch.manual_seed(0)
    return request.param
