"""Finds the products of a model's layers, so that their kernels can be compiled ahead."""

from collections.abc import Iterator

import torch
from torch import Tensor

from heddle import _host
from heddle._ops import autocast_dtype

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


def warm_up(model: torch.nn.Module) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    products = set()
    for layer in filter(_is_served_layer, model.modules()):
        dtype = autocast_dtype(_host.gpus.device_type) or layer.weight.dtype
        if dtype in (torch.bfloat16, torch.float16):
            products |= {(max(layer.weight.get_device(), 0), dtype, *one) for one in _products(layer)}
    _host.gpus.native.warm_up(list(products))
