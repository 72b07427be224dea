"""Writes one-solution configs, and reads the main loop of the assembly that they give."""

import json
import re
from pathlib import Path

from configs import BF16_TN


def config(folder, arch, data_type="B", problem=None, **parameters):
    """A TN problem with bf16 results. An MX type is written like MXF4."""
    problem_type = {
        **BF16_TN,
        "DataType": data_type.removeprefix("MX"),
        **({"MXBlockA": 32, "MXBlockB": 32} if data_type.startswith("MX") else {}),
        **(problem or {}),
    }
    sweep = {"ForkParameters": [{name: [value]} for name, value in parameters.items()]}
    path = folder / "config.yaml"
    path.write_text(
        json.dumps({"GlobalParameters": {"Architecture": arch}, "BenchmarkProblems": [[problem_type, sweep]]})
    )
    return path


def subtile(folder, arch, data_type="B", tiles=(8, 8), waves=(2, 2), **parameters):
    k = 32 if data_type in "BH" else 128
    defaults = {
        "DepthU": 256 if "F4" in data_type else 2 * k if k == 32 else k,
        "PrefetchGlobalRead": 2,
        "StaggerU": 0,
    }
    instruction = [16, 16, k, 1, 1, *tiles, *waves]
    return config(
        folder, arch, data_type, MatrixInstruction=instruction, UseSubtileImpl=True, **(defaults | parameters)
    )


def main_loop(kernel):
    """Its instructions, without their comments."""
    body = re.search(
        r"^\.Lmain_loop:$(.*)^\.Lmain_loop_end:",
        Path(kernel["assembly"]).read_text(),
        re.DOTALL | re.MULTILINE,
    )
    return [text for line in body[1].splitlines() if (text := line.split(";")[0].strip())]


def matrix_count(instructions):
    return sum(bool(re.match(r"v_s?(mfma|wmma)", text)) for text in instructions)
