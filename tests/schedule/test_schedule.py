"""heddle schedule: the conformance cases, the views, and bad input."""

import json
import subprocess

import pytest
from conformance import run_cases

SQUARE = {"tiles_m": 8, "tiles_n": 8, "k_steps": 2}
STAGES = (
    "partitions local_reads register_tiles global_reads deps prune_arrival prune_overwrite waits increments "
    "chains prune_barriers emit"
).split()


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "input.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write


@pytest.mark.parametrize("cases", ["schedule.json", "partitions.json"])
def test_conformance(cli, shared, tmp_path, cases):
    assert run_cases(cli, shared / "spec" / "cases" / cases, tmp_path, "schedule") == []


def test_main_loop_of_a_square_tile(cli, write):
    state = cli.json("schedule", write(SQUARE))
    assert state["tile_peaks"] == {"a": 16, "b": 16}
    assert state["slots"]["p0k0"]["gr"]["a"][0]["wait"] == "lr_barrier"
    assert state["slots"]["p0k1"]["lr"]["a"]["in_flight"] == {"a": 8, "b": 0}
    assert state["loops"]["main"]["ops"]["barrier"] == 2


def test_every_stage_in_turn(cli, write):
    text = cli("schedule", write(SQUARE), "--stages").stdout
    assert [line[6:] for line in text.splitlines() if line.startswith("After ")] == STAGES
    state = cli.json("schedule", write(SQUARE), "--stages", "--after", "deps")
    assert [*state["earlier_stages"], state["after"]] == STAGES[:5]


def test_pause_reads_a_line_after_each_stage(cli, write):
    command = [cli.path, "schedule", write(SQUARE), "--pause", "--after", "register_tiles"]
    done = subprocess.run(command, input="\n\n", capture_output=True, text=True, timeout=60, check=True)
    assert done.stderr.count("Press Enter") == 2
    assert done.stdout.startswith("After register_tiles")


def test_dependency_order_puts_loads_first_without_prefetch(cli, write):
    def kinds(*flags):
        text = cli("schedule", write(SQUARE | {"pgr": 0, "after": "deps"}), *flags).stdout
        return [line.split()[0] for line in text.split("\np0k0\n")[1].split("\n\n")[0].splitlines()]

    assert kinds() == ["mfma", "lr", "lr", "gr", "gr"]
    assert kinds("--dependency-order") == ["gr", "gr", "lr", "lr", "mfma"]


def test_file_saved_on_windows(cli, write):
    clean = cli.json("schedule", write(SQUARE))
    saved = b"\xef\xbb\xbf" + json.dumps(SQUARE, indent=1).replace("\n", "\r\n").encode()
    assert cli.json("schedule", write(saved)) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1"),
        (b'{\n"tiles_m": 8,\n}', "line 3"),
        (b"[" * 100000, "nested more than"),
        (b" " * (5 << 20), "4"),
        (b'{"pgr": 1, "pgr": 2}', "given twice"),
        ([], "expected an object"),
        ({"tiles_m": 8}, '"tiles_n" is missing'),
        (SQUARE | {"partition_k": 1}, "did you mean"),
        (SQUARE | {"after": "chain"}, "did you mean chains"),
        (SQUARE | {"tiles_m": 1.5}, "tiles_m: expected a whole number"),
        (SQUARE | {"tiles_m": 2**40}, "31 bits"),
        (SQUARE | {"tiles_m": 10**6}, "at most 128"),
        (SQUARE | {"k_steps": 0}, "at least 1"),
        (SQUARE | {"pgr": 3}, "use 2"),
        (SQUARE | {"local_read": {"a": {"mn": 0, "k": 1}}}, "local_read.a.mn is 0"),
        (SQUARE | {"k_steps": 3, "local_read": {"a": {"mn": 1, "k": 2}}}, "use 1"),
        (SQUARE | {"partition_n": [4, 3]}, "use [4, 4]"),
        (SQUARE | {"partition_n": [2**31 - 1, 2**31 - 1, 10]}, "sum to"),
        ({"tiles_m": 128, "tiles_n": 128, "k_steps": 2, "partition_m": 1, "partition_n": 1}, "4096 slots"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_file_and_cause(cli, write, content, cause):
    message = cli.json("schedule", write(content), status=2)["message"]
    assert "input.json" in message
    assert cause in message
