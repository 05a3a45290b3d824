/* b9.c: conjugate gradient. The host computes between launches. n counts unknowns.
 *
 * b9's matrix is sparse. b9m's is dense, and each partition writes its slice of a product. */
#include "workloads/dense.h"
#include "workloads/sparse.h"
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

enum { SPARSE_ITERATIONS = 4, DENSE_ITERATIONS = 50, WEIGHT_SEED = 300 };
enum { MAIN, SIDE };                                                  /* streams */
enum { ZERO, RESIDUAL, BEFORE, CURVATURE, ALPHA, MINUS_ALPHA, BETA }; /* host variables */

typedef struct {
    int iterations;
    buffer *b, *x, *y, *r, *d, *t1, *t2;
    bool is_dense;
    matrix sparse;
    buffer *next_row;
    dense_matrix dense;
    float shift; /* added to the dense one's diagonal */
    buffer *y_parts[PARTITIONS];
} solver;

typedef struct {
    graph graph;
    matrix a;
} problem;

/* Enters each edge in both directions. A dominant diagonal makes the matrix positive definite. */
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

static void fill_symmetrically(void *shared, size_t begin, size_t end)
{
    const dense_matrix *a = shared;
    for (size_t i = begin; i < end; i++) {
        float *row = dense_row(a, i);
        for (size_t j = 0; j < a->n; j++)
            row[j] = 2 * random_unit(WEIGHT_SEED, i < j ? i * a->n + j : j * a->n + i) - 1;
    }
}

/* ---- On the host ---- */

static void multiply(double *y, const solver *s, const double *x)
{
    if (!s->is_dense) {
        matrix_multiply(y, s->sparse, x);
        return;
    }
    dense_multiply(y, &s->dense, x);
    for (size_t i = 0; i < s->dense.n; i++)
        y[i] += s->shift * x[i];
}

static double dot(const double *x, const double *y, size_t n)
{
    double sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += x[i] * y[i];
    return sum;
}

