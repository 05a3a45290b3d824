/* spares.h: freed blocks of one size, kept for reuse. The owner does any locking.
 *
 * A batch of array operations frees dozens of blocks at once. That overflows malloc's cache for
 * each thread, and its slow path would be a tenth of the cost of an operation. */
#ifndef CORE_SPARES_H
#define CORE_SPARES_H

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
enum { MAX_SPARES = 0 }; /* so that a use after free is seen */
#else
enum { MAX_SPARES = 128 };
#endif

typedef struct {
    void *first;
    int count;
} spares;

/* NULL if memory ran out. The block may also be passed to free(). */
static inline void *spares_take(spares *s, size_t size)
{
    void *block = s->first;
    if (!block)
        return malloc(size);
    s->first = *(void **)block;
    s->count--;
    return block;
}

static inline void spares_put(spares *s, void *block)
{
    if (s->count >= MAX_SPARES) {
        free(block);
        return;
    }
    *(void **)block = s->first;
    s->first = block;
    s->count++;
}

static inline void spares_free(spares *s)
{
    while (s->first)
        free(spares_take(s, 1));
}

#endif
