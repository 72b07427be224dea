"""`heddle.matmul` on tensors. The tests that take `device` also run without a GPU, where they test the host side."""

import math
from unittest import mock

import pytest
from hopper.families import FAMILIES
from hopper.problems import Maker, check

import heddle


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn"])
def test_each_family(torch, device, family, dtype):
    """The sizes give edge tiles, several tiles a block, and one step of K."""
    maker = Maker(torch, 1, device)
    sizes = [(264, 520, 1104), (2504, 2312, 400)] if device == "cuda" else [(72, 136, 400)]
    for m, n, k in (*sizes, (8, 8, 16)):
        a = maker.matrix((m, k), getattr(torch, dtype), padding=16)[0]
        b = maker.matrix((k, n), getattr(torch, dtype), transposed=True)[0]
        out, memory = maker.matrix((m, n), torch.bfloat16, padding=8)
        check(torch, {"a": a, "b": b, "out": out, "solution": FAMILIES[family]}, memory)


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_edge_tiles_add_c_once_when_it_is_the_output(torch, family):
    maker = Maker(torch, 6)
    a, b, out = (maker.integers(*shape).bfloat16() for shape in ((2500, 80), (2312, 80), (2500, 2312)))
    check(torch, {"a": a, "b": b.T, "c": out, "beta": 1.0, "out": out, "solution": FAMILIES[family]})


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_overlapping_edge_tiles_store_the_same_bits(torch, family):
    a, b = (torch.randn(rows, 2048, device="cuda").bfloat16() for rows in (328, 456))
    results = torch.stack(
        [heddle.matmul(a, b.T, out_dtype=torch.float32, solution=FAMILIES[family]) for _ in range(50)]
    )
    assert (results == results[0]).all()


def check_random_problems(torch, seeds, device="cuda"):
    for seed in seeds:
        maker = Maker(torch, seed, device)
        call, memory = maker.problem(3000 if device == "cuda" else 150)
        if seed % 2:
            call["solution"] = maker.random.choice(list(FAMILIES.values()))
        check(torch, call, memory)
        for name in ("a", "b"):  # on these numbers the order of sums shows
            call[name].copy_(torch.randn(call[name].shape, device=device, generator=maker.generator))
        first = heddle.matmul(**call).clone()
        assert torch.equal(first, heddle.matmul(**call)), f"seed {seed} does not repeat"


@pytest.mark.parametrize("first", range(0, 160, 10))
def test_random_problems(torch, device, first):
    check_random_problems(torch, range(first, first + 10), device)


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("first", range(160, 2000, 20))
def test_more_random_problems(torch, first):
    check_random_problems(torch, range(first, first + 20))


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(1000, 1000, 1000), (2048, 50257, 768), (1023, 1023, 1023)])
def test_ragged_fp8(torch, size):
    maker, (m, n, k) = Maker(torch, 2), size
    check(
        torch,
        {
            "a": maker.matrix((m, k), torch.float8_e4m3fn)[0],
            "b": maker.matrix((k, n), torch.float8_e4m3fn, True)[0],
        },
    )


@pytest.mark.gpu
def test_fp8_sums_are_as_exact_as_those_of_cublaslt(torch):
    a, b = (torch.randn(512, 16384, device="cuda").to(torch.float8_e4m3fn) for _ in range(2))
    one = torch.ones((), device="cuda")
    exact = a.double() @ b.double().T
    theirs = torch._scaled_mm(a, b.T, one, one, out_dtype=torch.float32, use_fast_accum=False)
    ours = heddle.matmul(a, b.T, out_dtype=torch.float32)
    assert (ours - exact).norm() <= 1.05 * (theirs - exact).norm()


@pytest.mark.parametrize(
    "shapes",
    [
        ((40,), (40, 24)),
        ((24, 40), (40,)),
        ((40,), (40,)),
        ((2, 3, 5, 40), (40, 24)),
        ((2, 1, 5, 40), (3, 40, 24)),
        ((5, 40), (3, 40, 24)),
        ((3, 1, 40), (40, 24)),
        ((0, 40), (40, 24)),
        ((0, 5, 40), (1, 40, 24)),
        ((5, 0), (0, 24)),
    ],
)
def test_shapes_are_those_of_torch(torch, device, shapes):
    maker = Maker(torch, 3, device)
    a, b = (maker.integers(*shape).bfloat16() for shape in shapes)
    check(torch, {"a": a, "b": b, "c": maker.integers(*(a @ b).shape[-1:]).bfloat16(), "beta": 2.0})


def test_any_strides(torch, device):
    maker = Maker(torch, 4, device)
    a, b, c, out = (maker.integers(80, 96).half()[::2, ::3] for _ in range(4))
    scale, bias = maker.integers(40, 2)[:, :1].half(), maker.integers(80)[::2]
    check(torch, {"a": a, "b": b.T, "bias": bias, "scale_a": scale, "scale_b": 0.5})
    check(torch, {"a": a, "b": b[:32], "c": c, "beta": 1.0, "out": out})
    check(torch, {"a": a[:1].expand(40, 32), "b": b[:32, :1].expand(32, 64)})


