/* micro.c: the micro-benchmarks. Their results are exact. */
#include "workloads/workloads.h"

#include <string.h>

enum { ELEMENTS = 1024, MIXED_ARRAYS = 8, MIX_SEED = 1000 };

static const shape tiny = {{ELEMENTS / 256, 1, 1}, {256, 1, 1}};

/* Adds y, of zeros, and x, of small integers. Returns y's expected values, which are adds * x. */
static float *add_pair(plan *p, int stream, size_t adds, buffer **y, buffer **x)
{
    *y = plan_floats(p, "y", ELEMENTS);
    *x = plan_floats(p, "x", ELEMENTS);
    plan_input(*y);
    float *addends = plan_input(*x), *sums = plan_expect(*y, 0, 0);
    for (int i = 0; i < ELEMENTS; i++) {
        addends[i] = (float)(1 + (i + stream) % 7);
        sums[i] = addends[i] * (float)adds;
    }
    plan_upload(p, stream, *y);
    plan_upload(p, stream, *x);
    return sums;
}

static void build_chains(plan *p, int chains)
{
    size_t length = plan_size(p, 2000, 0, 200, 0);
    p->units = length * (size_t)chains;
    plan_include(p, "micro.cu");
    buffer *y[MAX_STREAMS], *x[MAX_STREAMS];
    for (int c = 0; c < chains; c++)
        add_pair(p, c, length, &y[c], &x[c]);
    for (size_t i = 0; i < length; i++)
        for (int c = 0; c < chains; c++)
            LAUNCH(p, c, "add", tiny, OUT(y[c]), IN(x[c]), INT(ELEMENTS));
    for (int c = 0; c < chains; c++)
        plan_download(p, c, y[c]);
}

void build_chain(plan *p)
{
    build_chains(p, 1);
}

void build_four_chains(plan *p)
{
    build_chains(p, 4);
}

/* Each run gets a new random sequence, so that replay cannot learn from an earlier run. */
static void random_launches(plan *p, unsigned run)
{
    static const char *const kernels[] = {"mix3", "mix5", "mix7", "mix9"};
    buffer *arrays = p->buffers;
    p->step_count = 0;
    for (int k = 0; k < MIXED_ARRAYS; k++) {
        memcpy(arrays[k].expected, arrays[k].input, arrays[k].bytes);
        plan_upload(p, 0, &arrays[k]);
    }
    for (size_t launch = 0; launch < p->n; launch++) {
        uint64_t bits = random_bits(MIX_SEED + run, launch);
        uint32_t kernel = bits % LENGTH(kernels), to = (bits >> 8) % MIXED_ARRAYS;
        uint32_t from = (to + 1 + (bits >> 16) % (MIXED_ARRAYS - 1)) % MIXED_ARRAYS;
        LAUNCH(p, 0, kernels[kernel], tiny, OUT(&arrays[to]), IN(&arrays[from]), INT(ELEMENTS));
        uint32_t *y = arrays[to].expected;
        const uint32_t *x = arrays[from].expected;
        for (int i = 0; i < ELEMENTS; i++)
            y[i] = y[i] * (3 + 2 * kernel) + x[i];
    }
    for (int k = 0; k < MIXED_ARRAYS; k++)
        plan_download(p, 0, &arrays[k]);
}

void build_no_repeat(plan *p)
{
    p->units = plan_size(p, 2000, 0, 200, 0);
    plan_include(p, "micro.cu");
    for (int k = 0; k < MIXED_ARRAYS; k++) {
        buffer *b = plan_buffer(p, "mixed", PK_TYPE_UINT32, ELEMENTS);
        uint32_t *data = plan_input(b);
        for (int i = 0; i < ELEMENTS; i++)
            data[i] = (uint32_t)random_bits((uint64_t)k, (uint64_t)i);
        plan_expect(b, 0, 0);
    }
    p->vary = random_launches;
    random_launches(p, 0);
}

/* The readings are summed into the result, so that each of them is checked. */
void build_launch_read(plan *p)
{
    enum { READING, TOTAL };
    size_t rounds = p->units = plan_size(p, 400, 0, 100, 0), total = rounds * (rounds + 1) / 2;
    plan_include(p, "micro.cu");
    buffer *y, *x;
    float *sums = add_pair(p, 0, rounds, &y, &x);
    for (size_t i = 0; i < rounds; i++) {
        LAUNCH(p, 0, "add", tiny, OUT(y), IN(x), INT(ELEMENTS));
        plan_read(p, 0, READING, y);
        plan_compute(p, TOTAL, TOTAL, '+', READING);
    }
    LAUNCH(p, 0, "offset", tiny, OUT(y), VARIABLE(TOTAL), INT(ELEMENTS));
    plan_download(p, 0, y);
    for (int i = 0; i < ELEMENTS; i++)
        sums[i] += (float)total;
}

/* ---- These have no steps: worker.py runs and checks them ---- */

void build_elements(plan *p)
{
    p->units = plan_size(p, 100000, 0, 100000, 0);
    plan_include(p, "micro.cu");
}

void build_copy(plan *p)
{
    p->units = sizeof(uint32_t) * plan_size(p, 0, 1 << 28, 0, 1 << 21);
    plan_include(p, "micro.cu");
}
