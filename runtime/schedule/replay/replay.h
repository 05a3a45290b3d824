/* replay.h: what the rest of the scheduler must ask about held tasks.
 * sched_submit(), sched_flush() and sched_is_looping() are in sched.h. */
#ifndef SCHEDULE_REPLAY_REPLAY_H
#define SCHEDULE_REPLAY_REPLAY_H

#include "schedule/sched.h"

/* Whether a held task must come before this access. */
bool replay_conflicts(const scheduler *, sched_access);

/* Whether any task is held for that device. */
bool replay_holds_on(const scheduler *, unsigned device);

/* See sched_widen(). */
byte_range replay_widen(const scheduler *, sched_access, byte_range within);

/* While suspended, no further task is held. */
void replay_suspend(scheduler *, bool is_suspended);

/* Drops the graphs that may hold the kernel. No task is held. */
void replay_forget_kernel(scheduler *, const sched_kernel *);

/* Call after a wait. */
void replay_note_progress(scheduler *);

/* Does the slow set-up that replay has asked for, if now is a good time. May unlock. */
pk_status replay_set_up(scheduler *);

/* Called without the lock, in this order, around the wait that closing makes. */
void replay_stop_alarm(scheduler *);
void replay_close(scheduler *);

#endif
