"""Times `heddle library` on one logic file, on a rebuild, and on a file with ten times as many distinct kernels.
Also times `heddle lint` on that library.

Usage: python bench/library.py LOGIC_FILE [--heddle PROGRAM] [--check]
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent


def measure(label: str, heddle: Path, logic: Path, output: Path, *options: str) -> tuple[float, float]:
    """CPU seconds and peak MiB. GNU time reports them: a child of this process would inherit its peak."""
    usage = output.parent / "usage"
    command: list[str | Path] = ["/usr/bin/time", "-o", usage, "-f", "%U %S %M", heddle, "library", logic]
    report = json.loads(
        subprocess.check_output([*command, "-o", output, "--json", "--allow-partial", *options])
    )
    user, system, kibibytes = map(float, usage.read_text().split())
    kernels = len({kernel["name"] for kernel in report["kernels"]})
    print(
        f"{label}: {len(report['kernels'])} solutions, {kernels} kernels, {len(report['rejected'])} rejected; "
        f"{user + system:.2f} CPU s, {kibibytes / 1024:.0f} MiB",
        flush=True,
    )
    return user + system, kibibytes / 1024


def measure_lint(heddle: Path, output: Path) -> None:
    command: list[str | Path] = [heddle, "lint", "-j", "1", "--json", *output.glob("library/*.co")]
    seconds = []
    for _ in range(5):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        kernels = len(json.loads(subprocess.check_output(command))["kernels"])
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    print(f"lint alone: {kernels} kernels, {1000 * statistics.median(seconds) / kernels:.1f} CPU ms each")


def tenfold(logic: list[Any]) -> list[Any]:
    """Each solution with ten pairs of cache policies, which make ten kernels."""
    step = max(solution["SolutionIndex"] for solution in logic[5]) + 1
    solutions = [
        solution
        | {
            "SolutionIndex": solution["SolutionIndex"] + copy * step,
            "NonTemporalC": solution.get("NonTemporalC", 0) ^ copy % 5,
            "NonTemporalD": solution.get("NonTemporalD", 0) ^ copy // 5,
        }
        for copy in range(10)
        for solution in logic[5]
    ]
    return [*logic[:5], solutions, *logic[6:]]


class DumperWithoutAliases(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logic", type=Path)
    parser.add_argument("--heddle", type=Path, default=ROOT / "build/heddle")
    parser.add_argument("--check", action="store_true", help="also time a build with --check")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        seconds, memory = measure("first build", arguments.heddle, arguments.logic, scratch / "one")
        measure("rebuild", arguments.heddle, arguments.logic, scratch / "one")
        measure_lint(arguments.heddle, scratch / "one")
        if arguments.check:
            measure("with --check", arguments.heddle, arguments.logic, scratch / "one", "--check")
        larger = scratch / "tenfold.yaml"
        logic = tenfold(yaml.load(arguments.logic.read_bytes(), yaml.CSafeLoader))
        larger.write_text(yaml.dump(logic, Dumper=DumperWithoutAliases, default_flow_style=None))
        more_seconds, more_memory = measure("tenfold", arguments.heddle, larger, scratch / "ten")
        print(
            f"tenfold takes {more_seconds / seconds:.1f} times the time and {more_memory / memory:.2f} times the memory"
        )


if __name__ == "__main__":
    main()
