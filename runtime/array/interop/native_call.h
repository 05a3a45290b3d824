/* native_call.h: runs foreign code on the memory of arrays. */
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
} array_loan;

typedef struct {
    const array_loan *loans; /* they may overlap */
    size_t loan_count;
    void (*run)(void *user);
    void *user;
    /* `run` may queue device work of its own. Host copies are then made addressable
     * from the device, which is synchronised afterwards. */
    bool uses_device;
    /* `run` may call polykern, so the host is not told of a wait around it. */
    bool calls_back;
} array_lend_request;

/* Waits for the pending work on the loans, and calls `run` with no lock held. Until it
 * returns, conflicting uses by other threads wait. If one loan is to blame for a
 * failure, *culprit is its index; otherwise it is `loan_count`. */
pk_status array_lend(array_store *, const array_lend_request *, size_t *culprit);

#endif
