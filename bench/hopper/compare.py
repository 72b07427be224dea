"""Times `heddle.matmul` against cuBLASLt's best, interleaved in one run on one Hopper GPU.

Inputs are N(0,1). Each timing replays a CUDA graph that rotates over enough operand sets to exceed the L2
cache. An ordinary small kernel follows each product, as in a model, and counts in both times. Contenders take
turns in shuffled order and the median round counts. A heat finds the best of cuBLASLt's eight heuristic picks,
which then meets Heddle alone in a longer final. Heddle's time counts only if its error against an fp32 product
is at most 1.25 times that of cuBLASLt's default pick.

A shape is a linear layer, D[m,n] = A[m,k] B[n,k]^T. Its passes are that product in `bf16` or `fp8`, and in bf16
the gradients `dx` = dD B and `dw` = dD^T A.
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

import torch
from torch import Tensor

import heddle

Gemm = Callable[[Tensor, Tensor, Tensor], object]
Size = tuple[int, int, int]
HERE = Path(__file__).parent
PASSES = ("bf16", "fp8", "dx", "dw")
ROTATE_BYTES = 200 << 20
HEAT_ROUNDS, FINAL_ROUNDS = 5, 21


def load_cublaslt() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/cublaslt.so"
        flags = ["-O2", "-shared", "-Xcompiler", "-fPIC", "-lcublasLt"]
        subprocess.run(["nvcc", *flags, HERE / "cublaslt.cu", "-o", library], check=True)
        lt = ctypes.CDLL(library)
    lt.lt_plan.argtypes = [ctypes.c_long] * 3 + [ctypes.c_int] * 4
    lt.lt_run.argtypes = [ctypes.c_int] + [ctypes.c_void_p] * 4
    return lt


class Track:
    """One pass of one shape, as a product d = a @ b with bf16 out."""

    def __init__(self, size: Size, which: str, back_to_back: bool) -> None:
        m, n, k = size
        self.size = m, n, k = {"dx": (m, k, n), "dw": (n, k, m)}.get(which, size)
        self.dtype = torch.float8_e4m3fn if which == "fp8" else torch.bfloat16
        self.transposed = (which == "dw", which in ("bf16", "fp8"))
        count = max(2, -(-ROTATE_BYTES // ((m + n) * k * self.dtype.itemsize + 2 * m * n)))
        outputs = torch.empty(count, m, n, device="cuda", dtype=torch.bfloat16)
        a, b = self.operands(count, m, k, self.transposed[0]), self.operands(count, k, n, self.transposed[1])
        self.sets = list(zip(a, b, outputs, strict=True))
        self.calls = max(count, min(32, int(2e11 / (m * n * k))))
        self.residual = None if back_to_back else torch.zeros(4096, device="cuda")

    def operands(self, count: int, rows: int, columns: int, transposed: bool) -> list[Tensor]:
        """Each starts on 512 bytes, as a tensor of its own would."""
        pool = torch.randn(count, -(-rows * columns // 512) * 512, device="cuda", dtype=torch.bfloat16)
        flat = pool.to(self.dtype)[:, : rows * columns]
        return [one.view(columns, rows).t() if transposed else one.view(rows, columns) for one in flat]

    def cublaslt_picks(self, lt: ctypes.CDLL) -> list[Gemm]:
        stream = torch.cuda.current_stream().cuda_stream

        def pick(index: int) -> Gemm:  # column-major, so the operands change places
            return lambda a, b, d: lt.lt_run(index, b.data_ptr(), a.data_ptr(), d.data_ptr(), stream)

        m, n, k = self.size
        count = lt.lt_plan(n, m, k, 1, self.dtype.itemsize == 1, *reversed(self.transposed))
        return [pick(index) for index in range(count)]

    def errors(self, gemms: list[Gemm]) -> list[float]:
        """Over at most about 256 evenly spaced rows."""
        a, b, d = self.sets[0]
        step = len(a) // 256 | 1
        exact = a[::step].float() @ b.float()
        errors = []
        for gemm in gemms:
            gemm(a, b, d.fill_(math.nan))
            errors.append((d[::step].float() - exact).norm() / exact.norm())
        return torch.stack(errors).tolist()

    def capture(self, gemm: Gemm) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        for call in range(self.calls):
            gemm(*self.sets[call % len(self.sets)])
            if self.residual is not None:
                self.residual.add_(1)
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


def ours(a: Tensor, b: Tensor, d: Tensor) -> Tensor:
    return heddle.matmul(a, b, out=d)


def measure(lt: ctypes.CDLL, track: Track, rounds: int) -> tuple[float | None, float]:
    """The microseconds of cuBLASLt's best, if it has any, and of Heddle."""
    picks = track.cublaslt_picks(lt)
    error, *errors = track.errors([ours, *picks])
    if not error <= (1.25 * errors[0] if picks else 2.5e-3):
        raise SystemExit(f"{track.size}: Heddle's error is {error}, and cuBLASLt's {errors[:1]}")
    if not picks:
        return None, track.race([track.capture(ours)], rounds)[0]
    graphs = [track.capture(pick) for pick, error in zip(picks, errors, strict=True) if error <= 5e-3]
    heat = track.race(graphs, HEAT_ROUNDS)
    theirs, mine = track.race([graphs[heat.index(min(heat))], track.capture(ours)], rounds)
    return theirs, mine


def listed_shapes(path: Path) -> Iterator[tuple[str, Size]]:
    for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        yield row["group"], (int(row["m"]), int(row["n"]), int(row["k"]))


def random_shapes(count: int, seed: int) -> Iterator[tuple[str, Size]]:
    """Log-uniform: M from 1 to 16384; N and K multiples of 64 from 256 to 32768."""
    draw = random.Random(seed).uniform
    for _ in range(count):
        yield "random", (round(2 ** draw(0, 14)), 64 * round(2 ** draw(2, 9)), 64 * round(2 ** draw(2, 9)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path, help="the CSV file to write")
    parser.add_argument("--shapes", type=Path, default=HERE / "model-shapes.csv")
    parser.add_argument(
        "--random", type=int, metavar="COUNT", help="seeded shapes in place of the listed ones"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--passes", nargs="+", choices=PASSES, default=PASSES)
    parser.add_argument("--rounds", type=int, default=FINAL_ROUNDS, help="of the final")
    parser.add_argument("--back-to-back", action="store_true", help="with no kernel between the products")
    options = parser.parse_args()
    shapes = list(
        random_shapes(options.random, options.seed) if options.random else listed_shapes(options.shapes)
    )
    lt = load_cublaslt()
    with (
        options.output.open("w", encoding="utf-8", newline="", buffering=1) as file,
        torch.cuda.stream(torch.cuda.Stream()),
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["group", "m", "n", "k", "pass", "cublaslt_us", "heddle_us", "speedup", "card"])
        for which in options.passes:
            speedups: dict[str, list[float]] = {}
            for group, size in shapes:
                theirs, mine = measure(lt, Track(size, which, options.back_to_back), options.rounds)
                cells = [theirs and round(theirs, 2), round(mine, 2), theirs and round(theirs / mine, 3)]
                writer.writerow([group, *size, which, *cells, torch.cuda.get_device_name()])
                if theirs:
                    for name in ("all", group):
                        speedups.setdefault(name, []).append(theirs / mine)
            for name, values in speedups.items():
                mean = statistics.geometric_mean(values)
                print(f"{which} {name}: geometric mean {mean:.3f}, worst {min(values):.3f}", flush=True)


if __name__ == "__main__":
    main()
