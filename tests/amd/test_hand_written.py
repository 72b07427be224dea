"""`heddle check` on a config's CustomKernels. Here the kernel is one of Heddle's, renamed."""

import json
import re
from pathlib import Path

from amd.listing import config
from configs import BF16_TN

PARAMETERS = {"MatrixInstruction": [16, 16, 16, 1, 1, 1, 2, 2, 2], "DepthU": 32}


def test_it_is_run_as_it_is_written(cli, tmp_path):
    (kernel,) = cli.json("generate", config(tmp_path, "gfx942", **PARAMETERS), "-o", tmp_path)["kernels"]
    source = Path(kernel["assembly"]).read_text().replace(kernel["name"], "Mine")
    path = tmp_path / "mine.yaml"
    path.write_text(json.dumps({"BenchmarkProblems": [[BF16_TN, {"CustomKernels": ["Mine"]}]]}))

    def check(assembly, status, **support):
        own = json.dumps(PARAMETERS | {"InternalSupportParams": {"KernArgsVersion": 2} | support})
        (tmp_path / "Mine.s").write_text(assembly.replace("---\n{", f'---\n{{"custom.config": {own},'))
        options = "--arch=gfx942", "--size=70x70x100", "--custom-kernels", tmp_path
        return cli.json("check", path, *options, status=status)

    assert [result["kernel"] for result in check(source, 0)["results"]] == ["Mine"]
    (result,) = check(re.sub(r"s_waitcnt vmcnt.*", "s_nop 0", source), 1)["results"]
    assert "missing_wait" in {finding["kind"] for finding in result["findings"]}
    (skipped,) = check(source, None, UseUniversalArgs=False)["not_applicable"]
    assert "UseUniversalArgs" in skipped["reason"]
