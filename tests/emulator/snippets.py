"""Wraps a few lines of assembly into a kernel and launches it."""

import json
import textwrap

import numpy as np

TARGETS = ("gfx942", "gfx950", "gfx1250")

# Every kernel starts with its buffer's address in s[4:5], a descriptor of it in s[8:11], the workgroup's
# number in s2, the thread's in v0, and four and sixteen times that in v1 and v2.
CDNA_START = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_mov_b64 s[8:9], s[4:5]
    s_mov_b32 s10, {size}
    s_mov_b32 s11, 0x20000
"""
GFX1250_START = """
    s_load_b64 s[4:5], s[0:1], 0
    s_wait_kmcnt 0
    s_mov_b32 s2, ttmp9
    s_mov_b32 s8, s4
    s_or_b32 s9, s5, ({size} << 25) & 0xffffffff
    s_mov_b32 s10, {size} >> 7
    s_mov_b32 s11, 0
"""
RDNA_START = """
    s_load_b64 s[4:5], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    s_mov_b64 s[8:9], s[4:5]
    s_mov_b32 s10, {size}
    s_mov_b32 s11, 0x31004000
"""
STARTS = {
    "gfx9": CDNA_START,
    "gfx11": RDNA_START,
    "gfx120": RDNA_START + "    s_mov_b32 s2, ttmp9\n",
    "gfx125": GFX1250_START,
}
KERNEL = """.amdgcn_target "amdgcn-amd-amdhsa--{arch}"
.text
.globl k
.p2align 8
.type k,@function
k:{start}    v_lshlrev_b32 v1, 2, v0
    v_lshlrev_b32 v2, 4, v0
{body}
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
{descriptor}
.end_amdhsa_kernel
"""


def lanes_of(arch):
    return 64 if arch.startswith("gfx9") else 32


def assembly(arch, body, size=4096, **directives):
    descriptor = {
        "user_sgpr_kernarg_segment_ptr": 1,
        "kernarg_size": 8,
        "group_segment_fixed_size": 4096,
        "next_free_vgpr": 64,
        "next_free_sgpr": 48,
        "float_denorm_mode_32": 3,
        **({"wavefront_size32": 1} if lanes_of(arch) == 32 else {"accum_offset": 48}),
        **directives,
    }
    return KERNEL.format(
        arch=arch,
        start=next(text for family, text in STARTS.items() if arch.startswith(family)).format(size=size),
        body=textwrap.dedent(body).strip("\n"),
        descriptor="\n".join(f".amdhsa_{name} {value}" for name, value in descriptor.items()),
    )


def write_launch(folder, arch, body, data=None, waves=1, directives=None, **launch):
    """The launch file. `data` is the buffer, which is saved as out.bin afterwards."""
    data = np.zeros(1024, np.uint32) if data is None else data
    (folder / "k.s").write_text(assembly(arch, body, data.nbytes, **(directives or {})))
    data.tofile(folder / "in.bin")
    fields = {
        "code": "k.s",
        "kernel": "k",
        "grid": [1, 1, 1],
        "block": [waves * lanes_of(arch), 1, 1],
        "buffers": {"data": {"read": "in.bin", "write": "out.bin"}},
        "arguments": [{"buffer": "data"}],
    }
    (folder / "launch.json").write_text(json.dumps(fields | launch))
    return folder / "launch.json"


def run(cli, folder, arch, body, **options):
    """The report, with the buffer's final words as `output`."""
    done = cli("emulate", write_launch(folder, arch, body, **options), "--json", status=None)
    report = json.loads(done.stdout)
    assert "error" not in report, report["message"]
    assert done.returncode == (0 if report["valid"] else 1)
    return report | {"output": np.fromfile(folder / "out.bin", np.uint32)}


def kinds(report):
    return {finding["kind"] for finding in report["findings"]}
