"""TensileLite's own test configs, unchanged, each on the target that it is written for."""

import re
import shutil

import pytest

CONFIGS = {
    "gfx942": "8r_amaxd bf16_tn dtl dtv_gfx90a f64 fp16_gradient_bias fp16_use_e fp32_tn fp8 fp8_rowwise"
    " fp8fp16mix_hhs grouped_gemm gsuasb libray_logic lsu sk_hgemm_quick wgm xfp32",
    "gfx950": "MXFP4_to_FP32_batch1_ctype_bf16 fp8_mxfp4_bf16_tn mx32f8_tn sk_hybrid_xcc_mapping"
    " sk_mxfp4_subtile_mode0 xfp32 bf16_gate_r",
    "gfx1250": "fp16_tdm_gfx1250 fp4_tdm_gfx1250 subtile_bf16_gfx1250_bench",
}
each_config = pytest.mark.parametrize(
    ("arch", "name"), [(arch, name) for arch, names in CONFIGS.items() for name in names.split()]
)
REFUSED = [
    ("gfx942", "fp16_tn_gfx11", "invalid", "WavefrontSize 32"),
    ("gfx1250", "fp16_tn_gfx11", "invalid", "it has [16, 16, 32, 1]"),
    ("gfx1250", "fp8_gfx12", "invalid", "it has [16, 16, 64, 1]"),
    ("gfx942", "i8_gsu", "invalid", "it has [16, 16, 32, 1]"),
    ("gfx942", "gemm_ck_gfx942", "unsupported", "pass --custom-kernels"),
]
# The second serves the kernels that assert multiples.
SIZES = ["--size=71x37x333", "--size=64x32x512"]


def path_of(shared, name):
    (path,) = shared.glob(f"tensile-files/configs-*/{name}.yaml")
    return path


def assert_usable(report):
    assert report["barren_sweeps"] == []
    kinds = [rejection["kind"] for rejection in report["rejected"]]
    assert kinds.count("unsupported") <= 0.02 * report["solutions"]
    for rejection in report["rejected"]:
        named = re.findall(r"\w+", rejection["reason"])
        assert set(named) & rejection["parameters"].keys(), rejection


def assert_sample_passes(cli, path, arch, count):
    report = cli.json("check", path, "--arch", arch, "--sample", count, *SIZES)
    assert {result["kernel"] for result in report["results"]} == {each["name"] for each in report["kernels"]}
    assert_usable(report)


def test_no_config_is_left_out(shared):
    listed = {*" ".join(CONFIGS.values()).split(), *(row[1] for row in REFUSED)}
    assert listed == {path.stem for path in shared.glob("tensile-files/configs-*/*.yaml")}


@each_config
def test_every_sweep_has_a_valid_solution_and_a_few_pass(cli, shared, arch, name):
    assert_sample_passes(cli, path_of(shared, name), arch, 2)


@pytest.mark.long
@each_config
def test_a_sample_of_40_passes(cli, shared, arch, name):
    assert_sample_passes(cli, path_of(shared, name), arch, 40)


@pytest.mark.long
@each_config
def test_nearly_every_valid_solution_fits_the_registers(cli, shared, tmp_path, arch, name):
    """The sample is the same each time. A solution of it that does not fit is rejected, and the next stands in."""
    folder = tmp_path / "kernels"
    report = cli.json("generate", path_of(shared, name), "--arch", arch, "--sample", 300, "-o", folder)
    shutil.rmtree(folder)
    assert_usable(report)
    too_large = [each for each in report["rejected"] if each["reason"].startswith("the kernel needs")]
    assert len(too_large) <= 0.02 * len(report["kernels"])


@pytest.mark.parametrize(("arch", "name", "kind", "words"), REFUSED)
def test_the_others_are_refused_by_name(cli, shared, tmp_path, arch, name, kind, words):
    report = cli.json("generate", path_of(shared, name), "--arch", arch, "-o", tmp_path, status=1)
    assert len(report["rejected"]) == report["solutions"]
    assert all(each["kind"] == kind and words in each["reason"] for each in report["rejected"])
    assert set(report["barren_sweeps"]) == {each["sweep"] for each in report["rejected"]}
