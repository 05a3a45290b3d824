"""buildkernel: its forms, declared signatures, errors, and building only once."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

SAXPY = """extern "C" __global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"""
NIDL = "count: sint32, by: float, from: in pointer float, to: out pointer float"


@pytest.mark.parametrize(
    "form",
    [
        ("saxpy",),
        ("saxpy", "sint32, float, const pointer, pointer"),
        ("saxpy", f"({NIDL}): void"),
        (f"saxpy({NIDL})",),
        ("saxpy", "uint64, const float, pointer, pointer"),
    ],
)
def test_every_form_gives_a_working_kernel(ctx, form):
    kernel = ctx.buildkernel(SAXPY, *form)
    x, y = ctx.array([1, 2, 3], "float32"), ctx.eval("float[3]")
    kernel(1, 32)(3, 2, x, y)
    assert y.tolist() == [2, 4, 6]
    assert kernel.name == "saxpy"
    assert ".entry saxpy" in kernel.ptx


def test_template_in_a_namespace(ctx):
    source = "namespace a { template <class T, int N> __global__ void k(T *x) { *x = N; } }"
    x = ctx.eval("double[1]")
    ctx.buildkernel(source, "a::k<double, 7>(x: out pointer double)")(1, 1)(x)
    assert x[0] == 7


def test_parameters_have_names_types_and_accesses(ctx):
    assert [p.name for p in ctx.buildkernel(SAXPY, "saxpy").parameters] == ["n", "a", "x", "y"]
    assert [
        (p.name, p.type, p.access) for p in ctx.buildkernel(SAXPY, "saxpy", NIDL).parameters
    ] == [
        ("count", "int", None),
        ("by", "float", None),
        ("from", "const float*", "in"),
        ("to", "float*", "inout"),
    ]


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ("sint32, float, pointer", "it has 3 parameters, and the kernel has 4"),
        ("", "it has 0 parameters"),
        ("float, float, pointer, pointer", "parameter 1 is declared 'float', and is int"),
        ("sint32, double, pointer, pointer", "parameter 2"),
        ("pointer, float, pointer, pointer", "parameter 1"),
        ("sint32, float, uint64, pointer", "parameter 3"),
        ("sint32, float, pointer, y: out pointer double", "parameter 4"),
    ],
)
def test_wrong_signature_is_refused_with_both_shown(ctx, declared, reason):
    with pytest.raises(TypeError, match=reason) as caught:
        ctx.buildkernel(SAXPY, "saxpy", declared)
    assert f"({declared})" in str(caught.value)
    assert "(int n, float a, const float* x, float* y)" in str(caught.value)


def test_integer_width_yields_to_the_kernel(ctx):
    run = ctx.buildkernel(SAXPY, "saxpy", "uint64, float, pointer, pointer")(1, 1)
    run(-1, 0, None, None)
    with pytest.raises(ValueError, match="int32"):
        run(2**31, 0, None, None)


def test_declared_pointers_let_in_what_grcuda_did(ctx):
    source = "__global__ void k(unsigned *x, bool on) { *x = on; }"
    ints, floats = ctx.eval("int[1]"), ctx.eval("float[1]")
    with pytest.raises(TypeError, match="uint32, not of int32"):
        ctx.buildkernel(source, "k")(1, 1)(ints, True)
    typed = ctx.buildkernel(source, "k(x: inout pointer sint32, on: sint32)")(1, 1)
    typed(ints, 1)
    assert ints[0] == 1
    with pytest.raises(TypeError, match="not of float32"):
        typed(floats, 1)
    with pytest.raises(ValueError, match="range 0 to 1"):
        typed(ints, 2)
    ctx.buildkernel(source, "k(pointer, bool)")(1, 1)(floats, True)
    assert floats[0] == 2.0**-149


@pytest.mark.parametrize(
    ("arguments", "error", "reason"),
    [
        ((SAXPY,), TypeError, "buildkernel"),
        ((1, "saxpy"), TypeError, "source"),
        ((SAXPY + "\0", "saxpy"), ValueError, "NUL"),
        ((SAXPY, ""), SyntaxError, "expected a name"),
        ((SAXPY, "sax\npy"), ValueError, "one line"),
        ((SAXPY, "saxpy()", "float"), ValueError, "twice"),
        ((SAXPY, "saxpy", "int"), SyntaxError, "1:1"),
        ((SAXPY, "daxpy"), NameError, "its kernels are: saxpy"),
        (("\n\n__global__ void k() { oops; }", "k"), pk.CompileError, r"kernel.cu\(3\).*oops"),
    ],
)
def test_bad_build_names_its_cause(ctx, arguments, error, reason):
    with pytest.raises(error, match=reason):
        ctx.buildkernel(*arguments)


def test_same_source_is_compiled_once(ctx):
    kernels = [ctx.buildkernel(SAXPY, "saxpy") for _ in range(1000)]
    ctx.buildkernel(SAXPY, "saxpy", NIDL)
    assert ctx.stats()["compiles"] == 1
    kernels[0](1, 1)(0, 0, None, None)
    assert [kernel.launchCount for kernel in kernels[:2]] == [1, 0]
    ctx.buildkernel(SAXPY + " ", "saxpy")
    assert ctx.stats()["compiles"] == 2


def test_same_source_is_loaded_once(ctx):
    source = "__device__ int calls; __global__ void k(int *out) { *out = ++calls; }"
    out = ctx.eval("int[1]")
    for kernel in [ctx.buildkernel(source, "k") for _ in range(1000)][::100]:
        kernel(1, 1)(out)
    assert out[0] == 10  # Each load would have had a counter of its own.


def together(work):
    barrier = threading.Barrier(8)

    def start():
        barrier.wait()
        work()

    with ThreadPoolExecutor(8) as pool:
        return [future.exception() for future in [pool.submit(start) for _ in range(8)]]


def test_threads_share_one_compile(ctx):
    total = ctx.eval("int[1]")
    source = "__global__ void add(int *total) { atomicAdd(total, 1); }"
    assert together(lambda: ctx.buildkernel(source, "add")(2, 32)(total)) == [None] * 8
    assert total[0] == 8 * 64
    assert ctx.stats()["compiles"] == 1


@pytest.mark.gpu
def test_threads_keep_their_own_cuda_contexts(ctx):
    driver, total = ctypes.CDLL("libcuda.so.1"), ctx.eval("int[1]")
    source = "__global__ void add(int *total) { atomicAdd(total, 1); }"
    turns = iter(range(8))

    def launch():
        own, current = ctypes.c_void_p(), ctypes.c_void_p()
        if next(turns) % 4 == 0:
            assert driver.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
        ctx.buildkernel(source, "add")(2, 32)(total)
        assert total[0] > 0
        assert driver.cuCtxGetCurrent(ctypes.byref(current)) == 0
        assert current.value == own.value
        assert not own or driver.cuCtxDestroy_v2(own) == 0

    assert together(launch) == [None] * 8
    assert total[0] == 8 * 64


def test_threads_each_see_a_failed_build(ctx):
    errors = together(lambda: ctx.buildkernel("oops", "k"))
    assert [type(error) for error in errors] == [pk.CompileError] * 8


def test_kernel_that_outlives_its_context_fails_cleanly():
    with pk.Context() as context:
        kernel = context.buildkernel(SAXPY, "saxpy")
        run = kernel(1, 1)
    for use in lambda: kernel(1, 1), lambda: kernel.ptx, lambda: run(0, 0, None, None):
        with pytest.raises(pk.StateError):
            use()


def test_headers_never_come_from_the_working_directory(ctx, tmp_path, monkeypatch):
    (tmp_path / "vector_types.h").write_text("#error shadowed")
    (tmp_path / "outer.h").write_text('#include "inner.h"')
    (tmp_path / "inner.h").write_text("typedef short mine;")
    monkeypatch.chdir(tmp_path)
    ctx.buildkernel('#include "vector_types.h"\n__global__ void k(int2) {}', "k")
    kernel = ctx.buildkernel(f'#include "{tmp_path}/outer.h"\n__global__ void k(mine) {{}}', "k")
    assert kernel.parameters[0].type == "short"
