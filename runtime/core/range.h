/* range.h: ranges of bytes, by offset or by address. */
#ifndef CORE_RANGE_H
#define CORE_RANGE_H

#include <stdbool.h>
#include <stddef.h>

/* The bytes from `begin` up to, but not including, `end`. */
typedef struct {
    size_t begin, end;
} byte_range;

static inline byte_range range_at(size_t begin, size_t size)
{
    return (byte_range){begin, begin + size};
}

static inline bool range_overlaps(byte_range a, byte_range b)
{
    return a.begin < b.end && b.begin < a.end;
}

static inline bool range_covers(byte_range outer, byte_range inner)
{
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

static inline size_t range_size(byte_range range)
{
    return range.end - range.begin;
}

static inline byte_range range_intersect(byte_range a, byte_range b)
{
    return (byte_range){a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
}

static inline byte_range range_hull(byte_range a, byte_range b)
{
    return (byte_range){a.begin < b.begin ? a.begin : b.begin, a.end > b.end ? a.end : b.end};
}

/* Shrinks `within` so that it excludes `obstacle` and still contains `core`. */
static inline byte_range range_stop_short(byte_range within, byte_range core, byte_range obstacle)
{
    if (obstacle.end <= core.begin)
        within.begin = obstacle.end;
    else
        within.end = obstacle.begin;
    return within;
}

#endif
