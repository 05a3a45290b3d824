/* paged.cuh: attention of one query for each row, over the keys and values of a paged cache.
 *
 * A row's tokens are cut into *parts*, by its length alone. A block takes one part at a time, for
 * HEADS query heads that share a key head, and its warps take *tiles* of that part in turn. The
 * parts of a row are merged in order, whether one block or several computed them. So a row's bits
 * do not depend on the other rows, or on the width of the table.
 *
 * A lane with nothing to load repeats another's load. Conditional loads would take twice the
 * instructions, and the compiler would not keep them all in flight.
 *
 * paged.c defines Element, Entry, Length, SIZE, HEADS, WARPS, PART_TOKENS and IS_ALIGNED. Strides
 * and offsets count bytes. Scores are in units of log 2. */
typedef Element::Stored Stored;

struct Paging {
    i64 query_stride, query_head_stride, query_element_stride;
    i64 block_stride, value_offset, head_stride, token_stride, element_stride;
    i64 table_stride, entry_stride, length_stride, blocks;
    u32 rows, query_heads, group;
    u32 block_size, multiplier, shift; /* multiplying and shifting divides by the block's size */
    u32 capacity, max_parts;           /* of a row */
    float scale;
};

const int THREADS = 32 * WARPS, CHUNK = 16 / sizeof(Stored), ALL_LANES = -1;
const int ITEMS = (HEADS * SIZE - 1) / THREADS + 1; /* of the result, for each thread */

/* The greatest score so far starts finite, so that subtracting it from -infinity gives no NaN. */
#define LOWEST -3.4028234e38f
#define MINUS_INFINITY __int_as_float(0xff800000)
#define NOT_A_NUMBER __int_as_float(0x7fc00000)

INLINE float power_of_2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* One element of the result, over some of the tokens. The sums are weighted by 2^(score - top). */
struct Partial {
    float top = LOWEST, weights = 0, values = 0;

    INLINE void merge(Partial next)
    {
        float both = fmaxf(top, next.top);
        float ours = power_of_2(top - both), theirs = power_of_2(next.top - both);
        *this = {both, fmaf(weights, ours, next.weights * theirs),
                 fmaf(values, ours, next.values * theirs)};
    }
};

/* The same for a whole head, as one warp leaves it in shared memory. */
struct alignas(16) HeadSums {
    float values[(SIZE + 63) / 64 * 64], top, weights;
};

union Chunk {
    uint4 all;
    u32 words[4];
    Stored elements[CHUNK];
};

/* Elements beyond the head repeat earlier ones. */
INLINE Chunk load_chunk(const char *head, i64 stride, u32 number)
{
    Chunk chunk;
    if (IS_ALIGNED)
        chunk.all = ((const uint4 *)head)[min(number, SIZE / CHUNK - 1)];
#pragma unroll
    for (int i = 0; !IS_ALIGNED && i < CHUNK; i++)
        chunk.elements[i] = *(const Stored *)(head + min(number * CHUNK + i, SIZE - 1) * stride);
    return chunk;
}

/* The same with zeros there, for a product that sums over the head. */
INLINE Chunk load_padded(const char *head, i64 stride, u32 number)
{
    Chunk chunk = load_chunk(head, stride, number);
    if (IS_ALIGNED && number >= SIZE / CHUNK)
        chunk.all = {};
#pragma unroll
    for (int i = 0; !IS_ALIGNED && i < CHUNK; i++)
        chunk.elements[i] = number * CHUNK + i < SIZE ? chunk.elements[i] : 0;
    return chunk;
}

INLINE void prefetch(const char *key, const Paging &g)
{
#pragma unroll
    for (int i = 0; IS_ALIGNED && i < SIZE * sizeof(Stored); i += 128) {
        asm volatile("prefetch.global.L2 [%0];" ::"l"(key + i));
        asm volatile("prefetch.global.L2 [%0];" ::"l"(key + g.value_offset + i));
    }
}

/* ---- One warp's sums ----
 *
 * add() takes a tile of `count` tokens. Lane i has the offset of token i, or of the last one. */

