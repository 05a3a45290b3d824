/* device_copy.c: copies that the host does not wait for: between buffers, and prefetches. */
#include "array/holders.h"
#include "array/interop/share.h"
#include "array/memory/evict.h"
#include "array/spoiled.h"

typedef struct {
    buffer *to, *from;
    byte_range target, source;
    unsigned device;
} device_copy;

static step_status prepare_copy(device_copy *c)
{
    TRY(buffer_begin_use(c->to, c->target, USE_WRITE));
    TRY(buffer_begin_use(c->from, c->source, USE_READ));
    TRY(sched_before_submit(c->to->arrays->sched));
    if (buffer_is_fixed(c->to) || buffer_is_fixed(c->from))
        c->device = 0;
    const replica_need needs[] = {{c->from, c->source}, {c->to, c->target}};
    TRY(evict_to_fit(c->to->arrays, c->device, needs, COUNT_OF(needs)));
    TRY(coherence_prepare_device(c->from, c->device, c->source, PK_READ));
    return coherence_prepare_device(c->to, c->device, c->target, PK_WRITE);
}

static pk_status copy(device_copy *c)
{
    scheduler *s = c->to->arrays->sched;
    TRY_WITH_RETRY(s, prepare_copy(c));
    TRY(coherence_reserve(c->to, 1));
    TRY(holders_note_copy(c->to, c->from));
    const replica *to = &c->to->replicas[c->device], *from = &c->from->replicas[c->device];
    sched_access accesses[] = {replica_access(from, c->source, false),
                               replica_access(to, c->target, true)};
    sched_task task = {.operation = TASK_COPY,
                       .device = c->device,
                       .accesses = accesses,
                       .access_count = COUNT_OF(accesses),
                       .to = replica_address(to, c->target.begin),
                       .from = replica_address(from, c->source.begin),
                       .size = range_size(c->source)};
    TRY(sched_submit(s, &task));
    if (!c->from->subject.type) /* The source is spare memory, through which the host is writing. */
        buffer_trace_host(c->to, c->target, PK_WRITE);
    c->to->arrays->use_count++;
    buffer_touch(c->from, c->device);
    coherence_note_device_use(c->to, c->device, c->target, true);
    holders_keep_if_shared(c->to);
    return PK_OK;
}

/* Another library reads shared memory without checking for spoiled bytes, so a copy that spoils any
 * must raise. */
static pk_status finish_copy(const device_copy *c)
{
    TRY(sched_after_submit(c->to->arrays->sched));
    return c->to->shares && !c->to->is_freed ? spoiled_check_device(c->to, 0, c->target) : PK_OK;
}

pk_status buffer_copy_on_device(buffer *to, size_t to_offset, buffer *from, byte_range source,
                                bool *done)
{
    scheduler *s = to->arrays->sched;
    device_copy c = {to, from, {to_offset, to_offset + range_size(source)}, source};
    *done = false;
    if (to->arrays != from->arrays || (to == from && range_overlaps(c.target, source)))
        return PK_OK;
    TRY(sched_lock_if_open(s));
    pk_status status = step_outcome(buffer_settle(from, false));
    if (status == PK_OK && buffer_find_device(from, source, &c.device) && !s->faulted &&
        !share_aliases(to, c.target, from, source))
        *done = (status = copy(&c)) == PK_OK;
    if (*done)
        status = finish_copy(&c);
    else if (status == PK_ERR_MEMORY) /* The host copies may still fit. */
        status = PK_OK;
    sched_unlock(s);
    return status;
}

static step_status prepare_prefetch(buffer *b, unsigned device, byte_range range)
{
    TRY(buffer_begin_use(b, range, USE_READ));
    TRY(sched_before_submit(b->arrays->sched));
    return coherence_prepare_device(b, buffer_is_fixed(b) ? 0 : device, range, PK_READ);
}

static pk_status prefetch(buffer *b, unsigned device, byte_range range)
{
    TRY_WITH_RETRY(b->arrays->sched, prepare_prefetch(b, device, range));
    return sched_after_submit(b->arrays->sched);
}

pk_status array_prefetch(array *a, size_t size, unsigned device)
{
    scheduler *s = a->buffer->arrays->sched;
    byte_range range = {a->range.begin, a->range.begin + size};
    TRY(sched_lock_if_open(s));
    pk_status status =
        size ? prefetch(a->buffer, device < s->device_count ? device : 0, range) : PK_OK;
    sched_unlock(s);
    return status;
}
