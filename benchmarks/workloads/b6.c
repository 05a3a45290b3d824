/* b6.c: a ridge and a Bayes classifier vote. Two chains that share an input. n counts samples. */
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

enum { FEATURES = 200, CLASSES = 10, SAMPLE_SEED = 100 };
enum { RIDGE, BAYES }; /* streams */

/* A vote that is closer than this may go either way in float32. */
static const double TIE = 2e-3;

typedef struct {
    size_t rows;
    int32_t *x, *labels;
    float *z;
    const float *bayes, *ridge, *prior, *intercept;
} ensemble;

/* As in the kernel, a feature is here a flat range of x. */
static void draw_features(void *shared, size_t begin, size_t end)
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

static void softmax(double *scores)
{
    double largest = scores[0], total = 0;
    for (int c = 1; c < CLASSES; c++)
        largest = fmax(largest, scores[c]);
    for (int c = 0; c < CLASSES; c++)
        total += scores[c] = exp(scores[c] - largest);
    for (int c = 0; c < CLASSES; c++)
        scores[c] /= total;
}

static int32_t winner(const double *first, const double *second)
{
    int best = 0;
    for (int c = 1; c < CLASSES; c++)
        if (first[c] + second[c] > first[best] + second[best])
            best = c;
    for (int c = 0; c < CLASSES; c++)
        if (c != best && first[c] + second[c] > first[best] + second[best] - TIE)
            return ANY_INT32;
    return best;
}

static void classify(void *shared, size_t begin, size_t end)
{
    const ensemble *e = shared;
    for (size_t row = begin; row < end; row++) {
        double bayes[CLASSES], ridge[CLASSES];
        for (int c = 0; c < CLASSES; c++) {
            bayes[c] = e->prior[c];
            ridge[c] = e->intercept[c];
            for (int f = 0; f < FEATURES; f++) {
                bayes[c] += (double)e->x[row * FEATURES + f] * e->bayes[c * FEATURES + f];
                ridge[c] += (double)e->z[row * FEATURES + f] * e->ridge[c * FEATURES + f];
            }
        }
        softmax(bayes);
        softmax(bayes);
        softmax(ridge);
        e->labels[row] = winner(bayes, ridge);
    }
}

void build_b6(plan *p)
{
    size_t n = plan_size(p, 64, 250000, 64, 2000);
    plan_include(p, "b6.cu");
    buffer *x = plan_buffer(p, "x", PK_TYPE_INT32, n * FEATURES);
    buffer *z = plan_floats(p, "z", n * FEATURES);
    buffer *bayes = plan_random(p, "bayes", CLASSES * FEATURES, 0, 1);
    buffer *ridge = plan_random(p, "ridge", CLASSES * FEATURES, 0, 1);
    buffer *intercept = plan_random(p, "intercept", CLASSES, 0, 1);
    buffer *r1 = plan_floats(p, "r1", n * CLASSES), *r2 = plan_floats(p, "r2", n * CLASSES);
    buffer *largest = plan_floats(p, "largest", n), *log_total = plan_floats(p, "log_total", n);
    buffer *labels = plan_buffer(p, "labels", PK_TYPE_INT32, n);

    float *priors = plan_input(r1);
    for (size_t i = 0; i < n * CLASSES; i++)
        priors[i] = random_unit((uint64_t)r1->index, i % CLASSES);
    plan_input(r2);
    ensemble e = {n,
                  plan_input(x),
                  plan_expect(labels, 0, 0),
                  host_alloc(z->bytes, 1),
                  bayes->input,
                  ridge->input,
                  priors,
                  intercept->input};
    host_parallel(FEATURES, 1, draw_features, &e);
    host_parallel(n, HOST_GRAIN / (FEATURES * CLASSES), classify, &e);
    free(e.z);

    const shape rows = plan_line(p, n), features = {{(FEATURES + 31) / 32, 1, 1}, {32, 1, 1}};
    plan_upload(p, RIDGE, x);
    size_t x_is_there = plan_mark(p, RIDGE);
    LAUNCH(p, RIDGE, "standardize", features, OUT(z), IN(x), INT(n), INT(FEATURES));
    plan_wait(p, BAYES, x_is_there);
    plan_upload(p, BAYES, ridge);
    plan_upload(p, BAYES, r2);
    plan_upload(p, BAYES, intercept);
    size_t ridge_is_there = plan_mark(p, BAYES);
    plan_upload(p, BAYES, bayes);
    plan_upload(p, BAYES, r1);
    LAUNCH(p, BAYES, "bayes_scores", rows, OUT(r1), IN(x), IN(bayes), INT(n), INT(FEATURES),
           INT(CLASSES));
    plan_wait(p, RIDGE, ridge_is_there);
    LAUNCH(p, RIDGE, "ridge_scores", rows, OUT(r2), IN(z), IN(ridge), INT(n), INT(FEATURES),
           INT(CLASSES));
    LAUNCH(p, BAYES, "row_max", rows, OUT(largest), IN(r1), INT(n), INT(CLASSES));
    LAUNCH(p, BAYES, "log_sum_exp", rows, OUT(log_total), IN(r1), IN(largest), INT(n),
           INT(CLASSES));
    LAUNCH(p, RIDGE, "add_intercept", rows, OUT(r2), IN(intercept), INT(n), INT(CLASSES));
    LAUNCH(p, BAYES, "to_probabilities", rows, OUT(r1), IN(log_total), INT(n), INT(CLASSES));
    LAUNCH(p, BAYES, "softmax", rows, OUT(r1), INT(n), INT(CLASSES));
    LAUNCH(p, RIDGE, "softmax", rows, OUT(r2), INT(n), INT(CLASSES));
    plan_wait(p, RIDGE, plan_mark(p, BAYES));
    LAUNCH(p, RIDGE, "vote", rows, OUT(labels), IN(r1), IN(r2), INT(n), INT(CLASSES));
    plan_download(p, RIDGE, labels);
}