def test_what_is_multiplied_by_zero_is_not_read(torch, device):
    ones, nans = (torch.full((24, 24), value, device=device).bfloat16() for value in (1.0, math.nan))
    assert (heddle.matmul(ones, ones, c=nans, beta=0.0) == 24).all()
    assert (heddle.matmul(nans, nans, alpha=0.0, c=ones, beta=2.0) == 2).all()


def test_c_may_be_the_output_and_slices_may_be_neighbours(torch, device):
    wide = Maker(torch, 5, device).integers(64, 192).bfloat16()
    a, b, out = wide.split(64, dim=1)
    check(torch, {"a": a, "b": b, "c": out, "beta": 1.0, "out": out})


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["cooperative", "stream_k", "split_k", "cluster_split", "direct"])
def test_offsets_beyond_4_gib(torch, family):
    maker = Maker(torch, 6)
    memory = torch.empty(5 << 29, device="cuda", dtype=torch.bfloat16).view(5, -1)
    a, out = memory[:, 256:768], memory[:, :130]
    a.copy_(maker.integers(5, 512))
    check(torch, {"a": a, "b": maker.integers(512, 130).bfloat16(), "out": out, "solution": FAMILIES[family]})


@pytest.mark.gpu
@pytest.mark.parametrize("family", [None, *FAMILIES])
def test_a_chain_in_a_graph_sees_each_result(torch, family):
    """Each product reads, as one operand or the other, what the one just ahead of it writes."""
    size = 512
    shift = torch.eye(size, device="cuda").roll(1, 0).bfloat16()
    buffers = [torch.empty_like(shift) for _ in range(2)]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for i in range(40):
            operands = (shift, buffers[i % 2]) if i % 4 < 2 else (buffers[i % 2], shift.T)
            heddle.matmul(*operands, out=buffers[1 - i % 2], solution=FAMILIES.get(family))
    for _ in range(5):
        expected = buffers[0].normal_().roll((20, 20), (0, 1))
        graph.replay()
        assert torch.equal(buffers[0], expected)


def test_errors_name_the_argument(torch, device):
    x = torch.zeros(16, 16, device=device, dtype=torch.bfloat16)
    y = x.clone()
    for error, words, call in (
        (TypeError, "a is torch.float32", {"a": x.float()}),
        (TypeError, "b is torch.float16", {"b": x.half()}),
        (TypeError, "bias must be a PyTorch tensor", {"bias": [1.0]}),
        (ValueError, "cannot be multiplied", {"b": x[:8]}),
        (ValueError, "out has shape", {"out": y[:8]}),
        (ValueError, "scale_a has shape", {"scale_a": x[:1].float()}),
        (ValueError, "c is needed", {"beta": 1.0}),
        (ValueError, "out overlaps itself", {"out": y[:1].expand(16, 16)}),
        (ValueError, "out overlaps a", {"a": y, "out": y}),
        (ValueError, "out overlaps b", {"b": y, "out": y}),
        (ValueError, "out overlaps b", {"b": y, "out": y.T}),
        (ValueError, "out overlaps c", {"c": y[:1], "beta": 1.0, "out": y}),
        (ValueError, "out overlaps scale_a", {"out": y, "scale_a": y.view(torch.float32)[5, 3:4]}),
        (ValueError, "out overlaps bias", {"out": y, "bias": y[3]}),
        (ValueError, "alpha is 1e", {"alpha": 1e39}),
        (ValueError, "a scale of 1e", {"scale_b": 1e39}),
        (ValueError, "silu", {"activation": "sillu"}),
        (ValueError, "StreamK", {"solution": {"StreamKk": 3}}),
        (ValueError, "shared memory", {"solution": {"BlockTile": [128, 256], "Stages": 9}}),
    ):
        with pytest.raises(error, match=words):
            heddle.matmul(**({"a": x, "b": x} | call))


@pytest.mark.gpu
def test_tensors_are_on_one_gpu(torch):
    x = torch.zeros(16, 16, device="cuda", dtype=torch.bfloat16)
    with pytest.raises(ValueError, match="b is on cpu"):
        heddle.matmul(x, x.cpu())


def test_tensors_on_the_cpu_are_refused(torch):
    x = torch.zeros(16, 16, dtype=torch.bfloat16)
    with pytest.raises(ValueError, match="a is on cpu"):
        heddle.matmul(x, x)


def test_a_layout_is_prepared_once_for_each_mode(torch, device):
    from heddle import _torch

    def preparations(*operands):
        with mock.patch.object(_torch, "checked_result", wraps=_torch.checked_result) as checks:
            heddle.matmul(*operands)
        return checks.call_count

    a, b = (Maker(torch, 7, device).integers(rows, 312).half() for rows in (19, 23))
    assert [preparations(a, b.T), preparations(a.clone(), b.T)] == [1, 0]
    with heddle.batch_invariant():
        assert [preparations(a, b.T), preparations(a, b.T)] == [1, 0]
