"""buildfunction: host C, compiled by libtcc."""

import math
import re
import threading
import time

import pytest
from locations import ROOT

import polykern as pk

STAND_INS = ROOT / "runtime" / "hostfn" / "host_libc.inc"
FILL = "__global__ void fill(float *x, float v) { x[threadIdx.x] += v; }"
NORM = """#include <math.h>
/* Länge × 1 */
#define SQUARE(x) \\
    ((x) * (x))
double norm(const float *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += SQUARE(x[i]);
    return sqrt(sum); // Ende
}
"""
NORM_SIGNATURE = "norm(x: in pointer float, n: sint32): double"
LAUNCH = """#include <polykern.h>
int repeat(pk_value kernel, pk_value x, int times, double *first) {
    pk_launch_config config = {sizeof config, {1, 1, 1}, {4, 1, 1}};
    pk_value args[2] = {x, pk_float(0.5)}, element;
    pk_status status = PK_OK;
    while (times-- && status == PK_OK) status = pk_launch(kernel, &config, args, 2);
    if (status == PK_OK && (status = pk_get(x, 0, &element)) == PK_OK) *first = element.as.f;
    return status;
}"""


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        str.rstrip,
    ],
    ids=["plain", "crlf", "cr", "bom", "tabs", "no final newline"],
)
def test_layout_changes_neither_result_nor_line_numbers(ctx, change):
    norm = ctx.buildfunction(change(NORM), change(f"// é\n{NORM_SIGNATURE}\n"))
    assert norm(ctx.array([3, 4], "float"), 2) == 5
    with pytest.raises(pk.CompileError, match=r"function\.c:8: error: 'sun' undeclared"):
        ctx.buildfunction(change(NORM.replace("(sum)", "(sun)")), NORM_SIGNATURE)


def test_calls_are_ordered_with_kernels(ctx):
    source = "static void twice(float *x, int n) { while (n--) x[n] *= 2; }"
    twice = ctx.buildfunction(source, "twice(x: inout pointer float, n: sint32): void")
    fill, x = ctx.buildkernel(FILL, "fill")(1, 4), ctx.eval("float[4]")
    for _ in range(10):
        fill(x, 1)
        twice(x, 4)
    assert x.tolist() == [2046] * 4


def test_write_through_a_pointer_declared_in_is_kept(ctx):
    store = ctx.buildfunction("void f(float *x) { *x = 7; }", "f(x: in pointer float): void")
    fill, x = ctx.buildkernel(FILL, "fill")(1, 1), ctx.eval("float[1]")
    fill(x, 1)
    store(x)
    fill(x, 1)
    assert x[0] == 8


@pytest.mark.gpu
def test_unrelated_kernel_is_not_waited_for(ctx):
    source = "__global__ void spin() { for (auto t = clock64(); clock64() - t < 1000000000;); }"
    spin, norm = ctx.buildkernel(source, "spin"), ctx.buildfunction(NORM, NORM_SIGNATURE)
    x = ctx.array([3, 4], "float")
    spin(1, 1)()
    start = time.perf_counter()
    assert norm(x, 2) == 5
    called = time.perf_counter()
    ctx.synchronize()
    assert called - start < (time.perf_counter() - called) / 4


def test_other_threads_run_during_a_call(ctx):
    source = """#include <time.h>
        int await(volatile int *flags) {
            flags[0] = 1;
            for (time_t start = time(NULL); !flags[1] && time(NULL) < start + 20;) {}
            return flags[1];
        }"""
    flags = memoryview(bytearray(8)).cast("i")

    def answer():
        while not flags[0]:
            time.sleep(0.001)
        flags[1] = 5

    function = ctx.buildfunction(source, "await(pointer): sint32")
    thread = threading.Thread(target=answer)
    thread.start()
    assert function(flags) == 5
    thread.join()


# ---- The C library ----

HEADERS = sorted(set(re.findall(r"__pk_has_([a-z]+)", STAND_INS.read_text())))
ALL_HEADERS = "".join(f"#include <{name}.h>\n" for name in HEADERS)


