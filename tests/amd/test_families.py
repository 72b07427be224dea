"""gfx90a, RDNA 3 and RDNA 4: random solutions, epilogues and work splits, selection, and each chip's own traits."""

import pytest
from amd.solutions import INSTRUCTIONS, classic_case
from amd.splits import ARCHS, FAMILIES, random_sweep, sweep, write_sweeps
from amd.test_random_solutions import passing
from amd.test_real_configs import assert_sample_passes, path_of
from configs import BF16_TN

SIBLINGS = [arch for arch in INSTRUCTIONS if arch not in ARCHS + FAMILIES]
F64 = {"OperationType": "GEMM", "DataType": "D", "TransposeA": False, "TransposeB": True, "Batched": True}


@pytest.mark.parametrize("count", [12, pytest.param(700, marks=pytest.mark.long)])
@pytest.mark.parametrize("arch", FAMILIES)
def test_random_solutions(cli, tmp_path, arch, count):
    assert len(passing(cli, tmp_path, classic_case, arch, range(count))) >= 0.6 * count


@pytest.mark.parametrize("count", [12, pytest.param(300, marks=pytest.mark.long)])
@pytest.mark.parametrize("arch", FAMILIES)
def test_random_epilogues_and_splits(cli, tmp_path, arch, count):
    path = write_sweeps(tmp_path / "config.yaml", arch, [random_sweep(arch, seed) for seed in range(count)])
    report = cli.json("check", path, status=None)
    assert [result for result in report["results"] if not result["valid"]][:1] == []
    assert len(report["kernels"]) >= count // 4


@pytest.mark.parametrize("arch", SIBLINGS)
def test_the_other_chips(cli, tmp_path, arch):
    assert passing(cli, tmp_path, classic_case, arch, range(3))


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_what_rdna_does_another_way_is_superseded(cli, tmp_path, arch):
    asked = {"WavefrontSize": 64, "GlobalSplitUAlgorithm": "SingleBuffer"}
    parameters = {"WorkGroup": [8, 8, 1], "ThreadTile": [2, 2], "DepthU": 8, "GlobalSplitU": 2, **asked}
    path = write_sweeps(tmp_path / "config.yaml", arch, [sweep(F64, parameters, [(20, 20, 1, 50)])])
    (kernel,) = cli.json("check", path)["kernels"]
    assert asked.keys() <= set(kernel["superseded"])


def test_a_gpu_without_8_bit_floats_says_so(cli, tmp_path):
    parameters = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 1, 1]}
    path = write_sweeps(
        tmp_path / "config.yaml", "gfx90a", [sweep(BF16_TN | {"DestDataType": "F8"}, parameters)]
    )
    (rejection,) = cli.json("generate", path, "-o", tmp_path, status=1)["rejected"]
    assert "gfx90a has no 8-bit floats" in rejection["reason"]


@pytest.mark.parametrize(("arch", "dtype"), [("gfx90a", "f16"), ("gfx1100", "f32"), ("gfx1201", "f64")])
def test_selection_takes_the_matrix_unit_where_there_is_one(cli, arch, dtype):
    chosen = cli("select", "--arch", arch, "--dtype", dtype, "--size", "512x512x512").stdout
    assert ("_MI16x16x1_" if arch == "gfx90a" else "_MI1x1x32_") in chosen


@pytest.mark.parametrize("arch", FAMILIES)
def test_what_is_tuned_on_the_device_makes_a_library(cli, tmp_path, hip_stand_in, monkeypatch, arch):
    monkeypatch.setenv("STAND_IN_GPUS", arch)
    shapes = tmp_path / "shapes.csv"
    shapes.write_text("m,n,k\n70,50,200\n")
    (winner,) = cli.json("tune", shapes, "--arch", arch, "-o", tmp_path / "tuned", "--budget", 1)["winners"]
    assert (winner["estimate"], winner["verified"]) == (False, True)
    (kernel,) = cli.json("library", tmp_path / "tuned/logic", "-o", tmp_path / "out", "--check")["kernels"]
    assert kernel["macro_tile"] == winner["macro_tile"]


