"""What a new process does: HEDDLE_ENABLE, `warm_up`, and compiling in the background."""

import textwrap

import pytest

import heddle

START = """
import os, time, torch, heddle
from heddle import _native
from hopper import stand_in

if device == "cpu":
    stand_in.install().computes = 0

def kernels():
    return _native.compiled_kernels("cuda", 0)

def rows(count, width):
    return torch.empty(count, width, dtype=torch.bfloat16, device=device)
"""


@pytest.fixture
def run(python, device):
    return lambda script, **variables: python(
        f"device = {device!r}{START}{textwrap.dedent(script)}", **variables
    )


def test_after_warm_up_usual_batch_sizes_compile_nothing(run):
    script = """
        class Conv1D(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight, self.bias = torch.nn.Parameter(torch.empty(264, 136)), None

            def forward(self, x):
                return x @ self.weight

        model = torch.nn.Sequential(torch.nn.Linear(512, 264), Conv1D()).to(device, torch.bfloat16)
        heddle.enable(force=True)
        heddle.warm_up(model)
        warm = kernels()
        for count in (2, 7, 16, 33, 100, 250, 1000, 3072):
            model(rows(count, 512).requires_grad_()).backward(rows(count, 136))
        print(warm > 6, kernels() - warm, heddle.stats()["served"])
    """
    assert run(script) == "True 0 48"


def test_a_first_call_compiles_for_other_batch_sizes_and_holds_up_nothing(run):
    script = """
        heddle.enable(force=True)
        layer = torch.nn.Linear(512, 264, bias=False).to(device, torch.bfloat16).eval()
        layer(rows(1, 512))
        if (child := os.fork()) == 0:
            heddle.disable()
            os._exit(0)
        deadline = time.monotonic() + 60
        while kernels() < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        print(os.waitpid(child, 0)[1], kernels() >= 3)
        rows(1, 512).half() @ rows(512, 4096).half()  # Python ends while these kernels are compiled
    """
    assert run(script, HEDDLE_COMPILE_AHEAD=1, CUDA_CACHE_DISABLE=1) == "0 True"


@pytest.mark.gpu
def test_compiling_ahead_holds_up_no_launch_while_a_kernel_runs(torch, python):
    """The running kernel might be a collective that waits for one of those launches."""
    script = """
        import time, torch, heddle
        counter, ended = torch.zeros(1, device="cuda").add_(1), torch.cuda.Event()
        torch.cuda._sleep(1)
        heddle.matmul(torch.ones(1, 4096, device="cuda").half(), torch.ones(4096, 4096, device="cuda").half())
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**10)
            ended.record()
        for _ in range(200):
            counter.add_(1)
            time.sleep(0.01)
        print(ended.query())
    """
    assert python(script, HEDDLE_COMPILE_AHEAD=1, CUDA_CACHE_DISABLE=1) == "False"


@pytest.mark.gpu
def test_graphs_may_be_captured_while_kernels_are_compiled(torch, python):
    script = """
        import torch, heddle
        heddle.enable(force=True)
        a, b = torch.ones(64, 4096, device="cuda").bfloat16(), torch.ones(4096, 1024, device="cuda").bfloat16()
        results = set()
        for rows in range(1, 64):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                products = [a[:rows] @ b for _ in range(200)]
            graph.replay()
            results.update(products[-1].unique().tolist())
        print(results)
    """
    assert python(script, HEDDLE_COMPILE_AHEAD=1, CUDA_CACHE_DISABLE=1) == "{4096.0}"


@pytest.mark.parametrize(
    "imports",
    [
        "import heddle, torch",
        pytest.param("import torch, heddle", marks=pytest.mark.long),
        pytest.param("import heddle; heddle.enable(); import torch", marks=pytest.mark.long),
    ],
)
def test_the_variable_enables_it_without_opening_a_gpu(torch, python, imports):
    if torch.version.cuda is None:
        pytest.skip("this PyTorch is not built for CUDA")
    script = f"""
        {imports}
        enabled = torch._C._dispatch_dump("aten::mm")
        heddle.disable()
        print(enabled != torch._C._dispatch_dump("aten::mm"), torch.cuda.is_initialized())
    """
    assert python(script, HEDDLE_ENABLE=1) == "True False"


def test_warm_up_skips_what_heddle_does_not_serve(torch, device):
    before = heddle._native.compiled_kernels("cuda", 0)
    layers = (torch.nn.Linear(8, 8), torch.nn.LazyLinear(8).half(), torch.nn.Embedding(8, 8).half())
    heddle.warm_up(torch.nn.Sequential(*layers).to(device))
    assert heddle._native.compiled_kernels("cuda", 0) == before
    with pytest.raises(TypeError, match=r"must be a torch\.nn\.Module"):
        heddle.warm_up(torch.ones(8, 8))
