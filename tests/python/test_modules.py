"""buildmodule, variables, compile keywords, and what launches make of inferred accesses."""

import numpy as np
import pytest

import polykern as pk

SOURCE = """
enum Mode : short { off, on };
struct Pair { char c; double d; };
__constant__ float table[4][2];
__device__ int total = 5;
__device__ float4 points[3];
__device__ Pair pairs[2];
__device__ Mode mode = on;
namespace a { __device__ unsigned long long counts[2] = {7, 8}; }

extern "C" __global__ void add(int by) { total += by; }
__global__ void get(int *out) { *out = total; }
__global__ void look_up(float *out, int row) { *out = table[row][1]; }
namespace a { extern "C" __global__ void hidden(int *out) { *out = 1; } }
namespace a { __global__ void count(Mode by) { counts[1] += by; } }
__global__ void twice(int *x) { *x = 1; }
__global__ void twice(float *x) { *x = 2; }
template <class T> __global__ void scaled(T *out, T by) { *out = total * by; }
template __global__ void scaled<float>(float *, float);
"""

SLOW = """
__device__ void linger() { for (long long end = clock64() + 20000000; clock64() < end;); }
"""


def compiles(ctx):
    return ctx.stats()["compiles"]


def result_of(ctx, kernel, element="int"):
    out = ctx.DeviceArray(element, 1)
    kernel(1, 1)(out)
    return out[0]


def test_kernels_of_a_module_share_its_variables(ctx):
    module = ctx.buildmodule(SOURCE)
    module.kernel("add")(1, 1)(10)
    assert result_of(ctx, module.kernel("get")) == 15
    module.variable("total")[0] = 40
    module.kernel("add")(1, 1)(2)
    assert module.variable("total")[0] == 42


def test_two_modules_have_separate_variables(ctx, cache_dir):
    first, second = ctx.buildmodule(SOURCE), ctx.buildmodule(SOURCE)
    first.kernel("add")(1, 1)(1)
    assert (first.variable("total")[0], second.variable("total")[0]) == (6, 5)
    assert compiles(ctx) <= 1


def test_variables_have_their_own_types_and_shapes(ctx):
    module = ctx.buildmodule(SOURCE)
    for name, dtype, shape in [
        ("table", "float32", (4, 2)),
        ("total", "int32", (1,)),
        ("points", "float32", (3, 4)),
        ("pairs", "uint8", (32,)),
        ("mode", "int16", (1,)),
        ("a::counts", "uint64", (2,)),
    ]:
        value = np.array(module.variable(name))
        assert (value.dtype, value.shape) == (dtype, shape), name
    module.kernel("a::count")(1, 1)(3)
    assert list(module.variable("a::counts")) == [7, 11]


def test_managed_variable_costs_nothing_its_type():
    source = """__managed__ short counts[3]; __device__ float scale;
    __device__ struct Shy { int i; void operator&() = delete; } shy;
    extern "C" __global__ void k(float *x) { *x = counts[1] * scale; }"""
    with pk.Context(backend="cpu") as context:  # A GPU would allocate managed memory.
        module = context.buildmodule(source)
        assert module.kernel("k").parameters[0].type == "float*"
        assert [module.variable(v).dtype for v in ("counts", "scale")] == ["int16", "float32"]


def test_variable_and_kernel_outlive_the_module_value(ctx):
    module = ctx.buildmodule(SOURCE)
    table, look_up = module.variable("table"), module.kernel("look_up")
    del module
    table[2, 1] = 1.5
    out = ctx.DeviceArray("float", 1)
    look_up(1, 1)(out, 2)
    assert out[0] == 1.5


def test_template_instances_are_named_up_front(ctx):
    module = ctx.buildmodule(SOURCE, kernels=["scaled<double>"])
    for element in "float", "double":
        out = ctx.DeviceArray(element, 1)
        module.kernel(f"scaled< {element} >")(1, 1)(out, 0.5)
        assert out[0] == 2.5
    with pytest.raises(pk.Error, match=r'kernels=\["scaled<int>"\]'):
        module.kernel("scaled<int>")
    with pytest.raises(pk.Error, match="'missing' names no single"):
        ctx.buildmodule(SOURCE, kernels=["get", "missing"])


def test_signature_picks_an_overload(ctx):
    module = ctx.buildmodule(SOURCE)
    assert result_of(ctx, module.kernel("twice(x: out pointer sint32)")) == 1
    assert result_of(ctx, module.kernel("twice", "x: out pointer float"), "float") == 2
    with pytest.raises(pk.Error, match=r"(?s)overloaded.*int\* x.*float\* x"):
        module.kernel("twice")


def test_kernel_that_cannot_be_probed_takes_a_signature(ctx):
    module = ctx.buildmodule(SOURCE)
    assert result_of(ctx, module.kernel("hidden", "pointer")) == 1
    with pytest.raises(pk.Error, match="needs a signature"):
        module.kernel("hidden")


