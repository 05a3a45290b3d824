/* types.cuh: the element types of generated kernels: how each is stored, and how any number becomes
 * a value of it. It includes nothing, so it compiles quickly. */
#define INLINE __device__ __forceinline__

typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

/* Laid out as cuComplex is. The operators follow NumPy, which orders by the real part first. */
template <class T> struct alignas(2 * sizeof(T)) Complex {
    T re, im;

    Complex() = default;
    INLINE Complex(T re, T im = 0) : re(re), im(im)
    {
    }
    template <class F> INLINE explicit Complex(Complex<F> z) : re(z.re), im(z.im)
    {
    }
    INLINE explicit operator bool() const
    {
        return re != 0 || im != 0;
    }
    INLINE explicit operator float() const
    {
        return re;
    }
    INLINE explicit operator double() const
    {
        return re;
    }
    friend INLINE Complex operator-(Complex a)
    {
        return {-a.re, -a.im};
    }
    friend INLINE Complex operator+(Complex a, Complex b)
    {
        return {a.re + b.re, a.im + b.im};
    }
    friend INLINE Complex operator-(Complex a, Complex b)
    {
        return {a.re - b.re, a.im - b.im};
    }
    friend INLINE Complex operator*(Complex a, Complex b)
    {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    /* Smith's method, which does not square the divisor. */
    friend INLINE Complex operator/(Complex a, Complex b)
    {
        if (!b)
            return {a.re / fabs(b.re), a.im / fabs(b.re)};
        if (fabs(b.re) < fabs(b.im))
            a = {a.im, -a.re}, b = {b.im, -b.re};
        T ratio = b.im / b.re, size = b.re + b.im * ratio;
        return {(a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size};
    }
    INLINE Complex &operator+=(Complex b)
    {
        return *this = *this + b;
    }
    friend INLINE bool operator==(Complex a, Complex b)
    {
        return a.re == b.re && a.im == b.im;
    }
    friend INLINE bool operator!=(Complex a, Complex b)
    {
        return !(a == b);
    }
    friend INLINE bool operator<(Complex a, Complex b)
    {
        return a.re == b.re ? a.im < b.im : a.re < b.re && a == a && b == b;
    }
    friend INLINE bool operator<=(Complex a, Complex b)
    {
        return a < b || a == b;
    }
    friend INLINE bool operator>(Complex a, Complex b)
    {
        return b < a;
    }
    friend INLINE bool operator>=(Complex a, Complex b)
    {
        return b <= a;
    }
};

template <class T> struct Plain {
    typedef T Stored;
    typedef T Value;
    static INLINE T load(T x)
    {
        return x;
    }
    static INLINE T store(T x)
    {
        return x;
    }
    template <class F> static INLINE T from(F x)
    {
        return (T)x;
    }
};

template <class T> struct Integer : Plain<T> {
    template <class F> static INLINE T from(F x)
    {
        return (T)x;
    }
    /* C++ leaves a float outside the range undefined. Here it saturates, and NaN gives 0. */
    template <class F> static INLINE T saturate(F x)
    {
        const T lowest = (T)-1 < (T)0 ? (T)(1ULL << (8 * sizeof(T) - 1)) : (T)0, highest = ~lowest;
        return x >= (F)highest ? highest : x > (F)lowest ? (T)x : x == x ? lowest : (T)0;
    }
    static INLINE T from(float x)
    {
        return saturate(x);
    }
    static INLINE T from(double x)
    {
        return saturate(x);
    }
    template <class F> static INLINE T from(Complex<F> z)
    {
        return saturate(z.re);
    }
};

struct t_bool : Plain<bool> {
    typedef unsigned char Stored;
};
typedef Integer<signed char> t_int8;
typedef Integer<unsigned char> t_uint8;
typedef Integer<short> t_int16;
typedef Integer<unsigned short> t_uint16;
typedef Integer<int> t_int32;
typedef Integer<u32> t_uint32;
typedef Integer<i64> t_int64;
typedef Integer<u64> t_uint64;
struct t_float32 : Plain<float> {
    enum { PRECISION = 24 };
};
typedef Plain<double> t_float64;
typedef Plain<Complex<float>> t_complex64;
typedef Plain<Complex<double>> t_complex128;

/* The smaller floats are computed as float, and rounded after every operation. */
struct t_float16 {
    typedef unsigned short Stored;
    typedef float Value;
    enum { PRECISION = 11 };
    static INLINE float load(Stored bits)
    {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
    static INLINE Stored store(float x)
    {
        Stored bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
        return bits;
    }
    static INLINE float from(double x)
    {
        Stored bits;
        asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x));
        return load(bits);
    }
    template <class F> static INLINE float from(F x)
    {
        return load(store((float)x));
    }
};

struct t_bfloat16 {
    typedef unsigned short Stored;
    typedef float Value;
    enum { PRECISION = 8 };
    static INLINE float load(Stored bits)
    {
        return __uint_as_float((u32)bits << 16);
    }
    static INLINE Stored store(float rounded)
    {
        return __float_as_uint(rounded) >> 16;
    }
    static INLINE float from(float x)
    {
        u32 bits = __float_as_uint(x);
#if __CUDA_ARCH__ > 800 /* The CPU back end, which runs sm_80, is faster with the integers. */
        /* A pair with 0 in its low half has the bits of a float. */
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(x), "f"(0.0f));
        return __uint_as_float(bits);
#else
        return load(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
    }
    /* Rounding to float first can land on a tie. Nudge it back toward x, so x is rounded once. */
    template <class F> static INLINE float from(F x)
    {
        u32 bits = __float_as_uint((float)x);
        double excess = fabs((double)x) - fabs((double)(float)x);
        if ((bits & 0xffff) == 0x8000)
            bits += (excess > 0) - (excess < 0);
        return from(__uint_as_float(bits));
    }
};

/* See core/float8.h. Shifted into a float, the bits differ from the value by a power of 2. */
template <int FRACTION> struct Float8 {
    typedef unsigned char Stored;
    typedef float Value;
    enum { PRECISION = FRACTION + 1, SHIFT = 23 - FRACTION, BIAS = (64 >> FRACTION) - 1 };
    enum { TOO_LARGE = FRACTION == 3 ? 0x7f : 0x7c, NOT_A_NUMBER = FRACTION == 3 ? 0x7f : 0x7e };
    static INLINE float load(Stored bits)
    {
        u32 size = bits & 0x7f, sign = (u32)(bits >> 7) << 31;
        if (size >= TOO_LARGE)
            return __uint_as_float(sign | (size == 0x7c ? 0x7f800000 : 0x7fc00000));
        return __uint_as_float(sign | size << SHIFT) * __uint_as_float((254 - BIAS) << 23);
    }
    static INLINE Stored store(float rounded)
    {
        u32 size = __float_as_uint(fabsf(rounded) * __uint_as_float(BIAS << 23)) >> SHIFT;
        return (__float_as_uint(rounded) >> 31 << 7) | (rounded != rounded ? NOT_A_NUMBER
                                                        : size < TOO_LARGE ? size
                                                                           : TOO_LARGE);
    }
    /* Adding a large power of 2 pushes out the digits that do not fit, and so rounds them. */
    template <class F> static INLINE float narrow(F x, F scale)
    {
        float normal = fmaxf(fabsf((float)x), __uint_as_float((128 - BIAS) << 23));
        F large = __uint_as_float(__float_as_uint(normal) & 0x7f800000) * scale;
        float size = fabs(x) + large - large;
        if (!(size <= load(TOO_LARGE - 1)))
            size = load(x != x ? NOT_A_NUMBER : TOO_LARGE);
        return copysignf(size, (float)x);
    }
    static INLINE float from(float x)
    {
        return narrow<float>(x, 1 << SHIFT);
    }
    template <class F> static INLINE float from(F x)
    {
        return narrow<double>((double)x, 1LL << (52 - FRACTION));
    }
};
typedef Float8<3> t_float8_e4m3fn;
typedef Float8<2> t_float8_e5m2;
