"""The kernels of a layer of experts, against the layer's definition in f32. docs/internals/hopper-experts.md describes them."""

import random
from dataclasses import dataclass, field

import pytest
from hopper.checkpoints import FORMATS, checkpoint

import heddle

ROUTINGS = ("even", "uneven", "one_expert", "few_experts", "some_skipped", "all_skipped", "sorted")


@dataclass
class Layer:
    torch: object
    device: str
    experts: int = 4
    width: int = 128
    expert_width: int = 128
    format: str | None = None
    dtype: str = "bfloat16"
    has_biases: bool = False
    options: dict = field(default_factory=dict)

    def __post_init__(self):
        torch, self.dtype = self.torch, getattr(self.torch, self.dtype)
        self.weights, self.values, self.biases = [], [], []
        for rows, depth in (2 * self.expert_width, self.width), (self.width, self.expert_width):
            shape = (self.experts, rows, depth)
            if self.format:
                tensors, values = checkpoint(torch, self.format, shape, dtype=self.dtype, device=self.device)
                self.weights.append(heddle.pack(self.format, tensors))
            else:
                self.weights.append((torch.randn(shape, device=self.device) * depth**-0.5).to(self.dtype))
                values = self.weights[-1].float()
            self.values.append(values)
            self.biases.append(torch.randn(shape[:2], device=self.device).to(self.dtype) * self.has_biases)
        if self.has_biases:
            self.options = self.options | dict(zip(("gate_up_bias", "down_bias"), self.biases, strict=True))

    def __call__(self, x, ids, weights):
        return heddle.moe(x, *self.weights, ids, weights, **self.options)

    def inputs(self, tokens, top_k, routing="uneven"):
        """The weight of a skipped slot is NaN. A token may have an expert twice."""
        torch, shape = self.torch, (tokens, top_k)
        ids = torch.randint(self.experts, shape)
        if routing == "uneven":
            ids = (torch.rand(shape) ** 3 * self.experts).long()
        elif routing in ("one_expert", "few_experts"):
            chosen = torch.randint(self.experts, (1 if routing == "one_expert" else 3,))
            ids = chosen[ids % len(chosen)]
        elif routing == "sorted":
            ids = ids.flatten().sort(descending=True).values.view(shape)
        elif routing != "even":
            strays = torch.tensor([-1, self.experts, self.experts + 1, 2**31 - 1, -(2**31)])
            is_stray = torch.rand(shape) < (0.4 if routing == "some_skipped" else 1)
            ids = torch.where(is_stray, strays[torch.randint(len(strays), shape)], ids)
        weights = torch.rand(shape).masked_fill((ids < 0) | (ids >= self.experts), float("nan"))
        x = torch.randn(tokens, self.width, device=self.device).to(self.dtype)
        return x, ids.int().to(self.device), weights.to(self.device)

    def expected(self, x, ids, weights):
        torch = self.torch
        total = torch.zeros(x.shape, device=self.device)
        for expert in ids.unique().tolist():
            if 0 <= expert < self.experts:
                tokens, slots = (ids == expert).nonzero(as_tuple=True)
                gate, up = (x[tokens].float() @ self.values[0][expert].T + self.biases[0][expert]).chunk(
                    2, -1
                )
                out = (torch.nn.functional.silu(gate) * up) @ self.values[1][expert].T + self.biases[1][
                    expert
                ]
                total.index_add_(0, tokens, out * weights[tokens, slots, None].float())
        return total

    def check(self, result, *inputs):
        """Token by token, so that one wrong slot among many shows."""
        expected = self.expected(*inputs)
        tolerance = 0.1 if self.format == "fp8_block" else 0.015
        assert result.shape == expected.shape and result.dtype == self.dtype
        right = (result - expected).norm(dim=-1) <= tolerance * expected.norm(dim=-1)
        assert right.all(), f"tokens {(~right).nonzero().flatten().tolist()[:20]} of {len(right)} are wrong"

    def run_and_check(self, *inputs):
        result = self(*inputs)
        self.check(result, *inputs)
        return result


def check_seeded_routings(torch, device, seed, count, experts, most_tokens, formats):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    layer = Layer(
        torch,
        device,
        experts[seed % len(experts)],
        *draw.choice([(128, 128), (256, 128), (384, 256)] if device == "cuda" else [(128, 128)]),
        format=formats[seed % len(formats)],
        has_biases=draw.random() < 0.3,
    )
    sizes = [(0, 2), (1, 8), *((round(most_tokens ** draw.random()), draw.randint(1, 8)) for _ in range(3))]
    for index in range(count):
        inputs = layer.inputs(*sizes[index % len(sizes)], ROUTINGS[(seed + index) % len(ROUTINGS)])
        assert torch.equal(layer.run_and_check(*inputs), layer(*inputs))


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(25))
def test_a_thousand_routings_are_right_and_repeat(torch, seed):
    experts = (1, 2, 8, 31, 128, 257, 512)
    check_seeded_routings(torch, "cuda", seed, 40, experts, 5000, (None, "fp8_block", "mxfp4"))


