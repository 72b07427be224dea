"""Small benchmark configs, written from Python values."""

import yaml

BF16_TN = {
    "OperationType": "GEMM",
    "DataType": "B",
    "DestDataType": "B",
    "ComputeDataType": "S",
    "HighPrecisionAccumulate": True,
    "TransposeA": True,
    "TransposeB": False,
    "Batched": True,
}


def instruction(tiles_m, tiles_n):
    """On four waves, so the macro tile is 32 times these."""
    return [16, 16, 32, 1, 1, tiles_m, tiles_n, 2, 2]


SUBTILE = {
    "MatrixInstruction": [instruction(2, 2)],
    "DepthU": [64],
    "UseSubtileImpl": [True],
    "PrefetchGlobalRead": [2],
}


def config_text(sizes=((70, 50, 1, 100),), problem=None, top=None, **fork):
    sweep = {
        "ForkParameters": [{name: values} for name, values in (SUBTILE | fork).items()],
        "BenchmarkFinalParameters": [{"ProblemSizes": [{"Exact": list(size)} for size in sizes]}],
    }
    whole = {
        "GlobalParameters": {"Architecture": "gfx950"},
        "BenchmarkProblems": [[BF16_TN | (problem or {}), sweep]],
    }
    return yaml.safe_dump(whole | (top or {}), sort_keys=False, default_flow_style=None)


def write_config(folder, name="config.yaml", **contents):
    path = folder / name
    path.write_text(config_text(**contents))
    return path
