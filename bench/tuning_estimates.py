"""How good and how quick `heddle tune` is without a GPU.

`sweeps` tunes seeded random sweeps, and judges each winner by the cycles that `heddle check` gives for every
kernel of the sweep. `against` times seeded sizes of a model's layers against a tree of logic files.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
# The K of the 16x16 matrix instruction for 16-bit inputs.
INSTRUCTION_K = {"gfx90a": 16, "gfx942": 16, "gfx950": 32, "gfx1250": 32}
CHOICES: dict[str, list[Any]] = {
    "DepthU": [32, 64, 128],
    "PrefetchGlobalRead": [1, 2],
    "PrefetchLocalRead": [0, 1],
    "ScheduleIterAlg": [0, 1, 3],
    "GlobalSplitU": [1, 2, 4, 8],
    "LdsPadA": [0, -1],
    "LdsPadB": [0, -1],
    "1LDSBuffer": [0, 1],
    "SourceSwap": [False, True],
    "GlobalReadVectorWidthA": [2, 8],
    "GlobalReadVectorWidthB": [2, 8],
    "VectorWidthA": [1, 2],
    "TransposeLDS": [0, 1],
}


def run(heddle: Path, *arguments: str | Path) -> tuple[Any, float]:
    """The command's report and its CPU seconds."""
    before = os.times()
    done = subprocess.run([heddle, *arguments, "--json"], stdout=subprocess.PIPE, check=False)
    after = os.times()
    report = json.loads(done.stdout)
    if report.get("error"):
        raise SystemExit(report["message"])
    return report, sum(after[2:4]) - sum(before[2:4])


def random_sweep(seed: int) -> dict[str, Any]:
    """Three or four tiles, and two values each of three other parameters, on one size."""
    draw = random.Random(seed)
    arch = draw.choice(list(INSTRUCTION_K))
    letter = draw.choice("BH")
    problem = {
        "OperationType": "GEMM",
        "DataType": letter,
        "DestDataType": letter,
        "ComputeDataType": "S",
        "HighPrecisionAccumulate": True,
        "TransposeA": draw.random() < 0.7,
        "TransposeB": draw.random() < 0.2,
        "Batched": True,
    }
    tiles = [[m, n, *waves] for m in (2, 4, 6) for n in (1, 2, 4) for waves in ((2, 2), (4, 1), (1, 4))]
    fork = {
        "MatrixInstruction": [
            [16, 16, INSTRUCTION_K[arch], 1, 1, *tile] for tile in draw.sample(tiles, draw.choice([3, 4]))
        ],
        "DepthU": [64],
    } | {name: draw.sample(CHOICES[name], 2) for name in draw.sample(list(CHOICES), 3)}
    step = draw.choice([8, 64, 256])
    m, n, k = (step * math.ceil(2 ** draw.uniform(*span) / step) for span in ((8, 13), (4, 13), (7, 12.5)))
    sweep = {
        "ForkParameters": [{name: values} for name, values in fork.items()],
        "BenchmarkFinalParameters": [{"ProblemSizes": [{"Exact": [m, n, 1, k]}]}],
    }
    return {"GlobalParameters": {"Architecture": arch}, "BenchmarkProblems": [[problem, sweep]]}


def sweeps(heddle: Path, folder: Path, seeds: range) -> None:
    ratios, seconds = [], 0.0
    for seed in seeds:
        config, checked = folder / f"{seed}.yaml", folder / f"{seed}.json"
        config.write_text(yaml.safe_dump(random_sweep(seed)))
        if not checked.exists():
            report, _ = run(heddle, "check", config, "--quick", "--pad=0", "--tiles=4")
            checked.write_text(json.dumps({each["kernel"]: each["cycles"] for each in report["results"]}))
        cycles = json.loads(checked.read_text())
        if not cycles:
            print(f"{seed}: no kernel")
            continue
        report, spent = run(heddle, "tune", config, "--estimate", "--restart", "-o", folder / str(seed))
        (winner,) = report["winners"]
        ratios.append(cycles[winner["kernel"]] / min(cycles.values()))
        seconds += spent
        print(
            f"{seed}: {winner['arch']} {winner['size']}, {len(cycles)} kernels: {ratios[-1]:.3f}", flush=True
        )
    print(
        f"{len(ratios)} winners over the best: mean {statistics.mean(ratios):.3f}, worst {max(ratios):.3f}; "
        f"{seconds:.1f} CPU s of tuning"
    )


def against(heddle: Path, folder: Path, seeds: range, logic: Path, arch: str) -> None:
    widths = [1024, 2048, 2560, 3584, 4096, 5120, 6144, 7168, 8192, 11008, 14336, 28672]
    rows = ["m,n,k,dtype,bias"]
    for draw in map(random.Random, seeds):
        m, k = draw.sample(widths, 2)
        rows.append(f"{m},{2 ** draw.randrange(14)},{k},{draw.choice(['bf16', 'f16'])},{draw.randrange(2)}")
    sizes = folder / "sizes.csv"
    sizes.write_text("\n".join(rows) + "\n")
    options = ("--against", str(logic), "--arch", arch, "--estimate", "--restart")
    report, seconds = run(heddle, "tune", sizes, *options, "-o", folder / "against")
    gains = [winner["gain"] for winner in report["winners"] if "gain" in winner]
    print(
        f"{len(gains)} sizes gain, by a median of {statistics.median(gains or [1]):.2f}x; "
        f"{len(report['left_alone'])} are left alone; {len(report['winners']) - len(gains)} had no pick; "
        f"{seconds:.1f} CPU s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["sweeps", "against"])
    parser.add_argument("logic", type=Path, nargs="?", help="the tree, for `against`")
    parser.add_argument("--arch", default="gfx942", help="of that tree")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--keep", type=Path, help="a folder for the files; its checked cycles are used again")
    parser.add_argument("--heddle", type=Path, default=ROOT / "build" / "heddle")
    arguments = parser.parse_args()
    if (arguments.what == "against") != (arguments.logic is not None):
        parser.error("a tree of logic files goes with `against`")
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if arguments.what == "sweeps":
            sweeps(arguments.heddle, folder, seeds)
        else:
            against(arguments.heddle, folder, seeds, arguments.logic, arguments.arch)


if __name__ == "__main__":
    main()
