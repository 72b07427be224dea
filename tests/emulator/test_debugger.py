"""`emulate` stops, steps and prints; and an undefined value is one finding."""

import subprocess

import numpy as np
import pytest
from emulator.snippets import lanes_of, run, write_launch
from manual import follow

import heddle

FAMILIES = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"]


def loop(arch):
    return f"""
        s_mov_b32 s12, 0
        again:
        v_cvt_f32_u32 v3, v0
        s_add_u32 s12, s12, 1
        s_cmp_lg_u32 s12, 5
        s_cbranch_scc1 again
        {"ds_write_b32" if lanes_of(arch) == 64 else "ds_store_b32"} v1, v3
        stored:
        s_nop 0
    """


def session(cli, launch, *commands):
    return cli.json("emulate", launch, *(f"--do={command}" for command in commands))["session"]


@pytest.mark.parametrize("arch", FAMILIES)
def test_stops_in_the_chosen_wave(cli, tmp_path, arch):
    launch = write_launch(tmp_path, arch, loop(arch), waves=2, grid=[3, 1, 1])
    line = (tmp_path / "k.s").read_text().splitlines().index("again:") + 1
    lanes = lanes_of(arch)
    commands = ["wave 1 2", f"break {line}", "continue 3", "print s12 u32", "step 2", "p s12", "print s2 i32"]
    commands += ["print v[3:4] f32 1-2", "delete", "b stored", "c", f"lds {8 * lanes - 4} 2 f32", "c", "c"]
    answers = session(cli, launch, *commands)
    assert [answer["command"] for answer in answers] == commands
    stops = [answer["at"] for answer in answers if "at" in answer]
    assert {(*stop["workgroup"], stop["wave"]) for stop in stops} == {(2, 0, 0, 1)}
    assert [stop["line"] - line for stop in stops[1:]] == [1, 3, 7, 8]
    assert [answer["values"] for answer in answers if "values" in answer] == [
        [2],
        [3],
        [2],
        [[lanes + 1, None], [lanes + 2, None]],
        [2 * lanes - 1, None],
    ]


def test_another_wave_is_shown_where_it_stands_and_steps_from_there(cli, tmp_path):
    launch = write_launch(tmp_path, "gfx942", loop("gfx942"), waves=2)
    first, _, other, stepped = session(cli, launch, "where", "step 4", "wave 1", "step")
    assert other["at"]["line"] == first["at"]["line"] == stepped["at"]["line"] - 1


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("i16", [0x3C40, -0x4040]),
        ("u8", [0x40, 0x3C, 0xC0, 0xBF]),
        ("f16", [1.0625, -1.9375]),
        ("bf16", [0.01171875, -1.5]),
        ("fp8", [2, 1.5, -2, -1.875]),
        ("fp8_fnuz", [1, 0.75, -1, -0.9375]),
        ("fp4", [0, 2, -2, 1.5, 0, -2, -6, -1.5]),
    ],
)
def test_types(cli, tmp_path, kind, values):
    launch = write_launch(tmp_path, "gfx950", "s_mov_b32 s12, 0xbfc03c40", np.full(4, 0xBFC03C40, np.uint32))
    answers = session(cli, launch, "continue", f"print s12 {kind}", f"memory data 4 {len(values)} {kind}")
    assert answers[1]["values"] == answers[2]["values"] == values


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("brake 3", "did you mean break"),
        ("break agian", "did you mean again"),
        ("break 999", "no instruction at line 999"),
        ("print v900", "no register past"),
        ("print v1 float", "the types are"),
        ("print v1 64", "at most 63"),
        ("print s1 f64", "pair of registers"),
        ("lds 4095 2 u8", "reach past the 4096 bytes"),
        ("lds 0", "expected lds ADDRESS COUNT"),
        ("memory x 0 1", "the buffers are data"),
        ("wave 1", "at most 0"),
        ("step -1", "whole number"),
    ],
)
def test_a_bad_command_of_a_script_is_named(cli, tmp_path, command, cause):
    launch = write_launch(tmp_path, "gfx942", loop("gfx942"))
    (tmp_path / "script").write_bytes(f"\ufeff# first\r\n\r\nstep\t1 ; s # go\r\n{command}".encode())
    message = cli("emulate", launch, "--script", tmp_path / "script", status=2).stderr
    assert "script:4: " in message
    assert cause in message
    assert not (tmp_path / "out.bin").exists()


def test_semicolons_part_commands(cli, tmp_path):
    launch = write_launch(tmp_path, "gfx942", loop("gfx942"))
    session = cli.json("emulate", launch, "--do", "break stored; c;; p s12 # a; b")["session"]
    assert [each["command"] for each in session] == ["break stored", "c", "p s12"]


def test_the_prompt_outlives_a_mistake(cli, tmp_path):
    launch = write_launch(tmp_path, "gfx942", loop("gfx942"))
    command = [cli.path, "emulate", launch, "--do", "break stored", "--prompt"]
    done = subprocess.run(
        command, input="c\nprint\nprint s12 u32\n", capture_output=True, text=True, check=True
    )
    assert "expected print REGISTERS" in done.stderr
    assert "s12: 5\n" in done.stdout
    assert "no findings" in done.stdout


def test_from_python(tmp_path):
    launch = write_launch(tmp_path, "gfx942", "global_store_dword v1, v0, s[4:5]")
    assert heddle.emulate(launch, do=["c", "print v1 u32 3"])["session"][1]["values"] == [[12]]
    edited = tmp_path / "edited.s"
    edited.write_text((tmp_path / "k.s").read_text().replace("v1, 2, v0", "v1, 3, v0"))
    report = heddle.emulate(edited, [np.zeros(1024, np.uint32)], block=64, original=tmp_path / "k.s")
    assert "it sets v1 in lane 1 to 0x8, where the original has 0x4" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    ("body", "origin", "source"),
    [
        ("v_add_u32 v4, v9, v0\nv_add_u32 v5, v9, v1", "v_add_u32_e32 v4, v9, v0", "v9"),
        (
            "v_mov_b32 v3, v9\nds_write_b32 v1, v3\nds_read_b32 v4, v1\nds_read_b32 v5, v1",
            "v_mov_b32_e32 v3, v9",
            "v9",
        ),
        ("ds_read_b32 v4, v1\nds_read_b32 v5, v1 offset:256", "ds_read_b32 v4, v1", "LDS"),
        ("ds_read_b32 v4, v9\nds_read_b32 v5, v9 offset:256", "ds_read_b32 v4, v9", "v9"),
    ],
)
def test_an_undefined_value_is_reported_once_where_it_arose(cli, tmp_path, body, origin, source):
    stores = "\ns_waitcnt lgkmcnt(0)\nglobal_store_dword v2, v4, s[4:5]\nglobal_store_dword v2, v5, s[4:5] offset:4"
    (finding,) = run(cli, tmp_path, "gfx942", body + stores)["findings"]
    assert (finding["kind"], finding["instructions"][0]["text"]) == ("uninitialised", origin)
    assert source in finding["message"]


def test_the_how_to(cli, tmp_path):
    assert "no findings" in follow("debug-a-kernel.md", tmp_path, cli.path.parent)[-1]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_script_s_comment_ends_with_its_line(cli, tmp_path, end):
    launch = write_launch(tmp_path, "gfx942", loop("gfx942"))
    (tmp_path / "script").write_bytes(end.join(["# first", "step 2", "where"]).encode())
    answers = cli.json("emulate", launch, "--script", tmp_path / "script")["session"]
    assert [answer["command"] for answer in answers] == ["step 2", "where"]
