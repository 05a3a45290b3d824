/* device.cuh: the element-wise operations whose edge cases NumPy defines, after types.cuh. */

#define PI 3.14159265358979323846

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
template <class T> INLINE auto magnitude(T x) -> decltype(U(x))
{
    return is_negative(x) ? 0 - U(x) : U(x);
}
template <class T> INLINE T float_sign(T x)
{
    return x != x ? x : (x > 0) - (x < 0);
}
template <class T> INLINE T conjugate(T x)
{
    return x;
}
template <class T> INLINE T imaginary(T)
{
    return 0;
}
template <class T> INLINE T angle(T x)
{
    return x != x ? x : signbit(x) ? (T)PI : 0;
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

template <class T> INLINE T int_fmod(T a, T b)
{
    return magnitude(b) > 1 ? a % b : 0;
}

template <class T> INLINE T int_gcd(T a, T b)
{
    auto x = magnitude(a);
    for (auto y = magnitude(b), rest = y; y; x = y, y = rest)
        rest = x % y;
    return x;
}

template <class T> INLINE T int_lcm(T a, T b)
{
    return a ? magnitude(a) / magnitude(int_gcd(a, b)) * magnitude(b) : 0;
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

/* Equal infinities have no gap. */
template <class T> INLINE T gap(T a, T b)
{
    return a == b ? 0 : fabs(a - b);
}

template <class T> INLINE T sine_ratio(T x)
{
    return x == 0 ? 1 : sin(x) / x;
}

/* It steps through the stored bits, since a small type is computed as float. */
template <class Type, class T> INLINE T next_after(T a, T b)
{
    if (!(a < b || a > b))
        return a == b ? b : a + b;
    auto stored = Type::store(a == 0 ? copysign(a, b) : a);
    u64 bits = 0;
    memcpy(&bits, &stored, sizeof stored);
    bits += a == 0 || (a < b) == (a > 0) ? 1 : -1;
    memcpy(&stored, &bits, sizeof stored);
    return Type::load(stored);
}

/* The same bits as a / b. A GPU divides a zero or a tiny float by a routine that is many times as
 * slow, and a softmax has many of those. So this divides a scaled numerator instead. */
INLINE float float_divide(float a, float b)
{
    const float TINY = 0x1p-100f, SCALE = 0x1p100f, HALF_STEP = 0x1p-50f;
    if (!(fabsf(a) < TINY) || !(fabsf(b) > 0x1p-40f && fabsf(b) < 0x1p40f))
        return a / b;
    float top = a == 0 ? 1 : a * SCALE, q = top / b, rest = fmaf(-q, b, top);
    /* If q lies halfway between two subnormal results, the remainder says which is nearer. */
    if (rest != 0 && fabsf(q - q * TINY * SCALE) == HALF_STEP)
        q = copysignf(q + ((rest < 0) == (b < 0) ? HALF_STEP : -HALF_STEP), q);
    return a == 0 ? a * b : q * TINY;
}
template <class T> INLINE T float_divide(T a, T b)
{
    return a / b;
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
