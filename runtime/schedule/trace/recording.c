/* recording.c: fills a recording, up to its limits. */
#include "schedule/trace/recording.h"

#include "core/os/clock.h"
#include "parser/utf8.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_ITEMS = 100000, /* of spans, of nodes, and of arrays */
    MAX_USES = 10 * MAX_ITEMS,
    MAX_HOST_RANGES = 64, /* in one node; past that, ranges are merged across their gaps */
    MAX_NAME = 200,
    LEAST_TIME_PER_DRIFT = 10000 /* two clocks differ by 100 parts in a million at most */
};

/* After this long, the host's and the device's clocks are matched again when the device next
 * idles. */
#define CLOCKS_DRIFT_AFTER ((int64_t)(100 * MILLISECONDS))
#define PAUSE ((int64_t)(1 * MILLISECONDS))

bool list_grow(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count < *capacity)
        return true;
    void *old = NULL;
    memcpy((void *)&old, items, sizeof old);
    void *grown = realloc(old, (2 * count + 64) * item_size);
    if (!grown)
        return false;
    memcpy(items, (const void *)&grown, sizeof grown);
    *capacity = 2 * count + 64;
    return true;
}

/* ---- Names ---- */

const char *operation_name(task_operation operation)
{
    static const char *const names[] = {
        [TASK_LAUNCH] = "launch",      [TASK_CALL] = "library call", [TASK_UPLOAD] = "upload",
        [TASK_DOWNLOAD] = "download",  [TASK_COPY] = "copy",         [TASK_WRITE] = "write",
        [TASK_ZERO] = "zero",          [TASK_FENCE] = "fence",       [TASK_GRAPH] = "replay",
        [TASK_PEER_COPY] = "peer copy"};
    return names[operation];
}

const char *task_name(const sched_task *task)
{
    bool has_kernel = task->operation == TASK_LAUNCH || task->operation == TASK_CALL;
    return has_kernel && task->kernel && task->kernel->name ? task->kernel->name
                                                            : operation_name(task->operation);
}

const char *activity_name(host_activity activity)
{
    static const char *const names[] = {[HOST_AWAITS_ARRAY] = "wait",
                                        [HOST_AWAITS_ALL] = "wait for all work",
                                        [HOST_AWAITS_BACKLOG] = "wait for a full stream",
                                        [HOST_COPIES] = "bulk copy"};
    return names[activity];
}

