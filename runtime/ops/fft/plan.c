/* plan.c: makes plans with the lock free, keeps the latest, and queues them as library calls.
 *
 * Invariant: a plan is destroyed only when no thread holds it and no task of it is unfinished. */
#include "ops/fft/plan.h"

#include "array/launch.h"
#include "array/memory/buffer.h"
#include "array/pending.h"
#include "core/os/process_lock.h"
#include "library/load.h"

#include <stdio.h>
#include <stdlib.h>

enum { KEPT_PLANS = 64 };

/* From cufft.h and fftw3.h. Both libraries give a forward transform the sign -1. */
enum { CUFFT_ALLOC_FAILED = 2, CUFFT_R2C = 0x2a, CUFFT_C2R = 0x2c, CUFFT_C2C = 0x29 };
enum { CUFFT_DOUBLE = 0x40, FFTW_ESTIMATE = 1 << 6 };

typedef struct {
    ptrdiff_t size, input_stride, output_stride;
} fftw_axis;

typedef struct {
    int (*create)(int *);
    int (*set_auto_allocation)(int, int);
    int (*make)(int, int, long long *, long long *, long long, long long, long long *, long long,
                long long, int, long long, size_t *);
    int (*set_stream)(int, void *);
    int (*set_workspace)(int, void *);
    int (*run_complex)(int, void *, void *, int);
    int (*run_real)(int, void *, void *);
    int (*destroy)(int);
    int handle;
} cufft_plan;

typedef struct {
    void *(*make_complex)(int, const fftw_axis *, int, const fftw_axis *, void *, void *, int,
                          unsigned);
    void *(*make_real)(int, const fftw_axis *, int, const fftw_axis *, void *, void *, unsigned);
    void (*run)(void *, void *, void *);
    void (*destroy)(void *);
    void *handle;
} fftw_plan;

/* A context's plans are a list, with the latest used first. Its lock guards the list. */
struct fft_plan {
    fft_plan *next;
    fft_problem problem;
    uint64_t serial; /* a later plan may get the same address, but never this number */
    atomic_uint holders;
    sched_kernel scheduled;
    size_t workspace_size;
    bool is_made;
    cufft_plan gpu;
    fftw_plan cpu;
};

/* Replay recognises a call by these bytes. */
typedef struct {
    fft_plan *plan;
    uint64_t serial;
    void *input, *output, *workspace;
} fft_call;

/* Only the running of FFTW's plans is safe on several threads. */
static process_lock planner = PROCESS_LOCK("planning an FFT");

/* ---- Layouts ---- */

static bool is_real(const fft_problem *p)
{
    return p->kind == FFT_FROM_REAL || p->kind == FFT_TO_REAL;
}

static int sign_of(const fft_problem *p)
{
    return p->kind == FFT_BACKWARD ? 1 : -1;
}

/* In elements. */
typedef struct {
    long long sizes[FFT_MAX_RANK], strides[FFT_MAX_RANK], batch_stride;
} fft_layout;

static fft_layout layout_of(const fft_problem *p, bool is_output)
{
    fft_layout l = {.batch_stride = 1};
    bool is_half = p->kind == (is_output ? FFT_FROM_REAL : FFT_TO_REAL);
    long long stride = p->is_interleaved[is_output] ? p->batch : 1;
    for (int64_t d = p->rank; d--; stride *= l.sizes[d]) {
        l.sizes[d] = is_half && d == p->rank - 1 ? p->sizes[d] / 2 + 1 : p->sizes[d];
        l.strides[d] = stride;
    }
    if (!p->is_interleaved[is_output])
        l.batch_stride = stride;
    return l;
}

/* ---- cuFFT ---- */

static pk_status check(int status)
{
    if (status == CUFFT_ALLOC_FAILED)
        return error_set(PK_ERR_MEMORY, "cuFFT ran out of memory");
    return status ? error_set(PK_ERR_DRIVER, "cuFFT failed with status %d", status) : PK_OK;
}

