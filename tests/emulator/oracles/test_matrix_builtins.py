"""Each matrix instruction, compiled by clang with its own waits and hazard gaps, against NumPy."""

import functools
import itertools

import numpy as np
import pytest
from emulator.oracles.harness import DTYPES, compile_hip, emulate, encode, exact_values
from emulator.oracles.matrix_cases import CASES, factor_layout, result_layout

from emulator import snippets

BY_NAME = {case.name: case for case in CASES}

KERNEL = """
KERNEL {name}(char* pa, char* pb, char* pc, char* pindex, char* psa, char* psb, char* pd) {{
  const Registers a{{pa}}, b{{pb}}, c{{pc}}, index{{pindex}}, sa{{psa}}, sb{{psb}}, d{{pd}};
  d = __builtin_amdgcn_{builtin}({arguments});
}}
"""


@pytest.fixture(scope="module")
def code_for(tmp_path_factory):
    @functools.cache
    def build(arch, wave64=False):
        source = tmp_path_factory.mktemp(arch) / "matrix.hip"
        kernels = [
            KERNEL.format(name=case.name, **vars(case))
            for case in CASES
            if (case.arch, case.wave64) == (arch, wave64)
        ]
        source.write_text('#include "device.h"\n' + "".join(kernels))
        return compile_hip(source, arch, source.with_suffix(".co"), *["-mwavefrontsize64"] * wave64)

    return build


def registers(lane_bytes):
    """Each lane's bytes, in the 256 that the kernels give it. The rest must not matter."""
    return np.pad(lane_bytes, ((0, 0), (0, 256 - lane_bytes.shape[1])), constant_values=0xA5)


