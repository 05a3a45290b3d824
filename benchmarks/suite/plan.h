/* plan.h: a benchmark as data: its arrays, its steps in program order, and the right answer.
 *
 * Every contender carries out the same plan. The streams, marks and waits in it are placed by
 * hand for the Driver API baselines, and the other contenders ignore them. */
#ifndef BENCH_PLAN_H
#define BENCH_PLAN_H

#include "polykern.h"
#include "suite/host.h"

enum { MAX_BUFFERS = 128, MAX_ARGUMENTS = 8, MAX_STREAMS = 8, MAX_VARIABLES = 8 };

/* An expected int32 that matches any result, for elements that depend on rounding. */
#define ANY_INT32 INT32_MIN

typedef struct buffer {
    const char *name;
    int index;
    pk_type type; /* float32, float64, int32 or uint32 */
    size_t count, bytes;
    void *input;                /* NULL unless it is uploaded */
    void *expected, *output;    /* NULL unless it is downloaded; `output` receives it */
    double absolute, relative;  /* tolerances, which add up */
    const struct buffer *whole; /* the array that this is a slice of, or NULL */
    size_t first;               /* the slice's first index in `whole` */
} buffer;

typedef enum { ARG_IN, ARG_OUT, ARG_INT, ARG_FLOAT, ARG_DOUBLE, ARG_VARIABLE } argument_kind;

typedef struct {
    argument_kind kind;
    int index; /* of a buffer, or of a host variable that is passed as a float */
    double number;
} argument;

#define IN(array) ((argument){ARG_IN, (array)->index})
#define OUT(array) ((argument){ARG_OUT, (array)->index})
#define INT(value) ((argument){ARG_INT, 0, (double)(int64_t)(value)})
#define FLOAT(value) ((argument){ARG_FLOAT, 0, (value)})
#define DOUBLE(value) ((argument){ARG_DOUBLE, 0, (value)})
#define VARIABLE(variable) ((argument){ARG_VARIABLE, (variable)})

typedef struct {
    uint32_t grid[3], block[3], shared_bytes;
} shape;

typedef enum {
    STEP_UPLOAD,
    STEP_DOWNLOAD,
    STEP_LAUNCH,
    STEP_ZERO,    /* buffer[0] = 0, for an array of one 4-byte element */
    STEP_READ,    /* variable = buffer[0], a float */
    STEP_COMPUTE, /* variable = left operation right, on the host */
    STEP_MARK,    /* records an event */
    STEP_WAIT     /* waits for one */
} step_kind;

typedef struct {
    step_kind kind;
    int stream, buffer;
    int variable, left, right; /* host variables start each run as 0 */
    char operation;            /* '+', '-' or '/' */
    size_t mark;               /* the index of the mark that a wait waits for */
    const char *kernel;
    shape shape;
    argument arguments[MAX_ARGUMENTS];
    size_t argument_count;
} step;

typedef struct plan {
    bool is_large, is_for_cpu;
    size_t n;     /* the problem's size, as the benchmark defines it */
    size_t units; /* launches or elements in a run, where time is reported for each */
    /* If it is not 0, polykern gets one device with this many bytes. Each run then has new
     * arrays for its results, whose old contents would otherwise be uploaded. */
    size_t memory_limit;
    char *source;
    buffer buffers[MAX_BUFFERS];
    int buffer_count, stream_count;
    step *steps;
    size_t step_count, step_capacity;
    /* Optional: changes the launches and the answer before each run. Other steps must stay. */
    void (*vary)(struct plan *, unsigned run);
} plan;

void plan_free(plan *);

/* Picks plan->n, and returns it. */
size_t plan_size(plan *, size_t small, size_t large, size_t small_on_cpu, size_t large_on_cpu);

/* Adds a file of benchmarks/kernels to the source. */
void plan_include(plan *, const char *file);

/* ---- Arrays. They start as zeros on the device ---- */

buffer *plan_buffer(plan *, const char *name, pk_type, size_t count);
buffer *plan_floats(plan *, const char *name, size_t count);

/* Part `part` of `parts` equal ones. Only run_polykern.c supports slices. */
buffer *plan_slice(plan *, const buffer *whole, size_t part, size_t parts);

/* Each returns zeroed elements for the caller to fill in. */
void *plan_input(buffer *);
void *plan_expect(buffer *, double absolute, double relative);

/* An input of floats that are uniform in [low, high). */
buffer *plan_random(plan *, const char *name, size_t count, float low, float high);

/* ---- Steps ---- */

/* The launch shape for a grid-stride loop over `count` elements. */
shape plan_grid_1d(const plan *, size_t count);
/* The same in two dimensions, over a square. */
shape plan_grid_2d(const plan *, size_t side, size_t shared_bytes);

void plan_upload(plan *, int stream, const buffer *);
void plan_download(plan *, int stream, const buffer *);
void plan_zero(plan *, int stream, const buffer *);
void plan_read(plan *, int stream, int variable, const buffer *);
void plan_compute(plan *, int variable, int left, char operation, int right);

/* Records an event on `stream`. A stream that waits for the mark stops until that event is done. */
size_t plan_mark(plan *, int stream);
void plan_wait(plan *, int stream, size_t mark);

void plan_launch(plan *, int stream, const char *kernel, shape, const argument *, size_t count);
#define LAUNCH(plan, stream, kernel, shape, ...)                                                   \
    plan_launch(plan, stream, kernel, shape, (argument[]){__VA_ARGS__},                            \
                LENGTH(((argument[]){__VA_ARGS__})))

/* Carries out a STEP_COMPUTE. */
void step_compute(const step *, double *variables);

/* If `result` has a wrong element, describes the first one in `problem` and returns false. */
bool plan_check(const buffer *, const void *result, char *problem, size_t problem_size);

#endif
