"""Seeded random solutions of both pipelines, and configs that check them on ragged sizes and short K."""

import json
import math
import random
from dataclasses import dataclass

BITS = {"D": 64, "S": 32, "H": 16, "B": 16, "I8": 8, "F8": 8, "B8": 8, "F6": 6, "B6": 6, "F4": 4}

# An edge of 1 is the vector unit's multiply-add.
RDNA = {"f64": [(1, 1, 32)], "f32": [(1, 1, 32)], "16": [(16, 16, 1)], "i8": [(16, 16, 1)]}

# By target and kind of input: edge, k and blocks.
INSTRUCTIONS = {
    "gfx942": {
        "f64": [(16, 4, 1)],
        "f32": [(16, 4, 1), (32, 2, 1), (16, 1, 4), (32, 1, 2), (4, 1, 16)],
        "xf32": [(16, 8, 1), (32, 4, 1)],
        "16": [(16, 16, 1), (16, 16, 1), (32, 8, 1), (16, 4, 4), (32, 4, 2), (4, 4, 16)],
        "i8": [(16, 32, 1), (32, 16, 1), (16, 4, 4)],
        "fp8": [(16, 32, 1), (32, 16, 1)],
    },
    "gfx950": {
        "f64": [(16, 4, 1)],
        "f32": [(16, 4, 1), (32, 2, 1)],
        "16": [(16, 32, 1), (16, 32, 1), (32, 16, 1), (16, 16, 1)],
        "i8": [(16, 64, 1), (32, 32, 1)],
        "fp8": [(16, 128, 1), (32, 64, 1), (16, 32, 1)],
        "narrow": [(16, 128, 1), (16, 128, 1), (32, 64, 1)],
    },
    "gfx1250": {
        "f32": [(16, 4, 1)],
        "16": [(16, 32, 1)],
        "i8": [(16, 64, 1)],
        "fp8": [(16, 128, 1), (16, 64, 1)],
        "narrow": [(16, 128, 1)],
    },
    "gfx90a": {
        "f64": [(16, 4, 1), (4, 4, 4)],
        "f32": [(16, 4, 1), (32, 2, 1), (16, 1, 4), (32, 1, 2), (4, 1, 16)],
        "16": [(16, 16, 1), (16, 16, 1), (32, 8, 1), (16, 4, 4), (32, 4, 2), (4, 4, 16)],
        "i8": [(16, 16, 1), (32, 8, 1), (16, 4, 4)],
    },
    **dict.fromkeys(["gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151"], RDNA),
    **{arch: RDNA | {"fp8": [(16, 16, 1)]} for arch in ["gfx1200", "gfx1201"]},
}
SPARSE = ["gfx942", "gfx950", "gfx1250", "gfx1200", "gfx1201"]


