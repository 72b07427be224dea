"""With SumParts, every kernel adds in one order, whether a cluster splits K or one block computes all of it."""

import pytest

import heddle

PLAIN = {"ClusterDim": [1, 1], "SourceSwap": False, "FitTiles": False}


@pytest.mark.parametrize(("parts", "k"), [(2, 1424), (3, 48), (4, 2704)])
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn"])
def test_one_block_gives_the_bits_of_a_cluster(torch, device, dtype, parts, k):
    a, b = (torch.randn(rows, k, device=device).to(getattr(torch, dtype)) for rows in (24, 136))
    line = 128 // a.element_size()
    results = [
        heddle.matmul(a, b.T, out_dtype=torch.float32, solution=PLAIN | {"SumParts": parts} | solution)
        for solution in (
            {"BlockTile": [64, 8], "DepthU": 4 * line, "ClusterSplitU": parts},
            {"BlockTile": [128, 16], "DepthU": line, "ClusterSplitU": parts},
            {"BlockTile": [128, 32], "DepthU": line, "ClusterSplitU": 1},
            {"BlockTile": [32, 64], "DepthU": 2 * line, "ClusterSplitU": 1, "SourceSwap": True},
        )
    ]
    assert all(torch.equal(result, results[0]) for result in results)
    torch.testing.assert_close(results[0], a.float() @ b.float().T, rtol=0, atol=0.1)
