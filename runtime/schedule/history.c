/* history.c: a resource's list of accesses.
 *
 * Invariant: every unfinished access is either listed, or is ordered before a listed one that has
 * all its conflicts. The list has a maximum length, so a task costs the same however many slices
 * and readers came before it. */
#include "schedule/history.h"

#include "core/error.h"
#include "schedule/sched.h"

#include <stdlib.h>

/* Folding leaves at most a read and a write for each stream: half of this. */
enum { MAX_RECORDS = 4 * SCHED_MAX_STREAMS };

struct sched_record {
    byte_range range;
    uint64_t task;
    unsigned stream;
    bool writes, is_launch, is_marked_const;
};

static bool is_hazard(const sched_record *earlier, sched_access access, unsigned hazards,
                      const uint64_t *finished)
{
    unsigned kind = 1U << (2 * access.writes + earlier->writes);
    if (access.is_marked_const && earlier->is_marked_const)
        kind = HAZARD_READ_AFTER_READ;
    return (hazards & kind) && earlier->task > finished[earlier->stream];
}

static bool holds(const task_set *set, const sched_record *record)
{
    return task_set_has(set, record->stream) && set->task[record->stream] >= record->task;
}

void history_collect(sched_access access, unsigned hazards, const uint64_t *finished,
                     task_set *needs)
{
    for (uint32_t i = 0; i < access.resource->count; i++) {
        const sched_record *record = &access.resource->records[i];
        if (!is_hazard(record, access, hazards, finished) ||
            !range_overlaps(record->range, access.range) || holds(needs, record))
            continue;
        if (!needs->streams || (record->is_launch && !needs->has_launch))
            needs->first = record->stream;
        needs->has_launch |= record->is_launch;
        needs->streams |= 1U << record->stream;
        needs->task[record->stream] = record->task;
    }
}

byte_range history_widen(sched_access access, const uint64_t *finished, byte_range within)
{
    task_set needs = {0};
    history_collect(access, HAZARDS_REAL, finished, &needs);
    for (uint32_t i = 0; i < access.resource->count; i++) {
        const sched_record *record = &access.resource->records[i];
        if (!is_hazard(record, access, HAZARDS_REAL, finished) || holds(&needs, record) ||
            !range_overlaps(record->range, within))
            continue;
        within = range_stop_short(within, access.range, record->range);
    }
    return within;
}

pk_status history_reserve(sched_resource *resource, size_t count)
{
    size_t needed = resource->count + count;
    if (needed <= resource->capacity || resource->capacity == MAX_RECORDS)
        return PK_OK;
    size_t capacity = 2 * needed < MAX_RECORDS ? 2 * needed : MAX_RECORDS;
    sched_record *records = realloc(resource->records, capacity * sizeof *records);
    if (!records)
        return error_no_memory();
    resource->records = records;
    resource->capacity = (uint32_t)capacity;
    return PK_OK;
}

/* Merges each stream's reads into one, and likewise its writes. That can only add dependencies. */
static void fold(sched_resource *resource)
{
    sched_record *merged[SCHED_MAX_STREAMS][2] = {{NULL}};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < resource->count; i++) {
        sched_record record = resource->records[i];
        sched_record **slot = &merged[record.stream][record.writes];
        if (*slot) {
            record.range = range_hull(record.range, (*slot)->range);
            record.is_marked_const &= (*slot)->is_marked_const;
        } else {
            *slot = &resource->records[kept++];
        }
        **slot = record; /* A stream's records are in order, so this one is the latest. */
    }
    resource->count = kept;
}

void history_add(sched_access access, unsigned stream, uint64_t task, bool is_launch,
                 const uint64_t *finished)
{
    sched_resource *resource = access.resource;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < resource->count; i++) {
        const sched_record *old = &resource->records[i];
        bool is_alike =
            old->writes == access.writes && old->is_marked_const == access.is_marked_const;
        bool replaced =
            range_covers(access.range, old->range) &&
            ((access.writes && !access.is_marked_const) || (is_alike && old->stream == stream));
        if (!replaced && old->task > finished[old->stream])
            resource->records[kept++] = *old;
    }
    resource->count = kept;
    if (kept == MAX_RECORDS)
        fold(resource);
    resource->records[resource->count++] = (sched_record){
        access.range, task, stream, access.writes, is_launch, access.is_marked_const};
}

void history_inherit(sched_resource *resource, const sched_resource *from, const uint64_t *finished)
{
    const sched_record *last = &from->records[from->count - 1];
    /* This replaces every record, so it needs no more room. */
    history_add((sched_access){resource, {0, SIZE_MAX}, true}, last->stream, last->task,
                last->is_launch, finished);
}

void sched_resource_free(sched_resource *resource)
{
    free(resource->records);
    *resource = (sched_resource){0};
}
