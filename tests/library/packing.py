"""The rest of the stand-in for hipBLASLt: the launches of a solution that host.py has picked."""

import math
from dataclasses import dataclass, field

import numpy as np
from library.host import splits_of, tiles_of, workspace_bytes

LETTERS = {"Float": "S", "Half": "H", "BFloat16": "B"}
TYPE_NUMBERS = {"Float": 0, "Half": 4, "BFloat16": 7}
CLAMP_BOUNDS = (-4.0, 9.0)
LISTED_OFFSET = 64  # bytes from a listed pointer to its matrix


@dataclass(eq=False)
class Table:
    """Arguments that lie in device memory."""

    values: list


@dataclass
class Pointer:
    array: np.ndarray
    offset: int


@dataclass
class Tensors:
    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    d: np.ndarray
    alpha: float
    beta: float
    scales: tuple = ()  # for A and for B: the array, its leading stride and its batch stride
    bias: np.ndarray | None = None
    alpha_vector: np.ndarray | None = None
    e: np.ndarray | None = None
    amax: np.ndarray | None = None
    flags: np.ndarray = field(default_factory=lambda: np.zeros(2048, np.uint32))


def words(*values):
    return [{"u32": value % 2**32} for value in values]


def pointers(*arrays):
    return [{"u64": 0} if array is None else array for array in arrays]


def size_of(arguments):
    return sum(4 if isinstance(each, dict) and "u64" not in each else 8 for each in arguments)


def scratch(size):
    return np.full(size, 0xFF, np.uint8) if size else None


def header(solution, p, workgroups, count=1, place=0):
    mapping = solution["sizeMapping"]
    stagger = mapping["staggerU"] | mapping["staggerStrideShift"] << 8 | mapping["staggerUMapping"] << 13
    split = splits_of(solution, p) | stagger << 16
    is_of_version_2 = solution["internalArgsSupport"]["version"] >= 2
    if is_of_version_2:
        split |= (
            mapping["globalSplitUCoalesced"] << 15 | mapping["globalSplitUWorkGroupMappingRoundRobin"] << 14
        )
    chiplets, group = mapping["workGroupMappingXCC"], mapping["workGroupMappingXCCGroup"]
    assert chiplets >= 1
    order = (
        mapping["workGroupMapping"] % 2**16
        | chiplets << 16
        | (p.compute_units if group == -1 else group) << 22
    )
    if not (is_of_version_2 and p.release.packs_chiplets):
        order = mapping["workGroupMapping"]
    return words(count | place << 30, split, order, workgroups)


