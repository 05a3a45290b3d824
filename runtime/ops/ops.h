/* ops.h: array operations, as the language uses them. docs/reference/operations.md has their
 * meaning.
 *
 * An operand is an array, a number, a boolean, or a host buffer or nested sequence, which is
 * copied. functions/function.h has the functions that users call. Any thread may call these. */
#ifndef OPS_OPS_H
#define OPS_OPS_H

#include "kernel/kernel.h"
#include "ops/table.h"

typedef struct ops ops; /* one context's generated kernels */

/* ops_close() follows sched_close(). ops_destroy() follows when no value is left. Both accept
 * NULL. */
pk_status ops_open(kernel_context *, ops **out);
void ops_close(ops *);
void ops_destroy(ops *);

/* The operation that a script's operator stands for, such as "<=", on one operand or two. */
pk_status ops_operator(ops *, const char *symbol, const pk_value *operands, size_t count,
                       pk_value *out);

/* A view_assigner, whose `user` is the ops. */
pk_status ops_assign(void *user, pk_value target, pk_value source, bool *done);

/* The builtin `fuse`. */
pk_status ops_fuse(ops *, pk_value given, pk_value *out);

#endif
