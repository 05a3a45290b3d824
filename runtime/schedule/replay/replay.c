/* replay.c: holds back runs of tasks that have come before, to submit each as one graph.
 *
 * Invariant: the held tasks are the latest in program order. Everything else that reaches the
 * device, or waits for it, flushes them first.
 *
 * A batch with no graph is queued task by task. If the driver then refuses a launch, its outputs
 * are spoiled: see refusal.h. After any other failure the rest stays held, and the next flush tries
 * again. After a fault it stays held for good, so that what it would have written is never read. */
#include "schedule/replay/replay.h"

#include "schedule/enqueue.h"
#include "schedule/fence.h"
#include "schedule/refusal.h"
#include "schedule/replay/alarm.h"
#include "schedule/replay/call_cache.h"
#include "schedule/replay/chain.h"
#include "schedule/replay/graph_cache.h"
#include "schedule/replay/timed_batch.h"
#include "schedule/wait.h"

#include <stdlib.h>

/* This leaves time for a late alarm and the submission, so a held task starts within 1 ms. */
#define LONGEST_HOLD (500 * MICROSECONDS)
/* About what replay saves for each task, and a delay that is too short to matter. */
#define TASK_GAIN (4 * MICROSECONDS)
#define HARMLESS_DELAY (20 * MICROSECONDS)
#define QUICK_HOLD (LONGEST_HOLD / 5)
#define SET_UP_WAIT (100 * MICROSECONDS)
#define SET_UP_INTERVAL (10 * MILLISECONDS)

enum {
    BACKOFFS = 256,
    FREE_DELAYS = 4, /* a run needs a few rounds to get its graph */
    MOST_DELAYS = FREE_DELAYS + 8,
    /* Runs are cut shorter after this many in a row were overdue, each with at least so many tasks.
     * They are cut longer again after this many in a row were filled quickly. */
    OVERDUE_RUNS = 2,
    OVERDUE_TASKS = 8,
    QUICK_RUNS = 64,
    FILL_DEMAND = 64 /* this many tasks must have missed the fill kernels before they are loaded */
};

typedef enum { FILLS_UNUSED, FILLS_WANTED, FILLS_LOADING, FILLS_READY, FILLS_FAILED } fill_state;

/* Holding only delays a host that works or sleeps between launches. After several such delays, runs
 * that begin with the same task are not held, for twice as many rounds each time. */
typedef struct {
    uint8_t delays, runs_to_skip;
} hold_backoff;

struct replay {
    pattern pattern;
    batch held;
    size_t sent; /* held tasks that went out before a submission failed */
    graph_cache graphs[MAX_DEVICES];
    chain chains[MAX_DEVICES];
    call_cache calls; /* of device 0, the only one that runs libraries */
    timed_batch timed_batch;
    unsigned timed_device;
    alarm_clock *alarm;
    hold_backoff backoffs[BACKOFFS], *backoff; /* the second points to that of the held run */
    size_t streak; /* tasks flushed since a run last ended other than by a cut */
    unsigned overdue_runs, quick_runs;
    fill_state fills;
    size_t fill_demand;
    uint64_t next_set_up;
};

/* ---- Flushing ---- */

static bool has_fills_for(const scheduler *s, replay *r)
{
    if (!s->backend->ops->prepare_fills)
        r->fills = FILLS_READY;
    if (!r->held.has_fills)
        return true;
    if (r->fills == FILLS_UNUSED && (r->fill_demand += r->held.count) >= FILL_DEMAND)
        r->fills = FILLS_WANTED;
    return r->fills == FILLS_READY;
}

/* If the batch goes as a graph, *duration is how long that is known to take. */
static bool send_as_graph(scheduler *s, replay *r, uint64_t *duration)
{
    batch *b = &r->held;
    graph_cache *graphs = &r->graphs[b->device];
    sched_task task = {.operation = TASK_GRAPH,
                       .device = b->device,
                       .accesses = b->summary,
                       .access_count = batch_summarise(b),
                       .members = b->kernels,
                       .member_count = b->count};
    cached_graph *graph = graph_cache_prepare(graphs, s->devices[b->device], b);
    if (!graph)
        return false;
    graph_cache_describe(graph, &task);
    bool succeeded = enqueue_task(s, &task) == PK_OK;
    if (succeeded)
        *duration = graph_cache_duration(graph);
    graph_cache_note_run(graphs, s->devices[b->device], graph, succeeded);
    return succeeded;
}

