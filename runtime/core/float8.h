/* float8.h: converts between double and the 8-bit floats, with the rounding of ml_dtypes.
 *
 * The number of fraction bits identifies the format: 3 for e4m3fn, and 2 for e5m2. A number that is
 * too large takes the code after the largest one's. That is infinity in e5m2, and NaN in e4m3fn,
 * which has no infinity. */
#ifndef CORE_FLOAT8_H
#define CORE_FLOAT8_H

#include <math.h>
#include <stdint.h>

enum { FLOAT8_SIGN = 0x80, E4M3_NAN = 0x7f, E5M2_INFINITY = 0x7c, E5M2_NAN = 0x7e };

/* The exponent of the smallest normal number. */
static inline int float8_min_exponent(int fraction_bits)
{
    return 2 - (1 << (6 - fraction_bits));
}

static inline double float8_to_double(uint8_t bits, int fraction_bits)
{
    int magnitude = bits & (FLOAT8_SIGN - 1), field = magnitude >> fraction_bits;
    int above = field ? field - 1 : 0;
    double value = ldexp(magnitude - (above << fraction_bits),
                         float8_min_exponent(fraction_bits) + above - fraction_bits);
    if (magnitude >= (fraction_bits == 3 ? E4M3_NAN : E5M2_INFINITY))
        value = magnitude == E5M2_INFINITY ? INFINITY : NAN;
    return bits & FLOAT8_SIGN ? -value : value;
}

static inline uint8_t float8_from_double(double value, int fraction_bits)
{
    int lowest = float8_min_exponent(fraction_bits);
    double size = fmin(fabs(value), 0x1p20);
    int exponent = size < ldexp(1, lowest) ? lowest : ilogb(size);
    /* The leading 1 lands in the exponent field, and so does a carry from rounding. */
    int magnitude =
        (int)rint(ldexp(size, fraction_bits - exponent)) + ((exponent - lowest) << fraction_bits);
    int limit = fraction_bits == 3 ? E4M3_NAN : isnan(value) ? E5M2_NAN : E5M2_INFINITY;
    return (uint8_t)((signbit(value) ? FLOAT8_SIGN : 0) | (magnitude < limit ? magnitude : limit));
}

#endif
