/* b7.c: HITS. Two crossing chains, with host writes in the loop. n counts vertices. */
#include "workloads/sparse.h"
#include "workloads/workloads.h"

#include <stdlib.h>

enum { ITERATIONS = 5 };
enum { AUTHORITIES, HUBS, CHAINS }; /* also their streams */

typedef struct {
    matrix matrix;
    buffer *scores, *product, *sum, *next_row;
} chain;

typedef struct {
    graph graph;
    matrix forward, backward;
} adjacency;

static void fill_rows(void *shared, size_t begin, size_t end)
{
    const adjacency *a = shared;
    int32_t *offsets = a->forward.offsets->input, *back_offsets = a->backward.offsets->input;
    int32_t *columns = a->forward.columns->input, *back_columns = a->backward.columns->input;
    int32_t *values = a->forward.values->input, *back_values = a->backward.values->input;
    for (size_t v = begin; v < end; v++) {
        offsets[v + 1] = (int32_t)(DEGREE * (v + 1));
        back_offsets[v + 1] = a->graph.offsets[v + 1];
    }
    for (size_t e = DEGREE * begin; e < DEGREE * end; e++) {
        columns[e] = a->graph.targets[e];
        back_columns[e] = a->graph.entering[e] / DEGREE;
        values[e] = back_values[e] = 1;
    }
}

static void compute_answer(const chain *chains, size_t n)
{
    double *scores[CHAINS], *products[CHAINS];
    for (int c = 0; c < CHAINS; c++) {
        scores[c] = vector_of_ones(chains[c].scores);
        products[c] = host_alloc(n, sizeof(double));
    }
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        for (int c = 0; c < CHAINS; c++)
            matrix_multiply(products[c], chains[c].matrix, scores[1 - c]);
        for (int c = 0; c < CHAINS; c++) {
            double sum = 0;
            for (size_t i = 0; i < n; i++)
                sum += products[c][i];
            for (size_t i = 0; i < n; i++)
                scores[c][i] = products[c][i] / sum;
        }
    }
    for (int c = 0; c < CHAINS; c++) {
        vector_expect(chains[c].scores, scores[c], 0, 2e-4);
        free(products[c]);
    }
}

/* Each product reads the other chain's scores. So it waits until they are written, and their next
 * writer waits for the product. */
static void iterate(plan *p, const chain *chains, size_t *scored, bool is_first, bool is_last)
{
    shape line = plan_grid_1d(p, p->n);
    size_t multiplied[CHAINS];
    for (int c = 0; c < CHAINS; c++) {
        const chain *own = &chains[c];
        if (is_first)
            matrix_upload(p, c, own->matrix);
        plan_wait(p, c, scored[1 - c]);
        matrix_launch(p, c, own->product, own->next_row, own->matrix, chains[1 - c].scores);
        multiplied[c] = plan_mark(p, c);
    }
    for (int c = 0; c < CHAINS; c++) {
        plan_zero(p, c, chains[c].sum);
        LAUNCH(p, c, "sum", line, OUT(chains[c].sum), IN(chains[c].product), INT(p->n));
    }
    for (int c = 0; c < CHAINS; c++) {
        const chain *own = &chains[c];
        plan_wait(p, c, multiplied[1 - c]);
        LAUNCH(p, c, "divide", line, OUT(own->scores), IN(own->product), IN(own->sum), INT(p->n));
        if (!is_last)
            scored[c] = plan_mark(p, c);
    }
}

void build_b7(plan *p)
{
    size_t n = plan_size(p, 1000, 5000000, 100, 10000);
    plan_include(p, "b7.cu");
    plan_include(p, "spmv.cu");
    plan_include(p, "reduce.cu");
    chain chains[CHAINS];
    for (int c = 0; c < CHAINS; c++) {
        chains[c].matrix = matrix_new(p, n, DEGREE * n, PK_TYPE_INT32);
        chains[c].scores = plan_floats(p, c == HUBS ? "hubs" : "authorities", n);
        chains[c].product = plan_floats(p, "product", n);
        chains[c].sum = plan_floats(p, "sum", 1);
        chains[c].next_row = plan_buffer(p, "next_row", PK_TYPE_INT32, 1);
    }
    adjacency a = {graph_random(n), chains[HUBS].matrix, chains[AUTHORITIES].matrix};
    host_parallel(n, HOST_GRAIN, fill_rows, &a);
    graph_free(&a.graph);
    compute_answer(chains, n);

    size_t scored[CHAINS];
    for (int c = 0; c < CHAINS; c++) {
        plan_upload(p, c, chains[c].scores);
        scored[c] = plan_mark(p, c);
    }
    for (int iteration = 0; iteration < ITERATIONS; iteration++)
        iterate(p, chains, scored, iteration == 0, iteration + 1 == ITERATIONS);
    for (int c = 0; c < CHAINS; c++)
        plan_download(p, c, chains[c].scores);
}
