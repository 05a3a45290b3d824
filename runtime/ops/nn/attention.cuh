/* attention.cuh: attention by tiles, with a running softmax, as in FlashAttention-2.
 *
 * A block takes a tile of rows through the keys, KEYS at a time. A row is one token of one query
 * head. The heads that share their keys take turns in the rows, so they share the loads too.
 *
 * Each warp has STRIPS strips of 16 rows. Scores and sums stay in registers, laid out as `mma` has
 * them: of every 8 rows and 8 columns, a thread has row lane / 4, and two adjacent columns. Without
 * tensor cores only the two products differ.
 *
 * attention_launch.c defines the types and the constants. */
typedef Element::Stored Stored;
typedef Element::Value Real;

enum { QUERY, KEY, VALUE, MASK, RESULT, OPERANDS };

/* See attention_launch.c. */
struct Geometry {
    struct {
        i64 token, head, batch[MAX_RANK];
    } strides[OPERANDS];
    double scale;
    u32 sizes[MAX_RANK], rank, batches, group, inverse, shift, rows, keys, reach, mask_step;
    u32 tiles, section, parts, part_keys, merge_lanes;
};

const u32 ALL_LANES = ~0u;
const int CHUNK = 16 / sizeof(Stored); /* the elements of one copy */
const int TILE_ROWS = WARPS * STRIPS * 16, OWN_ROWS = STRIPS * 2, OWN_KEYS = KEYS / 4;
const int DEPTH = (HEAD_SIZE + 15) / 16 * 16;

/* Shared memory has the queries, and then two stages of keys and values. A row has an odd number of
 * chunks, which puts any 8 rows in a row in different banks. */
const int KEY_PITCH = (DEPTH + CHUNK) * sizeof(Stored);
const int VALUE_PITCH = (COLUMNS + CHUNK) * sizeof(Stored);
const int STAGE_BYTES = KEYS * (KEY_PITCH + VALUE_PITCH);
extern __shared__ __align__(16) char shared[];

/* What one part of the keys gives for a row: its sums, its greatest score and its total weight. */
const int PARTIAL_SUMS = (VALUE_SIZE + 1) / 2 * 2, PARTIAL_SIZE = PARTIAL_SUMS + 2;

/* The greatest score starts finite, so that a score of -inf has the weight 0, and not NaN. */
#define LOWEST (Real)(sizeof(Real) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023)
#define HIDDEN (Real) __uint_as_float(0xff800000)

template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
    T items[N];
};

typedef Real Scores[OWN_ROWS][OWN_KEYS];
typedef Real Sums[OWN_ROWS][COLUMNS / 4];

INLINE float power_of_2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE double power_of_2(double x)
{
    return exp2(x);
}

/* ---- Finding and copying rows ---- */

INLINE u32 token_of(const Geometry &g, u32 row)
{
    return __umulhi(row * 2, g.inverse) >> g.shift;
}

struct Batch {
    i64 starts[OPERANDS] = {};

    INLINE Batch(const Geometry &g, u32 number)
    {
#pragma unroll 1
        for (u32 d = 0; d < g.rank; number /= g.sizes[d++]) {
#pragma unroll
            for (int operand = 0; operand < OPERANDS; operand++)
                starts[operand] += number % g.sizes[d] * g.strides[operand].batch[d];
        }
    }

    INLINE i64 offset(const Geometry &g, int operand, u32 row) const
    {
        u32 token = token_of(g, row), head = row - token * g.group;
        return starts[operand] + token * g.strides[operand].token + head * g.strides[operand].head;
    }
};

INLINE u32 shared_address(int offset)
{
    return (u32)__cvta_generic_to_shared(shared) + offset;
}

/* Eight threads start to copy a row. What is past `size`, or does not exist, becomes zeros. */
const int ROWS_PER_COPY = WARPS * 4;
template <int WIDTH> INLINE void copy_row(int to, const Stored *row, bool exists, int size)
{
#pragma unroll
    for (int first = 0; first < WIDTH; first += 8 * CHUNK) {
        int column = first + threadIdx.x % 8 * CHUNK, at = to + column * sizeof(Stored);
        bool reads = exists && column < size;
        if (column >= WIDTH)
            break;
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(at)),
                     "l"(__cvta_generic_to_global(row + column)), "r"(reads ? 16 : 0)
                     : "memory");
