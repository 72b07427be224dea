"""The package in a process that exits, forks, is interrupted or has its own floating-point environment."""

import os
import platform

import pytest
from configs import write_config

# The script's `call()` takes minutes unless it is stopped. `out` and the folder `out` are what it would change.
LONG_CALLS = {
    "matmul": "heddle.matmul(big, big, out=out)",
    "check": "heddle.check('one.yaml', sizes=[(2048, 2048, 65536)], tiles=1000, output='out')",
    "generate": "heddle.generate('many.yaml', 'out')",
    "search": "heddle.generate('search.yaml', 'out')",
    "tune": "heddle.tune('many.yaml', 'out', estimate=True, size=[(n, 512, 4096) for n in range(512, 9000, 8)])",
}


@pytest.fixture
def long_call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_config(tmp_path, "one.yaml")
    write_config(
        tmp_path,
        "many.yaml",
        WorkGroupMapping=list(range(1, 200)),
        StaggerU=[0, 4, 8, 16],
        DepthU=[64, 128],
        NonTemporalA=list(range(8)),
    )
    write_config(
        tmp_path,
        "search.yaml",
        UseCustomMainLoopSchedule=[1],
        DepthU=[64, 128, 256],
        NonTemporalA=list(range(8)),
    )
    return lambda name: (
        f"""
        import os, signal, sys, threading, time, heddle, numpy as np
        big, out = np.ones((2048, 2048), np.float16), np.zeros((2048, 2048), np.float16)
        heddle.matmul(big[:8, :8], big[:8, :8])
        def call():
            {LONG_CALLS[name]}
        def wait_until_well_under_way(start=time.process_time()):
            while time.process_time() < start + 0.5:
                time.sleep(0.01)
    """
    )


def written(folder):
    """But for the folder of finished sizes, which lets `tune` resume."""
    return sorted({*folder.glob("out/[!.]*.*"), *folder.rglob(".heddle-??????")})


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_call_and_changes_nothing(python, long_call, tmp_path, name):
    """Processor time is measured, since a busy machine stretches the time on the clock."""
    script = """
        def interrupt():
            global sent
            wait_until_well_under_way()
            sent = time.process_time()
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            call()
        except KeyboardInterrupt:
            print((time.process_time() - sent) / os.cpu_count())
        assert not out.any()
        assert heddle.matmul(big[:8, :8], big[:8, :8]).sum() == 512
    """
    assert float(python(long_call(name) + script)) < (2 if "HEDDLE_SANITIZED" in os.environ else 0.2)
    assert not written(tmp_path)


def test_a_signal_handler_that_does_not_raise_runs_and_the_call_goes_on(python):
    script = """
        import signal, heddle, numpy as np
        x = np.ones((384, 384), np.float16)
        heddle.matmul(x[:8, :8], x[:8, :8])
        sums = []
        def handler(*_):
            sums.append(heddle.matmul(x[:8, :8], x[:8, :8]).sum())
            signal.setitimer(signal.ITIMER_REAL, 0.02 * (len(sums) < 3))
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        product = heddle.matmul(x, x)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print((product == 384).all(), set(map(int, sums)))
    """
    assert python(script) == "True {512}"


@pytest.mark.parametrize("name", ["matmul", "generate"])
def test_python_exits_with_a_daemon_thread_in_a_call(python, long_call, tmp_path, name):
    script = """
        threading.Thread(target=call, daemon=True).start()
        wait_until_well_under_way()
    """
    python(long_call(name) + script)
    assert not written(tmp_path)


def test_python_exits_while_daemon_threads_return_from_calls(python):
    script = """
        import threading, time, heddle, numpy as np
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)  # runs when Python is ending, and lets the threads ask for the GIL
        def repeat(call, started):
            while True:
                call()
                started.set()
        x = np.ones((8, 8), np.float16)
        for call in (lambda: heddle.matmul(x, x), lambda: heddle.select(64, 64, 64)):
            started = threading.Event()
            threading.Thread(target=repeat, args=(call, started), daemon=True).start()
            started.wait()
        time.slow = Slow()
        print("ending")
    """
    assert python(script) == "ending"


@pytest.mark.parametrize("moment", ["import", "emulation"])
def test_a_child_forked_during_another_threads_first_matmul_works(python, moment):
    script = f"""
        import os, signal, sys, threading, time, heddle, numpy as np
        x, reached = np.ones((512, 512), np.float16), threading.Event()
        def hold_up(frame, event, called):
            if event == "call" and frame.f_globals["__name__"] == "heddle._numpy" and {moment == "import"}:
                sys.setprofile(None)
                reached.set()
                time.sleep(0.2)
        def first():
            sys.setprofile(hold_up)
            results.append(heddle.matmul(x, x))
        results, threads = [], len(os.listdir("/proc/self/task"))
        thread = threading.Thread(target=first)
        thread.start()
        while not reached.wait(0.001) and len(os.listdir("/proc/self/task")) < threads + 2 and not results:
            pass  # until the emulator has started a thread of its own
        if os.fork() == 0:
            signal.alarm(20)
            os._exit(int(heddle.matmul(x[:64], x[:, :64]).max() != 512))
        status = os.wait()[1]
        thread.join()
        print(status, (results[0] == 512).all())
    """
    if "HEDDLE_SANITIZED" in os.environ:
        pytest.skip("a sanitizer's own locks do not survive a fork")
    assert python(script) == "0 True"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets x86's control register")
def test_the_floating_point_environment_changes_no_result(python, tmp_path):
    script = f"""
        import ctypes, heddle, numpy as np
        libm = ctypes.CDLL("libm.so.6")
        random = np.random.default_rng(0)
        a, b = random.normal(size=(2, 24, 24)).astype(np.float32)
        a[0] *= 1e-40
        bias, scale = random.normal(size=24) * 1e-40, random.normal(size=(1, 24))
        def results():
            return [
                heddle.matmul(a, b, alpha=0.1, bias=bias, scale_b=scale).tobytes(),
                heddle.matmul(a, b, alpha=0.1, scale_a=0.7, scale_b=1 / 3, activation="gelu").tobytes(),
                heddle.why(300, 500, 700, "bf16", "gfx942"),
                heddle.check({str(write_config(tmp_path))!r}, alpha=0.3),
            ]
        def modes():
            state = (ctypes.c_uint32 * 2)()
            libm.fegetmode(state)
            return state
        usual = modes()
        odd = modes()
        odd[0] |= 0x400  # x87: round down
        odd[1] = (odd[1] | 0x8040 | 0x2000) & ~0x600  # SSE: flush, round down, trap x / 0 and overflow
        libm.fesetmode(odd)
        first = results()
        assert modes()[1] >> 6 == odd[1] >> 6
        libm.fesetmode(usual)
        print(first == results())
    """
    assert python(script) == "True"
