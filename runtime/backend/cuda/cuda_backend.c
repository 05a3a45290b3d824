/* cuda_backend.c: backend.h on the CUDA Driver API. Its handles are the driver's own.
 *
 * The primary context is shared with the process's other CUDA libraries. It is
 * retained for good, since the last release would reset it. */
#include "backend/cuda/call.h"
#include "backend/cuda/capture.h"
#include "backend/cuda/graph.h"
#include "backend/cuda/texture.h"
#include "core/error.h"
#include "core/os/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A wait spins at first, since waking from a sleep costs more than a short kernel. */
#define SPIN_NS (2 * MILLISECONDS)
#define NAP_NS (50 * MICROSECONDS)

enum { JIT_LOG_BYTES = 4096, NEARLY_FULL = 256 << 20 };
enum { FIRST_WITH_CLUSTERS = 90, FIRST_WITH_DEPENDENT_LAUNCH = 90 };

/* ---- Memory ---- */

static pk_status cuda_alloc(backend *self, size_t bytes, backend_ptr *out)
{
    CUdeviceptr address = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, alloc, &address, bytes ? bytes : 1);
    *out = address;
    return cuda_end(&call, "allocate device memory");
}

static void cuda_free(backend *self, backend_ptr address)
{
    cuda_call call = cuda_begin(self);
    STEP(call, free, address);
    cuda_end_quietly(&call);
}

static size_t cuda_free_bytes(backend *self)
{
    size_t left = 0, total = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, memory_info, &left, &total);
    cuda_end_quietly(&call);
    return call.result == DRIVER_OK ? left : SIZE_MAX;
}

static pk_status cuda_pin(backend *self, void *host, size_t bytes)
{
    cuda_call call = cuda_begin(self);
    STEP(call, host_register, host, bytes, DRIVER_REGISTER_PORTABLE | DRIVER_REGISTER_MAPPED);
    return cuda_end(&call, "pin host memory");
}

static void cuda_unpin(backend *self, void *host)
{
    cuda_call call = cuda_begin(self);
    STEP(call, host_unregister, host);
    cuda_end_quietly(&call);
}

static bool cuda_is_pinned(backend *self, const void *host, size_t bytes)
{
    unsigned long long first = 0, last = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, pointer_attribute, &first, DRIVER_POINTER_BUFFER_ID, (uintptr_t)host);
    STEP(call, pointer_attribute, &last, DRIVER_POINTER_BUFFER_ID, (uintptr_t)host + bytes - 1);
    cuda_end_quietly(&call);
    return call.result == DRIVER_OK && first == last;
}

static pk_status cuda_check_memory(backend *self, backend_ptr address)
{
    int ordinal = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, pointer_attribute, &ordinal, DRIVER_POINTER_DEVICE, address);
    pk_status status = cuda_end(&call, "find the tensor's memory");
    if (status == PK_ERR_DRIVER)
        return error_set(PK_ERR_VALUE, "the tensor's address is not in GPU memory");
    if (status == PK_OK && ordinal != 0)
        return error_set(PK_ERR_UNSUPPORTED,
                         "the tensor is on GPU %d, and memory is shared only on GPU 0", ordinal);
    return status;
}

/* ---- Modules ---- */

static pk_status cuda_module_load(backend *self, const backend_image *image, backend_module **out)
{
    char log[JIT_LOG_BYTES] = "";
    CUjit_option names[] = {DRIVER_JIT_LOG, DRIVER_JIT_LOG_SIZE};
    void *values[] = {log, (void *)(uintptr_t)(sizeof log - 1)};
    CUmodule module = NULL;
    cuda_call call = cuda_begin(self);
    STEP(call, module_load, &module, image->binary ? image->binary : image->ptx, 2, names, values);
    *out = (backend_module *)module;
    pk_status status = cuda_end(&call, image->binary ? "load the cubin" : "load the PTX");
    if (status != PK_ERR_DRIVER)
        return status;
    int version = driver_cuda_version();
    return error_set(status, "the driver, for CUDA %d.%d, %s%s%s", version / 1000,
                     version % 1000 / 10, pk_last_error(), *log ? "\n" : "", log);
}

