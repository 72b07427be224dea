"""`check` names the instruction at which an edited kernel's values leave those of its original."""

import json
import random
from collections import Counter

import pytest
from emulator.edits import KERNELS, code_of, generated, random_edit, reworked


@pytest.fixture(scope="module")
def kernels(cli, tmp_path_factory):
    """The lines of each."""
    return {
        name: generated(cli, tmp_path_factory.mktemp("k"), name).read_text().splitlines() for name in KERNELS
    }


def checked(cli, folder, lines, *flags):
    (folder / "k.s").write_text("\n".join([*lines, ""]))
    return cli.json("check", folder / "k.s", "--quick", "-j", 1, *flags, status=None)


def wrong_results(report):
    findings = [finding for result in report.get("results", []) for finding in result["findings"]]
    return [finding for finding in findings if finding["kind"] == "wrong_result"]


def blamed(report):
    (finding,) = [finding for finding in wrong_results(report) if finding["instructions"]]
    return finding


def in_main_loop(lines, *starts):
    loop = next(index for index, line in enumerate(lines) if line.startswith(".Lmain_loop"))
    return next(index for index in range(loop, len(lines)) if code_of(lines[index]).startswith(starts))


def with_lds_offset_changed(lines):
    index = in_main_loop(lines, "ds_read", "ds_load")
    code, _, offset = code_of(lines[index]).partition(" offset:")
    return index + 1, [*lines[:index], f"{code} offset:{int(offset or 0) + 16}", *lines[index + 1 :]]


def outcomes(cli, folder, kernels, count, rework):
    """Of `count` edits that give wrong values, what the reports name."""
    tally = Counter()
    for seed in range(count):
        rng = random.Random(seed)
        name = list(kernels)[seed % len(kernels)]
        lines = reworked(kernels[name], rng) if rework else kernels[name]
        while True:
            edit = random_edit(lines, rng)
            if found := wrong_results(checked(cli, folder, edit.lines)):
                break
        if not found[0]["instructions"]:
            outcome = "nothing"
        elif edit.names_line(found[0]):
            outcome = "the line"
        else:
            outcome = "its first user" if edit.names_first_user(found[0]) else "another line"
        if outcome in ("nothing", "another line"):
            print(seed, name, edit.kind, edit.line, edit.old, "|", edit.lines[edit.line - 1], found[0])
        tally[outcome] += 1
    print(dict(tally))
    return tally


@pytest.mark.parametrize(
    ("count", "rework"),
    [
        (10, False),
        pytest.param(200, False, marks=pytest.mark.long),
        pytest.param(100, True, marks=pytest.mark.long),
    ],
)
def test_nine_in_ten_seeded_edits_are_located(cli, tmp_path, kernels, count, rework):
    tally = outcomes(cli, tmp_path, kernels, count, rework)
    assert tally["the line"] + tally["its first user"] >= 0.9 * count


@pytest.mark.parametrize("name", KERNELS)
def test_a_changed_lds_offset_is_found_among_harmless_edits(cli, tmp_path, kernels, name):
    harmless = reworked(kernels[name], random.Random(1))
    assert wrong_results(checked(cli, tmp_path, harmless)) == []
    line, lines = with_lds_offset_changed(harmless)
    finding = blamed(checked(cli, tmp_path, lines))
    assert finding["instructions"][0]["line"] == line
    assert finding["original"]["line"] == in_main_loop(kernels[name], "ds_read", "ds_load") + 1
    assert "it reads LDS address" in finding["message"]


def test_a_difference_that_is_undone_is_not_blamed(cli, tmp_path, kernels):
    lines = list(kernels["gfx942"])
    index = next(
        i for i, line in enumerate(lines) if code_of(line).startswith("v_lshlrev_b32") and ", 6, " in line
    )
    target, _, source = code_of(lines[index]).split(maxsplit=1)[1].split(", ")
    lines[index : index + 1] = [
        f"v_lshlrev_b32 {target}, 2, {source}",
        f"v_lshlrev_b32 {target}, 4, {target}",
    ]
    line, lines = with_lds_offset_changed(lines)
    assert blamed(checked(cli, tmp_path, lines))["instructions"][0]["line"] == line


