/* struct_argument.h: the part of argument.h that is about structs. */
#ifndef KERNEL_STRUCT_ARGUMENT_H
#define KERNEL_STRUCT_ARGUMENT_H

#include "compile/types/parameter.h"

/* For a PARAMETER_STRUCT, or for a record that stands for a vector or a complex number.
 * `to` is the parameter's bytes, which are zero. May call the host. */
pk_status struct_store(const parameter *, pk_value, unsigned char *to);

#endif
