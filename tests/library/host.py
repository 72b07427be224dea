"""A stand-in for the loader of each release of hipBLASLt: walks a library's .dat files and picks a solution.

It shares nothing with the writer. Like the real loader, it fails on a predicate that it does not know and on
a record that lacks a required field.
"""

import math
from dataclasses import dataclass

import msgpack
from library.releases import RELEASES, SINCE_2026

BITS = {"Float": 32, "Half": 16, "BFloat16": 16, "Float8": 8, "Float8_fnuz": 8, "Float4": 4}
TENSORS = "ABCD"

REQUIRED = {
    None: "name kernelName index hardwarePredicate problemPredicate debugKernel",
    "sizeMapping": """waveNum workGroup threadTile macroTile matrixInstruction grvwA grvwB gwvwC gwvwD staggerU
        staggerUMapping depthU globalSplitUPGR globalSplitU staggerStrideShift workGroupMapping sourceKernel
        globalAccumulation workspaceSizePerElemC workspaceSizePerElemBias workGroupMappingXCC
        workGroupMappingXCCGroup globalSplitUCoalesced globalSplitUWorkGroupMappingRoundRobin""",
    "internalArgsSupport": "version gsu wgm staggerU useUniversalArgs",
    "problemType": """operationIdentifier transA transB aType bType cType dType computeType useBeta
        highPrecisionAccumulate""",
}


@dataclass
class Problem:
    """TN, with dense strides but for `gap`."""

    m: int
    n: int
    k: int
    batch: int = 1
    arch: str = "gfx950"
    compute_units: int = 256
    chip: int = 0x75A0
    year: int | str = 2026  # a key of RELEASES
    input: str = "BFloat16"
    output: str = "BFloat16"
    scale_block: int = 0
    scale_type: str = "E8"
    swizzled: str = ""  # the letters of such operands
    bias: str | None = None  # its type
    bias_source: str = "D"
    alpha_vector: bool = False
    activation: str = "None"
    auxiliary: bool = False
    gradient: bool = False
    amax: bool = False
    grouped: bool = False
    gate_residual: bool = False
    peer_outputs: bool = False
    workspace: int = 2**27
    metric: str = "DeviceEfficiency"
    operation = "Contraction_l_Alik_Bljk_Cijk_Dijk"

    # These steer only the launch.
    lists: bool = False  # the matrices are given as a pointer for each batch
    stream_grid: int = 5
    stream_parts: int = 0  # of each tile, for a reduction kernel to sum
    gap: int = 0  # between the columns of C and of D

    @property
    def release(self):
        return RELEASES[self.year]


def release_rules(value, p):
    """Those that differ between the releases, or that some lack."""

    def workspace():
        assert None not in p.release.required, "it is a predicate of the task"
        parts = value[0] * value[2] if value[2] > 1 else value[1]
        return p.m * p.n * p.batch * parts <= p.workspace

    def synchronizer():
        count, divisor, limit = p.release.synchronizer
        assert len(value) == count
        words = math.ceil(p.m / value[0]) * math.ceil(p.n / value[1]) * math.prod(value[2:5]) // divisor
        return words * (p.batch if divisor == 1 else 1) <= limit

    return {
        "TypesEqual": lambda: value == [p.input, p.input, p.output, p.output] + [p.input] * p.release.input_types,
        "WorkspaceCheck": workspace,
        "SynchronizerSizeCheck": synchronizer,
        "WorkgroupNumberCheck": lambda: value[2] == -1 or math.ceil(p.m / value[0]) * math.ceil(p.n / value[1]) * value[2] * p.batch <= 2**24,
        "PciChipId": lambda: p.arch == "gfx950" and value in (p.chip, 0x75A0),
        "UseGateResidual": lambda: value == p.gate_residual,
        "FusedGemmA2A": lambda: value == p.peer_outputs,
        "CUEfficiency": lambda: p.metric == "CUEfficiency",
        "ExperimentalStreamK": lambda: p.metric == "ExperimentalStreamK",
        "DataTypeE": lambda: value == p.output,
        **dict.fromkeys(["MXBlockA", "MXBlockB"], lambda: value == p.scale_block),
        **dict.fromkeys(["DataTypeMXSA", "DataTypeMXSB"], lambda: value == p.scale_type),
        "SwizzleTensorA": lambda: value == ("A" in p.swizzled),
        "SwizzleTensorB": lambda: value == ("B" in p.swizzled),
        **dict.fromkeys(["RangeMatching", "PredictionMatching", "GridBasedMatching"], lambda: True),
    }  # fmt: skip


