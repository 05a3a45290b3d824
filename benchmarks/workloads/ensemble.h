/* ensemble.h: what b6 and b6m share: the classifiers, their vote, and its answer. */
#ifndef BENCH_ENSEMBLE_H
#define BENCH_ENSEMBLE_H

#include "suite/plan.h"

enum { MAX_CLASSES = 16 };

typedef struct {
    size_t rows, features, classes;
    buffer *bayes, *ridge, *intercept;
    buffer *r1, *r2; /* the scores of Bayes and of ridge */
    buffer *largest, *log_total, *labels;
    /* The samples and the standardized samples, on the host. The caller owns both. */
    int32_t *x;
    float *z;
} ensemble;

/* The ridge classifier's weights are below `ridge_limit`. */
ensemble ensemble_new(plan *, size_t features, size_t classes, float ridge_limit);

/* Computes the expected labels. It also fills in r1's and r2's expected values, if they have any.
 */
void ensemble_expect(ensemble *);

/* Adds the steps that turn the scores into labels and download them. `bayes` and `ridge` are
 * streams. */
void ensemble_vote(plan *, const ensemble *, int bayes, int ridge);

#endif
