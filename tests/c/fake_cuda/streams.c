/* streams.c: streams and events. Queued steps run inside later calls, on the caller's thread. */
#include "fake_cuda/state.h"
#include "support/random.h"

#include <stdlib.h>

/* A host that asks this often is waiting, and the work that it waits for then runs. */
enum { PATIENT_QUERIES = 3 };

#define MILLISECONDS_PER_STEP 0.001F

struct CUevent_st {
    handle base;
    bool is_timed;
    mark mark; /* has no stream until it is recorded */
    unsigned queries;
    uint64_t time;
};

static CUstream busy_streams;
static int64_t busy_count;
static uint64_t clock_steps;

/* ---- Running ---- */

static bool is_reached(mark m)
{
    return !m.stream || m.stream->run >= m.steps;
}

/* Runs the stream's first step, or else one that it is waiting for. */
static void advance(CUstream stream)
{
    while (!is_reached(stream->first->awaits))
        stream = stream->first->awaits.stream;
    step *first = stream->first;
    if (first->run && !sticky_fault)
        sticky_fault = first->run(first, stream->base.owner);
    stream->first = first->next;
    stream->run++;
    free(first);
    if (stream->first)
        return;
    CUstream *link = &busy_streams;
    while (*link != stream)
        link = &(*link)->older;
    *link = stream->older;
    busy_count--;
}

static void run_some(void)
{
    static random_source random;
    static bool is_seeded;
    if (!is_seeded)
        random = random_seeded(fake_cuda.machine.seed);
    is_seeded = true;
    while (busy_count && random_below(&random, 100) < fake_cuda.machine.eagerness) {
        CUstream stream = busy_streams;
        for (int64_t skipped = random_below(&random, busy_count); skipped; skipped--)
            stream = stream->older;
        advance(stream);
    }
}

static void run_until(mark m)
{
    for (run_some(); !is_reached(m); run_some())
        advance(m.stream);
}

void stream_push(CUstream stream, step model)
{
    if (stream == fake_cuda.capturing_stream || stream->captured)
        misuse(DRIVER_OK, "the work was captured, and did not run");
    run_some(); /* first, since a call that queues its work cannot also report that work's fault */
    step *added = must_allocate(sizeof *added);
    *added = model;
    if (!stream->first) {
        stream->older = busy_streams;
        busy_streams = stream;
        busy_count++;
    }
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->queued++;
}

void stream_finish(CUstream stream)
{
    run_until((mark){stream, stream->queued});
}

bool streams_use(span memory)
{
    for (CUstream stream = sticky_fault ? NULL : busy_streams; stream; stream = stream->older) {
        for (const step *s = stream->first; s; s = s->next) {
            for (size_t i = 0; i < STEP_USES; i++) {
                if (s->uses[i].size && spans_overlap(s->uses[i], memory))
                    return true;
            }
        }
    }
    return false;
}

/* ---- Streams ---- */

CUstream stream_find(CUstream stream)
{
    if ((uintptr_t)stream > DRIVER_STREAM_PER_THREAD)
        return handle_is(stream, STREAM) ? stream : NULL;
    CUcontext context = context_current();
    if (!context->legacy_stream) {
        context->legacy_stream = handle_new(STREAM, sizeof *stream);
        fake_cuda.alive--; /* It is the context's own. */
    }
    return context->legacy_stream;
}

CUresult cuStreamCreate(CUstream *out, unsigned flags)
{
    ENTER(CALL_WORK);
    REQUIRE(flags == DRIVER_STREAM_NON_BLOCKING, INVALID_VALUE,
            "the stream would wait for other libraries' work");
    *out = handle_new(STREAM, sizeof **out);
    return DRIVER_OK;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER(CALL_RELEASE);
    REQUIRE(handle_is(stream, STREAM), INVALID_HANDLE, "that is no stream");
    handle_destroy(stream);
    return sticky_fault;
}

/* It counts as a release, since giving a stream back begins with it. */
CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(CALL_RELEASE);
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    stream_finish(stream);
    return sticky_fault;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *out)
{
    ENTER(CALL_WORK);
    *out = stream && stream == fake_cuda.capturing_stream;
    return DRIVER_OK;
}

/* No stream is ever freed, so its address is unique. */
CUresult cuStreamGetId(CUstream stream, unsigned long long *out)
{
    ENTER(CALL_WORK);
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    *out = (uintptr_t)stream;
    return DRIVER_OK;
}

CUresult cuCtxSynchronize(void)
{
    ENTER(CALL_WORK);
    REQUIRE(!capture_is_running(), CAPTURE_UNSUPPORTED, "a stream is capturing");
    for (CUstream stream = busy_streams; stream;) {
        if (stream->base.owner == context_current()) {
            stream_finish(stream);
            stream = busy_streams;
        } else {
            stream = stream->older;
        }
    }
    return sticky_fault;
}

/* The event may be another context's. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER(CALL_WORK);
    REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(handle_is(event, EVENT), INVALID_HANDLE, "that is no event");
    stream_push(stream, (step){.awaits = event->mark});
    return DRIVER_OK;
}

/* ---- Events ---- */

CUresult cuEventCreate(CUevent *out, unsigned flags)
{
    ENTER(CALL_WORK);
    *out = handle_new(EVENT, sizeof **out);
    (*out)->is_timed = !(flags & DRIVER_EVENT_NO_TIMING);
    return DRIVER_OK;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    ENTER(CALL_RELEASE);
    REQUIRE(handle_is(event, EVENT), INVALID_HANDLE, "that is no event");
    handle_destroy(event);
    return sticky_fault;
}

static CUresult take_time(const step *s, CUcontext context)
{
    (void)context;
    ((CUevent)s->uses[0].start)->time = ++clock_steps;
    return DRIVER_OK;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER(CALL_WORK);
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(handle_is(event, EVENT), INVALID_HANDLE, "that is no event");
    REQUIRE(event->base.owner == stream->base.owner, INVALID_HANDLE,
            "the event and the stream are of different contexts");
    stream_push(stream, (step){.run = take_time, .uses = {{(char *)event}}});
    event->mark = (mark){stream, stream->queued};
    event->queries = 0;
    return DRIVER_OK;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER(CALL_WORK);
    REQUIRE(handle_is(event, EVENT), INVALID_HANDLE, "that is no event");
    run_until(++event->queries >= PATIENT_QUERIES ? event->mark : (mark){0});
    if (sticky_fault)
        return sticky_fault;
    return is_reached(event->mark) ? DRIVER_OK : DRIVER_NOT_READY;
}

CUresult cuEventElapsedTime_v2(float *out, CUevent from, CUevent to)
{
    ENTER(CALL_WORK);
    REQUIRE(handle_is(from, EVENT) && handle_is(to, EVENT), INVALID_HANDLE, "that is no event");
    REQUIRE(from->is_timed && to->is_timed, INVALID_HANDLE, "an event keeps no time");
    REQUIRE(from->base.owner == to->base.owner, INVALID_HANDLE,
            "the events are of different contexts");
    if (!from->mark.stream || !to->mark.stream)
        return INVALID_HANDLE;
    if (!is_reached(from->mark) || !is_reached(to->mark))
        return DRIVER_NOT_READY;
    *out = (float)(int64_t)(to->time - from->time) * MILLISECONDS_PER_STEP;
    return DRIVER_OK;
}