@pytest.mark.parametrize("seed", range(3))
def test_some_routings_are_right_and_repeat(torch, device, seed):
    check_seeded_routings(torch, device, seed, 5, (1, 9, 5), 20, (None, "fp8_block", "mxfp4"))


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_each_format_with_biases(torch, device, format):
    layer = Layer(torch, device, 3, 256, format=format, dtype="float16", has_biases=True)
    layer.run_and_check(*layer.inputs(5, 2, "some_skipped"))


@pytest.mark.parametrize(("experts", "tokens", "top_k"), [(600, 3, 4), (2, 3, 37), (3, 150, 2)])
def test_more_experts_slots_or_tokens_than_a_block_takes_at_once(torch, device, experts, tokens, top_k):
    layer = Layer(torch, device, experts, 64, 16)
    layer.run_and_check(*layer.inputs(tokens, top_k, "even"))


@pytest.mark.parametrize(
    ("format", "tokens", "up"),
    [
        (None, 70, {"BlockTile": [256, 128], "SourceSwap": False}),  # gathered
        (None, 70, {"ClusterDim": [2, 1]}),  # copied
        ("fp8_block", 20, {"BlockTile": [256, 64], "SourceSwap": True}),  # quantised in the epilogue
        ("fp8_block", 20, {"BlockTile": [64, 16], "SourceSwap": False}),  # by a kernel of its own
        ("fp8_block", 3, {"GlobalSplitU": 2, "DepthU": 128}),  # listed, with two kernels between the products
    ],
)
def test_a_forced_up_product_gets_a_path_that_suits_it(torch, device, format, tokens, up):
    layer = Layer(torch, device, 2, 256, format=format, options={"solution": (up, None)})
    layer.run_and_check(*layer.inputs(tokens, 2, "some_skipped"))


@pytest.mark.gpu
@pytest.mark.parametrize(("experts", "tokens", "top_k"), [(16384, 3000, 8), (64, 700_000, 6), (16, 40, 1024)])
def test_the_largest_routings(torch, experts, tokens, top_k):
    layer = Layer(torch, "cuda", experts, 64, 32)
    layer.run_and_check(*layer.inputs(tokens, top_k, "few_experts" if experts > 1000 else "uneven"))


@pytest.mark.parametrize(("width", "expert_width", "start"), [(77, 24, 0), (72, 21, 0), (64, 16, 3)])
def test_rows_need_no_alignment(torch, device, width, expert_width, start):
    layer = Layer(torch, device, 3, width, expert_width)
    x, *routing = layer.inputs(6, 2)
    wider = torch.nn.functional.pad(x, (start, 5), value=float("nan"))
    layer.run_and_check(wider[:, start : start + width], *routing)


def test_a_wide_id_is_not_cut_to_32_bits(torch, device):
    layer = Layer(torch, device)
    x, ids, weights = layer.inputs(4, 3)
    ids = ids.long()
    ids[0, 1], ids[2, 0] = 2**32 + 1, -(2**32)
    layer.run_and_check(x, ids, weights.bfloat16())


def test_a_token_without_slots_gives_zeros(torch, device):
    layer = Layer(torch, device)
    assert not layer(*layer.inputs(3, 0)).any()


@pytest.mark.parametrize("format", [None, "fp8_block"])
def test_a_token_that_is_not_finite_spoils_no_other(torch, device, format):
    layer = Layer(torch, device, format=format)
    x, ids, weights = layer.inputs(7, 2, "one_expert")
    clean = layer(x, ids, weights)
    x[3, 5] = float("inf")
    result = layer(x, ids, weights)
    others = torch.arange(7, device=device) != 3
    assert torch.equal(result[others], clean[others]) and not result[3].isfinite().any()


@pytest.mark.parametrize("format", [None, "fp8_block", "mxfp4"])
def test_in_the_batch_invariant_mode_a_token_gets_the_same_bits_alone(torch, device, format):
    sizes, tokens = ((8, 2048, 1024), 900) if device == "cuda" else ((2, 128, 128), 20)
    layer = Layer(torch, device, *sizes, format=format)
    inputs = layer.inputs(tokens, 2)
    with heddle.batch_invariant():
        together = layer.run_and_check(*inputs)
        for count in 1, tokens // 10:
            assert torch.equal(layer(*(tensor[-count:] for tensor in inputs)), together[-count:])


@pytest.mark.gpu
@pytest.mark.parametrize("format", [None, "fp8_block", "mxfp4"])
@pytest.mark.parametrize("tokens", [1, 7, 64, 1500])
def test_a_graph_is_replayed_with_other_routings(torch, format, tokens):
    """Layers follow each other, and so start early, on a workspace that the one before is still using."""
    layer = Layer(torch, "cuda", 32, 1024, 512, format)
    given = [layer.inputs(tokens, 4) for _ in range(3)]
    layer(*given[0])
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = [
            layer(x, ids + 0 if index == 1 else ids, weights) for index, (x, ids, weights) in enumerate(given)
        ]
    for replay in range(2 * len(ROUTINGS)):
        for index, inputs in enumerate(given):
            for tensor, other in zip(
                inputs, layer.inputs(tokens, 4, ROUTINGS[(replay + index) % len(ROUTINGS)]), strict=True
            ):
                tensor.copy_(other)
        graph.replay()
        for result, inputs in zip(results, given, strict=True):
            assert torch.equal(result, layer.run_and_check(*inputs))
