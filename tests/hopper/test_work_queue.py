"""Persistent kernels take their tiles from a counter in the workspace. No result may depend on who takes which."""

import pytest
from hopper.families import FAMILIES
from hopper.problems import Maker, check

import heddle

PLAIN = {"ClusterDim": [1, 1], "ClusterSplitU": 1, "GlobalSplitU": 1, "StreamK": 0, "StoreBuffers": 1}
SOLUTIONS = {
    name: PLAIN | solution
    for name, solution in {
        "one_consumer": {"BlockTile": [64, 16]},
        "clusters": {"BlockTile": [128, 32], "ClusterDim": [2, 2]},
        "ping_pong": {"BlockTile": [64, 32], "PingPong": True, "Consumers": 3, "ClusterDim": [1, 2]},
        "fitted": {"BlockTile": [128, 64], "FitTiles": True, "ClusterDim": [2, 1]},
        "split_k": {"BlockTile": [64, 64], "GlobalSplitU": 2},
    }.items()
}
each_solution = pytest.mark.parametrize("solution", SOLUTIONS.values(), ids=SOLUTIONS)


@each_solution
@pytest.mark.parametrize(("blocks", "k"), [(1, 16), (8, 16), (24, 16), (8, 528)])
def test_every_tile_is_computed_once(torch, device, solution, blocks, k):
    """C is D, so a tile that is computed twice shows too."""
    maker = Maker(torch, 1, device)
    a, b, out = (maker.integers(*shape).bfloat16() for shape in ((200, k), (520, k), (200, 520)))
    solution = solution | {"PersistentBlocks": blocks}
    check(torch, {"a": a, "b": b.T, "c": out, "beta": 1.0, "out": out, "solution": solution})


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["ping_pong", "cooperative", "swapped", "fitted"])
def test_short_tiles_that_add_c_stay_right_over_many_launches(torch, family):
    """The producer runs so far ahead that the queue is full, while loads of C delay its readers."""
    shapes = (2500, 80), (2312, 80), (2500, 2312)
    a, b, c = (torch.randint(-3, 4, shape, device="cuda").bfloat16() for shape in shapes)
    expected = (a.float() @ b.float().T + c).bfloat16()
    for _ in range(2000):
        out = c.clone()
        assert torch.equal(heddle.matmul(a, b.T, c=out, out=out, solution=FAMILIES[family]), expected)


@pytest.mark.gpu
@each_solution
def test_graphs_replay_side_by_side_on_dirty_workspaces(torch, solution):
    """The graphs compete for SMs, so their blocks start late. Each fills the memory that its workspaces reuse."""
    a, b = (torch.randn(rows, 512, device="cuda").bfloat16() for rows in (2048, 2304))
    expected = heddle.matmul(a, b.T, solution=solution)
    replays = []
    for dirt in (0, 1, 255):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = [torch.zeros_like(expected) for _ in range(4)]
            torch.full((4096,), dirt, dtype=torch.uint8, device="cuda")
            for result in results:
                heddle.matmul(a, b.T, out=result, solution=solution)
        replays.append((graph, torch.cuda.Stream(), results))
    for _ in range(20):
        for graph, stream, _results in replays:
            with torch.cuda.stream(stream):
                graph.replay()
    torch.cuda.synchronize()
    assert all(torch.equal(result, expected) for *_, results in replays for result in results)
