"""Times `heddle.matmul` and `torch.matmul` (cuBLAS) alone, and beside a kernel that holds some SMs.

A timing replays a CUDA graph of bf16 products, each followed by a small kernel, as in a model. The contenders take
turns in shuffled order, and the median round counts. It needs a Hopper GPU and nvcc.
"""

import argparse
import ctypes
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

import heddle

Gemm = Callable[..., object]
SIZES = [
    "4096x4096x4096",
    "8192x8192x8192",
    "8192x6144x4096",
    "8192x4096x14336",
    "2048x28672x4096",
    "16384x3072x768",
    "2048x4096x4096",
    "1024x4096x4096",
    "512x14336x4096",
    "16x28672x4096",
]


class Holder:
    """Runs the kernel of hold_sms.cu on a stream of its own."""

    def __init__(self) -> None:
        source = Path(__file__).with_name("hold_sms.cu")
        with tempfile.TemporaryDirectory() as folder:
            library = f"{folder}/hold_sms.so"
            flags = ["-O2", "-arch=sm_90", "-shared", "-Xcompiler", "-fPIC"]
            subprocess.run(["nvcc", *flags, str(source), "-o", library], check=True)
            self.launch = ctypes.CDLL(library).hold_sms
        self.launch.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p]
        self.stream = torch.cuda.Stream()
        self.released = torch.ones(1, dtype=torch.int32, device="cuda")

    @contextmanager
    def holding(self, sms: int) -> Iterator[None]:
        self.released.fill_(0)
        torch.cuda.synchronize()
        if sms and self.launch(sms, self.released.data_ptr(), self.stream.cuda_stream):
            raise RuntimeError("the kernel that holds SMs did not start")
        yield
        self.released.fill_(1)


def capture(gemm: Gemm, sets: list[tuple[Tensor, Tensor, Tensor]], residual: Tensor) -> torch.cuda.CUDAGraph:
    def run() -> None:
        for a, b, d in sets:
            gemm(a, b.t(), out=d)
            residual.add_(1)

    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return graph


def measure(gemms: list[Gemm], size: str, holder: Holder, held: list[int], rounds: int) -> list[list[float]]:
    """The microseconds of a product, for each contender and each number of held SMs."""
    m, n, k = map(int, size.split("x"))
    shapes = (m, k), (n, k), (m, n)
    sets = []
    for _ in range(4):
        a, b, d = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in shapes)
        sets.append((a, b, d))
    residual = torch.zeros(4096, device="cuda")
    graphs = [capture(gemm, sets, residual) for gemm in gemms]
    times: dict[tuple[torch.cuda.CUDAGraph, int], list[float]] = {
        (g, sms): [] for g in graphs for sms in held
    }
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(rounds):
        for graph, sms in random.sample(list(times), len(times)):
            with holder.holding(sms):
                graph.replay()  # so that the GPU does not wait for the host
                start.record()
                graph.replay()
                end.record()
            torch.cuda.synchronize()
            times[graph, sms].append(1e3 * start.elapsed_time(end) / len(sets))
    return [[statistics.median(times[graph, sms]) for sms in held] for graph in graphs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="MxNxK")
    parser.add_argument("--held", nargs="+", type=int, default=[16, 32], help="numbers of SMs")
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    holder = Holder()
    print(f"Microseconds alone, and the slowdown beside {' and '.join(map(str, options.held))} held SMs")
    print(f"{'MxNxK':18}{'cuBLAS':>9}{'':{6 * len(options.held)}}{'Heddle':>9}")
    slowdowns = []
    for size in options.sizes:
        times = measure([torch.matmul, heddle.matmul], size, holder, [0, *options.held], options.rounds)
        slowdowns.append([[time / alone for time in beside] for alone, *beside in times])
        print_row(size, [f"{one[0]:.1f}" for one in times], slowdowns[-1])
    print_row("geometric mean", ["", ""], torch.tensor(slowdowns).log().mean(0).exp().tolist())


def print_row(name: str, alone: list[str], slowdowns: list[list[float]]) -> None:
    cells = (f"{us:>9}" + "".join(f"{x:6.2f}" for x in row) for us, row in zip(alone, slowdowns, strict=True))
    print(f"{name:18}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    with torch.cuda.stream(torch.cuda.Stream()):
        main()