def holds(predicate, p):
    value = predicate.get("value")
    rules = {
        "And": lambda: {holds(each, p) for each in value} <= {True},  # visits them all
        "Or": lambda: True in {holds(each, p) for each in value},
        "Not": lambda: not holds(value, p),
        "SizeLessThan": lambda: (p.m, p.n, p.batch, p.k)[predicate["index"]] < value,
        "SizeGreaterThan": lambda: (p.m, p.n, p.batch, p.k)[predicate["index"]] > value,
        "AMDGPU": lambda: holds(value, p),
        "Processor": lambda: value == p.arch,
        "CUCount": lambda: value == p.compute_units,
        "OperationIdentifierEqual": lambda: value == p.operation,
        "Activation": lambda: p.activation in ("None", value) or value in ("All", "Hipblaslt_all"),
        "ActivationEnumWhiteList": lambda: p.activation in value,
        "UseBias": lambda: not p.bias or value > 0,
        "BiasDataTypeWhiteList": lambda: not p.bias or p.bias in value,
        "BiasSrcWhiteList": lambda: not p.bias or TENSORS.index(p.bias_source) in value,
        "UseScaleAlphaVec": lambda: not p.alpha_vector or value & 1,
        "SupportDeviceUserArguments": lambda: not p.grouped or value,
        "Free0SizeMultiple": lambda: p.m % value == 0,
        "Free1SizeMultiple": lambda: p.n % value == 0,
        "BoundSizeMultiple": lambda: p.k % value == 0,
        "GlobalSplitUCheckMinK": lambda: value[1] == 1 or p.k >= value[0] * value[1],
        "BufferLoadOffsetLimitCheck": lambda: p.k * max(value["DUorMT0"], value["DUorMT1"]) * BITS[p.input] < 2**35,
        "BufferLoadOffsetLimitCheck_Beta": lambda: p.m * value * BITS[p.output] < 2**35,
        "BufferStoreOffsetLimitCheck": lambda: p.m * value * BITS[p.output] < 2**35,
        **dict.fromkeys(["TruePred", "EqualityMatching", "FreeSizeMatching", "UseScaleAB", "UseScaleCD"], lambda: True),
    } | release_rules(value, p)  # fmt: skip
    expected = {
        "HighPrecisionAccumulate": True, "StridedBatched": True, "GroupedGemm": p.grouped, "UseGradient": p.gradient,
        "ActivationNoGuard": False, "AmaxDCheck": p.amax, "Sparse": 0, "F32XdlMathOp": "Float", "UseE": p.auxiliary,
        "ActivationComputeType": "Float", "KernelLanguageCompatible": "Assembly", "DeterministicMode": False,
        "BatchSizeEqual": p.batch,
    }  # fmt: skip
    kind = predicate["type"]
    assert kind not in SINCE_2026 - p.release.predicates
    return value == expected[kind] if kind in expected else rules[kind]()


