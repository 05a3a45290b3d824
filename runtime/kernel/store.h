/* store.h: a context's programs, each built once and kept until the context ends. */
#ifndef KERNEL_STORE_H
#define KERNEL_STORE_H

#include "kernel/kernel.h"
#include "kernel/program.h"

enum { STORE_BUCKETS = 1024 };

typedef struct store_entry store_entry;

struct kernel_store {
    scheduler *scheduler;
    array_store *arrays;
    backend_info device; /* a copy, since values outlive the back end */
    atomic_bool closed;
    store_entry *buckets[STORE_BUCKETS]; /* guarded by the context's lock */
};

/* Finds or builds a program, which lives as long as the store. Takes the lock. */
pk_status store_program(kernel_store *, const char *source, const char *name, program **out);

/* Fails if the context is closed or was inherited. Otherwise it takes no lock. */
pk_status store_check_open(kernel_store *);

#endif
