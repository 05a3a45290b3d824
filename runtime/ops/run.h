/* run.h: launches generated kernels. The lock must be free. */
#ifndef OPS_RUN_H
#define OPS_RUN_H

#include "ops/codegen/kernel_table.h"
#include "ops/codegen/plan.h"
#include "ops/state.h"

/* A launch may fail after it was queued, as when the wait that follows is interrupted. */
typedef struct {
    bool is_pending;  /* the caller sets this if the nodes come from the window */
    bool has_stored;  /* the element-wise results are queued */
    bool has_reduced; /* so are those of the reductions */
} run_progress;

/* The plan and the kernels are for this draft. */
pk_status run_draft(ops *, const draft *, plan *, const generated *, run_progress *);

/* Runs a draft of one node, and compiles its kernel if need be. */
pk_status run_alone(ops *, draft *, const op_node *, run_progress *);

#endif
