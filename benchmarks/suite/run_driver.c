/* run_driver.c: the hand-written baselines, on the Driver API alone: one stream, the plan's
 * streams and events, or graphs of those.
 *
 * Whatever an expert would prepare in advance is not timed: pinning, packing arguments, and
 * instantiating and uploading graphs. */
#include "suite/cuda_api.h"
#include "suite/executor.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Above this, the driver's own staging of pageable memory beats a memcpy to pinned. */
    STAGE_UP_TO_BYTES = 1 << 20,
    /* A graph of this many runs long enough to hide the cost of launching the next one. */
    LAUNCHES_PER_GRAPH = 400,
    PINNED_ALIGNMENT = 4096
};

/* Kept from one measurement to the next, since pinning is slow. */
static struct {
#define X(symbol, parameters) CUresult(*symbol) parameters;
    BASELINE_SYMBOLS(X)
#undef X
    CUcontext context;
    char *pinned;
    size_t pinned_bytes;
} cuda;

/* What a step needs, prepared before the clock starts. */
typedef struct {
    kernel_node launch;
    void *pointers[MAX_ARGUMENTS];
    union {
        CUdeviceptr address;
        int32_t i;
        float f;
        double d;
    } values[MAX_ARGUMENTS];
    bool has_variables;
    CUgraphNode node; /* of a launch that has variables */
    CUevent event;    /* of a mark */
    CUgraph graph;    /* of the steps that end with this one */
    CUgraphExec instance;
} prepared_step;

typedef struct {
    CUmodule module;
    CUdeviceptr device[MAX_BUFFERS];
    char *staging[MAX_BUFFERS]; /* pinned; NULL if the driver copies from or to the plan's array */
    float *value_read;          /* pinned; receives a STEP_READ */
    int stream_count;
    CUstream streams[MAX_STREAMS];
    CUevent joins[MAX_STREAMS];
    prepared_step *steps;
    double variables[MAX_VARIABLES];
} state;

static bool driver_failed(measurement *m, const char *function, CUresult result)
{
    const char *name = NULL;
    cuda.cuGetErrorName(result, &name);
    return measurement_fail(m, "%s failed: %s", function, name ? name : "an unknown error");
}

#define CU(function, ...)                                                                          \
    do {                                                                                           \
        CUresult result = cuda.function(__VA_ARGS__);                                              \
        if (result)                                                                                \
            return driver_failed(m, #function, result);                                            \
    } while (0)

/* ---- Setting up ---- */

static bool resolve(measurement *m, void *library, const char *name, void *slot)
{
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(slot, (void *)&address, sizeof address);
    m->is_unavailable = !address;
    return address || measurement_fail(m, "needs %s, from a driver for CUDA 12.3 or later", name);
}

static bool start_driver(measurement *m)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    bool ok = true;
#define X(symbol, parameters) ok = ok && resolve(m, library, #symbol, (void *)&cuda.symbol);
    BASELINE_SYMBOLS(X)
#undef X
    if (!ok)
        return false;
    CUdevice device;
    char name[256];
    int version;
    CU(cuInit, 0);
    CU(cuDeviceGet, &device, 0);
    CU(cuDeviceGetName, name, sizeof name, device);
    CU(cuDriverGetVersion, &version);
    CU(cuDevicePrimaryCtxRetain, &cuda.context, device);
    json_object_set_new(m->versions, "gpu", json_string(name));
    json_object_set_new(m->versions, "cuda",
                        json_sprintf("%d.%d", version / 1000, version % 1000 / 10));
    return true;
}

static size_t staging_bytes(const measurement *m, const buffer *b)
{
    bool needs_pinned = m->memory == PINNED || m->contender == DRIVER_GRAPH;
    if (!(b->input || b->expected) || (!needs_pinned && b->bytes > STAGE_UP_TO_BYTES))
        return 0;
    return (b->bytes + PINNED_ALIGNMENT - 1) / PINNED_ALIGNMENT * PINNED_ALIGNMENT;
}

static void free_pinned(void)
{
    if (cuda.pinned)
        cuda.cuMemFreeHost(cuda.pinned);
    cuda.pinned = NULL;
    cuda.pinned_bytes = 0;
}

