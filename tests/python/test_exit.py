"""A process exits cleanly while its other threads load NVRTC or compile."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from timing import endless_source

PROGRAM = """
import ctypes, os, threading, time, polykern as pk
context = pk.Context(backend="cpu", cache="off")
def work():
    for i in range(10**6):
        try:
            context.buildkernel({source!r} + "__global__ void k(int *x) {{ *x = %d; }}" % i, "k")
        except pk.StateError:
            time.sleep(1)
threading.Thread(target=work, daemon=True).start()
{wait}
{leave}
"""
LOADING = 'while "libnvrtc" not in open("/proc/self/maps").read(): pass\ntime.sleep({})'


@pytest.fixture
def ending_of(run_python):
    def run(wait, leave="", source=""):
        result = run_python("-c", PROGRAM.format(source=source, wait=wait, leave=leave), timeout=60)
        return result.returncode, result.stderr

    return run


@pytest.mark.parametrize("leave", ["", "ctypes.CDLL(None).exit(0)"])
def test_exit_during_a_load_or_a_compile(ending_of, leave):
    # Unguarded, about one normal exit in five crashes once the compiles have begun.
    delays = [0.002, 0.004, 0.007, 0.02, *(ms / 1000 for ms in range(40, 101, 60 if leave else 2))]
    waits = [LOADING.format(delay) for delay in delays]
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda wait: ending_of(wait, leave), waits)) == {(0, "")}


def test_exit_does_not_wait_for_an_endless_compile(ending_of, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    wait = f"os.open({str(gate)!r}, os.O_WRONLY)"
    assert ending_of(wait, source=endless_source(gate) + "\n") == (0, "")
