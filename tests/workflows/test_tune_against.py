"""`tune --against`: the shipped pick is a contender, and only sizes that gain change."""

import csv
import json
from pathlib import Path

import manual
import pytest
import yaml
from configs import write_config
from library import host, logic_files
from library.logic_files import BIAS, contents, solution

SLOW = solution((1, 1), (1, 1), k=16, DepthU=16, PrefetchGlobalRead=1)
FAST = solution((1, 1), (2, 2), k=16, DepthU=128)
SIZE = "64x64x512"


def write_tree(folder, winner=SLOW, others=(), kind="GridBased", arch="gfx942", **options):
    rows = {(64, 64, 1, 512): 0}
    logic_files.write(folder / "Logic" / kind / "amd.yaml", [winner, *others], rows, arch, kind, **options)
    return folder / "Logic"


def tune(cli, folder, *options, arch="gfx942", **keywords):
    arguments = ("--arch", arch, "--against", folder / "Logic", "-o", folder / "tuned")
    return cli.json("tune", *arguments, *(options or ("--size", SIZE)), **keywords)


def shapes(folder, text):
    (folder / "shapes.csv").write_text(text)
    return folder / "shapes.csv"


def picked(output, *size, **call):
    problem = host.Problem(*size, **({"arch": "gfx942", "compute_units": 304, "year": 2024} | call))
    return next(host.open_library(output, problem).find(problem))["kernelName"]


def merged_library(cli, folder, *options):
    cli("merge", folder / "Logic", folder / "tuned", "-o", folder / "merged")
    cli("library", folder / "merged", "-o", folder / "out", *options)
    return folder / "out"


