"""What a call gets from a library of several logic files: names, predicates and the order of tables."""

import itertools
import random
import shutil

import pytest
import yaml
from library import host
from library.host import Problem, open_library, picked_tile
from library.logic_files import BIAS, INPUTS, solution, write
from library.products import multiply

SIZE = (64, 48, 1, 256)


def one_wave(m, n, **parameters):
    """A solution whose macro tile is 16 m by 16 n."""
    return solution((m, n), (1, 1), **{"UseSubtileImpl": False} | parameters)


def test_two_types_that_the_loader_cannot_tell_apart_are_refused(cli, tmp_path):
    report = cli.json("library", INPUTS / "helper-name", "-o", tmp_path, "--check", status=1)
    (rejected,) = report["rejected"]
    assert rejected["kind"] == "unsupported"
    assert "ComputeDataType" in rejected["reason"]
    assert "a_i32_compute.yaml" in rejected["reason"]
    assert "b_f32_compute.yaml" in report["missing"][0]


INT8 = {"DataType": "I8", "DestDataType": "I"}
EITHER_AXIS = {"BiasDataTypeList": [0], "DataType": "I8", "DestDataType": "S"}


@pytest.mark.parametrize("one_run", [True, False])
@pytest.mark.parametrize(
    "types",
    [
        (INT8 | {"ComputeDataType": "I"}, INT8 | {"ComputeDataType": "S", "TransposeA": False}),
        (
            EITHER_AXIS | {"UseBias": 1, "UseScaleAlphaVec": 3},
            EITHER_AXIS | {"UseBias": 3, "UseScaleAlphaVec": 1},
        ),
    ],
    ids=["compute type", "axes"],
)
@pytest.mark.parametrize(("rocm", "changed"), [("7.2", "GlobalSplitUAlgorithm"), ("6.4", "GlobalSplitU")])
def test_a_type_whose_helper_has_another_types_name_does_without(
    cli, tmp_path, types, one_run, rocm, changed
):
    """It sums its own parts where the loader lets it, and otherwise does not split."""
    for name, problem_type in zip("ab", types, strict=True):
        solutions = [one_wave(1, 1, GlobalSplitU=2), one_wave(1, 1)]
        write(tmp_path / f"logic/{name}.yaml", solutions, {SIZE: 0}, "gfx942", **problem_type)
    kernels = []
    for pattern in ["*"] if one_run else "ab":
        options = "--check", "--logic-filter", pattern, "--rocm", rocm
        kernels += cli.json("library", tmp_path / "logic", "-o", tmp_path, *options)["kernels"]
    assert [changed in each["superseded"] for each in kernels] == [False, False, True, False]
    library = host.Library(tmp_path / "library", "TensileLibrary_lazy_gfx942", rocm)
    records = {}
    for path in library.folder.glob("TensileLibrary_Cijk*.dat"):
        records |= library.load(path.stem)[1]
    assert [records[each["index"]]["internalArgsSupport"]["gsu"] for each in kernels] == [
        True,
        True,
        rocm == "7.2",
        False,
    ]


def test_types_whose_helpers_are_the_same_share_them(cli, tmp_path):
    for name, problem_type in enumerate([{}, {"DataType": 11}, {"TransposeA": False}, {"UseBeta": False}]):
        tile = one_wave(1, 1, GlobalSplitU=2, k=32 if "DataType" in problem_type else 16)
        write(tmp_path / f"logic/{name}.yaml", [tile], {SIZE: 0}, "gfx942", **problem_type)
    report = cli.json("library", tmp_path / "logic", "-o", tmp_path)
    assert ["GlobalSplitUAlgorithm" in each["superseded"] for each in report["kernels"]] == [False] * 4


@pytest.mark.parametrize("year", [2024, 2026])
def test_the_check_runs_the_helpers_of_a_gradient(cli, tmp_path, year):
    solutions = [one_wave(1, 1, k=16), one_wave(1, 1, k=16, GlobalSplitU=2)]
    path = write(tmp_path / "a.yaml", solutions, {}, "gfx942", "FreeSize", Gradient=True, **BIAS)
    report = cli.json("library", path, "-o", tmp_path, "--check", "--loader", year)
    assert [each["valid"] for each in report["results"]] == [True] * 4


