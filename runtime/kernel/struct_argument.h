/* struct_argument.h: the part of argument.h that is about structs. */
#ifndef KERNEL_STRUCT_ARGUMENT_H
#define KERNEL_STRUCT_ARGUMENT_H

#include "kernel/parameter.h"

/* For a PARAMETER_STRUCT. `to` is its bytes, which are zero. May call the host. */
pk_status struct_store(const parameter *, pk_value, unsigned char *to);

/* Copies host memory that has just the parameter's size. */
pk_status struct_store_bytes(const parameter *, const pk_memory *, unsigned char *to);

#endif
