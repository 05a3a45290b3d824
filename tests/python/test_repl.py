"""The REPL, through a real pseudo-terminal and through a pipe."""

import json
import os
import re
import select
import signal
import subprocess
import termios
import time

import pytest
from command import run_command
from locations import COMMAND

ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\r")
COLOUR = re.compile(rb"\x1b\[[0-9;]+m")
CTRL_C, CTRL_D, UP = "\3", "\4", "\x1b[A"


class Terminal:
    def __init__(self, env, edits):
        self.master, slave = os.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", COMMAND],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={name: value for name, value in env.items() if value is not None},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )
        os.close(slave)
        self.raw, self.used = b"", 0
        self.edits = env["TERM"] != "dumb" and edits

    def expect(self, pattern):
        deadline = time.monotonic() + 30
        while True:
            unread = ESCAPES.sub("", self.raw.decode(errors="ignore"))[self.used :]
            if found := re.search(pattern, unread, re.DOTALL):
                self.used += found.end()
                break
            assert select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0], (
                unread
            )
            self.raw += os.read(self.master, 65536)
        # The prompt is drawn just before the terminal leaves line mode.
        while self.edits and pattern.endswith("pk> ") and self.is_in_line_mode():
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def is_in_line_mode(self):
        return termios.tcgetattr(self.master)[3] & termios.ICANON

    def type(self, keys, then=None):
        os.write(self.master, keys.encode())
        if then:
            self.expect(then)

    def ask(self, keys, answer=""):
        self.type(keys + "\n", f"\n{re.escape(answer)}\n?pk> ")

    def leave(self):
        self.type(CTRL_D)
        return self.process.wait(30)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(edits=True, **changes):
        usual = {"TERM": "xterm", "NO_COLOR": None, "LC_ALL": "C", "POLYKERN_BACKEND": "cpu"}
        places = {"HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path / "state")}
        started.append(Terminal({**os.environ, **usual, **places, **changes}, edits))
        started[-1].expect("pk> ")
        return started[-1]

    yield start
    for terminal in started:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.master)


def piped(text, **options):
    done = run_command("repl", input=text, **options)
    return done.returncode, done.stdout, done.stderr


def test_tab_completes_names_members_and_commands(start):
    terminal = start()
    terminal.ask("samples = int[3]")
    terminal.type("samp\t", "samples")
    terminal.type(".leng\t", "length")
    terminal.ask(" + 1", "4")
    terminal.type("samples.cumsu\t", "cumsum")
    terminal.type("().length + linalg.matrix_ran\t", "matrix_rank")
    terminal.type(CTRL_C, "\npk> ")
    terminal.type("nn.log_so\t", "log_softmax")
    terminal.type(CTRL_C, "\npk> ")
    terminal.type("TOOLS::vari\t", "variables")
    terminal.ask("()", '["args", "samples"]')
    terminal.type("build\t", r"buildfunction +buildkernel +buildmodule.*pk> build")
    terminal.type(CTRL_C, "\npk> ")
    terminal.type(":va\t", "vars")
    terminal.ask("", "args         list\nsamples      int32[3]")
    assert terminal.leave() == 0


def test_history_outlasts_a_killed_session_and_is_private(start, tmp_path):
    terminal = start()
    terminal.ask('str("é日 ", 6 * 7)', '"é日 42"')
    terminal.process.kill()
    (file,) = (tmp_path / "state" / "polykern").iterdir()
    file.write_bytes(b"1\n" * 5000 + file.read_bytes())
    start().ask(UP, '"é日 42"')
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert file.read_bytes().count(b"\n") == 1001


PASTE = """\
#include <stdint.h>
#define TWICE(x) \\
\t((x) + (x))

/* A helper; {
   it's short. */
template <typename T, int N = 1>
__device__ T bump(T x) { return TWICE(x) + N; } // }
struct Pair { int a, b; };
__device__ int calls[] = {0};

__global__ void __launch_bounds__(64)
fill(int32_t *x)
{
\tx[threadIdx.x] =\tbump<int>(Pair{(int)threadIdx.x, '}'}.a);
\tatomicAdd(calls, 1);
}
template <class T>
__global__ void scale(T *x, T a) { x[threadIdx.x] *= a; }
extern "C" __global__ void count(int *x) { *x = calls[0]; }
"""


def test_pasting_defines_kernels_and_pasting_again_replaces_them(start):
    terminal = start()
    terminal.type(PASTE, "defined count.*pk> ")
    terminal.ask("x = int[3]; fill<<<1, 3>>>(x); scale<int><<<1, 3>>>(x, 10); x[2]", "50")
    terminal.ask("count<<<1, 1>>>(x); x[0]", "3")
    terminal.type(PASTE.replace("+ N", "- N"), "defined count.*pk> ")
    terminal.type("__global__ void fill(int *x) { oops; }\n", "error:.*oops.*pk> ")
    terminal.ask("fill<<<1, 3>>>(x); x[2]", "3")
    assert terminal.leave() == 0


def test_ctrl_c_ends_a_loop_or_an_entry_and_keeps_the_variables(start):
    terminal = start()
    terminal.type("n = 0; while true {\n", r"\.\.\. ")
    terminal.type("n = n + 1; if n == 9 { print(n * n) } }\n", "81\n")
    terminal.type(CTRL_C, "interrupted.*pk> ")
    terminal.type("n = [1,\n", r"\.\.\. ")
    terminal.type(CTRL_C, "pk> ")
    terminal.ask("n >= 9", "true")
    terminal.type("1 / 0\n", "division by zero.*pk> ")
    assert terminal.leave() == 0


