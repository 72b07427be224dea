"""`matmul`, which hands tensors to the GPU and arrays to the emulator."""

import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

Matrix = TypeVar("Matrix")


@cache
def _implementation(kind: type) -> Callable[..., Any]:
    """Imports on first use, so that neither PyTorch nor NumPy is needed for the other's sake."""
    for library, class_name, module in (("torch", "Tensor", "_torch"), ("numpy", "ndarray", "_numpy")):
        if library in sys.modules and issubclass(kind, getattr(sys.modules[library], class_name)):
            function: Callable[..., Any] = import_module(f"heddle.{module}").matmul
            return function
    raise TypeError(f"a must be a PyTorch tensor or a NumPy array, not {kind.__name__}")


def matmul(
    a: Matrix,
    b: Matrix,
    *,
    out: Matrix | None = None,
    out_dtype: Any = None,
    c: Matrix | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    bias: Matrix | None = None,
    activation: str | None = None,
    scale_a: Matrix | float | None = None,
    scale_b: Matrix | float | None = None,
    arch: str | None = None,
    solution: Mapping[str, Any] | None = None,
) -> Matrix:
    """Compute `activation(alpha * scale_a * scale_b * (a @ b) + beta * c + bias)`.

    PyTorch tensors run on their GPU, on the current stream. NumPy arrays run in the emulator.

    Args:
        a: (M, K), or (batch, M, K).
        b: (K, N), or (batch, K, N).
        out: Where to put the result, which is also returned.
        out_dtype: The result's type; by default that of the inputs, or bfloat16 for 8-bit floats.
        c: A matrix of the result's shape and type. It is not read if `beta` is 0.
        alpha: The factor of the product.
        beta: The factor of `c`.
        bias: One value for each column.
        activation: "relu", "gelu" (the tanh form), "silu", "sigmoid", "tanh" or "abs".
        scale_a: A scalar, or (M, 1).
        scale_b: A scalar, or (1, N).
        arch: The GPU that the emulator stands in for; "gfx950" by default.
        solution: Parameters to force, by their TensileLite names, such as `{"DepthU": 128}`.

    Raises:
        TypeError: An argument has the wrong type or element type.
        ValueError: The shapes do not fit, or no kernel serves the problem. The message says why.
    """
    kind: type = type(a)
    result: Matrix = _implementation(kind)(
        a, b, out, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, arch, solution
    )
    return result
