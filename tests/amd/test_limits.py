"""Kernels at the limits of the registers and of a launch, and the advice that a rejection gives."""

import itertools
import math
import re
from pathlib import Path

import pytest
from amd.splits import ARCHS, small_tile, sweep, write_sweeps
from amd.test_epilogue import EVERYTHING
from configs import BF16_TN

MXFP4 = BF16_TN | {"DataType": "F4", "DestDataType": "S", "MXBlockA": 32, "MXBlockB": 32}
PREFETCHING = {"StreamK": 3, "PrefetchAcrossPersistent": 1, "StreamKGrid": 3}
MX_TILE = {"MatrixInstruction": [16, 16, 128, 1, 1, 1, 1, 2, 2], "DepthU": 256, **PREFETCHING}
FOR_2026 = {"Launcher": "hipBLASLt2026"}
FOR_STREAM_K = EVERYTHING | {"OutputAmaxD": False}  # hipBLASLt has one buffer for the flags of both


def run(cli, folder, command, arch, sweeps, *options, status=0):
    return cli.json(command, write_sweeps(folder / "config.yaml", arch, sweeps), *options, status=status)


@pytest.mark.parametrize(
    ("arch", "problem", "parameters"),
    [
        ("gfx1250", MXFP4, MX_TILE | {"TDMInst": 3, "PrefetchGL2": 2}),
        ("gfx1250", MXFP4 | FOR_STREAM_K, MX_TILE | FOR_2026 | {"PrefetchGL2": 2, "ClusterDim": [2, 1]}),
    ],
)
def test_scalars_that_do_not_fit_are_spilled_outside_the_main_loop(cli, tmp_path, arch, problem, parameters):
    sweeps = [
        sweep(
            problem, small_tile(arch, **parameters), [(70, 40, 1, 800)], ActivationArgs=[[{"Enum": "relu"}]]
        )
    ]
    report = run(cli, tmp_path, "check", arch, sweeps)
    assert report["valid"]
    assert report["results"]
    (kernel,) = run(cli, tmp_path, "generate", arch, sweeps, "-o", tmp_path / "out")["kernels"]
    before, loop, after = re.split(r"(?m)^\.Lmain_loop(?:_end)?:$", Path(kernel["assembly"]).read_text())
    assert "v_writelane_b32" in before + after
    assert "lane_b32" not in loop


def test_the_prefetch_across_tiles_gives_way_before_its_spills_outgrow_a_branch(cli, tmp_path):
    solution = small_tile("gfx950", **MX_TILE | FOR_2026 | {"StreamK": 5, "StreamKFixupTreeReduction": 1})
    sweeps = [sweep(MXFP4 | FOR_STREAM_K, solution, [(70, 40, 1, 800)], ActivationArgs=[[{"Enum": "relu"}]])]
    report = run(cli, tmp_path, "check", "gfx950", sweeps)
    assert report["valid"]
    assert report["results"]
    assert report["kernels"][0]["superseded"] == ["PrefetchAcrossPersistent"]


@pytest.mark.parametrize("launcher", ["Heddle", "hipBLASLt2024", "hipBLASLt2026"])
def test_every_stream_k_mode_suits_every_launcher(cli, tmp_path, launcher):
    sizes = [(70, 20, 1, 200), (1, 1, 1, 0), (0, 1, 1, 1), (1, 1, 0, 1)]
    sweeps = [
        sweep(
            BF16_TN,
            small_tile("gfx942", StreamK=mode, Launcher=launcher, KernArgsVersion=2 + mode % 2),
            sizes,
        )
        for mode in range(1, 6)
    ]
    report = run(cli, tmp_path, "check", "gfx942", sweeps)
    assert report["valid"]
    modes = [kernel["parameters"]["StreamK"] for kernel in report["kernels"]]
    assert (
        set(modes)
        == {"Heddle": {1, 2, 3, 4, 5}, "hipBLASLt2024": {1, 2, 3}, "hipBLASLt2026": {3, 4, 5}}[launcher]
    )
    assert not report["rejected"]


