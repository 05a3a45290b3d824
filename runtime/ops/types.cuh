/* types.cuh: the element types of generated kernels: how each is stored, and how any number becomes
 * a value of it. It includes nothing, so it compiles quickly. */
#define INLINE __device__ __forceinline__

typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;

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

/* The 16-bit floats are computed as float, and rounded after every operation. */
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
        return load(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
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
