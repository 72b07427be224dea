"""Heddle's model cycles over those of another generator's kernels, as rows of the tables in docs/internals/evidence.md.

The folder has, for each solution, a config NAME.yaml and the other generator's assembly NAME.s. Both kernels get the same
argument bytes. A size on which the other kernel is wrong has no ratio.
"""

import argparse
import collections
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "heddle"
LONG_K = 4096
STREAM_K_GRID = 3  # on four tiles, so that each of two tiles has two pieces

Size = tuple[int, int, int]


def run(program: Path, *arguments: object) -> Any:
    command = [str(word) for word in (program, *arguments, "--json")]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if report.get("error"):
        raise SystemExit(report["message"])
    return report


def sizes_of(kernel: dict[str, Any]) -> dict[str, Size]:
    m, n, k = kernel["macro_tile"]
    steps = (
        kernel["parameters"].get(f"Assert{i}ElementMultiple", 1) for i in ("Free0", "Free1", "Summation")
    )
    ragged = (2 * m - 19, 2 * n - 27, 11 * k // 2 + 3)
    ragged_m, ragged_n, ragged_k = (
        max(size // step, 1) * step for size, step in zip(ragged, steps, strict=True)
    )
    return {
        "long": (m, n, LONG_K),
        "aligned": (2 * m, 2 * n, 8 * k),
        "ragged": (ragged_m, ragged_n, ragged_k),
    }


def reciprocal(divisor: int) -> list[int]:
    """A multiplier and a shift that divide small numbers by `divisor`."""
    shift = max((divisor - 1).bit_length() - 1, 0)
    multiplier = -(-(2 ** (32 + shift)) // divisor)
    return [multiplier % 2**32, shift | multiplier >> 32 << 31]  # the shift carries the multiplier's 33rd bit


def stream_k_words(tile: Size, size: Size, grid: int) -> list[int]:
    """The last twelve arguments. Heddle's launches leave 0 in those that its own kernels work out."""
    rows, columns, steps = (-(-extent // step) for extent, step in zip(size, tile, strict=True))
    tiles = rows * columns
    shared = grid + tiles % grid
    share, extra = divmod(shared * steps, grid)
    divisions = [*reciprocal(rows), steps, *reciprocal(steps), *reciprocal(tiles)]
    return [*divisions, tiles * steps, share, grid, shared, extra]


def run_stream_k(program: Path, folder: Path, words: list[int]) -> dict[str, Any]:
    """Runs a saved launch with these words. The result is right if it has the bits of Heddle's."""
    launch = json.loads((folder / "launch.json").read_text())
    launch["arguments"][-len(words) :] = [{"u32": word} for word in words]
    launch["buffers"]["D"]["write"] = "d.bin"
    results = []
    for code in (launch.pop("original"), launch["code"]):
        (folder / "launch.json").write_text(json.dumps(launch | {"code": code}))
        report: dict[str, Any] = run(program, "emulate", folder / "launch.json")
        results.append((folder / "d.bin").read_bytes())
    if results[0] != results[1]:
        report["findings"].append({"kind": "wrong_result"})
    return report


def compare(program: Path, config: Path, folder: Path, ratios: dict[str, list[float]]) -> list[str]:
    """The cells of one solution's row. Its ratios are added to those of each size."""
    (kernel,) = run(program, "generate", config, "-o", folder)["kernels"]
    peer = folder / "peer.s"  # `check` takes its solution from the last line of Heddle's assembly
    last_line = Path(kernel["assembly"]).read_text().splitlines()[-1]
    peer.write_text(f"{config.with_suffix('.s').read_text()}\n{last_line}\n")
    cells, findings = [], set()
    for name, size in sizes_of(kernel).items():
        options = ["--quick", "--pad=0", "--alpha=1", "--activation=none", "--size", "x".join(map(str, size))]
        grid = 1 if name == "long" else STREAM_K_GRID
        streams = kernel["parameters"].get("StreamK", 0) != 0
        options += ["--launch", f"StreamKGrid={grid}"] if streams else []
        options += ["--launch", "GlobalSplitU=1"] if kernel["parameters"].get("GlobalSplitU", 1) > 1 else []
        cycles, pair = [], []
        for beta in (0, 1):
            own, other = (
                run(program, "check", file, *options, "--beta", beta, "--save", folder / "saved")["results"][
                    0
                ]
                for file in (config, peer)
            )
            if not own["valid"]:
                raise SystemExit(f"{config}: Heddle's kernel fails its check at {size}")
            if streams:
                other = run_stream_k(
                    program, folder / "saved", stream_k_words(kernel["macro_tile"], size, grid)
                )
            kinds = {finding["kind"] for finding in other["findings"]}
            findings |= kinds
            cycles.append(other["cycles"])
            pair += [] if "wrong_result" in kinds else [own["cycles"] / other["cycles"]]
        ratios[name] += pair
        cells += [str(cycles[0]), ", ".join(f"{ratio:.2f}" for ratio in pair)]
    return [*cells, ", ".join(sorted(findings))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    arguments = parser.parse_args()
    ratios: dict[str, list[float]] = collections.defaultdict(list)
    print("| Solution | Long | Ratios | Aligned | Ratios | Ragged | Ratios | Its findings |")
    for config in sorted(arguments.folder.glob("*.yaml")):
        with tempfile.TemporaryDirectory() as folder:
            cells = compare(arguments.program, config, Path(folder), ratios)
        print("|", " | ".join([config.stem, *cells]), "|", flush=True)
    if not ratios:
        raise SystemExit(f"{arguments.folder} has no NAME.yaml")
    ratios["all"] = [ratio for of_size in ratios.values() for ratio in of_size]
    for name, each in ratios.items():
        mean = statistics.geometric_mean(each)
        print(
            f"{name}: {len(each)} cases, geometric mean {mean:.2f}, from {min(each):.3f} to {max(each):.3f}"
        )


if __name__ == "__main__":
    main()
