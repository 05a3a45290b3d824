/* half.h: converts between double and the two 16-bit floats, float16 and bfloat16.
 *
 * Both have a sign bit, and split the other 15 bits between the exponent and the fraction. So the
 * number of fraction bits identifies the format. */
#ifndef CORE_HALF_H
#define CORE_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { FLOAT16_FRACTION_BITS = 10, BFLOAT16_FRACTION_BITS = 7, HALF_SIGN = 0x8000 };

typedef enum { HALF_TO_NEAREST_EVEN, HALF_TOWARD_ZERO, HALF_AWAY_FROM_ZERO } half_rounding;

static inline uint32_t half_infinity(int fraction_bits)
{
    return 0x7fffU >> fraction_bits << fraction_bits;
}

/* The exponent of the smallest normal number. */
static inline int half_min_exponent(int fraction_bits)
{
    return 2 - (1 << (14 - fraction_bits));
}

static inline double half_to_double(uint32_t bits, int fraction_bits)
{
    uint64_t magnitude = bits & (HALF_SIGN - 1), infinity = half_infinity(fraction_bits);
    int lowest = half_min_exponent(fraction_bits), is_subnormal = magnitude >> fraction_bits == 0;
    uint64_t wide =
        is_subnormal ? (uint64_t)(1023 + lowest - fraction_bits) << 52 /* the unit of `magnitude` */
                     : (magnitude << (52 - fraction_bits)) + ((uint64_t)(1022 + lowest) << 52);
    double value;
    memcpy(&value, &wide, sizeof value);
    if (is_subnormal)
        value *= (uint32_t)magnitude;
    else if (magnitude >= infinity)
        value = magnitude == infinity ? INFINITY : NAN;
    return bits & HALF_SIGN ? -value : value;
}

/* Rounds once, where going through float would round twice. A NaN keeps only its sign. */
static inline uint16_t half_from_double(double value, int fraction_bits, half_rounding rounding)
{
    const uint64_t leading_one = UINT64_C(1) << 52;
    uint32_t sign = signbit(value) ? HALF_SIGN : 0, infinity = half_infinity(fraction_bits);
    if (!isfinite(value))
        return (uint16_t)(sign | infinity | (isnan(value) ? 1U << (fraction_bits - 1) : 0));
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023, lowest = half_min_exponent(fraction_bits);
    uint64_t digits = (bits & (leading_one - 1)) | (exponent > -1023 ? leading_one : 0);
    int dropped = 52 - fraction_bits + (exponent < lowest ? lowest - exponent : 0);
    dropped = dropped < 60 ? dropped : 60;
    uint64_t below = (UINT64_C(1) << dropped) - 1;
    if (rounding == HALF_TO_NEAREST_EVEN)
        digits += below / 2 + (digits >> dropped & 1);
    else if (rounding == HALF_AWAY_FROM_ZERO)
        digits += below;
    /* The leading 1 lands in the exponent field, and so does a carry from rounding. */
    uint32_t magnitude = (uint32_t)(digits >> dropped);
    if (exponent > lowest)
        magnitude += (uint32_t)(exponent - lowest) << fraction_bits;
    if (magnitude >= infinity)
        magnitude = infinity - (rounding == HALF_TOWARD_ZERO);
    return (uint16_t)(sign | magnitude);
}

#endif
