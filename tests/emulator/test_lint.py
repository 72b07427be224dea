"""heddle lint finds faults on every path, and none on paths that no wave can take."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from amd.listing import config
from emulator.snippets import assembly, write_launch

FAMILIES = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250")
LLVM = "/usr/lib/llvm-22/bin"


def spelled(arch, body):
    """`load vN` and `wait N` in the GPU's own words."""
    load = "global_load_dword" if arch.startswith("gfx9") else "global_load_b32"
    wait = r"s_wait_loadcnt \1" if arch.startswith("gfx12") else r"s_waitcnt vmcnt(\1)"
    body = re.sub(r"\bload (v\d+)", rf"{load} \1, v1, s[4:5]", body.replace("; ", "\n"))
    return re.sub(r"\bwait (\d+)", wait, body)


@pytest.fixture
def lint(cli, tmp_path):
    def run(arch, body, *options, **directives):
        (tmp_path / "k.s").write_text(assembly(arch, spelled(arch, body), **directives))
        done = cli("lint", tmp_path / "k.s", "--json", *options, status=None)
        report = json.loads(done.stdout)
        assert "error" not in report, report["message"]
        (kernel,) = report["kernels"]
        assert (
            report["valid"] == (not kernel["findings"] and not kernel["unchecked"]) == (done.returncode == 0)
        )
        return kernel

    return run


def verdict(kernel):
    return (
        "unchecked"
        if kernel["unchecked"]
        else " ".join(sorted({each["kind"] for each in kernel["findings"]}))
    )


def mnemonics(places):
    return [place["text"].split()[0].removesuffix("_e32") for place in places]


USE = "v_mov_b32 v5, v3"


@pytest.mark.parametrize("arch", FAMILIES)
def test_a_finding_has_both_instructions_and_a_path(lint, tmp_path, arch):
    body = f"load v3; s_cmp_eq_u32 s4, 77; s_cbranch_scc1 rare; wait 0; rare:; s_nop 0; {USE}"
    (finding,) = lint(arch, body)["findings"]
    assert finding["kind"] == "missing_wait"
    assert mnemonics(finding["path"])[1:] == ["s_cbranch_scc1", "s_nop", "v_mov_b32"]
    assert finding["instructions"] == [finding["path"][0], finding["path"][-1]]
    lines = (tmp_path / "k.s").read_text().splitlines()
    assert [lines[place["line"] - 1].split()[0] for place in finding["path"]] == mnemonics(finding["path"])


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize(("count", "expected"), [(1, ""), (2, "missing_wait")])
def test_a_load_of_one_turn_is_used_in_the_next(lint, arch, count, expected):
    body = f"""
        v_mov_b32 v3, 0; v_mov_b32 v4, 0
        again:; wait {count}; {USE}; load v3; wait 1; v_mov_b32 v5, v4; load v4
        s_sub_u32 s4, s4, 1; s_cmp_eq_u32 s4, 0; s_cbranch_scc0 again"""
    assert verdict(lint(arch, body)) == expected


# The load is skipped if the first test leaves SCC set, and the wait if the second does.
CORRELATED = {
    "the same test": ("s_cmp_eq_u32 s4, 0", "s_cmp_eq_u32 s4, 0", True),
    "a narrower one": ("s_cmp_lt_u32 s4, 5", "s_cmp_le_u32 s4, 3", True),
    "a wider one": ("s_cmp_lt_u32 s4, 5", "s_cmp_le_u32 s4, 5", False),
    "another sign": ("s_cmp_lt_u32 s4, 5", "s_cmp_lt_i32 s4, 5", False),
    "another register": ("s_cmp_eq_u32 s4, 0", "s_cmp_eq_u32 s5, 0", False),
    "two registers": ("s_cmp_le_i32 s4, s5", "s_cmp_gt_i32 s5, s4", True),
    "two, the other way": ("s_cmp_le_i32 s4, s5", "s_cmp_gt_i32 s4, s5", False),
    "a pair": ("s_cmp_eq_u64 s[4:5], 0", "s_cmp_eq_u64 s[4:5], 0", True),
    "half a pair": ("s_cmp_eq_u64 s[4:5], 0", "s_cmp_eq_u32 s4, 0", False),
    "changed": ("s_cmp_eq_u32 s4, 0", "s_add_u32 s4, s4, 1; s_cmp_eq_u32 s4, 0", False),
    "counted": ("s_cmp_eq_u32 s4, 0", "s_add_u32 s4, s4, 1; s_cmp_eq_u32 s4, 1", True),
    "saved": ("s_cmp_gt_u32 s4, s5; s_cselect_b32 s6, 1, 0", "s_cmp_lg_u32 s6, 0", True),
    "a mask": ("s_cmp_gt_u32 s4, 9; s_cselect_b64 s[6:7], -1, 0", "s_and_b64 vcc, exec, s[6:7]", True),
    "a bit": ("s_bitcmp1_b32 s4, 2", "s_and_b32 s6, s4, 4", True),
    "another bit": ("s_bitcmp1_b32 s4, 2", "s_and_b32 s6, s4, 8", False),
    "computed twice": ("s_lshr_b32 s6, s4, s5", "s_lshr_b32 s7, s4, s5; s_cmp_lg_u32 s7, 0", True),
}