static pk_status cuda_assemble(backend *self, const char *ptx, const void *library,
                               size_t library_size, void **binary, size_t *size)
{
    char log[JIT_LOG_BYTES] = "";
    CUjit_option names[] = {DRIVER_JIT_LOG, DRIVER_JIT_LOG_SIZE};
    void *values[] = {log, (void *)(uintptr_t)(sizeof log - 1)};
    CUlinkState link = NULL;
    void *linked = NULL;
    cuda_call call = cuda_begin(self);
    STEP(call, link_create, 2, names, values, &link);
    STEP(call, link_add, link, DRIVER_JIT_PTX, (void *)ptx, strlen(ptx) + 1, NULL, 0, NULL, NULL);
    if (library_size)
        STEP(call, link_add, link, DRIVER_JIT_LIBRARY, (void *)library, library_size, "library", 0,
             NULL, NULL);
    STEP(call, link_complete, link, &linked, size);
    *binary = call.result == DRIVER_OK ? malloc(*size) : NULL;
    if (*binary)
        memcpy(*binary, linked, *size);
    if (link)
        call.api->link_destroy(link);
    pk_status status = cuda_end(&call, "assemble the PTX");
    if (status != PK_OK)
        return *log ? error_set(status, "%s\n%s", pk_last_error(), log) : status;
    return *binary ? PK_OK : error_no_memory();
}

static void cuda_module_unload(backend *self, backend_module *module)
{
    cuda_call call = cuda_begin(self);
    STEP(call, module_unload, (CUmodule)module);
    cuda_end_quietly(&call);
}

static pk_status cuda_module_function(backend *self, backend_module *module, const char *symbol,
                                      const char *name, backend_function **out,
                                      backend_function_info *info)
{
    CUfunction function = NULL;
    int max_threads = 0, static_shared = 0, needs_clusters = 0, cluster[3] = {0};
    cuda_call call = cuda_begin(self);
    STEP(call, module_function, &function, (CUmodule)module, symbol);
    /* Load the function now. Lazy loading may wait for running kernels, which a launch must never
     * do. */
    if (call.api->function_load)
        STEP(call, function_load, function);
    STEP(call, function_get, &max_threads, DRIVER_FUNCTION_MAX_THREADS, function);
    STEP(call, function_get, &static_shared, DRIVER_FUNCTION_STATIC_SHARED, function);
    STEP(call, function_set, function, DRIVER_FUNCTION_DYNAMIC_SHARED,
         (int)self->info.max_shared_bytes - static_shared);
    if (self->info.architecture >= FIRST_WITH_CLUSTERS) {
        STEP(call, function_get, &needs_clusters, DRIVER_FUNCTION_NEEDS_CLUSTERS, function);
        STEP(call, function_get, &cluster[0], DRIVER_FUNCTION_CLUSTER_WIDTH, function);
        STEP(call, function_get, &cluster[1], DRIVER_FUNCTION_CLUSTER_HEIGHT, function);
        STEP(call, function_get, &cluster[2], DRIVER_FUNCTION_CLUSTER_DEPTH, function);
        STEP(call, function_set, function, DRIVER_FUNCTION_LARGE_CLUSTERS, 1);
    }
    *out = (backend_function *)function;
    *info =
        (backend_function_info){(uint32_t)max_threads,
                                (uint32_t)static_shared,
                                needs_clusters || cluster[0],
                                {(uint32_t)cluster[0], (uint32_t)cluster[1], (uint32_t)cluster[2]}};
    pk_status status = cuda_end(&call, "load the kernel");
    if (call.result == DRIVER_NOT_FOUND)
        return error_set(PK_ERR_NAME, "the module has no kernel '%s'", name);
    return status;
}

static pk_status cuda_module_variable(backend *self, backend_module *module, const char *symbol,
                                      backend_ptr *out, size_t *size)
{
    CUdeviceptr address = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, module_variable, &address, size, (CUmodule)module, symbol);
    *out = address;
    pk_status status = cuda_end(&call, "find a variable");
    if (call.result == DRIVER_NOT_FOUND)
        return error_set(PK_ERR_NAME, "the module has no variable '%s'", symbol);
    return status;
}

static pk_status cuda_resident_blocks(backend *self, backend_function *function, uint32_t threads,
                                      uint32_t shared_bytes, uint32_t *out)
{
    int each = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, occupancy, &each, (CUfunction)function, (int)threads, shared_bytes);
    *out = (uint32_t)each * self->info.multiprocessors;
    return cuda_end(&call, "count the blocks that can run at once");
}

