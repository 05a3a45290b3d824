/* geometry.h: the arithmetic with which this folder lays out its launches. */
#ifndef OPS_NN_GEOMETRY_H
#define OPS_NN_GEOMETRY_H

#include "array/view.h"

static inline int64_t divide_up(int64_t count, int64_t size)
{
    return (count + size - 1) / size;
}

/* Below 2^31, a number divided by `value` is its product with `multiplier`, shifted right. */
typedef struct {
    uint32_t value, multiplier, shift;
} divisor;

static inline divisor divisor_of(uint32_t value)
{
    uint32_t shift = 31 + (value > 1 ? 32 - (uint32_t)__builtin_clz(value - 1) : 0);
    return (divisor){value, (uint32_t)divide_up(INT64_C(1) << shift, value), shift};
}

/* Whether one stride steps through the first `count` of the `rank` dimensions of `shape`, to which
 * the array is broadcast. */
static inline bool find_stride(const array *a, const int64_t *shape, size_t rank, size_t count,
                               int64_t *stride)
{
    int64_t steps = 1;
    *stride = 0;
    for (size_t d = count; d--; steps *= shape[d]) {
        if (steps == 1)
            *stride = view_stride(a, rank - d);
        else if (shape[d] > 1 && view_stride(a, rank - d) != *stride * steps)
            return false;
    }
    return true;
}

#endif
