"""heddle.matmul with MX block scales, in the emulator."""

import ml_dtypes
import numpy as np
import pytest

import heddle

E8M0 = ml_dtypes.float8_e8m0fnu


def scaled(dtype, m, n, k, batch=()):
    """The arguments of a product whose sums are exact, and its result."""
    random = np.random.default_rng(m + n + k)
    a, b = random.integers(-2, 3, (*batch, m, k)), random.integers(-2, 3, (n, k))
    scale_a, scale_b = (2.0 ** random.integers(-2, 3, (rows, -(-k // 32))) for rows in (m, n))
    expected = (a * scale_a.repeat(32, 1)[:, :k]) @ (b * scale_b.repeat(32, 1)[:, :k]).T
    a, b = (x.astype(np.float32).astype(dtype) for x in (a, b))
    return {"a": a, "b": b.T, "scale_a": scale_a.astype(E8M0), "scale_b": scale_b.astype(E8M0).T}, expected


@pytest.mark.parametrize("arch", ["gfx950", "gfx1250"])
@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float6_e2m3fn", "float4_e2m1fn"])
@pytest.mark.parametrize("size", [(64, 32, 256), (37, 70, 160), (5, 9, 100, (2,))], ids=str)
def test_the_product(arch, dtype, size):
    call, expected = scaled(getattr(ml_dtypes, dtype), *size)
    bias = np.arange(size[1], dtype=np.float32)
    result = heddle.matmul(**call, bias=bias, alpha=2, out_dtype=np.float32, arch=arch)
    np.testing.assert_array_equal(result, 2 * expected + bias)


def test_operands_in_either_order_of_memory():
    call, expected = scaled(ml_dtypes.float8_e4m3fn, 48, 80, 256)
    call |= {"a": np.asfortranarray(call["a"]), "b": np.ascontiguousarray(call["b"])}
    np.testing.assert_array_equal(heddle.matmul(**call, out_dtype=np.float32), expected)


def test_the_rest_is_refused_by_name():
    call, _ = scaled(ml_dtypes.float8_e4m3fn, 16, 256, 256)
    floats = {"scale_a": np.ones((16, 2), np.float32), "scale_b": np.ones((2, 2), np.float32)}
    halves = {name: call[name].astype(np.float16) for name in "ab"}
    for error, words, change in (
        (ValueError, "only scales of float8_e8m0fnu", floats),
        (TypeError, "scale_b is NoneType", {"scale_b": None}),
        (ValueError, "scale_a has shape", {"scale_a": call["scale_a"][:, :2]}),
        (ValueError, "block-scaled", halves),
        (ValueError, "block-scaled", {"arch": "gfx942"}),
    ):
        with pytest.raises(error, match=words):
            heddle.matmul(**call | change)
