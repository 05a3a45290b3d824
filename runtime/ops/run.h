/* run.h: finds or builds an expression's kernels, and launches them. */
#ifndef OPS_RUN_H
#define OPS_RUN_H

#include "ops/plan.h"
#include "ops/state.h"

/* The expression is resolved, and the plan is for these inputs. `name` is a C identifier. */
pk_status run_expression(ops *, const char *name, const expression *, const pk_value *inputs,
                         size_t input_count, const plan *);

void run_forget_kernels(ops *);

#endif