def test_unknown_names_list_the_known(ctx):
    module = ctx.buildmodule(SOURCE)
    with pytest.raises(pk.Error, match="its kernels are: .*look_up"):
        module.kernel("nope")
    with pytest.raises(pk.Error, match="its variables are: .*a::counts"):
        module.variable("nope")


def test_each_launch_sees_the_constant_as_it_was_set(ctx):
    module = ctx.buildmodule(
        SLOW + "__constant__ int c; __global__ void slow(int *out) { linger(); *out = c; }"
    )
    slow, constant = module.kernel("slow"), module.variable("c")
    outs = [ctx.DeviceArray("int", 1) for _ in range(3)]
    for value, out in enumerate(outs, 1):
        constant[0] = value
        slow(1, 1)(out)
    assert [out[0] for out in outs] == [1, 2, 3]


def test_launches_with_no_common_array_are_ordered_by_a_variable(ctx):
    source = """__global__ void next(int *out, bool waits) {
        static int tickets; if (waits) linger(); *out = ++tickets; }"""
    take = ctx.buildkernel(SLOW + source, "next")(1, 1)
    first, second = ctx.DeviceArray("int", 1), ctx.DeviceArray("int", 1)
    take(first, True)
    take(second, False)
    assert (second[0], first[0]) == (2, 1)


def test_inference_outranks_the_signature_both_ways(ctx):
    source = "__global__ void k(int *a, const int *b) { *(int *)b = *a + 1; }"
    kernel = ctx.buildkernel(source, "k", "pointer, const pointer")
    assert [p.access for p in kernel.parameters] == ["in", "inout"]
    a, b = ctx.DeviceArray("int", 1), ctx.DeviceArray("int", 1)
    a[0] = b[0] = 4
    kernel(1, 1)(a, b)
    assert b[0] == 5


def test_pointer_stashed_in_a_variable_is_followed(ctx):
    module = ctx.buildmodule(
        SLOW
        + """__device__ int *kept;
        __global__ void stash(int *x) { kept = x; }
        __global__ void bump() { linger(); *kept += 1; }"""
    )
    x = ctx.DeviceArray("int", 1)
    module.kernel("stash")(1, 1)(x)
    x[0] = 10
    module.kernel("bump")(1, 1)()
    assert x[0] == 11


def test_grid_syncs_and_too_large_a_grid_is_refused(ctx):
    source = """#include <cooperative_groups.h>
    __global__ void rotate(int *x, char rounds) {
        auto grid = cooperative_groups::this_grid();
        int i = grid.thread_rank(), n = grid.size();
        while (rounds--) {
            int value = x[(i + 70) % n];
            grid.sync();
            x[i] = value;
            grid.sync();
        }
    }"""
    rotate = ctx.buildkernel(source, "rotate")
    x = ctx.DeviceArray("int", 40 * 64)
    x.copyFrom(np.arange(40 * 64, dtype="int32"))
    with pytest.raises(pk.Error, match=r"syncs its grid.*the limit is \d+ blocks"):
        rotate(1_000_000, 64)(x, 1)
    rotate(40, 64)(x, 3)
    rotate(40, 64)(x, 1)
    assert np.array_equal(x, np.roll(np.arange(40 * 64), -280))


def test_debug_build_is_cooperative_only_if_it_syncs_its_grid(ctx):
    source = """#include <cooperative_groups.h>
    using namespace cooperative_groups;
    __device__ void wait(thread_group group) { group.sync(); }
    __global__ void rank(int *x) { wait(this_thread_block()); *x = this_grid().size(); }
    __global__ void syncs(int *x) { wait(this_grid()); *x = 7; }"""
    rank, syncs = (ctx.buildkernel(source, name, options=["-G"]) for name in ("rank", "syncs"))
    rank(1_000_000, 64)
    with pytest.raises(ValueError, match="syncs its grid"):
        syncs(1_000_000, 64)
    assert (result_of(ctx, rank), result_of(ctx, syncs)) == (1, 7)


SUM = "__global__ void k(int *out) { *out = A + B; }"


@pytest.mark.parametrize(
    "keywords",
    [
        {"defines": ["A=(40 + 1)", "B=1"], "options": None},
        {"defines": {"A": 41, "B": None}},
        {"defines": {"A": "(40 + 1)", "B": True}},
        {"defines": {"A": 41.5, "B": 0.5}},
        {"defines": {}, "options": ["-DA=41", "-DB"]},
        {"defines": ["A=41", "B"]},
        {"defines": ("A=41",), "options": ["-DB=1", "--use_fast_math"]},
    ],
)
def test_defines_and_options_reach_the_compiler(ctx, keywords):
    assert result_of(ctx, ctx.buildkernel(SUM, "k", **keywords)) == 42
    assert result_of(ctx, ctx.buildkernel(SUM, "k", "pointer", **keywords)) == 42
    assert result_of(ctx, ctx.buildmodule(SUM, **keywords).kernel("k")) == 42


