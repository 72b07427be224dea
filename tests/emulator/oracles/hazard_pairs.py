"""Pairs of instructions in LLVM's machine IR, with and without a hazard between them."""

from dataclasses import dataclass

IMPLICIT = "implicit $mode, implicit $exec"
DESCRIPTOR = "$sgpr8_sgpr9_sgpr10_sgpr11"

# Where the first matrix instruction of a pair keeps its operands. OTHER and up are nobody's.
D, A, B, C, OTHER = 0, 32, 48, 64, 96


def is_cdna(arch):
    return arch.startswith("gfx9")


def v(first, count=1):
    return "$" + "_".join(f"vgpr{number}" for number in range(first, first + count))


@dataclass(frozen=True)
class Matrix:
    opcode: str
    sizes: tuple[int, int, int]  # registers of D, A and B
    sources: str

    @property
    def sparse(self):
        return self.opcode.startswith("V_S")

    def __call__(self, d=OTHER, a=OTHER + 32, b=OTHER + 48, c=None, index=OTHER + 64):
        nd, na, nb = self.sizes
        c = d if c is None or self.sparse else c
        sources = self.sources.format(a=v(a, na), b=v(b, nb), c=v(c, nd), index=v(index))
        return f"{v(d, nd)} = {self.opcode} {sources}, {IMPLICIT}"


def mfma(name, *sizes, modifiers="0, 0, 0"):
    return Matrix(f"V_MFMA_{name}_vgprcd_e64", sizes, "{a}, {b}, {c}, " + modifiers)


def smfmac(name, *sizes):
    return Matrix(f"V_SMFMAC_{name}_e64", sizes, "{a}, {b}, {index}, 0, 0, {c}")


def wmma(name, sizes, sources):
    return Matrix(f"V_WMMA_{name}_w32_threeaddr", sizes, sources)


WAVE64 = [
    mfma("F32_4X4X4F16", 4, 2, 2),
    mfma("F32_16X16X16F16", 4, 2, 2),
    mfma("F32_32X32X8F16", 16, 2, 2),
    mfma("F32_32X32X4F16", 32, 2, 2),
    mfma("I32_16X16X32I8", 4, 2, 2),
    mfma("F32_4X4X1F32", 4, 1, 1),
    mfma("F32_16X16X4F32", 4, 1, 1),
    mfma("F32_32X32X2F32", 16, 1, 1),
    mfma("F64_4X4X4F64", 2, 2, 2),
    mfma("F64_16X16X4F64", 8, 2, 2),
    smfmac("F32_16X16X32_F16", 4, 2, 4),
]
RDNA_SOURCES = "8, {a}, 8, {b}, 8, {c}, 0, 0"
GFX11 = [
    Matrix("V_WMMA_F32_16X16X16_F16_threeaddr_w32", (8, 8, 8), RDNA_SOURCES),
    Matrix("V_WMMA_BF16_16X16X16_BF16_threeaddr_w32", (8, 8, 8), RDNA_SOURCES + ", 0, 0"),
    Matrix("V_WMMA_I32_16X16X16_IU8_threeaddr_w32", (8, 4, 4), RDNA_SOURCES + ", 0"),
]
MATRIX = {
    "gfx90a": [
        *(each for each in WAVE64 if not each.sparse and "I8" not in each.opcode),
        mfma("F32_16X16X16BF16_1K", 4, 2, 2),
        mfma("F32_32X32X4BF16", 16, 1, 1),
        mfma("I32_16X16X16I8", 4, 1, 1),
    ],
    "gfx1100": GFX11,
    "gfx1151": GFX11,
    "gfx1201": [
        wmma("F32_16X16X16_F16", (8, 4, 4), RDNA_SOURCES),
        wmma("F32_16X16X16_FP8_FP8", (8, 2, 2), "{a}, {b}, 8, {c}, 0, 0"),
        Matrix("V_SWMMAC_F32_16X16X32_F16_w32_twoaddr", (8, 4, 8), "8, {a}, 8, {b}, {c}, {index}, 0, 0, 0"),
    ],
    "gfx942": [*WAVE64, mfma("F32_16X16X8XF32", 4, 2, 2)],
    "gfx950": [
        *WAVE64,
        mfma("F32_16X16X32_BF16", 4, 4, 4),
        mfma("F32_16X16X128_F8F6F4_f8_f8", 4, 8, 8, modifiers="0, 0"),
        mfma("F32_16X16X128_F8F6F4_f4_f4", 4, 4, 4, modifiers="4, 4"),
    ],
    "gfx1250": [
        wmma("F32_16X16X32_BF16", (8, 8, 8), "8, {a}, 8, {b}, 8, {c}, 0, 0, 0, 0"),
        wmma("F32_16X16X64_FP8_FP8", (8, 8, 8), "{a}, {b}, 8, {c}, 0, 0, 0, 0"),
        wmma("I32_16X16X64_IU8", (8, 8, 8), "8, {a}, 8, {b}, {c}, 0, 0, 0, 0"),
        wmma("F32_16X16X128_F8F6F4_f8_f8", (8, 16, 16), "{a}, {b}, 8, {c}, 0, 0, 0, 0"),
        wmma("F32_16X16X128_F8F6F4_f4_f4", (8, 8, 8), "{a}, {b}, 8, {c}, 4, 4, 0, 0"),
        wmma("F32_16X16X4_F32", (8, 2, 2), "8, {a}, 8, {b}, 8, {c}, 0, 0, 0, 0"),
        Matrix(
            "V_SWMMAC_F32_16X16X64_BF16_w32_twoaddr",
            (8, 8, 16),
            "8, {a}, 8, {b}, {c}, {index}, 0, 0, 0, 0, 0",
        ),
    ],
}