def test_another_original(cli, root, tmp_path, kernels):
    (tmp_path / "good.s").write_text("\n" * 7 + "\n".join(kernels["gfx950"]))
    line, lines = with_lds_offset_changed(kernels["gfx950"])
    assert (
        blamed(checked(cli, tmp_path, lines, "--original", tmp_path / "good.s"))["original"]["line"]
        == line + 7
    )
    assert (
        "needs a .s" in cli("check", root / "examples/gfx950_bf16.yaml", "--original", "a.s", status=2).stderr
    )


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("gfx1201", ["--seed", 3]),
        ("gfx942 Stream-K", []),
        ("gfx950", ["--size", "9000x9000x256", "--tiles", 4]),
    ],
)
def test_a_saved_launch_repeats_the_failure_and_follows_the_file(cli, tmp_path, kernels, name, flags):
    _, lines = with_lds_offset_changed(kernels[name])
    report = checked(cli, tmp_path, lines, "--save", tmp_path / "saved", *flags)
    run = cli.json("emulate", report["saved"], status=1)
    assert run["findings"][0] == blamed(report)
    assert run["instructions"] == report["results"][0]["instructions"]
    assert sum(file.stat().st_size for file in (tmp_path / "saved").iterdir()) < 32 << 20
    assert checked(cli, tmp_path, kernels[name], "--save", tmp_path / "none", *flags)["saved"] is None
    assert not (tmp_path / "none").exists()
    assert cli.json("emulate", report["saved"])["valid"]


def test_a_launch_that_cannot_be_run_is_saved(cli, tmp_path, kernels):
    lines = list(kernels["gfx942"])
    lines.insert(in_main_loop(lines, "v_mfma"), "s_trap 2")
    assert "s_trap" in checked(cli, tmp_path, lines, "--save", tmp_path)["message"]
    assert json.loads((tmp_path / "launch.json").read_text())["code"] == "k.s"


@pytest.mark.parametrize("name", ["gfx942", "gfx1201"])
def test_a_wrong_operand_is_one_undefined_value(cli, tmp_path, kernels, name):
    lines = list(kernels[name])
    index = in_main_loop(lines, "v_mfma", "v_wmma")
    lines.insert(index, f"v_mov_b32 v{code_of(lines[index]).split(', ')[1][2:].split(':')[0]}, s101\ns_nop 7")
    findings = checked(cli, tmp_path, lines)["results"][0]["findings"]
    (finding,) = [finding for finding in findings if finding["kind"] == "uninitialised"]
    assert finding["instructions"][0]["line"] == index + 1


def test_a_file_with_windows_line_ends(cli, tmp_path, kernels):
    line, lines = with_lds_offset_changed(kernels["gfx942"])
    assert blamed(checked(cli, tmp_path, [f"{each}\r" for each in lines]))["instructions"][0]["line"] == line


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_file_that_an_editor_indented_and_renamed_is_checked(cli, tmp_path, kernels, end):
    line, lines = with_lds_offset_changed(kernels["gfx942"])
    (tmp_path / "K.S").write_bytes(end.join([*lines[:-1], "\t" + lines[-1]]).encode())
    assert blamed(cli.json("check", tmp_path / "K.S", "--quick", status=1))["instructions"][0]["line"] == line


def test_a_file_with_colour_codes_is_refused_with_the_cause(cli, tmp_path, kernels):
    (tmp_path / "k.s").write_text("".join(line + "\x1b[0m\n" for line in kernels["gfx942"]))
    assert "colour codes" in cli.json("check", tmp_path / "k.s", status=2)["message"]
