"""Tables for generated loops: export, use in a solution, validation on real instructions, and the search."""

import copy
import json
import random
from pathlib import Path

import pytest
from amd_configs import write_config

CLASSIC = {"UseSubtileImpl": False, "DepthU": 64}
LOOPS = {
    "bf16": {},
    "pgr0": {"PrefetchGlobalRead": 0},
    "pgr1": {"PrefetchGlobalRead": 1},
    "partitions": {"PartitionSizeN": [2]},
    "unrolled": {"dtype": "fp8"},
    "scales": {"dtype": "mxfp4"},
    "multi_du": {"dtype": "mxfp4", "DepthU": 128, "MXScaleFormat": "HostPreSwizzle"},
    "tdm": {"arch": "gfx1250"},
    "tdm_scales": {"arch": "gfx1250", "dtype": "mxfp4", "PrefetchGL2": 1},
    "classic": CLASSIC,
    "classic_direct": CLASSIC | {"DirectToLds": 1, "PrefetchGlobalRead": 1},
    "classic_packs": CLASSIC | {"arch": "gfx942", "dtype": "bf16_nt", "TransposeLDS": 0},
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEDDLE_CACHE_DIR", str(tmp_path / "cache"))


class Bench:
    """One loop, with its exported table."""

    def __init__(self, cli, folder, loop):
        self.cli, self.folder, self.loop = cli, folder, loop
        self.file = folder / "table.json"
        exported = cli.json("schedule", self.config(), "--export", self.file)
        self.depth = exported["macro_tile"][2] * (2 if "MXScaleFormat" in loop else 1)
        self.table = json.loads(self.file.read_text())

    def config(self, **more):
        return write_config(self.folder / "config.yaml", **(self.loop | more))

    def stream(self, name):
        return next(stream for stream in self.table["streams"] if stream["name"] == name)

    def errors(self):
        self.file.write_text(json.dumps(self.table))
        return self.cli.json("check", "--schedule", self.file, status=None)["errors"]

    def code(self, **more):
        """The kernel's lines, without comments or its name."""
        kernel = self.cli.json("generate", self.config(**more), "-o", self.folder)["kernels"][0]
        lines = Path(kernel["assembly"]).read_text().replace(kernel["name"], "").splitlines()
        return [code for line in lines if (code := line.split(";")[0].strip())]

    def check(self, blocks=range(7), status=0, **more):
        sizes = [word for count in blocks for word in ("--size", f"64x64x{count * self.depth + 32}")]
        return self.cli.json("check", self.config(**more), *sizes, status=status)


@pytest.fixture
def bench(cli, tmp_path):
    return lambda name="bf16": Bench(cli, tmp_path, LOOPS[name])


@pytest.mark.parametrize("name", LOOPS)
def test_export_and_import_give_the_same_code(bench, name):
    loop = bench(name)
    assert loop.errors() == []
    assert loop.code(MainLoopScheduleFile="table.json") == loop.code()


@pytest.mark.parametrize(
    ("name", "streams"),
    [
        ("bf16", "lr_a0 lr_b0 lr_a1 lr_b1 gr_a gr_b gr_inc_a lr_swap_b lw_swap_a loop_count"),
        ("partitions", "lr_b0_p1 gr_a_p1"),
        ("scales", "lr_sa1 gr_sb gr_inc_sa"),
        ("tdm_scales", "gr_a gr_sb prefetch"),
        ("classic_packs", "lw_a gr_b pack_a0"),
    ],
)
def test_streams_are_named_by_what_they_do(bench, name, streams):
    names = {stream["name"] for stream in bench(name).table["streams"]}
    assert names >= set(streams.split())
    assert "other" not in names


def index_of(entry):
    return entry[0] if isinstance(entry, list) else entry


def move_entry(at, place, index):
    """Takes along the entries that would fall out of order."""
    for other, entry in enumerate(at):
        if other == place or (other - place) * (index_of(entry) - index) < 0:
            at[other] = index


def test_kernel_keeps_the_order_and_the_waits_of_its_table(bench):
    loop = bench()
    loop.stream("lr_a0")["at"] = [[-1, -1, 0, 0]]
    loop.table["streams"].append({"name": "nop", "at": [[0]]})
    loop.table["nop"] = [5]
    loop.table["sync"].insert(0, {"op": "wait", "loads": 41})
    loop.stream("sync")["at"][0].insert(0, -1)
    assert loop.errors() == []
    code = loop.code(MainLoopScheduleFile="table.json")
    iteration = code[code.index(".Lmain_loop:") + 1 :]
    first, second = [place for place, line in enumerate(iteration) if line.startswith("v_mfma")][:2]
    assert iteration[0] == "s_waitcnt vmcnt(41)"
    assert sum(line.startswith("ds_read") for line in iteration[:first]) == 2
    assert iteration[second - 1] == "s_nop 5"
    assert loop.check(MainLoopScheduleFile="table.json")["valid"]


@pytest.mark.parametrize(
    ("stream", "place", "index", "rule"),
    [
        ("lr_b0", -1, 30, "read_before_mfma"),
        ("lr_a1", 0, 0, "mfma_before_read"),
        ("gr_inc_a", -1, 30, "advance_before_load"),
        ("loop_count", 0, -1, "scc"),
        ("lw_swap_a", 0, 30, "dataflow"),
        ("gr_a", 0, 40, "shape"),
    ],
)
def test_error_names_its_rule_and_entry(bench, stream, place, index, rule):
    loop = bench()
    loop.stream(stream)["at"][0][place] = index
    errors = [error for error in loop.errors() if error["rule"] == rule]
    assert any(entry["stream"] == stream for error in errors for entry in error["entries"])


def test_nearest_legal_index_fixes_the_table(bench):
    loop = bench()
    loop.stream("lw_swap_a")["at"][0][0] = 30
    move = loop.errors()[0]["nearest_legal"]
    move_entry(loop.stream(move["stream"])["at"][0], move["place"], move["index"])
    assert move["stream"] in ("lw_swap_a", "gr_a")
    assert loop.errors() == []


@pytest.mark.parametrize(("counter", "rule"), [("loads", "load_before_read"), ("lds", "read_before_mfma")])
def test_lax_waits_are_refused_and_not_repaired(bench, counter, rule):
    loop = bench()
    for sync in loop.table["sync"]:
        if counter in sync:
            sync[counter] += 1
    assert rule in {error["rule"] for error in loop.errors()}
    (rejected,) = loop.check(MainLoopScheduleFile="table.json", status=1)["rejected"]
    assert rejected["kind"] == "invalid"
    assert "table.json" in rejected["reason"]


@pytest.mark.parametrize("name", ["bf16", "unrolled", "partitions", "tdm", "classic"])
@pytest.mark.parametrize("paths", [1, 2])
def test_exit_loops_from_the_table(bench, name, paths):
    loop = bench(name)
    loop.table |= {"exit_loops": "table", "code_paths": paths}
    assert any("in the N" in error["message"] for error in loop.errors()) or name in ("unrolled", "tdm")
    loop.table |= {"ngll_shift": 63, "nll_shift": 63, "nll_zero_lds": True}
    assert loop.errors() == []
    assert loop.check(MainLoopScheduleFile="table.json")["valid"]


def test_exit_loops_tell_the_switches_of_two_rings_apart(cli, tmp_path):
    """With three buffers, the read and the write position are switched by instructions that look alike."""
    loop = Bench(cli, tmp_path, CLASSIC | {"DirectToLds": 1, "PrefetchGlobalRead": 3})
    loop.table |= {"exit_loops": "table", "ngll_shift": 63, "nll_shift": 63, "nll_zero_lds": True}
    assert loop.errors() == []
    assert loop.check(MainLoopScheduleFile="table.json")["valid"]


def test_paths_that_are_right_alone_can_race_with_each_other(bench):
    """Path 1 passes a barrier more at the start of the iteration, and path 0 at its end."""
    loop = bench()
    indices = loop.stream("sync")["at"][0]
    loop.stream("sync")["at"] = [[*indices, 31], [-1, *indices]]
    loop.table["sync"] = [{"op": "barrier", "path": 1}, *loop.table["sync"], {"op": "barrier", "path": 0}]
    loop.table["code_paths"] = 2
    errors = loop.errors()
    assert errors
    assert all("on code path" in error["message"] for error in errors)


def test_mismatched_and_malformed_files_name_the_place(bench):
    loop = bench()

    def reason(**more):
        return loop.check(MainLoopScheduleFile="table.json", status=1, **more)["rejected"][0]["reason"]

    assert "kernel.wave_tiles_b is 4, but the solution's is 2" in reason(tiles=(4, 2))
    assert "gr_inc_a has" in reason(StaggerU=0)
    assert "UseCustomMainLoopSchedule is 0" in reason(UseCustomMainLoopSchedule=0)
    assert "absent.json" in loop.check(MainLoopScheduleFile="absent.json", status=2)["message"]
    loop.stream("gr_b")["name"] = "gr_c"
    assert 'no stream "gr_c"' in loop.errors()[0]["message"]
    loop.stream("gr_a")["at"][0][1] = [1, 2, 3]
    loop.file.write_text(json.dumps(loop.table))
    assert (
        ".at[0][1]: expected an index" in loop.check(MainLoopScheduleFile="table.json", status=2)["message"]
    )


def edit(table, rng):
    """One random change, which may or may not be legal."""
    count = table["kernel"]["mfma_count"]
    stream = rng.choice(table["streams"])
    choice = rng.randrange(10)
    if choice < 6:
        if table["code_paths"] > len(stream["at"]) and rng.random() < 0.5:
            stream["at"].append(list(stream["at"][0]))
        at = rng.choice(stream["at"])
        place = rng.randrange(len(at))
        index = min(max(index_of(at[place]) + rng.choice([-9, -4, -2, -1, -1, 1, 1, 2, 4, 9]), -1), count - 1)
        move_entry(at, place, index)
    elif choice == 6:
        wait = rng.choice([sync for sync in table["sync"] if sync["op"] == "wait"])
        counter = rng.choice([key for key in wait if key in ("lds", "loads", "tensors")])
        wait[counter] = max(0, wait[counter] + rng.choice([-2, -1, 1, 2]))
    elif choice == 7:
        order = table.setdefault("mfma_order", list(range(count)))
        first = rng.randrange(count)
        second = (first + rng.choice([1, 2, 5])) % count
        order[first], order[second] = order[second], order[first]
    elif choice == 8:
        table["streams"].remove(stream)
        table["streams"].insert(rng.randrange(len(table["streams"])), stream)
    elif rng.random() < 0.5:
        table["code_paths"] = 2
    else:
        shift = rng.choice([0, 4, 8, 63])
        table |= {
            "exit_loops": "table",
            "ngll_shift": shift,
            "nll_shift": 63,
            "nll_zero_lds": rng.random() < 0.8,
        }


@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.parametrize("generations", [1, pytest.param(14, marks=pytest.mark.long)])
def test_whatever_the_checker_accepts_passes_the_emulator(bench, tmp_path, name, generations):
    """Twelve edits a generation, each of a table that was accepted before: 2,016 over all loops when long."""
    loop = bench(name)
    rng = random.Random(name)
    valid, verdicts = [loop.table], []
    for _ in range(generations):
        tables = {f"edit{number}.json": copy.deepcopy(rng.choice(valid[-4:])) for number in range(12)}
        for file, table in tables.items():
            edit(table, rng)
            (tmp_path / file).write_text(json.dumps(table))
        report = loop.check(blocks=(1, 2, 3, 6), status=None, sweep={"MainLoopScheduleFile": list(tables)})
        assert [result for result in report["results"] if not result["valid"]] == [], report
        valid += [
            tables[Path(kernel["parameters"]["MainLoopScheduleFile"]).name] for kernel in report["kernels"]
        ]
        verdicts += ["accepted"] * len(report["kernels"]) + [each["kind"] for each in report["rejected"]]
    assert len(verdicts) == 12 * generations
    assert set(verdicts) == {"accepted", "invalid"}


def test_search_gains_and_is_an_ordinary_file(cli, tmp_path):
    loop = Bench(cli, tmp_path, {"tiles": (8, 6)})
    searched = loop.check(blocks=(2, 6), UseCustomMainLoopSchedule=1)
    assert searched["valid"]
    before, after = (
        cli.json("schedule", loop.config(), "--model", *flags)["model"] for flags in ([], ["--search"])
    )
    assert all(new["cycles"] <= old["cycles"] for old, new in zip(before, after, strict=True))
    assert before != after
    (cached,) = (tmp_path / "cache" / "schedules").iterdir()
    written = cached.stat().st_mtime_ns
    cli("schedule", loop.config(), "--search", "--export", loop.file)
    assert cached.stat().st_mtime_ns == written
    assert cli.json("check", "--schedule", loop.file)["valid"]
    assert loop.code(MainLoopScheduleFile="table.json") == loop.code(UseCustomMainLoopSchedule=1)


def test_solutions_that_share_a_loop_share_its_search(cli, tmp_path):
    loop = Bench(cli, tmp_path, {"tiles": (8, 6)})
    variants = [{}, {"WorkGroupMapping": 4}, {"NonTemporalA": 1}, {"StoreRemapVectorWidth": 4}]
    assert len({str(loop.code(UseCustomMainLoopSchedule=1, **variant)) for variant in variants}) > 1
    assert len(list((tmp_path / "cache" / "schedules").iterdir())) == 1


@pytest.mark.long
@pytest.mark.parametrize("name", LOOPS)
def test_search_repeats_itself_and_passes_the_emulator(bench, tmp_path, name):
    loop = bench(name)
    assert loop.check(UseCustomMainLoopSchedule=1)["valid"]
    (cached,) = (tmp_path / "cache" / "schedules").iterdir()
    first = cached.read_text()
    cached.write_text(first + " ")  # damaged, though still a valid table
    loop.code(UseCustomMainLoopSchedule=1)
    assert cached.read_text() == first
