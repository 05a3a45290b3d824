/* fence.h: orders tasks against other libraries' work on memory that is shared with them.
 * Every function needs the scheduler's lock. */
#ifndef SCHEDULE_FENCE_H
#define SCHEDULE_FENCE_H

#include "core/range_tree.h"
#include "schedule/sched.h"

/* Another library may use these device addresses, at any time, on this stream of its own.
 * The resources that hold them have `is_shared` set. */
typedef struct {
    range_node addresses; /* first */
    void *stream;
} sched_partner;

void fence_add_partner(scheduler *, sched_partner *, byte_range addresses, void *stream);
void fence_remove_partner(scheduler *, sched_partner *);

/* Makes later tasks on the bytes follow what their partners have queued so far, or makes the
 * partners' later work follow the tasks so far. */
pk_status fence_bytes(scheduler *, sched_access, backend_fence);

/* The same for one stream, and the tasks that use a resource which is no memory. */
pk_status fence_stream(scheduler *, sched_resource *, void *stream, backend_fence);

/* Whether the task uses a shared resource, and so must go through fence_submit(). */
bool fence_is_needed(const sched_task *);
pk_status fence_submit(scheduler *, const sched_task *);

/* A partner with no stream is the host itself, which must wait instead. May unlock. */
pk_status fence_settle(scheduler *);

#endif
