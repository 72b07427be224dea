"""`matmul` on PyTorch tensors, as the operator heddle::matmul.

Where the dispatcher would only hand the same tensors on, the call goes straight to the kernel, which costs
the host far less.
"""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from heddle import _operator, _torch  # noqa: F401 - _operator registers itself
from heddle._checks import expect_type, wrong_kind
from heddle._ranks import multiply_any_ranks
from heddle._torch_checks import check_arch

_has_torch_function = torch._C._has_torch_function_variadic
_dispatch_modes = torch._C._len_torch_dispatch_stack
_keys_of = torch._C._dispatch_keys
_is_tracing = torch._C._is_tracing
_is_transforming = torch._C._are_functorch_transforms_active
_is_recording = torch.is_grad_enabled
_is_autocasting = torch._C._is_any_autocast_enabled


def _keys(*names: str) -> Any:
    return reduce(or_, (torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name)) for name in names))


# The dispatch keys of an ordinary tensor and of an inference tensor. Any wrapper, subclass, sparse layout or
# lazy negation adds one. Asking for these keeps the GIL, which tensor methods such as is_neg() give up.
_PLAIN = frozenset(
    keys.raw_repr()  # PyTorch 2.6 cannot compare the sets themselves
    for d in ("CUDA", "CPU")
    for keys in (_keys(d, f"Autocast{d}", f"Autograd{d}", "ADInplaceOrView"), _keys(d, f"Autocast{d}"))
)


def is_plain(*tensors: Any) -> bool:
    """Whether each tensor is just the memory that it points to, and nothing watches or records the call."""
    if (
        _has_torch_function(*tensors)
        or _dispatch_modes()
        or forward_ad._current_level >= 0
        or _is_tracing()
        or _is_transforming()
    ):
        return False
    for x in tensors:
        if (
            x is not None
            and isinstance(x, Tensor)
            and (_keys_of(x).raw_repr() not in _PLAIN or (x.requires_grad and _is_recording()))
        ):
            return False
    return True


def wants_gradient(*tensors: Any) -> bool:
    return _is_recording() and any(isinstance(x, Tensor) and x.requires_grad for x in tensors)


def _is_inference(tensor: Tensor) -> bool:
    """As `tensor.is_inference()`, but it keeps the GIL. Only inference tensors have no version counter."""
    try:
        _ = tensor._version
    except RuntimeError:
        return True
    return False


def autocast_dtype(device_type: str) -> torch.dtype | None:
    """The type to which autocast casts the inputs of a product, if it is on."""
    return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else None


def _number(name: str, value: Any) -> float:
    if isinstance(value, Tensor) and (is_compiling() or not is_plain(value)):
        raise TypeError(f"{name} must be a number; a tensor that is traced or differentiated can be a scale")
    return float(value)


def autocast(tensor: Any, dtype: torch.dtype) -> Any:
    is_eligible = isinstance(tensor, Tensor) and tensor.dtype in (
        torch.float32,
        torch.float16,
        torch.bfloat16,
    )
    return tensor.to(dtype) if is_eligible else tensor


def solution_text(solution: Mapping[str, Any] | None) -> str:
    """As an operator takes it."""
    if not solution:
        return ""
    return ", ".join(
        [f"{name}: {list(value) if isinstance(value, tuple) else value}" for name, value in solution.items()]
    )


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
        raise wrong_kind("b", b, "PyTorch tensor")
    if type(alpha) is not float or type(beta) is not float:
        alpha, beta = _number("alpha", alpha), _number("beta", beta)
    is_eager = not is_compiling()
    if out is not None:
        if not isinstance(out, Tensor):
            raise wrong_kind("out", out, "PyTorch tensor")
        if is_eager and not torch.is_inference_mode_enabled() and _is_inference(out):
            raise RuntimeError("out is an inference tensor, which cannot be updated outside InferenceMode")
    elif (not is_eager or _is_autocasting()) and (dtype := autocast_dtype(a.device.type)) is not None:
        a, b, c = (
            autocast(a, dtype),
            autocast(b, dtype),
            c if a.itemsize == 1 else autocast(c, out_dtype or dtype),
        )
    tensors = (a, b, out, c, bias, scale_a, scale_b)
    if is_eager and is_plain(*tensors):
        return _torch.matmul(
            a, b, out, out_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, arch, solution
        )

    # The operator takes neither `out` nor `arch`, so what it cannot check is checked here.
    if out is not None:
        expect_type("out", out.dtype, [out_dtype or out.dtype])
        if wants_gradient(*tensors):
            raise RuntimeError(
                "out= does not support automatic differentiation, but one of the arguments requires grad"
            )
    check_arch(arch)
    alpha, scale_a, scale_b = _torch.without_numbers(a, alpha, scale_a, scale_b)
    result_dtype = out_dtype if out is None else out.dtype
    forced = solution_text(solution)

    def multiply(a: Tensor, b: Tensor, c: "Tensor | None") -> Tensor:  # PyTorch 2.6 cannot trace a union
        return torch.ops.heddle.matmul(
            a, b, result_dtype, c, alpha, beta, bias, activation, scale_a, scale_b, forced
        )

    are_matrices = a.ndim >= 2 and b.ndim >= 2 and out is None
    return multiply(a, b, c) if are_matrices else multiply_any_ranks(torch, multiply, a, b, c, out)