@pytest.mark.parametrize("case", CORRELATED)
def test_branches_that_go_together(lint, case):
    first, second, is_safe = CORRELATED[case]
    body = f"{first}; s_cbranch_scc1 a; load v3; a:; {second}; s_cbranch_scc1 b; wait 0; b:; v_mov_b32 v3, 0"
    assert verdict(lint("gfx942", body)) == ("" if is_safe else "missing_wait")


@pytest.mark.parametrize(("last", "expected"), [(6, ""), (1, "missing_wait")])
def test_a_count_is_known_not_to_be_1_where_many_paths_meet(lint, last, expected):
    skips_wait_for_1 = "load v3; s_cmp_eq_u32 s4, 1; s_cbranch_scc1 b; wait 0; b:; v_mov_b32 v3, 0; s_endpgm"
    # Each way lies before the one that leads to it, so they reach `a` a sweep apart and force widening.
    ways = "; ".join(
        f"way{i + 1}:; s_cmp_eq_u32 s4, {count}; s_cbranch_scc1 a; s_branch way{i}"
        for i, count in enumerate((last, 5, 4, 3, 2))
    )
    body = f"s_branch way5; a:; {skips_wait_for_1}; way0:; s_endpgm; {ways}"
    assert verdict(lint("gfx942", body)) == expected


@pytest.mark.parametrize("turn", [1, 2, 1000])
def test_a_fault_in_a_late_turn_of_a_loop(lint, turn):
    body = f"""
        s_mov_b32 s6, 0
        again:; load v3; s_cmp_eq_u32 s6, {turn}; s_cbranch_scc1 skip; wait 0
        skip:; {USE}; s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, s4; s_cbranch_scc1 again"""
    assert verdict(lint("gfx942", body)) == "missing_wait"


