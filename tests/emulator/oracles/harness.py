"""What the oracle tests share: number formats, clang, and `heddle emulate` on arrays."""

import json
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

HERE = Path(__file__).parent

DTYPES = {
    "f64": np.float64, "f32": np.float32, "xf32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16,
    "i32": np.int32, "i8": np.int8, "u8": np.uint8, "i4": ml_dtypes.int4, "u4": ml_dtypes.uint4,
    "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz, "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e2m3": ml_dtypes.float6_e2m3fn, "e3m2": ml_dtypes.float6_e3m2fn, "e2m1": ml_dtypes.float4_e2m1fn,
    "e8m0": ml_dtypes.float8_e8m0fnu,
}  # fmt: skip


def bits_of(fmt):
    return {"e2m3": 6, "e3m2": 6, "e2m1": 4, "i4": 4, "u4": 4}.get(fmt, 8 * np.dtype(DTYPES[fmt]).itemsize)


def exact_values(rng, shape, fmt):
    """Random values that `fmt` holds exactly, and so few bits of them that their sums of products are exact."""
    if fmt in ("i8", "u8"):
        return rng.integers(0, 256, shape).astype(np.uint8).view(DTYPES[fmt]).astype(np.float64)
    if fmt in ("i4", "u4"):
        return rng.integers(0, 16, shape) - (8.0 if fmt == "i4" else 0.0)
    if fmt == "i32":
        return rng.integers(-(2**20), 2**20, shape).astype(np.float64)
    if fmt == "e8m0":
        return 2.0 ** rng.integers(-1, 2, shape)
    return rng.choice([0, 0.5, 1, 1.5, 2, 3, 4, 6], shape) * rng.choice([-1, 1], shape)


def encode(values, fmt):
    """The bytes of each row, with narrow elements packed from the low bits up."""
    codes = np.ascontiguousarray(values.astype(DTYPES[fmt])).view(np.uint8)
    if bits_of(fmt) >= 8:
        return codes
    bits = np.unpackbits(codes[..., None], axis=-1, count=bits_of(fmt), bitorder="little")
    return np.packbits(bits.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


def compile_hip(source, arch, output, *options):
    """With clang's builtins alone: no ROCm header or library."""
    subprocess.run(
        ["clang-22", "-x", "hip", "-std=c++20", "-O2", f"--offload-arch={arch}", "--offload-device-only",
         "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-I", HERE, *options, source, "-o", output],
        check=True,
    )  # fmt: skip
    return output


def summary(findings):
    return "; ".join(
        f"{each['message']} {[site['text'] for site in each['instructions']]}" for each in findings[:3]
    )


def emulate(cli, folder, code, arguments, status=0, **launch):
    """Each array among `arguments` becomes a buffer and receives its final contents. Returns the run."""
    buffers, packed = {}, []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            name = f"argument{[each is argument for each in arguments].index(True)}"
            (folder / name).write_bytes(argument.tobytes())
            buffers[name] = {"read": name, "write": f"{name}.out"}
            packed.append({"buffer": name})
        else:
            packed.append(argument if isinstance(argument, dict) else {"i32": argument})
    file = folder / "launch.json"
    file.write_text(
        json.dumps({"code": str(code), "grid": [1, 1, 1], "buffers": buffers, "arguments": packed} | launch)
    )
    done = cli("emulate", file, "--json", status=None)
    run = json.loads(done.stdout or "{}")
    assert status in (None, done.returncode), done.stderr or run.get("message") or summary(run["findings"])
    for argument, slot in zip(arguments, packed, strict=True):
        if "buffer" in slot and status == 0:
            argument[...] = np.fromfile(folder / f"{slot['buffer']}.out", argument.dtype).reshape(
                argument.shape
            )
    return run
