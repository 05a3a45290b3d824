"""Ctrl-C stops an endless kernel on the CPU back end."""

import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from timing import INTERRUPT

START = '''
import polykern as pk

module = pk.buildmodule("""extern "C" {
__global__ void count(unsigned *x) { auto n = x[1]; while (n != 1) n = n * n * 2 + 2; x[1] = n; }
__global__ void watch(volatile unsigned *x) { while (x[1] == 0) __nanosleep(100000); }
__global__ void set(unsigned *x) { x[0] = 7; }
__global__ void nap(unsigned *x) { for (int i = 0; i < 3300; i++) __nanosleep(1000000); x[0] = 8; }
}""")
count, watch, set_, nap = (module.kernel(name) for name in ("count", "watch", "set", "nap"))
x = pk.eval("uint32[2]")

def report(wait):
    try:
        wait()
    except pk.FaultError as error:
        print(error)
'''
STOPPED = "was stopped by an interrupt, so its results are incomplete"

# Each script, and what it prints. They mostly sleep, so they run side by side.
SCRIPTS = {
    "the context stays usable": (
        """
        count(1000, 64)(x)
        interrupt(pk.synchronize)
        report(pk.synchronize)
        set_(1, 1)(x)
        print(x[0])
        """,
        f"interrupted\nkernel 'count' {STOPPED}\n7\n",
    ),
    "the rest of the queue is given up": (
        """
        for _ in range(100):
            watch(1, 1)(x)
            set_(1, 1)(x)
        interrupt(lambda: x[0])
        report(pk.synchronize)
        report(lambda: x[0])
        """,
        f"interrupted\nkernel 'watch' {STOPPED}. It was the first of 200 launches to fail\n"
        f"kernel 'set' {STOPPED}. It was the first of 100 launches to fail. These elements depend "
        "on that launch, and cannot be read until they are overwritten\n",
    ),
    "a kernel past the limit stops at once": (
        """
        watch(1, 1)(x)
        interrupt(pk.synchronize, after=3.2)
        began = time.monotonic()
        report(pk.synchronize)
        print(time.monotonic() - began < 2)
        """,
        f"interrupted\nkernel 'watch' {STOPPED}\nTrue\n",
    ),
    "a later launch has no limit": (
        """
        watch(1, 1)(x)
        interrupt(pk.synchronize)
        nap(1, 1)(x)
        report(pk.synchronize)
        print(x[0])
        """,
        f"interrupted\nkernel 'watch' {STOPPED}\n8\n",
    ),
    "closing returns": (
        """
        context = pk.Context()
        source = 'extern "C" __global__ void k() { for (;;) __nanosleep(99999); }'
        context.buildkernel(source, "k")(1, 1)()
        interrupt(context.synchronize)
        report(context.close)
        """,
        f"interrupted\nkernel 'k' {STOPPED}\n",
    ),
    "exit returns": ("watch(1, 1)(x); interrupt(pk.synchronize)", "interrupted\n"),
}


@pytest.mark.parametrize("compiler", ["libtcc", "system"])
def test_an_endless_kernel_is_stopped(run_python, compiler):
    def run(script):
        source = INTERRUPT + START + textwrap.dedent(script)
        options = {"POLYKERN_BACKEND": "cpu", "POLYKERN_CPU_COMPILER": compiler}
        result = run_python("-c", source, env=options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run("")  # This fills the cache. Otherwise each script would compile the same kernels.
    with ThreadPoolExecutor(len(SCRIPTS)) as pool:
        outputs = pool.map(run, (script for script, _ in SCRIPTS.values()))
        printed = dict(zip(SCRIPTS, outputs, strict=True))
    assert printed == {name: expected for name, (_, expected) in SCRIPTS.items()}
