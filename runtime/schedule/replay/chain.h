/* chain.h: one graph that fits any few tasks, for bursts of launches that do not repeat.
 *
 * A chain is a valid order for all tasks, and patching even a node's kernel costs half of
 * a launch. It gives up running side by side, so it takes only very short kernels. */
#ifndef SCHEDULE_REPLAY_CHAIN_H
#define SCHEDULE_REPLAY_CHAIN_H

#include "schedule/replay/batch.h"
#include "schedule/sched.h"

enum { CHAIN_LENGTH = 12 };

/* All zeros is one that has not been used. */
typedef struct {
    backend_graph *graph;
    uint64_t rests_until;
    bool is_being_timed, is_quick;
    size_t runs_since_timed;
    sized_kernel timed[CHAIN_LENGTH];
} chain;

/* Submits CHAIN_LENGTH tasks of the batch, from `first` on, or else gives false. */
bool chain_send(chain *, scheduler *, batch *, size_t first);

void chain_close(chain *, backend *);

#endif
