"""Values at the edges of `heddle.matmul` on tensors."""

import itertools
import math

import numpy as np
import pytest
from hopper.problems import activate
from special_values import cases, judge

import heddle


def full(torch, device, value, *shape):
    return torch.full(shape, value, device=device).bfloat16()


@pytest.mark.parametrize("activation", "relu gelu silu sigmoid tanh abs leaky_relu clipped_relu".split())
@pytest.mark.parametrize("solution", [None, {"GlobalSplitU": 2}])
def test_an_activation_gives_what_pytorch_does(torch, device, activation, solution):
    sizes = [0.0, 1e-30, 1e-10, 1e-6, 1e-3, 0.1, 0.15, 1, 5, 7, 30, 1e30, math.inf, math.nan]
    x = torch.tensor([*sizes, *(-size for size in sizes)], device=device).bfloat16()[:, None]
    actual = heddle.matmul(
        x, full(torch, device, 1.0, 1, 8), out_dtype=torch.float32, activation=activation, solution=solution
    )
    expected = activate(x.double(), activation).float().expand_as(actual)
    # In gelu's tail PyTorch's own formula cancels.
    torch.testing.assert_close(
        actual, expected, rtol=2e-5, atol=1e-15 * (activation == "gelu") + 1e-36, equal_nan=True
    )


def test_c_is_added_by_default(torch, device):
    ones = full(torch, device, 1.0, 8, 8)
    assert (heddle.matmul(ones, ones, c=ones) == 9).all()


FORMS = ("number", "host", "device", "vector")


def scale(torch, device, form, value, *shape):
    if form == "number":
        return value
    return torch.full(shape if form == "vector" else (), value, device="cpu" if form == "host" else device)


@pytest.mark.parametrize(("form_a", "form_b"), list(itertools.product(FORMS, FORMS)))
def test_scalars_are_not_folded_too_early(torch, device, form_a, form_b):
    for element, alpha, scale_a, scale_b in (
        (1e18, 1.0, 1e-25, 1e-25),
        (1e-15, 1.0, 1e25, 1e25),
        (1.0, np.float16(1), 1e-3, 1e-6),
        (1e5, 1e30, 1e-20, 1e-20),
        (math.nan, 1.0, 0.0, 1.0),
        (math.inf, 1.0, 1.0, 0.0),
    ):
        x = full(torch, device, element, 8, 8)
        scales = {
            "scale_a": scale(torch, device, form_a, scale_a, 8, 1),
            "scale_b": scale(torch, device, form_b, scale_b, 1, 8),
        }
        expected = (x.double() @ x.double() * float(alpha) * scale_a * scale_b).float()
        for a in (x, x.clone().requires_grad_()):
            actual = heddle.matmul(a, x, alpha=alpha, out_dtype=torch.float32, **scales)
            torch.testing.assert_close(actual, expected, rtol=1e-6, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn"])
def test_batch_invariance_holds_in_every_layout(torch, device, dtype):
    torch.manual_seed(0)
    x, w = (
        torch.randn(shape, device=device).to(getattr(torch, dtype)) for shape in ((1000, 300), (1000, 48))
    )
    scale_a, scale_b, bias = (torch.randn(shape, device=device) for shape in ((300, 1), (1, 48), (48,)))

    def first_row(x, w, **more):
        scales = {"scale_a": scale_a[: x.shape[-2]], "scale_b": scale_b}
        result = heddle.matmul(x, w, alpha=0.3, bias=bias, out_dtype=torch.float32, **scales, **more)
        return result.reshape(-1, 48)[0]

    with heddle.batch_invariant():
        rows = [first_row(x.T, w, out=torch.empty(48, 300, device=device).T)]
        for m, a, b in itertools.product((1, 2, 300), (x.T, x.T.contiguous()), (w, w.T.contiguous().T)):
            rows += [first_row(a[:m], b), first_row(a[:m].expand(3, m, 1000), b)]
    assert (torch.stack(rows) == rows[0]).all()


INPUTS = ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"]
OUTPUTS = ["bfloat16", "float16", "float32"]


def run(torch, device, case, **options):
    """A case of tests/special_values.py."""

    def as_torch(value):
        if isinstance(value, np.dtype):
            return getattr(torch, value.name)
        if not isinstance(value, np.ndarray):
            return value
        return torch.from_numpy(value.view(f"i{value.itemsize}")).to(device).view(as_torch(value.dtype))

    given = {name: as_torch(value) for name, value in case.options.items()}
    result = heddle.matmul(as_torch(case.a), as_torch(case.b), **given, **options)
    judge(case, result.cpu().view(torch.uint8).numpy().view(case.options["out_dtype"]))


@pytest.mark.parametrize("solution", [None, {"GlobalSplitU": 2}], ids=str)
def test_special_values(torch, device, solution):
    for case in cases(INPUTS, OUTPUTS):
        run(torch, device, case, solution=solution)


@pytest.mark.gpu
@pytest.mark.long
@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("input", INPUTS)
def test_special_values_in_every_combination(torch, input, output):
    for case in cases([input], [output], every=True):
        run(torch, "cuda", case)
