/* lane_vectors.h: the operations on 32 lanes that compilers vectorise poorly on their own.
 *
 * Each has an explicit AVX2 version, and a plain loop for other processors. The system compiler
 * gets no headers, so the AVX2 versions use the builtins that GCC and Clang share. */
#ifndef CPU_DEVICE_LANE_VECTORS_H
#define CPU_DEVICE_LANE_VECTORS_H

#define ALL 0xffffffffU
#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#ifdef __clang__
#define EACH_LANE _Pragma("clang loop vectorize(assume_safety)") for (u32 i = 0; i < 32; i++)
#else
#define EACH_LANE _Pragma("GCC ivdep") for (u32 i = 0; i < 32; i++)
#endif

#define BITS_FROM(i) 1U << (i), 2U << (i), 4U << (i), 8U << (i)
#define LANE_BITS                                                                                  \
    {                                                                                              \
        BITS_FROM(0), BITS_FROM(4), BITS_FROM(8), BITS_FROM(12), BITS_FROM(16), BITS_FROM(20),     \
            BITS_FROM(24), BITS_FROM(28)                                                           \
    }
static const u32 lane_bits[32] = LANE_BITS;
static const u64 wide_lane_bits[32] = LANE_BITS;

#ifdef __AVX2__

#define VECTOR_OF(type) type __attribute__((vector_size(32), aligned(1)))
#define EACH_VECTOR(bits) _Pragma("GCC unroll 8") for (u32 v = 0; v < (bits) / 8; v++)
typedef VECTOR_OF(u32) u32_vector;
typedef VECTOR_OF(s32) s32_vector;
typedef VECTOR_OF(f32) f32_vector;
typedef VECTOR_OF(u64) u64_vector;
typedef VECTOR_OF(s64) s64_vector;
typedef VECTOR_OF(f64) f64_vector;

/* Moves each lane's bit of the mask to its element's sign bit, for the v-th vector of the warp. */
INLINE u32_vector signs32(u32 mask, u32 v)
{
    return ((u32_vector){0} + mask) << ((u32_vector){31, 30, 29, 28, 27, 26, 25, 24} - 8 * v);
}

INLINE u64_vector signs64(u32 mask, u32 v)
{
    return ((u64_vector){0} + mask) << ((u64_vector){63, 62, 61, 60} - 4 * (u64)v);
}

INLINE u32_vector blend32(u32_vector a, u32_vector b, u32_vector signs)
{
    return (u32_vector)__builtin_ia32_blendvps256((f32_vector)b, (f32_vector)a, (f32_vector)signs);
}

INLINE u64_vector blend64(u64_vector a, u64_vector b, u64_vector signs)
{
    return (u64_vector)__builtin_ia32_blendvpd256((f64_vector)b, (f64_vector)a, (f64_vector)signs);
}

#define LANE_STEPS(n, ...)                                                                         \
    INLINE void write_line##n(u##n *out, u##n base, u##n step)                                     \
    {                                                                                              \
        u##n##_vector values = base + (u##n##_vector){__VA_ARGS__} * step;                         \
        EACH_VECTOR(n)                                                                             \
        {                                                                                          \
            ((u##n##_vector *)out)[v] = values;                                                    \
            values += 256 / n * step;                                                              \
        }                                                                                          \
    }                                                                                              \
    INLINE void choose##n(u##n *out, const u##n *a, const u##n *b, u32 mask)                       \
    {                                                                                              \
        EACH_VECTOR(n)                                                                             \
        {                                                                                          \
            ((u##n##_vector *)out)[v] = blend##n(                                                  \
                ((const u##n##_vector *)a)[v], ((const u##n##_vector *)b)[v], signs##n(mask, v));  \
        }                                                                                          \
    }
LANE_STEPS(32, 0, 1, 2, 3, 4, 5, 6, 7)
LANE_STEPS(64, 0, 1, 2, 3)

#define FIND_LANES(type, as, test, bs)                                                             \
    EACH_VECTOR(8 * sizeof(type))                                                                  \
    {                                                                                              \
        f32_vector holds =                                                                         \
            (f32_vector)(((const type##_vector *)(as))[v] test((const type##_vector *)(bs))[v]);   \
        found |= sizeof(type) == 4 ? (u32)__builtin_ia32_movmskps256(holds) << 8 * (v & 3)         \
                                   : (u32)__builtin_ia32_movmskpd256((f64_vector)holds) << 4 * v;  \
    }

INLINE void load_some32(u32 *out, const u32 *from, u32 mask)
{
    typedef s32 aligned_vector __attribute__((vector_size(32)));
    EACH_VECTOR(32)
    {
        ((s32_vector *)out)[v] = __builtin_ia32_maskloadd256((const aligned_vector *)from + v,
                                                             (s32_vector)signs32(mask, v));
    }
}

INLINE u32 signs_of_bytes(const s8 *bytes)
{
    typedef VECTOR_OF(char) char_vector;
    return (u32)__builtin_ia32_pmovmskb256(*(const char_vector *)bytes);
}

INLINE u32_vector pick(const u32 *eight, u32_vector sources)
{
    return (u32_vector)__builtin_ia32_permvarsi256(*(const s32_vector *)eight, (s32_vector)sources);
}

INLINE void permute32(u32 *restrict out, const u32 *values, const u32 *sources)
{
    EACH_VECTOR(32)
    {
        u32_vector from = ((const u32_vector *)sources)[v];
        ((u32_vector *)out)[v] =
            blend32(blend32(pick(values + 24, from), pick(values + 16, from), from << 28),
                    blend32(pick(values + 8, from), pick(values, from), from << 28), from << 27);
    }
}

#else

#define LANE_STEPS(n)                                                                              \
    INLINE void write_line##n(u##n *out, u##n base, u##n step)                                     \
    {                                                                                              \
        EACH_LANE                                                                                  \
        {                                                                                          \
            out[i] = base;                                                                         \
            base += step;                                                                          \
        }                                                                                          \
    }                                                                                              \
    INLINE void choose##n(u##n *out, const u##n *a, const u##n *b, u32 mask)                       \
    {                                                                                              \
        EACH_LANE                                                                                  \
        {                                                                                          \
            u##n from_b = (u##n)(s##n)(mask & lane_bits[i] ? 0 : -1);                              \
            out[i] = (a[i] & ~from_b) | (b[i] & from_b);                                           \
        }                                                                                          \
    }
LANE_STEPS(32)
LANE_STEPS(64)

/* Adds to `found` the lanes in which the test holds. */
#define FIND_LANES(type, as, test, bs)                                                             \
    for (u32 i = 0; i < 32; i++)                                                                   \
    found |= lane_bits[i] & ((as)[i] test(bs)[i] ? ALL : 0)

INLINE u32 signs_of_bytes(const s8 *bytes)
{
    u32 found = 0;
    for (u32 i = 0; i < 32; i++)
        found |= lane_bits[i] & (bytes[i] < 0 ? ALL : 0);
    return found;
}

/* Lanes outside the mask touch no memory, and get 0. */
INLINE void load_some32(u32 *out, const u32 *from, u32 mask)
{
    for (u32 i = 0; i < 32; i++)
        out[i] = mask >> i & 1 ? from[i] : 0;
}

INLINE void permute32(u32 *restrict out, const u32 *values, const u32 *sources)
{
    EACH_LANE out[i] = values[sources[i]];
}

#endif

#endif
