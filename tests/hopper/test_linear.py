"""`heddle.pack`, `heddle.linear`, and the 8-bit products of `heddle.matmul`."""

import pytest
from hopper.checkpoints import FORMATS, FOUR_BITS, checkpoint, in_blocks, spread
from hopper.problems import Maker, assert_near

import heddle

GATES = ("swiglu", "geglu", "geglu_erf", "clamped_swiglu")


def activated(torch, y, name):
    functional = torch.nn.functional
    if name not in GATES:
        return {None: y, "relu": y.relu(), "gelu_erf": functional.gelu(y), "squared_relu": y.relu().square()}[
            name
        ]
    gate, up = y.chunk(2, -1)
    if name == "clamped_swiglu":
        gate = gate.clamp(max=7)
        return gate * (1.702 * gate).sigmoid() * (up.clamp(-7, 7) + 1)
    if name == "swiglu":
        return gate * gate.sigmoid() * up
    return functional.gelu(gate, approximate="tanh" if name == "geglu" else "none") * up


def assert_rounded(torch, actual, expected, roundings, note=None):
    """Each element is off by no more than so many roundings to its type of its row's largest."""
    assert actual.shape == expected.shape, note
    allowed = roundings * torch.finfo(actual.dtype).eps * expected.abs().amax(-1, keepdim=True).clamp(min=1)
    assert ((actual.float() - expected).abs() <= allowed).all(), note


@pytest.mark.parametrize("format", FOUR_BITS)
def test_every_element_of_a_weight(torch, device, format):
    cases = [{"group": 32}, {"group": 192, "zeros": False}, {"group": 384}]
    if format in ("gptq", "compressed_tensors"):
        cases += [{"group": 64, "scattered": True}, {"group": 256, "scattered": True, "dtype": torch.float32}]
    for options in cases[: 1 if format == "mxfp4" else None]:
        tensors, weight = checkpoint(torch, format, (2, 24, 384), device=device, **options)
        packed = heddle.pack(format, tensors)
        assert packed.shape == (2, 24, 384)
        actual = heddle.linear(torch.eye(384, device=device).half(), packed[1])
        torch.testing.assert_close(actual.T, weight[1].half(), rtol=2e-3 * ("dtype" in options), atol=0)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("group", [32, 128, 1024])
def test_a_packed_weight_is_hardly_larger(torch, format, group):
    tensors, _ = checkpoint(torch, format, (64, 1024), group)
    assert heddle.pack(format, tensors).nbytes <= 1.1 * sum(x.nbytes for x in tensors.values())


@pytest.mark.parametrize("stored", ["float32", "uint8"])
def test_power_of_two_scales(torch, device, stored):
    x, identity = torch.randn(5, 256, device=device).bfloat16(), torch.eye(256, device=device)
    halves = torch.full((2, 2), 0.5 if stored == "float32" else 126, dtype=getattr(torch, stored))
    tensors = {"weight": identity.to(torch.float8_e4m3fn), "weight_scale_inv": halves}
    values, scales = in_blocks(torch, x, power_of_two=True)
    actual = heddle.linear(x, heddle.pack("fp8_block", tensors, ue8m0=stored == "float32"))
    assert torch.equal(actual.float(), values.float() * spread(scales, 1, 128, x.shape) / 2)


def test_interleaved_rows_become_halves(torch, device):
    tensors, weight = checkpoint(torch, "mxfp4", (32, 96), device=device)
    actual = heddle.linear(
        torch.eye(96, device=device).half(), heddle.pack("mxfp4", tensors, interleaved=True)
    )
    assert torch.equal(actual.T.float(), torch.cat([weight[::2], weight[1::2]]))


