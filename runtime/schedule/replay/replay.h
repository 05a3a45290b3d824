/* replay.h: holds tasks back, to submit a run that repeats as one graph.
 * Every function needs the context's lock, unless it says otherwise. */
#ifndef SCHEDULE_REPLAY_REPLAY_H
#define SCHEDULE_REPLAY_REPLAY_H

#include "schedule/sched.h"

/* Whether the task could be part of a graph. If so, pass it to replay_submit(), which holds it or
 * queues it. */
bool replay_accepts(scheduler *, const sched_task *);
pk_status replay_submit(scheduler *, const sched_task *);

/* Queues the held tasks, and ends the current run. `scheduler.replay` must be set. */
pk_status replay_flush(scheduler *);

/* Whether a held task must come before this access. */
bool replay_conflicts(const scheduler *, sched_access);

/* Whether any task is held for that device. */
bool replay_holds_on(const scheduler *, unsigned device);

/* See sched_widen(). */
byte_range replay_widen(const scheduler *, sched_access, byte_range within);

/* While replay is suspended, no further task is held. */
void replay_suspend(scheduler *, bool is_suspended);

/* Drops the graphs that may contain the kernel. No task may be held. */
void replay_forget_kernel(scheduler *, const sched_kernel *);

/* Drops a resource from the held tasks, after a fault has made sure that they will never run. */
void replay_forget_resource(scheduler *, sched_resource *);

/* Call after a wait, so that replay can see which tasks were short. */
void replay_note_progress(scheduler *);

/* Loads the kernels that stand for copies in a graph, once a loop needs them. */
step_status replay_set_up(scheduler *);

/* Closing calls the first before it waits for the device, and the second after. Both take the lock
 * themselves. */
void replay_stop_alarm(scheduler *);
void replay_close(scheduler *);

#endif
