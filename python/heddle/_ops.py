"""`matmul` as the PyTorch operator heddle::matmul, for autograd and torch.compile.

A call that needs neither goes straight to the kernel, which costs the host far less than the dispatcher does.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from heddle import _native, _torch
from heddle._ranks import checked_result_shape, multiply_any_ranks

_library = torch.library.Library("heddle", "DEF")
_library.define(
    "matmul(Tensor a, Tensor b, ScalarType? out_dtype, Tensor? c, float alpha, float beta, Tensor? bias,"
    " str? activation, Tensor? scale_a, Tensor? scale_b, str solution) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
_parse_solution = cache(_native.parse_solution)

# Each takes the gradient of the activation's result, and its argument.
_aten = torch.ops.aten
_DERIVATIVES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "abs": lambda grad, x: grad * x.sign(),
    "relu": lambda grad, x: grad * (x > 0),
    "leaky_relu": lambda grad, x: _aten.leaky_relu_backward(grad, x, 0.01, False),
    "clipped_relu": lambda grad, x: _aten.hardtanh_backward(grad, x, 0, 6),
    "gelu": lambda grad, x: _aten.gelu_backward(grad, x, approximate="tanh"),
    "silu": lambda grad, x: _aten.silu_backward(grad, x),
    "sigmoid": lambda grad, x: _aten.sigmoid_backward(grad, x.sigmoid()),
    "tanh": lambda grad, x: _aten.tanh_backward(grad, x.tanh()),
}


def _run(*inputs: Any) -> Tensor:
    a, b, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, solution = inputs
    forced = _parse_solution(solution)
    return _torch.matmul(
        a, b, None, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, None, forced
    )


def _describe_result(a: Tensor, b: Tensor, out_dtype: torch.dtype | None, *_: Any) -> Tensor:
    return a.new_empty(
        checked_result_shape(a, b), dtype=out_dtype or (torch.bfloat16 if a.itemsize == 1 else a.dtype)
    )


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, _, c, ctx.alpha, ctx.beta, bias, activation, scale_a, scale_b, _ = inputs
    ctx.activation = (activation or "none").lower()
    ctx.save_for_backward(a, b, c, bias, scale_a, scale_b)


def _product(a: Tensor, b: Tensor, dtype: torch.dtype, alpha: float = 1.0) -> Tensor:
    return torch.ops.heddle.matmul(a, b, dtype, None, alpha, 0.0, None, None, None, None, "")


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, c, bias, scale_a, scale_b = ctx.saved_tensors
    wants_a, wants_b, _, wants_c, _, _, wants_bias, _, wants_scale_a, wants_scale_b, _ = ctx.needs_input_grad
    if ctx.activation != "none":
        if ctx.activation not in _DERIVATIVES:
            raise NotImplementedError(f"the activation {ctx.activation} has no gradient")
        # Computed again, since the fused kernel never stored it.
        before = torch.ops.heddle.matmul(
            a, b, grad.dtype, c, ctx.alpha, ctx.beta, bias, None, scale_a, scale_b, ""
        )
        grad = _DERIVATIVES[ctx.activation](grad, before)

    def scaled(value: Tensor, *scales: Tensor | None) -> Tensor:
        for scale in scales:
            value = value if scale is None else value * scale
        return value

    half = torch.bfloat16 if a.itemsize == 1 else a.dtype
    inner = scaled(grad, scale_a, scale_b).to(half)
    unscaled = grad * _product(a, b, torch.float32, ctx.alpha) if wants_scale_a or wants_scale_b else grad
    grad_a = _product(inner, b.to(half).mT, half, ctx.alpha).sum_to_size(a.shape) if wants_a else None
    grad_b = None
    if wants_b:
        # One b for the whole batch: a single deep product sums over it in fp32.
        left, right = (a.flatten(0, -2), inner.flatten(0, -2)) if b.dim() == 2 else (a, inner)
        grad_b = _product(left.to(half).mT, right, half, ctx.alpha).sum_to_size(b.shape)
    return (
        grad_a,
        grad_b,
        None,
        (grad * ctx.beta).sum_to_size(c.shape) if wants_c else None,
        None,
        None,
        grad.sum_to_size(bias.shape) if wants_bias else None,
        None,
        scaled(unscaled, scale_b).sum_to_size(scale_a.shape) if wants_scale_a else None,
        scaled(unscaled, scale_a).sum_to_size(scale_b.shape) if wants_scale_b else None,
        None,
    )


_library.impl("matmul", _run, "CompositeExplicitAutograd")
torch.library.register_fake("heddle::matmul", _describe_result, lib=_library)
torch.library.register_autograd("heddle::matmul", _backward, setup_context=_remember, lib=_library)


def _wants_gradient(*inputs: Any) -> bool:
    for value in inputs:
        if value is not None and getattr(value, "requires_grad", False):
            return bool(torch.is_grad_enabled())
    return False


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
    if not isinstance(b, Tensor):
        raise TypeError(f"b must be a PyTorch tensor, as a is, not {type(b).__name__}")
    wants_gradient = _wants_gradient(a, b, c, bias, scale_a, scale_b)
    if not wants_gradient and not is_compiling():
        return _torch.matmul(
            a, b, out, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, arch, solution
        )

    if wants_gradient and out is not None:
        raise ValueError("out cannot be used where an input requires a gradient")
    if out is not None and out_dtype not in (None, out.dtype):
        raise TypeError(f"out is {out.dtype}; it must be {out_dtype}")
    if arch not in (None, "sm_90a"):
        raise ValueError(f"arch is {arch!r}, but tensors run on their own GPU, as sm_90a")
    if scale_a is not None and not isinstance(scale_a, Tensor):
        alpha, scale_a = alpha * scale_a, None
    if scale_b is not None and not isinstance(scale_b, Tensor):
        alpha, scale_b = alpha * scale_b, None
    dtype = out_dtype if out is None else out.dtype
    forced = ", ".join(
        [
            f"{name}: {list(value) if isinstance(value, tuple) else value}"
            for name, value in (solution or {}).items()
        ]
    )

    def multiply(a: Tensor, b: Tensor, c: Tensor | None) -> Tensor:
        return torch.ops.heddle.matmul(
            a, b, dtype, c, alpha, beta, bias, activation, scale_a, scale_b, forced
        )

    is_plain = a.ndim >= 2 and b.ndim >= 2 and out is None
    return multiply(a, b, c) if is_plain else multiply_any_ranks(torch, multiply, a, b, c, out)
