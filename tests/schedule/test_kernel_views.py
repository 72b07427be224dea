"""heddle schedule on a kernel: from its shape or a config, and its final instructions."""

import json

import pytest
from amd_configs import write_config

SHAPE = ("schedule", "--arch", "gfx950", "--macro-tile")


def test_shape_gives_tiles_granularities_and_placement(cli, tmp_path):
    state = cli.json(*SHAPE, "256x128", "--dtype", "mxfp4", "--wave-group", "4x1", "--pgr", 1)
    derived = state["input"]
    assert (derived["tiles_m"], derived["tiles_n"], derived["k_steps"], derived["pgr"]) == (4, 8, 2, 1)
    assert set(derived["global_read"]) == {"a", "b", "sa", "sb"}
    assert derived["placement"] == "spread"
    (tmp_path / "wave.json").write_text(json.dumps(derived))
    assert cli.json("schedule", tmp_path / "wave.json")["slots"] == state["slots"]
    assert (
        cli.json("schedule", "--arch", "gfx1250", "--macro-tile", "128x128")["input"]["placement"]
        == "bunched"
    )


def test_partition_is_the_one_that_the_generator_takes(cli):
    assert cli.json(*SHAPE, "320x320")["partition_count"] > 1
    assert cli.json(*SHAPE, "256x256")["partition_count"] == 1
    assert cli.json(*SHAPE, "256x256", "--partition", "8x3")["partition_sizes_n"] == [3, 2, 3]


def test_instructions_of_each_part(cli):
    parts = cli.json(*SHAPE, "128x128", "--instructions", "all")["instructions"]
    counts = {
        part: (sum("v_mfma" in line for line in lines), sum("buffer_load" in line for line in lines))
        for part, lines in parts.items()
    }
    assert list(counts) == ["preloop", "main", "ngll", "nll", "tail"]
    assert (counts["main"], counts["ngll"], counts["nll"]) == ((32, 8), (32, 0), (32, 0))
    assert counts["preloop"][1] == 16
    assert min(counts["tail"]) > 0
    assert not any("store" in line.split(";")[0] for line in parts["tail"])
    assert "no ngll" in cli(*SHAPE, "128x128", "--pgr", 1, "--instructions", "main, ngll").stdout


def test_kernel_of_a_config(cli, tmp_path):
    config = write_config(tmp_path / "sweep.yaml", sweep={"DepthU": [7, 32, 64, 128]})
    kernels = cli.json("generate", config, "-o", tmp_path)["kernels"]
    assert cli.json("schedule", config, "--kernel", 2)["kernel"] == kernels[1]["name"]
    assert cli.json("schedule", config, "--kernel", "MT128x128x128")["k_steps"] == 4
    assert "the config has 3" in cli.json("schedule", config, "--kernel", 4, status=2)["message"]
    classic = ("schedule", config, "--set", "UseSubtileImpl: False")
    assert "no slots" in cli.json(*classic, "--stages", status=2)["message"]
    assert cli.json(*classic)["instructions"]["main"][0] == ".Lmain_loop:"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["256"], "is not MxN"),
        (["256x208"], "try 256x224"),
        (["256x256", "--dtype", "fp5"], "unknown type"),
        (["256x256", "--depth-u", "48"], "try 64"),
        (["256x256", "--instructions", "ngl"], "did you mean ngll"),
        (["256x256", "--kernel", "2"], "needs a config"),
        (["256x256", "wave.json"], "either a FILE or --macro-tile"),
    ],
)
def test_bad_shape_names_the_cause(cli, arguments, cause):
    assert cause in cli.json(*SHAPE, *arguments, status=2)["message"]