def test_what_cannot_be_served_is_refused_by_name(torch):
    def refused(format, words, change, group=64, **options):
        tensors = checkpoint(torch, format, (16, 192), group)[0]
        changed = {name: x for name, x in (tensors | change(tensors)).items() if x is not None}
        with pytest.raises(ValueError, match=words):
            heddle.pack(format, changed, **options)

    refused("gptq", "qzeros is missing", lambda t: {"qzeros": None})
    refused("gptq", "no tensor named bias", lambda t: {"bias": torch.ones(16)})
    refused("gptq", "qzeros has shape", lambda t: {"qzeros": t["qzeros"].repeat(1, 2)})  # as with 8 bits
    refused("gptq", "g_idx does not cut K", lambda t: {"g_idx": t["g_idx"].clamp(min=1)})
    refused("gptq", "g_idx does not cut K", lambda t: {"g_idx": t["g_idx"] * 2})
    refused("gptq", "do not divide K", lambda t: {"g_idx": None}, group=40)
    refused("gptq", "qweight is I64", lambda t: {"qweight": t["qweight"].long()})
    refused("gptq", "empty", lambda t: {"qweight": t["qweight"][:0]})
    refused("awq", "groups of 48", lambda t: {}, group=48)
    refused("awq", "scales has shape", lambda t: {"scales": t["scales"].T})
    refused("awq", "scales has shape", lambda t: {"qweight": t["qweight"][None]})
    refused("awq", "ue8m0 is for fp8_block", lambda t: {}, ue8m0=True)
    refused("compressed_tensors", "weight_shape says", lambda t: {"weight_shape": torch.tensor([16, 96])})
    refused(
        "compressed_tensors",
        "zero point is 9",
        lambda t: {"weight_zero_point": torch.full((16, 3), 9).char()},
    )
    refused("mxfp4", "code 255", lambda t: {"scales": torch.full_like(t["scales"], 255)})
    refused("mxfp4", "blocks has shape", lambda t: {"blocks": t["blocks"][..., :8]})
    refused("fp8_block", "weight_scale_inv has shape", lambda t: {"weight_scale_inv": torch.ones(16, 2)})
    refused("fp8_block", "must be float8_e4m3fn", lambda t: {"weight": t["weight"].float()})
    with pytest.raises(ValueError, match="'nf4' is unknown"):
        heddle.pack("nf4", {})


