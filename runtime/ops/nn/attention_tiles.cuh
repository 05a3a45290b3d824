/* attention_tiles.cuh: the tiles of attention.cuh in shared memory, and a warp's two products.
 *
 * Scores and sums stay in registers, laid out as `mma` has them: of every 8 rows and 8 columns, a
 * thread has row lane / 4, and two adjacent columns. The plain products use the same layout. */
const u32 ALL_LANES = ~0u;

extern __shared__ __align__(128) char shared[];

template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
    T items[N];
};

/* ---- Shared memory. A place is an offset in it. ---- */

/* The 16-byte chunks of a row are swizzled, so that a column of 8 rows covers all banks. */
template <class T, int WIDTH> struct Tile {
    static const u32 BYTES = WIDTH * sizeof(T), PITCH = BYTES <= 64 ? BYTES : BYTES + -BYTES % 128;
    u32 start;

    /* `byte` is below 128. */
    INLINE u32 place(u32 row, u32 byte) const
    {
        return start + row * PITCH + (byte ^ row % 8 * (PITCH < 128 ? PITCH : 128) / 128 * 16);
    }

    /* `rows` is a multiple of 8, and `bytes` has no bit in common with the place's own byte. */
    static INLINE u32 move(u32 place, u32 rows, u32 bytes)
    {
        return (place ^ bytes % 128) + bytes / 128 * 128 + rows * PITCH;
    }

    /* Eight threads start to copy a row. Zeros follow its `size` elements, or stand for it if it
     * does not exist. */
    INLINE void copy_row(u32 row, const T *from, bool exists, int size) const
    {
#pragma unroll
        for (u32 bytes = 0; bytes < BYTES; bytes += 128) {
            u32 own = threadIdx.x % 8 * 16, to = move(place(row, own), 0, bytes);
            int column = (bytes + own) / sizeof(T);
            bool reads = exists && column < size;
            if (column >= WIDTH)
                break;
#if __CUDA_ARCH__ >= 800
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                         :
                         : "r"((u32)__cvta_generic_to_shared(shared) + to),
                           "l"(__cvta_generic_to_global(from + column)), "r"(reads ? 16 : 0)
                         : "memory");
#else
            *(uint4 *)(shared + to) = reads ? *(const uint4 *)(from + column) : uint4{};
#endif
        }
    }
};

INLINE void finish_copies()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

/* ---- Products. A warp has STRIPS strips of 16 rows, and takes KEYS keys at a time. ---- */

template <class Element, int STRIPS, int KEYS, int DEPTH, int COLUMNS> struct PlainProducts {
    typedef typename Element::Stored Stored;
    typedef typename Element::Value Real;
    typedef Pack<Stored, 2> Pair;
    typedef Tile<Stored, DEPTH> Keys;
    typedef Tile<Stored, COLUMNS> Values;
    static const int ROWS = STRIPS * 2, CHUNK = 16 / sizeof(Stored);

    static INLINE Pair round_pair(Real low, Real high)
    {
        return {Element::store(Element::from(low)), Element::store(Element::from(high))};
    }

    INLINE void add_scores(Real (&scores)[ROWS][KEYS / 4], Keys queries, Keys keys, bool)
    {
        typedef Pack<Stored, CHUNK> Chunk;
        u32 row = threadIdx.x % 32 / 4, key = threadIdx.x % 4 * 2;
#pragma unroll 1
        for (u32 at = 0; at < Keys::BYTES; at += 16) {
            Chunk a[ROWS];
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                a[r] = *(Chunk *)(shared + Keys::move(queries.place(row, 0), r * 8, at));
#pragma unroll
            for (int k = 0; k < KEYS / 4; k++) {
                Chunk b =
                    *(Chunk *)(shared + Keys::move(keys.place(key + k % 2, 0), k / 2 * 8, at));
#pragma unroll
                for (int i = 0; i < ROWS * CHUNK; i++) {
                    int r = i % ROWS, d = i / ROWS;
                    scores[r][k] += Element::load(a[r].items[d]) * Element::load(b.items[d]);
                }
            }
        }
    }

    static INLINE void add_values(Real (&sums)[ROWS][COLUMNS / 4],
                                  const Real (&weights)[ROWS][KEYS / 4], Values values)
    {
#pragma unroll 1
        for (u32 owner = 0; owner < 4; owner++) {
#pragma unroll
            for (int k = 0; k < KEYS / 4; k++) {
                u32 place = values.place(owner * 2 + k % 2, threadIdx.x % 4 * sizeof(Pair));
                Real a[ROWS];
#pragma unroll
                for (int r = 0; r < ROWS; r++)
                    a[r] = __shfl_sync(ALL_LANES, weights[r][k], owner, 4);
#pragma unroll
                for (int c = 0; c < COLUMNS / 4; c += 2) {
                    Pair b =
                        *(Pair *)(shared + Values::move(place, k / 2 * 8, c * 2 * sizeof(Pair)));
#pragma unroll
                    for (int i = 0; i < ROWS * 2; i++)
                        sums[i / 2][c + i % 2] += a[i / 2] * Element::load(b.items[i % 2]);
                }
            }
        }
    }
};