def test_other_defines_give_another_kernel(ctx):
    kernels = [ctx.buildkernel(SUM, "k", defines=[f"A={a}", "B"]) for a in (1, 2)]
    assert [result_of(ctx, kernel) for kernel in kernels] == [2, 3]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        (
            {"flags": []},
            "no keyword 'flags'; the keywords are compiler, defines, include_dirs, options",
        ),
        ({"kernels": ["k"]}, "no keyword 'kernels'"),
        ({"options": "-DA"}, "options: needs a list of strings"),
        ({"include_dirs": [3]}, "include_dirs: the item must be a string"),
        ({"defines": 4}, "defines: needs a list"),
        ({"defines": [""]}, "not empty"),
        ({"options": ["--no-such-option"]}, "no-such-option"),
    ],
)
def test_bad_keywords_are_named(ctx, keywords, message):
    with pytest.raises(pk.Error, match=message):
        ctx.buildkernel(SUM, "k", **keywords)


def test_edited_nested_header_gives_the_new_result(ctx, tmp_path):
    folder = tmp_path / "mes en-têtes"
    folder.mkdir()
    (folder / "outer.h").write_text('#include "inner.h"\n#define B 0\n')
    results = []
    for value in 1, 2, 2, 1:
        (folder / "inner.h").write_text(f"#define A {value}")
        kernel = ctx.buildkernel('#include "outer.h"\n' + SUM, "k", include_dirs=[str(folder)])
        results.append(result_of(ctx, kernel))
    assert results == [1, 2, 2, 1]


def test_own_header_outranks_a_built_in_one(ctx, tmp_path):
    (tmp_path / "math.h").write_text("enum { A = 1, B = 2 };")
    kernel = ctx.buildkernel('#include "math.h"\n' + SUM, "k", include_dirs=[str(tmp_path)])
    assert result_of(ctx, kernel) == 3


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.rstrip(),
        lambda text: "// größe 大小\n/* é */" + text + "// fin à",
    ],
)
def test_spelling_of_a_source_or_header_changes_nothing(ctx, tmp_path, respell):
    (tmp_path / "h.h").write_bytes(respell("#define A \\\n 40\n#define B 2\n").encode())
    source = '#include "h.h"\n__global__ void k(int *out)\n{ *out = A + B; }\n'
    module = ctx.buildmodule(respell(source), include_dirs=[str(tmp_path)])
    assert module.kernel("k").parameters[0].name == "out"
    assert result_of(ctx, module.kernel("k")) == 42


def test_a_lone_carriage_return_ends_a_line_of_a_source(ctx):
    source = "// first\r#define N \\\r 42\r__global__ void k(int *out) // last\r{ *out = N; }\r"
    kernel = ctx.buildkernel(source, "k")
    assert (kernel.parameters[0].name, result_of(ctx, kernel)) == ("out", 42)
    with pytest.raises(pk.CompileError, match=r"kernel\.cu\(5\)"):
        ctx.buildkernel(source.replace("= N", "= M"), "k")


def test_marked_headers_find_their_neighbours_and_are_not_mixed_up(ctx, tmp_path):
    for folder, macro, value in ("a", "A", 40), ("b", "B", 2):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "top.h").write_text('\ufeff#pragma once\n#include "value.h"', "utf-8")
        (tmp_path / folder / "value.h").write_text(f"enum {{ {macro} = {value} }};")
    source = '#include "a/top.h"\n#include <b/top.h>\n#include "a/top.h"\n' + SUM
    assert result_of(ctx, ctx.buildkernel(source, "k", include_dirs=[str(tmp_path)])) == 42


def test_module_error_has_the_users_line(ctx):
    with pytest.raises(pk.Error, match=r'kernel.cu\(3\): error: identifier "oops"'):
        ctx.buildmodule("#include <math.h>\n\n__global__ void k() { oops; }")


def test_a_variable_is_refused_where_it_is_not_aligned(ctx):
    module = ctx.buildmodule(
        "__device__ float t[8];"
        "__device__ float before, u[8];"
        "__global__ void k(float4 *v) { v->w = 1; }"
        "__global__ void keep() { t[0] = u[0] = before; }"
    )
    run = module.kernel("k")(1, 1)
    for name in "t", "u":
        variable, accepted = module.variable(name), []
        for start in range(4):
            try:
                run(variable[start : start + 4])
            except pk.ArgumentValueError as error:
                assert "aligned to 16 bytes" in str(error)
            else:
                accepted.append(start + 3)
        assert len(accepted) == 1 and list(np.flatnonzero(np.array(variable))) == accepted