#else
        *(uint4 *)(shared + at) = reads ? *(const uint4 *)(row + column) : uint4{};
#endif
    }
}

INLINE void finish_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

/* The key in a row of a stage. This order gives each thread consecutive keys, so that it can load
 * its part of a mask at once. It only moves bits, so it can be applied to each term of a sum. */
INLINE int key_in_row(int row)
{
    return row % 8 / 2 * OWN_KEYS + row / 8 * 2 + row % 2;
}

/* `from` is this thread's first row, and `left` counts the keys from there on. */
template <int WIDTH>
INLINE void copy_keys(int to, const Stored *from, i64 stride, int left, int size)
{
    const int PITCH = (WIDTH + CHUNK) * sizeof(Stored);
#pragma unroll
    for (int row = 0; row < KEYS; row += ROWS_PER_COPY)
        copy_row<WIDTH>(to + (row + threadIdx.x / 8) * PITCH, from + key_in_row(row) * stride,
                        key_in_row(row) < left, size);
}

/* ---- The two products. Their operands are offsets in shared memory. ---- */

#ifdef MMA_TYPE

INLINE u32 round_pair(float low, float high)
{
    u32 pair;
    asm("cvt.rn." MMA_TYPE "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

#define LOAD_MATRICES(form, m, offset)                                                             \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                                  \
                 : "r"(shared_address(offset))                                                     \
                 : "memory")

/* Adds the product of two 16 x 16 matrices to the strips' 16 columns that start at `column`. */
template <int N>
INLINE void multiply(float (&c)[OWN_ROWS][N], int column, const u32 (&a)[STRIPS][4], const u32 *b)
{
#pragma unroll
    for (int i = 0; i < STRIPS * 2; i++) {
        int strip = i / 2, half = i % 2 * 2;
        float *upper = c[2 * strip] + column / 4 + half,
              *lower = c[2 * strip + 1] + column / 4 + half;
        asm("mma.sync.aligned.m16n8k16.row.col.f32." MMA_TYPE "." MMA_TYPE ".f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
            : "r"(a[strip][0]), "r"(a[strip][1]), "r"(a[strip][2]), "r"(a[strip][3]), "r"(b[half]),
              "r"(b[half + 1]));
    }
}

INLINE void add_scores(Scores &scores, int queries, int keys)
{
    int lane = threadIdx.x % 32;
    queries += lane % 16 * KEY_PITCH + lane / 16 * 16;
    keys += (lane / 16 * 8 + lane % 8) * KEY_PITCH + lane / 8 % 2 * 16;
#pragma unroll
    for (int d = 0; d < DEPTH; d += 16) {
        u32 a[STRIPS][4], b[4];
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++)
            LOAD_MATRICES("", a[strip], queries + strip * 16 * KEY_PITCH + d * 2);
#pragma unroll
        for (int key = 0; key < KEYS; key += 16) {
            LOAD_MATRICES("", b, keys + key * KEY_PITCH + d * 2);
            multiply(scores, key, a, b);
        }
    }
}

INLINE void add_values(Sums &sums, const Scores &weights, int values)
{
    int lane = threadIdx.x % 32;
    values += lane % 16 * VALUE_PITCH + lane / 16 * 16;
#pragma unroll
    for (int key = 0; key < KEYS; key += 16) {
        u32 a[STRIPS][4], b[4];
#pragma unroll
        for (int i = 0; i < STRIPS * 4; i++) {
            const float *pair = weights[i / 4 * 2 + i % 2] + key / 4 + (i & 2);
            a[i / 4][i % 4] = round_pair(pair[0], pair[1]);
        }
#pragma unroll
        for (int column = 0; column < COLUMNS; column += 16) {
            LOAD_MATRICES(".trans", b, values + key * VALUE_PITCH + column * 2);
            multiply(sums, column, a, b);
        }
    }
}

#else

