/* call.h: the CUDA back end's state, and how its slots call the driver.
 *
 * Invariant: a slot returns with the thread's current CUDA context, and its mode of stream
 * capture, as it found them. */
#ifndef BACKEND_CUDA_CALL_H
#define BACKEND_CUDA_CALL_H

#include "backend/cuda/driver.h"

typedef struct {
    backend base;
    const driver_api *api;
    CUdevice gpu;
    CUcontext context;
    CUstream idle_stream;    /* never given work: see cuda_flush_output() */
    CUevent fence_event;     /* NULL until the first fence */
    CUstream capture_stream; /* NULL until the first capture */
    CUmodule fills;          /* NULL until cuda_prepare_fills() */
    CUfunction write_kernel, zero_kernel, copy_kernel;
} cuda_backend;

static inline driver_attribute_value cuda_cluster_of(const backend_launch *launch)
{
    return (driver_attribute_value){{launch->cluster[0], launch->cluster[1], launch->cluster[2]}};
}

/* One slot's use of the driver: cuda_begin(), any number of STEP(), then cuda_end(). */
typedef struct {
    const driver_api *api;
    CUresult result; /* the first failure, after which steps are skipped */
    bool pushed, is_relaxed;
    CUstreamCaptureMode capture_mode; /* the thread's own, while `is_relaxed` */
} cuda_call;

#define STEP(call, function, ...)                                                                  \
    do {                                                                                           \
        if ((call).result == DRIVER_OK)                                                            \
            (call).result = (call).api->function(__VA_ARGS__);                                     \
    } while (0)

/* For a slot that only queues work, or asks about a stream, which is safe beside any capture. */
static inline cuda_call cuda_begin_queuing(backend *base)
{
    cuda_backend *self = (cuda_backend *)base;
    cuda_call call = {.api = self->api};
    CUcontext current = NULL;
    STEP(call, context_current, &current);
    if (current != self->context) {
        call.result = call.api->context_push(self->context);
        call.pushed = call.result == DRIVER_OK;
    }
    return call;
}

/* While another library captures a graph, on any thread, the driver by default refuses calls that
 * may wait, and ends that capture. Our calls never wait for a capturing stream, so they use the
 * relaxed mode, which allows them. */
static inline cuda_call cuda_begin(backend *base)
{
    cuda_call call = cuda_begin_queuing(base);
    call.capture_mode = DRIVER_CAPTURE_RELAXED;
    call.is_relaxed = call.api->exchange_capture_mode(&call.capture_mode) == DRIVER_OK;
    return call;
}

/* For slots that give things back, and have no way to report a failure. */
static inline void cuda_end_quietly(const cuda_call *call)
{
    CUcontext popped;
    CUstreamCaptureMode mode = call->capture_mode;
    if (call->is_relaxed)
        call->api->exchange_capture_mode(&mode);
    if (call->pushed)
        call->api->context_pop(&popped);
}

static inline pk_status cuda_end(const cuda_call *call, const char *doing)
{
    cuda_end_quietly(call);
    return driver_check(call->api, call->result, doing);
}

#endif
