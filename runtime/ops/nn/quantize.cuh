/* quantize.cuh: the kernels of quantize.c. See quantize.h for the layout. */
typedef Weight::Stored Stored;

#ifdef LANES
typedef Weight::Value Real;

/* The integers run from -LOW to HIGH. */
enum { LOW = BITS == 8 ? 127 : 8, HIGH = BITS == 8 ? 127 : 7, PER_BYTE = 8 / BITS };

/* Keeps a NaN from either side. */
INLINE Real greater(Real a, Real b)
{
    return a > b || a != a ? a : b;
}

INLINE bool is_finite(Real x)
{
    return x - x == 0;
}

/* For the bits of a 16-bit float, or for a wider float. */
INLINE unsigned short next_up(unsigned short bits)
{
    return bits + 1;
}

INLINE float next_up(float x)
{
    return __uint_as_float(__float_as_uint(x) + 1);
}

INLINE double next_up(double x)
{
    return __longlong_as_double(__double_as_longlong(x) + 1);
}

/* The scale of weights from -below to above. Each must be within half a step of an integer, so a
 * scale that rounding has made too small moves up. With 4 bits the side that reaches further gets
 * -8, which may take a negative scale. */
INLINE Real scale_for(Real below, Real above)
{
    Real far = greater(below, above), near = below < above ? below : above;
    if (!is_finite(far))
        return __uint_as_float(0x7fc00000);
    Real step = Weight::from(BITS == 8 ? far / LOW : greater(far / LOW, near / (HIGH + 0.5f)));
    if (far / step > LOW + 0.5f || near / step > HIGH + 0.5f)
        step = Weight::load(next_up(Weight::store(step)));
    return BITS == 4 && above > below ? -step : step;
}

/* Near the type's greatest number, the last integer would be restored as an infinity. */
INLINE Real finite_limit(Real limit, Real scale)
{
    return is_finite(Weight::from(limit * scale)) ? limit : limit - 1;
}

/* LANES threads share a group. The strides are in bytes. */
extern "C" __global__ void polykern_quantize(unsigned char *values, Stored *scales,
                                             const char *weight, i64 row_stride, i64 stride,
                                             i64 groups, i64 groups_in_row, i64 size)
{
    i64 group = ((i64)blockIdx.x * blockDim.x + threadIdx.x) / LANES;
    if (group >= groups)
        return;
    const int lane = threadIdx.x % LANES;
    weight += group / groups_in_row * row_stride + group % groups_in_row * size * stride;
    auto at = [=](i64 i) { return Weight::load(*(const Stored *)(weight + i * stride)); };

    Real below = 0, above = 0;
    for (i64 i = lane; i < size; i += LANES) {
        Real x = at(i);
        below = greater(-x, below);
        above = greater(x, above);
    }
    for (int distance = LANES / 2; distance; distance /= 2) {
        below = greater(below, __shfl_xor_sync(~0u, below, distance));
        above = greater(above, __shfl_xor_sync(~0u, above, distance));
    }
    Real scale = scale_for(below, above);
    if (lane == 0)
        scales[group] = Weight::store(scale);

    Real low = -finite_limit(LOW, scale), high = finite_limit(HIGH, scale);
    auto integer = [=](i64 i) {
        return fabs(scale) > 0 ? (int)fmin(fmax(rint(at(i) / scale), low), high) : 0;
    };
    values += group * (size / PER_BYTE);
    for (i64 i = lane; i < size / PER_BYTE; i += LANES)
        values[i] = BITS == 8 ? integer(i) : (integer(2 * i) + 8) | (integer(2 * i + 1) + 8) << 4;
}

#else

/* A thread restores RUNS runs of weights. A run fills one store of 16 bytes. */
enum { RUN = 16 / sizeof(Stored), RUNS = 32 / RUN, RUN_BYTES = RUN * BITS / 8 };

struct alignas(RUN_BYTES) Integers {
    unsigned char bytes[RUN_BYTES];
};

struct alignas(16) Weights {
    Stored items[RUN];
};

INLINE Product product(const unsigned char *bytes, u64 i, Scale::Stored scale)
{
    int integer = BITS == 8 ? (signed char)bytes[i] : (bytes[i / 2] >> i % 2 * 4 & 15) - 8;
    return integer * (Product)Scale::load(scale);
}

INLINE Weights restore(Integers integers, Scale::Stored scale)
{
    Weights run;
#if defined PAIR && __CUDA_ARCH__ >= 800
    /* Rounding one at a time would take longer than the memory does. */
#pragma unroll
    for (int i = 0; i < RUN; i += 2) {
        u32 pair;
        asm("cvt.rn." PAIR ".f32 %0, %1, %2;"
            : "=r"(pair)
            : "f"(product(integers.bytes, i + 1, scale)), "f"(product(integers.bytes, i, scale)));
        memcpy(&run.items[i], &pair, sizeof pair);
    }
#else
#pragma unroll
    for (int i = 0; i < RUN; i++)
        run.items[i] = Weight::store(Weight::from(product(integers.bytes, i, scale)));
#endif
    return run;
}

extern "C" __global__ void polykern_dequantize(Stored *weights, const unsigned char *values,
                                               const Scale::Stored *scales, u64 count, u64 size)
{
    if (size % RUN || (u64)values % RUN_BYTES) {
        u64 i = (u64)blockIdx.x * blockDim.x * RUN * RUNS + threadIdx.x;
#pragma unroll 1
        for (int n = 0; n < RUN * RUNS && i < count; n++, i += blockDim.x)
            weights[i] = Weight::store(Weight::from(product(values, i, scales[i / size])));
        return;
    }
    const u64 first = (u64)blockIdx.x * blockDim.x * RUNS + threadIdx.x, runs = count / RUN;
    Integers integers[RUNS];
    Scale::Stored scale[RUNS];
#pragma unroll
    for (int n = 0; n < RUNS; n++) {
        u64 run = min(first + n * blockDim.x, runs - 1);
        integers[n] = ((const Integers *)values)[run];
        scale[n] = scales[run / (size / RUN)];
    }
#pragma unroll
    for (int n = 0; n < RUNS; n++) {
        if (first + n * blockDim.x < runs)
            ((Weights *)weights)[first + n * blockDim.x] = restore(integers[n], scale[n]);
    }
}

#endif
