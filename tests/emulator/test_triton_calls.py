"""`heddle.emulate_triton` runs a call as a Triton user writes it."""

import linecache

import ml_dtypes
import numpy as np
import pytest

import heddle

triton = pytest.importorskip("triton")
tl = triton.language


@pytest.fixture(autouse=True)
def empty_cache(tmp_path):
    with triton.knobs.cache.scope():
        triton.knobs.cache.dir = str(tmp_path)
        yield


@triton.jit
def scale(x, y, bias, n, stride, factor, BLOCK: tl.constexpr, IS_MASKED: tl.constexpr = True):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = factor * tl.load(x + i * stride, i < n)
    if bias is not None:
        values += tl.load(bias)
    tl.store(y + i, values, i < n if IS_MASKED else None)


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


@pytest.mark.parametrize(
    ("arch", "stride", "bias"), [("gfx942", 1, None), ("gfx1201", 2, np.float32([5])), ("gfx1250", 3, None)]
)
def test_constants_are_not_passed(arch, stride, bias):
    """Triton compiles in a stride of 1, and None."""
    x, y = np.arange(900).astype(ml_dtypes.bfloat16)[1:], np.zeros(299, np.float32)
    report = heddle.emulate_triton(scale, blocks, x, y, bias, 299, stride, 0.5, BLOCK=128, arch=arch)
    assert report["findings"] == []
    expected = 0.5 * x[::stride][:299].astype(np.float32) + (0 if bias is None else bias)
    np.testing.assert_array_equal(y, expected)


def test_a_finding_names_its_line_of_python():
    x, y = np.ones(100, np.float32), np.zeros(100, np.float32)
    report = heddle.emulate_triton(scale, (1,), x, y, None, 100, 1, 2.0, 128, False, arch="gfx950")
    (finding,) = report["findings"]
    file, line = finding["instructions"][-1]["source"].rsplit(":", 1)
    assert finding["kind"] == "out_of_bounds"
    assert "tl.store" in linecache.getline(file, int(line))


def test_an_autotuned_kernel_runs_its_first_config():
    masked = triton.heuristics({"IS_MASKED": lambda meta: meta["n"] % meta["BLOCK"] != 0})(scale)
    configs = [triton.Config({"BLOCK": size}, num_warps=2) for size in (128, 256)]
    tuned = triton.autotune(configs, key=["n"])(masked)
    x, y = np.ones(200, np.float32), np.zeros(200, np.float32)
    report = heddle.emulate_triton(tuned, blocks, x, y, None, 200, 1, 2.0, arch="gfx90a")
    assert (report["valid"], report["workgroups"], report["compiled"].metadata.num_warps) == (True, 2, 2)
    assert (y == 2).all()


def test_a_wrong_call_is_refused():
    x = np.ones(4, np.float32)
    with pytest.raises(ValueError, match="AMD target"):
        heddle.emulate_triton(scale, (1,), arch="sm_90a")
    with pytest.raises(TypeError, match="BLOCK"):
        heddle.emulate_triton(scale, (1,), x, x, None, 4, 1, 2.0, arch="gfx942")


def test_a_mark_behind_an_instruction_is_not_its_source():
    from heddle._triton import _add_sources

    site = {"line": 3}
    assembly = '.file 1 "k.py"\n.loc 1 7 5\nbuffer_store_dword\n.loc 1 5 1\ns_endpgm'
    _add_sources({"findings": [{"instructions": [site]}], "warnings": []}, assembly)
    assert site["source"] == "k.py:7"
