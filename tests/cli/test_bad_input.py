"""Each mistake gets status 2 and a message with its place and cause. Each limit is met in bounded memory."""

import os

import pytest
from configs import config_text

GOOD = config_text()
LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)
)
HUGE_SWEEP = {
    name: list(range(1, 33))
    for name in (
        "WorkGroupMapping",
        "GlobalSplitU",
        "MaxOccupancy",
        "NumLoadsCoalescedA",
        "NumLoadsCoalescedB",
    )
}

MISTAKES = {
    "empty": ("", "no BenchmarkProblems"),
    "binary": ("\0\1\2\xff[", "c.yaml:1: "),
    "unclosed": (GOOD.replace("[64]", "[64"), "broken YAML"),
    "tab": (GOOD.replace("  - Fork", "\t- Fork"), "c.yaml:"),
    "no-break space": (
        GOOD.replace("Architecture: ", "Architecture:\xc2\xa0")
        .replace("{Arch", "Arch")
        .replace("950}", "950"),
        "no-break space",
    ),
    "two documents": (f"{GOOD}---\n{GOOD}", "more follows the end"),
    "logic file": ("- a\n- b\n", "logic file"),
    "parameter": (GOOD.replace("DepthU", "DepthV"), "did you mean DepthU?"),
    "letter case": (GOOD.replace("DepthU", "depthu"), "did you mean DepthU?"),
    "type key": (GOOD.replace("TransposeA", "TranposeA"), "did you mean TransposeA?"),
    "section": (GOOD.replace("ForkParameters", "ForkParameter"), "did you mean ForkParameters?"),
    "top key": (GOOD.replace("BenchmarkProblems", "BenchmarkProblem"), "did you mean BenchmarkProblems?"),
    "value": (config_text(PrefetchGlobalRead=[99]), "PrefetchGlobalRead cannot be 99"),
    "bare value": (config_text(DepthU=64), "as in `DepthU: [64]`"),
    "brackets": (config_text(MatrixInstruction=[16, 16, 32, 1]), "two pairs of brackets"),
    "empty flag": (GOOD.replace("TransposeB: false", "TransposeB: "), "TransposeB has no value"),
    "data type": (config_text(problem={"DataType": "Q"}), "DataType cannot be 'Q'"),
    "no target": (config_text(top={"GlobalParameters": None}), "pass --arch"),
    "short size": (config_text(sizes=[(1, 2, 3)]), "[M, N, batch, K]"),
    "negative size": (config_text(sizes=[(-1, 2, 3, 4)]), "from 0 to 2147483647"),
    "own alias": ("a: &a [*a]", "inside its own anchor"),
    "file size": (GOOD + "#" * (1 << 20), "larger than the limit"),
    "flow nesting": ("a: " + "[" * 500_000, "deeper than the limit"),
    "block nesting": ("- " * 400_000, "deeper than the limit"),
    "aliases": (LAUGHS, "aliases written out"),
    "sweep size": (config_text(**HUGE_SWEEP), "pass --sample"),
    "sizes": (
        GOOD.replace("Exact: [70, 50, 1, 100]", "Range: [[1, 999999], [1, 999999], [1], [1]]"),
        "more sizes than the limit",
    ),
}


@pytest.fixture(scope="module")
def bounded(cli):
    """The program with 500 MiB of data, unless a sanitizer needs more."""
    if os.environ.get("HEDDLE_SANITIZED"):
        return cli.json
    shell = type(cli)()
    shell.path = "bash"
    return lambda *words, **options: shell.json(
        "-c", 'ulimit -d 512000; exec "$@"', "-", cli.path, *words, **options
    )


@pytest.mark.parametrize("name", MISTAKES)
def test_in_a_config(bounded, tmp_path, name):
    text, cause = MISTAKES[name]
    path = tmp_path / "c.yaml"
    path.write_bytes(text.encode("latin-1"))
    report = bounded("generate", path, "-o", tmp_path / "out", status=2)
    assert report["error"] is True
    assert report["message"].startswith(f"{path}:")
    assert cause in report["message"]
    assert not (tmp_path / "out").exists()


RECORDS = '{"format": "heddle-tuning", "version": 1, "records": ['
TOO_MUCH = {
    "library f.yaml -o out": (lambda: "[" + "0," * 3_000_000, "one pair of brackets"),
    "select --logic f.yaml": (lambda: "a:\n b:\n" + " - 0\n" * 400_000, "more values follow each other"),
    "select --arch gfx950 --size 8x8x8 --tuning f.json": (lambda: RECORDS + "0," * 20_000_000, "more values"),
    "tune f.csv --arch gfx950 -o out": (lambda: "," * 16_000_000, "more cells"),
}


@pytest.mark.parametrize("command", TOO_MUCH)
def test_too_many_values_in_a_file_that_is_not_too_large(bounded, tmp_path, monkeypatch, command):
    text, cause = TOO_MUCH[command]
    monkeypatch.chdir(tmp_path)
    (name,) = (word for word in command.split() if word.startswith("f."))
    (tmp_path / name).write_text(text())
    message = bounded(*command.split(), status=2)["message"]
    assert message.startswith(name)
    assert cause in message


def test_the_line_is_the_mistakes_own(cli, tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text(GOOD.replace("DepthU", "DepthV"))
    line = GOOD[: GOOD.index("DepthU")].count("\n") + 1
    assert cli("check", path, status=2).stderr.startswith(f"heddle: {path}:{line}: unknown parameter DepthV")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("chek", "did you mean check?"),
        ("check", "name at least one CONFIG"),
        ("check absent.yaml", "absent.yaml: cannot read"),
        ("check /", "cannot read"),
        ("check /dev/zero", "larger than the limit"),
        ("check CONFIG --arch gfx90", "gfx942"),
        ("check CONFIG --size 4x4", "MxNxK"),
        ("check CONFIG --size 2000000000x2000000000x8", "limit"),
        ("check CONFIG --size 8x8x2000000000", "limit"),
        ("check CONFIG --sample 0", "at least 1"),
        ("check CONFIG -j -2", "-j must be"),
        ("check CONFIG --launch DepthU=8", "NAME=VALUE"),
        ("check CONFIG --no-such-flag", "--no-such-flag"),
        ("generate CONFIG", "--output"),
        ("generate CONFIG -o /dev/null/out", "cannot write"),
        ("select --arch gfx950", "--size"),
        ("select --arch gfx950 --size 8x8x8 --dtype fp7", "unknown type 'fp7'"),
        ("select --arch gfx950 --size 8x8x8 --transpose XX", "TN, NN, NT or TT"),
        ("select --arch gfx950 --size 8x8x8 --compute-units -1", "compute units"),
        ("tune CONFIG -o OUT --budget 0", "--budget"),
        ("tune CONFIG -o OUT --shard 2/2", "I/N"),
        ("tune CONFIG -o OUT --dtype f16", "a config has a ProblemType"),
        ("tune -o OUT --size 8x8x8", "--arch"),
    ],
)
def test_in_the_arguments(bounded, tmp_path, words, cause):
    (tmp_path / "c.yaml").write_text(GOOD)
    places = {"CONFIG": tmp_path / "c.yaml", "OUT": tmp_path / "out"}
    assert cause in bounded(*(places.get(word, word) for word in words.split()), status=2)["message"]
