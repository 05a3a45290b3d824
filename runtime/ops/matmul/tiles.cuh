/* tiles.cuh: c = a b, where each thread keeps a tile of c in registers. tiling.h has the terms.
 *
 * Before it come types.cuh, the type Element, and the fields of a tile_class as constants. The
 * order of every sum follows from those and from the Geometry, so each run gives the same bits. */
typedef Element::Stored Stored;
typedef Element::Value Value;

enum { LOAD_ELEMENTS, LOAD_ALONG, LOAD_ACROSS };
const int BATCH_RANK = 3, SUMS = ROWS * COLUMNS, WIDEST = 16 / sizeof(Stored);

struct Strides {
    i64 outer, inner, batch[BATCH_RANK];
};

struct Geometry {
    Strides a, b, c;
    u32 m, n, k, batch[BATCH_RANK];
    u32 row_tiles, column_tiles, tiles, adjacent_bits, lane_bits, stores_vectors;
    u32 parts, merge_bits;
    u64 results;
};

template <int N, bool IS_PAIRED = sizeof(Stored) == 2 && N % 2 == 0>
struct alignas(N * sizeof(Stored)) Vector {
    Stored elements[N];
    INLINE Stored at(int i) const
    {
        return elements[i];
    }
};

/* As elements, 16-bit numbers would each be moved to a register of their own. */
template <int N> struct alignas(N * sizeof(Stored)) Vector<N, true> {
    u32 pairs[N / 2];
    INLINE Stored at(int i) const
    {
        unsigned short low, high;
        asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(pairs[i / 2]));
        return i % 2 ? high : low;
    }
};

/* A tile's SIZE rows of a, or columns of b. Unless vectors need them to be ADJACENT, they lie far
 * apart, so that neighbouring threads have neighbouring lines. */
template <int SIZE, int LOAD, bool ADJACENT> struct Lines {
    static const int WIDTH = LOAD == LOAD_ALONG      ? DEPTH
                             : LOAD == LOAD_ELEMENTS ? 1
                             : SIZE < WIDEST         ? SIZE
                                                     : WIDEST;

    /* DEPTH elements of each line. */
    struct Slice {
        Vector<WIDTH> vectors[SIZE * DEPTH / WIDTH];
        INLINE Value at(int line, int d) const
        {
            int i = LOAD == LOAD_ACROSS ? d * SIZE + line : line * DEPTH + d;
            return Element::load(vectors[i / WIDTH].at(i % WIDTH));
        }
    };

    u32 tile, tiles, count;

    INLINE u32 index(u32 line) const
    {
        return ADJACENT ? tile * SIZE + line : tile + line * tiles;
    }

    /* Walks along the lines. One that is past the matrix's edge repeats the last. */
    struct Reader {
        static const int GROUP = LOAD == LOAD_ACROSS ? WIDTH : 1; /* lines in each vector */
        const char *next[SIZE / GROUP];
        i64 inner, step;

        INLINE Reader(const Lines &lines, const Stored *matrix, const Strides &s, u32 k, u32 gap)
        {
            const i64 size = sizeof(Stored), outer = LOAD == LOAD_ACROSS ? size : s.outer * size;
            inner = LOAD == LOAD_ALONG ? size : s.inner * size;
            step = gap * inner;
#pragma unroll
            for (int i = 0; i < SIZE / GROUP; i++)
                next[i] = (const char *)matrix + k * inner +
                          min(lines.index(i * GROUP), lines.count - GROUP) * outer;
        }

        INLINE Slice read(bool is_inside)
        {
            Slice slice = {};
#pragma unroll
            for (int i = 0; i < SIZE * DEPTH; i += WIDTH) {
                int line = LOAD == LOAD_ACROSS ? i % SIZE : i / DEPTH;
                int d = LOAD == LOAD_ACROSS ? i / SIZE : i % DEPTH;
                if (is_inside)
                    slice.vectors[i / WIDTH] =
                        *(const Vector<WIDTH> *)(next[line / GROUP] + d * inner);
            }
#pragma unroll
            for (int i = 0; i < SIZE / GROUP; i++)
                next[i] += step;
            return slice;
        }
    };
};

typedef Lines<ROWS, A_LOAD, A_LOAD == LOAD_ACROSS> Rows;
typedef Lines<COLUMNS, B_LOAD, B_LOAD != LOAD_ELEMENTS> Columns;

/* Adds the products at k, k + gap, and so on. UNROLL slices are requested before any is used. */
INLINE void accumulate(Value (&sums)[SUMS], Rows::Reader a, Columns::Reader b, u32 k, u32 gap,
                       u32 end)
{
#pragma unroll 1
    for (; k < end; k += UNROLL * gap) {
        Rows::Slice x[UNROLL];
        Columns::Slice y[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            y[u] = b.read(k + u * gap < end);
            x[u] = a.read(k + u * gap < end);
        }
#pragma unroll
        for (int d = 0; d < UNROLL * DEPTH; d++) {
#pragma unroll
            for (int i = 0; i < SUMS; i++)
                sums[i] = fma(x[d / DEPTH].at(i / COLUMNS, d % DEPTH),
                              y[d / DEPTH].at(i % COLUMNS, d % DEPTH), sums[i]);
        }
    }
}

extern __shared__ Value exchange[];

/* The sums that a thread answers for: `count` of its tile's, from number `first` on. */
struct Share {
    u32 first, count;
};

/* Adds up a tile's lanes within a warp. At each step two threads swap halves of their sums, which
 * takes far fewer shuffles than adding each sum in both. A thread leaves its share in `exchange`,
 * at an odd pitch that avoids bank conflicts. */
