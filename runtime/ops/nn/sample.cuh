/* sample.cuh: chooses a token for each row of logits, after overlap.cuh. A block takes one row.
 *
 * The definitions give the type Element, and the constants DRAWS, HAS_TOP_K and ZERO_BITS. That
 * many low bits are 0 in every element, once it is loaded as a Value.
 *
 * Tokens are ranked by logit, and equal logits by position. Every set of candidates is all the
 * tokens that rank before some bound. Counts are integers, and the vocabulary's size alone fixes
 * the order of each sum. So a token depends on no timing, and on no other row. */

typedef Element::Value Value;
typedef Element::Stored Stored;

const int MAX_THREADS = 1024;
const int PACK = 16; /* adjacent logits that a thread loads together */
const u32 LAST = ~0U;

#define NO_LOGIT ((Value)__uint_as_float(0xff800000))

struct Token {
    Value logit;
    u32 position;

    /* || and && would compile to branches. */
    INLINE bool precedes(Token other) const
    {
        return (logit > other.logit) | ((logit == other.logit) & (position < other.position));
    }
};

/* A NaN wins, as in argmax. */
template <class T> INLINE T larger(T a, T b)
{
    return a > b || a != a ? a : b;
}
#if __CUDA_ARCH__ >= 800
INLINE float larger(float a, float b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

INLINE bool beats(Value a, Value b)
{
    return (b == b) & !(a <= b);
}

/* Unsigned integers in the order of the logits. Both zeros have the same key. */
INLINE u32 key_of(float logit)
{
    u32 bits = __float_as_uint(logit);
    return (int)bits < 0 ? -bits : bits | 1U << 31;
}
INLINE u64 key_of(double logit)
{
    u64 bits = __double_as_longlong(logit);
    return (i64)bits < 0 ? -bits : bits | 1ULL << 63;
}
INLINE float logit_of(u32 key)
{
    return __uint_as_float((int)key < 0 ? key << 1 >> 1 : -key);
}
INLINE double logit_of(u64 key)
{
    return __longlong_as_double((i64)key < 0 ? key << 1 >> 1 : -key);
}

/* ---- The threads of a block. Every thread gets each result. ---- */

INLINE u32 exchange(u32 x, int distance)
{
    return __shfl_xor_sync(~0U, x, distance);
}
INLINE float exchange(float x, int distance)
{
    return __shfl_xor_sync(~0U, x, distance);
}
INLINE Token exchange(Token x, int distance)
{
    return {__shfl_xor_sync(~0U, x.logit, distance), exchange(x.position, distance)};
}

template <class T, class Merge> INLINE T combine(T own, Merge merge)
{
    __shared__ T of_warps[32];
    const u32 warps = blockDim.x / 32;
#pragma unroll
    for (int distance = 16; distance; distance /= 2)
        own = merge(own, exchange(own, distance));
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        of_warps[threadIdx.x / 32] = own;
    __syncthreads();
    own = of_warps[threadIdx.x & (warps - 1)];
#pragma unroll 1
    for (int distance = warps / 2; distance; distance /= 2)
        own = merge(own, exchange(own, distance));
    return own;
}

__device__ __noinline__ Token first_of_all(Token own)
{
    return combine(own, [](Token a, Token b) {
        bool is_earlier = !beats(a.logit, b.logit) & (b.position < a.position);
        return beats(b.logit, a.logit) | is_earlier ? b : a;
    });
}

INLINE float sum_of_all(float own)
{
    return combine(own, [](float a, float b) { return a + b; });
}

/* The sum over the threads before this one. */
INLINE u32 sum_before(u32 own)
{
    __shared__ u32 of_warps[32];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    u32 running = own;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        u32 earlier = __shfl_up_sync(~0U, running, distance);
        running += lane >= distance ? earlier : 0;
    }
    if (lane == 31)
        of_warps[warp] = running;
    __syncthreads();
    u32 before = lane < warp ? of_warps[lane] : 0;
#pragma unroll
    for (int distance = 16; distance; distance /= 2)
        before += exchange(before, distance);
    return before + running - own;
}

/* ---- Reading a row ---- */

INLINE void load_aligned(const Stored *from, Value *logits)
{
    struct alignas(16) Pack {
        u32 words[PACK * sizeof(Stored) / 4];
    } pack = *(const Pack *)from;
    if (sizeof(Stored) > 2) {
        memcpy(logits, &pack, sizeof pack);
        return;
    }
#pragma unroll
    for (int k = 0; k < PACK; k++)
        logits[k] = Element::load(pack.words[k / 2] >> k % 2 * 16);
}

/* Threads take the packs in turn, whatever the row's alignment. */
struct Row {
    const Stored *data;
    i64 stride;
    u32 size;
    /* Bit j is clear once the thread's packs j, j + 32 and so on hold no candidate. Passes over few
     * candidates so cost one trip to the cache. */
    u32 live = ~0U;
    Token end = {NO_LOGIT, 0}; /* The candidates precede it. */

