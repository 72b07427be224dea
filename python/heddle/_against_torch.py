"""The self-test's part `pytorch`: runs a model's products with and without Heddle, and prints the result as JSON.

python -m heddle._against_torch GPU
"""

import json
import statistics
import sys
from collections.abc import Callable
from importlib.util import find_spec
from time import perf_counter
from typing import Any, NamedTuple

import heddle
from heddle._guest import imported


class Case(NamedTuple):
    """`(m, k) @ (k, n)`. An operand whose letter is T is the transpose of a contiguous matrix."""

    m: int
    n: int
    k: int
    layouts: str = "NT"
    has_bias: bool = False
    batch: tuple[int, ...] = ()


CASES = [
    Case(1, 4096, 4096),
    Case(16, 14336, 4096),
    Case(128, 4096, 14336),
    Case(512, 768, 768, has_bias=True),
    Case(1000, 3000, 1104, has_bias=True),
    Case(4096, 14336, 4096),
    Case(4096, 4096, 14336, "NN"),  # the gradient of a layer's input
    Case(14336, 4096, 4096, "TN"),  # and of its weight
    Case(1024, 1024, 128, batch=(32,)),
]
ROUNDS = 3
SECONDS_A_ROUND = 0.03
NOISE = 1.03  # so much slower may one case be, if the mean is not


def _seconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """Of one call among many, by the host's clock: a small product costs more on the host than on the GPU."""
    calls = 1
    while True:
        wait()
        start = perf_counter()
        for _ in range(calls):
            call()
        wait()
        if (seconds := perf_counter() - start) >= SECONDS_A_ROUND:
            return seconds / calls
        calls *= 4


def _measure(case: Case, dtype: Any, device: Any) -> dict[str, Any]:
    torch, overrides = imported("torch"), imported("heddle._overrides")

    def whole_numbers(*shape: int, layout: str = "N") -> Any:
        if layout == "T":
            return whole_numbers(*shape[:-2], shape[-1], shape[-2]).mT
        return torch.randint(-2, 3, shape, device=device).to(dtype)

    m, n, k, layouts, has_bias, batch = case
    inputs = [whole_numbers(n)] if has_bias else []
    inputs += [whole_numbers(*batch, m, k, layout=layouts[0]), whole_numbers(*batch, k, n, layout=layouts[1])]
    product = torch.addmm if has_bias else torch.matmul

    def seconds() -> float:
        return _seconds(lambda: product(*inputs), lambda: torch.get_device_module(device).synchronize(device))

    expected = product(*(one.float() for one in inputs)).to(dtype)  # its sums are exact in any order
    # PyTorch chooses and loads its kernel. Heddle's result may get the same memory, which must not be right already.
    product(*inputs).fill_(torch.nan)
    served = heddle.stats()["served"]
    overrides.install(force=True, is_self_test=True)
    is_right = torch.equal(product(*inputs), expected)
    is_served = heddle.stats()["served"] > served

    for one in inputs:
        one.normal_()  # a GPU's clock depends on the bits that it multiplies
    ours, theirs = [], []
    for _ in range(ROUNDS):
        overrides.install(force=True, is_self_test=True)
        ours.append(seconds())
        overrides.remove()
        theirs.append(seconds())
    times = {"heddle_us": round(1e6 * min(ours), 2), "pytorch_us": round(1e6 * min(theirs), 2)}
    return case._asdict() | {"dtype": str(dtype), "is_served": is_served, "is_right": is_right} | times


def run(gpu: int) -> dict[str, Any]:
    if find_spec("torch") is None or not (gpus := imported("heddle._host").gpus).needs_self_test:
        return {"outcome": "skipped", "message": "PyTorch for ROCm is not installed"}
    torch = imported("torch")
    if not hasattr(torch.library, "get_kernel"):
        return {"outcome": "skipped", "message": "it needs PyTorch 2.9 or later"}
    heddle.disable()  # HEDDLE_ENABLE may be set
    torch.manual_seed(0)
    times, no_slower, summaries = [], [], []
    for dtype in (torch.bfloat16, torch.float16):
        rows = [_measure(case, dtype, torch.device(gpus.device_type, gpu)) for case in CASES]
        ratios = [row["heddle_us"] / row["pytorch_us"] for row in rows]
        mean, worst = statistics.geometric_mean(ratios), max(ratios)
        if mean <= 1 and worst <= NOISE and all(row["is_served"] for row in rows):
            no_slower.append(str(dtype))
        summaries.append(f"{dtype} takes {mean:.2f} of PyTorch's time, and {worst:.2f} at worst")
        times += rows
    found = {"pytorch": torch.__version__, "no_slower": no_slower, "times": times}
    if wrong := sum(not row["is_right"] for row in times):
        return {"outcome": "failed", "message": f"{wrong} of {len(times)} products are wrong"} | found
    return {"outcome": "passed", "message": "; ".join(summaries)} | found


if __name__ == "__main__":
    print(json.dumps(run(int(sys.argv[1]))))
