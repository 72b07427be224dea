"""What Heddle costs a server on a Hopper GPU: host time, first calls, kernels, and batch invariance."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import torch

import heddle
from heddle import _native

WIDTH = 4096


def operands(m: int, n: int, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randn(m, k, device="cuda").bfloat16(), torch.randn(n, k, device="cuda").bfloat16().T


def host_microseconds(call: Callable[[], object]) -> float:
    calls = 200  # too few to fill the stream's queue
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls * 1e6


def enabled(measure: Callable[[], float]) -> float:
    heddle.enable(force=True)
    try:
        return measure()
    finally:
        heddle.disable()


def captured(call: Callable[[], object]) -> Callable[[], float]:
    """A function that gives the GPU's microseconds for one call."""
    calls, graph = 20, torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()

    def replay() -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop) * 1000 / calls

    return replay


def in_turns(*measures: Callable[[], float]) -> list[float]:
    turns = [[measure() for measure in measures] for _ in range(15)]
    return [statistics.median(values) for values in zip(*turns, strict=True)]


def start_up() -> None:
    """In a process of its own: the first call, and then every M."""
    a, b = operands(WIDTH, WIDTH, WIDTH)
    torch.cuda.synchronize()
    start = time.perf_counter()
    heddle.matmul(a, b)
    torch.cuda.synchronize()
    first = time.perf_counter()
    for m in range(1, WIDTH + 1):
        heddle.matmul(a[:m], b)
    torch.cuda.synchronize()
    print(
        f"first call {first - start:.3f} s; every M {time.perf_counter() - first:.2f} s, {_native.compiled_kernels('cuda', 0)} kernels",
        end="",
    )


def main() -> None:
    print(torch.cuda.get_device_name())
    with tempfile.TemporaryDirectory() as cache:
        for name in ("empty cache", "second process"):
            before = set(Path(cache).glob("*/*/*"))
            done = subprocess.run(
                [sys.executable, __file__, "--start-up"],
                env=os.environ | {"CUDA_CACHE_PATH": cache},
                check=True,
                stdout=subprocess.PIPE,
                text=True,
            )
            print(
                f"{name}: {done.stdout}; the driver compiled {len(set(Path(cache).glob('*/*/*')) - before)} modules"
            )

    a, b = operands(16, 256, 256)
    for name, options in (("new result", {}), ("out=", {"out": a.new_empty(16, 256)})):
        calls = [partial(library.matmul, a, b, **options) for library in (heddle, torch)]
        ours, theirs = in_turns(*(partial(host_microseconds, call) for call in calls))
        print(
            f"host time of a warm call, {name}: {ours:.2f} us, torch.matmul {theirs:.2f} us, ratio {ours / theirs:.2f}"
        )

    for name, call in (
        ("served", partial(torch.mm, a, b)),
        ("served, with a bias", partial(torch.addmm, a[0], a, b)),
        ("passed", partial(torch.mm, a.float(), b.float())),
    ):
        stock = partial(host_microseconds, call)
        ours, theirs = in_turns(partial(enabled, stock), stock)
        print(f"host time after enable(), {name}: {ours:.2f} us, stock {theirs:.2f} us")

    odd, even = in_turns(*(captured(partial(heddle.matmul, *operands(16, n, 2560))) for n in (4097, 4096)))
    print(f"16x4097x2560 over 16x4096x2560: {odd / even:.2f}")

    for (n, k), m in product(((WIDTH, WIDTH), (256, WIDTH), (576, 7168)), (1, 16, 256, WIDTH)):
        call = partial(heddle.matmul, *operands(m, n, k))
        with heddle.batch_invariant():
            invariant = captured(call)
        fixed, free = in_turns(invariant, captured(call))
        print(f"batch-invariant over the usual choice, {m}x{n}x{k}: {fixed / free:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start-up", action="store_true", help=argparse.SUPPRESS)
    start_up() if parser.parse_args().start_up else main()