#define LOAD_MATRICES(form, m, place)                                                              \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])                                  \
                 : "r"((u32)__cvta_generic_to_shared(shared) + place)                              \
                 : "memory")

#define MMA(type, upper, lower, a, b)                                                              \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                             \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"((b)[0]), "r"((b)[1]))

template <class Element, int STRIPS, int KEYS, int DEPTH, int COLUMNS> struct TensorProducts {
    typedef Pack<unsigned short, 2> Pair;
    typedef Tile<unsigned short, DEPTH> Keys;
    typedef Tile<unsigned short, COLUMNS> Values;
    typedef u32 Matrices[STRIPS][4]; /* 16 x 16 for each strip */
    static const int ROWS = STRIPS * 2;
    static const bool IS_HALF = Element::PRECISION == 11;
    static const bool KEEPS_QUERIES = DEPTH <= 64 && COLUMNS <= 64; /* if registers suffice */
    Matrices own_queries[DEPTH / 16];

    static INLINE u32 round_to_bits(float low, float high)
    {
        u32 bits;
        if constexpr (IS_HALF)
            asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
        else
            asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
        return bits;
    }

    static INLINE Pair round_pair(float low, float high)
    {
        u32 bits = round_to_bits(low, high);
        return {(unsigned short)bits, (unsigned short)(bits >> 16)};
    }

    /* Adds a times b, which is 16 x 16, to the 16 columns that start at `column`. */
    template <int N>
    static INLINE void multiply(float (&c)[ROWS][N], int column, const Matrices &a, const u32 *b)
    {
#pragma unroll
        for (int i = 0; i < STRIPS * 2; i++) {
            int strip = i / 2, half = i % 2 * 2, at = column / 4 + half;
            float *upper = c[2 * strip] + at, *lower = c[2 * strip + 1] + at;
            if constexpr (IS_HALF)
                MMA("f16", upper, lower, a[strip], b + half);
            else
                MMA("bf16", upper, lower, a[strip], b + half);
        }
    }

    INLINE void load_queries(Keys queries, int d)
    {
        u32 place = queries.place(threadIdx.x % 16, threadIdx.x & 16);
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++)
            LOAD_MATRICES("", own_queries[d / 16][strip], Keys::move(place, strip * 16, d * 2));
    }

    INLINE void add_scores(float (&scores)[ROWS][KEYS / 4], Keys queries, Keys keys, bool is_first)
    {
        if (KEEPS_QUERIES && is_first) {
#pragma unroll
            for (int d = 0; d < DEPTH; d += 16)
                load_queries(queries, d);
        }
        u32 place = keys.place((threadIdx.x & 16) / 2 + threadIdx.x % 8, (threadIdx.x & 8) * 2);
#pragma unroll
        for (int d = 0; d < DEPTH; d += 16) {
            if (!KEEPS_QUERIES)
                load_queries(queries, d);
#pragma unroll
            for (int key = 0; key < KEYS; key += 16) {
                u32 b[4];
                LOAD_MATRICES("", b, Keys::move(place, key, d * 2));
                multiply(scores, key, own_queries[d / 16], b);
            }
        }
    }

    static INLINE void add_values(float (&sums)[ROWS][COLUMNS / 4],
                                  const float (&weights)[ROWS][KEYS / 4], Values values)
    {
        u32 place = values.place(threadIdx.x % 16, threadIdx.x & 16);
#pragma unroll
        for (int key = 0; key < KEYS; key += 16) {
            Matrices a;
#pragma unroll
            for (int i = 0; i < STRIPS * 4; i++) {
                const float *pair = weights[i / 4 * 2 + i % 2] + key / 4 + (i & 2);
                a[i / 4][i % 4] = round_to_bits(pair[0], pair[1]);
            }
#pragma unroll
            for (int column = 0; column < COLUMNS; column += 16) {
                u32 b[4];
                LOAD_MATRICES(".trans", b, Values::move(place, key, column * 2));
                multiply(sums, column, a, b);
            }
        }
    }
};