static pk_status send_in_order(scheduler *s, replay *r, bool may_chain)
{
    for (; r->sent < r->held.count; r->sent++) {
        if (may_chain &&
            (may_chain = chain_send(&r->chains[r->held.device], s, &r->held, r->sent))) {
            r->sent += CHAIN_LENGTH - 1;
            continue;
        }
        sched_task task = batch_task(&r->held, r->sent);
        const sched_kernel *kernel = r->held.kernels[r->sent];
        pk_status status = sched_note_status(s, enqueue_task(s, &task));
        if (status == PK_ERR_FAULT)
            return status;
        if (status != PK_OK)
            return error_prefix(status, "an earlier %s%s could not be queued yet: ",
                                kernel ? "launch of " : "copy", kernel ? kernel->name : "");
    }
    return PK_OK;
}

static void check_timed_batch(scheduler *s, replay *r, bool poll)
{
    if (timed_batch_was_short(&r->timed_batch, s, poll))
        graph_cache_add_candidate(&r->graphs[r->timed_device], r->timed_batch.key);
}

static pk_status send(scheduler *s, replay *r, uint64_t *duration)
{
    TRY(sched_check_fault(s));
    if (r->held.count < RUN_SHORTEST || r->sent || !has_fills_for(s, r))
        return send_in_order(s, r, false);
    error_pause(); /* If the graph fails, the tasks go one by one, so the caller need not know. */
    check_timed_batch(s, r, true);
    bool is_sent = send_as_graph(s, r, duration);
    error_resume();
    if (is_sent)
        return PK_OK;
    bool is_timed = timed_batch_begin(&r->timed_batch, s, &r->held);
    pk_status status = send_in_order(s, r, r->pattern.is_burst);
    if (is_timed) {
        timed_batch_end(&r->timed_batch, s);
        r->timed_device = r->held.device;
    }
    return status;
}

/* `lost` is how long the device could have worked beside the host, had nothing been held. */
static void note_holding_cost(replay *r, uint64_t lost)
{
    hold_backoff *h = r->backoff;
    if (lost <= r->streak * TASK_GAIN + HARMLESS_DELAY) {
        h->delays = 0;
        return;
    }
    if (h->delays > FREE_DELAYS)
        h->runs_to_skip = (uint8_t)((1U << (h->delays - FREE_DELAYS)) - 1);
    h->delays += h->delays < MOST_DELAYS;
}

typedef enum { RUN_ENDED, RUN_WAS_CUT, RUN_TIMED_OUT } flush_cause;

/* A host that needs several microseconds for each task cannot fill a long run in time, though it
 * still gains from a short one. */
static void note_pace(replay *r, flush_cause cause, uint64_t held_for)
{
    if (cause == RUN_ENDED)
        return;
    r->overdue_runs =
        cause == RUN_TIMED_OUT && r->held.count >= OVERDUE_TASKS ? r->overdue_runs + 1 : 0;
    r->quick_runs = held_for < QUICK_HOLD ? r->quick_runs + 1 : 0;
    if (r->overdue_runs && r->overdue_runs % OVERDUE_RUNS == 0)
        pattern_shorten(&r->pattern, r->held.count);
    if (r->quick_runs && r->quick_runs % QUICK_RUNS == 0)
        pattern_lengthen(&r->pattern);
}

static pk_status flush(scheduler *s, replay *r, flush_cause cause)
{
    if (!r->held.count)
        return PK_OK;
    uint64_t delay = 0, duration = UINT64_MAX;
    if (r->alarm && alarm_is_set(r->alarm)) {
        delay = alarm_time_since_set(r->alarm);
        alarm_clear(r->alarm);
        note_pace(r, cause, delay);
    }
    r->streak += r->held.count;
    pk_status status = send(s, r, &duration);
    /* Cutting a long loop delays nothing: the device is still busy with the last run. */
    if (cause == RUN_WAS_CUT && r->streak >= RUN_TARGET)
        note_holding_cost(r, 0);
    if (cause == RUN_TIMED_OUT)
        note_holding_cost(r, UINT64_MAX);
    else if (cause == RUN_ENDED &&
             (r->held.count < RUN_SHORTEST || !r->held.has_fills || r->fills != FILLS_UNUSED))
        note_holding_cost(r, duration < delay ? duration : delay);
    if (status == PK_OK) {
        batch_clear(&r->held);
        r->sent = 0;
    }
    return status;
}

