"""Every kind of finding, beside the nearest kernel that is right.

In a case, a line that ends in `; cure` is what makes the kernel right: with all of them there is no
finding, and leaving out any one gives the case's kind.
"""

import numpy as np
import pytest
from emulator.snippets import kinds, run

CURE = "; cure"
CASES = {}


def case(name, kind, arch, body, **options):
    CASES[name] = (kind, arch, body, options)


# Registers in flight.

case("vector load", "missing_wait", "gfx950", """
    buffer_load_dword v3, v1, s[8:11], 0 offen
    buffer_load_dword v4, v1, s[8:11], 0 offen
    s_waitcnt vmcnt(1) ; cure
    v_mov_b32 v5, v3
    s_waitcnt vmcnt(0) ; cure
    v_mov_b32 v4, 0
""")  # fmt: skip
case("the halves of a register load apart", "missing_wait", "gfx1201", """
    buffer_load_d16_b16 v3, v1, s[8:11], null offen
    buffer_load_d16_hi_b16 v3, v1, s[8:11], null offen
    s_wait_loadcnt 1 ; cure
    ds_store_b16 v1, v3
    s_wait_loadcnt 0 ; cure
    ds_store_b16_d16_hi v1, v3 offset:2
""")  # fmt: skip
case("scalar loads arrive in any order", "missing_wait", "gfx942", """
    s_load_dword s12, s[4:5], 0
    s_load_dword s13, s[4:5], 4
    s_waitcnt lgkmcnt(1)
    s_waitcnt lgkmcnt(0) ; cure
    s_mov_b32 s14, s12
""")  # fmt: skip
case("stores count on vmcnt", "missing_wait", "gfx950", """
    global_load_dword v3, v1, s[4:5]
    global_store_dword v1, v0, s[4:5] offset:1024 ; cure
    s_waitcnt vmcnt(1)
    v_mov_b32 v4, v3
""")  # fmt: skip
case("split counters", "missing_wait", "gfx1250", """
    ds_store_b32 v1, v0
    ds_load_b32 v3, v1
    global_load_b32 v4, v1, s[4:5]
    s_wait_storecnt 0
    s_wait_dscnt 0 ; cure
    s_wait_loadcnt 0 ; cure
    v_add_nc_u32 v5, v3, v4
""")  # fmt: skip
case("two loads into one register", "missing_wait", "gfx1250", """
    global_load_b32 v3, v1, s[4:5]
    s_wait_loadcnt 0 ; cure
    global_load_b32 v3, v2, s[4:5]
""")  # fmt: skip
case("a full counter", "missing_wait", "gfx950", """
    ds_write_b32 v1, v0
    ds_read_b32 v3, v1
""" + "".join(f"ds_read_b32 v{4 + i}, v1\n" for i in range(14)) + """
    ds_read_b32 v18, v1 ; cure
    v_mov_b32 v19, v3
""")  # fmt: skip
case("across the back edge", "missing_wait", "gfx950", """
    v_mov_b32 v3, 0
    s_mov_b32 s12, 2
    again:
    s_waitcnt vmcnt(0) ; cure
    v_add_u32 v4, v3, v3
    global_load_dword v3, v1, s[4:5]
    s_sub_u32 s12, s12, 1
    s_cbranch_scc0 again
""")  # fmt: skip
case("a register past 255", "missing_wait", "gfx1250", """
    s_set_vgpr_msb 0x40
    global_load_b32 v3, v1, s[4:5]
    s_wait_xcnt 0
    s_set_vgpr_msb 0
    v_mov_b32 v3, 0
    s_set_vgpr_msb 1
    s_wait_loadcnt 0 ; cure
    v_mov_b32 v4, v3
""", directives={"next_free_vgpr": 272})  # fmt: skip

# The LDS. Each wave reads what the other wrote.

