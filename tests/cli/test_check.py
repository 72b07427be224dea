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


def test_a_size_that_no_kernel_serves_does_not_pass(cli, tmp_path):
    report = cli.json("check", write_config(tmp_path, AssertFree0ElementMultiple=[8]), status=1)
    assert (report["valid"], report["results"]) == (False, [])
    assert "AssertFree0ElementMultiple" in report["not_applicable"][0]["reason"]


def test_on_a_hip_device(cli, config, hip_stand_in):
    report = cli.json("check", config, "--gpu", "--size", "70x50x100x2", "--size", "0x1x1")
    assert [result["valid"] for result in report["results"]] == [True, True]


def test_a_kernel_that_writes_nothing_is_wrong(cli, config, hip_stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_SKIP", "Cijk")
    (result,) = cli.json("check", config, "--gpu", status=1)["results"]
    assert [finding["kind"] for finding in result["findings"]] == ["wrong_result"]
    assert "3500 of 3500 elements" in result["findings"][0]["message"]


@pytest.mark.parametrize(
    ("gpus", "cause"), [("", "no AMD GPU"), ("gfx90a", "is a gfx90a"), ("gfx942", "not a gfx950")]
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
