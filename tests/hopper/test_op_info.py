"""PyTorch's own samples and error inputs for its products, with every call that Heddle can serve forced onto it."""

import pytest
from hopper.served import assert_as_stock

NAMES = "mm addmm bmm baddbmm mv addmv matmul __rmatmul__ einsum tensordot nn.functional.linear".split()


@pytest.fixture(scope="module")
def op_db(torch):
    pytest.importorskip("expecttest", reason="PyTorch's samples need expecttest")
    from torch.testing._internal.common_methods_invocations import op_db

    return op_db


def variants(torch, op, sample):
    """Calls that make their own copy of whatever they write."""
    first, rest, options = sample.input, sample.args, sample.kwargs
    yield lambda: op(first, *rest, **options)
    strided = sample.noncontiguous()
    yield lambda: op(strided.input, *strided.args, **strided.kwargs)
    if op.inplace_variant is not None:
        yield lambda: op.inplace_variant(first.clone(), *rest, **options)
    if op.supports_out:
        like = op(first, *rest, **options)
        for out in (like, like.new_empty(0), like.new_empty(3, 1), like.to(torch.int32)):
            yield lambda out=out: op(first, *rest, **options, out=out.clone())


def gradients(torch, op, sample):
    tensors = [sample.input] if torch.is_tensor(sample.input) else sample.input
    leaves = [x for x in (*tensors, *sample.args) if torch.is_tensor(x) and x.requires_grad]
    result = op(sample.input, *sample.args, **sample.kwargs)
    return torch.autograd.grad(result, leaves, torch.ones_like(result), allow_unused=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["bfloat16", pytest.param("float16", marks=pytest.mark.long)])
def test_samples(torch, device, op_db, name, dtype):
    dtype, served = getattr(torch, dtype), 0
    # Elements are below 10, and stock PyTorch may round a sum of their products before it adds to it.
    close = {"rtol": 2 * torch.finfo(dtype).eps, "atol": 100 * torch.finfo(dtype).eps}
    for op in (op for op in op_db if op.name == name):
        for sample in op.sample_inputs(device, dtype):
            served += sum(assert_as_stock(torch, call, **close) for call in variants(torch, op, sample))
        for sample in op.sample_inputs(device, dtype, requires_grad=True):
            served += assert_as_stock(
                torch, lambda op=op, sample=sample: gradients(torch, op, sample), **close
            )
    assert served > 0


def test_error_inputs(torch, device, op_db):
    """Those that PyTorch lists, and each sample with one tensor of another size, rank or type."""
    changes = (lambda x: x[..., 1:], lambda x: x[None], lambda x: x.half())
    for op in (op for op in op_db if op.name in NAMES[:6]):
        calls = [error.sample_input for error in op.error_inputs(device)] if op.error_inputs_func else []
        calls = [((one.input, *one.args), one.kwargs) for one in calls]
        for sample in op.sample_inputs(device, torch.bfloat16):
            tensors = (sample.input, *sample.args)
            calls += [
                ((*tensors[:place], change(x), *tensors[place + 1 :]), sample.kwargs)
                for place, x in enumerate(tensors)
                for change in changes
                if x.dim() > 0
            ]
        assert calls
        for arguments, options in calls:
            assert_as_stock(torch, lambda op=op, x=arguments, o=options: op(*x, **o), rtol=0.02, atol=1)


@pytest.mark.gpu
def test_scaled_samples(torch, op_db):
    served = 0
    for op in (op for op in op_db if "_scaled_mm" in op.name):
        for sample in op.sample_inputs("cuda", torch.float8_e4m3fn):
            for out_dtype in ({}, {"out_dtype": torch.bfloat16}):
                options = sample.kwargs | out_dtype
                served += assert_as_stock(
                    torch,
                    lambda op=op, s=sample, o=options: op(s.input, *s.args, **o).float(),
                    rtol=0.02,
                    atol=1,
                )
    assert served > 0
