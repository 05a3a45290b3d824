/* races.h: check=race. Finds races in a block's shared memory, and reads of what was never written.
 *
 * A watched kernel is translated with no fast path around cpu_admit or cpu_meet, and its shared and
 * atomic accesses get no window. So other kernels pay nothing for this check. */
#ifndef CPU_CHECK_RACES_H
#define CPU_CHECK_RACES_H

#include "backend/cpu/check/bounds.h"
#include "backend/cpu/check/order.h"

typedef struct race_watch race_watch;

/* NULL if there is no memory. */
race_watch *races_create(u32 warp_count, u64 shared_size);
void races_free(race_watch *);

/* The SITE_ bits of an instruction's access. */
unsigned races_traits(const opcode *);

/* Starts a block, in which the `size` bytes at `offset` count as written. */
void races_start_block(race_watch *, u64 offset, u64 size);
/* Whether a store races can depend on the value that it wrote. Call this before threads end, to
 * judge the last one. */
void races_judge_last_store(race_watch *);

/* The caller reports barriers and meetings to this. */
thread_order *races_order(race_watch *);

/* Notes an access that is in bounds, just before it is made. False after a fault. */
bool races_admit(race_watch *, const cpu_warp *, u32 lane, const access_site *, u64 address);

#endif
