/* replay.c: holds back runs of tasks that have come before, to submit each as one graph.
 *
 * Invariant: held tasks are the latest in program order, and all else that reaches the
 * device, or waits for it, flushes them first. A batch with no fitting graph goes out task
 * by task. If that fails, the rest stays held, and the next flush tries again. */
#include "schedule/replay.h"

#include "core/clock.h"
#include "schedule/alarm.h"
#include "schedule/graph_cache.h"
#include "schedule/submit.h"
#include "schedule/wait.h"

#include <stdlib.h>
#include <string.h>

/* With the alarm's lateness and the submission, a held task starts within 1 ms. */
#define LONGEST_HOLD (500 * MICROSECONDS)
#define SET_UP_PATIENCE (100 * MICROSECONDS)
#define SET_UP_INTERVAL (10 * MILLISECONDS)

enum {
    MOST_TIMEOUTS = 8,
    FILL_DEMAND = 64 /* tasks that must have gone without the fill kernels before they load */
};

typedef enum { FILLS_UNUSED, FILLS_WANTED, FILLS_LOADING, FILLS_READY, FILLS_FAILED } fill_state;

struct replay {
    pattern pattern;
    batch held;
    size_t sent; /* held tasks that went out before a submission failed */
    graph_cache graphs;
    alarm_clock *alarm;
    /* A host that pauses in mid-run is only delayed by holding. */
    unsigned timeouts, runs_to_skip;
    fill_state fills;
    size_t fill_demand;
    uint64_t next_set_up;
};

/* ---- Flushing ---- */

static bool has_fills_for(const scheduler *s, replay *r)
{
    if (!r->held.has_fills || !s->backend->ops->prepare_fills)
        return true;
    if (r->fills == FILLS_UNUSED && (r->fill_demand += r->held.count) >= FILL_DEMAND)
        r->fills = FILLS_WANTED;
    return r->fills == FILLS_READY;
}

static bool send_as_graph(scheduler *s, replay *r)
{
    batch *b = &r->held;
    if (b->count < RUN_SHORTEST || r->sent || !has_fills_for(s, r))
        return false;
    sched_task task = {.operation = TASK_GRAPH,
                       .accesses = b->summary,
                       .access_count = batch_summarise(b),
                       .members = b->kernels,
                       .member_count = b->count};
    /* Apart, the tasks whose inputs have arrived can run while the rest is copied. */
    if (submit_awaits_bulk(s, &task))
        return false;
    cached_graph *graph = graph_cache_prepare(&r->graphs, s->backend, b);
    if (!graph)
        return false;
    graph_cache_describe(graph, &task);
    bool succeeded = submit_now(s, &task) == PK_OK;
    graph_cache_note_run(&r->graphs, s->backend, graph, succeeded);
    return succeeded;
}

static pk_status send_one_by_one(scheduler *s, replay *r)
{
    for (; r->sent < r->held.count; r->sent++) {
        sched_task task = batch_task(&r->held, r->sent);
        pk_status status = sched_note_status(s, submit_now(s, &task));
        if (status == PK_ERR_FAULT)
            return status;
        if (status != PK_OK)
            return error_prefix(status, "an earlier %s%s could not be queued yet: ",
                                task.kernel ? "launch of " : "write",
                                task.kernel ? task.kernel->name : "");
    }
    return PK_OK;
}

static pk_status flush(scheduler *s, replay *r)
{
    if (!r->held.count)
        return PK_OK;
    if (r->alarm)
        alarm_clear(r->alarm);
    pk_status status = sched_check_fault(s);
    if (status == PK_OK) {
        error_pause(); /* A graph that fails is no failure of the caller's. */
        bool replayed = send_as_graph(s, r);
        error_resume();
        if (replayed)
            r->timeouts = 0;
        else
            status = send_one_by_one(s, r);
    }
    if (status == PK_OK || status == PK_ERR_FAULT) {
        batch_clear(&r->held);
        r->sent = 0;
    }
    return status;
}

pk_status sched_flush(scheduler *s)
{
    if (!s->replay)
        return PK_OK;
    pattern_break(&s->replay->pattern);
    return flush(s, s->replay);
}

void sched_forget(scheduler *s, sched_resource *resource)
{
    error_pause();
    if (resource->held && sched_flush(s) != PK_OK && resource->held) {
        /* The tasks cannot wait for another try, so what they would write is lost. */
        s->faulted = true;
        s->fault = strdup("a launch that had been accepted could not be queued");
        sched_flush(s);
    }
    error_resume();
    sched_resource_free(resource);
}

static void flush_when_overdue(void *data)
{
    scheduler *s = data;
    sched_enter_to_release(s);
    replay *r = s->replay;
    if (r->alarm && alarm_is_due(r->alarm)) {
        unsigned timeouts = r->timeouts;
        sched_flush(s); /* The host's next call meets a failure again, and reports it. */
        r->runs_to_skip = (1U << timeouts) - 1;
        r->timeouts = timeouts + (timeouts < MOST_TIMEOUTS);
    }
    sched_leave(s);
}

