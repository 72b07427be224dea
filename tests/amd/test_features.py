"""Seeded random solutions, each with one of the rarer features of a problem type or of a solution."""

import itertools
import random
import re

import pytest
from amd.solutions import INSTRUCTIONS, classic_case, sometimes, subtile_case
from amd.splits import (
    ARCHS,
    FAMILIES,
    add_epilogue,
    add_global_split,
    add_stream_k,
    small_tile,
    sweep,
    write_sweeps,
)
from configs import BF16_TN

TRANSCENDENTAL = ["swish", "gelu_erf"]
POLYNOMIAL = ["clamp", "drelu", "squared_relu"]


def draw(rng, arch, suits=lambda case: True):
    """A random case of either pipeline that `suits` accepts."""
    while True:
        is_classic = "narrow" not in INSTRUCTIONS[arch] or rng.random() < 0.6
        case = (classic_case if is_classic else subtile_case)(rng, arch)
        if suits(case):
            return case


def with_activation(rng, arch):
    case = draw(rng, arch)
    add_epilogue(rng, case.problem)
    names = POLYNOMIAL + (TRANSCENDENTAL if case.problem["ComputeDataType"] == "S" else [])
    case.problem.update(Activation=True, ActivationType=rng.choice(names))
    return case


def with_gate(rng, arch):
    case = draw(rng, arch)
    add_epilogue(rng, case.problem)
    types = {"D": ["D"], "I": ["I", "I8"], "S": ["S", "H", "B", "F8", "I8"]}[case.problem["ComputeDataType"]]
    case.problem.update(UseGateResidual=True, GateResidualDataTypeList=rng.choices(types, k=2))
    sometimes(rng, case.parameters, 0.3, StoreRemapVectorWidth=[4], NonTemporalGate=[4])
    return case


def narrowed(rng, arch):
    """One operand or both are stored in 16 bits and multiplied in 8."""
    case = draw(
        rng,
        arch,
        lambda case: (
            set(re.findall(r"..", case.problem["DataType"])) in ({"F8"}, {"B8"}, {"F8", "B8"})
            and not {"MXBlockA", "MXBlockB", "Sparse"} & case.problem.keys()
            and not {"UseSubtileImpl", "DirectToLds", "TDMInst"} & case.parameters.keys()
        ),
    )
    case.problem.update({f"DataType{side}": rng.choice("HHB") for side in rng.choice(["A", "B", "AB"])})
    sometimes(rng, case.problem, 0.6, UseScaleAB=["Scalar"])
    sometimes(rng, case.parameters, 0.3, ConvertAfterDS=[True])
    return case


def with_scales_before_narrowing(rng, arch):
    case = narrowed(rng, arch)
    case.problem["UseScaleAB"] = "Scalar"
    return case


def with_stochastic_rounding(rng, arch):
    if rng.random() < 0.6:
        case = narrowed(rng, arch)
        sometimes(rng, case.problem, 0.3, DestDataType=["F8", "B8"])
    else:
        case = draw(rng, arch, lambda case: case.problem["ComputeDataType"] == "S")
        add_epilogue(rng, case.problem)
        case.problem["DestDataType"] = rng.choice(["F8", "B8"])
    case.problem["StochasticRounding"] = True
    return case


def with_small_f64_instruction(rng, arch):
    case = draw(rng, arch, lambda case: case.problem["DataType"] == "D")
    case.parameters["MatrixInstruction"][:5] = [4, 4, 4, 4, rng.choice([1, 2, 4])]
    return case


def without_matrix_instruction(rng, arch):
    case = draw(
        rng, arch, lambda case: case.problem["DataType"] == "S" and "F32XdlMathOp" not in case.problem
    )
    case.problem.update(dict.fromkeys(["DataType", "DestDataType", "ComputeDataType"], rng.choice("SD")))
    threads = rng.choice([(4, 16), (16, 4), (16, 16), (2, 32), (24, 8), (64, 2)])
    tiles = [rng.choice([1, 2, 3, 4, 8]) for _ in "MN"]
    for name in ("MatrixInstruction", "VectorWidthA", "VectorWidthB"):
        case.parameters.pop(name, None)
    case.parameters.update(
        WorkGroup=[*threads, rng.choice([1, 1, 2])], ThreadTile=tiles, DepthU=rng.choice([4, 8, 16])
    )
    case.macro_tile = lambda: (threads[0] * tiles[0], threads[1] * tiles[1])
    case.iteration_depth = case.parameters["DepthU"]
    return case


def with_complex_numbers(rng, arch):
    if rng.random() < 0.35:
        case = without_matrix_instruction(rng, arch)
        case.parameters["ThreadTile"] = [min(count, 3) for count in case.parameters["ThreadTile"]]
        for name in ("UseSubtileImpl", "PartitionSizeM", "PartitionSizeN", "ClusterDim"):
            case.parameters.pop(name, None)
    else:
        case = draw(
            rng,
            arch,
            lambda case: (
                case.problem["DataType"] in ("S", "D")
                and not {"F32XdlMathOp", "UseSubtileImpl"} & {*case.problem, *case.parameters}
            ),
        )
    letter = {"S": "C", "D": "Z"}[case.problem["DataType"]]
    case.problem.update(dict.fromkeys(["DataType", "DestDataType", "ComputeDataType"], letter))
    sometimes(rng, case.problem, 0.5, ComplexConjugateA=[True], ComplexConjugateB=[True])
    sometimes(rng, case.problem, 0.1, UseBeta=[False])
    return case


