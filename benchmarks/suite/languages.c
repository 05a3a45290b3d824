/* languages.c: runs each host language's program, and makes rows of the times that it prints.
 * docs/internals/benchmarks.md has the protocol. */
#include "suite/executor.h"
#include "suite/path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WARM_UPS = 3, RUNS = 7, TIMEOUT_MS = 300 * 1000, NOT_FOUND_STATUS = 127 };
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

/* env POLYKERN_NAME=value... SCRIPT ARGUMENTS... */
static json_t *command_of(const language_run *run, const char *script)
{
    json_t *words = json_pack("[s]", "env"), *options = run->measurement.options;
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at)) {
        char name[64] = "";
        const char *key = json_object_iter_key(at);
        for (size_t i = 0; key[i] && i + 1 < sizeof name; i++)
            name[i] = (char)toupper((unsigned char)key[i]);
        json_array_append_new(words, json_sprintf("POLYKERN_%s=%s", name, text_at(options, key)));
    }
    /* env would take a path with '=' in it for a variable. */
    json_array_append_new(words, json_string("sh"));
    json_array_append_new(words, json_string_nocheck(script));
    json_array_append_new(words, json_string(KERNEL));
    const int numbers[] = {run->rounds, LAUNCHES, ELEMENTS, run->measures[COPY_IN_TIMES].n};
    for (size_t i = 0; i < LENGTH(numbers); i++)
        json_array_append_new(words, json_sprintf("%d", numbers[i]));
    return words;
}

/* Returns an errno value. */
static int start(json_t *command, int output, pid_t *process)
{
    const char **words = (const char **)host_alloc(json_array_size(command) + 1, sizeof *words);
    for (size_t i = 0; i < json_array_size(command); i++)
        words[i] = json_string_value(json_array_get(command, i));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int error = posix_spawnp(process, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    free((void *)words);
    json_decref(command);
    return error;
}

/* Copies until the end of the input. False on a timeout. */
static bool copy_output(int from, FILE *to)
{
    char bytes[4096];
    while (poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, TIMEOUT_MS) > 0) {
        ssize_t count = read(from, bytes, sizeof bytes);
        if (count <= 0)
            return true;
        fwrite(bytes, 1, (size_t)count, to);
    }
    return false;
}

static bool run_program(language_run *run, FILE *output)
{
    measurement *m = &run->measurement;
    char relative[64], script[PATH_MAX];
    snprintf(relative, sizeof relative, "../languages/%s", contender_names[m->contender]);
    if ((m->is_unavailable = !path_exists_nearby(relative, script)))
        return measurement_fail(m, "its program was not built beside this command");
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return measurement_fail(m, "cannot make a pipe: %s", strerror(errno));
    pid_t process = 0;
    int error = start(command_of(run, script), ends[1], &process);
    close(ends[1]);
    if (!error && !copy_output(ends[0], output)) {
        measurement_fail(m, "its program gave no answer");
        kill(process, SIGKILL);
    }
    close(ends[0]);
    if (error)
        return measurement_fail(m, "cannot run its program: %s", strerror(error));
    waitpid(process, &status, 0);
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
    size_t length = 0;
    FILE *stream = open_memstream(&output, &length);
    bool ok =
        stream ? run_program(run, stream) : measurement_fail(&run->measurement, "out of memory");
    if (stream)
        fclose(stream);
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
