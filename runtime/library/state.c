/* state.c: opens and closes a context's library handles, and wraps every library call. */
#include "library/state.h"

#include "core/hooks.h"

#include <stdlib.h>
#include <string.h>

pk_status library_context_open(scheduler *sched, array_context *arrays, library_context **out)
{
    const driver_api *driver = NULL;
    bool absent = false;
    *out = NULL;
    if (strcmp(sched->backend->ops->name, "cuda") == 0)
        TRY(driver_load(&driver, &absent));
    library_context *libraries = *out = calloc(1, sizeof *libraries);
    if (!libraries)
        return error_no_memory();
    libraries->sched = sched;
    libraries->arrays = arrays;
    libraries->driver = driver;
    pthread_mutex_init(&libraries->set_up, NULL);
    return PK_OK;
}

static pk_status close_all(void *data, void *stream)
{
    (void)stream;
    blas_close(data);
    sparse_close(data);
    events_close(data);
    return PK_OK;
}

void library_context_close(library_context *libraries)
{
    if (!libraries || !libraries->driver)
        return;
    backend *device = libraries->sched->backend;
    void *token = hooks_before_wait(libraries->sched->hooks);
    device->ops->call(device, NULL, &(backend_call){close_all, libraries});
    if (libraries->scratch)
        device->ops->free(device, libraries->scratch);
    hooks_after_wait(libraries->sched->hooks, token);
}

void library_context_destroy(library_context *libraries)
{
    if (!libraries)
        return;
    free(libraries->blas);
    free(libraries->sparse);
    pthread_mutex_destroy(&libraries->set_up);
    free(libraries);
}

typedef struct {
    library_context *libraries;
    library_step *run;
    void *call;
} set_up_step;

static pk_status run_set_up(void *data, void *stream)
{
    (void)stream;
    const set_up_step *step = data;
    library_context *libraries = step->libraries;
    backend *device = libraries->sched->backend;
    pthread_mutex_lock(&libraries->set_up);
    pk_status status = PK_OK;
    if (libraries->driver && !libraries->scratch)
        status = device->ops->alloc(device, LIBRARY_SCRATCH_BYTES, &libraries->scratch);
    if (status == PK_OK)
        status = step->run(libraries, step->call);
    pthread_mutex_unlock(&libraries->set_up);
    return status;
}

pk_status library_set_up(library_context *libraries, library_step *step, void *call)
{
    return sched_call_now(libraries->sched, run_set_up, &(set_up_step){libraries, step, call});
}

sched_kernel *library_routine(library_context *libraries, const char *name)
{
    sched_kernel *found = NULL;
    sched_lock(libraries->sched);
    for (size_t i = 0; i < LIBRARY_MAX_ROUTINES && !found; i++) {
        if (!libraries->routines[i].name)
            libraries->routines[i].name = name;
        if (libraries->routines[i].name == name)
            found = &libraries->routines[i];
    }
    sched_unlock(libraries->sched);
    return found;
}

static bool is_routine(library_function *function)
{
    return function == blas_axpy || function == blas_gemv || function == blas_gemm ||
           function == sparse_spmv || function == sparse_gemvi;
}

pk_status library_invoke(library_function *function, const library_request *request)
{
    scheduler *s = request->libraries->sched;
    TRY(sched_lock_if_open(s));
    pk_status status = s->faulted || is_routine(function) ? PK_OK : sched_flush(s);
    sched_unlock(s);
    TRY(status);
    status = function(request);
    /* A fault comes from earlier work, and its message already names the kernels. */
    if (status == PK_OK || status == PK_ERR_FAULT || status == PK_ERR_INTERRUPTED)
        return status;
    return error_prefix(status, "%s: ", request->name);
}

pk_status library_refuse(const library_request *request)
{
    (void)request;
    return error_set(PK_ERR_UNSUPPORTED,
                     "GrCUDA's ML (cuML) and TRT (TensorRT) are not provided by polykern; use "
                     "those libraries directly, and share arrays with them through DLPack");
}
