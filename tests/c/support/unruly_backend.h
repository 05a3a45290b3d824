/* unruly_backend.h: a back end that runs queued work in any order that its queues
 * and events allow, in memory of its own. Its only kernels are those of mix_kernel.h. */
#ifndef SUPPORT_UNRULY_BACKEND_H
#define SUPPORT_UNRULY_BACKEND_H

#include "backend/backend.h"
#include "support/mix_kernel.h"

/* By its stamps, each launch, copy and fill takes this long. */
enum { UNRULY_STEP_NS = 1000 };

typedef struct {
    uint32_t seed;
    /* The chance, in percent, of running one more step unasked. At 0, nothing runs
     * but what a wait depends on. */
    int eagerness;
    size_t memory_bytes;     /* 0: plenty */
    bool ignores_edges;      /* a graph's nodes then run in any order at all */
    int graph_failures;      /* the chance, in percent, that a call on a graph fails */
    unsigned dropped_fences; /* a bit for each backend_fence that does nothing */
    size_t driver_bytes;     /* must be free to load a module, and for a kernel's first launch */
} unruly_settings;

typedef struct {
    size_t launches_run, steps_queued, bytes_allocated;
    size_t allocations, modules_alive, driver_shortages;
    size_t graphs_built, graphs_alive, patches, captures;
    size_t misuses; /* breaches of backend.h's rules */
} unruly_counters;

backend *unruly_open(unruly_settings);
unruly_counters unruly_count(backend *);

/* While stalled, nothing runs and every wait times out. */
void unruly_stall(backend *, bool stalled);

/* As if a kernel had just failed. */
void unruly_fault(backend *);

/* How long each node of a timed graph is said to take. */
void unruly_set_node_time(backend *, uint64_t ns);

/* While this is set, launches fail for lack of memory, and so do graphs. */
void unruly_refuse_launches(backend *, bool refuses);

/* Another library's stream, a launch on it, and a wait for it. */
void *unruly_foreign_stream(backend *);
void unruly_foreign_mix(backend *, void *stream, const mix_arguments *);
void unruly_foreign_finish(backend *, void *stream);

#endif
