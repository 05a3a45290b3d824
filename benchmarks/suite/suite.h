/* suite.h: the benchmarks, the contenders, and a run of some of each. */
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "suite/plan.h"

#include <jansson.h>
#include <stdio.h>

typedef enum {
    POLYKERN,
    POLYKERN_SYNC,
    DRIVER_STREAM,
    DRIVER_STREAMS,
    DRIVER_GRAPH,
    POLYKERN_PYTHON,
    CUPY,
    CUDA_CORE,
    NUMPY,
    POLYKERN_CC,
    POLYKERN_LIBTCC,
    OPENMP,
    POCL,
    POLYKERN_SLICES,
    /* polykern under GrCUDA's device policies, whose names they have. */
    SINGLE_GPU,
    ROUND_ROBIN,
    STREAM_AWARE,
    MIN_TRANSFER_SIZE,
    MINMIN_TRANSFER_TIME,
    MINMAX_TRANSFER_TIME,
    CONTENDER_COUNT,
    /* The host languages follow, in contender_names alone. They carry out no plan. */
    LANGUAGE_C = CONTENDER_COUNT
} contender_id;

#define BIT(number) (1U << (number))

typedef enum { SMALL, LARGE, SIZE_COUNT } size_id;
typedef enum { HOST, PINNED, MEMORY_COUNT } memory_id;

/* Workloads are timed with both kinds of memory, eviction with pinned, and the rest with the
 * host's. */
typedef enum { WORKLOADS, MICRO, HOST_LANGUAGES, MULTI_GPU, EVICTION, GROUP_COUNT } group_id;

extern const char *const contender_names[], *const size_names[], *const memory_names[],
                                                                     *const group_names[];

typedef struct {
    const char *name, *summary;
    void (*build)(plan *);
    unsigned contenders, sizes; /* sets of BIT() */
    group_id group;
    const char *unit; /* what the time is divided by, or NULL */
} benchmark;

/* Ends with a NULL name. */
extern const benchmark benchmarks[];

/* Stands for the host languages' programs, in a set of benchmarks. */
enum { LANGUAGES = 31 };

/* ---- Running ---- */

typedef struct {
    unsigned benchmarks, contenders, sizes, memories; /* sets of BIT(); 0 is all that apply */
    int runs;                                         /* 0: as many as suit each row */
    const char *python;                               /* NULL: look for one */
    const char *const *settings;                      /* for pk_open() */
} selection;

static inline bool selection_allows(unsigned set, size_t member)
{
    return !set || (set & BIT(member));
}

/* Gives the report that docs/reference/benchmarks.md describes, and shows progress on stderr. A
 * row's failure is only recorded in it; this fails if no context opens. */
pk_status suite_run(const selection *, json_t **report);

/* The rows whose status is "failed". */
size_t report_failures(const json_t *report);
void report_print(const json_t *report, FILE *);
void report_print_row(const json_t *row, FILE *);

/* The bytes that a run moved and each device's load, from polykern's counters around `runs` of
 * them. `before` is NULL for a new context. */
json_t *traffic_between(const json_t *before, const json_t *after, int runs);

/* How far from the mean load the furthest device is, as a share of that mean. */
double traffic_imbalance(const json_t *traffic);

/* The ratios that polykern is held to, for those that the rows allow. */
json_t *targets_judge(const json_t *rows);

static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

#endif
