"""Small configs for the tests of schedules and of heddle explain."""

import json

TYPES = {
    "bf16": ({"DataType": "B"}, 32),
    "fp8": ({"DataType": "F8"}, 128),
    "mxfp4": ({"DataType": "F4", "MXBlockA": 32, "MXBlockB": 32}, 128),
    "bf16_nt": ({"DataType": "B", "TransposeA": False, "TransposeB": True}, 32),
}


def write_config(path, arch="gfx950", dtype="bf16", tiles=(4, 4), waves=(2, 2), sweep=None, **parameters):
    """A config of one solution, subtile unless `parameters` say otherwise. `sweep` maps names to lists."""
    types, depth = TYPES[dtype]
    problem = {"OperationType": "GEMM", "DestDataType": "B", "ComputeDataType": "S", "Batched": True}
    problem |= {"HighPrecisionAccumulate": True, "TransposeA": True, "TransposeB": False} | types
    instruction = [16, 16, 16 if arch == "gfx942" else depth, 1, 1, *tiles, *waves]
    values = {"MatrixInstruction": instruction, "UseSubtileImpl": True, "PrefetchGlobalRead": 2} | parameters
    lists = {name: [value] for name, value in values.items()} | (sweep or {})
    group = {"ForkParameters": [{name: each} for name, each in lists.items()]}
    config = {"GlobalParameters": {"Architecture": arch}, "BenchmarkProblems": [[problem, group]]}
    path.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return path
