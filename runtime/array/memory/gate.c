/* gate.c: decides when a buffer's bytes may be used.
 *
 * Every use of a buffer passes buffer_begin_use() first. The one shortcut is an element access
 * inside a host window. Only a use that has passed the gate opens a window, and any other kind of
 * use closes it. */
#include "array/escape.h"
#include "array/interop/share.h"

/* ---- Holds ---- */

static bool is_writing(range_node *hold, void *unused)
{
    (void)unused;
    return ((buffer_hold *)hold)->access & PK_WRITE;
}

static bool is_using(range_node *hold, void *unused)
{
    (void)unused;
    return ((buffer_hold *)hold)->kind != HOLD_PIN;
}

static const buffer_hold *find_conflict(const buffer *b, byte_range range, bool writes)
{
    return (buffer_hold *)range_tree_find(b->holds, range, writes ? is_using : is_writing, NULL);
}

byte_range buffer_avoid_holds(const buffer *b, byte_range range, byte_range within, bool writes)
{
    for (const buffer_hold *hold; (hold = find_conflict(b, within, writes));)
        within = range_stop_short(within, range, hold->range);
    return within;
}

pk_status buffer_check_foreign_hold(const buffer_hold *hold)
{
    /* A thread meets its own hold only from a host function, or a callback such as a signal
     * handler. Waiting would never end. */
    if (pthread_equal(hold->thread, pthread_self()))
        return error_set(PK_ERR_STATE, "the array is in use further up this thread, by a host "
                                       "function or by a call that was interrupted");
    return PK_OK;
}

void buffer_add_hold(buffer *b, buffer_hold *hold)
{
    sched_assert_locked(b->arrays->sched);
    if (hold->kind != HOLD_ELEMENT)
        buffer_close_windows(b);
    hold->thread = pthread_self();
    range_tree_add(&b->holds, &hold->node, hold->range);
}

void buffer_drop_hold(buffer *b, buffer_hold *hold)
{
    range_tree_remove(&b->holds, &hold->node);
    if (b->shares)
        share_distrust_host(b);
    sched_notify(b->arrays->sched);
}

pk_status array_while_pinned(array_context *arrays, const array_use *uses, size_t count,
                             pk_status (*run)(void *), void *data)
{
    buffer_hold pins[ARRAY_CALL_MAX_USES];
    assert(count <= COUNT_OF(pins));
    TRY(sched_lock_if_open(arrays->sched));
    for (size_t i = 0; i < count; i++) {
        pins[i] = (buffer_hold){.range = uses[i].array->range, .kind = HOLD_PIN};
        buffer_add_hold(uses[i].array->buffer, &pins[i]);
    }
    sched_unlock(arrays->sched);
    pk_status status = run(data);
    sched_lock(arrays->sched);
    for (size_t i = 0; i < count; i++)
        buffer_drop_hold(uses[i].array->buffer, &pins[i]);
    sched_unlock(arrays->sched);
    return status;
}

/* ---- Host windows ---- */

void buffer_end_run(buffer *b)
{
    if (!b->windows.run_limit)
        return;
    b->windows.run_limit = 0;
    /* The run reserved room for this when it began. */
    coherence_note(b, b->windows.writable, WRITTEN_ON, VALID_HOST);
}

void buffer_close_windows(buffer *b)
{
    buffer_end_run(b);
    b->windows = (host_windows){0};
}

/* ---- The gate ---- */

step_status buffer_settle(buffer *b, bool writes)
{
    if (!buffer_is_pending(b) && !b->pending.site && !b->pending.is_disowned)
        return PK_OK;
    TRY(buffer_check_owned(b));
    return b->arrays->pending.settle(b->arrays->pending.user, b, writes);
}

step_status buffer_begin_use(buffer *b, byte_range range, buffer_use use)
{
    TRY(buffer_settle(b, use != USE_READ));
    return buffer_begin_settled_use(b, range, use);
}

step_status buffer_begin_settled_use(buffer *b, byte_range range, buffer_use use)
{
    sched_assert_locked(b->arrays->sched);
    if (use == USE_WRITE && b->is_read_only)
        return error_set(PK_ERR_VALUE,
                         "the array is read-only, as the tensor that it came from is");
    TRY(buffer_check_alive(b));
    escape_ungroup(b);
    const buffer_hold *hold = b->holds ? find_conflict(b, range, use != USE_READ) : NULL;
    if (hold && hold->kind == HOLD_MAPPING)
        return error_set(PK_ERR_STATE, "the array is mapped for %s; unmap it first",
                         hold->access & PK_WRITE ? "writing" : "reading");
    if (hold) {
        TRY(buffer_check_foreign_hold(hold));
        return step_retry_after(sched_await_change(b->arrays->sched));
    }
    buffer_end_run(b);
    /* Held bytes must keep their host copy, so a buffer with holds is merged later. */
    bool is_scattered = b->validity.count > MAX_VALIDITY_SPANS && !b->holds;
    return is_scattered && use != USE_EXCLUSIVE ? coherence_merge_spans(b) : PK_OK;
}
