/* tensor_map.h: TensorMap values. Each launch encodes the map anew, for its array's address. */
#ifndef KERNEL_DESCRIPTOR_TENSOR_MAP_H
#define KERNEL_DESCRIPTOR_TENSOR_MAP_H

#include "kernel/indirect_argument.h"

/* The lists follow the array's axes, and hold numbers of at least 1. */
typedef struct {
    const int64_t *box, *element_strides; /* the second may be NULL */
    int64_t swizzle, l2_promotion;        /* in bytes, or 0 */
    bool fills_with_nan;
} tensor_map_options;

/* Checks the driver's rules, so that a refusal can name the one that is broken. */
pk_status tensor_map_new(array *, const tensor_map_options *, pk_value *out);

/* Fails if a store through this TensorMap could write outside its array. */
pk_status tensor_map_check_store(const indirect_argument *);

#endif
