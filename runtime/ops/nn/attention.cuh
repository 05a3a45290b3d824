/* attention.cuh: attention by tiles, with a running softmax, as in FlashAttention-2.
 *
 * A block takes a tile of rows through the keys, KEYS at a time. A row is one token of one query
 * head. The heads that share their keys alternate in the rows, so they share the loads too.
 *
 * This follows attention_tiles.cuh, and the types and constants that attention_launch.c defines. */
typedef Element::Stored Stored;
typedef Element::Value Real;

const int TILE_ROWS = WARPS * STRIPS * 16, ROWS_PER_COPY = WARPS * 4;
const int OWN_ROWS = STRIPS * 2, OWN_KEYS = KEYS / 4; /* of one thread */
const int DEPTH = (HEAD_SIZE + 15) / 16 * 16;

typedef PRODUCTS<Element, STRIPS, KEYS, DEPTH, COLUMNS> Products;
typedef Products::Keys Keys;
typedef Products::Values Values;
typedef Pack<Real, 2> Pair;
typedef Pack<Mask::Stored, OWN_KEYS> OwnMask;

/* Shared memory has the queries, and then two stages, each with keys and values. */
const u32 FIRST_STAGE = TILE_ROWS * Keys::PITCH;
const u32 SECOND_STAGE = FIRST_STAGE + KEYS * (Keys::PITCH + Values::PITCH);

/* A part of the keys gives pairs of sums for each row, and then its greatest score and its total.
 */
const int PAIRS = (VALUE_SIZE + 1) / 2;

/* The greatest score starts finite, so that a score of -inf has the weight 0, and not NaN. */
constexpr Real LOWEST = sizeof(Real) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023;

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

/* ---- Finding rows ---- */

INLINE u32 token_of(const Geometry &g, u32 row)
{
    return __umulhi(row * 2, g.inverse) >> g.shift;
}

