"""Under every mode, transform and tensor subclass, Heddle gives what PyTorch's own product does.

Each test runs on a Hopper GPU, and on the CPU with a stand-in for the CUDA driver.
"""

import copy
import io

import pytest
from hopper.problems import activate, assert_near

import heddle


@pytest.fixture
def normal(torch, device):
    return lambda *shape: torch.randn(shape, device=device).bfloat16()


@pytest.fixture
def layers(torch, device):
    """A stock layer, and its swapped copy."""
    stock = torch.nn.Linear(64, 40).to(device, torch.bfloat16)
    ours = copy.deepcopy(stock)
    assert heddle.nn.swap_linear(ours) == 1
    return stock, ours


def fused(activation):
    """Heddle's whole formula and PyTorch's, as functions of all the tensors."""

    def ours(a, b, c, bias, scale_a, scale_b):
        return heddle.matmul(
            a,
            b,
            c=c,
            alpha=0.125,
            beta=0.5,
            bias=bias,
            activation=activation,
            scale_a=scale_a,
            scale_b=scale_b,
        )

    def theirs(*tensors):
        a, b, c, bias, scale_a, scale_b = (x.float() for x in tensors)
        return activate(0.125 * scale_a * scale_b * (a @ b) + 0.5 * c + bias, activation)

    return ours, theirs


SHAPES = ((2, 24, 64), (64, 40), (24, 40), (40,), (24, 1), (1, 1))
ACTIVATIONS = [None, "relu", "gelu", "silu", "sigmoid", "tanh", "abs", "leaky_relu", "clipped_relu"]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_both_modes_of_differentiation(torch, normal, activation):
    primals, tangents = (tuple(normal(*shape) for shape in SHAPES) for _ in range(2))
    ours, theirs = fused(activation)
    assert_near(*(torch.func.jvp(f, primals, tangents)[1] for f in (ours, theirs)))
    weights = normal(2, 24, 40).abs()
    grads = [
        torch.func.grad(lambda *x, f=f: (f(*x) * weights).sum(), (0, 1, 2, 3, 4))(*primals)
        for f in (ours, theirs)
    ]
    for pair in zip(*grads, strict=True):
        assert_near(*pair)


@pytest.mark.parametrize("place", range(len(SHAPES)))
def test_a_dual_tensor_in_any_place(torch, normal, place):
    forward_ad, tensors = torch.autograd.forward_ad, [normal(*shape) for shape in SHAPES]
    with forward_ad.dual_level():
        tensors[place] = forward_ad.make_dual(tensors[place], normal(*SHAPES[place]))
        assert_near(*(forward_ad.unpack_dual(f(*tensors)).tangent for f in fused("tanh")))


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
def test_second_derivatives(torch, normal, outer, inner):
    x, w = normal(1, 8) / 4, normal(8, 8)
    ours, theirs = (
        lambda x: heddle.matmul(heddle.matmul(x, w, activation="silu"), x.mT).sum(),
        lambda x: (torch.nn.functional.silu(x.float() @ w.float()) @ x.float().mT).sum(),
    )
    assert_near(*(getattr(torch.func, outer)(getattr(torch.func, inner)(f))(x) for f in (ours, theirs)))


@pytest.mark.parametrize("mapped", [(0,), (1,), (2,), (3,), (4,), (5,), (0, 1, 2), (0, 1, 3)])
def test_vmap(torch, normal, mapped):
    tensors = [normal(*shape, 3) if i in mapped else normal(*shape) for i, shape in enumerate(SHAPES)]
    dims = tuple(-1 if i in mapped else None for i in range(len(SHAPES)))
    assert_near(*(torch.vmap(f, dims)(*tensors) for f in fused("gelu")))


def test_gradients_for_each_sample(torch, normal, layers):
    x = normal(5, 64)

    def gradients(layer):
        def loss(state, row):
            return torch.func.functional_call(layer, state, row).float().square().sum()

        return torch.vmap(torch.func.grad(loss), (None, 0))(dict(layer.named_parameters()), x)["weight"]

    assert_near(*map(gradients, layers[::-1]))


