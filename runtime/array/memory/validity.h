/* validity.h: for each byte of a buffer, which copies hold its value. */
#ifndef ARRAY_MEMORY_VALIDITY_H
#define ARRAY_MEMORY_VALIDITY_H

#include "schedule/task.h"

/* VALID_ZERO says that the bytes were never written, so no copy need hold them. */
enum { VALID_HOST = 1, VALID_ZERO = 2, VALID_DEVICE_0 = 4, VALID_ANY = (4 << MAX_DEVICES) - 1 };

static inline unsigned valid_on(unsigned device)
{
    return (unsigned)VALID_DEVICE_0 << device;
}

/* A bit for each device, from device 0 on. */
static inline unsigned devices_of(unsigned valid)
{
    return valid / VALID_DEVICE_0;
}

/* `valid` must name at least one device. */
static inline unsigned first_device_of(unsigned valid)
{
    return (unsigned)__builtin_ctz(devices_of(valid));
}

enum { VALIDITY_INLINE_SPANS = 4 };

/* A span starts where the one before it ends. */
typedef struct {
    size_t end;
    unsigned valid;
} validity_span;

/* Must not be moved once it is initialised. */
typedef struct {
    validity_span *spans;
    size_t count, capacity;
    validity_span inline_spans[VALIDITY_INLINE_SPANS];
} validity;

/* All bytes start as VALID_ZERO. */
void validity_init(validity *, size_t size);
void validity_free(validity *);

/* The state at `offset`, and the whole stretch around it that shares that state. */
unsigned validity_at(const validity *, size_t offset, byte_range *stretch);

/* Finds the first stretch of *rest that has none of the bits in `wanted`, and
 * moves the start of *rest past it. */
bool validity_next_lacking(const validity *, byte_range *rest, unsigned wanted, byte_range *stretch,
                           unsigned *valid);

/* Whether every byte of `range` has one of the bits in `wanted`. */
bool validity_covers(const validity *, byte_range range, unsigned wanted);

/* Whether any byte of `range` has one of them. */
bool validity_touches(const validity *, byte_range range, unsigned wanted);

/* Makes room, so that this many updates cannot fail. */
pk_status validity_reserve(validity *, size_t updates);

/* Over `range`, the state becomes (state & keep) | add. */
void validity_update(validity *, byte_range range, unsigned keep, unsigned add);

#endif
