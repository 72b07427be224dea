"""The commands that work on logic files: export, select --library, merge, diff, and TensileLite's names for them."""

import difflib
import json
import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from configs import write_config
from library.host import Problem, open_library
from library.logic_files import BIAS, contents, items, solution, write

SMALL, WIDE, TALL = solution((1, 1)), solution((1, 2)), solution((2, 1), StaggerU=0)
A, B, C = (256, 256, 1, 512), (128, 512, 1, 256), (64, 64, 2, 128)


def text_of(size):
    m, n, batch, k = size
    return f"{m}x{n}x{k}" + (f"x{batch}" if batch > 1 else "")


def instructions(kernel):
    lines = Path(kernel["assembly"]).read_text().replace(kernel["name"], "").splitlines()
    return [line.split(";")[0].strip() for line in lines if re.match(r"\s+[a-z]+_", line)]


def generated(cli, folder, *arguments):
    (kernel,) = cli.json("generate", *arguments, "-o", folder)["kernels"]
    return kernel


def pick(cli, folder, size, *options, status=0):
    return cli.json("select", "--library", folder, "--size", text_of(size), *options, status=status)


@pytest.fixture
def logic(tmp_path):
    return write(tmp_path / "logic.yaml", [SMALL, TALL | {"SolutionIndex": 7}], {A: 1, B: 0})


@pytest.fixture
def shipped(tmp_path):
    tree = tmp_path / "shipped"
    write(tree / "card/Equality/amd_bias.yaml", [SMALL, WIDE], {A: 0, B: 1}, **BIAS)
    write(tree / "card/GridBased/amd_plain.yaml", [SMALL], {(512, 512, 1, 512): 0}, kind="GridBased")
    return tree


def test_each_command_takes_a_solution_by_index_or_by_size(cli, logic, tmp_path):
    kernel = generated(cli, tmp_path / "out", logic, "--solution", 7)
    assert kernel["macro_tile"] == [64, 32, 64]
    for choice in (["--solution", 7], ["--size", text_of(A)]):
        assert generated(cli, tmp_path / "out", logic, *choice)["name"] == kernel["name"]
        (result,) = cli.json("check", logic, *choice, "--quick")["results"]
        assert (result["kernel"], result["size"], result["valid"]) == (kernel["name"], text_of(A), True)
        assert cli.json("schedule", logic, *choice)["kernel"] == kernel["name"]
    page = cli.json("explain", logic, "--size", text_of(A), "-o", tmp_path / "page.html")
    assert page["kernel"]["name"] == kernel["name"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ([], "--solution N or --size"),
        (["--solution", 1], "SolutionIndex 1"),
        (["--size", "8x8x8"], "no winner"),
    ],
)
def test_a_choice_that_names_no_solution_is_refused(cli, logic, tmp_path, choice, message):
    for command in ("generate", "export"):
        assert message in cli.json(command, logic, *choice, "-o", tmp_path / "out", status=2)["message"]


def test_an_exported_config_and_the_printed_parameters_give_the_same_kernel(cli, logic, tmp_path):
    kernel = generated(cli, tmp_path / "logic", logic, "--solution", 7)
    path = tmp_path / "config.yaml"
    cli("export", logic, "--solution", 7, "-o", path)
    assert instructions(generated(cli, tmp_path / "exported", path)) == instructions(kernel)
    assert "not a logic file" in cli("generate", path, "--solution", 0, "-o", tmp_path, status=2).stderr
    config = yaml.safe_load(path.read_text())
    config["BenchmarkProblems"][0][1]["ForkParameters"] = [{"Groups": [[kernel["parameters"]]]}]
    path.write_text(yaml.safe_dump(config))
    assert instructions(generated(cli, tmp_path / "pasted", path)) == instructions(kernel)
    forced = cli.json(
        "select", "--arch", "gfx950", "--size", text_of(A), "--solution", json.dumps(kernel["parameters"])
    )
    assert forced["parameters"] == {name: kernel["parameters"][name] for name in forced["parameters"]}


@pytest.mark.long
def test_every_shipped_solution_exports_and_builds_the_library_s_instructions(cli, shared, tmp_path):
    (path,) = (shared / "tensile-files" / "logic-large").glob("*.yaml")
    built = cli.json("library", path, "-o", tmp_path, "--keep-assembly", "--allow-partial")["kernels"]
    indices = ",".join(str(kernel["logic_index"]) for kernel in built)
    cli("TensileLibLogicToYaml", "-i", path, "-d", indices, "-o", tmp_path / "c.yaml")
    assert len(built) > 200
    for kernel in built:
        exported = generated(cli, tmp_path / "out", tmp_path / f"c_{kernel['logic_index']}.yaml")
        assert instructions(exported) == instructions(kernel), kernel["logic_index"]