static pk_status cuda_cluster_limit(backend *self, backend_function *function,
                                    const uint32_t block[3], uint32_t shared_bytes, uint32_t *out)
{
    int limit = 0;
    /* The size is ignored, but a kernel that needs clusters is refused without one. */
    driver_attribute any = {DRIVER_LAUNCH_CLUSTER, {{1, 1, 1}}};
    driver_launch shape = {{1, 1, 1},    {block[0], block[1], block[2]},
                           shared_bytes, ((cuda_backend *)self)->idle_stream,
                           &any,         1};
    cuda_call call = cuda_begin(self);
    if (self->info.architecture >= FIRST_WITH_CLUSTERS)
        STEP(call, cluster_limit, &limit, (CUfunction)function, &shape);
    *out = (uint32_t)limit;
    return cuda_end(&call, "find the largest cluster");
}

static pk_status cuda_parameter_offset(backend *self, backend_function *function, size_t index,
                                       uint32_t *offset)
{
    if (!((cuda_backend *)self)->api->function_parameter)
        return error_set(PK_ERR_UNSUPPORTED,
                         "a parameter aligned to more than %d bytes needs a driver for CUDA 12.4 "
                         "or later",
                         BACKEND_PORTABLE_ALIGNMENT);
    size_t found = 0, size = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, function_parameter, (CUfunction)function, index, &found, &size);
    *offset = (uint32_t)found;
    return cuda_end(&call, "locate a parameter");
}

/* ---- Queues ---- */

static pk_status cuda_queue_create(backend *self, backend_queue **out)
{
    CUstream stream = NULL;
    cuda_call call = cuda_begin(self);
    STEP(call, stream_create, &stream, DRIVER_STREAM_NON_BLOCKING);
    *out = (backend_queue *)stream;
    return cuda_end(&call, "create a stream");
}

static void cuda_queue_destroy(backend *self, backend_queue *queue)
{
    cuda_call call = cuda_begin(self);
    if (call.result == DRIVER_OK) {
        call.api->stream_synchronize((CUstream)queue);
        call.api->stream_destroy((CUstream)queue);
    }
    cuda_end_quietly(&call);
}

static pk_status cuda_upload(backend *self, backend_queue *queue, backend_ptr to, const void *from,
                             size_t bytes)
{
    cuda_call call = cuda_begin(self);
    STEP(call, upload, to, from, bytes, (CUstream)queue);
    return cuda_end(&call, "copy to the device");
}

static pk_status cuda_download(backend *self, backend_queue *queue, void *to, backend_ptr from,
                               size_t bytes)
{
    cuda_call call = cuda_begin(self);
    STEP(call, download, to, from, bytes, (CUstream)queue);
    return cuda_end(&call, "copy from the device");
}

static pk_status cuda_copy(backend *self, backend_queue *queue, backend_ptr to, backend_ptr from,
                           size_t bytes)
{
    cuda_call call = cuda_begin_queuing(self);
    STEP(call, copy, to, from, bytes, (CUstream)queue);
    return cuda_end(&call, "copy on the device");
}

/* Logical devices on one GPU share its context, and a peer copy needs two different contexts. */
static pk_status cuda_copy_from_peer(backend *self, backend_queue *queue, backend_ptr to,
                                     backend *source, backend_ptr from, size_t bytes)
{
    CUcontext ours = ((cuda_backend *)self)->context, theirs = ((cuda_backend *)source)->context;
    if (ours == theirs)
        return cuda_copy(self, queue, to, from, bytes);
    cuda_call call = cuda_begin(self);
    STEP(call, copy_peer, to, ours, from, theirs, bytes, (CUstream)queue);
    return cuda_end(&call, "copy between devices");
}

/* The bytes travel as the values of fills, one for each run of equal words. A copy
 * from pageable memory is allowed to wait for its stream, and one from pinned
 * memory would queue behind other streams' large uploads. */
static pk_status cuda_write(backend *self, backend_queue *queue, backend_ptr to, const void *from,
                            size_t bytes)
{
    cuda_call call = cuda_begin_queuing(self);
    for (const unsigned char *next = from; bytes;) {
        size_t width = 4;
        while (to % width || bytes < width)
            width /= 2;
        size_t run = width;
        while (run + width <= bytes && memcmp(next, next + run, width) == 0)
            run += width;
        uint32_t word = 0;
        memcpy(&word, next, width);
        if (width == 4)
            STEP(call, set32, to, word, run / width, (CUstream)queue);
        else if (width == 2)
            STEP(call, set16, to, (uint16_t)word, run / width, (CUstream)queue);
        else
            STEP(call, set8, to, (uint8_t)word, run, (CUstream)queue);
        to += run;
        next += run;
        bytes -= run;
    }
    return cuda_end(&call, "write to the device");
}

