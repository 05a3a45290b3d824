/* chain.h: one graph of nodes in a row, for bursts of launches that do not repeat.
 *
 * A row is a valid order for any tasks, and patching a node, even its kernel, costs half of a
 * launch. But the tasks can no longer run side by side, so the chain takes only very short
 * kernels. */
#ifndef SCHEDULE_REPLAY_CHAIN_H
#define SCHEDULE_REPLAY_CHAIN_H

#include "schedule/replay/batch.h"
#include "schedule/sched.h"

enum { CHAIN_LENGTH = 12 };

/* All zeros is one that has not been used. */
typedef struct {
    backend_graph *graph;
    uint64_t unused_until;
    bool is_being_timed, is_quick;
    size_t runs_since_timed;
    sized_kernel timed[CHAIN_LENGTH];
} chain;

/* Submits CHAIN_LENGTH tasks of the batch, from `first` on. Returns false if it did not. */
bool chain_send(chain *, scheduler *, batch *, size_t first);

void chain_close(chain *, backend *);

#endif