@pytest.mark.parametrize("release", [(), ("--rocm", "6.3"), ("--rocm", "7.1")])
def test_a_solution_comes_out_with_the_work_split_that_its_library_gives_it(cli, tmp_path, release):
    split = {"GlobalSplitU": 2, "GlobalSplitUAlgorithm": "MultipleBufferSingleKernel"}
    solutions = [solution((1, 1), k=16, **split), solution((1, 1), k=16, StreamK=3)]
    path = write(tmp_path / "a.yaml", solutions, {A: 0, B: 1}, "gfx942")
    for kernel in cli.json("library", path, "-o", tmp_path / "out", "--keep-assembly", *release)["kernels"]:
        choice = ("--solution", kernel["logic_index"])
        cli("export", path, *choice, *release, "-o", tmp_path / "c.yaml")
        assert "Launcher" not in str(yaml.safe_load((tmp_path / "c.yaml").read_text())["BenchmarkProblems"])
        for source in [(tmp_path / "c.yaml",)] + ([] if release else [(path, *choice)]):
            again = generated(cli, tmp_path / "k", *source)
            assert (again["name"], instructions(again)) == (kernel["name"], instructions(kernel))
            assert ("GlobalSplitUAlgorithm" in again["superseded"]) == (
                "GlobalSplitUAlgorithm" in kernel["superseded"]
            )


def test_select_names_the_file_and_the_rule(cli, shipped, tmp_path):
    cli("library", shipped, "-o", tmp_path / "out")
    for folder in (tmp_path / "out", tmp_path / "out" / "library", shipped):
        exact = pick(cli, folder, B, "--arch", "gfx950")
        assert (Path(exact["logic_file"]).name, exact["logic_index"]) == ("amd_bias.yaml", 1)
        assert "Equality" in exact["reason"]
        assert (
            "GridBased table takes it to its point 512x512x512"
            in pick(cli, folder, C, "--arch", "gfx950")["reason"]
        )
        assert pick(cli, folder, C, "--arch", "gfx950", "--bias-type", "f32", status=None).get("certain") == (
            None if folder == shipped else False
        )
        assert pick(cli, folder, B, "--arch", "gfx950", "--bias-type", "bf16", status=1)["kernel"] is None
    loaded = next(open_library(tmp_path / "out", Problem(128, 512, 256)).find(Problem(128, 512, 256)))
    assert pick(cli, tmp_path / "out", B)["kernel"] == loaded["kernelName"]
    (tmp_path / "out/library/TensileLibrary_lazy_gfx950.dat").write_bytes(b"\x82")
    assert "damaged" in pick(cli, tmp_path / "out", B, status=2)["message"]


@pytest.mark.parametrize(
    ("size", "index"),
    [
        ((65, 64, 1, 64), 2),  # M is rounded up, however near the lower point is
        ((64, 64, 1, 600), 1),  # the nearest K
        ((32, 16, 8, 64), 2),  # the batch multiplies the longer side
        ((9000, 9000, 1, 64), 3),  # past the grid
        ((1001, 1000, 1, 64), 2),  # the last point's winner declines, so the search turns back
    ],
)
def test_a_grid_is_searched_as_the_loader_does(cli, tmp_path, size, index):
    solutions = [SMALL, WIDE, TALL, SMALL | {"AssertFree0ElementMultiple": 8}]
    points = [(64, 64, 1, 64), (64, 64, 1, 1024), (1024, 64, 1, 64), (1024, 1024, 1, 64)]
    path = write(tmp_path / "grid/a.yaml", solutions, {p: i for i, p in enumerate(points)}, kind="GridBased")
    found = pick(cli, path.parent, size, "--arch", "gfx950")
    assert (found["logic_index"], len(found["passed_over"])) == (index, size[0] == 1001)
    exported = cli.json("export", path, "--size", text_of(size), "-o", tmp_path / "c.yaml")
    assert exported["configs"][0]["logic_index"] == index


