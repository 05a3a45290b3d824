"""Kernels that buildkernel makes from one source and keywords share its variables."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polykern as pk

pytestmark = pytest.mark.usefixtures("cache_dir")

SOURCE = """
__device__ int value;
__device__ const int table[] = {5, 6, 7};
namespace { __device__ int hidden; }
__device__ int &local() { static int kept; return kept; }
__device__ int total() { return value + hidden + local(); }

extern "C" __global__ void set(int *x) { value = *x; hidden = 10 * *x; local() = 100 * *x; }
extern "C" __global__ void get(int *x) { *x = total(); }
namespace a { static __global__ void get(int *x) { *x = total(); } }
namespace { __global__ void unnamed(int *x) { *x = total(); } }
__global__ void twice(int *x) { *x = total(); }
__global__ void twice(float *x) {}
template <class T> __global__ void early(T *x) { *x = total(); }
template __global__ void early<int>(int *);
template <class T> __global__ void late(T *x) { *x = total(); }
template <int N> __global__ void look_up(int *x) { *(*x ? *(int **)x : x) = table[N + *x]; }
template <int N> __global__ void count(int *x) { static int calls; *x = ++calls; }

__global__ void odd(long double) {}
__global__ void not_for_the_cpu(long surface) {
    asm("sured.b.add.1d.u32.trap [%0, {0}], 1;" ::"l"(surface));
}
"""


def run(kernel, given=0):
    x = np.array([given], "i4")
    kernel(1, 1)(x)
    return x[0]


def test_kernels_share_variables_and_one_compile(ctx):
    run(ctx.buildkernel(SOURCE, "set"), 2)
    names = "get", "get(x: out pointer sint32)", "a::get", "unnamed", "early< int >"
    for name in *names, "(void (*)(int *))twice", "&get":
        assert run(ctx.buildkernel(SOURCE, name)) == 222, name
    assert ctx.buildkernel(SOURCE, "&get").name == "&get"
    with pytest.raises(NameError, match="names no single"):
        ctx.buildkernel(SOURCE, "twice")
    assert ctx.stats()["compiles"] == 1
    assert run(ctx.buildkernel(SOURCE, "early<signed>")) == 222

    assert run(ctx.buildkernel(SOURCE, "get", defines=["OTHER"])) == 0
    assert run(ctx.buildmodule(SOURCE).kernel("get")) == 0
    with pk.Context(backend=ctx.backend) as rerun:
        get = rerun.buildkernel(SOURCE, "get")
        run(rerun.buildkernel(SOURCE, "set"), 3)
        assert (run(get), rerun.stats()["compiles"]) == (333, 0)


def test_later_instance_shares_variables_or_is_refused(ctx):
    assert [run(ctx.buildkernel(SOURCE, f"look_up<{n}>")) for n in range(2)] == [5, 6]
    assert [run(ctx.buildkernel(SOURCE, f"count<{n}>")) for n in (0, 1, 0)] == [1, 1, 2]
    late = ctx.buildkernel(SOURCE, "late<int>")
    run(ctx.buildkernel(SOURCE, "set"), 4)
    assert run(late) == run(ctx.buildkernel(SOURCE, "get")) == 444
    with pytest.raises(pk.UnsupportedError, match=r"(?s)share the variable 'value'.*buildmodule"):
        ctx.buildkernel(SOURCE, "late<float>")


def test_threads_that_build_different_kernels_share_one_module(ctx):
    with ThreadPoolExecutor(3) as pool:
        setter, *getters = pool.map(lambda n: ctx.buildkernel(SOURCE, n), ["set", "get", "a::get"])
    run(setter, 5)
    assert ([run(get) for get in getters], ctx.stats()["compiles"]) == ([555, 555], 1)


@pytest.mark.parametrize("include", ["", "#include <own.h>", "#include QUOTE(own.h)"])
def test_pickled_kernels_share_variables_too(ctx, tmp_path, include):
    (tmp_path / "own.h").touch()
    source = f"#define QUOTE(...) #__VA_ARGS__\n{include}\n{SOURCE}"
    folders = [str(tmp_path)] if include else []
    built = [ctx.buildkernel(source, name, include_dirs=folders) for name in ("set", "get")]
    for setter, getter in built, [pickle.loads(pickle.dumps(kernel)) for kernel in built]:
        run(setter, 6)
        assert run(getter) == 666
