"""After `heddle.enable()`, PyTorch's products give what they gave before, by both routes into the dispatcher.

Operands are small integers, so that every order of sums gives one result.
"""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hopper import stand_in
from hopper.checkpoints import spread
from hopper.problems import Maker, assert_near
from hopper.served import assert_as_stock, enabled

import heddle


@pytest.fixture(params=["shim", "library"], autouse=True)
def route(request, torch, monkeypatch):
    from heddle import _overrides

    if request.param == "library":
        monkeypatch.setenv("HEDDLE_SHIM", "0")
    elif not _overrides.shim_path().exists():
        pytest.skip(f"no shim was built for PyTorch {torch.__version__}")
    return request.param


@pytest.fixture
def whole(torch, device):
    """Gives the same numbers for the same shape, so that a call can be made twice."""
    return lambda *shape, dtype=torch.bfloat16: Maker(torch, sum(shape), device).integers(*shape).to(dtype)


@pytest.fixture
def gpu_only_overloads(torch, device):
    """PyTorch has no CPU kernel for these, and Heddle takes over only from a kernel that exists."""

    def refuse(*_, **__):
        raise NotImplementedError("PyTorch's own kernel was called")

    library = torch.library.Library("aten", "IMPL")
    dtyped = [f"{name}.dtype{end}" for name in ("mm", "addmm", "bmm", "baddbmm") for end in ("", "_out")]
    scaled = ("_scaled_mm_v2", "_scaled_mm_v2.out") if hasattr(torch.ops.aten, "_scaled_mm_v2") else ()
    for name in (*dtyped, *scaled):
        if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{name}", device.upper()):
            library.impl(name, refuse, "CPU")
    yield
    library._destroy()


