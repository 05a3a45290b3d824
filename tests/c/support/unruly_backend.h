/* unruly_backend.h: a back end that runs queued work in any order that its queues
 * and events allow, in memory of its own. Its only kernels are those of mix_kernel.h. */
#ifndef SUPPORT_UNRULY_BACKEND_H
#define SUPPORT_UNRULY_BACKEND_H

#include "backend/backend.h"

typedef struct {
    uint32_t seed;
    /* The chance, in percent, of running one more step unasked. At 0, nothing runs
     * but what a wait depends on. */
    int eagerness;
    size_t memory_bytes; /* 0: plenty */
} unruly_settings;

typedef struct {
    size_t launches_run, steps_queued, bytes_allocated;
    size_t misuses; /* breaches of backend.h's rules */
} unruly_counters;

backend *unruly_open(unruly_settings);
unruly_counters unruly_count(backend *);

/* While stalled, nothing runs and every wait times out. */
void unruly_stall(backend *, bool stalled);

#endif