template <int COUNT, int STEPS>
INLINE Share add_in_warp(Value (&sums)[SUMS], u32 first, u32 bit, u32 end)
{
    if (STEPS == 0 || bit >= end) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            exchange[threadIdx.x * (COUNT | 1) + i] = sums[i];
        return {first, COUNT};
    }
    const int HALF = COUNT / 2;
    bool is_upper = threadIdx.x & bit;
#pragma unroll
    for (int i = 0; i < (HALF ? HALF : 1); i++) {
        Value lower = sums[i], upper = sums[i + HALF];
        sums[i] = (is_upper ? upper : lower) + __shfl_xor_sync(~0u, is_upper ? lower : upper, bit);
    }
    first += is_upper ? (HALF ? HALF : SUMS) : 0; /* Only one of the two keeps a last sum. */
    if constexpr (STEPS > 0)
        return add_in_warp<(HALF ? HALF : 1), STEPS - 1>(sums, first, bit * 2, end);
    return {};
}

INLINE void store_vectors(Stored *c, const Value (&sums)[SUMS], const Rows &rows,
                          const Columns &columns, const Geometry &g)
{
    const int WIDTH = COLUMNS < WIDEST ? COLUMNS : WIDEST;
#pragma unroll
    for (int i = 0; i < SUMS; i += WIDTH) {
        Vector<WIDTH, false> vector;
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            vector.elements[j] = Element::store(Element::from(sums[i + j]));
        u32 row = rows.index(i / COLUMNS), column = columns.index(i % COLUMNS);
        if (row < g.m && column < g.n)
            *(Vector<WIDTH, false> *)(c + row * g.c.outer + column) = vector;
    }
}

/* With more than one part, the sums go to `partials` unrounded, and `c` is null. Asking for just
 * one block on each multiprocessor stops the compiler from delaying loads to save registers. */
extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    polykern_matmul(const Geometry g, Stored *c, Value *partials, const Stored *a, const Stored *b)
{
    /* From the lowest up, the bits of a thread's number are: tile, lane, and tile again. */
    const u32 adjacent = 1u << g.adjacent_bits, end = adjacent << g.lane_bits;
    const u32 lane = (threadIdx.x & (end - 1)) >> g.adjacent_bits;
    const u32 number = blockIdx.x * (blockDim.x >> g.lane_bits) +
                       ((threadIdx.x & -end) >> g.lane_bits) + (threadIdx.x & (adjacent - 1));

    Rows rows = {0, g.row_tiles, g.m};
    Columns columns = {number, g.column_tiles, g.n};
    i64 offset = blockIdx.y * g.results;
    if (number >= g.column_tiles) {
        u32 rest = number / g.column_tiles;
        columns.tile = number % g.column_tiles;
        rows.tile = rest % g.row_tiles;
        rest /= g.row_tiles;
#pragma unroll
        for (int d = 0; d < BATCH_RANK && rest; rest /= g.batch[d++]) {
            u32 index = rest % g.batch[d];
            a += index * g.a.batch[d];
            b += index * g.b.batch[d];
            offset += index * g.c.batch[d];
        }
    }

    Value sums[SUMS] = {};
    const u32 k = ((blockIdx.y << g.lane_bits) + lane) * DEPTH;
    const u32 gap = (g.parts << g.lane_bits) * DEPTH;
    if (number < g.tiles)
        accumulate(sums, {rows, a, g.a, k, gap}, {columns, b, g.b, k, gap}, k, gap, g.k);
    if (B_LOAD != LOAD_ELEMENTS && g.stores_vectors) {
        if (number < g.tiles)
            store_vectors(c + offset, sums, rows, columns, g);
        return;
    }

    const Share share = add_in_warp<SUMS, 5>(sums, 0, adjacent, min(end, 32u));
    __syncthreads();
    if (number >= g.tiles || share.first >= SUMS)
        return;

    /* The warps that share a tile take turns at finishing its sums. */
    const u32 warps = max(end / 32, 1), warp = threadIdx.x / 32 & (warps - 1);
    const u32 pitch = share.count | 1;
#pragma unroll 1
    for (u32 i = warp; i < share.count; i += warps) {
        const Value *terms = exchange + (threadIdx.x - warp * 32) * pitch + i;
        Value sum = terms[0];
        if (warps > 1) {
#pragma unroll
            for (u32 w = 1; w < MAX_THREADS / 32; w++)
                sum += w < warps ? terms[w * 32 * pitch] : 0;
        }
        u32 row = rows.index((share.first + i) / COLUMNS);
        u32 column = columns.index((share.first + i) % COLUMNS);
        i64 at = offset + row * g.c.outer + column * g.c.inner;
        if (row < g.m && column < g.n && g.parts > 1)
            partials[at] = sum;
        else if (row < g.m && column < g.n)
            c[at] = Element::store(Element::from(sum));
    }
}

/* A few neighbouring threads add the parts of each result. */
extern "C" __global__ void polykern_matmul_merge(const Geometry g, Stored *c, const Value *partials)
{
    const u32 thread = blockIdx.x * blockDim.x + threadIdx.x, lanes = 1u << g.merge_bits;
    const u32 result = thread >> g.merge_bits, lane = thread & (lanes - 1);
    Value terms[MAX_PARTS / 32], sum = 0;
#pragma unroll
    for (u32 i = 0, part = lane; i < MAX_PARTS / 32; i++, part += lanes)
        terms[i] = result < g.results && part < g.parts ? partials[part * g.results + result] : 0;
#pragma unroll
    for (u32 i = 0; i < MAX_PARTS / 32; i++)
        sum += terms[i];
    for (u32 bit = 1; bit < lanes; bit *= 2)
        sum += __shfl_xor_sync(~0u, sum, bit);
    if (result < g.results && lane == 0)
        c[result] = Element::store(Element::from(sum));
}
