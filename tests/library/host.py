"""A stand-in for hipBLASLt's host code: walks a library's .dat files, picks a solution and packs its launches.

It shares nothing with the writer. Like the real loader, it fails on a predicate that it does not know.
"""

import math
from dataclasses import dataclass

import msgpack
import numpy as np

BYTES = {"Float": 4, "Half": 2, "BFloat16": 2, "Float8": 1}
LETTERS = {"Float": "S", "Half": "H", "BFloat16": "B", "Float8": "F8"}
TYPE_NUMBERS = {"Float": 0, "Half": 4, "BFloat16": 7}
ACTIVATION_NUMBERS = {"None": 0, "Gelu": 3, "Relu": 5}


@dataclass
class Problem:
    """TN, with dense strides."""

    m: int
    n: int
    k: int
    batch: int = 1
    arch: str = "gfx950"
    compute_units: int = 256
    input: str = "BFloat16"
    output: str = "BFloat16"
    bias: str | None = None  # its type
    alpha_vector: bool = False
    activation: str = "None"
    auxiliary: bool = False
    workspace: int = 2**27
    operation = "Contraction_l_Alik_Bljk_Cijk_Dijk"


def holds(predicate, p):
    value = predicate.get("value")
    rules = {
        "And": lambda: all(holds(each, p) for each in value),
        "AMDGPU": lambda: holds(value, p),
        "Processor": lambda: value == p.arch,
        "CUCount": lambda: value == p.compute_units,
        "OperationIdentifierEqual": lambda: value == p.operation,
        "TypesEqual": lambda: value == [p.input, p.input, p.output, p.output, p.input],
        "Activation": lambda: p.activation == "None" or value in ("All", "Hipblaslt_all"),
        "ActivationEnumWhiteList": lambda: p.activation in value,
        "UseBias": lambda: not p.bias or value > 0,
        "BiasDataTypeWhiteList": lambda: not p.bias or p.bias in value,
        "BiasSrcWhiteList": lambda: not p.bias or 3 in value,
        "UseScaleAlphaVec": lambda: not p.alpha_vector or value & 1,
        "UseE": lambda: value is p.auxiliary,
        "Free0SizeMultiple": lambda: p.m % value == 0,
        "Free1SizeMultiple": lambda: p.n % value == 0,
        "BoundSizeMultiple": lambda: p.k % value == 0,
        "GlobalSplitUCheckMinK": lambda: value[1] == 1 or p.k >= value[0] * value[1],
        "WorkspaceCheck": lambda: value[2] == 1 or p.m * p.n * p.batch * value[0] * value[2] <= p.workspace,
        "SynchronizerSizeCheck": lambda: math.ceil(p.m / value[0]) * math.ceil(p.n / value[1]) * value[2] * value[3] * value[4] // 64 <= 40960,
        "BufferLoadOffsetLimitCheck": lambda: p.k * max(value["DUorMT0"], value["DUorMT1"]) * BYTES[p.input] < 2**32,
        "BufferLoadOffsetLimitCheck_Beta": lambda: p.m * value * BYTES[p.output] < 2**32,
        "BufferStoreOffsetLimitCheck": lambda: p.m * value * BYTES[p.output] < 2**32,
    }  # fmt: skip
    expected = {
        "HighPrecisionAccumulate": True, "StridedBatched": True, "GroupedGemm": False, "UseGradient": False,
        "ActivationNoGuard": False, "AmaxDCheck": False, "Sparse": 0, "F32XdlMathOp": "Float",
        "ActivationComputeType": "Float", "KernelLanguageCompatible": "Assembly", "DeterministicMode": False,
    }  # fmt: skip
    always = {
        "TruePred",
        "EqualityMatching",
        "FreeSizeMatching",
        "UseScaleAB",
        "UseScaleCD",
        "SupportDeviceUserArguments",
    }
    kind = predicate["type"]
    return kind in always or (value == expected[kind] if kind in expected else rules[kind]())


class Library:
    def __init__(self, folder, root):
        self.folder = folder
        self.loaded = []
        self.root = self.load(root)

    def load(self, stem):
        """The file's tree, and its solutions by index."""
        self.loaded.append(stem)
        file = msgpack.unpackb((self.folder / f"{stem}.dat").read_bytes())
        return file["library"], {each["index"]: each | {"code": f"{stem}.co"} for each in file["solutions"]}

    def find(self, problem):
        """The solutions that serve the problem, the best first."""
        for solution in self.walk(*self.root, problem):
            if holds(solution["hardwarePredicate"], problem) and holds(solution["problemPredicate"], problem):
                yield solution

    def walk(self, node, solutions, problem):
        kind = node["type"]
        if kind in ("Hardware", "Problem"):
            for row in node["rows"]:
                if holds(row["predicate"], problem):
                    yield from self.walk(row["library"], solutions, problem)
        elif kind == "ProblemMap":
            if problem.operation in node["map"]:
                yield from self.walk(node["map"][problem.operation], solutions, problem)
        elif kind == "Placeholder":
            yield from self.walk(*self.load(node["value"]), problem)
        elif kind == "FreeSize":
            yield from (solutions[row["index"]] for row in node["table"])
        else:
            sizes = {
                "FreeSizeA": problem.m,
                "FreeSizeB": problem.n,
                "BatchSize": problem.batch,
                "BoundSize": problem.k,
            }
            key = [sizes[each["type"]] for each in node["properties"]]
            for row in sorted(node["table"], key=lambda row: math.dist(row["key"], key)):
                if row["key"] == key or {"Equality": False, "GridBased": True}[node["distance"]]:
                    yield solutions[row["index"]]


