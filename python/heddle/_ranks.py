"""Vectors and many-dimensional batches, in terms of a product of matrices with one batch dimension."""

from collections.abc import Callable
from math import prod
from typing import Any


def result_shape(library: Any, a: Any, b: Any) -> tuple[int, ...]:
    """By the rules of `torch.matmul`. `library` is the module torch or numpy."""
    a_shape, b_shape = tuple(a.shape), tuple(b.shape)
    fits = bool(a_shape and b_shape) and a_shape[-1] == b_shape[-2 if len(b_shape) > 1 else 0]
    batches = zip(a_shape[-3::-1], b_shape[-3::-1], strict=False)
    if not fits or any(x != y and x != 1 and y != 1 for x, y in batches):
        raise ValueError(f"a has shape {a_shape} and b has shape {b_shape}, which cannot be multiplied")
    return (*library.broadcast_shapes(a_shape[:-2], b_shape[:-2]), *a_shape[-2:-1], *b_shape[1:][-1:])


def multiply_any_ranks(
    library: Any, multiply: Callable[[Any, Any, Any], Any], a: Any, b: Any, c: Any, out: Any
) -> Any:
    """Calls `multiply(a, b, c)` with arrays of two or three dimensions, and reshapes its result."""
    shape = result_shape(library, a, b)
    if out is not None and tuple(out.shape) != shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the result has shape {shape}")
    if c is not None and (
        c.ndim > len(shape) or any(x not in (1, y) for x, y in zip(c.shape[::-1], shape[::-1], strict=False))
    ):
        raise ValueError(f"c has shape {tuple(c.shape)}, which does not broadcast to {shape}")
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    batch = tuple(library.broadcast_shapes(a.shape[:-2], b.shape[:-2]))

    def flattened(matrix: Any) -> Any:
        size = tuple(matrix.shape[-2:])
        return (
            matrix
            if matrix.ndim == 2
            else library.broadcast_to(matrix, batch + size).reshape(prod(batch), *size)
        )

    if c is not None:
        c = flattened(library.broadcast_to(c, shape).reshape(*batch, a.shape[-2], b.shape[-1]))
    result = multiply(flattened(a), flattened(b), c).reshape(shape)
    if out is None:
        return result
    out[...] = result
    return out