static bool allocate(measurement *m, state *s)
{
    const plan *p = m->plan;
    size_t needed = PINNED_ALIGNMENT;
    for (int i = 0; i < p->buffer_count; i++)
        needed += staging_bytes(m, &p->buffers[i]);
    if (needed > cuda.pinned_bytes) {
        free_pinned();
        CU(cuMemHostAlloc, (void **)&cuda.pinned, needed, 0);
        cuda.pinned_bytes = needed;
    }
    s->value_read = (float *)cuda.pinned;
    char *next = cuda.pinned + PINNED_ALIGNMENT;
    for (int i = 0; i < p->buffer_count; i++) {
        const buffer *b = &p->buffers[i];
        s->staging[i] = staging_bytes(m, b) ? next : NULL;
        next += staging_bytes(m, b);
        CU(cuMemAlloc_v2, &s->device[i], b->bytes);
        CU(cuMemsetD32Async, s->device[i], 0, b->bytes / 4, s->streams[0]);
    }
    return true;
}

static bool pack(measurement *m, state *s)
{
    for (size_t i = 0; i < m->plan->step_count; i++) {
        const step *at = &m->plan->steps[i];
        prepared_step *ready = &s->steps[i];
        if (at->kind == STEP_MARK && !ready->event)
            CU(cuEventCreate, &ready->event, EVENT_DISABLE_TIMING);
        if (at->kind != STEP_LAUNCH)
            continue;
        const uint32_t *grid = at->shape.grid, *block = at->shape.block;
        ready->launch = (kernel_node){NULL,     grid[0],  grid[1],  grid[2],
                                      block[0], block[1], block[2], at->shape.shared_bytes};
        ready->launch.kernelParams = ready->pointers;
        CU(cuModuleGetFunction, &ready->launch.func, s->module, at->kernel);
        for (size_t k = 0; k < at->argument_count; k++) {
            const argument *a = &at->arguments[k];
            ready->pointers[k] = &ready->values[k];
            ready->has_variables |= a->kind == ARG_VARIABLE;
            if (a->kind == ARG_IN || a->kind == ARG_OUT)
                ready->values[k].address = s->device[a->index];
            else if (a->kind == ARG_INT)
                ready->values[k].i = (int32_t)a->number;
            else if (a->kind == ARG_DOUBLE)
                ready->values[k].d = a->number;
            else
                ready->values[k].f = (float)a->number;
        }
    }
    return true;
}

/* ---- Steps ---- */

static CUstream stream_of(const state *s, const step *at)
{
    return s->streams[s->stream_count > 1 ? at->stream : 0];
}

/* The host's part of a step, which comes before the device's. */
static void run_host_part(const measurement *m, state *s, const step *at, prepared_step *ready)
{
    const buffer *b = &m->plan->buffers[at->buffer];
    if (at->kind == STEP_UPLOAD && m->memory == HOST && s->staging[b->index])
        memcpy(s->staging[b->index], b->input, b->bytes);
    else if (at->kind == STEP_COMPUTE)
        step_compute(at, s->variables);
    for (size_t k = 0; ready->has_variables && k < at->argument_count; k++)
        if (at->arguments[k].kind == ARG_VARIABLE)
            ready->values[k].f = (float)s->variables[at->arguments[k].index];
}

static bool enqueue(measurement *m, const state *s, const step *at, const prepared_step *ready)
{
    const kernel_node *k = &ready->launch;
    const buffer *b = &m->plan->buffers[at->buffer];
    char *staging = s->staging[at->buffer];
    CUdeviceptr device = s->device[at->buffer];
    CUstream stream = stream_of(s, at);
    if (at->kind == STEP_LAUNCH)
        CU(cuLaunchKernel, k->func, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX,
           k->blockDimY, k->blockDimZ, k->sharedMemBytes, stream, k->kernelParams, NULL);
    else if (at->kind == STEP_UPLOAD)
        CU(cuMemcpyHtoDAsync_v2, device, staging ? staging : b->input, b->bytes, stream);
    else if (at->kind == STEP_DOWNLOAD)
        CU(cuMemcpyDtoHAsync_v2, staging ? staging : b->output, device, b->bytes, stream);
    else if (at->kind == STEP_ZERO)
        CU(cuMemsetD32Async, device, 0, 1, stream);
    else if (at->kind == STEP_READ)
        CU(cuMemcpyDtoHAsync_v2, s->value_read, device, sizeof *s->value_read, stream);
    else if (at->kind == STEP_MARK && s->stream_count > 1)
        CU(cuEventRecord, ready->event, stream);
    else if (at->kind == STEP_WAIT && s->stream_count > 1)
        CU(cuStreamWaitEvent, stream, s->steps[at->mark].event, 0);
    return true;
}

