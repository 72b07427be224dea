"""Checks the arguments of `matmul` on tensors. Only the first call with a set of layouts pays for this."""

from typing import Any

import torch
from torch import Tensor

from heddle import _host
from heddle._checks import (
    Types,
    check_c_is_given,
    check_out_is_distinct,
    check_vector_shape,
    expect_type,
    wrong_kind,
)
from heddle._ranks import checked_result_shape

_HALVES = (torch.bfloat16, torch.float16)
_BYTES = (torch.float8_e4m3fn, torch.float8_e5m2)
_TYPES = Types(
    inputs=(*_HALVES, *_BYTES),
    narrow=_BYTES,
    outputs=(*_HALVES, torch.float32),
    usual_outputs=dict.fromkeys(_BYTES, torch.bfloat16),
)
_VECTORS = ("bias", "scale_a", "scale_b")
NAMES = ("a", "b", "out", "c", *_VECTORS)  # in the order in which the native code takes them


def check_arch(arch: str | None) -> None:
    if arch not in (None, "sm_90a"):
        raise ValueError(f"arch is {arch!r}, but tensors run on their own GPU, as sm_90a")


def _check_devices(tensors: dict[str, Any]) -> None:
    device = tensors["a"].device
    if device.type != _host.gpus.device_type or not _host.gpus.is_usable():
        raise ValueError(
            f"a is on {device}; tensors run on an NVIDIA Hopper GPU, and NumPy arrays in the emulator"
        )
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise wrong_kind(name, tensor, "PyTorch tensor")
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, but a is on {device}")


def are_matrices(a: Tensor, b: Tensor) -> bool:
    return a.ndim in (2, 3) and b.ndim in (2, 3)


def checked_result(
    given: tuple[Any, ...], out_dtype: torch.dtype | None, reads_c: bool
) -> tuple[tuple[int, ...], torch.dtype]:
    """Returns the result's shape and type. `given` has a tensor or None for each of NAMES."""
    tensors = {name: tensor for name, tensor in zip(NAMES, given, strict=True) if tensor is not None}
    _check_devices(tensors)
    check_c_is_given(reads_c, tensors.get("c"))
    dtype = _TYPES.of_result({name: tensor.dtype for name, tensor in tensors.items()}, out_dtype)
    shape = checked_result_shape(*given[:4])
    if "out" in tensors:
        check_out_is_distinct(shape, tensors["out"].stride())
    for name in tensors.keys() & _VECTORS:
        expect_type(name, tensors[name].dtype, _TYPES.outputs)
        if are_matrices(*given[:2]):
            check_vector_shape(name, tuple(tensors[name].shape), *shape[-2:])
    return shape, dtype
