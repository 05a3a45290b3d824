/* prefetch.c: starts transfers before the program asks for them, so that they overlap other work.
 *
 * A prefetch only adds a valid copy, so it never changes a result. Each bulk read allows one early
 * download, and each use on the device one early upload, which bounds the waste. */
#include "array/interop/share.h"

enum { EARLY_DOWNLOAD_MIN = 4 << 10, EARLY_UPLOAD_MIN = 256 << 10, MOST_REPEATS_NEEDED = 63 };

static bool may_prefetch(const buffer *b)
{
    const scheduler *s = b->arrays->sched;
    return s->options->execution != EXECUTION_SYNC && !s->closed && !s->faulted && !b->is_freed &&
           b->host && !b->shares;
}

/* A prefetch reports no failure but an interrupt. Whoever needs the bytes will meet it again. */
static pk_status hide_failure(scheduler *s, pk_status status)
{
    s->fault_was_seen &= status != PK_ERR_FAULT;
    return status == PK_ERR_INTERRUPTED ? status : PK_OK;
}

/* ---- Uploads ---- */

static step_status upload_if_due(buffer *b, byte_range range)
{
    /* With several devices, only the launch will tell which one needs the bytes. And an upload that
     * waits for a kernel would make the host's next write wait for that kernel too. */
    scheduler *s = b->arrays->sched;
    if (range_size(range) < EARLY_UPLOAD_MIN || !b->prefetch.device_has_read || !may_prefetch(b) ||
        range_tree_find(b->holds, range, NULL, NULL) || s->device_count > 1 ||
        !replica_covers(b->replicas, range) ||
        !sched_is_ready(s, replica_access(b->replicas, range, true), true))
        return PK_OK;
    buffer_close_windows(b);
    TRY(coherence_fill(b, range, VALID_DEVICE_0, CAUSE_PREFETCHED));
    b->prefetch.device_has_read = false;
    return PK_OK;
}

static pk_status upload(buffer *b, byte_range range)
{
    TRY_WITH_RETRY(b->arrays->sched, upload_if_due(b, range));
    return PK_OK;
}

pk_status prefetch_upload(buffer *b, byte_range range)
{
    return b->shares ? share_publish(b, range) : hide_failure(b->arrays->sched, upload(b, range));
}

/* ---- Downloads ---- */

void prefetch_note_read(buffer *b, byte_range range)
{
    prefetch_state *state = &b->prefetch;
    if (range_size(range) < EARLY_DOWNLOAD_MIN)
        return;
    if (!state->writes) {
        if (range.begin <= state->read.end && state->read.begin <= range.end)
            state->read = range_hull(state->read, range);
        return;
    }
    if (state->is_prefetched && range_overlaps(state->read, range))
        state->repeats_needed /= 2;
    state->repeats = state->writes == state->period && range_overlaps(state->read, range)
                         ? state->repeats + 1
                         : 0;
    state->period = state->writes;
    state->writes = 0;
    state->read = range;
    state->is_prefetched = false;
}

void prefetch_note_write(buffer *b, byte_range range)
{
    prefetch_state *state = &b->prefetch;
    state->writes++;
    if (!state->is_prefetched || !range_overlaps(state->read, range))
        return;
    state->is_prefetched = false;
    state->repeats_needed = state->repeats_needed < MOST_REPEATS_NEEDED / 2
                                ? 2 * state->repeats_needed + 2
                                : MOST_REPEATS_NEEDED;
}

static pk_status download_if_due(buffer *b)
{
    prefetch_state *state = &b->prefetch;
    if (!state->period || state->writes != state->period ||
        state->repeats < state->repeats_needed || b->holds || !may_prefetch(b))
        return PK_OK;
    state->is_prefetched = true;
    /* If this has to unlock it stops, and the read fetches the rest. */
    return hide_failure(b->arrays->sched,
                        coherence_fill(b, state->read, VALID_HOST, CAUSE_PREFETCHED));
}

pk_status prefetch_download(const array_launch_request *request)
{
    for (size_t i = 0; i < request->use_count; i++) {
        if (request->uses[i].writes)
            TRY(download_if_due(request->uses[i].array->buffer));
    }
    return PK_OK;
}
