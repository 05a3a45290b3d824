/* ratios.c: compares polykern's rows with their rivals'. A ratio is a speed, so above 1 polykern is
 * the faster. */
#include "suite/suite.h"

#include <math.h>

typedef struct {
    contender_id ours;
    bit_set rivals; /* the fastest counts */
    bool has_mean;  /* adds the geometric means */
} pairing;

static const pairing pairings[] = {
    {POLYKERN, BIT(DRIVER_STREAM) | BIT(DRIVER_STREAMS)},
    {POLYKERN, BIT(DRIVER_GRAPH)},
    {POLYKERN_SLICES, BIT(DRIVER_STREAMS)},
    {POLYKERN_PYTHON, BIT(JAX), true},
    {POLYKERN_PYTHON, BIT(TORCH_GRAPH)},
    {POLYKERN_PYTHON, BIT(CUPY), true},
    {POLYKERN_PYTHON, BIT(POLYKERN_UNFUSED), true},
    {LANGUAGE_JAVASCRIPT, BIT(POLYKERN_PYTHON), true},
    {LANGUAGE_JAVA, BIT(POLYKERN_PYTHON), true},
    {POLYKERN_PYTHON, BIT(CUPY_PINNED)},
    {POLYKERN_PYTHON, BIT(CUDA_CORE)},
    {POLYKERN_PYTHON, BIT(NUMPY)},
    {POLYKERN_PYTHON, BIT(DEVICE_COPY)},
    {POLYKERN_PYTHON, BIT(TORCH) | BIT(TORCH_COMPILE) | BIT(TORCH_CONTINUOUS)},
    {POLYKERN_INT8, BIT(POLYKERN_PYTHON)},
    {POLYKERN_CC, BIT(OPENMP), true},
    {POLYKERN_LIBTCC, BIT(OPENMP), true},
};

/* The time of `contender` on the same work as `row`; 0 if it has none. */
static double median_of(const json_t *rows, const json_t *row, contender_id contender)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *other = json_array_get(rows, i);
        if (agree_on(row, other, "benchmark") && agree_on(row, other, "size") &&
            agree_on(row, other, "memory") &&
            has_text(other, "contender", contender_names[contender]))
            return number_at(other, "median");
    }
    return 0;
}

/* NULL for a row of the host languages. */
static const benchmark *benchmark_of(const json_t *row)
{
    const benchmark *b = benchmarks;
    while (b->name && !has_text(row, "benchmark", b->name))
        b++;
    return b->name ? b : NULL;
}

/* Returns the ratio that it added. It adds none, and returns 0, unless every rival that can run
 * this benchmark has a time: the best of fewer would flatter polykern. */
static double add_ratio(json_t *ratios, const json_t *rows, const json_t *row, bit_set rivals)
{
    const benchmark *b = benchmark_of(row);
    if (b)
        rivals &= b->contenders;
    const char *best = NULL;
    double ours = number_at(row, "median"), theirs = INFINITY;
    for (contender_id rival = 0; contender_names[rival]; rival++) {
        if ((rivals & BIT(rival)) && median_of(rows, row, rival) < theirs) {
            theirs = median_of(rows, row, rival);
            best = contender_names[rival];
        }
    }
    if (!best || ours == 0 || theirs == 0)
        return 0;
    json_t *name =
        json_sprintf("%s, %s, %s: %s against %s", text_at(row, "benchmark"), text_at(row, "size"),
                     text_at(row, "memory"), text_at(row, "contender"), best);
    json_array_append_new(ratios, json_pack("{sosf}", "name", name, "ratio", theirs / ours));
    return theirs / ours;
}

/* Adds a ratio to its list in `means`, if it counts towards a geometric mean. */
static void add_to_mean(json_t *means, const json_t *row, double ratio)
{
    const benchmark *b = benchmark_of(row);
    char name[64];
    if (b && b->family)
        snprintf(name, sizeof name, "%s, %s", b->family, text_at(row, "size"));
    else if (b && b->group == WORKLOADS)
        snprintf(name, sizeof name, "%s", group_names[WORKLOADS]);
    else
        return;
    if (!json_object_get(means, name))
        json_object_set_new(means, name, json_array());
    json_array_append_new(json_object_get(means, name), json_real(ratio));
}

static void add_pairing(json_t *ratios, const json_t *rows, pairing p)
{
    json_t *means = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!has_text(row, "contender", contender_names[p.ours]))
            continue;
        double ratio = add_ratio(ratios, rows, row, p.rivals);
        if (ratio > 0 && p.has_mean)
            add_to_mean(means, row, ratio);
    }
    for (void *at = json_object_iter(means); at; at = json_object_iter_next(means, at)) {
        const json_t *list = json_object_iter_value(at);
        size_t count = json_array_size(list);
        if (count < 2)
            continue;
        double log_sum = 0;
        for (size_t i = 0; i < count; i++)
            log_sum += log(json_number_value(json_array_get(list, i)));
        json_t *name =
            json_sprintf("geometric mean of %zu %s: %s against %s", count, json_object_iter_key(at),
                         contender_names[p.ours], contender_names[__builtin_ctzll(p.rivals)]);
        json_array_append_new(
            ratios, json_pack("{sosf}", "name", name, "ratio", exp(log_sum / (double)count)));
    }
    json_decref(means);
}

json_t *ratios_of(const json_t *rows)
{
    json_t *ratios = json_array();
    for (size_t i = 0; i < LENGTH(pairings); i++)
        add_pairing(ratios, rows, pairings[i]);
    for (contender_id language = LANGUAGE_C + 1; contender_names[language]; language++)
        add_pairing(ratios, rows, (pairing){language, BIT(LANGUAGE_C)});
    return ratios;
}
