"""Small PTX programs whose results the manual fixes to the bit, on seeded inputs."""

import itertools
import math
import random
import struct
from functools import cache

from hopper.ptx_runner import SHARED_BYTES, Program, TensorMap


def each(pattern, *choices):
    return [pattern.format(*chosen) for chosen in itertools.product(*(words.split() for words in choices))]


def braces(prefix, count, first=0):
    return "{" + ", ".join(f"{prefix}{first + i}" for i in range(count)) + "}"


@cache
def any_words():
    """Integers small and large, and floats of every width, with the values at their edges."""
    draw = random.Random(1)
    singles = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.5,
        448.0,
        464.0,
        57344.0,
        65520.0,
        2.0**31,
        1e-40,
        3.4e38,
        math.inf,
        math.nan,
    ]
    halves = [0, 1, 0x3C00, 0x3F80, 0x7C00, 0x7F80, 0x7FFF, 0x8000, 0xFC00, 0xFF80, 0xFFFF]
    kinds = [
        lambda: draw.randbytes(4),
        lambda: struct.pack("i", draw.randrange(-4, 40)),
        lambda: struct.pack("f", math.copysign(draw.choice(singles), draw.choice([1, -1]))),
        lambda: struct.pack("f", draw.uniform(-4, 4) * 2 ** draw.randrange(-10, 10)),
        lambda: struct.pack("2e", draw.uniform(-4, 4), draw.uniform(-4, 4)),
        lambda: struct.pack("2H", draw.choice(halves), draw.choice(halves)),
    ]
    return b"".join(draw.choice(kinds)() for _ in range(SHARED_BYTES // 4))


@cache
def small_numbers(name):
    """Their sums of products are exact in any order."""
    draw = random.Random(2)
    if name in ("s8", "u8"):
        return draw.randbytes(SHARED_BYTES)
    one, two = {
        "f16": (0x3C00, 0x4000),
        "bf16": (0x3F80, 0x4000),
        "e4m3": (0x38, 0x40),
        "e5m2": (0x3C, 0x40),
    }[name]
    size, sign = (2, 0x8000) if name.endswith("16") else (1, 0x80)
    codes = [code.to_bytes(size, "little") for code in (0, one, two, sign | one, sign | two)]
    return b"".join(draw.choice(codes) for _ in range(SHARED_BYTES // size))


def lanewise(lines):
    """A thread has four inputs in %x, %r and %h, and their low bits in %p. It stores %X, %R, %H and %P."""
    narrowed = "\n".join(
        f"cvt.u32.u64 %r{i}, %x{i}; cvt.u16.u64 %h{i}, %x{i}; and.b32 %R, %r{i}, 1; setp.ne.u32 %p{i}, %R, 0;"
        for i in range(4)
    )
    body = f"""mad.lo.u32 %r4, %block, 128, %thread;
        mad.wide.u32 %x4, %r4, 32, %in; mad.wide.u32 %x5, %r4, 32, %out;
        ld.global.v2.b64 {{%x0, %x1}}, [%x4]; ld.global.v2.b64 {{%x2, %x3}}, [%x4+16];
        {narrowed}
        mov.b64 %X, 0; mov.b32 %R, 0; mov.b16 %H, 0; mov.pred %P, 0;
        {lines};
        st.global.b64 [%x5], %X; st.global.b32 [%x5+8], %R; st.global.b16 [%x5+12], %H;
        selp.b16 %H, 1, 0, %P; st.global.b16 [%x5+14], %H;"""
    return Program(body, any_words(), blocks=8)


HALVES = "f16x2 bf16x2"
LANEWISE = {
    "integers": [
        *each("{}.{}32 %R, %r0, %r1", "add sub min max mul.lo mul.hi shr", "s u"),
        *each("{}.{}64 %X, %x0, %x1", "min mul.lo mul.hi", "s u"),
        *each("{}.s16 %H, %h0, %h1", "add max mul.hi"),
        *each("or.b32 %r1, %r1, 2; {}.{}32 %R, %r0, %r1", "div rem", "s u"),
        *each("mad.{}.{}32 %R, %r0, %r1, %r2", "lo hi", "s u"),
        *each("mad.wide.{}32 %X, %r0, %r1, %x2", "s u"),
        *each("dp4a.{}.{} %R, %r0, %r1, %r2", "s32 u32", "s32 u32"),
        *each("{} %R, %r0", "abs.s32 neg.s32 popc.b32 clz.b32 brev.b32 bfind.u32 bfind.s32 not.b32"),
    ],
    "bits": [
        *each("{} %R, %r0, %r1, %r2", "prmt.b32 bfe.u32 bfe.s32"),
        *each("shf.{}.{}.b32 %R, %r0, %r1, %r2", "l r", "clamp wrap"),
        *each("lop3.b32 %R, %r0, %r1, %r2, {}", "0xEA 0x6A 0x1B"),
        *each("{} %X, %x0, %r1", "shl.b64 shr.s64 shr.u64"),
        "shl.b32 %R, %r0, %r1",
        "bfi.b32 %R, %r0, %r1, %r2, %r3",
        "mov.b64 %X, {%h0, %h1, %h2, %h3}; mov.b32 {_, %H}, %r0",
        "ld.global.s8 %R, [%x4+1]; ld.global.nc.L1::no_allocate.s16 %X, [%x4+2]",
    ],
    "comparisons": [
        *each("setp.{}.{} %P, %r0, %r1", "eq lt ge", "s32 u32 f32"),
        *each("setp.{}.f32 %P, %r0, %r1", "ne neu ltu nan num"),
        "setp.gt.and.s32 %p3|%P, %r0, %r1, !%p2; selp.b32 %R, %r2, %r3, %p3",
    ],
    "floats": [
        *each(
            "{}.f32 %R, %r0, %r1",
            "add sub mul add.ftz add.sat div.rn min max max.NaN min.xorsign.abs copysign",
        ),
        *each("{}.f32 %R, %r0", "rcp.rn sqrt.rn abs neg"),
        "fma.rn.f32 %R, %r0, %r1, %r2",
        *each("{}.{} %R, %r0, %r1", "add sub mul min max max.NaN", HALVES),
        *each("fma.{}.{} %R, %r0, %r1, %r2", "rn rn.relu", HALVES),
        *each("{}.{} %R, %r0", "abs neg", HALVES),
        *each("mul.{} %H, %h0, %h1", "f16 bf16"),
    ],
    "conversions": [
        *each("cvt.{}.{}.f32 %R, %r0, %r1", "rn rz rn.relu rn.satfinite", HALVES),
        *each("cvt.{}.{}.f32 %H, %r0", "rn rz", "f16 bf16"),
        *each("cvt.f32.{} %R, %h0", "f16 bf16"),
        *each("cvt.rn.satfinite.{}.f32 %H, %r0, %r1", "e4m3x2 e5m2x2 relu.e4m3x2"),
        *each("cvt.rn.satfinite.{}.f16x2 %H, %r0", "e4m3x2 e5m2x2"),
        *each("cvt.rn.f16x2.{} %R, %h0", "e4m3x2 e5m2x2"),
        *each("cvt.{}.{}.f32 %R, %r0", "rni rzi rmi rpi", "s32 u32 f32"),
        *each("cvt.{}.f32.{} %R, %r0", "rn rz rp", "s32 u32"),
        *each("cvt.{} %R, %r0", "rni.sat.s8.f32 sat.f32.f32 s32.s8 u32.u8 sat.u8.s32 sat.s16.u32"),
        *each("cvt.{} %H, %h0", "rn.f16.s8 rn.bf16.s16 rn.bf16.f16 rn.f16.bf16"),
        *each("cvt.pack.sat.{}.s32.b32 %R, %r0, %r1, %r2", "s8 u8"),
        "cvt.s64.s32 %X, %r0",
    ],
    "collectives": [
        *each("shfl.sync.{}.b32 %R|%P, %r0, %r1, {}, -1", "idx up down bfly", "31 0 0x181F 0x1800"),
        *each("vote.sync.{}.pred %P, !%p0, -1", "all any uni"),
        "vote.sync.ballot.b32 %r5, %p0, -1; @!%p0 bra $skip; vote.sync.ballot.b32 %R, %p1, %r5; $skip: not.b32 %R, %R",
        "and.b32 %r0, %r0, 7; match.any.sync.b32 %R, %r0, -1",
        "shr.u32 %r0, %thread, 4; min.u32 %r0, %r0, 3; match.all.sync.b32 %R|%P, %r0, -1",
        *each("redux.sync.{} %R, %r0, -1", "add.s32 min.s32 max.u32 xor.b32"),
        "elect.sync %R|%P, -1",
        "movmatrix.sync.aligned.m8n8.trans.b16 %R, %r0",
        "bar.red.popc.u32 %R, 1, %p0; bar.red.or.pred %P, 2, 128, %p1",
    ],
    "atomics": [
        *each("atom.global.{} %R, [%x5+16], %r0", "add.u32 min.s32 max.u32 inc.u32 dec.u32 exch.b32 xor.b32"),
        *each("red.relaxed.gpu.global.add.{} [%x5+16], %r0", "f32 noftz.f16x2 noftz.bf16x2"),
        "selp.b32 %r1, %r2, %r1, %p0; atom.cas.b32 %R, [%x5+16], %r1, %r3",
        "atom.global.add.u64 %X, [%x5+16], %x0",
    ],
}


def in_each_unit(lines):
    """With %r4 as a 16-byte unit of shared memory, %x4 as that of the input and %x5 as that of the output."""
    return f"""{{ mul.lo.u32 %r5, %thread, 16;
        $LOOP: add.u32 %r4, %shared, %r5; mad.wide.u32 %x4, %r5, 1, %in; mad.wide.u32 %x5, %r5, 1, %out;
        {lines};
        add.u32 %r5, %r5, 2048; setp.lt.u32 %p0, %r5, {SHARED_BYTES}; @%p0 bra $LOOP; }}
        """.replace("LOOP", "fill" if "%x4" in lines else "dump")


FOUR = braces("%r", 4)
FILL = (
    in_each_unit(f"ld.global.v4.b32 {FOUR}, [%x4]; st.shared.v4.b32 [%r4], {FOUR}")
    + "fence.proxy.async; bar.sync 0;"
)
DUMP = "bar.sync 0;" + in_each_unit(f"ld.shared.v4.b32 {FOUR}, [%r4]; st.global.v4.b32 [%x5], {FOUR}")
LOAD_FRAGMENT = f"mad.wide.u32 %x4, %thread, 16, %in; ld.global.v4.b32 {FOUR}, [%x4];"


def store_results(count):
    stores = "".join(f"st.global.b32 [%x5+{4 * i}], %d{i};" for i in range(count))
    return f"mad.wide.u32 %x5, %thread, 128, %out; {stores}"


def wgmma(a, b, swizzle, a_in_registers, transposed):
    """Two products of 24 columns. The strides are unusual, so that each field of a descriptor shows."""
    is_integer, is_wide = a in ("s8", "u8"), a.endswith("16")
    descriptor = swizzle << 62 | (2048 >> 4) << 32 | (1024 >> 4) << 16
    flags = "" if is_integer else ", 1, -1"
    flags += f", {transposed}" * (2 - a_in_registers) * is_wide
    opcode = f"wgmma.mma_async.sync.aligned.m64n24k{16 if is_wide else 32}.{'s32' if is_integer else 'f32'}.{a}.{b}"
    product = f"{opcode} {braces('%d', 12)}, {FOUR if a_in_registers else '%x0'}"
    body = f"""{FILL} {LOAD_FRAGMENT}
        shr.u32 %r4, %shared, 4; cvt.u64.u32 %x0, %r4; or.b64 %x0, %x0, {descriptor:#x};
        add.u64 %x1, %x0, 1024; add.u64 %x2, %x0, {1088 + 2 * (swizzle in (1, 2) and not transposed)};
        wgmma.fence.sync.aligned;
        {product}, %x1, 0{flags};
        {product}, %x2, 1{flags.replace("-1", "1")};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        {store_results(12)}"""
    return Program(body, small_numbers(a))


def mma(name, depth):
    total = "s32" if name == "s8" else "f32"
    a, b = (braces("%r", 2, 2), "{%r1}") if depth == 8 else (FOUR, "{%r3, %r0}")
    sums = braces("%d", 4)
    body = f"""{LOAD_FRAGMENT} mov.b32 %r4, 0x40000000;
        mma.sync.aligned.m16n8k{depth}.row.col.{total}.{name}.{name}.{total} {sums}, {a}, {b}, {{%r4, %r4, %r4, %r4}};
        {store_results(4)}"""
    return Program(body, small_numbers(name))


def move_matrices(name, count, transposed):
    opcode = f"{name}.sync.aligned.m8n8.x{count}{transposed}.shared.b16"
    start = f"{FILL} {LOAD_FRAGMENT} mad.lo.u32 %r4, %thread, 48, %shared;"
    if name == "ldmatrix":
        return Program(f"{start} {opcode} {braces('%d', count)}, [%r4]; {store_results(count)}", any_words())
    return Program(f"{start} {opcode} [%r4], {braces('%r', count)}; {DUMP}", any_words())


def with_mbarrier(arrivals, lines, sync="bar.sync 0"):
    """Runs `lines` with an mbarrier at %r7, waits for it, and stores all of shared memory."""
    return f""".shared .align 8 .b64 signal; mov.b32 %r7, signal; setp.eq.u32 %p1, %thread, 0;
        @%p1 mbarrier.init.shared.b64 [%r7], {arrivals};
        {FILL} {sync};
        {lines};
        $wait: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p2, [%r7], 0; @!%p2 bra $wait;
        {sync};
        {DUMP}"""


def expect(count):
    return f"@%p1 mbarrier.arrive.expect_tx.shared.b64 _, [%r7], {count};"


SIGNALLED = "shared::cluster.global.mbarrier::complete_tx::bytes"
ELEMENT_BYTES = {0: 1, 1: 2, 2: 4, 7: 4, 9: 2}


def coordinates(first):
    moves = "".join(f"mov.b32 %d{i}, {value};" for i, value in enumerate(first))
    return moves, f"[%map, {braces('%d', len(first))}]"


def tensor_load(first, tensor_map):
    moves, box = coordinates(first)
    count = math.prod(tensor_map.box) * ELEMENT_BYTES[tensor_map.element]
    copy = f"@%p1 cp.async.bulk.tensor.{len(first)}d.{SIGNALLED} [%shared+384], {box}, [%r7]"
    return Program(with_mbarrier(1, f"{moves} {expect(count)} {copy}"), any_words(), tensor_map=tensor_map)


def bulk_store(line, data, tensor_map=None):
    body = f"""{FILL} setp.eq.u32 %p1, %thread, 0; {line};
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    return Program(body, data, tensor_map=tensor_map)


def tensor_store(first, tensor_map, reduces=False):
    moves, box = coordinates(first)
    opcode = f"cp{'.reduce' * reduces}.async.bulk.tensor.{len(first)}d.global.shared::cta{'.add' * reduces}.bulk_group"
    tensor_map.of_output = True
    return bulk_store(f"{moves} @%p1 {opcode} {box}, [%shared+1024]", small_numbers("bf16"), tensor_map)


def copies():
    places = (
        "mad.lo.u32 %r4, %thread, 32, %shared; mad.wide.u32 %x4, %thread, 48, %in; rem.u32 %r5, %thread, 17;"
    )
    small = f"""{places} setp.lt.u32 %p3, %r5, 8;
        cp.async.cg.shared.global.L2::128B [%r4], [%x4], 16, %r5;
        cp.async.ca.shared.global [%r4+16], [%x4+24], 8, %p3;
        cp.async.ca.shared.global [%r4+28], [%x4+36], 4;"""
    yield (
        "cp.async group",
        Program(f"{FILL} {small} cp.async.commit_group; cp.async.wait_group 0; {DUMP}", any_words()),
    )
    for name, arrivals, lines in (
        ("cp.async noinc", 128, f"{small} cp.async.mbarrier.arrive.noinc.shared.b64 [%r7]"),
        (
            "cp.async inc",
            128,
            f"{small} cp.async.mbarrier.arrive.shared.b64 [%r7]; mbarrier.arrive.shared.b64 _, [%r7]",
        ),
        (
            "bulk load",
            1,
            f"{expect(400)} @%p1 cp.async.bulk.{SIGNALLED} [%shared+16], [%in+4096], 400, [%r7]",
        ),
    ):
        yield name, Program(with_mbarrier(arrivals, lines), any_words())
    between = f"""xor.b32 %r4, %block, 1; mapa.shared::cluster.u32 %r5, %shared, %r4;
        mapa.shared::cluster.u32 %r6, %r7, %r4; {expect(400)}
        @%p1 cp.async.bulk.{SIGNALLED.replace("global", "shared::cta")} [%r5+16], [%shared+4096], 400, [%r6]"""
    body = with_mbarrier(1, between, "barrier.cluster.arrive; barrier.cluster.wait")
    yield "bulk between blocks", Program(body, any_words(), blocks=2, cluster=2)
    for opcode in each("cp.{}", "async.bulk.global.shared::cta.bulk_group") + each(
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.{}", "add.f32 add.noftz.bf16 max.s32"
    ):
        yield opcode, bulk_store(f"@%p1 {opcode} [%out+32], [%shared+4096], 400", small_numbers("bf16"))


def tensor_copies():
    for swizzle, width in ((0, 24), (1, 16), (2, 32), (3, 64), (3, 32), (2, 8)):
        for first in ((8, 3), (-8, -2), (88, 40)):
            yield (
                f"load {swizzle} {width} {first}",
                tensor_load(first, TensorMap(1, (99, 50), (208,), (width, 20), swizzle)),
            )
        yield (
            f"store {swizzle} {width}",
            tensor_store((88, 40), TensorMap(1, (96, 50), (208,), (width, 20), swizzle)),
        )
    yield "load 1d", tensor_load((4,), TensorMap(2, (30,), (), (32,)))
    yield (
        "load 5d",
        tensor_load(
            (16, 1, -1, 0, 1), TensorMap(0, (40, 3, 4, 2, 2), (48, 160, 800, 3200), (32, 3, 2, 2, 2), 1)
        ),
    )
    yield "store ragged", tensor_store((88, 40), TensorMap(1, (99, 50), (256,), (64, 20), 3))
    for element in (7, 9):
        yield (
            f"add {element}",
            tensor_store((8, 40), TensorMap(element, (32, 50), (208,), (32, 20), 3), reduces=True),
        )


def products():
    for swizzle, in_registers, transposed in itertools.product(range(4), (0, 1), (0, 1)):
        yield (
            f"bf16 {swizzle} {in_registers} {transposed}",
            wgmma("bf16", "bf16", swizzle, in_registers, transposed),
        )
    for (a, b), in_registers in itertools.product(
        (("f16", "f16"), ("e4m3", "e4m3"), ("e5m2", "e4m3"), ("s8", "s8"), ("u8", "u8")), (0, 1)
    ):
        yield f"{a} {b} {in_registers}", wgmma(a, b, 2 - in_registers, in_registers, 0)
    for name, depth in (("f16", 8), ("f16", 16), ("bf16", 16), ("s8", 32)):
        yield f"mma {name} {depth}", mma(name, depth)
    for form in itertools.product(("ldmatrix", "stmatrix"), (1, 2, 4), ("", ".trans")):
        yield "{}.x{}{}".format(*form), move_matrices(*form)


GROUPS = [*LANEWISE, "copies", "tensor_copies", "products"]


def programs(group):
    """By name."""
    if group in LANEWISE:
        return {lines: lanewise(lines) for lines in LANEWISE[group]}
    return dict({"copies": copies, "tensor_copies": tensor_copies, "products": products}[group]())
