/* executor.h: an executor runs a plan for a contender, with that contender's library. */
#ifndef BENCH_EXECUTOR_H
#define BENCH_EXECUTOR_H

#include "suite/suite.h"

/* All the runs of one contender on one plan. It becomes one row of the report. */
typedef struct {
    const selection *selection;
    json_t *options;             /* the values of polykern's options */
    const char *several_devices; /* the default `devices` setting for multi-GPU rows, or NULL */
    const benchmark *benchmark;
    const plan *plan;
    contender_id contender;
    memory_id memory;
    void *state;                      /* owned by the executor */
    const void *results[MAX_BUFFERS]; /* the last run's; valid until the next call */
    json_t *counters;                 /* polykern's stats, or NULL */
    json_t *versions;                 /* shared by all rows: an executor adds what it uses */
    bool is_unavailable;              /* something is missing: "not run", not "failed" */
    char problem[1024];               /* empty while all is well */
} measurement;

typedef struct {
    /* Allocates arrays and builds kernels. `close` is called even if this fails. */
    bool (*open)(measurement *);
    /* Times one run, from before the first input is handed over until the results are on
     * the host. */
    bool (*run)(measurement *, double *seconds);
    void (*close)(measurement *);
    /* Optional: frees what was kept from one measurement to the next. */
    void (*finish)(void);
    /* Optional: polykern's stats so far, for the caller to release. */
    json_t *(*count)(const measurement *);
} executor;

extern const executor polykern_executor, driver_executor, python_executor, openmp_executor,
    pocl_executor;

/* Keeps the first problem, and returns false. */
__attribute__((format(printf, 2, 3))) bool measurement_fail(measurement *, const char *format, ...);

/* Sorts `times`, and returns a row's fields for them: the median, the quartiles and so on. */
json_t *summarize_times(double *times, int count, int warm_ups);

/* Takes ownership of `summary`, which the row omits if the measurement has a problem. */
json_t *measurement_row(const measurement *, json_t *summary);

/* Sends a request to python/worker.py, and takes ownership of it. Returns the reply, or fails the
 * measurement and returns NULL. */
json_t *python_ask(measurement *, json_t *request);

/* Measures a row of `arrays` or `models`, and returns its summary or NULL. `upcoming` lists that
 * row and the later ones of its group as [benchmark, size, contender], and loses its first. */
json_t *arrays_measure(measurement *, json_t *upcoming);

/* Adds the chosen rows of the host languages. */
void languages_run(measurement common, json_t *rows);

/* The plan's kernels as PTX, so that a baseline runs the very same code. NULL on failure;
 * otherwise the caller frees it. */
char *measurement_ptx(measurement *);

#endif
