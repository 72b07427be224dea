"""heddle check --schedule: the conformance cases, the reports, and malformed files."""

import json

import pytest
from conformance import run_cases


@pytest.fixture
def table(root):
    return json.loads((root / "examples" / "schedules" / "wave_4x4.json").read_text())


@pytest.fixture
def check(cli, tmp_path):
    def check(table, status):
        path = tmp_path / "table.json"
        path.write_text(json.dumps(table))
        return cli.json("check", "--schedule", path, status=status, timeout=60)

    return check


def test_conformance(cli, shared, tmp_path):
    cases = shared / "spec" / "cases" / "custom-schedules.json"
    assert run_cases(cli, cases, tmp_path, "check", "--schedule") == []


def test_example_is_valid(check, table):
    assert check(table, 0)["valid"]


def test_error_names_rule_path_entries_and_remedy(check, table):
    table["streams"][1]["at"][1][3] = 13
    error = check(table, 1)["errors"][0]
    assert (error["rule"], error["code_path"]) == ("read_before_mfma", 1)
    assert error["entries"][0] == {"stream": "lr_a0", "place": 3, "index": 13}
    assert error["nearest_legal"] == {"stream": "lr_a0", "place": 3, "index": 10}


def test_wild_values_make_a_table_invalid(check, table):
    table["streams"][0]["at"] = [[-(2**31) + 1, 2**31 - 1] * 4]
    table["streams"][1]["at"] = []
    table |= {"mfma_order": [99], "ngll_shift": -(2**31) + 1}
    assert not check(table, 1)["valid"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version: this release reads version 1"),
        ({"streams": [{"name": "sync", "at": [0, 1]}]}, "streams[0].at[0]: expected a list"),
        ({"streams": [{"name": "lr_a0", "at": [[0] * 9000]}]}, "more than 8192"),
        ({"sync": [{"op": "wait", "load": 0}]}, "did you mean loads"),
        ({"sync": [{"op": "barrier", "lds": 0}]}, 'sync[0]: unknown key "lds"'),
        ({"rules": ["packs"]}, "did you mean pack"),
        ({"code_paths": 0}, "code_paths: 0 is not between"),
        ({"kernel": {}}, 'kernel: "wave_tiles_a" is missing'),
    ],
)
def test_malformed_file_names_the_place(check, table, change, cause):
    assert cause in check(table | change, 2)["message"]
