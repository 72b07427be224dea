"""In a graph, a product starts while the ordinary kernel before it runs, and must still see all that it wrote."""

import ctypes

import pytest

import heddle


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [1, 16, 512])
def test_a_captured_product_waits_for_the_kernel_that_writes_its_operand(torch, rows):
    terms = torch.randn(rows, 2048, 256, device="cuda").bfloat16()
    weight = torch.randn(4096, 2048, device="cuda").bfloat16()
    a, b, bias = terms.sum(2), weight.clone(), weight[:, 0].clone()

    def steps():
        results = []
        for i in range(9):
            if i % 3 == 0:
                torch.sum(terms[:, :, i:], dim=2, out=a)
            elif i % 3 == 1:
                torch.mul(weight, i, out=b)
            else:
                torch.sum(weight[:, i:], dim=1, out=bias)
            results.append(heddle.matmul(a, b.T, bias=bias))
        return torch.stack(results)

    steps()
    expected = steps()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = steps()
    for _ in range(5):
        graph.replay()
        assert torch.equal(captured, expected)


def kinds_of_edges(graph):
    """The port that each edge leaves from: 0 is the end of a kernel, 1 its release of the next, and 2 its start."""
    most = 16
    ends, data, count = (ctypes.c_void_p * most)(), (ctypes.c_uint8 * 8 * most)(), ctypes.c_size_t(most)
    handle = ctypes.c_void_p(graph.raw_cuda_graph())
    assert ctypes.CDLL("libcuda.so.1").cuGraphGetEdges_v2(handle, ends, ends, data, ctypes.byref(count)) == 0
    return [edge[0] for edge in data[: count.value]]


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "port"), [("normalise", 2), ("ncclDevKernel_Generic", 1)])
def test_a_captured_product_starts_beside_any_kernel_but_a_collective(torch, name, port):
    a = torch.randn(64, 64, device="cuda").bfloat16()
    kernel = torch.cuda._compile_kernel(f'extern "C" __global__ void {name}() {{}}', name)
    heddle.matmul(a, a)
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        kernel()
        heddle.matmul(a, a)
    assert kinds_of_edges(graph) == [port]


@pytest.mark.gpu
@pytest.mark.parametrize(("cluster", "port"), [([1, 1], 0), ([1, 2], 2)])
def test_a_wave_that_must_run_in_step_does_not_start_early(torch, cluster, port):
    a = torch.randn(1024, 2048, device="cuda").bfloat16()
    solution = {
        "BlockTile": [128, 128],
        "ClusterDim": cluster,
        "ClusterSplitU": 1,
        "GlobalSplitU": 1,
        "StreamK": 0,
    }
    heddle.matmul(a, a.T, solution=solution)
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        a.neg_()
        heddle.matmul(a, a.T, solution=solution)
    assert kinds_of_edges(graph) == [port]
