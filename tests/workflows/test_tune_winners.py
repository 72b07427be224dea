"""Which solution wins: for each card, for each problem type, among ties, and within a budget."""

import json
from pathlib import Path

import pytest
import yaml
from configs import instruction, write_config

DATA = Path(__file__).resolve().parent.parent / "data"
MXFP4 = {"DataType": "F4", "DestDataType": "S", "MXBlockA": 32, "MXBlockB": 32}
MX_TILES = [[16, 16, 128, 1, 1, 1, 1, 1, 1], [16, 16, 128, 1, 1, 4, 4, 2, 2]]


def logic_files(report):
    return [yaml.safe_load(Path(path).read_text()) for path in report["logic"]]


@pytest.mark.parametrize(("arch", "other", "usual"), [("gfx942", 80, 304), ("sm_90a", 78, 132)])
def test_each_card_gets_its_own_winner(cli, tmp_path, arch, other, usual):
    problem = ("--arch", arch, "--size", "1280x640x256")

    def selected(*flags):
        return cli.json("select", *problem, "--tuning", tmp_path, *flags)

    first = cli.json("tune", *problem, "-o", tmp_path, "--estimate", "--compute-units", other)
    assert logic_files(first)[0][2] == {"Architecture": arch, "CUCount": other}
    for flags in ((), ("--compute-units", usual)):
        picked = selected(*flags)
        assert picked["kernel"] == cli.json("select", *problem)["kernel"]
        assert f"a card of {other} compute units" in picked["reason"]

    second = cli.json("tune", *problem, "-o", tmp_path, "--estimate")
    assert (logic_files(second)[0][2], logic_files(first)[0][2]["CUCount"]) == (arch, other)
    kernels = [report["winners"][0]["kernel"] for report in (first, second)]
    assert kernels[0] != kernels[1]
    picks = [selected("--compute-units", units) for units in (other, usual)]
    assert [(pick["kernel"], pick["reason"][:19]) for pick in picks] == [
        (kernel, "tuned for this size") for kernel in kernels
    ]


def test_a_gpu_measures_only_its_own_card(cli, tmp_path, hip_stand_in):
    config = write_config(tmp_path, sizes=[(32, 32, 1, 64)])
    for flags, expected in (((), (64, False)), (("--compute-units", 80), (80, True))):
        (winner,) = cli.json("tune", config, "-o", tmp_path, *flags)["winners"]
        assert (winner["compute_units"], winner["estimate"]) == expected


def test_the_cycle_model_breaks_a_tie(cli, tmp_path):
    (winner,) = cli.json("tune", DATA / "tie.yaml", "-o", tmp_path, "--estimate")["winners"]
    trials = json.loads(next(tmp_path.glob("sizes/*.json")).read_text())["trials"]
    assert (len(trials), len({trial["cost"] for trial in trials})) == (8, 1)
    cycles = [trial["cycles"] for trial in trials]
    assert winner["cycles"] == min(cycles) < max(cycles) / 1.5
    # Padding avoids bank conflicts, and interleaving hides the loads.
    parameters = winner["parameters"]
    assert (parameters["LdsPadA"] > 0, parameters["LdsPadB"] > 0, parameters["ScheduleIterAlg"]) == (
        True,
        True,
        3,
    )


def test_a_tie_that_remains_is_reported(cli, tmp_path):
    config = write_config(tmp_path, NonTemporalD=[0, 1, 2])
    assert cli.json("tune", config, "-o", tmp_path, "--estimate")["winners"][0]["ties"] == 2


def tune_mx(cli, folder, sizes, tiles, status=0, **fork):
    config = write_config(
        folder,
        sizes=sizes,
        problem=MXFP4,
        MatrixInstruction=tiles,
        DepthU=[256],
        UseSubtileImpl=[False],
        **fork,
    )
    return cli.json("tune", config, "-o", folder / "out", "--estimate", status=status)


@pytest.mark.parametrize("fork", [{}, {"MXScaleFormat": ["NoSwizzle", "HostPreSwizzle"]}])
def test_a_problem_type_has_one_scale_layout(cli, tmp_path, fork):
    report = tune_mx(cli, tmp_path, [(16, 16, 1, 256), (2048, 2048, 1, 256)], MX_TILES, **fork)
    assert [winner["macro_tile"][0] for winner in report["winners"]] == [16, 128]
    assert [solution["MXScaleFormat"] for solution in logic_files(report)[0][5]] == ["NoSwizzle"] * 2


