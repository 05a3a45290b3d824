/* argument.h: turns a value into what a parameter holds, or refuses it.
 * Messages are ready for a prefix that names the parameter. */
#ifndef KERNEL_ARGUMENT_H
#define KERNEL_ARGUMENT_H

#include "array/array.h"
#include "compile/types/parameter.h"

/* For a pointer. *out is the array, borrowed, or NULL for a null pointer. */
pk_status argument_array(const parameter *, pk_value, array **out);

/* For any other parameter. `to` is its bytes, which are zero. May call the host. */
pk_status argument_store(const parameter *, pk_value, unsigned char *to);

/* ---- struct_argument.c ---- */

/* A host's record gives its layout in this member, which is not a public interface. */
#define LAYOUT_MEMBER "_layout"

#define UNKNOWN_FIELDS "the compiled code does not show the struct's fields"

/* For a PARAMETER_STRUCT, or for a record that stands for a vector or a complex number.
 * `to` is the parameter's bytes, which are zero. May call the host. */
pk_status struct_store(const parameter *, pk_value, unsigned char *to);

#endif
