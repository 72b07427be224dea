"""`matmul`, which hands tensors to the GPU and arrays to the emulator."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, TypeVar

from heddle._after_import import after_import
from heddle._guest import imported

Matrix = TypeVar("Matrix")
_tensor_types: tuple[type, ...] = ()
_ops: Any = None


def _register_operator() -> None:
    """Runs as soon as PyTorch is imported, not at the first call.

    A saved graph needs the operator in order to load, and a FLOP counter copies the known formulas when it is made.
    """
    global _tensor_types, _ops
    torch = import_module("torch")
    if torch.__version__ >= (2, 6):
        _ops, _tensor_types = imported("heddle._ops"), (torch.Tensor,)


after_import("torch", _register_operator)


def matmul(
    a: Matrix,
    b: Matrix,
    *,
    out: Matrix | None = None,
    out_dtype: Any = None,
    c: Matrix | None = None,
    alpha: float = 1.0,
    beta: float | None = None,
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
        out_dtype: The result's type; by default that of the inputs, bfloat16 for 8-bit floats, or int32 for int8.
        c: A matrix of the result's shape and type. It is not read if `beta` is 0.
        alpha: The factor of the product.
        beta: The factor of `c`; 1 by default.
        bias: One value for each column.
        activation: "relu", "gelu" (the tanh form), "silu", "sigmoid", "tanh", "abs", "gelu_erf" or "squared_relu".
        scale_a: A scalar, or (M, 1); for tensors of 8-bit floats, also (M, ceil(K / 128)).
        scale_b: A scalar, or (1, N); for tensors of 8-bit floats, also (ceil(K / 128), ceil(N / 128)).
        arch: The GPU that the emulator stands in for; "gfx950" by default.
        solution: Parameters to force, by their TensileLite names, such as `{"DepthU": 128}`.

    Raises:
        TypeError: An argument has the wrong type or element type.
        ValueError: The shapes do not fit, or no kernel serves the problem. The message says why.
    """
    if beta is None:
        beta = 0.0 if c is None else 1.0
    # Tensors do not import NumPy, nor arrays PyTorch. torch.compile must be able to trace these lines.
    if isinstance(a, _tensor_types):
        backend = _ops
    elif hasattr(type(a), "__torch_function__") and _ops is not None:  # such as a proxy of torch.fx
        options = {name: value for name, value in locals().items() if name not in ("a", "b")}
        handled: Matrix = import_module("torch.overrides").handle_torch_function(
            matmul, (a,), a, b, **options
        )
        return handled
    else:
        backend = imported("heddle._dlpack")
    result: Matrix = backend.matmul(
        a, b, out, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, arch, solution
    )
    return result