#if __CUDA_ARCH__ >= 800
#define HAS_MMA (sizeof(Stored) == 2)
#else
#define HAS_MMA false
#endif

template <bool USES_MMA> struct WarpSums;

/* A lane scores one token, and then sums some elements of the values of all tokens. */
template <> struct WarpSums<false> {
    static const int TILE = 32, COLUMNS = (SIZE + 31) / 32;
    const char *query;
    int heads;
    u32 lane = threadIdx.x % 32;
    float top[HEADS], weights[HEADS] = {}, values[HEADS][COLUMNS] = {};

    INLINE WarpSums(const char *query, int heads, const Paging &) : query(query), heads(heads)
    {
#pragma unroll
        for (int h = 0; h < HEADS; h++)
            top[h] = LOWEST;
    }

    INLINE void add(const char *cache, i64 offset, int count, const Paging &g)
    {
        prefetch(cache + offset, g);
        float score[HEADS] = {};
#pragma unroll 4
        for (int number = 0; number < (SIZE - 1) / CHUNK + 1; number++) {
            Chunk key = load_padded(cache + offset, g.element_stride, number);
#pragma unroll
            for (int h = 0; h < HEADS; h++) {
                Chunk q = load_padded(query + min(h, heads - 1) * g.query_head_stride,
                                      g.query_element_stride, number);
#pragma unroll
                for (int i = 0; i < CHUNK; i++)
                    score[h] = fmaf(Element::load(q.elements[i]), Element::load(key.elements[i]),
                                    score[h]);
            }
        }
        float weight[HEADS];
#pragma unroll
        for (int h = 0; h < HEADS; h++) {
            score[h] = lane < count ? score[h] * g.scale : MINUS_INFINITY;
            float greatest = fmaxf(top[h], score[h]);
#pragma unroll
            for (int distance = 1; distance < 32; distance *= 2)
                greatest = fmaxf(greatest, __shfl_xor_sync(ALL_LANES, greatest, distance));
            float decay = power_of_2(top[h] - greatest);
            top[h] = greatest;
            weight[h] = power_of_2(score[h] - greatest);
            weights[h] = fmaf(weights[h], decay, weight[h]);
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                values[h][i] *= decay;
        }
        add_values(cache + g.value_offset, offset, count, weight,
                   IS_ALIGNED ? sizeof(Stored) : g.element_stride);
    }

    INLINE void add_values(const char *all, i64 offset, int count, const float *weight, i64 stride)
    {
        const int BATCH = COLUMNS <= 2 ? 8 : 4; /* of tokens whose loads are in flight together */
#pragma unroll 1
        for (int first = 0; first < count; first += BATCH) {
            Stored value[BATCH][COLUMNS];
#pragma unroll
            for (int t = 0; t < BATCH; t++) {
                const char *head = all + __shfl_sync(ALL_LANES, offset, first + t);
#pragma unroll
                for (int i = 0; i < COLUMNS; i++)
                    value[t][i] = *(const Stored *)(head + min(lane + 32 * i, SIZE - 1) * stride);
            }
#pragma unroll
            for (int t = 0; t < BATCH; t++) {
#pragma unroll
                for (int h = 0; h < HEADS; h++) {
                    float w = __shfl_sync(ALL_LANES, weight[h], first + t);
#pragma unroll
                    for (int i = 0; i < COLUMNS; i++)
                        values[h][i] = fmaf(w, Element::load(value[t][i]), values[h][i]);
                }
            }
        }
    }

    INLINE void store(HeadSums *sums, bool is_bad)
    {
#pragma unroll
        for (int h = 0; h < HEADS; h++) {
#pragma unroll
            for (int distance = 1; distance < 32; distance *= 2)
                weights[h] += __shfl_xor_sync(ALL_LANES, weights[h], distance);
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                sums[h].values[lane + 32 * i] = values[h][i];
            if (lane == 0)
                sums[h].top = top[h], sums[h].weights = is_bad ? NOT_A_NUMBER : weights[h];
        }
    }
};

#if __CUDA_ARCH__ >= 800
#define MMA(type)                                                                                  \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                    \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                  \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))

