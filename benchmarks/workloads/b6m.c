/* b6m.c: b6 with its samples in partitions, each of which adds to its slices of the scores.
 * n counts samples. */
#include "workloads/ensemble.h"
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEATURES = 1024, CLASSES = 16, SAMPLE_SEED = 100 };

/* With weights up to 1, the exponential of a sum over this many features overflows. */
static const float RIDGE_LIMIT = 0.25F;

typedef struct {
    buffer *x, *z, *sums, *squares;
} partition;

typedef struct {
    ensemble ensemble;
    size_t rows; /* of a partition */
    partition parts[PARTITIONS];
    double mean[FEATURES], deviation[FEATURES];
} samples;

/* As in the kernel, a feature is a contiguous range of each partition, not a column. */
static void generate_features(void *shared, size_t begin, size_t end)
{
    samples *s = shared;
    for (size_t f = begin; f < end; f++) {
        double sum = 0, squares = 0, n = (double)s->ensemble.rows;
        for (size_t k = 0; k < PARTITIONS; k++) {
            size_t first = (k * FEATURES + f) * s->rows;
            int32_t *x = s->ensemble.x + first;
            for (size_t i = 0; i < s->rows; i++) {
                x[i] = (int32_t)(random_bits(SAMPLE_SEED, first + i) % 10);
                sum += x[i];
                squares += x[i] * x[i];
            }
            memcpy((int32_t *)s->parts[k].x->input + f * s->rows, x, s->rows * sizeof *x);
        }
        s->mean[f] = sum / n;
        s->deviation[f] = sqrt(squares / n - s->mean[f] * s->mean[f]);
    }
}

static void standardize(void *shared, size_t begin, size_t end)
{
    const samples *s = shared;
    for (size_t i = begin; i < end; i++)
        s->ensemble.z[i] =
            (float)((s->ensemble.x[i] - s->mean[i % FEATURES]) / s->deviation[i % FEATURES]);
}

static void generate_and_classify(samples *s)
{
    ensemble *e = &s->ensemble;
    size_t count = e->rows * FEATURES;
    e->x = host_alloc(count, sizeof *e->x);
    e->z = host_alloc(count, sizeof *e->z);
    host_parallel(FEATURES, 1, generate_features, s);
    host_parallel(count, HOST_GRAIN, standardize, s);
    plan_expect(e->r1, 1e-3, 0);
    plan_expect(e->r2, 1e-4, 0);
    ensemble_expect(e);
    free(e->x);
    free(e->z);
}

/* Leaves the means and deviations in place of the first partition's sums and squares. */
static void add_statistics(plan *p, const samples *s)
{
    const partition *first = s->parts, *end = first + PARTITIONS;
    const shape features = {{FEATURES / 32, 1, 1}, {32, 1, 1}};
    for (const partition *part = first; part < end; part++) {
        plan_upload(p, 0, part->x);
        LAUNCH(p, 0, "sum_features", features, OUT(part->sums), OUT(part->squares), IN(part->x),
               INT(s->rows), INT(FEATURES));
    }
    for (const partition *part = first + 1; part < end; part++)
        LAUNCH(p, 0, "fold_sums", features, OUT(first->sums), OUT(first->squares), IN(part->sums),
               IN(part->squares), INT(FEATURES));
    LAUNCH(p, 0, "to_moments", features, OUT(first->sums), OUT(first->squares), INT(p->n),
           INT(FEATURES));
}

void build_b6m(plan *p)
{
    size_t n = plan_size(p, 256, 32768, 32, 512), rows = n / PARTITIONS;
    plan_include(p, "b6.cu");
    plan_include(p, "b6m.cu");
    samples s = {ensemble_new(p, FEATURES, CLASSES, RIDGE_LIMIT), rows};
    for (partition *part = s.parts; part < s.parts + PARTITIONS; part++) {
        plan_input(part->x = plan_buffer(p, "x", PK_TYPE_INT32, rows * FEATURES));
        part->z = plan_floats(p, "z", rows * FEATURES);
        part->sums = plan_floats(p, "sums", FEATURES);
        part->squares = plan_floats(p, "squares", FEATURES);
    }
    generate_and_classify(&s);

    const ensemble *e = &s.ensemble;
    const buffer *inputs[] = {e->bayes, e->ridge, e->intercept, e->r1, e->r2, NULL};
    for (size_t i = 0; inputs[i]; i++)
        plan_upload(p, 0, inputs[i]);
    add_statistics(p, &s);
    for (size_t k = 0; k < PARTITIONS; k++) {
        const buffer *z = s.parts[k].z, *scores = plan_slice(p, e->r2, k, PARTITIONS);
        LAUNCH(p, 0, "standardize_rows", plan_grid_1d(p, z->count), OUT(z), IN(s.parts[k].x),
               IN(s.parts[0].sums), IN(s.parts[0].squares), INT(rows), INT(FEATURES));
        LAUNCH(p, 0, "ridge_scores", plan_grid_1d(p, rows), OUT(scores), IN(z), IN(e->ridge),
               INT(rows), INT(FEATURES), INT(CLASSES));
    }
    for (size_t k = 0; k < PARTITIONS; k++) {
        const buffer *scores = plan_slice(p, e->r1, k, PARTITIONS);
        LAUNCH(p, 0, "bayes_scores", plan_grid_1d(p, rows), OUT(scores), IN(s.parts[k].x),
               IN(e->bayes), INT(rows), INT(FEATURES), INT(CLASSES));
    }
    ensemble_vote(p, e, 0, 0);
    plan_download(p, 0, e->r1);
    plan_download(p, 0, e->r2);
}
