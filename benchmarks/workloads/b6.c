/* b6.c: a ridge and a Bayes classifier vote. Two chains that share an input. n counts samples. */
#include "workloads/ensemble.h"
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

enum { FEATURES = 200, CLASSES = 10, SAMPLE_SEED = 100 };
enum { RIDGE, BAYES }; /* streams */

/* As in the standardize kernel, a feature is a contiguous range of x, not a column. */
static void generate_features(void *shared, size_t begin, size_t end)
{
    const ensemble *e = shared;
    for (size_t first = begin * e->rows; first < end * e->rows; first += e->rows) {
        double mean = 0, mean_square = 0;
        for (size_t i = first; i < first + e->rows; i++) {
            e->x[i] = (int32_t)(random_bits(SAMPLE_SEED, i) % 10);
            mean += e->x[i];
            mean_square += e->x[i] * e->x[i];
        }
        mean /= (double)e->rows;
        double deviation = sqrt(mean_square / (double)e->rows - mean * mean);
        for (size_t i = first; i < first + e->rows; i++)
            e->z[i] = (float)((e->x[i] - mean) / deviation);
    }
}

void build_b6(plan *p)
{
    size_t n = plan_size(p, 64, 250000, 64, 2000);
    plan_include(p, "b6.cu");
    buffer *x = plan_buffer(p, "x", PK_TYPE_INT32, n * FEATURES);
    buffer *z = plan_floats(p, "z", n * FEATURES);
    ensemble e = ensemble_new(p, FEATURES, CLASSES, 1);
    e.x = plan_input(x);
    e.z = host_alloc(z->bytes, 1);
    host_parallel(FEATURES, 1, generate_features, &e);
    ensemble_expect(&e);
    free(e.z);

    const buffer *bayes = e.bayes, *ridge = e.ridge, *r1 = e.r1, *r2 = e.r2;
    const shape rows = plan_grid_1d(p, n), features = {{(FEATURES + 31) / 32, 1, 1}, {32, 1, 1}};
    plan_upload(p, RIDGE, x);
    size_t x_uploaded = plan_mark(p, RIDGE);
    LAUNCH(p, RIDGE, "standardize", features, OUT(z), IN(x), INT(n), INT(FEATURES));
    plan_wait(p, BAYES, x_uploaded);
    plan_upload(p, BAYES, ridge);
    plan_upload(p, BAYES, r2);
    plan_upload(p, BAYES, e.intercept);
    size_t ridge_uploaded = plan_mark(p, BAYES);
    plan_upload(p, BAYES, bayes);
    plan_upload(p, BAYES, r1);
    LAUNCH(p, BAYES, "bayes_scores", rows, OUT(r1), IN(x), IN(bayes), INT(n), INT(FEATURES),
           INT(CLASSES));
    plan_wait(p, RIDGE, ridge_uploaded);
    LAUNCH(p, RIDGE, "ridge_scores", rows, OUT(r2), IN(z), IN(ridge), INT(n), INT(FEATURES),
           INT(CLASSES));
    ensemble_vote(p, &e, BAYES, RIDGE);
}