def move(to, source="0"):
    return f"{v(to)} = V_MOV_B32_e32 {source}, implicit $exec"


def store(arch, data, dwords, offset="0"):
    width = f"X{dwords}" if dwords > 1 else ""
    encoding, offset = ("VBUFFER_", "$sgpr12") if arch.startswith("gfx12") else ("", offset)
    return f"BUFFER_STORE_DWORD{width}_{encoding}OFFSET {v(data, dwords)}, {DESCRIPTOR}, {offset}, 0, 0, 0, implicit $exec"


def after_matrix(arch, first):
    """What might follow `first`, by name."""
    seconds = {
        "valu reads D": move(OTHER, v(D)),
        "valu writes D": move(D),
        "valu writes A": move(A),
        "valu writes B": move(B),
        "valu elsewhere": move(OTHER),
        "store reads D": store(arch, D, 1),
        "lds write reads D": f"DS_WRITE_B32_gfx9 {v(255)}, {v(D)}, 0, 0, implicit $exec",
        "same accumulates": first(d=D),
        "same reads D as A": first(a=D),
        "same reads D as B": first(b=D),
    }
    if not first.sparse:
        seconds["valu writes C"] = move(C)
    for second in MATRIX[arch]:
        if second.sparse:
            seconds[f"{second.opcode} reads D as indices"] = second(index=D)
        seconds[f"{second.opcode} reads D as A"] = second(a=D)
        if is_cdna(arch) and first.sizes[0] > 2 and second.sizes[0] <= 16:
            seconds[f"{second.opcode} has C partly in D"] = second(d=D + 2)
    return {name: (first(d=D, a=A, b=B, c=C), second) for name, second in seconds.items()}


def without_matrix_first(arch):
    first_lane = f"$sgpr12 = V_READFIRSTLANE_B32 {v(255)}, implicit $exec"
    reciprocal = f"{v(0)} = V_RCP_F32_e32 {v(1)}, {IMPLICIT}"
    matrix = MATRIX[arch][1]
    pairs = {
        "valu, matrix reads it as A": (move(A), matrix(a=A)),
        "valu, matrix reads it as C": (move(C), matrix(c=C)),
        "valu, valu": (move(0), move(1, v(0))),
        "valu, store": (move(0), store(arch, 0, 1)),
        "valu, readfirstlane": (move(255), first_lane),
        "valu, readlane": (move(0), f"$sgpr13 = V_READLANE_B32 {v(0)}, 0"),
        "valu, dpp": (move(0), f"{v(1)} = V_MOV_B32_dpp {v(1)}, {v(0)}, 1, 15, 15, 0, implicit $exec"),
        "sgpr from valu, store": (first_lane, store(arch, 0, 1, "$sgpr12")),
        "sgpr from valu, valu": (first_lane, move(0, "$sgpr12")),
        "sgpr from valu, lane select": (first_lane, f"$sgpr13 = V_READLANE_B32 {v(0)}, $sgpr12"),
        "sgpr from valu, salu": (first_lane, "$sgpr13 = S_MOV_B32 $sgpr12"),
        "transcendental, valu": (reciprocal, move(2, v(0))),
        "transcendental, transcendental": (reciprocal, f"{v(2)} = V_RCP_F32_e32 {v(0)}, {IMPLICIT}"),
        "transcendental, valu writes its source": (reciprocal, move(1)),
        "narrow store, valu writes its data": (store(arch, 0, 2), move(1)),
        "wide store, valu writes its data": (store(arch, 0, 4), move(1)),
        "wide store with soffset, valu writes its data": (store(arch, 0, 4, "$sgpr12"), move(1)),
    }
    swap = f"{v(0)}, {v(1)} = V_PERMLANE16_SWAP_B32_e32 {v(0)}, {v(1)}, implicit $exec"
    if arch in ("gfx950", "gfx1250"):
        pairs["valu, permlane16_swap"] = (move(0), swap)
    if not is_cdna(arch):
        return pairs
    all_lanes = f"V_CMPX_EQ_U32_e32 {v(255)}, {v(255)}, implicit-def $vcc, implicit-def $exec, implicit $exec"
    half = f"{v(0)} = V_MOV_B32_sdwa 0, {v(1)}, 0, 5, 0, 6, implicit $exec"
    load_to_lds = f"BUFFER_LOAD_DWORD_LDS_OFFSET {DESCRIPTOR}, 0, 0, 0, 0, implicit $exec, implicit $m0"
    pairs["v_cmpx, matrix"] = (all_lanes, matrix())
    pairs["v_cmpx, readfirstlane"] = (all_lanes, first_lane)
    pairs["partial write, valu"] = (half, move(2, v(0)))
    pairs["m0, load to lds"] = ("$m0 = S_MOV_B32 0", load_to_lds)
    if arch == "gfx950":
        pairs["v_cmpx, permlane16_swap"] = (all_lanes, swap)
    return pairs


def pairs_by_first(arch):
    return {first.opcode: after_matrix(arch, first) for first in MATRIX[arch]} | {
        "other": without_matrix_first(arch)
    }
