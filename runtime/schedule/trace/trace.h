/* trace.h: tells recordings and NVIDIA's profilers what the scheduler does.
 *
 * While neither is on, `scheduler.tracer` is NULL, and testing that is the whole cost. Tracing
 * never makes the program fail: what cannot be recorded is counted as dropped. Every function needs
 * the context's lock, unless it says otherwise. */
#ifndef SCHEDULE_TRACE_TRACE_H
#define SCHEDULE_TRACE_TRACE_H

#include "schedule/sched.h"

typedef struct recording recording;

/* ---- Life. These take the lock themselves. ---- */

/* Starts what the options and the environment ask for. */
pk_status trace_open(scheduler *);

/* Call after the last wait. It stops every recording, and writes the files that the options
 * name. */
pk_status trace_close(scheduler *);

/* Several recordings may run at once, and replay is suspended while any does. */
pk_status trace_start(scheduler *, recording **out);

/* If the recording is running, waits for the queued work so that its times are known. */
pk_status trace_catch_up(scheduler *, recording *, bool stops);

/* Stops it if need be, without waiting, and frees it. */
void trace_discard(scheduler *, recording *);

/* See array_give_name(). */
void trace_name(scheduler *, recording *only, const sched_subject *, const char *name);

/* ---- Hooks, for when there is a tracer ---- */

/* Put these around the back end's call. Pass NULL to the second if that failed. It returns the
 * number of stamps that were queued with the task. */
void trace_before_task(scheduler *, backend_queue *, const sched_task *);
unsigned trace_after_task(scheduler *, unsigned stream, backend_queue *, const sched_task *);

void trace_host_access(scheduler *, const sched_subject *, byte_range, pk_access);

/* Gives the recordings the times of finished tasks. False if some have not finished. */
bool trace_read_times(scheduler *);

/* ---- Hooks that need no such test ---- */

typedef enum { HOST_AWAITS_ARRAY, HOST_AWAITS_ALL, HOST_AWAITS_BACKLOG, HOST_COPIES } host_activity;

/* All zeros if tracing was off. */
typedef struct {
    uint64_t began;
    host_activity activity;
    sched_subject subject;
} trace_interval;

/* Put these around an activity of the host, on one thread. The subject may be NULL. */
trace_interval trace_begin(scheduler *, host_activity, const sched_subject *);
void trace_end(scheduler *, const trace_interval *);

/* Records a transfer that was not a task, and lasted as long as the interval. */
void trace_direct_transfer(scheduler *, const trace_interval *, bool upload, size_t bytes);

#endif