def with_dot_products(rng, arch):
    case = draw(
        rng, arch, lambda case: case.problem["DataType"] in ("H", "B") and "Sparse" not in case.problem
    )
    add_epilogue(rng, case.problem)
    case.parameters = {
        "WorkGroup": rng.choice([[64, 1, 1], [1, 64, 1], [8, 8, 8], [2, 2, 32]]),
        "ThreadTile": [rng.choice([1, 2, 3]) for _ in "MN"],
        "WaveSplitK": True,
        "PrefetchGlobalRead": rng.choice([0, 2]),
        "DepthU": rng.choice([8, 64, 512]),
        "InnerUnroll": rng.choice([1, 4]),
    }
    case.macro_tile = lambda: (48, 48)
    return case


def grouped_with_block_scales(rng, arch):
    case = draw(rng, arch, lambda case: "MXBlockA" in case.problem)
    case.problem["GroupedGemm"] = True
    return case


def with_float_scales(rng, arch):
    case = draw(rng, arch, lambda case: "F4" in case.problem["DataType"] and "MXBlockA" in case.problem)
    types = re.findall(r"..", case.problem["DataType"])
    scale, block = rng.choice(["F8", "E5M3"]), rng.choice([16, 32])
    for side, data in zip("AB", (types[0], types[-1]), strict=True):
        case.problem.update({f"MXBlock{side}": block, f"DataTypeMXS{side}": scale if data == "F4" else "E8"})
    return case


def with_cache_hints(rng, arch):
    case = draw(rng, arch)
    for tensor in ["A", "B", "MXSA", "MXSB", "Metadata", "C", "D"]:
        choices = {
            "NonTemporal": range(8),
            "TemporalHint": range(8 if tensor == "D" else 7),
            "NonVolatile": [1],
        }
        sometimes(rng, case.parameters, 0.7, **{name + tensor: values for name, values in choices.items()})
    return case


FEATURES = [
    *itertools.product([with_activation, with_gate, without_matrix_instruction], ARCHS + FAMILIES),
    *itertools.product([with_scales_before_narrowing, with_stochastic_rounding], [*ARCHS, "gfx1201"]),
    *itertools.product([with_complex_numbers, with_dot_products], ARCHS + FAMILIES),
    (with_small_f64_instruction, "gfx90a"),
    (with_small_f64_instruction, "gfx942"),
    (with_small_f64_instruction, "gfx950"),
    (grouped_with_block_scales, "gfx950"),
    (grouped_with_block_scales, "gfx1250"),
    (with_float_scales, "gfx1250"),
    (with_cache_hints, "gfx1250"),
]


@pytest.mark.parametrize("wanted", [3, pytest.param(30, marks=pytest.mark.long)])
@pytest.mark.parametrize(("make", "arch"), FEATURES)
def test_a_feature(cli, tmp_path, make, arch, wanted):
    built = 0
    for seed in range(4 * wanted):
        rng = random.Random(f"{make.__name__} {arch} {seed}")
        case = make(rng, arch)
        if rng.random() < 0.5:
            rng.choice([add_global_split, add_stream_k])(rng, case.problem, case.parameters)
        sizes = [size["Exact"] for size in case.sizes(rng)[-2:]]
        path = write_sweeps(tmp_path / "config.yaml", arch, [sweep(case.problem, case.parameters, sizes)])
        report = cli.json("check", path, "-j", 1, "--seed", seed, status=None)
        assert "error" not in report, (seed, report["message"])
        assert not [result for result in report["results"] if not result["valid"]], (seed, case)
        built += len(report["kernels"])
        if built == wanted:
            return
    pytest.fail(f"only {built} of the solutions were built")


def generated(cli, tmp_path, arch, problem, **parameters):
    path = write_sweeps(tmp_path / "config.yaml", arch, [sweep(problem, small_tile(arch, **parameters))])
    return cli.json("generate", path, "-o", tmp_path / "out", status=None)


@pytest.mark.parametrize(
    ("problem", "parameters", "named"),
    [
        ({"UseBias": 1}, {}, "UseBias"),
        ({"DestDataType": "S"}, {}, "DestDataType"),
        ({}, {"UseSubtileImpl": True}, "UseSubtileImpl"),
        ({}, {"CustomKernel": {"name": "Mine"}}, "CustomKernel"),
    ],
)
def test_what_a_complex_kernel_lacks_is_named(cli, tmp_path, problem, parameters, named):
    sweeps = [
        sweep(
            {"OperationType": "GEMM", "DataType": "C", "Batched": True} | problem, {"DepthU": 8} | parameters
        )
    ]
    path = write_sweeps(tmp_path / "config.yaml", "gfx950", sweeps)
    (rejected,) = cli.json("generate", path, "-o", tmp_path / "out", status=None)["rejected"]
    assert rejected["kind"] == "unsupported"
    assert named in rejected["reason"]