INLINE void multiply_add(float *c, uint4 a, u32 b0, u32 b1)
{
    if (Element::PRECISION == t_float16::PRECISION)
        MMA("f16");
    else
        MMA("bf16");
}

INLINE u32 round_pair(float low, float high)
{
    u32 pair;
    if (Element::PRECISION == t_float16::PRECISION)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

/* The scores are query x keys, with a row for each head. That leaves the weights where the second
 * product, values x weights, wants them, with a column for each head. The order of a head's
 * elements is free in both, so each lane loads its fragments as whole chunks, with no shared
 * memory. */
template <> struct WarpSums<true> {
    static const int TILE = SIZE <= 64 ? 32 : 16, OCTETS = TILE / 8;
    static const int KEY_CHUNKS = (SIZE + 31) / 32, VALUE_CHUNKS = (SIZE + 63) / 64;
    u32 row = threadIdx.x % 32 / 4, column = threadIdx.x % 4; /* of this lane in a fragment */
    uint4 q[KEY_CHUNKS];
    float top = LOWEST, weights = 0, values[VALUE_CHUNKS][4][4] = {};

    /* An mma has twice the rows that heads need. So the upper rows get the first half of each of
     * the query's chunks, and the lower rows the second half. */
    INLINE WarpSums(const char *query, int heads, const Paging &g)
    {
#pragma unroll
        for (int j = 0; j < KEY_CHUNKS; j++) {
            Chunk chunk = load_padded(query + min(row, heads - 1) * g.query_head_stride,
                                      g.query_element_stride, 4 * j + column);
            q[j] =
                row < heads ? uint4{chunk.all.x, chunk.all.z, chunk.all.y, chunk.all.w} : uint4{};
        }
    }

    /* Those whose scores and values this lane has. */
    INLINE int token(int t)
    {
        return t / 2 * 8 + 2 * column + t % 2;
    }

    INLINE void add(const char *cache, i64 offset, int count, const Paging &g)
    {
        Chunk key[OCTETS][KEY_CHUNKS], value[2 * OCTETS][VALUE_CHUNKS];
#pragma unroll
        for (int n = 0; n < OCTETS; n++) {
            const char *head = cache + __shfl_sync(ALL_LANES, offset, 8 * n + row);
#pragma unroll
            for (int j = 0; j < KEY_CHUNKS; j++)
                key[n][j] = load_padded(head, g.element_stride, 4 * j + column);
        }
        offset += g.value_offset;
#pragma unroll
        for (int t = 0; t < 2 * OCTETS; t++) {
            const char *head = cache + __shfl_sync(ALL_LANES, offset, token(t));
#pragma unroll
            for (int j = 0; j < VALUE_CHUNKS; j++)
                value[t][j] = load_chunk(head, g.element_stride, 8 * j + row);
        }
        float score[2 * OCTETS];
#pragma unroll
        for (int n = 0; n < OCTETS; n++) {
            float upper[4] = {}, lower[4] = {};
#pragma unroll
            for (int j = 0; j < KEY_CHUNKS; j++) {
                multiply_add(upper, q[j], key[n][j].all.x, key[n][j].all.y);
                multiply_add(lower, q[j], key[n][j].all.z, key[n][j].all.w);
            }
#pragma unroll
            for (int t = 2 * n; t < 2 * n + 2; t++)
                score[t] =
                    token(t) < count ? (upper[t % 2] + lower[2 + t % 2]) * g.scale : MINUS_INFINITY;
        }
        u32 weight[OCTETS];
        weigh(score, weight);
#pragma unroll
        for (int t = 0; t < 2 * OCTETS; t += 4) {
#pragma unroll
            for (int i = 0; i < 4 * VALUE_CHUNKS; i++) {
                u32 a = value[t][i / 4].words[i % 4], b = value[t + 1][i / 4].words[i % 4];
                u32 c = value[t + 2][i / 4].words[i % 4], d = value[t + 3][i / 4].words[i % 4];
                multiply_add(values[i / 4][i % 4],
                             {__byte_perm(a, b, 0x5410), __byte_perm(a, b, 0x7632),
                              __byte_perm(c, d, 0x5410), __byte_perm(c, d, 0x7632)},
                             weight[t / 2], weight[t / 2 + 1]);
            }
        }
    }

    /* Turns scores into pairs of weights, and scales the sums so far to the new top. */
    INLINE void weigh(const float *score, u32 *weight)
    {
        float greatest = top;
#pragma unroll
        for (int t = 0; t < 2 * OCTETS; t++)
            greatest = fmaxf(greatest, score[t]);
        greatest = fmaxf(greatest, __shfl_xor_sync(ALL_LANES, greatest, 1));
        greatest = fmaxf(greatest, __shfl_xor_sync(ALL_LANES, greatest, 2));
        float decay = power_of_2(top - greatest);
        top = greatest;
        weights *= decay;
#pragma unroll
        for (int n = 0; n < OCTETS; n++) {
            float even = power_of_2(score[2 * n] - top), odd = power_of_2(score[2 * n + 1] - top);
            weight[n] = round_pair(even, odd);
            weights += even + odd;
        }
        float decays[] = {__shfl_sync(ALL_LANES, decay, 8 * column),
                          __shfl_sync(ALL_LANES, decay, 8 * column + 4)};
#pragma unroll
        for (int i = 0; i < 16 * VALUE_CHUNKS; i++)
            values[i / 16][i / 4 % 4][i % 4] *= decays[i % 2];
    }

    INLINE void store(HeadSums *sums, bool is_bad)
    {
        weights += __shfl_xor_sync(ALL_LANES, weights, 1);
        weights += __shfl_xor_sync(ALL_LANES, weights, 2);
        if (column == 0 && row < HEADS)
            sums[row].top = top, sums[row].weights = is_bad ? NOT_A_NUMBER : weights;
#pragma unroll
        for (int i = 0; i < 4 * VALUE_CHUNKS; i++) {
            int j = i / 4, half = i / 2 % 2, odd = i % 2;
            const float *a = values[j][2 * half] + odd, *b = values[j][2 * half + 1] + odd;
            if (2 * column + odd < HEADS)
                ((float4 *)sums[2 * column + odd].values)[16 * j + 2 * row + half] = {a[0], a[2],
                                                                                      b[0], b[2]};
        }
    }
};
#endif

/* ---- One block's work ---- */

struct Task {
    u32 row, part, begin;
};

INLINE Length::Stored length_of(const char *lengths, u32 row, const Paging &g)
{
    return *(const Length::Stored *)(lengths + row * g.length_stride);
}

INLINE bool is_valid(Length::Stored length, const Paging &g)
{
    return (u64)(i64)length <= g.capacity;
}

INLINE u32 count_parts(Length::Stored length, const Paging &g)
{
    return is_valid(length, g) && length ? min(((u32)length - 1) / PART_TOKENS + 1, g.max_parts)
                                         : 1;
}

/* Where a part begins, or where the last one ends. */
INLINE u32 part_boundary(Length::Stored length, u32 part, const Paging &g)
{
    u32 tokens = is_valid(length, g) ? length : 0, parts = count_parts(length, g);
    return part == parts ? tokens : min(tokens, ((tokens - 1) / parts / 32 + 1) * 32 * part);
}

INLINE u32 block_of(u32 position, const Paging &g)
{
    return (u64)position * g.multiplier >> g.shift;
}

/* Leaves each warp's sums over its tiles of a part, and gives the row's length. The sums are NaN if
 * an index is bad. */
INLINE Length::Stored attend(Task task, const char *query, int heads, const char *cache,
                             const char *table, const char *lengths, const Paging &g,
                             HeadSums (*sums)[HEADS], BadIndex *report)
{
    const int TILE = WarpSums<HAS_MMA>::TILE, STEP = WARPS * TILE;
    /* The shuffle shows the compiler that a warp's lanes stay together. */
    u32 number = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);
    u32 start = task.begin + number * TILE, lane = threadIdx.x % TILE;
    /* Entries are read before the length is known, which saves a trip to memory. */
    auto read_entry = [&](u32 tile) {
        const char *entry =
            table + task.row * g.table_stride + block_of(tile + lane, g) * g.entry_stride;
        return tile + lane < g.capacity ? *(const Entry::Stored *)entry : 0;
    };
    Entry::Stored first = read_entry(start), next = read_entry(start + STEP);
    WarpSums<HAS_MMA> warp(query, heads, g);
    Length::Stored length = length_of(lengths, task.row, g);
    u32 end = part_boundary(length, task.part + 1, g);
    bool is_bad = !is_valid(length, g);
    auto locate = [&](Entry::Stored block, u32 tile) {
        u32 position = min(tile + lane, end - 1);
        block = __shfl_sync(ALL_LANES, block, position - tile);
        if ((u64)(i64)block >= g.blocks)
            is_bad = true, block = 0;
        return block * g.block_stride + blockIdx.y * g.head_stride +
               (position - block_of(position, g) * g.block_size) * g.token_stride;
    };
    for (i64 offset = start < end ? locate(first, start) : 0; start < end; start += STEP) {
        i64 ahead = 0;
        if (start + STEP < end) {
            ahead = locate(next, start + STEP);
            prefetch(cache + ahead, g);
            next = read_entry(start + 2 * STEP);
        }
        warp.add(cache, offset, min(end - start, TILE), g);
        offset = ahead;
    }
    warp.store(sums[number], __any_sync(ALL_LANES, is_bad));
    if (!is_valid(length, g) && lane == 0)
        report_bad_index(report, "paged_attention was given the length", length, 0, g.capacity);
    /* The entry is found again, since keeping it would cost the loop above registers. */
    for (start = task.begin + number * TILE; is_bad && start + lane < end; start += STEP) {
        i64 block = read_entry(start);
        if ((u64)block >= g.blocks)
            report_bad_index(report, "paged_attention was given the block", block, 0, g.blocks - 1);
    }
    return length;
}

