/* native_call.h: runs native code on the memory of arrays. */
#ifndef ARRAY_INTEROP_NATIVE_CALL_H
#define ARRAY_INTEROP_NATIVE_CALL_H

#include "array/array.h"

/* One pointer argument. */
typedef struct {
    array *array; /* contiguous; NULL if only an address is known */
    /* Receives the address to pass. With no `array` it already holds one, which is
     * replaced if it lies in an array whose device address was handed out. */
    uint64_t *address;
    bool writes, on_device;
} native_pointer;

typedef struct {
    const native_pointer *pointers; /* they may overlap */
    size_t pointer_count;
    void (*run)(void *user);
    void *user;
    /* `run` may queue device work of its own. Host copies are then made addressable
     * from the device, which is synchronised afterwards. */
    bool uses_device;
    /* `run` may call polykern, so the host is not told of a wait around it. */
    bool calls_back;
} native_call;

/* Waits for the pending work on the arrays, and calls `run` with no lock held. Until it returns,
 * conflicting uses by other threads wait. If one pointer is to blame for a failure, *culprit is its
 * index; otherwise it is `pointer_count`. */
pk_status native_call_run(array_context *, const native_call *, size_t *culprit);

#endif