INLINE void add_scores(Scores &scores, int queries, int keys)
{
    typedef Pack<Stored, CHUNK> Chunk;
    queries += threadIdx.x % 32 / 4 * KEY_PITCH;
    keys += threadIdx.x % 4 * 2 * KEY_PITCH;
#pragma unroll 1
    for (int at = 0; at < HEAD_SIZE * sizeof(Stored); at += 16) {
        Chunk a[OWN_ROWS];
#pragma unroll
        for (int r = 0; r < OWN_ROWS; r++)
            a[r] = *(const Chunk *)(shared + queries + r * 8 * KEY_PITCH + at);
#pragma unroll
        for (int k = 0; k < OWN_KEYS; k++) {
            Chunk b = *(const Chunk *)(shared + keys + (k / 2 * 8 + k % 2) * KEY_PITCH + at);
#pragma unroll
            for (int i = 0; i < OWN_ROWS * CHUNK; i++) {
                int r = i % OWN_ROWS, d = i / OWN_ROWS;
                scores[r][k] += Element::load(a[r].items[d]) * Element::load(b.items[d]);
            }
        }
    }
}

INLINE void add_values(Sums &sums, const Scores &weights, int values)
{
    typedef Pack<Stored, 2> Pair;
    const Pair *row = (const Pair *)(shared + values) + threadIdx.x % 4;
    const int PITCH = VALUE_PITCH / sizeof(Pair);
#pragma unroll 1
    for (int owner = 0; owner < 4; owner++, row += 2 * PITCH) {
#pragma unroll
        for (int k = 0; k < OWN_KEYS; k++) {
            Real a[OWN_ROWS];
#pragma unroll
            for (int r = 0; r < OWN_ROWS; r++)
                a[r] = __shfl_sync(ALL_LANES, weights[r][k], owner, 4);
#pragma unroll
            for (int c = 0; c < COLUMNS / 4; c += 2) {
                Pair b = row[(k / 2 * 8 + k % 2) * PITCH + c * 2];
#pragma unroll
                for (int i = 0; i < OWN_ROWS * 2; i++)
                    sums[i / 2][c + i % 2] += a[i / 2] * Element::load(b.items[i % 2]);
            }
        }
    }
}

#endif

/* ---- The softmax ---- */

/* Times this, a score is an exponent of 2. */
INLINE Real exponent_scale(const Geometry &g)
{
    return (SCALES_FIRST ? 1 : g.scale) * 1.4426950408889634;
}

INLINE Real greatest_of(const Real (&scores)[OWN_KEYS])
{
    Real greatest = scores[0];
#pragma unroll
    for (int k = 1; k < OWN_KEYS; k++)
        greatest = fmax(greatest, scores[k]);
    return greatest;
}

INLINE Real apply_mask(Real score, bool is_seen)
{
    return is_seen ? score : HIDDEN;
}
template <class T> INLINE Real apply_mask(Real score, T bias)
{
    return score + (Real)bias;
}

/* Stores two adjacent sums of a row as results. A row that saw no key gives zeros. */
INLINE void store_pair(Stored *row, int column, Real low, Real high, Real total)
{
    Real inverse = total == 0 ? 0 : 1 / total;
    low *= inverse, high *= inverse;
#ifdef MMA_TYPE
    u32 bits = round_pair(low, high);
    Pack<Stored, 2> pair = {(Stored)bits, (Stored)(bits >> 16)};
#else
    Pack<Stored, 2> pair = {Element::store(Element::from(low)),
                            Element::store(Element::from(high))};
#endif
    if (VALUE_SIZE % 2 == 0) {
        *(Pack<Stored, 2> *)(row + column) = pair;
        return;
    }
    row[column] = pair.items[0];
    if (column + 1 < VALUE_SIZE)
        row[column + 1] = pair.items[1];
}