    INLINE Token at(u32 position) const
    {
        return {position < size ? Element::load(data[position * stride]) : NO_LOGIT, position};
    }

    /* Calls use(logits, their greatest, the first's position) for each of the thread's packs that
     * may hold a candidate. */
    template <class Use> INLINE void each_pack(Use use)
    {
        const u32 tile = blockDim.x * PACK;
        const u32 aligned_size = stride == 1 && (u64)data % 16 == 0 ? size : 0;
        u32 still_live = 0;
#pragma unroll 1
        for (u32 base = threadIdx.x * PACK; base < size; base += 32 * tile) {
#pragma unroll 1
            for (u32 left = live; left; left &= left - 1) {
                const u32 first = base + (__ffs(left) - 1) * tile;
                Value logits[PACK];
                if (first + PACK <= aligned_size) {
                    load_aligned(data + first, logits);
                } else if (first < size) {
#pragma unroll
                    for (int k = 0; k < PACK; k++)
                        logits[k] = at(first + k).logit;
                } else {
                    break;
                }
                Value greatest = logits[0];
#pragma unroll
                for (int k = 1; k < PACK; k++)
                    greatest = larger(greatest, logits[k]);
                if (!end.precedes({greatest, first})) {
                    still_live |= left & -left;
                    use(logits, greatest, first);
                }
            }
        }
        live = still_live;
    }

    /* One comparison decides, except in the pack that has the position of `end`. */
    template <class Use> INLINE void each_candidate(Use use)
    {
        const Value above_end = logit_of(key_of(end.logit) + 1);
        each_pack([&](Value *logits, Value, u32 first) {
            const Value least = first < end.position ? end.logit : above_end;
            if (end.position - first < PACK) {
#pragma unroll
                for (int k = 0; k < PACK; k++)
                    logits[k] = Token{logits[k], first + k}.precedes(end) ? logits[k] : NO_LOGIT;
            }
#pragma unroll
            for (int k = 0; k < PACK; k++) {
                if (logits[k] >= least)
                    use(Token{logits[k], first + k});
            }
        });
    }
};

INLINE Token find_likeliest(Row &row, Value &greatest_of_thread)
{
    Token best = {NO_LOGIT, 0};
    row.each_pack([&](const Value *, Value greatest, u32 first) {
        if (beats(greatest, best.logit))
            best = {greatest, first};
    });
    greatest_of_thread = best.logit;
    best = first_of_all(best);
    Token own = row.at(best.position + threadIdx.x % PACK);
    best.position += __ffs(__ballot_sync(~0U, !beats(best.logit, own.logit))) - 1;
    return best;
}

/* ---- Top-k ---- */

/* Finds the key of the candidate that is `wanted`th from the top, a digit at a time, from bit
 * `high` down to bit `low`. Each thread has one bin of the histogram. narrow() gets each lower
 * bound. Gives how many of the candidates with that key are wanted, or 0 if all are. */
template <class Key, class KeyOf, class Narrow>
INLINE u32 select(Row &row, u32 wanted, int high, int low, KeyOf key_of_token, Narrow narrow)
{
    __shared__ u32 counts[MAX_THREADS], found_digit, found_wanted;
    const u32 own_digit = blockDim.x - 1 - threadIdx.x;
    Key least = 0;
#pragma unroll 1
    for (int shift; wanted && high > low; high = shift) {
        shift = max(high - (31 - __clz(blockDim.x)), low);
        counts[own_digit] = 0;
        __syncthreads();
        if (threadIdx.x == 0)
            found_digit = found_wanted = 0; /* stays so if there are too few candidates */
        row.each_candidate([&](Token token) {
            Key digit = (key_of_token(token) - least) >> shift;
            if (digit < 1U << (high - shift))
                atomicAdd(&counts[digit], 1);
        });
        __syncthreads();
        u32 count = counts[own_digit], above = sum_before(count);
        if (above < wanted && wanted <= above + count) {
            found_digit = own_digit;
            found_wanted = wanted == above + count ? 0 : wanted - above;
        }
        __syncthreads();
        wanted = found_wanted;
        least += (Key)found_digit << shift;
        narrow(least);
    }
    return wanted;
}

/* Gives a logit that at least k reach, and usually few more. Each of k or more groups of threads
 * finds its greatest, and this is the least of those. */
INLINE Value bound_top_k(Value greatest, u32 k)
{
    if (k > blockDim.x)
        return NO_LOGIT;
#pragma unroll 1
    for (int distance = 1; distance < 32 && 2 * distance * k <= blockDim.x; distance *= 2)
        greatest = larger(greatest, __shfl_xor_sync(~0U, greatest, distance));
    return -first_of_all({-greatest, 0}).logit;
}

