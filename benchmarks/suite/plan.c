/* plan.c: builds plans, and checks results against them. */
#include "suite/plan.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void plan_free(plan *p)
{
    for (buffer *b = p->buffers; b < p->buffers + p->buffer_count; b++) {
        free(b->input);
        free(b->expected);
        free(b->output);
    }
    free(p->source);
    free(p->steps);
}

size_t plan_size(plan *p, size_t small, size_t large, size_t small_on_cpu, size_t large_on_cpu)
{
    if (p->is_for_cpu)
        return p->n = p->is_large ? large_on_cpu : small_on_cpu;
    return p->n = p->is_large ? large : small;
}

void plan_include(plan *p, const char *file)
{
    const char *added = host_embedded(file);
    size_t before = p->source ? strlen(p->source) : 0, size = strlen(added) + 1;
    p->source = host_resize(p->source, before + size, 1);
    memcpy(p->source + before, added, size);
}

/* ---- Arrays ---- */

buffer *plan_buffer(plan *p, const char *name, pk_type type, size_t count)
{
    assert(p->buffer_count < MAX_BUFFERS);
    int index = p->buffer_count++;
    p->buffers[index] = (buffer){name, index, type, count, count * pk_type_size(type)};
    return &p->buffers[index];
}

buffer *plan_floats(plan *p, const char *name, size_t count)
{
    return plan_buffer(p, name, PK_TYPE_FLOAT32, count);
}

buffer *plan_slice(plan *p, const buffer *whole, size_t part, size_t parts)
{
    assert(whole->count % parts == 0);
    buffer *slice = plan_buffer(p, whole->name, whole->type, whole->count / parts);
    slice->whole = whole;
    slice->first = part * slice->count;
    return slice;
}

void *plan_input(buffer *b)
{
    return b->input = host_alloc(b->bytes, 1);
}

void *plan_expect(buffer *b, double absolute, double relative)
{
    b->absolute = absolute;
    b->relative = relative;
    b->output = host_alloc(b->bytes, 1);
    return b->expected = host_alloc(b->bytes, 1);
}

typedef struct {
    float *data, low, high;
    uint64_t seed;
} random_job;

static void fill_randomly(void *shared, size_t begin, size_t end)
{
    const random_job job = *(random_job *)shared;
    for (size_t i = begin; i < end; i++)
        job.data[i] = job.low + (job.high - job.low) * random_unit(job.seed, i);
}

buffer *plan_random(plan *p, const char *name, size_t count, float low, float high)
{
    buffer *b = plan_floats(p, name, count);
    random_job job = {plan_input(b), low, high, (uint64_t)b->index};
    host_parallel(count, HOST_GRAIN, fill_randomly, &job);
    return b;
}

/* ---- Steps ---- */

static uint32_t blocks_for(size_t count, size_t block, size_t most)
{
    size_t blocks = (count + block - 1) / block;
    return (uint32_t)(blocks < most ? blocks : most);
}

shape plan_grid_1d(const plan *p, size_t count)
{
    return (shape){{blocks_for(count, 256, p->is_for_cpu ? 8 : 1024), 1, 1}, {256, 1, 1}};
}

shape plan_grid_2d(const plan *p, size_t side, size_t shared_bytes)
{
    size_t most = p->is_for_cpu ? 3 : 64;
    return (shape){{blocks_for(side, 32, most), blocks_for(side, 8, most), 1},
                   {32, 8, 1},
                   (uint32_t)shared_bytes};
}

static step *add_step(plan *p, step_kind kind, int stream, const buffer *b)
{
    assert(stream < MAX_STREAMS);
    if (p->step_count == p->step_capacity) {
        p->step_capacity = 2 * p->step_capacity + 64;
        p->steps = host_resize(p->steps, p->step_capacity, sizeof *p->steps);
    }
    if (stream >= p->stream_count)
        p->stream_count = stream + 1;
    p->steps[p->step_count] = (step){kind, stream, b ? b->index : 0};
    return &p->steps[p->step_count++];
}

void plan_upload(plan *p, int stream, const buffer *b)
{
    add_step(p, STEP_UPLOAD, stream, b);
}

void plan_download(plan *p, int stream, const buffer *b)
{
    add_step(p, STEP_DOWNLOAD, stream, b);
}

void plan_zero(plan *p, int stream, const buffer *b)
{
    add_step(p, STEP_ZERO, stream, b);
}

void plan_read(plan *p, int stream, int variable, const buffer *b)
{
    add_step(p, STEP_READ, stream, b)->variable = variable;
}

void plan_compute(plan *p, int variable, int left, char operation, int right)
{
    step *s = add_step(p, STEP_COMPUTE, 0, NULL);
    s->variable = variable;
    s->left = left;
    s->operation = operation;
    s->right = right;
}

size_t plan_mark(plan *p, int stream)
{
    add_step(p, STEP_MARK, stream, NULL);
    return p->step_count - 1;
}

void plan_wait(plan *p, int stream, size_t mark)
{
    add_step(p, STEP_WAIT, stream, NULL)->mark = mark;
}

void plan_launch(plan *p, int stream, const char *kernel, shape threads, const argument *arguments,
                 size_t count)
{
    assert(count <= MAX_ARGUMENTS);
    step *s = add_step(p, STEP_LAUNCH, stream, NULL);
    s->kernel = kernel;
    s->shape = threads;
    s->argument_count = count;
    memcpy(s->arguments, arguments, count * sizeof *arguments);
}

void step_compute(const step *s, double *variables)
{
    double left = variables[s->left], right = variables[s->right];
    variables[s->variable] = s->operation == '+'   ? left + right
                             : s->operation == '-' ? left - right
                                                   : left / right;
}

/* ---- Results ---- */

static inline double element(pk_type type, const void *data, size_t i)
{
    switch (type) {
    case PK_TYPE_FLOAT32:
        return ((const float *)data)[i];
    case PK_TYPE_FLOAT64:
        return ((const double *)data)[i];
    case PK_TYPE_INT32:
        return ((const int32_t *)data)[i];
    default:
        return ((const uint32_t *)data)[i];
    }
}

typedef struct {
    const buffer *buffer;
    const void *result;
    atomic_size_t first_wrong;
} check_job;

static void check_part(void *shared, size_t begin, size_t end)
{
    check_job *job = shared;
    const buffer b = *job->buffer;
    const void *result = job->result;
    for (size_t i = begin; i < end; i++) {
        double got = element(b.type, result, i), wanted = element(b.type, b.expected, i);
        if (fabs(got - wanted) <= b.absolute + b.relative * fabs(wanted) ||
            (b.type == PK_TYPE_INT32 && wanted == ANY_INT32))
            continue;
        size_t first = job->first_wrong;
        while (i < first && !atomic_compare_exchange_weak(&job->first_wrong, &first, i)) {
        }
        return;
    }
}

bool plan_check(const buffer *b, const void *result, char *problem, size_t problem_size)
{
    check_job job = {b, result, b->count};
    host_parallel(b->count, HOST_GRAIN, check_part, &job);
    size_t i = job.first_wrong;
    if (i < b->count)
        snprintf(problem, problem_size, "wrong result: %s[%zu] is %.10g, not %.10g", b->name, i,
                 element(b->type, result, i), element(b->type, b->expected, i));
    return i == b->count;
}
