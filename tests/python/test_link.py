"""Several sources linked into one module or bundle."""

import json
import pickle

import numpy as np
import pytest
from command import run_command
from locations import NVCC

import polykern as pk

USER = """
extern __device__ int calls;
extern __constant__ float offsets[];
namespace lib { __device__ void blend(float *to, const float *from, int i); }
__global__ void apply(float *y, float *x) {
    lib::blend(y, x, threadIdx.x);
    y[threadIdx.x] += offsets[1] + (threadIdx.x == 0 ? calls : 0);
}
"""
LIBRARY = """
__device__ int calls = 100;
__constant__ float offsets[2] = {0, 0.5f};
namespace lib {
__device__ void blend(float *to, const float *from, int i) { to[i] = 3 * from[i] + from[0]; }
}
__global__ void count() { calls++; }
"""

# Both sources have all of this, as if from one header. N differs.
COMMON = """
static __device__ int hits = N;
namespace { __device__ __noinline__ int own() { return hits++; } }
static __global__ void peek(int *p) { *p = hits; }
inline __device__ __noinline__ int ticket() { static int next; return ++next; }
template <class T> __global__ void fill(T *p, T v) { __shared__ T s; s = v; *p = s; }
template __global__ void fill<int>(int *, int);
struct Shape { __device__ virtual int sides() { return 4; } };
extern __shared__ int dynamic[];
"""
FIRST = f"""#define N 10
{COMMON}
extern __device__ int target;
__device__ int *pointer = &target;
__device__ int second(Shape *);
__global__ void both(int *p) {{
    Shape shape;
    dynamic[0] = 1000;
    p[0] = own(), p[1] = second(&shape), p[2] = ticket(), p[3] = *pointer;
}}
"""
SECOND = f"""#define N 20
{COMMON}
__device__ int target = 7;
__device__ int second(Shape *s) {{ return dynamic[0] + own() + 100 * ticket() + s->sides(); }}
"""


def check_apply(cu, apply, calls=100):
    x = np.arange(1, 5, dtype=np.float32)
    y = cu.zeros(4, "float32")
    apply(1, 4)(y, cu.array(x))
    assert np.asarray(y).tolist() == (3 * x + x[0] + 0.5 + [calls, 0, 0, 0]).tolist()
    assert [(p.name, p.access) for p in apply.parameters] == [("y", "inout"), ("x", "in")]


@pytest.mark.parametrize("options", [[], ["-dlto"], ["-G", "-rdc", "-maxrregcount=32"]])
def test_two_linked_sources_match_the_reference(cu, options, capfd):
    module = cu.buildmodule([USER, LIBRARY], options=options)
    assert list(module.kernels) == ["apply", "count"]
    check_apply(cu, module.kernel("apply"))
    module.kernel("count")(1, 1)()
    check_apply(cu, module.kernel("apply"), calls=101)
    module.variable("calls")[0] = 5
    check_apply(cu, module.kernel("apply"), calls=5)
    assert ("call.uni" in module.ptx) != ("-dlto" in options)
    assert "linking without" not in capfd.readouterr().err


@pytest.mark.parametrize("options", [["-lineinfo"], ["-dlto"], ["-arch=sm_75"]])
def test_private_names_stay_apart_and_weak_ones_are_shared(cu, options):
    module = cu.buildmodule((FIRST, SECOND), options=options)
    p = cu.zeros(4, "int32")
    module.kernel("both")(1, 1, 4)(p)
    assert np.asarray(p).tolist() == [10, 1124, 2, 7]
    assert sorted(module.kernels) == ["both", "fill<int>", "peek", "peek"]
    module.kernel("fill<int>")(1, 1)(p, 9)
    assert p[0] == 9
    with pytest.raises(pk.Error, match="overloaded") as refusal:
        module.kernel("peek")
    seen = []
    for line in str(refusal.value).splitlines()[1:]:
        module.kernel(line.split(":")[0].strip())(1, 1)(p)
        seen.append(p[0])
    assert seen == [11, 21]
    if "-dlto" not in options:
        with pytest.raises(pk.Error, match=r"several variables .*\n  hits\$source1\n"):
            module.variable("hits")
        assert module.variable("hits$source2")[0] == 21


