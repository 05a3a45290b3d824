/* locate.c: describes launches to placement, and remembers which device needed each result.
 *
 * Two independent launches may be *joined* by a third that reads both results, and nothing says so
 * in advance. So the first join has to move one result. From then on, the launch that writes that
 * result prefers the join's device. So does the second of the same two kernels, when they next run
 * in a row on other arrays. */
#include "array/locate.h"

bool locate_is_fixed(const array_context *arrays, const array_launch_request *request)
{
    /* Libraries have their handles on device 0, and each device has its own heap and printf
     * buffer. */
    if (request->call || request->prints || request->launch->is_cooperative ||
        request->foreign_count ||
        (!request->stays_in_arguments &&
         (arrays->escaped_addresses || !request->spares_unknown_memory)))
        return true;
    for (size_t i = 0; i < request->use_count; i++) {
        if (request->uses[i].escapes || buffer_is_fixed(request->uses[i].array->buffer))
            return true;
    }
    return false;
}

static bool is_whole(const array *a)
{
    return range_size(a->range) == a->buffer->size;
}

static void add_stretches(const scheduler *s, placement_query *q, const array_use *use,
                          unsigned arriving)
{
    const array *a = use->array;
    for (size_t at = a->range.begin; at < a->range.end;) {
        byte_range stretch;
        unsigned valid = validity_at(&a->buffer->validity, at, &stretch);
        placement_stretch part = {range_size(range_intersect(stretch, a->range)),
                                  .writes = use->writes};
        if (!(valid & VALID_ZERO) && !use->overwrites) {
            part.devices = devices_of(valid);
            part.on_host = valid & VALID_HOST;
            part.arriving = part.on_host && !use->writes ? arriving : 0;
        }
        placement_add_stretch(s, q, part);
        at = stretch.end;
    }
}

static bool completes_pair(const join_history *m, const array_launch_request *request)
{
    return !m->expects_join && m->joined[0] && m->joined[0] == m->latest[1] &&
           m->joined[1] == request->kernel;
}

/* `consumer` stands in for `buffer.consumer` where that is 0. */
static void add_use(const scheduler *s, placement_query *q, const array_use *use, unsigned consumer)
{
    const array *a = use->array;
    const buffer *b = a->buffer;
    unsigned arriving = 0;
    for (unsigned device = 0; device < s->device_count; device++) {
        const replica *r = &b->replicas[device];
        if (!r->block || !range_overlaps(r->extent, a->range))
            continue;
        byte_range shared = range_intersect(r->extent, a->range);
        placement_add_access(s, q, device, replica_access(r, shared, use->writes));
        if (range_overlaps(r->written, a->range) && !use->overwrites)
            placement_add_input(s, q, device, r->writer);
        arriving |= (unsigned)placement_is_recent(s, r->uploader) << device;
    }
    add_stretches(s, q, use, arriving);
    /* A slice is not drawn to the consumer: slices are how a program spreads one array over
     * devices. */
    consumer = b->consumer ? b->consumer : consumer;
    if (use->writes && consumer && is_whole(a))
        placement_add_consumer(s, q, consumer - 1, b->size);
}

unsigned locate_choose(array_context *arrays, const array_launch_request *request)
{
    scheduler *s = arrays->sched;
    placement_begin(s);
    if (locate_is_fixed(arrays, request))
        return 0;
    placement_query q = {0};
    unsigned consumer =
        completes_pair(&arrays->joins, request) ? arrays->joins.latest_device + 1 : 0;
    for (size_t i = 0; i < request->use_count; i++) {
        if (request->uses[i].array->element_count)
            add_use(s, &q, &request->uses[i], consumer);
    }
    return placement_choose(s, &q);
}

static void note_read(buffer *b, unsigned device)
{
    if (!b->producer)
        return;
    unsigned producer = b->producer - 1U;
    b->producer = 0;
    b->consumer = (uint8_t)(producer == device && !b->consumer ? 0 : device + 1);
    if (producer != device)
        placement_reassign(b->arrays->sched, b->replicas[producer].writer, producer, device);
}

static void note_write(const array *a, unsigned device, placement_ticket ticket)
{
    buffer *b = a->buffer;
    b->replicas[device].written = a->range;
    b->replicas[device].writer = ticket;
    b->producer = (uint8_t)(is_whole(a) ? device + 1 : 0);
    if (b->consumer != device + 1)
        b->consumer = 0;
}

/* Whether this launch is the first to read the result of the launch `age` launches before it. */
static bool takes_result(const array_launch_request *request, placement_ticket ticket, unsigned age)
{
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        const buffer *b = use->array->buffer;
        if (!use->writes && b->producer &&
            b->replicas[b->producer - 1].writer.serial + age == ticket.serial)
            return true;
    }
    return false;
}

static void note_pairs(join_history *m, const array_launch_request *request, unsigned device,
                       placement_ticket ticket)
{
    bool joins = takes_result(request, ticket, 1) && takes_result(request, ticket, 2);
    bool expects_join = !joins && completes_pair(m, request);
    for (size_t i = 0; i < 2 && (joins || m->expects_join); i++)
        m->joined[i] = joins ? m->latest[i] : NULL;
    m->expects_join = expects_join;
    m->latest[0] = m->latest[1];
    m->latest[1] = joins ? NULL : request->kernel; /* the next pair starts after a join */
    m->latest_device = device;
}

void locate_note_launch(array_context *arrays, const array_launch_request *request, unsigned device)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < request->use_count; i++)
        bytes += range_size(request->uses[i].array->range);
    placement_ticket ticket = placement_note_launch(arrays->sched, device, bytes);
    note_pairs(&arrays->joins, request, device, ticket);
    for (size_t i = 0; i < request->use_count; i++) {
        const array *a = request->uses[i].array;
        replica *r = &a->buffer->replicas[device];
        if (r->was_uploaded)
            r->uploader = ticket;
        r->was_uploaded = false;
        if (a->element_count && request->uses[i].writes)
            note_write(a, device, ticket);
        else if (a->element_count)
            note_read(a->buffer, device);
    }
}
