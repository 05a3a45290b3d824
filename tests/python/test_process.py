"""polykern inside a Python process: imports, the GIL, Ctrl-C, exit and fork."""

import os
import re

import pytest
from locations import ROOT
from timing import INTERRUPT, PAUSE, endless_source

SPIN = PAUSE + "__global__ void spin(unsigned *x, long long ns) { pause(ns); x[0] = 1; }"

# start(seconds) queues a kernel that takes that long, and then writes x[0].
SLOW = f"""
import os, signal, sys, threading, time
import polykern as pk

spin = pk.buildkernel({SPIN!r}, "spin")(1, 1)
x = pk.eval("uint32[1]")
spin(x, 0)
pk.synchronize()

def start(seconds):
    x[0] = 0
    spin(x, int(seconds * 1e9))
"""


@pytest.fixture
def output_of(run_python):
    def run(source, **options):
        result = run_python("-W", "ignore:This process", "-c", source, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


def test_importing_opens_no_context(output_of):
    source = """
import polykern as pk
from polykern import polyglot
assert not hasattr(pk, "__wrapped__")
print("libcuda" in open("/proc/self/maps").read())
try:
    pk.eval("1")
except ValueError as error:
    print("broken" in str(error))
"""
    assert output_of(source, env={"POLYKERN_BACKEND": "broken"}) == "False\nTrue\n"


def test_numpy_is_imported_only_when_needed(output_of):
    source = """
import sys, polykern as pk
x = pk.eval("int[2][2]")
x[0] = [1, 2]
print(x.tolist(), x.shape, "numpy" in sys.modules, x.dtype)
"""
    assert output_of(source) == "[[1, 2], [0, 0]] (2, 2) False int32\n"


@pytest.mark.parametrize("wait", ["x[0]", "pk.synchronize()"])
def test_other_threads_run_during_a_wait(output_of, wait):
    source = f"""
ticks = []
def tick():
    while True:
        time.sleep(0.005)
        ticks.append(1)
threading.Thread(target=tick, daemon=True).start()
start(1)
before = len(ticks)
{wait}
print(len(ticks) - before)
"""
    assert int(output_of(SLOW + source)) >= 5


def test_ctrl_c_from_a_thread_that_runs_during_a_compile_is_raised(output_of, cache_dir):
    source = """
import os, signal, threading, polykern as pk
signal.signal(signal.SIGINT, signal.default_int_handler)
slow = '''
template <int N, int M> __device__ float f(float x) {
    if constexpr (N) return f<N - 1, 2 * M>(x) * f<N - 1, 2 * M + 1>(x + M);
    return x + M;
}
__global__ void k(float *x) { *x = f<8, 1>(*x); }'''
build, built = pk.buildkernel, []
try:
    threading.Timer(0.15, os.kill, [os.getpid(), signal.SIGINT]).start()
    built.append(build(slow, "k"))
except KeyboardInterrupt:
    print(built, build(slow, "k").name)
"""
    assert output_of(source) == "[] k\n"


@pytest.mark.parametrize("closes", [False, True])
def test_ctrl_c_ends_an_endless_compile_even_if_its_handler_closes_the_context(
    output_of, tmp_path, closes
):
    os.mkfifo(tmp_path / "gate")
    source = f"""
import os, signal, threading, polykern as pk
context = pk.Context(cache="off")
def handler(*_):
    if {closes}:
        context.close()
    raise KeyboardInterrupt
def press_ctrl_c():
    os.open("gate", os.O_WRONLY)
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, handler)
threading.Thread(target=press_ctrl_c).start()
try:
    context.buildmodule({endless_source(tmp_path / "gate")!r})
except (KeyboardInterrupt, pk.Error) as error:
    print(repr(error), flush=True)
os._exit(0)  # A normal exit would wait for the compiler.
"""
    assert ("closed" if closes else "KeyboardInterrupt") in output_of(source, cwd=tmp_path)


def test_ctrl_c_ends_a_wait_and_loses_nothing(output_of):
    source = """
start(2)
began = time.perf_counter()
interrupt(lambda: x[0], after=0.05)
interrupted = time.perf_counter()
print(x[0], interrupted - began < time.perf_counter() - interrupted)
"""
    assert output_of(INTERRUPT + SLOW + source) == "interrupted\n1 True\n"


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "sys.exit()",
        "cycle = [x, spin]; cycle.append(cycle)",
        "threading.Thread(target=pk.synchronize, daemon=True).start(); time.sleep(0.02)",
        "threading.Thread(target=x.tolist, daemon=True).start(); time.sleep(0.02)",
        "block = pk.eval('int[9]').mapped(); view = block.__enter__()",
        "class Owner:\n    def __del__(self, x=x): x.free()\nowner = Owner()",
        "def work():\n    while True: spin(x, 1000); x[0]\n"
        "threading.Thread(target=work, daemon=True).start(); time.sleep(0.3)",
        "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(x))",
    ],
)
def test_exit_with_work_in_flight_is_silent(output_of, ending):
    assert output_of(f"{SLOW}\nstart(0.2)\n{ending}") == ""


