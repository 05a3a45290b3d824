/* floats.c: the floating-point operations of PTX that C lacks.
 *
 * A double holds every narrower format exactly. An inexact intermediate result is rounded to odd,
 * so that rounding it again gives the same result as a single rounding. */
#include "backend/cpu/abi.h"
#include "core/float8.h"
#include "core/half.h"

#include <fenv.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

static const struct {
    int precision;
    double min_normal;
} formats[] = {
    [FORMAT_F16] = {11, 0x1p-14},
    [FORMAT_BF16] = {8, 0x1p-126},
    [FORMAT_F32] = {24, 0x1p-126},
    [FORMAT_F64] = {53, 0x1p-1022},
};

enum { HALF_NAN = 0x7fff }; /* the only NaN that a GPU gives */

static u64 bits_of(f64 value)
{
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static f64 from_bits(u64 bits)
{
    f64 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool rounds_away(u32 rounding, bool negative)
{
    return rounding == (negative ? ROUND_DOWN : ROUND_UP);
}

f64 cpu_widen(u32 bits, u32 format)
{
    return format == FORMAT_F16 ? half_to_double(bits, FLOAT16_FRACTION_BITS)
                                : half_to_double(bits, BFLOAT16_FRACTION_BITS);
}

f64 cpu_integral(f64 value, u32 rounding)
{
    switch (rounding) {
    case ROUND_ZERO:
        return trunc(value);
    case ROUND_DOWN:
        return floor(value);
    case ROUND_UP:
        return ceil(value);
    default:
        return rint(value);
    }
}

u32 cpu_narrow(f64 value, u32 format, u32 rounding)
{
    half_rounding direction = rounding == ROUND_NEAREST               ? HALF_TO_NEAREST_EVEN
                              : rounds_away(rounding, signbit(value)) ? HALF_AWAY_FROM_ZERO
                                                                      : HALF_TOWARD_ZERO;
    return isnan(value) ? HALF_NAN
                        : half_from_double(value, formats[format].precision - 1, direction);
}

f64 cpu_finite(f64 value, u32 format)
{
    f64 largest = cpu_widen(half_infinity(formats[format].precision - 1) - 1, format);
    return fabs(value) > largest ? copysign(largest, value) : value;
}

f64 cpu_widen8(u32 bits, u32 fraction_bits)
{
    return float8_to_double((u8)bits, (int)fraction_bits);
}

/* A number that is too large gives the largest one. */
u32 cpu_narrow8(f64 value, u32 fraction_bits)
{
    f64 largest = cpu_widen8((fraction_bits == 3 ? E4M3_NAN : E5M2_INFINITY) - 1, fraction_bits);
    if (isnan(value))
        return FLOAT8_SIGN - 1;
    return float8_from_double(fmax(-largest, fmin(value, largest)), (int)fraction_bits);
}

f64 cpu_xor_signs(f64 size, f64 a, f64 b)
{
    return !signbit(a) == !signbit(b) ? size : -size;
}

u32 cpu_round_tf32(u32 bits, u32 rounding, u32 stays_finite)
{
    enum { UNIT = 1 << 13, INFINITE = 0x7f800000 };
    if ((bits & INT32_MAX) > INFINITE && rounding != ROUND_TIES_AWAY)
        bits = CPU_NAN32;
    if ((bits & INT32_MAX) < INFINITE && rounding != ROUND_ZERO)
        bits += UNIT / 2 - (rounding == ROUND_NEAREST && !(bits & UNIT));
    bits -= bits % UNIT;
    return stays_finite && (bits & INT32_MAX) == INFINITE ? bits - UNIT : bits;
}

f32 cpu_round_f32(f64 value, u32 rounding)
{
    f32 nearest = (f32)value;
    if (rounding == ROUND_NEAREST)
        return nearest;
    u32 bits;
    memcpy(&bits, &nearest, sizeof bits);
    if (rounds_away(rounding, signbit(value)))
        bits += fabsf(nearest) < fabs(value);
    else
        bits -= fabsf(nearest) > fabs(value);
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

/* Computes a * b + c, rounded to odd. The operands must fit f32, so that the product is exact. */
f64 cpu_fma_odd(f64 a, f64 b, f64 c)
{
    f64 product = a * b;
    f64 sum = product + c;
    f64 part = sum - product;
    f64 error = (product - (sum - part)) + (c - part);
    if (!isfinite(sum) || error == 0 || bits_of(sum) & 1)
        return sum;
    return from_bits((error < 0) == (sum < 0) ? bits_of(sum) + 1 : bits_of(sum) - 1);
}

f32 cpu_exact_f32(u32 operation, u32 rounding, f32 a, f32 b, f32 c)
{
    switch (operation) {
    case EXACT_ADD:
        return cpu_exact_f32(EXACT_FMA, rounding, a, 1, b);
    case EXACT_SUB:
        return cpu_exact_f32(EXACT_FMA, rounding, a, 1, -b);
    case EXACT_RECIPROCAL:
        return cpu_round_f32(1 / (f64)a, rounding);
    case EXACT_MUL:
        return cpu_round_f32((f64)a * b, rounding);
    case EXACT_DIV:
        return cpu_round_f32((f64)a / b, rounding);
    case EXACT_SQRT:
        return cpu_round_f32(sqrt((f64)a), rounding);
    default:
        /* When rounding down, terms that cancel must give -0. */
        return cpu_round_f32(
            rounding == ROUND_DOWN ? -cpu_fma_odd(-a, b, -c) : cpu_fma_odd(a, b, c), rounding);
    }
}

f64 cpu_exact_f64(u32 operation, u32 rounding, f64 a, f64 b, f64 c)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    /* `volatile` stops the compiler from moving the arithmetic past the changes of mode. */
    volatile f64 x = a;
    fesetround(modes[rounding]);
    switch (operation) {
    case EXACT_ADD:
        x = x + b;
        break;
    case EXACT_SUB:
        x = x - b;
        break;
    case EXACT_RECIPROCAL:
        x = 1 / x;
        break;
    case EXACT_MUL:
        x = x * b;
        break;
    case EXACT_DIV:
        x = x / b;
        break;
    case EXACT_SQRT:
        x = sqrt(x);
        break;
    default:
        x = fma(x, b, c);
    }
    fesetround(FE_TONEAREST);
    return x;
}

/* Rounds to the format's precision, but does not limit the result to its range. */
f64 cpu_from_integer(u64 value, u32 is_signed, u32 format, u32 rounding)
{
    bool negative = is_signed && (s64)value < 0;
    u64 magnitude = negative ? 0 - value : value;
    int excess = magnitude ? 64 - __builtin_clzll(magnitude) - formats[format].precision : 0;
    f64 result = (f64)magnitude;
    if (excess > 0) {
        u64 unit = UINT64_C(1) << excess, kept = magnitude / unit, rest = magnitude % unit;
        if (rounding == ROUND_NEAREST)
            kept += rest + (kept & 1) > unit / 2;
        else
            kept += rest && rounds_away(rounding, negative);
        result = (f64)kept * (f64)unit;
    }
    return negative ? -result : result;
}

u64 cpu_to_integer(f64 value, u32 is_signed, u32 bits, u32 rounding, u64 if_nan)
{
    if (isnan(value))
        return if_nan;
    u64 highest = UINT64_MAX >> (64 - bits + is_signed);
    value = cpu_integral(value, rounding);
    if (value >= (f64)highest)
        return highest;
    if (value >= 0)
        return (u64)value;
    if (!is_signed)
        return 0;
    return value <= -(f64)highest - 1 ? ~highest : (u64)(s64)value;
}

f64 cpu_flush(f64 value, u32 format)
{
    return fabs(value) < formats[format].min_normal ? copysign(0, value) : value;
}

/* Flushes a result that would be too small if it were rounded with no limit on the exponent. The
 * caller also computes `twice` the result, which is large enough to be rounded in that way. */
f32 cpu_flush_result(f32 value, f32 twice)
{
    return fabsf(twice) < 0x1p-125F ? copysignf(0, value) : value;
}

f64 cpu_saturate(f64 value)
{
    return value > 1 ? 1 : value > 0 ? value : 0;
}

f64 cpu_relu(f64 value)
{
    return value <= 0 ? 0 : value;
}

f64 cpu_min(f64 a, f64 b, u32 keep_nan)
{
    if (isnan(a) || isnan(b))
        return keep_nan ? NAN : isnan(a) ? b : a;
    return a < b || (a == b && signbit(a)) ? a : b;
}

f64 cpu_max(f64 a, f64 b, u32 keep_nan)
{
    if (isnan(a) || isnan(b))
        return keep_nan ? NAN : isnan(a) ? b : a;
    return a > b || (a == b && signbit(b)) ? a : b;
}

/* Returns one bit: 1 zero, 2 subnormal, 4 normal, 8 infinite, 16 NaN. */
u32 cpu_classify(f64 value, u32 format)
{
    if (!isfinite(value))
        return isnan(value) ? 16 : 8;
    return value == 0 ? 1 : fabs(value) < formats[format].min_normal ? 2 : 4;
}