static void solve(double *x, const solver *s, size_t n)
{
    const float *b = s->b->input;
    double *y = host_alloc(3 * n, sizeof *y), *r = y + n, *direction = r + n;
    multiply(y, s, x);
    for (size_t i = 0; i < n; i++)
        direction[i] = r[i] = b[i] - y[i];
    double residual = dot(r, r, n);
    for (int iteration = 0; iteration < s->iterations; iteration++) {
        multiply(y, s, direction);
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

/* ---- The plan ---- */

static void add_vectors(plan *p, solver *s)
{
    s->b = plan_random(p, "b", p->n, 0, 1);
    s->x = plan_floats(p, "x", p->n);
    s->y = plan_floats(p, "y", p->n);
    s->r = plan_floats(p, "r", p->n);
    s->d = plan_floats(p, "d", p->n);
    s->t1 = plan_floats(p, "t1", 1);
    s->t2 = plan_floats(p, "t2", 1);
}

/* y = A x */
static void launch_product(plan *p, const solver *s, const buffer *x)
{
    if (s->is_dense)
        dense_launch(p, s->y_parts, &s->dense, x);
    else
        matrix_launch(p, MAIN, s->y, s->next_row, s->sparse, x);
}

static void read_dot(plan *p, int variable, const buffer *total, const buffer *x, const buffer *y)
{
    plan_zero(p, MAIN, total);
    LAUNCH(p, MAIN, "dot", plan_grid_1d(p, p->n), OUT(total), IN(x), IN(y), INT(p->n));
    plan_read(p, MAIN, variable, total);
}

/* Adds the answer, and every step after the matrix's upload. */
static void add_solution(plan *p, const solver *s)
{
    size_t n = p->n;
    buffer *b = s->b, *x = s->x, *y = s->y, *r = s->r, *d = s->d, *t1 = s->t1, *t2 = s->t2;
    double *solution = vector_of_ones(x);
    solve(solution, s, n);
    vector_expect(x, solution, s->is_dense ? 2e-5 : 1e-4, 1e-4);

    shape line = plan_grid_1d(p, n);
    plan_upload(p, MAIN, x);
    launch_product(p, s, x);
    plan_upload(p, SIDE, b);
    plan_wait(p, MAIN, plan_mark(p, SIDE));
    LAUNCH(p, MAIN, "add_scaled", line, OUT(r), IN(b), FLOAT(-1), IN(y), INT(n));
    LAUNCH(p, MAIN, "copy", line, OUT(d), IN(r), INT(n));
    read_dot(p, RESIDUAL, t1, r, r);
    for (int iteration = 0; iteration < s->iterations; iteration++) {
        launch_product(p, s, d);
        read_dot(p, CURVATURE, t2, d, y);
        plan_compute(p, BEFORE, RESIDUAL, '+', ZERO);
        plan_compute(p, ALPHA, RESIDUAL, '/', CURVATURE);
        plan_compute(p, MINUS_ALPHA, ZERO, '-', ALPHA);
        /* The read has drained the main stream, so this needs no event. */
        LAUNCH(p, SIDE, "add_scaled", line, OUT(x), IN(x), VARIABLE(ALPHA), IN(d), INT(n));
        size_t x_updated = plan_mark(p, SIDE);
        LAUNCH(p, MAIN, "add_scaled", line, OUT(r), IN(r), VARIABLE(MINUS_ALPHA), IN(y), INT(n));
        read_dot(p, RESIDUAL, t1, r, r);
        plan_compute(p, BETA, RESIDUAL, '/', BEFORE);
        plan_wait(p, MAIN, x_updated);
        LAUNCH(p, MAIN, "add_scaled", line, OUT(d), IN(r), VARIABLE(BETA), IN(d), INT(n));
    }
    plan_download(p, SIDE, x);
}

void build_b9(plan *p)
{
    size_t n = plan_size(p, 1000, 6000000, 100, 10000);
    plan_include(p, "b9.cu");
    plan_include(p, "spmv.cu");
    plan_include(p, "reduce.cu");
    solver s = {SPARSE_ITERATIONS,
                .sparse = matrix_new(p, n, (2 * DEGREE + 1) * n, PK_TYPE_FLOAT32)};
    add_vectors(p, &s);
    s.next_row = plan_buffer(p, "next_row", PK_TYPE_INT32, 1);

    problem job = {graph_random(n), s.sparse};
    host_parallel(n, HOST_GRAIN, fill_rows, &job);
    graph_free(&job.graph);
    matrix_upload(p, MAIN, s.sparse);
    add_solution(p, &s);
}

void build_b9m(plan *p)
{
    size_t n = plan_size(p, 256, 6144, 128, 512);
    plan_include(p, "b9.cu");
    plan_include(p, "reduce.cu");
    plan_include(p, "dense.cu");
    /* The eigenvalues are within 1.16 sqrt(n) of 0, so a slightly larger shift makes the matrix
     * positive definite. With a much larger one, the residual would underflow before the last
     * iteration. */
    solver s = {DENSE_ITERATIONS, .is_dense = true, .dense = dense_new(p, n),
                .shift = 1.25F * sqrtf((float)n)};
    add_vectors(p, &s);
    host_parallel(n, HOST_GRAIN / n, fill_symmetrically, &s.dense);

    size_t rows = n / PARTITIONS;
    for (size_t k = 0; k < PARTITIONS; k++) {
        s.y_parts[k] = plan_slice(p, s.y, k, PARTITIONS);
        plan_upload(p, MAIN, s.dense.blocks[k]);
        LAUNCH(p, MAIN, "add_to_diagonal", plan_grid_1d(p, rows), OUT(s.dense.blocks[k]),
               FLOAT(s.shift), INT(k * rows), INT(rows), INT(n));
    }
    add_solution(p, &s);
}
