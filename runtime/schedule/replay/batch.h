/* batch.h: tasks that are being held back, and the order that they need among themselves.
 *
 * The edges come from the tasks' real accesses, never from a prediction. */
#ifndef SCHEDULE_REPLAY_BATCH_H
#define SCHEDULE_REPLAY_BATCH_H

#include "core/os/clock.h"
#include "schedule/replay/pattern.h"

/* For a longer kernel, a launch costs under a tenth of its running time. */
#define SHORT_KERNEL_NS (30 * MICROSECONDS)

enum {
    BATCH_ACCESSES = 8 * RUN_LONGEST,
    BATCH_EDGES = 8 * RUN_LONGEST,
    BATCH_ARGS_BYTES = 256 << 10,
    TASK_MASK_WORDS = (RUN_LONGEST + 63) / 64
};

typedef struct {
    uint64_t words[TASK_MASK_WORDS];
} task_mask;

/* The held accesses to a resource form a list, newest first, that starts at its `held`. A link is
 * an index plus 1. */
typedef struct {
    uint16_t task, older, older_write;
    bool is_implied; /* another access already orders it with every task outside the batch */
} access_link;

typedef struct {
    sched_kernel *kernel; /* NULL for a *fill*: a copy, a write or a zeroing */
    uint16_t size_bit;
} sized_kernel;

/* All zeros is an empty one. */
typedef struct {
    size_t count, access_count, edge_count, args_size;
    uint64_t key;              /* a hash of the kernels and the edges */
    unsigned device;           /* of all its tasks */
    bool has_dependent_launch; /* of that device */
    bool has_fills;
    sched_resource forgotten;
    backend_node nodes[RUN_LONGEST];
    sched_kernel *kernels[RUN_LONGEST]; /* NULL for a fill */
    task_operation operations[RUN_LONGEST];
    task_mask ancestors[RUN_LONGEST];
    uint16_t first_access[RUN_LONGEST + 1];
    backend_edge edges[BATCH_EDGES];
    sched_access accesses[BATCH_ACCESSES], summary[BATCH_ACCESSES];
    access_link links[BATCH_ACCESSES];
    unsigned char args[BATCH_ARGS_BYTES];
} batch;

/* Whether a graph can hold a task of this kind. A call must also be captured. */
bool batch_accepts(const sched_task *);

/* Stores a copy of the task, or returns false if the batch is full. With `exclusive`, the task
 * counts as writing all that it touches. */
bool batch_add(batch *, const sched_task *, bool exclusive);

/* The same for a call. Each of its nodes becomes a task, with the accesses of the whole call. */
bool batch_add_call(batch *, const sched_task *, const backend_capture *);

/* Whether a held task must come before this access. */
bool batch_conflicts(const batch *, sched_access);

/* See sched_widen(). No held task conflicts with the access. */
byte_range batch_widen(const batch *, sched_access, byte_range within);

/* These borrow from the batch. */
sched_task batch_task(batch *, size_t index);
sized_kernel batch_kernel(batch *, size_t index);
backend_plan batch_plan(const batch *);

/* Whether the last task follows all the others. */
bool batch_has_one_end(const batch *);

/* Fills `summary` with the accesses of the batch as one task, and gives their count. */
size_t batch_summarise(batch *);

/* Drops the batch's references to a resource. It can then still be queried, but not submitted. */
void batch_forget(batch *, sched_resource *);

void batch_clear(batch *);

#endif
