import pytest
from configs import write_config


@pytest.fixture
def config(tmp_path):
    return write_config(tmp_path)


def test_the_example_is_right_and_free_of_conflicts(cli, root):
    text = cli("check", root / "examples" / "gfx950_bf16.yaml").stdout
    assert "263x520x333: right (exact), no findings" in text
    assert "0 cycles on main-loop reads" in text


def test_reports_each_size(cli, config):
    sizes = ["1x1x1", "65x63x130x2", "4x4x0", "0x5x5"]
    report = cli.json("check", config, *(word for size in sizes for word in ("--size", size)))
    assert report["valid"]
    assert [(result["size"], result["valid"], result["findings"]) for result in report["results"]] == [
        (size, True, []) for size in sizes
    ]


def test_a_large_size_is_sampled_and_says_so(cli, config):
    (result,) = cli.json("check", config, "--size", "8200x8200x128", "--tiles", 6)["results"]
    assert (result["valid"], result["tiles_checked"], result["tiles"]) == (True, 6, 129 * 129)


@pytest.mark.parametrize(
    "flags",
    [
        "--size 130x5x16 --ldd 536870912",
        "--size 17x9x8 --beta 0",
        "--size 17x9x8 --beta 0 --null",
        "--size 4x4x0x2 --beta 2 --null",
        "--size 4x4x8x2 --alpha 0 --beta 2",
        "--size 64x16x94 --pad 0",
        "--size 70x70x70x3 --stride-b 0",
        "--size 130x130x300 --launch GlobalSplitU=3 --launch WorkGroupMapping=2 --seed 5",
    ],
)
def test_unusual_launches(cli, config, flags):
    assert cli.json("check", config, *flags.split())["valid"]


def test_a_kernel_that_takes_none_of_the_sizes_is_run_on_one_that_it_takes(cli, tmp_path):
    config = write_config(tmp_path, sizes=[(70, 50, 1, 333)], AssertSummationElementMultiple=[1, 32])
    report = cli.json("check", config)
    assert [result["size"] for result in report["results"]] == ["70x50x333", "70x50x352"]
    assert [result["kernel"] for result in report["results"]] == [
        kernel["name"] for kernel in report["kernels"]
    ]
    assert "AssertSummationElementMultiple" in report["not_applicable"][0]["reason"]


def test_a_kernel_that_cannot_be_run_fails_the_check(cli, tmp_path):
    text = cli("check", write_config(tmp_path, GlobalSplitU=[1, 2]), "--workspace", 0, status=1).stdout
    assert "1 check passed, 0 failed, 1 not applicable; 1 kernel NEVER RUN" in text


@pytest.mark.parametrize("mode", [1, 2, 3])
def test_stream_k_on_a_huge_size_is_sampled_too(cli, tmp_path, mode):
    config = write_config(tmp_path, StreamK=[mode])
    (result,) = cli.json("check", config, "--size", "65536x65536x128", "--tiles", 6)["results"]
    assert result["valid"]
    assert result["multiply_adds"] <= 6 * 6 * 64 * 64 * 128


def test_on_a_hip_device(cli, config, hip_stand_in):
    report = cli.json("check", config, "--gpu", "--size", "70x50x100x2", "--size", "0x1x1")
    assert [result["valid"] for result in report["results"]] == [True, True]


def test_a_kernel_that_writes_nothing_is_wrong(cli, config, hip_stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_SKIP", "Cijk")
    (result,) = cli.json("check", config, "--gpu", status=1)["results"]
    assert [finding["kind"] for finding in result["findings"]] == ["wrong_result"]
    assert "3500 of 3500 elements" in result["findings"][0]["message"]


@pytest.mark.parametrize(
    ("gpus", "cause"), [("", "no AMD GPU"), ("gfx908", "is a gfx908"), ("gfx942", "not a gfx950")]
)
def test_the_wrong_gpu_is_named(cli, config, hip_stand_in, monkeypatch, gpus, cause):
    monkeypatch.setenv("STAND_IN_GPUS", gpus)
    assert cause in cli.json("check", config, "--gpu", status=2)["message"]


def test_the_real_runtime_without_a_gpu(cli, config, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    message = cli.json("check", config, "--gpu", status=2)["message"]
    if "not installed" in message:
        pytest.skip("the HIP runtime is not installed")
    assert "there is no AMD GPU" in message


def test_a_missing_runtime_or_driver_is_named(cli, config, tmp_path, monkeypatch):
    monkeypatch.setenv("HEDDLE_HIP_LIBRARY", str(tmp_path / "absent.so"))
    assert "needs the HIP runtime" in cli.json("check", config, "--gpu", status=2)["message"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    config.write_text("BenchmarkProblems: [[{DataType: B, HighPrecisionAccumulate: 1}, {}]]")
    assert "NVIDIA" in cli.json("check", config, "--arch", "sm_90a", "--size", "8x8x8", status=2)["message"]


def test_every_element_is_checked_if_the_file_says_so(cli, tmp_path):
    def tiles_checked(elements):
        top = {"GlobalParameters": {"Architecture": "gfx950", "NumElementsToValidate": elements}}
        config = write_config(tmp_path, sizes=[(1024, 1088, 1, 768)], top=top)
        (result,) = cli.json("check", config, "--quick")["results"]
        return result["tiles_checked"]

    assert tiles_checked(128) < tiles_checked(-1) == 16 * 17


def cycles_of(cli, config, *flags):
    return [result["cycles"] for result in cli.json("check", config, "--quick", *flags)["results"]]


def test_cycles_depend_on_neither_alpha_nor_the_sample(cli, tmp_path):
    """At an edge a workgroup runs more instructions and loads less, so it cannot stand for the others."""
    tiles = [[16, 16, 16, 1, 1, 6, 4, 4, 1], [16, 16, 16, 1, 1, 6, 1, 1, 4]]
    config = write_config(
        tmp_path,
        sizes=[(1280, 784, 1, 256), (4352, 2000, 1, 64)],
        top={"GlobalParameters": {"Architecture": "gfx942"}},
        MatrixInstruction=tiles,
        UseSubtileImpl=[False],
        GlobalReadVectorWidthA=[2],
    )
    usual = cycles_of(cli, config, "--beta=0", "--alpha=1", "--tiles=4")
    assert cycles_of(cli, config, "--beta=0", "--alpha=1.5", "--tiles=4") == pytest.approx(usual, rel=0.02)
    assert cycles_of(cli, config, "--beta=0", "--alpha=1", "--tiles=24") == pytest.approx(usual, rel=0.01)


def test_strides_of_whole_cache_lines_cost_the_same(cli, tmp_path):
    config = write_config(
        tmp_path,
        sizes=[(64, 32, 1, 64)],
        MatrixInstruction=[[16, 16, 32, 1, 1, 2, 1, 2, 2]],
        UseSubtileImpl=[False],
    )
    strides = [64 * lines for lines in (1, 21, 36, 37, 55)]
    assert len({cycles_of(cli, config, "--ldc", ld, "--ldd", ld)[0] for ld in strides}) == 1
