"""What a run does to a folder that has a library, and what it says when its own is not whole."""

import shutil
import subprocess

import msgpack
import pytest
from library import host
from library.host import Problem, open_library, picked_tile
from library.logic_files import BIAS, contents, solution, write
from library.products import multiply

SIZE = (40, 20, 1, 200)
ON_GFX942 = {"arch": "gfx942", "year": 2024}
TOO_LARGE = solution((8, 8), DepthU=512)


def small(m, n, **parameters):
    return solution((m, n), (1, 1), UseSubtileImpl=False, **parameters)


def run_first_choice(cli, output, p, library=None):
    library = library or open_library(output, p)
    chosen = next(library.find(p))
    multiply(cli, output, library, chosen, p)
    return tuple(chosen["sizeMapping"]["macroTile"][:2])


@pytest.fixture
def logic(tmp_path):
    folder = tmp_path / "logic"
    write(folder / "gfx942/Equality/a.yaml", [small(1, 1, k=16, GlobalSplitU=2)], {SIZE: 0}, "gfx942")
    write(folder / "gfx942/GridBased/a.yaml", [small(2, 1, k=16)], {SIZE: 0}, "gfx942", "GridBased")
    write(folder / "gfx950/a.yaml", [small(1, 2)], {SIZE: 0})
    return folder


@pytest.mark.parametrize(
    "options", [(), ("--no-lazy-loading",), ("--no-lazy-loading", "--loader", 2024)], ids=str
)
@pytest.mark.parametrize(
    "runs",
    [
        [("gfx942",), ("gfx950",)],
        [(".", "--arch", "gfx942"), (".", "--arch", "gfx950")],
        [(".", "--logic-filter", pattern) for pattern in ("Equality/*", "GridBased/*", "gfx950/*")],
    ],
    ids=["folders", "targets", "filters"],
)
def test_several_runs_add_up_to_one(cli, tmp_path, logic, runs, options):
    cli("library", logic, "-o", tmp_path / "once", *options)
    for folder, *choice in runs:
        report = cli.json("library", logic / folder, "-o", tmp_path / "out", *choice, *options)
        assert report["removed"] == report["removed_logic"] == []
        shutil.rmtree(tmp_path / "out/.heddle-kernels")
    assert report["kept"] == 2
    assert contents(tmp_path / "out/library") == contents(tmp_path / "once/library")


@pytest.mark.parametrize("year", [2024, 2026])
def test_a_later_run_keeps_every_kind_of_problem_type(cli, tmp_path, year):
    activations = {"Activation": True, "ActivationType": "all", "ActivationNoGuard": True}
    types = [
        (8, {"DataType": 0, "DestDataType": 0, "F32XdlMathOp": 10, "TransposeA": False, "TransposeB": True}),
        (4, {"DataType": 1, "DestDataType": 1, "ComputeDataType": 1, "HighPrecisionAccumulate": False}),
        (32, {"DataType": 13, "DestDataType": 11, "UseScaleAB": "Vector", "UseScaleCD": True}),
        (16, {"DataType": 4, "DataTypeA": 11, "UseBeta": False, "UseScaleAlphaVec": 2} | activations),
        (32, {"DataType": 8, "DestDataType": 6, "ComputeDataType": 6}),
        (32, {"Sparse": 2}),
        (16, {"Gradient": True, "BiasSrc": "B", "UseE": True, "DataTypeE": 0} | BIAS),
        (16, {"GroupedGemm": True}),
        (16, {"OutputAmaxD": True}),
    ]
    for name, (k, problem_type) in enumerate(types):
        write(tmp_path / f"logic/{name}.yaml", [small(1, 1, k=k)], {SIZE: 0}, "gfx942", **problem_type)
    write(tmp_path / "logic/last.yaml", [small(1, 1, k=16)], {SIZE: 0}, "gfx942")
    options = "library", tmp_path / "logic", "-o", tmp_path / "out", "--loader", year
    cli(*options)
    before = contents(tmp_path / "out")
    assert cli.json(*options, "--logic-filter", "last")["kept"] == len(types)
    assert contents(tmp_path / "out") == before


