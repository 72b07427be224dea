"""The main loops of 256x256 kernels: their other instructions, and the cycle model's estimate of them."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "heddle"
# Target, type, block scales, the instruction's k, DepthU, transposes.
KERNELS = [
    ("gfx950", "B", False, 32, 64, "TN"),
    ("gfx950", "B", False, 32, 64, "NN"),
    ("gfx950", "B", False, 32, 64, "NT"),
    ("gfx950", "B", False, 32, 64, "TT"),
    ("gfx950", "F8", False, 128, 128, "TN"),
    ("gfx950", "F8", True, 128, 256, "TN"),
    ("gfx950", "F4", True, 128, 256, "TN"),
    ("gfx1250", "B", False, 32, 64, "TN"),
    ("gfx1250", "B", False, 32, 64, "NT"),
    ("gfx1250", "F8", True, 128, 128, "TN"),
    ("gfx1250", "F8", True, 128, 256, "TN"),
    ("gfx1250", "F4", True, 128, 256, "TN"),
]
# On gfx950, bf16 in the classic pipeline.
CLASSIC = [
    (transposes, {"UseSubtileImpl": False, "DirectToLds": 1, "LDSTrInst": transposing_reads})
    for transposing_reads in (False, True)
    for transposes in ("NN", "NT", "TT")
]
NAMES = {"B": "bf16", "F8": "fp8", "F4": "fp4"}


def config(
    data_type: str, scaled: bool, k: int, depth: int, transposes: str, choices: dict[str, Any]
) -> dict[str, Any]:
    problem = {
        "OperationType": "GEMM",
        "DataType": data_type,
        "DestDataType": "B",
        "ComputeDataType": "S",
        "HighPrecisionAccumulate": True,
        "TransposeA": transposes[0] == "T",
        "TransposeB": transposes[1] == "T",
        **({"MXBlockA": 32, "MXBlockB": 32} if scaled else {}),
    }
    parameters = {
        "MatrixInstruction": [16, 16, k, 1, 1, 8, 8, 2, 2],
        "DepthU": depth,
        "UseSubtileImpl": True,
        "PrefetchGlobalRead": 2,
        "StaggerU": 0,
        **choices,
    }
    return {
        "BenchmarkProblems": [
            [problem, {"ForkParameters": [{name: [value]} for name, value in parameters.items()]}]
        ]
    }


def check(arch: str, kernel: dict[str, Any], *options: str) -> tuple[dict[str, Any], list[str]]:
    """The result of one tile, and the mnemonics of the main loop."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config.yaml"
        path.write_text(json.dumps(kernel))
        command = [str(PROGRAM), "check", str(path), "--arch", arch, "-o", folder, "--json", "--quick"]
        command += ["--size=256x256x3584", *options]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        assembly = Path(report["kernels"][0]["assembly"]).read_text()
    loop = assembly[assembly.index(".Lmain_loop:") : assembly.index(".Lmain_loop_end:")]
    return report["results"][0], re.findall(r"^ +([a-z]\w+)", loop, re.MULTILINE)


def main() -> None:
    print(
        "| Target | Type | Transposes | DepthU | Other instructions per matrix instruction | Conflict cycles | Matrix unit busy |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for arch, data_type, scaled, k, depth, transposes in KERNELS:
        result, loop = check(arch, config(data_type, scaled, k, depth, transposes, {}))
        matrix = sum(name.startswith(("v_mfma", "v_wmma")) for name in loop)
        name = f"MX{NAMES[data_type].upper()}" if scaled else NAMES[data_type]
        print(
            f"| {arch} | {name} | {transposes} | {depth} | {len(loop) / matrix - 1:.2f} | {result['main_loop_read_conflict_cycles']} | {result['main_loop_matrix_busy']:.3f} |"
        )
    result, _ = check("gfx950", config("B", False, 32, 64, "TN", {}), "--pad=8")
    print(f"\nThe first, with rows that start off a cache line: {result['main_loop_matrix_busy']:.3f}")
    for transposes, choices in CLASSIC:
        result, _ = check("gfx950", config("B", False, 32, 64, transposes, choices))
        print(
            f"Classic {transposes}, LDSTrInst {choices['LDSTrInst']}: {result['main_loop_matrix_busy']:.3f}"
        )


if __name__ == "__main__":
    main()
