/* complex.cuh: the maths functions of complex numbers, after device.cuh. Only a kernel with a
 * complex type includes it.
 *
 * Branch cuts, signed zeros, infinities and NaN follow C's annex G. tanh and the inverse functions
 * use Kahan's formulas. */

/* These compile to a lot of code, so they are not inlined. */
#define COMPLEX_FUNCTION template <class T> __device__ __noinline__ Complex<T>

#define LOG_2 0.69314718055994530942
#define LOG_10 2.30258509299404568402

template <class T> INLINE Complex<T> conjugate(Complex<T> z)
{
    return {z.re, -z.im};
}
template <class T> INLINE T imaginary(Complex<T> z)
{
    return z.im;
}
template <class T> INLINE T angle(Complex<T> z)
{
    return atan2(z.im, z.re);
}
template <class T> INLINE T fabs(Complex<T> z)
{
    return float_hypot(z.re, z.im);
}
template <class T> INLINE bool isinf(Complex<T> z)
{
    return isinf(z.re) || isinf(z.im);
}
template <class T> INLINE bool isfinite(Complex<T> z)
{
    return isfinite(z.re) && isfinite(z.im);
}
template <class T> INLINE Complex<T> rint(Complex<T> z)
{
    return {rint(z.re), rint(z.im)};
}
template <class T> INLINE Complex<T> scaled(Complex<T> z, T factor)
{
    return {z.re * factor, z.im * factor};
}
template <class T> INLINE T longer_part(Complex<T> z)
{
    return fmax(fabs(z.re), fabs(z.im));
}

/* An even power of 2 that keeps the length of z clear of overflow and underflow. */
template <class T> INLINE T safe_scale(Complex<T> z)
{
    return longer_part(z) > 0x1p100f ? 0.25f : longer_part(z) < 0x1p-100f ? 0x1p54f : 1;
}

template <class T> INLINE Complex<T> float_sign(Complex<T> z)
{
    if (isinf(z.re) != isinf(z.im))
        return {isinf(z.re) ? float_sign(z.re) : 0, isinf(z.im) ? float_sign(z.im) : 0};
    z = scaled(z, safe_scale(z));
    return z ? Complex<T>(z.re / fabs(z), z.im / fabs(z)) : 0;
}

/* ---- Powers and logarithms ---- */

COMPLEX_FUNCTION sqrt(Complex<T> z)
{
    if (!z || isinf(z.im))
        return {fabs(z.im), z.im};
    T scale = safe_scale(z);
    T large = sqrt((fabs(z.re) * scale + fabs(scaled(z, scale))) / 2) / sqrt(scale);
    T small = fabs(z.im) / (2 * large);
    return {z.re < 0 ? small : large, copysign(z.re < 0 ? large : small, z.im)};
}

/* (a cos y, b sin y), where z is (x, y), and a and b are functions of x. An exact zero or infinity
 * outlasts a NaN. */
template <class T> INLINE Complex<T> turned(T a, T b, Complex<T> z)
{
    if (z.im == 0)
        return {a, z.im * copysign((T)1, b)};
    if (isfinite(z.im))
        return {a * cos(z.im), b * sin(z.im)};
    T nan = z.im - z.im;
    bool is_exact = z.re == 0 || isinf(z.re);
    return {is_exact && (a == 0 || isinf(a)) ? a : nan, is_exact && b == 0 ? b : nan};
}

COMPLEX_FUNCTION exp(Complex<T> z)
{
    T length = exp(z.re);
    return turned(length, fabs(length), z);
}

COMPLEX_FUNCTION exp2(Complex<T> z)
{
    T length = exp2(z.re);
    return turned(length, fabs(length), {z.re, z.im * (T)LOG_2});
}

COMPLEX_FUNCTION expm1(Complex<T> z)
{
    Complex<T> power = exp(z);
    T half = sin(z.im / 2);
    return {fabs(z.re) < 1 ? expm1(z.re) * cos(z.im) + (0 - 2 * half * half) : power.re - 1,
            power.im};
}

COMPLEX_FUNCTION log(Complex<T> z)
{
    T large = longer_part(z), small = fmin(fabs(z.re), fabs(z.im)), scale = safe_scale(z);
    if (large > 0.5f && large < 2 && z == z)
        return {log1p((large - 1) * (large + 1) + small * small) / 2, angle(z)};
    T shift = scale < 1 ? 2 : scale > 1 ? -54 : 0;
    return {log(fabs(scaled(z, scale))) + shift * (T)LOG_2, angle(z)};
}

template <class T> INLINE Complex<T> log2(Complex<T> z)
{
    return scaled(log(z), (T)(1 / LOG_2));
}

template <class T> INLINE Complex<T> log10(Complex<T> z)
{
    return scaled(log(z), (T)(1 / LOG_10));
}