def test_a_hand_written_kernel_may_not_have_another_kernels_name(cli, tmp_path):
    write(tmp_path / "logic/a.yaml", [one_wave(1, 1)], {SIZE: 0})
    (kernel,) = cli.json("library", tmp_path / "logic", "-o", tmp_path / "first", "--keep-assembly")[
        "kernels"
    ]
    config = '"custom.config": {MatrixInstruction: [16, 16, 32, 1, 1, 1, 1, 1, 1], InternalSupportParams: {KernArgsVersion: 2}},'
    with open(kernel["assembly"]) as file:
        edited = file.read().replace("---\n{", "---\n{" + config).replace("s_endpgm", "s_nop 1\ns_endpgm", 1)
    (tmp_path / f"{kernel['name']}.s").write_text(edited)
    write(tmp_path / "logic/b.yaml", [one_wave(1, 1, CustomKernelName=kernel["name"])], {(8, 8, 1, 8): 0})
    options = "library", tmp_path / "logic", "--custom-kernels", tmp_path, "-o"
    assert "has the name" in cli.json(*options, tmp_path / "both", status=1)["rejected"][0]["reason"]
    refusal = cli.json(*options, tmp_path / "first", "--logic-filter", "b", status=2)
    assert kernel["name"] in refusal["message"]


def mxfp4(k):
    return Problem(64, 64, k, input="Float4", output="Float", scale_block=32)


def layouts(output):
    return [
        next(open_library(output, p).find(p))["problemType"]["mxScaleFormat"] for p in map(mxfp4, (512, 256))
    ]


def test_the_size_does_not_pick_the_layout_of_scales(cli, tmp_path):
    report = cli.json("library", INPUTS / "scale-layouts", "-o", tmp_path)
    assert layouts(tmp_path) == [0, 0]
    assert "NoSwizzle" in report["notes"][0]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_nor_does_the_file_or_the_run(cli, tmp_path, order):
    items = yaml.safe_load((INPUTS / "scale-layouts/a.yaml").read_text())
    (tmp_path / "logic").mkdir()
    for name, position in enumerate(order):
        one = [*items[:5], [items[5][position]], items[6], [items[7][position]], *items[8:]]
        (tmp_path / f"logic/{name}.yaml").write_text(yaml.safe_dump(one))
    cli("library", tmp_path / "logic", "-o", tmp_path / "once")
    assert layouts(tmp_path / "once") == [0, 0]

    # Alone, the first solution takes swizzled scales, which the second cannot.
    options = "library", tmp_path / "logic", "-o", tmp_path / "twice", "--logic-filter"
    cli(*options, 0)
    if order == (0, 1):
        assert "another layout" in cli.json(*options, 1, status=2)["message"]
    else:
        cli(*options, 1)
        assert layouts(tmp_path / "twice") == [0, 0]


def test_a_stated_layout_of_scales_is_kept(cli, tmp_path):
    items = yaml.safe_load((INPUTS / "scale-layouts/a.yaml").read_text())
    items[5][0]["MXScaleFormat"] = "HostPreSwizzle"
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(items))
    report = cli.json("library", tmp_path / "a.yaml", "-o", tmp_path, status=1)
    assert [each["parameters"]["MXScaleFormat"] for each in report["kernels"]] == ["HostPreSwizzle"]
    assert "MXScaleFormat" in report["missing"][0]


@pytest.mark.parametrize("feature", ["gate_residual", "peer_outputs"])
def test_a_feature_that_heddle_lacks_finds_no_solution(cli, tmp_path, feature):
    cli("library", write(tmp_path / "a.yaml", [one_wave(1, 1)], {}, kind="FreeSize"), "-o", tmp_path)
    plain, asking = Problem(8, 8, 8), Problem(8, 8, 8, **{feature: True})
    assert picked_tile(tmp_path, plain) == (16, 16)
    assert picked_tile(tmp_path, asking) is None
    by_index = open_library(tmp_path, plain).by_index("gfx950", 0)
    assert not host.holds(by_index["problemPredicate"], asking)


def test_a_plain_call_does_not_get_a_kernel_with_a_fixed_activation(cli, tmp_path):
    relu = {"Activation": True, "ActivationType": "relu"}
    cli("library", write(tmp_path / "a.yaml", [one_wave(1, 1)], {}, kind="FreeSize", **relu), "-o", tmp_path)
    assert [picked_tile(tmp_path, Problem(8, 8, 8, activation=each)) for each in ("None", "Relu")] == [
        None,
        (16, 16),
    ]


def test_the_loader_of_2024_gets_no_block_scales(cli, tmp_path):
    report = cli.json("library", INPUTS / "scale-layouts", "-o", tmp_path, "--loader", 2024, status=1)
    assert "no block scales" in report["missing"][0]


