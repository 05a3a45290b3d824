"""Input past a limit is refused at once, and input just inside it is served."""

import subprocess

import pytest
from capped import needs_plain_build, run_capped
from locations import COMMAND

pytestmark = pytest.mark.usefixtures("cache_dir")

pytestmark = needs_plain_build

INPUTS = r'''
import threading
from pathlib import Path
MANY = 1_000_000
KERNEL = "__global__ void k(int *x) { *x = 1; }"

def nest(opening, inside, closing, depth):
    return opening * depth + inside + closing * depth

def run(kernel):
    x = pk.eval("int[1]")
    kernel(1, 1)(x)
    return x[0]

def cuda(body, head=""):
    return run(pk.buildkernel(head + "__global__ void k(int *x) {" + body + "}", "k"))

def c(body, head=""):
    return pk.buildfunction(head + "int f(int a) {" + body + "}", "f(sint32): sint32")(1)

def ptx(body):
    text = """.version 7.0 .target sm_70 .address_size 64
    .visible .entry k(.param .u64 p) { .reg .b32 %r; .reg .b64 %a;
    """ + body + "\nld.param.u64 %a, [p]; st.global.u32 [%a], %r; ret; }"
    return run(pk.bindkernel(text.encode(), "k(x: out pointer sint32)"))

def including_itself():
    header = Path("self.h").absolute()
    header.write_text(f'#include "{header}"\n')
    return header.read_text()

def sparse_file(size):
    with open("sparse", "w") as file:
        file.truncate(size)
    return "sparse"

def doubled(rows, times):
    return doubled([rows, rows], times - 1) if times else rows

def mapped(depth):
    return pk.eval(f'f = len; for i in 0..{depth} {{ f = Map(f, Map.arg("a")) }}; f([1])')

INCLUDE_BY_MACROS = "#define H(a) a\n#include " + nest("H(", "<stdint.h>", ")", 30) + "\n"
deepest = eval(nest('[', '1', ']', 64))
cycle = []
cycle.append(cycle)
record = {}
record["a"] = record
'''

REFUSED = {
    "pk.eval(nest('(', '1', ')', MANY))": "more than 200 deep",
    "pk.eval(nest('[', '1', ']', 201))": "more than 200 deep",
    "pk.eval(nest('{a: ', '1', '}', MANY))": "more than 200 deep",
    "pk.eval(nest('if true {', '', '}', MANY))": "more than 200 deep",
    "pk.eval('not ' * MANY + 'true')": "more than 200 deep",
    "pk.eval('2 ** ' * MANY + '1')": "more than 200 deep",
    "pk.eval(' ' * (64 << 20) + '1')": "longer than 64 MiB",
    "pk.fuse(nest('(', 'a', ')', MANY))": "more than 200 deep",
    "pk.fuse('a + ' * 1000 + 'a')": "at most 255 terms",
    "pk.buildkernel(KERNEL, 'k', 'bool, ' * 32768 + 'bool')": "32768",
    "pk.buildkernel(KERNEL, nest('k<', 'int', '>', MANY))": "at most 16384 bytes",
    "pk.bind('libm.so.6', 'cxx ' + 'a::' * MANY + 'f(): void')": "at most 16384 bytes",
    "pk.bindall('a::' * 65 + 'a', 'libm.so.6', 'absent.nidl')": "more than 64 nested",
    "cuda(' ' * (64 << 20))": "longer than 64 MiB",
    "cuda(nest('{', '', '}', MANY))": "line 1: brackets are nested more than 4096 deep",
    "cuda('\\n*x = ' + '- ' * MANY + '1;')": "line 2: a statement has more than 100000 tokens",
    "cuda('', including_itself())": "includes itself",
    "cuda('', 'template <int N> struct A : A<N + 1> {}; A<0> a;')": "excessive recursion",
    "c(' ' * (64 << 20))": "longer than 64 MiB",
    "c('return ' + nest('(', '1', ')', MANY) + ';')": "more than 4096 deep",
    "c('if (a) { a++; } else ' * 100_000 + ';')": "more than 100000 tokens",
    "c('', including_itself())": "too deep",
    "ptx(nest('{', '', '}', MANY))": "at most 128 deep",
    "ptx('mov.b32 %r, ' + nest('(', '1', ')', MANY) + ';')": "at most 128 deep",
    "ptx('.reg .b32 %q<2000000000>;')": "more than 4194304 registers",
    "ptx('.local .b64 huge[4294967296][4294967296];')": "line 3",
    "pk.bindkernel(sparse_file(1 << 31), 'k')": "over the limit of 2147483647 bytes",
    "pk.eval('int' + '[1]' * 65)": "at most 64 dimensions",
    "pk.eval('int[4294967296][4294967296]')": "overflows",
    "pk.eval('int[1000000000][1] + int[1][1000000000]')": "overflows",
    "pk.eval('int[4]').reshape(2**32, 2**32)": "4294967296",
    "pk.arange(2**63 - 1)": "no length that an array can have",
    "pk.eval('int[1000000000000]').pointer": "memory",
    "pk.sum(cycle)": "more than 64 deep",
    "pk.eval('int[1]').copyFrom(cycle)": "more than 64 deep",
    "pk.buildkernel(KERNEL, 'k', options=cycle)": "options",
    "pk.buildkernel(KERNEL, 'k', defines=record)": "defines",
    "pk.sum(range(2**40))": "at most 4294967296 items",
    "pk.sum(doubled([], 50))": "at most 4294967296 items",
    "pk.sum([[0], doubled([1], 50)])": "element 1",
    "pk.sum([[], doubled([], 50)])": "element 1",
    "pk.eval('int[1]').copyFrom(doubled([], 50))": "at most 4294967296 items",
    "pk.eval('r = [{a: 1}]; for i in 0..65 { r = shred(r).a }')": "at most 64 deep",
    "pk.eval('s = Map.arg(\"a\"); while true { s = Map.size(s, s) }')": "at most 500 steps",
    "mapped(1001)": "nest too deep",
}