def advised(reason):
    """The parameters that follow "try", with wave tiles as a pair."""
    changes = {}
    for words in reason.split("; try ")[1].split(" and "):
        if tiles := re.match(r"(\d+)x(\d+) wave tiles", words):
            changes["tiles"] = tuple(map(int, tiles.groups()))
        else:
            name, _, value = words.rpartition(" ")
            changes[name or "DepthU"] = [] if value == "[]" else int(value)
    return changes


@pytest.mark.parametrize(
    ("arch", "parameters"),
    [
        ("gfx942", {"tiles": (8, 8), "waves": (2, 2), "DepthU": 128}),
        ("gfx942", {"DepthU": 1000}),  # the next multiple overflows the LDS
        ("gfx950", {"tiles": (4, 4), "waves": (2, 2), "DepthU": 500}),
        ("gfx950", {"PartitionSizeM": 7, "PartitionSizeN": 9}),
        ("gfx950", {"UseSubtileImpl": False, "DirectToLds": 1, "TransposeLDS": 0}),
        ("gfx1250", {"UseSubtileImpl": False, "DirectToLds": 1}),
        ("gfx1250", {"tiles": (16, 1), "waves": (16, 1), "DepthU": 32, "UseSubtileImpl": False}),
    ],
)
def test_advice_builds(cli, tmp_path, arch, parameters):
    def generate(changes, status):
        sweeps = [sweep(BF16_TN, small_tile(arch, **(parameters | changes)))]
        return run(cli, tmp_path, "generate", arch, sweeps, "-o", tmp_path / "out", status=status)

    (rejection,) = generate({}, 1)["rejected"]
    assert len(generate(advised(rejection["reason"]), 0)["kernels"]) == 1


def test_no_advice_is_given_where_something_else_is_in_the_way(cli, tmp_path):
    sweeps = [sweep(BF16_TN, small_tile("gfx942", DepthU=40, PrefetchGL2=1))]
    (rejection,) = run(cli, tmp_path, "generate", "gfx942", sweeps, "-o", tmp_path, status=1)["rejected"]
    assert "DepthU 40" in rejection["reason"]
    assert "try" not in rejection["reason"]


HUGE = [(2**20, 2**19, 16, 1), (16, 16, 16, 2**27), (64, 64, 64, 2**24), (64, 64, 64, 70000)]


@pytest.mark.parametrize(("arch", "size"), list(itertools.product(ARCHS, HUGE)))
def test_select_picks_a_kernel_that_can_be_launched(cli, arch, size):
    m, n, _, batch = size
    picked = cli.json("select", "--arch", arch, "--size", "x".join(map(str, size)))["parameters"]
    edge, _, _, _, _, tiles_m, tiles_n, waves_m, waves_n = picked["MatrixInstruction"]
    x, y = math.ceil(m / (edge * tiles_m * waves_m)), math.ceil(n / (edge * tiles_n * waves_n))
    threads = waves_m * waves_n * picked["WavefrontSize"]
    if picked["StreamK"]:
        assert x * y * batch < 2**31
    elif arch == "gfx1250":
        assert x * threads < 2**32
        assert max(y * picked["GlobalSplitU"], batch) < 2**16
    else:
        assert x * y * batch * picked["GlobalSplitU"] * threads < 2**32


def test_select_says_when_no_kernel_can_be_launched(cli):
    done = cli("select", "--arch", "gfx942", "--size", f"{2**30}x{2**20}x16", status=None)
    assert done.returncode != 0
    assert "2^32 threads" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("parameters", "size", "cause"),
    [
        ({}, (64 * 2**13, 32 * 2**12, 1, 1), "33554432 workgroups of 128 threads"),
        ({"GlobalSplitU": 2, "tiles": (4, 4)}, (2**18, 2**16, 1, 1), "the reduction kernel"),
        ({"StreamK": 3}, (2**16, 2**16, 1, 2**16), "steps do not fit 31 bits"),
    ],
)
def test_check_leaves_out_a_size_that_cannot_be_launched(cli, tmp_path, parameters, size, cause):
    sweeps = [sweep(BF16_TN, small_tile("gfx942", **parameters), [size, (9, 9, 1, 9)])]
    (skipped,) = run(cli, tmp_path, "check", "gfx942", sweeps)["not_applicable"]
    assert cause in skipped["reason"]
