"""No part of a config or a logic file is dropped in silence: it is read, reported, or an error with its line."""

import pytest
import yaml
from configs import config_text
from library.logic_files import items, solution

CONFIG = """\
GlobalParameters:
  Architecture: gfx950
BenchmarkProblems:
- - DataType: B
    HighPrecisionAccumulate: True
    TransposeA: True
    TransposeB: False
  - ForkParameters:
    - MatrixInstruction: [[16, 16, 32, 1, 1, 1, 1, 1, 1]]
    - DepthU: [64]
    BenchmarkFinalParameters:
    - ProblemSizes:
      - Exact: [16, 16, 64]
      - Exact: [32, 32, 64]
"""
OTHER = CONFIG.replace("[64]", "[128]")
LOGIC_ITEMS = items([solution(), solution((1, 1))], {(8, 8, 1, 64): 0})
LOGIC = yaml.safe_dump(LOGIC_ITEMS, default_flow_style=None, width=1000)
MAP_KEYS = {2: "ArchitectureName", 4: "ProblemType", 5: "Solutions", 7: "ExactLogic", 11: "LibraryType"}
LOGIC_MAP = yaml.safe_dump({key: LOGIC_ITEMS[position] for position, key in MAP_KEYS.items()})


def changed(old, new, text=CONFIG):
    assert old in text
    return text.replace(old, new, 1)


def line_of(word, text):
    return text[: text.index(word)].count("\n") + 1


def with_global(line):
    return changed("BenchmarkProblems", f"  {line}\nBenchmarkProblems")


def generate(cli, folder, text, status=0):
    (folder / "f").write_text(text, encoding="utf-8")
    return cli.json("generate", folder / "f", "-o", folder / "out", status=status)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CONFIG + OTHER, 17, "two files joined"),
        (f"{CONFIG}---\n---\n{OTHER}", 17, "more follows the end"),
        (f"{CONFIG}\ufeff{OTHER}", 15, "byte-order mark"),
        (changed("- Exact: [32", "  Exact: [32"), 14, "is a dash missing"),
        (changed("    BenchmarkFinal", "    ForkParameters: []\n    BenchmarkFinal"), 11, "on line 8 too"),
        (CONFIG + "ProblemSizes: [Exact: [1, 1, 1]]\n", 15, "check the indentation"),
        (changed("DepthU: [64]", "Groups: [[{DepthU: 32, DepthU: 64}]]"), 10, "is a dash missing"),
        (changed("Architecture", "Architecure"), 2, "did you mean Architecture?"),
        (with_global("NumElementToValidate: -1"), 3, "did you mean NumElementsToValidate?"),
        (CONFIG + "LibraryLogic: {LibaryType: Equality}\n", 15, "did you mean LibraryType?"),
        (changed("TransposeB", "TransposB"), 7, "did you mean TransposeB?"),
        (changed("DepthU: [64]", "StagerU: [0]"), 10, "did you mean StaggerU?"),
        (changed("DepthU: [64]", "NewFeature: [0, 1]"), 10, "unknown parameter NewFeature"),
        (changed("[16, 16, 64]", "[4,096, 64]"), 13, "thousands separator"),
        (changed("[16, 16, 64]", "[4,096, 16, 64]"), 13, "thousands separator"),
        (changed("[16, 16, 64]", "[4.000, 16, 64]"), 13, "thousands separator"),
        (changed("gfx950", '"gfx950'), 2, "a quote"),
        (changed("gfx950", "'gfx950").replace("DataType: B", "DataType: 'B'"), 2, "a quote"),
        (changed("[64]", "[64"), 10, "a bracket"),
        (changed("TransposeA: ", "TransposeA:\u00a0"), 6, "no-break space"),
        (changed("    - DepthU", "  \u2003 - DepthU"), 10, "typographic space"),
        (changed("DepthU", "Depth\u200bU"), 10, "invisible character"),
        (changed("gfx950", "\u201cgfx950\u201d"), 2, "curly quote"),
        (f"```yaml\n{CONFIG}```\n", 1, "Markdown fence"),
        (changed("- DepthU", "\u2013 DepthU"), 10, "typographic dash"),
    ],
    ids=lambda value: "" if "\n" in str(value) else None,
)
def test_a_mistake_in_a_config(cli, tmp_path, text, line, cause):
    message = generate(cli, tmp_path, text, status=2)["message"]
    assert message.startswith(f"{tmp_path}/f:{line}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("text", "unused"),
    [
        (with_global("Colour: it's \"blue # \u201cso\u00a0'"), "Colour"),
        (with_global('Colour: "a \\" \u2013\n    b"'), "Colour"),
        (CONFIG + 'Remark: |\n  "open \u2013\n', "Remark"),
        (CONFIG + "LibraryLogic: {Priority: 3}\n", "Priority"),
        (changed("    TransposeA", "    UseNewerEpilogue: false\n    TransposeA"), "UseNewerEpilogue"),
        (changed("    - DepthU", "    - NewFeature: [False]\n    - DepthU"), "NewFeature"),
        (changed("    TransposeA", "    TransposeA: False\n    TransposeA"), "f:6 (replaced on line 7)"),
        (changed("    - DepthU", "    - DepthU: [32]\n      DepthU"), "f:10 (replaced on line 11)"),
        (changed("    - DepthU", "    - DepthU: [32]\n    - DepthU"), "f:10 (replaced on line 11)"),
    ],
    ids=lambda value: "" if "\n" in value else None,
)
def test_a_key_without_effect_is_reported(cli, tmp_path, text, unused):
    report = generate(cli, tmp_path, text)
    (key,) = report["unused_keys"]
    assert key.endswith(unused)
    assert [kernel["name"].split("_MI")[0] for kernel in report["kernels"]] == [
        "Cij_Aki_Bkj_BBS_BH_MT16x16x64"
    ]


