"""Asks the cycle model what Stream-K and PrefetchAcrossPersistent gain. The figures are model estimates.

Usage: python bench/work_split.py [--heddle PROGRAM]

Each kernel has a 256x256 bf16 tile. A figure is printed only if its run was right and free of findings.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TILE = 256
COMPUTE_UNITS = {"gfx942": 304, "gfx950": 256, "gfx1250": 256}
PROBLEM = {
    "OperationType": "GEMM",
    "DataType": "B",
    "DestDataType": "B",
    "HighPrecisionAccumulate": True,
    "TransposeA": True,
    "TransposeB": False,
    "Batched": True,
}
LEAST_STREAM_K_GAIN = 1.4


def model(heddle: Path, arch: str, tiles: int, k: int, choices: dict[str, Any]) -> tuple[int, int]:
    """The cycles of the launch, and those in which a wave waits for loads."""
    classic = arch == "gfx942"
    parameters = {
        "MatrixInstruction": [16, 16, 16 if classic else 32, 1, 1, 8, 8, 2, 2],
        "DepthU": 32 if classic else 64,
        "UseSubtileImpl": not classic,
        "PrefetchGlobalRead": 2,
        "1LDSBuffer": int(classic),
        "StoreRemapVectorWidth": -1,
        **choices,
    }
    sweep = {"ForkParameters": [{name: [value]} for name, value in parameters.items()]}
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "config.yaml"
        config.write_text(json.dumps({"BenchmarkProblems": [[PROBLEM, sweep]]}))
        options = ["--arch", arch, "--size", f"{tiles * TILE}x{TILE}x{k}", "--alpha", "1", "--beta", "0"]
        # Enough tiles that the sample has a workgroup with two pieces, which is the slowest kind.
        command = [str(heddle), "check", str(config), *options, "--tiles", "6", "--json"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        sys.exit(f"{arch} with {choices} fails its check:\n{done.stdout[:4000]}")
    (run,) = json.loads(done.stdout)["results"]
    return run["cycles"], sum(stall["cycles"] for stall in run["stalls"] if stall["reason"] == "memory_load")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heddle", type=Path, default=ROOT / "build" / "heddle")
    heddle = parser.parse_args().heddle
    met = True
    for arch, units in COMPUTE_UNITS.items():
        whole, shared = (model(heddle, arch, units + 1, 4096, {"StreamK": mode})[0] for mode in (0, 3))
        print(
            f"{arch}, {units + 1} tiles, K 4096: {whole} cycles, with Stream-K {shared} ({whole / shared:.2f}x)"
        )
        persistent = {"StreamK": 3, "StreamKForceDPOnly": 1}
        if arch == "gfx942":  # a remap would not fit beside the loop's LDS, and supersede the prefetch
            remapped, _ = model(heddle, arch, 4 * units, 256, persistent)
            print(f"{arch}, {4 * units} tiles, K 256, with the remap: {remapped} cycles")
            persistent["StoreRemapVectorWidth"] = 0
        (plain, stalled), (ahead, left) = (
            model(heddle, arch, 4 * units, 256, {**persistent, "PrefetchAcrossPersistent": on})
            for on in (0, 1)
        )
        print(
            f"{arch}, {4 * units} tiles, K 256: {plain} cycles, with prefetch {ahead} ({plain / ahead:.2f}x)"
        )
        print(f"  waiting for loads: {stalled} cycles, with prefetch {left}")
        met = met and whole >= LEAST_STREAM_K_GAIN * shared and left < stalled
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
