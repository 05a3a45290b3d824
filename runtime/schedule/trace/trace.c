/* trace.c: puts a stamp before and after each task, and passes what happens on to the recordings.
 *
 * Every running recording is offered every span, so one serial number finds a span in them all. */
#include "schedule/trace/trace.h"

#include "core/os/clock.h"
#include "schedule/devices/topology.h"
#include "schedule/replay/replay.h"
#include "schedule/trace/nvtx.h"
#include "schedule/trace/recording.h"
#include "schedule/trace/trace_files.h"

#include <stdlib.h>

enum { TASKS_BETWEEN_READINGS = 256 };

/* A GPU measures an interval with 24 bits of precision, so times are taken from a recent stamp. */
#define LONGEST_BASE ((int64_t)(50 * MILLISECONDS))

typedef struct timing {
    struct timing *next;
    backend_stamp *start, *end;
    uint64_t serial;
    unsigned clock;
} timing;

/* Only the stamps of one back end can be compared. */
typedef struct {
    timing *spare, *base;
    int64_t base_time;
} device_clock;

struct tracer {
    recording *recordings;
    bool has_nvtx;
    uint64_t serial; /* of the next span */
    timing *oldest, *newest;
    timing *open; /* set between trace_before_task() and trace_after_task() */
    uint64_t opened_at;
    device_clock clocks[MAX_DEVICES];
    unsigned unread;
};

/* ---- Stamps ---- */

static void destroy_timings(const scheduler *s, timing *t)
{
    for (timing *next; t; t = next) {
        backend *device = s->devices[t->clock];
        next = t->next;
        if (t->start)
            device->ops->stamp_destroy(device, t->start);
        if (t->end)
            device->ops->stamp_destroy(device, t->end);
        free(t);
    }
}

static timing *take_timing(const scheduler *s, unsigned clock)
{
    device_clock *self = &s->tracer->clocks[clock];
    backend *device = s->devices[clock];
    timing *t = self->spare;
    if (t) {
        self->spare = t->next;
        t->next = NULL;
        return t;
    }
    if (!(t = calloc(1, sizeof *t)))
        return NULL;
    t->clock = clock;
    if (device->ops->stamp_create(device, &t->start) == PK_OK &&
        device->ops->stamp_create(device, &t->end) == PK_OK)
        return t;
    destroy_timings(s, t);
    return NULL;
}

static void retire(device_clock *self, timing *t, int64_t since_base)
{
    t->next = NULL;
    if (!self->base || since_base > LONGEST_BASE) {
        timing *old = self->base;
        self->base = t;
        self->base_time += since_base;
        t = old;
    }
    if (t) {
        t->next = self->spare;
        self->spare = t;
    }
}

bool trace_read_times(scheduler *s)
{
    tracer *self = s->tracer;
    self->unread = 0;
    for (timing *t; (t = self->oldest);) {
        backend *device = s->devices[t->clock];
        device_clock *clock = &self->clocks[t->clock];
        int64_t duration = 0, since_base = 0;
        if (!device->ops->stamp_interval(device, t->start, t->end, &duration) ||
            (clock->base &&
             !device->ops->stamp_interval(device, clock->base->start, t->start, &since_base)))
            return false;
        for (recording *r = self->recordings; r; r = r->next)
            recording_set_time(r, t->serial, clock->base_time + since_base, duration);
        self->oldest = t->next;
        retire(clock, t, since_base);
    }
    return true;
}

/* ---- Tasks ---- */

static bool has_room(const tracer *self)
{
    const recording *r = self->recordings;
    while (r && r->is_full)
        r = r->next;
    return r != NULL;
}

void trace_before_task(scheduler *s, backend_queue *queue, const sched_task *task)
{
    tracer *self = s->tracer;
    backend *device = s->devices[task->device];
    if (self->has_nvtx)
        nvtx_push(task_name(task));
    if (task->operation == TASK_FENCE || !has_room(self))
        return;
    if (++self->unread >= TASKS_BETWEEN_READINGS)
        trace_read_times(s);
    self->open = take_timing(s, topology_owner(s, task->device));
    self->opened_at = clock_now_ns();
    if (self->open && device->ops->stamp_record(device, self->open->start, queue) != PK_OK) {
        destroy_timings(s, self->open);
        self->open = NULL;
    }
}

unsigned trace_after_task(scheduler *s, unsigned stream, backend_queue *queue,
                          const sched_task *task)
{
    tracer *self = s->tracer;
    timing *t = self->open;
    self->open = NULL;
    if (t && task && s->backend->ops->stamp_record(s->devices[t->clock], t->end, queue) == PK_OK) {
        t->serial = self->serial;
        *(self->oldest ? &self->newest->next : &self->oldest) = t;
        self->newest = t;
    } else {
        destroy_timings(s, t);
        t = NULL;
    }
    if (self->has_nvtx)
        nvtx_pop();
    if (!task || task->operation == TASK_FENCE)
        return 0;
    for (recording *r = self->recordings; r; r = r->next)
        recording_add_task(r, task, stream, self->opened_at);
    self->serial++;
    return t ? 2 : 0;
}