def test_a_later_run_takes_the_folders_scale_layout(cli, tmp_path):
    first = tune_mx(cli, tmp_path, [(128, 128, 1, 256)], MX_TILES[1:])
    assert first["winners"][0]["parameters"]["MXScaleFormat"] == "HostPreSwizzle"
    (unsolved,) = tune_mx(cli, tmp_path, [(16, 16, 1, 256)], MX_TILES[:1], status=1)["unsolved"]
    assert "MXScaleFormat HostPreSwizzle" in unsolved["reason"]


def classic(k, edge=16):
    return {
        "MatrixInstruction": [[edge, edge, k, 1, 1, 1, 1, 1, 1]],
        "UseSubtileImpl": [False],
        "DepthU": [2 * k],
    }


def types(inputs, output, compute="S"):
    return {"DataType": inputs, "DestDataType": output, "ComputeDataType": compute}


ANY_ACTIVATION = {"Activation": True, "ActivationType": "all"}
PROBLEM_TYPES = {
    "sparse A": ({"Sparse": 1}, classic(32)),
    "sparse B": ({"Sparse": 2}, classic(32)),
    "grouped": ({"GroupedGemm": True}, classic(32)),
    "gradient": ({"Gradient": True, "UseE": True, "UseBias": 1} | ANY_ACTIVATION, classic(32)),
    "bias of B": ({"Gradient": True, "UseBias": 1, "BiasSrc": "B"}, classic(32)),
    "auxiliary": ({"UseE": True, "UseBias": 3, "UseScaleAlphaVec": 3}, classic(32)),
    "amax": (
        types("F8", "F8") | {"OutputAmaxD": True, "UseScaleAB": "Vector", "UseScaleCD": True},
        classic(32),
    ),
    "MX": (MXFP4, classic(128)),
    "mixed": (types("H", "H") | {"DataTypeA": "F8"}, classic(32)),
    "f64": (types("D", "D", "D") | {"HighPrecisionAccumulate": False}, classic(4)),
    "xf32": (types("S", "S") | {"F32XdlMathOp": "X", "HighPrecisionAccumulate": False}, classic(8)),
    "int8": (types("I8", "I", "I") | ANY_ACTIVATION, classic(64)),
    "not batched": ({"Batched": False, "UseBeta": False}, classic(32)),
}


@pytest.mark.parametrize("measures", [False, True])
@pytest.mark.parametrize("name", PROBLEM_TYPES)
def test_every_problem_type_is_tuned(cli, tmp_path, request, name, measures):
    if measures:
        request.getfixturevalue("hip_stand_in")
    problem, fork = PROBLEM_TYPES[name]
    size = (20, 24, 1, 256) if problem.get("Batched", True) else (20, 24, 256)
    # A tie has the cycle model run. On the stand-in it would only be timed again and again.
    config = write_config(
        tmp_path, sizes=[size], problem=problem, WorkGroupMapping=[1] if measures else [1, 2], **fork
    )
    report = cli.json("tune", config, "-o", tmp_path / "out", *([] if measures else ["--estimate"]))
    (winner,) = report["winners"]
    assert (winner["estimate"], winner["verified"]) == (not measures, True)
    if measures:
        return
    # The table of results names the same problem type, and so does the logic that is tuned from it.
    again = cli.json("tune", report["csv"], "--arch", "gfx950", "-o", tmp_path / "again", "--estimate")
    assert [(one["type"], one["size"]) for one in again["winners"]] == [(winner["type"], winner["size"])]
    # hipBLASLt has no use for a type that is not batched.
    for folder in ("out", "again") if problem.get("Batched", True) else ():
        (kernel,) = cli.json("library", tmp_path / folder / "logic", "-o", tmp_path / f"{folder}-library")[
            "kernels"
        ]
        assert kernel["name"].startswith(winner["type"] + "_MT")


@pytest.mark.parametrize("k", [0, 131])
def test_lines_of_narrow_elements_are_padded_to_bytes(cli, tmp_path, k):
    report = tune_mx(cli, tmp_path, [(20, 24, 2, k)], MX_TILES[:1], WorkGroupMapping=[1, 2])
    assert [winner["verified"] for winner in report["winners"]] == [True]


def test_amds_sparse_config_is_tuned(cli, shared, tmp_path):
    config = shared / "tensile-files" / "configs-2024" / "libray_logic.yaml"
    report = cli.json("tune", config, "--arch", "gfx942", "-o", tmp_path, "--estimate", "--size", "32x32x64")
    assert [winner["verified"] for winner in report["winners"]] == [True]


