/* store.h: a context's programs, each built once and kept until the context ends. */
#ifndef KERNEL_STORE_H
#define KERNEL_STORE_H

#include "kernel/kernel.h"
#include "kernel/program.h"
#include "kernel/unit.h"
#include "parser/signature.h"

enum { STORE_BUCKETS = 1024 };

typedef struct store_entry store_entry;

struct kernel_store {
    scheduler *scheduler;
    array_store *arrays;
    backend_info device; /* a copy, since values outlive the back end */
    atomic_bool closed;
    store_entry *buckets[STORE_BUCKETS]; /* guarded by the context's lock */
};

/* Compiles for the store's device, whatever the request says, and loads the result; or finds
 * that it has done so, and that no header has changed since. With `is_private` the program
 * shares its variables with no other. It lives as long as the store. Takes the lock. */
pk_status store_compile(kernel_store *, const unit_request *, bool is_private, program **out);

/* Loads a unit, unless one with the same code and kernels is loaded already. It takes *code
 * over and empties it, whatever it returns. The program lives as long as the store. */
pk_status store_load(kernel_store *, unit *code, program **out);

/* A new kernel value. `name` is a kernel's C++ name or its symbol; if there is none such,
 * PK_ERR_NAME lists those there are. `declared` may be NULL, and its own name is ignored.
 * Its list chooses among overloads, and is required if a parameter is PARAMETER_UNTYPED. */
pk_status store_kernel(kernel_store *, program *, const char *name, const signature *declared,
                       pk_value *out);

/* Fails if the context is closed or was inherited. Otherwise it takes no lock. */
pk_status store_check_open(kernel_store *);

#endif