INLINE int keys_seen(const Geometry &g, u32 row)
{
    return min(g.keys, token_of(g, row) + g.reach);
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

/* The key in a row of a stage. This order gives each thread consecutive keys, so that it can load
 * its part of a mask at once. It only moves bits, so it can be applied to each term of a sum. */
INLINE int key_in_row(int row)
{
    return row % 8 / 2 * OWN_KEYS + row / 8 * 2 + row % 2;
}

/* Starts to copy KEYS rows. `from` is this thread's first, and moves on to the next tile's. `left`
 * counts the keys from there on. */
template <class T> INLINE void copy_keys(T to, const Stored *&from, i64 stride, int left, int size)
{
#pragma unroll
    for (int row = 0; row < KEYS; row += ROWS_PER_COPY)
        to.copy_row(row + threadIdx.x / 8, from + key_in_row(row) * stride, key_in_row(row) < left,
                    size);
    from += KEYS * stride;
}

/* ---- The softmax ---- */

INLINE float power_of_2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE double power_of_2(double x)
{
    return exp2(x);
}

/* Times this, a score is an exponent of 2. */
INLINE Real exponent_factor(const Geometry &g)
{
    return (SCALES_FIRST ? 1 : g.scale) * 1.4426950408889634;
}

INLINE Real apply_mask(Real score, bool is_seen)
{
    return is_seen ? score : __uint_as_float(0xff800000);
}
template <class T> INLINE Real apply_mask(Real score, T bias)
{
    return score + (Real)bias;
}

INLINE Real greatest_of(const Real (&scores)[OWN_KEYS])
{
    Real greatest = scores[0];
#pragma unroll
    for (int k = 1; k < OWN_KEYS; k++)
        greatest = fmax(greatest, scores[k]);
    return greatest;
}

/* A thread's rows so far. Weights are relative to `greatest`. Four threads share a row's total. */
struct Softmax {
    Real sums[OWN_ROWS][COLUMNS / 4], totals[OWN_ROWS], greatest[OWN_ROWS];

    /* Makes row r, and its new scores, relative to the greatest score. */
    INLINE void rescale(int r, Real (&scores)[OWN_KEYS], Real factor)
    {
        Real now = fmax(greatest[r], greatest_of(scores));
        now = fmax(now, __shfl_xor_sync(ALL_LANES, now, 1));
        now = fmax(now, __shfl_xor_sync(ALL_LANES, now, 2));
        Real shrink = power_of_2((greatest[r] - now) * factor);
        greatest[r] = now;
        totals[r] *= shrink;
#pragma unroll
        for (int k = 0; k < OWN_KEYS; k++)
            scores[k] -= now;
#pragma unroll
        for (int c = 0; c < COLUMNS / 4; c++)
            sums[r][c] *= shrink;
    }

    /* Turns scores into weights. At an edge, row r sees only `seen(r)` of this thread's keys.
     *
     * With 16-bit weights, `greatest` may lag by a factor of 2^8, which saves most rescaling. Its
     * exponent must then be so small that rounding it does no harm. */
    template <class F>
    INLINE void weigh(Real (&scores)[OWN_ROWS][OWN_KEYS], Real factor, bool is_edge, F seen)
    {
        bool rescales = is_edge || sizeof(Stored) > 2;
        Real shifts[OWN_ROWS];
#pragma unroll
        for (int r = 0; r < OWN_ROWS; r++) {
            shifts[r] = -greatest[r] * factor;
            rescales |= greatest_of(scores[r]) * factor + shifts[r] > 8 | fabs(shifts[r]) > 1024;
        }
        if (__any_sync(ALL_LANES, rescales)) {
            if (is_edge) {
#pragma unroll
                for (int i = 0; i < OWN_ROWS * OWN_KEYS; i++) {
                    int r = i / OWN_KEYS, k = i % OWN_KEYS;
                    scores[r][k] = apply_mask(scores[r][k], k < seen(r));
                }
            }
#pragma unroll
            for (int r = 0; r < OWN_ROWS; r++) {
                rescale(r, scores[r], factor);
                shifts[r] = 0;
            }
        }
#pragma unroll
        for (int i = 0; i < OWN_ROWS * OWN_KEYS; i++) {
            int r = i % OWN_ROWS, k = i / OWN_ROWS;
            scores[r][k] = power_of_2(scores[r][k] * factor + shifts[r]);
            totals[r] += scores[r][k];
        }
    }
};

/* A row that saw no key gives zeros. */
INLINE Real inverse_of(Real total)
{
    return total == 0 ? 0 : 1 / total;
}

/* Stores two adjacent sums of a row as results. */
INLINE void store_pair(Stored *row, int pair, Pair sums, Real inverse)
{
    Products::Pair rounded = Products::round_pair(sums.items[0] * inverse, sums.items[1] * inverse);
    if (VALUE_SIZE % 2 == 0) {
        ((Products::Pair *)row)[pair] = rounded;
        return;
    }
    row[2 * pair] = rounded.items[0];
    if (2 * pair + 1 < VALUE_SIZE)
        row[2 * pair + 1] = rounded.items[1];
}

/* ---- Kernels ---- */

/* The grid is tiles of rows x parts of the keys x slices of the values' columns. */
extern "C" __global__ void __launch_bounds__(WARPS * 32, 1)
    polykern_attention(const Geometry g, Stored *result, Pair *partials, const Stored *query,
                       const Stored *key, const Stored *value, const Mask::Stored *mask)
{
    /* Within a section of the batches, the last rows come first, since they see the most keys. */
    u32 first_batch = blockIdx.x / (g.section * g.tiles) * g.section;
    u32 turn = blockIdx.x - first_batch * g.tiles,
        section = min(g.section, g.batches - first_batch);
    u32 number = first_batch + turn % section, top = (g.tiles - 1 - turn / section) * TILE_ROWS;
    const Batch batch(g, number);

    /* The shuffle shows the compiler that a warp has one value, which saves registers. */
    u32 warp_top = top + __shfl_sync(ALL_LANES, threadIdx.x / 32, 0) * STRIPS * 16;
    u32 own_top = warp_top + threadIdx.x % 32 / 4;
    int begin = blockIdx.y * g.part_keys;
    int end = min(begin + g.part_keys, keys_seen(g, top + TILE_ROWS - 1));
    int seen_by_all = keys_seen(g, warp_top);
    int seen_by_any = warp_top < g.rows ? keys_seen(g, warp_top + STRIPS * 16 - 1) : 0;
    int first_column = VALUE_SIZE > COLUMNS ? blockIdx.z * COLUMNS : 0;

#pragma unroll 1
    for (u32 row = threadIdx.x / 8; row < TILE_ROWS; row += ROWS_PER_COPY)
        Keys{0}.copy_row(row, query + batch.offset(g, QUERY, top + row), top + row < g.rows,
                         HEAD_SIZE);

    int next_key = begin + key_in_row(threadIdx.x / 8);
    key += batch.starts[KEY] + next_key * g.strides[KEY].token;
    value += batch.starts[VALUE] + next_key * g.strides[VALUE].token + first_column;
    auto values_in = [](u32 stage) { return Values{stage + KEYS * Keys::PITCH}; };
    auto copy_stage = [&](u32 stage) {
        copy_keys(Keys{stage}, key, g.strides[KEY].token, end - next_key, HEAD_SIZE);
        copy_keys(values_in(stage), value, g.strides[VALUE].token, end - next_key,
                  VALUE_SIZE - first_column);
        next_key += KEYS;
    };
    copy_stage(FIRST_STAGE);

    Products products;
    Softmax softmax = {};
    Real factor = exponent_factor(g);
    const Mask::Stored *mask_rows[OWN_ROWS];
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
        softmax.greatest[r] = LOWEST;
        mask_rows[r] = mask + batch.offset(g, MASK, min(own_top + r * 8, g.rows - 1));
    }

    u32 stage = FIRST_STAGE;
    const u32 OTHER = FIRST_STAGE ^ SECOND_STAGE;
#pragma unroll 1
    for (int first = begin; first < end; first += KEYS, stage ^= OTHER) {
        finish_copies();
        if (first >= seen_by_any) {
            copy_stage(stage ^ OTHER);
            continue;
        }
        int own_first = first + threadIdx.x % 4 * OWN_KEYS;
        OwnMask masks[OWN_ROWS];
#pragma unroll
        for (int r = 0; HAS_MASK && r < OWN_ROWS; r++)
            masks[r] = *(OwnMask *)(mask_rows[r] + (own_first < end ? own_first * g.mask_step : 0));

        /* The next copies start here, with no branch, so that they hide behind the product. */
        Real scores[OWN_ROWS][OWN_KEYS] = {};
        products.add_scores(scores, {(warp_top - top) * Keys::PITCH}, {stage}, first == begin);
        copy_stage(stage ^ OTHER);
#pragma unroll
        for (int i = 0; i < OWN_ROWS * OWN_KEYS; i++) {
            int r = i / OWN_KEYS, k = i % OWN_KEYS;
            if (SCALES_FIRST)
                scores[r][k] *= (Real)g.scale;
            if (HAS_MASK)
                scores[r][k] = apply_mask(scores[r][k], Mask::load(masks[r].items[k]));
        }
        softmax.weigh(scores, factor, first + KEYS > seen_by_all,
                      [&](int r) { return keys_seen(g, own_top + r * 8) - own_first; });
        products.add_values(softmax.sums, scores, values_in(stage));
    }
    finish_copies();

#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
        u32 row = own_top + r * 8;
        Real total = softmax.totals[r] + __shfl_xor_sync(ALL_LANES, softmax.totals[r], 1);
        total += __shfl_xor_sync(ALL_LANES, total, 2);
        auto each_pair = [&](auto store) {
#pragma unroll
            for (int c = 0; c < COLUMNS / 4; c += 2) {
                int pair = first_column / 2 + c * 2 + threadIdx.x % 4;
                if (pair < PAIRS)
                    store(pair, Pair{softmax.sums[r][c], softmax.sums[r][c + 1]});
            }
        };
        if (row < g.rows && g.parts == 1) {
            Stored *to = result + batch.offset(g, RESULT, row);
            Real inverse = inverse_of(total);
            each_pair([&](int pair, Pair sums) { store_pair(to, pair, sums, inverse); });
        } else if (row < g.rows) {
            Pair *to =
                partials + (((u64)number * g.rows + row) * g.parts + blockIdx.y) * (PAIRS + 1);
            each_pair([&](int pair, Pair sums) { to[pair] = sums; });
            if (first_column == 0 && threadIdx.x % 4 == 0)
                to[PAIRS] = {softmax.greatest[r], total};
        }
    }
}

