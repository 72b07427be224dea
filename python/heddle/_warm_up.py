"""Finds the products of a model's layers, so that their kernels can be compiled ahead."""

from collections.abc import Iterator

import torch
from torch import Tensor

from heddle import _host
from heddle._ops import autocast_dtype

_TOKENS = 16  # any number would do: the native code tries them all
# But the gradient of a weight has the tokens as its K, on which its kernel depends little.
_TRAINING_TOKENS = (256, 1024, 4096, 16384)

Matrix = tuple[tuple[int, ...], tuple[int, ...]]  # a shape and strides


def _weight(module: torch.nn.Module) -> Tensor | None:
    """The (K, N) matrix by which the module multiplies, if it is a linear layer."""
    weight = getattr(module, "weight", None)
    if not isinstance(weight, Tensor) or weight.dim() != 2 or weight.numel() == 0:
        return None
    if isinstance(module, torch.nn.Linear):
        return weight.detach().T
    return weight.detach() if type(module).__name__ == "Conv1D" else None  # GPT-2's layer in transformers


def _rows(rows: int, columns: int) -> Matrix:
    return (rows, columns), (columns, 1)


def _transposed(matrix: Matrix) -> Matrix:
    return matrix[0][::-1], matrix[1][::-1]


def _products(module: torch.nn.Module, weight: Tensor) -> Iterator[tuple[Matrix, Matrix, bool]]:
    """The two operands of each of the layer's products, and whether it adds a bias."""
    k, n = weight.shape
    matrix = ((k, n), weight.stride())
    yield _rows(_TOKENS, k), matrix, getattr(module, "bias", None) is not None
    if not (module.training and torch.is_grad_enabled()):
        return
    yield _rows(_TOKENS, n), _transposed(matrix), False
    for tokens in _TRAINING_TOKENS if module.weight.requires_grad else ():
        # Autograd gives the gradient the layout of the weight.
        left, right = (n, k) if weight.stride(0) == 1 else (k, n)
        yield _transposed(_rows(tokens, left)), _rows(tokens, right), False


def warm_up(model: torch.nn.Module) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    gpus, products = _host.gpus, set()
    for module in model.modules():
        weight = _weight(module)
        if weight is None or not weight.is_floating_point() or gpus.why_unserved(weight.device) is not None:
            continue
        dtype = autocast_dtype(gpus.device_type) or weight.dtype
        if dtype in (torch.bfloat16, torch.float16):
            products |= {(max(weight.get_device(), 0), dtype, *one) for one in _products(module, weight)}
    gpus.native.warm_up(list(products))
