"""The CPU time of one `heddle generate -j 1` over some configs, start-up, assembling and writing included."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent.parent / "build" / "heddle"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--peer-seconds", type=float, help="what another generator takes for the same files")
    parser.add_argument("--sample", default="", help="at most so many kernels, to see how the cost grows")
    arguments = parser.parse_args()
    seconds, kibibytes = [], []
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory() as folder:
            command = [PROGRAM, "generate", *arguments.configs, "-j", "1", "-o", folder, "--json"]
            command += ["--sample", arguments.sample] if arguments.sample else []
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                report = json.load(process.stdout)
                usage = os.wait4(process.pid, 0)[2]
        if report.get("error"):
            raise SystemExit(report["message"])
        seconds.append(usage.ru_utime + usage.ru_stime)
        kibibytes.append(usage.ru_maxrss)
    median = statistics.median(seconds)
    code_bytes = sum(kernel["code_bytes"] for kernel in report["kernels"])
    print(
        f"{len(report['kernels'])} kernels of {code_bytes / 1000:.0f} KB, {len(report['rejected'])} rejected"
    )
    print(f"CPU s: median {median:.3f}, least {min(seconds):.3f}; peak {max(kibibytes) / 1024:.0f} MiB")
    if arguments.peer_seconds:
        print(f"the peer takes {arguments.peer_seconds / median:.1f} times as long")


if __name__ == "__main__":
    main()
