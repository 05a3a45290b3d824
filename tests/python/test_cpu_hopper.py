"""Whole kernels that need sm_90 or alloca, as nvcc compiles them. A GPU must pass these too."""

import numpy as np
import pytest
from locations import NVCC
from test_bindkernel import nvcc_ptx

import polykern as pk

needs_nvcc = pytest.mark.skipif(not NVCC, reason="needs nvcc")
SOURCE = r"""
#include <alloca.h>
#include <cooperative_groups.h>
#include <cuda/ptx>
namespace cg = cooperative_groups;

__global__ void __cluster_dims__(2, 2, 1) where(int *out) {
    cg::cluster_group cluster = cg::this_cluster();
    cg::grid_group grid = cg::this_grid();
    out += 6 * (blockIdx.y * gridDim.x + blockIdx.x);
    out[0] = cluster.block_rank(), out[1] = cluster.num_blocks(), out[2] = cluster.block_index().y;
    out[3] = grid.cluster_index().x, out[4] = grid.dim_clusters().x;
    out[5] = __clusterDimIsSpecified();
}

// Each block of a cluster owns a quarter of the bins.
__global__ void __cluster_dims__(2, 2, 1) histogram(const int *values, int *bins) {
    __shared__ int own[16];
    cg::cluster_group cluster = cg::this_cluster();
    if (threadIdx.x < 16) own[threadIdx.x] = 0;
    cluster.sync();
    int value = values[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x];
    int *theirs = cluster.map_shared_rank(own, value / 16);
    if (cluster.query_shared_rank(theirs) == value / 16) atomicAdd(theirs + value % 16, 1);
    cluster.sync();
    int rank = cluster.block_index().y * 2 + cluster.block_index().x;
    if (threadIdx.x < 16) atomicAdd(bins + rank * 16 + threadIdx.x, own[threadIdx.x]);
}

// Each thread sends its number to the next block, and adds to what that block had.
__global__ void __cluster_dims__(4, 1, 1) ring(int *out) {
    using namespace cuda::ptx;
    __shared__ unsigned inbox[64], total;
    __shared__ uint64_t arrived;
    cg::cluster_group cluster = cg::this_cluster();
    if (!threadIdx.x) {
        total = 1000;
        mbarrier_init(&arrived, 1);
        mbarrier_arrive_expect_tx(sem_release, scope_cluster, space_shared, &arrived, 64 * 8);
    }
    cluster.sync();
    unsigned next = (cluster.block_rank() + 1) % 4, me = blockIdx.x * 64 + threadIdx.x;
    uint64_t *signal = cluster.map_shared_rank(&arrived, next);
    st_async(cluster.map_shared_rank(inbox + threadIdx.x, next), me, signal);
    red_async(op_add, cluster.map_shared_rank(&total, next), 1u, signal);
    while (!mbarrier_try_wait_parity(sem_acquire, scope_cluster, &arrived, 0)) {}
    out[me] = inbox[threadIdx.x] + total;
    cluster.sync();
}

__global__ void __cluster_dims__(2, 1, 1) overrun(int at) {
    __shared__ int own[16];
    *(volatile int *)(cg::this_cluster().map_shared_rank(own, 1 - blockIdx.x) + at) = 1;
    cg::this_cluster().sync();
}

__device__ __noinline__ int sum_of_squares(int n) {
    volatile int *squares = (int *)alloca(n * sizeof(int));
    for (int i = 0; i < n; i++) squares[i] = i * i;
    int sum = 0;
    for (int i = 0; i < n; i++) sum += squares[i];
    return sum;
}
__global__ void allocate(int *out, int n) {
    volatile int *kept = (int *)alloca((threadIdx.x % 3 + 1) * sizeof(int));
    *kept = 0;
    for (int round = 0; round < 1000; round++) *kept += sum_of_squares(n + threadIdx.x % 5);
    out[blockIdx.x * blockDim.x + threadIdx.x] = *kept;
}

__global__ void align(const unsigned *a, const unsigned *b, unsigned *out) {
    int i = threadIdx.x;
    out[i] = __viaddmax_s16x2_relu(a[i], b[i], __vimin3_s16x2(a[i], b[i], 0x00050005));
}
"""


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    return nvcc_ptx(tmp_path_factory.mktemp("hopper"), SOURCE, "-arch=sm_90")


def test_blocks_know_their_place_in_a_cluster(hopper, ptx):
    out = np.zeros((4, 6, 6), np.int32)
    hopper.bindkernel(ptx, "where")((6, 4), 1)(out)
    expected = [[[y % 2 * 2 + x % 2, 4, y % 2, x // 2, 3, 1] for x in range(6)] for y in range(4)]
    assert out.tolist() == expected


def test_a_cluster_shares_its_blocks_memory(hopper, ptx):
    values = np.random.default_rng(0).integers(0, 64, 6 * 4 * 70, np.int32)
    bins = np.zeros(64, np.int32)
    hopper.bindkernel(ptx, "histogram")((6, 4), 70)(values, bins)
    assert bins.tolist() == np.bincount(values, minlength=64).tolist()


def test_asynchronous_stores_signal_another_block(hopper, ptx):
    out = np.zeros((30, 4, 64), np.int32)
    hopper.bindkernel(ptx, "ring")(120, 64)(out)
    assert (out == np.roll(np.arange(out.size).reshape(out.shape), 1, axis=1) + 1064).all()


def test_alloca_lasts_until_its_function_returns(hopper, ptx):
    out = np.zeros((4, 40), np.int32)
    hopper.bindkernel(ptx, "allocate")(4, 40)(out, 20)
    assert (out == [1000 * sum(i * i for i in range(20 + t % 5)) for t in range(40)]).all()


def test_dynamic_programming_intrinsics(hopper, ptx):
    a, b = np.random.default_rng(0).integers(-9000, 9000, (2, 128), np.int16)
    out = np.zeros(64, np.uint32)
    hopper.bindkernel(ptx, "align")(1, 64)(a.view(np.uint32), b.view(np.uint32), out)
    expected = np.maximum(a + b, np.minimum(np.minimum(a, b), 5)).clip(0)
    assert out.view(np.int16).tolist() == expected.tolist()


def test_the_cpu_checks_another_blocks_memory_and_the_stack(ptx):
    with pk.Context(backend="cpu", check="race") as cpu:
        cpu.bindkernel(ptx, "overrun")(2, 1)(15)
        cpu.synchronize()
        with pytest.raises(pk.FaultError, match="offset 64 of another block's shared memory"):
            cpu.bindkernel(ptx, "overrun")(2, 1)(16)
            cpu.synchronize()
        with pytest.raises(pk.FaultError, match="overflowed its stack"):
            cpu.bindkernel(ptx, "allocate")(1, 1)(np.zeros(1, np.int32), 10000)


@pytest.mark.parametrize("compiler", ["nvrtc", pytest.param("nvcc", marks=needs_nvcc)])
def test_a_source_that_needs_sm_90_gets_it(hopper, compiler):
    source = """__global__ void __cluster_dims__(2, 1, 1) k(float2 *sum) {
        atomicAdd(sum, make_float2(__clusterSizeInBlocks(), __clusterRelativeBlockRank()));
    }"""
    total = np.zeros(2, np.float32)
    hopper.buildkernel(source, "k", compiler=compiler)(6, 1)(total)
    assert total.tolist() == [12, 3]