def test_a_named_instance_comes_from_the_source_that_defines_it(cu):
    declared = "template <class T> __global__ void twice(T *);"
    sources = [
        declared + "template <class T> __global__ void one(T *p) { *p = 1; }",
        "template <class T> __global__ void twice(T *p) { *p *= 2; }",
    ]
    module = cu.buildmodule(sources, kernels=["twice<short>", "one<short>"])
    p = cu.zeros(1, "int16")
    module.kernel("one<short>")(1, 1)(p)
    module.kernel("twice<short>")(1, 1)(p)
    assert p[0] == 2
    with pytest.raises(pk.Error, match="'thrice<int>' names no single"):
        cu.buildmodule(sources, kernels=["thrice<int>"])


@pytest.mark.parametrize(
    ("sources", "complaint"),
    [
        (
            [USER, "__constant__ float offsets[2];"],
            r"function 'lib::blend\(float\*, const float\*, int\)' is used in source 1, and "
            r"defined nowhere\n  the variable 'calls' is used",
        ),
        ([USER, LIBRARY, LIBRARY], r"kernel 'count\(\)' is defined in both source 2 and source 3"),
        (
            [USER, LIBRARY.replace("int calls", "long calls")],
            "variable 'calls' has one type in source 1, and another in source 2",
        ),
        ([USER, "\nnot C++"], r"source 2: cannot compile the module:\nkernel.cu\(2\)"),
        ([], "list of sources is empty"),
        ([USER, 1], "each source"),
    ],
)
def test_a_mistake_is_named(ctx, sources, complaint):
    with pytest.raises(pk.Error, match=complaint):
        ctx.buildmodule(sources)


def test_code_that_no_kernel_reaches_may_lack_a_definition(cu):
    source = "__device__ int f(); __device__ int g() { return f(); } __global__ void k() {}"
    assert list(cu.buildmodule([source, ""]).kernels) == ["k"]


def test_a_record_is_followed_into_another_source(cu):
    pair = "struct Pair { int *to; const int *from; }; __device__ void move(Pair);"
    module = cu.buildmodule(
        [
            pair + "__device__ void move(Pair p) { *p.to = *p.from; }",
            pair + "__global__ void k(const Pair *pairs) { move(pairs[1]); }",
        ]
    )
    a, b = cu.array([0], np.int32), cu.array([8], np.int32)
    module.kernel("k")(1, 1)([{"to": b, "from": a}, {"to": a, "from": b}])
    assert (a[0], b[0]) == (8, 8)


PLUS = [
    "__device__ int plus(int); __global__ void k(int *p) { *p = plus(*p); }",
    '#include "step.h"\n__device__ int plus(int x) { return x + STEP; }',
]


def test_a_link_is_cached_until_a_header_changes(cache_dir, tmp_path):
    for step, compiles in [(1, 1), (1, 0), (20, 1)]:
        if compiles:
            (tmp_path / "step.h").write_text(f"#define STEP {step}")
        with pk.Context() as context:
            kernel = context.buildmodule(PLUS, include_dirs=[str(tmp_path)]).kernel("k")
            assert context.stats()["compiles"] == compiles
            p = context.array([0], np.int32)
            kernel(1, 1)(p)
            assert p[0] == step


def test_a_linked_kernel_pickles_with_or_without_headers(ctx, tmp_path):
    (tmp_path / "step.h").write_text("#define STEP 3")
    modules = [
        ctx.buildmodule(PLUS, options=[f"-I{tmp_path}"]),
        ctx.buildmodule([PLUS[0], PLUS[1].replace('#include "step.h"', "")], defines={"STEP": 3}),
    ]
    pickles = [pickle.dumps(module.kernel("k")) for module in modules]
    (tmp_path / "step.h").unlink()
    for stored in pickles:
        p = pk.array([1], np.int32)
        pickle.loads(stored)(1, 1)(p)
        assert p[0] == 4


@pytest.mark.skipif(not NVCC, reason="needs nvcc")
def test_a_source_for_nvcc_links_with_one_for_nvrtc(cu, capfd):
    program = "#include <vector>\nstd::vector<int> v; static __device__ int own[2] = {4, 5};"
    sources = [USER, program + LIBRARY + "static __global__ void k() { own[0]++; }"]
    for options in ([], ["-dlto"]):
        module = cu.buildmodule(sources, options=options)
        check_apply(cu, module.kernel("apply"))
        module.kernel("k")(1, 1)()
        assert np.asarray(module.variable("own")).tolist()[0] == 5
    assert "call.uni" not in module.ptx and capfd.readouterr().err == ""


# The compilers mangle int64_t differently, and put a tuple's elements in opposite orders.
HEADER = """#include <cstdint>
#include <tuple>
struct Pair { std::tuple<int, int> both; };
__device__ int first(Pair &, int64_t);
"""
FOR_NVCC = f"""#include <time.h>
{HEADER}__global__ void k(int *p) {{ Pair pair{{{{1, 2}}}}; *p = first(pair, 10); }}"""
FOR_EITHER = HEADER + "__device__ int first(Pair &p, int64_t n) { return n + std::get<0>(p.both); }"


