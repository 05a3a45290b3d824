/* host_argument.h: arrays that stand in for the host's own buffers during one launch. */
#ifndef ARRAY_INTEROP_HOST_ARGUMENT_H
#define ARRAY_INTEROP_HOST_ARGUMENT_H

#include "array/array.h"

typedef struct {
    pk_value source; /* has memory; borrowed */
    bool writes;
    uint32_t alignment; /* a power of two */
    pk_value array;     /* arrives nil; the caller releases it, whatever happens */
} host_argument;

/* Gives each guest a contiguous array with its elements, in the order that its host declares. One
 * that is packed in the other order is refused. Guests alias there as they do on the host, except
 * that a strided one shares memory only with its equals. On failure, *culprit is a guest's index.
 */
pk_status host_arguments_copy_in(array_context *, host_argument *, size_t count, size_t *culprit);

/* Waits for the array's elements, and stores them in the source. */
pk_status host_argument_copy_back(const host_argument *);

#endif
