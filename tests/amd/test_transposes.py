"""The subtile pipeline in NN, NT and TT, and the classic pipeline's loop in those transposes."""

import random

import pytest
from amd.listing import config, main_loop, subtile
from amd.solutions import classic_case, sometimes, subtile_case
from amd.splits import add_stream_k
from amd.test_random_solutions import passing

ARCHS = ["gfx950", "gfx1250"]
TRANSPOSES = ["NN", "NT", "TT"]


def transposed(letters):
    return {"TransposeA": letters[0] == "T", "TransposeB": letters[1] == "T"}


def transposed_case(rng, arch):
    case = subtile_case(rng, arch)
    case.problem.update(transposed(rng.choice(TRANSPOSES)))
    if arch == "gfx950" and {"MXBlockA", "MXBlockB"} & case.problem.keys():
        sometimes(rng, case.parameters, 0.3, MXScaleFormat=["HostPreSwizzle"])
    sometimes(rng, case.parameters, 0.15, ScheduleIterAlg=[4], LdsPadA=[0, 16])
    if case.problem["DataType"] in ("H", "B"):
        sometimes(rng, case.parameters, 0.2, GlobalReadVectorWidthB=[2])
    if rng.random() < 0.25 and "ClusterDim" not in case.parameters:
        add_stream_k(rng, case.problem, case.parameters)
    return case


def fourth_algorithm_case(rng, arch):
    case = classic_case(rng, arch)
    case.parameters["ScheduleIterAlg"] = 4
    return case


@pytest.mark.parametrize("arch", ARCHS)
def test_random_solutions(cli, tmp_path, arch):
    assert len(passing(cli, tmp_path, transposed_case, arch, range(16))) >= 10


@pytest.mark.long
@pytest.mark.parametrize("arch", ARCHS)
def test_many_random_solutions(cli, tmp_path, arch):
    assert len(passing(cli, tmp_path, transposed_case, arch, range(16, 316))) >= 200


def six_bit_case(rng, arch):
    while "6" not in (case := classic_case(rng, arch)).problem["DataType"]:
        pass
    case.problem.update(transposed(rng.choice(TRANSPOSES)))
    return case


def test_six_bit_operands_in_the_classic_pipeline(cli, tmp_path):
    assert len(passing(cli, tmp_path, six_bit_case, "gfx1250", range(8))) >= 4


def estimate(cli, path, size="256x256x1024"):
    report = cli.json("check", path, f"--size={size}", "--quick", "--tiles", 1, "-o", path.parent / "out")
    assert report["valid"]
    return report["kernels"][0], report["results"][0]


@pytest.mark.parametrize("arch", ARCHS)
def test_the_loop_is_as_busy_as_in_tn(cli, tmp_path, arch):
    busy = {}
    for letters in ["TN", *TRANSPOSES]:
        _, result = estimate(cli, subtile(tmp_path, arch, problem=transposed(letters)), "256x256x320")
        busy[letters] = result["main_loop_matrix_busy"]
    assert min(busy.values()) >= 0.99 * busy["TN"], busy


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("data_type", ["B", "F8", "MXF8", "MXF4"])
def test_reads_have_no_bank_conflicts(cli, tmp_path, arch, data_type):
    rng = random.Random(f"{arch} {data_type}")
    for letters in TRANSPOSES:
        # The pad that fp4 needs on gfx950 must lie between two loads, which takes a multiple of 64 rows.
        tiles = [rng.choice([2, 4, 6]) if "F4" in data_type else rng.randint(1, 6) for _ in range(2)]
        path = subtile(tmp_path, arch, data_type, tiles, problem=transposed(letters))
        kernel, result = estimate(cli, path, "32x32x2048")
        assert result["main_loop_matrix_busy"] is not None
        assert result["main_loop_read_conflict_cycles"] == 0, (letters, tiles)
        assert not [line for line in main_loop(kernel) if line.startswith("v_perm")]


