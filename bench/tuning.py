"""How close a budget of tuning comes to timing every candidate, and how close the untuned choice does.

For each shape it tunes twice. The budgeted run goes first, with an empty driver cache, so it pays for
compiling. Its winner and the untuned choice are then judged by the exhaustive run's own timings.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import heddle

SIZES = """6288x24x7168 3584x24x7168 4096x16x14336 6144x64x4096 1024x1034x5120
2048x2048x2048 4096x512x4096 7168x128x2048 1024x1024x1024 512x512x16384"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES.split(), help="MxNxK, column-major")
    parser.add_argument("--budget", type=float, default=10)
    arguments = parser.parse_args()
    gaps = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CUDA_CACHE_PATH"] = scratch
        for size in arguments.sizes:
            start = time.perf_counter()
            (quick,) = heddle.tune(
                [], Path(scratch, size, "quick"), arch="sm_90a", size=size, budget=arguments.budget
            )["winners"]
            seconds = time.perf_counter() - start
            folder = Path(scratch, size, "all")
            (best,) = heddle.tune([], folder, arch="sm_90a", size=size, exhaustive=True)["winners"]
            if best["estimate"]:
                raise SystemExit("this benchmark needs a Hopper GPU")
            trials = json.loads(next(folder.glob("sizes/*.json")).read_text())["trials"]
            times = {trial["kernel"]: trial["microseconds"] / best["microseconds"] for trial in trials}
            gaps.append(times[quick["kernel"]])
            print(
                f"{size}: best {best['microseconds']:.2f} us of {best['timed']}; {quick['timed']} timed in {seconds:.1f} s: "
                f"{gaps[-1]:.3f}; the model's first: {times[trials[0]['kernel']]:.3f}",
                flush=True,
            )
    print(f"budgeted over exhaustive: mean {statistics.mean(gaps):.3f}, worst {max(gaps):.3f}")


if __name__ == "__main__":
    main()
