/* drain.c: runs the front of the window, one batch at a time. */
#include "ops/fusion/state.h"

#include <string.h>

/* ---- The runner ---- */

step_status runner_begin(window *w)
{
    /* A thread meets itself only from a callback, such as a signal handler. */
    if (w->has_runner && pthread_equal(w->runner, pthread_self()))
        return error_set(PK_ERR_STATE, "array operations are being launched further up this "
                                       "thread, by a call that was interrupted");
    if (w->has_runner) {
        w->has_waiter = true;
        return step_retry_after(sched_await_change(w->sched));
    }
    /* A host that is far ahead waits here, where a signal handler can still use every array. */
    if (w->count)
        TRY(sched_before_submit(w->sched));
    w->has_runner = true;
    w->runner = pthread_self();
    return PK_OK;
}

/* No later node may read its result. May unlock. */
static void drop_node(window *w, size_t index)
{
    op_node *n = w->nodes[index];
    memmove((void *)(w->nodes + index), (void *)(w->nodes + index + 1),
            (--w->count - index) * sizeof(op_node *));
    if (n->is_new)
        n->target.pending->producer = NULL;
    node_uncount_uses(n);
    node_free(&w->spare_nodes, n);
}

void runner_end(window *w)
{
    /* Nodes retain the context, so none may be left once it is closed. */
    while (w->sched->closed && w->count)
        drop_node(w, w->count - 1);
    if (w->has_waiter)
        sched_notify(w->sched);
    w->has_runner = w->has_waiter = false;
}

/* ---- Preparing a batch. After STEP_RETRY it is analysed again. ---- */

static step_status compute_unstored(window *w, const operand *used)
{
    op_node *producer = used->pending ? used->pending->producer : NULL;
    return producer && producer->is_unstored ? step_retry_after(unstored_compute(w, producer))
                                             : PK_OK;
}

static step_status compute_unstored_operands(window *w, const batch *b)
{
    for (size_t i = 0; w->unstored_count && i < b->count; i++) {
        const op_node *n = b->nodes[i];
        TRY(compute_unstored(w, &n->target));
        for (size_t nth = 0; nth < n->input_count; nth++)
            TRY(compute_unstored(w, &n->inputs[nth]));
    }
    return PK_OK;
}

/* The held results of the batch that would be left unstored, and that this writer would change. */
static node_set find_exposed(const batch *b, size_t writer, exposure *out)
{
    node_set exposed = 0;
    const operand *target = &b->nodes[writer]->target;
    for (node_set left = b->held & ~b->roots; left;) {
        size_t i = set_take_first(&left);
        if (!(b->overwrites[i] & set_of(writer)))
            continue;
        exposed |= set_of(i);
        out->hull = out->result_bytes ? out->hull : target->array.range;
        out->result_bytes += node_result_bytes(b->nodes[i]);
    }
    for (size_t i = 0; exposed && i < writer; i++) {
        const op_node *n = b->nodes[i];
        for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
            if (input->pending && operand_overlaps(input, target))
                out->hull = range_hull(out->hull, input->array.range);
        }
    }
    return exposed;
}

/* Unstored results must not see a write. Either they are stored first, or what they read is
 * copied, whichever moves fewer bytes. */
static step_status prepare_write(window *w, batch *b, size_t writer)
{
    const operand *target = &b->nodes[writer]->target;
    exposure cost = {0};
    unstored_measure(target->pending, target->array.range, &cost);
    bool has_older = cost.result_bytes != 0;
    node_set exposed = find_exposed(b, writer, &cost);
    if (!exposure_prefers_snapshot(w, &cost)) {
        batch_store(b, exposed, exposed ? batch_all(b) : 0);
        return has_older ? step_retry_after(
                               unstored_compute_readers(w, target->pending, target->array.range))
                         : PK_OK;
    }
    /* A snapshot is taken before the batch runs, so an earlier write must end the batch. */
    for (size_t i = writer; i--;) {
        if (b->nodes[i]->target.pending == target->pending) {
            b->count = i + 1;
            return STEP_RETRY;
        }
    }
    return step_retry_after(
        unstored_snapshot(w, target->array.buffer, cost.hull, b->nodes, writer));
}

static step_status prepare_batch(window *w, batch *b)
{
    TRY(compute_unstored_operands(w, b));
    batch_analyse(w, b);
    for (node_set left = b->writers; left;)
        TRY(prepare_write(w, b, set_take_first(&left)));
    return PK_OK;
}

static pk_status run_batch(window *w)
{
    batch b;
    b.count = cut_choose(w);
    memcpy((void *)b.nodes, (void *)w->nodes, b.count * sizeof(op_node *));
    TRY_WITH_RETRY(w->sched, prepare_batch(w, &b));
    w->count -= b.count;
    memmove((void *)w->nodes, (void *)(w->nodes + b.count), w->count * sizeof(op_node *));
    pk_status status = batch_execute(w, &b);
    w->rings_since_batch = w->quiet_rings = 0;
    for (size_t i = b.count; status != PK_OK && i--;) {
        if (!b.nodes[i])
            continue;
        memmove((void *)(w->nodes + 1), (void *)w->nodes, w->count++ * sizeof(op_node *));
        w->nodes[0] = b.nodes[i];
    }
    return status == PK_OK ? sched_check_open(w->sched) : status;
}

static bool is_needed(const window *w, size_t index)
{
    const operand *target = &w->nodes[index]->target;
    if (target->pending->readers || !operand_is_orphan(target))
        return true;
    for (op_node *const *n = w->nodes + index + 1; n < w->nodes + w->count; n++) {
        for (size_t i = 0; i < (*n)->input_count; i++) {
            if ((*n)->inputs[i].pending == target->pending)
                return true;
        }
    }
    return false;
}

void drain_drop_unneeded(window *w)
{
    size_t count = w->count;
    for (size_t i = count; i--;) {
        if (!is_needed(w, i))
            drop_node(w, i);
    }
    w->is_stuck = count && w->count == count;
}

pk_status drain_batch(window *w)
{
    pk_status status = run_batch(w);
    w->is_stuck = status != PK_OK && status != PK_ERR_INTERRUPTED && status != PK_ERR_FAULT &&
                  !w->sched->closed && w->count;
    if (!w->is_stuck)
        return status;
    drain_drop_unneeded(w);
    return w->is_stuck ? status : sched_check_open(w->sched);
}

pk_status drain_all(window *w)
{
    uint64_t last = w->serial;
    while (w->count && w->nodes[0]->serial <= last)
        TRY(drain_batch(w));
    w->serial_at_wait = last;
    return PK_OK;
}

pk_status drain_for_use(window *w, buffer *b, bool writes)
{
    pending_state *p = pending_of(b);
    if (p->writes || (writes && p->reads))
        TRY(drain_all(w));
    if (p->producer && p->producer->is_unstored)
        TRY(unstored_compute(w, p->producer));
    if (!writes)
        return PK_OK;
    const byte_range all = {0, SIZE_MAX};
    exposure cost = {0};
    unstored_measure(p, all, &cost);
    /* Readers that count for nothing are being destroyed, by a thread that needs the lock. */
    if (p->readers && !cost.result_bytes) {
        sched_unlock(w->sched);
        sched_yield();
        sched_lock(w->sched);
        return PK_OK;
    }
    return exposure_prefers_snapshot(w, &cost) ? unstored_snapshot(w, b, cost.hull, NULL, 0)
                                               : unstored_compute_readers(w, p, all);
}