case("write, then read, then write", "lds_race", "gfx950", """
    v_xor_b32 v3, 256, v1
    ds_write_b32 v1, v0
    s_waitcnt lgkmcnt(0) ; cure
    s_barrier ; cure
    ds_read_b32 v4, v3
    s_waitcnt lgkmcnt(0) ; cure
    s_barrier ; cure
    ds_write_b32 v1, v2
""", waves=2)  # fmt: skip
case("direct to LDS", "lds_race", "gfx950", """
    s_mov_b32 m0, 0
    buffer_load_dwordx4 v2, s[8:11], 0 offen lds
    s_waitcnt lgkmcnt(0)
    s_waitcnt vmcnt(0) ; cure
    ds_read_b32 v4, v1
""")  # fmt: skip
case("split barrier", "lds_race", "gfx1250", """
    v_xor_b32 v3, 128, v1
    ds_store_b32 v1, v0
    s_wait_dscnt 0 ; cure
    s_barrier_signal -1
    s_wait_dscnt 0
    s_barrier_wait -1
    ds_load_b32 v4, v3
""", waves=2)  # fmt: skip
case("asynchronous load", "lds_race", "gfx1250", """
    global_load_async_to_lds_b128 v2, v2, s[4:5]
    s_wait_loadcnt_dscnt 0
    s_wait_asynccnt 0 ; cure
    ds_load_b32 v4, v1
""")  # fmt: skip

# 4 rows of 64 bytes.
TILE = """
    s_mov_b64 s[12:13], 1
    s_mov_b32 s14, s4
    s_or_b32 s15, s5, 0x80000000
    s_mov_b32 s16, 0
    s_mov_b32 s17, 64 << 16
    s_mov_b32 s18, 4 << 16
    s_mov_b32 s19, 64 << 16
    s_mov_b32 s20, 4
    s_mov_b32 s21, 64
    s_mov_b64 s[22:23], 0
"""
case("tensor load", "lds_race", "gfx1250", TILE + """
    tensor_load_to_lds s[12:15], s[16:23]
    s_wait_asynccnt 0
    s_wait_tensorcnt 0 ; cure
    ds_load_b32 v4, v1
""")  # fmt: skip

# Global memory. Workgroup 1 passes data to workgroup 0, which starts first.

HANDOVER = """
    v_mov_b32 v3, 0
    v_mov_b32 v4, 1
    s_cmp_eq_u32 s2, 0
    s_cbranch_scc1 consume
    {produce}
    s_endpgm
    consume:
    {poll}
    v_readfirstlane_b32 s12, v5
    s_cmp_eq_u32 s12, 0
    s_cbranch_scc1 consume
    {consume}
"""
CDNA_POLL = "global_load_dword v5, v3, s[4:5] sc1\n s_waitcnt vmcnt(0)"
case("write-back and invalidate", "global_race", "gfx942", HANDOVER.format(produce="""
    global_store_dword v1, v2, s[4:5] offset:256
    buffer_wbl2 sc1 ; cure
    s_waitcnt vmcnt(0) ; cure
    global_store_dword v3, v4, s[4:5] sc1
""", poll=CDNA_POLL, consume="""
    buffer_inv sc1 ; cure
    global_load_dword v6, v1, s[4:5] offset:256
"""), grid=[2, 1, 1])  # fmt: skip
case("device-scope data from two waves", "global_race", "gfx950", HANDOVER.format(produce="""
    global_store_dword v1, v2, s[4:5] offset:256 sc1
    s_waitcnt vmcnt(0) ; cure
    s_barrier ; cure
    v_cmpx_eq_u32 vcc, 0, v0
    global_atomic_add v3, v4, s[4:5]
""", poll=CDNA_POLL, consume="""
    global_load_dword v6, v1, s[4:5] offset:256 sc1
"""), grid=[2, 1, 1], waves=2)  # fmt: skip
case("scopes", "global_race", "gfx1250", HANDOVER.format(produce="""
    global_store_b32 v1, v2, s[4:5] offset:256
    global_wb scope:SCOPE_SE
    global_wb scope:SCOPE_DEV ; cure
    s_wait_storecnt 0 ; cure
    global_store_b32 v3, v4, s[4:5] scope:SCOPE_DEV
""", poll="global_load_b32 v5, v3, s[4:5] scope:SCOPE_DEV\n s_wait_loadcnt 0", consume="""
    global_inv scope:SCOPE_DEV ; cure
    global_load_b32 v6, v1, s[4:5] offset:256
"""), grid=[2, 1, 1])  # fmt: skip
case("gfx90a's stores write through", "global_race", "gfx90a", HANDOVER.format(produce="""
    global_store_dword v1, v2, s[4:5] offset:256
    s_waitcnt vmcnt(0) ; cure
    global_store_dword v3, v4, s[4:5]
""", poll=CDNA_POLL.replace("sc1", "glc"), consume="""
    buffer_wbinvl1_vol ; cure
    global_load_dword v6, v1, s[4:5] offset:256
"""), grid=[2, 1, 1])  # fmt: skip
case("gfx11 has two caches to invalidate", "global_race", "gfx1100", HANDOVER.format(produce="""
    global_store_b32 v1, v2, s[4:5] offset:256
    s_waitcnt vmcnt(0)
    s_waitcnt_vscnt null, 0 ; cure
    global_store_b32 v3, v4, s[4:5]
""", poll="global_load_b32 v5, v3, s[4:5] glc\n s_waitcnt vmcnt(0)", consume="""
    buffer_gl1_inv ; cure
    buffer_gl0_inv ; cure
    global_load_b32 v6, v1, s[4:5] offset:256
"""), grid=[2, 1, 1])  # fmt: skip
case("in WGP mode two waves have different caches", "global_race", "gfx1201", """
    global_store_b32 v1, v2, s[4:5]
    s_wait_storecnt 0 ; cure
    s_barrier_signal -1
    s_barrier_wait -1
    global_inv scope:SCOPE_SE ; cure
    v_xor_b32 v3, 128, v1
    global_load_b32 v6, v3, s[4:5]
""", waves=2)  # fmt: skip
case("two workgroups store to one place", "global_race", "gfx950", """
    v_mov_b32 v3, s2
    v_lshl_add_u32 v1, s2, 8, v1 ; cure
    global_store_dword v1, v3, s[4:5]
""", grid=[2, 1, 1])  # fmt: skip

