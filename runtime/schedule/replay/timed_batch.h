/* timed_batch.h: times a batch that was queued task by task, to learn whether its kernels are
 * short.
 *
 * The tasks of a graph end together. That would hurt if unrelated long kernels shared one, so they
 * must be seen to be short first. */
#ifndef SCHEDULE_REPLAY_TIMED_BATCH_H
#define SCHEDULE_REPLAY_TIMED_BATCH_H

#include "schedule/replay/batch.h"
#include "schedule/stream.h"

/* All zeros if no batch is being timed. */
typedef struct {
    uint64_t deadline; /* 0 unless a batch is being timed */
    uint64_t key;
    task_set tasks;
    size_t count;
    sized_kernel kernels[RUN_LONGEST];
} timed_batch;

/* Put these around the batch's submission. The first returns false if another is still being
 * timed. */
bool timed_batch_begin(timed_batch *, const scheduler *, batch *);
void timed_batch_end(timed_batch *, const scheduler *);

/* Returns true, once, if the batch was seen to end in time, and marks its kernels as short. With
 * `poll`, it asks the device. */
bool timed_batch_was_short(timed_batch *, scheduler *, bool poll);

#endif