def test_a_merge_changes_only_the_winners_lines(cli, shipped, tmp_path):
    base = shipped / "card/Equality/amd_bias.yaml"
    base.write_text("# Tuned in May\n" + base.read_text())
    write(tmp_path / "new/any.yaml", [TALL, WIDE], {A: 0, C: 1}, speed=0.0, **BIAS)
    before = contents(shipped)
    merged = cli.json("merge", shipped, tmp_path / "new", "-o", tmp_path / "out")
    name = "card/Equality/amd_bias.yaml"
    assert merged["replaced"] == [{"file": name, "size": text_of(A), "solution": 2}]
    assert merged["added"] == [{"file": name, "size": text_of(C), "solution": 1}]
    after = contents(tmp_path / "out")
    assert contents(shipped) == before
    assert [path for path in after if after[path] != before[path]] == [Path(name)]
    lines = difflib.ndiff(*(tree[Path(name)].decode().splitlines() for tree in (before, after)))
    assert [line for line in lines if line.startswith("-")] == ["-     - [0, 1.5]"]

    changes = cli.json("diff", shipped, tmp_path / "out")
    assert [each["size"] for each in changes["added"] + changes["replaced"]] == [text_of(C), text_of(A)]
    assert changes["replaced"][0]["parameters"]["StaggerU"] == [32, 0]
    assert [each["added_solutions"] for each in changes["files"]] == [[2]]
    again = cli.json("merge", tmp_path / "out", tmp_path / "new", "-o", tmp_path / "out")
    assert (again["kept"], again["changed_files"], contents(tmp_path / "out")) == (2, [], after)
    assert cli.json("diff", shipped, shipped)["same"]
    assert "inside" in cli("merge", shipped, tmp_path / "new", "-o", shipped / "out", status=2).stderr


def test_a_type_without_an_exact_table_gets_one_and_other_picks_stay(cli, shipped, tmp_path):
    write(shipped / "card/GridBased/amd_bias.yaml", [WIDE], {A: 0}, kind="GridBased", **BIAS)
    write(tmp_path / "new/any.yaml", [TALL], {C: 0})
    merged = cli.json("merge", shipped, tmp_path / "new", "-o", tmp_path / "out")
    assert merged["new_files"] == ["card/Equality/amd_plain.yaml"]
    rng = random.Random(1)
    for size in [A, B, C, *((rng.randrange(1, 900), rng.randrange(1, 900), 1, 256) for _ in range(3))]:
        old, new = (
            pick(cli, tree, size, "--arch", "gfx950")["kernel"] for tree in (shipped, tmp_path / "out")
        )
        assert (old != new) == (size == C)


def as_map(listed):
    version, schedule, arch, devices, problem_type, solutions, order, rows, *_, kind = listed
    return version | {
        "ScheduleName": schedule, "ArchitectureName": arch, "DeviceNames": devices, "ProblemType": problem_type,
        "DefaultSolution": {"WorkGroupMapping": 3}, "Solutions": solutions, "IndexOrder": order, "ExactLogic": rows,
        "LibraryType": kind,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("a.yaml", lambda listed: yaml.safe_dump(listed).replace("\n", "\r\n")),
        ("a.yaml", lambda listed: yaml.safe_dump(listed, default_flow_style=True)),
        ("a.yaml", lambda listed: yaml.safe_dump(listed, indent=4, explicit_start=True, explicit_end=True)),
        ("a.yaml", lambda listed: yaml.safe_dump(as_map(listed), default_flow_style=None)),
        ("a.json", json.dumps),
    ],
)
def test_files_in_any_style_take_the_winners_as_they_are(cli, tmp_path, name, saved):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / name).write_bytes(saved(items([SMALL, WIDE], {A: 0, B: 1})).encode())
    new = write(tmp_path / "new.yaml", [TALL], {A: 0, C: 0})
    cli("merge", tmp_path / "base", new, "-o", tmp_path / "out")
    for size, source in {A: new, B: tmp_path / "base" / name, C: new}.items():
        kernels = [
            generated(cli, tmp_path / "k", path, "--size", text_of(size))
            for path in (source, tmp_path / "out" / name)
        ]
        assert kernels[0]["parameters"] == kernels[1]["parameters"]


def test_tensilelite_s_merge_flags(cli, shipped, tmp_path):
    write(tmp_path / "new/amd_bias.yaml", [TALL], {A: 0, C: 0}, speed=1.0, **BIAS)
    program = cli.path.with_name("TensileMergeLibrary")
    flags = ["--force_merge", "false", "--no_eff", "-v", "0"]
    subprocess.run([program, shipped, tmp_path / "new", tmp_path / "out", *flags], check=True)
    (merged,) = contents(tmp_path / "out").values()
    assert yaml.safe_load(merged)[7] == [[list(A), [0, 1.5]], [list(B), [1, 1.5]], [list(C), [2, 0.0]]]


