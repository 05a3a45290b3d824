/* warp.h: which lanes of a warp run next.
 *
 * Invariant: each live lane is running, or is in exactly one group. The ready
 * group at the lowest point goes first. The translator numbers points so that
 * paths join at a higher one, which is all that reconvergence takes. */
#ifndef CPU_DEVICE_WARP_H
#define CPU_DEVICE_WARP_H

#include "backend/cpu/abi.h"

#include <stdbool.h>

typedef struct {
    u32 point, lanes;
} warp_group;

typedef struct {
    cpu_warp view; /* first, since translated code hands this back */
    struct block_state *block;
    struct race_watch *races; /* NULL unless check=race */
    u32 live;
    u32 held;     /* waiting in a meeting or at a barrier */
    u32 meeting;  /* those in a meeting */
    u32 deferred; /* spinning, so the others go first */
    u32 polls;
    bool is_watching; /* in this turn, it went round a loop that may wait for another thread */
    u64 wake_ns;      /* 0 unless asleep */
    u32 at_barrier[BARRIER_COUNT];
    u32 group_count;
    warp_group groups[WARP_SIZE]; /* highest point first */
    uint8_t purpose[WARP_SIZE];   /* a cpu_meeting */
} warp_state;

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (u32 rest_##lane = (mask), lane;                                                           \
         rest_##lane && (lane = (u32)__builtin_ctz(rest_##lane), true);                            \
         rest_##lane &= rest_##lane - 1)

void warp_start(warp_state *, u32 point, u32 lanes);

/* Ends each meeting whose members have all arrived or exited. */
void warp_settle_meetings(warp_state *);

#endif
