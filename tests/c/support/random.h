/* random.h: seeded numbers that are the same on every machine. */
#ifndef SUPPORT_RANDOM_H
#define SUPPORT_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

typedef struct {
    unsigned short state[3];
} random_source;

static inline random_source random_seeded(uint32_t seed)
{
    uint32_t spread = seed * 2654435761U; /* so that neighbouring seeds start apart */
    return (random_source){{0x330e, (unsigned short)spread, (unsigned short)(spread >> 16)}};
}

/* From 0 up to, but not including, `bound`. */
static inline int64_t random_below(random_source *source, int64_t bound)
{
    return (int64_t)(erand48(source->state) * (double)bound);
}

#endif
