"""In a graph, a product starts while the ordinary kernel before it runs, and must still see all that it wrote."""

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
