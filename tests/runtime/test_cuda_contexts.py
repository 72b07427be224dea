"""Which context a Hopper launch goes to, and how many SMs it counts on, by a stand-in for the driver."""

import json

import c_api
import pytest
from hopper import stand_in

START = """
import ctypes, json, c_api
from hopper.stand_in import State

driver = ctypes.CDLL("libcuda.so.1")
stand_in = State.in_dll(driver, "stand_in")
stand_in.computes = 0

def plan(solution="", size=(4096, 4000, 4096), alignment=16):
    return c_api.Plan(c_api.CUDA, *size, type_d=c_api.F16, alignment=alignment, solution=solution.encode())

def launch(plan, stream=None):
    addresses = {name: (i + 1) << 32 for i, name in enumerate(("a", "b", "d", "workspace"))}
    plan.launch(stream, workspace_bytes=plan.workspace_bytes, **addresses)
    print(json.dumps({name: getattr(stand_in, name) for name, _ in State._fields_}))
"""
STREAM_K = "StreamK=3, BlockTile=[128,128], ClusterDim=[1,1], PersistentBlocks=-1"


@pytest.fixture
def launches(python):
    c_api.library()
    folder = stand_in.path().parent
    return lambda *lines: [
        json.loads(line) for line in python(START + "\n".join(lines), LD_LIBRARY_PATH=folder).splitlines()
    ]


def test_a_launch_has_the_current_context_and_its_share(launches):
    green, primary = launches(
        "driver.cuCtxPushCurrent_v2(24)",
        f"launch(plan({STREAM_K!r}))",
        "driver.cuCtxPopCurrent_v2(None)",
        f"launch(plan({STREAM_K!r}))",
    )
    assert (green["context"], green["blocks"], green["primary_retained"]) == (24, 24, 0)
    assert (primary["context"], primary["blocks"]) == (132, 132)


def test_stream_k_has_no_more_workers_than_are_resident(launches):
    (limited,) = launches("stand_in.mps_sms = 40", f"launch(plan({STREAM_K.replace('-1', '500')!r}))")
    assert limited["blocks"] == 40


def test_a_stream_k_plan_takes_whole_tiles_on_a_stream_with_fewer_sms(launches):
    shares = [16, 24, 16, 132]
    found = launches(f"shared = plan({STREAM_K!r})", f"for sms in {shares}: launch(shared, stream=sms)")
    assert [(one["context"], one["blocks"]) for one in found] == [(sms, sms) for sms in shares]


def test_a_stream_k_plan_of_whole_waves_has_room_to_hand_out_its_tiles(python):
    """It splits no tile on the whole card, so only a smaller share uses its workspace."""
    script = f"print(plan({STREAM_K!r}, size=(11 * 128, 12 * 128, 4096)).workspace_bytes)"
    c_api.library()
    assert int(python(START + script, LD_LIBRARY_PATH=stand_in.path().parent)) >= 8


def test_an_alignment_below_that_of_an_element_gets_no_wider_stores(launches):
    of_element, of_byte = launches("launch(plan(alignment=2))", "launch(plan(alignment=1))")
    assert of_byte["loaded_libraries"] == of_element["loaded_libraries"]


@pytest.mark.parametrize(("sms", "largest_cluster"), [(3, 1), (6, 2), (8, 8), (16, 2)])
def test_every_pick_can_launch_in_a_small_share(launches, sms, largest_cluster):
    sizes = [(m, n, k) for m in (64, 4096) for n in (1, 200, 8192) for k in (64, 16384)]
    found = launches(
        f"stand_in.largest_cluster = {largest_cluster}",
        f"driver.cuCtxPushCurrent_v2({sms})",
        f"for size in {sizes}: launch(plan(size=size))",
    )
    assert len(found) == len(sizes)
    assert max(one["cluster"] for one in found) <= largest_cluster


@pytest.mark.parametrize(("version", "in_a_graph"), [(12020, 0), (12030, 1)])
def test_a_dependent_launch_is_captured_only_where_graphs_have_its_edges(launches, version, in_a_graph):
    eager, captured = launches(
        f"stand_in.version = {version}", "launch(plan())", "stand_in.is_capturing = 1", "launch(plan())"
    )
    assert (eager["is_dependent"], captured["is_dependent"]) == (1, in_a_graph)
