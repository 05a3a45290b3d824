/* libraries.h: CUDA's runtime calls, BLAS and SPARSE, as the layers above use them. */
#ifndef LIBRARY_LIBRARIES_H
#define LIBRARY_LIBRARIES_H

#include "array/array.h"

typedef struct library_context library_context; /* one context's handles */

/* library_context_close() follows sched_close(), and library_context_destroy() follows when no
 * value is left. Both accept NULL. */
pk_status library_context_open(scheduler *, array_context *, library_context **out);
void library_context_close(library_context *);
void library_context_destroy(library_context *);

/* One call of a builtin. Its arity has been checked. */
typedef struct {
    library_context *libraries;
    const char *name; /* static; that of a BLAS or SPARSE routine holds its type's letter */
    const pk_value *args;
    size_t count;
    pk_value *out;
} library_request;

typedef pk_status library_function(const library_request *);

/* Calls the function, and puts its name before an error. Held work is submitted first, unless the
 * function is a routine of BLAS or SPARSE. */
pk_status library_invoke(library_function *, const library_request *);

/* devices.c */
library_function devices_list, devices_pick, devices_current, devices_count, devices_select,
    devices_attribute, devices_can_access_peer, devices_enable_peer, devices_disable_peer;

/* runtime_calls.c */
library_function runtime_synchronize, runtime_reset, runtime_start_profiler, runtime_stop_profiler,
    runtime_error_string, runtime_allocate, runtime_free, runtime_copy, runtime_prefetch,
    runtime_advise, runtime_attach;

/* streams.c */
library_function streams_create, streams_destroy, streams_synchronize, streams_wait_event,
    events_create, events_destroy, events_record, events_elapsed;

/* blas.c and sparse.c */
library_function blas_axpy, blas_gemv, blas_gemm, sparse_spmv, sparse_gemvi;

/* For the libraries that GrCUDA has and polykern has not. */
library_function library_refuse;

#endif
