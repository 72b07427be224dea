"""The emulator notices when a wait, barrier or nop of Heddle's own kernels is weakened."""

import itertools
import json
import math
from pathlib import Path

import pytest

PIPELINES = {
    "subtile": {"UseSubtileImpl": True, "DirectToLds": 1, "PrefetchGlobalRead": 2},
    "classic": {"PrefetchGlobalRead": 2, "ScheduleIterAlg": 3},
    "Stream-K": {"PrefetchGlobalRead": 2, "StreamK": 3},
    "classic, one buffer": {"PrefetchGlobalRead": 1, "1LDSBuffer": 1, "ScheduleIterAlg": 3},
}
KERNELS = [
    ("gfx950", "subtile"),
    ("gfx1250", "subtile"),
    ("gfx942", "classic"),
    ("gfx950", "Stream-K"),
    ("gfx1250", "Stream-K"),
    ("gfx950", "classic, one buffer"),
]


def mutants_of(cli, folder, arch, pipeline, tiles, transposes="TN", options=(), **more):
    problem = {
        "OperationType": "GEMM",
        "DataType": "B",
        "DestDataType": "B",
        "ComputeDataType": "S",
        "HighPrecisionAccumulate": True,
        "TransposeA": transposes[0] == "T",
        "TransposeB": transposes[1] == "T",
        "Batched": True,
    }
    instruction = [16, 16, 32 if arch in ("gfx950", "gfx1250") else 16, 1, 1, tiles, tiles, 2, 2]
    parameters = {"MatrixInstruction": instruction, "DepthU": 64, **PIPELINES[pipeline], **more}
    if (arch, pipeline) == ("gfx1250", "subtile"):
        parameters |= {"DirectToLds": 0, "TDMInst": 3}
    forks = [{name: [value]} for name, value in parameters.items()]
    (folder / "config.yaml").write_text(
        json.dumps({"BenchmarkProblems": [[problem, {"ForkParameters": forks}]]})
    )
    report = cli.json("mutate", folder / "config.yaml", "--arch", arch, "-o", folder, *options)
    check_lint(cli, folder, report)
    print(f"\n| {arch}, {pipeline} | {tally(report)} |")
    return report


def tally(report):
    """The cells of a row of the table in docs/reference/emulator.md."""
    mutants = [mutant for mutant in report["mutants"] if not mutant["fault"]]
    fates = [mutant["fate"] for mutant in mutants]
    in_loop = [mutant["fate"] for mutant in mutants if mutant["in_main_loop"]]
    counts = " | ".join(str(fates.count(fate)) for fate in ("caught", "harmless", "unreached"))
    return f"{len(fates)} | {counts} | {in_loop.count('caught')} of {len(in_loop)}"


def check_lint(cli, folder, report):
    """Lint sees, with no launch, each weakened register wait and hazard gap that the emulator saw."""
    lines = Path(report["kernels"][0]["assembly"]).read_text(encoding="utf-8").splitlines()
    harmful = [
        each
        for each in report["mutants"]
        if not each["fault"] and each["caught_as"] in ("missing_wait", "hazard")
    ]
    files = [folder / f"mutant{number}.s" for number in range(len(harmful))]
    for mutant, file in zip(harmful, files, strict=True):
        file.write_text(
            "\n".join([*lines[: mutant["line"] - 1], mutant["replacement"], *lines[mutant["line"] :], ""])
        )
    for mutant, kernel in zip(harmful, cli.json("lint", *files, status=1)["kernels"], strict=True):
        assert mutant["caught_as"] in [each["kind"] for each in kernel["findings"] + kernel["warnings"]], (
            mutant
        )


def check(report, has_head=True):
    mutants = [mutant for mutant in report["mutants"] if not mutant["fault"]]
    assert {mutant["caught_as"] for mutant in mutants} <= {
        "",
        "missing_wait",
        "lds_race",
        "global_race",
        "hazard",
        "deadlock",
        "uninitialised",
    }
    lines = Path(report["kernels"][0]["assembly"]).read_text(encoding="utf-8").splitlines()

    def follows_m0(mutant):
        """Heddle keeps LLVM's gap before a load to the LDS, though AMD's own kernels do without."""
        return mutant["original"] == "s_nop 0" and " m0," in lines[mutant["line"] - 2]

    in_loop = [mutant for mutant in mutants if mutant["in_main_loop"] and not follows_m0(mutant)]
    survivors = [mutant for mutant in in_loop if mutant["fate"] != "caught"]
    assert in_loop
    assert len(survivors) <= math.ceil(len(in_loop) / 10), survivors
    # What stands before .Lentry runs only on firmware that does not preload arguments.
    labels = {line: number for number, line in enumerate(lines, 1) if line.startswith(".L")}
    unreached = [mutant["line"] for mutant in mutants if mutant["fate"] == "unreached"]
    # A head leaves the tail only the shortest K, or none.
    tail = range(labels[".Ltail:"], labels[".Ltail_end:"]) if has_head else ()
    assert [line for line in unreached if line > labels.get(".Lentry:", 0) and line not in tail] == []


@pytest.mark.parametrize(("arch", "pipeline"), KERNELS[:4])
def test_small_tiles(cli, tmp_path, arch, pipeline):
    check(mutants_of(cli, tmp_path, arch, pipeline, 2))


@pytest.mark.long
@pytest.mark.parametrize("pipeline", ["classic", "Stream-K"])
@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100", "gfx1201"])
def test_other_families(cli, tmp_path, arch, pipeline):
    check(mutants_of(cli, tmp_path, arch, pipeline, 2, DepthU=32))


@pytest.mark.parametrize(("arch", "pipeline"), KERNELS[1:3])
def test_tails(cli, tmp_path, arch, pipeline):
    check(mutants_of(cli, tmp_path, arch, pipeline, 2, PartialBlockFirst=False), has_head=False)


@pytest.mark.long
@pytest.mark.parametrize(("kernel", "tiles"), list(itertools.product(KERNELS, (4, 8))))
def test_large_tiles(cli, tmp_path, kernel, tiles):
    more = {} if kernel[1] == "subtile" else {"transposes": "NT" if tiles == 4 else "TN", "DepthU": 32}
    if (kernel[0], tiles) == ("gfx942", 8):
        more["1LDSBuffer"] = 1
    check(mutants_of(cli, tmp_path, *kernel, tiles, options=("--waits", 60 if tiles == 4 else 40), **more))