@dataclass
class Case:
    problem: dict
    parameters: dict
    iteration_depth: int

    def macro_tile(self):
        edge, _, _, blocks, along_m, tiles_m, tiles_n, waves_m, waves_n = self.parameters["MatrixInstruction"]
        return edge * along_m * tiles_m * waves_m, edge * blocks // along_m * tiles_n * waves_n

    def sizes(self, rng):
        """Several ragged tiles, then one with K of 0, 1, and one less and one more than 1, 2 and 3 blocks."""
        m, n = self.macro_tile()
        depth = self.iteration_depth
        shapes = [(m + rng.randint(1, m), n + rng.randint(1, n), 1, rng.randint(4 * depth, 7 * depth))]
        for k in [0, 1, depth, *(blocks * depth + step for blocks in (1, 2, 3) for step in (-1, 1))]:
            shapes.append((rng.randint(1, m), rng.randint(1, n), 2 if k == depth else 1, k))
        names = (
            "AssertFree0ElementMultiple",
            "AssertFree1ElementMultiple",
            "",
            "AssertSummationElementMultiple",
        )
        multiples = [self.parameters.get(name, 1) for name in names]
        rounded = {
            tuple(-(-size // unit) * unit for size, unit in zip(shape, multiples, strict=True))
            for shape in shapes
        }
        return [{"Exact": list(shape)} for shape in sorted(rounded)]


def problem_type(rng, kind):
    a, b = {
        "f64": ("D", "D"),
        "f32": ("S", "S"),
        "xf32": ("S", "S"),
        "16": (rng.choice("HB"),) * 2,
        "i8": ("I8", "I8"),
        "fp8": (rng.choice(["F8", "B8"]), rng.choice(["F8", "B8"])),
        "narrow": rng.choice(
            [("F4", "F4")] * 3 + [("F8", "F8"), ("F8", "F4"), ("F4", "B8"), ("F6", "F6"), ("B6", "F4")]
        ),
    }[kind]
    output = {"f64": "D", "i8": "I", "16": rng.choice([a, "S"])}.get(
        kind, "S" if a == "S" else rng.choice("SHB")
    )
    problem = {
        "OperationType": "GEMM",
        "DataType": a if a == b else a + b,
        "DestDataType": output,
        "ComputeDataType": {"f64": "D", "i8": "I"}.get(kind, "S"),
        "HighPrecisionAccumulate": BITS[a] < 32,
        "TransposeA": True,
        "TransposeB": False,
        "Batched": True,
    }
    if kind == "xf32":
        problem["F32XdlMathOp"] = "X"
    if kind == "narrow":
        for side in rng.choice(["AB", "AB", "AB", "AB", "", "A", "B"]):
            problem[f"MXBlock{side}"] = 32
    return problem, min(BITS[a], BITS[b])


def sometimes(rng, parameters, chance, **choices):
    parameters.update({name: rng.choice(values) for name, values in choices.items() if rng.random() < chance})


def shared_parameters(rng, arch, problem, parameters):
    parameters["StaggerU"] = rng.choice([0, 2, 32])
    sometimes(rng, parameters, 0.4, SourceSwap=[True], StaggerUStride=[0, 16], StaggerUMapping=[1, 3])
    sometimes(
        rng, parameters, 0.15, GlobalSplitU=[0, 2, 3], GlobalSplitUCoalesced=[True], WorkGroupMapping=[-2, 1]
    )
    sometimes(
        rng,
        parameters,
        0.1,
        NonTemporalA=[1, 4, 7],
        NonTemporalB=[2, 4],
        MIArchVgpr=[True],
        PreloadKernArgs=[False],
    )
    sometimes(rng, parameters, 0.08, AssertSummationElementMultiple=[8, 256], AssertFree0ElementMultiple=[8])
    if "MXBlockA" in problem or "MXBlockB" in problem:
        sometimes(rng, parameters, 0.4, MXScaleFormat=["NoSwizzle"])
    if arch == "gfx1250":
        sometimes(rng, parameters, 0.25, PrefetchGL2=[1, 2])


def iteration_depth(arch, problem, parameters):
    if "MXBlockA" not in problem and "MXBlockB" not in problem:
        return parameters["DepthU"]
    deep = arch == "gfx950" and "MXScaleFormat" not in parameters and "UseSubtileImpl" in parameters
    return math.lcm(parameters["DepthU"], 256 if deep else 128)


def subtile_case(rng, arch):
    kind = rng.choice(["16", "16", "16", "fp8", "narrow", "narrow", "narrow", "i8", "f32"])
    problem, bits = problem_type(rng, kind)
    edge, k, _ = rng.choice(INSTRUCTIONS[arch][kind])
    waves = rng.choice([(2, 2), (2, 2), (2, 2), (1, 4), (4, 1), (1, 1), (2, 1), (2, 4)])
    longest = rng.choice([64, 96, 96, 160]) // edge
    tiles = [rng.randint(1, longest), rng.randint(1, longest)]
    if kind == "narrow":
        tiles = [count + count * along % 2 for count, along in zip(tiles, waves, strict=True)]
    parameters = {
        "MatrixInstruction": [edge, edge, k, 1, 1, *tiles, *waves],
        "DepthU": rng.choice(
            [max(k, 1024 // (bits & -bits) // (3 if bits == 6 else 1) // k * k)] * 2
            + [k, 2 * k, 3 * k, 4 * k]
        ),
        "UseSubtileImpl": True,
        "PrefetchGlobalRead": rng.choice([0, 1, 2, 2]),
    }
    shared_parameters(rng, arch, problem, parameters)
    if parameters["PrefetchGlobalRead"] > 0:
        sometimes(
            rng,
            parameters,
            0.25,
            PartitionSizeM=range(1, tiles[0] + 1),
            PartitionSizeN=range(1, tiles[1] + 1),
        )
    sometimes(
        rng, parameters, 0.08, ScheduleIterAlg=[0], VectorWidthA=[2 - tiles[0] % 2], LocalReadVectorWidth=[8]
    )
    if arch == "gfx1250":
        sometimes(rng, parameters, 0.3, ClusterDim=[[2, 1], [1, 2], [2, 2], [4, 1]])
    return Case(problem, parameters, iteration_depth(arch, problem, parameters))


def classic_case(rng, arch):
    kind = rng.choice([*INSTRUCTIONS[arch], "16", "16"])
    problem, bits = problem_type(rng, kind)
    if bits >= 8 or problem["DataType"] == "F4":
        problem.update(TransposeA=rng.random() < 0.5, TransposeB=rng.random() < 0.5)
    converts = kind in ("16", "fp8") and "fp8" in INSTRUCTIONS[arch]
    if converts and len(problem["DataType"]) < 3 and rng.random() < 0.25:
        problem["DataType" + rng.choice("AB")] = "F8" if kind == "16" else "H"
    edge, k, blocks = rng.choice(INSTRUCTIONS[arch][kind])
    if kind in ("16", "fp8", "i8") and arch in SPARSE and rng.random() < 0.2:
        problem.update(Sparse=rng.choice([1, 2]), MetadataLayout=rng.choice([0, 1]))
        edge = 16 if arch.startswith("gfx12") else rng.choice([16, 32])
        depth = {"gfx942": 512, "gfx950": rng.choice([512, 1024]), "gfx1250": 1024}.get(arch, 32 * bits)
        k, blocks = 16 * depth // edge // bits, 1
    waves = rng.choice([(2, 2), (2, 2), (1, 4), (4, 1), (1, 1), (2, 1), (1, 2)])
    is_rdna = arch.startswith(("gfx11", "gfx120"))  # with half the registers, and no loads into LDS
    longest = 6 if edge == 1 else 2 if blocks > 1 else 3 if is_rdna else 96 // edge
    tiles = [rng.randint(1, longest), rng.randint(1, longest)]
    split = rng.choice([1, 1, 1, 1, 1, 2, 4]) if waves[0] * waves[1] <= 2 else 1
    steps = rng.choice([2, 2, 4] if k * bits >= 512 else [1, 2, 3, 4, 4, 8])
    parameters = {
        "MatrixInstruction": [
            edge,
            edge,
            k,
            blocks,
            rng.choice([4, 8] if edge == 1 else [1, blocks]),
            *tiles,
            *waves,
        ],
        "DepthU": max(k * steps, 4) * split,
        "WorkGroup": [16, 16, split],
        "ScheduleIterAlg": rng.choice([0, 1, 2, 3, 3, 3]),
        "PrefetchGlobalRead": rng.choice([0, 1, 2, 2]),
        "PrefetchLocalRead": rng.choice([0, 1, 1, 2, 3]),
    }
    shared_parameters(rng, arch, problem, parameters)
    if "Sparse" in problem:
        parameters.update(SourceSwap=problem["Sparse"] == 2, AssertSummationElementMultiple=8)
        sometimes(
            rng,
            parameters,
            0.25,
            DirectToVgprSparseMetadata=[True],
            TransposeLDSMetadata=[0, 2],
            LdsPadMetadata=[4],
        )
    route = rng.choice(["staged", "staged", "direct", "registers"])
    if route == "direct" and is_rdna:
        route = "staged"
    if route == "direct":
        which = rng.choice([0, 0, 1, 2])
        parameters.update({"TDMInst": [3, 1, 2][which]} if arch == "gfx1250" else {"DirectToLds": which + 1})
        parameters["TransposeLDS"] = 1
        sometimes(
            rng, parameters, 0.3, DtlPlusLdsBuf=[1], **({"PrefetchGlobalRead": [3]} if which == 0 else {})
        )
    else:
        sometimes(rng, parameters, 0.6, TransposeLDS=[0, 1, 2] if bits >= 8 else [1])
        sometimes(
            rng,
            parameters,
            0.2,
            GlobalReadVectorWidthA=[1, 2, 4],
            GlobalReadVectorWidthB=[2, 4],
            NumLoadsCoalescedA=[2],
        )
        sometimes(rng, parameters, 0.25, WaveSeparateGlobalReadA=[1, 2], WaveSeparateGlobalReadB=[1, 2])
        sometimes(
            rng, parameters, 0.25, LdsPadA=[0, 4, 8], LdsPadB=[0, 8, 16], LdsBlockSizePerPadA=[0, 128, 256]
        )
    if route == "registers" and bits >= 8:
        parameters.update({f"DirectToVgpr{side}": True for side in rng.choice(["A", "B", "AB"])})
    if route != "direct" or parameters["PrefetchGlobalRead"] < 2:
        sometimes(rng, parameters, 0.5, **{"1LDSBuffer": [1, 1, -1]})
    elif parameters["ScheduleIterAlg"] == 2:
        parameters["ScheduleIterAlg"] = 3
    if bits >= 8:
        widths = [[width for width in (1, 2, 4) if count % width == 0] for count in tiles]
        sometimes(
            rng,
            parameters,
            0.4,
            VectorWidthA=widths[0],
            VectorWidthB=widths[1],
            LocalReadVectorWidth=[1, 2, 4, 8, 16],
        )
    sometimes(rng, parameters, 0.3, LDSTrInst=[True], ClusterLocalRead=[0], ConvertAfterDS=[True])
    sometimes(
        rng, parameters, 0.12, ScheduleGlobalRead=[0], ScheduleLocalWrite=[0], ScheduleGROverBarrier=[0, 1]
    )
    sometimes(
        rng,
        parameters,
        0.12,
        GlobalReadPerMfma=[0.25, 2],
        LocalWritePerMfma=[0.5, 2],
        ExtraLatencyForLR=[-20, 30],
    )
    sometimes(
        rng, parameters, 0.12, InnerUnroll=[2 - steps % 2], ForceUnrollSubIter=[True], SwapGlobalReadOrder=[1]
    )
    sometimes(
        rng,
        parameters,
        0.12,
        StoreRemapVectorWidth=[2, 4],
        Use64bShadowLimit=[False],
        ExpertSchedulingMode=[2],
    )
    if route == "direct":
        sometimes(
            rng,
            parameters,
            0.25,
            GlobalReadVectorWidthA=[max(1, 32 // bits)],
            LdsPadA=[16],
            WaveSeparateGlobalReadA=[1],
        )
    return Case(problem, parameters, iteration_depth(arch, problem, parameters))


def write_config(path, arch, cases, seed=0):
    """JSON is YAML too."""
    rng = random.Random(seed)
    problems = [
        [
            case.problem,
            {
                "ForkParameters": [{name: [value]} for name, value in case.parameters.items()],
                "BenchmarkFinalParameters": [{"ProblemSizes": case.sizes(rng)}],
            },
        ]
        for case in cases
    ]
    path.write_text(json.dumps({"GlobalParameters": {"Architecture": arch}, "BenchmarkProblems": problems}))
    return path


def random_cases(make, arch, seeds):
    return [make(random.Random(f"{arch} {seed}"), arch) for seed in seeds]