# Hazards.

ZEROS = "".join(f"v_mov_b32 v{number}, 0\n" for number in range(4, 28))
case("a vector result, an f64 MFMA, a store", "hazard", "gfx90a", ZEROS + """
    s_nop 1
    v_mov_b32 v3, 0
    v_mfma_f64_4x4x4f64 v[4:5], v[6:7], v[8:9], v[4:5]
    s_nop 0 ; cure
    ds_write_b32 v1, v3
""")  # fmt: skip
case("the halves of a wave disagree", "hazard", "gfx1151", ZEROS + """
    v_mov_b32 v13, v0
    v_and_b32 v13, 15, v13 ; cure
    v_wmma_f32_16x16x16_f16 v[4:11], v[12:19], v[20:27], v[4:11]
""")  # fmt: skip
case("what ends a transcendental on gfx1100", "hazard", "gfx1100", """
    v_rcp_f32 v3, v0
    s_waitcnt_depctr 0xfff ; cure
    v_mov_b32 v4, v3
    v_rcp_f32 v3, v0
    ds_store_b32 v1, v0 ; cure
    v_mov_b32 v4, v3
    v_rcp_f32 v3, v0
    v_rcp_f32 v5, v0 ; cure
    v_rcp_f32 v6, v0 ; cure
    v_mov_b32 v4, v3
""")  # fmt: skip
case("a permlane after v_cmpx", "hazard", "gfx1200", """
    v_cmpx_eq_u32 v0, v0
    v_mov_b32 v3, v3 ; cure
    v_permlanex16_b32 v4, v0, 0, 0
""")  # fmt: skip
case("an SGPR is rewritten", "warning", "gfx1201", """
    s_mov_b32 s12, 0
    v_mov_b32 v3, s12
    s_mov_b32 s13, 1
    s_wait_alu 0xfffe ; cure
    v_mov_b32 v3, s13
    v_readfirstlane_b32 s12, v0
    s_wait_alu 0xf1ff ; cure
    v_mov_b32 v3, s12
""")  # fmt: skip
case("MFMA", "hazard", "gfx950", ZEROS + """
    v_mov_b32 v4, 0
    s_nop 0
    s_nop 0 ; cure
    v_mfma_f32_16x16x32_bf16 v[12:15], v[4:7], v[8:11], v[12:15]
    v_mfma_f32_16x16x32_bf16 v[12:15], v[4:7], v[8:11], v[12:15]
    s_nop 6
    s_nop 0 ; cure
    v_mov_b32 v3, v12
""")  # fmt: skip
case("an SGPR from the vector ALU", "hazard", "gfx942", """
    v_readfirstlane_b32 s12, v0
    s_nop 3
    s_nop 0 ; cure
    buffer_load_dword v3, v1, s[8:11], s12 offen
""")  # fmt: skip
case("a wide store's data", "hazard", "gfx950", ZEROS + """
    s_mov_b32 s12, 0
    buffer_store_dwordx4 v[4:7], v2, s[8:11], s12 offen
    s_nop 0 ; cure
    v_mov_b32 v5, 1
""")  # fmt: skip
WMMA = "v_wmma_f32_16x16x32_bf16 v[20:27], v[4:11], v[12:19], v[20:27]\n"
case("s_nop does not count after a WMMA", "hazard", "gfx1250", ZEROS + WMMA + """
    s_nop 15
    v_nop
    v_nop
    v_nop
    v_nop ; cure
    v_mov_b32 v4, 1
""")  # fmt: skip
case("a WMMA ends in time", "hazard", "gfx1250", ZEROS + WMMA + "s_mov_b32 s12, 0\n" * 15 + """
    s_mov_b32 s12, 0 ; cure
    v_mov_b32 v4, 1
""")  # fmt: skip
case("a WMMA with idle lanes", "hazard", "gfx1250", ZEROS + """
    s_mov_b32 exec_lo, 1
    s_mov_b32 exec_lo, -1 ; cure
""" + WMMA)  # fmt: skip
case("MODE and the register mode", "hazard", "gfx1250", """
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
    s_nop 0 ; cure
    s_set_vgpr_msb 0
""")  # fmt: skip

