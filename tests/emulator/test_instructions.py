"""Instructions against NumPy's and ml_dtypes' idea of them.

One kernel a target runs all its cases. Each finds the bits a, b and c in v4, v6 and v8, with v5, v7 and v9
above them for 64-bit operands, and the reals x, y and z in v10, v11 and v12. It leaves its result in v20,
which starts as c.
"""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from emulator.snippets import TARGETS, lanes_of, run

CDNA, NEWER, GFX1250 = TARGETS[:2], TARGETS[1:], TARGETS[2:]
F16, BF16, F32 = np.float16, ml_dtypes.bfloat16, np.float32
ROWS = 9  # of inputs


def signed(value, bits=32):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def bits(value, dtype=F32):
    array = np.asarray(value).astype(dtype)
    return array.view(f"u{array.itemsize}").astype(object)


def real(code, dtype):
    size = np.dtype(dtype).itemsize
    return (code % 2 ** (8 * size)).astype(f"u{size}").view(dtype).astype(np.float64)


def fp8(v):
    return ml_dtypes.float8_e4m3fnuz if v.arch == "gfx942" else ml_dtypes.float8_e4m3fn


def wide(low, high):
    return low + (high << 32)


def each(function, *arrays):
    return np.array([function(*values) for values in zip(*arrays, strict=True)], object)


def upper_half_of(v, half):
    """A 16-bit instruction's register: gfx1250 keeps the rest."""
    return half + (v.c >> 16 << 16 if v.arch == "gfx1250" else 0)


DIVIDE = """
    v_div_scale_f32 v21, s[12:13], v6, v6, v4
    v_rcp_f32 v22, v21
    v_div_scale_f32 v23, vcc, v4, v6, v4
    v_fma_f32 v24, -v21, v22, 1.0
    v_fmac_f32 v22, v24, v22
    v_mul_f32 v24, v23, v22
    v_fma_f32 v25, -v21, v24, v23
    v_fmac_f32 v24, v25, v22
    v_fma_f32 v21, -v21, v24, v23
    v_div_fmas_f32 v21, v21, v22, v24
    v_div_fixup_f32 v20, v21, v6, v4
    v_cmp_o_f32 vcc, v20, v20
    v_cndmask_b32 v20, 0, v20, vcc
"""
HALVES = "v_cvt_pk_f16_f32 v21, v10, v11\n v_cvt_pk_f16_f32 v22, v12, v10\n"

