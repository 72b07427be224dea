"""The functions for layers and whole models. PyTorch is imported only when one is called."""

from collections.abc import Mapping
from importlib import import_module
from os import PathLike
from typing import Any, TypeVar

from heddle._after_import import after_import
from heddle._guest import imported

Model = TypeVar("Model")
_linear: Any = None
_to_fp8: Any = None
_grouped: Any = None
_moe: Any = None


def _register_operators() -> None:
    """Runs as soon as PyTorch is imported, since torch.compile cannot trace an import."""
    global _linear, _to_fp8, _grouped, _moe
    if import_module("torch").__version__ >= (2, 6):
        _linear, _to_fp8 = imported("heddle._linear"), imported("heddle._to_fp8")
        _grouped, _moe = imported("heddle._grouped"), imported("heddle._moe")
        imported("heddle._transformers")


after_import("torch", _register_operators)


def pack(format: str, tensors: Mapping[str, Any], *, interleaved: bool = False, ue8m0: bool = False) -> Any:
    """Make a weight for `linear` of a quantised checkpoint's tensors, on their device.

    Args:
        format: "fp8_block", "gptq", "gptq_v2", "awq", "compressed_tensors" or "mxfp4".
        tensors: Those of one layer, without its bias, by their own names, such as "qweight". All may have a leading
            dimension of experts.
        interleaved: The rows of a gate and of what it multiplies alternate, as in gpt-oss. They become two halves.
        ue8m0: For "fp8_block", the activations' scales are to be powers of two.

    Raises:
        ValueError: The tensors are not those of a weight that Heddle serves. The message names the one at fault.
    """
    import_module("torch")
    return imported("heddle._packed").pack(format, tensors, interleaved, ue8m0)


def linear(
    x: Any, weight: Any, bias: Any = None, activation: str | None = None, *, residual: Any = None
) -> Any:
    """Compute `activation(x @ weight.T + bias) + residual` on a Hopper GPU.

    Args:
        x: A tensor (..., K) of bfloat16 or float16.
        weight: A tensor (N, K) of the same type, or a weight from `pack`.
        bias: N values.
        activation: One of `matmul`'s, or a gate, which makes one column of columns i and N / 2 + i: "swiglu",
            "geglu", "geglu_erf" or "clamped_swiglu".
        residual: A tensor of the result's shape and type.
    """
    if _linear is None:
        raise TypeError(f"x must be a tensor of PyTorch 2.6 or later, not {type(x).__name__}")
    return _linear.linear(x, weight, bias, activation, residual)


def matmul_to_fp8(
    a: Any,
    b: Any,
    *,
    alpha: float = 1.0,
    bias: Any = None,
    activation: str | None = None,
    scale_a: Any = None,
    scale_b: Any = None,
) -> tuple[Any, Any]:
    """As `matmul` on two matrices, but return the result as float8_e4m3fn, and its scales (M, ceil(N / 128)).

    The two can be the `a` and the `scale_a` of the next product. `activation` may be one of `linear`'s gates.
    """
    if _to_fp8 is None:
        raise TypeError(f"a must be a tensor of PyTorch 2.6 or later, not {type(a).__name__}")
    values, scales = _to_fp8.matmul_to_fp8(a, b, alpha, bias, activation, scale_a, scale_b)
    return values, scales


def grouped_matmul(
    a: Any,
    b: Any,
    ends: Any,
    *,
    bias: Any = None,
    activation: str | None = None,
    scale_a: Any = None,
    scale_b: Any = None,
    out_dtype: Any = None,
    arch: str | None = None,
    solution: Mapping[str, Any] | None = None,
) -> Any:
    """Multiply rows `ends[g - 1]:ends[g]` of `a` (M, K) by `b[g]` (K, N), for each group g.

    Only the GPU reads `ends`. Each is clamped between the one before it and M. Rows of the result past the last end
    are left unwritten. As in `torch._grouped_mm`, other ranks cut another index: (G, M, K) by (K, N) cuts N, and
    (M, K) by (K, N) cuts K and gives (G, M, N).

    Args:
        a: bfloat16, float16 or an 8-bit float.
        b: Of the same kind, or a weight (G, N, K) from `pack`, which counts as its transpose.
        ends: G values of int32, on the same device.
        bias: (G, N), or (N,) if the groups cut N.
        activation: As for `linear`. A gate needs groups of rows.
        scale_a: As for `matmul`. Unless the groups cut M, it may have a leading dimension G.
        scale_b: Likewise, unless they cut N.
        out_dtype: As for `matmul`.
        arch: As for `matmul`, which also says where tensors and arrays run.
        solution: As for `matmul`.
    """
    backend = (
        _grouped if _grouped is not None and isinstance(a, _grouped.Tensor) else imported("heddle._numpy")
    )
    return backend.grouped_matmul(a, b, ends, bias, activation, scale_a, scale_b, out_dtype, solution, arch)


def moe(
    x: Any,
    gate_up: Any,
    down: Any,
    ids: Any,
    weights: Any,
    *,
    gate_up_bias: Any = None,
    down_bias: Any = None,
    activation: str = "swiglu",
    interleaved: bool = False,
    solution: tuple[Mapping[str, Any] | None, Mapping[str, Any] | None] = (None, None),
) -> Any:
    """A layer of experts: for token t, the sum over j of `weights[t, j] * down[e](activation(gate_up[e] x[t]))`.

    Here e is `ids[t, j]`. An id outside [0, E) skips its slot. The sum is in the order of j, so bits repeat.

    Args:
        x: A tensor (..., H) of bfloat16 or float16 on a Hopper GPU.
        gate_up: A tensor (E, 2 I, H) of the same type, or a weight from `pack`. Without a gate it is (E, I, H).
        down: The same, (E, H, I).
        ids: (..., top_k), int32 or int64.
        weights: (..., top_k), float32 or a 16-bit float.
        gate_up_bias: (E, 2 I).
        down_bias: (E, H).
        activation: As for `linear`.
        interleaved: The gate has the even rows of `gate_up` and of its bias, in place of the first half.
        solution: Parameters to force on each of the two products, as for `matmul`.
    """
    if _moe is None or not isinstance(x, _moe.Tensor):
        raise TypeError(
            f"moe runs on Hopper GPUs: x must be a tensor of PyTorch 2.6 or later, not {type(x).__name__}"
        )
    return _moe.moe(
        x, gate_up, down, ids, weights, gate_up_bias, down_bias, activation, interleaved, solution
    )


def fuse(model: Model) -> Model:
    """Make `model` run in fewer kernels for inference, in place, and return it.

    Products that share an input are joined, and gates and residual sums move into their epilogues. Experts run
    through `moe`, and an RMS norm is one kernel. Parameters keep their names and values, and whatever is not
    recognised stays as it is. Call it once the model is on its GPU.
    """
    import_module("torch")
    imported("heddle._fuse").fuse(model)
    return model


def from_pretrained(name: str | PathLike[str], **options: Any) -> Any:
    """Load a causal language model of `transformers` with its quantised layers on Heddle, and `fuse` it.

    `options` are those of `AutoModelForCausalLM.from_pretrained`. `device_map` is "cuda" unless it is given.

    Raises:
        ValueError: The checkpoint is quantised in a way that Heddle does not serve. The message names it.
    """
    import_module("torch")
    imported("transformers.utils.versions").require_version("transformers>=5.7")  # its experts take plugins
    return fuse(imported("heddle._pretrained").load(name, options))
