// Reductions and scans.
#include <cfloat>

constexpr unsigned FULL = 0xffffffff;

__global__ void sum_interleaved(const int *in, int *sums, int n)
{
    extern __shared__ int partial[];
    unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (unsigned s = 1; s < blockDim.x; s *= 2) {
        if (t % (2 * s) == 0)
            partial[t] += partial[t + s];
        __syncthreads();
    }
    if (t == 0)
        sums[blockIdx.x] = partial[0];
}

template <typename T, unsigned THREADS>
__global__ void sum_volatile_tail(const T *in, T *sums, int n)
{
    __shared__ T partial[THREADS];
    unsigned t = threadIdx.x;
    T sum = 0;
    for (int i = blockIdx.x * THREADS + t; i < n; i += THREADS * gridDim.x)
        sum += in[i];
    partial[t] = sum;
    __syncthreads();
    for (unsigned s = THREADS / 2; s > 32; s >>= 1) {
        if (t < s)
            partial[t] = sum += partial[t + s];
        __syncthreads();
    }
    if (t >= 32)
        return;
    volatile T *tail = partial;
#pragma unroll
    for (unsigned s = 32; s > 0; s >>= 1) {
        sum += tail[t + s];
        __syncwarp();
        tail[t] = sum;
        __syncwarp();
    }
    if (t == 0)
        sums[blockIdx.x] = sum;
}
template __global__ void sum_volatile_tail<double, 128>(const double *, double *, int);

__global__ void dot_float4(const float4 *__restrict__ x, const float4 *__restrict__ y, float *out,
                           int quads)
{
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < quads; i += blockDim.x * gridDim.x) {
        float4 a = __ldg(x + i), b = y[i];
        sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    for (int offset = warpSize / 2; offset; offset /= 2)
        sum += __shfl_down_sync(FULL, sum, offset);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(out, sum);
}

struct Best {
    float value;
    int index;
    __device__ Best operator|(Best other) const
    {
        return other.value > value || (other.value == value && other.index < index) ? other : *this;
    }
};

__global__ void argmax_rows(const float *in, int *out, int columns)
{
    Best best = {-FLT_MAX, columns};
    for (int c = threadIdx.x; c < columns; c += 32)
        best = best | Best{in[blockIdx.x * columns + c], c};
    for (int bit = 16; bit; bit >>= 1)
        best = best |
               Best{__shfl_xor_sync(FULL, best.value, bit), __shfl_xor_sync(FULL, best.index, bit)};
    if (threadIdx.x == 7)
        out[blockIdx.x] = best.index;
}

__device__ unsigned blocks_done;