def test_the_size_does_not_pick_the_layout_of_sparse_metadata(cli, tmp_path):
    for layout in (0, 1):
        write(
            tmp_path / f"logic/{layout}.yaml",
            [one_wave(1, 1)],
            {SIZE: 0},
            "gfx942",
            Sparse=1,
            MetadataLayout=layout,
        )
    assert (
        "its MetadataLayout"
        in cli.json("library", tmp_path / "logic", "-o", tmp_path, status=1)["missing"][0]
    )


def test_a_feature_that_is_switched_off_changes_nothing(cli, tmp_path):
    assert len(cli.json("library", INPUTS / "key-switched-off", "-o", tmp_path)["kernels"]) == 2


@pytest.mark.parametrize(("arch", "year", "k"), [("gfx942", 2024, 16), ("gfx950", 2026, 32)])
def test_no_solution_is_offered_whose_grid_cannot_launch(cli, tmp_path, arch, year, k):
    solutions = [
        one_wave(1, 1, k=k),
        solution((1, 1), k=k),
        solution((1, 1), (4, 4), k=k, UseSubtileImpl=False),
    ]
    cli("library", write(tmp_path / "a.yaml", solutions, {}, arch, "FreeSize"), "-o", tmp_path)
    rng = random.Random(3)
    sizes = [(2**17, 2**17, 1), (2**17, 2**17 - 32, 1), (1, 2**29, 1), (1, 1, 2**24), (2**12, 2**12, 2**10)]
    sizes += [tuple(round(2 ** rng.uniform(0, most)) for most in (20, 20, 14)) for _ in range(150)]
    library = open_library(tmp_path, Problem(1, 1, 1, arch=arch, year=year))
    records = list(library.find(Problem(1, 1, 1, arch=arch, year=year)))
    assert len(records) == len(solutions)
    for (m, n, batch), record in itertools.product(sizes, records):
        p = Problem(m, n, 64, batch, arch, year=year)
        is_offered = host.holds(record["problemPredicate"], p) and (
            year == 2024 or host.task_holds(record["taskPredicate"], record, p)
        )
        threads = host.threads_of(record, p)
        assert not is_offered if threads >= 2**32 else is_offered or threads > 2**28, (m, n, batch)


def test_exact_tables_go_before_all_others(cli, tmp_path):
    other = (80, 80, 1, 80)
    write(tmp_path / "logic/a.yaml", [one_wave(1, 1)], {(1, 1, 1, 1): 0}, kind="GridBased")
    write(tmp_path / "logic/b.yaml", [one_wave(1, 2)], {other: 0})
    write(tmp_path / "logic/c.yaml", [one_wave(2, 1)], {SIZE: 0, other: 0}, **BIAS)
    write(tmp_path / "logic/d.yaml", [one_wave(2, 2)], {(1, 1, 1, 1): 0}, kind="GridBased", **BIAS)
    assert cli.json("library", tmp_path / "logic", "-o", tmp_path)["conflicts"] == []
    calls = [
        Problem(m, n, k, bias=bias)
        for m, n, k in [(64, 48, 256), (80, 80, 80), (9, 9, 9)]
        for bias in (None, "Float")
    ]
    assert [picked_tile(tmp_path, p) for p in calls] == [
        (32, 16),
        (32, 16),
        (16, 32),
        (32, 16),
        (16, 16),
        (32, 32),
    ]


@pytest.mark.parametrize("runs", [["."], ["shipped", "tuned"], ["tuned", "shipped"]], ids="+".join)
@pytest.mark.parametrize("device", ["75a0", "75a3"])
def test_a_tuned_size_changes_that_size_alone(cli, tmp_path, runs, device):
    logic, new = tmp_path / "logic", (20, 1, 1, 256)
    write(logic / "shipped/a.yaml", [one_wave(2, 1)], {SIZE: 0, (9, 9, 1, 9): 0}, device=device, **BIAS)
    write(
        logic / "shipped/b.yaml", [one_wave(2, 2)], {(1, 1, 1, 1): 0}, kind="GridBased", device=device, **BIAS
    )
    winner = one_wave(1, 1, GlobalSplitU=2)
    write(logic / "tuned/a.yaml", [winner], {SIZE: 0, new: 0}, kind="GridBased", speed=0.0, tuned=True)
    for folder in runs:
        report = cli.json("library", logic / folder, "-o", tmp_path)
    overruled = [(each["size"], "tuned" in each["rule"]) for each in report["conflicts"]]
    assert overruled == [(list(SIZE), True)] * (device == "75a0")
    expected = {(64, 48, 256): (16, 16), (20, 1, 256): (16, 16), (9, 9, 9): (32, 16), (21, 1, 256): (32, 32)}
    for bias in (None, "Float"):
        calls = {size: Problem(*size, bias=bias, chip=int(device, 16)) for size in expected}
        assert {size: picked_tile(tmp_path, p) for size, p in calls.items()} == expected
    assert picked_tile(tmp_path, Problem(64, 48, 256, workspace=0, chip=int(device, 16))) == (32, 16)
    p = Problem(20, 1, 256, bias="Float")
    library = open_library(tmp_path, p)
    multiply(cli, tmp_path, library, next(library.find(p)), p)