def test_a_run_replaces_only_what_it_covers(cli, tmp_path, logic):
    gone = write(
        logic / "gfx942/GridBased/bias.yaml", [small(2, 2, k=16)], {SIZE: 0}, "gfx942", "GridBased", **BIAS
    )
    cli("library", logic, "-o", tmp_path)
    exact = Problem(40, 20, 200, **ON_GFX942)
    index = next(open_library(tmp_path, exact).find(exact))["index"]
    gone.unlink()
    shutil.rmtree(logic / "gfx942/Equality")
    write(
        logic / "gfx942/GridBased/a.yaml",
        [small(1, 3, k=16), small(3, 1, k=16)],
        {SIZE: 1},
        "gfx942",
        "GridBased",
    )

    before = {path.name for path in (tmp_path / "library").iterdir()}
    report = cli.json("library", logic, "-o", tmp_path, "--logic-filter", "GridBased/*")
    after = {path.name for path in (tmp_path / "library").iterdir()}
    assert report["removed_logic"] == [str(gone)]
    assert set(report["removed"]) == before - after != set()
    assert set(report["files"]) == after - {"TensileManifest.txt"}
    assert next(open_library(tmp_path, exact).find(exact))["index"] == index
    calls = [exact, Problem(41, 20, 200, **ON_GFX942), Problem(40, 20, 200)]
    assert [run_first_choice(cli, tmp_path, p) for p in calls] == [(16, 16), (48, 16), (16, 32)]


def test_a_run_from_another_folder_takes_the_sizes_that_it_lists(cli, tmp_path):
    cli(
        "library",
        write(tmp_path / "a/x.yaml", [small(1, 1)], {SIZE: 0, (8, 8, 1, 8): 0}, speed=9.0),
        "-o",
        tmp_path,
    )
    report = cli.json("library", write(tmp_path / "b/x.yaml", [small(1, 2)], {SIZE: 0}), "-o", tmp_path)
    assert [each["rule"] for each in report["conflicts"]] == ["it is of the later run"]
    assert [picked_tile(tmp_path, Problem(*size)) for size in [(40, 20, 200), (8, 8, 8)]] == [
        (16, 32),
        (16, 16),
    ]


def test_logic_that_has_moved_replaces_itself(cli, tmp_path, logic):
    cli("library", logic, "-o", tmp_path / "out")
    before = contents(tmp_path / "out/library")
    assert cli.json("library", logic.rename(tmp_path / "moved"), "-o", tmp_path / "out")["kept"] == 0
    assert contents(tmp_path / "out/library") == before


def test_solutions_for_two_loaders_are_not_mixed(cli, tmp_path, logic):
    cli("library", logic, "-o", tmp_path / "out")
    before = contents(tmp_path / "out/library")
    options = "library", logic, "-o", tmp_path / "out", "--loader", 2026
    assert "other loader" in cli.json(*options, "--logic-filter", "Equality/*", status=2)["message"]
    assert contents(tmp_path / "out/library") == before
    cli(*options)


@pytest.mark.parametrize("suffix", [".dat", ".co"])
def test_damage_stops_a_run_that_would_keep_it_and_not_one_that_covers_it(cli, tmp_path, logic, suffix):
    cli("library", logic, "-o", tmp_path)
    before = contents(tmp_path / "library")
    (part,) = (tmp_path / "library").glob(f"TensileLibrary_Cijk*gfx942{suffix}")
    part.write_bytes(part.read_bytes()[:1000])
    assert (
        "damaged"
        in cli.json("library", logic, "-o", tmp_path, "--logic-filter", "Equality/*", status=2)["message"]
    )
    cli("library", logic, "-o", tmp_path)
    assert contents(tmp_path / "library") == before


def test_an_update_that_is_cut_short_leaves_the_old_library(cli, tmp_path):
    def write_logic(tile):
        write(tmp_path / "logic/a.yaml", [tile], {SIZE: 0})
        write(tmp_path / "logic/b.yaml", [tile, *(small(m, 2) for m in range(2, 8))], {SIZE: 0}, DataType=4)

    write_logic(small(1, 1))
    cli("library", tmp_path / "logic", "-o", tmp_path / "out")
    before = contents(tmp_path / "out/library")
    write_logic(small(1, 2))
    kibibytes = max(map(len, before.values())) * 3 // 4 // 1024
    script = f'trap "" XFSZ; ulimit -f {kibibytes}; exec "$@"'
    command = [
        "bash",
        "-c",
        script,
        "-",
        cli.path,
        "library",
        tmp_path / "logic",
        "-o",
        tmp_path / "out",
        "-j",
        "1",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, ".co: cannot write" in done.stderr) == (2, True)
    assert contents(tmp_path / "out/library") == before


