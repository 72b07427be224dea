"""The CPU time and memory that it takes to refuse an input past each stated limit.

Each should be refused with status 2, in 2 s and 500 MiB. The status is 1 if one is not.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
MOST_SECONDS, MOST_MIB = 2, 500

# A name, the command, and its files: each a function that gives the text, or the size of a file of zeros.
Case = tuple[str, str, dict[str, Callable[[], str] | int]]

PROBLEM = {
    "DataType": "B",
    "HighPrecisionAccumulate": True,
    "TransposeA": True,
    "TransposeB": False,
    "Batched": True,
}
TILE = {"MatrixInstruction": [[16, 16, 32, 1, 1, 2, 2, 2, 2]], "DepthU": [64]}
AXES = "WorkGroupMapping GlobalSplitU MaxOccupancy NumLoadsCoalescedA NumLoadsCoalescedB".split()
MORE_AXES = "LdsPadA LdsPadB PrefetchLocalRead WorkGroupMappingXCCGroup".split()
KERNEL = (ROOT / "examples" / "emulate" / "reverse.s").read_text()


def sweep(sizes: Any = None, **fork: Any) -> dict[str, Any]:
    return {
        "ForkParameters": [{name: values} for name, values in (TILE | fork).items()],
        "BenchmarkFinalParameters": [{"ProblemSizes": [sizes or {"Exact": [8, 8, 1, 8]}]}],
    }


def config(*sweeps: dict[str, Any]) -> str:
    return json.dumps(
        {"GlobalParameters": {"Architecture": "gfx950"}, "BenchmarkProblems": [[PROBLEM, *sweeps]]}
    )


def aliases(form: str) -> str:
    lines = (f"a{i + 1}: &a{i + 1} {form.format(f'*a{i}, ' * 9)}\n" for i in range(12))
    return "a0: &a0 {x: 1}\n" + "".join(lines)


def yaml_cases(reader: str, command: str, limit: int) -> Iterator[Case]:
    long = min(limit - 100, 16 * MIB)
    texts: dict[str, Callable[[], str] | int] = {
        "size": limit + 1,
        "nested brackets": lambda: "[" * long,
        "nested blocks": lambda: "- " * (long // 2),
        "aliases": lambda: aliases("[{}]"),
        "merge keys": lambda: aliases("{{<<: [{}]}}"),
        "values in one bracket": lambda: "[" + "0," * (long // 2) + "]",
        "values, one a line": lambda: "a:\n b:\n" + " - 0\n" * (long // 5),
    }
    for name, text in texts.items():
        yield f"{reader}: {name}", command, {"in.yaml": text}


def json_cases(reader: str, command: str, limit: int, key: str) -> Iterator[Case]:
    head = '{"format": "heddle-tuning", "version": 1, ' if key == "records" else "{"
    texts: dict[str, Callable[[], str] | int] = {
        "size": limit + 1,
        "nesting": lambda: "[" * limit,
        "keys": lambda: "{" + "".join(f'"{i}":0,' for i in range(limit // 14)) + '"":0}',
        "values": lambda: f'{head}"{key}": [' + "[]," * (limit // 3 - 30) + "0]}",
    }
    for name, text in texts.items():
        yield f"{reader}: {name}", command, {"in.json": text}


def config_cases() -> Iterator[Case]:
    values = list(range(1, 33))
    texts = {
        "solutions in a sweep": lambda: config(sweep(**dict.fromkeys(AXES + MORE_AXES, values))),
        "sweeps": lambda: config(*[{}] * 10_001),
        "sizes": lambda: config(sweep({"Range": [[1, 999_999], [1, 999_999], [1], [1]]})),
        "an index": lambda: config(sweep({"Exact": [1 << 31, 1, 1, 1]})),
    }
    for (name, text), command in itertools.product(texts.items(), ("generate", "tune")):
        yield f"{command}: {name}", f"{command} in.yaml -o out", {"in.yaml": text}
    many = {"in.yaml": lambda: config(sweep(**dict.fromkeys(AXES, values)))}
    for command in ("generate", "check", "mutate"):
        yield f"{command}: solutions in a run", f"{command} in.yaml -o out", dict(many)
    ranges = (sweep({"Range": [[1, 1, 99_999], [n], [1], [1]]}) for n in range(1, 1001))
    yield "tune: sizes in a run", "tune in.yaml -o out --estimate", {"in.yaml": lambda: config(*ranges)}
    for name, size in (
        ("K", "8x8x2000000"),
        ("tiles", "1000000x1000000x8"),
        ("batches", "8x8x8x2000000000"),
        ("elements", "8x2000000x8 --ldd 4000000000"),
    ):
        yield f"check: {name}", f"check in.yaml --size {size}", {"in.yaml": lambda: config(sweep())}


def emulator_cases() -> Iterator[Case]:
    def case(name: str, code: Callable[[], str] | int = lambda: KERNEL, **fields: Any) -> Case:
        launch = {"code": "k.s", "grid": 1, "block": 128, "buffers": {"a": {"bytes": 512}}}
        launch |= {"arguments": [{"buffer": "a"}]} | fields
        files = {"in.json": lambda: json.dumps(launch), "k.s": code}
        return (
            f"emulate: {name}",
            "emulate in.json",
            files | ({"huge": 1 << 33} if "huge" in str(fields) else {}),
        )

    def before_end(lines: str) -> Callable[[], str]:
        return lambda: KERNEL.replace("s_endpgm", lines + "\ns_endpgm")

    yield case("code size", 256 * MIB + 1)
    yield case("repetitions", before_end(".rept 9999\n.rept 9999\ns_nop 0\n.endr\n.endr"))
    yield case("filling", before_end(".fill 1000000000, 4, 0"))
    yield case("instructions", before_end(".fill 2000000, 4, 0xbf800000"))
    yield case("steps", before_end("s_mov_b32 s0, 0\nagain: s_add_u32 s0, s0, 1\ns_branch again"))
    yield case("workgroups", grid=[4_000_000_000] * 3)
    yield case("buffer size", buffers={"a": {"bytes": 1 << 39}})
    yield case("buffer file", buffers={"a": {"read": "huge"}})
    yield case("buffers", buffers={name: {"bytes": 8} for name in ["a", *map(str, range(999))]})


def cases() -> Iterator[Case]:
    yield from yaml_cases("config", "generate in.yaml -o out", MIB)
    yield from config_cases()
    yield from yaml_cases("library", "library in.yaml -o out", 1024 * MIB)
    yield "select --logic: size", "select --logic in.yaml", {"in.yaml": 1024 * MIB + 1}
    yield from json_cases(
        "records", "select --arch gfx950 --size 8x8x8 --tuning in.json", 64 * MIB, "records"
    )
    yield from json_cases("launch", "emulate in.json", 4 * MIB, "grid")
    yield from json_cases("table", "check --schedule in.json", 4 * MIB, "streams")
    yield from json_cases("schedule", "schedule in.json", 4 * MIB, "partition_m")
    yield from json_cases("layout", "layout in.json", 4 * MIB, "mfma")
    for name, wave in {
        "tiles": {"tiles_m": 2_000_000_000},
        "steps": {"k_steps": 2_000_000_000},
        "slots": {"tiles_m": 128, "tiles_n": 128, "partition_m": 1, "partition_n": 1},
    }.items():
        text = json.dumps({"tiles_m": 8, "tiles_n": 8, "k_steps": 2} | wave)
        yield f"schedule: {name}", "schedule in.json", {"in.json": text.__str__}
    lists: dict[str, Callable[[], str] | int] = {
        "size": 16 * MIB + 1,
        "shapes": lambda: "m,n,k\n" + "1,1,1\n" * 2_000_000,
        "cells": lambda: "," * (16 * MIB),
    }
    for name, contents in lists.items():
        yield f"shapes: {name}", "tune in.csv --arch gfx950 -o out", {"in.csv": contents}
    yield "select: an index", "select --arch sm_90a --size 9999999999x8x8", {}
    yield from emulator_cases()


def measure(program: Path, case: Case) -> bool:
    """GNU time reports the usage: a child of this process would inherit its peak."""
    name, command, files = case
    with tempfile.TemporaryDirectory() as folder:
        for file, contents in files.items():
            with Path(folder, file).open("w") as out:
                out.truncate(contents) if isinstance(contents, int) else out.write(contents())
        limited = ["prlimit", f"--cpu={10 * MOST_SECONDS}", f"--data={4 * MOST_MIB * MIB}", str(program)]
        timed = ["/usr/bin/time", "-qo", "usage", "-f", "%U %S %M", *limited, *command.split()]
        done = subprocess.run(timed, cwd=folder, capture_output=True, text=True, check=False)
        user, system, kibibytes = map(float, Path(folder, "usage").read_text().split())
    met = done.returncode == 2 and user + system <= MOST_SECONDS and kibibytes / 1024 <= MOST_MIB
    message = done.stderr.removeprefix("heddle: ").strip()[:90]
    print(
        f"{'' if met else 'MISSED '}{name}: {user + system:.2f} s, {kibibytes / 1024:.0f} MiB; {message}",
        flush=True,
    )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a part of the names of the cases to run")
    parser.add_argument("--heddle", type=Path, default=ROOT / "build" / "heddle")
    arguments = parser.parse_args()
    met = [measure(arguments.heddle.resolve(), case) for case in cases() if arguments.only in case[0]]
    print(f"{sum(met)} of {len(met)} refusals came within {MOST_SECONDS} s and {MOST_MIB} MiB")
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
