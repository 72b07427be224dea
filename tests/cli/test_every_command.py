"""Seeded random solutions through every command. What `check` accepts, no other command may fail on."""

import json
import random
import re

import pytest
from amd.solutions import classic_case, random_cases, subtile_case
from amd.splits import ARCHS, random_sweep, sweep, write_sweeps
from hopper.families import FAMILIES

LAUNCHERS = ["Heddle", "hipBLASLt2024", "hipBLASLt2026"]
HOPPER_TYPES = [("B", "B"), ("H", "S"), ("F8", "B"), ("F8B8", "H")]


def amd_sweep(arch, seed):
    """Plain solutions of both pipelines in turn with split ones, each on a size or two."""
    rng = random.Random(f"commands {arch} {seed}")
    if seed % 3 == 0:
        make = classic_case if arch == "gfx942" or seed % 2 == 0 else subtile_case
        (case,) = random_cases(make, arch, [seed])
        entry = sweep(case.problem, case.parameters, [case.sizes(rng)[-1]["Exact"]])
    else:
        entry = random_sweep(arch, seed)
    if "Sparse" in entry[0]:  # a sparse kernel takes K in eights, and tune has no winner for another
        for size in entry[1]["BenchmarkFinalParameters"][0]["ProblemSizes"]:
            size["Exact"][3] += -size["Exact"][3] % 8
    if rng.random() < 0.4:
        entry[1]["ForkParameters"].append({"Launcher": [rng.choice(LAUNCHERS[1:])]})
    return entry


def hopper_sweep(seed):
    rng = random.Random(f"commands sm_90a {seed}")
    inputs, output = rng.choice(HOPPER_TYPES)
    problem = {"OperationType": "GEMM", "DataType": inputs, "DestDataType": output, "ComputeDataType": "S"}
    problem |= {"HighPrecisionAccumulate": True, "Batched": True, "TransposeA": True, "TransposeB": False}
    if len(inputs) == 1:
        problem.update(TransposeA=rng.random() < 0.5, TransposeB=rng.random() < 0.5)
    if rng.random() < 0.5:
        problem.update(UseBias=1, BiasDataTypeList=["S"], Activation=True, ActivationType="gelu")
    size = [
        16 * rng.randint(1, 200),
        16 * rng.randint(1, 200),
        rng.choice([1, 1, 3]),
        16 * rng.randint(1, 200),
    ]
    return sweep(problem, FAMILIES[rng.choice(sorted(FAMILIES))], [size])


def forced(entry):
    """The solution as `select --solution` takes it."""
    return json.dumps({name: value for fork in entry[1]["ForkParameters"] for name, (value,) in fork.items()})


def assert_answers(cli, *arguments):
    """Status 0, or status 1 with the rejection's kind and reason."""
    done = cli(*arguments, "--json", status=None)
    report = json.loads(done.stdout or "{}")
    assert done.returncode in (0, 1), (arguments, done.stdout[-2000:], done.stderr[-2000:])
    assert done.returncode == 0 or (report["reason"] and report["kind"] in ("invalid", "unsupported"))
    return report


def assert_tunes_and_selects(cli, folder, arch, entry, config, kernel):
    """Returns the folder of logic files."""
    tuned = cli.json("tune", config, "--estimate", "-j", 1, "-o", folder / "tuned")
    assert {winner["kernel"] for winner in tuned["winners"]} == {kernel["name"]}
    size = tuned["winners"][0]["size"]
    assert cli.json("select", "--arch", arch, "--size", size, "--tuning", folder / "tuned")["kernel"]
    assert_answers(cli, "select", "--arch", arch, "--size", size, "--solution", forced(entry))
    cli("Tensile", config, folder / "tensile", "--estimate", "-j", 1)
    assert list((folder / "tensile" / "3_LibraryLogic").glob("*.yaml"))
    return folder / "tuned" / "logic"


