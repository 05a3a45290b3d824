/* streams.c: the cuda* functions for explicit streams and events.
 *
 * An event owns an array of one element. Recording it is a task on the stream that writes the
 * array, and waiting for it is one that reads it, so the scheduler supplies the order. On the CPU
 * the element is the time of the record; on a GPU an event of the driver keeps that. */
#include "array/launch.h"
#include "core/os/clock.h"
#include "library/state.h"
#include "schedule/user_stream.h"

#include <stdlib.h>

/* ---- Streams ---- */

pk_status streams_argument(library_context *libraries, pk_value value, sched_resource **order)
{
    user_stream *stream = user_stream_of(value);
    if (!stream)
        return error_set(PK_ERR_TYPE, "needs a stream, not a value of type %s", value_kind(value));
    *order = &stream->order;
    return user_stream_check(stream, libraries->sched);
}

pk_status streams_create(const library_request *call)
{
    return user_stream_new(call->libraries->sched, call->out);
}

pk_status streams_destroy(const library_request *call)
{
    sched_resource *unused = NULL;
    TRY(streams_argument(call->libraries, call->args[0], &unused));
    user_stream_of(call->args[0])->is_destroyed = true;
    return PK_OK;
}

static pk_status flush_output(void *data, void *stream)
{
    backend *device = data;
    (void)stream;
    if (device->ops->flush_output)
        device->ops->flush_output(device);
    return PK_OK;
}

pk_status streams_synchronize(const library_request *call)
{
    scheduler *s = call->libraries->sched;
    sched_resource *order = NULL;
    TRY(streams_argument(call->libraries, call->args[0], &order));
    TRY(sched_lock_if_open(s));
    pk_status status = sched_wait(s, (sched_access){order, {0, 1}, true});
    if (status == PK_OK)
        status = sched_raise_unseen(s);
    sched_unlock(s);
    return status == PK_OK ? sched_call_now(s, flush_output, s->backend) : status;
}

/* ---- The driver's events. They are reused, so releasing an event needs no driver call. ---- */

struct event_timer {
    event_timer *next, *next_spare;
    CUevent event;
};

/* Needs the lock. */
static pk_status take_timer(library_context *libraries, event_timer **out)
{
    const driver_api *api = libraries->driver;
    event_timer *timer = libraries->spare_timers;
    if (timer) {
        libraries->spare_timers = timer->next_spare;
        *out = timer;
        return PK_OK;
    }
    if (!(timer = calloc(1, sizeof *timer)))
        return error_no_memory();
    pk_status status = driver_check(api, api->event_create(&timer->event, 0), "create an event");
    if (status != PK_OK) {
        free(timer);
        return status;
    }
    timer->next = libraries->timers;
    libraries->timers = *out = timer;
    return PK_OK;
}

void events_close(library_context *libraries)
{
    while (libraries->timers) {
        event_timer *timer = libraries->timers;
        libraries->timers = timer->next;
        libraries->driver->event_destroy(timer->event);
        free(timer);
    }
}

/* ---- Events ---- */

typedef struct {
    pk_object base;
    library_context *libraries;
    pk_value mark;
    event_timer *timer; /* on a GPU, from the first record on; guarded by the context's lock */
    atomic_bool was_recorded, is_destroyed;
} event;

static void event_release(pk_object *object)
{
    event *self = (event *)object;
    library_context *libraries = self->libraries;
    if (self->timer && !sched_is_inherited(libraries->sched)) {
        sched_lock(libraries->sched);
        if (!libraries->sched->closed) {
            self->timer->next_spare = libraries->spare_timers;
            libraries->spare_timers = self->timer;
        }
        sched_unlock(libraries->sched);
    }
    pk_release(self->mark);
    free(self);
}

static const object_class event_class = {.name = "event", .destroy = event_release};

static pk_status event_argument(const library_context *libraries, pk_value value, event **out)
{
    event *self = *out = value_as(value, &event_class);
    if (!self)
        return error_set(PK_ERR_TYPE, "needs an event, not a value of type %s", value_kind(value));
    if (self->libraries != libraries)
        return error_set(PK_ERR_STATE, "the event belongs to another context");
    return self->is_destroyed ? error_set(PK_ERR_STATE, "the event was destroyed") : PK_OK;
}