/* Merges the parts in a fixed order. `merge_lanes` threads share each pair of results. */
extern "C" __global__ void polykern_attention_merge(const Geometry g, Stored *result,
                                                    const Pair *partials)
{
    u32 thread = blockIdx.x * blockDim.x + threadIdx.x, lane = thread % g.merge_lanes;
    u32 pair = thread / g.merge_lanes % PAIRS, row = thread / g.merge_lanes / PAIRS;
    u32 parts = row < g.batches * g.rows ? g.parts : 0;
    partials += (u64)row * g.parts * (PAIRS + 1);

    Real greatest = LOWEST, total = 0, low = 0, high = 0, factor = exponent_factor(g);
#pragma unroll 4
    for (u32 part = lane; part < parts; part += g.merge_lanes)
        greatest = fmax(greatest, partials[part * (PAIRS + 1) + PAIRS].items[0]);
    for (u32 step = 1; step < g.merge_lanes; step *= 2)
        greatest = fmax(greatest, __shfl_xor_sync(ALL_LANES, greatest, step));
#pragma unroll 4
    for (u32 part = lane; part < parts; part += g.merge_lanes) {
        Pair sums = partials[part * (PAIRS + 1) + pair],
             last = partials[part * (PAIRS + 1) + PAIRS];
        Real shrink = power_of_2((last.items[0] - greatest) * factor);
        total += last.items[1] * shrink;
        low += sums.items[0] * shrink;
        high += sums.items[1] * shrink;
    }
    for (u32 step = 1; step < g.merge_lanes; step *= 2) {
        total += __shfl_xor_sync(ALL_LANES, total, step);
        low += __shfl_xor_sync(ALL_LANES, low, step);
        high += __shfl_xor_sync(ALL_LANES, high, step);
    }
    if (parts && lane == 0)
        store_pair(result + Batch(g, row / g.rows).offset(g, RESULT, row % g.rows), pair,
                   {low, high}, inverse_of(total));
}
