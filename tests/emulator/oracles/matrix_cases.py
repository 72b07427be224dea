"""Every matrix instruction as a call of its clang builtin, and the lane layouts of AMD's ISA guides."""

import itertools
import re
from dataclasses import dataclass, replace

import numpy as np
from emulator.oracles.harness import bits_of

F8F6F4 = ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"]
SCALE_FORMATS = ["e8m0", "e5m3", "e4m3"]


@dataclass(frozen=True)
class Case:
    arch: str
    builtin: str
    arguments: str  # in terms of a, b, c, index, sa and sb
    a: str
    b: str
    c: str
    d: str
    blocks: int = 1
    variant: str = ""
    a_blocks: tuple = ()  # the block of A that each block uses; empty: its own
    b_lanes: tuple = ()  # the lane of B that each lane uses
    index_set: int = 0
    scale_block: int = 0
    scale_format: str = "e8m0"
    scale_places: tuple = (0, 0)  # for A and B: the byte on gfx950, the half of the wave on gfx1250
    product_sign: int = 1
    c_function: object = np.positive
    wave64: bool = False  # on RDNA

    @property
    def name(self):
        return "_".join(filter(None, [self.arch, self.builtin, self.variant]))

    @property
    def shape(self):
        return tuple(map(int, re.search(r"(\d+)x(\d+)x(\d+)", self.builtin).groups()))

    @property
    def lanes(self):
        return 64 if self.arch.startswith("gfx9") or self.wave64 else 32

    @property
    def sparse(self):
        return self.builtin.startswith("s")


def swapped_groups(lane):
    """In gfx12's waves of 64, the four groups of 16 lanes come in the order 0, 2, 1, 3."""
    return lane // 32 + lane // 16 % 2 * 2


