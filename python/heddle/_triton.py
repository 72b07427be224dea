"""Compiles a call of a Triton kernel as Triton would on an AMD card, and runs it in the emulator."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.experimental.gluon._runtime import GluonASTSource
from triton.runtime import Autotuner, Heuristics, JITFunction
from triton.runtime.jit import create_function_from_signature

from heddle._launch_file import Buffers, run_on

_SCALARS = {
    "i1": np.bool_, "u1": np.bool_, "fp16": np.float16, "bf16": ml_dtypes.bfloat16, "fp32": np.float32,
    "fp64": np.float64, **{f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)},
}  # fmt: skip
_SCRATCH = {"global_scratch": None, "profile_scratch": None}  # Triton's launcher adds these


@dataclass
class _Pointer:
    """What Triton asks of a tensor. The emulator's buffers are aligned, so the offset decides."""

    dtype: str
    offset: int
    buffer_bytes: int

    def data_ptr(self) -> int:
        return self.offset

    def ptr_range(self) -> int:
        return self.buffer_bytes


def _for_triton(value: Any, buffers: Buffers) -> Any:
    if isinstance(value, np.ndarray):
        buffer, offset = buffers.place_of(value)
        return _Pointer(value.dtype.name, offset, buffer.end - buffer.start)
    if type(value) is tuple:
        return tuple(_for_triton(item, buffers) for item in value)
    return value.item() if isinstance(value, np.generic) else value


def _passed(name: str, kind: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """The arguments that one parameter becomes. A constant becomes none."""
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from _passed(f"{name}[{index}]", *pair)
    elif kind in _SCALARS:
        yield name, np.dtype(_SCALARS[kind]).type(value)
    elif kind != "constexpr":
        yield name, value


def _unwrapped(
    kernel: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    while isinstance(kernel, Autotuner | Heuristics):
        if isinstance(kernel, Autotuner):
            keywords = kernel.configs[0].all_kwargs() | keywords
        else:
            for name, heuristic in kernel.values.items():
                keywords[name] = heuristic(dict(zip(kernel.arg_names, arguments, strict=False)) | keywords)
        kernel = kernel.fn
    if not isinstance(kernel, JITFunction):
        raise TypeError(f"kernel is a {type(kernel).__name__}; expected a function under @triton.jit")
    return kernel, keywords


def _add_sources(report: dict[str, Any], assembly: str) -> None:
    lines = assembly.splitlines()
    named = re.findall(r'^\s*\.file\s+(\d+) "(.*?)"(?: "(.*?)")?', assembly, re.MULTILINE)
    files = {number: os.path.join(*filter(None, parts)) for number, *parts in named}
    for finding in report["findings"] + report["warnings"]:
        for site in finding["instructions"]:
            earlier = reversed(lines[: site.get("line", 0)])
            marks = (re.match(r"\s*\.loc\s+(\d+) ([1-9]\d*)", line) for line in earlier)
            if mark := next(filter(None, marks), None):
                site["source"] = f"{files[mark[1]]}:{mark[2]}"


def run(
    kernel: Any, grid: Any, arguments: tuple[Any, ...], arch: str, keywords: dict[str, Any]
) -> dict[str, Any]:
    if not re.fullmatch(r"gfx(9\w\w|1[12]\d\w)", arch):
        raise ValueError(f"arch is {arch!r}; expected an AMD target such as 'gfx942'")
    flags = keywords.pop("options", {})
    kernel, keywords = _unwrapped(kernel, arguments, keywords)
    launch_options = {name: keywords.pop(name) for name in keywords.keys() - set(kernel.arg_names)}
    bound = kernel.signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    buffers = Buffers(bound.arguments)

    target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
    backend = make_backend(target)
    specialise = create_function_from_signature(kernel.signature, kernel.params, backend)
    specialised = specialise(**{name: _for_triton(value, buffers) for name, value in bound.arguments.items()})
    options, signature, constants, attributes = kernel._pack_args(backend, launch_options, *specialised)
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(kernel, signature, constants, attributes)
    compiled = triton.compile(source, target=target, options=options.__dict__)

    facts, assembly = compiled.metadata, compiled.asm["amdgcn"]
    x, *rest = np.atleast_1d(grid(bound.arguments) if callable(grid) else grid).tolist()
    launch = {
        "kernel": facts.name,
        "grid": [x * facts.num_ctas, *rest],
        "block": facts.num_warps * facts.warp_size,
        "cluster": facts.num_ctas,
        "dynamic_lds_bytes": facts.shared,
        "assembly": assembly.encode(),
    }
    passed = dict(
        one for name, value in bound.arguments.items() for one in _passed(name, signature[name], value)
    )
    report = run_on(buffers, compiled.asm["hsaco"], passed | _SCRATCH, False, launch | flags)
    _add_sources(report, assembly)
    return report | {"compiled": compiled}