static pk_status end_run(scheduler *s, replay *r, flush_cause cause)
{
    pk_status status = flush(s, r, cause);
    pattern_break(&r->pattern);
    r->streak = 0;
    return status;
}

pk_status replay_flush(scheduler *s)
{
    return end_run(s, s->replay, RUN_ENDED);
}

void replay_note_progress(scheduler *s)
{
    if (s->replay)
        check_timed_batch(s, s->replay, false);
}

void replay_forget_resource(scheduler *s, sched_resource *resource)
{
    batch_forget(&s->replay->held, resource);
}

void replay_forget_kernel(scheduler *s, const sched_kernel *kernel)
{
    replay *r = s->replay;
    for (unsigned i = 0; r && i < s->device_count; i++) {
        graph_cache_forget(&r->graphs[i], s->devices[i], kernel->functions[i]);
        chain_close(&r->chains[i], s->devices[i]);
        r->timed_batch.deadline = 0;
    }
}

static void flush_when_overdue(void *data)
{
    scheduler *s = data;
    sched_lock(s);
    replay *r = s->replay;
    /* If this fails, the host's next call meets the failure again, and reports it. */
    bool was_seen = s->fault_was_seen;
    if (r->alarm && alarm_is_due(r->alarm))
        end_run(s, r, RUN_TIMED_OUT);
    s->fault_was_seen = was_seen;
    sched_unlock(s);
}

/* ---- Holding ---- */

static bool may_begin_holding(scheduler *s, replay *r)
{
    r->backoff = &r->backoffs[r->pattern.prefixes[0] % BACKOFFS];
    if (r->backoff->runs_to_skip) {
        r->backoff->runs_to_skip--;
        return false;
    }
    if (!r->alarm && !s->closed)
        r->alarm = alarm_open(LONGEST_HOLD, flush_when_overdue, s);
    return r->alarm != NULL;
}

/* A launch that the device may refuse is queued at once, so that its own call fails. A kernel's
 * first launch is one, since it may need memory for local variables. */
static bool was_accepted_before(const sched_task *task)
{
    return task->operation != TASK_LAUNCH || (task->kernel->accepted_on >> task->device & 1 &&
                                              task->kernel->accepted_shape == task_shape_key(task));
}

static bool add_to_batch(const scheduler *s, replay *r, const sched_task *task,
                         const backend_capture *capture)
{
    bool exclusive =
        task->operation == TASK_LAUNCH && s->options->dependency_policy == DEPENDENCY_NO_CONST;
    bool is_added =
        capture ? batch_add_call(&r->held, task, capture) : batch_add(&r->held, task, exclusive);
    if (is_added && !alarm_is_set(r->alarm))
        alarm_set(r->alarm);
    return is_added;
}

/* A run that outgrows its batch goes on in another. A call that cannot be captured ends it. */
static pk_status try_to_hold(scheduler *s, replay *r, const sched_task *task, bool *is_held)
{
    const backend_capture *capture = NULL;
    if (task->operation == TASK_CALL &&
        !(capture = call_cache_find(&r->calls, s->backend, task->call)))
        return replay_flush(s);
    if ((*is_held = add_to_batch(s, r, task, capture)))
        return PK_OK;
    TRY(flush(s, r, RUN_WAS_CUT));
    *is_held = add_to_batch(s, r, task, capture);
    return PK_OK;
}

pk_status replay_submit(scheduler *s, const sched_task *task)
{
    replay *r = s->replay;
    /* A flush clears the alarm. So if tasks are held without it, the last flush failed. */
    if (task->device != r->held.device || (r->held.count && !(r->alarm && alarm_is_set(r->alarm))))
        TRY(replay_flush(s));
    r->held.device = task->device;
    r->held.has_dependent_launch = s->devices[task->device]->info.has_dependent_launch;
    bool begins_run = r->pattern.length == 0, is_holding = r->held.count > 0;
    bool was_seen = pattern_add(&r->pattern, task), is_cut = r->pattern.length == 0;
    /* A burst is held even if it is new, so that it can use the chain. */
    bool continues = was_seen || (r->pattern.is_burst && !is_cut);
    bool holds = is_holding || (begins_run && continues && may_begin_holding(s, r));
    bool is_held = false;
    if (holds && was_accepted_before(task))
        TRY(try_to_hold(s, r, task, &is_held));
    if (!is_held) {
        TRY(flush(s, r, RUN_WAS_CUT));
        return sched_note_status(s, enqueue_task(s, task));
    }
    /* The task has been accepted. Any failure but a fault leaves it held, for the next call. */
    pk_status status = continues ? PK_OK : flush(s, r, is_cut ? RUN_WAS_CUT : RUN_ENDED);
    return status == PK_ERR_FAULT ? status : PK_OK;
}