@pytest.mark.parametrize(
    ("block", "mask", "end", "expected"),
    [
        (128, 0x3FF, "", ""),
        (192, 0x3FF, "", "missing_wait"),
        (None, 127, "", ""),
        (None, 128, "", "missing_wait"),
        (128, 0x3FF, "v_add_u32 v0, 64, v0; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 entry", "unchecked"),
    ],
)
def test_branches_on_the_number_of_the_wave(cli, tmp_path, block, mask, end, expected):
    """Waves 0 and 1 wait."""
    body = f"""
        v_and_b32 v6, {mask}, v0; v_lshrrev_b32 v6, 6, v6; s_nop 0; v_readfirstlane_b32 s6, v6; load v3
        s_cmp_eq_u32 s6, 0; s_cbranch_scc0 a; wait 0
        a:; s_cmp_eq_u32 s6, 1; s_cbranch_scc0 b; wait 0
        b:; {USE}; {end}"""
    entry = {".name": "k", ".symbol": "k.kd", ".reqd_workgroup_size": [block, 1, 1], ".wavefront_size": 64}
    sizes = ("kernarg_segment_size", "kernarg_segment_align", "sgpr_count", "vgpr_count")
    entry |= {f".{name}": 8 for name in sizes} | {".max_flat_workgroup_size": 256}
    entry |= {".group_segment_fixed_size": 4096, ".private_segment_fixed_size": 0}
    document = json.dumps({"amdhsa.version": [1, 2], "amdhsa.kernels": [entry]})
    metadata = f".amdgpu_metadata\n---\n{document}\n...\n.end_amdgpu_metadata\n" if block else ""
    code = assembly("gfx942", spelled("gfx942", body)).replace("\nk:", "\nk:\nentry:")
    (tmp_path / "k.s").write_text(code + metadata)
    (kernel,) = cli.json("lint", tmp_path / "k.s", status=1 if expected else 0)["kernels"]
    assert verdict(kernel) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a:; wait 0; load v3; {count} a; s_and_b32 s7, s4, 1; {maybe_wait}", "unchecked"),
        ("a:; wait 0; load v3; {count} a; s_and_b32 s7, s4, 4; {maybe_wait}", "missing_wait"),
        (
            "a:; wait 0; load v3; {count} a; s_cmp_eq_u32 s5, 0; s_cbranch_scc1 c; s_and_b32 s7, s4, 1; {maybe_wait}; c:",
            "missing_wait",
        ),
        ("a:; load v3; s_and_b32 s7, s4, 1; {maybe_wait}; {count} a", "missing_wait"),
        ("load v3; s_and_b32 s7, s4, 1; {maybe_wait}", "missing_wait"),
    ],
)
def test_a_wait_that_the_parity_of_a_loop_chooses(lint, body, expected):
    count = "s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, s4; s_cbranch_scc1"
    body = body.format(count=count, maybe_wait=f"s_cbranch_scc1 b; wait 0; b:; {USE}")
    assert verdict(lint("gfx942", f"s_mov_b32 s6, 0; {body}")) == expected


@pytest.mark.parametrize(("second", "expected"), [("wait 0", ""), ("s_nop 0", "missing_wait")])
def test_calls_through_a_register(lint, second, expected):
    """One of two functions must wait. Each call returns to its own place, where the other's load is no fault."""
    body = f"""
        s_branch start
        f:; wait 0; s_setpc_b64 s[14:15]
        g:; {second}; s_setpc_b64 s[14:15]
        start:; s_getpc_b64 s[12:13]; base:; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 other
        s_sub_u32 s12, s12, base-f; s_branch chosen
        other:; s_sub_u32 s12, s12, base-g
        chosen:; load v3; s_swappc_b64 s[14:15], s[12:13]; {USE}
        s_call_b64 s[14:15], empty; {USE}; load v3; s_call_b64 s[14:15], empty; s_endpgm
        empty:; s_setpc_b64 s[14:15]"""
    assert verdict(lint("gfx942", body)) == expected


MFMA = "s_nop 1; v_mfma_f32_16x16x4_f32 v[8:11], v1, v2, 0"
SIGNAL, WAIT = "s_barrier_signal -1", "s_barrier_wait -1"
SOME_LANES = "v_cmpx_lt_u32 vcc, 9, v0; s_cbranch_execz a"
MAYBE = "s_cmp_eq_u32 s4, 0; s_cbranch_scc1"


