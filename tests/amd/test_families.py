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