@pytest.mark.skipif(not NVCC, reason="needs nvcc")
def test_linked_sources_agree_on_their_types(ctx, tmp_path):
    compile_files(tmp_path, {"a.cu": FOR_EITHER, "b.cu": FOR_NVCC})
    p = ctx.zeros(1, "int32")
    ctx.bindkernel(str(tmp_path / "k.pkb"), "k")(1, 1)(p)
    assert p[0] == 11


@pytest.mark.skipif(not NVCC, reason="needs nvcc")
def test_an_error_says_why_nvcc_built_a_linked_source(ctx):
    with pytest.raises(pk.CompileError, match="source 1, which nvcc builds .* with source 2"):
        ctx.buildmodule(["void f() {} __global__ void k() { f(); }", "#include <time.h>"])


# ---- polykern compile ----


def compile_files(folder, files, *arguments, status=0):
    for name, source in files.items():
        (folder / name).write_text(source)
    done = run_command("compile", folder, "-o", folder / "k.pkb", *arguments)
    assert done.returncode == status, done.stderr
    return done


def test_compile_links_only_the_files_that_need_each_other(cu, tmp_path):
    apart = "__global__ void count(int *p) { *p = 8; }"
    files = {"a.cu": USER, "b.cu": apart, "c.cu": LIBRARY}
    done = compile_files(tmp_path, files)
    assert done.stdout.endswith(": 3 kernels; 2 built, 0 up to date\n")
    assert done.stderr.count("warning") == 1 and "both define count" in done.stderr
    bundle = str(tmp_path / "k.pkb")
    cu.bindkernel(bundle, "c.cu:count")(1, 1)()
    check_apply(cu, cu.bindkernel(bundle, "apply"), calls=101)
    assert len(cu.bindkernel(bundle, "b.cu:count").parameters) == 1
    units = json.loads(run_command("inspect", bundle, "--json").stdout)["units"]
    assert [(u["source"], u["has_cubin"]) for u in units] == [("a.cu + c.cu", True), ("b.cu", True)]
    assert units[0]["kernels"][0]["registers"] > 0
    assert "0 built, 2 up to date" in compile_files(tmp_path, {}).stdout


@pytest.mark.parametrize(
    ("declared", "value", "defined"),
    [
        ("extern __device__ int n;", "n", "__device__ int n = 6;"),
        (
            "__device__ int six(); __device__ int (*volatile f)() = six;",
            "f()",
            "__device__ int six() { return 6; }",
        ),
    ],
    ids=["variable", "address"],
)
def test_compile_sees_other_kinds_of_import(cu, tmp_path, declared, value, defined):
    files = {"a.cu": f"{declared} __global__ void get(int *p) {{ *p = {value}; }}", "b.cu": defined}
    assert compile_files(tmp_path, files).stderr == ""
    p = cu.zeros(1, "int32")
    cu.bindkernel(str(tmp_path / "k.pkb"), "get")(1, 1)(p)
    assert p[0] == 6


@pytest.mark.parametrize("option", ["-rdc=true", "-dlto"])
def test_a_bundle_with_a_link_option_loads(ctx, tmp_path, option):
    files = {"a.cu": USER, "b.cu": LIBRARY, "c.cu": "__global__ void k(int *p) { *p = 2; }"}
    assert compile_files(tmp_path, files, f"--nvrtc-option={option}").stderr == ""
    bundle, p = str(tmp_path / "k.pkb"), ctx.zeros(1, "int32")
    check_apply(ctx, ctx.bindkernel(bundle, "apply"))
    ctx.bindkernel(bundle, "k")(1, 1)(p)
    assert p[0] == 2


def test_one_thread_links_many_times(tmp_path, cache_dir):
    files = {"a.cu": FIRST, "b.cu": SECOND, "c.cu": USER, "d.cu": LIBRARY}
    done = compile_files(tmp_path, files, "--arch=80,90", "-j1")
    assert (done.stderr, done.stdout.split("; ")[1]) == ("", "4 built, 0 up to date\n")


def test_compile_names_the_file_with_an_undefined_symbol(tmp_path):
    done = compile_files(tmp_path, {"a.cu": PLUS[0]}, status=1)
    assert f"'plus(int)' is used in {tmp_path}/a.cu, and defined nowhere" in done.stderr
    assert not (tmp_path / "k.pkb").exists()
