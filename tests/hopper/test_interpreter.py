"""The stand-in driver's PTX interpreter, against a GPU and on faulty programs.

ptx_checksums.json has what a Hopper GPU computes. After changing a program, run `python -m hopper.test_interpreter` on one.
"""

import ctypes
import json
import zlib
from pathlib import Path

import pytest
from hopper import ptx_programs, stand_in
from hopper.ptx_programs import GROUPS, programs, with_mbarrier
from hopper.ptx_runner import DriverError, Program, TensorMap, run

RECORDED = Path(__file__).with_name("ptx_checksums.json")


def checksums(driver, group):
    return {name: zlib.crc32(run(driver, program)) for name, program in programs(group).items()}


@pytest.mark.parametrize("group", GROUPS)
def test_results_are_those_recorded_on_a_gpu(device, group):
    driver = stand_in.driver() if device == "cpu" else ctypes.CDLL("libcuda.so.1")
    assert checksums(driver, group) == json.loads(RECORDED.read_text())[group]


@pytest.fixture
def driver(torch):
    return stand_in.driver()


CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait"
FAULTY = {
    r"line 18: .* does not know frobnicate": Program("\nfrobnicate.b32 %R, %r0;"),
    r"does not know add.rz.f32: it has no .rz": Program("add.rz.f32 %R, %r0, %r1;"),
    r"does not know %pm0": Program("mov.b32 %R, %pm0;"),
    r"misaligned: it must be a multiple of 8": Program("ld.global.b64 %X, [%in+4];"),
    r"4 bytes at 1024 are outside an allocation": Program("st.global.b32 [%out+1024], 0;"),
    r"4 bytes at -4 are outside an allocation": Program("ld.global.b32 %R, [%in+-4];"),
    r"is not mapped": Program("ld.global.b8 %R, [%X];"),
    r"outside the block's 32768 bytes": Program("st.shared.b32 [%shared+32768], 0;"),
    r"(?s)deadlock.*warp 3, lanes 0xffffffff: PTX line 17 \(bar.sync 1, 160": Program("bar.sync 1, 160;"),
    r"(?s)deadlock.*lacks 2 of 2 arrivals": Program(with_mbarrier(2, ""), ptx_programs.any_words()),
    r"taken only by lanes 0x1 ": Program("setp.eq.u32 %P, %thread, 0; @%P bra.uni $end; $end:"),
    r"a copy into shared memory at 0 is in flight": Program(
        "setp.eq.u32 %P, %thread, 0; @%P cp.async.cg.shared.global [%shared], [%in], 16; cp.async.commit_group;"
        "cp.async.wait_group 1; bar.sync 0; ld.shared.b32 %R, [%shared];"
    ),
    r"rank 1 has already exited": Program(
        f"""setp.eq.u32 %P, %block, 1; @%P ret; {CLUSTER_SYNC};
        mapa.shared::cluster.u32 %R, %shared, 1; st.shared::cluster.b32 [%R], 0;""",
        blocks=2,
        cluster=2,
    ),
    r"the box is misaligned": ptx_programs.tensor_load((3, 3), TensorMap(1, (99, 50), (208,), (64, 20), 3)),
    r"a stride is a multiple of 16": Program("", tensor_map=TensorMap(1, (8, 8), (24,), (8, 8))),
    r"a line of the box fits the swizzle": Program("", tensor_map=TensorMap(1, (64, 8), (128,), (64, 8), 2)),
}


@pytest.mark.parametrize("words", FAULTY)
def test_a_fault_is_named(driver, words):
    with pytest.raises(DriverError, match=words):
        run(driver, FAULTY[words])


def test_registers_and_shared_memory_start_as_nan(torch, driver):
    output = run(driver, Program("ld.shared.b32 %r1, [%shared]; st.global.v2.b32 [%out], {%r0, %r1};"))
    assert torch.frombuffer(bytearray(output[:8]), dtype=torch.float32).isnan().all()


def counting(blocks):
    """Each block takes a number, and waits until all have."""
    body = f"""setp.ne.u32 %P, %thread, 0; @%P ret;
        atom.global.add.u32 %R, [%out], 1; mad.wide.u32 %X, %block, 4, %out; st.global.b32 [%X+4], %R;
        $wait: ld.acquire.gpu.global.b32 %R, [%out]; setp.lt.u32 %P, %R, {blocks}; @%P bra $wait;"""
    return Program(body, bytes(4096), blocks)


def test_blocks_may_wait_for_each_other_only_if_all_are_resident(driver, monkeypatch):
    monkeypatch.setattr(stand_in.State.in_dll(driver, "stand_in"), "mps_sms", 2)
    resident = 12  # by their shared memory
    assert sorted(memoryview(run(driver, counting(resident))).cast("I")[1:][:resident]) == list(
        range(resident)
    )
    with pytest.raises(DriverError, match="deadlock"):
        run(driver, counting(resident + 1))


def test_the_seed_decides_the_order(driver):
    def order(seed):
        stand_in.State.in_dll(driver, "stand_in").seed = seed
        return run(driver, counting(8))

    assert order(1) == order(1)
    assert len({order(seed) for seed in range(8)}) > 1


if __name__ == "__main__":
    real = ctypes.CDLL("libcuda.so.1")
    RECORDED.write_text(json.dumps({group: checksums(real, group) for group in GROUPS}, indent=1) + "\n")