def test_tuned_logic_alone_serves_every_size(cli, tmp_path):
    path = write(tmp_path / "a.yaml", [one_wave(1, 1)], {SIZE: 0}, kind="GridBased", tuned=True)
    cli("library", path, "-o", tmp_path)
    assert picked_tile(tmp_path, Problem(500, 500, 500)) == (16, 16)


@pytest.mark.long
def test_tuning_one_size_leaves_the_winners_that_hipblaslt_ships(cli, tmp_path, shared):
    shutil.copytree(shared / "tensile-files/logic-large", tmp_path / "logic")
    (shipped,) = (tmp_path / "logic").iterdir()
    sizes = {
        (m, n, k, batch) for (m, n, batch, k, *_), _ in yaml.load(shipped.read_text(), yaml.CSafeLoader)[7]
    }

    def picks(sizes):
        cli("library", tmp_path / "logic", "-o", tmp_path, "--allow-partial")
        calls = [
            Problem(*size, "gfx942", 304, year=2024, bias=bias) for size in sizes for bias in (None, "Float")
        ]
        library = open_library(tmp_path, calls[0])
        return [next(library.find(p), {}).get("sizeMapping") for p in calls]

    before = picks([*sizes, (1280, 2, 8192, 1)])
    (tmp_path / "sizes.csv").write_text("m,n,k\n1280,1,8192\n")
    tuned = cli.json(
        "tune", tmp_path / "sizes.csv", "--arch", "gfx942", "-o", tmp_path / "tuned", "--estimate"
    )
    shutil.copytree(tmp_path / "tuned/logic", tmp_path / "logic/tuned")
    *after, plain, with_bias = picks([*sizes, (1280, 2, 8192, 1), (1280, 1, 8192, 1)])
    assert after == before
    assert plain["macroTile"][:2] == with_bias["macroTile"][:2] == tuned["winners"][0]["macro_tile"][:2]


@pytest.mark.parametrize("kind", ["Equality", "GridBased", "FreeSize"])
@pytest.mark.parametrize("speeds", [(1.0, 2.0), (1.0, 1.0)])
def test_no_folder_name_decides(cli, tmp_path, kind, speeds):
    tiles = []
    for names in ("ab", "ba"):
        logic = tmp_path / names / "logic"
        for name, speed, tile in zip(names, speeds, [one_wave(1, 1), one_wave(1, 2)], strict=True):
            write(
                logic / name / "a.yaml",
                [tile],
                {} if kind == "FreeSize" else {SIZE: 0},
                kind=kind,
                speed=speed,
            )
        conflicts = cli.json("library", logic, "-o", logic.parent)["conflicts"]
        tiles.append(picked_tile(logic.parent, Problem(64, 48, 256)))
        if kind != "FreeSize":
            winner = names[speeds[1] > speeds[0]]
            assert [each["winner"].startswith(str(logic / winner)) for each in conflicts] == [True]
            assert "Conflict: [64, 48, 1, 256]" in cli("library", logic, "-o", logic.parent).stdout
    assert tiles == [(16, 32) if kind != "FreeSize" and speeds[1] > speeds[0] else (16, 16)] * 2


@pytest.mark.parametrize("patterns", [["*"], ["b*", "a*"]], ids="+".join)
def test_each_card_gets_its_own_winner(cli, tmp_path, patterns):
    for pattern in patterns:
        report = cli.json("library", INPUTS / "device-ids", "-o", tmp_path, "--logic-filter", pattern)
    assert report["conflicts"] == []
    calls = [Problem(256, 256, 512, output="Float", chip=chip) for chip in (0x75A0, 0x75A3, 0x75B0)]
    assert [picked_tile(tmp_path, p) for p in calls] == [(64, 64), (128, 128), (64, 64)]


def test_cards_that_the_loader_cannot_tell_apart_are_a_conflict(cli, tmp_path):
    assert len(cli.json("library", INPUTS / "device-ids", "-o", tmp_path, "--loader", 2024)["conflicts"]) == 1
