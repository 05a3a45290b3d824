"""The names and parameter types of kernels that only their symbols describe."""

import numpy as np
import pytest
from test_bindkernel import nvcc_ptx

import polykern as pk

SOURCE = """
template <class T> struct traits {
    static constexpr bool ok = true;
    struct inner { static constexpr int n = 3; };
    typedef T *pointer; typedef long size; typedef T real; struct pair { T a, b; };
};
template <bool, class T = void> struct enable { typedef T type; };
template <class T, int N> struct row { T x[N]; };
template <class T> constexpr int two() { return 2; }
struct S { int m; static void go(); void operator()(int) const; S(); };
static __device__ float add(float a, float b) { return a + b; }

template <class T> __global__ typename enable<traits<T>::ok && sizeof(T) >= 4>::type
guarded(T *, const T *, traits<T> *, traits<T> *) {}
template <class T>
__global__ void sized(row<T, traits<T>::inner::n>, row<T, T(1) ? two<T>() : 3> *, T *, T (*)[4]) {}
template <float (*f)(float, float), class... T> __global__ void apply(float *x, T... more) {
    *x = f(more...);
}
template <int S::*m> __global__ void member(S *, int S::*, void (*)(int), char *const *) {}
template <class T> __global__ void
opaque(typename traits<T>::size at, typename traits<T>::pointer x, typename traits<T>::real scale,
       typename traits<T>::pair p, decltype(sizeof(T) > 1) on, typename traits<T>::real *y) {
    x[at] = on ? scale * p.a + p.b + *y : 0;
}
template <class F, class... A> static __global__ void run(F f, A... a) { f(a...); }
namespace { __global__ void hidden(unsigned *) {} }

template <class T> void host(T *p) {
    run<<<1, 1>>>([=] __device__(int i, T v) { p[i] = v; }, 1, T());
}
void S::go() { run<<<1, 1>>>([] __device__(float *x) { *x = 7; }, (float *)0); }
void S::operator()(int) const { run<<<1, 1>>>([] __device__() {}); }
int main() {
    guarded<int><<<1, 1>>>(0, 0, 0, 0);
    sized<short><<<1, 1>>>({}, 0, 0, 0);
    apply<add><<<1, 1>>>(0, 1.f, 2.0);
    member<&S::m><<<1, 1>>>(0, 0, 0, 0);
    opaque<float><<<1, 1>>>(0, 0, 0, {}, 0, 0);
    hidden<<<1, 1>>>(0);
    host((double *)0);
    run<<<1, 1>>>([] __device__() {});
    run<<<1, 1>>>([] __device__() {});
}
"""
IN_HOST = "host<double>(double*)::{lambda(int, double)#1}"
IN_GO = "S::go()::{lambda(float*)#1}"
TYPES = {
    "guarded<int>": ["int*", "const int*", "traits<int>*", "traits<int>*"],
    "sized<short>": ["row<short, ?>", "row<short, ?>*", "short*", "short(*)[4]"],
    "apply<&add, float, double>": ["float*", "float", "double"],
    "member<&S::m>": ["S*", "int S::*", "void(*)(int)", "char* const*"],
    "opaque<float>": ["int64", "void*", "float", "byte[8]", "int8", "traits<float>::real*"],
    "hidden": ["unsigned int*"],
    f"run<{IN_HOST}, int, double>": [IN_HOST, "int", "double"],
    f"run<{IN_GO}, float*>": [IN_GO, "float*"],
    "run<S::operator(int)::{lambda()#1}>": ["S::operator(int)::{lambda()#1}"],
    "run<main::{lambda()#1}>": ["main::{lambda()#1}"],
    "run<main::{lambda()#2}>": ["main::{lambda()#2}"],
}


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    return nvcc_ptx(tmp_path_factory.mktemp("mangled"), SOURCE, "--extended-lambda")


@pytest.mark.parametrize("name", TYPES)
def test_kernel_is_found_by_name_with_its_types(ctx, ptx, name):
    assert [p["type"] for p in ctx.bindkernel(ptx, name).parameters] == TYPES[name]


def test_packs_and_lambdas_take_their_arguments(ctx, ptx):
    x = ctx.array(np.zeros(1, np.float32))
    ctx.bindkernel(ptx, "apply<&add, float, double>")(1, 1)(x, 1.5, 2)
    assert x[0] == 3.5
    ctx.bindkernel(ptx, f"run<{IN_GO}, float*>")(1, 1)(b"\0", x)
    assert x[0] == 7


def test_dependent_types_are_what_the_code_uses_them_as(ctx, ptx):
    x, y = ctx.array(np.zeros(3, np.float32)), ctx.array(np.ones(1, np.float32))
    launch = ctx.bindkernel(ptx, "opaque<float>")(1, 1)
    pair = np.array([3, 4], np.float32).tobytes()
    launch(2, x, 10, pair, 1, y)
    assert x.tolist() == [0, 0, 35]
    with pytest.raises(pk.Error, match="parameter 1"):
        launch(x, x, 10, pair, 1, y)


@pytest.mark.parametrize(
    "symbol",
    [
        "_Z1k" + "P" * 5000,
        "_Z1kIPT_EvT_",
        "_Z1kI1aIiiE"
        + "".join(f"S0_IS{i}_S{i}_E" for i in "123456789ABCDEFGHIJKLMNOPQRSTUV")
        + "Ev",
    ],
    ids=["deep", "circular", "enormous"],
)
def test_absurd_symbol_still_binds(ctx, symbol):
    head = ".version 8.0\n.target sm_80\n.address_size 64\n"
    code = f"{head}.entry {symbol}(.param .u64 x) {{ ret; }}".encode()
    assert len(ctx.bindkernel(code, symbol).parameters) == 1