SERVED = [
    "pk.eval(nest('(', '1', ')', 199))",
    "pk.eval(nest('if true {', 'one = 1', '}', 199) + '; one')",
    "pk.eval(' ' * ((64 << 20) - 1) + '1')",
    "pk.eval('int' + '[1]' * 64).size",
    "pk.eval('x = []; for i in 0..200000 { x = [{a: x}] }; str(x); x = nil; 1')",
    "mapped(990)",
    "cuda(nest('{', '*x = ' + nest('(', '1', ')', 2040) + ';', '}', 2040))",
    "cuda('*x = ' + '- ' * 99_000 + '1;')",
    "cuda('*x = 1;', '#define A\\n' * 50_000)",
    "cuda('*x = t[0];', '__device__ char t[] = {' + '1, ' * 60_000 + '};')",
    "c('return ' + nest('(', '1', ')', 4090) + ';')",
    "c('return ' + '! ' * 99_000 + 'a;')",
    "c('if (!a) return 0; else ' * 11_000 + 'return 1;')",
    "c('if (!a) {}' * 30_000 + 'return 1;')",
    "ptx(nest('{', 'mov.b32 %r, 1;', '}', 120))",
]


@pytest.mark.parametrize(("call", "message"), REFUSED.items())
def test_input_past_a_limit_is_refused_and_the_context_goes_on(run_python, tmp_path, call, message):
    source = f"""
try:
    {call}
except pk.Error as error:
    print(error)
assert pk.eval("int[2]").tolist() == [0, 0]
"""
    output = run_capped(run_python, INPUTS + source, mib=512, seconds=5, cwd=tmp_path)
    assert message in output
    assert len(output) < 10_000


@pytest.mark.parametrize("call", SERVED)
def test_input_inside_a_limit_is_served(run_python, call):
    assert run_capped(run_python, f"{INPUTS}\nprint({call})") == "1\n"


def test_an_endless_script_is_refused():
    with subprocess.Popen(["yes", "x = 1"], stdout=subprocess.PIPE) as endless:
        result = subprocess.run(
            [COMMAND, "run", "-"], stdin=endless.stdout, capture_output=True, text=True, timeout=60
        )
        endless.kill()
    assert result.returncode == 1
    assert "longer than 64 MiB" in result.stderr


@pytest.mark.parametrize(
    "call",
    [
        "pk.eval(nest('str(0 | 0 ^ 1 & 0 + 1 * number(', '\"1\"', '))', 95))",
        "pk.eval(nest('if true {', '', '}', 199))",
        "pk.eval('x = []; for i in 0..900 { x = [x] }; x')",
        "mapped(990)",
        "pk.fuse(nest('-(', 'a', ')', 95))(pk.eval('int' + '[1]' * 64))",
        "pk.sum(deepest)",
        "ptx('mov.b32 %r, ' + nest('(', '1', ')', 60) + ';')",
        "c('return ' + nest('(', '1', ')', 1000) + ';')",
        "cuda(f'*x = {min(kib, 96)};', INCLUDE_BY_MACROS if kib < 96 else '')",
        "pk.bind('libm.so.6', 'sin(' + 'double, ' * 9999 + 'double): double')(*[0] * 10000)",
    ],
)
def test_a_small_stack_gives_an_error_and_never_overflows(run_python, call):
    source = f"""
def attempt():
    try:
        {call}
        print("served")
    except pk.Error as error:
        print("stack" if "this thread's stack" in str(error) else error)

# A thread may be given the stack of an earlier one, but only if that was no smaller.
for kib in [*range(32, 160, 2), *range(160, 1024, 32)]:
    threading.stack_size(kib << 10)
    thread = threading.Thread(target=attempt)
    thread.start()
    thread.join()
"""
    outcomes = run_capped(run_python, INPUTS + source).splitlines()
    assert (outcomes[0], outcomes[-1], len(set(outcomes))) == ("stack", "served", 2)


def test_the_c_compiler_does_not_end_a_process_that_is_short_of_memory(run_python):
    source = """
def build(code):
    try:
        print(pk.buildfunction(code, "f(): sint32")(), end=" ")
    except MemoryError:
        print("refused", end=" ")
build("static char huge[1 << 30]; int f(void) { return huge[5]; }")
hoard = []
for size in 1 << 20, 1 << 14:
    try:
        while True:
            hoard.append(bytes(size))
    except MemoryError:
        pass
del hoard[-8:]
build("int f(void) { return 7; }")
hoard.clear()
build("int f(void) { return 7; }")
"""
    assert run_capped(run_python, source, mib=64).split() == ["refused", "refused", "7"]