def test_a_budget_bounds_the_planning_of_a_huge_sweep(cli, tmp_path):
    config = write_config(
        tmp_path,
        MatrixInstruction=[instruction(m, n) for m in (1, 2) for n in (1, 2)],
        WorkGroupMapping=list(range(1, 1001)),
        **{f"NonTemporal{tensor}": list(range(8)) for tensor in "ABCD"},
        StaggerUStride=[64, 128, 256, 512],
        StaggerU=[0, 8, 16, 32],
    )
    report = cli.json("tune", config, "-o", tmp_path, "--estimate", "--budget", 0.3)
    assert (report["solutions"], len(report["winners"])) == (262_144_000, 1)
    assert report["examined"] < 10_000
    # However far the planning got, the sweep is the same one.
    assert cli.json("tune", config, "-o", tmp_path, "--estimate", "--budget", 1e-6)["winners"][0]["resumed"]


def test_a_huge_sweep_does_not_crowd_out_a_small_one(cli, tmp_path):
    many = {f"NonTemporal{tensor}": list(range(8)) for tensor in "ABCD"}
    config = yaml.safe_load(write_config(tmp_path, WorkGroupMapping=list(range(1, 1001)), **many).read_text())
    small = yaml.safe_load(write_config(tmp_path, sizes=[(8, 8, 1, 64)]).read_text())
    config["BenchmarkProblems"] += small["BenchmarkProblems"]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    tune = ("tune", tmp_path / "config.yaml", "-o", tmp_path, "--estimate", "--budget", 1e-6)
    cli(*tune)
    assert [winner["size"] for winner in cli.json(*tune)["winners"]] == ["70x50x100", "8x8x64"]


def test_tensile_validates_every_element_if_asked(cli, tmp_path):
    tensile = type(cli)()
    tensile.path = cli.path.with_name("Tensile")

    def checked(asked, *flags):
        top = {"GlobalParameters": {"Architecture": "gfx950", "NumElementsToValidate": asked}}
        config = write_config(tmp_path, sizes=[(256, 200, 1, 64)], top=top)
        report = tensile.json(config, tmp_path / "out", "--estimate", *flags)
        return report["winners"][0]["checked"], len(report["notes"])

    few, every = "4 of 6 tiles of 128x136x64", "16 of 16 tiles of 256x200x64"
    assert checked(0) == (few, 0)
    assert checked(-1) == (every, 0)
    assert checked(0, "--global-parameters", "NumElementsToValidate=-1") == (every, 0)
    assert checked(-1, "--budget", 100) == (few, 1)
    report = tensile.json("config.yaml", "out", "--global-parameters", "Architecure=gfx942", status=2)
    assert "did you mean Architecture" in report["message"]


@pytest.mark.parametrize("size", [(4352, 768, 1, 256), (700, 200, 1, 2000)])
def test_the_winner_has_the_fewest_cycles_of_its_sweep(cli, tmp_path, size):
    config = write_config(
        tmp_path,
        sizes=[size],
        MatrixInstruction=[[16, 16, 16, 1, 1, 4, 4, 2, 2], [16, 16, 16, 1, 1, 6, 1, 1, 4]],
        UseSubtileImpl=[False],
        LdsPadA=[0, -1],
    )
    flags = ("--arch", "gfx942", "--quick", "--pad", 0, "--tiles", 4)
    cycles = [result["cycles"] for result in cli.json("check", config, *flags)["results"]]
    (winner,) = cli.json("tune", config, "--arch", "gfx942", "-o", tmp_path, "--estimate")["winners"]
    assert winner["cycles"] == pytest.approx(min(cycles), rel=0.01)


@pytest.mark.parametrize(
    ("stated", "beta"), [({}, 2), ({"DataInitTypeBeta": 0}, 0), ({"DataInitTypeBeta": 1}, 1)]
)
def test_a_config_is_timed_with_its_beta(cli, tmp_path, stated, beta):
    top = {"GlobalParameters": {"Architecture": "gfx950"} | stated}
    config = write_config(tmp_path, sizes=[(128, 128, 1, 128)], top=top, DepthU=[64, 128])
    (winner,) = cli.json("tune", config, "-o", tmp_path / "tuned", "--estimate")["winners"]
    checked = cli.json("check", config, "--quick", "--pad=0", "--alpha=2", "--beta", beta)["results"]
    assert winner["cycles"] == min(result["cycles"] for result in checked)
    flags = ("--estimate", "--global-parameters", f"DataInitTypeBeta={beta}")
    config = write_config(tmp_path, sizes=[(128, 128, 1, 128)], DepthU=[64, 128])
    assert cli.json("Tensile", config, tmp_path / "out", *flags)["winners"][0]["cycles"] == winner["cycles"]
