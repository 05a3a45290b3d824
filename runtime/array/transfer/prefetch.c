/* prefetch.c: starts transfers before the program asks for them, so that they overlap other work.
 *
 * A guess only adds a valid copy, so it never changes a result. Each bulk read allows one
 * early download, and each use on the device one early upload, which bounds the waste. */
#include "array/interop/share.h"

enum { EARLY_DOWNLOAD_MIN = 4 << 10, EARLY_UPLOAD_MIN = 256 << 10, MAX_DOUBT = 63 };

static bool may_guess(const buffer *b)
{
    const scheduler *s = b->arrays->sched;
    return s->options->execution != EXECUTION_SYNC && !s->closed && !s->faulted && !b->is_freed &&
           b->host && !b->shares;
}

/* Whoever needs the bytes will meet any other failure again. */
static pk_status guess(buffer *b, byte_range range, unsigned side)
{
    scheduler *s = b->arrays->sched;
    pk_status status = coherence_fill(b, range, side, CAUSE_GUESSED);
    s->fault_was_seen &= status != PK_ERR_FAULT;
    return status == PK_ERR_INTERRUPTED ? status : PK_OK;
}

/* ---- Uploads ---- */

static pk_status upload_if_due(buffer *b, byte_range range)
{
    /* With several devices, only the launch will tell which. Behind a kernel, the upload would
     * make the host's next write wait for that kernel. */
    scheduler *s = b->arrays->sched;
    if (range_size(range) < EARLY_UPLOAD_MIN || !b->prefetch.device_has_read || !may_guess(b) ||
        range_tree_find(b->holds, range, NULL, NULL) || s->device_count > 1 ||
        !replica_covers(b->replicas, range) ||
        !sched_is_ready(s, replica_access(b->replicas, range, true), true))
        return PK_OK;
    buffer_close_windows(b);
    uint64_t unlocks = s->unlocks;
    TRY(guess(b, range, VALID_DEVICE_0));
    b->prefetch.device_has_read = s->unlocks != unlocks; /* as by pinning: then it is still due */
    return PK_OK;
}

pk_status prefetch_upload(buffer *b, byte_range range)
{
    if (b->shares)
        return share_publish(b, range);
    TRY_UNTIL_STEADY(b->arrays->sched, upload_if_due(b, range));
    return PK_OK;
}

/* ---- Downloads ---- */

void prefetch_note_read(buffer *b, byte_range range)
{
    prefetch_state *h = &b->prefetch;
    if (range_size(range) < EARLY_DOWNLOAD_MIN)
        return;
    if (!h->writes) {
        if (range.begin <= h->read.end && h->read.begin <= range.end)
            h->read = range_hull(h->read, range);
        return;
    }
    if (h->is_guess_open && range_overlaps(h->read, range))
        h->doubt /= 2;
    h->repeats = h->writes == h->period && range_overlaps(h->read, range) ? h->repeats + 1 : 0;
    h->period = h->writes;
    h->writes = 0;
    h->read = range;
    h->is_guess_open = false;
}

void prefetch_note_write(buffer *b, byte_range range)
{
    prefetch_state *h = &b->prefetch;
    h->writes++;
    if (!h->is_guess_open || !range_overlaps(h->read, range))
        return;
    h->is_guess_open = false;
    h->doubt = h->doubt < MAX_DOUBT / 2 ? 2 * h->doubt + 2 : MAX_DOUBT;
}

static pk_status download_if_due(buffer *b)
{
    prefetch_state *h = &b->prefetch;
    if (!h->period || h->writes != h->period || h->repeats < h->doubt || b->holds || !may_guess(b))
        return PK_OK;
    h->is_guess_open = true;
    return guess(b, h->read, VALID_HOST);
}

pk_status prefetch_download(const array_launch_request *request)
{
    for (size_t i = 0; i < request->use_count; i++) {
        if (request->uses[i].writes)
            TRY(download_if_due(request->uses[i].array->buffer));
    }
    return PK_OK;
}