COMPLEX_FUNCTION log1p(Complex<T> z)
{
    Complex<T> result = log(Complex<T>(1 + z.re, z.im));
    if (longer_part(z) < 0.5f)
        result.re = log1p(z.re * (2 + z.re) + z.im * z.im) / 2;
    return result;
}

/* A small whole exponent multiplies, as in NumPy, so that Gaussian integers stay exact. */
template <class T> INLINE Complex<T> pow(Complex<T> a, Complex<T> b)
{
    if (!b || !a)
        return !b ? 1 : b.re > 0 ? 0 : a / a;
    if (b.im != 0 || b.re != rint(b.re) || fabs(b.re) >= 100)
        return exp(b * log(a));
    int rest = fabs(b.re);
    for (; rest % 2 == 0; rest /= 2)
        a = a * a;
    Complex<T> result = a;
    while (rest /= 2) {
        a = a * a;
        result = rest % 2 ? result * a : result;
    }
    return b.re < 0 ? 1 / result : result;
}

/* ---- Hyperbolic and circular functions ---- */

COMPLEX_FUNCTION sinh(Complex<T> z)
{
    return turned(sinh(z.re), fabs(cosh(z.re)), z);
}

COMPLEX_FUNCTION cosh(Complex<T> z)
{
    return turned(cosh(z.re), sinh(z.re), z);
}

COMPLEX_FUNCTION tanh(Complex<T> z)
{
    if (z.im == 0 || z.re == 0)
        return {tanh(z.re), tan(z.im)};
    if (isinf(z.re) && !isfinite(z.im))
        return {copysign((T)1, z.re), 0};
    T t = tan(z.im), b = 1 + t * t, s = sinh(z.re), d = 1 + b * s * s;
    if (fabs(z.re) > 22 && t == t)
        return {copysign((T)1, z.re), isinf(z.re) ? 0 * z.im : 4 * t / b * exp(-2 * fabs(z.re))};
    return {b * s * cosh(z.re) / d, t / d};
}

/* Beyond this, 1 + z * z is z * z. */
#define FAR_FROM_ONE 1e9f

COMPLEX_FUNCTION asin(Complex<T> z)
{
    if (longer_part(z) > FAR_FROM_ONE)
        return {atan2(z.re, fabs(z.im)), copysign(log(z).re + (T)LOG_2, z.im)};
    if (z.re == 0)
        return {z.re, asinh(z.im)};
    Complex<T> a = sqrt(Complex<T>(1 - z.re, -z.im)), b = sqrt(Complex<T>(1 + z.re, z.im));
    return {atan2(z.re, (a * b).re), asinh((conjugate(a) * b).im)};
}

COMPLEX_FUNCTION acos(Complex<T> z)
{
    if (longer_part(z) > FAR_FROM_ONE)
        return {atan2(fabs(z.im), z.re), -copysign(log(z).re + (T)LOG_2, z.im)};
    if (z.re == 0)
        return {(T)(PI / 2), -asinh(z.im)};
    Complex<T> a = sqrt(Complex<T>(1 - z.re, -z.im)), b = sqrt(Complex<T>(1 + z.re, z.im));
    return {2 * atan2(a.re, b.re), -asinh((conjugate(a) * b).im)};
}

template <class T> INLINE Complex<T> acosh(Complex<T> z)
{
    Complex<T> w = acos(z);
    return {fabs(w.im), copysign(w.re, z.im)};
}

COMPLEX_FUNCTION atanh(Complex<T> z)
{
    T x = fabs(z.re), y = z.im, length = fabs(z), distance = float_hypot(1 - x, y);
    if (isinf(length))
        return {copysign((T)0, z.re), y == y ? copysign((T)(PI / 2), y) : y};
    if (length > FAR_FROM_ONE)
        return {z.re / length / length, copysign((T)(PI / 2), y) - y / length / length};
    if (x == 0)
        return {z.re, atan(y)};
    T size = distance < 0.5f ? (log(float_hypot(1 + x, y)) - log(distance)) / 2
                             : log1p(4 * x / (distance * distance)) / 4;
    return {copysign(size, z.re), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2};
}

template <class T> INLINE Complex<T> cos(Complex<T> z)
{
    return cosh(Complex<T>(-z.im, z.re));
}

/* An odd function is its counterpart with the two parts exchanged, before and after. */
#define EXCHANGED(name, counterpart)                                                               \
    template <class T> INLINE Complex<T> name(Complex<T> z)                                        \
    {                                                                                              \
        z = counterpart(Complex<T>(z.im, z.re));                                                   \
        return {z.im, z.re};                                                                       \
    }

EXCHANGED(sin, sinh)
EXCHANGED(tan, tanh)
EXCHANGED(asinh, asin)
EXCHANGED(atan, atanh)
