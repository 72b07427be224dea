"""Turns what compare.py wrote into the tables and the plot of docs/performance.md."""

import argparse
import csv
import statistics
from pathlib import Path

from matplotlib.figure import Figure

Row = dict[str, str]
DTYPES = {"bf16": 2, "fp8": 1}  # bytes
BF16_FLOPS_PER_US = 989e6  # dense, by the data sheet of either card; twice that for fp8
BYTES_PER_US = {"H100": 3.35e6, "H200": 4.8e6}


def size(row: Row) -> str:
    return "x".join(row[name] for name in "mnk")


def floor_us(row: Row) -> float:
    m, n, k = (int(row[name]) for name in "mnk")
    element = DTYPES[row["dtype"]]
    bandwidth = next(rate for card, rate in BYTES_PER_US.items() if card in row["card"])
    return max(m * n * k * element / BF16_FLOPS_PER_US, ((m + n) * k * element + 2 * m * n) / bandwidth)


def print_table(heading: list[str], lines: list[list[str]]) -> None:
    for cells in (heading, ["---"] * len(heading), *lines):
        print(f"| {' | '.join(cells)} |")
    print()


def print_summary(rows: list[Row]) -> None:
    groups = list(dict.fromkeys(row["group"] for row in rows))
    lines = []
    for dtype in dict.fromkeys(row["dtype"] for row in rows):
        speedups = [
            (row["group"], float(row["speedup"])) for row in rows if row["dtype"] == dtype and row["speedup"]
        ]
        means = [
            statistics.geometric_mean(value for name, value in speedups if name == group) for group in groups
        ]
        lines.append([dtype, *(f"{value:.3f}" for value in (*means, min(value for _, value in speedups)))])
    print_table(["", *groups, "worst shape"], lines)


def print_shapes(rows: list[Row]) -> None:
    lines: dict[str, list[str]] = {}
    for row in rows:
        line = lines.setdefault(size(row), [row["group"], size(row)])
        line += [row["cublaslt_us"] or "refused", row["heddle_us"], row["speedup"]]
    columns = [
        name
        for dtype in dict.fromkeys(row["dtype"] for row in rows)
        for name in (f"{dtype} cuBLASLt", "Heddle", "speed-up")
    ]
    print_table(["Group", "MxNxK", *columns], list(lines.values()))


def plot(rows: list[Row], path: Path) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, dtype in zip(figure.subplots(1, len(DTYPES), sharey=True), DTYPES, strict=True):
        own = [row for row in rows if row["dtype"] == dtype]
        for shift, name, colour in ((-0.2, "cuBLASLt", "#999999"), (0.2, "Heddle", "#1f6fb5")):
            times = [row[f"{name.lower()}_us"] for row in own]
            shares = [
                floor_us(row) / float(time) if time else 0 for row, time in zip(own, times, strict=True)
            ]
            axes.barh([place + shift for place in range(len(own))], shares, 0.4, label=name, color=colour)
        axes.set_yticks(range(len(own)), [f"{row['group']}  {size(row)}" for row in own], fontsize=8)
        axes.set(
            title=f"{dtype} on {own[0]['card']}", xlabel="floor / time", xlim=(0, 1), ylim=(len(own), -1)
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--plot", type=Path, help="the picture to write")
    options = parser.parse_args()
    rows = list(csv.DictReader(options.results.read_text(encoding="utf-8").splitlines()))
    print_summary(rows)
    print_shapes(rows)
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
