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
    /* On the host: the samples, and the same standardized. These are the caller's. */
    int32_t *x;
    float *z;
} ensemble;

/* The ridge classifier's weights are below `ridge_limit`. */
ensemble ensemble_new(plan *, size_t features, size_t classes, float ridge_limit);

/* Works out the labels, and the probabilities in r1 and r2 if those are expected too. */
void ensemble_expect(ensemble *);

/* The steps from the scores to the labels on the host, on each classifier's stream. */
void ensemble_vote(plan *, const ensemble *, int bayes, int ridge);

#endif