def test_exit_handler_older_than_the_import_can_read_results(output_of):
    source = f"import atexit; atexit.register(lambda: print(x[0]))\n{SLOW}\nstart(0.1)"
    assert output_of(source) == "1\n"


def test_dead_arrays_are_collected_before_memory_runs_out(output_of):
    source = """
import gc, resource, polykern as pk
pk.eval("int[1]").pointer
gc.disable()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, used + 2**31))
for _ in range(40):
    cycle = [pk.eval("char[200000000]")]
    cycle.append(cycle)
    cycle[0][0] = 1
try:
    pk.eval("char[4000000000]")[0] = 1
except MemoryError as error:
    print(isinstance(error, pk.Error))
"""
    assert output_of(source, env={"POLYKERN_BACKEND": "cpu"}) == "True\n"


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer takes memory of its own")
@pytest.mark.parametrize(("count", "growth"), [(1000, 0), (80, 500_000)])
def test_arrays_dropped_in_cycles_stay_under_two_gigabytes(output_of, count, growth):
    source = f"""
import gc, polykern as pk
def resident_kib(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if field in line)
gc.disable()
pk.eval("int[1]")[0] = 1
before = resident_kib("VmRSS")
for i in range({count}):
    cycle = [pk.DeviceArray("uint8", 64_000_000 + i * {growth})]
    cycle.append(cycle)
    with cycle[0].mapped("w") as view:
        view[::4096] = 1
print(resident_kib("VmHWM") - before)
"""
    assert 64_000 < int(output_of(source)) < 1_500_000


CRASH = """
import atexit, gc, multiprocessing, os, sys, polykern as pk
def crash(context=pk):
    context.buildkernel("__global__ void doomed() { __trap(); }", "doomed")(1, 1)()
    return context
def in_child(target):
    child = multiprocessing.get_context("fork").Process(target=target)
    child.start()
    child.join()
    print(child.exitcode, end="")
"""


@pytest.mark.parametrize(
    ("ending", "status", "output"),
    [
        ("crash(); print('flushed', end='')", 1, "flushed"),
        ("kept = crash(pk.Context()); sys.exit(0)", 1, ""),
        ("crash(pk.Context()); gc.collect(); print('on', end='')", 1, "on"),
        ("crash(); sys.exit(3)", 3, ""),
        ("atexit.register(crash)", 1, ""),
        ("in_child(crash)", 0, "1"),
        ("in_child(lambda: crash() and sys.exit(3))", 0, "3"),
        ("crash(pk.Context()); in_child(int)", 1, "0"),
        ("crash(pk.Context()); os.fork() or sys.exit(); print(os.wait()[1], end='')", 1, "0"),
    ],
)
def test_a_fault_that_nobody_saw_is_printed_and_fails_its_process(
    run_python, ending, status, output
):
    result = run_python("-W", "ignore:This process", "-c", CRASH + ending)
    assert (result.returncode, result.stdout) == (status, output), result.stderr
    assert re.fullmatch(r"polykern: .*doomed.*\n", result.stderr)


def test_a_fault_that_was_caught_leaves_the_exit_silent(output_of):
    source = "try:\n    crash().synchronize()\nexcept pk.FaultError:\n    print('seen')"
    assert output_of(CRASH + source) == "seen\n"


def test_child_forked_before_first_use_works(output_of):
    source = """
import os, polykern as pk
if os.fork() == 0:
    print(pk.eval("int[2]").tolist())
else:
    assert os.wait()[1] == 0
"""
    assert output_of(source) == "[0, 0]\n"


def test_child_is_refused_inherited_values_and_spares_its_parent(output_of):
    source = """
context = pk.Context()
start(0.3)
if os.fork() == 0:
    for use in (lambda: x[0], lambda: spin(x, 1), context.synchronize, lambda: context.eval("1")):
        try:
            use()
        except pk.StateError as error:
            print("fork" in str(error))
else:
    assert os.wait()[1] == 0
    print(x[0])
"""
    assert output_of(SLOW + source).split() == ["True"] * 4 + ["1"]


def test_the_example_runs(run_python):
    result = run_python(ROOT / "examples" / "saxpy.py")
    assert (result.returncode, result.stderr) == (0, "")
    assert "y[-1] = 1999.0" in result.stdout
