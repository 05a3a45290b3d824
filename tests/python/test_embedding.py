"""The library in another's process: many contexts, fork() at the worst moment, dlclose, a kill."""

import os
import select
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from locations import BUILD
from timing import endless_source

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
forks_with_threads = pytest.mark.skipif(
    "LD_PRELOAD" in os.environ, reason="a sanitizer's own locks do not survive such a fork"
)

ADD = "__global__ void add(int *to, const int *from) { to[threadIdx.x] += from[threadIdx.x]; }"


def test_eight_threads_launch_on_shared_arrays_while_contexts_come_and_go():
    with pk.Context() as common:
        total, ones = common.eval("int[64]"), common.array([1] * 64, "int")

        def work(index):
            add = common.buildkernel(ADD, "add")
            for _ in range(3):
                with pk.Context() as own:
                    mine = own.array(ones)
                    own.buildkernel(ADD, "add")(1, 64)(mine, own.array(ones))
                    f = own.buildfunction(f"int f(void) {{ return {index}; }}", "f(): sint32")
                    for _ in range(20):
                        add(1, 64)(total, ones)
                        add(1, 8)(total[8 * index :], ones)
                    assert (mine[63], f()) == (2, index)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
        assert total.tolist() == [9 * 60] * 64


# A thread is held inside `use`, where it opens the pipe `gate`, while the process forks.
FORK = """
import os, signal, threading, polykern as pk
def attempt(use):
    try:
        use(pk.Context(cache="off"))
        print("served", flush=True)
    except pk.Error as error:
        print(error, flush=True)

def kernel(context, head=""):
    context.buildkernel(head + "\\n__global__ void k() {{}}", "k")

def axpy(context):
    x = context.array([1], "float")
    context.BLAS.cublasSaxpy(1, 2, x, 1, x, 1)
    assert x[0] == 3

threading.Thread(target=attempt, args=[lambda context: {held}], daemon=True).start()
with open("gate", "w"):
    if os.fork() == 0:
        signal.alarm(60)
        attempt(lambda context: {in_child})
        os._exit(0)
    os._exit(os.wait()[1] != 0)
"""


@pytest.fixture
def fork_during(run_python, tmp_path):
    def run(held, in_child, **environment):
        os.mkfifo(tmp_path / "gate")
        source = FORK.format(held=held, in_child=in_child)
        result = run_python(
            "-c", source, cwd=tmp_path, env={"POLYKERN_BACKEND": "cpu", **environment}
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@needs_cc
@forks_with_threads
@pytest.mark.parametrize(
    ("library", "use", "outcome"),
    [
        ("libnvrtc.so.13", "kernel(context)", "while another thread was loading NVRTC"),
        ("libopenblas.so.0", "axpy(context)", "served"),  # by the built-in routines
    ],
)
def test_fork_while_a_library_loads_never_hangs(fork_during, tmp_path, library, use, outcome):
    folder = tmp_path / "lib"
    folder.mkdir()
    source = """#include <stdio.h>
        __attribute__((constructor)) static void stay(void) { getc(fopen("gate", "r")); }"""
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / library]
    subprocess.run(command, input=source, text=True, check=True)
    places = {"POLYKERN_CUDA_PATH": str(tmp_path), "LD_LIBRARY_PATH": str(folder)}
    assert outcome in fork_during(use, use, **places)


@forks_with_threads
def test_fork_during_a_compile_refuses_the_child_a_compile(fork_during, tmp_path):
    held = f"kernel(context, {endless_source(tmp_path / 'gate')!r})"
    assert "while another thread was compiling" in fork_during(held, "kernel(context)")


@forks_with_threads
def test_fork_amid_busy_threads_leaves_the_child_a_working_cpu_context(run_python):
    source = """
import os, signal, threading, polykern as pk
def use():
    with pk.Context(backend="cpu", trace="/dev/null") as context:
        f = context.buildfunction("int f(int *x) { return *x; }", "f(x: in pointer sint32): sint32")
        assert f(context.eval("x = int[1]; x[0] = 7; x")) == 7
def keep_busy():
    while True:
        use()
for _ in range(3):
    threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(30):
    if os.fork() == 0:
        signal.alarm(60)
        use()
        os._exit(0)
    assert os.wait()[1] == 0
os._exit(0)
"""
    result = run_python("-c", source)
    assert (result.returncode, "Error" in result.stderr) == (0, False), result.stderr


def test_dlclose_with_work_in_flight_harms_neither_threads_nor_fork_nor_exit(run_python):
    script = f'x = int[1]; k = buildkernel("{ADD}", "add"); for i in 0..999 {{ k(1, 1)(x, x) }}'
    source = f"""
import _ctypes, ctypes, os, threading
def use(script):
    library = ctypes.CDLL({str(BUILD / "lib" / "libpolykern.so")!r})
    context, value = ctypes.c_void_p(), ctypes.create_string_buffer(16)
    assert library.pk_open(None, None, ctypes.byref(context)) == 0
    print(library.pk_eval(context, script, value), flush=True)
    _ctypes.dlclose(library._handle)
thread = threading.Thread(target=use, args=[b"fail(1)"])  # It ends holding a message.
thread.start()
thread.join()
use({script.encode()!r})
if os.fork() == 0:
    os._exit(0)
assert os.wait()[1] == 0
use({script.encode()!r})
"""
    result = run_python("-W", "ignore:This process", "-c", source)
    assert (result.returncode, result.stdout, result.stderr) == (0, "4\n0\n0\n", "")


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), signal.SIGKILL)", "os._exit(0)", ""])
def test_the_compiler_and_its_children_end_with_the_host(run_python, tmp_path, ending):
    alive, started, cc = tmp_path / "alive", tmp_path / "started", tmp_path / "cc"
    os.mkfifo(alive)
    cc.write_text(f"#!/bin/sh\nexec 4>{alive}\nsleep 300 &\necho $$ >&4\n: >{started}\nwait\n")
    cc.chmod(0o700)
    source = f"""
import os, signal, threading, time, polykern as pk
threading.Thread(target=pk.buildkernel, args=[{ADD!r}, "add"], daemon=True).start()
while not os.path.exists({str(started)!r}):
    time.sleep(0.01)
time.sleep(0.1)
{ending}
"""
    settings = {"BACKEND": "cpu", "CPU_COMPILER": "system", "CC": str(cc)}
    with open(os.open(alive, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        run_python("-c", source, env={f"POLYKERN_{k}": v for k, v in settings.items()})
        group = int(pipe.read(100))
        has_ended = select.select([pipe], [], [], 30)[0]
        if not has_ended:
            os.killpg(group, signal.SIGKILL)
        assert has_ended