@pytest.mark.parametrize(
    ("arch", "data_type", "parameters", "named"),
    [
        ("gfx950", "F6", {}, "TransposeA"),
        ("gfx1250", "F6", {}, "TransposeA"),
        ("gfx1250", "MXF8", {"MXScaleFormat": "NoSwizzle"}, "MXScaleFormat"),
    ],
)
def test_what_has_no_read_is_unsupported(cli, tmp_path, arch, data_type, parameters, named):
    path = subtile(tmp_path, arch, data_type, (2, 2), problem=transposed("NN"), **parameters)
    (rejection,) = cli.json("generate", path, "-o", tmp_path / "out", status=None)["rejected"]
    assert rejection["kind"] == "unsupported"
    assert named in rejection["reason"]


@pytest.mark.parametrize("route", [{}, {"DirectToLds": 1}])
def test_classic_transposing_reads_have_no_bank_conflicts(cli, tmp_path, route):
    parameters = {"MatrixInstruction": [16, 16, 32, 1, 1, 4, 4, 2, 2], "DepthU": 64, "LDSTrInst": True}
    path = config(tmp_path, "gfx950", problem=transposed("NT"), **parameters, **route)
    _, result = estimate(cli, path, "128x128x320")
    assert result["main_loop_matrix_busy"] is not None
    assert result["main_loop_read_conflict_cycles"] == 0


@pytest.mark.parametrize("arch", ["gfx942", *ARCHS])
def test_random_solutions_of_algorithm_4(cli, tmp_path, arch):
    assert len(passing(cli, tmp_path, fourth_algorithm_case, arch, range(100, 106))) >= 3


def test_algorithm_4_takes_no_steering_and_needs_no_prefetch(cli, tmp_path):
    def built(algorithm, **parameters):
        tile = {"MatrixInstruction": [16, 16, 32, 1, 1, 4, 4, 2, 2], "DepthU": 128}
        path = config(tmp_path, "gfx1250", ScheduleIterAlg=algorithm, **tile, **parameters)
        kernel, result = estimate(cli, path, "128x128x640")
        return main_loop(kernel), kernel["superseded"], result["main_loop_cycles"]

    steered, superseded, _ = built(4, ScheduleLocalWrite=0)
    assert superseded == ["ScheduleLocalWrite"]
    assert steered == built(4)[0] != built(3, ScheduleLocalWrite=0)[0]
    assert built(4, PrefetchGlobalRead=0)[2] < built(3, PrefetchGlobalRead=0)[2]


@pytest.mark.parametrize("letters", TRANSPOSES)
def test_packs_hide_behind_the_classic_loop(cli, tmp_path, letters):
    def busy(problem):
        parameters = {"MatrixInstruction": [16, 16, 32, 1, 1, 8, 8, 2, 2], "DepthU": 64, "DirectToLds": 1}
        path = config(tmp_path, "gfx950", problem=problem, PrefetchGlobalRead=2, StaggerU=0, **parameters)
        return estimate(cli, path, "256x256x320")[1]["main_loop_matrix_busy"]

    assert busy(transposed(letters)) >= 0.98 * busy(None)


@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize("letters", TRANSPOSES)
def test_selection_takes_the_subtile_pipeline(cli, arch, letters):
    choice = cli.json("select", "--arch", arch, "--transpose", letters, "--size", "4096x4096x1024")
    assert choice["parameters"]["UseSubtileImpl"]


@pytest.mark.parametrize("pipeline", [True, False])
def test_pre_swizzled_scales(cli, tmp_path, pipeline):
    """Their leading stride counts rows here, and blocks only where K is contiguous."""
    parameters = {"MatrixInstruction": [16, 16, 128, 1, 1, 2, 2, 2, 1], "MXScaleFormat": "HostPreSwizzle"}
    path = config(
        tmp_path, "gfx950", "MXF4", transposed("NT"), DepthU=256, UseSubtileImpl=pipeline, **parameters
    )
    assert cli.json("check", path, "--size=100x70x900", "-o", tmp_path / "out")["valid"]
