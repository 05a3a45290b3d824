"""Access inference, against what kernels really do, kernels written to defeat it included."""

import re
import runpy
import sys
import types

import numpy as np
import pytest
from audit import AuditedKernel
from locations import ROOT
from timing import PAUSE

import polykern as pk

BENCHMARKS = ROOT / "benchmarks"

HELPERS = r"""
typedef unsigned long long u64;
__device__ __noinline__ void put(int *p, int v) { *p = v; }
__device__ __noinline__ int get(const int *p) { return *p; }
__device__ __noinline__ int *next(int *p) { return p + 1; }
__device__ __noinline__ void descend(int *p, int n) { if (n) { descend(p + 1, n - 1); ++*p; } }
struct Pair { int *p; int v; };
__device__ __noinline__ void put_pair(Pair pair) { *pair.p = pair.v; }
__device__ __noinline__ void put_twice(int *p, int v) { *p = 2 * v; }
"""

# Each body runs on one warp with `one` = 1, and writes `b`. The value is what a, b, c are called.
PRECISE = ("in", "inout", "in")
B_OR_C = ("in", "inout", "inout")
CASES = {
    "plain": ("*b = *a + *c;", PRECISE),
    "const cast away": ("*const_cast<int *>((const int *)b) = *a;", PRECISE),
    "loaded index": ("b[c[0] & 1] = __ldg(a);", PRECISE),
    "atomic": ("atomicAdd(b, *a);", PRECISE),
    "compare and swap": ("atomicCAS(b, 200, *a);", PRECISE),
    "vector store": ("*(int4 *)b = *(int4 *)a;", PRECISE),
    "memcpy": ("memcpy(b, a, 4 * one);", PRECISE),
    "alignment mask": ("*(int *)(((u64)b + 15) & ~15ull) = *a;", PRECISE),
    "selection": ("*(one ? b : c) = *a;", B_OR_C),
    "swap in a loop": (
        "int *p = c, *q = b; for (int i = 0; i < one; i++) { int *t = p; p = q; q = t; } *p = *a;",
        B_OR_C,
    ),
    "inline asm": (
        'asm volatile("{ .reg .b64 t; mov.b64 t, %0; st.u32 [t], %1; }" :: "l"(b), "r"(*a));',
        PRECISE,
    ),
    "asm reduction": ('asm volatile("red.add.u32 [%0], 1;" :: "l"(b));', PRECISE),
    "call": ("put(b, get(a) + get(c));", PRECISE),
    "returned pointer": ("*next(b) = *a;", PRECISE),
    "recursion": ("descend(b, one + *a % 2);", PRECISE),
    "printf and assert": ('assert(*a); if (!one) printf("%p", c); *b = 1;', PRECISE),
    # For the rest, any answer that is true will do.
    "variable mask": ("*(int *)((u64)b & -(u64)one) = 1;", None),
    "xor": ("*(int *)((((u64)b ^ (u64)c) * one) ^ (u64)c) = 1;", None),
    "subtraction": ("c[(b - c) * one] = 1;", None),
    "minimum": ("*(int *)min((u64)b, (u64)b + one) = 1;", None),
    "halves": (
        "unsigned low = (u64)b * one, high = ((u64)b >> 32) * one;"
        "*(int *)((u64)high << 32 | low) = 1;",
        None,
    ),
    "through a double": ("*(int *)(u64)((double)(u64)b * one) = 1;", None),
    "bit by bit": (
        "u64 p = 0; for (int i = 0; i < 64 * one; i++) if ((u64)b >> i & 1) p += 1ull << i;"
        "*(int *)p = 1;",
        None,
    ),
    "shuffle": ("*(int *)__shfl_sync(~0u, (u64)(threadIdx.x ? c : b), 0) = 1;", None),
    "shared stash": (
        "__shared__ int *s[32]; s[threadIdx.x] = b; __syncthreads(); *s[one] = 1;",
        None,
    ),
    "local table": ("int *volatile t[] = {a, b, c}; *t[one] = 1;", None),
    "global stash": ("*(int *volatile *)c = b; **(int *volatile *)c = 1;", None),
    "struct in a call": ("put_pair({b, *a});", None),
    "indirect call": ("void (*volatile f)(int *, int) = one ? put : put_twice; f(b, 1);", None),
}


def accesses(kernel):
    return tuple(p.access for p in kernel.parameters if p.access)