def test_a_loop_that_waits_for_memory_loads_again_right_behind_each_write(cli, tmp_path):
    """The matrix instructions take 512 cycles, and a load 800."""
    parameters = {"MatrixInstruction": [32, 32, 8, 1, 1, 2, 1, 2, 2], "DepthU": 32, "PrefetchGlobalRead": 2}
    problem = BF16_TN | {"TransposeA": False}
    path = write_sweeps(
        tmp_path / "config.yaml",
        "gfx90a",
        [sweep(problem, parameters | {"1LDSBuffer": 0}, [(128, 64, 1, 256)])],
    )
    (result,) = cli.json("check", path)["results"]
    assert result["main_loop_cycles"] <= 800 + 64


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_max_occupancy_claims_no_more_lds_than_a_workgroup_can_have(cli, tmp_path, arch):
    parameters = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 1, 1], "MaxOccupancy": 1}
    path = write_sweeps(tmp_path / "config.yaml", arch, [sweep(BF16_TN, parameters, [(20, 20, 1, 50)])])
    (kernel,) = cli.json("check", path)["kernels"]
    assert kernel["lds_bytes"] == 64 << 10


@pytest.mark.parametrize(("tiles", "prefetch"), [((15, 1), 0), ((1, 13), 1), ((9, 2), 2)])
def test_bytes_that_fill_the_registers_are_packed_as_they_are_read(cli, tmp_path, tiles, prefetch):
    """On gfx11 a lane reads 16 bytes of each tile, one to a register."""
    problem = BF16_TN | {"DataType": "I8", "DestDataType": "I", "ComputeDataType": "I"}
    problem |= {"TransposeA": False, "TransposeB": True}
    parameters = {"MatrixInstruction": [16, 16, 16, 1, 1, *tiles, 2, 2], "DepthU": 32, "TransposeLDS": 0}
    parameters |= {"PrefetchGlobalRead": prefetch, "ScheduleIterAlg": 3, "PartialBlockFirst": False}
    parameters |= {"VectorWidthA": 1, "VectorWidthB": 1, "1LDSBuffer": int(prefetch == 2)}
    path = write_sweeps(tmp_path / "config.yaml", "gfx1100", [sweep(problem, parameters, [(70, 50, 1, 147)])])
    (kernel,) = cli.json("check", path)["kernels"]
    assert "ScheduleIterAlg" in kernel["superseded"]


def test_rdna_4_takes_the_old_number_of_fp8(cli, tmp_path):
    parameters = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 1, 1]}
    path = write_sweeps(tmp_path / "config.yaml", "gfx1201", [sweep(BF16_TN | {"DataType": 11}, parameters)])
    (kernel,) = cli.json("generate", path, "-o", tmp_path)["kernels"]
    assert "_F8BS_" in kernel["name"]


@pytest.mark.parametrize(
    ("arch", "name"), [("gfx90a", "i8_gsu"), ("gfx1100", "fp16_tn_gfx11"), ("gfx1201", "fp8_gfx12")]
)
def test_tensilelites_own_config(cli, shared, arch, name):
    assert_sample_passes(cli, path_of(shared, name), arch, 2)


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1201"])
def test_a_group_in_f64_keeps_the_arguments_of_its_activation(cli, tmp_path, arch):
    problem = F64 | {"GroupedGemm": True, "Activation": True, "ActivationType": "leaky_relu"}
    parameters = {"WorkGroup": [8, 8, 1], "ThreadTile": [2, 2], "DepthU": 8}
    path = write_sweeps(tmp_path / "config.yaml", arch, [sweep(problem, parameters, [(20, 20, 1, 50)])])
    (result,) = cli.json("check", path, status=None)["results"]
    assert result["valid"], result["findings"]


@pytest.mark.parametrize(("local_splits", "width"), [(2, 8), (4, 4), (4, 8)])
def test_a_remapped_run_does_not_cross_the_end_of_a_short_batch(cli, tmp_path, local_splits, width):
    """RDNA 3's lanes own single rows, so three tiles can come in batches of 6 or 12 rows."""
    problem = {"OperationType": "GEMM", "DataType": "I8", "HighPrecisionAccumulate": True, "Batched": True}
    parameters = {
        "MatrixInstruction": [16, 16, 16, 1, 1, 3, *([3, 1, 2] if local_splits == 2 else [1, 1, 1])],
        "WorkGroup": [16, 16, local_splits],
        "DepthU": 64,
        "1LDSBuffer": 1,
        "StoreRemapVectorWidth": width,
    }
    path = write_sweeps(
        tmp_path / "config.yaml", "gfx1100", [sweep(problem, parameters, [(107, 99, 1, 199)])]
    )
    (result,) = cli.json("check", path, status=None)["results"]
    assert result["valid"], result["findings"]
