"""Test data for a host.Problem, its launches in the emulator, and NumPy's answer."""

import json
import math

import ml_dtypes
import numpy as np
from emulator.oracles.harness import encode, exact_values, summary
from library import packing

FORMATS = {"BFloat16": "bf16", "Float8": "e4m3", "Float8_fnuz": "e4m3fnuz", "Float4": "e2m1"}
DTYPES = {"Float": np.float32, "BFloat16": ml_dtypes.bfloat16}


def emulate(cli, folder, library, chosen, arch, launch):
    """Every array that the arguments reach becomes a buffer, and receives its final contents."""
    name, geometry, arguments = launch
    buffers, arrays = {}, {}

    def described(value):
        if isinstance(value, dict):
            return value
        if isinstance(value, packing.Pointer):
            return described(value.array) | {"offset": value.offset}
        key = f"buffer{id(value)}"
        if isinstance(value, packing.Table):
            buffers[key] = {
                "bytes": packing.size_of(value.values),
                "holds": list(map(described, value.values)),
            }
        else:
            (folder / key).write_bytes(value.tobytes())
            buffers[key], arrays[key] = {"read": key, "write": key}, value
        return {"buffer": key}

    code = chosen["code"] if name == chosen["kernelName"] else f"Kernels.so-000-{arch}.hsaco"
    file = {"code": str(library.folder / code), "kernel": name, "arguments": list(map(described, arguments))}
    (folder / "launch.json").write_text(json.dumps(file | geometry | {"buffers": buffers}))
    run = cli.json("emulate", folder / "launch.json", status=None)
    assert run.get("findings") == [], run.get("message") or summary(run["findings"])
    for key, array in arrays.items():
        array[...] = np.fromfile(folder / key, array.dtype).reshape(array.shape)


def laid_out(scales, layout):
    """The bytes of block scales in one of mxScaleFormat's layouts, with their leading and batch strides."""
    batches, rows, columns = scales.shape
    units = {0: (1, 1), 1: (32, 8), 2: (1, 4)}[layout]
    height, width = (math.ceil(size / unit) * unit for size, unit in zip((rows, columns), units, strict=True))
    r, c = np.ogrid[:rows, :columns]
    index = [
        r * width + c,
        r // 32 * 32 * width + c // 8 * 256 + c % 4 * 64 + r % 16 * 4 + c // 4 % 2 * 2 + r // 16 % 2,
        c // 4 * height * 4 + r * 4 + c % 4,
    ][layout]
    stored = np.zeros((batches, height * width), np.uint8)
    stored[:, index] = encode(scales, "e8m0")
    return stored, width, height * width


def gelu_slope(x):
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return 0.5 * (
        1 + np.tanh(inner) + x * math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * x**2) / np.cosh(inner) ** 2
    )


class Product:
    def __init__(self, chosen, p):
        rng = np.random.default_rng(7)

        def values(*shape, dtype=ml_dtypes.bfloat16):
            return rng.integers(-3, 4, shape).astype(dtype)

        self.p = p
        self.operands = [exact_values(rng, (p.batch, rows, p.k), "e2m1") for rows in (p.m, p.n)]
        is_fnuz = p.input == "Float8" and not p.release.names_fnuz
        a, b = (encode(each, FORMATS["Float8_fnuz" if is_fnuz else p.input]) for each in self.operands)
        c = values(p.batch, p.n, p.m + p.gap)
        self.t = t = packing.Tensors(a, b, c, np.full_like(c, 99), alpha=2.0, beta=-1.0)
        for operand in self.operands if p.scale_block else []:
            scales = exact_values(rng, (*operand.shape[:2], p.k // p.scale_block), "e8m0")
            t.scales += (laid_out(scales, chosen["problemType"]["mxScaleFormat"]),)
            operand *= scales.repeat(p.scale_block, axis=2)
        t.bias = values(p.n if p.bias_source == "B" else p.m, dtype=DTYPES[p.bias]) if p.bias else None
        t.alpha_vector = values(p.m, dtype=np.float32) if p.alpha_vector else None
        t.e = values(p.batch, p.n, p.m)
        t.amax = np.zeros(1, np.float32)
        self.gemm = packing.Gemm(chosen, p, t)

    def compare(self):
        p, t = self.p, self.t
        a, b = self.operands

        def assert_rounds_to(expected, actual, slack=0.0):
            rounded = expected.astype(np.float32).astype(actual.dtype).astype(np.float32)
            np.testing.assert_allclose(
                actual.astype(np.float32), rounded, rtol=2**-7 * bool(slack), atol=slack
            )

        x = t.alpha * b @ a.transpose(0, 2, 1) * (t.alpha_vector if p.alpha_vector else 1)
        x += t.beta * t.c[..., : p.m].astype(np.float64) + (
            t.bias.astype(np.float64) if p.bias and not p.gradient else 0
        )
        if p.auxiliary and not p.gradient:
            assert_rounds_to(x, t.e)
        x = {
            "None": lambda: x,
            "Relu": lambda: np.maximum(x, 0),
            "Clamp": lambda: np.clip(x, *packing.CLAMP_BOUNDS),
            "Silu": lambda: x * (1 + np.tanh(x / 2)) / 2,
            "Dgelu": lambda: x * gelu_slope(t.e.astype(np.float64)),
        }[p.activation]()
        slack = 0.01 * (p.activation in ("Silu", "Dgelu"))
        assert_rounds_to(x, t.d[..., : p.m], slack)
        assert (t.d[..., p.m :] == 99).all()
        if p.amax:
            assert t.amax[0] == np.abs(x).max()
        if p.gradient and p.bias:
            summed = {"A": a[0], "B": b[0], "D": x[0].T}[p.bias_source]
            assert_rounds_to(summed.sum(axis=1), t.bias, slack * p.n)
        assert not t.flags.any()


def multiply(cli, folder, library, chosen, p):
    product = Product(chosen, p)
    for launch in product.gemm.launches():
        emulate(cli, folder, library, chosen, p.arch, launch)
    product.compare()