def audited(ctx, *args):
    return AuditedKernel(ctx, ctx.buildkernel(*args))


def ints(ctx, *values):
    return [ctx.array(np.full(8, value, np.int32)) for value in values]


@pytest.mark.parametrize("case", CASES)
def test_write_is_found_however_the_pointer_travels(ctx, case):
    body, expected = CASES[case]
    source = f"{HELPERS} __global__ void k(int *a, int *b, int *c, int one) {{ {body} }}"
    kernel = audited(ctx, source, "k")
    a, b, c = ints(ctx, 100, 200, 300)
    kernel(1, 32)(a, b, c, 1)
    assert "b" in kernel.changed
    assert b.tolist() != [200] * 8
    assert expected in (None, accesses(kernel))


HOLDERS = {
    "struct": ("Abc all", "all.a", "all.b", "all.c"),
    "pointer": ("const Abc *all", "all->a", "all->b", "all->c"),
    "list": ("int **all", "all[one - 1]", "all[one]", "all[2]"),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_write_is_found_when_the_pointers_start_inside_an_argument(ctx, holder):
    head = "__global__ void k{}({}, int one) {{ int *a = {}, *b = {}, *c = {};"
    module = ctx.buildmodule(
        f"{HELPERS} struct Abc {{ int *a, *b, *c; }};"
        + "".join(
            f"{head.format(number, *HOLDERS[holder])} {body} }}\n"
            for number, (body, _) in enumerate(CASES.values())
        )
    )
    for number, (case, (_, expected)) in enumerate(CASES.items()):
        # A host buffer comes back only if it counts as written, and then must not be read-only.
        arrays = [np.full(8, value, np.int32) for value in (100, 200, 300)]
        for array, access in zip(arrays, expected or (), strict=False):
            array.flags.writeable = access == "inout" or holder == "list"
        module.kernel(f"k{number}")(1, 32)([arrays] if holder == "pointer" else arrays, 1)
        assert arrays[1].tolist() != [200] * 8, case


def test_audit_notices_a_write_to_an_in_parameter(ctx):
    """The one way round inference is an offset that leaves the argument, which the law excludes."""
    kernel = audited(ctx, "__global__ void k(int *a, int *b, int i) { b[i] = *a + 1; }", "k")
    (whole,) = ints(ctx, 100)
    caught = pk.FaultError if ctx.backend == "cpu" else AssertionError
    with pytest.raises(caught, match="wrote (`in` parameter a|out of bounds)"):
        kernel(1, 1)(whole[:4], whole[4:], -4)


def test_wmma_store_is_a_write(ctx):
    source = r"""
    #include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(half *a, half *b, float *c) {
        fragment<matrix_a, 16, 16, 16, half, row_major> x;
        fragment<matrix_b, 16, 16, 16, half, row_major> y;
        fragment<accumulator, 16, 16, 16, float> z;
        fill_fragment(z, 0);
        load_matrix_sync(x, a, 16);
        load_matrix_sync(y, b, 16);
        mma_sync(z, x, y, z);
        store_matrix_sync(c, z, 16, mem_row_major);
    }"""
    kernel = audited(ctx, source, "k")
    a, b = (ctx.array(np.full(256, value, np.float16)) for value in (2, 3))
    c = ctx.eval("float[256]")
    kernel(1, 32)(a, b, c)
    assert accesses(kernel) == ("in", "in", "inout")
    assert c.tolist() == [96] * 256


SLOW = (
    PAUSE
    + """
__global__ void stash(int **table, int *x) { *table = x; }
__global__ void add_through(int **table, int n, int ms) {
    pause(ms * 1000000ll);
    for (int i = 0; i < n; i++) *table[i] += 1;
}
__global__ void add_at(size_t address, int ms) { pause(ms * 1000000ll); *(int *)address += 1; }
__global__ void twice(int *x) { *x *= 2; }
__global__ void write_const(const int *x, int ms) { pause(ms * 1000000ll); *(int *)x += 1; }
"""
)


def test_table_of_pointers_is_current_and_ordered(ctx):
    add_through, twice = (ctx.buildkernel(SLOW, name)(1, 1) for name in ("add_through", "twice"))
    x, y, dropped = ints(ctx, 1, 2, 3)
    table = ctx.array(np.array([x.pointer, y.pointer, dropped.pointer], np.uint64))
    y[0] = 20
    twice(x)
    del dropped
    (newcomer,) = ints(ctx, 7)
    twice(newcomer)
    add_through(table, 3, 50)
    twice(x)
    assert (x[0], y[0], newcomer[0]) == (6, 21, 14)
    newcomer.copyFrom(table[2], 2)
    assert newcomer.tolist()[:3] == [4, 3, 7]


def test_pointer_stashed_by_an_earlier_launch_is_followed(ctx):
    stash = ctx.buildkernel(SLOW, "stash")
    table, (x,) = ctx.eval("uint64[1]"), ints(ctx, 5)
    stash(1, 1)(table, x)
    assert accesses(stash) == ("inout", "in")
    x[0] = 10
    ctx.buildkernel(SLOW, "add_through")(1, 1)(table, 1, 50)
    assert x[0] == 11


def test_address_passed_as_a_number_is_followed(ctx):
    (x,) = ints(ctx, 5)
    ctx.buildkernel(SLOW, "add_at")(1, 1)(x[2:].pointer, 50)
    assert x.tolist()[:4] == [5, 5, 6, 5]


MOVE = """typedef unsigned long long u64;
__global__ void move(u64 out, int n) {
    __shared__ char s[64];
    s[threadIdx.x] = 7;
    __syncthreads();
    u64 d = out - (u64)s;
    for (char *p = s + threadIdx.x; p < s + n; p += blockDim.x) *(char *)((u64)p + d) = *p;
}"""


def test_write_relative_to_shared_memory_is_followed(ctx):
    """The bundle holds the same kernel, stored as one that stays in its arguments."""
    bundle = ROOT / "tests" / "data" / "revision0.pkb"
    for kernel in ctx.buildkernel(MOVE, "move"), ctx.bindkernel(bundle, "move"):
        x = ctx.array(np.ones(64, "int8"))
        kernel(1, 64)(x.pointer, 64)
        assert x.tolist() == [7] * 64


def test_write_through_a_declared_const_pointer_is_kept(ctx):
    kernel = ctx.buildkernel(SLOW, "write_const", "const pointer, sint32")
    (x,) = ints(ctx, 5)
    kernel(1, 1)(x, 20)(x, 0)
    assert accesses(kernel) == ("inout",)
    assert x[0] == 7


def test_kernel_that_stays_in_its_arguments_ignores_escaped_arrays(ctx):
    escaped, x = ints(ctx, 1, 2)
    assert escaped.pointer
    with escaped.mapped():
        ctx.buildkernel(SLOW, "twice")(1, 1)(x)
    assert x[0] == 4


@pytest.mark.parametrize("path", sorted(BENCHMARKS.glob("kernels/*.cu")), ids=lambda p: p.stem)
def test_read_only_parameters_of_the_workloads_are_in(ctx, path):
    """Their authors' `const` is the ground truth, and inference never sees it."""
    source = path.read_text()
    written, by_macro = r'^(?:extern "C" )?__global__ void\s+(\w+)', r"^[A-Z]+\((\w+),"
    names = re.findall(written, source, re.M) + re.findall(by_macro, source, re.M)
    assert len(names) >= source.count("__global__")
    for earlier in re.findall(r"Append this to (\w+\.cu)", source):
        source = path.with_name(earlier).read_text() + source
    for name in names:
        for p in ctx.buildkernel(source, name).parameters:
            if p.access:
                assert (p.access == "in") == p.type.startswith("const "), f"{name}: {p.name}"


@pytest.mark.parametrize(
    ("program", "size"),
    [
        ("saxpy", 50),
        ("b1", 50),
        ("b5", 9),
        ("b6", 9),
        ("b7", 40),
        ("b8", 12),
        ("b9", 40),
        ("b10", 40),
    ],
)
def test_workloads_leave_their_in_arrays_alone(ctx, monkeypatch, program, size):
    kernels = []

    def buildkernel(*args):
        kernels.append(audited(ctx, *args))
        return kernels[-1]

    def evaluate(language, string):
        return buildkernel if string == "buildkernel" else ctx.eval(string)

    monkeypatch.setitem(sys.modules, "polyglot", types.SimpleNamespace(eval=evaluate))
    monkeypatch.delitem(sys.modules, "harness", raising=False)
    monkeypatch.syspath_prepend(BENCHMARKS / "grcuda")
    monkeypatch.setattr(sys, "argv", [program, str(size)])
    runpy.run_path(str(BENCHMARKS / "grcuda" / f"{program}.py"), run_name="__main__")
    assert any(kernel.changed for kernel in kernels)