# Bounds.

case("past a buffer", "out_of_bounds", "gfx950", """
    v_mov_b32 v3, 4093
    v_mov_b32 v3, 4092 ; cure
    global_load_dword v4, v3, s[4:5]
""")  # fmt: skip
case("before a buffer", "out_of_bounds", "gfx1250", """
    v_add_nc_u32 v1, 4, v1 ; cure
    global_store_b32 v1, v0, s[4:5] offset:-4
""")  # fmt: skip
case("a descriptor that admits too much", "out_of_bounds", "gfx942", """
    s_mov_b32 s10, 8192
    s_mov_b32 s10, 4096 ; cure
    buffer_load_dwordx4 v[4:7], v2, s[8:11], 0 offen offset:4000
""")  # fmt: skip
case("past the LDS", "out_of_bounds", "gfx950", """
    v_mov_b32 v2, v1 ; cure
    ds_write_b32 v2, v0 offset:3840
""")  # fmt: skip
case("a misaligned transposing read", "out_of_bounds", "gfx950", """
    v_mov_b32 v1, v2 ; cure
    ds_read_b64_tr_b16 v[4:5], v1
""")  # fmt: skip
case("past scratch", "out_of_bounds", "gfx950", """
    s_mov_b32 s12, 16
    s_mov_b32 s12, 12 ; cure
    scratch_store_dword off, v0, s12
""", directives={"private_segment_fixed_size": 16, "enable_private_segment": 1})  # fmt: skip
for name, line in {
    "VGPR": "v_mov_b32 v48, 0",
    "AGPR": "v_accvgpr_write_b32 a16, 0",
    "SGPR": "s_mov_b32 s80, 0",
}.items():
    case(
        f"an undeclared {name}",
        "out_of_bounds",
        "gfx950",
        f"v_accvgpr_write_b32 a15, 0\n s_endpgm {CURE}\n {line}",
    )

# Undefined values.

