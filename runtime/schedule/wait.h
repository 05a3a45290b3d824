/* wait.h: the wait that closing needs. The others are in sched.h. */
#ifndef SCHEDULE_WAIT_H
#define SCHEDULE_WAIT_H

#include "schedule/sched.h"

/* sched_wait_all(), for the one thread that has set `closed`. */
pk_status wait_all_to_close(scheduler *);

/* Frees the lock to ask the host about Ctrl-C. */
pk_status wait_check_interrupt(scheduler *);

#endif
