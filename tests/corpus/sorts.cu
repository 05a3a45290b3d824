// Sorting, searching, counting, and structures that threads share.
#include <cstdint>

constexpr unsigned FULL = 0xffffffff;

template <typename T> __device__ __forceinline__ void exchange(T &a, T &b)
{
    T old = a;
    a = b;
    b = old;
}

__global__ void sort_bitonic(float *keys, int *values)
{
    __shared__ float key[256];
    __shared__ int value[256];
    unsigned t = threadIdx.x, i = blockIdx.x * 256 + t;
    key[t] = keys[i];
    value[t] = t;
    __syncthreads();
    for (unsigned size = 2; size <= 256; size <<= 1)
        for (unsigned gap = size / 2; gap; gap >>= 1) {
            unsigned other = t ^ gap;
            if (other > t && (key[t] > key[other]) == !(t & size)) {
                exchange(key[t], key[other]);
                exchange(value[t], value[other]);
            }
            __syncthreads();
        }
    keys[i] = key[t];
    values[i] = value[t];
}

__global__ void sort_in_warp(int *data)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = i % 32, x = data[i];
#pragma unroll
    for (int size = 2; size <= 32; size *= 2)
#pragma unroll
        for (int gap = size / 2; gap; gap /= 2) {
            int other = __shfl_xor_sync(FULL, x, gap);
            x = !(lane & gap) == !(lane & size) ? min(x, other) : max(x, other);
        }
    data[i] = x;
}

__global__ void sort_odd_even(short *data, int n)
{
    for (bool moved = true; __syncthreads_or(moved);) {
        moved = false;
        for (int phase = 0; phase < 2; phase++) {
            int i = 2 * threadIdx.x + phase;
            if (i + 1 < n && data[i] > data[i + 1]) {
                exchange(data[i], data[i + 1]);
                moved = true;
            }
            __syncthreads();
        }
    }
}

__global__ void sort_radix(uint16_t *data)
{
    __shared__ uint16_t keys[128];
    __shared__ int zeros[4];
    int t = threadIdx.x, lane = t % 32, warp = t / 32;
    uint16_t key = data[blockIdx.x * 128 + t];
#pragma unroll 1
    for (int bit = 0; bit < 16; bit++) {
        bool is_zero = !(key >> bit & 1);
        unsigned votes = __ballot_sync(FULL, is_zero);
        if (lane == 0)
            zeros[warp] = __popc(votes);
        __syncthreads();
        int before = __popc(votes & ((1u << lane) - 1)), total = 0;
        for (int w = 0; w < 4; w++) {
            before += w < warp ? zeros[w] : 0;
            total += zeros[w];
        }
        keys[is_zero ? before : total + t - before] = key;
        __syncthreads();
        key = keys[t];
    }
    data[blockIdx.x * 128 + t] = key;
}

__global__ void merge_path(const int *a, int na, const int *b, int nb, int *out)
{
    int first = min((blockIdx.x * blockDim.x + threadIdx.x) * 7, na + nb);
    int low = max(0, first - nb), high = min(first, na);
    while (low < high) {
        int middle = (low + high) / 2;
        if (a[middle] <= b[first - 1 - middle])
            low = middle + 1;
        else
            high = middle;
    }
    for (int k = first, i = low, j = first - low; k < min(first + 7, na + nb); k++)
        out[k] = j >= nb || (i < na && a[i] <= b[j]) ? a[i++] : b[j++];
}

__device__ void quicksort(int *data, int low, int high)
{
    if (low >= high)
        return;
    int split = low;
    for (int i = low; i < high; i++)
        if (data[i] < data[high])
            exchange(data[i], data[split++]);
    exchange(data[split], data[high]);
    quicksort(data, low, split - 1);
    quicksort(data, split + 1, high);
}

// Rows are short, so that the deepest recursion fits a GPU's default stack.
__global__ void sort_recursive(int *data)
{
    quicksort(data + 10 * threadIdx.x, 0, 9);
}