SHAPES = {
    "mm": ((24, 40), (40, 16)),
    "bmm": ((3, 24, 40), (3, 40, 16)),
    "mv": ((24, 40), (40,)),
    "addmm": ((24, 16), (24, 40), (40, 16)),
    "baddbmm": ((3, 24, 16), (3, 24, 40), (3, 40, 16)),
    "addmv": ((24,), (24, 40), (40,)),
    "_addmm_activation": ((16,), (24, 40), (40, 16)),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_each_operator_with_each_kind_of_result(torch, whole, name, dtype):
    function, tensors = getattr(torch, name), [whole(*s, dtype=getattr(torch, dtype)) for s in SHAPES[name]]
    like = function(*tensors)
    outs = [lambda: torch.full_like(like, math.nan), lambda: like.new_empty(0)]
    if like.dim() > 1:
        outs.append(lambda: like.new_zeros(*like.shape[:-1], 32)[..., 8:24])
    if name in ("mm", "bmm"):
        outs.append(lambda: like.mT.contiguous().mT)
    for options in [{}, {"alpha": 2, "beta": -0.5}][: len(tensors) - 1]:
        assert assert_as_stock(torch, lambda o=options: function(*tensors, **o)) == 1
        for out in outs:
            assert assert_as_stock(torch, lambda o=options, out=out: function(*tensors, **o, out=out())) == 1
        if in_place := getattr(torch.Tensor, f"{name}_", None):
            assert (
                assert_as_stock(torch, lambda o=options: in_place(tensors[0].clone(), *tensors[1:], **o)) == 1
            )


@pytest.mark.parametrize("name", ["mm", "bmm", "addmm", "baddbmm"])
@pytest.mark.usefixtures("gpu_only_overloads")
def test_an_out_dtype(torch, whole, name):
    function, (*addend, a, b) = getattr(torch, name), [whole(*shape) for shape in SHAPES[name]]
    addend = [x.float() for x in addend]
    expected = function(*addend, a.float(), b.float())
    out = torch.empty_like(expected)
    with enabled() as counts:
        result = function(*addend, a, b, out_dtype=torch.float32)
        assert function(*addend, a, b, out_dtype=torch.float32, out=out) is out
    assert torch.equal(result, expected) and torch.equal(out, expected) and counts.served == 2


def test_gelu_is_fused(torch, whole):
    bias, a, b = (whole(*shape) / 4 for shape in SHAPES["_addmm_activation"])
    with enabled() as counts:
        result = torch._addmm_activation(bias, a, b, use_gelu=True)
    assert_near(result, torch.nn.functional.gelu(a @ b + bias, approximate="tanh"))
    assert counts.served == 1


@pytest.mark.parametrize("row_wise", [False, True])
@pytest.mark.usefixtures("gpu_only_overloads")
def test_scaled_products(torch, whole, row_wise):
    a, b = (whole(rows, 64, dtype=torch.float8_e4m3fn) for rows in (24, 32))
    scales = [2 ** whole(*s, dtype=torch.float32) for s in (((24, 1), (1, 32)) if row_wise else ((), (1,)))]
    bias = whole(32)
    expected = (a.float() @ b.float().T * scales[0] * scales[1] + bias).bfloat16()
    options = {"bias": bias, "out_dtype": torch.bfloat16}
    with enabled() as counts:
        results = [
            torch._scaled_mm(a, b.T, *scales, **options, use_fast_accum=fast) for fast in (False, True)
        ]
        results.append(torch._scaled_mm(a, b.T, *scales, **options, out=torch.empty_like(expected)))
        if scaled_mm := getattr(torch.nn.functional, "scaled_mm", None):
            recipe = getattr(torch.nn.functional.ScalingType, "RowWise" if row_wise else "TensorWise")
            results.append(scaled_mm(a, b.T, scales[0], recipe, scales[1], recipe, bias=bias))
    assert counts.served == len(results) and all(torch.equal(result, expected) for result in results)


@pytest.mark.usefixtures("gpu_only_overloads")
def test_block_scaled_and_integer_products(torch, device, whole):
    a, b = (whole(rows, 512, dtype=torch.float8_e4m3fn) for rows in (20, 256))
    scale_a, scale_b = (whole(*shape, dtype=torch.float32).exp2().T for shape in ((4, 20), (2, 4)))
    expected = (a.float() * spread(scale_a, 1, 128, a.shape)) @ (
        b.T.float() * spread(scale_b, 128, 128, b.T.shape)
    )
    calls = [lambda: torch._scaled_mm(a, b.T, scale_a, scale_b, out_dtype=torch.bfloat16)]
    if scaled_mm := getattr(torch.nn.functional, "scaled_mm", None):
        kinds = torch.nn.functional.ScalingType
        calls.append(
            lambda: scaled_mm(a, b.T, scale_a, kinds.BlockWise1x128, scale_b, kinds.BlockWise128x128)
        )
    for call in calls:
        with enabled() as counts:
            assert torch.equal(call(), expected.bfloat16())
        assert counts.served == 1
        assert device == "cpu" or assert_as_stock(torch, call) == 1

    x, y = whole(24, 32, dtype=torch.int8), whole(16, 32, dtype=torch.int8).T
    assert assert_as_stock(torch, lambda: torch._int_mm(x, y)) == 1
    assert assert_as_stock(torch, lambda: torch._int_mm(x, y, out=x.new_ones(24, 16, dtype=torch.int32))) == 1
    assert assert_as_stock(torch, lambda: torch._int_mm(x[:16], y)) == 0  # an error on a GPU


def test_views_and_broadcasts_are_served(torch, whole):
    a, b, row = whole(24, 40), whole(40, 16), whole(16)
    nans = torch.full_like(a @ b, math.nan)
    for call in (
        lambda: whole(40, 24).T @ whole(16, 40).T,
        lambda: whole(30, 50)[3:27, 1:41] @ b,
        lambda: a[:1].expand(24, 40) @ b,
        lambda: a._neg_view() @ b.conj(),
        lambda: torch.addmm(row.expand(24, 16), a, b),  # as Inductor passes a bias
        lambda: torch.addmm(row, a, b, alpha=0.5),
        lambda: torch.addmm(nans, a, b, beta=0),
        lambda: torch.addmm(nans[0, 0], a, b, beta=0),
        lambda: torch.addmm(c := whole(24, 16), a, b, out=c),
        lambda: whole(1, 16).addmm_(a[:1], b),
        lambda: torch.baddbmm(row, a.view(3, 8, 40), b.expand(3, 40, 16)),
        lambda: torch.nn.functional.linear(a.view(2, 3, 4, 40), whole(16, 40), row),
        lambda: torch.einsum("bik,bjk->bij", a.view(3, 8, 40), whole(3, 16, 40)),
        lambda: torch.mv(b.T, whole(80)[::2]),
    ):
        assert assert_as_stock(torch, call) == 1


def test_other_calls_are_left_to_pytorch(torch, whole):
    a, b, c = whole(24, 40), whole(40, 16), whole(24, 16)
    for call in (
        lambda: a.float() @ b.float(),
        lambda: a.double() @ b.double(),
        lambda: a[:0] @ b,
        lambda: a @ b[:, :0],
        lambda: torch.addmm(c, a[:, :0], b[:0], beta=2),
        lambda: torch.addmm(c, torch.full_like(a, math.nan), b, alpha=0),
        lambda: torch.addmm(c, a, b, alpha=1e-60),
        lambda: torch.addmm(c[:, :1], a, b),
        lambda: whole(48, 80)[::2, ::2] @ b,
        lambda: torch.mm(a, b, out=whole(48, 32)[::2, ::2]),
        lambda: torch.mm(a, b, out=whole(5, 5)),  # which warns
        # These are errors.
        lambda: torch.mm(a, b.half()),
        lambda: torch.mm(a, c),
        lambda: torch.mm(a[None], b),
        lambda: torch.mm(a[None, None], b),
        lambda: torch.bmm(a[None], b.expand(2, 40, 16)),
        lambda: torch.mm(a, b, out=c.float()),
        lambda: torch.addmm(c[None], a, b),
        lambda: torch.addmm(c[:5], a, b, beta=0),
        lambda: torch.addmm(c.float(), a, b),
        lambda: torch.addmm(c, a, b, alpha=1e39),
        lambda: torch.addmm(c, a, b, alpha=1j),
        lambda: c[0].clone().addmm_(a, b),
        lambda: c[:1].expand(24, 16).addmm_(a, b),
        lambda: torch.addmv(c[:, :1], a, a[0]),
    ):
        assert assert_as_stock(torch, call) == 0


@pytest.mark.filterwarnings("ignore:Named tensors")
def test_names_are_never_dropped(torch, whole, route):
    if not hasattr(torch.Tensor, "refine_names"):
        pytest.skip("this PyTorch has no named tensors")
    a, b = whole(24, 40).refine_names("m", None), whole(40, 16)
    with enabled():
        if route == "shim":
            assert torch.mm(a, b).names == ("m", None)
        else:
            with pytest.raises(RuntimeError, match="Named tensors are currently unsupported"):
                torch.mm(a, b)


def test_an_out_that_overlaps_an_input_is_left_to_pytorch(torch, whole):
    a, b = whole(16, 16), whole(17, 16)
    with enabled() as counts:
        torch.mm(a, b[:16], out=a)
        torch.mm(a, b[:16], out=b[1:])
    assert (counts.served, counts.passed) == (0, 2)


@pytest.mark.gpu
def test_what_only_pytorchs_gpu_kernels_decide(torch):
    maker = Maker(torch, 1)
    half, single, e4m3, e5m2 = torch.bfloat16, torch.float32, torch.float8_e4m3fn, torch.float8_e5m2
    results, served = (half, torch.float16, single), 0
    for name, own, result, shape in itertools.product(
        ("addmm", "baddbmm"), results, results, ((), (16,), (24, 16), (3, 24, 16))
    ):
        a, b = (maker.integers(*size).to(half) for size in SHAPES[name][1:])
        dense = maker.integers(*shape).to(own)
        for c in (dense, dense.mT.contiguous().mT) if dense.dim() > 1 else (dense,):
            served += assert_as_stock(torch, partial(getattr(torch, name), c, a, b, result))

    scales = [
        [2 ** maker.integers(*s) for s in pair] for pair in (((), ()), ((1, 1), (1,)), ((24, 1), (1, 32)))
    ]
    scales += [[scales[0][0], scales[2][1]], [x.flatten() for x in scales[2]], [x.half() for x in scales[0]]]
    for types, pair, result, bias in itertools.product(
        itertools.product((e4m3, e5m2), repeat=2), scales, (*results, None), (None, *results)
    ):
        a, b = (maker.integers(rows, 64).to(dtype) for rows, dtype in zip((24, 32), types, strict=True))
        arguments = (a, b.T, *pair, bias and maker.integers(32).to(bias), None, result)
        served += assert_as_stock(torch, lambda x=arguments: torch._scaled_mm(*x).float())
    a, b = (maker.integers(64, 64).to(e4m3) for _ in range(2))
    for x, y in (
        (a, b),
        (a.T, b.T),
        (a[:, :40], b.T[:40]),
        (a, b[:24].T),
        (a[:1], b.T),
        (a[:, :32], b.T[:32]),
    ):
        served += assert_as_stock(torch, lambda x=x, y=y: torch._scaled_mm(x, y, *scales[0], out_dtype=half))
    assert served > 40


def test_the_counts(torch, whole):
    a, b = whole(3, 24, 40), whole(3, 40, 16)
    with enabled() as counts:
        heddle.enable(force=True)
        a @ b
        torch.mv(a[0].float(), b[0, :, 0].float())
        heddle.matmul(a, b)
        heddle.disable()
        a @ b
    assert vars(counts) == {
        "served": 1,
        "passed": 1,
        "served_flops": 2 * 3 * 24 * 40 * 16,
        "passed_flops": 2 * 24 * 40,
    }


def test_it_comes_and_goes_without_a_trace(torch, device, recwarn):
    before = torch._C._dispatch_dump("aten::addmm")
    with enabled():
        assert torch._C._dispatch_dump("aten::addmm") != before
    assert torch._C._dispatch_dump("aten::addmm") == before and not recwarn


def test_an_earlier_override_gets_what_is_passed(torch, device, whole):
    library = torch.library.Library("aten", "IMPL")
    library.impl("bmm", lambda a, b: a, device.upper(), allow_override=True)
    a = whole(1, 8, 8, dtype=torch.float32)
    try:
        with enabled():
            assert torch.equal(torch.bmm(a, a), a)
    finally:
        library._destroy()


def test_training_under_autocast(torch, device):
    model = torch.nn.Sequential(torch.nn.Linear(40, 24), torch.nn.Tanh(), torch.nn.Linear(24, 16)).to(device)
    x = torch.randn(2, 12, 40, device=device)

    def gradients():
        with torch.autocast(device, torch.bfloat16):
            loss = model(x).float().square().sum()
        return torch.autograd.grad(loss, list(model.parameters()))

    with enabled() as counts:
        actual = gradients()
    for pair in zip(actual, gradients(), strict=True):
        assert_near(*pair)
    assert (counts.served, counts.passed) == (5, 0)


def test_swapped_layers_take_the_same_way(torch, device, whole):
    layer = torch.nn.Linear(40, 16).to(device, torch.bfloat16)
    heddle.nn.swap_linear(layer)
    with enabled() as counts:
        result = layer(whole(24, 40))
    assert torch.equal(result, layer(whole(24, 40))) and counts.served == 1


def test_subclasses_and_transforms(torch, whole):
    from torch.testing._internal.two_tensor import TwoTensor

    a, b = whole(3, 24, 40), whole(40, 16)
    assert assert_as_stock(torch, lambda: torch.mm(TwoTensor(a[0].clone(), a[1].clone()), b).b) == 2
    assert assert_as_stock(torch, lambda: torch.vmap(torch.mm, (0, None))(a, b)) == 1
    with torch.inference_mode():
        assert assert_as_stock(torch, lambda: a.clone() @ b) == 1


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.gpu)])
def test_compiled_code(torch, whole, backend):
    layer = torch.compile(lambda x, w, bias: torch.nn.functional.linear(x, w, bias), backend=backend)
    tensors = whole(24, 40), whole(16, 40), whole(16)
    layer(*tensors)
    assert assert_as_stock(torch, lambda: layer(*tensors)) == 1


