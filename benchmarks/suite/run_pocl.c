/* run_pocl.c: carries out a plan on PoCL, with the kernels of baselines/kernels.cl.
 *
 * OpenCL is loaded at run time, so the build does not need it. One in-order queue runs every step.
 */
#include "suite/executor.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { CL_PLATFORM_NAME = 0x902, CL_DEVICE_TYPE_CPU = 2, CL_MEM_READ_WRITE = 1 };
enum { MAX_PLATFORMS = 16, SUM_WORK_ITEMS = 64 };

typedef void *handle;

#define TRANSFER (handle, handle, uint32_t, size_t, size_t, void *, uint32_t, void *, void *)
#define OPENCL_SYMBOLS(X)                                                                          \
    X(int, GetPlatformIDs, (uint32_t, handle *, uint32_t *))                                       \
    X(int, GetPlatformInfo, (handle, uint32_t, size_t, void *, size_t *))                          \
    X(int, GetDeviceIDs, (handle, uint64_t, uint32_t, handle *, uint32_t *))                       \
    X(handle, CreateContext, (void *, uint32_t, handle *, void *, void *, int *))                  \
    X(handle, CreateCommandQueue, (handle, handle, uint64_t, int *))                               \
    X(handle, CreateProgramWithSource, (handle, uint32_t, const char **, size_t *, int *))         \
    X(int, BuildProgram, (handle, uint32_t, handle *, const char *, void *, void *))               \
    X(handle, CreateKernel, (handle, const char *, int *))                                         \
    X(handle, CreateBuffer, (handle, uint64_t, size_t, void *, int *))                             \
    X(int, SetKernelArg, (handle, uint32_t, size_t, const void *))                                 \
    X(int, EnqueueNDRangeKernel,                                                                   \
      (handle, handle, uint32_t, size_t *, size_t *, size_t *, uint32_t, void *, void *))          \
    X(int, EnqueueWriteBuffer, TRANSFER)                                                           \
    X(int, EnqueueReadBuffer, TRANSFER)                                                            \
    X(int, Finish, (handle))                                                                       \
    X(int, ReleaseKernel, (handle))                                                                \
    X(int, ReleaseMemObject, (handle))                                                             \
    X(int, ReleaseProgram, (handle))                                                               \
    X(int, ReleaseCommandQueue, (handle))                                                          \
    X(int, ReleaseContext, (handle))

static struct {
#define X(result, name, params) result(*name) params;
    OPENCL_SYMBOLS(X)
#undef X
} cl;

typedef struct {
    handle context, queue, program, buffers[MAX_BUFFERS];
    handle *kernels; /* one for each launch, with its arguments set */
} state;

