"""`--rocm`: the files, tables and names that each release's loader reads."""

import pytest
from library import host
from library.logic_files import contents, solution, write
from library.releases import RELEASES, option

NUMBERED = [key for key in RELEASES if isinstance(key, str)]
ONE_SIZE = {(64, 64, 1, 64): 0}


def on_gfx942(key, *sizes, **features):
    return host.Problem(*sizes, arch="gfx942", year=key, **features)


def test_a_patch_number_names_its_release(cli, tmp_path):
    path = write(tmp_path / "a.yaml", [solution(k=16)], ONE_SIZE, "gfx942")
    built = {}
    for name in ("7.1", "7.1.1", "7.2"):
        cli("library", path, "-o", tmp_path / name, "--rocm", name)
        built[name] = contents(tmp_path / name / "library")
    assert built["7.1"] == built["7.1.1"] != built["7.2"]


@pytest.mark.parametrize("name", ["6.2", "7", "7.10", "7.1.", "7.1.x", "7.1.1.1", "latest"])
def test_an_unknown_release_is_refused_with_the_known_ones(cli, tmp_path, name):
    path = write(tmp_path / "a.yaml", [solution(k=16)], ONE_SIZE, "gfx942")
    message = cli.json("library", path, "-o", tmp_path, "--rocm", name, status=2)["message"]
    assert all(known in message for known in [*NUMBERED, "newest"])


@pytest.mark.parametrize("key", RELEASES)
def test_every_kind_of_table(cli, tmp_path, key):
    """A loader that lacks a kind gets its solutions without sizes."""
    kinds = {
        "Equality": ONE_SIZE,
        "Range": {(1, 100, 1, -1, 1, 1, 64, 64): 0},
        "Prediction": {},
        "GridBased": {(1, 1, 1, 1): 0},
    }
    for index, (kind, rows) in enumerate(kinds.items()):
        solutions = [solution((1, 1), k=16, SolutionIndex=index)]
        write(tmp_path / f"logic/{index}.yaml", solutions, rows, "gfx942", kind)
    cli("library", tmp_path / "logic", "-o", tmp_path, *option(key))

    def found(m):
        p = on_gfx942(key, m, 64, 64)
        return [each["libraryLogicIndex"] for each in host.open_library(tmp_path, p).find(p)]

    assert found(64)[0] == 0
    assert sorted(found(100)) == [1, 2, 3]
    assert (1 in found(101)) == ("Range" not in RELEASES[key].tables)


@pytest.mark.parametrize("key", NUMBERED)
def test_a_later_run_keeps_the_release_of_an_earlier_one(cli, tmp_path, key):
    mixed = {"DataType": 13, "Activation": True, "ActivationType": "hipblaslt_all"}
    write(
        tmp_path / "logic/a.yaml", [solution(DepthU=128, UseSubtileImpl=False)], ONE_SIZE, "gfx942", **mixed
    )
    write(tmp_path / "logic/b.yaml", [solution(k=16)], ONE_SIZE, "gfx942")
    command = "library", tmp_path / "logic", "-o", tmp_path / "out"
    cli(*command, "--rocm", key)
    whole = contents(tmp_path / "out/library")
    assert cli.json(*command, "--rocm", key, "--logic-filter", "b")["kept"] == 1
    assert contents(tmp_path / "out/library") == whole
    cli(*command, "--rocm", NUMBERED[NUMBERED.index(key) - 1], "--logic-filter", "b", status=2)
    name = b"Float8BFloat8" + b"_fnuz" * RELEASES[key].names_fnuz
    assert any(b"computeInputType" + bytes([0xA0 + len(name)]) + name in data for data in whole.values())


def test_runs_for_two_targets_share_the_mapping_of_indices(cli, tmp_path):
    kernels = {}
    for arch, k in [("gfx942", 16), ("gfx950", 32)]:
        path = write(tmp_path / f"{arch}/a.yaml", [solution(k=k)], ONE_SIZE, arch)
        (kernels[arch],) = cli.json("library", path, "-o", tmp_path, "--rocm", "7.2")["kernels"]
    for arch, kernel in kernels.items():
        library = host.Library(tmp_path / "library", f"TensileLibrary_lazy_{arch}", "7.2")
        assert library.by_index(arch, kernel["index"])["kernelName"] == kernel["name"]


@pytest.mark.parametrize("key", RELEASES)
def test_the_root_without_lazy_loading(cli, tmp_path, key):
    path = write(tmp_path / "a.yaml", [solution(k=16)], ONE_SIZE, "gfx942")
    cli("library", path, "-o", tmp_path, "--no-lazy-loading", *option(key))
    root = "TensileLibrary_gfx942" if RELEASES[key].mapping else "TensileLibrary"
    assert len(list(host.Library(tmp_path / "library", root, key).find(on_gfx942(key, 64, 64, 64)))) == 1


@pytest.mark.parametrize("key", ["6.4", "7.2"])
@pytest.mark.parametrize("waves", [(1, 1), (2, 2), (4, 2)])
def test_no_grid_of_too_many_threads_is_offered(cli, tmp_path, key, waves):
    path = write(tmp_path / "a.yaml", [solution((1, 1), waves, 16)], {}, "gfx942", "FreeSize")
    cli("library", path, "-o", tmp_path, "--rocm", key)
    # A thread has four results, so the larger batch takes 2^32.
    for batch, offered in [(2**7, 1), (2**10, 0)]:
        p = on_gfx942(key, 2**12, 2**12, 64, batch)
        assert len(list(host.open_library(tmp_path, p).find(p))) == offered


@pytest.mark.parametrize("metric", ["CUEfficiency", "ExperimentalStreamK"])
def test_a_table_for_another_metric_serves_only_calls_that_ask_for_it(cli, tmp_path, metric):
    write(tmp_path / "logic/a.yaml", [solution((1, 1), k=16)], {(8, 8, 1, 8): 0}, "gfx942", "GridBased")
    other = write(tmp_path / "logic/b.yaml", [solution((2, 1), k=16, StreamK=3)], ONE_SIZE, "gfx942")
    other.write_text(other.read_text().replace("DeviceEfficiency", metric))
    command = "library", tmp_path / "logic", "-o", tmp_path / "out", "--rocm", "6.4"
    for options in [(), ("--logic-filter", "a")]:
        cli(*command, *options)
        assert host.picked_tile(tmp_path / "out", on_gfx942("6.4", 64, 64, 64)) == (32, 32)
        assert host.picked_tile(tmp_path / "out", on_gfx942("6.4", 64, 64, 64, metric=metric)) == (64, 32)
    cli("library", other, "-o", tmp_path / "old", "--rocm", "6.3", status=int(metric != "CUEfficiency"))


def test_types_that_differ_only_in_their_scales_type_keep_their_own_solutions(cli, tmp_path):
    names = {22: "E8", 15: "Float8", 23: "E5M3"}
    tuning = solution(k=128, DepthU=256, UseSubtileImpl=True, TDMInst=3)
    for number in names:
        scales = {"MXBlockA": 32, "MXBlockB": 32, "DataTypeMXSA": number, "DataTypeMXSB": number}
        write(tmp_path / f"logic/{number}.yaml", [tuning], ONE_SIZE, "gfx1250", DataType=21, **scales)
    for options in [(), ("--logic-filter", "22")]:
        cli("library", tmp_path / "logic", "-o", tmp_path, *options)
        for name in names.values():
            p = host.Problem(64, 64, 64, arch="gfx1250", input="Float4", scale_block=32, scale_type=name)
            (found,) = host.open_library(tmp_path, p).find(p)
            assert found["problemType"]["mxTypeA"] == name
