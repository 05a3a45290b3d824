/* targets.c: the ratios that polykern is held to. Each is a speed or a share; higher is better. */
#include "suite/suite.h"

#include <math.h>
#include <string.h>

enum {
    WITHOUT_GRAPHS = BIT(DRIVER_STREAM) | BIT(DRIVER_STREAMS),
    HAND_WRITTEN = WITHOUT_GRAPHS | BIT(DRIVER_GRAPH)
};

typedef struct {
    const char *benchmark;
    size_id size;
    memory_id memory;
    contender_id ours;
    unsigned rivals; /* the fastest of them counts */
    double target;
} comparison;

static const comparison comparisons[] = {
    {"chain", SMALL, HOST, POLYKERN, BIT(DRIVER_GRAPH), 0.8},
    {"chain", SMALL, HOST, POLYKERN, BIT(DRIVER_STREAM), 2},
    {"chain", SMALL, HOST, POLYKERN_PYTHON, BIT(DRIVER_GRAPH), 0.8},
    {"chain", SMALL, HOST, POLYKERN_PYTHON, BIT(DRIVER_STREAM), 2},
    {"chain", SMALL, HOST, POLYKERN_PYTHON, BIT(CUPY), 3.5},
    {"four-chains", SMALL, HOST, POLYKERN, BIT(DRIVER_GRAPH), 0.6},
    {"no-repeat", SMALL, HOST, POLYKERN, BIT(DRIVER_STREAM), 1 / 1.1},
    {"no-repeat", SMALL, HOST, POLYKERN_PYTHON, BIT(CUDA_CORE), 1},
    {"launch-read", SMALL, HOST, POLYKERN, BIT(DRIVER_STREAM), 1 / 1.2},
    {"element-set", SMALL, HOST, POLYKERN_PYTHON, BIT(NUMPY), 1},
    {"element-get", SMALL, HOST, POLYKERN_PYTHON, BIT(NUMPY), 1},
    {"copy-from", LARGE, HOST, POLYKERN_PYTHON, BIT(CUPY), 4},
    {"copy-to", LARGE, HOST, POLYKERN_PYTHON, BIT(CUPY), 2.5},
    {"eviction", LARGE, PINNED, POLYKERN, BIT(DRIVER_STREAMS), 0.7},
    {"eviction", LARGE, PINNED, POLYKERN_SLICES, BIT(DRIVER_STREAMS), 0.7},
};

static bool holds(const json_t *row, const char *key, const char *text)
{
    return strcmp(text_at(row, key), text) == 0;
}

/* 0 if that row has no time. */
static double median_of(const json_t *rows, const comparison *c, contender_id contender)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (holds(row, "benchmark", c->benchmark) && holds(row, "size", size_names[c->size]) &&
            holds(row, "memory", memory_names[c->memory]) &&
            holds(row, "contender", contender_names[contender]))
            return number_at(row, "median");
    }
    return 0;
}

/* 0 unless every contender in it has a time: the best of fewer would flatter. */
static double ratio_of(const json_t *rows, const comparison *c, contender_id *best)
{
    double ours = median_of(rows, c, c->ours), theirs = INFINITY;
    for (contender_id rival = 0; contender_names[rival]; rival++) {
        if ((c->rivals & BIT(rival)) && median_of(rows, c, rival) < theirs) {
            theirs = median_of(rows, c, rival);
            *best = rival;
        }
    }
    return ours > 0 ? theirs / ours : 0;
}

static void add(json_t *targets, json_t *name, double ratio, double target)
{
    json_array_append_new(targets, json_pack("{sosfsfsb}", "name", name, "ratio", ratio, "target",
                                             target, "met", ratio >= target));
}

static void judge(json_t *targets, const json_t *rows, const comparison *c)
{
    contender_id best = c->ours;
    double ratio = ratio_of(rows, c, &best);
    if (ratio > 0)
        add(targets,
            json_sprintf("%s, %s, %s: %s against %s", c->benchmark, size_names[c->size],
                         memory_names[c->memory], contender_names[c->ours], contender_names[best]),
            ratio, c->target);
}

static void judge_mean(json_t *targets, const json_t *rows, size_id least, contender_id ours,
                       contender_id rival, double target)
{
    double log_sum = 0;
    int count = 0, possible = 0;
    for (const benchmark *b = benchmarks; b->name; b++) {
        for (size_id size = least; b->group == WORKLOADS && size < SIZE_COUNT; size++, possible++) {
            contender_id best;
            comparison c = {b->name, size, HOST, ours, BIT(rival)};
            double ratio = ratio_of(rows, &c, &best);
            log_sum += ratio > 0 ? log(ratio) : 0;
            count += ratio > 0;
        }
    }
    if (count)
        add(targets,
            json_sprintf("geometric mean of %d of %d workloads: %s against %s", count, possible,
                         contender_names[ours], contender_names[rival]),
            exp(log_sum / count), target);
}

/* Partitions that share nothing should stay apart, and spread evenly. */
static void judge_placement(json_t *targets, const json_t *row)
{
    const json_t *traffic = json_object_get(row, "traffic");
    size_t devices = json_array_size(json_object_get(traffic, "load"));
    if (devices < 2 || !holds(row, "contender", contender_names[POLYKERN]) ||
        !(holds(row, "benchmark", "b1m") || holds(row, "benchmark", "b5m")))
        return;
    const char *name = text_at(row, "benchmark"), *size = text_at(row, "size");
    double with_host =
        number_at(traffic, "bytes_uploaded") + number_at(traffic, "bytes_downloaded");
    add(targets,
        json_sprintf("%s, %s, %zu devices: bytes moved that are not between devices", name, size,
                     devices),
        with_host / (with_host + number_at(traffic, "bytes_between_devices")), 1);
    add(targets, json_sprintf("%s, %s, %zu devices: evenness of the load", name, size, devices),
        1 - traffic_imbalance(traffic), 0.9);
}

json_t *targets_judge(const json_t *rows)
{
    json_t *targets = json_array();
    for (size_t i = 0; i < LENGTH(comparisons); i++)
        judge(targets, rows, &comparisons[i]);
    for (const benchmark *b = benchmarks; b->name; b++) {
        if (b->group != WORKLOADS)
            continue;
        double small = strcmp(b->name, "stencil") == 0 || strcmp(b->name, "b7") == 0 ? 1.5 : 1;
        for (memory_id memory = HOST; memory < MEMORY_COUNT; memory++)
            judge(targets, rows,
                  &(comparison){b->name, SMALL, memory, POLYKERN, WITHOUT_GRAPHS, small});
        judge(targets, rows, &(comparison){b->name, LARGE, PINNED, POLYKERN, HAND_WRITTEN, 0.95});
        judge(targets, rows,
              &(comparison){b->name, LARGE, HOST, POLYKERN_CC, BIT(OPENMP), 1 / 3.0});
        judge(targets, rows,
              &(comparison){b->name, LARGE, HOST, POLYKERN_LIBTCC, BIT(OPENMP), 1 / 25.0});
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        judge_placement(targets, json_array_get(rows, i));
    judge_mean(targets, rows, SMALL, POLYKERN_PYTHON, CUPY, 3);
    judge_mean(targets, rows, LARGE, POLYKERN_CC, OPENMP, 1 / 2.0);
    for (contender_id language = LANGUAGE_C + 1; contender_names[language]; language++) {
        judge(targets, rows, &(comparison){"copy-in", LARGE, HOST, language, BIT(LANGUAGE_C), 0.9});
        judge(targets, rows,
              &(comparison){"copy-out", LARGE, HOST, language, BIT(LANGUAGE_C), 0.9});
    }
    return targets;
}
