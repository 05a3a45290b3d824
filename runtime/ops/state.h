/* state.h: one context's array operations, as the files of this folder share them. */
#ifndef OPS_STATE_H
#define OPS_STATE_H

#include "kernel/programs.h"
#include "ops/ops.h"

typedef struct fft_plan fft_plan;
typedef struct gemm_library gemm_library;
typedef struct solver_state solver_state;
typedef struct template_kernel template_kernel;

struct ops {
    kernel_context *kernels;
    array_context *arrays;
    struct kernel_table *table;
    struct window *window;
    _Atomic(gemm_library *) gemm;           /* NULL until it is needed */
    _Atomic(solver_state *) solver;         /* NULL until it is needed */
    template_kernel *_Atomic templates[64]; /* a hash table; entries are only ever added */
    fft_plan *fft_plans;
    _Atomic uint64_t next_seed; /* see random/generator.h */
    atomic_bool is_seeded;
    struct bounds_memo *bounds; /* see index/bounds.c; NULL until it is needed */
    pk_value part_counters;     /* see nn/paged.c; under the lock, and nil until it is needed */
};

#endif
