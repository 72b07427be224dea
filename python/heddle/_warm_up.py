"""Finds the products of a model's layers, so that their kernels can be compiled ahead."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from heddle import _host
from heddle._fuse import as_one, fused_products
from heddle._linear import can_pair, native_tensors
from heddle._ops import autocast_dtype
from heddle._torch_checks import HALVES
from heddle.nn import PackedLinear

_TOKENS = 16  # any number would do: the native code tries them all

Matrix = tuple[tuple[int, ...], tuple[int, ...]]  # a shape and strides


def _rows(rows: int, columns: int) -> Matrix:
    return (rows, columns), (columns, 1)


def _transposed(matrix: Matrix) -> Matrix:
    return matrix[0][::-1], matrix[1][::-1]


def _products(layer: torch.nn.Module) -> Iterator[tuple[Matrix, Matrix, bool]]:
    """The two operands of each of the layer's products, and whether it adds a bias."""
    stored = (tuple(layer.weight.shape), layer.weight.stride())
    weight = _transposed(stored) if isinstance(layer, torch.nn.Linear) else stored
    k, n = weight[0]
    yield _rows(_TOKENS, k), weight, layer.bias is not None
    if layer.training and torch.is_grad_enabled():
        yield _rows(_TOKENS, n), _transposed(weight), False
        if layer.weight.requires_grad:
            # Autograd gives the gradient the layout of the weight.
            left, right = (n, k) if weight[1][0] == 1 else (k, n)
            yield _transposed(_rows(_TOKENS, left)), _rows(_TOKENS, right), False


def _is_served_layer(module: torch.nn.Module) -> bool:
    # Conv1D is GPT-2's layer in transformers.
    if not isinstance(module, torch.nn.Linear) and type(module).__name__ != "Conv1D":
        return False
    weight = getattr(module, "weight", None)
    return (
        isinstance(weight, Tensor)
        and not torch.nn.parameter.is_lazy(weight)
        and weight.is_floating_point()
        and weight.dim() == 2
        and weight.numel() > 0
        and _host.gpus.why_unserved(weight.device) is None
    )


def _linear_calls(model: torch.nn.Module) -> Iterator[tuple[Any, ...]]:
    """An example of each kind of call that the model's quantised and fused layers make of `heddle.linear`."""
    floats = (one.dtype for one in model.parameters() if one.dtype in HALVES)
    usual, seen = next(floats, torch.bfloat16), set()
    for module in model.modules():
        is_packed = type(module) is PackedLinear and _host.gpus.why_unserved(module.packed.device) is None
        for layers, activation, adds in [([module], None, False)] if is_packed else fused_products(module):
            weights, scales, biases, encoding, (n, k) = as_one(layers)
            dtype, device = usual if encoding else weights[0].dtype, weights[0].device
            kind = (device, dtype, encoding, n, k, activation, adds, *(bias.dtype for bias in biases))
            if kind not in seen and can_pair(activation, encoding, scales, n):
                seen.add(kind)
                x, residual = (torch.empty(_TOKENS, size, dtype=dtype, device=device) for size in (k, n))
                tensors = native_tensors(x, weights, scales, biases, residual if adds else None)
                yield tensors, activation, encoding, (n, k)


def warm_up(model: torch.nn.Module) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    products = set()
    for layer in filter(_is_served_layer, model.modules()):
        dtype = autocast_dtype(_host.gpus.device_type) or layer.weight.dtype
        if dtype in HALVES:
            products |= {(max(layer.weight.get_device(), 0), dtype, *one) for one in _products(layer)}
    _host.gpus.native.warm_up(list(products), list(_linear_calls(model)))
