"""`matmul` on PyTorch tensors. A warm call only looks its layouts up and launches."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from heddle import _native
from heddle._torch_problem import ALIGNMENT, Layout, prepare

# torch.cuda.current_stream() builds an object, which costs more than all the rest of a call.
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)
_epoch = _native.hopper.epoch
_increment_version = torch.autograd.graph.increment_version
# The argument that each input of a kernel stands for, as it is and transposed.
_ARGUMENTS = {
    "A": ("a", "b"),
    "B": ("b", "a"),
    "C": ("c", "c"),
    "scale A": ("scale_a", "scale_b"),
    "scale B": ("scale_b", "scale_a"),
    "the bias": ("bias", "bias"),
}


def _describe(name: str, tensor: Tensor | None) -> tuple[Layout | None, int]:
    """A tensor's layout and address."""
    if tensor is None:
        return None, 0
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a PyTorch tensor, as a is, not {type(tensor).__name__}")
    address = tensor.data_ptr()
    return (tensor.dtype, tensor.shape, tensor.stride(), tensor.device, address % ALIGNMENT), address


def _is_on_host(scale: Any) -> bool:
    return not isinstance(scale, Tensor) or (scale.is_cpu and scale.dim() == 0)


def _hashable(solution: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple(
        (name, tuple(value) if isinstance(value, list) else value) for name, value in solution.items()
    )


def matmul(
    a: Tensor,
    b: Tensor,
    out: Tensor | None,
    out_dtype: torch.dtype | None,
    c: Tensor | None,
    alpha: float,
    beta: float,
    bias: Tensor | None,
    activation: str | None,
    scale_a: Any,
    scale_b: Any,
    arch: str | None,
    solution: Mapping[str, Any] | None,
) -> Tensor:
    """See `heddle.matmul`."""
    if scale_a is not None and _is_on_host(scale_a):
        alpha, scale_a = alpha * float(scale_a), None
    if scale_b is not None and _is_on_host(scale_b):
        alpha, scale_b = alpha * float(scale_b), None
    a_layout, a_address = _describe("a", a)
    b_layout, b_address = _describe("b", b)
    out_layout, out_address = _describe("out", out)
    c_layout, c_address = _describe("c", c)
    bias_layout, bias_address = _describe("bias", bias)
    scale_a_layout, scale_a_address = _describe("scale_a", scale_a)
    scale_b_layout, scale_b_address = _describe("scale_b", scale_b)
    prepared = prepare(
        (a_layout, b_layout, out_layout, c_layout, bias_layout, scale_a_layout, scale_b_layout),
        out_dtype,
        beta != 0,
        activation,
        arch,
        _hashable(solution) if solution else (),
        _epoch(),
    )

    if prepared.launch is None:
        result = (
            torch.empty(prepared.shape, dtype=prepared.dtype, device=prepared.device) if out is None else out
        )
        a, b, written, c, bias, scale_a, scale_b = prepared.rearrange(a, b, result, c, bias, scale_a, scale_b)
        matmul(a, b, written, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, arch, solution)
        return result if written.data_ptr() == result.data_ptr() else result.copy_(written.view(result.shape))

    if out is None:
        out = torch.empty(prepared.shape, dtype=prepared.dtype, device=prepared.device)
        out_address = out.data_ptr()
    else:
        _increment_version(out)  # so that autograd notices if it had saved the old contents
    workspace_address = 0
    if prepared.workspace_bytes:
        # PyTorch's allocator hands this out again only to later work on this stream, or in this graph.
        workspace = torch.empty(prepared.workspace_bytes, dtype=torch.uint8, device=prepared.device)
        workspace_address = workspace.data_ptr()
    if prepared.transposed:
        a_address, b_address = b_address, a_address
        scale_a_address, scale_b_address = scale_b_address, scale_a_address
    stream = _current_stream(prepared.device_index)
    overlapped = prepared.launch(
        a_address,
        b_address,
        c_address,
        out_address,
        scale_a_address,
        scale_b_address,
        bias_address,
        workspace_address,
        alpha,
        beta,
        stream,
    )
    if overlapped:
        raise ValueError(f"out overlaps {_ARGUMENTS[overlapped][prepared.transposed]}")
    return out