VECTOR_CASES = [
    (CDNA, "v_sub_u32 v20, v4, v6 clamp", lambda v: np.maximum(v.a - v.b, 0)),
    (CDNA, "v_add_i32 v20, v4, v6 clamp", lambda v: np.clip(signed(v.a) + signed(v.b), -(2**31), 2**31 - 1)),
    (
        CDNA,
        "v_add_co_u32 v21, vcc, v4, v6\n v_addc_co_u32 v20, vcc, v5, v7, vcc",
        lambda v: (v.A + v.B) >> 32,
    ),
    (
        CDNA,
        "v_subrev_co_u32 v21, s[12:13], v4, v6\n v_subbrev_co_u32 v20, vcc, v5, v7, s[12:13]",
        lambda v: (v.B - v.A) >> 32,
    ),
    (
        GFX1250,
        "v_sub_co_u32 v21, s12, v4, v6\n v_sub_co_ci_u32 v20, null, v5, v7, s12",
        lambda v: (v.A - v.B) >> 32,
    ),
    (
        CDNA,
        "v_mad_i64_i32 v[22:23], vcc, v4, v6, v[8:9]\n v_mov_b32 v20, v23",
        lambda v: (signed(v.a) * signed(v.b) + v.C) >> 32,
    ),
    (GFX1250, "v_mul_u64 v[22:23], v[4:5], v[6:7]\n v_mov_b32 v20, v23", lambda v: v.A * v.B >> 32),
    (
        TARGETS,
        "v_lshl_add_u64 v[22:23], v[4:5], 3, v[6:7]\n v_mov_b32 v20, v23",
        lambda v: (8 * v.A + v.B) >> 32,
    ),
    (TARGETS, "v_ashrrev_i64 v[20:21], v6, v[4:5]", lambda v: signed(v.A, 64) >> v.b % 64),
    (TARGETS, "v_mul_hi_i32 v20, v4, v6", lambda v: signed(v.a) * signed(v.b) >> 32),
    (TARGETS, "v_mul_hi_u32 v20, v4, v6", lambda v: v.a * v.b >> 32),
    (TARGETS, "v_mad_i32_i24 v20, v4, v6, v8", lambda v: signed(v.a, 24) * signed(v.b, 24) + v.c),
    (TARGETS, "v_mul_hi_u32_u24 v20, v4, v6", lambda v: v.a % 2**24 * (v.b % 2**24) >> 32),
    (
        TARGETS,
        "v_med3_i32 v20, v4, v6, v8",
        lambda v: each(lambda *x: sorted(x)[1], signed(v.a), signed(v.b), signed(v.c)),
    ),
    (TARGETS, "v_bfe_i32 v20, v4, 7, 9", lambda v: signed(v.a >> 7, 9)),
    (TARGETS, "v_bfi_b32 v20, v4, v6, v8", lambda v: v.a & v.b | ~v.a & v.c),
    (TARGETS, "v_alignbit_b32 v20, v4, v6, v8", lambda v: wide(v.b, v.a) >> v.c % 32),
    (
        TARGETS,
        "s_mov_b32 s12, 0x0c0b0401\n v_perm_b32 v20, v4, v6, s12",
        lambda v: (v.b >> 8) % 256 + v.a % 256 * 256 + (v.a >> 31) * 0xFF0000,
    ),
    (NEWER, "v_bitop3_b32 v20, v4, v6, v8 bitop3:0x1e", lambda v: v.a ^ (v.b | v.c)),
    (TARGETS, "v_ffbh_u32 v20, v4", lambda v: each(lambda a: 32 - a.bit_length() if a else -1, v.a)),
    (TARGETS, "v_bfrev_b32 v20, v4", lambda v: each(lambda a: int(f"{a:032b}"[::-1], 2), v.a)),
    (CDNA, "v_mbcnt_lo_u32_b32 v20, -1, 0\n v_mbcnt_hi_u32_b32 v20, -1, v20", lambda v: v.lane),
    (
        CDNA,
        "v_dot4_i32_i8 v20, v4, v6, v8",
        lambda v: sum(signed(v.a >> i, 8) * signed(v.b >> i, 8) for i in range(0, 32, 8)) + v.c,
    ),
    (
        TARGETS,
        "v_pk_sub_i16 v20, v4, v6 op_sel:[1,0] op_sel_hi:[0,1]",
        lambda v: ((v.a >> 16) - v.b) % 2**16 + (v.a - (v.b >> 16) << 16),
    ),
    (CDNA, "v_pack_b32_f16 v20, v4, 1.0", lambda v: v.a % 2**16 + 0x3C000000),
    (CDNA, "v_add_u16 v20, v4, v6", lambda v: (v.a + v.b) % 2**16),
    (
        CDNA,
        "v_mad_u16 v20, v4, v6, 1 op_sel:[1,0,0,1]",
        lambda v: v.c % 2**16 + ((v.a >> 16) * v.b + 1 << 16),
    ),
    (
        CDNA,
        "v_add_u32_sdwa v20, sext(v4), v6 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE "
        "src0_sel:BYTE_3 src1_sel:WORD_1",
        lambda v: v.c & ~0xFF00 | (signed(v.a >> 24, 8) + (v.b >> 16)) % 256 << 8,
    ),
    (
        CDNA,
        "v_mov_b32_sdwa v20, v4 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_2",
        lambda v: signed(v.a >> 16, 8) << 8,
    ),
    (
        CDNA,
        "v_cmp_le_i64 vcc, v[4:5], v[6:7]\n v_cndmask_b32 v20, v4, -v6, vcc",
        lambda v: np.where(signed(v.A, 64) <= signed(v.B, 64), v.b ^ 2**31, v.a),
    ),
    (
        CDNA,
        "v_cmp_class_f32 vcc, v4, 35\n v_cndmask_b32 v20, 0, 1, vcc",
        lambda v: ((v.a % 2**31 > 0x7F800000) | (v.a == 2**31)).astype(int),
    ),
    (
        GFX1250,
        "v_cmpx_nlt_f32 v4, v6\n v_mov_b32 v20, 1\n s_mov_b32 exec_lo, -1",
        lambda v: np.where(real(v.a, F32) < real(v.b, F32), v.c, 1),
    ),
    (
        GFX1250,
        "v_mov_b32 v21, v4\n v_dual_mov_b32 v20, v21 :: v_dual_mov_b32 v21, v20\n v_sub_nc_u32 v20, v20, v21",
        lambda v: v.a - v.c,
    ),
    (
        GFX1250,
        "s_set_vgpr_msb 0x40\n v_not_b32 v4, v4\n s_set_vgpr_msb 4\n v_sub_nc_u32 v20, v4, v4\n"
        "s_set_vgpr_msb 0",
        lambda v: v.a - ~v.a,
    ),
    (
        CDNA,
        "s_mov_b32 s12, 2\n s_set_gpr_idx_on s12, gpr_idx(SRC0)\n v_mov_b32 v20, v4\n s_set_gpr_idx_off",
        lambda v: v.b,
    ),
    (TARGETS, "v_fma_f32 v20, -v10, |v11|, v12", lambda v: bits(-v.x * abs(v.y) + v.z)),
    (TARGETS, "v_mul_f32 v20, v10, v11 clamp div:2", lambda v: bits(np.clip(v.x * v.y / 2, 0, 1) + 0)),
    (TARGETS, "v_fmamk_f32 v20, v10, 3.0, v11", lambda v: bits(3 * v.x + v.y)),
    (TARGETS, "v_max_f32 v20, 0x7fc00000, v10", lambda v: bits(v.x)),
    (TARGETS, "v_rndne_f32 v20, v10", lambda v: bits(np.rint(v.x))),
    (TARGETS, "v_exp_f32 v20, v10", lambda v: bits(np.exp2(v.x))),
    (
        CDNA,
        DIVIDE,
        lambda v: bits(np.nan_to_num(real(v.a, F32) / real(v.b, F32), posinf=np.inf, neginf=-np.inf)),
    ),
    (
        TARGETS,
        "v_cvt_f64_f32 v[22:23], v10\n v_mul_f64 v[22:23], v[22:23], 0.5\n v_cvt_f32_f64 v20, v[22:23]",
        lambda v: bits(v.x / 2),
    ),
    (
        TARGETS,
        "v_pk_fma_f32 v[22:23], v[10:11], 2.0, v[10:11] op_sel_hi:[1,0,0] neg_hi:[0,0,1]\nv_mov_b32 v20, v23",
        lambda v: bits(2 * v.y - v.x),
    ),
    (
        NEWER,
        HALVES + "v_pk_mul_f16 v20, v21, v22",
        lambda v: bits(v.hx * v.hz, F16) + (bits(v.hy * v.hx, F16) << 16),
    ),
    (
        NEWER,
        HALVES + "v_fma_mix_f32 v20, v21, v22, v12 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
        lambda v: bits(v.hy * v.hz + v.z),
    ),
    (
        TARGETS,
        "v_cvt_i32_f32 v20, v4",
        lambda v: np.clip(np.nan_to_num(real(v.a, F32)), -(2**31), 2**31 - 1).astype(np.int64),
    ),
    (TARGETS, "v_cvt_f32_u32 v20, v4", lambda v: bits(v.a.astype(np.float64))),
    (TARGETS, "v_cvt_f32_ubyte2 v20, v4", lambda v: bits((v.a >> 16) % 256)),
    (
        TARGETS,
        "v_mul_f32 v21, 0x46800000, v10\n v_cvt_f16_f32 v20, v21",
        lambda v: upper_half_of(v, bits(v.x * 2**14, F16)),
    ),
    (
        TARGETS,
        "v_mul_f32 v21, 0x35800000, v10\n v_cvt_f16_f32 v20, v21",
        lambda v: upper_half_of(v, bits(v.x / 2**20, F16)),
    ),
    (NEWER, "v_cvt_pk_bf16_f32 v20, v10, v11", lambda v: bits(v.x, BF16) + (bits(v.y, BF16) << 16)),
    (
        TARGETS,
        "v_cvt_pk_fp8_f32 v20, v10, v11 op_sel:[0,0,1]",
        lambda v: v.c % 2**16 + (bits(v.x, fp8(v)) << 16) + (bits(v.y, fp8(v)) << 24),
    ),
    (
        TARGETS,
        "v_mul_f32 v21, 0x43000000, v10\n v_cvt_pk_fp8_f32 v20, v21, 0",
        lambda v: (v.c >> 16 << 16) + bits(128 * v.x, fp8(v)),
    ),
    (
        CDNA,
        "v_mul_f32 v21, 0x43000000, v10\n s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1\n"
        "v_cvt_pk_fp8_f32 v20, v21, 0\n s_nop 0\n"
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 0",
        lambda v: (
            (v.c >> 16 << 16)
            + bits(
                np.clip(128 * v.x, -float(ml_dtypes.finfo(fp8(v)).max), float(ml_dtypes.finfo(fp8(v)).max)),
                fp8(v),
            )
        ),
    ),
    (
        CDNA,
        "v_and_b32 v21, 0x3f00, v4\n v_cvt_f32_fp8 v20, v21 src0_sel:BYTE_1",
        lambda v: bits(real(v.a >> 8 & 0x3F, fp8(v))),
    ),
    (
        ["gfx950"],
        "v_cvt_scalef32_pk_f32_fp4 v[22:23], v4, 4.0 op_sel:[0,1,0]\n v_mov_b32 v20, v23",
        lambda v: bits(4 * real(v.a >> 20 & 15, ml_dtypes.float4_e2m1fn)),
    ),
    (
        ["gfx950"],
        "v_cvt_scalef32_pk_fp4_f32 v20, v10, v11, 2.0 op_sel:[0,0,1,0]",
        lambda v: (
            v.c & ~0xFF00
            | bits(v.x / 2, ml_dtypes.float4_e2m1fn) << 8
            | bits(v.y / 2, ml_dtypes.float4_e2m1fn) << 12
        ),
    ),
    (
        ["gfx950"],
        "v_cvt_scalef32_pk32_f16_fp6 v[22:37], v[4:9], 1.0\n v_mov_b32 v20, v24",
        lambda v: sum(
            bits(real(v.A >> 24 + 6 * i & 63, ml_dtypes.float6_e2m3fn), F16) << 16 * i for i in (0, 1)
        ),
    ),
    (TARGETS, "v_mov_b32 v20, v4 quad_perm:[1,0,3,2]", lambda v: v.a[v.lane ^ 1]),
    (
        TARGETS,
        "v_xor_b32 v20, v4, v6 row_shr:3 bank_mask:0x7",
        lambda v: np.where((v.lane % 16 >= 3) & (v.lane % 16 < 12), v.a[v.lane - 3] ^ v.b, v.c),
    ),
    (
        TARGETS,
        "v_mov_b32 v20, v4 row_shl:1 bound_ctrl:1",
        lambda v: np.where(v.lane % 16 < 15, np.roll(v.a, -1), 0),
    ),
    (
        CDNA,
        "v_mov_b32 v20, v4 row_bcast:15 row_mask:0xa",
        lambda v: np.where(v.lane & 16, v.a[(v.lane & 32) + 15], v.c),
    ),
    (GFX1250, "v_mov_b32 v20, v4 dpp8:[7,6,5,4,3,2,1,0]", lambda v: v.a[v.lane ^ 7]),
    (
        NEWER,
        "v_mov_b32 v21, v4\n s_nop 1\n v_permlane16_swap_b32 v20, v21",
        lambda v: np.where(v.lane & 16, v.a[v.lane ^ 16], v.c),
    ),
    (
        ["gfx950"],
        "v_mov_b32 v21, v4\n s_nop 1\n v_permlane32_swap_b32 v21, v20",
        lambda v: np.where(v.lane & 32, v.c, v.a[v.lane ^ 32]),
    ),
    (
        GFX1250,
        "s_mov_b32 s12, 0x76543210\n v_permlanex16_b32 v20, v4, s12, 0xfedcba98",
        lambda v: v.a[v.lane ^ 16],
    ),
    (
        TARGETS,
        "v_readlane_b32 s12, v4, 9\n s_nop 3\n v_writelane_b32 v20, s12, 2",
        lambda v: np.where(v.lane == 2, v.a[9], v.c),
    ),
    (TARGETS, "ds_bpermute_b32 v20, v6, v4 offset:4", lambda v: v.a[((v.b + 4) // 4 % len(v.a)).astype(int)]),
    (TARGETS, "ds_swizzle_b32 v20, v4 offset:swizzle(SWAP,4)", lambda v: v.a[v.lane ^ 4]),
    (
        TARGETS,
        "ds_write2_b32 v2, v4, v6 offset0:1 offset1:2\n ds_read_i16 v20, v2 offset:10",
        lambda v: signed(v.b >> 16, 16),
    ),
    (TARGETS, "ds_write_b32 v1, v4\n ds_read_u8_d16_hi v20, v1 offset:1", lambda v: (v.a >> 8) % 256 << 16),
    (
        TARGETS,
        "ds_write_b32 v1, v4\n ds_max_i32 v1, v6\n ds_add_rtn_u32 v20, v1, v8",
        lambda v: np.maximum(signed(v.a), signed(v.b)),
    ),
    (CDNA, "ds_write_b32 v1, v4\n ds_cmpst_b32 v1, v4, v6\n ds_read_b32 v20, v1", lambda v: v.b),
    (GFX1250, "ds_store_b32 v1, v4\n ds_cmpstore_b32 v1, v6, v4\n ds_load_b32 v20, v1", lambda v: v.b),
    (
        CDNA,
        "s_mov_b64 s[12:13], src_shared_base\n v_mov_b32 v22, v1\n v_mov_b32 v23, s13\n"
        "flat_store_dword v[22:23], v4\n ds_read_b32 v20, v1",
        lambda v: v.a,
    ),
    (
        TARGETS,
        "scratch_store_dwordx2 off, v[4:5], off offset:4\n scratch_load_sbyte v20, off, off offset:11",
        lambda v: signed(v.A >> 56, 8),
    ),
]

# These find a and b of one lane in s12 and s14, and leave their result in s16 and SCC.
SCALAR_CASES = [
    ("s_add_u32 s16, s12, s14", lambda a, b: (a + b, a + b >= 2**32)),
    ("s_sub_i32 s16, s12, s14", lambda a, b: (a - b, signed(a) - signed(b) != signed(a - b))),
    ("s_cmp_eq_u32 0, 0\n s_subb_u32 s16, s12, s14", lambda a, b: (a - b - 1, a < b + 1)),
    ("s_min_i32 s16, s12, s14", lambda a, b: (min(signed(a), signed(b)), signed(a) < signed(b))),
    ("s_lshl2_add_u32 s16, s12, s14", lambda a, b: (4 * a + b, 4 * a + b >= 2**32)),
    ("s_lshl_b32 s16, s12, s14", lambda a, b: (a << b % 32, (a << b % 32) % 2**32 != 0)),
    ("s_ashr_i32 s16, s12, s14", lambda a, b: (signed(a) >> b % 32, signed(a) >> b % 32 != 0)),
    ("s_bfe_i32 s16, s12, 0x50003", lambda a, b: (signed(a >> 3, 5), a >> 3 & 31 != 0)),
    ("s_andn2_b32 s16, s12, s14", lambda a, b: (a & ~b, a & ~b != 0)),
    (
        "s_mul_hi_i32 s16, s12, s14\n s_bitcmp1_b32 s12, s14",
        lambda a, b: (signed(a) * signed(b) >> 32, a >> b % 32 & 1),
    ),
    ("s_movk_i32 s16, -2\n s_mulk_i32 s16, -3\n s_cmp_gt_u32 s12, s14", lambda a, b: (6, a > b)),
    (
        "s_pack_lh_b32_b16 s16, s12, s14\n s_cmp_le_i32 s12, s14",
        lambda a, b: (a % 2**16 + (b >> 16 << 16), signed(a) <= signed(b)),
    ),
    ("s_bcnt1_i32_b32 s16, s12", lambda a, b: (a.bit_count(), a != 0)),
]


def scalar_case(code, expected, part):
    """Runs once for each of the first eight lanes."""
    lines = [
        f"""v_readlane_b32 s12, v4, {lane}\n v_readlane_b32 s14, v6, {lane}\n {code}
            s_cselect_b32 s17, 1, 0\n v_writelane_b32 v20, s{16 + part}, {lane}"""
        for lane in range(8)
    ]
    return (
        TARGETS,
        "\n".join(lines),
        lambda v: np.r_[each(lambda *x: int(expected(*x)[part]), v.a[:8], v.b[:8]), v.c[8:]],
    )


CASES = VECTOR_CASES + [scalar_case(*case, part) for case in SCALAR_CASES for part in (0, 1)]


def inputs(arch, seed):
    rng = np.random.default_rng(seed)
    lanes = lanes_of(arch)
    words = rng.integers(0, 2**32, (6, lanes), np.uint32)
    edges = [0, 1, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800000, 0x7F000001, 0x00000123, 0x3F800000]
    words = np.where(rng.random(words.shape) < 0.3, rng.choice(edges, words.shape), words).astype(np.uint32)
    reals = (rng.integers(-(2**13), 2**13, (3, lanes)) / 2**10).astype(F32)
    (a, a_high, b, b_high, c, c_high), (x, y, z) = words.astype(object), reals.astype(np.float64)
    hx, hy, hz = reals.astype(F16).astype(np.float64)
    values = SimpleNamespace(
        arch=arch, lane=np.arange(lanes), a=a, b=b, c=c, x=x, y=y, z=z, hx=hx, hy=hy, hz=hz
    )
    values.A, values.B, values.C = wide(a, a_high), wide(b, b_high), wide(c, c_high)
    return np.vstack([words, reals.view(np.uint32)]), values


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("arch", TARGETS)
def test_results(cli, tmp_path, arch, seed):
    cases = [(code, expected) for targets, code, expected in CASES if arch in targets]
    rows, values = inputs(arch, seed)
    settle = "v_nop\n s_wait_idle" if arch == "gfx1250" else "s_nop 4\n s_waitcnt 0"
    advance = f"s_add_u32 s4, s4, {rows[0].nbytes}"
    body = [f"global_load_dword v{4 + row}, v1, s[4:5]\n {advance}" for row in range(ROWS)]
    for code, _ in cases:
        body += [
            settle,
            "v_mov_b32 v20, v8",
            settle,
            code,
            settle,
            "global_store_dword v1, v20, s[4:5]",
            advance,
        ]
    data = np.vstack([rows, np.zeros((len(cases), rows.shape[1]), np.uint32)])
    directives = {"private_segment_fixed_size": 16, "next_free_vgpr": 272}
    report = run(cli, tmp_path, arch, "\n".join(body), data=data, directives=directives)
    assert report["findings"] == []
    wrong = {}
    for (code, expected), row in zip(cases, report["output"].reshape(data.shape)[ROWS:], strict=True):
        with np.errstate(all="ignore"):
            wanted = [int(value) % 2**32 for value in expected(values)]
        for lane in np.flatnonzero(row != wanted)[:1]:
            wrong[code] = f"lane {lane}: {row[lane]:#x}, not {wanted[lane]:#x}"
    assert wrong == {}


def test_f32_denormals_follow_the_descriptor(cli, tmp_path):
    body = "v_add_f32 v3, v0, v0\n global_store_dword v1, v3, s[4:5]"
    for mode, factor in ((0, 0), (3, 2)):
        report = run(cli, tmp_path, "gfx950", body, directives={"float_denorm_mode_32": mode})
        np.testing.assert_array_equal(report["output"][:64], factor * np.arange(64))


@pytest.mark.parametrize(("pad", "row_bytes"), [(0, 16), (1 << 20 | 1 << 22 | 1 << 25, 24)])
def test_a_tensor_tile_is_padded_and_filled_with_zeros(cli, tmp_path, pad, row_bytes):
    """A tile of 8 x 3 x 2 halves at the edge of a tensor of 6 x 2 x 2, then the LDS stored as one row."""

    def group(first, *words):
        return "".join(f"s_mov_b32 s{first + i}, {word}\n" for i, word in enumerate(words))

    body = "v_mov_b32 v3, -1\n ds_store_2addr_b32 v1, v3, v3 offset1:32\n s_wait_dscnt 0\n"
    body += group(12, 1, 0, "s4") + "s_or_b32 s15, s5, 0x80000000\n"
    body += group(16, 1 << 16 | pad, 6 << 16, 2 << 16, 8 << 16, 3 | 2 << 16, 10, 100 << 16, 0) + group(
        24, 2, 0, 0, 0
    )
    body += "tensor_load_to_lds s[12:15], s[16:23], s[24:27], s[24:27]\n s_add_co_u32 s14, s4, 1024\n"
    body += group(16, 0, 256 << 16, 0, 256 << 16, 0) + "tensor_store_from_lds s[12:15], s[16:23]"
    data = np.arange(1, 2049, dtype=np.uint16)
    report = run(cli, tmp_path, "gfx1250", body, data=data)
    assert report["findings"] == []
    expected = np.full((2, 3, row_bytes // 2), 0xFFFF)
    expected[:, :, :8] = 0
    expected[:, :2, :6] = data[:200].reshape(2, 10, 10)[:, :2, :6]
    np.testing.assert_array_equal(report["output"].view(np.uint16)[512:][: expected.size], expected.ravel())


@pytest.mark.parametrize(
    ("load", "width", "rows"),
    [
        ("global_load_tr8_b64 v[4:5], v2, s[4:5]", 8, range(32)),
        ("ds_load_tr4_b64 v[4:5], v2", 4, [*range(8), *range(16, 24), *range(8, 16), *range(24, 32)]),
        (
            "ds_load_tr6_b96 v[4:6], v2",
            6,
            [8 * n + 4 * half + i for half in (0, 1) for n in range(4) for i in range(4)],
        ),
    ],
)
def test_narrow_transposes_of_gfx1250(cli, tmp_path, load, width, rows):
    """In the order of `rows`, the lanes' elements form squares, each of which is transposed."""
    body = f"""
        global_load_b128 v[4:7], v2, s[4:5]
        s_wait_loadcnt 0
        ds_store_b128 v2, v[4:7]
        {load}
        s_wait_loadcnt_dscnt 0
        global_store_b128 v2, v[4:7], s[4:5]
    """
    data = np.random.default_rng(0).integers(0, 256, 512, np.uint8)
    edge = 8 if width == 8 else 16

    def elements(array):
        return np.unpackbits(array.view(np.uint8), bitorder="little").reshape(32, -1)[:, : edge * width]

    expected = elements(data)[list(rows)].reshape(-1, edge, edge, width).swapaxes(1, 2).reshape(32, -1)
    np.testing.assert_array_equal(
        elements(run(cli, tmp_path, "gfx1250", body, data=data)["output"]), expected
    )


def test_preloaded_arguments_and_calls(cli, tmp_path):
    body = """
        s_endpgm
        .org k + 256
        s_getpc_b64 s[12:13]
        s_add_u32 s12, s12, double@rel32@lo + 4
        s_addc_u32 s13, s13, double@rel32@hi + 12
        s_swappc_b64 s[14:15], s[12:13]
        s_store_dword s4, s[2:3], 0
        s_endpgm
        double:
        s_lshl_b32 s4, s4, 1
        s_setpc_b64 s[14:15]
    """
    directives = {"user_sgpr_kernarg_preload_length": 3, "kernarg_size": 12}
    report = run(
        cli, tmp_path, "gfx942", body, directives=directives, arguments=[{"buffer": "data"}, {"u32": 21}]
    )
    assert (report["findings"], report["output"][0]) == ([], 42)