/* The host is about to wait for bytes that no held task writes. In their graph, it would wait for
 * all of them. */
static bool reads_earlier_result(const scheduler *s, const sched_task *task)
{
    bool reads = task_is_awaited(task) && replay_holds_on(s, task->device);
    for (size_t i = 0; reads && i < task->access_count; i++)
        reads = !replay_conflicts(s, task->accesses[i]);
    return reads;
}

bool replay_accepts(scheduler *s, const sched_task *task)
{
    if (reads_earlier_result(s, task))
        return false;
    if (task->operation != TASK_LAUNCH && s->replay && s->replay->fills == FILLS_FAILED)
        return false;
    if (task->operation == TASK_CALL && !s->backend->ops->capture)
        return false;
    return s->may_replay && !task->is_urgent && batch_accepts(task) &&
           !(refusal_is_tracked(s) && refusal_affects(s, task)) &&
           (s->replay || (s->replay = calloc(1, sizeof *s->replay)));
}

void replay_suspend(scheduler *s, bool is_suspended)
{
    s->may_replay = !is_suspended && s->options->replay == REPLAY_ON &&
                    s->options->execution == EXECUTION_ASYNC;
}

/* ---- Questions ---- */

bool replay_conflicts(const scheduler *s, sched_access access)
{
    return access.resource->held && batch_conflicts(&s->replay->held, access);
}

bool replay_holds_on(const scheduler *s, unsigned device)
{
    return s->replay && s->replay->held.count && s->replay->held.device == device;
}

byte_range replay_widen(const scheduler *s, sched_access access, byte_range within)
{
    if (!access.resource->held)
        return within;
    const batch *b = &s->replay->held;
    return batch_conflicts(b, access) ? access.range : batch_widen(b, access, within);
}

/* ---- Life ---- */

/* Loading the fill kernels waits for all running work, so this does it only on an idle device. A
 * device that replay would help becomes idle as soon as the host pauses. */
step_status replay_set_up(scheduler *s)
{
    replay *r = s->replay;
    if (!r || r->fills != FILLS_WANTED || r->held.count || clock_now_ns() < r->next_set_up)
        return PK_OK;
    r->fills = FILLS_LOADING;
    bool is_idle = false;
    pk_status status = wait_briefly_for_all(s, SET_UP_WAIT, &is_idle);
    if (status != PK_OK || !is_idle) {
        r->fills = FILLS_WANTED;
        r->next_set_up = clock_now_ns() + SET_UP_INTERVAL;
        return step_retry_after(status);
    }
    void *token = sched_begin_wait(s);
    error_pause();
    for (unsigned i = 0; status == PK_OK && i < s->device_count; i++)
        status = s->backend->ops->prepare_fills(s->devices[i]);
    error_resume();
    sched_end_wait(s, token);
    r->fills = status == PK_OK ? FILLS_READY : FILLS_FAILED;
    return STEP_RETRY;
}

void replay_stop_alarm(scheduler *s)
{
    alarm_clock *alarm = NULL;
    sched_lock(s);
    if (s->replay) {
        alarm = s->replay->alarm;
        s->replay->alarm = NULL;
        if (alarm)
            alarm_clear(alarm);
    }
    sched_unlock(s);
    alarm_close(alarm);
}

void replay_close(scheduler *s)
{
    sched_lock(s);
    replay *r = s->replay;
    s->replay = NULL;
    if (r)
        batch_clear(&r->held);
    sched_unlock(s);
    for (unsigned i = 0; r && i < s->device_count; i++) {
        graph_cache_close(&r->graphs[i], s->devices[i]);
        chain_close(&r->chains[i], s->devices[i]);
    }
    if (r)
        call_cache_close(&r->calls);
    free(r);
}
