/* linear.cuh: the frame of a generated kernel that multiplies a few tokens by matrices of weights.
 *
 * A block takes a *tile* of 16 rows of each matrix at a time. Its warps take turns along those
 * rows, in *steps* of 64 bytes. The kernel's other operations then run on the tile's sums.
 *
 * The constants of linear_form come before this file. None of them but TOKENS changes the order of
 * a sum, so a product has the same bits whatever shares its kernel. */

typedef Element::Stored Stored;

const int WARPS = BLOCK / 32, TILE = 16, VECTOR = 16 / sizeof(Stored);
const int TERMS = BITS ? 128 / BITS : VECTOR; /* in a vector of weights */
const int RESIDENT_BLOCKS = 2;
const int MATRICES = PRODUCTS ? PRODUCTS : 1;
const int STEPS = 8 / MATRICES; /* that a warp loads at once: a *round* */
const int ROUND = STEPS * WARPS * 4;

struct LinearShape {
    u32 tokens, rows, terms, group_bits;
    float epsilon;
};

struct Operands {
    const Stored *input, *gain;
    Stored *normalized;
    const void *weights[2];
    const Scale::Stored *scales[2];
};

typedef Pack<Stored, VECTOR> Vector;

INLINE float sum_over_lanes(float x, int lanes)
{
#pragma unroll
    for (int distance = 1; distance < lanes; distance *= 2)
        x += __shfl_xor_sync(~0U, x, distance);
    return x;
}

/* ---- Tokens ---- */

INLINE void copy_vector(Vector *shared, const Vector *global)
{
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "cp.async.ca.shared.global [%0], [%1], 16;" ::"r"((u32)__cvta_generic_to_shared(shared)),
        "l"(__cvta_generic_to_global(global)));
#else
    *shared = *global;
#endif
}

/* Copies the tokens to shared memory, and normalizes them there. Every block does all of that. */
INLINE void stage(const Operands &in, const LinearShape &s, Vector *staged)
{
    __shared__ float squares[MAX_STAGED_TOKENS][WARPS];
    const u32 count = s.terms / VECTOR;
    const Vector *gains = (const Vector *)in.gain;
    Vector first_gain = HAS_GAIN ? gains[min(threadIdx.x, count - 1)] : Vector{};
#pragma unroll 4
    for (u32 i = threadIdx.x; i < s.tokens * count; i += BLOCK)
        copy_vector(staged + i, (const Vector *)in.input + i);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
    if (!HAS_NORM)
        return;
#pragma unroll 1
    for (u32 token = 0; token < s.tokens; token++) {
        float sum = 0;
#pragma unroll 1
        for (u32 i = threadIdx.x; i < count; i += BLOCK) {
            Vector x = staged[token * count + i];
#pragma unroll
            for (int k = 0; k < VECTOR; k++)
                sum = fmaf(Element::load(x.items[k]), Element::load(x.items[k]), sum);
        }
        sum = sum_over_lanes(sum, 32);
        if (threadIdx.x % 32 == 0)
            squares[token][threadIdx.x / 32] = sum;
    }
    __syncthreads();
#pragma unroll 1
    for (u32 token = 0; token < s.tokens; token++) {
        float sum = sum_over_lanes(squares[token][threadIdx.x % WARPS], WARPS);
        float factor = rsqrtf(__fdividef(sum, s.terms) + s.epsilon);
#pragma unroll 1
        for (u32 i = threadIdx.x; i < count; i += BLOCK) {
            Vector x = staged[token * count + i];
            Vector gain = HAS_GAIN && i >= BLOCK ? gains[i] : first_gain;
#pragma unroll
            for (int k = 0; k < VECTOR; k++)
                x.items[k] =
                    Element::store(Element::from(Element::load(x.items[k]) * factor *
                                                 (HAS_GAIN ? Element::load(gain.items[k]) : 1)));
            staged[token * count + i] = x;
            if (in.normalized && blockIdx.x == 0)
                ((Vector *)in.normalized)[token * count + i] = x;
        }
    }
    __syncthreads();
}

/* ---- Weights ---- */

/* 16 bytes of one row. */
struct Weights {
    u32 words[4];
    Scale::Stored scale; /* of their group, with 4 bits */

    INLINE float factor() const
    {
        return Element::from(Scale::load(scale));
    }

    /* They are read once, so they should leave the caches to the tokens. */
    INLINE void load(const uint4 *from, bool exists)
    {
        words[0] = words[1] = words[2] = words[3] = 0;
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0;"
                     "@p ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4]; }"
                     : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])
                     : "l"(__cvta_generic_to_global(from)), "r"((u32)exists));
    }

    /* Integers become floats in the low bits of 2^23, since a conversion is slow. */
    INLINE float single(int k) const
    {
        if (!BITS && sizeof(Stored) == 4)
            return __uint_as_float(words[k % 4]);
        const int bits = BITS ? BITS : 16;
        u32 field = words[k * bits / 32] >> k * bits % 32 & (1 << bits) - 1;
        if (BITS == 8)
            return __uint_as_float(field ^ 0x4b000080) - 0x800080;
        if (BITS == 4)
            return Element::from((__uint_as_float(field | 0x4b000000) - 0x800008) * factor());
        return Element::load(field);
    }
};

