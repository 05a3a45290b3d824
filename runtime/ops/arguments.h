/* arguments.h: reads the arguments of array operations. */
#ifndef OPS_ARGUMENTS_H
#define OPS_ARGUMENTS_H

#include "ops/extents.h"

/* Sorts positional arguments and keywords into `slots`, one for each of `names`, which ends in
 * NULL. Those after the first `required` are nil if left out. The slots are borrowed. */
pk_status arguments_bind(const pk_value *args, size_t count, const char *const *names,
                         size_t required, pk_value *slots);

/* An array, a number or a boolean, owned. Host buffers and sequences are copied to arrays. A buffer
 * of rank 0, or such an array of another context, becomes a typed number. */
pk_status arguments_operand(array_context *, pk_value, pk_value *out);

/* The same, but it must be an array. */
pk_status arguments_array(array_context *, pk_value, pk_value *out);

/* These leave *out as it is for nil. */
pk_status arguments_type(pk_value, unsigned *out);
pk_status arguments_flag(pk_value, const char *name, bool *out);

/* A number or a sequence of them, each `min` or more. */
pk_status arguments_sizes(pk_value, const char *what, int64_t min, extents *out);

/* Sets a bit in *out for each axis that is named, or for every axis if the value is nil. If
 * `listed` is not NULL, it gets the named axes in order, with negative ones counted from the end.
 */
pk_status arguments_axes(pk_value, size_t rank, uint64_t *out, extents *listed);

#endif
