/* walk.cuh: how a thread finds, loads and stores its elements, after types.cuh.
 *
 * generate.c puts the constants and the types Index and Offset before it, and after it a struct for
 * each phase of the kernel. form.h explains the terms. */

/* `inverses` has the largest Index divided by each size. Loops have their strides last. */
struct Geometry {
    u64 kept, reduced;
    u64 lane_bits, lanes_are_adjacent, parts;
    u64 shape[RANK], inverses[RANK];
    i64 strides[SLOTS][RANK + LOOPS];
};

INLINE u32 high_product(u32 a, u32 b)
{
    return __umulhi(a, b);
}
INLINE u64 high_product(u64 a, u64 b)
{
    return __umul64hi(a, b);
}

struct Place {
    Index at[RANK];

    /* Sets the dimensions from FIRST up to END. The product is the quotient, or 1 less. */
    template <int FIRST, int END> INLINE void seek(const Geometry &g, Index index)
    {
#pragma unroll
        for (int d = END - 1; d > FIRST; d--) {
            Index size = g.shape[d], outer = high_product(index, (Index)g.inverses[d]);
            Index rest = index - outer * size;
            at[d] = rest < size ? rest : rest - size;
            index = outer + (rest >= size);
        }
        at[FIRST] = index;
    }

    template <int SLOT, int END, bool IS_PACKED> INLINE Offset offset(const Geometry &g) const
    {
        Index sum = IS_PACKED ? at[END - 1] : 0;
#pragma unroll
        for (int d = 0; d < END - IS_PACKED; d++)
            sum += at[d] * (Index)g.strides[SLOT][d];
        return sum;
    }
};

enum Reach { STRIDED, PACKED, REPEATED, SINGLE };

/* Where the N elements of a pack are. */
template <int N> struct Places {
    Place places[RAGGED ? N : 1];

    template <int FIRST> INLINE void seek(const Geometry &g, const Place &outer, Index index)
    {
#pragma unroll
        for (int k = 0; k < (RAGGED ? N : 1); k++) {
            places[k] = outer;
            places[k].template seek<FIRST, RANK>(g, index + k);
        }
    }

    template <int SLOT, Reach REACH> INLINE Offset offset(const Geometry &g, int k) const
    {
        if (REACH == SINGLE)
            return 0;
        if (REACH == REPEATED)
            return places[0].template offset<SLOT, RANK - 1, false>(g);
        if (REACH == PACKED) /* The mask tells the compiler what the plan has checked. */
            return (places[0].template offset<SLOT, RANK, true>(g) & -(Offset)N) + k;
        return places[RAGGED ? k : 0].template offset<SLOT, RANK, false>(g) +
               (RAGGED ? 0 : k) * (Offset)g.strides[SLOT][RANK - 1];
    }
};

template <class T, int N> struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack {
    T items[N];
};

/* One pack of one slot, in registers. */
template <class Type, int SLOT, Reach REACH, int N> struct Elements {
    static const int COUNT = REACH == STRIDED || REACH == PACKED ? N : 1;
    typedef typename Type::Stored Stored;
    Pack<Stored, COUNT> pack;

    INLINE void load(const Stored *data, const Geometry &g, const Places<N> &at)
    {
        if (REACH == PACKED)
            pack = *(const Pack<Stored, COUNT> *)(data + at.template offset<SLOT, REACH>(g, 0));
#pragma unroll
        for (int k = 0; REACH != PACKED && k < COUNT; k++)
            pack.items[k] = data[at.template offset<SLOT, REACH>(g, k)];
    }
    INLINE void store(Stored *data, const Geometry &g, const Places<N> &at) const
    {
        if (REACH == PACKED)
            *(Pack<Stored, COUNT> *)(data + at.template offset<SLOT, REACH>(g, 0)) = pack;
#pragma unroll
        for (int k = 0; REACH != PACKED && k < COUNT; k++)
            data[at.template offset<SLOT, REACH>(g, k)] = pack.items[k];
    }
    INLINE Stored &bits(int k)
    {
        return pack.items[k % COUNT];
    }
    INLINE typename Type::Value get(int k) const
    {
        return Type::load(pack.items[k % COUNT]);
    }
    INLINE void set(int k, typename Type::Value value)
    {
        pack.items[k % COUNT] = Type::store(value);
    }
};

/* Lets the compiler join the loads of an unrolled loop into vector loads. */
template <class T> INLINE const T *aligned(const T *row)
{
    return (const T *)__builtin_assume_aligned(row, 16);
}

/* Runs a phase on COUNT packs of N, `step` apart, in the dimensions from FIRST on. All loads come
 * before the first store, so that they overlap. */
template <template <int> class Phase, int N, int COUNT, int FIRST, class K>
INLINE void walk(K &a, const Geometry &g, const Place &outer, Index first, Index step, Index end)
{
    Phase<N> packs[COUNT];
    Places<N> places[COUNT];
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
        if (first + u * step < end) {
            places[u].template seek<FIRST>(g, outer, first + u * step);
            packs[u].load(a, g, places[u]);
        }
    }
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
        if (first + u * step < end) {
#pragma unroll
            for (int k = 0; k < N; k++)
                packs[u].compute(a, g, places[u], k, first + u * step + k);
            packs[u].store(a, g, places[u]);
        }
    }
}

/* The whole of a kernel that has no long reduction. */
template <template <int> class Phase, class K> INLINE void map(K &a, const Geometry &g)
{
    Index count = g.kept, whole = count / WIDTH * WIDTH;
    Index first = ((Index)blockIdx.x * UNROLL * BLOCK + threadIdx.x) * WIDTH;
    walk<Phase, WIDTH, UNROLL, 0>(a, g, Place(), first, BLOCK * WIDTH, whole);
    if (WIDTH > 1 && RANK == 1 && blockIdx.x == 0)
        walk<Phase, 1, 1, 0>(a, g, Place(), whole + threadIdx.x, 0, count);
}