static pk_status cuda_zero(backend *self, backend_queue *queue, backend_ptr to, size_t bytes)
{
    cuda_call call = cuda_begin_queuing(self);
    STEP(call, set8, to, 0, bytes, (CUstream)queue);
    return cuda_end(&call, "clear device memory");
}

static driver_launch launch_shape_of(const backend_launch *launch, CUstream stream,
                                     driver_attribute *attributes, unsigned count)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    return (driver_launch){{grid[0], grid[1], grid[2]},
                           {block[0], block[1], block[2]},
                           launch->shared_bytes,
                           stream,
                           attributes,
                           count};
}

/* This call takes no packed arguments, only a pointer to each. */
static pk_status launch_cooperatively(backend *self, CUstream stream, const backend_launch *launch)
{
    void **each = calloc(launch->arg_count + 1, sizeof *each);
    if (!each)
        return error_no_memory();
    for (uint32_t i = 0; i < launch->arg_count; i++)
        each[i] = (char *)launch->args + launch->arg_offsets[i];
    const uint32_t *grid = launch->grid, *block = launch->block;
    cuda_call call = cuda_begin(self);
    if (launch->cluster[0]) {
        driver_attribute both[] = {{DRIVER_LAUNCH_CLUSTER, cuda_cluster_of(launch)},
                                   {DRIVER_LAUNCH_COOPERATIVE, {{1}}}};
        driver_launch shape = launch_shape_of(launch, stream, both, 2);
        STEP(call, launch_with, &shape, (CUfunction)launch->function, each, NULL);
    } else {
        STEP(call, launch_cooperative, (CUfunction)launch->function, grid[0], grid[1], grid[2],
             block[0], block[1], block[2], launch->shared_bytes, stream, each);
    }
    free(each);
    return cuda_end(&call, "launch cooperatively");
}

static pk_status cuda_launch(backend *self, backend_queue *queue, const backend_launch *launch)
{
    if (launch->is_cooperative)
        return launch_cooperatively(self, (CUstream)queue, launch);
    size_t size = launch->args_size;
    void *packed[] = {(void *)DRIVER_LAUNCH_BUFFER, (void *)launch->args,
                      (void *)DRIVER_LAUNCH_BUFFER_SIZE, &size, NULL};
    const uint32_t *grid = launch->grid, *block = launch->block;
    cuda_call call = cuda_begin_queuing(self);
    if (launch->cluster[0]) {
        driver_attribute cluster = {DRIVER_LAUNCH_CLUSTER, cuda_cluster_of(launch)};
        driver_launch shape = launch_shape_of(launch, (CUstream)queue, &cluster, 1);
        STEP(call, launch_with, &shape, (CUfunction)launch->function, NULL, size ? packed : NULL);
    } else {
        STEP(call, launch, (CUfunction)launch->function, grid[0], grid[1], grid[2], block[0],
             block[1], block[2], launch->shared_bytes, (CUstream)queue, NULL, size ? packed : NULL);
    }
    return cuda_end(&call, "launch");
}

static pk_status cuda_call_library(backend *self, backend_queue *queue, const backend_call *work)
{
    cuda_call call = cuda_begin(self);
    if (call.result != DRIVER_OK)
        return cuda_end(&call, "call a library");
    pk_status status = work->body(work->data, queue);
    /* A library has no status of its own for an earlier kernel's fault. */
    if (status != PK_OK && status != PK_ERR_FAULT)
        STEP(call, stream_synchronize, ((cuda_backend *)self)->idle_stream);
    TRY(cuda_end(&call, "call a library"));
    /* Nor does it always say that memory ran out, when it fails to load its code. */
    if (status == PK_ERR_DRIVER && cuda_free_bytes(self) < NEARLY_FULL)
        return error_prefix(PK_ERR_MEMORY, "the device's memory is full: ");
    return status;
}

/* ---- Events ---- */

static pk_status cuda_event_create(backend *self, backend_event **out)
{
    CUevent event = NULL;
    cuda_call call = cuda_begin(self);
    STEP(call, event_create, &event, DRIVER_EVENT_NO_TIMING);
    *out = (backend_event *)event;
    return cuda_end(&call, "create an event");
}

