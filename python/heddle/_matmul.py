"""`matmul`, which hands tensors to the GPU and arrays to the emulator."""

import sys
from collections.abc import Mapping
from typing import Any, TypeVar

Matrix = TypeVar("Matrix")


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
    Any other array that speaks DLPack counts as the one or the other, by where it is.

    Args:
        a: (..., M, K) or (K,). Batches broadcast, as in `torch.matmul`.
        b: (..., K, N) or (K,).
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
    # Neither library is imported for the other's sake. torch.compile can follow these lines.
    torch = sys.modules.get("torch")
    function: Any
    if torch is not None and isinstance(a, torch.Tensor):
        import heddle._ops

        function = heddle._ops.matmul
    else:
        import heddle._dlpack

        function = heddle._dlpack.matmul
    result: Matrix = function(
        a, b, out, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, arch, solution
    )
    return result
