/* random.cuh: random numbers, after types.cuh.
 *
 * An element depends on the seed and its own index alone. No approximate instruction
 * is used, so every device gives the same bits. */

/* Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". */
INLINE uint4 philox(u64 seed, u64 block)
{
    uint4 c = {(u32)block, (u32)(block >> 32), 0, 0};
    u32 k0 = seed, k1 = seed >> 32;
#pragma unroll
    for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
        u64 p0 = 0xD2511F53ULL * c.x, p1 = 0xCD9E8D57ULL * c.z;
        c = {(u32)(p1 >> 32) ^ c.y ^ k0, (u32)p1, (u32)(p0 >> 32) ^ c.w ^ k1, (u32)p0};
    }
    return c;
}

/* In [0, 1), with no more bits than the type holds. */
template <int BITS> INLINE float fraction(u32 word)
{
    return (word >> (32 - BITS)) * (1.0f / (1 << BITS));
}
INLINE double fraction(u32 low, u32 high)
{
    return (((u64)high << 32 | low) >> 11) * (1.0 / (1ULL << 53));
}

template <class Type> INLINE typename Type::Value uniform(u64 seed, u64 index)
{
    uint4 r = philox(seed, index / 4);
    return fraction<Type::PRECISION>(index & 2 ? (index & 1 ? r.w : r.z) : (index & 1 ? r.y : r.x));
}

template <> INLINE double uniform<t_float64>(u64 seed, u64 index)
{
    uint4 r = philox(seed, index / 2);
    return index & 1 ? fraction(r.z, r.w) : fraction(r.x, r.y);
}

/* CUDA's log(double) starts from an approximate reciprocal. This is the series of 2 atanh(s). */
INLINE double portable_log(double x)
{
    int exponent = (__double2hiint(x) - 0x3fe6a09e) >> 20;
    double m = __hiloint2double(__double2hiint(x) - exponent * (1 << 20), __double2loint(x));
    double s = (m - 1) / (m + 1), series = 0;
#pragma unroll
    for (int n = 21; n > 0; n -= 2)
        series = fma(series, s * s, 2.0 / n);
    return fma(s, series, exponent * 0.6931471805599453);
}

/* Box and Muller's method: neighbours share a radius and an angle. */
INLINE float normal(float, u64 seed, u64 index)
{
    uint4 r = philox(seed, index / 4);
    float sine, cosine, above_zero = ((index & 2 ? r.z : r.x) + 0.5f) * (1.0f / (1ULL << 32));
    sincospif(2 * fraction<24>(index & 2 ? r.w : r.y), &sine, &cosine);
    return sqrtf(-2 * logf(above_zero)) * (index & 1 ? sine : cosine);
}

INLINE double normal(double, u64 seed, u64 index)
{
    uint4 r = philox(seed, index / 2);
    double sine, cosine;
    sincospi(2 * fraction(r.z, r.w), &sine, &cosine);
    return sqrt(-2 * portable_log(1 - fraction(r.x, r.y))) * (index & 1 ? sine : cosine);
}