def test_ctrl_c_gives_up_on_an_endless_kernel(start):
    terminal = start()
    terminal.type(
        "__global__ void spin(volatile int *x) { while (!x[0]) x[1] = 1; }\n", "defined spin\npk> "
    )
    terminal.type("x = int[2]; spin<<<1, 1>>>(x); print(6 * 7); x[1]\n", "42\n")
    terminal.type(CTRL_C, "interrupted.*pk> ")
    terminal.ask("len(x)", "2")
    terminal.type(CTRL_D, "waiting for kernels")
    terminal.type(CTRL_C)
    assert terminal.process.wait(30) == 130


@pytest.mark.parametrize(
    ("env", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_is_only_for_terminals_that_want_it(start, env, has_colour):
    terminal = start(**env)
    terminal.type("show(float[2][2]); absent\n", "unknown name.*pk> ")
    assert bool(COLOUR.search(terminal.raw)) == (b"38;5;" in terminal.raw) == has_colour
    assert terminal.leave() == 0


def test_without_libedit_lines_are_read_plainly(start, tmp_path):
    for name in ["libedit.so.2", "libedit.so.0"]:
        (tmp_path / name).touch()
    paths = [str(tmp_path), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    terminal = start(edits=False, LD_LIBRARY_PATH=":".join(paths))
    assert b"install libedit" in terminal.raw
    terminal.type("[1,\n", r"\.\.\. ")
    terminal.type(CTRL_C, "pk> ")
    terminal.ask("6 * 7", "42")
    assert terminal.leave() == 0


def test_a_new_helper_reaches_old_kernels_and_overloads_stay():
    status, printed, errors = piped("""
__device__ int f(int a) { return 1; }
__device__ int f(float a) { return 10; }
__global__ void k(int *x) { *x = f(0) + f(0.f); }
x = int[1]; k<<<1, 1>>>(x); x[0]
#define TWO 2 /* a comment
  that goes on */
__device__ int g() { return TWO; }
__device__ int f(int renamed) { return g(); }
k<<<1, 1>>>(x); x[0]
const = 3; const
""")
    assert (status, printed) == (0, "defined k\n11\n12\n3\n"), errors


def test_arrays_print_short_and_aligned():
    assert piped("m = int[40][40]; m[0, 1] = -12; m[::39, :2]\nm\nfloat[0]\n")[1].splitlines() == [
        *["int32[2][2]", "[[  0, -12],", " [  0,   0]]", "int32[40][40]"],
        "[[  0, -12,   0, ...,   0,   0,   0],",
        *[" [  0,   0,   0, ...,   0,   0,   0],"] * 2,
        " ...,",
        *[" [  0,   0,   0, ...,   0,   0,   0],"] * 2,
        " [  0,   0,   0, ...,   0,   0,   0]]",
        *["float32[0]", "[]"],
    ]


def test_complex_arrays_print_and_help_takes_a_path():
    _, output, _ = piped('asarray([1j / 3, 2 - 1j], "complex64")\nhelp("fft.ifftshift")\n')
    assert output.splitlines() == [
        "complex64[2]",
        "[0.0+0.3333333j,       2.0-1.0j]",
        "fft.ifftshift(x, axes=nil): is the inverse of fftshift",
    ]


def test_commands_load_time_and_show_the_schedule(tmp_path):
    (tmp_path / "my src").mkdir()
    (tmp_path / "my src" / "a.h").write_text("#define N 7\n")
    (tmp_path / "my src" / "a.cu").write_text(
        '#include "a.h"\nnamespace n { __global__ void add(int *x) { *x += N; } }'
    )
    (tmp_path / "b.pk").write_text("total = int[1]")
    entries = ":load my src/a.cu\n:load b.pk\n:time for i in 0..2 {\nadd<<<1, 1>>>(total) }\n"
    entries += "total[0]\n:dag\n:trace t.json\n:quit\n1 / 0"
    status, printed, errors = piped(entries, cwd=tmp_path)
    assert status == 0, errors
    assert re.match(
        r"defined add\ndevice [\d.]+ ms, wall [\d.]+ ms\n14\n.*digraph.*->.*total",
        printed,
        re.DOTALL,
    )
    assert "add" in json.dumps(json.loads((tmp_path / "t.json").read_text()))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (":nope", "unknown command"),
        ("# note", "comments start with //"),
        (":load", ":load FILE"),
        (":load absent.cu", "No such file"),
        ("[1,", "middle of an entry"),
    ],
)
def test_a_piped_session_fails_if_an_entry_did(entry, message):
    status, printed, errors = piped(f"input()\nits line\n{entry}\n")
    assert (status, printed, message in errors) == (1, '"its line"\n', True)


def test_an_instance_shares_the_pasted_variables_or_is_refused():
    entries = """__device__ int value;
__global__ void set(int to) { value = to; }
template <class T> __global__ void get(T *x) { *x = value; }
x = int[1]
set<<<1, 1>>>(41); get<int><<<1, 1>>>(x)
template __global__ void get<int>(int *);
set<<<1, 1>>>(42); get<int><<<1, 1>>>(x); x[0]
"""
    result = run_command("repl", input=entries)
    assert "cannot share the variable 'value'" in result.stderr
    assert result.stdout.split()[-1] == "42"