def check_random_layer(torch, seed, device):
    torch.manual_seed(seed)
    maker = Maker(torch, seed, device)
    pick, chance = maker.random.choice, maker.random.random
    largest = 3000 if device == "cuda" else 100
    format, dtype = pick([None, None, "fp8_block", *FORMATS]), pick([torch.bfloat16, torch.float16])
    activation = pick([None, None, None, None, "relu", "gelu_erf", "squared_relu", "swiglu", *GATES])
    m, n, k, group = (
        maker.size(largest),
        maker.size(largest),
        maker.size(3 * largest),
        pick([32, 64, 128, 256]),
    )
    if format in FOUR_BITS:
        k = -(-k // 8) * 8 if "gptq" in format else -(-k // group) * group
        n = n if format in ("compressed_tensors", "mxfp4") else -(-n // 8) * 8
    if activation in GATES:
        n = 2 * (-(-n // 128) * 128 if format == "fp8_block" and chance() < 0.7 else n)

    x = torch.randn(*pick([(m,), (m,), (2, m), (2, 1, m), ()]), k + pick([0, 0, 1, 8]), device=device).to(
        dtype
    )[..., :k]
    if format == "fp8_block":  # values that are quantised exactly, so that no tie can go either way
        values = (100 * x.float()).clamp(-448, 448).to(torch.float8_e4m3fn).float()
        values[..., ::128] = 448
        exponents = torch.randint_like(values[..., ::128], -9, -6)
        x.copy_(values * exponents.exp2().repeat_interleave(128, -1)[..., :k])
    if format is None:
        weight = (torch.randn(n, k, device=device) * k**-0.5).to(dtype)
        given = weight if chance() < 0.8 else weight.T.contiguous().T
    else:
        options = {"zeros": chance() < 0.5, "scattered": format != "awq" and chance() < 0.2, "dtype": dtype}
        tensors, weight = checkpoint(torch, format, (n, k), group, device=device, **options)
        given = heddle.pack(format, tensors)
        weight = weight if format == "fp8_block" else weight.to(dtype)
    bias = torch.randn(n, device=device).to(dtype) if chance() < 0.4 else None
    expected = activated(torch, x.float() @ weight.float().T + (0 if bias is None else bias), activation)
    residual = torch.randn_like(expected).to(dtype) if chance() < 0.3 else None
    actual = heddle.linear(x, given, bias, activation, residual=residual)
    # The sums inside an 8-bit wgmma are short.
    roundings = 3 + (2e-3 / torch.finfo(dtype).eps if format == "fp8_block" else 0)
    note = (seed, format, dtype, activation, x.shape, n, group)
    assert_rounded(torch, actual, expected + (0 if residual is None else residual), roundings, note)
    assert torch.equal(actual, heddle.linear(x, given, bias, activation, residual=residual)), note


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_random_layers(torch, device, first):
    for seed in range(first, first + 10):
        check_random_layer(torch, seed, device)


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("first", range(60, 2000, 20))
def test_more_random_layers(torch, first):
    for seed in range(first, first + 20):
        check_random_layer(torch, seed, "cuda")


@pytest.mark.parametrize("activation", [*GATES, "gelu_erf", "squared_relu"])
def test_gradients(torch, device, activation):
    ours = [
        Maker(torch, 1, device).integers(*shape).bfloat16().div(2).requires_grad_()
        for shape in ((2, 12, 64), (48, 64), (48,))
    ]
    theirs = [leaf.detach().float().requires_grad_() for leaf in ours]
    results = (
        heddle.linear(*ours, activation),
        activated(torch, torch.nn.functional.linear(*theirs), activation),
    )
    assert_near(*results)
    for result in results:
        result.float().sum().backward()
    for mine, reference in zip(ours, theirs, strict=True):
        assert_near(mine.grad, reference.grad)


def test_a_quantised_weight_has_no_gradient(torch, device):
    weight = heddle.pack("awq", checkpoint(torch, "awq", (16, 128), device=device)[0])
    result = heddle.linear(torch.ones(2, 128, device=device).half().requires_grad_(), weight)
    with pytest.raises(NotImplementedError, match="no gradient"):
        result.sum().backward()


@pytest.mark.parametrize("format", [None, "fp8_block", "gptq"])
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.gpu)])
def test_compiles_as_one_graph(torch, device, format, backend):
    tensors, weight = checkpoint(
        torch, format or "awq", (256, 128), 64, scattered=format == "gptq", device=device
    )
    weight = heddle.pack(format, tensors) if format else weight.half()
    torch.compiler.reset()
    compiled = torch.compile(heddle.linear, fullgraph=True, backend=backend)
    for rows in (3, 9):
        x = torch.randn(2, rows, 128, device=device).half()
        assert torch.equal(compiled(x, weight, None, "swiglu"), heddle.linear(x, weight, None, "swiglu"))


@pytest.mark.gpu
@pytest.mark.parametrize("format", ["fp8_block", "gptq"])
def test_the_first_call_may_be_captured(torch, format):
    weight = heddle.pack(format, checkpoint(torch, format, (768, 1408), scattered=True, device="cuda")[0])
    x, graph = torch.zeros(5, 1408, device="cuda").bfloat16(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = heddle.linear(x, weight, activation="swiglu")
    x.normal_()
    graph.replay()
    assert torch.equal(result, heddle.linear(x, weight, activation="swiglu")) and result.any()


def test_errors_name_the_argument(torch, device):
    x = torch.zeros(16, 128, device=device).half()
    experts = heddle.pack("awq", checkpoint(torch, "awq", (2, 16, 128), device=device)[0])
    for error, words, call in (
        (TypeError, "x is torch.float32", {"x": x.float()}),
        (TypeError, "weight is torch.bfloat16", {"weight": x.bfloat16()}),
        (TypeError, "come from heddle.pack", {"weight": {}}),
        (TypeError, "bias must be a PyTorch tensor", {"bias": [1]}),
        (ValueError, "weight has shape", {"weight": x.T}),
        (ValueError, "weight has shape", {"weight": experts}),
        (ValueError, "weight has shape", {"x": x[:, :64], "weight": experts[0]}),
        (ValueError, "bias has shape", {"bias": x[0, :8], "activation": "swiglu"}),
        (ValueError, "residual has shape", {"residual": x}),
        (ValueError, "two halves", {"weight": x[:15], "activation": "swiglu"}),
    ):
        with pytest.raises(error, match=words):
            heddle.linear(**({"x": x, "weight": x} | call))


def block_scaled(torch, device, m, n, k, b_rows=128):
    """The arguments of a product whose sums are exact, and its result."""
    maker = Maker(torch, m + n + k, device)
    a, b = (maker.integers(rows, k) for rows in (m, n))
    scale_a, scale_b = (2 ** maker.integers(rows, -(-k // 128)) for rows in (m, -(-n // b_rows)))
    expected = (a * spread(scale_a, 1, 128, a.shape)) @ (b * spread(scale_b, b_rows, 128, b.shape)).T
    a, b = (x.to(torch.float8_e4m3fn) for x in (a, b))
    return {"a": a, "b": b.T, "scale_a": scale_a, "scale_b": scale_b.T}, expected


@pytest.mark.parametrize(
    "size", [(20, 200, 300), (1, 136, 256), (9, 264, 100), (5, 40, 384), (3, 24, 272, 1)], ids=str
)
def test_block_scales(torch, device, size):
    call, expected = block_scaled(torch, device, *size)
    assert torch.equal(heddle.matmul(**call, out_dtype=torch.float32), expected)
    call["scale_a"], call["scale_b"] = call["scale_a"].T.contiguous().T, call["scale_b"].bfloat16()
    assert torch.equal(heddle.matmul(**call), expected.bfloat16())


def test_block_scales_on_one_side_and_wrong_ones(torch, device):
    call, _ = block_scaled(torch, device, 20, 200, 300)
    ones = torch.ones(20, 3, device=device)
    assert torch.equal(
        heddle.matmul(**call | {"scale_a": 2.0}), heddle.matmul(**call | {"scale_a": 2 * ones})
    )
    for name, shape in (("scale_a", (20, 2)), ("scale_a", (3,)), ("scale_b", (2, 3)), ("scale_b", (2, 3, 2))):
        with pytest.raises(ValueError, match=f"{name} has shape"):
            heddle.matmul(**call | {name: torch.ones(shape, device=device)})
    with pytest.raises(NotImplementedError, match="block scales"):
        heddle.matmul(**call | {"scale_a": ones.requires_grad_()}).sum().backward()


@pytest.mark.parametrize("activation", [None, "swiglu"])
def test_a_result_of_8_bit_floats(torch, device, activation):
    call, expected = block_scaled(torch, device, 21, 512, 256)
    expected = activated(torch, expected / 64, activation)
    values, scales = heddle.matmul_to_fp8(**call, alpha=1 / 64, activation=activation)
    torch.testing.assert_close(scales, in_blocks(torch, expected)[1], rtol=1e-4, atol=0)
    operands = call["a"], call["b"], 1 / 64, None, activation, call["scale_a"], call["scale_b"]
    with torch._subclasses.CrossRefFakeMode():  # torch.compile is told the same shapes and strides
        assert torch.equal(torch.ops.heddle.matmul_to_fp8(*operands)[1], scales)
    with pytest.raises(TypeError, match="matmul_to_fp8"):
        heddle.matmul(**call, out_dtype=values.dtype)
    restored = values.float() * spread(scales, 1, 128, values.shape)
    assert (
        (restored - expected).abs() <= expected.abs() / 15 + spread(scales, 1, 128, values.shape) / 512
    ).all()


def test_int8(torch, device):
    a, b = (torch.randint(-128, 128, (rows, 208), device=device, dtype=torch.int8) for rows in (24, 40))
    expected, scale = a.double() @ b.double().T, torch.full((24, 1), 0.25, device=device)
    result = heddle.matmul(a, b.T)
    assert result.dtype == torch.int32 and torch.equal(result.double(), expected)
    assert torch.equal(heddle.matmul(a, b.T, scale_a=scale, out_dtype=torch.float32).double(), expected / 4)
