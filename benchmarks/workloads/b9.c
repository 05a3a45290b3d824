/* b9.c: conjugate gradient. The host computes between launches. n counts unknowns. */
#include "workloads/sparse.h"
#include "workloads/workloads.h"

#include <stdlib.h>

enum { ITERATIONS = 4, WEIGHT_SEED = 300 };
enum { MAIN, SIDE };                                                  /* streams */
enum { ZERO, RESIDUAL, BEFORE, CURVATURE, ALPHA, MINUS_ALPHA, BETA }; /* host variables */

typedef struct {
    graph graph;
    matrix a;
} problem;

/* Every edge in both directions, and a dominant diagonal, which makes it positive definite. */
static void fill_rows(void *shared, size_t begin, size_t end)
{
    const problem *job = shared;
    const graph *g = &job->graph;
    int32_t *offsets = job->a.offsets->input, *columns = job->a.columns->input;
    float *values = job->a.values->input;
    for (size_t v = begin; v < end; v++) {
        size_t k = (DEGREE + 1) * v + (size_t)g->offsets[v];
        float diagonal = 1;
        for (size_t e = DEGREE * v; e < DEGREE * (v + 1); e++, k++) {
            columns[k] = g->targets[e];
            diagonal += values[k] = random_unit(WEIGHT_SEED, e);
        }
        for (int32_t i = g->offsets[v]; i < g->offsets[v + 1]; i++, k++) {
            columns[k] = g->entering[i] / DEGREE;
            diagonal += values[k] = random_unit(WEIGHT_SEED, (uint64_t)g->entering[i]);
        }
        columns[k] = (int32_t)v;
        values[k] = diagonal;
        offsets[v + 1] = (int32_t)k + 1;
    }
}

static double dot(const double *x, const double *y, size_t n)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

static void solve(double *x, matrix a, const float *b, size_t n)
{
    double *y = host_alloc(3 * n, sizeof *y), *r = y + n, *direction = r + n;
    matrix_multiply(y, a, x);
    for (size_t i = 0; i < n; i++)
        direction[i] = r[i] = b[i] - y[i];
    double residual = dot(r, r, n);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        matrix_multiply(y, a, direction);
        double before = residual, alpha = residual / dot(direction, y, n);
        for (size_t i = 0; i < n; i++) {
            x[i] += alpha * direction[i];
            r[i] -= alpha * y[i];
        }
        residual = dot(r, r, n);
        for (size_t i = 0; i < n; i++)
            direction[i] = r[i] + residual / before * direction[i];
    }
    free(y);
}

static void read_dot(plan *p, int variable, const buffer *total, const buffer *x, const buffer *y)
{
    plan_zero(p, MAIN, total);
    LAUNCH(p, MAIN, "dot", plan_line(p, p->n), OUT(total), IN(x), IN(y), INT(p->n));
    plan_read(p, MAIN, variable, total);
}

void build_b9(plan *p)
{
    size_t n = plan_size(p, 1000, 6000000, 100, 10000);
    plan_include(p, "b9.cu");
    plan_include(p, "spmv.cu");
    plan_include(p, "reduce.cu");
    matrix a = matrix_new(p, n, (2 * DEGREE + 1) * n, PK_TYPE_FLOAT32);
    buffer *b = plan_random(p, "b", n, 0, 1), *x = plan_floats(p, "x", n);
    buffer *y = plan_floats(p, "y", n), *r = plan_floats(p, "r", n), *d = plan_floats(p, "d", n);
    buffer *t1 = plan_floats(p, "t1", 1), *t2 = plan_floats(p, "t2", 1);
    buffer *next_row = plan_buffer(p, "next_row", PK_TYPE_INT32, 1);

    problem job = {graph_draw(n), a};
    host_parallel(n, HOST_GRAIN, fill_rows, &job);
    graph_free(&job.graph);
    double *solution = vector_of_ones(x);
    solve(solution, a, b->input, n);
    vector_expect(x, solution, 1e-4, 1e-4);

    shape line = plan_line(p, n);
    matrix_upload(p, MAIN, a);
    plan_upload(p, MAIN, x);
    matrix_launch(p, MAIN, y, next_row, a, x);
    plan_upload(p, SIDE, b);
    plan_wait(p, MAIN, plan_mark(p, SIDE));
    LAUNCH(p, MAIN, "add_scaled", line, OUT(r), IN(b), FLOAT(-1), IN(y), INT(n));
    LAUNCH(p, MAIN, "copy", line, OUT(d), IN(r), INT(n));
    read_dot(p, RESIDUAL, t1, r, r);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        matrix_launch(p, MAIN, y, next_row, a, d);
        read_dot(p, CURVATURE, t2, d, y);
        plan_compute(p, BEFORE, RESIDUAL, '+', ZERO);
        plan_compute(p, ALPHA, RESIDUAL, '/', CURVATURE);
        plan_compute(p, MINUS_ALPHA, ZERO, '-', ALPHA);
        /* The read has drained the main stream, so this needs no event. */
        LAUNCH(p, SIDE, "add_scaled", line, OUT(x), IN(x), VARIABLE(ALPHA), IN(d), INT(n));
        size_t x_has_moved = plan_mark(p, SIDE);
        LAUNCH(p, MAIN, "add_scaled", line, OUT(r), IN(r), VARIABLE(MINUS_ALPHA), IN(y), INT(n));
        read_dot(p, RESIDUAL, t1, r, r);
        plan_compute(p, BETA, RESIDUAL, '/', BEFORE);
        plan_wait(p, MAIN, x_has_moved);
        LAUNCH(p, MAIN, "add_scaled", line, OUT(d), IN(r), VARIABLE(BETA), IN(d), INT(n));
    }
    plan_download(p, SIDE, x);
}