@pytest.mark.parametrize(
    ("arch", "body", "expected"),
    [
        ("gfx942", f"{MFMA}; {MAYBE} a; s_nop 7; a:; v_mov_b32 v3, v8", "hazard"),
        ("gfx942", f"{MFMA}; {MAYBE} a; s_nop 7; a:; s_nop 7; v_mov_b32 v3, v8", ""),
        ("gfx942", f"{MFMA}; {MAYBE} a; s_nop 7; a:; s_cbranch_scc1 b; v_mov_b32 v3, v8; b:", ""),
        ("gfx942", f"a:; v_mov_b32 v8, 0; {MFMA}; {MAYBE} a", "hazard"),
        ("gfx942", "v_readlane_b32 s6, v0, 0; s_and_b32 s6, s6, 7; v_mov_b32 v3, s6", ""),
        ("gfx942", "v_readlane_b32 s6, v0, 0; s_and_b32 s7, s6, 7; v_mov_b32 v3, s6", "hazard"),
        ("gfx942", "v_add_co_u32 v3, vcc, v1, v2; v_addc_co_u32 v3, vcc, v3, v2, vcc", ""),
        ("gfx942", "v_add_co_u32 v3, vcc, v1, v2; v_mov_b32 v3, vcc_lo", "hazard"),
        ("gfx1100", f"v_rcp_f32 v3, v1; {MAYBE} a; s_waitcnt_depctr 0xfff; a:; {USE}", "hazard"),
        ("gfx1100", f"v_rcp_f32 v3, v1; {MAYBE} a; s_nop 0; a:; s_waitcnt_depctr 0xfff; {USE}", ""),
        ("gfx1100", f"v_rcp_f32 v3, v1; {MAYBE} a; s_nop 0; a:; {MAYBE} b; {USE}; b:", "hazard"),
        ("gfx1250", f"v_rcp_f32 v3, v1; {MAYBE} a; v_nop; a:; {USE}", "hazard"),
        ("gfx1250", "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1; s_set_vgpr_msb 0", "hazard"),
        ("gfx942", "s_load_dword s6, s[0:1], 0; s_load_dword s7, s[0:1], 4; s_waitcnt lgkmcnt(1); s_mov_b32 s8, s6", "missing_wait"),
        ("gfx942", "s_memtime s[6:7]; s_mov_b32 s8, s6", "missing_wait"),
        ("gfx942", "s_memrealtime s[6:7]; s_waitcnt lgkmcnt(0); s_mov_b32 s8, s6", ""),
        ("gfx1201", "s_sendmsg_rtn_b32 s6, sendmsg(MSG_RTN_GET_REALTIME); s_mov_b32 s8, s6", "missing_wait"),
        ("gfx942", "load v3; load v3", ""),
        ("gfx1201", "load v3; load v3", "missing_wait"),
        ("gfx1201", f"ds_load_b32 v3, v1; wait 0; {USE}", "missing_wait"),
        ("gfx942", f"load v3; global_store_dword v1, v2, s[4:5]; wait 1; {USE}", ""),
        ("gfx1100", f"load v3; global_store_b32 v1, v2, s[4:5]; wait 1; {USE}", "missing_wait"),
        ("gfx1100", "ds_load_u16_d16 v1, v2; global_load_d16_hi_b16 v1, v2, s[4:5]", ""),
        ("gfx1201", f"{SIGNAL}; {MAYBE} a; {WAIT}; a:", "deadlock"),
        ("gfx1201", f"{MAYBE} a; {SIGNAL}; a:; {WAIT}", "deadlock"),
        ("gfx1250", f"a:; {SIGNAL}; {MAYBE} a; {WAIT}", "deadlock"),
        ("gfx1250", f"{MAYBE} a; {SIGNAL}; a:; {MAYBE} b; {WAIT}; b:", ""),
        ("gfx1250", f"{MAYBE} a; s_barrier_signal -3; a:; s_barrier_wait -3", ""),
        ("gfx942", USE, "uninitialised"),
        ("gfx942", "s_mov_b32 s6, s3", "uninitialised"),
        ("gfx942", f"{MAYBE} a; v_mov_b32 v3, 0; a:; {USE}", ""),
        ("gfx942", f"{MAYBE} a; v_mov_b32 v3, 0; s_endpgm; a:; {USE}", "uninitialised"),
        ("gfx942", f"{MAYBE} a; v_mov_b32 v64, 0; a:", "out_of_bounds"),
        ("gfx942", "s_mov_b32 s80, 0", "out_of_bounds"),
        ("gfx942", "ds_write_b32 v1, v2 offset:4092", ""),
        ("gfx942", "ds_write_b32 v1, v2 offset:4096", "out_of_bounds"),
        ("gfx942", "ds_write2st64_b32 v1, v2, v2 offset1:16", "out_of_bounds"),
        ("gfx942", "v_mov_b32 v3, 4000; ds_write_b32 v3, v2 offset:96", "out_of_bounds"),
        ("gfx942", f"{SOME_LANES}; ds_write_b32 v1, v2 offset:4096; a:", "unchecked"),
        ("gfx942", f"{SOME_LANES}; a:; ds_write_b32 v1, v2 offset:4096", "out_of_bounds"),
        ("gfx1250", "s_set_vgpr_msb 0x40; v_mov_b32 v3, 0", "out_of_bounds"),
        ("gfx942", "s_setpc_b64 s[4:5]", "unchecked"),
        ("gfx942", f"{MAYBE} a; .long 0xffffffff; a:", "unchecked"),
        ("gfx942", "s_branch a; .long 0xffffffff; a:", ""),
        ("gfx1201", ".long 0xbe8052ff, 300", "unchecked"),
        ("gfx1250", ".long 0xbe8057fe, 300, 0", "unchecked"),
        ("gfx942", "s_branch 1000", "unchecked"),
        ("gfx942", "f:; s_call_b64 s[14:15], f", "unchecked"),
        ("gfx942", "s_set_gpr_idx_on s4, gpr_idx(SRC0); v_mov_b32 v3, v1; s_set_gpr_idx_off", "unchecked"),
        ("gfx942", "load v3; s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v5, v1; s_set_gpr_idx_off", "missing_wait"),
    ],
)  # fmt: skip
def test_each_kind(lint, arch, body, expected):
    assert verdict(lint(arch, body)) == expected