def factor_layout(case, side):
    """The block, row (of B: column) and k of each [lane][item]. A sparse A counts its kept elements."""
    m, n, k = case.shape
    bits = bits_of(getattr(case, side))
    rows = m if side == "a" else n
    depth = k // 2 if case.sparse and side == "a" else k
    if case.arch == "gfx1100":
        lane, item = np.indices((case.lanes, depth))
        return 0 * lane, lane % 16, item
    lane, item = np.indices((case.lanes, case.blocks * rows * depth // case.lanes))
    if case.arch == "gfx1201":
        run = min(item.shape[1], (2 if case.sparse and side == "b" else 1) * 64 // bits)
        group = swapped_groups(lane) if case.wave64 and bits < 16 else lane // 16
        return 0 * lane, lane % 16, item % run + run * (group + case.lanes // 16 * (item // run))
    if case.lanes == 64:
        group, groups, items = lane // (rows * case.blocks), 64 // (rows * case.blocks), item.shape[1]
        split = (bits == 8 and items == 32) or (bits == 16 and items == 16)  # eight registers are two halves
        run = items // 2 if split else items
        return lane // rows % case.blocks, lane % rows, item % run + run * (group + groups * (item // run))
    if case.sparse:
        run = 8 if side == "a" else 16
    else:
        run = {32: 2, 16: 8, 8: 16 if "f8f6f4" in case.builtin else 8, 6: 32, 4: 32}[bits]
    half, item = np.divmod(item, depth // 2)
    return 0 * lane, lane % 16 + 16 * half, item % run + run * (lane // 16 + 2 * (item // run))


def result_layout(case):
    """The block, row and column of each [lane][item] of C and D."""
    m, n, _ = case.shape
    lane, item = np.indices((case.lanes, case.blocks * m * n // case.lanes))
    if case.arch == "gfx1100":
        return 0 * lane, lane // 16 + case.lanes // 16 * item, lane % 16
    if case.wave64:
        return 0 * lane, item + 4 * swapped_groups(lane), lane % 16
    if case.lanes == 32:
        return 0 * lane, item % 8 + 8 * (lane // 16) + 16 * (item // 8), lane % 16
    if case.d == "f64":
        return lane % 16 // n, lane // 16 + 4 * item, lane % n
    if m == 4:
        return lane // 4, item, lane % 4
    block, item = np.divmod(item, m * n // 64)
    return block, item % 4 + 4 * (lane // n) + 256 // n * (item // 4), lane % n


def eight_bit_pairs(arch):
    suffix = "fnuz" if arch == "gfx942" else ""
    formats = {"fp8": "e4m3" + suffix, "bf8": "e5m2" + suffix}
    return [(f"{x}_{y}", formats[x], formats[y]) for x, y in itertools.product(formats, repeat=2)]


def mfma(arch, name, a, b=None, blocks=1):
    result = name.replace("scale_", "").split("_")[1]
    arguments = "a, b, c, index, 0, 0" if name.startswith("s") else "a, b, c, 0, 0, 0"
    return Case(arch, name, arguments, a, b or a, result, result, blocks)


def common_mfma_cases(arch):
    yield mfma(arch, "mfma_f64_16x16x4f64", "f64")
    yield mfma(arch, "mfma_f64_4x4x4f64", "f64", blocks=4)
    for edge, blocks in (("32x32", 2), ("16x16", 4), ("4x4", 16)):
        yield mfma(arch, f"mfma_f32_{edge}x1f32", "f32", blocks=blocks)
        yield mfma(arch, f"mfma_f32_{edge}x4f16", "f16", blocks=blocks)
        yield mfma(arch, f"mfma_f32_{edge}x4bf16_1k", "bf16", blocks=blocks)
        yield mfma(arch, f"mfma_i32_{edge}x4i8", "i8", blocks=blocks)
    for edge, k in (("32x32", 2), ("16x16", 4)):
        yield mfma(arch, f"mfma_f32_{edge}x{k}f32", "f32")
        yield mfma(arch, f"mfma_f32_{edge}x{4 * k}f16", "f16")
        yield mfma(arch, f"mfma_f32_{edge}x{4 * k}bf16_1k", "bf16")
        yield mfma(arch, f"mfma_i32_{edge}x{8 * k}_i8", "i8")
        for pair, a, b in eight_bit_pairs(arch):
            yield mfma(arch, f"mfma_f32_{edge}x{8 * k}_{pair}", a, b)
        yield from sparse_mfma_cases(arch, edge, 8 * k)


def sparse_mfma_cases(arch, edge, k):
    for fmt in ("f16", "bf16"):
        yield mfma(arch, f"smfmac_f32_{edge}x{k}_{fmt}", fmt)
    yield mfma(arch, f"smfmac_i32_{edge}x{2 * k}_i8", "i8")
    for pair, a, b in eight_bit_pairs(arch):
        yield mfma(arch, f"smfmac_f32_{edge}x{2 * k}_{pair}", a, b)


def gfx942_cases():
    yield from common_mfma_cases("gfx942")
    yield mfma("gfx942", "mfma_f32_16x16x8_xf32", "xf32")
    yield mfma("gfx942", "mfma_f32_32x32x4_xf32", "xf32")

    four_blocks = mfma("gfx942", "mfma_f32_16x16x4f16", "f16", blocks=4)
    yield replace(four_blocks, variant="all_from_2", arguments="a, b, c, 2, 2, 0", a_blocks=(2, 2, 2, 2))
    yield replace(four_blocks, variant="pairs_from_1", arguments="a, b, c, 1, 1, 0", a_blocks=(1, 1, 3, 3))
    lane = np.arange(64)
    patterns = [lane % 32, lane % 32 + 32, (lane + 16) % 64, *(lane % 16 + 16 * n for n in range(4))]
    for blgp, lanes in enumerate(patterns, 1):
        yield replace(
            four_blocks, variant=f"blgp{blgp}", arguments=f"a, b, c, 0, 0, {blgp}", b_lanes=tuple(lanes)
        )
    doubles = mfma("gfx942", "mfma_f64_16x16x4f64", "f64")
    yield replace(
        doubles, variant="neg_a_c", arguments="a, b, c, 0, 0, 5", product_sign=-1, c_function=np.negative
    )
    yield replace(
        doubles, variant="ones", arguments="a, b, Vector<double, 4>(1.0), 0, 0, 0", c_function=np.ones_like
    )
    sparse = mfma("gfx942", "smfmac_f32_16x16x32_f16", "f16")
    yield replace(sparse, variant="set3", arguments="a, b, c, index, 0, 3", index_set=3)
    yield replace(sparse, variant="cbsz_keeps_set0", arguments="a, b, c, index, 1, 3")


def gfx950_cases():
    yield from (case for case in common_mfma_cases("gfx950") if "8_" in case.builtin or "f64" in case.builtin)
    for edge, k in (("32x32", 16), ("16x16", 32)):
        for fmt in ("f16", "bf16"):
            yield mfma("gfx950", f"mfma_f32_{edge}x{k}_{fmt}", fmt)
        yield mfma("gfx950", f"mfma_i32_{edge}x{2 * k}_i8", "i8")
        yield from sparse_mfma_cases("gfx950", edge, 2 * k)
        for x, y in ((0, 1), (2, 3), (4, 4), (0, 4), (3, 0)):
            case = mfma("gfx950", f"mfma_scale_f32_{edge}x{4 * k}_f8f6f4", F8F6F4[x], F8F6F4[y])
            yield replace(case, variant=f"{x}{y}_unscaled", arguments=f"a, b, c, {x}, {y}, 0, 0, 0, 0")
            yield replace(
                case,
                variant=f"{x}{y}",
                arguments=f"a, b, c, {x}, {y}, {x % 4}, sa, {y % 4}, sb",
                scale_block=32,
                scale_places=(x % 4, y % 4),
            )
    sparse = mfma("gfx950", "smfmac_f32_16x16x64_bf16", "bf16")
    yield replace(sparse, variant="set1", arguments="a, b, c, index, 0, 1", index_set=1)


def wmma(name, arguments, a, b=None, **fields):
    result = re.search(r"_([a-z\d]+)_\d+x", name)[1]
    c, d = ("f32", "f32" if name.startswith("s") else "bf16") if result == "bf16f32" else (result, result)
    return Case("gfx1250", name, arguments, a, b or a, c, d, **fields)


def scaled_wmma_cases(family, block):
    for x, y, scale, rows in (
        (0, 1, 0, (0, 1)),
        (2, 4, 0, (1, 0)),
        (3, 0, 0, (1, 1)),
        (4, 4, 1, (0, 0)),
        (4, 4, 2, (0, 1)),
    ):
        scales = f"{rows[0]}, {scale}, sa, {rows[1]}, {scale}, sb, 0, 0"
        fields = {"scale_block": block, "scale_format": SCALE_FORMATS[scale], "scale_places": rows}
        yield wmma(
            f"{family}_f32_16x16x128_f8f6f4",
            f"{x}, a, {y}, b, 0, c, {scales}",
            F8F6F4[x],
            F8F6F4[y],
            variant=f"{x}{y}{scale}",
            **fields,
        )
        if x == 4:
            yield wmma(
                f"{family}_f32_32x16x128_f4", f"a, b, 0, c, {scales}", "e2m1", variant=str(scale), **fields
            )


def gfx1250_cases():
    dense = "0, a, 0, b, 0, c, 0, 0"
    yield wmma("wmma_f32_16x16x4_f32", dense, "f32")
    for result, fmt in (
        ("f32", "f16"),
        ("f32", "bf16"),
        ("f16", "f16"),
        ("bf16", "bf16"),
        ("bf16f32", "bf16"),
    ):
        yield wmma(f"wmma_{result}_16x16x32_{fmt}", dense, fmt)
        yield wmma(f"swmmac_{result}_16x16x64_{fmt}", "0, a, 0, b, c, index, 0, 0", fmt)
    yield wmma(
        "wmma_f32_16x16x32_bf16",
        "0, a, 0, b, 3, c, 0, 0",
        "bf16",
        variant="neg_abs",
        c_function=lambda c: -abs(c),
    )
    for result, (pair, a, b) in itertools.product(("f32", "f16"), eight_bit_pairs("gfx1250")):
        for k in (64, 128):
            yield wmma(f"wmma_{result}_16x16x{k}_{pair}", "a, b, 0, c, 0, 0", a, b)
        yield wmma(f"swmmac_{result}_16x16x128_{pair}", "a, b, c, index, 0, 0", a, b)
    yield wmma("wmma_i32_16x16x64_iu8", "1, a, 0, b, c, 0, 0", "i8", "u8")
    yield wmma("swmmac_i32_16x16x128_iu8", "0, a, 1, b, c, index, 0, 0", "u8", "i8")
    for x, y in ((0, 4), (2, 1), (4, 3)):
        yield wmma(
            "wmma_f32_16x16x128_f8f6f4", f"{x}, a, {y}, b, 0, c", F8F6F4[x], F8F6F4[y], variant=f"{x}{y}"
        )
    yield wmma("wmma_f32_32x16x128_f4", "a, b, 0, c", "e2m1")
    yield from scaled_wmma_cases("wmma_scale", 32)
    yield from scaled_wmma_cases("wmma_scale16", 16)


def gfx90a_cases():
    yield from (
        case for case in common_mfma_cases("gfx90a") if not re.search(r"^s|_(i8|fp8|bf8)$", case.builtin)
    )
    for edge, blocks in (("32x32", 2), ("16x16", 4), ("4x4", 16)):
        yield mfma("gfx90a", f"mfma_f32_{edge}x2bf16", "bf16", blocks=blocks)
    for edge, k in (("32x32", 4), ("16x16", 8)):
        yield mfma("gfx90a", f"mfma_f32_{edge}x{k}bf16", "bf16")
        yield mfma("gfx90a", f"mfma_i32_{edge}x{2 * k}i8", "i8")


def rdna_cases(lanes):
    def case(arch, name, arguments, a, b=None):
        suffix = "_gfx12" if arch == "gfx1201" and name.startswith("w") else ""
        return replace(wmma(f"{name}_w{lanes}{suffix}", arguments, a, b), arch=arch, wave64=lanes == 64)

    for arch in ("gfx1100", "gfx1201"):
        for fmt in ("f16", "bf16"):
            yield case(arch, f"wmma_f32_16x16x16_{fmt}", "a, b, c", fmt)
        yield case(arch, "wmma_i32_16x16x16_iu8", "1, a, 0, b, c, 0", "i8", "u8")
        if arch == "gfx1100" or lanes == 32:
            yield case(arch, "wmma_i32_16x16x16_iu4", "0, a, 1, b, c, 0", "u4", "i4")
    for fmt in ("f16", "bf16"):
        yield case("gfx1201", f"wmma_{fmt}_16x16x16_{fmt}", "a, b, c", fmt)
        yield case("gfx1201", f"swmmac_f32_16x16x32_{fmt}", "a, b, c, index", fmt)
    for pair, a, b in eight_bit_pairs("gfx1201"):
        yield case("gfx1201", f"wmma_f32_16x16x16_{pair}", "a, b, c", a, b)
        yield case("gfx1201", f"swmmac_f32_16x16x32_{pair}", "a, b, c, index", a, b)
    yield case("gfx1201", "wmma_i32_16x16x32_iu4", "1, a, 0, b, c, 0", "i4", "u4")
    yield case("gfx1201", "swmmac_i32_16x16x32_iu8", "0, a, 1, b, c, index, 0", "u8", "i8")
    yield case("gfx1201", "swmmac_i32_16x16x64_iu4", "1, a, 1, b, c, index, 0", "i4")


CASES = [
    *gfx90a_cases(),
    *gfx942_cases(),
    *gfx950_cases(),
    *rdna_cases(32),
    *rdna_cases(64),
    *gfx1250_cases(),
]