def words(*values):
    return [{"u32": value % 2**32} for value in values]


def pointers(*arrays):
    return [{"u64": 0} if array is None else array for array in arrays]


def activation_arguments(kind, p):
    chosen = (
        words(ACTIVATION_NUMBERS[p.activation]) if kind["activationType"] in ("All", "Hipblaslt_all") else []
    )
    return [{"f32": 0.0}] * kind["activationArgLength"] + chosen


def header(solution, p, workgroups):
    mapping, version = solution["sizeMapping"], solution["internalArgsSupport"]["version"]
    stagger = mapping["staggerU"] | mapping["staggerStrideShift"] << 8 | mapping["staggerUMapping"] << 13
    split = mapping["globalSplitU"] | stagger << 16
    if version == 0:
        return words(1, split | min(mapping["workGroupMapping"], 255) % 256 << 8)
    order = mapping["workGroupMapping"]
    if version == 2:
        split |= (
            mapping["globalSplitUCoalesced"] << 15 | mapping["globalSplitUWorkGroupMappingRoundRobin"] << 14
        )
        chiplets, group = mapping["workGroupMappingXCC"], mapping["workGroupMappingXCCGroup"]
        order = (
            order % 2**16
            | chiplets << 16
            | (p.compute_units if chiplets > 1 and group == -1 else group) << 22
        )
    return words(1, split, order, workgroups)


def launches(solution, p, *, a, b, c, d, alpha, beta, bias=None, alpha_vector=None, e=None):
    """Each kernel to run: its name, its grid and block, and its arguments, of which arrays are pointers."""
    mapping, kind = solution["sizeMapping"], solution["problemType"]
    splits, accumulation = mapping["globalSplitU"], mapping["globalAccumulation"]
    grid = [
        math.ceil(p.m / mapping["macroTile"][0]),
        math.ceil(p.n / mapping["macroTile"][1]) * splits,
        p.batch,
    ]
    if solution["internalArgsSupport"]["version"] >= 1 and not p.arch.startswith("gfx12"):
        grid = [math.prod(grid), 1, 1]
    workspace = np.full(splits * d.size * mapping["workspaceSizePerElemC"], 0xFF, np.uint8)
    dense, scalars = (p.m, p.m * p.n), [{"f32": alpha}, {"f32": beta}]
    scales = pointers(None, None) * (bool(kind["useScaleAB"]) + kind["useScaleCD"])
    vector = pointers(alpha_vector) * bool(kind["useScaleAlphaVec"])

    arguments = header(solution, p, math.prod(grid)) + words(p.m, p.n, p.batch, p.k)
    arguments += [d, c] if splits == 1 else [workspace, c if accumulation == 3 else workspace]
    arguments += [a, b, *words(*dense, *dense, p.k, p.k * p.m, p.k, p.k * p.n), *scalars, *scales, *vector]
    if kind["useBias"]:
        arguments += pointers(bias) + words(TYPE_NUMBERS[p.bias or "Float"], 0)
    if kind["useE"]:
        arguments += [e, *words(*dense)]
    arguments += activation_arguments(kind, p)
    if accumulation == 3:
        arguments += [d, np.zeros(40960, np.uint32), *words(0)]
    yield solution["kernelName"], {"grid": grid, "block": [math.prod(mapping["workGroup"]), 1, 1]}, arguments
    if splits == 1 or accumulation == 3:
        return

    width = next(width for width in (4, 2, 1) if p.m % width == 0) if d.size > 2048 else 1
    name = f"Cijk_S{LETTERS[p.output]}"
    name += (
        f"_Bias{LETTERS[p.bias or 'Float']}" * bool(kind["useBias"])
        + f"_Aux{LETTERS[kind['eType']]}" * kind["useE"]
    )
    name += {"None": "", "All": "_AS", "Hipblaslt_all": "_HAS"}[kind["activationType"]]
    name += (
        "_ScaleAB" * bool(kind["useScaleAB"])
        + "_ScaleCD" * kind["useScaleCD"]
        + "_ScaleAlphaVec" * len(vector)
    )
    name += f"_PostGSU{min(2 ** math.ceil(math.log2(splits)), mapping['globalSplitUPGR'])}_VW{width}"
    arguments = [e] * kind["useE"] + [d, workspace, c] + pointers(bias) * bool(kind["useBias"])
    arguments += (
        scales + vector + scalars + activation_arguments(kind, p) + words(*dense) * (3 + kind["useE"])
    )
    arguments += words(0) * bool(kind["useBias"]) + words(p.m, p.n, p.batch, splits) + words(0) * len(vector)
    yield name, {"grid": [math.ceil(d.size / (256 * width)), 1, 1], "block": [256, 1, 1]}, arguments
