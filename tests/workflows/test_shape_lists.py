"""Lists of shapes, in every format, give the problems that they mean, or an error with its line."""

import csv
from pathlib import Path

import pytest
import yaml


def tune(cli, folder, contents, *flags, name="f.csv", arch="sm_90a", status=0):
    (folder / name).write_text(contents, encoding="utf-8")
    return cli.json(
        "tune", folder / name, "--arch", arch, "--estimate", "-o", folder / "out", *flags, status=status
    )


def tuned(report):
    with Path(report["csv"]).open(encoding="utf-8") as table:
        return sorted(
            f"{row['m']}x{row['n']}x{row['k']} {row['problem_type']}" for row in csv.DictReader(table)
        )


def test_hipblaslt_benchs_columns_reach_the_logic_file(cli, tmp_path):
    contents = "transA,transB,m,n,k,a_type,b_type,d_type\nN,T,64,96,128,f16_r,f16_r,f32_r\n"
    report = tune(cli, tmp_path, contents, arch="gfx942")
    assert tuned(report) == ["64x96x128 Cijk_Ailk_Bjlk_HSS_BH"]
    stored = yaml.safe_load(Path(report["logic"][0]).read_text())[4]
    assert [stored[key] for key in ("DataType", "DestDataType", "TransposeA", "TransposeB")] == [
        4,
        0,
        False,
        True,
    ]


def test_an_epilogue_reaches_the_library(cli, tmp_path):
    line = "hipblaslt-bench -m 64 -n 32 -k 128 --transA T --a_type f8_r --b_type bf8_r --scaleA 1 --bias_vector\n"
    report = tune(cli, tmp_path, line, name="gemms.log", arch="gfx942")
    name = "Cijk_Alik_Bljk_F8NB8NHS_BH_BiasH_SAB"
    assert tuned(report) == [f"64x32x128 {name}"]
    (kernel,) = cli.json("library", report["logic"][0], "-o", tmp_path / "library")["kernels"]
    assert kernel["name"].startswith(f"{name}_MT")


def test_results_are_a_list_of_what_was_tuned(cli, tmp_path):
    first = tune(cli, tmp_path, "m,n,k\n16,64,128\n", "--dtype", "fp8", "--row-major")
    (tmp_path / "again").mkdir()
    again = tune(cli, tmp_path / "again", Path(first["csv"]).read_text())
    assert tuned(again) == tuned(first) == ["64x16x128 Cijk_Alik_Bljk_F8BS_BH"]


@pytest.mark.parametrize("name", ["log.yaml", "hipblaslt_1234"])
def test_a_yaml_log_is_told_from_a_config(cli, tmp_path, name):
    contents = "- { function: matmul, M: 64, N: 32, K: 128, transA: T, call_count: 7 }\n"
    report = tune(cli, tmp_path, contents, name=name)
    assert tuned(report) == ["64x32x128 Cijk_Alik_Bljk_HHS_BH"]
    assert "call_count" in report["notes"][0]


@pytest.mark.parametrize("bias", [0, 1])
def test_hipblaslt_picks_the_winner_of_a_call_with_an_activation(cli, tmp_path, bias):
    rows = f"m,n,k,activation,bias\n64,32,128,gelu,{bias}\n64,32,128,relu,{bias}\n32,32,256,relu,{bias}\n"
    report = tune(cli, tmp_path, rows, arch="gfx942")
    (logic,) = report["logic"]
    stored = yaml.safe_load(Path(logic).read_text())
    assert stored[4]["ActivationType"] == "hipblaslt_all"
    cli("library", logic, "-o", tmp_path / "library")
    assert [winner["size"] for winner in report["winners"]] == ["64x32x128", "32x32x256"]
    for winner in report["winners"]:
        for activation in ("gelu", "relu"):
            call = ("--size", winner["size"], "--activation", activation, *("--bias-type", "bf16") * bias)
            pick = cli.json("select", "--library", tmp_path / "library", *call)
            assert stored[5][pick["logic_index"]]["SolutionNameMin"] == winner["kernel"]


def test_a_call_is_timed_with_its_own_activation(cli, tmp_path):
    relu, gelu = (
        tune(cli, tmp_path, f"m,n,k,activation\n64,32,128,{name}\n", "--exhaustive", arch="gfx942")[
            "winners"
        ][0]
        for name in ("relu", "gelu")
    )
    assert not gelu["resumed"]
    assert gelu["cycles"] > relu["cycles"]


@pytest.mark.parametrize(
    ("arch", "activation", "suffix"), [("sm_90a", "gelu", "_A3"), ("gfx942", "gelu_erf", "_A14")]
)
def test_an_activation_that_no_launch_chooses_stays_compiled_in(cli, tmp_path, arch, activation, suffix):
    report = tune(cli, tmp_path, f"m,n,k,activation\n64,32,128,{activation}\n", arch=arch)
    assert tuned(report) == [f"64x32x128 Cijk_Alik_Bljk_BBS_BH{suffix}"]


def test_integers_take_no_gelu_at_launch_either(cli, tmp_path):
    rows = "m,n,k,dtype,out_dtype,activation\n64,32,128,i8,i8,relu\n64,64,128,i8,i8,gelu\n"
    report = tune(cli, tmp_path, rows, arch="gfx942", status=1)
    assert [winner["size"] for winner in report["winners"]] == ["64x32x128"]
    assert report["unsolved"] == [{"size": "64x64x128", "reason": "gelu needs a ComputeDataType of f32"}]


@pytest.mark.parametrize("end", ["\r\n", "\r", " \t\r\n"])
@pytest.mark.parametrize(
    "lines",
    [
        ["m,n,k,note", '64,32,128,"two', 'lines"', "{},16,256,"],
        ["hipblaslt-bench -m 64 \\", "  -n 32 -k 128", "hipblaslt-bench -m {} -n 16 -k 256"],
        [
            "- {{function: matmul, M: 64,",
            "   N: 32, K: 128}}",
            "- {{function: matmul, M: {}, N: 16, K: 256}}",
        ],
    ],
)
def test_line_ends_change_neither_the_sizes_nor_the_line_of_an_error(cli, tmp_path, lines, end):
    saved = "\ufeff" + end.join(lines) + end * 2
    report = tune(cli, tmp_path, saved.format(32), name="sizes")
    assert [winner["size"] for winner in report["winners"]] == ["64x32x128", "32x16x256"]
    assert (
        f"sizes:{len(lines)}: "
        in tune(cli, tmp_path, saved.format("many"), name="sizes", status=2)["message"]
    )