// The block that finishes last adds up the others' sums, and resets the counter.
__global__ void sum_last_block(const int *in, volatile long long *sums, long long *total)
{
    __shared__ unsigned long long sum;
    __shared__ bool is_last;
    if (threadIdx.x == 0)
        sum = 0;
    __syncthreads();
    atomicAdd(&sum, (unsigned long long)in[blockIdx.x * blockDim.x + threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) {
        sums[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (is_last && threadIdx.x < gridDim.x)
        atomicAdd((unsigned long long *)total, (unsigned long long)sums[threadIdx.x]);
}

__global__ void range_and_count(const int *in, int *out)
{
    int x = in[blockIdx.x * blockDim.x + threadIdx.x];
    int low = __reduce_min_sync(FULL, x), high = __reduce_max_sync(FULL, x);
    int positive = __syncthreads_count(x > 0);
    if (threadIdx.x % 32 == 0) {
        atomicMin(out, low);
        atomicMax(out + 1, high);
    }
    if (threadIdx.x == 0)
        atomicAdd(out + 2, positive);
}

__global__ void sum_kahan(const float *in, float *out, int rows, int columns)
{
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= columns)
        return;
    float sum = 0, lost = 0;
    for (int r = 0; r < rows; r++) {
        float term = in[r * columns + c] - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    out[c] = sum;
}

__global__ void scan_double_buffered(int *data)
{
    __shared__ int buffer[2][200];
    int t = threadIdx.x, side = 0;
    data += blockIdx.x * 200;
    buffer[0][t] = data[t];
    __syncthreads();
    for (int step = 1; step < 200; step *= 2, side ^= 1) {
        buffer[side ^ 1][t] = buffer[side][t] + (t >= step ? buffer[side][t - step] : 0);
        __syncthreads();
    }
    data[t] = buffer[side][t];
}

#define PADDED(i) ((i) + ((i) >> 5))

__global__ void scan_up_and_down(unsigned *data, int n)
{
    extern __shared__ unsigned tree[];
    int t = threadIdx.x, stride = 1;
    tree[PADDED(t)] = data[t];
    tree[PADDED(t + n / 2)] = data[t + n / 2];
    for (int active = n / 2; active > 0; active /= 2, stride *= 2) {
        __syncthreads();
        if (t < active)
            tree[PADDED(stride * (2 * t + 2) - 1)] += tree[PADDED(stride * (2 * t + 1) - 1)];
    }
    if (t == 0)
        tree[PADDED(n - 1)] = 0;
    for (int active = 1; active < n; active *= 2) {
        stride /= 2;
        __syncthreads();
        if (t < active) {
            int left = PADDED(stride * (2 * t + 1) - 1), right = PADDED(stride * (2 * t + 2) - 1);
            unsigned before = tree[right];
            tree[right] += tree[left];
            tree[left] = before;
        }
    }
    __syncthreads();
    data[t] = tree[PADDED(t)];
    data[t + n / 2] = tree[PADDED(t + n / 2)];
}

template <typename T> __device__ T warp_scan(T x)
{
    for (int step = 1; step < 32; step *= 2) {
        T below = __shfl_up_sync(FULL, x, step);
        if (threadIdx.x % 32 >= step)
            x += below;
    }
    return x;
}

// One pass: each block takes a ticket, and waits for the running total of the ticket before.
__global__ void scan_chained(long long *data, volatile long long *totals, int *ready, int *tickets)
{
    __shared__ long long warp_sums[32], carry;
    __shared__ int ticket;
    int t = threadIdx.x, warp = t / 32, warps = blockDim.x / 32;
    if (t == 0)
        ticket = atomicAdd(tickets, 1);
    __syncthreads();
    long long x = warp_scan(data[ticket * blockDim.x + t]);
    if (t % 32 == 31)
        warp_sums[warp] = x;
    __syncthreads();
    if (warp == 0)
        warp_sums[t] = warp_scan(t < warps ? warp_sums[t] : 0);
    __syncthreads();
    if (t == 0) {
        while (ticket && !atomicAdd(&ready[ticket - 1], 0)) {
        }
        __threadfence();
        carry = ticket ? totals[ticket - 1] : 0;
        totals[ticket] = carry + warp_sums[warps - 1];
        __threadfence();
        atomicExch(&ready[ticket], 1);
    }
    __syncthreads();
    data[ticket * blockDim.x + t] = x + carry + (warp ? warp_sums[warp - 1] : 0);
}

__global__ void scan_segmented(int *data, const bool *starts)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x & 31, x = data[i];
    unsigned heads = (__ballot_sync(FULL, starts[i]) | 1) & (FULL >> (31 - lane));
    int distance = lane - (31 - __clz(heads));
    for (int step = 1; step < 32; step <<= 1) {
        int below = __shfl_up_sync(FULL, x, step);
        x += step <= distance ? below : 0;
    }
    data[i] = x;
}

__global__ void compact_positive(const int *in, int *out, int *count, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    bool keep = i < n && in[i] > 0;
    unsigned keepers = __ballot_sync(FULL, keep), below;
    if (!keep)
        return;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
    int base = 0;
    if (!(keepers & below))
        base = atomicAdd(count, __popc(keepers));
    out[__shfl_sync(keepers, base, __ffs(keepers) - 1) + __popc(keepers & below)] = in[i];
}
