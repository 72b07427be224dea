"""Embedding Heddle: the C API on AMD devices, and its sources inside another CMake project."""

import os
import re
import subprocess
from ctypes import c_size_t, c_void_p

import c_api
import numpy as np
import pytest
from c_embedding import Card, Embedding, operands, solution_of
from runtime.test_hip import TO_HOST, hip  # noqa: F401


class HipCard(Card):
    def __init__(self, runtime, ordinal):
        super().__init__(c_api.HIP, ordinal)
        self.runtime = runtime

    def put(self, array):
        return self.runtime.upload(np.ascontiguousarray(array)).value

    def read(self, address, count):
        memory = np.empty(count, np.uint8)
        self.runtime.Memcpy(memory.ctypes, c_void_p(address), c_size_t(count), TO_HOST)
        return memory


class TestEmulator(Embedding):
    @pytest.fixture(params=[c_api.GFX950, pytest.param(c_api.GFX1201, marks=pytest.mark.long)])
    def card(self, request):
        return Card(request.param)

    def test_a_null_pointer_in_an_array_is_named(self, card):
        a, b, product = operands(16, 16, 32)
        arrays = {"a": [card.put(a)] * 2, "b": [card.put(b), 0], "d": [card.put(product), card.put(product)]}
        with pytest.raises(c_api.Failure, match="pointer 1 of B is null"):
            card.launch(
                card.plan(16, 16, 32, batch=2, pointer_arrays=1),
                **{name: card.put(np.array(pointers, np.uint64)) for name, pointers in arrays.items()},
            )


class TestHip(Embedding):
    @pytest.fixture(params=[2, pytest.param(3, marks=pytest.mark.long)], ids=["gfx950", "gfx1250"])
    def card(self, request, hip):  # noqa: F811
        return HipCard(hip, request.param)

    def test_a_plan_finds_what_was_compiled_ahead(self, card, tmp_path, monkeypatch):
        """No other test has this problem type, so the process has loaded none of its kernels."""
        monkeypatch.setenv("HEDDLE_CACHE_DIR", str(tmp_path))
        fields = {"solution": b"GlobalSplitU=2", "activation": 6, "bias_type": c_api.F16, "amax": 1}
        card.compile_ahead(*(card.problem(64, n, 256, **fields) for n in (8, 64)))

        def entries():
            return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

        compiled = entries()
        assert len(compiled) >= 3  # the product, the reduction and the clearing
        emulator = Card({2: c_api.GFX950, 3: c_api.GFX1250}[card.ordinal])
        for n in (8, 64):
            plan = card.plan(64, n, 256, **fields)
            emulated = emulator.plan(64, n, 256, **fields | {"solution": solution_of(plan)})
            assert emulated.workspace_bytes == plan.workspace_bytes
        assert entries() == compiled


def test_a_program_of_the_first_header_has_no_limit_on_its_workspace():
    assert (
        c_api.Plan(c_api.GFX950, 72, 40, 256, solution=b"GlobalSplitU=2").workspace_bytes >= 2 * 72 * 40 * 4
    )
    Card(c_api.GFX950).compile_ahead(*(c_api.make_problem(72, n, 256) for n in (40, 41)))


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


WAYS = {
    "add_subdirectory": "add_subdirectory({root} heddle)",
    "FetchContent": "include(FetchContent)\nFetchContent_Declare(heddle SOURCE_DIR {root})\nFetchContent_MakeAvailable(heddle)",
}


def configure_parent(folder, inclusion, *options):
    """A project in C alone, with no version, no build type and names that Heddle's own build uses."""
    folder.mkdir(exist_ok=True)
    (folder / "main.c").write_text(
        "#include <heddle/heddle.h>\n#include <stdio.h>\n"
        "#ifdef NDEBUG\n#error the flags have changed\n#endif\n"
        "int main(void) { return puts(heddle_version()) < 0; }\n"
    )
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(parent C)\nadd_custom_target(products)\n"
        "add_executable(heddle main.c)\n"
        + (f"{inclusion}\ntarget_link_libraries(heddle PRIVATE heddle::heddle)\n" if inclusion else "")
    )
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Python", "Python3", "CLI11")]
    run("cmake", "-S", folder, "-B", folder / "build", *absent, *options)
    cache = (folder / "build" / "CMakeCache.txt").read_text().replace(str(folder), "")
    return dict(re.findall(r"^(CMAKE_\w+):\w+=(.*)", cache, re.MULTILINE))


@pytest.mark.skipif("HEDDLE_SANITIZED" in os.environ, reason="CMake hangs with TSan's runtime preloaded")
@pytest.mark.parametrize("way", WAYS)
def test_a_parent_keeps_its_settings(root, tmp_path, way):
    alone = configure_parent(tmp_path / "alone", "")
    with_heddle = configure_parent(tmp_path / "parent", WAYS[way].format(root=root))
    changed = {name for name, value in with_heddle.items() if alone.get(name) != value}
    expected = r"CMAKE_(CXX_|HAVE_LIBC_PTHREAD|NUMBER_OF_MAKEFILES)"
    assert [name for name in changed if not re.match(expected, name)] == []
    run("cmake", "--install", tmp_path / "parent" / "build", "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


@pytest.mark.long
def test_a_parent_builds_and_runs(root, tmp_path):
    configure_parent(
        tmp_path, WAYS["FetchContent"].format(root=root), "-DHEDDLE_AMD=OFF", "-DCMAKE_UNITY_BUILD=ON"
    )
    run("cmake", "--build", tmp_path / "build", "--parallel", str(os.cpu_count()))
    assert re.match(r"\d+\.\d+", run(tmp_path / "build" / "heddle"))
