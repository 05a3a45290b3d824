/* sparse.h: the random graph behind b7 and b9, and matrices in CSR format. */
#ifndef BENCH_SPARSE_H
#define BENCH_SPARSE_H

#include "suite/plan.h"

enum { DEGREE = 3 };

/* Edge e leaves vertex e / DEGREE. A vertex's edges go to distinct other vertices. */
typedef struct {
    size_t n;
    int32_t *targets;
    /* The edges that enter v are entering[offsets[v]] up to entering[offsets[v + 1]]. */
    int32_t *offsets, *entering;
} graph;

graph graph_random(size_t n);
void graph_free(graph *);

typedef struct {
    buffer *offsets, *columns, *values;
} matrix;

/* The caller fills in its inputs. The values are int32 or float32. */
matrix matrix_new(plan *, size_t rows, size_t entries, pk_type values);
void matrix_upload(plan *, int stream, matrix);

/* Launches y = A x. `next_row` is the kernel's counter. */
void matrix_launch(plan *, int stream, const buffer *y, const buffer *next_row, matrix a,
                   const buffer *x);

/* y = A x, on the host. */
void matrix_multiply(double *y, matrix a, const double *x);

/* ---- Vectors ---- */

/* Gives the array an input of ones, and returns the same as doubles, for the caller to free. */
double *vector_of_ones(buffer *);

/* Makes `values` the array's expected result, and frees them. */
void vector_expect(buffer *, double *values, double absolute, double relative);

#endif