@pytest.mark.parametrize("tracer", ["jit", "real", "fake", "symbolic", "export", "functionalize", "compile"])
@pytest.mark.filterwarnings("ignore:Converting a tensor to a Python", "ignore::DeprecationWarning")
def test_a_traced_layer_follows_its_input(torch, normal, layers, tracer):
    from torch.fx.experimental.proxy_tensor import make_fx

    stock, ours = layers
    example, x = normal(24, 64), normal(24, 64)
    with torch.no_grad():
        if tracer == "jit":
            if not hasattr(torch.jit, "save"):
                pytest.skip("this PyTorch has no TorchScript")
            saved = io.BytesIO()
            torch.jit.save(torch.jit.trace(ours, example), saved)
            traced = torch.jit.load(io.BytesIO(saved.getvalue()))
            assert "heddle::matmul" in str(traced.inlined_graph)
        elif tracer == "export":
            traced = torch.export.export(ours, (example,)).module()
            assert "heddle.matmul" in traced.code
        elif tracer == "functionalize":
            traced = torch.func.functionalize(ours)
        elif tracer == "compile":
            traced = torch.compile(ours, fullgraph=True, backend="aot_eager")
        else:
            graph = make_fx(ours, tracing_mode=tracer, _allow_non_fake_inputs=True)(example)
            assert "heddle.matmul" in graph.code
            traced = graph
        assert_near(traced(x), stock(x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tools_that_read_the_python_code(torch, normal, layers):
    stock, ours = layers
    x, w = normal(24, 64), normal(64, 40)
    for convert in filter(None, (getattr(torch.jit, "script", None), torch.fx.symbolic_trace)):
        assert_near(convert(ours)(x), stock(x))
    traced = torch.fx.symbolic_trace(lambda a, b: heddle.matmul(a, b, alpha=2.0, activation="relu"))
    assert_near(traced(x, w), (2 * x @ w).relu())


def test_the_flop_counter(torch, normal, layers):
    from torch.utils.flop_counter import FlopCounterMode

    def count(layer, train):
        with FlopCounterMode(display=False) as counter, torch.set_grad_enabled(train):
            y = layer(normal(2, 12, 64).requires_grad_(train))
            if train:
                y.sum().backward()
        return counter.get_total_flops()

    for train, products in ((False, 1), (True, 3)):
        assert [count(layer, train) for layer in layers] == [products * 2 * 24 * 64 * 40] * 2


@pytest.mark.parametrize("imports", ["import heddle, torch", "import torch, heddle"])
@pytest.mark.long
def test_a_flop_counter_may_come_before_the_first_call(torch, python, imports):
    script = f"""
        {imports}
        from torch.utils.flop_counter import FlopCounterMode
        x = torch.empty(8, 8, dtype=torch.bfloat16, device="meta")
        with FlopCounterMode(display=False) as counter:
            heddle.matmul(x, x)
        print(counter.get_total_flops())
    """
    assert python(script) == "1024"


def test_a_quantised_weight_keeps_its_meaning(torch, normal, layers):
    class Quantised(torch.Tensor):
        """Has no memory of its own, and knows only F.linear, as those of quantisation libraries do."""

        def __new__(cls, whole):
            return cls._make_wrapper_subclass(cls, whole.shape, dtype=torch.bfloat16, device=whole.device)

        def __init__(self, whole):
            self.whole = whole

        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function is torch.nn.functional.linear:
                return function(args[0], args[1].whole.bfloat16() / 64, *args[2:])
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs or {})

        @classmethod
        def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
            assert function is torch.ops.aten.detach.default
            return cls(args[0].whole)

    x, whole = normal(24, 64), (normal(40, 64) * 20).to(torch.int8)
    layers[1](x)
    for layer in layers:
        layer.weight = torch.nn.Parameter(Quantised(whole), requires_grad=False)
    assert torch.equal(*(layer(x) for layer in layers))


def test_subclasses_and_modes_see_the_product(torch, normal, layers):
    from torch.testing._internal.two_tensor import TwoTensor

    class Tagged(torch.Tensor):
        pass

    class Doubling(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            is_product = function in (torch.nn.functional.linear, torch.ops.heddle.matmul)
            result = function(*args, **kwargs or {})
            return 2 * result if is_product else result

    a, other, b = normal(24, 64), normal(24, 64), normal(64, 40)
    assert type(heddle.matmul(a, b.as_subclass(Tagged))) is Tagged
    assert_near(heddle.matmul(TwoTensor(a, other), b).b, other @ b)
    with Doubling():
        doubled = heddle.matmul(a, b), layers[1](a)
    assert_near(doubled[0], 2 * a @ b)
    assert_near(doubled[1], 2 * layers[0](a))
    with torch.device(a.device):
        assert "Matmul" in layers[1](a).grad_fn.name()


def test_tensors_that_are_not_their_memory(torch, normal, layers):
    a, b = normal(24, 64), normal(64, 40)
    assert_near(heddle.matmul(a._neg_view(), b), -a @ b)
    assert not heddle.matmul(torch._efficientzerotensor(a.shape, dtype=a.dtype, device=a.device), b).any()
    out = torch.empty_like(a @ b)
    heddle.matmul(a, b, out=out._neg_view())
    assert_near(out, -a @ b)
    ragged = torch.nested.nested_tensor([a[:5], a[5:]], layout=torch.jagged)
    assert_near(*(layer(ragged).values() for layer in layers))


@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_plain_tensors_skip_the_dispatcher(torch, normal, mode):
    weight = normal(16, 16)
    with (
        getattr(torch, mode)(),
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile,
    ):
        x = normal(16, 16)
        heddle.matmul(x, weight, out=heddle.matmul(x, weight, scale_a=torch.tensor(2.0)))
        heddle.matmul(x._neg_view(), weight)
    assert [event.name for event in profile.events() if event.cpu_parent is None].count("heddle::matmul") == 1


def test_autocast(torch, normal, device):
    a, b, c = normal(24, 64).float(), normal(64, 40), normal(24, 40).float()
    with torch.autocast(device, torch.float16):
        ours, theirs = heddle.matmul(a, b, c=c), torch.addmm(c, a, b)
    assert ours.dtype == theirs.dtype == torch.float16
    assert_near(ours, theirs)


def test_out_is_refused_where_pytorch_refuses_it(torch, normal):
    x = normal(16, 16)
    saved = normal(16, 16).requires_grad_().exp()
    with torch.inference_mode():
        inferred = x.clone()
    for out in (saved, normal(16, 16).requires_grad_(), inferred):
        before = out.detach().clone()
        with pytest.raises(RuntimeError, match=r"requires grad|inference tensor"):
            heddle.matmul(x, x, out=out)
        assert torch.equal(out, before)
        with pytest.raises(RuntimeError):
            torch.matmul(x, x, out=out)
    with torch.inference_mode():
        assert_near(heddle.matmul(x, x, out=inferred), x @ x)


def test_a_differentiated_alpha_is_refused(torch, normal):
    with pytest.raises(TypeError, match="alpha must be a number"):
        heddle.matmul(normal(8, 8), normal(8, 8), alpha=torch.ones((), requires_grad=True))


def test_dtensor_on_two_ranks(torch, device, python):
    python(f"from hopper import two_ranks; two_ranks.main({device!r})")
