"""Times `heddle.matmul` against cuBLASLt's best, interleaved in one run on one Hopper GPU.

Inputs are N(0,1). Each timing replays a CUDA graph that rotates over enough operand sets to exceed the L2
cache; contenders take turns in shuffled order and the median round counts. A heat finds the best of
cuBLASLt's eight heuristic picks, which then meets Heddle alone in a longer final. Heddle's time counts only if
its error against an fp32 product is at most 1.25 times that of cuBLASLt's default pick.
"""

import argparse
import csv
import ctypes
import math
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import heddle

Gemm = Callable[[Tensor, Tensor, Tensor], object]
Size = tuple[int, int, int]
HERE = Path(__file__).parent
DTYPES = {"bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn}
ROTATE_BYTES = 200 << 20
HEAT_ROUNDS, FINAL_ROUNDS = 9, 61


def load_cublaslt() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/cublaslt.so"
        command = [
            "nvcc",
            "-O2",
            "-shared",
            "-Xcompiler",
            "-fPIC",
            str(HERE / "cublaslt.cu"),
            "-lcublasLt",
            "-o",
            library,
        ]
        subprocess.run(command, check=True)
        lt = ctypes.CDLL(library)
    lt.lt_plan.argtypes = [ctypes.c_long] * 3 + [ctypes.c_int]
    lt.lt_run.argtypes = [ctypes.c_int] + [ctypes.c_void_p] * 4
    return lt


def cublaslt_picks(lt: ctypes.CDLL, size: Size, dtype: str) -> list[Gemm]:
    def pick(index: int) -> Gemm:
        return lambda a, b, d: lt.lt_run(
            index, a.data_ptr(), b.data_ptr(), d.data_ptr(), torch.cuda.current_stream().cuda_stream
        )

    return [pick(index) for index in range(lt.lt_plan(*size, dtype == "fp8"))]


class Track:
    """One problem's operands: D[m,n] = A[m,k] B[n,k]^T, row-major, with bf16 out."""

    def __init__(self, size: Size, dtype: str) -> None:
        m, n, k = size
        self.bytes = (m + n) * k * DTYPES[dtype].itemsize + 2 * m * n
        self.sets = [
            (
                torch.randn(m, k, device="cuda").to(DTYPES[dtype]),
                torch.randn(n, k, device="cuda").to(DTYPES[dtype]),
                torch.empty(m, n, device="cuda", dtype=torch.bfloat16),
            )
            for _ in range(max(2, -(-ROTATE_BYTES // self.bytes)))
        ]
        self.exact = self.sets[0][0].float() @ self.sets[0][1].float().T
        self.calls = max(len(self.sets), min(100, int(2e12 / (2 * m * n * k))))

    def error(self, gemm: Gemm) -> float:
        a, b, d = self.sets[0]
        gemm(a, b, d.fill_(math.nan))
        return float((d.float() - self.exact).norm() / self.exact.norm())

    def capture(self, gemm: Gemm) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        for call in range(self.calls):
            gemm(*self.sets[call % len(self.sets)])
        graph.capture_end()
        return graph

    def race(self, graphs: list[torch.cuda.CUDAGraph], rounds: int) -> list[float]:
        """The median microseconds of a call, for each graph."""
        times: list[list[float]] = [[] for _ in graphs]
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(rounds):
            for index in random.sample(range(len(graphs)), len(graphs)):
                start.record()
                graphs[index].replay()
                end.record()
                end.synchronize()
                times[index].append(1e3 * start.elapsed_time(end) / self.calls)
        return [statistics.median(one) for one in times]


def measure(lt: ctypes.CDLL, size: Size, dtype: str, final_rounds: int) -> dict[str, Any]:
    def ours(a: Tensor, b: Tensor, d: Tensor) -> Tensor:
        return heddle.matmul(a, b.t(), out=d)

    track = Track(size, dtype)
    picks = cublaslt_picks(lt, size, dtype)
    errors = [track.error(pick) for pick in picks]
    if not track.error(ours) <= (1.25 * errors[0] if picks else 2.5e-3):
        raise SystemExit(
            f"{size} in {dtype}: Heddle's error is {track.error(ours)}, and cuBLASLt's {errors[:1]}"
        )
    if not picks:
        return {
            "cublaslt_us": None,
            "heddle_us": round(track.race([track.capture(ours)], final_rounds)[0], 2),
            "speedup": None,
        }
    graphs = [track.capture(pick) for pick, error in zip(picks, errors, strict=True) if error <= 5e-3]
    heat = track.race(graphs, min(HEAT_ROUNDS, final_rounds // 3))
    theirs, mine = track.race([graphs[heat.index(min(heat))], track.capture(ours)], final_rounds)
    return {"cublaslt_us": round(theirs, 2), "heddle_us": round(mine, 2), "speedup": round(theirs / mine, 3)}


def listed_shapes(path: Path) -> Iterator[tuple[str, Size]]:
    for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        yield row["group"], (int(row["m"]), int(row["n"]), int(row["k"]))


def random_shapes(count: int, seed: int) -> Iterator[tuple[str, Size]]:
    """Log-uniform: M from 1 to 16384; N and K multiples of 64 from 256 to 32768."""
    draw = random.Random(seed).uniform
    for _ in range(count):
        yield "random", (round(2 ** draw(0, 14)), 64 * round(2 ** draw(2, 9)), 64 * round(2 ** draw(2, 9)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the CSV file to write")
    parser.add_argument("--shapes", type=Path, default=HERE / "shapes.csv")
    parser.add_argument(
        "--random", type=int, metavar="COUNT", help="seeded shapes in place of the listed ones"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--rounds", type=int, default=FINAL_ROUNDS, help="of the final")
    options = parser.parse_args()
    shapes = list(
        random_shapes(options.random, options.seed) if options.random else listed_shapes(options.shapes)
    )
    lt = load_cublaslt()
    speedups: dict[tuple[str, str], list[float]] = {}
    with (
        options.output.open("w", encoding="utf-8", newline="", buffering=1) as file,
        torch.cuda.stream(torch.cuda.Stream()),
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["group", "m", "n", "k", "dtype", "cublaslt_us", "heddle_us", "speedup", "card"])
        for dtype in options.dtypes:
            for group, size in shapes:
                result = measure(lt, size, dtype, options.rounds)
                writer.writerow([group, *size, dtype, *result.values(), torch.cuda.get_device_name()])
                if result["speedup"]:
                    speedups.setdefault((dtype, group), []).append(result["speedup"])
    for (dtype, group), values in speedups.items():
        print(
            f"{dtype} {group}: geometric mean {statistics.geometric_mean(values):.3f}, worst {min(values):.3f}"
        )


if __name__ == "__main__":
    main()