/* Writes as \xNN the bytes that a file format would refuse, or a terminal would act on. */
static void make_printable(const char *name, text *out)
{
    while (*name && out->length < MAX_NAME) {
        uint32_t code = 0;
        size_t length = utf8_decode(name, &code);
        if (length && code >= ' ' && (code < 0x7f || code >= 0xa0) && (code & 0xfffe) != 0xfffe) {
            text_append(out, name, length);
            name += length;
        } else {
            text_format(out, "\\x%02x", (unsigned char)*name++);
        }
    }
    text_add(out, *name ? "..." : "");
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The recording's one printable copy of the name; NULL if memory ran out. */
static const char *intern(recording *r, const char *name)
{
    char **found = (char **)tfind(name, &r->names, compare_names);
    if (found)
        return *found;
    text printable = {0};
    make_printable(name, &printable);
    char *copy = printable.failed ? NULL : strdup(text_string(&printable));
    text_free(&printable);
    found = copy ? (char **)tsearch(copy, &r->names, compare_names) : NULL;
    if (!found || *found != copy)
        free(copy);
    return found ? *found : NULL;
}

/* ---- Arrays ---- */

typedef struct {
    uint64_t subject;
    uint32_t array;
} index_entry;

static int compare_entries(const void *a, const void *b)
{
    uint64_t first = ((const index_entry *)a)->subject, second = ((const index_entry *)b)->subject;
    return (first > second) - (first < second);
}

static bool is_array(const sched_subject *subject)
{
    return subject && subject->type;
}

/* 0 if there is no room for it. */
static uint32_t find_array(recording *r, const sched_subject *subject, bool adds)
{
    index_entry key = {subject->number, (uint32_t)r->arrays.count + 1};
    index_entry **found = (index_entry **)tfind(&key, &r->array_index, compare_entries);
    if (found)
        return (*found)->array;
    if (!adds || !LIST_ADD(r->arrays, MAX_ITEMS, (recorded_array){*subject}))
        return 0;
    index_entry *entry = malloc(sizeof *entry);
    if (entry)
        *entry = key;
    if (entry && tsearch(entry, &r->array_index, compare_entries))
        return key.array;
    free(entry);
    return 0;
}

static uint32_t use_array(recording *r, const sched_subject *subject)
{
    uint32_t array = is_array(subject) ? find_array(r, subject, true) : 0;
    r->is_full |= is_array(subject) && !array;
    if (array && !r->arrays.items[array - 1].number)
        r->arrays.items[array - 1].number = ++r->used_arrays;
    return array;
}

void recording_name(recording *r, const sched_subject *subject, const char *name, bool replaces)
{
    uint32_t array = find_array(r, subject, !r->is_full && !r->stopped_at);
    if (array && (replaces || !r->arrays.items[array - 1].name))
        r->arrays.items[array - 1].name = intern(r, name);
}

/* ---- Tasks ---- */

/* Whether the program asked for the task. Transfers, and copies out of scratch memory, are the
 * scheduler's own. */
static bool is_programs_own(const sched_task *task)
{
    if (task->operation == TASK_COPY)
        return is_array(task->accesses[0].resource->subject);
    return task->operation == TASK_LAUNCH || task->operation == TASK_CALL;
}

static bool add_node(recording *r, const sched_task *task)
{
    node added = {.name = intern(r, task_name(task))};
    if (task->operation == TASK_LAUNCH) {
        memcpy(added.grid, task->launch->grid, sizeof added.grid);
        memcpy(added.block, task->launch->block, sizeof added.block);
    }
    if (!added.name || !LIST_ADD(r->nodes, MAX_ITEMS, added))
        return false;
    for (const sched_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
        size_t origin = a->resource->origin;
        node_use use = {use_array(r, a->resource->subject),
                        (uint32_t)r->nodes.count,
                        {origin + a->range.begin, origin + a->range.end},
                        a->writes};
        if (r->is_full || (use.array && !LIST_ADD(r->uses, MAX_USES, use)))
            return false;
        if (use.array)
            r->arrays.items[use.array - 1].host_node = 0;
    }
    return true;
}

static bool add_task(recording *r, const sched_task *task, span added)
{
    if (is_programs_own(task)) {
        if (!add_node(r, task))
            return false;
        added.node = (uint32_t)r->nodes.count;
    }
    if (task->operation != TASK_LAUNCH && task->operation != TASK_CALL) {
        const sched_access *target = &task->accesses[task->operation == TASK_COPY];
        added.array = use_array(r, target->resource->subject);
        added.bytes = task->size;
        added.cause = task->cause;
    }
    return LIST_ADD(r->spans, MAX_ITEMS, added);
}

void recording_add_task(recording *r, const sched_task *task, unsigned stream, uint64_t queued_at)
{
    size_t nodes = r->nodes.count, uses = r->uses.count;
    span added = {.lane = stream, .operation = task->operation, .queued_at = queued_at};
    r->lane_devices[stream] = task->device;
    if (!r->is_full && add_task(r, task, added))
        return;
    r->nodes.count = nodes;
    r->uses.count = uses;
    r->is_full = true;
    r->dropped_tasks++;
}

void recording_set_time(recording *r, uint64_t serial, int64_t device_time, int64_t duration)
{
    if (serial - r->first_serial >= r->spans.count)
        return;
    span *s = &r->spans.items[serial - r->first_serial];
    s->is_timed = true;
    s->device_time = device_time;
    s->duration = duration > 0 ? duration : 0;
}

/* ---- The host ---- */

static unsigned lane_of_thread(recording *r)
{
    size_t i = 0;
    while (i < r->thread_count && !pthread_equal(r->threads[i], pthread_self()))
        i++;
    if (i == COUNT_OF(r->threads))
        return LANE_COUNT - 1;
    if (i == r->thread_count)
        r->threads[r->thread_count++] = pthread_self();
    return LANE_HOST + (unsigned)i;
}

void recording_add_interval(recording *r, const trace_interval *interval, span model)
{
    if (!r->is_full) {
        model.lane = model.lane == LANE_HOST ? lane_of_thread(r) : model.lane;
        model.array = use_array(r, &interval->subject);
        model.queued_at = interval->began > r->started_at ? interval->began : r->started_at;
        model.duration = (int64_t)(clock_now_ns() - model.queued_at);
        model.is_timed = true;
    }
    r->is_full = r->is_full || !LIST_ADD(r->spans, MAX_ITEMS, model);
    r->dropped_others += r->is_full;
}

/* All that the host does to an array between two uses on the device is one node. */
static bool add_host_access(recording *r, uint32_t array, byte_range range, pk_access access)
{
    recorded_array *a = &r->arrays.items[array - 1];
    if (!a->host_node) {
        if (!LIST_ADD(r->nodes, MAX_ITEMS, (node){.array = array}))
            return false;
        a->host_node = (uint32_t)r->nodes.count;
        a->host_uses[0] = a->host_uses[1] = 0;
    }
    node *host = &r->nodes.items[a->host_node - 1];
    bool writes = access & PK_WRITE;
    host->access |= access;
    byte_range *last = a->host_uses[writes] ? &r->uses.items[a->host_uses[writes] - 1].range : NULL;
    if (last && (host->use_count >= MAX_HOST_RANGES ||
                 (range.begin <= last->end && last->begin <= range.end))) {
        *last = range_hull(*last, range);
        return true;
    }
    if (!LIST_ADD(r->uses, MAX_USES, (node_use){array, a->host_node, range, writes}))
        return false;
    a->host_uses[writes] = (uint32_t)r->uses.count;
    host->use_count++;
    return true;
}

void recording_add_host_access(recording *r, const sched_subject *subject, byte_range range,
                               pk_access access)
{
    if (!is_array(subject) || !range_size(range))
        return;
    uint32_t array = r->is_full ? 0 : use_array(r, subject);
    r->is_full = !array || !add_host_access(r, array, range, access);
    r->dropped_others += r->is_full;
}

/* ---- Clocks ---- */

static bool is_stamped(const span *s)
{
    return s->is_timed && s->lane < LANE_DIRECT;
}

static bool is_by_clock(const recording *r, const span *s, unsigned clock)
{
    return is_stamped(s) && clock == (r->has_one_clock ? 0 : r->lane_devices[s->lane]);
}

/* The offset from the device's clock to the host's, as it was found for the times from `since`
 * on. */
typedef struct {
    unsigned clock;
    int64_t shift, since;
    bool is_known;
} clock_match;

/* No task starts before it is queued, and one that finds the device idle starts at once. So the
 * least offset that puts every start after its queuing maps the device's clock to the host's. A
 * stretch ends only at a task that was queued after all earlier ones had ended. Returns that
 * task. */
static span *align_stretch(recording *r, span *first, clock_match *match)
{
    int64_t busy_until = first->device_time, shift = INT64_MIN;
    if (match->is_known)
        shift = match->shift - (first->device_time - match->since) / LEAST_TIME_PER_DRIFT;
    span *end = first;
    for (; end < r->spans.items + r->spans.count; end++) {
        if (!is_by_clock(r, end, match->clock))
            continue;
        int64_t queued = (int64_t)(end->queued_at - r->started_at);
        if (end->device_time > first->device_time + CLOCKS_DRIFT_AFTER &&
            end->device_time > busy_until && queued > busy_until + shift + PAUSE)
            break;
        if (queued - end->device_time > shift)
            shift = queued - end->device_time;
        if (end->device_time + end->duration > busy_until)
            busy_until = end->device_time + end->duration;
    }
    for (span *s = first; s < end; s++) {
        if (is_by_clock(r, s, match->clock))
            s->begin = s->device_time + shift;
    }
    *match = (clock_match){match->clock, shift, first->device_time, true};
    return end;
}

int64_t recording_align(recording *r)
{
    for (unsigned clock = 0; clock < (r->has_several_devices ? MAX_DEVICES : 1); clock++) {
        clock_match match = {clock};
        for (size_t i = 0; i < r->spans.count;) {
            span *s = &r->spans.items[i];
            i = is_by_clock(r, s, clock) ? (size_t)(align_stretch(r, s, &match) - r->spans.items)
                                         : i + 1;
        }
    }
    int64_t ends[LANE_DIRECT] = {0}, last = 0;
    for (size_t i = 0; i < r->spans.count; i++) {
        span *s = &r->spans.items[i];
        if (is_stamped(s)) {
            /* Rounding must not make neighbours on a stream overlap. */
            s->begin = s->begin > ends[s->lane] ? s->begin : ends[s->lane];
            ends[s->lane] = s->begin + s->duration;
        } else if (s->is_timed) {
            s->begin = (int64_t)(s->queued_at - r->started_at);
        }
        if (s->is_timed && s->begin + s->duration > last)
            last = s->begin + s->duration;
    }
    return last;
}

/* ---- Life ---- */

recording *recording_new(const char *device, uint64_t first_serial)
{
    recording *r = calloc(1, sizeof *r);
    if (!r || !(r->device = intern(r, device))) {
        free(r);
        return NULL;
    }
    r->first_serial = first_serial;
    r->started_at = clock_now_ns();
    return r;
}

void recording_free(recording *r)
{
    tdestroy(r->names, free);
    tdestroy(r->array_index, free);
    free(r->spans.items);
    free(r->nodes.items);
    free(r->uses.items);
    free(r->arrays.items);
    free(r);
}
