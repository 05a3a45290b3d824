/* contexts.c: the GPUs, their primary contexts, each thread's stack of those, and who owns what. */
#include "fake_cuda/state.h"

#include <stdio.h>

enum { MAX_DEPTH = 8 };

static struct CUctx_st contexts[FAKE_MAX_GPUS];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;
static handle *newest_handle;

#define REQUIRE_GPU(gpu)                                                                           \
    REQUIRE((gpu) >= 0 && (gpu) < fake_cuda.machine.gpu_count, INVALID_DEVICE, "no such GPU")

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

void *handle_new(handle_kind kind, size_t size)
{
    handle *made = must_allocate(size);
    *made = (handle){newest_handle, kind, context_current()};
    fake_cuda.alive++;
    return newest_handle = made;
}

void handle_destroy(void *object)
{
    ((handle *)object)->kind = DESTROYED;
    fake_cuda.alive--;
}

/* ---- GPUs ---- */

CUresult cuDeviceGetCount(int *out)
{
    ENTER(CALL_QUESTION);
    *out = fake_cuda.machine.gpu_count;
    return DRIVER_OK;
}

CUresult cuDeviceGet(CUdevice *out, int ordinal)
{
    ENTER(CALL_QUESTION);
    REQUIRE_GPU(ordinal);
    *out = ordinal;
    return DRIVER_OK;
}

CUresult cuDeviceGetName(char *out, int size, CUdevice gpu)
{
    ENTER(CALL_QUESTION);
    REQUIRE_GPU(gpu);
    snprintf(out, (size_t)size, "Stand-in %d", gpu);
    return DRIVER_OK;
}

CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute which, CUdevice gpu)
{
    ENTER(CALL_QUESTION);
    REQUIRE_GPU(gpu);
    int given = fake_cuda.machine.architectures[gpu], architecture = given ? given : 80;
    const int values[] = {
        [DRIVER_MAX_BLOCK_X] = 1024,
        [DRIVER_MAX_BLOCK_Y] = 1024,
        [DRIVER_MAX_BLOCK_Z] = 64,
        [DRIVER_MAX_GRID_X] = INT32_MAX,
        [DRIVER_MAX_GRID_Y] = 65535,
        [DRIVER_MAX_GRID_Z] = 65535,
        [DRIVER_MULTIPROCESSORS] = 108,
        [DRIVER_CAPABILITY_MAJOR] = architecture / 10,
        [DRIVER_CAPABILITY_MINOR] = architecture % 10,
        [DRIVER_REACHES_HOST] = 1,
        [DRIVER_MAX_SHARED] = 163 << 10,
    };
    *out = which < sizeof values / sizeof *values ? values[which] : 0;
    return DRIVER_OK;
}

/* ---- Contexts ---- */

static bool is_retained(CUcontext context)
{
    for (int i = 0; i < FAKE_MAX_GPUS; i++) {
        if (context == &contexts[i])
            return context->references > 0;
    }
    return false;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice gpu)
{
    ENTER(CALL_QUESTION);
    REQUIRE_GPU(gpu);
    contexts[gpu].ordinal = gpu;
    contexts[gpu].references++;
    *out = &contexts[gpu];
    return DRIVER_OK;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice gpu)
{
    ENTER(CALL_BOOKKEEPING);
    REQUIRE_GPU(gpu);
    REQUIRE(contexts[gpu].references, INVALID_CONTEXT, "the context is not retained");
    contexts[gpu].references--;
    return DRIVER_OK;
}

CUresult cuCtxGetCurrent(CUcontext *out)
{
    ENTER(CALL_BOOKKEEPING);
    *out = context_current();
    return DRIVER_OK;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER(CALL_BOOKKEEPING);
    REQUIRE(is_retained(context), INVALID_CONTEXT, "the context is not retained");
    REQUIRE(depth < MAX_DEPTH, INVALID_VALUE, "contexts are pushed and never popped");
    stack[depth++] = context;
    return DRIVER_OK;
}

CUresult cuCtxPopCurrent_v2(CUcontext *out)
{
    ENTER(CALL_BOOKKEEPING);
    REQUIRE(depth, INVALID_CONTEXT, "no context is current");
    *out = stack[--depth];
    return DRIVER_OK;
}

/* ---- Peers. Access goes one way, and lasts as long as the process. ---- */

CUresult cuDeviceCanAccessPeer(int *out, CUdevice gpu, CUdevice peer)
{
    ENTER(CALL_QUESTION);
    REQUIRE_GPU(gpu);
    REQUIRE_GPU(peer);
    *out = fake_cuda.machine.allows_peer_access && gpu != peer;
    return DRIVER_OK;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER(CALL_WORK);
    REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
    REQUIRE(is_retained(peer) && peer != context_current(), INVALID_CONTEXT, "that is no peer");
    if (!fake_cuda.machine.allows_peer_access)
        return PEER_ACCESS_UNSUPPORTED;
    if (context_current()->reaches[peer->ordinal])
        return PEER_ACCESS_ALREADY_ENABLED;
    context_current()->reaches[peer->ordinal] = true;
    return DRIVER_OK;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    ENTER(CALL_WORK);
    REQUIRE(is_retained(peer), INVALID_CONTEXT, "that is no peer");
    if (!context_current()->reaches[peer->ordinal])
        return PEER_ACCESS_NOT_ENABLED;
    context_current()->reaches[peer->ordinal] = false;
    return DRIVER_OK;
}