def test_two_runs_at_once_both_stay(cli, tmp_path, logic):
    patterns = "Equality/*", "GridBased/*"
    runs = [
        subprocess.Popen([cli.path, "library", logic, "-o", tmp_path, "--logic-filter", each])
        for each in patterns
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert [picked_tile(tmp_path, Problem(m, 20, 200, **ON_GFX942)) for m in (40, 41)] == [(16, 16), (32, 16)]


def test_any_damage_to_a_stored_kernel_is_seen(cli, tmp_path):
    path = write(tmp_path / "a.yaml", [small(1, 1), small(1, 2)], {SIZE: 0})
    cli("library", path, "-o", tmp_path / "out")
    before = contents(tmp_path / "out")
    stored, other = (tmp_path / "out").rglob("*_MT*.kernel")
    good = stored.read_bytes()
    places = [good.index(word) + len(word) for word in (b'"figures":[', b'"metadata_bytes":')] + [
        0,
        len(good) - 1,
    ]
    for damaged in [
        other.read_bytes(),
        *(good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in places),
    ]:
        stored.write_bytes(damaged)
        assert cli.json("library", path, "-o", tmp_path / "out")["reused"] == 1
        assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("command", ["library", "TensileCreateLibrary"])
@pytest.mark.parametrize(
    ("targets", "file", "cause"),
    [
        ("gfx908_gfx942", None, "gfx908: Heddle has no generator"),
        ("gfx942;gfx1250", None, "has no logic file"),
        ("all", ([solution()], {}, "gfx908", "FreeSize"), "gfx908: Heddle has no generator"),
        ("all", ([small(1, 1), TOO_LARGE], {(8, 8, 1, 8): 1}), "1 of its 1 sizes lost the winner"),
    ],
)
def test_a_library_that_lacks_what_was_asked(cli, tmp_path, logic, command, targets, file, cause):
    def build(*options, status):
        words = (
            ["-o", tmp_path / "out", "--arch"]
            if command == "library"
            else [tmp_path / "out", "HIP", "--architecture"]
        )
        return cli(command, logic, *words, targets, *options, status=status).stdout

    if file:
        write(logic / "more.yaml", *file)
    assert cause in build(status=1)
    before = contents(tmp_path / "out/library")
    write(logic / "gfx942/Equality/a.yaml", [small(3, 1, k=16)], {SIZE: 0}, "gfx942")
    assert "is as it was" in build(status=1)
    assert contents(tmp_path / "out/library") == before
    assert cause in build("--allow-partial", status=0)
    assert picked_tile(tmp_path / "out", Problem(40, 20, 200, **ON_GFX942)) == (48, 16)


def test_a_rejected_solution_that_won_no_size_is_not_missed(cli, tmp_path):
    report = cli.json(
        "library", write(tmp_path / "a.yaml", [small(1, 1), TOO_LARGE], {SIZE: 0}), "-o", tmp_path
    )
    assert (len(report["rejected"]), report["missing"]) == (1, [])


@pytest.fixture
def released(root, tmp_path):
    return shutil.copytree(root / "tests/data/library-49a46aa", tmp_path / "released")


RELEASED_CALLS = [Problem(40, 20, 200, **ON_GFX942), Problem(41, 20, 200, **ON_GFX942), Problem(41, 20, 200)]
RELEASED_TILES = [(16, 16), (32, 16), (16, 32)]


def test_the_library_of_49a46aa_opens_whole(cli, released):
    assert [run_first_choice(cli, released, p) for p in RELEASED_CALLS] == RELEASED_TILES
    assert (
        host.Library(released / "library", "TensileLibrary_lazy_gfx950").by_index("gfx950", 0)["index"] == 0
    )


def test_a_run_adds_to_the_library_of_49a46aa(cli, tmp_path, released):
    before = contents(released / "library")
    path = write(tmp_path / "a.yaml", [small(3, 1, k=16)], {(8, 8, 1, 8): 0}, "gfx942")
    report = cli.json("library", path, "-o", released)
    assert (report["kept"], report["removed"], report["kernels"][0]["index"]) == (3, [], 3)
    after = contents(released / "library")
    assert all(after[name] == old for name, old in before.items() if "gfx950" in name.name)
    calls = [*RELEASED_CALLS, Problem(8, 8, 8, **ON_GFX942)]
    assert [run_first_choice(cli, released, p) for p in calls] == [*RELEASED_TILES, (48, 16)]


def test_its_own_logic_replaces_the_library_of_49a46aa(cli, tmp_path, released):
    cli("library", released / "logic", "-o", released)
    cli("library", released / "logic", "-o", tmp_path / "fresh")
    assert contents(released / "library") == contents(tmp_path / "fresh/library")


def test_a_folder_of_a_later_version_is_left_alone(cli, tmp_path, logic):
    cli("library", logic, "-o", tmp_path / "out")
    origins = tmp_path / "out/.heddle-origins"
    origins.write_bytes(msgpack.packb(msgpack.unpackb(origins.read_bytes()) | {"version": 2}))
    assert "a later Heddle" in cli("library", logic, "-o", tmp_path / "out", status=2).stderr
