/* dense.c: see dense.h. */
#include "workloads/dense.h"

enum { THREADS_PER_ROW = 32 };

dense_matrix dense_new(plan *p, size_t n)
{
    dense_matrix a = {n};
    for (size_t k = 0; k < PARTITIONS; k++)
        a.blocks[k] = plan_random(p, "a", n / PARTITIONS * n, -1, 1);
    return a;
}

float *dense_row(const dense_matrix *a, size_t row)
{
    size_t rows = a->n / PARTITIONS;
    return (float *)a->blocks[row / rows]->input + row % rows * a->n;
}

void dense_launch(plan *p, buffer *const y[PARTITIONS], const dense_matrix *a, const buffer *x)
{
    size_t rows = a->n / PARTITIONS;
    for (size_t k = 0; k < PARTITIONS; k++)
        LAUNCH(p, 0, "dense_product", plan_grid_1d(p, THREADS_PER_ROW * rows), OUT(y[k]),
               IN(a->blocks[k]), IN(x), INT(rows), INT(a->n));
}

typedef struct {
    double *y;
    const dense_matrix *a;
    const double *x;
} product;

static void multiply_rows(void *shared, size_t begin, size_t end)
{
    const product *job = shared;
    for (size_t i = begin; i < end; i++) {
        const float *row = dense_row(job->a, i);
        double sum = 0;
        for (size_t j = 0; j < job->a->n; j++)
            sum += row[j] * job->x[j];
        job->y[i] = sum;
    }
}

void dense_multiply(double *y, const dense_matrix *a, const double *x)
{
    host_parallel(a->n, HOST_GRAIN / a->n, multiply_rows, &(product){y, a, x});
}
