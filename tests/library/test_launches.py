"""Each way in which hipBLASLt launches a kernel, for each target, release and layout of arguments."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from library import host, packing
from library.logic_files import solution, write
from library.products import Product, emulate, multiply
from library.releases import RELEASES, option

ACTIVATIONS = {"Activation": True, "ActivationType": "hipblaslt_all"}
BIAS = {"UseBias": 1, "BiasDataTypeList": [0, 7]}
ONE_KERNEL = {"GlobalSplitUAlgorithm": "MultipleBufferSingleKernel"}


@dataclass
class Build:
    cli: object
    folder: Path
    arch: str
    year: int | str
    version: int

    @property
    def release(self):
        return RELEASES[self.year]

    def solution(self, **parameters):
        return solution(k=16 if self.arch == "gfx942" else 32, **parameters)

    def __call__(self, solutions, **problem_type):
        """Builds the library, and returns what was superseded in each solution."""
        path = write(self.folder / "a.yaml", solutions, {}, self.arch, "FreeSize", **problem_type)
        options = *option(self.year), "--kern-args-version", self.version
        report = self.cli.json("library", path, "-o", self.folder, *options)
        assert report["rejected"] == []
        self.library = host.Library(self.folder / "library", f"TensileLibrary_lazy_{self.arch}", self.year)
        return [kernel["superseded"] for kernel in report["kernels"]]

    def problem(self, *sizes, **features):
        return host.Problem(*sizes, arch=self.arch, year=self.year, **features)

    def pick(self, position, p):
        (chosen,) = (each for each in self.library.find(p) if each["libraryLogicIndex"] == position)
        return chosen

    def run(self, position, *sizes, **features):
        p = self.problem(*sizes, **features)
        multiply(self.cli, self.folder, self.library, self.pick(position, p), p)


@pytest.fixture(
    params=[
        ("gfx942", 2024, 2),
        ("gfx950", 2026, 3),
        ("gfx1250", 2026, 2),
        ("gfx942", "6.3", 2),
        ("gfx950", "7.2", 2),
        pytest.param(("gfx942", "6.4", 2), marks=pytest.mark.long),
        pytest.param(("gfx950", "7.0", 2), marks=pytest.mark.long),
        pytest.param(("gfx942", "7.1", 2), marks=pytest.mark.long),
        pytest.param(("gfx942", 2026, 2), marks=pytest.mark.long),
        pytest.param(("gfx942", 2026, 3), marks=pytest.mark.long),
        pytest.param(("gfx950", 2026, 2), marks=pytest.mark.long),
        pytest.param(("gfx1250", 2026, 3), marks=pytest.mark.long),
    ],
    ids=lambda each: "-".join(map(str, each)),
)
def build(request, cli, tmp_path):
    return Build(cli, tmp_path, *request.param)


@pytest.mark.parametrize("auxiliary", [False, True])
def test_an_epilogue_with_each_way_of_splitting_k(build, auxiliary):
    splits = [{}, {"GlobalSplitU": 3}, {"GlobalSplitU": 2} | ONE_KERNEL, {"GlobalSplitU": -1}]
    build(
        [build.solution(**each) for each in splits], UseE=auxiliary, UseScaleAlphaVec=1, **BIAS, **ACTIVATIONS
    )
    lists = build.release.is_newest and not auxiliary
    relu = {"bias": "Float", "activation": "Relu", "auxiliary": auxiliary}
    other = {"bias": "BFloat16", "alpha_vector": True, "auxiliary": auxiliary, "lists": lists, "gap": 5}
    other["activation"] = {"7.0": "Silu", "7.1": "Silu", "7.2": "Clamp", 2026: "Silu"}.get(build.year, "None")
    build.run(0, 70, 37, 300, 2, **other)
    build.run(1, 70, 37, 300, 3, **other)
    build.run(1, 72, 37, 300, **relu)
    build.run(1, 9, 7, 300, auxiliary=auxiliary)
    build.run(2, 71, 37, 300, 2, **other)
    build.run(3, 71, 37, 450, **relu)


def test_the_order_of_tiles_and_parts(build):
    order = {
        "WorkGroupMapping": -2,
        "WorkGroupMappingXCC": 2,
        "GlobalSplitU": 2,
        "GlobalSplitUCoalesced": True,
    }
    (superseded,) = build([build.solution(**order)])
    assert ("GlobalSplitUCoalesced" in superseded) == (not build.release.packs_chiplets)
    build.run(0, 130, 200, 300)


def test_stream_k(build):
    modes = [{"StreamK": mode} for mode in range(1, 6)]
    modes += [
        {"StreamK": 3, "StreamKForceDPOnly": 1},
        {"StreamK": 3, "StreamKAtomic": 1},
        {"StreamK": 3, "PrefetchAcrossPersistent": 1, "StreamKXCCMapping": 2, "StreamKFixupTreeReduction": 1},
    ]
    superseded = build([build.solution(**each) for each in modes], **BIAS)
    lacked = [i for i, each in enumerate(modes) if each["StreamK"] not in build.release.stream_modes]
    assert [i for i, names in enumerate(superseded) if "StreamK" in names] == lacked
    assert "StreamKAtomic" in superseded[6]
    for position in range(len(modes)):
        build.run(
            position, 130, 70, 300, 2, bias="Float", lists=build.release.is_newest and position % 2 == 1
        )
    for position, k in [(2, 460), (4, 100), (7, 1100), (2, 0)] if build.release.stream_parts else []:
        build.run(position, 70, 70, k, bias="Float", stream_parts=3)


def test_what_is_offered_for_an_empty_k_covers_every_tile(build):
    build([build.solution(StreamK=3), build.solution()])
    p = build.problem(200, 130, 0)
    offered = list(build.library.find(p))
    assert len(offered) == (1 if build.release.stream_modes and not build.release.least_steps else 2)
    multiply(build.cli, build.folder, build.library, offered[0], p)


def test_the_gradient_of_an_activation_and_of_its_bias(build):
    splits = [{}, {"GlobalSplitU": 3}, {"GlobalSplitU": 2} | ONE_KERNEL, {"StreamK": 3}]
    superseded = build(
        [build.solution(**each) for each in splits], Gradient=True, UseE=True, **BIAS, **ACTIVATIONS
    )
    assert "StreamK" in superseded[3]
    backward = {"gradient": True, "auxiliary": True, "activation": "Dgelu"}
    for position, n in enumerate([37, 70, 7, 1]):
        build.run(
            position, 300 if n < 32 else 70, n, 200, bias=["Float", "BFloat16"][position % 2], **backward
        )
    build.run(0, 70, 37, 200, **backward)
    build.run(1, 70, 37, 200, **backward)
    assert not list(build.library.find(build.problem(70, 37, 200, 2, bias="Float", **backward)))


@pytest.mark.long
def test_the_gradient_of_a_bias_over_many_columns(build):
    build([build.solution()], Gradient=True, **BIAS)
    build.run(0, 140, 8200, 8, bias="Float", gradient=True)


@pytest.mark.parametrize("source", "AB")
def test_the_sums_of_an_operand(build, source):
    splits = [{}, {"GlobalSplitU": 3}, {"StreamK": 3, "PrefetchAcrossPersistent": 1}]
    build([build.solution(**each) for each in splits], Gradient=True, BiasSrc=source, **BIAS)
    for position in range(len(splits)):
        build.run(
            position, 70, 37, 300, bias=["Float", "BFloat16"][position % 2], bias_source=source, gradient=True
        )


def test_amax(build):
    splits = [{}, {"GlobalSplitU": 3}, {"StreamK": 3}]
    build([build.solution(**each) for each in splits], OutputAmaxD=True)
    for position in range(len(splits)):
        build.run(position, 70, 70, 200, 2, amax=True)
    assert not list(build.library.find(build.problem(70, 70, 200)))


@pytest.mark.parametrize("as_records", [False, True])
def test_a_group(build, as_records):
    splits = [{"GlobalSplitU": 0} | ONE_KERNEL, {"GlobalSplitU": 2}]
    build([build.solution(**each) for each in splits], GroupedGemm=True, **BIAS, **ACTIVATIONS)
    features = {"gap": 3, "grouped": True, "bias": "BFloat16", "activation": "Relu"}
    problems = [build.problem(*sizes, **features) for sizes in [(70, 37, 200), (9, 100, 130, 2), (65, 1, 64)]]
    for position in range(len(splits)):
        chosen = build.pick(position, problems[0])
        products = [Product(chosen, p) for p in problems]
        launch = packing.grouped_launch([product.gemm for product in products], as_records)
        emulate(build.cli, build.folder, build.library, chosen, build.arch, launch)
        for product in products:
            product.compare()


def test_eight_bit_floats_have_the_loaders_names(build):
    k = {"gfx942": 32, "gfx950": 128, "gfx1250": 128}[build.arch]
    build([solution(k=k, DepthU=128, UseSubtileImpl=False)], DataType=11 if build.arch == "gfx942" else 15)
    build.run(
        0, 70, 37, 300, input="Float8" + "_fnuz" * (build.arch == "gfx942" and build.release.names_fnuz)
    )


@pytest.mark.parametrize(("number", "name"), [(21, "Float4"), (15, "Float8")])
def test_block_scales(build, number, name):
    if build.arch == "gfx942" or not build.release.is_newest:
        pytest.skip("the target or the release has no block scales")
    tuning = {"k": 128, "DepthU": 256, "UseSubtileImpl": True, "TDMInst": 3 * (build.arch == "gfx1250")}
    types = {"DataType": number, "MXBlockA": 32, "MXBlockB": 32, "DataTypeMXSA": 22, "DataTypeMXSB": 22}
    build([solution(**tuning), solution(StreamK=3, **tuning)], **types)
    build.run(0, 70, 38, 608, 2, input=name, scale_block=32)
    build.run(1, 70, 38, 1120, input=name, scale_block=32, stream_parts=2)
    assert not list(build.library.find(build.problem(70, 38, 608, input=name)))


def test_clusters(build):
    if build.arch != "gfx1250":
        pytest.skip("only gfx1250 has clusters")
    ways = [
        {"ClusterDim": [2, 2], "GlobalSplitU": 2},
        {"ClusterDim": [2, 1], "GlobalSplitU": 2},
        {"ClusterDim": [2, 2], "StreamK": 3, "StreamKForceDPOnly": 1},
        {"ClusterDim": [2, 2], "StreamK": 3},
    ]
    superseded = build([build.solution(TDMInst=3, **each) for each in ways])
    assert [sorted({"ClusterDim", "GlobalSplitU"} & set(names)) for names in superseded] == [
        ["GlobalSplitU"],
        [],
        [],
        ["ClusterDim"],
    ]
    for position in range(len(ways)):
        build.run(position, 130, 140, 200, 2, stream_grid=3)


@pytest.mark.long
@pytest.mark.parametrize(
    "problem_type",
    [
        {"OutputAmaxD": True},
        {"GroupedGemm": True},
        {"Gradient": True, "BiasSrc": "A"} | BIAS,
        {"Gradient": True, "UseE": True} | BIAS | ACTIVATIONS,
        {"UseBias": 3, "UseScaleAlphaVec": 3, "UseScaleAB": "Vector", "UseScaleCD": True, "UseBeta": False},
    ],
    ids=lambda each: "-".join(each),
)
@pytest.mark.parametrize(("arch", "k"), [("gfx942", 16), ("gfx1250", 32)])
def test_the_check_launches_as_the_loader_does(cli, tmp_path, arch, k, problem_type):
    splits = [{}, {"GlobalSplitU": 3}, {"GlobalSplitU": 2} | ONE_KERNEL, {"GlobalSplitU": -1}, {"StreamK": 3}]
    solutions = [solution((1, 1), (1, 1), k, UseSubtileImpl=False, **each) for each in splits]
    path = write(tmp_path / "a.yaml", solutions, {}, arch, "FreeSize", **problem_type)
    report = cli.json("library", path, "-o", tmp_path, "--check")
    assert len(report["results"]) == 2 * len(report["kernels"]) >= 8


@pytest.mark.parametrize(("activations", "takes_records"), [({}, True), (ACTIVATIONS, False)])
def test_no_records_are_promised_for_an_activation_in_f64(cli, tmp_path, activations, takes_records):
    build = Build(cli, tmp_path, "gfx942", "7.2", 2)
    f64 = {"DataType": 1, "DestDataType": 1, "ComputeDataType": 1, "HighPrecisionAccumulate": False}
    build([solution(k=4, DepthU=16)], GroupedGemm=True, **f64, **activations)
    stored = build.library.by_index("gfx942", 0)
    promise = {"type": "SupportDeviceUserArguments", "value": takes_records}
    assert promise in stored["problemPredicate"]["value"]
