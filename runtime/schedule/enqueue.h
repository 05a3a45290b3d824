/* enqueue.h: hands a task to the back end, with no thought of replay. */
#ifndef SCHEDULE_ENQUEUE_H
#define SCHEDULE_ENQUEUE_H

#include "schedule/sched.h"

/* Queues the task after every submitted one that it conflicts with. After a
 * failure, nothing of it is queued. */
pk_status enqueue_task(scheduler *, const sched_task *);

/* Whether the task would wait for a large transfer. */
bool enqueue_awaits_bulk(scheduler *, const sched_task *);

#endif