@pytest.mark.parametrize(("turns", "expected"), [(4, ""), (5, "missing_wait")])
@pytest.mark.parametrize(
    "loop",
    ["{work}; {test}; s_cbranch_scc1 again", "{test}; s_cbranch_scc0 done; {work}; s_branch again; done:"],
)
def test_a_register_index_that_a_loop_counts(lint, loop, turns, expected):
    work = "s_set_gpr_idx_on s6, gpr_idx(DST); v_mov_b32 v3, 0; s_set_gpr_idx_off; s_add_u32 s6, s6, 1"
    body = "load v7; s_mov_b32 s6, 0; again:; " + loop.format(work=work, test=f"s_cmp_lt_u32 s6, {turns}")
    assert verdict(lint("gfx942", body)) == expected


@pytest.mark.parametrize("arch", FAMILIES)
def test_a_path_that_check_never_takes(cli, tmp_path, arch):
    instruction = [16, 16, 32 if arch in ("gfx950", "gfx1250") else 16, 1, 1, 1, 1, 2, 2]
    (kernel,) = cli.json(
        "generate", config(tmp_path, arch, MatrixInstruction=instruction, DepthU=32), "-o", tmp_path
    )["kernels"]
    source = Path(kernel["assembly"])
    assert cli.json("lint", source, kernel["code_object"])["valid"]
    before, label, loop = source.read_text().partition(".Lmain_loop")
    waits = list(re.finditer(r"s_waitcnt lgkmcnt\(0\)|s_wait_kmcnt \w+", before))
    wait = next(each for each in waits if each.start() > before.find(".Lentry:"))
    rare = f"s_cmp_eq_u32 exec_lo, 12345\ns_cbranch_scc1 rare\n{wait[0]}\nrare:"
    source.write_text(before[: wait.start()] + rare + before[wait.end() :] + label + loop)
    assert cli.json("check", source, "--size", "40x40x100")["valid"]
    assert verdict(cli.json("lint", source, status=1)["kernels"][0]) == "missing_wait"


FUNCTIONS = """
#define DEVICE __attribute__((device, noinline))
DEVICE float dot(float* p, int n) { float s = 0; for (int i = 0; i < n; ++i) s += p[i] * p[i + n]; return s; }
DEVICE float twice(float* p, int n) { float a = dot(p, n); return (a > 3 ? a + dot(p + n, n / 2) : a) * p[1]; }
__attribute__((global)) void k(float* p, int n) { p[n] = twice(p + __builtin_amdgcn_workitem_id_x(), n) + dot(p, n); }
"""


def test_functions_that_clang_compiles(cli, tmp_path):
    (tmp_path / "k.hip").write_text(FUNCTIONS)
    targets = [f"--offload-arch={arch}" for arch in FAMILIES]
    llvm(
        "clang++",
        *targets,
        "--offload-device-only",
        "-nogpulib",
        "-nogpuinc",
        "-O2",
        tmp_path / "k.hip",
        "-o",
        tmp_path / "k.hsaco",
    )
    assert sorted(kernel["target"] for kernel in cli.json("lint", tmp_path / "k.hsaco")["kernels"]) == sorted(
        FAMILIES
    )


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_line_ends(cli, tmp_path, line_end):
    launch = write_launch(tmp_path, "gfx942", spelled("gfx942", f"load v3; {USE}"))
    source = (tmp_path / "k.s").read_text().replace(USE, f"; a comment\n{USE}")
    (tmp_path / "k.s").write_bytes(source.replace("\n", line_end).encode())
    linted = cli.json("lint", tmp_path / "k.s", status=1)["kernels"][0]
    for report in (linted, cli.json("emulate", launch, status=1)):
        (finding,) = report["findings"]
        assert finding["instructions"][1]["line"] == source.splitlines().index(USE) + 1


