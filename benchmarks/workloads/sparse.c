/* sparse.c: see sparse.h. */
#include "workloads/sparse.h"

#include <stdlib.h>

enum { EDGE_SEED = 200, ROW_GRAIN = HOST_GRAIN / 8 };

static void random_edges(void *shared, size_t begin, size_t end)
{
    const graph *g = shared;
    size_t band = (g->n - 1) / DEGREE; /* disjoint bands keep a vertex's targets distinct */
    for (size_t e = begin; e < end; e++) {
        size_t distance = 1 + e % DEGREE * band + random_bits(EDGE_SEED, e) % band;
        g->targets[e] = (int32_t)((e / DEGREE + distance) % g->n);
    }
}

/* Here and in place_entering, each thread scans all edges for those that enter its vertices. */
static void count_entering(void *shared, size_t begin, size_t end)
{
    const graph g = *(graph *)shared;
    for (size_t e = 0; e < DEGREE * g.n; e++)
        if ((size_t)g.targets[e] - begin < end - begin)
            g.offsets[g.targets[e]]++;
}

/* Moves each offset from the end of its row to the start. */
static void place_entering(void *shared, size_t begin, size_t end)
{
    const graph g = *(graph *)shared;
    for (size_t e = DEGREE * g.n; e-- > 0;)
        if ((size_t)g.targets[e] - begin < end - begin)
            g.entering[--g.offsets[g.targets[e]]] = (int32_t)e;
}

graph graph_random(size_t n)
{
    graph g = {n, host_alloc(DEGREE * n, sizeof(int32_t)), host_alloc(n + 1, sizeof(int32_t)),
               host_alloc(DEGREE * n, sizeof(int32_t))};
    host_parallel(DEGREE * n, HOST_GRAIN, random_edges, &g);
    host_parallel(n, HOST_GRAIN, count_entering, &g);
    for (size_t v = 0; v < n; v++)
        g.offsets[v + 1] += g.offsets[v];
    host_parallel(n, HOST_GRAIN, place_entering, &g);
    return g;
}

void graph_free(graph *g)
{
    free(g->targets);
    free(g->offsets);
    free(g->entering);
}

matrix matrix_new(plan *p, size_t rows, size_t entries, pk_type values)
{
    matrix m;
    plan_input(m.offsets = plan_buffer(p, "offsets", PK_TYPE_INT32, rows + 1));
    plan_input(m.columns = plan_buffer(p, "columns", PK_TYPE_INT32, entries));
    plan_input(m.values = plan_buffer(p, "values", values, entries));
    return m;
}

void matrix_upload(plan *p, int stream, matrix m)
{
    plan_upload(p, stream, m.offsets);
    plan_upload(p, stream, m.columns);
    plan_upload(p, stream, m.values);
}

void matrix_launch(plan *p, int stream, const buffer *y, const buffer *next_row, matrix a,
                   const buffer *x)
{
    enum { THREADS_PER_ROW = 4 };
    plan_zero(p, stream, next_row);
    LAUNCH(p, stream, a.values->type == PK_TYPE_INT32 ? "spmv_int" : "spmv_float",
           plan_grid_1d(p, THREADS_PER_ROW * y->count), OUT(y), OUT(next_row), IN(a.offsets),
           IN(a.columns), IN(a.values), IN(x), INT(y->count));
}

typedef struct {
    double *y;
    matrix a;
    const double *x;
} product;

static void multiply_rows(void *shared, size_t begin, size_t end)
{
    const product *job = shared;
    const int32_t *offsets = job->a.offsets->input, *columns = job->a.columns->input;
    const int32_t *integers = job->a.values->input;
    const float *floats = job->a.values->input;
    bool has_integers = job->a.values->type == PK_TYPE_INT32;
    for (size_t row = begin; row < end; row++) {
        double sum = 0;
        for (int32_t k = offsets[row]; k < offsets[row + 1]; k++)
            sum += (has_integers ? (double)integers[k] : floats[k]) * job->x[columns[k]];
        job->y[row] = sum;
    }
}

void matrix_multiply(double *y, matrix a, const double *x)
{
    host_parallel(a.offsets->count - 1, ROW_GRAIN, multiply_rows, &(product){y, a, x});
}

double *vector_of_ones(buffer *b)
{
    float *input = plan_input(b);
    double *ones = host_alloc(b->count, sizeof *ones);
    for (size_t i = 0; i < b->count; i++)
        ones[i] = input[i] = 1;
    return ones;
}

void vector_expect(buffer *b, double *values, double absolute, double relative)
{
    float *expected = plan_expect(b, absolute, relative);
    for (size_t i = 0; i < b->count; i++)
        expected[i] = (float)values[i];
    free(values);
}
