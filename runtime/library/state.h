/* state.h: what a context keeps for its libraries. Private to this folder. */
#ifndef LIBRARY_STATE_H
#define LIBRARY_STATE_H

#include "backend/cuda/driver.h"
#include "library/libraries.h"

enum { LIBRARY_MAX_ROUTINES = 32, LIBRARY_SCRATCH_BYTES = 1024 };

typedef struct blas_state blas_state;
typedef struct sparse_state sparse_state;
typedef struct event_timer event_timer;

struct library_context {
    scheduler *sched;
    array_context *arrays;
    const driver_api *driver; /* NULL on the CPU back end */

    /* Guarded by the context's lock. */
    sched_kernel routines[LIBRARY_MAX_ROUTINES];
    event_timer *timers, *spare_timers;

    /* Held for set-up that may block, with the context's lock free. A state is published once it
     * is complete, and stays until the context closes. */
    pthread_mutex_t set_up;
    backend_ptr scratch; /* device memory for calls whose result is not wanted */
    _Atomic(blas_state *) blas;
    _Atomic(sparse_state *) sparse;
};

/* Runs the step through sched_call_now(), holding `set_up`. On a GPU, `scratch` exists. */
typedef pk_status library_step(library_context *, void *call);
pk_status library_set_up(library_context *, library_step *, void *call);

/* The scheduler's record of the routine, which names it in a fault's report. `name` is static. */
sched_kernel *library_routine(library_context *, const char *name);

/* Each frees its file's handles. The device's CUDA context must be current. */
void blas_close(library_context *);
void sparse_close(library_context *);
void events_close(library_context *);

/* Arguments that several files take. */
pk_status devices_argument(library_context *, pk_value, int *ordinal);
pk_status streams_argument(library_context *, pk_value, sched_resource **order);

#endif