def test_dynamic_lds(lint):
    body = "ds_write_b32 v1, v2 offset:8188"
    assert verdict(lint("gfx942", body, "--dynamic-lds", 4096)) == ""
    assert verdict(lint("gfx942", body, group_segment_fixed_size=0)) == ""
    assert verdict(lint("gfx942", body, "--dynamic-lds", 8000, group_segment_fixed_size=0)) == "out_of_bounds"


def test_an_erratum_is_a_warning(lint):
    kernel = lint("gfx1201", f"v_mov_b32 v3, s4; s_mov_b32 s4, 1; {MAYBE} a; a:")
    assert verdict(kernel) == ""
    assert [mnemonics(each["instructions"]) for each in kernel["warnings"]] == [["s_mov_b32", "s_cmp_eq_u32"]]


def test_text_and_sarif(cli, tmp_path):
    source = tmp_path / "my kernel.s"
    source.write_text(assembly("gfx942", spelled("gfx942", f"load v3; {USE}; s_setpc_b64 s[4:5]")))
    text = cli("lint", source, "--sarif", tmp_path / "out.sarif", status=1).stdout
    assert "s_waitcnt vmcnt(0) must come first" in text
    assert "unchecked: line" in text
    (run,) = json.loads((tmp_path / "out.sarif").read_text())["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["missing_wait", "unchecked"]
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == source.as_uri()
    assert source.read_text().splitlines()[place["region"]["startLine"] - 1] == USE
    cli("lint", source, "--sarif", source, status=2)


def llvm(program, *arguments):
    path = shutil.which(program, path=LLVM) or pytest.skip(f"LLVM 22's {program} is not installed")
    subprocess.run([path, *map(str, arguments)], check=True)


@pytest.mark.parametrize("options", [(), ("--compress",)])
def test_bundles(cli, tmp_path, options):
    sources = {
        "gfx942": assembly("gfx942", spelled("gfx942", f"load v3; {USE}")),
        "gfx1100": assembly("gfx1100", ""),
        "gfx908": "s_endpgm",
    }
    for arch, source in sources.items():
        (tmp_path / "k.s").write_text(source)
        llvm(
            "llvm-mc",
            "-triple=amdgcn-amd-amdhsa",
            f"-mcpu={arch}",
            "-filetype=obj",
            tmp_path / "k.s",
            "-o",
            tmp_path / arch,
        )
    bundle = tmp_path / "k.hsaco"
    targets = ",".join(f"hipv4-amdgcn-amd-amdhsa--{arch}" for arch in sources)
    inputs = [f"--input={tmp_path / arch}" for arch in sources]
    llvm(
        "clang-offload-bundler",
        "--type=o",
        f"--targets=host-x86_64-unknown-linux-gnu,{targets}",
        "--input=/dev/null",
        *inputs,
        f"--output={bundle}",
        *options,
    )
    expected = ["missing_wait", "", "unchecked"]
    assert [verdict(kernel) for kernel in cli.json("lint", bundle, status=1)["kernels"]] == expected

    (tmp_path / "host.s").write_text('.section .hip_fatbin, "a"\n' + f'.p2align 12\n.incbin "{bundle}"\n' * 2)
    llvm("llvm-mc", "-triple=x86_64-linux", "-filetype=obj", tmp_path / "host.s", "-o", tmp_path / "host.o")
    assert [
        verdict(kernel) for kernel in cli.json("lint", tmp_path / "host.o", status=1)["kernels"]
    ] == 2 * expected

    whole = bundle.read_bytes()
    for size in (7, 30, len(whole) // 2, len(whole) - 1):
        bundle.write_bytes(whole[:size])
        assert str(bundle) in cli.json("lint", bundle, status=2)["message"]


@pytest.mark.parametrize(
    "contents", [b"", b"\x7fELF", b'.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\ns_endpgm\n']
)
def test_a_file_without_a_kernel_is_not_clean(cli, tmp_path, contents):
    (tmp_path / "k").write_bytes(contents)
    assert str(tmp_path / "k") in cli.json("lint", tmp_path / "k", status=2)["message"]