static handle find_device(void)
{
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL), *address;
#define X(result, name, params)                                                                    \
    if (!library || !(address = dlsym(library, "cl" #name)))                                       \
        return NULL;                                                                               \
    memcpy((void *)&cl.name, (const void *)&address, sizeof address);
    OPENCL_SYMBOLS(X)
#undef X
    handle platforms[MAX_PLATFORMS], device = NULL;
    uint32_t count = 0;
    cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (uint32_t i = 0; i < count && i < MAX_PLATFORMS && !device; i++) {
        char name[256] = "";
        cl.GetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strcmp(name, "Portable Computing Language") == 0)
            cl.GetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    }
    return device;
}

static bool succeeds(measurement *m, int error)
{
    return !error || measurement_fail(m, "OpenCL gave the error %d", error);
}

static int set_argument(const state *s, handle kernel, uint32_t index, const argument *a)
{
    if (a->kind <= ARG_OUT)
        return cl.SetKernelArg(kernel, index, sizeof(handle), (const void *)&s->buffers[a->index]);
    if (a->kind == ARG_INT)
        return cl.SetKernelArg(kernel, index, sizeof(int), &(int){(int)a->number});
    if (a->kind == ARG_FLOAT)
        return cl.SetKernelArg(kernel, index, sizeof(float), &(float){(float)a->number});
    return cl.SetKernelArg(kernel, index, sizeof(double), &a->number);
}

static bool set_up(measurement *m)
{
    const plan *p = m->plan;
    state *s = m->state = host_alloc(1, sizeof *s);
    s->kernels = (handle *)host_alloc(p->step_count, sizeof *s->kernels);
    handle device = find_device();
    if ((m->is_unavailable = !device))
        return measurement_fail(m, "needs PoCL (pocl-opencl-icd, ocl-icd-libopencl1 on Debian)");
    const char *source = host_embedded("kernels.cl");
    int error = 0;
    s->context = cl.CreateContext(NULL, 1, &device, NULL, NULL, &error);
    if (!error)
        s->queue = cl.CreateCommandQueue(s->context, device, 0, &error);
    if (!error)
        s->program = cl.CreateProgramWithSource(s->context, 1, &source, NULL, &error);
    if (!error)
        error = cl.BuildProgram(s->program, 1, &device, "", NULL, NULL);
    for (int i = 0; !error && i < p->buffer_count; i++)
        s->buffers[i] =
            cl.CreateBuffer(s->context, CL_MEM_READ_WRITE, p->buffers[i].bytes, NULL, &error);
    for (size_t i = 0; !error && i < p->step_count; i++) {
        const step *at = &p->steps[i];
        if (at->kind == STEP_LAUNCH)
            s->kernels[i] = cl.CreateKernel(s->program, at->kernel, &error);
        for (uint32_t k = 0; !error && k < at->argument_count; k++)
            error = set_argument(s, s->kernels[i], k, &at->arguments[k]);
    }
    return succeeds(m, error);
}

static int run_step(measurement *m, const state *s, const step *at, handle kernel)
{
    static float zero;
    const buffer *b = &m->plan->buffers[at->buffer];
    handle memory = s->buffers[at->buffer];
    switch (at->kind) {
    case STEP_UPLOAD:
        return cl.EnqueueWriteBuffer(s->queue, memory, 0, 0, b->bytes, b->input, 0, NULL, NULL);
    case STEP_ZERO:
        return cl.EnqueueWriteBuffer(s->queue, memory, 0, 0, sizeof zero, &zero, 0, NULL, NULL);
    case STEP_DOWNLOAD:
        m->results[b->index] = b->output;
        return cl.EnqueueReadBuffer(s->queue, memory, 0, 0, b->bytes, b->output, 0, NULL, NULL);
    case STEP_LAUNCH: {
        bool is_sum = strcmp(at->kernel, "sum_differences") == 0;
        size_t items[] = {is_sum ? SUM_WORK_ITEMS : m->plan->n, m->plan->n}, one = 1;
        return cl.EnqueueNDRangeKernel(s->queue, kernel, at->shape.block[1] > 1 ? 2 : 1, NULL,
                                       items, is_sum ? &one : NULL, 0, NULL, NULL);
    }
    default:
        return 0;
    }
}

static bool run(measurement *m, double *seconds)
{
    const state *s = m->state;
    int error = 0;
    double start = host_seconds();
    for (size_t i = 0; !error && i < m->plan->step_count; i++)
        error = run_step(m, s, &m->plan->steps[i], s->kernels[i]);
    int finished = cl.Finish(s->queue);
    *seconds = host_seconds() - start;
    return succeeds(m, error) && succeeds(m, finished);
}

static void release(int (*function)(handle), const handle *objects, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (objects[i])
            function(objects[i]);
}

static void clean_up(measurement *m)
{
    state *s = m->state;
    release(cl.ReleaseKernel, s->kernels, m->plan->step_count);
    release(cl.ReleaseMemObject, s->buffers, MAX_BUFFERS);
    release(cl.ReleaseProgram, &s->program, 1);
    release(cl.ReleaseCommandQueue, &s->queue, 1);
    release(cl.ReleaseContext, &s->context, 1);
    free((void *)s->kernels);
    free(s);
}

const executor pocl_executor = {set_up, run, clean_up};
