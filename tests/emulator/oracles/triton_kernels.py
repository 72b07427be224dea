"""Small GEMMs that Triton compiles to AMD code objects, with no GPU or ROCm.

Each computes C[M, N] = A[M, K] @ B[K, N] on dense, row-major operands. Gluon's interface is experimental,
so Triton's version is pinned.
"""

from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource


@triton.jit
def plain(
    a,
    b,
    c,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    B_K_MAJOR: tl.constexpr,
    MASKED: tl.constexpr,
    SUM: tl.constexpr,
    PRECISION: tl.constexpr,
):
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    acc = tl.zeros((BM, BN), SUM)
    for step in range(tl.cdiv(K, BK)):
        k = step * BK + tl.arange(0, BK)
        pa = a + (m * K + k[None, :])
        pb = b + (n * K + k[:, None] if B_K_MAJOR else k[:, None] * N + n)
        if MASKED:
            x = tl.load(pa, (m < M) & (k[None, :] < K), 0.0)
            y = tl.load(pb, (n < N) & (k[:, None] < K), 0.0)
        else:
            x, y = tl.load(pa), tl.load(pb)
        acc = tl.dot(x, y, acc, input_precision=PRECISION, out_dtype=SUM)
    tl.store(c + (m * N + n), acc.to(c.dtype.element_ty), (m < M) & (n < N) if MASKED else None)