INLINE Partial merge_warps(const HeadSums (*sums)[HEADS], u32 head, u32 element)
{
    Partial all;
#pragma unroll
    for (int w = 0; w < WARPS; w++)
        all.top = fmaxf(all.top, sums[w][head].top);
#pragma unroll
    for (int w = 0; w < WARPS; w++) {
        float factor = power_of_2(sums[w][head].top - all.top);
        all.weights = fmaf(sums[w][head].weights, factor, all.weights);
        all.values = fmaf(sums[w][head].values[element], factor, all.values);
    }
    return all;
}

/* Stores a part for other blocks. The block that stores a row's last one gives true, and gets the
 * merged parts in `ours`. Its count wraps to 0, as the next launch needs it. */
INLINE bool exchange(Partial *ours, u32 part, u32 parts, float *stored, u32 *finished)
{
    const int FLOATS = HEADS * (SIZE + 2), BATCH = ITEMS == 1 ? 16 : ITEMS == 2 ? 8 : 2;
#pragma unroll
    for (u32 i = 0, item = threadIdx.x; i < ITEMS && item < HEADS * SIZE; i++, item += THREADS) {
        float *to = stored + part * FLOATS, *head = to + HEADS * SIZE + item / SIZE * 2;
        to[item] = ours[i].values;
        if (item % SIZE == 0)
            head[0] = ours[i].top, head[1] = ours[i].weights;
    }
    __syncthreads();
    u32 earlier = parts;
    if (threadIdx.x == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(finished), "r"(parts - 1)
                     : "memory");
    if (!__syncthreads_or(earlier == parts - 1))
        return false;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        ours[i] = {};
#pragma unroll 1
    for (u32 first = 0; first < parts; first += BATCH) {
        Partial loaded[BATCH][ITEMS];
#pragma unroll
        for (int k = 0; k < BATCH * ITEMS; k++) {
            u32 item = threadIdx.x + k % ITEMS * THREADS;
            const float *from = stored + (first + k / ITEMS) * FLOATS;
            const float *head = from + HEADS * SIZE + item / SIZE * 2;
            if (first + k / ITEMS < parts && item < HEADS * SIZE)
                loaded[k / ITEMS][k % ITEMS] = {__ldcg(head), __ldcg(head + 1),
                                                __ldcg(from + item)};
        }
#pragma unroll
        for (int k = 0; k < BATCH * ITEMS; k++)
            ours[k % ITEMS].merge(loaded[k / ITEMS][k % ITEMS]);
    }
    return true;
}

