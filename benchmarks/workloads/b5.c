/* b5.c: Black-Scholes prices. Independent launches. n is the length of each vector. */
#include "workloads/workloads.h"

#include <math.h>

enum { VECTORS = 24, CHUNKS = 32, DATA_TO_LIMIT_RATIO = 4 };
enum { UPLOADING, PRICING, DOWNLOADING };
static const double RATE = 0.08, VOLATILITY = 0.3, YEARS = 1, STRIKE = 60;

typedef struct {
    double *spots, *prices;
    uint64_t seed;
} vector;

static double normal_cdf(double d)
{
    return erfc(-d * M_SQRT1_2) / 2;
}

static void generate_and_price(void *shared, size_t begin, size_t end)
{
    const vector *v = shared;
    double spread = VOLATILITY * sqrt(YEARS), discounted = STRIKE * exp(-RATE * YEARS);
    for (size_t i = begin; i < end; i++) {
        double spot = v->spots[i] = 59.5 + random_unit(v->seed, i);
        double d1 = log(spot / discounted) / spread + spread / 2;
        v->prices[i] = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    }
}

static void build(plan *p, int vectors)
{
    size_t n = p->n;
    plan_include(p, "b5.cu");
    buffer *prices[CHUNKS];
    size_t priced[CHUNKS];
    /* Large vectors use a three-stream pipeline, so that uploads and downloads overlap. For small
     * ones the events would cost more than they gain, so each vector stays on one stream. */
    for (int k = 0; k < vectors; k++) {
        buffer *spots = plan_buffer(p, "spots", PK_TYPE_FLOAT64, n);
        prices[k] = plan_buffer(p, "prices", PK_TYPE_FLOAT64, n);
        /* The kernel's polynomial is within 7.5e-8 of the distribution function. */
        vector v = {plan_input(spots), plan_expect(prices[k], 1e-5, 0), (uint64_t)k};
        host_parallel(n, HOST_GRAIN / 16, generate_and_price, &v);

        plan_upload(p, p->is_large ? UPLOADING : k % MAX_STREAMS, spots);
        if (p->is_large)
            plan_wait(p, PRICING, plan_mark(p, UPLOADING));
        LAUNCH(p, p->is_large ? PRICING : k % MAX_STREAMS, "black_scholes", plan_grid_1d(p, n),
               OUT(prices[k]), IN(spots), INT(n), DOUBLE(RATE), DOUBLE(VOLATILITY), DOUBLE(YEARS),
               DOUBLE(STRIKE));
        priced[k] = p->is_large ? plan_mark(p, PRICING) : 0;
    }
    for (int k = 0; k < vectors; k++) {
        if (p->is_large)
            plan_wait(p, DOWNLOADING, priced[k]);
        plan_download(p, p->is_large ? DOWNLOADING : k % MAX_STREAMS, prices[k]);
    }
}

void build_b5(plan *p)
{
    plan_size(p, 1000, 1500000, 100, 20000);
    build(p, VECTORS);
}

void build_b5m(plan *p)
{
    plan_size(p, 1000, 750000, 100, 20000);
    build(p, VECTORS);
}

void build_eviction(plan *p)
{
    p->units = 2 * sizeof(double) * CHUNKS * plan_size(p, 0, 1 << 22, 0, 1 << 13);
    p->memory_limit = p->units / DATA_TO_LIMIT_RATIO;
    build(p, CHUNKS);
}
