// Sums over a vector. Each adds to *total, which the caller zeroes, with one atomic a warp.
// Blocks must be whole warps.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

__device__ void add_warp_sum(float *total, float part)
{
    for (int offset = 16; offset > 0; offset /= 2)
        part += __shfl_down_sync(0xffffffff, part, offset);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, part);
}

extern "C" __global__ void sum(float *total, const float *x, int n)
{
    float part = 0;
    FOR_EACH(i, n, x)
        part += x[i];
    add_warp_sum(total, part);
}

extern "C" __global__ void sum_differences(float *total, const float *x, const float *y, int n)
{
    float part = 0;
    FOR_EACH(i, n, x)
        part += x[i] - y[i];
    add_warp_sum(total, part);
}

extern "C" __global__ void dot(float *total, const float *x, const float *y, int n)
{
    float part = 0;
    FOR_EACH(i, n, x)
        part += x[i] * y[i];
    add_warp_sum(total, part);
}