static pk_status make_on_gpu(fft_plan *plan)
{
    static const char *const real_names[2][2] = {{"cufftExecR2C", "cufftExecC2R"},
                                                 {"cufftExecD2Z", "cufftExecZ2D"}};
    const fft_problem *p = &plan->problem;
    cufft_plan *g = &plan->gpu;
    const library_symbol symbols[] = {
        {"cufftCreate", (void *)&g->create},
        {"cufftSetAutoAllocation", (void *)&g->set_auto_allocation},
        {"cufftMakePlanMany64", (void *)&g->make},
        {"cufftSetStream", (void *)&g->set_stream},
        {"cufftSetWorkArea", (void *)&g->set_workspace},
        {p->is_double ? "cufftExecZ2Z" : "cufftExecC2C", (void *)&g->run_complex},
        {real_names[p->is_double][p->kind == FFT_TO_REAL], (void *)&g->run_real},
        {"cufftDestroy", (void *)&g->destroy},
    };
    TRY(library_load(LIBRARY_CUFFT, symbols, COUNT_OF(symbols)));
    TRY(check(g->create(&g->handle)));
    plan->is_made = true;
    TRY(check(g->set_auto_allocation(g->handle, false)));
    fft_layout in = layout_of(p, false), out = layout_of(p, true);
    long long sizes[] = {p->sizes[0], p->sizes[1], p->sizes[2]};
    int type = !is_real(p) ? CUFFT_C2C : p->kind == FFT_FROM_REAL ? CUFFT_R2C : CUFFT_C2R;
    bool is_plain = !p->is_interleaved[0] && !p->is_interleaved[1];
    return check(g->make(
        g->handle, (int)p->rank, sizes, is_plain ? NULL : in.sizes, in.strides[p->rank - 1],
        in.batch_stride, is_plain ? NULL : out.sizes, out.strides[p->rank - 1], out.batch_stride,
        type | (p->is_double ? CUFFT_DOUBLE : 0), p->batch, &plan->workspace_size));
}

static pk_status run_on_gpu(void *data, void *stream)
{
    const fft_call *call = data;
    const fft_problem *p = &call->plan->problem;
    const cufft_plan *g = &call->plan->gpu;
    TRY(check(g->set_stream(g->handle, stream)));
    if (call->workspace)
        TRY(check(g->set_workspace(g->handle, call->workspace)));
    return check(is_real(p) ? g->run_real(g->handle, call->input, call->output)
                            : g->run_complex(g->handle, call->input, call->output, sign_of(p)));
}

/* ---- FFTW ---- */

/* FFTW_ESTIMATE times nothing, so every run gets the same plan. It also touches no array, and takes
 * only the alignment from the addresses. */
static pk_status make_on_cpu(fft_plan *plan)
{
    static _Alignas(FFT_ALIGNMENT) char arrays[2][FFT_ALIGNMENT];
    const fft_problem *p = &plan->problem;
    fftw_plan *w = &plan->cpu;
    const char *prefix = p->is_double ? "fftw" : "fftwf";
    const char *suffix = !is_real(p) ? "" : p->kind == FFT_FROM_REAL ? "_r2c" : "_c2r";
    char make[32], run[32], destroy[32];
    snprintf(make, sizeof make, "%s_plan_guru64_dft%s", prefix, suffix);
    snprintf(run, sizeof run, "%s_execute_dft%s", prefix, suffix);
    snprintf(destroy, sizeof destroy, "%s_destroy_plan", prefix);
    const library_symbol symbols[] = {
        {make, is_real(p) ? (void *)&w->make_real : (void *)&w->make_complex},
        {run, (void *)&w->run},
        {destroy, (void *)&w->destroy}};
    TRY(library_load(p->is_double ? LIBRARY_FFTW : LIBRARY_FFTW_SINGLE, symbols,
                     COUNT_OF(symbols)));
    fft_layout in = layout_of(p, false), out = layout_of(p, true);
    fftw_axis axes[FFT_MAX_RANK], batch = {p->batch, in.batch_stride, out.batch_stride};
    int rank = (int)p->rank;
    for (int d = 0; d < rank; d++)
        axes[d] = (fftw_axis){p->sizes[d], in.strides[d], out.strides[d]};
    TRY(process_lock_take(&planner));
    w->handle = is_real(p)
                    ? w->make_real(rank, axes, 1, &batch, arrays[0], arrays[1], FFTW_ESTIMATE)
                    : w->make_complex(rank, axes, 1, &batch, arrays[0], arrays[1], sign_of(p),
                                      FFTW_ESTIMATE);
    process_lock_drop(&planner);
    plan->is_made = w->handle != NULL;
    return plan->is_made ? PK_OK : error_set(PK_ERR_UNSUPPORTED, "FFTW has no plan for this shape");
}

static pk_status run_on_cpu(void *data, void *stream)
{
    (void)stream;
    const fft_call *call = data;
    call->plan->cpu.run(call->plan->cpu.handle, call->input, call->output);
    return PK_OK;
}

/* ---- The cache ---- */