static void cuda_event_destroy(backend *self, backend_event *event)
{
    cuda_call call = cuda_begin(self);
    STEP(call, event_destroy, (CUevent)event);
    cuda_end_quietly(&call);
}

/* The legacy stream cannot be used while any stream that it synchronises with is capturing. */
static backend_foreign ask_about_capture(cuda_call *call, CUstream stream)
{
    CUstreamCaptureStatus status = 0;
    STEP(*call, stream_is_capturing, stream, &status);
    if (call->result != DRIVER_CAPTURE_IMPLICIT)
        return (backend_foreign){(backend_queue *)stream, .is_capturing = status != 0};
    call->result = DRIVER_OK;
    return (backend_foreign){NULL};
}

/* While a capture forbids using the legacy stream, the per-thread default stream stands in for it,
 * since that runs after all of its work. */
static pk_status cuda_event_record(backend *self, backend_event *event, backend_queue *queue)
{
    CUstream stream = (CUstream)queue;
    cuda_call call = cuda_begin_queuing(self);
    bool is_free =
        (uintptr_t)stream != DRIVER_STREAM_LEGACY || ask_about_capture(&call, stream).queue;
    if (!is_free) {
        stream = (CUstream)DRIVER_STREAM_PER_THREAD;
        is_free = !ask_about_capture(&call, stream).is_capturing;
    }
    if (is_free)
        STEP(call, event_record, (CUevent)event, stream);
    TRY(cuda_end(&call, "record an event"));
    return is_free ? PK_OK
                   : error_set(PK_ERR_STATE, "cannot wait for the default stream while this "
                                             "thread's own is capturing a CUDA graph");
}

static pk_status cuda_queue_wait(backend *self, backend_queue *queue, backend_event *event)
{
    cuda_call call = cuda_begin_queuing(self);
    STEP(call, stream_wait, (CUstream)queue, (CUevent)event, 0);
    return cuda_end(&call, "make a stream wait for an event");
}

static CUresult poll_event(const driver_api *api, CUevent event, uint64_t timeout_ns)
{
    CUresult result = DRIVER_NOT_READY;
    uint64_t start = clock_now_ns();
    for (uint64_t waited = 0; result == DRIVER_NOT_READY && waited < timeout_ns;
         waited = clock_now_ns() - start) {
        if (waited > SPIN_NS) {
            struct timespec nap = clock_timespec(NAP_NS);
            nanosleep(&nap, NULL);
        }
        result = api->event_query(event);
    }
    return result;
}

static pk_status cuda_event_wait(backend *self, backend_event *event, uint64_t timeout_ns,
                                 bool *done)
{
    cuda_call call = cuda_begin(self);
    STEP(call, event_query, (CUevent)event);
    if (call.result == DRIVER_NOT_READY && timeout_ns)
        call.result = poll_event(call.api, (CUevent)event, timeout_ns);
    *done = call.result == DRIVER_OK;
    if (call.result == DRIVER_NOT_READY)
        call.result = DRIVER_OK;
    return cuda_end(&call, "wait for an event");
}

/* The per-thread default stream differs on each thread, so we use the legacy stream, which is
 * ordered with all of them. */
static CUstream stream_of(void *foreign)
{
    uintptr_t handle = (uintptr_t)foreign;
    return (CUstream)(handle > DRIVER_STREAM_PER_THREAD ? handle : DRIVER_STREAM_LEGACY);
}

static pk_status cuda_foreign_queue(backend *self, void *foreign, backend_foreign *out)
{
    unsigned long long id = 0;
    cuda_call call = cuda_begin_queuing(self);
    *out = ask_about_capture(&call, stream_of(foreign));
    if (out->queue && !out->is_capturing)
        STEP(call, stream_id, (CUstream)out->queue, &id);
    out->id = id + 1;
    out->is_lasting = (uintptr_t)out->queue == DRIVER_STREAM_LEGACY;
    return cuda_end(&call, "use another library's stream");
}

