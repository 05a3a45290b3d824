/* refusal.h: what becomes of a launch that the driver refuses after its call has returned.
 *
 * Its outputs are spoiled, and so is what later tasks compute from them: see backend/spoil.h.
 * Every function needs the scheduler's lock. */
#ifndef SCHEDULE_REFUSAL_H
#define SCHEDULE_REFUSAL_H

#include "schedule/sched.h"

/* The back end has just failed to queue the task. If that is a refusal, which would come again,
 * this spoils its outputs and gives PK_OK. Otherwise it passes the status on. */
pk_status refusal_record(scheduler *, const sched_task *, pk_status);

/* Whether the scheduler must follow spoiled bytes from task to task. The CPU does so itself. */
static inline bool refusal_is_tracked(const scheduler *s)
{
    return !spoil_is_empty(&s->spoiled) && !s->backend->info.checks_accesses;
}

/* The rest is for that case. */

/* Such a task must be submitted by itself, and not in a graph. */
bool refusal_affects(scheduler *, const sched_task *);

/* True if the task must not run, since it may read spoiled bytes. Its outputs are then spoiled. */
bool refusal_skips(scheduler *, const sched_task *);

/* Call once a task is queued. */
void refusal_note_task(scheduler *, const sched_task *);

#endif
