/* window.c: accepts operations, and decides when they run. */
#include "core/hooks.h"
#include "core/os/clock.h"
#include "ops/fusion/state.h"

#include <stdlib.h>

#define RING_DELAY (MILLISECONDS / 2)

enum {
    /* With an idle device, the window runs after this many rings even if the host keeps adding.
     * With a busy one there is no hurry, and a host that only paused should find its window whole.
     */
    RINGS_IF_IDLE = 8,
    QUIET_RINGS_IF_BUSY = 16,
    FULL_CREDIT = 16
};

/* ---- Uses of buffers ---- */

void node_count_uses(const op_node *n)
{
    n->target.pending->writes++;
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        if (input->pending)
            input->pending->reads++;
    }
}

void node_uncount_uses(const op_node *n)
{
    n->target.pending->writes--;
    if (n->target.pending->is_disowned)
        pending_end_use(n->target.array.buffer);
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        if (input->pending && !--input->pending->reads && input->pending->is_disowned)
            pending_end_use(input->array.buffer);
    }
}

/* The result looked like a temporary, and was none. So the next rounds store it. */
static void note_later_use(window *w, pending_state *p)
{
    if (!p->site)
        return;
    site_record record = site_find(w, p->site);
    record.credit = FULL_CREDIT;
    site_store(w, record);
    p->site = 0;
}

/* ---- What makes the window run ---- */

static step_status settle(void *user, buffer *b, bool writes)
{
    window *w = user;
    pending_state *p = pending_of(b);
    note_later_use(w, p);
    if (!pending_has_writes(p) && !(writes && pending_has_reads(p)))
        return PK_OK;
    p->waiters++;
    step_status status = runner_begin(w);
    if (status == PK_OK) {
        status = drain_for_use(w, b, writes);
        runner_end(w);
    }
    p->waiters--;
    return step_retry_after(status);
}

static pk_status run_pending(void *user)
{
    window *w = user;
    if (!w->count && !w->has_runner && !w->unstored)
        return PK_OK;
    TRY_WITH_RETRY(w->sched, runner_begin(w));
    pk_status status = drain_all(w);
    if (status == PK_OK)
        status = unstored_free_inputs(w);
    runner_end(w);
    return status;
}

static bool is_due(window *w)
{
    w->quiet_rings = w->serial == w->serial_at_ring ? w->quiet_rings + 1 : 0;
    w->serial_at_ring = w->serial;
    w->rings_since_batch++;
    if (w->has_runner || (!w->quiet_rings && w->rings_since_batch < RINGS_IF_IDLE))
        return false;
    return w->quiet_rings >= QUIET_RINGS_IF_BUSY || sched_is_idle(w->sched);
}

/* After a failure the nodes stay, and the next call that needs them reports it. */
static void ring(void *user)
{
    window *w = user;
    scheduler *s = w->sched;
    hooks_mute();
    error_pause();
    alarm_clear(w->alarm);
    if (!alarm_is_stopping(w->alarm) && sched_lock_if_open(s) == PK_OK) {
        bool is_well = !s->faulted;
        if (is_well && w->count && is_due(w))
            is_well = run_pending(w) == PK_OK && sched_flush(s) == PK_OK;
        if (is_well && w->count)
            alarm_set(w->alarm);
        sched_unlock(s);
    }
    error_resume();
}

/* The memory that the program has dropped, and that the window keeps alive. */
static size_t orphaned_bytes(const window *w)
{
    size_t bytes = 0;
    for (op_node *const *n = w->nodes; n < w->nodes + w->count; n++) {
        for (size_t i = 0; i < (*n)->input_count; i++)
            bytes += operand_orphaned_bytes(&(*n)->inputs[i]);
    }
    return bytes;
}

static pk_status limit_memory(window *w, size_t allowed)
{
    w->input_bytes = 0;
    if (orphaned_bytes(w) > allowed)
        TRY(drain_all(w));
    return unstored_free_inputs(w);
}

static step_status make_room(window *w)
{
    size_t allowed = w->device_bytes / 16;
    bool is_full = w->count >= WINDOW_SIZE;
    if (!is_full && w->input_bytes <= allowed && !w->is_stuck)
        return PK_OK;
    TRY(runner_begin(w));
    if (w->is_stuck) {
        drain_drop_unneeded(w);
        runner_end(w);
        return w->is_stuck ? PK_OK : STEP_RETRY;
    }
    pk_status status = is_full ? drain_batch(w) : limit_memory(w, allowed);
    runner_end(w);
    return step_retry_after(status);
}

/* ---- Accepting ---- */