def test_an_update_states_every_parameter_and_keeps_the_kernel(cli, logic, tmp_path):
    assert (
        cli.json("TensileUpdateLibrary", "--logic_path", logic, "--output_path", tmp_path / "out")["updated"]
        == 2
    )
    updated = tmp_path / "out" / logic.name
    before, after = (
        generated(cli, tmp_path / path.parent.name, path, "--solution", 7) for path in (logic, updated)
    )
    assert instructions(before) == instructions(after)
    assert {"StaggerU", "LdsPadA", "KernelLanguage"} <= set(yaml.safe_load(updated.read_text())[5][1])
    assert cli.json("TensileUpdateLibrary", "--logic_path", updated)["updated"] == 0


def test_retuning_finds_the_better_of_a_file_s_solutions(cli, tmp_path):
    size = (4096, 4096, 1, 512)
    path = write(tmp_path / "a.yaml", [solution((1, 1), (1, 1)), solution((4, 4))], {size: 0})
    cli("TensileRetuneLibrary", path, tmp_path / "out", "-u", "both", "--estimate")
    (remade,) = (tmp_path / "out" / "3_LibraryLogic").glob("*.yaml")
    for logic in (remade, tmp_path / "out" / "a.yaml"):
        assert generated(cli, tmp_path / "k", logic, "--size", text_of(size))["macro_tile"] == [128, 128, 64]


@pytest.mark.parametrize(
    ("depth", "given", "stored"),
    [(256, 256, -1), (256, 64, -1), (64, 32, -1), (128, 256, 256), (64, 512, 512), (64, 0, 0)],
)
def test_a_stride_below_one_iteration_is_stored_as_tensilelite_takes_it(cli, tmp_path, depth, given, stored):
    config = write_config(tmp_path, DepthU=[depth], StaggerUStride=[given], Launcher=["hipBLASLt2026"])
    (logic,) = cli.json("tune", config, "-o", tmp_path / "tuned", "--estimate")["logic"]
    (winner,) = yaml.safe_load(Path(logic).read_text())[5]
    assert winner["StaggerUStride"] == stored
    tuned, built = (
        generated(cli, tmp_path / "a", config),
        generated(cli, tmp_path / "b", logic, "--solution", 0),
    )
    assert tuned["name"] == built["name"] == winner["SolutionNameMin"]
    assert instructions(tuned) == instructions(built)


def test_a_merge_keeps_the_comments_around_a_replaced_row(cli, tmp_path):
    base = write(tmp_path / "base/a.yaml", [SMALL], {A: 0, B: 0})
    row, note = "  - - [128, 512", "\n  # Decoding\n"
    base.write_text(base.read_text().replace(row, note + row))
    cli("merge", base.parent, write(tmp_path / "new.yaml", [TALL], {A: 0}), "-o", tmp_path / "out")
    assert f"    - [1, 1.5]\n{note}{row}" in (tmp_path / "out/a.yaml").read_text()


@pytest.mark.parametrize(("value", "index"), [(1, 0), (2, 1)])
def test_a_merge_tells_solutions_apart_by_keys_that_heddle_does_not_know(cli, tmp_path, value, index):
    base = write(tmp_path / "base/a.yaml", [SMALL | {"OurOwnKnob": 1}], {A: 0})
    new = write(tmp_path / "new.yaml", [SMALL | {"OurOwnKnob": value}], {B: 0})
    assert cli.json("merge", base.parent, new, "-o", tmp_path / "out")["added"][0]["solution"] == index
    assert yaml.safe_load((tmp_path / "out/a.yaml").read_text())[5][index]["OurOwnKnob"] == value


def test_a_file_merged_into_itself_or_its_estimates_change_nothing(cli, tmp_path):
    base = write(tmp_path / "base/a.yaml", [SMALL, WIDE, SMALL], {A: 2, B: 1})
    listed = yaml.safe_load(base.read_text())
    listed[7].append([list(B), [0, 0.5]])  # a slower row for the same size
    base.write_text(yaml.safe_dump(listed))
    for new in (base, write(tmp_path / "estimates.yaml", [WIDE, SMALL], {A: 1, B: 0}, speed=0.0)):
        merged = cli.json("merge", base.parent, new, "-o", tmp_path / "out")
        assert (merged["kept"], contents(tmp_path / "out")) == (2, contents(base.parent))


def test_select_needs_no_target_for_logic_that_has_one(cli, shipped):
    for place in (shipped, shipped / "card/Equality/amd_bias.yaml"):
        assert pick(cli, place, B)["logic_index"] == 1
    write(shipped / "other.yaml", [SMALL], {A: 0}, "gfx942")
    assert "gfx942, gfx950; pass --arch" in pick(cli, shipped, B, status=2)["message"]
