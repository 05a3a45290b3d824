/* timed_batch.h: watches a batch that went out task by task, to learn whether its kernels are
 * short.
 *
 * Tasks in one graph end together. That must not be tried on kernels that may be long and
 * have nothing to do with each other, so they first have to pass a trial. */
#ifndef SCHEDULE_REPLAY_TIMED_BATCH_H
#define SCHEDULE_REPLAY_TIMED_BATCH_H

#include "schedule/replay/batch.h"
#include "schedule/stream.h"

/* All zeros is none. */
typedef struct {
    uint64_t deadline; /* 0 unless one is open */
    uint64_t key;
    task_set tasks;
    size_t count;
    sized_kernel kernels[RUN_LONGEST];
} timed_batch;

/* Bracket the batch's submission. timed_batch_begin() gives false if a trial is still open. */
bool timed_batch_begin(timed_batch *, const scheduler *, batch *);
void timed_batch_end(timed_batch *, const scheduler *);

/* True, once, if the batch was seen to end in time: its kernels are then marked as short.
 * Asks the device if `poll`. */
bool timed_batch_was_short(timed_batch *, scheduler *, bool poll);

#endif