def test_threads(torch, whole):
    a, b = whole(24, 40), whole(40, 16)
    expected = a @ b
    with enabled() as counts, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: a[: i % 6 + 1] @ b, range(24)))
    assert all(torch.equal(result, expected[: len(result)]) for result in results) and counts.served == 24


@pytest.mark.gpu
def test_streams_and_graphs(torch):
    maker, graph, stream = Maker(torch, 2), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    a, b = maker.integers(72, 4104).bfloat16(), maker.integers(4104, 88).bfloat16()
    torch.cuda.synchronize()
    with enabled() as counts:
        with torch.cuda.graph(graph):
            captured = a @ b
        with torch.cuda.stream(stream):
            torch.cuda._sleep(20_000_000)
            late = a.neg_() @ b
    stream.synchronize()
    graph.replay()
    expected = (a.float() @ b.float()).bfloat16()
    assert torch.equal(captured, expected) and torch.equal(late, expected) and counts.served == 2


@pytest.fixture
def driver(torch, monkeypatch):
    """The stand-in, which only notes launches."""
    state = stand_in.install(monkeypatch.setattr)
    monkeypatch.setattr(state, "computes", 0)
    return state


def test_the_sm_carve_out(torch, driver):
    x = torch.empty(4096, 4096, dtype=torch.bfloat16)
    blocks = []
    try:
        for reserved in (None, 40):
            torch._C._set_sm_carveout_experimental(reserved)
            with enabled():
                x @ x.T
            blocks.append(driver.blocks)
    finally:
        torch._C._set_sm_carveout_experimental(None)
    assert blocks[1] <= 132 - 40 < blocks[0]


def test_split_k_can_be_forbidden(torch, driver):
    if torch.__version__ < (2, 10):
        pytest.skip("this PyTorch has no such setting")
    x, settings = torch.empty(8, 1 << 16, dtype=torch.bfloat16), torch.backends.cuda.matmul
    blocks = []
    try:
        for reduced_and_split in ((False, True), (False, False)):
            settings.allow_bf16_reduced_precision_reduction = reduced_and_split
            with enabled():
                before = driver.launches
                x @ x.T
            blocks.append((driver.launches - before) * driver.blocks)
    finally:
        settings.allow_bf16_reduced_precision_reduction = True
    assert blocks[1] == 1 < blocks[0]


def test_a_loss_is_left_to_pytorch_unless_it_is_forced_or_invariant(torch, driver):
    """Attention's second product, at a ragged length."""
    a, b = (torch.empty(16, 1000, columns, dtype=torch.bfloat16) for columns in (1000, 64))
    with enabled(force=False) as free:
        a @ b
    with enabled(force=True) as forced:
        a @ b
    with enabled(force=False) as invariant, heddle.batch_invariant():
        a @ b
    assert (free.served, forced.served, invariant.served) == (0, 1, 1)