__global__ void top_five(const float *in, float *out, int columns)
{
    float best[5];
    int count = 0;
    for (int c = 0; c < columns; c++) {
        float x = in[threadIdx.x * columns + c];
        if (count == 5 && x <= best[4])
            continue;
        int at = count < 5 ? count++ : 4;
        for (; at > 0 && best[at - 1] < x; at--)
            best[at] = best[at - 1];
        best[at] = x;
    }
    memcpy(out + 5 * threadIdx.x, best, sizeof best);
}

__global__ void histogram_shared(const uchar4 *in, unsigned *bins, int quads)
{
    __shared__ unsigned counts[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        counts[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < quads; i += gridDim.x * blockDim.x) {
        uchar4 q = in[i];
        atomicAdd(&counts[q.x], 1);
        atomicAdd(&counts[q.y], 1);
        atomicAdd(&counts[q.z], 1);
        atomicAdd(&counts[q.w], 1);
    }
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        atomicAdd(&bins[b], counts[b]);
}

// Each warp has its own counts, and one lane speaks for those with the same key.
__global__ void histogram_matched(const int *in, int *bins, int n)
{
    __shared__ int counts[4][32];
    int lane = threadIdx.x, *mine = counts[threadIdx.y];
    mine[lane] = 0;
    for (int i = threadIdx.y * 32 + lane; i < n; i += 128) {
        unsigned peers = __match_any_sync(FULL, in[i]);
        __syncwarp();
        if (lane == __ffs(peers) - 1)
            mine[in[i]] += __popc(peers);
    }
    __syncwarp();
    atomicAdd(bins + lane, mine[lane]);
}

__global__ void scatter_max(const int *keys, const double *values, double *out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    auto *slot = (unsigned long long *)&out[keys[i]];
    unsigned long long seen = *(volatile unsigned long long *)slot, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(slot, assumed,
                         __double_as_longlong(fmax(values[i], __longlong_as_double(assumed))));
    } while (seen != assumed);
}

__device__ uint32_t mix(uint32_t h)
{
    h = (h ^ h >> 16) * 0x85ebca6b;
    return h ^ h >> 13;
}

__global__ void table_insert(uint2 *table, uint32_t size, const uint32_t *keys)
{
    uint32_t key = keys[blockIdx.x * blockDim.x + threadIdx.x];
    for (uint32_t slot = mix(key) % size;; slot = (slot + 1) % size) {
        uint32_t owner = atomicCAS(&table[slot].x, 0, key);
        if (owner == 0 || owner == key) {
            atomicAdd(&table[slot].y, 1);
            return;
        }
    }
}

__global__ void table_count(const uint2 *table, uint32_t size, uint32_t *counts)
{
    uint32_t key = blockIdx.x * blockDim.x + threadIdx.x + 1, slot = mix(key) % size;
    while (table[slot].x && table[slot].x != key)
        slot = slot + 1 == size ? 0 : slot + 1;
    counts[key - 1] = table[slot].y;
}

__global__ void locked_accounts(const int *accounts, int *locks, volatile int *balances)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, account = accounts[i];
    while (atomicCAS(&locks[account], 0, 1)) {
    }
    __threadfence();
    balances[account] = balances[account] + i;
    __threadfence();
    atomicExch(&locks[account], 0);
}

__global__ void ticket_lock_shared(const int *in, int *out)
{
    __shared__ int next, serving, total;
    if (threadIdx.x == 0)
        next = serving = total = 0;
    __syncthreads();
    int ticket = atomicAdd(&next, 1);
    while (atomicAdd(&serving, 0) != ticket) {
    }
    __threadfence_block();
    total += in[blockIdx.x * blockDim.x + threadIdx.x];
    __threadfence_block();
    atomicAdd(&serving, 1);
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = total;
}

// Warp 0 fills a buffer and warp 1 drains it, handing over at named barriers.
__global__ void producer_consumer(const int *in, int *out, int rounds)
{
    __shared__ int buffer[32];
    int lane = threadIdx.x % 32;
    for (int r = 0; r < rounds; r++)
        if (threadIdx.x < 32) {
            buffer[lane] = 3 * in[r * 32 + lane];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[r * 32 + lane] = buffer[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
}