#if USES_MMA
const bool IS_HALF = Element::PRECISION == 11;
/* Two 16-bit floats each. The last bit of UNITS is worth 1. */
const u32 UNITS = IS_HALF ? 0x64006400 : 0x43004300, MINUS_ONES = IS_HALF ? 0xbc00bc00 : 0xbf80bf80;

INLINE u32 multiply_add(u32 a, u32 b, u32 c)
{
    if (IS_HALF)
        asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    else
        asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
}

INLINE u32 in_units(u32 fields, u32 mask)
{
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(fields) : "r"(mask * 0x10001), "r"(UNITS));
    return fields;
}

/* Weights 2k and 2k + 1. */
INLINE u32 pair(const Weights &w, int k)
{
    if (BITS == 8) {
        u32 bytes = __byte_perm(w.words[k / 2 % 4], 0, k % 2 ? 0x0302 : 0x0100);
        return multiply_add(in_units(bytes, 0x80), MINUS_ONES, in_units(bytes, 0x7f));
    }
    if (BITS == 4) {
        u32 word = w.words[k / 4], nibbles = __byte_perm(word, word >> 4, 0x400 + k % 4 * 0x101);
        return multiply_add(multiply_add(UNITS | 0x80008, MINUS_ONES, in_units(nibbles, 0xf)),
                            Element::store(w.factor()) * 0x10001U, 0x80008000);
    }
    return w.words[k % 4];
}

#define MMA(type)                                                                                  \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                             \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(pair(w[0], k)), "r"(pair(w[1], k)), "r"(pair(w[0], k + 1)), "r"(pair(w[1], k + 1)),  \
          "r"(x0), "r"(x1))

/* The tensor cores pair up terms by lane and register. Which terms those are does not matter, so
 * both factors go straight from vector loads into fragments. */
struct Sums {
    static const int GROUPS = TOKENS / 8;
    float values[GROUPS][4];

    static INLINE u32 token(int group)
    {
        return group * 8 + threadIdx.x % 32 / 4;
    }
    static INLINE void multiply(float (&sums)[4], const Weights (&w)[2], int k, u32 x0, u32 x1)
    {
        if (IS_HALF)
            MMA("f16");
        else
            MMA("bf16");
    }
    INLINE void add(int group, const Weights (&w)[2], int first, uint4 x)
    {
        multiply(values[group], w, first / 2, x.x, x.y);
        multiply(values[group], w, first / 2 + 2, x.z, x.w);
    }
    INLINE void store(float (&to)[TOKENS][TILE]) const
    {
#pragma unroll
        for (int i = 0; i < GROUPS * 4; i++)
            to[i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2][threadIdx.x % 32 / 4 + i / 2 % 2 * 8] =
                values[i / 4][i % 4];
    }
};
#else
struct Sums {
    static const int GROUPS = TOKENS;
    float values[TOKENS][2];

    static INLINE u32 token(int group)
    {
        return group;
    }
    INLINE void add(int group, const Weights (&w)[2], int first, uint4 x)
    {
        Vector items;
        memcpy(&items, &x, sizeof x);
#pragma unroll
        for (int i = 0; i < 2 * VECTOR; i++)
            values[group][i % 2] = fmaf(w[i % 2].single(first + i / 2),
                                        Element::load(items.items[i / 2]), values[group][i % 2]);
    }
    INLINE void store(float (&to)[TOKENS][TILE]) const
    {
#pragma unroll
        for (int i = 0; i < TOKENS * 2; i++)
            to[i / 2][threadIdx.x % 32 / 4 + i % 2 * 8] = sum_over_lanes(values[i / 2][i % 2], 4);
    }
};
#endif

/* ---- Rounds ---- */

/* The first row and the first vector of one of the block's rounds. */
struct Cursor {
    u32 row = blockIdx.x * TILE, column = 0;

    INLINE void advance(const LinearShape &s)
    {
        bool ends_tile = column + ROUND >= s.terms / TERMS;
        row += ends_tile ? gridDim.x * TILE : 0;
        column = ends_tile ? 0 : column + ROUND;
    }
};

/* A thread's share of a round: two rows of each matrix. Past the end, it is zeros. */
struct Round {
    static const int STRIDE = WARPS * 4, PARTS = TERMS / VECTOR;
    Weights weights[STEPS][MATRICES][2];

    static INLINE u32 first_vector(Cursor at)
    {
        return at.column + threadIdx.x / 32 * 4 + threadIdx.x % 4;
    }

