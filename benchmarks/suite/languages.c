/* languages.c: runs each host language's program, and makes rows of the times that it prints.
 * docs/internals/benchmarks.md has the protocol. */
#include "suite/executor.h"
#include "suite/program.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WARM_UPS = 3, RUNS = 7, NOT_FOUND_STATUS = 127 };
enum { LAUNCHES = 10000, ELEMENTS = 50000, DOUBLES = 16 << 20, DOUBLES_ON_CPU = 8 << 20 };

static const char KERNEL[] = "__global__ void bump(double *x) { x[threadIdx.x] += 1; }";

typedef struct {
    const char *name, *unit;
    size_id size;
    int n;
    double *times;
    int count;
} series;

enum { LAUNCH_TIMES, SET_TIMES, GET_TIMES, COPY_IN_TIMES, COPY_OUT_TIMES, MEASURE_COUNT };

typedef struct {
    measurement measurement;
    int rounds;
    series measures[MEASURE_COUNT];
} language_run;

/* ---- The program ---- */

/* A program takes its options from the environment. The languages run last, so no context of this
 * process sees the change. */
static void export_options(json_t *options)
{
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at)) {
        char name[64];
        snprintf(name, sizeof name, "POLYKERN_%s", json_object_iter_key(at));
        for (char *c = name; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        setenv(name, json_string_value(json_object_iter_value(at)), true);
    }
}

/* The caller frees *output, even on failure. */
static bool run_program(language_run *run, char **output)
{
    measurement *m = &run->measurement;
    char relative[64], script[PATH_MAX], texts[4][16];
    snprintf(relative, sizeof relative, "../languages/%s", contender_names[m->contender]);
    if ((m->is_unavailable = !program_nearby_path(relative, script)))
        return measurement_fail(m, "its program was not built beside this command");
    const int numbers[] = {run->rounds, LAUNCHES, ELEMENTS, run->measures[COPY_IN_TIMES].n};
    for (size_t i = 0; i < LENGTH(numbers); i++)
        snprintf(texts[i], sizeof *texts, "%d", numbers[i]);
    const char *words[] = {"sh", script, KERNEL, texts[0], texts[1], texts[2], texts[3], NULL};
    program child;
    int error = program_start(&child, words, STDOUT_FILENO, -1);
    if (error)
        return measurement_fail(m, "cannot run its program: %s", strerror(error));
    *output = program_read(&child, false);
    int status = program_end(&child, !*output);
    if (!*output)
        return measurement_fail(m, "its program gave no answer");
    if (WIFSIGNALED(status))
        return measurement_fail(m, "its program ended with signal %d", WTERMSIG(status));
    if ((m->is_unavailable = WEXITSTATUS(status) == NOT_FOUND_STATUS))
        return measurement_fail(m, "its runtime is missing");
    return status == 0 ||
           measurement_fail(m, "its program ended with status %d", WEXITSTATUS(status));
}

/* ---- What it printed ---- */

static bool read_line(language_run *run, const char *line)
{
    size_t length = strcspn(line, " ");
    char *end;
    double seconds = strtod(line + length, &end);
    bool is_time = seconds > 0 && isfinite(seconds) && !end[strspn(end, " ")];
    for (series *s = run->measures; is_time && s < run->measures + MEASURE_COUNT; s++) {
        if (strlen(s->name) == length && strncmp(line, s->name, length) == 0 &&
            s->count < run->rounds) {
            s->times[s->count++] = seconds;
            return true;
        }
    }
    return measurement_fail(&run->measurement, "its program printed the unexpected line '%.80s'",
                            line);
}

static void gather_times(language_run *run)
{
    char *output = NULL, *rest = NULL;
    bool ok = run_program(run, &output);
    for (char *line, *from = output; ok && (line = strtok_r(from, "\n", &rest)); from = NULL)
        ok = read_line(run, line);
    for (const series *s = run->measures; ok && s < run->measures + MEASURE_COUNT; s++)
        ok = s->count == run->rounds ||
             measurement_fail(&run->measurement, "its program timed %s %d times, not %d", s->name,
                              s->count, run->rounds);
    free(output);
}

/* ---- Rows ---- */

static void run_language(const measurement *common, json_t *const *rows_by_measure)
{
    const selection *chosen = common->selection;
    bool is_for_cpu = has_text(common->options, "backend", "cpu");
    /* A program always runs every measure. If the copies were not selected, keep them small. */
    int doubles = !selection_allows(chosen->sizes, LARGE) ? ELEMENTS
                  : is_for_cpu                            ? DOUBLES_ON_CPU
                                                          : DOUBLES;
    language_run run = {*common,
                        WARM_UPS + (chosen->runs ? chosen->runs : RUNS),
                        {{"launch", "launch", SMALL, LAUNCHES},
                         {"set", "element", SMALL, ELEMENTS},
                         {"get", "element", SMALL, ELEMENTS},
                         {"copy-in", "byte", LARGE, doubles},
                         {"copy-out", "byte", LARGE, doubles}}};
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        run.measures[i].times = host_alloc((size_t)run.rounds, sizeof(double));
    gather_times(&run);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        const series *s = &run.measures[i];
        if (selection_allows(chosen->sizes, s->size)) {
            run.measurement.benchmark =
                &(benchmark){s->name, .group = HOST_LANGUAGES, .unit = s->unit};
            size_t n = (size_t)s->n, units = s->size == LARGE ? n * sizeof(double) : n;
            run.measurement.plan = &(plan){.is_large = s->size == LARGE, .n = n, .units = units};
            json_t *row =
                measurement_row(&run.measurement, summarize_times(s->times + WARM_UPS,
                                                                  run.rounds - WARM_UPS, WARM_UPS));
            fputs("[languages] ", stderr);
            report_print_row(row, stderr);
            json_array_append_new(rows_by_measure[i], row);
        }
        free(s->times);
    }
}

void languages_run(measurement common, json_t *rows)
{
    const selection *chosen = common.selection;
    if (!selection_allows(chosen->benchmarks, LANGUAGES) ||
        !selection_allows(chosen->memories, HOST))
        return;
    export_options(common.options);
    json_t *rows_by_measure[MEASURE_COUNT];
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        rows_by_measure[i] = json_array();
    for (common.contender = LANGUAGE_C; contender_names[common.contender]; common.contender++)
        if (selection_allows(chosen->contenders, common.contender))
            run_language(&common, rows_by_measure);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        json_array_extend(rows, rows_by_measure[i]);
        json_decref(rows_by_measure[i]);
    }
}