class Gemm:
    """One problem under one solution."""

    def __init__(self, solution, p, tensors):
        self.solution, self.p, self.t = solution, p, tensors
        self.mapping, self.kind = solution["sizeMapping"], solution["problemType"]
        self.version = solution["internalArgsSupport"]["version"]
        self.splits = splits_of(solution, p)
        self.tiles = math.prod(tiles_of(solution, p))
        self.dense = words(p.m, p.m * p.n)
        self.result_strides = self.strides(p.m + p.gap, p.n)
        self.scalars = [{"f32": tensors.alpha}, {"f32": tensors.beta}]
        self.whole_tiles = p.release.is_newest and self.mapping["streamKForceDPOnly"]
        self.has_slots = self.mapping["streamK"] and not self.whole_tiles
        self.parts = p.stream_parts if self.has_slots and self.mapping["streamK"] != 4 else 0
        self.workers = self.tiles * self.parts or p.stream_grid
        slot = math.prod(self.mapping["macroTile"]) * self.mapping["workspaceSizePerElemC"]
        self.workspace = scratch(self.workers * slot if self.has_slots else workspace_bytes(solution, p))

    def matrix(self, array):
        if not self.p.lists:
            return array
        return Table([Pointer(array, i * array[0].nbytes - LISTED_OFFSET) for i in range(self.p.batch)])

    def strides(self, leading, lines):
        return words(leading, 7 if self.p.lists else leading * lines)

    def geometry(self):
        x, y, z = tiles_of(self.solution, self.p)
        cluster = self.mapping["clusterDim"] if self.p.release.is_newest else [1, 1, 1]
        grid = [x, y * self.splits, z]
        if self.mapping["streamK"]:
            grid = [self.workers * cluster[0], cluster[1], 1]
        block = {"block": math.prod(self.mapping["workGroup"])}
        if cluster != [1, 1, 1]:
            grid = [math.ceil(size / each) * each for size, each in zip(grid, cluster, strict=True)]
            return block | {"grid": grid, "cluster": cluster}
        is_flat = self.p.release.is_newest or not self.p.arch.startswith("gfx12")
        return block | {"grid": [math.prod(grid)] if is_flat else grid}

    def stream_words(self):
        """Multipliers and shifts that stand for divisions are given as 0."""
        mode, workers, tiles = self.mapping["streamK"], self.workers, self.tiles
        steps = max(self.p.release.least_steps, math.ceil(self.p.k / self.mapping["depthU"]))
        shared = workers if tiles % workers == 0 else min(tiles, workers + tiles % workers)
        share, extra = divmod(shared * steps, workers)
        if mode == 0:
            return []
        if self.p.release.stream_words == 12:
            first = words(0, 0, steps, 0, 0, 0, 0, tiles * steps)
            return first + (
                words(math.ceil(tiles * steps / workers))
                if mode == 1
                else words(share, workers, shared, extra)
            )
        if self.whole_tiles:
            is_short = self.solution["internalArgsSupport"]["persistentLoopArgsVersion"] == 1
            return words(steps, workers) if is_short else words(steps, 0, 0, 0, workers, 0)
        first = words(steps, 0, 0) + words(tiles * steps) * (self.p.release.stream_words == 7)
        if self.parts:
            return first + words(steps // self.parts, workers, self.parts)
        if mode == 4:
            return words(steps, tiles, 0, 2, math.ceil(steps / 2), workers)
        return first + words(share, workers, shared)

    def activation(self):
        number = self.p.release.activations.split().index(self.p.activation)
        chosen = words(number) if self.kind["activationType"] in ("All", "Hipblaslt_all") else []
        return [{"f32": bound} for bound in CLAMP_BOUNDS[: self.kind["activationArgLength"]]] + chosen

    def factors(self):
        scales = pointers(None, None) * (bool(self.kind["useScaleAB"]) + self.kind["useScaleCD"])
        return scales + pointers(self.t.alpha_vector) * bool(self.kind["useScaleAlphaVec"])

    @property
    def sums_d(self):
        return self.kind["useGradient"] and self.kind["useBias"] and self.p.bias_source == "D"

    def epilogue(self):
        p, t, arguments = self.p, self.t, self.factors()
        if self.sums_d:
            arguments += pointers(self.workspace if p.bias else None)
        elif self.kind["useBias"]:
            arguments += pointers(t.bias) + words(TYPE_NUMBERS[p.bias or "Float"], 0)
        if self.kind["useE"]:
            arguments += [t.e, *self.dense]
        arguments += self.activation()
        if self.kind["outputAmaxD"]:
            arguments += pointers(t.amax, None, t.flags)
        if self.mapping["globalAccumulation"] == 3:
            arguments += [self.matrix(t.d), t.flags, *words(0)]
        return arguments

    def arguments(self):
        """Those behind the header."""
        p, t = self.p, self.t
        operands, strides = [], []
        for i, (matrix, rows) in enumerate([(t.a, p.m), (t.b, p.n)]):
            operands += [self.matrix(matrix)] + [scales[0] for scales in t.scales[i : i + 1]]
            strides += self.strides(p.k, rows) + (words(*t.scales[i][1:]) if t.scales else [])
        results, result_strides = [self.matrix(t.d), self.matrix(t.c)], self.result_strides * 2
        if self.splits > 1 and self.mapping["globalAccumulation"] == 3:
            results[0] = self.workspace
            if p.release.dense_when_split:
                result_strides = self.dense * 2
        elif self.splits > 1 or self.parts:
            results, result_strides = [self.workspace] * 2, self.dense * 2
        slots = pointers(self.workspace, None if self.parts else t.flags) if self.has_slots else []
        stream = self.stream_words()

        arguments = words(p.m, p.n, p.batch, p.k)
        if self.version == 3:
            arguments += (
                operands + strides + slots[1:] + stream + self.scalars + slots[:1] + results + result_strides
            )
        else:
            arguments += results + operands + slots + result_strides + strides + self.scalars
            arguments += stream * (p.release.stream_words < 12)
        arguments += self.epilogue()
        arguments += stream * (p.release.stream_words == 12)
        return arguments + [{"u64": LISTED_OFFSET * p.lists}] * (
            4 if p.release.is_newest and not p.grouped else 0
        )

    def reduction(self, parts):
        p, t, kind = self.p, self.t, self.kind
        size = p.m * p.n * p.batch
        width = next(width for width in (4, 2, 1) if p.m % width == 0) if size > 2048 else 1
        name = f"Cijk_S{LETTERS[p.output]}"
        if kind["useBias"] and not p.gradient:
            name += f"_Bias{LETTERS[p.bias or 'Float']}"
        elif p.bias:
            name += f"_DBias{'S' if self.sums_d else LETTERS[p.bias]}_BiasSrc{p.bias_source}"
        name += f"_{'Grad' if p.gradient else 'Aux'}{LETTERS[kind['eType']]}" * kind["useE"]
        name += {"None": "", "All": "_AS", "Hipblaslt_all": "_HAS"}[kind["activationType"]]
        name += "_ScaleAB" * bool(kind["useScaleAB"]) + "_ScaleCD" * kind["useScaleCD"]
        name += "_ScaleAlphaVec" * bool(kind["useScaleAlphaVec"])
        name += f"_PostGSU{min(2 ** math.ceil(math.log2(parts)), self.mapping['globalSplitUPGR'])}_VW{width}"

        has_bias = bool(kind["useBias"] and not self.sums_d)
        arguments = [t.e] * kind["useE"] + [self.matrix(t.d), self.workspace, self.matrix(t.c)]
        arguments += pointers(t.bias) * has_bias + self.factors() + self.scalars + self.activation()
        arguments += self.dense * kind["useE"] + self.result_strides + self.dense + self.result_strides
        arguments += words(0) * has_bias + words(p.m, p.n, p.batch, parts)
        if not p.release.is_newest:
            arguments += words(0) * bool(kind["useScaleAlphaVec"])
        else:
            arguments += words(p.lists, 0)
            arguments += words(0) * (size_of(arguments) % 8 != 0) + [{"u64": LISTED_OFFSET * p.lists}] * 2
        grid = math.ceil(p.m * p.n / (256 * width)) * p.batch if p.lists else math.ceil(size / (256 * width))
        return name, {"grid": grid, "block": 256}, arguments

    def bias_sums(self):
        p = self.p
        few = 1 if p.release.is_newest else max(p.n // 2 * 2, 1)
        threads, columns, width = (1024, 32, 4) if p.n >= 8192 else (256, 32 if p.n >= 32 else few, 1)
        name = f"Dijk_{LETTERS[p.bias]}S_MT{threads // columns}x{columns}_VW{width}_Reduction"
        grid = math.ceil(p.m / (threads // columns * width))
        return name, {"grid": grid, "block": threads}, [self.workspace, self.t.bias, *words(p.m, p.n, p.m)]

    def record(self):
        """DeviceUserArguments."""
        p, t = self.p, self.t
        record = words(p.m, p.n, p.batch, p.k) + [t.d, t.c, t.a, t.b] + self.result_strides * 2
        record += words(p.k, p.k * p.m, p.k, p.k * p.n)
        record += [value for scalar in self.scalars for value in [scalar, *words(0, 0, 0)]]
        record += pointers(None, None, None, None, t.alpha_vector, t.bias) + words(
            TYPE_NUMBERS[p.bias or "Float"], 0
        )
        return record + pointers(t.e) + self.dense + self.activation()

    def launches(self):
        """Each kernel to run: its name, its grid and block, and its arguments, of which arrays are pointers."""
        geometry = self.geometry()
        first = header(self.solution, self.p, math.prod(geometry["grid"]), place=3 * self.p.lists)
        yield self.solution["kernelName"], geometry, first + self.arguments()
        if self.parts or (self.splits > 1 and self.mapping["globalAccumulation"] != 3):
            yield self.reduction(self.parts or self.splits)
        if self.sums_d and self.p.bias:
            yield self.bias_sums()


def grouped_launch(gemms, as_records):
    first = gemms[0]
    assert first.splits == 1 or first.mapping["globalAccumulation"] == 3
    counts = [gemm.tiles * gemm.splits for gemm in gemms]
    for gemm in gemms:
        gemm.t.flags = first.t.flags
    if as_records:
        values = [value for gemm in gemms for value in gemm.record()]
    else:
        values = words(*(sum(counts[:i]) for i in range(len(gemms))))
        values += [value for gemm in gemms for value in gemm.arguments()]
    workspace = scratch(sum(workspace_bytes(gemm.solution, gemm.p) for gemm in gemms))
    arguments = header(first.solution, first.p, sum(counts), len(gemms), 2 if as_records else 1)
    arguments += pointers(Table(values), first.t.flags, workspace)
    return first.solution["kernelName"], first.geometry() | {"grid": sum(counts)}, arguments