/* ---- Holding ---- */

static bool may_begin_holding(scheduler *s, replay *r)
{
    if (r->runs_to_skip) {
        r->runs_to_skip--;
        return false;
    }
    if (!r->alarm && !s->closed)
        r->alarm = alarm_open(LONGEST_HOLD, flush_when_overdue, s);
    return r->alarm != NULL;
}

static pk_status hold_or_submit(scheduler *s, replay *r, const sched_task *task)
{
    /* The alarm is cleared by a flush, so tasks that are held without it have failed one. */
    if (r->held.count && !(r->alarm && alarm_is_set(r->alarm)))
        TRY(sched_flush(s));
    bool begins_run = r->pattern.length == 0, is_holding = r->held.count > 0;
    bool goes_on = pattern_add(&r->pattern, task);
    bool exclusive =
        task->operation == TASK_LAUNCH && s->options->dependency_policy == DEPENDENCY_NO_CONST;
    bool holds = is_holding || (begins_run && goes_on && may_begin_holding(s, r));
    if (!holds || !batch_add(&r->held, task, exclusive)) {
        TRY(flush(s, r));
        return sched_note_status(s, submit_now(s, task));
    }
    if (!is_holding)
        alarm_set(r->alarm);
    /* The task is accepted: any failure but a fault leaves it held, for the next call. */
    return !goes_on && flush(s, r) == PK_ERR_FAULT ? PK_ERR_FAULT : PK_OK;
}

static bool replays(const scheduler *s)
{
    return s->options->replay == REPLAY_ON && s->options->execution == EXECUTION_ASYNC;
}

static void count_task(sched_counters *counters, const sched_task *task)
{
    if (task->operation == TASK_LAUNCH)
        counters->launches++;
    else if (task->operation == TASK_DOWNLOAD)
        counters->bytes_downloaded += task->size;
    else if (task->operation == TASK_UPLOAD || task->operation == TASK_WRITE)
        counters->bytes_uploaded += task->size;
}

pk_status sched_submit(scheduler *s, const sched_task *task)
{
    TRY(sched_check_fault(s));
    if (replays(s) && batch_accepts(task) &&
        (s->replay || (s->replay = calloc(1, sizeof *s->replay)))) {
        TRY(hold_or_submit(s, s->replay, task));
    } else {
        TRY(sched_flush(s));
        TRY(sched_note_status(s, submit_now(s, task)));
    }
    count_task(&s->counters, task);
    return PK_OK;
}

/* ---- Questions ---- */

bool replay_conflicts(const scheduler *s, sched_access access)
{
    return access.resource->held && batch_conflicts(&s->replay->held, access);
}

byte_range replay_widen(const scheduler *s, sched_access access, byte_range within)
{
    if (!access.resource->held)
        return within;
    const batch *b = &s->replay->held;
    return batch_conflicts(b, access) ? access.range : batch_widen(b, access, within);
}

/* ---- Life ---- */

/* Loading the fill kernels waits for all that is running, so it needs an idle device.
 * One that replay would help is idle as soon as the host lets up. */
pk_status replay_set_up(scheduler *s)
{
    replay *r = s->replay;
    if (!r || r->fills != FILLS_WANTED || r->held.count || clock_now_ns() < r->next_set_up)
        return PK_OK;
    r->fills = FILLS_LOADING;
    bool is_idle = false;
    pk_status status = wait_briefly_for_all(s, SET_UP_PATIENCE, &is_idle);
    if (status != PK_OK || !is_idle) {
        r->fills = FILLS_WANTED;
        r->next_set_up = clock_now_ns() + SET_UP_INTERVAL;
        return status;
    }
    void *token = sched_step_out(s);
    error_pause();
    status = s->backend->ops->prepare_fills(s->backend);
    error_resume();
    sched_step_in(s, token);
    r->fills = status == PK_OK ? FILLS_READY : FILLS_FAILED;
    return sched_check_open(s);
}

void replay_stop_alarm(scheduler *s)
{
    alarm_clock *alarm = NULL;
    sched_enter_to_release(s);
    if (s->replay) {
        alarm = s->replay->alarm;
        s->replay->alarm = NULL;
        if (alarm)
            alarm_clear(alarm);
    }
    sched_leave(s);
    alarm_close(alarm);
}

void replay_close(scheduler *s)
{
    sched_enter_to_release(s);
    replay *r = s->replay;
    s->replay = NULL;
    if (r)
        batch_clear(&r->held);
    sched_leave(s);
    if (r)
        graph_cache_close(&r->graphs, s->backend);
    free(r);
}
