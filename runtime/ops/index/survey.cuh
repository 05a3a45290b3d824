/* survey.cuh: the kernels that pass once over an index array or a mask. Each warp takes one run of
 * consecutive elements. kernels.c chooses one kernel, and defines Element. */
enum { BLOCK = 256, WARPS = BLOCK / 32, ITEMS = 8 };
#define ALL 0xffffffff

struct Extent {
    i64 count, run; /* a run is a multiple of 32 * ITEMS */
};

#define KERNEL extern "C" __global__ void __launch_bounds__(BLOCK)

struct Run {
    u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    i64 begin, end;
    INLINE Run(Extent e)
    {
        begin = min(((i64)blockIdx.x * WARPS + warp) * e.run, e.count);
        end = min(begin + e.run, e.count);
    }
};

template <class T, class F> INLINE T across_warp(T x, F combine)
{
    for (int distance = 16; distance; distance /= 2)
        x = combine(x, __shfl_xor_sync(ALL, x, distance));
    return x;
}

template <class T> INLINE T warp_sum(T x)
{
    return across_warp(x, [](T a, T b) { return a + b; });
}

/* Every thread gets the sum of one number from each warp. */
INLINE u64 block_sum(Run r, u64 own)
{
    __shared__ u64 sums[WARPS];
    if (!r.lane)
        sums[r.warp] = own;
    __syncthreads();
    u64 sum = 0;
    for (int warp = 0; warp < WARPS; warp++)
        sum += sums[warp];
    return sum;
}

/* `found` starts as zeros. It gets INT64_MAX minus the least element, the greatest minus INT64_MIN,
 * and 1 unless the elements strictly increase. */
#ifdef WITH_polykern_bounds
KERNEL polykern_bounds(const Element *__restrict__ index, u64 *found, void *, void *, void *,
                       Extent e)
{
    Run r(e);
    const u64 SIGN = 1ULL << 63;
    u64 low = 0, high = 0;
    bool falls = false;
#pragma unroll 8
    for (i64 i = r.begin + r.lane; i < r.end; i += 32) {
        i64 own = index[i], before = index[i ? i - 1 : 0];
        low = max(low, ~(own ^ SIGN));
        high = max(high, own ^ SIGN);
        falls |= i && own <= before;
    }
    auto greater = [](u64 a, u64 b) { return max(a, b); };
    u64 own[] = {across_warp(low, greater), across_warp(high, greater),
                 (u64)__any_sync(ALL, falls)};
    for (int k = 0; k < 3; k++) {
        if (!r.lane && own[k] > *(volatile u64 *)(found + k))
            atomicMax(found + k, own[k]);
    }
}
#endif

/* `counts` gets the true elements of each block, and after those, of each warp. `total` starts as 0
 * unless there is one block. A true byte need not be 1 if another library wrote it. */
#ifdef WITH_polykern_count
KERNEL polykern_count(const unsigned char *__restrict__ mask, u32 *counts, u64 *total,
                      bool is_aligned, void *, Extent e)
{
    Run r(e);
    auto true_bytes = [](u32 x) {
        return __popc((((x & 0x7f7f7f7f) + 0x7f7f7f7f) | x) & 0x80808080);
    };
    i64 words = is_aligned ? (r.end - r.begin) / 16 : 0;
    u32 count = 0;
#pragma unroll 4
    for (i64 i = r.lane; i < words; i += 32) {
        uint4 word = ((const uint4 *)(mask + r.begin))[i];
        count += true_bytes(word.x) + true_bytes(word.y) + true_bytes(word.z) + true_bytes(word.w);
    }
#pragma unroll 8
    for (i64 i = r.begin + words * 16 + r.lane; i < r.end; i += 32)
        count += mask[i] != 0;
    count = warp_sum(count);
    if (!r.lane)
        counts[gridDim.x + blockIdx.x * WARPS + r.warp] = count;
    u64 sum = block_sum(r, count);
    if (threadIdx.x)
        return;
    counts[blockIdx.x] = sum;
    if (gridDim.x == 1)
        *total = sum;
    else
        atomicAdd(total, sum);
}
#endif

/* Stores what `load` gives for each position where the mask is true. `room` protects the result if
 * another thread has changed the mask since it was counted. */
template <class Load>
INLINE void compress(const unsigned char *mask, const u32 *counts, Element *out, u64 room, Extent e,
                     Load load)
{
    Run r(e);
    u64 at = 0;
    for (u32 block = threadIdx.x; block < blockIdx.x; block += BLOCK)
        at += counts[block];
    at = block_sum(r, warp_sum(at));
    at += warp_sum(r.lane < r.warp ? counts[gridDim.x + blockIdx.x * WARPS + r.lane] : 0);
    for (i64 first = r.begin; first < r.end; first += 32 * ITEMS) {
        bool is_true[ITEMS];
        Element loaded[ITEMS];
#pragma unroll
        for (int k = 0; k < ITEMS; k++)
            is_true[k] = first + r.lane + 32 * k < r.end && mask[first + r.lane + 32 * k];
#pragma unroll
        for (int k = 0; k < ITEMS; k++) {
            if (is_true[k])
                loaded[k] = load(first + r.lane + 32 * k);
        }
#pragma unroll
        for (int k = 0; k < ITEMS; k++) {
            u32 votes = __ballot_sync(ALL, is_true[k]);
            u64 own = at + __popc(votes & ((1U << r.lane) - 1));
            if (is_true[k] && own < room)
                out[own] = loaded[k];
            at += __popc(votes);
        }
    }
}

#ifdef WITH_polykern_compress
KERNEL polykern_compress(const unsigned char *__restrict__ mask, const u32 *__restrict__ counts,
                         Element *__restrict__ out, u64 room, const Element *__restrict__ values,
                         Extent e)
{
    compress(mask, counts, out, room, e, [&](i64 i) { return values[i]; });
}
#endif

#ifdef WITH_polykern_nonzero
KERNEL polykern_nonzero(const unsigned char *__restrict__ mask, const u32 *__restrict__ counts,
                        Element *__restrict__ out, u64 room, void *, Extent e)
{
    compress(mask, counts, out, room, e, [](i64 i) { return i; });
}
#endif
