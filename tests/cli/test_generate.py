from pathlib import Path

import pytest
from configs import config_text, instruction, write_config

KERNEL_FIELDS = "name arch assembly code_object parameters superseded macro_tile threads vgprs agprs sgprs lds_bytes code_bytes"


def names(report):
    return [kernel["name"] for kernel in report["kernels"]]


def test_writes_each_valid_solution_once(cli, tmp_path):
    config = write_config(tmp_path, DepthU=[64, 48, -1], ExpandPointerSwap=[0, 1])
    report = cli.json("generate", config, "-o", tmp_path / "out")
    (kernel,) = report["kernels"]  # -1 derives 64, and the other parameter is superseded
    assert set(KERNEL_FIELDS.split()) <= set(kernel)
    assert (kernel["macro_tile"], kernel["threads"], kernel["superseded"]) == (
        [64, 64, 64],
        256,
        ["ExpandPointerSwap"],
    )
    assert Path(kernel["code_object"]).read_bytes().startswith(b"\x7fELF")
    assert ".Lmain_loop" in Path(kernel["assembly"]).read_text()
    assert [(one["kind"], one["parameters"]["DepthU"]) for one in report["rejected"]] == [("invalid", 48)] * 2
    assert report["duplicates"] == 3


def test_threads_change_nothing(cli, tmp_path):
    config = write_config(tmp_path, MatrixInstruction=[instruction(2, n) for n in (1, 2, 3)], StaggerU=[0, 4])
    reports = [cli.json("generate", config, "-o", tmp_path / jobs, "-j", jobs) for jobs in "14"]
    assert names(reports[0]) == names(reports[1])
    assert len(names(reports[0])) == 6
    for path in (tmp_path / "1").iterdir():
        assert path.read_bytes() == (tmp_path / "4" / path.name).read_bytes()


def test_a_sample_is_evenly_spaced_among_the_valid(cli, tmp_path):
    config = write_config(tmp_path, DepthU=[48, 64], WorkGroupMapping=list(range(1, 10)))
    report = cli.json("generate", config, "-o", tmp_path, "--sample", 3)
    assert [kernel["parameters"]["WorkGroupMapping"] for kernel in report["kernels"]] == [1, 4, 7]


def test_no_solution_left_is_status_1(cli, tmp_path):
    done = cli("generate", write_config(tmp_path, DepthU=[48]), "-o", tmp_path, status=1)
    assert "DepthU 48" in done.stdout
    assert "No solution is left" in done.stdout


def test_another_architecture_is_unsupported_by_name(cli, tmp_path):
    config = write_config(tmp_path, top={"GlobalParameters": {"ISA": [[9, 0, 12]]}})
    (rejection,) = cli.json("generate", config, "-o", tmp_path, status=1)["rejected"]
    assert rejection["kind"] == "unsupported"
    assert "gfx90c" in rejection["reason"]


ANCHORED = """
base: &base {OperationType: GEMM, DataType: b, DestDataType: b, TransposeA: 0}
GlobalParameters: {Architecture: GFX950:xnack-}
BenchmarkProblems:
- - <<: *base
    ComputeDataType: s
    HighPrecisionAccumulate: yes
    TransposeA: 1
    TransposeB: true
    TransposeB: "False"
    Batched: TRUE
  - InitialSolutionParameters:
    ForkParameters:
      MatrixInstruction: [[16, 16, 32, 1, 1, 2, 2, 2, 2]]
      DepthU: [64.0]
      UseSubtileImpl: [1]
      PrefetchGlobalRead: ["2"]
"""
SAVED = {
    "crlf": config_text().replace("\n", "\r\n").encode(),
    "cr": config_text().replace("\n", "\r").encode(),
    "bom": config_text().encode("utf-8-sig"),
    "utf-16": config_text().encode("utf-16"),
    "markers": f"%YAML 1.1\n---\n# caf\xe9\n{config_text()}...\n".encode("latin-1"),
    "anchors": ANCHORED.encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_kernel(cli, tmp_path, form):
    saved = tmp_path / "mes fichiers été" / "a b.yaml"
    saved.parent.mkdir()
    saved.write_bytes(SAVED[form])
    clean = cli.json("generate", write_config(tmp_path), "-o", tmp_path)
    report = cli.json("generate", saved, "-o", saved.parent / "sortie é")
    assert names(report) == names(clean)
    assert Path(report["kernels"][0]["assembly"]).exists()


def test_every_example_yields_a_kernel(cli, root, tmp_path):
    for config in sorted(root.glob("examples/**/*.yaml")):
        assert cli.json("generate", config, "-o", tmp_path, "--sample", 1)["kernels"], config


def test_every_real_config_is_read(cli, shared, tmp_path):
    """With a size that is bad on purpose behind it, so that none of their sweeps is planned."""
    configs = sorted([*shared.glob("tensile-files/configs-*/*.yaml"), *shared.glob("peers/solutions/*.yaml")])
    assert len(configs) >= 40
    last = tmp_path / "last.yaml"
    last.write_text(config_text(sizes=[(1, 2)]))
    message = cli.json("generate", *configs, last, "--arch", "gfx950", "-o", tmp_path, status=2)["message"]
    assert message.startswith(str(last))
