"""What the cost model picks. No GPU is needed."""

import pytest

import heddle

# Parameters that a launch is given, and that make no other kernel.
AT_LAUNCH = (
    "WorkGroupMapping",
    "FirstLoads",
    "LookAhead",
    "StreamKParts",
    "PrefetchSteps",
    "NonTemporalA",
    "NonTemporalB",
)


def kernel_of(parameters):
    compiled = parameters | {"GlobalSplitU": parameters["GlobalSplitU"] > 1}
    return repr({name: value for name, value in compiled.items() if name not in AT_LAUNCH})


def splits_k(parameters):
    return parameters["StreamK"] != 0 or parameters["GlobalSplitU"] > 1 or parameters["ClusterSplitU"] > 1


def test_few_kernels_serve_every_m():
    assert len({kernel_of(heddle.select(m, 4096, 4096)) for m in range(8, 4097, 8)}) <= 24


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
@pytest.mark.parametrize(("n", "parts"), [(256, 4), (576, 3), (2048, 2), (8192, 1)])
def test_the_batch_invariant_mode_cuts_k_alike_at_every_m(dtype, n, parts):
    with heddle.batch_invariant():
        for m in (1, 16, 300, 20000):
            parameters = heddle.select(m, n, 32768, dtype)
            assert (parameters["SumParts"], parameters["StreamK"], parameters["GlobalSplitU"]) == (
                parts,
                0,
                1,
            )
            assert parameters["ClusterSplitU"] in (1, parts)


@pytest.mark.parametrize("dtype", ["bf16", "fp8"])
def test_few_tiles_split_k(dtype):
    assert splits_k(heddle.select(16, 256, 32768, dtype))


def test_a_large_product_gets_a_large_shared_tile():
    parameters = heddle.select(8192, 8192, 8192)
    assert sorted(parameters["BlockTile"]) == [128, 256]
    assert sorted(parameters["ClusterDim"]) == [1, 2]
    assert not splits_k(parameters)


def test_neighbouring_tiles_share_the_larger_operand():
    assert heddle.select(320, 4608, 4096)["WorkGroupMapping"] > 0
    assert heddle.select(4608, 320, 4096)["WorkGroupMapping"] < 0


def test_a_block_looks_ahead_only_where_memory_is_busy_but_not_the_limit():
    def looks_ahead(*ms):
        return any(heddle.select(m, n, 8192)["LookAhead"] for m in ms for n in (4096, 5120, 6144))

    assert (looks_ahead(16), looks_ahead(384, 512, 768), looks_ahead(8192)) == (False, True, False)


@pytest.mark.parametrize(("n", "k"), [(4096, 4096), (4096, 14336), (2048, 8192)])
def test_one_cluster_reads_each_tile_of_a_large_weight_for_few_tokens(n, k):
    for m in (8, 16, 24, 32, 48, 64):
        parameters = heddle.select(m, n, k)
        assert parameters["BlockTile"][1] * parameters["ClusterDim"][1] >= m


def test_what_is_forced_is_kept_or_refused():
    assert heddle.select(2048, 2048, 2048, solution={"StreamK": 3})["StreamK"] == 3
    assert heddle.select(1, 64, 64, solution={"BlockTile": [256, 200]})["BlockTile"] == [256, 200]
    with pytest.raises(ValueError, match="registers"):
        heddle.select(1, 64, 64, solution={"BlockTile": [256, 256]})


@pytest.mark.parametrize("compute_units", [1, 2, 16, 78, 114, 132])
def test_any_size_gets_a_kernel_on_any_card(compute_units):
    for size in ((1, 1, 1), (0, 8, 8), (8, 8, 0), (3, 1 << 24, 5), (1 << 20, 1 << 20, 64), (7, 9, 1 << 28)):
        assert heddle.select(*size, compute_units=compute_units)["Consumers"] >= 1
