/* dense.h: the square matrix behind b9m and b11m, with a block of rows for each partition. */
#ifndef BENCH_DENSE_H
#define BENCH_DENSE_H

#include "workloads/workloads.h"

typedef struct {
    size_t n;
    buffer *blocks[PARTITIONS];
} dense_matrix;

/* Its elements start uniform in [-1, 1). */
dense_matrix dense_new(plan *, size_t n);
float *dense_row(const dense_matrix *, size_t row);

/* Launches y = A x on the first stream, with an array for each partition of y. */
void dense_launch(plan *, buffer *const y[PARTITIONS], const dense_matrix *a, const buffer *x);

/* y = A x, on the host. */
void dense_multiply(double *y, const dense_matrix *a, const double *x);

#endif
