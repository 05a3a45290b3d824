/* task.h: what the layers above hand to the scheduler. */
#ifndef SCHEDULE_TASK_H
#define SCHEDULE_TASK_H

#include "backend/backend.h"
#include "core/options.h"
#include "core/range.h"

enum { SCHED_MAX_STREAMS = 32 };

typedef struct sched_record sched_record;

enum { SUBJECT_RANK = 4 };

/* What a resource holds, as a recording names it. */
typedef struct {
    uint64_t number;  /* unique in its context */
    const char *type; /* static; NULL for scratch memory, which recordings leave out */
    size_t rank;
    int64_t shape[SUBJECT_RANK];
} sched_subject;

/* A stretch of memory, or anything else whose uses must be ordered. Zero it to initialise it, and
 * free it with sched_resource_free(). */
typedef struct {
    sched_record *records;
    uint32_t count, capacity;
    uint16_t held;                /* not 0 if a task that is held for replay uses it: see batch.h */
    bool was_replayed;            /* its last task, but for awaited ones, was a graph */
    bool is_shared;               /* other libraries use it: see fence.h */
    uint64_t address;             /* of its first byte; 0 if it is not memory */
    const sched_subject *subject; /* optional */
    size_t origin;                /* where in the subject its first byte is */
} sched_resource;

typedef struct {
    sched_resource *resource;
    byte_range range;
    bool writes;
    /* What a launch or a call really does. Unlike `writes`, no policy changes these. */
    bool is_output, overwrites; /* `overwrites`: it writes every byte and reads none */
    /* It `writes`, but only because a signature's `const` cannot be checked. Two such accesses need
     * not be ordered. */
    bool is_marked_const;
    bool is_early; /* see array_use */
} sched_access;

static inline byte_range access_addresses(sched_access access)
{
    return range_at(access.resource->address + access.range.begin, range_size(access.range));
}

/* What placement, replay and fault reports need to know of a kernel. Its owner zeroes it and sets
 * the members before `next`. It must stay alive until sched_forget_kernel() or sched_close(). */
typedef struct sched_kernel {
    const char *name;
    backend_function *functions[MAX_DEVICES]; /* none for a library's routine */
    /* It is launched in clusters. A graph's node keeps its cluster size when it is patched. */
    bool has_clusters;
    /* the device may limit its launch shapes in ways that we cannot check */
    bool may_refuse_shapes;
    bool has_children; /* it may launch kernels, so it stays out of graphs */
    bool waits_first;  /* a programmatic edge may lead to it: see backend_edge */
    struct sched_kernel *next;
    bool listed;
    bool is_captured;        /* another library's graph may launch it at any time, for good */
    uint8_t accepted_on;     /* a mask of the devices that have accepted a launch of it */
    uint64_t accepted_shape; /* the task_shape_key() of those launches */
    uint16_t short_sizes;    /* the task_size_bit() of launches that were seen to be short */
    uint64_t last_launch[SCHED_MAX_STREAMS];
} sched_kernel;

typedef enum {
    TASK_LAUNCH,
    TASK_CALL,
    TASK_UPLOAD,
    TASK_DOWNLOAD,
    TASK_COPY,
    TASK_PEER_COPY,
    TASK_WRITE,
    TASK_ZERO,
    TASK_FENCE, /* only the scheduler makes these two */
    TASK_GRAPH
} task_operation;

/* Why bytes cross between host and device. */
typedef enum {
    CAUSE_NEEDED, /* by a task, or by a read on the host */
    CAUSE_PREFETCHED,
    CAUSE_BULK_COPY,
    CAUSE_SCATTERED,
    CAUSE_EVICTED,
    CAUSE_SEARCHED, /* for stored addresses */
    CAUSE_RELAYED,  /* to a device that is no peer of the source */
    CAUSE_COUNT
} transfer_cause;

/* Identifies a queued task. All zeros is no task. */
typedef struct {
    uint64_t task;
    unsigned stream;
} sched_ticket;

/* Plain data, borrowed only until sched_submit() returns. */
typedef struct {
    task_operation operation;
    unsigned device;
    bool is_urgent;                 /* it is never held for replay */
    bool was_held;                  /* replay held it, so its call has returned */
    uint32_t foreign_count;         /* of `foreign_streams`; 0 unless it is a launch */
    const backend_foreign *foreign; /* optional: it goes on this stream of another library */
    const sched_access *accesses;
    size_t access_count;
    union {
        struct { /* TASK_LAUNCH and TASK_CALL. A call with no `kernel` is never replayed. */
            sched_kernel *kernel;
            const backend_launch *launch;
            const backend_call *call;
            /* The partners of its accesses by address, beyond those that fence.h knows of. With
             * any, its ticket is stored when it is queued. */
            void *const *foreign_streams;
            sched_ticket *ticket;
        };
        struct { /* TASK_GRAPH. A member is NULL where its node is not a launch. */
            backend_graph *graph;
            sched_kernel *const *members;
            size_t member_count;
            bool is_timed;
        };
        struct { /* TASK_FENCE */
            void *foreign_stream;
            backend_fence direction;
        };
        struct { /* The others. TASK_WRITE carries the bytes at `host` with it. */
            backend_ptr to, from;
            void *host;
            size_t size;
            bool is_reachable; /* a kernel could use the memory at `host` */
            transfer_cause cause;
            unsigned source; /* the device of a TASK_PEER_COPY's `from` */
        };
    };
} sched_task;

/* Whether the host waits for the task as soon as it has submitted it. */
static inline bool task_is_awaited(const sched_task *task)
{
    return task->operation == TASK_DOWNLOAD && task->cause == CAUSE_NEEDED;
}

static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Two launches of a kernel have the same key if a device that accepts one will accept the other. */
static inline uint64_t task_shape_key(const sched_task *task)
{
    if (!task->kernel->may_refuse_shapes)
        return 0;
    uint64_t key = hash_step(1, task->launch->shared_bytes);
    for (size_t axis = 0; axis < 3; axis++) {
        key = hash_step(key, task->launch->block[axis]);
        key = hash_step(key, task->launch->cluster[axis]);
        key = hash_step(key, task->kernel->has_clusters ? task->launch->grid[axis] : 0);
    }
    return key;
}

/* A size class: one of 16 bits, chosen by the bytes that the task touches. Classes are 16 times
 * apart, which may decide whether a graph pays. */
static inline uint16_t task_size_bit(const sched_task *task)
{
    size_t bytes = 1;
    for (size_t i = 0; i < task->access_count; i++)
        bytes += range_size(task->accesses[i].range);
    return (uint16_t)(1U << __builtin_clzll(bytes) / 4);
}

#endif
