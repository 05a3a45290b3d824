/* host_argument.h: arrays that stand in for the host's own buffers during one launch. */
#ifndef ARRAY_INTEROP_HOST_ARGUMENT_H
#define ARRAY_INTEROP_HOST_ARGUMENT_H

#include "array/array.h"

typedef struct {
    pk_value source; /* has memory; borrowed */
    bool writes;
    uint32_t alignment; /* a power of two */
    pk_value array;     /* nil on entry; the caller releases it, even after a failure */
} host_argument;

/* Copies each argument into a contiguous array, in the order that its host declares. One that is
 * packed in the other order is refused. The arrays alias as the arguments do on the host, except
 * that a strided argument shares memory only with identical ones. On failure, *culprit is an
 * argument's index. */
pk_status host_arguments_copy_in(array_context *, host_argument *, size_t count, size_t *culprit);

/* Waits for the array's elements, and stores them in the source. */
pk_status host_argument_copy_back(const host_argument *);

#endif