/* ---- Graphs. They run one after another on the first stream ---- */

static bool wait_for_stream(measurement *m, const state *s, int waiting, int ahead)
{
    CU(cuEventRecord, s->joins[ahead], s->streams[ahead]);
    CU(cuStreamWaitEvent, s->streams[waiting], s->joins[ahead], 0);
    return true;
}

static bool remember_node(measurement *m, CUstream stream, prepared_step *ready)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *last = NULL;
    const CUgraphEdgeData *edges = NULL;
    size_t count = 0;
    CU(cuStreamGetCaptureInfo_v3, stream, &status, NULL, NULL, &last, &edges, &count);
    if (count != 1)
        return measurement_fail(m, "a captured launch has %zu nodes", count);
    ready->node = last[0];
    return true;
}

static bool capture(measurement *m, state *s, size_t first, size_t last)
{
    bool ok = true;
    for (int k = 1; k < s->stream_count; k++)
        ok = ok && wait_for_stream(m, s, k, 0);
    for (size_t i = first; ok && i <= last; i++) {
        const step *at = &m->plan->steps[i];
        if (at->kind == STEP_WAIT && at->mark < first)
            continue;
        ok = enqueue(m, s, at, &s->steps[i]) &&
             (!s->steps[i].has_variables || remember_node(m, stream_of(s, at), &s->steps[i]));
    }
    for (int k = 1; k < s->stream_count; k++)
        ok = ok && wait_for_stream(m, s, 0, k);
    return ok;
}

static bool build_graph(measurement *m, state *s, size_t first, size_t last)
{
    prepared_step *end = &s->steps[last];
    CU(cuStreamBeginCapture_v2, s->streams[0], CAPTURE_THREAD_LOCAL);
    bool captured = capture(m, s, first, last);
    CU(cuStreamEndCapture, s->streams[0], &end->graph);
    if (!captured)
        return false;
    CU(cuGraphInstantiateWithFlags, &end->instance, end->graph, 0);
    CU(cuGraphUpload, end->instance, s->streams[0]);
    return true;
}

/* A graph ends where the host reads, or once it has LAUNCHES_PER_GRAPH launches. */
static bool build_graphs(measurement *m, state *s)
{
    const plan *p = m->plan;
    size_t first = 0, launches = 0;
    for (size_t i = 0; i < p->step_count; i++) {
        launches += p->steps[i].kind == STEP_LAUNCH;
        if (i + 1 == p->step_count || p->steps[i].kind == STEP_READ ||
            (launches == LAUNCHES_PER_GRAPH && p->steps[i + 1].kind == STEP_LAUNCH)) {
            if (!build_graph(m, s, first, i))
                return false;
            first = i + 1;
            launches = 0;
        }
    }
    return true;
}

/* Patches a launch's scalars in its graph, and launches the graph that ends here, if any. */
static bool advance_graph(measurement *m, const state *s, const prepared_step *ready)
{
    if (ready->has_variables) {
        const prepared_step *end = ready;
        while (!end->instance)
            end++;
        CU(cuGraphExecKernelNodeSetParams_v2, end->instance, ready->node, &ready->launch);
    }
    if (ready->instance)
        CU(cuGraphLaunch, ready->instance, s->streams[0]);
    return true;
}

/* ---- The executor ---- */