/* Finds one of the parts that are not the first of their rows. Each thread looks at one row. */
INLINE bool find_later_part(u32 number, const char *lengths, const Paging &g, Task *task)
{
    __shared__ u32 warp_counts[WARPS];
    __shared__ Task found;
    Length::Stored length = threadIdx.x < g.rows ? length_of(lengths, threadIdx.x, g) : 0;
    u32 count = count_parts(length, g) - 1, end = count;
    if (!__syncthreads_or(count))
        return false;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        u32 before = __shfl_up_sync(ALL_LANES, end, distance);
        end += threadIdx.x % 32 >= distance ? before : 0;
    }
    if (threadIdx.x % 32 == 31)
        warp_counts[threadIdx.x / 32] = end;
    __syncthreads();
#pragma unroll
    for (int w = 0; w < WARPS; w++)
        end += w < threadIdx.x / 32 ? warp_counts[w] : 0;
    u32 part = number - (end - count) + 1;
    bool is_ours = part - 1 < count;
    if (is_ours)
        found = {threadIdx.x, part, part_boundary(length, part, g)};
    if (!__syncthreads_or(is_ours))
        return false;
    *task = found;
    return true;
}

/* A block's y is its key head, and x picks HEADS of that head's group. The blocks with one z take
 * the same tasks: each row's first part, and with `partials` then all later parts, in turn. There
 * are at most THREADS rows in that case. Otherwise one block takes all the parts of a row. */
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    polykern_paged_attention(Stored *result, const char *query, const char *cache,
                             const char *table, const char *lengths, float *partials, u32 *finished,
                             Paging g, BadIndex *report)
{
    __shared__ HeadSums sums[WARPS][HEADS];
    release_dependents();
    u32 first_head = blockIdx.y * g.group + blockIdx.x * HEADS;
    u32 heads = min(HEADS, g.group - blockIdx.x * HEADS);
    __builtin_assume(threadIdx.x < THREADS);
    wait_for_parents();
    Task task = {};
    Partial total[ITEMS];
    for (u32 number = blockIdx.z;;) {
        if (number < g.rows)
            task.row = number;
        else if (!partials || !find_later_part(number - g.rows, lengths, g, &task))
            return;
        Length::Stored length =
            attend(task, query + task.row * g.query_stride + first_head * g.query_head_stride,
                   heads, cache, table, lengths, g, sums, report);
        __syncthreads();
#pragma unroll
        for (u32 i = 0, item = threadIdx.x; i < ITEMS; i++, item += THREADS) {
            Partial part = merge_warps(sums, item / SIZE % HEADS, item % SIZE);
            if (partials || task.part == 0)
                total[i] = part;
            else
                total[i].merge(part);
        }
        u32 parts = count_parts(length, g);
        bool is_done = task.part + 1 == parts;
        if (partials && parts > 1) {
            u32 slot = (task.row * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
            is_done = exchange(total, task.part, parts,
                               partials + slot * g.max_parts * HEADS * (SIZE + 2), finished + slot);
        }
        Stored *to = result + (u64)(task.row * g.query_heads + first_head) * SIZE;
#pragma unroll
        for (u32 i = 0, item = threadIdx.x; i < ITEMS; i++, item += THREADS) {
            float mean = length ? __fdividef(total[i].values, total[i].weights) : 0;
            if (is_done && item < heads * SIZE)
                to[item] = Element::store(Element::from(mean));
        }
        if (partials || is_done) {
            number += gridDim.z;
            task.part = task.begin = 0;
        } else {
            task.begin = part_boundary(length, ++task.part, g);
        }
        if (number < g.rows)
            __syncthreads();
    }
}