pk_status events_create(const library_request *call)
{
    event *self = object_new_owned(&event_class, sizeof *self, call->libraries->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->libraries = call->libraries;
    *call->out = value_of(PK_OBJECT, self);
    int64_t one = 1;
    return value_keep_if(
        array_new(call->libraries->arrays, PK_TYPE_INT64, &one, 1, PK_ORDER_C, &self->mark),
        call->out);
}

pk_status events_destroy(const library_request *call)
{
    event *self = NULL;
    TRY(event_argument(call->libraries, call->args[0], &self));
    self->is_destroyed = true;
    return PK_OK;
}

typedef struct {
    uint64_t *mark;
    event *event; /* GPU only: on the CPU, it may be freed before the step runs */
} event_step;

static pk_status record_on_cpu(void *data, void *stream)
{
    (void)stream;
    *((event_step *)data)->mark = clock_now_ns();
    return PK_OK;
}

static pk_status record_on_gpu(void *data, void *stream)
{
    event *self = ((event_step *)data)->event;
    const driver_api *api = self->libraries->driver;
    if (!self->timer)
        TRY(take_timer(self->libraries, &self->timer));
    return driver_check(api, api->event_record(self->timer->event, stream), "record the event");
}

static pk_status do_nothing(void *data, void *stream)
{
    (void)data, (void)stream;
    return PK_OK;
}

static pk_status queue_step(event *self, pk_value stream, bool records)
{
    backend_body *record = self->libraries->driver ? record_on_gpu : record_on_cpu;
    event_step step = {.event = self};
    array_use use = {value_array(self->mark), records, (void *)&step.mark, .overwrites = records};
    backend_call call = {records ? record : do_nothing, &step, sizeof step};
    array_launch_request request = {
        .uses = &use, .use_count = 1, .stays_in_arguments = true, .call = &call};
    size_t culprit = 0;
    TRY(streams_argument(self->libraries, stream, &request.stream));
    return array_launch(self->libraries->arrays, &request, &culprit);
}

pk_status events_record(const library_request *call)
{
    event *self = NULL;
    TRY(event_argument(call->libraries, call->args[0], &self));
    TRY(queue_step(self, call->args[1], true));
    self->was_recorded = true;
    return PK_OK;
}

pk_status streams_wait_event(const library_request *call)
{
    event *self = NULL;
    TRY(event_argument(call->libraries, call->args[1], &self));
    return queue_step(self, call->args[0], false);
}

typedef struct {
    event *ends[2];
    float milliseconds;
} interval;

static pk_status measure_on_gpu(void *data, void *stream)
{
    interval *it = data;
    const driver_api *api = it->ends[0]->libraries->driver;
    CUevent start = it->ends[0]->timer->event, end = it->ends[1]->timer->event;
    (void)stream;
    if (!api->event_elapsed)
        return error_set(PK_ERR_UNSUPPORTED, "this driver cannot time events");
    return driver_check(api, api->event_elapsed(&it->milliseconds, start, end), "time the events");
}

pk_status events_elapsed(const library_request *call)
{
    interval it = {0};
    pk_value times[2];
    for (size_t i = 0; i < 2; i++) {
        TRY(event_argument(call->libraries, call->args[i], &it.ends[i]));
        if (!it.ends[i]->was_recorded)
            return error_set(PK_ERR_STATE, "the %s event was never recorded", i ? "end" : "start");
        TRY(pk_get(it.ends[i]->mark, 0, &times[i])); /* waits for the record */
    }
    if (call->libraries->driver)
        TRY(sched_call_now(call->libraries->sched, measure_on_gpu, &it));
    else
        it.milliseconds = (float)(times[1].as.i - times[0].as.i) / (float)MILLISECONDS;
    *call->out = pk_float(it.milliseconds);
    return PK_OK;
}
