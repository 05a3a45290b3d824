/* order.h: which accesses by the threads of a block are sure to come before which.
 *
 * Time goes up by one at each synchronisation, and never goes back, so a new block clears nothing.
 * Each thread has a vector clock: for every other, the time up to which it has seen its accesses.
 * A barrier of the whole block just raises `settled`, up to which all have seen everything. */
#ifndef CPU_CHECK_ORDER_H
#define CPU_CHECK_ORDER_H

#include "backend/cpu/abi.h"

#include <stdbool.h>

typedef struct {
    u64 now, settled;
    u64 crossed;   /* when anything last passed from one warp to another */
    u64 published; /* when a thread last published */
    u32 width;     /* the threads of the block, in whole warps */
    u64 *clocks;   /* one for each thread, each barrier, what is published, and a meeting */
    u64 *acquired; /* by thread: `published` as it was when the thread last looked */
} thread_order;

bool order_init(thread_order *, u32 warp_count);
void order_free(thread_order *);

/* Whether what `thread` did at `time` comes before what `observer` does now. */
bool order_precedes(const thread_order *, u32 thread, u64 time, u32 observer);

void order_settle(thread_order *);
void order_meet(thread_order *, u32 warp, u32 lanes);

/* For a barrier that may be for only part of the block. */
void order_arrive(thread_order *, u32 warp, u32 lanes, u32 barrier);
void order_depart(thread_order *, u32 warp, u32 lanes, u32 barrier);

/* Locks and flags. They are not told apart, which can hide a race but never invents one. */
void order_publish(thread_order *, u32 warp, u32 lanes);
void order_acquire(thread_order *, u32 thread);

#endif
