/* ensemble.c: see ensemble.h. */
#include "workloads/ensemble.h"

#include <math.h>

/* A vote that is closer than this may go either way in float32. */
static const double TIE = 2e-3;

ensemble ensemble_new(plan *p, size_t features, size_t classes, float ridge_limit)
{
    size_t n = p->n;
    ensemble e = {n, features, classes};
    e.bayes = plan_random(p, "bayes", classes * features, 0, 1);
    e.ridge = plan_random(p, "ridge", classes * features, 0, ridge_limit);
    e.intercept = plan_random(p, "intercept", classes, 0, 1);
    e.r1 = plan_floats(p, "r1", n * classes);
    e.r2 = plan_floats(p, "r2", n * classes);
    e.largest = plan_floats(p, "largest", n);
    e.log_total = plan_floats(p, "log_total", n);
    e.labels = plan_buffer(p, "labels", PK_TYPE_INT32, n);

    float *priors = plan_input(e.r1);
    for (size_t i = 0; i < n * classes; i++)
        priors[i] = random_unit((uint64_t)e.r1->index, i % classes);
    plan_input(e.r2);
    return e;
}

static void softmax(double *scores, size_t classes)
{
    double largest = scores[0], total = 0;
    for (size_t c = 1; c < classes; c++)
        largest = fmax(largest, scores[c]);
    for (size_t c = 0; c < classes; c++)
        total += scores[c] = exp(scores[c] - largest);
    for (size_t c = 0; c < classes; c++)
        scores[c] /= total;
}

static int32_t winner(const double *first, const double *second, size_t classes)
{
    size_t best = 0;
    for (size_t c = 1; c < classes; c++)
        if (first[c] + second[c] > first[best] + second[best])
            best = c;
    for (size_t c = 0; c < classes; c++)
        if (c != best && first[c] + second[c] > first[best] + second[best] - TIE)
            return ANY_INT32;
    return (int32_t)best;
}

static void expect_row(const buffer *b, size_t row, const double *values, size_t classes)
{
    for (size_t c = 0; b->expected && c < classes; c++)
        ((float *)b->expected)[row * classes + c] = (float)values[c];
}

static void classify(void *shared, size_t begin, size_t end)
{
    const ensemble *e = shared;
    const size_t features = e->features, classes = e->classes;
    const float *bayes_weights = e->bayes->input, *ridge_weights = e->ridge->input;
    const float *prior = e->r1->input, *intercept = e->intercept->input;
    for (size_t row = begin; row < end; row++) {
        double bayes[MAX_CLASSES] = {0}, ridge[MAX_CLASSES] = {0};
        for (size_t c = 0; c < classes; c++) {
            bayes[c] = prior[c];
            ridge[c] = intercept[c];
            for (size_t f = 0; f < features; f++) {
                bayes[c] += (double)e->x[row * features + f] * bayes_weights[c * features + f];
                ridge[c] += (double)e->z[row * features + f] * ridge_weights[c * features + f];
            }
        }
        softmax(bayes, classes);
        softmax(bayes, classes);
        softmax(ridge, classes);
        expect_row(e->r1, row, bayes, classes);
        expect_row(e->r2, row, ridge, classes);
        ((int32_t *)e->labels->expected)[row] = winner(bayes, ridge, classes);
    }
}

void ensemble_expect(ensemble *e)
{
    plan_expect(e->labels, 0, 0);
    host_parallel(e->rows, HOST_GRAIN / (e->features * e->classes), classify, e);
}

void ensemble_vote(plan *p, const ensemble *e, int bayes, int ridge)
{
    const shape rows = plan_grid_1d(p, e->rows);
    const argument n = INT(e->rows), classes = INT(e->classes);
    LAUNCH(p, bayes, "row_max", rows, OUT(e->largest), IN(e->r1), n, classes);
    LAUNCH(p, bayes, "log_sum_exp", rows, OUT(e->log_total), IN(e->r1), IN(e->largest), n, classes);
    LAUNCH(p, ridge, "add_intercept", rows, OUT(e->r2), IN(e->intercept), n, classes);
    LAUNCH(p, bayes, "to_probabilities", rows, OUT(e->r1), IN(e->log_total), n, classes);
    LAUNCH(p, bayes, "softmax", rows, OUT(e->r1), n, classes);
    LAUNCH(p, ridge, "softmax", rows, OUT(e->r2), n, classes);
    if (bayes != ridge)
        plan_wait(p, ridge, plan_mark(p, bayes));
    LAUNCH(p, ridge, "vote", rows, OUT(e->labels), IN(e->r1), IN(e->r2), n, classes);
    plan_download(p, ridge, e->labels);
}
