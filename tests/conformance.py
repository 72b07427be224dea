"""Runs a file of conformance cases: each an input for a command, and a subset of what it must print."""

import json


def differences(expected, actual, path=""):
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from differences(value, actual.get(key), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, (value, found) in enumerate(zip(expected, actual, strict=True)):
            yield from differences(value, found, f"{path}[{index}]")
    elif expected != actual:
        yield f"{path}: expected {expected}, found {actual}"


def run_cases(cli, cases, folder, *command):
    """The differences, over all cases."""
    found = []
    for case in json.loads(cases.read_text()):
        path = folder / "input.json"
        path.write_text(json.dumps(case["input"]))
        found += differences(case["expect"], cli.json(*command, path, status=None), case["name"])
    return found
