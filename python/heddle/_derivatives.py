"""Reverse and forward mode for the operator heddle::matmul. Both call the operator, so they nest to any order."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from heddle._checks import has_block_scales

_aten = torch.ops.aten
# Each multiplies a gradient or a tangent by the activation's slope at x.
_SLOPES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "abs": lambda change, x: change * x.sign(),
    "relu": lambda change, x: _aten.threshold_backward(change, x, 0),
    "leaky_relu": lambda change, x: _aten.leaky_relu_backward(change, x, 0.01, False),
    "clipped_relu": lambda change, x: _aten.hardtanh_backward(change, x, 0, 6),
    "gelu": lambda change, x: _aten.gelu_backward(change, x, approximate="tanh"),
    "gelu_erf": lambda change, x: _aten.gelu_backward(change, x),
    "squared_relu": lambda change, x: 2 * change * x.relu(),
    "clamp": lambda change, x: _aten.hardtanh_backward(change, x, -1, 1),
    **dict.fromkeys(("silu", "swish"), lambda change, x: change * _silu_slope(x.float()).to(x.dtype)),
    "sigmoid": lambda change, x: _aten.sigmoid_backward(change, x.sigmoid()),
    "tanh": lambda change, x: _aten.tanh_backward(change, x.tanh()),
}


def _silu_slope(x: Tensor) -> Tensor:
    """PyTorch's silu_backward has no derivative of its own."""
    gate = x.sigmoid()
    return gate * (1 + x * (1 - gate))


def _product(a: Tensor, b: Tensor, dtype: torch.dtype, alpha: float) -> Tensor:
    return torch.ops.heddle.matmul(a, b, dtype, None, alpha, 0.0, None, None, None, None, "")


def _scaled(value: Tensor, *scales: Tensor | None) -> Tensor:
    for scale in scales:
        value = value if scale is None else value * scale
    return value


def _refuse_block_scales(ctx: Any, scale_a: Tensor | None, scale_b: Tensor | None) -> None:
    if has_block_scales(ctx.shape, scale_a, scale_b):
        raise NotImplementedError("a product with block scales has no derivative")


def _through_activation(ctx: Any, change: Tensor, tensors: Any) -> Tensor:
    if ctx.activation == "none":
        return change
    if ctx.activation not in _SLOPES:
        raise NotImplementedError(f"the activation {ctx.activation} has no gradient")
    a, b, c, bias, scale_a, scale_b = tensors
    # The activation's argument is computed again, since the fused kernel never stored it.
    before = torch.ops.heddle.matmul(
        a, b, ctx.dtype, c, ctx.alpha, ctx.beta, bias, None, scale_a, scale_b, ""
    )
    return _SLOPES[ctx.activation](change, before.to(change.dtype))


def _gradients(ctx: Any, grad: Tensor) -> list[Tensor | None]:
    a, b, c, bias, scale_a, scale_b = tensors = ctx.saved_tensors
    wants_a, wants_b, wants_c, wants_bias, wants_scale_a, wants_scale_b, _ = ctx.needs_input_grad
    _refuse_block_scales(ctx, scale_a, scale_b)
    grad = _through_activation(ctx, grad, tensors)
    half = torch.bfloat16 if a.itemsize == 1 else a.dtype
    inner = _scaled(grad, scale_a, scale_b).to(half)
    unscaled = grad * _product(a, b, torch.float32, ctx.alpha) if wants_scale_a or wants_scale_b else grad
    grad_a = _product(inner, b.to(half).mT, half, ctx.alpha).sum_to_size(a.shape) if wants_a else None
    grad_b = None
    if wants_b:
        # If the whole batch shares one b, a single product with a long K sums over the batch in fp32.
        left, right = (a.flatten(0, -2), inner.flatten(0, -2)) if b.dim() == 2 else (a, inner)
        grad_b = _product(left.to(half).mT, right, half, ctx.alpha).sum_to_size(b.shape)
    return [
        grad_a,
        grad_b,
        (grad * ctx.beta).sum_to_size(c.shape) if wants_c else None,
        grad.sum_to_size(bias.shape) if wants_bias else None,
        _scaled(unscaled, scale_b).sum_to_size(scale_a.shape) if wants_scale_a else None,
        _scaled(unscaled, scale_a).sum_to_size(scale_b.shape) if wants_scale_b else None,
    ]


def _tangent(ctx: Any, tensors: Any, tangents: Any) -> Tensor:
    a, b, _, _, scale_a, scale_b = tensors
    _, _, tangent_c, tangent_bias, _, _ = tangents
    _refuse_block_scales(ctx, scale_a, scale_b)
    total = a.new_zeros(ctx.shape, dtype=torch.float32)
    # The product is linear in each of its four factors.
    factors = (a, b, scale_a, scale_b)
    for place, tangent in enumerate((*tangents[:2], *tangents[4:])):
        if tangent is not None:
            x, y, scale_x, scale_y = (
                tangent.to(factor.dtype) if i == place else factor for i, factor in enumerate(factors)
            )
            total = total + torch.ops.heddle.matmul(
                x, y, torch.float32, None, ctx.alpha, 0.0, None, None, scale_x, scale_y, ""
            )
    if tangent_c is not None and ctx.beta != 0:
        total = total + ctx.beta * tangent_c.float()
    if tangent_bias is not None:
        total = total + tangent_bias
    return _through_activation(ctx, total, tensors).to(ctx.dtype)


def _below_autograd(keys: Any, inputs: tuple[Any, ...]) -> Tensor:
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.heddle.matmul.default.redispatch(keys & torch._C._after_autograd_keyset, *inputs)


# torch.library.register_autograd has no forward mode, and fails under torch.func. Inside the dispatcher a
# function serves one level of those transforms, and must leave the modes of the outer levels as it found them.
class Matmul(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, (keys, inputs, reverse_mode, forward_mode) = arguments
        _, _, _, _, ctx.alpha, ctx.beta, _, activation, _, _, _ = inputs
        with torch.set_grad_enabled(reverse_mode), forward_ad._set_fwd_grad_enabled(forward_mode):
            result = _below_autograd(keys, inputs)
        ctx.activation, ctx.shape, ctx.dtype = (activation or "none").lower(), result.shape, result.dtype
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        return (None,) * 7 if grad is None else (*_gradients(ctx, grad), None)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Tensor:
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [x if x is None else forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
            return _tangent(ctx, primals, tangents[:-1])


def autograd_kernel(keys: Any, *inputs: Any) -> Tensor:
    a, b, _, c, _, _, bias, _, scale_a, scale_b, _ = inputs
    reverse_mode = torch.is_grad_enabled()
    wants_gradient = reverse_mode and any(isinstance(x, Tensor) and x.requires_grad for x in inputs)
    if forward_ad._current_level < 0 and not wants_gradient:
        return _below_autograd(keys, inputs)
    call = (keys, inputs, reverse_mode, torch._C._is_fwd_grad_enabled())
    with enable_single_level_autograd_function():
        return Matmul.apply(a, b, c, bias, scale_a, scale_b, call)
