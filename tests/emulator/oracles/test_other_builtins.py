"""The kernels of lanes_and_flags.hip: clang's code for them is right, so the emulator must agree."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest
from emulator.oracles.harness import HERE, compile_hip, emulate

every_arch = pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])


@pytest.fixture(scope="module")
def code_for(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clang")
    return functools.cache(
        lambda arch: compile_hip(HERE / "lanes_and_flags.hip", arch, folder / f"{arch}.co")
    )


@pytest.fixture
def launch(cli, tmp_path, code_for):
    def run(arch, kernel, workgroups, threads, *arguments, **options):
        geometry = {"grid": [workgroups, 1, 1], "block": [threads, 1, 1]}
        return emulate(cli, tmp_path, code_for(arch), arguments, kernel=kernel, **geometry, **options)

    return run


@pytest.mark.parametrize("arch", ["gfx942", "gfx950", "gfx1201", "gfx1250"])
def test_atomics_on_global_memory(launch, arch):
    values = np.random.default_rng(3).integers(-3, 4, 3 * 64).astype(np.int32)
    integers, floats, doubles = np.zeros(17, np.int32), np.zeros(8, np.float32), np.zeros(8)
    bfloats, halves = np.zeros((8, 2), ml_dtypes.bfloat16), np.zeros((8, 2), np.float16)
    tickets = np.zeros_like(values)
    launch(arch, "add_atomically", 3, 64, values, integers, floats, doubles, bfloats, halves, tickets)

    by_slot = values.reshape(-1, 8)
    for sums in (integers[:8], floats, doubles, bfloats[:, 0], halves[:, 0]):
        assert sums.tolist() == by_slot.sum(axis=0).tolist()
    assert bfloats[:, 1].tolist() == halves[:, 1].tolist() == [len(by_slot)] * 8
    assert integers[8:16].tolist() == by_slot.max(axis=0).tolist()
    assert sorted(tickets) == list(range(len(values)))


@every_arch
def test_compare_and_swap(launch, arch):
    product = np.ones(1, np.uint32)
    launch(arch, "multiply_atomically", 2, 64, product)
    assert product[0] == math.prod(range(1, 128, 2)) ** 2 % 2**32


@every_arch
def test_atomics_on_lds(launch, arch):
    values, counts = np.random.default_rng(4).integers(0, 16, 256).astype(np.int32), np.zeros(16, np.int32)
    launch(arch, "count_in_lds", 1, 256, values, counts)
    assert counts.tolist() == np.bincount(values).tolist()


def reduction_arguments(workgroups):
    inputs = np.random.default_rng(5).integers(-99, 99, (workgroups, 128)).astype(np.float32)
    return (
        inputs,
        np.zeros_like(inputs),
        np.zeros(workgroups, np.int32),
        np.zeros(128, np.float32),
        workgroups,
    )


@every_arch
@pytest.mark.parametrize("kernel", ["fix_up_safely", "last_one_adds"])
def test_partial_tiles_pass_between_workgroups(launch, arch, kernel):
    inputs, _, _, sums, _ = arguments = reduction_arguments(5)
    launch(arch, kernel, 5, 128, *arguments)
    np.testing.assert_array_equal(sums, 2 * inputs.sum(axis=0))


@every_arch
@pytest.mark.parametrize("step", ["release", "barrier", "acquire"])
def test_a_fix_up_that_skips_a_step_is_a_race(launch, arch, step):
    run = launch(arch, f"fix_up_without_{step}", 5, 128, *reduction_arguments(5), status=1)
    assert {finding["kind"] for finding in run["findings"]} == {"global_race"}


@every_arch
def test_waiting_for_a_workgroup_that_was_not_launched_is_a_deadlock(launch, arch):
    run = launch(arch, "fix_up_safely", 4, 128, *reduction_arguments(5), status=1)
    assert {finding["kind"] for finding in run["findings"]} == {"deadlock"}


@pytest.mark.parametrize(("arch", "lanes"), [("gfx950", 64), ("gfx1250", 32)])
def test_permlane16_swap(launch, arch, lanes):
    first, second = values = np.arange(2 * lanes, dtype=np.uint32).reshape(2, lanes)
    expected = (values + 1).reshape(2, -1, 2, 16).transpose(2, 1, 0, 3).reshape(2, lanes)
    launch(arch, "swap_rows_of_16", 1, lanes, first, second)
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("bits", [4, 6])
def test_narrow_transposing_reads(launch, bits):
    def elements(lane_bytes):
        return np.unpackbits(lane_bytes[:, : 2 * bits], axis=1, bitorder="little").reshape(4, 16, 16, bits)

    inputs, outputs = (
        np.random.default_rng(6).integers(0, 256, (64, 16), np.uint8),
        np.zeros((64, 256), np.uint8),
    )
    launch("gfx950", f"transpose_{bits}_bits", 1, 64, inputs, outputs)
    np.testing.assert_array_equal(elements(outputs), elements(inputs).transpose(0, 2, 1, 3))


def test_cluster_positions_and_barrier(launch):
    reports = np.zeros((8, 64, 4), np.int32)
    launch("gfx1250", "pass_round_cluster", 8, 64, np.zeros((8, 64), np.int32), reports, cluster=[4, 1, 1])
    workgroup, thread = np.indices((8, 64))
    neighbour = workgroup // 4 * 4 + (workgroup + 1) % 4
    expected = [workgroup // 4, workgroup % 4, np.full_like(thread, 4), 1000 * neighbour + thread]
    np.testing.assert_array_equal(reports, np.stack(expected, axis=2))


def test_multicast_to_lds(launch):
    tiles, copies = np.arange(2 * 64 * 4, dtype=np.int32).reshape(2, 64, 4), np.zeros((8, 64, 4), np.int32)
    launch("gfx1250", "multicast", 8, 64, tiles, copies, cluster=[4, 1, 1])
    np.testing.assert_array_equal(copies, tiles[:, ::-1].repeat(4, axis=0))
