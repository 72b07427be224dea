"""`heddle check FILE.s`, for assembly that `generate` wrote."""

import re
from pathlib import Path

import pytest
from amd.listing import config


def generated(cli, path):
    (kernel,) = cli.json("generate", path, "-o", path.parent)["kernels"]
    return Path(kernel["assembly"])


@pytest.fixture
def assembly(cli, tmp_path):
    problem = {"UseBias": 1, "BiasDataTypeList": ["s", "h"], "UseScaleAB": "Vector"}
    tile = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 1, 2, 2], "DepthU": 32, "GlobalSplitU": 2}
    return generated(cli, config(tmp_path, "gfx942", "H", problem, **tile))


def test_a_file_and_its_edited_copy(cli, assembly):
    copy = assembly.with_name("copy.s")
    copy.write_text(re.sub(r"s_waitcnt vmcnt.*", "s_nop 0", assembly.read_text()))
    right, wrong = cli.json("check", assembly, copy, status=1)["results"]
    assert (right["kernel"], right["valid"], right["tiles"]) == (assembly.stem, True, 4)
    assert "missing_wait" in {finding["kind"] for finding in wrong["findings"]}


def test_a_fault_names_its_line(cli, assembly):
    lines = assembly.read_text().splitlines()
    lines.insert(30, "  v_no_such_thing v0")
    assembly.write_text("\n".join(lines))
    assert f"{assembly}:31" in cli.json("check", assembly, status=2)["message"]
    assembly.write_text("\n".join(lines[:-1]))
    assert "; config:" in cli.json("check", assembly, status=2)["message"]


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_any_line_ends_serve(cli, assembly, line_end):
    assembly.write_bytes(assembly.read_bytes().replace(b"\n", line_end))
    assert cli.json("check", assembly, "--quick")["valid"]


def test_its_target_is_fixed(cli, assembly):
    assert "written for gfx942" in cli.json("check", assembly, "--arch", "gfx950", status=2)["message"]


def test_warnings_are_shown(cli, assembly):
    """A row of loads whose last overwrites the address of the first cannot be replayed."""
    assert "WARNINGS" not in cli("check", assembly, "--quick").stdout
    row = (
        "s_mov_b32 s12, 0\ns_load_dword s13, s[0:1], s12\ns_load_dword s12, s[0:1], 4\ns_waitcnt lgkmcnt(0)\n"
    )
    assembly.write_text(assembly.read_text().replace("\n.Lentry:\n", "\n.Lentry:\n" + row))
    text = cli("check", assembly, "--quick").stdout
    assert "WARNINGS: " in text
    assert "warning: hazard: " in text
