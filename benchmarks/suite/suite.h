/* suite.h: the benchmarks, the contenders, and the report of a run. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "suite/plan.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

/* Each row has the id, the name, the executor, the back end that the contender needs, and whether
 * it also runs with pinned memory. The rows from SINGLE_GPU on are polykern under the device policy
 * of that name. */
#define CONTENDERS(X)                                                                              \
    X(POLYKERN, "polykern", polykern, EITHER, true)                                                \
    X(POLYKERN_SYNC, "polykern-sync", polykern, EITHER, true)                                      \
    X(DRIVER_STREAM, "driver-stream", driver, GPU, true)                                           \
    X(DRIVER_STREAMS, "driver-streams", driver, GPU, true)                                         \
    X(DRIVER_GRAPH, "driver-graph", driver, GPU, true)                                             \
    X(POLYKERN_PYTHON, "polykern-python", python, EITHER, false)                                   \
    X(CUPY, "cupy", python, GPU, false)                                                            \
    X(CUPY_PINNED, "cupy-pinned", python, GPU, false)                                              \
    X(CUDA_CORE, "cuda-core", python, GPU, false)                                                  \
    X(NUMPY, "numpy", python, EITHER, false)                                                       \
    X(POLYKERN_UNFUSED, "polykern-unfused", python, EITHER, false)                                 \
    X(JAX, "jax", python, GPU, false)                                                              \
    X(TORCH_GRAPH, "torch-graph", python, GPU, false)                                              \
    X(POLYKERN_INT8, "polykern-int8", python, EITHER, false)                                       \
    X(DEVICE_COPY, "device-copy", python, EITHER, false)                                           \
    X(TORCH, "torch", python, EITHER, false)                                                       \
    X(TORCH_COMPILE, "torch-compile", python, EITHER, false)                                       \
    X(TORCH_CONTINUOUS, "torch-continuous", python, EITHER, false)                                 \
    X(POLYKERN_CC, "polykern-cc", polykern, CPU, false)                                            \
    X(POLYKERN_LIBTCC, "polykern-libtcc", polykern, CPU, false)                                    \
    X(OPENMP, "openmp", openmp, CPU, false)                                                        \
    X(POCL, "pocl", pocl, CPU, false)                                                              \
    X(POLYKERN_SLICES, "polykern-slices", polykern, EITHER, true)                                  \
    X(SINGLE_GPU, "single-gpu", polykern, EITHER, false)                                           \
    X(ROUND_ROBIN, "round-robin", polykern, EITHER, false)                                         \
    X(STREAM_AWARE, "stream-aware", polykern, EITHER, false)                                       \
    X(MIN_TRANSFER_SIZE, "min-transfer-size", polykern, EITHER, false)                             \
    X(MINMIN_TRANSFER_TIME, "minmin-transfer-time", polykern, EITHER, false)                       \
    X(MINMAX_TRANSFER_TIME, "minmax-transfer-time", polykern, EITHER, false)

typedef enum {
#define X(id, ...) id,
    CONTENDERS(X)
#undef X
        CONTENDER_COUNT,
    /* The host languages follow these in contender_names. Each runs a program, not a plan. */
    LANGUAGE_C = CONTENDER_COUNT,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_JAVA
} contender_id;

typedef uint64_t bit_set;
#define BIT(number) ((bit_set)1 << (number))

typedef enum { SMALL, LARGE, SIZE_COUNT } size_id;
typedef enum { HOST, PINNED, MEMORY_COUNT } memory_id;

/* WORKLOADS run with both kinds of memory, EVICTION with PINNED only, and the rest with HOST. */
typedef enum {
    WORKLOADS,
    MICRO,
    HOST_LANGUAGES,
    MULTI_GPU,
    ARRAYS,
    MODELS,
    EVICTION,
    GROUP_COUNT
} group_id;

extern const char *const contender_names[], *const size_names[], *const memory_names[],
                                                                     *const group_names[];

typedef struct {
    const char *name, *summary;
    void (*build)(plan *); /* NULL in ARRAYS and MODELS, whose programs are Python's */
    bit_set contenders, sizes;
    group_id group;
    const char *unit;   /* such as "launch", if the time is also shown per unit */
    const char *family; /* the ratios include a geometric mean over each family and size */
} benchmark;

/* Ends with a NULL name. */
extern const benchmark benchmarks[];

/* The bit that selects the host languages' programs, in a set of benchmarks. */
enum { LANGUAGES = 63 };

/* ---- Running ---- */

typedef struct {
    bit_set benchmarks, contenders, sizes, memories; /* 0 is all that apply */
    int runs;                                        /* 0: as many as suit each row */
    const char *python;                              /* NULL: look for one */
    const char *const *settings;                     /* for pk_open() */
} selection;

static inline bool selection_allows(bit_set set, size_t member)
{
    return !set || (set & BIT(member));
}

/* Makes the report that docs/reference/benchmarks.md describes, and shows progress on stderr.
 * A failed row is recorded in the report. The call itself fails only if no context opens. */
pk_status suite_run(const selection *, json_t **report);

/* Counts the rows whose status is "failed". */
size_t report_failures(const json_t *report);
void report_print(const json_t *report, FILE *);
void report_print_row(const json_t *row, FILE *);

/* The bytes moved and each device's load in one run, from polykern's counters before and after
 * `runs` runs. `before` is NULL for a new context. */
json_t *traffic_between(const json_t *before, const json_t *after, int runs);

/* polykern's speed as a multiple of each rival's, wherever both have a time. */
json_t *ratios_of(const json_t *rows);

/* ---- Reading JSON. A missing field reads as "" or 0 ---- */

static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool has_text(const json_t *object, const char *key, const char *text)
{
    return strcmp(text_at(object, key), text) == 0;
}

static inline bool agree_on(const json_t *a, const json_t *b, const char *key)
{
    return has_text(a, key, text_at(b, key));
}

#endif
