"""What the stand-in for hipBLASLt does in each release, written down apart from Heddle's own table."""

from dataclasses import dataclass, replace

# Every release knows the predicates that host.py has beside these.
SINCE_2024 = {"AIGreaterThanEqual", "AILessThanEqual"}
SINCE_6_4 = SINCE_2024 | {"ExperimentalStreamK", "WorkgroupNumberCheck", "SwizzleTensorA", "SwizzleTensorB"}
SINCE_7_0 = SINCE_6_4 | {"DataTypeE"}
SINCE_7_1 = SINCE_7_0 | {"RangeMatching"}
SINCE_2026 = SINCE_7_1 | {
    "PredictionMatching", "GridBasedMatching", "PciChipId", "UseGateResidual", "FusedGemmA2A", "MXBlockA", "MXBlockB",
    "DataTypeMXSA", "DataTypeMXSB", "LaunchLimits",
}  # fmt: skip

ACTIVATIONS = "None Abs Clippedrelu Gelu Leakyrelu Relu Sigmoid Tanh Dgelu Geluscaling Silu"


@dataclass(frozen=True)
class Release:
    predicates: set
    required: dict  # the fields of a solution beyond host.REQUIRED, by the map that holds them
    tables: tuple = ("Equality", "GridBased", "FreeSize")
    activations: str = ACTIVATIONS  # in the order of their numbers
    any_activation: tuple = ("All",)
    names_fnuz: bool = False
    input_types: int = 1
    mapping: str | None = None
    synchronizer: tuple = (
        5,
        64,
        40960,
    )  # how many values its check has, what divides the fifth, and its limit
    versions: int = 2
    packs_chiplets: bool = False
    chooses_splits: bool = False
    dense_when_split: bool = True  # the strides of C and D, whichever kernel sums the parts
    stream_modes: tuple = ()
    stream_words: int = 12
    least_steps: int = 0  # of a tile
    stream_parts: bool = False
    is_newest: bool = False  # lists of pointers, clusters, whole tiles, and the helpers' later arguments


TASK = {None: "taskPredicate", "sizeMapping": "CUOccupancy PrefetchGlobalRead MathClocksUnrolledLoop"}
CACHING = TASK | {"sizeMapping": TASK["sizeMapping"] + " synchronizerSizePerWG nonTemporalA nonTemporalB"}
CURVES = CACHING | {"internalArgsSupport": "useSFC"}
RANKING = CURVES | {
    "sizeMapping": CACHING["sizeMapping"]
    + """ customMainLoopScheduling NonTemporalD WaveSeparateGlobalReadA WaveSeparateGlobalReadB
    UnrollLoopSwapGlobalReadOrder DirectToVgprA DirectToVgprB NumLoadsCoalescedA NumLoadsCoalescedB WaveGroup
    VectorWidthA VectorWidthB LocalSplitU DirectToLdsA DirectToLdsB"""
}

RELEASES = {"6.3": Release(set(), {})}
RELEASES[2024] = replace(
    RELEASES["6.3"],
    predicates=SINCE_2024,
    any_activation=("All", "Hipblaslt_all"),
    packs_chiplets=True,
    stream_modes=(1, 2, 3),
)
RELEASES["6.4"] = replace(RELEASES[2024], predicates=SINCE_6_4, synchronizer=(5, 64, 409600), least_steps=1)
RELEASES["7.0"] = replace(
    RELEASES["6.4"],
    predicates=SINCE_7_0,
    required=TASK,
    tables=(*Release.tables, "Prediction"),
    names_fnuz=True,
    mapping="TensileLiteLibrary_lazy_Mapping",
    synchronizer=(5, 1, 409600),
    chooses_splits=True,
    stream_modes=(),  # its words are not known
)
RELEASES["7.1"] = replace(
    RELEASES["7.0"],
    predicates=SINCE_7_1,
    required=CACHING,
    tables=(*Release.tables, "Prediction", "Range"),
    activations=ACTIVATIONS + " Swish Clamp",
    synchronizer=(6, 1, 409600),
    dense_when_split=False,
    stream_modes=(2, 3),
    stream_words=7,
    stream_parts=True,
)
RELEASES["7.2"] = replace(RELEASES["7.1"], required=CURVES)
RELEASES[2026] = replace(
    RELEASES["7.2"],
    predicates=SINCE_2026,
    required=RANKING,
    activations=RELEASES["7.2"].activations.replace("Dgelu", "Dgelu Drelu"),
    input_types=2,
    mapping="TensileLiteLibrary_lazy_{}_Mapping",
    synchronizer=(6, 1, 16 * 409600),
    versions=3,
    stream_modes=(3, 4, 5),
    stream_words=6,
    is_newest=True,
)


def option(key):
    """The arguments of `heddle library` that ask for a key of RELEASES."""
    return ("--rocm" if isinstance(key, str) else "--loader"), key
