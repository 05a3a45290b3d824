"""The headers that kernels include compile with no flags, and with NVRTC alone."""

import functools
import math

import numpy as np
import pytest

LIBC = ["stdint", "stddef", "math", "stdio", "stdlib", "string", "assert", "float", "limits"]
STANDARD = [
    *(f"{name}.h" for name in LIBC),
    *(f"c{name}" for name in LIBC),
    *["limits", "type_traits", "algorithm", "utility", "stdbool.h"],
    *["array", "functional", "initializer_list", "new", "tuple"],
]
TOOLKIT = [
    *["cuda.h", "cuda_runtime.h", "device_launch_parameters.h", "cuda_fp16.h", "cuda_bf16.h"],
    *[
        "cooperative_groups.h",
        "cuda/std/cmath",
        "cuda/std/cstdint",
        "cuda/std/cfloat",
        "cuda/atomic",
    ],
    "cub/block/block_reduce.cuh",
]

USES = """
__device__ constexpr float unbounded = -INFINITY;
struct S { char c; int64_t i; };
static_assert(std::is_same_v<std::remove_cv_t<const uint8_t>, std::uint8_t>);
namespace inner {
using namespace std;
__device__ double unqualified(float x) { return min(x, 2.0f) + max(1, 2) + sqrt(x) + abs(-x); }
}
__global__ void k(double *out, float four) {
    assert(four > 0);
    double values[] = {INFINITY, NAN, M_PI, FLT_MAX, DBL_EPSILON, INT_MAX, UINT32_MAX,
        std::numeric_limits<float>::lowest(), std::min(four, 3.0f), std::sqrt(four),
        (double)std::isnan(NAN), offsetof(S, i), std::pow(four, 2), inner::unqualified(four),
        std::abs(-four), HUGE_VAL};
    std::memcpy(out, values, sizeof values);
}
"""
MOST = float(np.finfo("float32").max)
EXPECTED = [math.inf, math.nan, math.pi, MOST, 2**-52, 2**31 - 1, 2**32 - 1, -MOST]
EXPECTED += [3, 2, 1, 8, 16, 10, 4, math.inf]


@pytest.fixture
def build(ctx):
    return functools.partial(ctx.buildkernel, compiler="nvrtc")


def including(headers):
    return "".join(f"#include <{header}>\n" for header in headers)


@pytest.mark.parametrize("headers", [STANDARD, STANDARD + TOOLKIT, (STANDARD + TOOLKIT)[::-1]])
def test_headers_compile_together_in_either_order(ctx, build, headers):
    out = ctx.DeviceArray("double", len(EXPECTED))
    build(including(headers) + USES, "k")(1, 1)(out, 4)
    np.testing.assert_allclose(np.array(out), EXPECTED, rtol=1e-6)


@pytest.mark.parametrize("header", [*STANDARD, "cuda.h"])
def test_each_header_stands_alone(build, header):
    assert build(including([header]) + "__global__ void k() {}", "k").name == "k"


def test_c_headers_serve_a_cxx14_source(ctx, build):
    source = including(["stdint.h", "limits.h", "float.h", "math.h", "algorithm"])
    source += """__global__ void k(uint64_t *out) {
        register int i = FLT_MAX > 1; *out = UINT64_MAX - i; }"""
    out = ctx.DeviceArray("uint64", 1)
    build(source, "k")(1, 1)(out)
    assert out[0] == 2**64 - 2


def test_what_nvcc_includes_unasked_is_there_or_may_be_defined(ctx, build):
    body = "__global__ void k(float *out) { uint one = 1; *out = one * M_PI; }"
    out = ctx.DeviceArray("float", 1)
    build(body, "k")(1, 1)(out)
    assert out[0] == pytest.approx(math.pi)
    build("typedef long uint; const float M_PI = 3;" + body, "k")(1, 1)(out)
    assert out[0] == 3


def test_ssize_t_and_the_profilers_header(ctx, build):
    source = """#include <cuda_profiler_api.h>
    __global__ void k(long *out) { ssize_t n = -1; *out = n * sizeof n; }"""
    out = ctx.DeviceArray("long", 1)
    build(source, "k")(1, 1)(out)
    assert out[0] == -8


def test_host_function_beside_a_kernel_is_no_error(ctx, build):
    source = """int blocks_for(int n) { return (n + 127) / 128; }
    __global__ void k(int *out) { *out = 1; }"""
    out = ctx.DeviceArray("int", 1)
    build(source, "k")(1, 1)(out)
    assert out[0] == 1


def test_cub_reduces_a_block(ctx, build):
    source = """#include <cub/cub.cuh>
    __device__ int total;
    __global__ void k() {
        using Reduce = cub::BlockReduce<int, 128>;
        __shared__ Reduce::TempStorage storage;
        int sum = Reduce(storage).Sum((int)threadIdx.x);
        if (threadIdx.x == 0) total = sum;
    }"""
    module = ctx.buildmodule(source)
    module.kernel("k")(1, 128)()
    assert module.variable("total")[0] == 127 * 64