def test_the_page_changes_the_picks_of_the_tuned_sizes_alone(cli, tmp_path):
    card = tmp_path / "Logic" / "gfx942"
    grid = {(m, n, 1, 1024): int(n > 64) for m in (256, 4096) for n in (16, 1024)}
    wide = solution((2, 2), k=16, DepthU=32)
    logic_files.write(card / "GridBased" / "bias.yaml", [SLOW, wide], grid, "gfx942", "GridBased", **BIAS)
    exact = {(6144, 16, 1, 4096): 0, (6144, 32, 1, 4096): 0}
    logic_files.write(card / "Equality" / "bias.yaml", [SLOW], exact, "gfx942", **BIAS)
    page = "improve-a-library.md"
    assert (
        sum(len(manual.shell_lines(block)) for block in manual.blocks(page, "sh")) + 1 <= 5
    )  # with the log's
    manual.follow(page, tmp_path, cli.path.parent)

    cli("library", tmp_path / "Logic", "-o", tmp_path / "before")
    with (tmp_path / "tuned" / "results.csv").open() as table:
        winners = {tuple(int(row[key]) for key in "mnk"): row["kernel"] for row in csv.DictReader(table)}
    assert len(winners) == 3
    for m, n, k in winners:
        for size in [(m, n, k), (m + 8, n, k), (m, n + 1, k), (m, 2 * n, k), (m, n, k // 2)]:
            for bias in (None, "Float"):
                before, after = (picked(tmp_path / name, *size, bias=bias) for name in ("before", "out"))
                assert after == winners.get(size, before)
                assert (after != before) == (size in winners)
    old, new = contents(tmp_path / "Logic"), contents(tmp_path / "Logic.new")
    assert [str(name) for name in new if new[name] != old.get(name)] == ["gfx942/Equality/bias.yaml"]


@pytest.mark.parametrize("rocm", ["6.3", "7.1"])
def test_both_kernels_are_those_that_the_library_writes(cli, tmp_path, rocm):
    tree = write_tree(tmp_path, **BIAS)
    # Neither release takes this work split as it is.
    config = write_config(
        tmp_path,
        sizes=[(64, 64, 1, 512)],
        MatrixInstruction=[[16, 16, 16, 1, 1, 1, 1, 2, 2]],
        UseSubtileImpl=[False],
        GlobalSplitU=[2],
        GlobalSplitUAlgorithm=["SingleBuffer"],
    )
    (winner,) = tune(cli, tmp_path, config, "--rocm", rocm)["winners"]
    (shipped,) = cli.json("library", tree, "-o", tmp_path / "before", "--rocm", rocm)["kernels"]
    assert "Bias" in winner["type"]
    assert (winner["shipped"]["kernel"], winner["shipped"]["logic_index"]) == (shipped["name"], 0)
    assert winner["gain"] == pytest.approx(winner["shipped"]["cycles"] / winner["cycles"])
    assert winner["parameters"]["GlobalSplitUAlgorithm"] == "MultipleBuffer"
    assert picked(merged_library(cli, tmp_path, "--rocm", rocm), 64, 64, 512, year=rocm) == winner["kernel"]


def test_a_size_that_does_not_gain_is_left_alone_and_loses_its_earlier_winner(cli, tmp_path):
    write_tree(tmp_path, kind="Equality")
    (winner,) = tune(cli, tmp_path)["winners"]
    assert winner["shipped"]["was_measured"]
    assert contents(tmp_path / "tuned" / "logic")

    flags = ("--size", SIZE, "--min-gain", 100 * winner["gain"])
    for is_resumed in (False, True):
        report = tune(cli, tmp_path, *flags)
        (left,) = report["left_alone"]
        assert (report["winners"], left["gain"], left["resumed"]) == ([], winner["gain"], is_resumed)
    assert contents(tmp_path / "tuned" / "logic") == {}
    assert json.loads((tmp_path / "tuned" / "tuning.json").read_text())["records"] == []
    assert "left alone" in (tmp_path / "tuned" / "report.html").read_text()
    cli("merge", tmp_path / "Logic", tmp_path / "tuned", "-o", tmp_path / "merged")
    assert contents(tmp_path / "merged") == contents(tmp_path / "Logic")


def test_a_merged_tree_has_nothing_more_to_gain(cli, tmp_path):
    tree = write_tree(tmp_path)
    (winner,) = tune(cli, tmp_path)["winners"]
    cli("merge", tree, tmp_path / "tuned", "-o", tree)
    (left,) = tune(cli, tmp_path, "--size", SIZE, "--min-gain", 0)["left_alone"]
    assert (left["shipped"]["kernel"], left["gain"]) == (winner["kernel"], 1)


def test_a_gpu_times_the_pick_beside_the_candidates(cli, tmp_path, hip_stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_GPUS", "gfx942")
    tile = {"MatrixInstruction": [[16, 16, 16, 1, 1, 1, 1, 2, 2]], "UseSubtileImpl": [False]}
    config = write_config(tmp_path, sizes=[(32, 32, 1, 256)], **tile)
    write_tree(tmp_path)
    (winner,) = tune(cli, tmp_path, config)["winners"]
    assert winner["gain"] == pytest.approx(winner["shipped"]["microseconds"] / winner["microseconds"])
    assert winner["gain"] > 1.2

    write_tree(tmp_path, FAST)
    config = write_config(tmp_path, sizes=[(32, 32, 1, 256)], DepthU=[16], **tile)
    (left,) = tune(cli, tmp_path, config)["left_alone"]
    assert not left["estimate"]
    assert left["gain"] < 1
    assert contents(tmp_path / "tuned" / "logic") == {}


def test_a_winner_is_one_that_the_loader_offers(cli, tmp_path):
    """It gives no solution less than 32 of K for each split."""
    write_tree(tmp_path)
    fork = {"MatrixInstruction": [[16, 16, 16, 1, 1, 1, 1, 1, 1]], "UseSubtileImpl": [False], "DepthU": [16]}
    config = write_config(tmp_path, sizes=[(64, 64, 1, 512)], GlobalSplitU=[32], **fork)
    (left,) = tune(cli, tmp_path, config)["left_alone"]
    assert "GlobalSplitUCheckMinK" in left["reason"]


def test_a_plain_winner_does_not_displace_the_pick_of_a_call_with_a_bias(cli, tmp_path):
    tree = write_tree(tmp_path)
    logic_files.write(tree / "Equality" / "bias.yaml", [FAST], {(8, 8, 1, 64): 0}, "gfx942", **BIAS)
    logic_files.write(
        tree / "GridBased" / "bias.yaml", [FAST], {(8, 8, 1, 64): 0}, "gfx942", "GridBased", **BIAS
    )
    (winner,) = tune(cli, tmp_path)["winners"]
    cli("library", tree, "-o", tmp_path / "before")
    output = merged_library(cli, tmp_path)
    assert picked(output, 64, 64, 512) == winner["kernel"]
    assert picked(output, 64, 64, 512, bias="Float") == picked(tmp_path / "before", 64, 64, 512, bias="Float")


@pytest.mark.parametrize(("units", "stated"), [(304, 304), (80, None)])
def test_a_winner_goes_before_the_pick_on_its_card(cli, tmp_path, units, stated):
    write_tree(tmp_path, arch={"Architecture": "gfx942", "CUCount": stated} if stated else "gfx942")
    (winner,) = tune(cli, tmp_path, "--size", SIZE, "--compute-units", units)["winners"]
    assert picked(merged_library(cli, tmp_path), 64, 64, 512, compute_units=units) == winner["kernel"]


def test_block_scales_keep_the_librarys_layout(cli, tmp_path):
    fp4 = {"DataType": "F4", "MXBlockA": 32, "MXBlockB": 32}
    shipped = solution((1, 1), (1, 1), k=128, DepthU=256, PrefetchGlobalRead=1, MXScaleFormat="NoSwizzle")
    write_tree(tmp_path, shipped, arch="gfx950", **fp4, **BIAS)
    sizes = shapes(tmp_path, "m,n,k,dtype,out_dtype,scaleA,scaleB\n2048,2048,512,fp4,bf16,3,3\n")
    report = tune(cli, tmp_path, sizes, arch="gfx950")
    (winner,) = report["winners"]
    assert winner["parameters"]["MXScaleFormat"] == "NoSwizzle"
    assert yaml.safe_load(Path(report["logic"][0]).read_text())[4]["UseBias"] == 1
    call = {"arch": "gfx950", "compute_units": 256, "year": 2026, "input": "Float4", "scale_block": 32}
    assert picked(merged_library(cli, tmp_path), 2048, 2048, 512, **call) == winner["kernel"]


def test_a_call_that_the_library_lacks_gets_its_winner(cli, tmp_path):
    write_tree(tmp_path)
    (winner,) = tune(cli, tmp_path, shapes(tmp_path, "m,n,k,bias,bias_type\n64,64,512,1,f32\n"))["winners"]
    assert "shipped" not in winner
    assert picked(merged_library(cli, tmp_path), 64, 64, 512, bias="Float") == winner["kernel"]


def test_an_activation_that_the_library_lacks_is_chosen_at_launch(cli, tmp_path):
    write_tree(tmp_path)
    (winner,) = tune(cli, tmp_path, shapes(tmp_path, "m,n,k,activation\n64,64,512,gelu\n"))["winners"]
    call = ("--size", SIZE, "--activation", "gelu")
    assert cli.json("select", "--library", merged_library(cli, tmp_path), *call)["kernel"] == winner["kernel"]


def test_an_activation_that_hipblaslt_lacks_is_refused_by_name(cli, tmp_path):
    write_tree(tmp_path)
    report = tune(cli, tmp_path, shapes(tmp_path, "m,n,k,activation\n64,64,512,gelu_erf\n"), status=2)
    assert report["message"] == "hipBLASLt has no activation gelu_erf"


def test_a_pick_that_heddle_cannot_build_keeps_its_size(cli, tmp_path):
    tree = write_tree(tmp_path, SLOW | {"CustomKernelName": "Custom_by_hand"}, kind="Equality")
    report = tune(cli, tmp_path)
    (left,) = report["left_alone"]
    assert (report["winners"], left["shipped"]["kernel"]) == ([], "Custom_by_hand")
    assert "--custom-kernels" in left["reason"]
    assert "--custom-kernels" in cli.json("select", "--library", tree, "--size", SIZE)["why_not_built"]


def test_calls_that_differ_in_strides_share_their_row(cli, tmp_path):
    write_tree(tmp_path)
    calls = shapes(tmp_path, "m,n,k,lda\n64,64,512,512\n64,64,512,640\n")
    assert len(tune(cli, tmp_path, calls)["winners"]) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--arch", "gfx942", "--rocm", "7.1"), "go with --against"),
        (("--arch", "gfx942", "--min-gain", 5), "go with --against"),
        (("--arch", "gfx942", "--against", "Logic", "--min-gain", -1), "--min-gain"),
        (("--arch", "sm_90a", "--against", "Logic"), "sm_90a"),
        (("--arch", "gfx950", "--against", "Logic"), "no logic file for gfx950"),
        (("--arch", "gfx942", "--against", "absent"), "absent"),
        (("--arch", "gfx942", "--against", "."), "inside"),
    ],
)
def test_bad_input(cli, tmp_path, monkeypatch, flags, cause):
    write_tree(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert cause in cli.json("tune", "--size", SIZE, "--estimate", "-o", "tuned", *flags, status=2)["message"]
    assert not (tmp_path / "tuned").exists()