@pytest.mark.parametrize("name", [*HEADERS, "polykern"])
def test_header_can_be_included_alone_and_twice(ctx, name):
    source = f'#include <{name}.h>\n # include "{name}.h" // again\nint f(void) {{ return 1; }}'
    assert ctx.buildfunction(source, "f(): sint32")() == 1


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("powf(2, 3) + fma(2, 3, 4) + lround(2.5) + cos(M_PI)", 20),
        ("isnan(NAN) + isinf(-INFINITY) + isfinite(1.0f) + signbit(-2.0) + isnormal(0.0)", 4),
        ("HUGE_VAL", math.inf),
        ("FLT_MAX", float.fromhex("0x1.fffffep127")),
        ("DBL_EPSILON", 2**-52),
        ('(uint64_t)sqrtl(fabsl(UINT64_MAX - strlen("")) / 16) + (long)sqrtl(4)', 2**30 + 1),
        ("strtod(\"2.5\", NULL) + toupper('a') + abs(-1)", 68.5),
        ('(errno = 0, strtol("99999999999999999999", NULL, 10), errno == ERANGE)', 1),
        ("INT32_MIN + (long)INT_MAX + sizeof(int16_t) + true", 2),
    ],
)
def test_libc_and_libm(ctx, expression, expected):
    source = f"{ALL_HEADERS}double f(void) {{ return {expression}; }}"
    assert ctx.buildfunction(source, "f(): double")() == expected


def test_variadic_functions_and_callbacks_from_libc(ctx):
    source = (
        ALL_HEADERS
        + r"""
        static double add(int pairs, ...) {
            va_list list;
            va_start(list, pairs);
            double sum = 0;
            while (pairs--) { sum += va_arg(list, int); sum += va_arg(list, double); }
            va_end(list);
            return sum;
        }
        static int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }
        const char *f(int *x, size_t n) {
            static char line[40];
            int *copy = memcpy(malloc(n * sizeof *x), x, n * sizeof *x);
            qsort(copy, n, sizeof *x, compare);
        #define THREE 1, .5, 2, .5, 3, .5
            snprintf(line, sizeof line, "%" PRId32 " %.1f", *copy, add(9, THREE, THREE, THREE));
            free(copy);
            return line;
        }"""
    )
    f = ctx.buildfunction(source, "f(pointer, uint64): string")
    assert f(ctx.array([3, -1, 2], "int"), 3) == "-1 22.5"


def test_standard_streams(ctx, capfd):
    source = """#include <stdio.h>
        void f(const char *s) { printf("%s\\n", s); fflush(stdout); fputs(s, stderr); }"""
    ctx.buildfunction(source, "f(string): void")("héllo")
    assert capfd.readouterr() == ("héllo\n", "héllo")


@pytest.mark.parametrize(("define", "evaluations"), [("", 1), ("#define NDEBUG", 0)])
def test_assert_follows_ndebug(ctx, define, evaluations):
    source = f"{define}\n#include <assert.h>\nint f(int n) {{ assert(++n); return n; }}"
    assert ctx.buildfunction(source, "f(sint32): sint32")(0) == evaluations


def test_own_header_needs_an_absolute_path(ctx, tmp_path, monkeypatch):
    header = tmp_path / "mes données.h"
    header.write_text("#define N 4\n")
    monkeypatch.chdir(tmp_path)
    body = "\nint f(void) { return N; }"
    assert ctx.buildfunction(f'#include "{header}"{body}', "f(): sint32")() == 4
    with pytest.raises(pk.CompileError, match="not found"):
        ctx.buildfunction(f'#include "{header.name}"{body}', "f(): sint32")


# ---- Refusals ----


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int f(void) {\n return sqrt(4); }", r"#include missing(?s:.*)function\.c:2.*'sqrt'"),
        ("int g(void); int f(void) { return g(); }", "undefined symbol 'g'"),
        ("int Py_IsInitialized(void); int f(void) { return Py_IsInitialized(); }", "undefined"),
        ("int f(void);", "undefined symbol 'f'"),
        ("int g(void) { return 0; }", "defines no function 'f'"),
        ("", "defines no function 'f'"),
        ("struct s { int i, j; } x; int f(void) { struct s a[] = {x, x}; }", "with the length"),
        ("int f;", "no function"),
        ("int f(void) { return 0;", "ends in the middle"),
        ("int f(void) { return 0; } /* open", "comment"),
        ("int f(void) { return 0; }\n#if 0", "#endif|#if"),
    ],
)
def test_bad_source_says_why(ctx, source, message):
    with pytest.raises(pk.Error, match=message):
        ctx.buildfunction(source, "f(): sint32")


