"""`matmul_to_fp8`, whose result comes with block scales, and its operator."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from heddle import _host, _ops, _torch
from heddle._checks import FP8_BLOCK, wrong_kind
from heddle._linear import GATES
from heddle._ranks import checked_result_shape
from heddle._torch_checks import NAMES, checked_result


def _results(a: Tensor, b: Tensor, activation: str | None) -> tuple[Tensor, Tensor]:
    if a.dim() != 2 or b.dim() != 2:
        raise ValueError(
            f"a has shape {tuple(a.shape)} and b has shape {tuple(b.shape)}; both must be matrices"
        )
    m, n = checked_result_shape(a, b)
    if activation in GATES:
        if n % 2 != 0:
            raise ValueError(f"{activation} takes two halves, but b has {n} columns")
        n //= 2
    # A product reads its scales fastest if M is contiguous, and each column starts on 16 bytes.
    scales = a.new_empty(((n + FP8_BLOCK - 1) // FP8_BLOCK, (m + 3) // 4 * 4), dtype=torch.float32).T[:m]
    return a.new_empty((m, n), dtype=torch.float8_e4m3fn), scales


def _run(
    a: Tensor,
    b: Tensor,
    alpha: float,
    bias: Tensor | None,
    activation: str | None,
    scale_a: Tensor | None,
    scale_b: Tensor | None,
) -> tuple[Tensor, Tensor]:
    values, scales = _results(a, b, activation)
    inputs: tuple[Any, ...] = (a, b, None, None, bias, scale_a, scale_b)

    def launch(is_checked: bool) -> Any:
        tensors = (*inputs[:2], values, *inputs[3:], scales)
        return _host.gpus.native.multiply(tensors, None, alpha, 0.0, activation, None, is_checked)

    if not isinstance(launch(False), Tensor):
        shape, _ = checked_result(inputs, None, False, halves=activation in GATES)
        if isinstance(names := launch(True), list):
            named = zip(NAMES, inputs, strict=True)
            a, b, _, _, bias, scale_a, scale_b = (
                _torch.dense(name, x, a, shape) if name in names else x for name, x in named
            )
            return _run(a, b, alpha, bias, activation, scale_a, scale_b)
    return values, scales


_operator = torch.library.custom_op("heddle::matmul_to_fp8", _run, mutates_args=())
_operator.register_fake(lambda a, b, alpha, bias, activation, *_: _results(a, b, activation))


def matmul_to_fp8(
    a: Any, b: Any, alpha: float, bias: Any, activation: str | None, scale_a: Any, scale_b: Any
) -> Any:
    """See `heddle.matmul_to_fp8`."""
    if not isinstance(a, Tensor):
        raise TypeError(f"a must be a PyTorch tensor, not {type(a).__name__}")
    if not isinstance(b, Tensor):
        raise wrong_kind("b", b, "PyTorch tensor")
    alpha, scale_a, scale_b = _torch.without_numbers(a, float(alpha), scale_a, scale_b)
    is_direct = not is_compiling() and _ops.is_plain(a, b, bias, scale_a, scale_b)
    return (_run if is_direct else _operator)(a, b, alpha, bias, activation, scale_a, scale_b)
