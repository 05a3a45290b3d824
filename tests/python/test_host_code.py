"""The kernels of a whole program for nvcc build, with its host code left out."""

import numpy as np
import pytest

import polykern as pk

PROGRAM = r"""#include <cuda_runtime.h>
#include <iostream>
#include <sys/time.h>
#include <vector>
using namespace std;
using std::cout;

#define CHECK(call) do { \
    if (call != cudaSuccess) { cerr << "failed }" << endl; exit(1); } \
} while (0)

namespace app {
constexpr int SCALE = 1'000;
struct Pair { float a, b; };
struct Timer { timeval began; double seconds() { return began.tv_sec; } };
vector<float> samples = {1, 2};
int verbosity;
__host__ __device__ inline float scaled(float x) { return SCALE * x; }
__host__ void log(const string &words = {}) { cout << words; /* } */ }
}

static void fill(float *x, int n)
{
#define BIAS 5
    for (int i = 0; i < n; i++) x[i] = rand();
}
void prepare(float *x) { fill(x, 4); }

extern "C" {
__global__ void scale(float *x) {
    app::Pair p = {x[threadIdx.x], BIAS};
    x[threadIdx.x] = app::scaled(p.a) + p.b; // KERNEL
}
void launch(float *x) { scale<<<1, 4>>>(x); }
}

int main(int argc, char **argv)
{
    float *x;
    CHECK(cudaMalloc(&x, 16));
    prepare(x);
    launch(x);
}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_programs_kernel_runs(ctx, line_end):
    x = ctx.array(np.arange(4, dtype=np.float32))
    ctx.buildkernel(PROGRAM.replace("\n", line_end), "scale")(1, 4)(x)
    assert x.tolist() == [5, 1005, 2005, 3005]


def test_a_launcher_alone_marks_a_program(ctx):
    source = "template <int N> __global__ void k(int *x) { *x = N; }\n"
    x = ctx.eval("int[1]")
    module = ctx.buildmodule(source + "void go(int *x) { k<3><<<1, 1>>>(x); }", kernels=["k<7>"])
    module.kernel("k<7>")(1, 1)(x)
    assert x[0] == 7


def test_only_the_errors_in_device_code_are_reported(ctx):
    with pytest.raises(pk.CompileError, match=r'kernel.cu\(32\).*"typo"') as caught:
        ctx.buildkernel(PROGRAM.replace("// KERNEL", "typo++;"), "scale")
    assert str(caught.value).count("): error") == 1


def test_a_kernel_cannot_use_host_code(ctx):
    with pytest.raises(pk.CompileError, match=r'kernel.cu\(32\).*"fill"'):
        ctx.buildkernel(PROGRAM.replace("// KERNEL", "fill(x, 1);"), "scale")


def test_with_no_host_code_an_unmarked_function_keeps_its_errors(ctx):
    with pytest.raises(pk.CompileError, match="typo"):
        ctx.buildkernel("int unused() { return typo; }\n__global__ void k() {}", "k")


def test_an_unmarked_variable_is_the_devices(ctx):
    x = ctx.eval("int[1]")
    ctx.buildkernel("int seven = 7;\n__global__ void k(int *x) { *x = seven; }", "k")(1, 1)(x)
    assert x[0] == 7