    INLINE void load(const Operands &in, const LinearShape &s, Cursor at)
    {
        const u32 vectors = s.terms / TERMS;
        const int left = at.row < s.rows ? vectors - first_vector(at) : 0;
#pragma unroll
        for (int i = 0; i < STEPS * PRODUCTS * 2; i++) {
            const int step = i / 2 % STEPS, matrix = i / 2 / STEPS, half = i % 2;
            u32 row = min(at.row + threadIdx.x % 32 / 4 + half * 8, s.rows - 1);
            u64 first = (u64)row * vectors + first_vector(at);
            Weights &w = weights[step][matrix][half];
            w.load((const uint4 *)in.weights[matrix] + first + step * STRIDE, step * STRIDE < left);
            if (BITS == 4)
                w.scale = step * STRIDE < left
                              ? in.scales[matrix][first + step * STRIDE >> s.group_bits]
                              : 0;
        }
    }

    INLINE void multiply(const uint4 *tokens, const LinearShape &s, Cursor at,
                         Sums (&sums)[MATRICES]) const
    {
        const int left = s.terms / TERMS - first_vector(at);
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            if (BITS && at.column + step * STRIDE >= s.terms / TERMS)
                break;
#pragma unroll
            for (int i = 0; i < PARTS * Sums::GROUPS; i++) {
                const int part = i / Sums::GROUPS, group = i % Sums::GROUPS;
                u32 token = min(blockIdx.y * TOKENS + Sums::token(group), s.tokens - 1);
                const uint4 *from =
                    tokens + (token * (s.terms / VECTOR) + first_vector(at) * PARTS);
                uint4 x = step * STRIDE < left ? from[step * STRIDE * PARTS + part] : uint4{};
#pragma unroll
                for (int matrix = 0; matrix < PRODUCTS; matrix++)
                    sums[matrix].add(group, weights[step][matrix], part * VECTOR, x);
            }
        }
    }
};

/* ---- Tiles ---- */

/* One element of the result, whose other inputs are loaded while the sums are made. */
template <template <int> class Phase> struct Result {
    Phase<1> phase;
    Places<1> place;
    float scales[MATRICES];
    bool exists;

    template <class K>
    INLINE void load(K &a, const Geometry &g, const Operands &in, const LinearShape &s,
                     u32 tile_row, u32 item)
    {
        u32 token = blockIdx.y * TOKENS + item / TILE, row = tile_row + item % TILE;
        exists = item < TOKENS * TILE && token < s.tokens && row < s.rows;
        if (!exists)
            return;
        place.template seek<0>(g, Place(), (Index)token * s.rows + row);
        phase.load(a, g, place);
#pragma unroll
        for (int matrix = 0; matrix < PRODUCTS; matrix++)
            scales[matrix] = BITS == 8 ? Scale::load(in.scales[matrix][row]) : 1;
    }

    template <class K>
    INLINE void finish(K &a, const Geometry &g, const float (&parts)[MATRICES][WARPS][TOKENS][TILE],
                       u32 item)
    {
        if (!exists)
            return;
#pragma unroll
        for (int matrix = 0; matrix < PRODUCTS; matrix++) {
            float sum = 0;
#pragma unroll
            for (int warp = 0; warp < WARPS; warp++)
                sum += parts[matrix][warp][item / TILE][item % TILE];
            a.products[matrix] = sum * scales[matrix];
        }
        phase.compute(a, g, place, 0, 0);
        phase.store(a, g, place);
    }
};

template <template <int> class Phase, class K>
INLINE void linear(K &a, const Geometry &g, const LinearShape &s, const Operands &in)
{
    const int RESULTS = (TOKENS * TILE + BLOCK - 1) / BLOCK;
    extern __shared__ Vector staged[];
    __shared__ float parts[MATRICES][WARPS][TOKENS][TILE];
    Cursor at;
    if (!PRODUCTS)
        release_dependents();
    wait_for_parents();
    Round round;
    round.load(in, s, at);
    if (IS_STAGED)
        stage(in, s, staged);
    const uint4 *tokens = IS_STAGED ? (const uint4 *)staged : (const uint4 *)in.input;
    while (PRODUCTS && at.row < s.rows) {
        Sums sums[MATRICES] = {};
        Result<Phase> results[RESULTS];
#pragma unroll
        for (int i = 0; i < RESULTS; i++)
            results[i].load(a, g, in, s, at.row, i * BLOCK + threadIdx.x);
        do {
            round.multiply(tokens, s, at, sums);
            at.advance(s);
            round.load(in, s, at);
        } while (at.column);
        if (at.row >= s.rows)
            release_dependents();
        __syncthreads();
#pragma unroll
        for (int matrix = 0; matrix < PRODUCTS; matrix++)
            sums[matrix].store(parts[matrix][threadIdx.x / 32]);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < RESULTS; i++)
            results[i].finish(a, g, parts, i * BLOCK + threadIdx.x);
    }
}
