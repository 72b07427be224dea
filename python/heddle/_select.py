"""Which kernel a product gets, and what steers that choice."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from heddle import _native


def _type_name(dtype: Any) -> str:
    """The name of a type that is given as a name, a PyTorch dtype, or a NumPy dtype or scalar type."""
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def _sms_in_use() -> int:
    """The number of SMs of PyTorch's current GPU if it is a Hopper card that is already open, and otherwise 0."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return 0
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    return (
        int(card.multi_processor_count) if (card.major, card.minor) == (9, 0) and not torch.version.hip else 0
    )


def _selection(
    m: int,
    n: int,
    k: int,
    dtype: Any,
    arch: str,
    batch: int = 1,
    out_dtype: Any = "",
    transpose: str = "TN",
    compute_units: int = 0,
    solution: Mapping[str, Any] | None = None,
) -> tuple[dict[str, Any], str]:
    size = f"{n}x{m}x{k}x{batch}"  # kernels are column-major, so they compute the transposed product
    selection: tuple[dict[str, Any], str] = _native.select(
        arch,
        size,
        _type_name(dtype),
        _type_name(out_dtype or ""),
        transpose,
        compute_units or (_sms_in_use() if arch == "sm_90a" else 0),
        dict(solution or {}),
    )
    return selection


def select(
    m: int, n: int, k: int, dtype: Any = "bf16", arch: str = "sm_90a", **details: Any
) -> dict[str, Any]:
    """The parameters that `matmul` would pick for (m, k) @ (k, n). It needs no GPU.

    Args:
        m: Rows of the result, as PyTorch counts them.
        n: Its columns.
        k: The length of each sum.
        dtype: The inputs' type: a name such as "bf16" or "fp8", or a dtype.
        arch: "sm_90a", or an AMD target such as "gfx950".
        **details: `batch`, `out_dtype`, `compute_units`, `solution`, and `transpose`: "TN" (the default)
            for `x @ weight.T`, "NN" for two contiguous matrices.
    """
    return _selection(m, n, k, dtype, arch, **details)[0]


def why(m: int, n: int, k: int, dtype: Any = "bf16", arch: str = "sm_90a", **details: Any) -> str:
    """The reason for what `select` returns."""
    return _selection(m, n, k, dtype, arch, **details)[1]


def load_tuning(path: str | os.PathLike[str]) -> int:
    """Use the records of a folder that `heddle tune` wrote, or of its tuning.json. Returns their number."""
    count: int = _native.load_tuning(os.fspath(path))
    return count
