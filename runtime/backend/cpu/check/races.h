/* races.h: check=race. Finds races in a block's shared memory, and reads of what was never written.
 *
 * A kernel that is watched is translated with no short cut round cpu_admit or cpu_meet, and no
 * window is opened for a site that matters here. So other kernels pay nothing for it. */
#ifndef CPU_CHECK_RACES_H
#define CPU_CHECK_RACES_H

#include "backend/cpu/check/bounds.h"
#include "backend/cpu/check/order.h"

typedef struct race_watch race_watch;

/* NULL if there is no memory. */
race_watch *races_create(u32 warp_count, u64 shared_size);
void races_free(race_watch *);

/* How an instruction's access counts: see SITE_ATOMIC and the rest. */
unsigned races_traits(const opcode *);

/* The `size` bytes at `offset` start as zeros. */
void races_start_block(race_watch *, u64 offset, u64 size);
/* Some races show only once a store is made. Call it before threads end. */
void races_judge_last_store(race_watch *);

/* For telling it of barriers and meetings. */
thread_order *races_order(race_watch *);

/* Notes an access that is in bounds, just before it is made. False after a fault. */
bool races_admit(race_watch *, const cpu_warp *, u32 lane, const access_site *, u64 address);

#endif