def test_an_unknown_feature_that_is_on_is_unsupported(cli, tmp_path):
    (rejected,) = generate(cli, tmp_path, config_text(problem={"UseNewerEpilogue": True}), status=1)[
        "rejected"
    ]
    assert rejected["kind"] == "unsupported"
    assert "UseNewerEpilogue" in rejected["reason"]


@pytest.mark.parametrize(
    "idle",
    [
        {"UseNewerEpilogue": False},
        {"MXBlockA": 0, "DataTypeMXSA": 23},
        {"Activation": False, "ActivationType": "all", "ActivationComputeDataType": 4},
    ],
)
def test_a_feature_that_is_off_does_not_stop_a_library(cli, tmp_path, idle):
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(items([solution()], {(8, 8, 1, 64): 0}, **idle)))
    report = cli.json("library", tmp_path / "a.yaml", "-o", tmp_path / "out")
    assert (len(report["kernels"]), report["rejected"]) == (1, [])
    assert report["unknown_keys"] == sorted(idle.keys() & {"UseNewerEpilogue"})


@pytest.mark.parametrize(
    ("text", "where", "cause"),
    [
        (LOGIC + LOGIC.replace("4.33.0", "5"), "Version: 5", "two files joined"),
        (f"{LOGIC}---\n{LOGIC.replace('4.33.0', '5')}", "Version: 5", "more follows the end"),
        (LOGIC_MAP + LOGIC_MAP.replace("ExactLogic:", "ExactLogic: # 2"), "# 2", "two files joined"),
        (changed("DepthU", "Depthu", LOGIC), "Depthu", "did you mean DepthU?"),
        (
            changed("MatrixInstruction", "MatrixInstrucion", LOGIC),
            "Instrucion",
            "did you mean MatrixInstruction?",
        ),
        (changed("MIWaveTile", "MIWaveTlie", LOGIC), "Tlie", "did you mean MIWaveTile?"),
        (changed("ExactLogic", "ExactLogik", LOGIC_MAP), "Logik", "did you mean ExactLogic?"),
        (changed("[8, 8, 1, 64]", "[8, 128, 8, 1, 64]", LOGIC), "[8, 128", "has 5 entries"),
    ],
    ids=lambda value: "" if "\n" in value else None,
)
def test_a_mistake_in_a_logic_file(cli, tmp_path, text, where, cause):
    (tmp_path / "f").write_text(text)
    message = cli.json("select", "--logic", tmp_path / "f", status=2)["message"]
    assert message.startswith(f"{tmp_path}/f:{line_of(where, text)}: ")
    assert cause in message


def test_a_lookalike_in_json_is_named(cli, tmp_path):
    (tmp_path / "f").write_text('{\n"code":\u00a0"k.s"}', encoding="utf-8")
    assert "f:2: this line has a no-break space" in cli.json("emulate", tmp_path / "f", status=2)["message"]