def splits_of(solution, p):
    """With -1, the loader fills the compute units, but leaves each part three iterations."""
    mapping = solution["sizeMapping"]
    if mapping["globalSplitU"] != -1:
        return mapping["globalSplitU"]
    return max(1, min(p.compute_units // math.prod(tiles_of(solution, p)), p.k // mapping["depthU"] // 3))


def tiles_of(solution, p):
    tile = solution["sizeMapping"]["macroTile"]
    return [math.ceil(p.m / tile[0]), math.ceil(p.n / tile[1]), p.batch]


def threads_of(solution, p):
    return math.prod(tiles_of(solution, p) + solution["sizeMapping"]["workGroup"]) * splits_of(solution, p)


def workspace_bytes(solution, p):
    """What the loader sets aside, but for Stream-K."""
    mapping, splits = solution["sizeMapping"], splits_of(solution, p)
    if splits > 1:
        return p.m * p.n * p.batch * splits * mapping["workspaceSizePerElemC"]
    return p.m * p.n * p.batch * mapping["workspaceSizePerElemBias"] * bool(p.bias)


def task_holds(predicate, solution, p):
    assert predicate["type"] not in SINCE_2026 - p.release.predicates
    return {
        "And": lambda: all(task_holds(each, solution, p) for each in predicate["value"]),
        "WorkspaceCheck": lambda: workspace_bytes(solution, p) <= p.workspace,
        "LaunchLimits": lambda: solution["sizeMapping"]["streamK"] or threads_of(solution, p) < 2**32,
    }[predicate["type"]]()  # fmt: skip


def check_record(solution, release):
    inputs = {
        "problemType": ["computeInputType", "computeInputTypeA computeInputTypeB"][release.input_types - 1]
    }
    for required in (REQUIRED, inputs, release.required):
        for part, names in required.items():
            assert set(names.split()) <= set(solution[part] if part else solution)
    mapping, support = solution["sizeMapping"], solution["internalArgsSupport"]
    assert mapping["streamK"] in (0, *release.stream_modes) or mapping["CustomKernelName"]
    assert mapping["globalSplitU"] != -1 or release.chooses_splits
    assert support["version"] <= release.versions
    assert not support.get("persistentLoopArgsVersion") or support["version"] == 3
    activations = release.activations.split()
    assert solution["problemType"]["activationType"] in (*activations, *release.any_activation)
    for each in solution["problemPredicate"]["value"]:
        assert each["type"] != "ActivationEnumWhiteList" or set(each["value"]) <= set(activations)


class Library:
    def __init__(self, folder, root, year=2026):
        self.folder = folder
        self.year = year
        self.loaded = []
        self.root = self.load(root)

    def read(self, stem):
        return msgpack.unpackb((self.folder / f"{stem}.dat").read_bytes())

    def load(self, stem):
        """The file's tree, and its solutions by index."""
        self.loaded.append(stem)
        file = self.read(stem)
        for solution in file["solutions"]:
            check_record(solution, RELEASES[self.year])
        return file["library"], {each["index"]: each | {"code": f"{stem}.co"} for each in file["solutions"]}

    def by_index(self, arch, index):
        mapping = self.read(RELEASES[self.year].mapping.format(arch))
        first = max((key for key in mapping if int(key) <= index), key=int)
        return self.load(mapping[first])[1][index]

    def find(self, p):
        """The solutions that serve the problem, the best first."""
        assert p.year == self.year
        for solution in self.walk(*self.root, p):
            fits = None not in p.release.required or task_holds(solution["taskPredicate"], solution, p)
            if fits and holds(solution["hardwarePredicate"], p) and holds(solution["problemPredicate"], p):
                yield solution

    def walk(self, node, solutions, p):
        kind = node["type"]
        if "table" in node:
            assert node.get("distance", kind) in p.release.tables
        if kind in ("Hardware", "Problem"):
            for row in node["rows"]:
                if holds(row["predicate"], p):
                    yield from self.walk(row["library"], solutions, p)
        elif kind == "ProblemMap":
            if p.operation in node["map"]:
                yield from self.walk(node["map"][p.operation], solutions, p)
        elif kind == "Placeholder":
            yield from self.walk(*self.load(node["value"]), p)
        elif kind == "FreeSize":
            yield from (solutions[row["index"]] for row in node["table"])
        elif kind == "Prediction":  # the real one ranks them
            yield from (solutions[index] for index in node["table"])
        else:
            yield from (solutions[row["index"]] for row in matching_rows(node, p))


def matching_rows(node, p):
    sizes = {"FreeSizeA": p.m, "FreeSizeB": p.n, "BatchSize": p.batch, "BoundSize": p.k}
    key = [sizes[each["type"]] for each in node["properties"]]

    def within(bounds):
        ranges = zip(key[::2], bounds[::2], bounds[1::2], strict=True)
        return all(least <= size and (most == -1 or size <= most) for size, least, most in ranges)

    matches = {"Equality": key.__eq__, "GridBased": bool, "Range": within}[node["distance"]]
    return [
        row
        for row in sorted(node["table"], key=lambda row: math.dist(row["key"], key))
        if matches(row["key"])
    ]


def open_library(output, p):
    """The lazy library in an output folder, for the problem's target and year."""
    return Library(output / "library", f"TensileLibrary_lazy_{p.arch}", p.year)


def picked_tile(output, p):
    """The macro tile of the solution that the problem gets, or None."""
    chosen = next(open_library(output, p).find(p), None)
    return chosen and tuple(chosen["sizeMapping"]["macroTile"][:2])