/* Gives back what the libraries hold for a list of plans. */
static pk_status unmake(void *data, void *stream)
{
    (void)stream;
    for (fft_plan *plan = data; plan; plan = plan->next) {
        if (plan->is_made && !plan->cpu.handle) {
            plan->gpu.destroy(plan->gpu.handle);
        } else if (plan->is_made && process_lock_take(&planner) == PK_OK) {
            plan->cpu.destroy(plan->cpu.handle);
            process_lock_drop(&planner);
        }
        plan->is_made = false;
    }
    return PK_OK;
}

static void free_plans(fft_plan *plan)
{
    for (fft_plan *next; plan; plan = next) {
        next = plan->next;
        free(plan);
    }
}

/* Takes the idle plans beyond KEPT_PLANS out of the list, and gives them. */
static fft_plan *take_oldest(ops *o)
{
    scheduler *s = o->kernels->scheduler;
    fft_plan *taken = NULL, **link = &o->fft_plans;
    for (size_t seen = 0; *link; seen++) {
        fft_plan *plan = *link;
        /* Even the first call of a plan may be held for replay, hence the flush. */
        if (seen < KEPT_PLANS || plan->holders || sched_flush(s) != PK_OK ||
            !sched_forget_kernel(s, &plan->scheduled)) {
            link = &plan->next;
            continue;
        }
        *link = plan->next;
        plan->next = taken;
        taken = plan;
    }
    return taken;
}

typedef struct {
    ops *ops;
    const fft_problem *problem;
    fft_plan *held;
} plan_request;

/* pk_close() waits for this body, and so finds the plan in the list. */
static pk_status add_plan(void *data, void *stream)
{
    static _Atomic uint64_t serials;
    plan_request *request = data;
    ops *o = request->ops;
    fft_plan *plan = malloc(sizeof *plan), *unwanted = plan;
    if (!plan)
        return error_no_memory();
    *plan = (fft_plan){NULL, *request->problem, serials++, 1, {.name = "fft"}};
    pk_status status = o->kernels->device.is_host_memory ? make_on_cpu(plan) : make_on_gpu(plan);
    if (status == PK_OK) {
        sched_lock(o->kernels->scheduler);
        plan->next = o->fft_plans;
        o->fft_plans = request->held = plan;
        unwanted = take_oldest(o);
        sched_unlock(o->kernels->scheduler);
    }
    unmake(unwanted, stream);
    free_plans(unwanted);
    return status;
}

static pk_status hold_plan(ops *o, const fft_problem *p, fft_plan **out)
{
    scheduler *s = o->kernels->scheduler;
    plan_request request = {o, p};
    TRY(sched_lock_if_open(s));
    fft_plan **link = &o->fft_plans;
    while (*link && memcmp(&(*link)->problem, p, sizeof *p) != 0)
        link = &(*link)->next;
    if ((request.held = *link)) {
        *link = request.held->next;
        request.held->next = o->fft_plans;
        o->fft_plans = request.held;
        request.held->holders++;
    }
    sched_unlock(s);
    pk_status status = request.held ? PK_OK : sched_call_now(s, add_plan, &request);
    *out = request.held;
    return status;
}

pk_status fft_queue(ops *o, const fft_problem *p, const array *input, const array *output)
{
    /* FFTW aborts the process if it cannot allocate a plan, which may be as large as the arrays. */
    size_t bytes = range_size(output->range), capacity = pending_device_bytes(o->arrays);
    bytes += input->buffer->is_imported ? 0 : range_size(input->range);
    if (o->kernels->device.is_host_memory && bytes > capacity)
        return error_set(PK_ERR_MEMORY,
                         "out of device memory: the transform needs %zu bytes, and there are %zu",
                         bytes, capacity);
    fft_call call = {0};
    TRY(hold_plan(o, p, &call.plan));
    call.serial = call.plan->serial;
    const array_use uses[] = {{(array *)input, p->kind == FFT_TO_REAL, (void *)&call.input},
                              {(array *)output, true, (void *)&call.output, .overwrites = true}};
    array_call_request request = {
        {o->kernels->device.is_host_memory ? run_on_cpu : run_on_gpu, &call, sizeof call},
        uses,
        COUNT_OF(uses),
        call.plan->workspace_size,
        (void *)&call.workspace,
        &call.plan->scheduled};
    pk_status status = array_call(o->arrays, &request, NULL);
    call.plan->holders--;
    return status;
}

void fft_close(ops *o)
{
    backend *device = o->kernels->scheduler->backend;
    if (o->fft_plans)
        device->ops->call(device, NULL, &(backend_call){unmake, o->fft_plans});
}

void fft_destroy(ops *o)
{
    free_plans(o->fft_plans);
}