/* An operation that may fail runs at once, so that its own call reports that. */
static bool may_wait(window *w, const op_node *n)
{
    const scheduler *s = w->sched;
    size_t bytes = range_size(n->target.array.range);
    if (w->is_stuck || !n->count || n->rank > FUSED_MAX_RANK ||
        plan_words(n->input_count + 2U, 0, n->rank + 1) > PLAN_MAX_WORDS)
        return false;
    if (s->faulted || !spoil_is_empty(&s->spoiled) || !pending_admit(n->target.array.buffer))
        return false;
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        if (input->pending && !pending_admit(input->array.buffer))
            return false;
        bytes += input->pending ? range_size(input->array.range) : 0;
    }
    if (!w->alarm)
        w->alarm = alarm_open(RING_DELAY, ring, w);
    return w->alarm && bytes <= w->draft.max_bytes && pending_has_room(w->ops->arrays, bytes);
}

static void append(window *w, op_node *n)
{
    uint64_t code = (uint64_t)node_root(n)->op << 8 | node_root(n)->type;
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        code = code << 4 ^ (input->pending ? 1 + input->array.rank : 0);
        if (!input->pending)
            continue;
        note_later_use(w, input->pending);
        w->input_bytes += input->pending->producer ? 0 : pending_buffer_bytes(input->array.buffer);
    }
    note_later_use(w, n->target.pending);
    w->history = w->history << 8 | (hash_step(n->is_new, code) & 0xff);
    n->site = (uint32_t)hash_step(1, w->history) | UINT32_C(1) << 31;
    n->serial = ++w->serial;
    if (n->is_new)
        n->target.pending->producer = n;
    node_count_uses(n);
    w->nodes[w->count++] = n;
    if (!alarm_is_set(w->alarm))
        alarm_set(w->alarm);
}

__attribute__((noinline)) pk_status node_run_now(window *w, op_node *n, bool is_pending)
{
    draft d;
    sched_unlock(w->sched);
    draft_alone(&d, n);
    pk_status status = run_alone(w->ops, &d, n, &(run_progress){.is_pending = is_pending});
    sched_lock(w->sched);
    node_free(&w->spare_nodes, n);
    return status;
}

static pk_status submit(window *w, const node_request *request, bool is_allowed)
{
    op_node *n = NULL;
    /* A callback during a batch, such as a finalizer, cannot wait for that batch. */
    is_allowed &= !w->has_runner || !pthread_equal(w->runner, pthread_self());
    if (is_allowed)
        TRY_WITH_RETRY(w->sched, make_room(w));
    TRY(node_new(&w->spare_nodes, request, &n));
    if (is_allowed && may_wait(w, n)) {
        append(w, n);
        return PK_OK;
    }
    return node_run_now(w, n, false);
}

pk_status window_submit(window *w, const node_request *request)
{
    bool is_allowed = w->may_wait && kernel_table_can_compile(w->ops->table);
    /* The lock of this context could not release the buffers of another. */
    TRY(array_check_context(w->ops->arrays, request->target));
    for (size_t i = 0; i < request->input_count; i++) {
        if (request->inputs[i].tag == PK_ARRAY)
            TRY(array_check_context(w->ops->arrays, value_array(request->inputs[i])));
    }
    TRY(sched_lock_if_open(w->sched));
    pk_status status = submit(w, request, is_allowed);
    sched_unlock(w->sched);
    return status;
}

/* ---- Life ---- */

pk_status window_open(ops *o, window **out)
{
    window *w = *out = calloc(1, sizeof *w);
    if (!w)
        return error_no_memory();
    w->ops = o;
    w->unstored_end = &w->unstored;
    w->sched = o->kernels->scheduler;
    w->may_wait =
        w->sched->options->fusion != FUSION_OFF && w->sched->options->execution != EXECUTION_SYNC;
    w->device_bytes = pending_device_bytes(o->arrays);
    w->draft.max_bytes = w->device_bytes / 4 * 3;
    w->sched->run_pending = run_pending;
    w->sched->pending_owner = w;
    pending_set_hooks(o->arrays, (pending_hooks){settle, unstored_discard, w});
    return PK_OK;
}

void window_close(window *w)
{
    if (!w)
        return;
    void *token = hooks_before_wait(w->sched->hooks);
    alarm_close(w->alarm);
    hooks_after_wait(w->sched->hooks, token);
    sched_lock(w->sched);
    if (!w->has_runner)
        runner_end(w);
    sched_unlock(w->sched);
}

void window_destroy(window *w)
{
    if (w)
        spares_free(&w->spare_nodes);
    free(w);
}
