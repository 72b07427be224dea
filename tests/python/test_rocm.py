"""PyTorch's ROCm tensors, through the stand-in HIP runtime."""

import json
import textwrap
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(find_spec("torch") is None, reason="PyTorch is not installed")

START = """
import rocm_stand_in, json, os, pathlib, warnings, heddle, pytest, torch
from heddle import _against_torch

def whole(*shape, dtype=torch.bfloat16):
    return torch.randint(-2, 3, shape).to(dtype)

def keep(passed=True, times=None, card="gfx942-64", version=heddle.__version__):
    folder = pathlib.Path(os.environ["XDG_DATA_HOME"], "heddle/selftest")
    folder.mkdir(parents=True, exist_ok=True)
    record = {"format": "heddle-card", "version": 1, "heddle": version, "passed": passed, "pytorch": times}
    (folder / f"{card}.json").write_text(json.dumps(record))

def served(force=False):
    heddle.enable(force=force)
    types = []
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for name in ("bfloat16", "float16"):
            a, b = (whole(*shape, dtype=getattr(torch, name)) for shape in ((5, 40), (40, 24)))
            before = heddle.stats()["served"]
            assert torch.equal(a @ b, (a.float() @ b.float()).to(a.dtype))
            types += [name] * (heddle.stats()["served"] - before)
    return " ".join(types + [str(one.message) for one in said])
"""


@pytest.fixture
def on_rocm(python, hip_stand_in, root, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root / "tests/python")
    return lambda script, **variables: python(
        START + textwrap.dedent(script), **{"XDG_DATA_HOME": tmp_path, "STAND_IN_GPUS": "gfx942"} | variables
    )


def test_matmul_needs_no_record_and_enable_does(on_rocm):
    on_rocm("""
        a, b, bias = whole(3, 9, 72)[..., 1:], whole(20, 71), whole(20)
        expected = (a.float() @ b.float().T + bias).relu().bfloat16()
        assert torch.equal(heddle.matmul(a, b.T, bias=bias, activation="relu"), expected)
        a, b = whole(8, 64, dtype=torch.float8_e4m3fnuz), whole(16, 64, dtype=torch.float8_e4m3fnuz)
        scale = torch.arange(8.0)[:, None]
        assert torch.equal(heddle.matmul(a, b.T, scale_a=scale), (scale * (a.float() @ b.float().T)).bfloat16())

        both = {"no_slower": ["torch.bfloat16", "torch.float16"]}
        assert served().count("has not passed") == 1 and "has not passed" in served(force=True)
        keep(times=both, card="gfx942-304")
        keep(times=both, version="0.0.1")
        assert "has not passed" in served()
        keep(passed=False, times=both)
        assert "has not passed" in served(force=True)
        keep()
        assert "has not timed" in served() and served(force=True) == "bfloat16 float16"
        keep(times={"no_slower": []})
        assert served().endswith("as slower on this kind of card")
        keep(times={"no_slower": ["torch.float16"]})
        assert served() == "float16"
        keep(times=both)
        assert served() == "bfloat16 float16"
    """)


@pytest.mark.long
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_a_layer_trains(on_rocm, arch):
    script = f"""
        keep(card="{arch}-32")
        layer, x, upstream = torch.nn.Linear(40, 24).half(), whole(2, 7, 40).half().requires_grad_(), whole(2, 7, 24)
        layer.weight.data, layer.bias.data = whole(24, 40).half(), whole(24).half()

        def step():
            y = layer(x)
            return y, *torch.autograd.grad(y, (x, layer.weight), upstream.half())

        theirs = step()
        heddle.enable(force=True)
        assert all(map(torch.equal, step(), theirs)) and heddle.stats()["served"] == 3
    """
    on_rocm(script, STAND_IN_GPUS=arch, STAND_IN_UNITS=32)


@pytest.mark.long
def test_what_only_hopper_has_is_refused(on_rocm):
    on_rocm("""
        a, b = whole(8, 256, dtype=torch.float8_e4m3fnuz), whole(128, 256, dtype=torch.float8_e4m3fnuz)
        x, weight = whole(8, 256), whole(128, 256)
        for call in (
            lambda: heddle.matmul(a, b.T, scale_a=torch.ones(8, 2), scale_b=torch.ones(2, 1)),
            lambda: heddle.matmul_to_fp8(x, weight.T),
            lambda: heddle.linear(x, weight, activation="swiglu"),
            lambda: heddle.grouped_matmul(x, whole(2, 256, 16), torch.tensor([3, 8], dtype=torch.int32)),
            lambda: heddle.matmul(x, weight.T, arch="gfx950"),
        ):
            with pytest.raises(ValueError, match="not supported|no matrix instruction|their own GPU"):
                call()
    """)


@pytest.mark.long
def test_the_times_decide(on_rocm):
    on_rocm("""
        def timed(*ratios):
            seconds = iter([one for ratio in ratios for one in (ratio, 1.0)])
            _against_torch._seconds = lambda call, wait: next(seconds)
            return _against_torch.run(0)

        keep(times=timed(0.5, 0.5, 0.5, 0.5, 1.1, 0.9, 1.02, 1, 1, 1))
        assert served() == "float16"
        assert timed(*[1.01] * 10)["no_slower"] == []
    """)


@pytest.mark.long
def test_a_wrong_product_fails_the_part(on_rocm):
    result = json.loads(on_rocm("print(json.dumps(_against_torch.run(0)))", STAND_IN_SKIP="Cijk"))
    assert (result["outcome"], result["message"]) == ("failed", "10 of 10 products are wrong")


@pytest.mark.long
def test_the_self_test_keeps_what_enable_reads(on_rocm, tmp_path):
    """The emulator is slower than PyTorch on the CPU."""
    hook = """
        import json, os, sys
        if "heddle._against_torch" in sys.orig_argv:  # which would have the full sizes
            import rocm_stand_in
            print(json.dumps(rocm_stand_in._against_torch.run(0)), flush=True)
            os._exit(0)
    """
    (tmp_path / "sitecustomize.py").write_text(textwrap.dedent(hook))
    on_rocm(
        f"""
        import subprocess, sys
        os.environ["PYTHONPATH"] = "{tmp_path}:" + os.environ["PYTHONPATH"]
        subprocess.run([sys.executable, "-m", "heddle", "selftest", "--time-limit=600"], cwd="{tmp_path}", check=True)
        assert "as slower" in served() and served(force=True) == "bfloat16 float16"
    """,
        STAND_IN_UNITS=8,
    )
    part = json.loads((tmp_path / "heddle-selftest.json").read_text())["parts"][-1]
    assert (part["outcome"], part["no_slower"]) == ("passed", [])
    assert all(row["is_served"] and row["is_right"] for row in part["times"])


def test_the_part_is_skipped_without_pytorch(python):
    script = """
        import runpy, sys
        sys.modules["torch"], sys.argv[1:] = None, ["0"]
        runpy.run_module("heddle._against_torch", run_name="__main__")
    """
    assert json.loads(python(script))["outcome"] == "skipped"


@pytest.mark.long
def test_split_k_may_be_forbidden(on_rocm):
    """The kernel that sums the parts of K is skipped, so only a product that is not split is right."""
    script = """
        keep()
        a, b = whole(4, 8192), whole(16, 8192)
        expected = (a.float() @ b.float().T).bfloat16()
        heddle.enable(force=True)
        assert not torch.equal(a @ b.T, expected)
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = (False, False)
        assert torch.equal(a @ b.T, expected) and heddle.stats()["served"] == 2
    """
    on_rocm(script, STAND_IN_SKIP="Reduction")