case("stored", "uninitialised", "gfx950", """
    v_mov_b32 v3, 0 ; cure
    v_add_u32 v4, v3, v0
    global_store_dword v1, v4, s[4:5]
""")  # fmt: skip
case("masked or selected away", "uninitialised", "gfx942", """
    v_cmp_lt_u32 vcc, 9, v0
    v_cndmask_b32 v3, v3, v0, vcc
    v_cndmask_b32 v3, v0, v3, vcc ; cure
    v_lshl_or_b32 v4, v4, 16, v3
    v_and_b32 v4, 0xffff, v4 ; cure
    global_store_dword v1, v4, s[4:5]
""")  # fmt: skip
case("through the LDS into an address", "uninitialised", "gfx1250", """
    ds_store_b32 v1, v1 ; cure
    ds_load_b32 v3, v1
    s_wait_dscnt 0
    buffer_load_b32 v4, v3, s[8:11], null offen
""")  # fmt: skip
case("a branch", "uninitialised", "gfx950", """
    s_mov_b32 s12, 0 ; cure
    s_cmp_eq_u32 s12, 5
    s_cbranch_scc1 next
    next:
""")  # fmt: skip
case("a loop's count", "uninitialised", "gfx950", """
    s_mov_b32 s12, 3 ; cure
    again:
    s_sub_u32 s12, s12, 1
    s_cmp_lg_u32 s12, 0
    s_cbranch_scc1 again
""")  # fmt: skip
case("a descriptor", "uninitialised", "gfx942", """
    s_mov_b64 s[12:13], s[8:9] ; cure
    s_mov_b64 s[14:15], s[10:11] ; cure
    buffer_load_dword v3, v1, s[12:15], 0 offen
""")  # fmt: skip
case("garbage times zero", "uninitialised", "gfx950", ZEROS.replace("v4,", "v3,") + """
    v_mov_b32 v4, 0 ; cure
    s_nop 1
    v_mfma_f32_16x16x32_bf16 v[12:15], v[4:7], v[8:11], 0
    s_nop 7
    global_store_dword v1, v12, s[4:5]
""")  # fmt: skip
case("half a register", "uninitialised", "gfx950", """
    v_cvt_pk_fp8_f32 v3, 1.0, 2.0
    v_cvt_pk_fp8_f32 v3, 1.0, 2.0 op_sel:[0,0,1] ; cure
    s_nop 0
    global_store_dword v1, v3, s[4:5]
""")  # fmt: skip
case("an argument that the launch leaves out", "uninitialised", "gfx950", """
    s_load_dword s12, s[0:1], 8
    s_waitcnt lgkmcnt(0)
    s_mov_b32 s12, 0 ; cure
    buffer_load_dword v3, v1, s[8:11], s12 offen
""")  # fmt: skip

# Deadlocks.

case("a wait without a signal", "deadlock", "gfx1250", """
    s_barrier_signal -1 ; cure
    s_barrier_wait -1 ; cure
""", waves=2)  # fmt: skip
case("a cluster's barrier", "deadlock", "gfx1250", """
    s_barrier_signal -3 ; cure
    s_barrier_wait -3 ; cure
""", grid=[4, 1, 1], cluster=[2, 1, 1])  # fmt: skip
case("a flag that is never raised", "deadlock", "gfx950", HANDOVER.format(produce="""
    global_store_dword v3, v4, s[4:5] sc1 ; cure
""", poll=CDNA_POLL, consume=""), grid=[2, 1, 1])  # fmt: skip
case("an endless loop", "deadlock", "gfx942", """
    s_endpgm ; cure
    forever:
    s_branch forever
""")  # fmt: skip

# Replays after a page fault, which are only warned of.

case("a row of scalar loads", "warning", "gfx942", """
    s_mov_b32 s12, 0
    s_load_dword s13, s[4:5], s12
    s_nop 0 ; cure
    s_load_dword s12, s[4:5], 4
""")  # fmt: skip
case("a row of vector loads", "warning", "gfx950", """
    global_load_dword v3, v1, s[4:5]
    global_load_dword v4, v2, s[4:5]
    s_nop 0 ; cure
    global_load_dword v1, v2, s[4:5]
""")  # fmt: skip
case("an atomic or other banks behind a store", "warning", "gfx1250", """
    global_store_b32 v1, v0, s[4:5]
    s_wait_xcnt 0 ; cure
    global_atomic_add_u32 v1, v0, s[4:5] offset:1024
    global_store_b32 v1, v0, s[4:5] offset:2048
    s_wait_xcnt 0 ; cure
    s_set_vgpr_msb 0
    v_mov_b32 v1, 0
""")  # fmt: skip
case("many rows are replayed", "warning", "gfx1250", """
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
    global_load_b32 v3, v1, s[4:5]
    s_mov_b32 s12, 0
    global_load_b32 v4, v2, s[4:5]
    s_wait_xcnt 1 ; cure
    v_mov_b32 v1, 0
    s_wait_loadcnt 0 ; cure
    v_mov_b32 v2, 0
""")  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_each_cure_is_needed_and_together_they_suffice(cli, tmp_path, name):
    kind, arch, body, options = CASES[name]
    cured = run(cli, tmp_path, arch, body, **options)
    assert cured["findings"] == cured["warnings"] == []
    lines = body.splitlines()
    cures = [number for number, line in enumerate(lines) if line.endswith(CURE)]
    assert cures
    for cure in cures:
        report = run(cli, tmp_path, arch, "\n".join(lines[:cure] + lines[cure + 1 :]), **options)
        found = {"warning"} if report["valid"] and report["warnings"] else kinds(report)
        assert kind in found, f"without line {cure}: {lines[cure]}"