static bool load_module(measurement *m, state *s)
{
    char *ptx = measurement_ptx(m);
    if (!ptx)
        return false;
    CUresult result = cuda.cuCtxSetCurrent(cuda.context);
    if (!result)
        result = cuda.cuModuleLoadData(&s->module, ptx);
    free(ptx);
    return !result || driver_failed(m, "cuModuleLoadData", result);
}

static bool set_up(measurement *m)
{
    state *s = m->state = host_alloc(1, sizeof *s);
    s->steps = host_alloc(m->plan->step_count, sizeof *s->steps);
    if ((!cuda.context && !start_driver(m)) || !load_module(m, s))
        return false;
    s->stream_count = m->contender == DRIVER_STREAM ? 1 : m->plan->stream_count;
    for (int k = 0; k < s->stream_count; k++) {
        CU(cuStreamCreate, &s->streams[k], STREAM_NON_BLOCKING);
        CU(cuEventCreate, &s->joins[k], EVENT_DISABLE_TIMING);
    }
    if (!allocate(m, s) || !pack(m, s) || (m->contender == DRIVER_GRAPH && !build_graphs(m, s)))
        return false;
    CU(cuStreamSynchronize, s->streams[0]);
    return true;
}

static bool run_steps(measurement *m, state *s)
{
    const plan *p = m->plan;
    bool is_graph = m->contender == DRIVER_GRAPH;
    for (size_t i = 0; i < p->step_count; i++) {
        const step *at = &p->steps[i];
        run_host_part(m, s, at, &s->steps[i]);
        if (!(is_graph ? advance_graph(m, s, &s->steps[i]) : enqueue(m, s, at, &s->steps[i])))
            return false;
        if (at->kind == STEP_READ) {
            CU(cuStreamSynchronize, is_graph ? s->streams[0] : stream_of(s, at));
            s->variables[at->variable] = *s->value_read;
        }
    }
    for (int k = 0; k < (is_graph ? 1 : s->stream_count); k++)
        CU(cuStreamSynchronize, s->streams[k]);
    for (const buffer *b = p->buffers; b < p->buffers + p->buffer_count; b++)
        if (b->expected && m->memory == HOST && s->staging[b->index])
            memcpy(b->output, s->staging[b->index], b->bytes);
    return true;
}

static bool run(measurement *m, double *seconds)
{
    state *s = m->state;
    if (m->plan->vary && !pack(m, s))
        return false;
    for (int i = 0; i < m->plan->buffer_count; i++) {
        const buffer *b = &m->plan->buffers[i];
        if (m->memory == PINNED && s->staging[i])
            host_copy(s->staging[i], b->input, b->bytes);
        m->results[i] = m->memory == PINNED ? s->staging[i] : b->output;
    }
    memset(s->variables, 0, sizeof s->variables);
    double start = host_seconds();
    bool ok = run_steps(m, s);
    *seconds = host_seconds() - start;
    return ok;
}

static void release(const plan *p, state *s)
{
    cuda.cuCtxSynchronize();
    for (prepared_step *ready = s->steps; ready < s->steps + p->step_count; ready++) {
        if (ready->instance)
            cuda.cuGraphExecDestroy(ready->instance);
        if (ready->graph)
            cuda.cuGraphDestroy(ready->graph);
        if (ready->event)
            cuda.cuEventDestroy_v2(ready->event);
    }
    for (int k = 0; k < s->stream_count; k++) {
        if (s->joins[k])
            cuda.cuEventDestroy_v2(s->joins[k]);
        if (s->streams[k])
            cuda.cuStreamDestroy_v2(s->streams[k]);
    }
    for (int i = 0; i < p->buffer_count && s->device[i]; i++)
        cuda.cuMemFree_v2(s->device[i]);
    cuda.cuModuleUnload(s->module);
}

static void clean_up(measurement *m)
{
    state *s = m->state;
    if (s->module)
        release(m->plan, s);
    /* polykern's rows must start with no current context, as an ordinary program does. */
    if (cuda.context)
        cuda.cuCtxSetCurrent(NULL);
    free(s->steps);
    free(s);
}

static void finish(void)
{
    if (cuda.context && cuda.cuCtxSetCurrent(cuda.context) == 0)
        free_pinned();
}

const executor driver_executor = {set_up, run, clean_up, finish};