@pytest.mark.parametrize(
    "parameters", [{"MatrixInstruction": [16, 16, 4, 1, 1, 1, 1, 1, 1]}, {"ThreadTile": [1, 1]}]
)
def test_a_tuned_complex_type_makes_a_library(cli, tmp_path, parameters):
    problem = {"OperationType": "GEMM", "DataType": "Z", "Batched": True, "ComplexConjugateB": True}
    sweeps = [sweep(problem, {"DepthU": 8} | parameters, [[20, 20, 1, 40]])]
    cli.json("tune", write_sweeps(tmp_path / "config.yaml", "gfx950", sweeps), "-o", tmp_path / "tuned")
    (kernel,) = cli.json("library", tmp_path / "tuned/logic", "-o", tmp_path / "out")["kernels"]
    assert kernel["name"].startswith("Cijk_Ailk_BjlkC_ZZZ")


def test_cache_hints_reach_the_instructions(cli, tmp_path):
    generated(
        cli, tmp_path, "gfx1250", BF16_TN, TemporalHintA=2, NonVolatileA=1, TemporalHintD=7, TemporalHintC=3
    )
    (path,) = (tmp_path / "out").glob("*.s")
    hinted = set(re.findall(r"^\s*([a-z]+_[a-z]+).* (th:\w+(?: nv)?)", path.read_text(), re.MULTILINE))
    assert hinted == {
        ("tensor_load", "th:TH_LOAD_HT nv"),
        ("global_load", "th:TH_LOAD_LU"),
        ("global_store", "th:TH_STORE_NT_WB"),
    }


def test_cache_hints_are_superseded_where_instructions_take_none(cli, tmp_path):
    (kernel,) = generated(cli, tmp_path, "gfx950", BF16_TN, TemporalHintA=2, NonVolatile=1)["kernels"]
    assert {"TemporalHintA", "NonVolatileA", "NonVolatileD"} <= set(kernel["superseded"])


@pytest.mark.parametrize(
    ("problem", "parameters"),
    [
        ({"UseRMSEpilogue": True}, {}),
        ({"FusedA2A": "GemmA2A"}, {}),
        ({"MXBlockFreeA": 128}, {}),
        ({"MXBlockB": [128, 128]}, {}),
        ({"UseScaleAlphaVec": 5}, {}),
        ({"DataTypeA": "I4"}, {}),
        ({}, {"GlobalSplitUAlgorithm": "AtomicDest"}),
        ({}, {"MXScaleFormat": "HostPreSwizzle128x4"}),
        ({}, {"AssertSizeEqual": {"1": 64}}),
    ],
)
def test_what_heddle_lacks_is_refused_by_name(cli, tmp_path, problem, parameters):
    (rejection,) = generated(cli, tmp_path, "gfx950", BF16_TN | problem, **parameters)["rejected"]
    (name,) = problem | parameters
    assert rejection["kind"] == "unsupported"
    assert name in rejection["reason"]


def test_the_usual_values_of_lacked_features_ask_for_nothing(cli, tmp_path):
    usual = {"FusedA2A": "Disabled", "Int4EncodingA": "Signed", "MXBlockFreeA": 1, "ScaleBlockSizesA": []}
    steering = {"KRingShift": True, "ActivationAlt": True, "StinkyTofuParameters": {"WmmaBatchSize": 2}}
    (kernel,) = generated(cli, tmp_path, "gfx950", BF16_TN | usual, AssertSizeEqual={}, **steering)["kernels"]
    assert steering.keys() <= set(kernel["superseded"])


def test_an_operand_is_stored_as_it_is_multiplied_unless_its_type_is_given(cli, tmp_path):
    problem = {**BF16_TN, "DataType": "F8", "MacDataTypeA": "F8", "MacDataTypeB": "F4"}
    instruction = [16, 16, 128, 1, 1, 2, 2, 1, 1]
    (kernel,) = generated(cli, tmp_path, "gfx950", problem, MatrixInstruction=instruction, DepthU=256)[
        "kernels"
    ]
    assert kernel["name"].startswith("Cijk_Alik_Bljk_F8F4BS_")


def test_a_square_that_would_overflow_is_refused(cli, tmp_path):
    types = {"DataType": "I8", "DestDataType": "I", "ComputeDataType": "I"}
    problem = BF16_TN | types | {"Activation": True, "ActivationType": "squared_relu"}
    parameters = {"MatrixInstruction": [16, 16, 32, 1, 1, 1, 1, 1, 1]}
    path = write_sweeps(tmp_path / "config.yaml", "gfx942", [sweep(problem, parameters)])
    (rejected,) = cli.json("generate", path, "-o", tmp_path / "out", status=1)["rejected"]
    assert rejected["kind"] == "unsupported"
    assert "squared_relu would overflow i32" in rejected["reason"]
