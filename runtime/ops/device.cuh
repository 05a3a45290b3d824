/* device.cuh: what every generated kernel is made of. It includes nothing, so it compiles quickly.
 *
 * generate.c puts BLOCK, RANK, KEPT, ARRAYS, WIDTH and UNROLL before it, and after it a struct
 * that loads the inputs and computes one value. plan.h explains the dimensions. */

/* ---- Operations whose edge cases NumPy defines ---- */

INLINE u32 U(int x)
{
    return x;
}
INLINE u32 U(u32 x)
{
    return x;
}
INLINE u64 U(i64 x)
{
    return x;
}
INLINE u64 U(u64 x)
{
    return x;
}

template <class T> INLINE bool is_negative(T x)
{
    return (T)-1 < (T)0 && (i64)x < 0;
}
template <class T> INLINE T lesser(T a, T b)
{
    return a < b || a != a ? a : b;
}
template <class T> INLINE T greater(T a, T b)
{
    return a > b || a != a ? a : b;
}
template <class T> INLINE T inverted(T x)
{
    return ~x;
}
INLINE bool inverted(bool x)
{
    return !x;
}

/* Has the sign of a - b. */
template <class A, class B> INLINE int order(A a, B b)
{
    return is_negative(a) ? -1 : is_negative(b) ? 1 : ((u64)a > (u64)b) - ((u64)a < (u64)b);
}

template <class T> INLINE T shifted_left(T a, T b)
{
    return U(b) < 8 * sizeof a ? U(a) << b : 0;
}
template <class T> INLINE T shifted_right(T a, T b)
{
    return U(b) < 8 * sizeof a ? a >> b : is_negative(a) ? (T)-1 : (T)0;
}

template <class T> INLINE T int_quotient(T a, T b)
{
    if (b == 0 || (is_negative(b) && b == (T)-1))
        return b ? 0 - U(a) : 0;
    return a / b - (a % b != 0 && is_negative(a) != is_negative(b));
}

template <class T> INLINE T int_remainder(T a, T b)
{
    return b ? U(a) - U(int_quotient(a, b)) * U(b) : 0;
}

/* The host has refused negative exponents. */
template <class T> INLINE T int_power(T base, T exponent)
{
    auto result = U((T)1), factor = U(base);
    for (auto rest = U(exponent); rest; rest >>= 1, factor *= factor)
        result *= rest & 1 ? factor : 1;
    return result;
}

/* An error in hypot's last bit would make the largest float infinite. A side below 2^-27 of
 * the other adds nothing. */
template <class T> INLINE T float_hypot(T a, T b)
{
    T longer = fmax(fabs(a), fabs(b));
    return fmin(fabs(a), fabs(b)) < longer * (T)7e-9 ? longer : hypot(a, b);
}

/* These compile to a lot of code, so they are not inlined. */
template <class T> __device__ __noinline__ T any_power(T a, T b)
{
    return pow(a, b);
}
template <class T> INLINE T float_power(T a, T b)
{
    return b == 2 ? a * a : any_power(a, b);
}

template <class T> __device__ __noinline__ T float_remainder(T a, T b)
{
    T rest = fmod(a, b);
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> __device__ __noinline__ T float_quotient(T a, T b)
{
    if (b == 0)
        return a / b;
    T rest = fmod(a, b), exact = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    T whole = floor(exact);
    return exact == 0 ? copysign((T)0, a / b) : whole + (exact - whole > (T)0.5);
}

/* ---- Walking the arrays ---- */

struct Geometry {
    u64 kept, reduced;
    u64 lane_bits, lanes_are_adjacent, parts;
    u64 shape[RANK];
    i64 strides[ARRAYS][RANK];
};

struct Place {
    u64 at[RANK];

    /* Sets the dimensions from FIRST up to END. */
    template <int FIRST, int END> INLINE void seek(const Geometry &g, u64 index)
    {
#pragma unroll
        for (int d = END - 1; d > FIRST; d--) {
            u64 outer = index / g.shape[d];
            at[d] = index - outer * g.shape[d];
            index = outer;
        }
        at[FIRST] = index;
    }

    template <int ARRAY, int END, bool IS_PACKED> INLINE i64 offset(const Geometry &g) const
    {
        i64 sum = IS_PACKED ? at[END - 1] : 0;
#pragma unroll
        for (int d = 0; d < END - IS_PACKED; d++)
            sum += at[d] * g.strides[ARRAY][d];
        return sum;
    }
};

template <class T, int N> struct alignas(N * sizeof(T)) Pack {
    T items[N];
};

/* N adjacent elements of one input. With REPEATS, one element is broadcast to all N. */
template <class Type, int ARRAY, bool REPEATS, int N> struct Input {
    typedef Pack<typename Type::Stored, REPEATS ? 1 : N> Loaded;
    Loaded pack;

    INLINE void load(const typename Type::Stored *data, const Geometry &g, const Place &place)
    {
        pack = *(const Loaded *)(data + place.offset<ARRAY, RANK, (WIDTH > 1 && !REPEATS)>(g));
    }
    INLINE typename Type::Value operator[](int k) const
    {
        return Type::load(pack.items[REPEATS ? 0 : k]);
    }
};

/* ---- Element by element ---- */

/* All loads come before the first store. So they overlap, and `out` may also be an input. */
template <class Out, int N, int COUNT, class E>
INLINE void map_packs(typename Out::Stored *out, const E &e, const Geometry &g, u64 first, u64 end)
{
    typedef Pack<typename Out::Stored, N> Result;
    typename E::template Inputs<N> inputs[COUNT];
    Place places[COUNT];
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
        if (first + u * BLOCK * N < end) {
            places[u].template seek<0, RANK>(g, first + u * BLOCK * N);
            e.load(inputs[u], g, places[u]);
        }
    }
#pragma unroll
    for (int u = 0; u < COUNT; u++) {
        if (first + u * BLOCK * N < end) {
            Result result;
#pragma unroll
            for (int k = 0; k < N; k++)
                result.items[k] = Out::store(e.value(inputs[u], k, first + u * BLOCK * N + k));
            *(Result *)(out + places[u].template offset<0, RANK, (WIDTH > 1)>(g)) = result;
        }
    }
}

template <class Out, class E> INLINE void map(typename Out::Stored *out, E e, const Geometry &g)
{
    u64 whole = g.kept / WIDTH * WIDTH;
    u64 first = ((u64)blockIdx.x * UNROLL * BLOCK + threadIdx.x) * WIDTH;
    map_packs<Out, WIDTH, UNROLL>(out, e, g, first, whole);
    if (WIDTH > 1 && RANK == 1 && blockIdx.x == 0)
        map_packs<Out, 1, 1>(out, e, g, whole + threadIdx.x, g.kept);
}
