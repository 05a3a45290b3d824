/* warp.h: chooses which lanes of a warp run next.
 *
 * Invariant: each live lane is either running, or parked in exactly one group. The ready group at
 * the lowest point runs first. The translator numbers points so that paths join at a higher point,
 * and that alone makes lanes reconverge. */
#ifndef CPU_DEVICE_WARP_H
#define CPU_DEVICE_WARP_H

#include "backend/cpu/abi.h"

#include <stdbool.h>

typedef struct {
    u32 point, lanes;
} warp_group;

typedef struct {
    cpu_warp view; /* first, because helpers cast a cpu_warp to this */
    struct block_state *block;
    struct race_watch *races; /* NULL unless check=race */
    u32 live;
    u32 held;     /* lanes that wait in a meeting or at a barrier */
    u32 meeting;  /* lanes that wait in a meeting */
    u32 deferred; /* spinning lanes, which let the others run first */
    u32 polls;
    u32 at_cluster_barrier; /* lanes that have arrived in its current phase */
    bool is_polling;        /* in this turn, it ran a loop that may wait for another thread */
    u64 wake_ns;            /* 0 unless asleep */
    u32 at_barrier[BARRIER_COUNT];
    u32 group_count;
    warp_group groups[WARP_SIZE]; /* highest point first */
    uint8_t purpose[WARP_SIZE];   /* each lane's cpu_meeting */
} warp_state;

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (u32 rest_##lane = (mask), lane;                                                           \
         rest_##lane && (lane = (u32)__builtin_ctz(rest_##lane), true);                            \
         rest_##lane &= rest_##lane - 1)

void warp_start(warp_state *, u32 point, u32 lanes);

/* Ends each meeting whose members have all arrived or exited. */
void warp_settle_meetings(warp_state *);

#endif
