/* wait.h: the waits that only the scheduler needs. The others are in sched.h. */
#ifndef SCHEDULE_WAIT_H
#define SCHEDULE_WAIT_H

#include "schedule/sched.h"

/* sched_wait_all(), for the one thread that has set `closed`. */
pk_status wait_all_to_close(scheduler *);

/* Gives the submitted tasks a short while to end. May unlock. */
pk_status wait_briefly_for_all(scheduler *, uint64_t timeout_ns, bool *done);

/* Frees the lock to ask the host about Ctrl-C. */
pk_status wait_check_interrupt(scheduler *);

#endif
