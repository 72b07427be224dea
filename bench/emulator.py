"""Times `heddle emulate`, with every check and the cycle model on, against the emulator's targets.

Usage: python bench/emulator.py [--heddle PROGRAM] [--repeats N] [--keep FOLDER]

The kernel is that of examples/gfx950_bf16.yaml. Each figure is the best of the repeats, for the whole
process: start-up, decoding and files included. A figure is printed only if the result was exact.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    mebibytes: float


def write_launch(folder: Path, kernel: dict[str, Any], m: int, n: int, k: int) -> bytes:
    """Writes launch.json for D = A^T B in TensileLite's argument layout. Returns the D to expect."""
    rng = np.random.default_rng(1)
    a, b = (rng.integers(-3, 4, (rows, k)).astype(np.float32) for rows in (m, n))
    for name, values in (("a", a), ("b", b)):
        values.astype(ml_dtypes.bfloat16).tofile(folder / name)
    tile_m, tile_n, _ = kernel["macro_tile"]
    workgroups = -(-m // tile_m) * -(-n // tile_n)
    launch = {
        "code": kernel["code_object"],
        "grid": [workgroups, 1, 1],
        "block": [kernel["threads"], 1, 1],
        "buffers": {"a": {"read": "a"}, "b": {"read": "b"}, "d": {"bytes": 2 * m * n, "write": "d"}},
        "arguments": [
            *({"u32": word} for word in (1, 1, 1, workgroups, m, n, 1, k)),
            *({"buffer": name} for name in "ddab"),
            *({"u32": stride} for stride in (m, 0, m, 0, k, 0, k, 0)),
            {"f32": 1},
            {"f32": 0},
        ],
    }
    (folder / "launch.json").write_text(json.dumps(launch))
    return (b @ a.T).astype(ml_dtypes.bfloat16).tobytes()


def measure(heddle: Path, folder: Path, threads: int, expected: bytes) -> Measurement:
    # GNU time, since a child of this process would inherit its peak memory.
    command = ["time", "-f", "%M", str(heddle), "emulate", str(folder / "launch.json"), "-j", str(threads)]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode != 0 or (folder / "d").read_bytes() != expected:
        sys.exit(f"the run was not right:\n{done.stdout}{done.stderr}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Measurement(wall, cpu, int(done.stderr) / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--heddle", type=Path, default=ROOT / "build" / "heddle")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="leave the launches in this folder, for a profiler")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        top = (options.keep or Path(temporary)).resolve()
        generate = [options.heddle, "generate", ROOT / "examples" / "gfx950_bf16.yaml", "-o", top, "--json"]
        kernel = json.loads(subprocess.run(generate, capture_output=True, check=True).stdout)["kernels"][0]
        print(f"{'size':>16} threads   wall s    CPU s  G multiply-adds/CPU s    MiB  target")
        for (m, n, k), threads, target in (
            ((256, 256, 384), 1, "0.14 s"),
            ((1024, 1024, 1024), 1, "1 G a second, 300 MiB"),
            ((1024, 1024, 1024), 2, "300 MiB"),
        ):
            folder = top / f"{m}x{n}x{k}"
            folder.mkdir(exist_ok=True)
            expected = write_launch(folder, kernel, m, n, k)
            runs = [measure(options.heddle, folder, threads, expected) for _ in range(options.repeats)]
            wall, cpu = min(run.wall_seconds for run in runs), min(run.cpu_seconds for run in runs)
            rate, peak = m * n * k / cpu / 1e9, max(run.mebibytes for run in runs)
            print(f"{folder.name:>16} {threads:7} {wall:8.3f} {cpu:8.3f} {rate:22.2f} {peak:6.0f}  {target}")


if __name__ == "__main__":
    main()
