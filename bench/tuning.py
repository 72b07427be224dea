"""How close a budget of tuning comes to timing every candidate, and how close the untuned choice does.

Each shape is tuned twice, by processes of their own. The budgeted run has an empty driver cache, so it pays
for compiling. Its winner and the untuned choice are then judged by the exhaustive run's timings.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

SIZES = """6288x24x7168 3584x24x7168 4096x16x14336 6144x64x4096 1024x1034x5120
2048x2048x2048 4096x512x4096 7168x128x2048 1024x1024x1024 512x512x16384"""


def skinny_or_deep(count: int) -> list[str]:
    """Seeded sizes, in turn with at most 128 columns, and with K far above M and N."""
    draw = random.Random(1).uniform
    ranges = [((9, 14), (0, 7), (10, 14)), ((7, 10), (7, 10), (13, 16))]  # of the exponents of 2
    sizes = ([round(2 ** draw(*exponents)) for exponents in ranges[i % 2]] for i in range(count))
    return [f"{m // 64 * 64}x{n}x{k // 64 * 64}" for m, n, k in sizes]


def tune(size: str, folder: Path, cache: Path, *options: str) -> dict[str, Any]:
    """The winner, with the seconds that finding it took."""
    command = [sys.executable, "-m", "heddle", "tune", "--json", "--arch=sm_90a", f"--size={size}"]
    start = time.perf_counter()
    report = subprocess.check_output(
        [*command, "-o", str(folder), *options], env=os.environ | {"CUDA_CACHE_PATH": str(cache)}
    )
    (winner,) = json.loads(report)["winners"]
    if winner["estimate"]:
        raise SystemExit("this benchmark needs a Hopper GPU")
    return {**winner, "seconds": time.perf_counter() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES.split(), help="MxNxK, column-major")
    parser.add_argument("--budget", type=float, default=10, help="seconds; 0 judges the untuned choice alone")
    parser.add_argument("--random", type=int, default=0, help="so many skinny and deep sizes instead")
    arguments = parser.parse_args()
    gaps: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for size in skinny_or_deep(arguments.random) or arguments.sizes:
            folder = Path(scratch, size)
            cache = folder / "cache" if arguments.budget else Path(scratch, "cache")
            quick = arguments.budget and tune(size, folder / "quick", cache, f"--budget={arguments.budget}")
            best = tune(size, folder / "all", cache, "--exhaustive")
            trials = json.loads(next(folder.glob("all/sizes/*.json")).read_text())["trials"]
            times = {trial["kernel"]: trial["microseconds"] / best["microseconds"] for trial in trials}
            gaps["untuned"].append(times[trials[0]["kernel"]])
            line = f"{size}: the best of {best['timed']} takes {best['microseconds']:.2f} us"
            if quick:
                gaps["budgeted"].append(times[quick["kernel"]])
                line += f"; of {quick['timed']} in {quick['seconds']:.1f} s, {gaps['budgeted'][-1]:.3f} times that"
            print(f"{line}; untuned, {gaps['untuned'][-1]:.3f}", flush=True)
    for name, ratios in gaps.items():
        print(f"{name} over exhaustive: mean {statistics.mean(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main()
