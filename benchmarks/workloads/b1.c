/* b1.c: difference of squares. Two roots and a join. n is the length of each vector.
 *
 * The inputs are random: with GrCUDA's 1 / (i + 1), all but the first elements are too small
 * for a mistake in them to show. b1m runs the same steps on each partition's own arrays. */
#include "workloads/workloads.h"

enum { PARTS = 64 };

typedef struct {
    const float *x, *y;
    size_t n;
    double sums[PARTS];
} reference;

static void sum_parts(void *shared, size_t begin, size_t end)
{
    reference *r = shared;
    for (size_t part = begin; part < end; part++) {
        double sum = 0;
        for (size_t i = r->n * part / PARTS, stop = r->n * (part + 1) / PARTS; i < stop; i++)
            sum += (double)r->x[i] * r->x[i] - (double)r->y[i] * r->y[i];
        r->sums[part] = sum;
    }
}

static buffer *add_difference(plan *p, size_t n)
{
    buffer *x = plan_random(p, "x", n, 0, 1), *y = plan_random(p, "y", n, 0, 2);
    buffer *x1 = plan_floats(p, "x1", n), *y1 = plan_floats(p, "y1", n);
    buffer *total = plan_floats(p, "total", 1);

    shape line = plan_grid_1d(p, n);
    plan_upload(p, 1, x);
    LAUNCH(p, 1, "square", line, OUT(x1), IN(x), INT(n));
    size_t x_is_squared = plan_mark(p, 1);
    plan_upload(p, 0, y);
    LAUNCH(p, 0, "square", line, OUT(y1), IN(y), INT(n));
    plan_zero(p, 0, total);
    plan_wait(p, 0, x_is_squared);
    LAUNCH(p, 0, "sum_differences", line, OUT(total), IN(x1), IN(y1), INT(n));

    reference r = {x->input, y->input, n};
    host_parallel(PARTS, 1, sum_parts, &r);
    double sum = 0;
    for (int part = 0; part < PARTS; part++)
        sum += r.sums[part];
    *(float *)plan_expect(total, 0, 5e-5) = (float)sum;
    return total;
}

static void build(plan *p, size_t partitions)
{
    plan_include(p, "b1.cu");
    plan_include(p, "reduce.cu");
    buffer *totals[PARTITIONS];
    for (size_t k = 0; k < partitions; k++)
        totals[k] = add_difference(p, p->n / partitions);
    for (size_t k = 0; k < partitions; k++)
        plan_download(p, 0, totals[k]);
}

void build_b1(plan *p)
{
    plan_size(p, 10000, 80000000, 1000, 1000000);
    build(p, 1);
}

void build_b1m(plan *p)
{
    plan_size(p, 16000, 32000000, 1600, 1000000);
    build(p, PARTITIONS);
}