/* A wait captures the event's mark at that moment, so one event serves every fence. */
static pk_status cuda_fence(backend *self, backend_queue *queue, void *foreign,
                            backend_fence direction)
{
    CUevent *event = &((cuda_backend *)self)->fence_event;
    CUstream ours = (CUstream)queue, theirs = stream_of(foreign);
    cuda_call call = cuda_begin(self);
    backend_foreign state = ask_about_capture(&call, theirs);
    bool captures = state.is_capturing || !state.queue;
    if (!captures) {
        if (!*event)
            STEP(call, event_create, event, DRIVER_EVENT_NO_TIMING);
        STEP(call, event_record, *event, direction == FENCE_FOLLOW ? theirs : ours);
        STEP(call, stream_wait, direction == FENCE_FOLLOW ? ours : theirs, *event, 0);
    } else if (direction == FENCE_LEAD) {
        /* Another thread began the capture just now, and our task is queued already. */
        STEP(call, stream_synchronize, ours);
    }
    TRY(cuda_end(&call, "order work with another library's stream"));
    if (captures && direction == FENCE_FOLLOW)
        return error_set(PK_ERR_STATE,
                         "this uses memory of another library, whose stream is capturing a CUDA "
                         "graph; only a launch on its tensors can be captured, so do this before "
                         "or after");
    return PK_OK;
}

/* The driver empties its printf buffer when any stream is synchronised, but not
 * when an event is queried. An idle stream does it without waiting for kernels. */
static void cuda_flush_output(backend *self)
{
    cuda_call call = cuda_begin(self);
    STEP(call, stream_synchronize, ((cuda_backend *)self)->idle_stream);
    cuda_end_quietly(&call);
    fflush(stdout);
}

/* ---- Stamps: events that keep their time ---- */

static pk_status cuda_stamp_create(backend *self, backend_stamp **out)
{
    CUevent event = NULL;
    cuda_call call = cuda_begin(self);
    STEP(call, event_create, &event, 0);
    *out = (backend_stamp *)event;
    return cuda_end(&call, "create a timed event");
}

static void cuda_stamp_destroy(backend *self, backend_stamp *stamp)
{
    cuda_event_destroy(self, (backend_event *)stamp);
}

static pk_status cuda_stamp_record(backend *self, backend_stamp *stamp, backend_queue *queue)
{
    return cuda_event_record(self, (backend_event *)stamp, queue);
}

static bool cuda_stamp_interval(backend *self, backend_stamp *from, backend_stamp *to, int64_t *ns)
{
    if (!((cuda_backend *)self)->api->event_elapsed)
        return false;
    float forward = 0, backward = 0;
    cuda_call call = cuda_begin(self);
    STEP(call, event_elapsed, &forward, (CUevent)from, (CUevent)to);
    /* The driver does not promise a negative time for events in the other order. */
    if (forward == 0)
        STEP(call, event_elapsed, &backward, (CUevent)to, (CUevent)from);
    cuda_end_quietly(&call);
    *ns = (int64_t)(((double)forward - backward) * 1e6);
    return call.result == DRIVER_OK;
}

/* ---- Opening and closing ---- */

static void cuda_close(backend *self)
{
    cuda_queue_destroy(self, (backend_queue *)((cuda_backend *)self)->idle_stream);
    if (((cuda_backend *)self)->capture_stream)
        cuda_queue_destroy(self, (backend_queue *)((cuda_backend *)self)->capture_stream);
    if (((cuda_backend *)self)->fence_event)
        cuda_event_destroy(self, (backend_event *)((cuda_backend *)self)->fence_event);
    if (((cuda_backend *)self)->fills)
        cuda_module_unload(self, (backend_module *)((cuda_backend *)self)->fills);
    free(self);
}

/* Peer access is never disabled again, since other libraries may have come to rely on it. */
static bool cuda_connect_peer(backend *base, backend *source)
{
    const cuda_backend *self = (cuda_backend *)base, *peer = (cuda_backend *)source;
    if (self->context == peer->context)
        return true;
    int is_possible = 0;
    cuda_call call = cuda_begin(base);
    STEP(call, peer_possible, &is_possible, self->gpu, peer->gpu);
    if (is_possible)
        STEP(call, peer_enable, peer->context, 0);
    cuda_end_quietly(&call);
    return is_possible && (call.result == DRIVER_OK || call.result == DRIVER_PEER_ALREADY_ENABLED);
}

static pk_status cuda_open_another(backend *, unsigned number, backend **out);