@triton.jit
def scaled(
    a,
    b,
    c,
    sa,
    sb,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FA: tl.constexpr,
    FB: tl.constexpr,
):
    PA: tl.constexpr = 2 if FA == "e2m1" else 1  # elements per byte
    PB: tl.constexpr = 2 if FB == "e2m1" else 1
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(K // BK):
        ka = step * (BK // PA) + tl.arange(0, BK // PA)
        kb = step * (BK // PB) + tl.arange(0, BK // PB)
        ks = step * (BK // 32) + tl.arange(0, BK // 32)
        x = tl.load(a + (m[:, None] * (K // BK * (BK // PA)) + ka[None, :]))
        y = tl.load(b + (n[None, :] * (K // BK * (BK // PB)) + kb[:, None]))
        sx = tl.load(sa + (m[:, None] * (K // BK * (BK // 32)) + ks[None, :]))
        sy = tl.load(sb + (n[:, None] * (K // BK * (BK // 32)) + ks[None, :]))
        acc = tl.dot_scaled(x, sx, FA, y, sy, FB, acc)
    tl.store(c + (m[:, None] * N + n[None, :]), acc.to(c.dtype.element_ty))


@gluon.jit
def wmma(
    a,
    b,
    c,
    M,
    N,
    K,
    BM: gl.constexpr,
    BN: gl.constexpr,
    BK: gl.constexpr,
    MMA_K: gl.constexpr,
    TDM: gl.constexpr,
):
    """gfx1250 only; B is [K][N]. With TDM, two LDS buffers, and edges rely on its zero fill."""
    MMA: gl.constexpr = gl.amd.AMDWMMALayout(3, True, [2, 2], [16, 16, MMA_K])
    OA: gl.constexpr = gl.DotOperandLayout(0, MMA, 8)
    OB: gl.constexpr = gl.DotOperandLayout(1, MMA, 8)
    m0, n0 = gl.program_id(0) * BM, gl.program_id(1) * BN
    acc = gl.zeros((BM, BN), gl.float32, MMA)
    steps = gl.cdiv(K, BK)
    if TDM:
        LA: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[BK, 16]], [BM, BK], [1, 0])
        LB: gl.constexpr = gl.PaddedSharedLayout.with_identity_for([[BN, 16]], [BK, BN], [1, 0])
        da = gl.amd.gfx1250.tdm.make_tensor_descriptor(a, (M, K), (K, 1), (BM, BK), LA)
        db = gl.amd.gfx1250.tdm.make_tensor_descriptor(b, (K, N), (N, 1), (BK, BN), LB)
        sa = gl.allocate_shared_memory(da.dtype, [2, BM, BK], LA)
        sb = gl.allocate_shared_memory(db.dtype, [2, BK, BN], LB)
        gl.amd.gfx1250.tdm.async_load(da, [m0, 0], sa.index(0))
        gl.amd.gfx1250.tdm.async_load(db, [0, n0], sb.index(0))
        for step in range(steps):
            if step + 1 < steps:
                gl.amd.gfx1250.tdm.async_load(da, [m0, (step + 1) * BK], sa.index((step + 1) % 2))
                gl.amd.gfx1250.tdm.async_load(db, [(step + 1) * BK, n0], sb.index((step + 1) % 2))
                gl.amd.gfx1250.tdm.async_wait(2)
            else:
                gl.amd.gfx1250.tdm.async_wait(0)
            gl.thread_barrier()  # every wave's share of the tile has landed
            acc = gl.amd.gfx1250.wmma(sa.index(step % 2).load(OA), sb.index(step % 2).load(OB), acc)
            gl.thread_barrier()  # every wave has read it
    else:
        ROWS: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
        R: gl.constexpr = gl.SliceLayout(1, ROWS)
        C: gl.constexpr = gl.SliceLayout(0, ROWS)
        ia = (m0 + gl.arange(0, BM, R))[:, None] * K + gl.arange(0, BK, C)[None, :]
        ib = gl.arange(0, BK, R)[:, None] * N + (n0 + gl.arange(0, BN, C))[None, :]
        for step in range(steps):
            x = gl.amd.gfx1250.buffer_load(a, ia + step * BK)
            y = gl.amd.gfx1250.buffer_load(b, ib + step * BK * N)
            acc = gl.amd.gfx1250.wmma(gl.convert_layout(x, OA), gl.convert_layout(y, OB), acc)
    m = m0 + gl.arange(0, BM, gl.SliceLayout(1, MMA))[:, None]
    n = n0 + gl.arange(0, BN, gl.SliceLayout(0, MMA))[None, :]
    gl.store(c + (m * N + n), acc.to(c.dtype.element_ty), (m < M) & (n < N))


# Element format -> Triton pointee type.
TYPES = {
    "bf16": "bf16",
    "f16": "fp16",
    "f32": "fp32",
    "e4m3": "fp8e4nv",
    "e5m2": "fp8e5",
    "e4m3fnuz": "fp8e4b8",
    "e2m1": "u8",
    "e8m0": "u8",
    "f64": "fp64",
    "xf32": "fp32",
    "i8": "i8",
    "i32": "i32",
    "e5m2fnuz": "fp8e5b16",
}


@dataclass(frozen=True)
class Case:
    arch: str
    label: str
    kernel: Any
    a: str
    b: str
    tile: tuple[int, int, int]
    c: str = "f32"
    waves: int = 4
    mfma: int = 16  # MFMA M = N; unused with WMMA
    b_k_major: bool = True
    masked: bool = False
    async_lds: bool = False  # direct-to-LDS loads on gfx950, TDM on gfx1250

    @property
    def name(self) -> str:
        return f"{self.arch}_{self.label}"

    @property
    def lanes(self) -> int:
        return 64 if self.arch.startswith("gfx9") else 32


def cases() -> list[Case]:
    """`edges` has ragged tiles, `nmajor` transposing loads, `tdm_big` more than 256 VGPRs."""
    out: list[Case] = []
    # Triton 3.6 lowers tl.dot on gfx1250 to plain FMAs, so that target uses the Gluon kernel.
    for arch, f8 in (("gfx942", "e4m3fnuz"), ("gfx950", "e4m3")):
        out += [
            Case(arch, "bf16", plain, "bf16", "bf16", (64, 64, 64)),
            Case(arch, "bf16_nmajor", plain, "bf16", "bf16", (64, 64, 64), b_k_major=False),
            Case(arch, "bf16_edges", plain, "bf16", "bf16", (64, 64, 64), c="bf16", masked=True),
            Case(arch, "bf16_big", plain, "bf16", "bf16", (256, 256, 64), c="bf16", waves=8),
            Case(arch, "f16", plain, "f16", "f16", (64, 64, 64), c="f16", mfma=32),
            Case(arch, "fp8", plain, f8, f8, (64, 64, 128)),
            Case(arch, "fp8_nmajor", plain, f8, f8, (64, 64, 128), b_k_major=False),
        ]
    for arch in ("gfx950", "gfx1250"):
        out += [
            Case(arch, "mxfp8", scaled, "e4m3", "e5m2", (64, 64, 256)),
            Case(arch, "mxfp4", scaled, "e2m1", "e2m1", (64, 64, 256)),
            Case(arch, "mxfp8_mxfp4", scaled, "e4m3", "e2m1", (64, 64, 256)),
        ]
    return [
        *out,
        Case("gfx950", "bf16_lds", plain, "bf16", "bf16", (64, 64, 64), async_lds=True),
        Case("gfx950", "bf16_edges_lds", plain, "bf16", "bf16", (64, 64, 64), masked=True, async_lds=True),
        Case("gfx950", "mxfp8_mxfp4_32", scaled, "e4m3", "e2m1", (64, 64, 256), mfma=32),
        Case("gfx950", "mxfp4_lds", scaled, "e2m1", "e2m1", (128, 128, 256), async_lds=True),
        Case("gfx1250", "bf16", wmma, "bf16", "bf16", (64, 64, 64), b_k_major=False),
        Case("gfx1250", "f16", wmma, "f16", "f16", (64, 64, 64), c="f16", b_k_major=False),
        *(
            Case("gfx1250", label, wmma, fmt, fmt, tile, c=c, b_k_major=False, masked=True, async_lds=True)
            for label, fmt, tile, c in (
                ("bf16_tdm", "bf16", (64, 64, 64), "f32"),
                ("fp8_tdm", "e4m3", (64, 64, 128), "f32"),
                ("bf16_tdm_big", "bf16", (256, 256, 64), "bf16"),
            )
        ),
    ]


def other_types() -> list[Case]:
    """Lane layouts that the kernels above do not use."""
    return [
        Case("gfx942", "f64", plain, "f64", "f64", (32, 32, 16), c="f64"),
        Case("gfx942", "f32_32", plain, "f32", "f32", (64, 64, 16), mfma=32),
        Case("gfx942", "xf32", plain, "xf32", "xf32", (32, 32, 32)),
        Case("gfx942", "i8_32", plain, "i8", "i8", (64, 64, 64), c="i32", mfma=32),
        Case("gfx942", "bf8_32", plain, "e5m2fnuz", "e5m2fnuz", (64, 64, 64), mfma=32),
        Case("gfx942", "f16_blocks", plain, "f16", "f16", (4, 64, 64), waves=1, mfma=0),
        Case("gfx950", "f32", plain, "f32", "f32", (32, 32, 16)),
        Case("gfx950", "i8", plain, "i8", "i8", (64, 64, 128), c="i32"),
    ]


def other_families() -> list[Case]:
    """On RDNA, f32 and f64 take no matrix instruction."""
    out: list[Case] = []
    for arch in ("gfx90a", "gfx1100", "gfx1201"):
        out += [
            Case(arch, "bf16", plain, "bf16", "bf16", (64, 64, 64)),
            Case(arch, "bf16_nmajor", plain, "bf16", "bf16", (64, 64, 64), b_k_major=False),
            Case(arch, "bf16_edges", plain, "bf16", "bf16", (64, 64, 64), c="bf16", masked=True),
            Case(arch, "f16_big", plain, "f16", "f16", (128, 128, 32), c="f16", waves=8),
            Case(arch, "f16_edges", plain, "f16", "f16", (64, 64, 64), c="f16", mfma=32, masked=True),
            Case(arch, "i8", plain, "i8", "i8", (64, 64, 64), c="i32"),
            Case(arch, "f32", plain, "f32", "f32", (32, 32, 16)),
            Case(arch, "f64", plain, "f64", "f64", (32, 32, 16), c="f64"),
        ]
    return [
        *out,
        Case("gfx90a", "f16_blocks", plain, "f16", "f16", (4, 64, 64), waves=1, mfma=0),
        Case("gfx1102", "f16", plain, "f16", "f16", (64, 64, 64), b_k_major=False),
        Case("gfx1151", "f16", plain, "f16", "f16", (64, 64, 64), b_k_major=False),
        Case("gfx1200", "fp8", plain, "e4m3", "e4m3", (64, 64, 64)),
        Case("gfx1201", "bf8_nmajor", plain, "e5m2", "e5m2", (64, 64, 64), b_k_major=False),
    ]


def compile_case(case: Case) -> Any:
    """Its arguments are a, b, c, the scales if it has any, M, N, K and two null pointers."""
    bm, bn, bk = case.tile
    pointers = {"a": case.a, "b": case.b, "c": case.c}
    consts: dict[str, object] = {"BM": bm, "BN": bn, "BK": bk}
    if case.kernel is plain:
        consts |= {"B_K_MAJOR": case.b_k_major, "MASKED": case.masked}
        consts |= {"SUM": {"f64": tl.float64, "i8": tl.int32}.get(case.a, tl.float32)}
        consts |= {"PRECISION": "tf32" if case.a == "xf32" else "ieee"}
    if case.kernel is wmma:
        consts |= {"MMA_K": 64 if case.a == "e4m3" else 32, "TDM": case.async_lds}
    if case.kernel is scaled:
        consts |= {"FA": case.a, "FB": case.b}
        pointers |= {"sa": "e8m0", "sb": "e8m0"}
    args = {name: "*" + TYPES[fmt] for name, fmt in pointers.items()} | dict.fromkeys("MNK", "i32")
    # 16-byte alignment gives wide loads; a 32-bit pointer range gives buffer instructions.
    attrs = {
        (i,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * (name in pointers)
        for i, name in enumerate(args)
    }
    source = (GluonASTSource if case.kernel is wmma else ASTSource)(
        case.kernel, args | dict.fromkeys(consts, "constexpr"), consts, attrs
    )
    # A knob is also an environment variable, which later tests would inherit.
    with triton.knobs.compilation.scope(), triton.knobs.amd.scope():
        triton.knobs.compilation.always_compile = True
        triton.knobs.compilation.disable_line_info = True
        triton.knobs.amd.use_async_copy = case.async_lds
        return triton.compile(
            source,
            GPUTarget("hip", case.arch, case.lanes),
            {
                "num_warps": case.waves,
                "num_stages": 2,
                "matrix_instr_nonkdim": case.mfma if case.lanes == 64 else 0,
            },
        )
