"""Seeded random epilogues and work splits, laid over the random solutions of solutions.py."""

import json
import random

from amd.solutions import INSTRUCTIONS, classic_case, sometimes, subtile_case

ARCHS = ["gfx942", "gfx950", "gfx1250"]
# One GPU of each of the other families, which have only the classic pipeline.
FAMILIES = ["gfx90a", "gfx1100", "gfx1201"]
ALGORITHMS = ["MultipleBuffer", "SingleBuffer", "MultipleBufferSingleKernel"]
PIECEWISE = ["none", "abs", "clippedrelu", "leakyrelu", "relu"]
ACTIVATIONS = [*PIECEWISE, "gelu", "sigmoid", "tanh", "dgelu", "geluscaling", "silu"]


def small_tile(arch, tiles=(2, 2), waves=(2, 1), **more):
    """By default 64x32x64, from the target's usual pipeline."""
    return {
        "MatrixInstruction": [16, 16, 16 if arch == "gfx942" else 32, 1, 1, *tiles, *waves],
        "DepthU": 64,
        "UseSubtileImpl": arch != "gfx942",
        "PrefetchGlobalRead": 2,
        **more,
    }


def sweep(problem, parameters, sizes=((1, 1, 1, 1),), **launches):
    """One entry of BenchmarkProblems. Sizes are M, N, batch, K."""
    final = [{"ProblemSizes": [{"Exact": list(size)} for size in sizes]}]
    final += [{name: values} for name, values in launches.items()]
    return [
        problem,
        {
            "ForkParameters": [{name: [value]} for name, value in parameters.items()],
            "BenchmarkFinalParameters": final,
        },
    ]


def write_sweeps(path, arch, sweeps):
    path.write_text(json.dumps({"GlobalParameters": {"Architecture": arch}, "BenchmarkProblems": sweeps}))
    return path


def add_epilogue(rng, problem):
    """Returns what to choose at launch."""
    if problem["ComputeDataType"] == "I" and rng.random() < 0.5:
        problem["ComputeDataType"] = "S"
    compute = problem["ComputeDataType"]
    types = {"D": ["D"], "I": ["I", "I8"], "S": ["S", "H", "B", "F8", "B8", "I8", "I"]}[compute]
    problem["DestDataType"] = rng.choice(types)
    sometimes(rng, problem, 0.5, UseBias=[1, 2, 3], UseScaleAlphaVec=[1, 2, 3], Activation=[True])
    sometimes(rng, problem, 0.3, UseScaleAB=["Scalar", "Vector"], UseScaleCD=[True])
    sometimes(rng, problem, 0.2, UseE=[True], Gradient=[True], OutputAmaxD=[compute == "S"], UseBeta=[False])
    sometimes(rng, problem, 0.5, DataTypeE=types, BiasSrc="ABD")
    problem["BiasDataTypeList"] = sorted({rng.choice(types[:3]), rng.choice(types[:3])})
    activations = ACTIVATIONS if compute == "S" else PIECEWISE
    problem["ActivationType"] = rng.choice(["all", rng.choice(activations[1:])])
    return {
        "ActivationArgs": [[{"Enum": rng.choice(activations)}]],
        "BiasTypeArgs": problem["BiasDataTypeList"],
        "FactorDimArgs": [0, 1],
    }


def add_order(rng, parameters):
    sometimes(rng, parameters, 0.4, WorkGroupMapping=[-3, -1, 0, 1, 2, 3], WorkGroupMappingXCC=[2, 4, 8])
    sometimes(rng, parameters, 0.3, WorkGroupMappingXCCGroup=[0, 6, 8], KernArgsVersion=[0, 1, 3, 3])
    if rng.random() < 0.25:
        parameters["SpaceFillingAlgo"] = [rng.randint(0, 5) for _ in range(rng.randint(1, 3))]
        parameters["SFCWGM"] = [rng.randint(1, 3) for _ in range(4)]
    if parameters.get("KernArgsVersion", 2) < 2:
        for name in (
            "WorkGroupMappingXCC",
            "GlobalSplitUCoalesced",
            "GlobalSplitUWorkGroupMappingRoundRobin",
        ):
            parameters.pop(name, None)


def add_global_split(rng, problem, parameters):
    parameters.update(GlobalSplitU=rng.choice([1, 2, 3, 5]), GlobalSplitUAlgorithm=rng.choice(ALGORITHMS))
    sometimes(
        rng, parameters, 0.3, GlobalSplitUCoalesced=[True], GlobalSplitUWorkGroupMappingRoundRobin=[True]
    )
    sometimes(rng, problem, 0.2, GroupedGemm=[True])


def add_stream_k(rng, problem, parameters):
    mode = rng.choice([1, 2, 3, 3, 3, 4, 5])
    parameters.update(StreamK=mode, GlobalSplitU=0, StreamKGrid=rng.choice([-1, 1, 2, 3, 5, 7, 11, 16]))
    sometimes(rng, parameters, 0.4, StreamKFixupTreeReduction=[1], StreamKXCCMapping=[2, 3, 8])
    sometimes(rng, parameters, 0.7, StreamKPieces=[2, 3, 5], StreamKQueue=[True])
    if parameters["PrefetchGlobalRead"] > 0:
        sometimes(rng, parameters, 0.4, PrefetchAcrossPersistent=[1])
    if mode == 3 and rng.random() < 0.2:
        parameters["StreamKForceDPOnly"] = 1
    elif mode < 4 and problem["DestDataType"] in "SD" and not problem.get("Activation"):
        sometimes(rng, parameters, 0.4, StreamKAtomic=[1])


def random_sweep(arch, seed):
    rng = random.Random(f"splits {arch} {seed}")
    case = (classic_case if "narrow" not in INSTRUCTIONS[arch] or rng.random() < 0.5 else subtile_case)(
        rng, arch
    )
    launches = add_epilogue(rng, case.problem) if rng.random() < 0.6 else {}
    rng.choice([add_global_split, add_stream_k])(rng, case.problem, case.parameters)
    add_order(rng, case.parameters)
    sometimes(
        rng, case.parameters, 0.2, StoreRemapVectorWidth=[2, 4, 8], StoreVectorWidth=[1, 2], NonTemporalD=[4]
    )
    case.parameters.pop("AssertSummationElementMultiple", None)
    m, n = case.macro_tile()
    depth = case.iteration_depth
    unit = case.parameters.get("AssertFree0ElementMultiple", 1)
    sizes = [
        (
            rng.randint(m, 3 * m) // unit * unit,
            rng.randint(n, 2 * n + 1),
            1,
            rng.randint(2 * depth, 5 * depth),
        ),
        (8 * rng.randint(1, m // 4 + 1), rng.randint(1, n), 2, rng.choice([0, 1, depth, 3 * depth])),
    ]
    return sweep(case.problem, case.parameters, sizes, **launches)