static const backend_ops cuda_ops = {
    .name = "cuda",
    .close = cuda_close,
    .open_another = cuda_open_another,
    .connect_peer = cuda_connect_peer,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .free_bytes = cuda_free_bytes,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .is_pinned = cuda_is_pinned,
    .module_load = cuda_module_load,
    .module_unload = cuda_module_unload,
    .module_function = cuda_module_function,
    .assemble = cuda_assemble,
    .module_variable = cuda_module_variable,
    .resident_blocks = cuda_resident_blocks,
    .cluster_limit = cuda_cluster_limit,
    .parameter_offset = cuda_parameter_offset,
    .queue_create = cuda_queue_create,
    .queue_destroy = cuda_queue_destroy,
    .upload = cuda_upload,
    .download = cuda_download,
    .copy = cuda_copy,
    .copy_from_peer = cuda_copy_from_peer,
    .write = cuda_write,
    .zero = cuda_zero,
    .launch = cuda_launch,
    .call = cuda_call_library,
    .capture = cuda_capture,
    .event_create = cuda_event_create,
    .event_destroy = cuda_event_destroy,
    .event_record = cuda_event_record,
    .queue_wait = cuda_queue_wait,
    .event_wait = cuda_event_wait,
    .stamp_create = cuda_stamp_create,
    .stamp_destroy = cuda_stamp_destroy,
    .stamp_record = cuda_stamp_record,
    .stamp_interval = cuda_stamp_interval,
    .fence = cuda_fence,
    .foreign_queue = cuda_foreign_queue,
    .check_memory = cuda_check_memory,
    .prepare_fills = cuda_prepare_fills,
    .graph_create = cuda_graph_create,
    .graph_destroy = cuda_graph_destroy,
    .graph_patch = cuda_graph_patch,
    .graph_launch = cuda_graph_launch,
    .graph_time = cuda_graph_time,
    .textures = &cuda_texture_ops,
    .flush_output = cuda_flush_output,
    .synchronize = cuda_synchronize,
};

static uint32_t attribute(cuda_call *call, CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    STEP(*call, device_attribute, &value, which, device);
    return (uint32_t)value;
}

static pk_status open_device(cuda_backend *self, unsigned number)
{
    backend_info *info = &self->base.info;
    CUdevice device = 0;
    int count = 0;
    cuda_call call = {.api = self->api};
    STEP(call, device_count, &count);
    STEP(call, device_get, &device, count ? (int)number % count : 0);
    self->gpu = device;
    info->physical_count = (unsigned)count;
    STEP(call, device_name, info->name, (int)sizeof info->name - 1, device);
    STEP(call, device_memory, &info->memory_bytes, device);
    info->runs_binaries = true;
    info->reaches_host_memory = attribute(&call, device, DRIVER_REACHES_HOST);
    info->architecture = 10 * (int)attribute(&call, device, DRIVER_CAPABILITY_MAJOR);
    info->architecture += (int)attribute(&call, device, DRIVER_CAPABILITY_MINOR);
    info->has_dependent_launch =
        info->architecture >= FIRST_WITH_DEPENDENT_LAUNCH && self->api->graph_link;
    info->multiprocessors = attribute(&call, device, DRIVER_MULTIPROCESSORS);
    info->max_shared_bytes = attribute(&call, device, DRIVER_MAX_SHARED);
    for (unsigned axis = 0; axis < 3; axis++) {
        info->max_grid[axis] = attribute(&call, device, DRIVER_MAX_GRID_X + axis);
        info->max_block[axis] = attribute(&call, device, DRIVER_MAX_BLOCK_X + axis);
    }
    STEP(call, primary_retain, &self->context, device);
    TRY(cuda_end(&call, "open the GPU"));

    backend_queue *idle;
    TRY(cuda_queue_create(&self->base, &idle));
    self->idle_stream = (CUstream)idle;
    return PK_OK;
}

static pk_status open_numbered(const driver_api *api, unsigned number, backend **out)
{
    cuda_backend *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->base.ops = &cuda_ops;
    self->api = api;
    pk_status status = open_device(self, number);
    if (status == PK_OK)
        *out = &self->base;
    else
        free(self);
    return status;
}

static pk_status cuda_open_another(backend *self, unsigned number, backend **out)
{
    return open_numbered(((cuda_backend *)self)->api, number, out);
}

pk_status cuda_backend_open_on(const driver_api *api, backend **out, bool *absent)
{
    *out = NULL;
    TRY(driver_start(api, absent));
    return open_numbered(api, 0, out);
}

pk_status cuda_backend_open(backend **out, bool *absent)
{
    const driver_api *api;
    *out = NULL;
    TRY(driver_load(&api, absent));
    return cuda_backend_open_on(api, out, absent);
}
