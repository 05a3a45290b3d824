/* refusal.h: what becomes of a task that the device refuses after its call has returned.
 *
 * Its outputs are spoiled, and so is what later tasks compute from them: see backend/spoil.h.
 * Every function needs the scheduler's lock. */
#ifndef SCHEDULE_REFUSAL_H
#define SCHEDULE_REFUSAL_H

#include "schedule/sched.h"

/* Spoils the outputs of a task that has just failed to be submitted. */
void refusal_record(scheduler *, const sched_task *);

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