def test_a_finding_names_both_instructions_their_lines_the_waves_and_the_address(cli, tmp_path):
    body = "ds_write_b32 v1, v0\n s_barrier\n v_xor_b32 v3, 256, v1\n ds_read_b32 v4, v3 offset:0"
    (finding,) = run(cli, tmp_path, "gfx950", body, waves=2)["findings"]
    source = (tmp_path / "k.s").read_text().splitlines()
    write, read = finding["instructions"]
    assert (write["text"], read["text"]) == ("ds_write_b32 v1, v0", "ds_read_b32 v4, v3")
    assert all(site["text"] in source[site["line"] - 1] for site in (write, read))
    assert {write["wave"], read["wave"]} == {0, 1}
    assert finding["address"] == 256 * write["wave"]
    assert f"line {read['line']}" in cli("emulate", tmp_path / "launch.json", status=1).stdout


@pytest.mark.parametrize(
    ("arch", "load", "store", "wait"),
    [
        ("gfx950", "buffer_load_dwordx4", "buffer_store_dwordx4", "s_waitcnt vmcnt(0)"),
        ("gfx1100", "buffer_load_b128", "buffer_store_b128", "s_waitcnt vmcnt(0)"),
        ("gfx1250", "buffer_load_b128", "buffer_store_b128", "s_wait_loadcnt 0"),
    ],
)
def test_what_a_descriptor_clips_is_no_finding(cli, tmp_path, arch, load, store, wait):
    body = f"""
        s_mov_b32 s12, 4000
        s_mov_b32 s13, 0
        {load} v[4:7], v2, s[8:11], s12 offen offset:8
        {wait}
        {store} v[4:7], v2, s[8:11], s13 offen
    """
    data = np.arange(1024, dtype=np.uint32)
    report = run(cli, tmp_path, arch, body, data=data)
    assert report["findings"] == []
    np.testing.assert_array_equal(report["output"][:128], np.r_[data[1002:], np.zeros(106)])


@pytest.mark.parametrize(
    ("last_word", "stored"),
    [(0x31004000, 4), (0x21004000, 32), (0x11004000, 32), (0x01004000, 0), (0x30000000, 0)],
)
def test_rdna_descriptors_choose_their_bounds_and_need_a_format(cli, tmp_path, last_word, stored):
    body = f"s_mov_b32 s10, 16\n s_mov_b32 s11, {last_word}\n v_mov_b32 v3, 1\n buffer_store_b32 v3, v1, s[8:11], 0 offen"
    assert run(cli, tmp_path, "gfx1100", body)["output"].sum() == stored


def test_the_example_lacks_a_wait(cli, root):
    (finding,) = cli.json("emulate", root / "examples/emulate/launch.json", status=1)["findings"]
    assert (finding["kind"], [site["line"] for site in finding["instructions"]]) == ("lds_race", [12, 15])


def test_a_full_device_of_waiting_workgroups_is_a_deadlock(cli, tmp_path):
    body = HANDOVER.format(produce="global_store_dword v3, v4, s[4:5] sc1", poll=CDNA_POLL, consume="")
    body = body.replace("s_cmp_eq_u32 s2, 0", "s_cmp_lt_u32 s2, 256")
    assert run(cli, tmp_path, "gfx950", body, grid=[257, 1, 1])["valid"]
    report = run(cli, tmp_path, "gfx950", body, grid=[257, 1, 1], dynamic_lds_bytes=100_000)
    assert kinds(report) == {"deadlock"}
    assert "the device is full" in report["findings"][0]["message"]
