/* enqueue.h: hands a task straight to the back end. Other layers call sched_submit(). */
#ifndef SCHEDULE_ENQUEUE_H
#define SCHEDULE_ENQUEUE_H

#include "schedule/sched.h"

/* Queues the task after every submitted one that it conflicts with. After a
 * failure, nothing of it is queued. */
pk_status enqueue_task(scheduler *, const sched_task *);

#endif
