/* calls.c: what every entry point does first, and the driver's life from cuInit() to exit. */
#include "fake_cuda/state.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

fake_driver fake_cuda = {.machine.gpu_count = 1, .replay_capture = replay_capture};
CUresult sticky_fault;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUresult life = NOT_INITIALIZED;
static const char *running_call;

static CUresult injected_failure(void)
{
    CUresult result = fake_cuda.inject ? fake_cuda.inject() : DRIVER_OK;
    if (result == DRIVER_ILLEGAL_ADDRESS && !sticky_fault)
        sticky_fault = result;
    return result;
}

static _Thread_local CUstreamCaptureMode capture_mode;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return DRIVER_OK;
}

static bool would_end_a_capture(const char *name)
{
    static const char *const safe[] = {
        "cuCtxGet",          "cuCtxPush", "cuCtxPop",
        "cuDevice",          "cuLaunch",  "cuEventRecord",
        "cuStreamWaitEvent", "cuMemset",  "cuStreamIsCapturing",
        "cuStreamGetId",     "cuMemcpy",  "cuGraphExecKernelNodeSetParams"};
    if (!fake_cuda.capturing_stream || capture_mode == DRIVER_CAPTURE_RELAXED)
        return false;
    for (size_t i = 0; i < sizeof safe / sizeof *safe; i++) {
        if (strncmp(name, safe[i], strlen(safe[i])) == 0)
            return false;
    }
    return true;
}

CUresult call_enter(call_kind kind, const char *name)
{
    pthread_mutex_lock(&lock);
    running_call = name;
    fake_cuda.calls_after_shutdown += life == DEINITIALIZED;
    REQUIRE(life != NOT_INITIALIZED, NOT_INITIALIZED, "cuInit() has not succeeded");
    REQUIRE(!would_end_a_capture(name), CAPTURE_UNSUPPORTED, "another library is capturing");
    if (life != DRIVER_OK || kind == CALL_BOOKKEEPING)
        return life;
    REQUIRE(kind == CALL_QUESTION || context_current(), INVALID_CONTEXT, "no context is current");
    if (kind == CALL_RELEASE)
        return DRIVER_OK;
    return kind == CALL_WORK && sticky_fault ? sticky_fault : injected_failure();
}

void call_leave(const CUresult *refusal)
{
    (void)refusal;
    pthread_mutex_unlock(&lock);
}

CUresult misuse(CUresult result, const char *what)
{
    fprintf(stderr, "the driver was misused, in %s: %s\n", running_call, what);
    fake_cuda.misuses++;
    return result;
}

void *must_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

static void shut_down(void)
{
    pthread_mutex_lock(&lock);
    life = DEINITIALIZED;
    pthread_mutex_unlock(&lock);
}

CUresult cuInit(unsigned flags)
{
    CUresult result = flags ? INVALID_VALUE : fake_cuda.machine.init_result;
    if (result == DRIVER_OK && fake_cuda.machine.gpu_count == 0)
        result = DRIVER_NO_DEVICE;
    pthread_mutex_lock(&lock);
    if (result == DRIVER_OK && life == NOT_INITIALIZED) {
        life = DRIVER_OK;
        atexit(shut_down);
    }
    if (life == DEINITIALIZED)
        result = life;
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuDriverGetVersion(int *out)
{
    *out = fake_cuda.machine.version ? fake_cuda.machine.version : 13000;
    return DRIVER_OK;
}

static const struct {
    CUresult result;
    const char *texts[2];
} errors[] = {
    {INVALID_VALUE, {"CUDA_ERROR_INVALID_VALUE", "invalid argument"}},
    {DRIVER_OUT_OF_MEMORY, {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"}},
    {DEINITIALIZED, {"CUDA_ERROR_DEINITIALIZED", "driver shutting down"}},
    {INVALID_CONTEXT, {"CUDA_ERROR_INVALID_CONTEXT", "invalid device context"}},
    {INVALID_HANDLE, {"CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"}},
    {DRIVER_ILLEGAL_ADDRESS,
     {"CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"}},
    {DRIVER_ASSERT, {"CUDA_ERROR_ASSERT", "device-side assert triggered"}},
    {DRIVER_LAUNCH_FAILED, {"CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure"}},
};

static CUresult find_text(CUresult result, size_t which, const char **out)
{
    *out = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        if (errors[i].result == result)
            *out = errors[i].texts[which];
    }
    return *out ? DRIVER_OK : INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult result, const char **out)
{
    return find_text(result, 0, out);
}

CUresult cuGetErrorString(CUresult result, const char **out)
{
    return find_text(result, 1, out);
}

CUresult cuProfilerStart(void)
{
    ENTER(CALL_WORK);
    return DRIVER_OK;
}

CUresult cuProfilerStop(void)
{
    return cuProfilerStart();
}