def make_sparse(case, rng, kept):
    """A with its zeros, and the index registers."""
    m, _, k = case.shape
    pairs = np.array(list(itertools.combinations(range(4), 2)))
    positions = pairs[rng.integers(0, len(pairs), (1, m, k // 4))].reshape(kept.shape)
    a = np.zeros((1, m, k))
    np.put_along_axis(a, np.arange(k // 2) // 2 * 4 + positions, kept, axis=2)
    by_lane = positions[factor_layout(case, "a")]
    packed = (by_lane.reshape(case.lanes, -1, 4) << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8)
    return a, np.pad(packed, ((0, 0), (case.index_set * packed.shape[1], 0)), constant_values=0xEE)


def make_scales(case, rng, rows, place):
    """A factor for each element, and the scale registers."""
    shape = (rows, case.shape[2] // case.scale_block)
    if case.scale_format == "e8m0":
        scales = exact_values(rng, shape, "e8m0")
        codes = encode(scales, "e8m0")
    else:
        exponent, fraction = rng.integers(-1, 1, shape), rng.choice([0, 4], shape)
        scales = 2.0**exponent * (1 + fraction / 8)
        codes = (exponent + {"e4m3": 7, "e5m3": 15}[case.scale_format]) * 8 + fraction
    lane_bytes = np.full((case.lanes, 8), 0x99, np.uint8)
    if case.lanes == 64:
        lane_bytes[:, place] = codes.T.ravel()
    else:
        lane_bytes[16 * place : 16 * place + rows, : shape[1]] = codes
    return scales.repeat(case.scale_block, axis=1), lane_bytes


def run(cli, folder, code, case, a, b, c, index=None, scale_a=None, scale_b=None, **launch):
    """Takes each operand's bytes by lane; returns the run, and D as [lane][item]."""
    none = np.zeros((case.lanes, 0), np.uint8)
    buffers = [registers(none if x is None else x) for x in (a, b, c, index, scale_a, scale_b, None)]
    report = emulate(cli, folder, code, buffers, kernel=case.name, block=[case.lanes, 1, 1], **launch)
    return report, buffers[-1].view(DTYPES[case.d])[:, : result_layout(case)[0].shape[1]]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_matches_numpy(cli, tmp_path, code_for, case):
    rng = np.random.default_rng(2)
    m, n, k = case.shape
    a = exact_values(rng, (case.blocks, m, k // 2 if case.sparse else k), case.a)
    b = exact_values(rng, (case.blocks, n, k), case.b)
    c = exact_values(rng, (case.blocks, m, n), case.c)
    if case.sparse and case.lanes == 32 and k == 128:  # clang's builtin fills only the first index register
        a[tuple(index[:, 16:] for index in factor_layout(case, "a"))] = 0
    a_lanes, b_lanes = a[factor_layout(case, "a")], b[factor_layout(case, "b")]
    extras = {}
    if case.sparse:
        a, extras["index"] = make_sparse(case, rng, a)
    if case.scale_block:
        factors, extras["scale_a"] = make_scales(case, rng, m, case.scale_places[0])
        a = a * factors
        factors, extras["scale_b"] = make_scales(case, rng, n, case.scale_places[1])
        b = b * factors
    if case.a_blocks:
        a = a[list(case.a_blocks)]
    if case.b_lanes:
        b[factor_layout(case, "b")] = b_lanes[list(case.b_lanes)]

    operands = encode(a_lanes, case.a), encode(b_lanes, case.b), encode(c[result_layout(case)], case.c)
    report, d = run(cli, tmp_path, code_for(case.arch, case.wave64), case, *operands, **extras)

    expected = (case.product_sign * a @ b.transpose(0, 2, 1) + case.c_function(c)).astype(d.dtype)
    np.testing.assert_array_equal(d.astype(np.float64), expected[result_layout(case)].astype(np.float64))
    assert report["findings"] == []


@pytest.mark.parametrize(
    "name",
    ["gfx942_mfma_f32_32x32x16_fp8_fp8", "gfx942_mfma_f32_32x32x16_bf8_fp8", "gfx950_mfma_f32_32x32x16_fp8_fp8",
     "gfx950_mfma_f32_32x32x16_bf8_fp8", "gfx950_mfma_f32_32x32x16_f16", "gfx950_mfma_f32_32x32x16_bf16",
     *(f"gfx950_mfma_scale_f32_32x32x64_f8f6f4_{formats}_unscaled" for formats in ("23", "30", "44"))],
)  # fmt: skip
def test_decodes_denormals_infinities_and_nans(cli, tmp_path, code_for, name):
    """Each row of A holds one code, and B is all ones. 16-bit formats get every upper byte."""
    case = BY_NAME[name]
    dtype = np.dtype(DTYPES[case.a])
    codes = np.arange({"e2m3": 64, "e3m2": 64, "e2m1": 16}.get(case.a, 256))
    values = (
        codes.astype(np.uint8) if dtype.itemsize == 1 else (codes * 256 + codes % 3).astype(np.uint16)
    ).view(dtype)
    _, row, k = factor_layout(case, "a")
    for first in range(0, len(values), 32):
        column = np.resize(values[first : first + 32], 32).astype(np.float32)
        operands = encode(np.where(k == 5, column[row], 0), case.a), encode(np.ones(k.shape), case.b)
        _, d = run(cli, tmp_path, code_for(case.arch), case, *operands, np.zeros((64, 64), np.uint8))
        np.testing.assert_array_equal(d, column[result_layout(case)[1]])


def test_extreme_scales_cancel_and_a_nan_scale_spreads(cli, tmp_path, code_for):
    case = BY_NAME["gfx950_mfma_scale_f32_16x16x128_f8f6f4_44"]
    sixes = encode(np.full((64, 32), 6.0), "e2m1")
    huge, tiny = np.full((64, 1), 254, np.uint8), np.zeros((64, 1), np.uint8)
    huge[3] = 255
    _, d = run(
        cli, tmp_path, code_for("gfx950"), case, sixes, sixes, np.zeros((64, 16), np.uint8), None, huge, tiny
    )
    np.testing.assert_array_equal(d, np.where(result_layout(case)[1] == 3, np.nan, 128 * 36))


def test_gfx90a_flushes_16_bit_denormals(cli, tmp_path, code_for):
    case = BY_NAME["gfx90a_mfma_f32_16x16x16f16"]
    a, b = encode(np.tile([2.0**-14, 2.0**-15], (64, 2)), "f16"), encode(np.ones((64, 4)), "f16")
    _, d = run(cli, tmp_path, code_for("gfx90a"), case, a, b, np.zeros((64, 16), np.uint8))
    np.testing.assert_array_equal(d, 8 * 2.0**-14)


def test_gfx11_puts_a_16_bit_result_in_one_half_and_keeps_the_other(cli, tmp_path):
    body = (
        "".join(f"v_mov_b32 v{n}, {0x40001234 if n < 12 else 0x3C003C00}\n" for n in range(4, 20))
        + """
        v_wmma_f16_16x16x16_f16 v[4:11], v[12:19], v[12:19], v[4:11] op_sel:[0,0,1]
        global_store_b32 v1, v11, s[4:5]
    """
    )
    output = snippets.run(cli, tmp_path, "gfx1100", body)["output"]
    assert set(output[:32]) == {int(np.float16(18).view(np.uint16)) << 16 | 0x1234}


def test_xf32_keeps_ten_bits_of_fraction(cli, tmp_path, code_for):
    case = BY_NAME["gfx942_mfma_f32_16x16x8_xf32"]
    a, b = encode(np.full((64, 2), 1 + 2**-10 + 2**-11), "f32"), encode(np.ones((64, 2)), "f32")
    _, d = run(cli, tmp_path, code_for("gfx942"), case, a, b, np.zeros((64, 16), np.uint8))
    np.testing.assert_array_equal(d, 8 * (1 + 2**-10))


@pytest.mark.parametrize(
    "name",
    [
        "gfx1250_wmma_f32_32x16x128_f4",
        "gfx1250_wmma_f32_16x16x128_fp8_fp8",
        "gfx1250_wmma_scale16_f32_16x16x128_f8f6f4_010",
    ],
)
def test_stepping_a0_refuses_what_it_lacks(cli, tmp_path, code_for, name):
    report, _ = run(
        cli, tmp_path, code_for("gfx1250"), BY_NAME[name], None, None, None, status=2, stepping="A0"
    )
    assert BY_NAME[name].builtin in report["message"]
