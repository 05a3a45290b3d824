/* refusal.h: handles a held launch that the driver refuses after its call has returned.
 *
 * Its outputs are spoiled, and so is what later tasks compute from them: see backend/spoil.h. Every
 * function needs the context's lock. */
#ifndef SCHEDULE_REFUSAL_H
#define SCHEDULE_REFUSAL_H

#include "schedule/sched.h"

/* Call when the back end has failed to queue the task. If the driver refused a held launch, this
 * spoils its outputs and returns PK_OK. Otherwise it returns the status. */
pk_status refusal_record(scheduler *, const sched_task *, pk_status);

/* Whether the scheduler must follow spoiled bytes from task to task. The CPU does so itself. */
static inline bool refusal_is_tracked(const scheduler *s)
{
    return !spoil_is_empty(&s->spoiled) && !s->backend->info.checks_accesses;
}

/* Call the rest only while refusal_is_tracked(). */

/* Whether the task touches spoiled bytes. If so, it must be queued by itself and not in a graph. */
bool refusal_affects(scheduler *, const sched_task *);

/* True if the task must not run, since it may read spoiled bytes. Its outputs are then spoiled. */
bool refusal_skips(scheduler *, const sched_task *);

/* Call once a task is queued. */
void refusal_note_task(scheduler *, const sched_task *);

#endif