INLINE void keep_top_k(Row &row, u32 k, Value greatest_of_thread)
{
    typedef decltype(key_of(Value())) Key;
    const auto raise_end = [&](Key least) {
        if (least > key_of(row.end.logit))
            row.end = {logit_of(least), LAST};
    };
    raise_end(key_of(bound_top_k(greatest_of_thread, k)));
    u32 ties = select<Key>(
        row, k, 8 * sizeof(Key), ZERO_BITS, [](Token token) { return key_of(token.logit); },
        raise_end);
    const Value tied = row.end.logit;
    const u32 last = row.size - 1;
    select<u32>(
        row, ties, 32 - __clz(last), 0,
        [=](Token token) { return token.logit == tied ? last - token.position : LAST; },
        [&](u32 least) { row.end.position = row.size - least; });
}

/* ---- Drawing ---- */

/* The output of SplitMix64, from Steele et al., "Fast splittable pseudorandom number generators".
 */
INLINE u64 random_bits(u64 key, u64 counter)
{
    u64 z = key + (counter + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

/* Of several weights, each has the greatest score with a chance in proportion to it. */
INLINE float score(float weight, u64 key, u32 counter)
{
    float uniform = ((u32)(random_bits(key, counter) >> 32) + 0.5f) * 0x1.fffffcp-33f;
    return weight / -log1pf(-uniform);
}

/* A token's probability, relative to that of the likeliest. */
struct Weight {
    Value greatest, scale;

    INLINE float operator()(Token token) const
    {
        float power = (token.logit - greatest) * scale;
        asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
        return power;
    }
};

/* Draws a thread by the `mass` of its candidates, and then one of those. */
INLINE Token draw(const Row &row, Weight weight, float mass, u64 key)
{
    const u32 owner = first_of_all({score(mass, key, ~threadIdx.x), threadIdx.x}).position;
    const u32 t = threadIdx.x, threads = blockDim.x;
    Token best = {0, 0};
#pragma unroll 1
    for (u32 i = (t / PACK * threads + owner) * PACK + t % PACK; i < row.size;
         i += threads * threads) {
        Token token = row.at(i);
        float own = token.precedes(row.end) ? score(weight(token), key, i) : 0;
        if (own > best.logit)
            best = {own, i};
    }
    return row.at(first_of_all(best).position);
}

/* A token is in the nucleus if those before it have less than top_p of the mass. If the drawn one
 * is not, then the whole nucleus precedes it, and the next round draws among those that do. */
INLINE u32 draw_from_nucleus(Row &row, Weight weight, float top_p, u32 likeliest, u64 key)
{
    float total = 0;
#pragma unroll 1
    for (u32 round = 0;; round++) {
        float mass = 0;
        row.each_candidate([&](Token token) { mass += weight(token); });
        float all = top_p < 1 ? sum_of_all(mass) : 1;
        if (round == 0)
            total = all;
        else if (all / total < top_p)
            break;
        row.end = draw(row, weight, mass, random_bits(key, round));
        if (!(top_p < 1) || row.end.position == likeliest)
            break;
    }
    return row.end.position;
}

/* ---- The kernel ---- */

/* A number for all rows, or else how to read the array that has one for each. See sample.c. */
template <class Wide, class Narrow> struct Setting {
    Wide number;
    u32 element_size, step;

    INLINE Wide of_row(const void *array) const
    {
        const u32 i = blockIdx.x * step;
        return element_size == 8   ? ((const Wide *)array)[i]
               : element_size == 4 ? ((const Narrow *)array)[i]
                                   : number;
    }
};

struct Job {
    i64 row_stride, stride, size;
    Setting<double, float> temperature, top_p;
    Setting<i64, int> top_k, seed;
};

extern "C" __global__ void __launch_bounds__(MAX_THREADS)
    polykern_sample(i64 *tokens, const Stored *logits, const void *temperatures, const void *top_ps,
                    const void *top_ks, const void *seeds, const Job job)
{
    release_dependents();
    wait_for_parents();
    const double temperature = job.temperature.of_row(temperatures);
    const float top_p = job.top_p.of_row(top_ps);
    const i64 top_k = job.top_k.of_row(top_ks), seed = job.seed.of_row(seeds);
    Row row = {logits + blockIdx.x * job.row_stride, job.stride, (u32)job.size};
    Value greatest_of_thread;
    const Token likeliest = find_likeliest(row, greatest_of_thread);
    u32 token = likeliest.position;
    if (DRAWS && temperature > 0 && !(top_p <= 0) && isfinite(likeliest.logit)) {
        if (HAS_TOP_K && top_k > 0 && top_k < job.size)
            keep_top_k(row, top_k, greatest_of_thread);
        /* A row with a seed of its own draws the same wherever it stands in the batch. */
        const u64 stream = job.seed.step ? 0 : blockIdx.x;
        /* The likeliest token varies the key if a loop passes one seed at every step. */
        const u64 key = random_bits(random_bits(seed, stream), likeliest.position);
        const Value scale = fmin(fmax(1.4426950408889634 / temperature, 1e-37), 1e38);
        token = draw_from_nucleus(row, {likeliest.logit, scale}, top_p, token, key);
    }
    if (threadIdx.x == 0)
        tokens[blockIdx.x] = token;
}
