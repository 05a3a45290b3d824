/* stencil.c: heat diffusion. One long chain that swaps two buffers. n is the plate's side.
 *
 * The plate starts as a sum of sine waves. A step only scales each wave, so the answer has a
 * closed form. The waves are short enough for a single missing step to show. */
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS = 1000, WAVES = 2 };
static const float RATE = 0.125F;

typedef struct {
    size_t side;
    float *start, *end;
    double *down[WAVES], *across[WAVES], decay[WAVES];
} plate;

/* A sine with `humps` half-periods, which is 0 just outside the plate. Subtracts from *kept the
 * fraction of the wave that one step loses along this axis. */
static double *wave(size_t side, size_t humps, double *kept)
{
    double angle = M_PI * (double)humps / (double)(side + 1);
    double *values = host_alloc(side, sizeof *values);
    for (size_t i = 0; i < side; i++)
        values[i] = sin(angle * (double)(i + 1));
    *kept -= RATE * (2 - 2 * cos(angle));
    return values;
}

static void fill_rows(void *shared, size_t begin, size_t end)
{
    const plate *job = shared;
    for (size_t i = begin; i < end; i++) {
        for (size_t j = 0; j < job->side; j++) {
            double before = 0, after = 0;
            for (int w = 0; w < WAVES; w++) {
                before += job->down[w][i] * job->across[w][j];
                after += job->down[w][i] * job->across[w][j] * job->decay[w];
            }
            job->start[i * job->side + j] = (float)before;
            job->end[i * job->side + j] = (float)after;
        }
    }
}

void build_stencil(plan *p)
{
    size_t side = plan_size(p, 64, 4096, 32, 64);
    plan_include(p, "stencil.cu");
    buffer *plates[] = {plan_floats(p, "plate", side * side), plan_floats(p, "next", side * side)};
    plate job = {side, plan_input(plates[0]), plan_expect(plates[STEPS % 2], 5e-5, 0)};
    for (size_t w = 0; w < WAVES; w++) {
        double kept = 1;
        job.down[w] = wave(side, 1 + side / 70, &kept);
        job.across[w] = wave(side, 1 + w + w * side / 50, &kept);
        job.decay[w] = pow(kept, STEPS);
    }
    host_parallel(side, HOST_GRAIN / side, fill_rows, &job);
    for (int w = 0; w < WAVES; w++) {
        free(job.down[w]);
        free(job.across[w]);
    }

    plan_upload(p, 0, plates[0]);
    for (int i = 0; i < STEPS; i++)
        LAUNCH(p, 0, "diffuse", plan_grid_2d(p, side, 0), OUT(plates[1 - i % 2]), IN(plates[i % 2]),
               INT(side), FLOAT(RATE));
    plan_download(p, 0, plates[STEPS % 2]);
}