def test_static_and_dynamic_shared_memory_pass_48_kib_together(ctx, build):
    source = """__global__ void k(int *out, int last) {
        __shared__ volatile int fixed[4];
        extern __shared__ volatile int rest[];
        fixed[last % 4] = 1; rest[last] = 2;
        *out = fixed[last % 4] + rest[last];
    }"""
    out = ctx.DeviceArray("int", 1)
    build(source, "k")(1, 1, 49152)(out, 49152 // 4 - 1)
    assert out[0] == 3


def test_thrusts_complex_numbers_compute(ctx, build):
    source = """#include <thrust/complex.h>
    __global__ void k(thrust::complex<float> z, float *out) {
        z *= thrust::conj(z) + 1.0f;
        out[0] = z.real(), out[1] = z.imag(), out[2] = thrust::norm(z);
    }"""
    out = ctx.eval("float[3]")
    build(source, "k")(1, 1)(3 + 4j, out)
    assert out.tolist() == [28, 4, 800]


def test_every_librarys_complex_pointer_takes_a_complex_array(ctx, build):
    source = """#include <cuComplex.h>
    #include <thrust/complex.h>
    #include <cuda/std/complex>
    __global__ void k(cuComplex *a, thrust::complex<float> *b, cuda::std::complex<double> *c) {
        *a = cuConjf(*a);
        *b *= thrust::complex<float>(c->real(), c->imag());
    }"""
    a, b = ctx.array([1j], "complex64"), ctx.array([1j], "complex64")
    build(source, "k")(1, 1)(a, b, ctx.array([2j]))
    assert (a[0], b[0]) == (-1j, -2)


LIBRARY = """
using namespace std;
__device__ tuple<int, float> both(int a) { return {a, a / 2.f}; }
__global__ void k(float *out, std::array<int, 3> given, pair<int, float> *pairs) {
    std::array<int, 3> sums{};
    int n = 0;
    for (int extra : std::initializer_list<int>{10, 20, 30})
        sums[n] = std::plus<>()(given[n], extra), n++;
    auto [whole, half] = both(sums.back());
    pair<int, float> a = make_pair(whole, half), b{1, 2};
    swap(a, b);
    std::swap(given, sums);
    std::tie(n, *out) = std::make_tuple(std::get<0>(b), b.second);
    new (out + 1) float(std::exchange(n, given[0]));
    out[2] = std::apply(std::multiplies<float>(), both(n)) + std::tuple_size<decltype(a)>::value;
    out[3] = std::greater<>()(b, a) + sums.size();
}
"""


def test_the_containers_and_functors_of_the_standard_library(ctx, build):
    out = ctx.DeviceArray("float", 4)
    source = including(["array", "functional", "initializer_list", "new", "tuple"]) + LIBRARY
    build(source, "k")(1, 1)(out, np.int32([1, 2, 3]), None)
    assert out.tolist() == [16.5, 33, 62.5, 4]


def test_utility_has_pair_and_leaves_that_name_to_a_source_that_defines_it(ctx, build):
    out = ctx.DeviceArray("int", 1)
    body = "__global__ void k(int *out) { pair<int, int> p{1, 2}; *out += p.second; }"
    head = including(["utility"]) + "using namespace std;"
    build(head + body, "k")(1, 1)(out)
    build(head + "template <class A, class B> struct pair { A second; B b; };" + body, "k")(1, 1)(
        out
    )
    assert out[0] == 3


def test_min_and_max_mix_the_64_bit_types_as_under_nvcc(ctx, build):
    source = """#include <algorithm>
    #include <stdint.h>
    __global__ void k(int64_t *out, uint64_t u, size_t size, int64_t i, long l) {
        int64_t all[] = {(int64_t)min(u, size), (int64_t)max(size, u), min(i, l), max(l, i),
                         (int64_t)min(i, size), (int64_t)max(u, l), (int64_t)std::min(size, u),
                         std::max(i, l), min(1, 2)};
        memcpy(out, all, sizeof all);
    }"""
    out = ctx.DeviceArray("long", 9)
    build(source, "k")(1, 1)(out, 2**40, 7, -3, -5)
    assert out.tolist() == [7, 2**40, -5, -3, 7, -5, 7, -3, 1]


def test_curand_draws_normal_numbers(ctx, build):
    source = """#include <curand_kernel.h>
    __global__ void k(float *out) {
        curandStatePhilox4_32_10_t state;
        curand_init(7, threadIdx.x, 0, &state);
        out[threadIdx.x] = curand_normal(&state);
    }"""
    out = np.zeros(1024, np.float32)
    build(source, "k")(1, 1024)(out)
    assert abs(out.mean()) < 0.15 and abs(out.std() - 1) < 0.1


def test_a_sources_own_max_wins_for_mixed_types(ctx, build):
    source = """#include <stdint.h>
    using namespace std;
    template <class A, class B> __device__ int max(const A &, const B &) { return 99; }
    __global__ void k(long *out, int64_t a, long b) { out[0] = max(a, b), out[1] = min(a, b); }"""
    out = ctx.DeviceArray("long", 2)
    build(source, "k")(1, 1)(out, 1, 2)
    assert out.tolist() == [99, 1]
