"""What the schedule search gains on the generated order, in the cycle model, and how long it takes.

python bench/schedule_search.py [build/heddle]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

# Macro tile, wave group and type, on gfx950.
LOOPS = [
    ("256x256", "2x2", "bf16"),
    ("256x192", "2x2", "bf16"),
    ("192x256", "2x2", "bf16"),
    ("320x256", "2x2", "bf16"),
    ("128x128", "2x2", "bf16"),
    ("256x208", "4x1", "bf16"),
    ("256x256", "2x2", "fp8"),
    ("256x256", "2x2", "mxfp4"),
]


def schedule(program: str, options: list[str], cache: str) -> tuple[str, float]:
    """What `heddle schedule` prints, and the CPU seconds that it takes."""
    command = [program, "schedule", "--arch", "gfx950", *options]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        command, env=os.environ | {"HEDDLE_CACHE_DIR": cache}, stdout=subprocess.PIPE, text=True, check=True
    )
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else str(Path(__file__).parent.parent / "build" / "heddle")
    print("| Tile | Type | Busy, generated | Busy, searched | Idle cycles a pass | Removed | Seconds |")
    print("| --- " * 7 + "|")
    shares = []
    for tile, waves, dtype in LOOPS:
        shape = ["--macro-tile", tile, "--wave-group", waves, "--dtype", dtype]
        with tempfile.TemporaryDirectory() as cache:
            _, seconds = schedule(program, [*shape, "--search", "--export", f"{cache}/table.json"], cache)
            generated, searched = (
                json.loads(schedule(program, [*shape, *flags, "--model", "--json"], cache)[0])["model"][0]
                for flags in ([], ["--search"])
            )
        before, after = (model["cycles"] * (1 - model["matrix_busy"]) for model in (generated, searched))
        shares.append(1 - after / before if before else 0)
        print(
            f"| {tile} | {dtype} | {generated['matrix_busy']:.3f} | {searched['matrix_busy']:.3f} "
            f"| {before:.0f} to {after:.0f} | {shares[-1]:.0%} | {seconds:.2f} |",
            flush=True,
        )
    print(f"\nOn average the search removes {sum(shares) / len(shares):.0%} of the idle cycles.")


if __name__ == "__main__":
    main()
