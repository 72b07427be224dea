"""Runs `heddle.matmul` on CPU tensors as if they were on a Hopper GPU.

The CUDA driver is that of tests/stand_in/cuda.cpp, which interprets the PTX. Of Heddle, only the few functions that
ask PyTorch about its GPU are replaced: layouts, caches, checks, selection, the launch and the kernels are the real ones.
"""

import ctypes
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

_SETTINGS = "version is_capturing mps_sms largest_cluster computes seed"
_RESULTS = "primary_retained context blocks cluster is_dependent launches loaded_libraries"


class State(ctypes.Structure):
    """The driver's variable `stand_in`."""

    _fields_ = [(name, ctypes.c_int) for name in f"{_SETTINGS} {_RESULTS}".split()]


def path():
    """In the build that holds the package under test."""
    found = Path(find_spec("heddle").origin).parents[2] / "tests" / "cuda" / "libcuda.so.1"
    if not found.exists():
        pytest.skip("the stand-in CUDA driver is not built")
    return found


@cache
def driver():
    """Heddle opens the driver by its name, and so finds the one that this process has already loaded."""
    import torch

    torch.cuda.is_available()  # PyTorch keeps this answer, and so never calls the stand-in
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return ctypes.CDLL(str(path()))
    pytest.skip("this machine has a real CUDA driver")


def _load():
    return State.in_dll(driver(), "stand_in")


@contextmanager
def edited_ptx(edit):
    """Each launch runs what `edit` makes of its module's text."""
    latest = []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
    def callback(text):
        latest[:] = [ctypes.create_string_buffer(edit(text.decode()).encode())]
        return ctypes.addressof(latest[0])

    hook = ctypes.c_void_p.in_dll(driver(), "stand_in_edit")
    hook.value = ctypes.cast(callback, ctypes.c_void_p).value
    try:
        yield
    finally:
        hook.value = None


def install(set_attribute=setattr):
    """Returns the driver's state."""
    import torch

    from heddle import _host

    class Cpu(_host.Gpus):
        device_type, is_on_gpu = "cpu", "is_cpu"

        def is_usable(self):
            return True

        def why_unserved(self, device):
            return None

        def current_stream(self, gpu):
            return 0

        def empty(self, gpu, shape, strides, dtype):
            return torch._C._dynamo.guards._empty_strided_cpu(shape, strides, dtype)

    state = _load()
    set_attribute(state, "computes", 1)
    set_attribute(_host, "gpus", Cpu())
    return state
