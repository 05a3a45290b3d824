// Tensor cores, asynchronous copies, cooperative groups, CUB and indirect calls.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cuda_pipeline.h>
#include <mma.h>

namespace cg = cooperative_groups;
using namespace nvcuda;

__global__ void product_wmma(const half *a, const half *b_transposed, float *c, int n, int k)
{
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    int row = blockIdx.x * 16, column = threadIdx.y * 16;
    wmma::fill_fragment(sum, 0.0f);
#pragma unroll 1
    for (int i = 0; i < k; i += 16) {
        wmma::load_matrix_sync(left, a + row * k + i, k);
        wmma::load_matrix_sync(right, b_transposed + column * k + i, k);
        wmma::mma_sync(sum, left, right, sum);
    }
    for (int i = 0; i < sum.num_elements; i++)
        sum.x[i] = fmaxf(sum.x[i], 0);
    wmma::store_matrix_sync(c + row * n + column, sum, n, wmma::mem_row_major);
}

// One 16 x 8 x 16 product, written as tuned libraries write it.
__global__ void product_mma(const half *a, const half *b_transposed, float *c)
{
    __shared__ __align__(16) half tile[16][16];
    int lane = threadIdx.x, group = lane / 4, pair = lane % 4 * 2;
    ((uint4 *)tile)[lane] = ((const uint4 *)a)[lane];
    __syncwarp();
    unsigned left[4], from = __cvta_generic_to_shared(&tile[lane % 16][lane / 16 * 8]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(left[0]), "=r"(left[1]), "=r"(left[2]), "=r"(left[3])
                 : "r"(from)
                 : "memory");
    const unsigned *right = (const unsigned *)(b_transposed + group * 16 + pair);
    float2 top = {}, bottom = {};
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(top.x), "+f"(top.y), "+f"(bottom.x), "+f"(bottom.y)
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]),
                   "r"(right[4]));
    (float2 &)c[group * 8 + pair] = top;
    (float2 &)c[(group + 8) * 8 + pair] = bottom;
}

__global__ void sum_pipelined(const int4 *in, int *out, int tiles)
{
    __shared__ int4 stages[2][64];
    int t = threadIdx.x, sum = 0;
    __pipeline_memcpy_async(&stages[0][t], &in[t], sizeof(int4));
    __pipeline_commit();
    for (int i = 0; i < tiles; i++) {
        if (i + 1 < tiles)
            __pipeline_memcpy_async(&stages[(i + 1) % 2][t], &in[(i + 1) * 64 + t], sizeof(int4));
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        int4 q = stages[i % 2][63 - t];
        sum += q.x + q.y + q.z + q.w;
        __syncthreads();
    }
    out[t] = sum;
}

__global__ void tiles_reduce_and_scan(int *data, int *largest)
{
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    int i = cg::this_grid().thread_rank(), x = data[i],
        top = cg::reduce(tile, x, cg::greater<int>());
    data[i] = cg::inclusive_scan(tile, x);
    if (tile.thread_rank() == 0)
        largest[i / 16] = top;
}

__global__ void append_coalesced(const int *in, int *out, int *count)
{
    int x = in[blockIdx.x * blockDim.x + threadIdx.x];
    if (x % 3 == 0) {
        cg::coalesced_group active = cg::coalesced_threads();
        int base = active.thread_rank() == 0 ? atomicAdd(count, active.size()) : 0;
        out[active.shfl(base, 0) + active.thread_rank()] = x;
    }
}

__global__ void smooth_whole_grid(float *x, float *spare, int steps)
{
    cg::grid_group grid = cg::this_grid();
    int i = grid.thread_rank(), n = grid.size();
    while (steps--) {
        spare[i] = (x[(i + 1) % n] + x[(i + n - 1) % n]) / 2;
        grid.sync();
        x[i] = spare[i];
        grid.sync();
    }
}

__global__ void cub_sum_and_scan(int *data, int *sums)
{
    using Load = cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Reduce = cub::BlockReduce<int, 64>;
    using Scan = cub::BlockScan<int, 64>;
    __shared__ union {
        Load::TempStorage load;
        Reduce::TempStorage reduce;
        Scan::TempStorage scan;
    } storage;
    int items[4];
    Load(storage.load).Load(data + blockIdx.x * 256, items);
    __syncthreads();
    int sum = Reduce(storage.reduce).Sum(items);
    __syncthreads();
    Scan(storage.scan).ExclusiveSum(items, items);
    cub::StoreDirectBlocked(threadIdx.x, data + blockIdx.x * 256, items);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

__global__ void cub_sort(float *data)
{
    using Sort = cub::BlockRadixSort<float, 64, 2>;
    __shared__ Sort::TempStorage storage;
    float keys[2];
    cub::LoadDirectBlocked(threadIdx.x, data + blockIdx.x * 128, keys);
    Sort(storage).Sort(keys);
    cub::StoreDirectBlocked(threadIdx.x, data + blockIdx.x * 128, keys);
}

struct Shape {
    float size;
    __device__ virtual float area() const = 0;
};

struct Square : Shape {
    __device__ float area() const override
    {
        return size * size;
    }
};

struct Circle : Shape {
    __device__ float area() const override
    {
        return 3.14159265f * size * size;
    }
};

__global__ void virtual_areas(const int *kinds, float *sizes)
{
    Square square;
    Circle circle;
    Shape *shapes[] = {&square, &circle}, *shape = shapes[kinds[threadIdx.x]];
    shape->size = sizes[threadIdx.x];
    sizes[threadIdx.x] = shape->area();
}
