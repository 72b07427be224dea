"""Heddle's kernels in the stand-in driver's interpreter: each family is right, and planted faults are caught."""

import random
import re

import pytest
from hopper import stand_in
from hopper.families import FAMILIES
from hopper.problems import Maker, check
from hopper.test_assemble import EXACTING, TYPES, write_config

# Left to itself, the choice would split K on problems as small as these.
UNSPLIT = {"GlobalSplitU": 1, "ClusterSplitU": 1, "StreamK": 0}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_right_on_a_small_card(cli, tmp_path, monkeypatch, family):
    """There a block has several tiles, and the driver knows where each buffer ends. The families share out the types."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in.path().parent))
    monkeypatch.setenv("STAND_IN_SMS", "4" if "split" not in family else "12")
    others = [types for name, types in (TYPES | EXACTING).items() if name != "bf16"]
    chosen = (TYPES["bf16"], others[list(FAMILIES).index(family) % len(others)])
    configs = [
        write_config(tmp_path / f"{i}.yaml", types, FAMILIES[family]) for i, types in enumerate(chosen)
    ]
    report = cli.json("check", *configs, "--arch", "sm_90a", "--size", "328x296x144", "-j", 1)
    assert report["valid"] and len(report["results"]) == len(configs), report


@pytest.mark.parametrize("seed", range(12))
def test_narrowed_tiles_go_round_their_extra_stages(torch, device, seed):
    """With two blocks, each has several tiles. With all, each has one, and stores it through its stages."""
    draw, maker = random.Random(seed), Maker(torch, seed, device)
    swapped, tile, cluster = draw.random() < 0.5, [128, draw.choice([128, 192])], [draw.choice([1, 2]), 1]
    rows, columns = 256, draw.choice([1, 2]) * (tile[1] - draw.choice([4, 36, 56]))
    order = slice(None, None, -1 if swapped else 1)
    b, a = (maker.integers(size, 64 * 24).bfloat16() for size in (rows, columns)[order])
    solution = {
        "BlockTile": tile[order],
        "ClusterDim": cluster[order],
        "SourceSwap": swapped,
        "FitTiles": True,
    }
    launch = {"DepthU": 64, "StoreBuffers": -1, "PersistentBlocks": draw.choice([2, -1])}
    check(torch, {"a": a, "b": b.T, "solution": UNSPLIT | solution | launch})


WRONG = "Tensor-likes are not equal"
TRY_WAIT = r"mbarrier\.try_wait\S* (%p\d+),.*"
# The family, the part of the PTX to change, what it becomes, and what the error says.
FAULTS = {
    "no wait for a stage": ("cooperative", TRY_WAIT, r"mov.pred \1, 1;", "in flight|arrival too many"),
    "a stage released early": (
        "direct",
        r"(wgmma.wait_group\S*) 1;",
        r"\1 2;",
        "in flight|was written while",
    ),
    "sums used early": ("cooperative", r"wgmma.wait_group\S* 0;", "", "of a wgmma in flight"),
    "no wgmma fence": ("cooperative", r"wgmma.fence.*", "", "no wgmma.fence"),
    "a wrong swizzle": ("cooperative", str(1 << 30 | 64), str(2 << 30 | 64), WRONG),
    "no proxy fence": ("cooperative", r"fence.proxy.async.*", "", "no fence.proxy.async"),
    "no wait for a store": ("cooperative", r"cp.async.bulk.wait_group.*", "", "exits while"),
    "no barrier before a store": (
        "cooperative",
        r"(fence.proxy.async.*\n)(.*\n)?.*bar.sync.*",
        r"\1",
        f"was written while|{WRONG}",  # by whether the late warps write before the store is waited for
    ),
    "no release": ("cooperative", r"@%p\d+ mbarrier.arrive.shared::cluster.*", "", "deadlock"),
    "too few bytes expected": (
        "direct",
        r"(mbarrier.arrive.expect_tx.*), %r\d+;",
        r"\1, 1024;",
        "deadlock|has yet to signal",
    ),
    "a cluster that is not ready": ("tall", r"barrier.cluster.wait.*", "", "initialised no mbarrier"),
    "partial sums read early": ("stream_k", r"@%p\d+ bra \$wait_for_sums.*", "", WRONG),
    "sums that start unset": ("split_k", r"mov.f32 %f\d+, 0f00000000;", "", WRONG),
}


@pytest.mark.parametrize(("family", "pattern", "replacement", "words"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(torch, monkeypatch, family, pattern, replacement, words):
    monkeypatch.setattr(stand_in.install(monkeypatch.setattr), "seed", 0)
    maker = Maker(torch, 1, "cpu")

    def multiply():
        """New numbers each time, so that nothing left in memory is right."""
        a, b = (maker.integers(rows, 1024).bfloat16() for rows in (136, 200))
        check(torch, {"a": a, "b": b.T, "solution": UNSPLIT | FAMILIES[family]})

    multiply()
    with (
        stand_in.edited_ptx(lambda text: re.sub(pattern, replacement, text)),
        pytest.raises(Exception, match=words),
    ):
        for _ in range(6):  # each launch runs its warps in another order
            multiply()
