/* b10.c: a convolutional network: two chains and a join. n, an image's side, divides by 20. */
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

enum { TOWERS = 2, TAPS = 9, WINDOW = 5, MAPS = 8, TOPS = 16, ROW_GRAIN = 4 };

typedef struct {
    buffer *image, *first, *second, *maps, *pooled, *top;
} tower;

typedef struct {
    const tower *tower;
    size_t side;
    float *pooled;
    const float *dense;        /* this tower's half */
    double *sums, *magnitudes; /* of the score's terms, for each row of the top */
} reference;

static inline double convolve_at(const float *in, size_t side, size_t channels, size_t i, size_t j,
                                 const float *weights)
{
    double total = 0;
    for (size_t a = 0; a < 3; a++) {
        const float *row = in + ((2 * i + a) * side + 2 * j) * channels;
        for (size_t k = 0; k < 3 * channels; k++)
            total += (double)weights[a * 3 * channels + k] * row[k];
    }
    return total > 0 ? total : 0;
}

/* Computes the first layer on the fly. No pooling window reaches that layer's unwritten edge. */
static void pool_rows(void *shared, size_t begin, size_t end)
{
    const reference *r = shared;
    const float *image = r->tower->image->input, *weights = r->tower->first->input;
    size_t side = r->side / 10;
    for (size_t i = begin; i < end; i++) {
        for (size_t cell = 0; cell < (side - 2) * MAPS; cell++) {
            double total = 0;
            for (size_t a = 0; a < WINDOW; a++)
                for (size_t b = 0; b < WINDOW; b++)
                    total += convolve_at(image, r->side, 1, WINDOW * i + a,
                                         cell / MAPS * WINDOW + b, weights + cell % MAPS * TAPS);
            r->pooled[i * side * MAPS + cell] = (float)(total / (WINDOW * WINDOW));
        }
    }
}

static void score_rows(void *shared, size_t begin, size_t end)
{
    const reference *r = shared;
    const float *weights = r->tower->second->input;
    size_t side = r->side / 20;
    for (size_t i = begin; i < end; i++) {
        for (size_t cell = 0; cell < (side - 1) * TOPS; cell++) {
            double term = r->dense[i * side * TOPS + cell] *
                          convolve_at(r->pooled, 2 * side, MAPS, i, cell / TOPS,
                                      weights + cell % TOPS * TAPS * MAPS);
            r->sums[i] += term;
            r->magnitudes[i] += fabs(term);
        }
    }
}

static void compute_answer(const tower *towers, size_t side, const float *dense, buffer *score)
{
    size_t rows = side / 20 - 1;
    double *sums = host_alloc(2 * rows, sizeof *sums), sum = 0, magnitude = 0;
    float *pooled = host_alloc(towers->pooled->bytes, 1);
    for (size_t t = 0; t < TOWERS; t++) {
        reference r = {&towers[t], side, pooled, dense + t * towers->top->count, sums, sums + rows};
        host_parallel(side / 10 - 2, ROW_GRAIN, pool_rows, &r);
        host_parallel(rows, ROW_GRAIN, score_rows, &r);
    }
    for (size_t i = 0; i < rows; i++) {
        sum += sums[i];
        magnitude += sums[rows + i];
    }
    /* The terms nearly cancel, so the error scales with their magnitudes, not with the sum. */
    *(float *)plan_expect(score, 2e-7 * magnitude, 1e-5) = (float)sum;
    free(pooled);
    free(sums);
}

static shape pooling_shape(const plan *p, size_t side)
{
    uint32_t most = p->is_for_cpu ? 2 : 64, blocks = (uint32_t)(side + 3) / 4;
    blocks = blocks < most ? blocks : most;
    return (shape){{1, blocks, blocks}, {MAPS, 4, 4}};
}

void build_b10(plan *p)
{
    size_t n = plan_size(p, 100, 8000, 60, 400), length = TOPS * (n / 20) * (n / 20);
    plan_include(p, "b10.cu");
    plan_include(p, "reduce.cu");
    tower towers[TOWERS];
    for (tower *t = towers; t < towers + TOWERS; t++) {
        t->image = plan_random(p, "image", n * n, 0, 1);
        t->first = plan_random(p, "first", MAPS * TAPS, -1, 1);
        t->second = plan_random(p, "second", TOPS * TAPS * MAPS, -1, 1);
        t->maps = plan_floats(p, "maps", MAPS * (n / 2) * (n / 2));
        t->pooled = plan_floats(p, "pooled", MAPS * (n / 10) * (n / 10));
        t->top = plan_floats(p, "top", length);
    }
    float bound = 1 / (float)(TOWERS * length);
    buffer *dense = plan_random(p, "dense", TOWERS * length, -bound, bound);
    buffer *features = plan_floats(p, "features", dense->count),
           *score = plan_floats(p, "score", 1);
    compute_answer(towers, n, dense->input, score);

    for (int k = 0; k < TOWERS; k++) {
        const tower *t = &towers[k];
        plan_upload(p, k, t->first);
        plan_upload(p, k, t->second);
        plan_upload(p, k, t->image);
        LAUNCH(p, k, "convolve", plan_grid_2d(p, n / 2, t->first->bytes), OUT(t->maps),
               IN(t->image), IN(t->first), INT(n), INT(1), INT(MAPS));
    }
    for (int k = 0; k < TOWERS; k++)
        LAUNCH(p, k, "pool", pooling_shape(p, n / 10), OUT(towers[k].pooled), IN(towers[k].maps),
               INT(n / 2), INT(MAPS));
    for (int k = 0; k < TOWERS; k++) {
        const tower *t = &towers[k];
        LAUNCH(p, k, "convolve", plan_grid_2d(p, n / 20, t->second->bytes), OUT(t->top),
               IN(t->pooled), IN(t->second), INT(n / 10), INT(MAPS), INT(TOPS));
    }
    /* The first tower started earlier, so its stream has time for these steps. */
    plan_upload(p, 0, dense);
    plan_zero(p, 0, score);
    plan_wait(p, 0, plan_mark(p, 1));
    LAUNCH(p, 0, "concatenate", plan_grid_1d(p, length), OUT(features), IN(towers[0].top),
           IN(towers[1].top), INT(length));
    LAUNCH(p, 0, "dot", plan_grid_1d(p, features->count), OUT(score), IN(features), IN(dense),
           INT(features->count));
    plan_download(p, 0, score);
}