/* ---- The host ---- */

void trace_host_access(scheduler *s, const sched_subject *subject, byte_range range,
                       pk_access access)
{
    for (recording *r = s->tracer->recordings; r; r = r->next)
        recording_add_host_access(r, subject, range, access);
}

trace_interval trace_begin(scheduler *s, host_activity activity, const sched_subject *subject)
{
    if (!s->tracer)
        return (trace_interval){0};
    if (s->tracer->has_nvtx)
        nvtx_push(activity_name(activity));
    return (trace_interval){clock_now_ns(), activity, subject ? *subject : (sched_subject){0}};
}

static void add_interval(tracer *self, const trace_interval *interval, span model)
{
    for (recording *r = self->recordings; r; r = r->next)
        recording_add_interval(r, interval, model);
    self->serial++;
}

void trace_end(scheduler *s, const trace_interval *interval)
{
    if (!interval->began || !s->tracer)
        return;
    if (s->tracer->has_nvtx)
        nvtx_pop();
    add_interval(s->tracer, interval, (span){.lane = LANE_HOST, .activity = interval->activity});
}

void trace_direct_transfer(scheduler *s, const trace_interval *interval, bool upload, size_t bytes)
{
    if (interval->began && s->tracer)
        add_interval(s->tracer, interval,
                     (span){.lane = LANE_DIRECT,
                            .operation = upload ? TASK_UPLOAD : TASK_DOWNLOAD,
                            .cause = CAUSE_BULK_COPY,
                            .bytes = bytes});
}

void trace_name(scheduler *s, recording *only, const sched_subject *subject, const char *name)
{
    if (sched_is_inherited(s))
        return;
    sched_lock(s);
    if (only)
        recording_name(only, subject, name, true);
    for (recording *r = !only && s->tracer ? s->tracer->recordings : NULL; r; r = r->next)
        recording_name(r, subject, name, false);
    sched_unlock(s);
}

/* ---- Life ---- */

static pk_status ensure_tracer(scheduler *s)
{
    if (!s->tracer)
        s->tracer = calloc(1, sizeof(tracer));
    return s->tracer ? PK_OK : error_no_memory();
}

static void tidy_if_unwatched(scheduler *s)
{
    tracer *self = s->tracer;
    if (!self || self->recordings)
        return;
    replay_suspend(s, false);
    destroy_timings(s, self->oldest);
    for (unsigned i = 0; i < s->device_count; i++) {
        destroy_timings(s, self->clocks[i].spare);
        destroy_timings(s, self->clocks[i].base);
    }
    *self = (tracer){.has_nvtx = self->has_nvtx};
    if (!self->has_nvtx) {
        s->tracer = NULL;
        free(self);
    }
}

static void stop(scheduler *s, recording *r)
{
    if (r->stopped_at)
        return;
    r->stopped_at = clock_now_ns();
    recording **link = &s->tracer->recordings;
    while (*link != r)
        link = &(*link)->next;
    *link = r->next;
    tidy_if_unwatched(s);
}

static pk_status start(scheduler *s, recording **out)
{
    TRY(sched_run_pending(s));
    TRY(sched_flush(s));
    TRY(ensure_tracer(s));
    recording *r = *out = recording_new(s->backend->info.name, s->tracer->serial);
    if (!r) {
        tidy_if_unwatched(s);
        return error_no_memory();
    }
    r->has_several_devices = s->device_count > 1;
    r->has_one_clock = !s->backend->ops->open_another;
    r->next = s->tracer->recordings;
    s->tracer->recordings = r;
    replay_suspend(s, true);
    return PK_OK;
}

pk_status trace_start(scheduler *s, recording **out)
{
    TRY(sched_lock_if_open(s));
    pk_status status = start(s, out);
    sched_unlock(s);
    return status;
}

pk_status trace_catch_up(scheduler *s, recording *r, bool stops)
{
    if (sched_is_inherited(s))
        return sched_lock_if_open(s);
    sched_lock(s);
    bool waits = !r->stopped_at && !s->faulted && !s->closed;
    pk_status status = waits ? sched_run_pending(s) : PK_OK;
    if (waits && status == PK_OK)
        status = sched_drain(s);
    if (!r->stopped_at)
        trace_read_times(s);
    if (stops && status != PK_ERR_INTERRUPTED)
        stop(s, r);
    sched_unlock(s);
    return status;
}

void trace_discard(scheduler *s, recording *r)
{
    if (!r || sched_is_inherited(s))
        return;
    sched_lock(s);
    stop(s, r);
    sched_unlock(s);
    recording_free(r);
}

pk_status trace_open(scheduler *s)
{
    if (nvtx_attach()) {
        TRY(ensure_tracer(s));
        s->tracer->has_nvtx = true;
    }
    return trace_files_open(s);
}

pk_status trace_close(scheduler *s)
{
    sched_lock(s);
    if (s->tracer) {
        trace_read_times(s);
        s->tracer->has_nvtx = false;
        tidy_if_unwatched(s);
    }
    while (s->tracer)
        stop(s, s->tracer->recordings);
    sched_unlock(s);
    return trace_files_close(s);
}
