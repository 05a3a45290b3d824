/* state.c: the life of a context's library handles, and what all the calls have in common. */
#include "library/state.h"

#include "core/hooks.h"

#include <stdlib.h>
#include <string.h>

pk_status library_store_open(scheduler *sched, array_store *arrays, library_store **out)
{
    const driver_api *driver = NULL;
    bool absent = false;
    *out = NULL;
    if (strcmp(sched->backend->ops->name, "cuda") == 0)
        TRY(driver_load(&driver, &absent));
    library_store *store = *out = calloc(1, sizeof *store);
    if (!store)
        return error_no_memory();
    store->sched = sched;
    store->arrays = arrays;
    store->driver = driver;
    pthread_mutex_init(&store->set_up, NULL);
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

void library_store_close(library_store *store)
{
    if (!store || !store->driver)
        return;
    backend *device = store->sched->backend;
    void *token = hooks_before_wait(store->sched->hooks);
    device->ops->call(device, NULL, &(backend_call){close_all, store});
    if (store->scratch)
        device->ops->free(device, store->scratch);
    hooks_after_wait(store->sched->hooks, token);
}

void library_store_destroy(library_store *store)
{
    if (!store)
        return;
    free(store->blas);
    free(store->sparse);
    pthread_mutex_destroy(&store->set_up);
    free(store);
}

typedef struct {
    library_store *store;
    backend_body *body;
    void *data;
} set_up_step;

static pk_status run_set_up(void *data, void *stream)
{
    const set_up_step *step = data;
    library_store *store = step->store;
    backend *device = store->sched->backend;
    pthread_mutex_lock(&store->set_up);
    pk_status status = PK_OK;
    if (store->driver && !store->scratch)
        status = device->ops->alloc(device, STORE_SCRATCH_BYTES, &store->scratch);
    if (status == PK_OK)
        status = step->body(step->data, stream);
    pthread_mutex_unlock(&store->set_up);
    return status;
}

pk_status store_set_up(library_store *store, backend_body *body, void *data)
{
    return sched_call_now(store->sched, run_set_up, &(set_up_step){store, body, data});
}

sched_kernel *store_routine(library_store *store, const char *name)
{
    sched_kernel *found = NULL;
    sched_enter_to_release(store->sched);
    for (size_t i = 0; i < STORE_MAX_ROUTINES && !found; i++) {
        if (!store->routines[i].name)
            store->routines[i].name = name;
        if (store->routines[i].name == name)
            found = &store->routines[i];
    }
    sched_leave(store->sched);
    return found;
}

pk_status library_invoke(library_function *function, const library_request *request)
{
    scheduler *s = request->store->sched;
    TRY(sched_enter(s));
    pk_status status = s->faulted ? PK_OK : sched_flush(s);
    sched_leave(s);
    TRY(status);
    status = function(request);
    /* A fault comes from earlier work, and names its own suspects. */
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
