/* template.h: hand-written kernels, which are compiled for each set of types and constants. */
#ifndef OPS_CODEGEN_TEMPLATE_H
#define OPS_CODEGEN_TEMPLATE_H

#include "ops/state.h"

enum { TEMPLATE_CONSTANTS = 8 };

/* The kernel is compiled from types.cuh, bad_index.cuh, `header`, `definitions` and `source`, in
 * that order. Definitions must hold no size, so that a program compiles a bounded number of
 * kernels. */
typedef struct {
    const unsigned char *source; /* an embedded .cuh file */
    const char *name;            /* of an extern "C" kernel in it */
    const char *definitions;     /* such as "typedef t_float32 Element;" */
    backend_launch shape;        /* the grid, the block and the shared memory */
    bool contracts;              /* the compiler may fuse a multiply with an add */
    const unsigned char *header; /* optional: an embedded file that several sources share */
    /* In `definitions`, $0 stands for the first of these, and @0 for the type that has its number,
     * such as t_float32. That saves formatting them at each launch. */
    int32_t constants[TEMPLATE_CONSTANTS];
} template_launch;

/* An array, or the bytes of a number or a struct. All zeros is a null pointer or 0. An array is
 * passed as the address of its first element, whatever its strides. */
typedef struct {
    const array *array;
    const void *bytes; /* as many as the parameter has */
    bool overwrites;   /* the kernel writes every element and reads none, so none is cleared */
    bool is_report;    /* the parameter is a BadIndex *: see bad_index.cuh */
} template_argument;

/* Compiles the kernel if need be, and queues it. Its accesses are inferred, as for any kernel. A
 * grid with no blocks queues nothing. The lock must be free. */
pk_status template_run(ops *, const template_launch *, const template_argument *, size_t count);

void template_forget_kernels(ops *);

#endif
