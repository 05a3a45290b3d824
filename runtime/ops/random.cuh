/* random.cuh: random numbers, after types.cuh.
 *
 * An element depends on the seed and its own index alone. No approximate instruction
 * is used, so every device gives the same bits. */

/* Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". */
INLINE uint4 philox(u64 seed, u64 block, u32 attempt = 0)
{
    uint4 c = {(u32)block, (u32)(block >> 32), attempt, 0};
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

/* From 0 to `greatest`, by Lemire's method: it rejects the few words that would cause a bias. */
INLINE u64 integer(u64 seed, u64 index, u64 greatest)
{
    for (u32 attempt = 0;; attempt++) {
        uint4 r = philox(seed, index, attempt);
        u64 word = (u64)r.y << 32 | r.x, count = greatest + 1, low = word * count;
        if (low >= count || low >= -count % count)
            return count ? __umul64hi(word, count) : word;
    }
}

/* ---- Other distributions. An element draws as many numbers as it needs from its own key. ---- */

struct Draws {
    u64 key, used;

    INLINE Draws(u64 own, u64 first = 0) : key(own), used(first)
    {
    }

    /* Between 0 and 1, and neither of them. */
    INLINE double uniform()
    {
        uint4 r = philox(key, used++);
        return fraction(r.x | 1 << 11, r.y);
    }
    INLINE double normal()
    {
        return ::normal(0.0, key, 2 * used++);
    }
    INLINE double exponential()
    {
        return -portable_log(uniform());
    }
};

/* Marsaglia and Tsang's method. The logarithm stays finite for a small shape. */
__device__ __noinline__ double log_of_gamma(u64 key, u64 first, double shape)
{
    Draws draws(key, first);
    double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / sqrt(9 * d);
    double boost = shape < 1 ? -draws.exponential() / shape : 0;
    for (;;) {
        double x = draws.normal(), root = 1 + c * x;
        if (root <= 0)
            continue;
        double v = root * root * root, log_v = portable_log(v);
        if (!(-draws.exponential() >= x * x / 2 + d * (1 - v + log_v)))
            return portable_log(d) + log_v + boost;
    }
}

const u64 SECOND_STREAM = 1ULL << 32;

INLINE double draw_gamma(u64 key, double shape, double scale)
{
    return scale * exp(log_of_gamma(key, 0, shape));
}

INLINE double draw_beta(u64 key, double a, double b)
{
    return 1 / (1 + exp(log_of_gamma(key, SECOND_STREAM, b) - log_of_gamma(key, 0, a)));
}

INLINE double draw_student(u64 key, double df)
{
    return Draws(key, SECOND_STREAM).normal() / sqrt(draw_gamma(key, df / 2, 2 / df));
}

/* log(1 - p), which stays accurate for a small p. */
INLINE double log_of_complement(double p)
{
    double q = 1 - p;
    return q == 1 ? -p : portable_log(q) * (p / (1 - q));
}

INLINE double draw_geometric(u64 key, double p)
{
    return p == 1 ? 1 : ceil(Draws(key).exponential() / -log_of_complement(p));
}

/* Stirling's series, at a point where it is accurate. */
__device__ __noinline__ double log_factorial(double k)
{
    double product = 1, x = k + 1;
    for (; x < 16; x++)
        product *= x;
    double r = 1 / (x * x), tail = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / x;
    return (x - 0.5) * portable_log(x) - x + 0.9189385332046728 + tail - portable_log(product);
}

/* These two search the distribution if its mean is small. Otherwise they use Hormann's transformed
 * rejection, PTRS and BTRS. */
__device__ __noinline__ double draw_poisson(u64 key, double mean)
{
    Draws draws(key);
    if (!(mean >= 10)) {
        double k = 0;
        for (double u = draws.uniform(), mass = exp(-mean); u > mass && mass > 0x1p-60 * k;) {
            u -= mass;
            mass *= mean / ++k;
        }
        return k;
    }
    double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    for (;;) {
        double u = draws.uniform() - 0.5, v = draws.uniform(), edge = 0.5 - fabs(u);
        double k = floor((2 * a / edge + b) * u + mean + 0.43);
        if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))
            return k;
        v *= (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
        if (k >= 0 && portable_log(v) <= k * portable_log(mean) - mean - log_factorial(k))
            return k;
    }
}

/* p is 0.5 at most. */
__device__ __noinline__ double count_successes(u64 key, double n, double p)
{
    Draws draws(key);
    double odds = p / (1 - p), k = 0;
    if (!(n * p >= 10)) {
        double u = draws.uniform(), mass = exp(n * log_of_complement(p));
        for (; u > mass && mass > 0x1p-60 * k && k < n; k++) {
            u -= mass;
            mass *= odds * (n - k) / (k + 1);
        }
        return k;
    }
    double spread = sqrt(n * p * (1 - p)), mode = floor((n + 1) * p);
    double b = 1.15 + 2.53 * spread, a = 0.0248 * b + 0.01 * p - 0.0873;
    for (;;) {
        double u = draws.uniform() - 0.5, v = draws.uniform(), edge = 0.5 - fabs(u);
        k = floor((2 * a / edge + b) * u + n * p + 0.5);
        if (k < 0 || k > n)
            continue;
        if (edge >= 0.07 && v <= 0.92 - 4.2 / b)
            return k;
        v *= (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b);
        if (portable_log(v) <= log_factorial(mode) - log_factorial(k) + log_factorial(n - mode) -
                                   log_factorial(n - k) + (k - mode) * portable_log(odds))
            return k;
    }
}

INLINE double draw_binomial(u64 key, double trials, double p)
{
    double n = floor(trials), rarer = count_successes(key, n, fmin(p, 1 - p));
    return p > 0.5 ? n - rarer : rarer;
}
