"""The headers that kernels include compile with no flags."""

import math

import numpy as np
import pytest

LIBC = ["stdint", "stddef", "math", "stdio", "stdlib", "string", "assert", "float", "limits"]
STANDARD = [
    *(f"{name}.h" for name in LIBC),
    *(f"c{name}" for name in LIBC),
    *["limits", "type_traits", "algorithm", "utility", "stdbool.h"],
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


def including(headers):
    return "".join(f"#include <{header}>\n" for header in headers)


@pytest.mark.parametrize("headers", [STANDARD, STANDARD + TOOLKIT, (STANDARD + TOOLKIT)[::-1]])
def test_headers_compile_together_in_either_order(ctx, headers):
    out = ctx.DeviceArray("double", len(EXPECTED))
    ctx.buildkernel(including(headers) + USES, "k")(1, 1)(out, 4)
    np.testing.assert_allclose(np.array(out), EXPECTED, rtol=1e-6)


@pytest.mark.parametrize("header", [*STANDARD, "cuda.h"])
def test_each_header_stands_alone(ctx, header):
    assert ctx.buildkernel(including([header]) + "__global__ void k() {}", "k").name == "k"


def test_c_headers_serve_a_cxx14_source(ctx):
    source = including(["stdint.h", "limits.h", "float.h", "math.h", "algorithm"])
    source += """__global__ void k(uint64_t *out) {
        register int i = FLT_MAX > 1; *out = UINT64_MAX - i; }"""
    out = ctx.DeviceArray("uint64", 1)
    ctx.buildkernel(source, "k")(1, 1)(out)
    assert out[0] == 2**64 - 2


def test_what_nvcc_includes_unasked_is_there_or_may_be_defined(ctx):
    body = "__global__ void k(float *out) { uint one = 1; *out = one * M_PI; }"
    out = ctx.DeviceArray("float", 1)
    ctx.buildkernel(body, "k")(1, 1)(out)
    assert out[0] == pytest.approx(math.pi)
    ctx.buildkernel("typedef long uint; const float M_PI = 3;" + body, "k")(1, 1)(out)
    assert out[0] == 3


@pytest.mark.parametrize(
    "host_code", ["", "\nint main() { cudaProfilerStart(); }"], ids=["kernel", "program"]
)
def test_ssize_t_and_the_profilers_header(ctx, host_code):
    source = """#include <cuda_profiler_api.h>
    __global__ void k(long *out) { ssize_t n = -1; *out = n * sizeof n; }"""
    out = ctx.DeviceArray("long", 1)
    ctx.buildkernel(source + host_code, "k")(1, 1)(out)
    assert out[0] == -8


def test_host_function_beside_a_kernel_is_no_error(ctx):
    source = """int blocks_for(int n) { return (n + 127) / 128; }
    __global__ void k(int *out) { *out = 1; }"""
    out = ctx.DeviceArray("int", 1)
    ctx.buildkernel(source, "k")(1, 1)(out)
    assert out[0] == 1


def test_cub_reduces_a_block(ctx):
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


def test_static_and_dynamic_shared_memory_pass_48_kib_together(ctx):
    source = """__global__ void k(int *out, int last) {
        __shared__ volatile int fixed[4];
        extern __shared__ volatile int rest[];
        fixed[last % 4] = 1; rest[last] = 2;
        *out = fixed[last % 4] + rest[last];
    }"""
    out = ctx.DeviceArray("int", 1)
    ctx.buildkernel(source, "k")(1, 1, 49152)(out, 49152 // 4 - 1)
    assert out[0] == 3


def test_thrusts_complex_numbers_compute(ctx):
    source = """#include <thrust/complex.h>
    __global__ void k(thrust::complex<float> z, float *out) {
        z *= thrust::conj(z) + 1.0f;
        out[0] = z.real(), out[1] = z.imag(), out[2] = thrust::norm(z);
    }"""
    out = ctx.eval("float[3]")
    ctx.buildkernel(source, "k")(1, 1)(3 + 4j, out)
    assert out.tolist() == [28, 4, 800]


def test_every_librarys_complex_pointer_takes_a_complex_array(ctx):
    source = """#include <cuComplex.h>
    #include <thrust/complex.h>
    #include <cuda/std/complex>
    __global__ void k(cuComplex *a, thrust::complex<float> *b, cuda::std::complex<double> *c) {
        *a = cuConjf(*a);
        *b *= thrust::complex<float>(c->real(), c->imag());
    }"""
    a, b = ctx.array([1j], "complex64"), ctx.array([1j], "complex64")
    ctx.buildkernel(source, "k")(1, 1)(a, b, ctx.array([2j]))
    assert (a[0], b[0]) == (-1j, -2)
