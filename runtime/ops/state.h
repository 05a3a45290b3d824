/* state.h: one context's array operations, as the files of this folder share them. */
#ifndef OPS_STATE_H
#define OPS_STATE_H

#include "kernel/programs.h"
#include "ops/ops.h"

typedef struct gemm_library gemm_library;
typedef struct tile_kernel tile_kernel;

struct ops {
    kernel_context *kernels;
    array_context *arrays;
    struct kernel_table *table;
    struct window *window;
    _Atomic(gemm_library *) gemm;        /* NULL until it is needed */
    _Atomic(tile_kernel *) tile_kernels; /* entries are only ever added */
};

#endif
