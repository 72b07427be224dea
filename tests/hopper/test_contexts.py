"""Green contexts, which have a few of the GPU's SMs. tests/runtime/test_cuda_contexts.py has the rules."""

import json
from contextlib import contextmanager

import c_api
import pytest
from hopper.families import FAMILIES
from hopper.problems import Maker, check

import heddle

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module", params=[8, 40])
def green(torch, request):
    torch.zeros(1, device="cuda")
    if not getattr(getattr(torch.cuda, "green_contexts", None), "SUPPORTED", False):
        pytest.skip("this PyTorch has no green contexts")
    context = torch.cuda.green_contexts.GreenContext.create(request.param, 0)
    yield context, request.param
    torch.cuda.synchronize()


@contextmanager
def entered(torch, context, by_stream):
    torch.cuda.synchronize()
    if by_stream:
        with torch.cuda.stream(context.Stream()):
            yield
    else:
        context.set_context()
        try:
            yield
        finally:
            context.pop_context()


def grid_of(torch, call, tmp_path):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.current_stream().synchronize()
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    return next(event["args"]["grid"][0] for event in events if event.get("name", "").startswith("heddle"))


@pytest.mark.parametrize("by_stream", [False, True])
def test_the_grid_fits_the_share(torch, green, by_stream, tmp_path):
    context, sms = green
    a, b = (Maker(torch, seed).integers(2048, 2048).bfloat16() for seed in (0, 1))
    solution = {"StreamK": 3, "BlockTile": [128, 128], "ClusterDim": [1, 1]}
    whole = grid_of(torch, lambda: heddle.matmul(a, b, solution=solution), tmp_path)
    with entered(torch, context, by_stream):
        assert grid_of(torch, lambda: heddle.matmul(a, b, solution=solution), tmp_path) == sms < whole


@pytest.mark.parametrize("by_stream", [False, True])
def test_results_are_right_there(torch, green, by_stream):
    with entered(torch, green[0], by_stream):
        for seed in range(12):
            check(torch, *Maker(torch, seed).problem())
        a, b = (Maker(torch, rows).integers(rows, 1104).bfloat16() for rows in (1000, 520))
        for solution in FAMILIES.values():
            check(torch, {"a": a, "b": b.T, "solution": solution})


@pytest.mark.parametrize("columns", [128, 160])
def test_a_plan_for_the_whole_gpu_runs_on_a_green_stream(torch, green, columns):
    """The wider tiles make one whole wave on 132 SMs, so that Stream-K splits none."""
    a, b = (Maker(torch, rows).integers(rows, 2048).half() for rows in (1536, 1664))
    solution = f"StreamK=3, BlockTile=[128,{columns}], ClusterDim=[1,1]".encode()
    plan = c_api.Plan(c_api.CUDA, 1536, 1664, 2048, alignment=16, solution=solution)
    d = torch.empty(1664, 1536, device="cuda")
    workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device="cuda")
    pointers = {name: x.data_ptr() for name, x in {"a": a, "b": b, "d": d, "workspace": workspace}.items()}
    with entered(torch, green[0], by_stream=True):
        plan.launch(torch.cuda.current_stream().cuda_stream, workspace_bytes=plan.workspace_bytes, **pointers)
        assert torch.equal(d, b.float() @ a.float().T)
