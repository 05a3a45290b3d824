/* ops.c: opens and closes a context's array operations. */
#include "core/hooks.h"
#include "ops/codegen/kernel_table.h"
#include "ops/codegen/template.h"
#include "ops/fft/plan.h"
#include "ops/fusion/window.h"
#include "ops/gemm.h"
#include "ops/linalg/solver.h"

#include <stdlib.h>

pk_status ops_open(kernel_context *kernels, ops **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return error_no_memory();
    (*out)->kernels = kernels;
    (*out)->arrays = kernels->arrays;
    TRY(kernel_table_open(kernels, &(*out)->table));
    return window_open(*out, &(*out)->window);
}

void ops_close(ops *o)
{
    if (!o)
        return;
    void *token = hooks_before_wait(o->kernels->scheduler->hooks);
    kernel_table_close(o->table);
    hooks_after_wait(o->kernels->scheduler->hooks, token);
    window_close(o->window);
    gemm_close(o);
    solver_close(o);
    fft_close(o);
    pk_release(o->part_counters); /* No call reaches them once the scheduler has closed. */
    o->part_counters = pk_nil();
}

void ops_destroy(ops *o)
{
    if (!o)
        return;
    window_destroy(o->window);
    kernel_table_destroy(o->table);
    template_forget_kernels(o);
    gemm_destroy(o);
    solver_destroy(o);
    fft_destroy(o);
    free(o->bounds);
    free(o);
}
