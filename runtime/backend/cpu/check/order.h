/* order.h: the happens-before order of the accesses that a block's threads make.
 *
 * Time goes up by one at each synchronisation. It never goes back, so nothing needs clearing for a
 * new block. Each thread has a vector clock, which holds for every other thread the time up to
 * which that thread's accesses are visible to it. A barrier of the whole block only raises
 * `settled`, the time up to which all accesses are visible to all. */
#ifndef CPU_CHECK_ORDER_H
#define CPU_CHECK_ORDER_H

#include "backend/cpu/abi.h"

#include <stdbool.h>

typedef struct {
    u64 now, settled;
    u64 crossed;   /* when one warp last synchronised with another */
    u64 published; /* when a thread last published */
    u32 width;     /* the threads of the block, in whole warps */
    u64 *clocks;   /* for each thread, each barrier, all that is published, and a meeting */
    u64 *acquired; /* by thread: `published` as it was when the thread last looked */
} thread_order;

bool order_init(thread_order *, u32 warp_count);
void order_free(thread_order *);

/* Whether what `thread` did at `time` comes before what `observer` does now. */
bool order_precedes(const thread_order *, u32 thread, u64 time, u32 observer);

/* A barrier of the whole block. */
void order_settle(thread_order *);
/* A synchronisation of some lanes of one warp. */
void order_meet(thread_order *, u32 warp, u32 lanes);

/* These two are for a barrier that may hold only part of the block. */
void order_arrive(thread_order *, u32 warp, u32 lanes, u32 barrier);
void order_depart(thread_order *, u32 warp, u32 lanes, u32 barrier);

/* These two are for locks and flags. All of them count as one, which can hide a race but never
 * invents one. */
void order_publish(thread_order *, u32 warp, u32 lanes);
void order_acquire(thread_order *, u32 thread);

#endif
