/* user_stream.h: what cudaStreamCreate() returns.
 *
 * It is not a queue on the device, but a resource that each of its tasks writes. So those tasks
 * keep their order, and are still tracked, placed and replayed like any others. */
#ifndef SCHEDULE_USER_STREAM_H
#define SCHEDULE_USER_STREAM_H

#include "schedule/sched.h"

typedef struct {
    pk_object base;
    scheduler *sched;
    sched_resource order;
    atomic_bool is_destroyed;
} user_stream;

/* These are called without the lock. */
pk_status user_stream_new(scheduler *, pk_value *out);

/* NULL for any other value. */
user_stream *user_stream_of(pk_value);

/* Fails if it was destroyed, or belongs to another scheduler. */
pk_status user_stream_check(const user_stream *, const scheduler *);

#endif