/* The grid is tiles of rows x parts of the keys x slices of the values' columns. */
extern "C" __global__ void __launch_bounds__(WARPS * 32)
    polykern_attention(const Geometry g, Stored *result, Real *partials, const Stored *query,
                       const Stored *key, const Stored *value, const Mask::Stored *mask)
{
    /* Within a section of the batches, the last rows come first, since they see the most keys. */
    u32 first_batch = blockIdx.x / (g.section * g.tiles) * g.section;
    u32 place = blockIdx.x - first_batch * g.tiles,
        section = min(g.section, g.batches - first_batch);
    u32 number = first_batch + place % section, top = (g.tiles - 1 - place / section) * TILE_ROWS;
    const Batch batch(g, number);

    auto keys_seen = [&](u32 row) -> int { return min(g.keys, token_of(g, row) + g.reach); };
    int begin = blockIdx.y * g.part_keys;
    int end = min(begin + (int)g.part_keys, keys_seen(top + TILE_ROWS - 1));
    u32 warp_top = top + threadIdx.x / 32 * STRIPS * 16, own_top = warp_top + threadIdx.x % 32 / 4;
    int seen_by_all = keys_seen(warp_top);
    int seen_by_any = warp_top < g.rows ? keys_seen(warp_top + STRIPS * 16 - 1) : 0;
    int first_column = VALUE_SIZE > COLUMNS ? blockIdx.z * COLUMNS : 0;

#pragma unroll 1
    for (u32 row = threadIdx.x / 8; row < TILE_ROWS; row += ROWS_PER_COPY)
        copy_row<DEPTH>(row * KEY_PITCH, query + batch.offset(g, QUERY, top + row),
                        top + row < g.rows, HEAD_SIZE);

    int copied = begin + key_in_row(threadIdx.x / 8);
    key += batch.starts[KEY] + copied * g.strides[KEY].token;
    value += batch.starts[VALUE] + copied * g.strides[VALUE].token + first_column;
    auto copy_stage = [&](int stage) {
        copy_keys<DEPTH>(stage, key, g.strides[KEY].token, end - copied, HEAD_SIZE);
        copy_keys<COLUMNS>(stage + KEYS * KEY_PITCH, value, g.strides[VALUE].token, end - copied,
                           VALUE_SIZE - first_column);
        key += KEYS * g.strides[KEY].token;
        value += KEYS * g.strides[VALUE].token;
        copied += KEYS;
    };

    /* Weights are relative to `greatest`. Each thread has a quarter of a row's total. */
    Sums sums = {};
    Real greatest[OWN_ROWS], totals[OWN_ROWS] = {}, factor = exponent_scale(g);
    const Mask::Stored *mask_rows[OWN_ROWS];
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
        greatest[r] = LOWEST;
        mask_rows[r] = mask + batch.offset(g, MASK, min(own_top + r * 8, g.rows - 1));
    }

    const int STAGES = TILE_ROWS * KEY_PITCH;
    int stage = STAGES + STAGE_BYTES;
    copy_stage(STAGES);
#pragma unroll 1
    for (int first = begin; first < end; first += KEYS) {
        finish_copies();
        if (first + KEYS < end)
            copy_stage(stage);
        stage ^= STAGES ^ (STAGES + STAGE_BYTES);
        if (first >= seen_by_any)
            continue;

        int own_first = first + threadIdx.x % 4 * OWN_KEYS;
        Pack<Mask::Stored, OWN_KEYS> masks[OWN_ROWS];
#pragma unroll
        for (int r = 0; HAS_MASK && r < OWN_ROWS; r++)
            masks[r] =
                *(decltype(+masks))(mask_rows[r] + (own_first < end ? own_first * g.mask_step : 0));

        Scores scores = {};
        add_scores(scores, (warp_top - top) * KEY_PITCH, stage);

        /* With 16-bit weights, `greatest` may lag behind the scores, which saves most rescaling.
         * It must be small enough that rounding its exponent does no harm. */
        bool is_edge = first + KEYS > seen_by_all, rescales = is_edge || sizeof(Stored) > 2;
        Real shifts[OWN_ROWS];
#pragma unroll
        for (int r = 0; r < OWN_ROWS; r++) {
#pragma unroll
            for (int k = 0; k < OWN_KEYS; k++) {
                if (SCALES_FIRST)
                    scores[r][k] *= (Real)g.scale;
                if (HAS_MASK)
                    scores[r][k] = apply_mask(scores[r][k], Mask::load(masks[r].items[k]));
            }
            shifts[r] = -greatest[r] * factor;
            rescales |= greatest_of(scores[r]) * factor + shifts[r] > 8 | fabs(shifts[r]) > 1024;
        }
        if (__any_sync(ALL_LANES, rescales)) {
#pragma unroll
            for (int r = 0; r < OWN_ROWS; r++) {
                if (is_edge) {
                    int seen = keys_seen(own_top + r * 8) - own_first;
#pragma unroll
                    for (int k = 0; k < OWN_KEYS; k++)
                        scores[r][k] = apply_mask(scores[r][k], k < seen);
                }
                Real now = fmax(greatest[r], greatest_of(scores[r]));
                now = fmax(now, __shfl_xor_sync(ALL_LANES, now, 1));
                now = fmax(now, __shfl_xor_sync(ALL_LANES, now, 2));
                Real shrink = power_of_2((greatest[r] - now) * factor);
                greatest[r] = now;
                shifts[r] = 0;
                totals[r] *= shrink;
#pragma unroll
                for (int k = 0; k < OWN_KEYS; k++)
                    scores[r][k] -= now;
#pragma unroll
                for (int c = 0; c < COLUMNS / 4; c++)
                    sums[r][c] *= shrink;
            }
        }
#pragma unroll
        for (int i = 0; i < OWN_ROWS * OWN_KEYS; i++) {
            int r = i % OWN_ROWS, k = i / OWN_ROWS;
            scores[r][k] = power_of_2(scores[r][k] * factor + shifts[r]);
            totals[r] += scores[r][k];
        }
        add_values(sums, scores, stage + KEYS * KEY_PITCH);
    }
    if (begin >= end)
        finish_copies();

