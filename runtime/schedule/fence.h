/* fence.h: orders tasks against other libraries' work on memory that is shared with them.
 * Every function needs the context's lock. */
#ifndef SCHEDULE_FENCE_H
#define SCHEDULE_FENCE_H

#include "core/range_tree.h"
#include "schedule/sched.h"

/* A *partner* is another library that may use these device addresses at any time, on this stream of
 * its own. The resources that contain them have `is_shared` set. */
typedef struct {
    range_node addresses; /* must be first */
    void *stream;
} sched_partner;

void fence_add_partner(scheduler *, sched_partner *, byte_range addresses, void *stream);
void fence_remove_partner(scheduler *, sched_partner *);

/* A partner on the default stream that is never removed. Call the second once no other is left. */
pk_status fence_add_lasting_partner(scheduler *, byte_range addresses);
void fence_free_lasting_partners(scheduler *);

/* Stands for other libraries' memory at addresses that are not known. */
#define FENCE_UNKNOWN_ADDRESSES ((byte_range){0, 1})

/* An access by address. A task needs one for foreign memory that no resource stands for. */
static inline sched_access fence_access(scheduler *s, byte_range addresses)
{
    return (sched_access){&s->shared_memory, addresses, true};
}

/* FENCE_FOLLOW makes later tasks on the bytes wait for what their partners have queued so far.
 * FENCE_LEAD makes the partners' later work wait for our tasks so far. */
pk_status fence_bytes(scheduler *, sched_access, backend_fence);

/* Whether the task uses a shared resource. If so, or if it names foreign streams, it must go
 * through fence_submit(). That gives PK_ERR_STATE if one of the streams is capturing a graph. */
bool fence_is_needed(const sched_task *);
pk_status fence_submit(scheduler *, const sched_task *);

/* On the CPU the partner is the host itself, which has no stream and so waits here. May unlock. */
pk_status fence_wait_on_host(scheduler *);

#endif