def assert_shows_its_loop(cli, folder, config):
    busy = cli.json("explain", config, "-o", folder / "page.html")["main_loop_matrix_busy"]
    assert 0 < busy <= 1
    assert (folder / "page.html").stat().st_size > 0
    table = folder / "table.json"
    shown = cli.json("schedule", config, "--instructions", "all", "--model", "--export", table)
    assert shown["instructions"]["main"]
    assert shown["model"][0]["matrix_busy"] == busy
    again = cli.json("schedule", config, "--table", table, "--instructions", "main")
    assert again["instructions"]["main"]
    if "input" in shown:
        assert cli.json("schedule", config)["slots"]
    else:
        assert cli.json("schedule", config)["instructions"] == {"main": shown["instructions"]["main"]}
        assert "has no slots" in cli.json("schedule", config, "--stages", status=2)["message"]


def assert_makes_a_library(cli, folder, logic):
    """hipBLASLt cannot launch everything: a solution is then rejected by name."""
    for file in logic.rglob("*.yaml"):
        assert all(size["ranking"] for size in cli.json("select", "--logic", file)["sizes"])
    done = cli("library", logic, "-o", folder / "built", "--check", "-j", 1, "--json", status=None)
    report = json.loads(done.stdout or "{}")
    assert done.returncode in (0, 1), (done.stdout[-2000:], done.stderr[-2000:])
    assert bool(report["kernels"]) != bool(report["rejected"]), report
    assert (done.returncode == 0) == bool(report["kernels"]), report


def through_amd_commands(cli, folder, arch, seed, mutates):
    """Returns whether check accepts the solution."""
    entry = amd_sweep(arch, seed)
    folder = folder / str(seed)
    folder.mkdir()
    config = write_sweeps(folder / "config.yaml", arch, [entry])
    done = cli("check", config, "-j", 1, "--json", status=None)
    assert done.returncode in (0, 1), (seed, done.stdout[-2000:], done.stderr[-2000:])
    checked = json.loads(done.stdout)
    if not checked["results"]:
        return False
    assert checked["valid"], seed
    (kernel,) = cli.json("generate", config, "-o", folder / "kernels")["kernels"]
    assert_shows_its_loop(cli, folder, config)
    assert_makes_a_library(cli, folder, assert_tunes_and_selects(cli, folder, arch, entry, config, kernel))
    if mutates:
        assert cli.json("mutate", config, "-j", 1, "--waits", 2, "--seed", seed)["mutants"]
    return True


@pytest.mark.parametrize("arch", ARCHS)
def test_a_few_amd_solutions(cli, tmp_path, arch):
    assert sum(through_amd_commands(cli, tmp_path, arch, seed, mutates=seed == 1) for seed in range(4)) >= 2


@pytest.mark.long
@pytest.mark.parametrize("arch", ARCHS)
def test_more_amd_solutions(cli, tmp_path, arch):
    assert sum(through_amd_commands(cli, tmp_path, arch, seed, seed % 2 == 0) for seed in range(4, 14)) >= 5


@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 24), marks=pytest.mark.long)], ids=["few", "more"]
)
def test_hopper_solutions_with_no_gpu(cli, tmp_path, seeds):
    """The commands that know only AMD kernels say so."""
    built = 0
    for seed in seeds:
        entry, folder = hopper_sweep(seed), tmp_path / str(seed)
        folder.mkdir()
        config = write_sweeps(folder / "config.yaml", "sm_90a", [entry])
        for kernel in cli.json("generate", config, "-o", folder / "kernels", status=None)["kernels"][:1]:
            built += 1
            logic = assert_tunes_and_selects(cli, folder, "sm_90a", entry, config, kernel)
            for refused in (
                ["explain", config, "-o", folder / "page.html"],
                ["schedule", config],
                ["mutate", config],
                ["library", logic, "-o", folder / "built"],
            ):
                assert re.search("sm_90a|only AMD", cli.json(*refused, status=2)["message"])
    assert built >= len(seeds) // 2