#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
        u32 row = own_top + r * 8;
        Real total = totals[r] + __shfl_xor_sync(ALL_LANES, totals[r], 1);
        total += __shfl_xor_sync(ALL_LANES, total, 2);
        if (row >= g.rows)
            continue;
        auto each_pair = [&](auto store) {
#pragma unroll
            for (int c = 0; c < COLUMNS / 4; c += 2) {
                int column = first_column + c * 4 + threadIdx.x % 4 * 2;
                if (column < VALUE_SIZE)
                    store(column, sums[r][c], sums[r][c + 1]);
            }
        };
        if (g.parts == 1) {
            Stored *to = result + batch.offset(g, RESULT, row);
            each_pair(
                [&](int column, Real low, Real high) { store_pair(to, column, low, high, total); });
            continue;
        }
        Real *to = partials + (((u64)number * g.rows + row) * g.parts + blockIdx.y) * PARTIAL_SIZE;
        auto store = [&](int at, Real low, Real high) {
            *(Pack<Real, 2> *)(to + at) = {low, high};
        };
        each_pair(store);
        if (first_column == 0 && threadIdx.x % 4 == 0)
            store(PARTIAL_SUMS, greatest[r], total);
    }
}

/* Merges the parts in a fixed order. `merge_lanes` threads share each pair of results. */
extern "C" __global__ void polykern_attention_merge(const Geometry g, Stored *result,
                                                    const Real *partials)
{
    typedef Pack<Real, 2> Pair;
    const int PAIRS = PARTIAL_SUMS / 2;
    u32 thread = blockIdx.x * blockDim.x + threadIdx.x, lane = thread % g.merge_lanes;
    u32 pair = thread / g.merge_lanes % PAIRS, row = thread / g.merge_lanes / PAIRS;
    u32 parts = row < g.batches * g.rows ? g.parts : 0;
    const Pair *from = (const Pair *)partials + (u64)row * g.parts * (PAIRS + 1);

    Real greatest = LOWEST, total = 0, low = 0, high = 0, factor = exponent_scale(g);
#pragma unroll 4
    for (u32 part = lane; part < parts; part += g.merge_lanes)
        greatest = fmax(greatest, from[part * (PAIRS + 1) + PAIRS].items[0]);
    for (u32 step = 1; step < g.merge_lanes; step *= 2)
        greatest = fmax(greatest, __shfl_xor_sync(ALL_LANES, greatest, step));
#pragma unroll 4
    for (u32 part = lane; part < parts; part += g.merge_lanes) {
        Pair sums = from[part * (PAIRS + 1) + pair], weights = from[part * (PAIRS + 1) + PAIRS];
        Real shrink = power_of_2((weights.items[0] - greatest) * factor);
        total += weights.items[1] * shrink;
        low += sums.items[0] * shrink;
        high += sums.items[1] * shrink;
    }
    for (u32 step = 1; step < g.merge_lanes; step *= 2) {
        total += __shfl_xor_sync(ALL_LANES, total, step);
        low += __shfl_xor_sync(ALL_LANES, low, step);
        high += __shfl_xor_sync(ALL_LANES, high, step);
    }
    if (parts && lane == 0)
        store_pair(result + Batch(g, row / g.rows).offset(g, RESULT, row % g.rows), pair * 2, low,
                   high, total);
}
