/* recording.h: what one recording has seen. The context's lock guards it.
 *
 * Spans say what ran, and when. Nodes and their uses say what the program asked for, in its own
 * order, so nothing in them depends on timing. */
#ifndef SCHEDULE_TRACE_RECORDING_H
#define SCHEDULE_TRACE_RECORDING_H

#include "schedule/trace/trace.h"

/* The lanes below LANE_DIRECT are streams. The host's threads have one each, up to the last. */
enum { LANE_DIRECT = SCHED_MAX_STREAMS, LANE_HOST, LANE_COUNT = LANE_HOST + 16 };

/* Nodes and arrays are known by their index plus 1, so that 0 is none. */
typedef struct {
    unsigned lane;
    task_operation operation; /* this and the next are for the device's lanes */
    transfer_cause cause;
    host_activity activity; /* for the host's lanes */
    uint32_t node, array;
    size_t bytes;
    bool is_timed;
    uint64_t queued_at;  /* by the host's clock */
    int64_t device_time; /* of its start, on a stream */
    int64_t duration;
    int64_t begin; /* since the recording began: see recording_align() */
} span;

typedef struct {
    const char *name; /* NULL for the host */
    uint32_t grid[3], block[3];
    /* For the host: */
    uint32_t array;
    unsigned access, use_count;
} node;

typedef struct {
    uint32_t array, node;
    byte_range range;
    bool writes;
} node_use;

typedef struct {
    sched_subject subject;
    const char *name;      /* optional */
    uint32_t number;       /* in the order of first use, from 1 */
    uint32_t host_node;    /* if the host was the last to use it */
    uint32_t host_uses[2]; /* that node's latest read and write */
} recorded_array;

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends, and gives false if there is no memory or the list has `limit` items. */
#define LIST_ADD(list, limit, ...)                                                                 \
    ((list).count < (limit) &&                                                                     \
     list_grow(&(list).items, &(list).capacity, (list).count, sizeof *(list).items) &&             \
     ((list).items[(list).count++] = (__VA_ARGS__), true))

bool list_grow(void *items, size_t *capacity, size_t count, size_t item_size);

struct recording {
    recording *next;
    const char *device;
    bool has_several_devices, has_one_clock;
    unsigned lane_devices[LANE_DIRECT];
    uint64_t started_at, stopped_at, first_serial;
    LIST(span) spans;
    LIST(node) nodes;
    LIST(node_use) uses;
    LIST(recorded_array) arrays;
    void *names, *array_index; /* for tsearch() */
    uint32_t used_arrays;
    size_t thread_count;
    pthread_t threads[LANE_COUNT - LANE_HOST];
    bool is_full; /* it only counts from now on, so that what it has contains no gap */
    uint64_t dropped_tasks, dropped_others;
};

/* NULL if memory ran out. */
recording *recording_new(const char *device, uint64_t first_serial);
void recording_free(recording *);

void recording_add_task(recording *, const sched_task *, unsigned stream, uint64_t queued_at);
void recording_set_time(recording *, uint64_t serial, int64_t device_time, int64_t duration);
void recording_add_interval(recording *, const trace_interval *, span model);
void recording_add_host_access(recording *, const sched_subject *, byte_range, pk_access);
void recording_name(recording *, const sched_subject *, const char *name, bool replaces);

/* Sets each timed span's `begin`, and gives the end of the last. */
int64_t recording_align(recording *);

const char *operation_name(task_operation);
const char *task_name(const sched_task *);
const char *activity_name(host_activity);

#endif
