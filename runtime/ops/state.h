/* state.h: one context's generated kernels, as the files of this folder share them. */
#ifndef OPS_STATE_H
#define OPS_STATE_H

#include "kernel/programs.h"
#include "ops/ops.h"

enum { OPS_BUCKETS = 256 };

typedef struct generated generated;
typedef struct gemm_library gemm_library;

struct ops {
    kernel_context *kernels;
    array_context *arrays;
    _Atomic(generated *) buckets[OPS_BUCKETS]; /* entries are only ever added */
    _Atomic(gemm_library *) gemm;              /* NULL until it is needed */
    atomic_bool has_compiler, lacks_compiler;  /* both are false until assign.c has looked */
};

#endif
