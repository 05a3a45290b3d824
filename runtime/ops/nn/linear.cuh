/* linear.cuh: the frame of a generated kernel that multiplies a few tokens by matrices of weights.
 *
 * A block takes a *tile* of 16 rows of each matrix at a time. Its warps take turns along those
 * rows, in *steps* of 64 bytes. The kernel's other operations then run on the tile's sums.
 *
 * The constants of linear_form come before this file. Only the types and USES_MMA change the order
 * of a sum, so a token's product has the same bits whatever shares its kernel. */

typedef Element::Stored Stored;

const int WARPS = BLOCK / 32, TILE = 16, VECTOR = 16 / sizeof(Stored);
const int TERMS = BITS ? 128 / BITS : VECTOR; /* in a vector of weights */
const int MATRICES = PRODUCTS ? PRODUCTS : 1;
/* The steps that a warp loads at once, a *round*. Many tokens need more of the registers. */
const int STEPS = (TOKENS > (USES_MMA ? 8 : 2) ? 4 : 8) / MATRICES;
const int RESIDENT_BLOCKS = TOKENS > 16 ? 1 : 2;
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

/* Copies the tokens to shared memory. A thread can use the vectors that it has copied at once. */
INLINE void stage(const Operands &in, const LinearShape &s, Vector *staged)
{
    const u32 count = s.terms / VECTOR;
#pragma unroll 1
    for (u32 first = 0; first < s.tokens * count; first += count) {
#pragma unroll 1
        for (u32 i = first + threadIdx.x; i < first + count; i += BLOCK)
            copy_vector(staged + i, (const Vector *)in.input + i);
    }
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

INLINE Vector load_gain(const Operands &in, const LinearShape &s, u32 i)
{
    return HAS_GAIN ? ((const Vector *)in.gain)[min(i, s.terms / VECTOR - 1)] : Vector{};
}

/* Every block normalizes all the staged tokens for itself. */
INLINE void normalize(const Operands &in, const LinearShape &s, Vector *staged, Vector first_gain)
{
    __shared__ float squares[MAX_STAGED_TOKENS][WARPS];
    const u32 count = s.terms / VECTOR;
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
            Vector gain = i < BLOCK ? first_gain : load_gain(in, s, i);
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
                     "@p ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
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

/* The product of pair() and this is the weight. */
const float PAIR_FACTOR = BITS != 8 ? 1 : IS_HALF ? 512 : 64;

INLINE u32 multiply_add(u32 a, u32 b, u32 c)
{
    if (IS_HALF)
        asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    else
        asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
}

/* Weights 2k and 2k + 1, as 16-bit floats. Integers get there without a conversion, which is slow.
 */
INLINE u32 pair(const Weights &w, int k)
{
    /* A byte in 16 bits is a subnormal. It is scaled by the largest power of two, and centred. */
    if (BITS == 8)
        return multiply_add(
            __byte_perm(w.words[k / 2 % 4] ^ 0x80808080, 0, k % 2 ? 0x4342 : 0x4140),
            IS_HALF ? 0x78007800 : 0x7f007f00, IS_HALF ? 0xb400b400 : 0xc000c000);
    if (BITS != 4)
        return w.words[k % 4];
    /* A nibble goes in the low bits of a float whose last bit is worth 1. */
    const u32 units = IS_HALF ? 0x64006400 : 0x43004300, ones = IS_HALF ? 0x3c003c00 : 0x3f803f80;
    u32 nibbles = __byte_perm(w.words[k / 4], w.words[k / 4] >> 4, 0x400 + k % 4 * 0x101);
    asm("lop3.b32 %0, %0, 0xf000f, %1, 0xea;" : "+r"(nibbles) : "r"(units));
    return multiply_add(multiply_add(nibbles, ones, units | 0x80088008),
                        Element::store(w.factor()) * 0x10001U, 0x80008000);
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
    static const int GROUPS = TOKENS / 8, COUNT = 4;
    float values[GROUPS][COUNT];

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
    static INLINE void add(float (&sums)[COUNT], const Weights (&w)[2], int first, uint4 x)
    {
        multiply(sums, w, first / 2, x.x, x.y);
        multiply(sums, w, first / 2 + 2, x.z, x.w);
    }
    INLINE void store(float (&to)[TOKENS][TILE]) const
    {
#pragma unroll
        for (int i = 0; i < GROUPS * 4; i++)
            to[i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2][threadIdx.x % 32 / 4 + i / 2 % 2 * 8] =
                values[i / 4][i % 4] * PAIR_FACTOR;
    }
};
#else
struct Sums {
    static const int GROUPS = TOKENS, COUNT = 2;
    float values[GROUPS][COUNT];

    static INLINE u32 token(int group)
    {
        return group;
    }
    static INLINE void add(float (&sums)[COUNT], const Weights (&w)[2], int first, uint4 x)
    {
        Vector items;
        memcpy(&items, &x, sizeof x);
#pragma unroll
        for (int i = 0; i < 2 * VECTOR; i++)
            sums[i % 2] = fmaf(w[i % 2].single(first + i / 2), Element::load(items.items[i / 2]),
                               sums[i % 2]);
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
        for (int i = 0; i < STEPS * Sums::GROUPS; i++) {
            const int step = i / Sums::GROUPS, group = i % Sums::GROUPS;
            if (BITS && step % 2 == 0 && !group && at.column + step * STRIDE >= s.terms / TERMS)
                break;
            u32 token = min(blockIdx.y * TOKENS + Sums::token(group), s.tokens - 1);
            const uint4 *from = tokens + (token * (s.terms / VECTOR) + first_vector(at) * PARTS);
            float own[MATRICES][Sums::COUNT] = {}; /* so that no step waits for the one before */
#pragma unroll
            for (int part = 0; part < PARTS; part++) {
                uint4 x = step * STRIDE < left ? from[step * STRIDE * PARTS + part] : uint4{};
#pragma unroll
                for (int matrix = 0; matrix < PRODUCTS; matrix++)
                    Sums::add(own[matrix], weights[step][matrix], part * VECTOR, x);
            }
#pragma unroll
            for (int k = 0; k < PRODUCTS * Sums::COUNT; k++)
                sums[k / Sums::COUNT].values[group][k % Sums::COUNT] +=
                    own[k / Sums::COUNT][k % Sums::COUNT];
        }
    }
};

/* ---- Tiles ---- */

/* One element of the result, whose other inputs are loaded while the sums are made. */
template <template <int> class Phase> struct Result {
    Phase<1> phase;
    Places<1> place;
    Scale::Stored scales[MATRICES];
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
            scales[matrix] = BITS == 8 ? in.scales[matrix][row] : 0;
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
            a.products[matrix] = BITS == 8 ? sum * Scale::load(scales[matrix]) : sum;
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
    Round round;
    /* The first weights arrive while earlier kernels run, so the memory is seldom idle. */
    release_dependents();
    round.load(in, s, at);
    Vector first_gain = load_gain(in, s, threadIdx.x);
    wait_for_parents();
    if (IS_STAGED) {
        stage(in, s, staged);
        if (HAS_NORM)
            normalize(in, s, staged, first_gain);
        __syncthreads();
    }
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