@pytest.mark.parametrize(
    ("definition", "signature", "reason"),
    [
        ("void f(float x)", "f(double): void", "parameter 1 differs"),
        ("void f(int i, long n)", "f(sint32, sint32): void", "parameter 2 differs"),
        ("void f(double *x)", "f(x: out pointer float): void", "parameter 1 differs"),
        ("void f(float **x)", "f(x: out pointer float): void", "parameter 1 differs"),
        ("void f(long x)", "f(pointer): void", "parameter 1 differs"),
        ("void f(int *x)", "f(value): void", "parameter 1 differs"),
        ("void f(int a, int b)", "f(sint32): void", "too few"),
        ("void f(void)", "f(sint32): void", "too many"),
        ("void f(void)", "f(): sint32", "result differs"),
    ],
)
def test_signature_that_disagrees_is_refused(ctx, definition, signature, reason):
    with pytest.raises(TypeError, match=rf"{reason}.*\n  declared: f\(.*\n  defined:  void f\("):
        ctx.buildfunction(definition + " {}", signature)


def test_signature_may_differ_where_the_call_is_the_same(ctx):
    source = """typedef float real; enum mode { A, B };
        long long f(const real x[], void *y, char c, enum mode m, int (*g)(int, int)) {
            return x[0] + c + m + !g;
        }"""
    f = ctx.buildfunction(source, "f(pointer, y: out pointer char, sint8, sint32, pointer): sint64")
    assert f(ctx.array([4], "float"), None, 2, 1, None) == 8


def test_long_parameter_list_is_checked_to_its_end(ctx):
    source = f"double f({', '.join(f'double x{i}' for i in range(60))}) {{ return x1 + x59; }}"
    assert ctx.buildfunction(source, f"f({'double, ' * 59}double): double")(*range(60)) == 60
    with pytest.raises(TypeError, match="does not match"):
        ctx.buildfunction(source, f"f({'double, ' * 59}float): double")


# ---- The embedding API ----


def test_function_launches_kernels_and_waits_for_them(ctx):
    repeat = ctx.buildfunction(LAUNCH, "repeat(value, value, sint32, pointer): sint32")
    x, first = ctx.eval("float[4]"), ctx.eval("double[1]")
    assert repeat(ctx.buildkernel(FILL, "fill"), x, 50, first) == 0
    assert (first[0], x.tolist()) == (25, [25] * 4)


def test_launch_on_an_array_in_a_host_call_fails_instead_of_waiting(ctx):
    repeat = ctx.buildfunction(LAUNCH, "repeat(value, value, sint32, pointer): sint32")
    x, pk_err_state = ctx.eval("float[4]"), 10
    assert repeat(ctx.buildkernel(FILL, "fill"), x, 1, x) == pk_err_state


@pytest.fixture
def apply(ctx):
    source = (
        "pk_value apply(pk_value f, pk_value x) { pk_value y; pk_call(f, &x, 1, &y); return y; }"
    )
    return ctx.buildfunction(source, "apply(f: value, x: value): value")


def test_function_calls_the_host_which_calls_a_function(ctx, apply):
    norm = ctx.buildfunction(NORM, NORM_SIGNATURE)
    assert apply(lambda x: apply(str, norm(x, 2)), ctx.array([3, 4], "float")) == "5.0"


def test_exception_in_a_callback_reaches_the_caller(apply):
    with pytest.raises(ZeroDivisionError):
        apply(lambda x: 1 / x, 0)


def test_callback_may_close_the_context(ctx, apply):
    assert apply(lambda _: ctx.close() or 3, None) == 3


def test_function_that_takes_no_value_can_open_its_own_context(ctx):
    source = """#include <polykern.h>
        long f(void) {
            const char *options[] = {"backend=cpu", NULL};
            pk_context *own;
            pk_value answer = pk_nil();
            if (pk_open(options, NULL, &own) == PK_OK) pk_eval(own, "6 * 7", &answer);
            pk_close(own);
            return answer.as.i;
        }"""
    assert ctx.buildfunction(source, "f(): sint64")() == 42
