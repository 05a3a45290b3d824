/* run_python.c: the Python contenders. It sends the plan to worker.py, which runs it.
 *
 * One worker serves the whole suite, since importing and starting a driver are slow. Requests and
 * replies are lines of JSON on a socket pair, and arrays go through a memfd. */
#include "suite/executor.h"
#include "suite/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ALIGNMENT = 64 };

static const char *const modules[] = {
    "worker.py",       "optional_imports.py", "array_timing.py",  "array_runners.py",
    "array_cases.py",  "array_programs.py",   "more_programs.py", "function_programs.py",
    "model_timing.py", "model_runners.py",    "generate.py"};

static struct {
    program program;
    int arrays_fd;
    char *arrays;
    size_t array_bytes;
} worker;

/* ---- The process ---- */

/* Finds the polykern package and the interpreter of this program's build tree or wheel. */
static void find_python(char packages[PATH_MAX], char python[PATH_MAX])
{
    bool has_python = false;
    if (program_nearby_path("../python/polykern", packages)) {
        program_nearby_path("../python", packages);
        has_python = program_nearby_path("../venv/bin/python3", python);
    } else if (program_nearby_path("__init__.py", packages)) {
        program_nearby_path("..", packages);
        has_python = program_nearby_path("../../../../bin/python3", python);
    } else {
        packages[0] = '\0';
    }
    if (!has_python)
        snprintf(python, PATH_MAX, "python3");
}

/* Returns how the worker ended, as waitpid() tells it. */
static int stop_worker(void)
{
    int status = program_end(&worker.program, true);
    if (worker.arrays)
        munmap(worker.arrays, worker.array_bytes);
    if (worker.arrays_fd > 0)
        close(worker.arrays_fd);
    memset(&worker, 0, sizeof worker);
    return status;
}

static bool start_worker(measurement *m)
{
    char packages[PATH_MAX], found[PATH_MAX];
    find_python(packages, found);
    const char *python = m->selection->python ? m->selection->python : found;
    const char *words[4 + 2 * LENGTH(modules) + 1] = {python, "-c", host_embedded("start.py"),
                                                      packages};
    for (size_t i = 0; i < LENGTH(modules); i++) {
        words[4 + 2 * i] = modules[i];
        words[5 + 2 * i] = host_embedded(modules[i]);
    }
    worker.arrays_fd = memfd_create("polykern-bench", MFD_CLOEXEC);
    int error = program_start(&worker.program, words, STDIN_FILENO, worker.arrays_fd);
    if (!error)
        return true;
    stop_worker();
    m->is_unavailable = error == ENOENT;
    return measurement_fail(m, "cannot run %s: %s", python, strerror(error));
}

static bool send_line(const json_t *request)
{
    size_t length = json_dumpb(request, NULL, 0, JSON_COMPACT), sent = 0;
    char *line = host_alloc(length + 1, 1);
    json_dumpb(request, line, length, JSON_COMPACT);
    line[length++] = '\n';
    while (sent < length) {
        ssize_t count = send(worker.program.channel, line + sent, length - sent, MSG_NOSIGNAL);
        if (count < 0)
            break;
        sent += (size_t)count;
    }
    free(line);
    return sent == length;
}

json_t *python_ask(measurement *m, json_t *request)
{
    if (!worker.program.process && !start_worker(m)) {
        json_decref(request);
        return NULL;
    }
    char *line = send_line(request) ? program_read(&worker.program, true) : NULL;
    json_t *reply = line ? json_loads(line, 0, NULL) : NULL;
    free(line);
    json_decref(request);
    json_object_update(m->versions, json_object_get(reply, "versions"));
    if (!reply) {
        int status = stop_worker();
        measurement_fail(m, "Python gave no answer, and ended with %s %d",
                         WIFSIGNALED(status) ? "signal" : "status",
                         WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    } else if (json_object_get(reply, "problem")) {
        m->is_unavailable = json_is_true(json_object_get(reply, "unavailable"));
        measurement_fail(m, "%s", text_at(reply, "problem"));
        json_decref(reply);
        /* A GPU fault is permanent for its process, so the next measurement needs a new worker.
         * But a worker that has prepared the next rows is worth keeping. */
        if (!m->is_unavailable && m->benchmark->build)
            stop_worker();
        return NULL;
    }
    return reply;
}

/* ---- The plan, as the worker takes it ---- */

static json_t *describe_launch(const step *at)
{
    static const char *const kinds[] = {
        [ARG_IN] = "array",      [ARG_OUT] = "array",      [ARG_INT] = "int32",
        [ARG_FLOAT] = "float32", [ARG_DOUBLE] = "float64", [ARG_VARIABLE] = "variable"};
    json_t *arguments = json_array();
    for (const argument *a = at->arguments; a < at->arguments + at->argument_count; a++) {
        json_t *value = a->kind == ARG_FLOAT || a->kind == ARG_DOUBLE
                            ? json_real(a->number)
                            : json_integer(a->kind == ARG_INT ? (int)a->number : a->index);
        json_array_append_new(arguments, json_pack("[so]", kinds[a->kind], value));
    }
    const uint32_t *grid = at->shape.grid, *block = at->shape.block;
    return json_pack("[ss[iii][iii]io]", "launch", at->kernel, grid[0], grid[1], grid[2], block[0],
                     block[1], block[2], at->shape.shared_bytes, arguments);
}

static json_t *describe_steps(const plan *p)
{
    static const char *const kinds[] = {[STEP_UPLOAD] = "upload",
                                        [STEP_DOWNLOAD] = "download",
                                        [STEP_ZERO] = "zero",
                                        [STEP_READ] = "read"};
    json_t *steps = json_array();
    for (size_t i = 0; i < p->step_count; i++) {
        const step *at = &p->steps[i];
        if (at->kind == STEP_LAUNCH)
            json_array_append_new(steps, describe_launch(at));
        else if (at->kind == STEP_COMPUTE)
            json_array_append_new(steps, json_pack("[siis#i]", "compute", at->variable, at->left,
                                                   &at->operation, 1, at->right));
        else if (at->kind != STEP_MARK && at->kind != STEP_WAIT)
            json_array_append_new(steps,
                                  json_pack("[sii]", kinds[at->kind], at->buffer, at->variable));
    }
    return steps;
}

/* An array's space in the shared file. It carries the input first, and then each run's result. */
static size_t shared_bytes_of(const buffer *b)
{
    return b->input || b->expected ? (b->bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : 0;
}

static bool reserve_arrays(measurement *m)
{
    size_t needed = ALIGNMENT;
    for (int i = 0; i < m->plan->buffer_count; i++)
        needed += shared_bytes_of(&m->plan->buffers[i]);
    if (needed <= worker.array_bytes)
        return true;
    char *grown = ftruncate(worker.arrays_fd, (off_t)needed) != 0
                      ? MAP_FAILED
                      : mmap(NULL, needed, PROT_READ | PROT_WRITE, MAP_SHARED, worker.arrays_fd, 0);
    if (grown == MAP_FAILED)
        return measurement_fail(m, "cannot share %zu bytes with Python: %s", needed,
                                strerror(errno));
    if (worker.arrays)
        munmap(worker.arrays, worker.array_bytes);
    worker.arrays = grown;
    worker.array_bytes = needed;
    return true;
}

static json_t *share_arrays(measurement *m)
{
    json_t *arrays = json_array();
    size_t offset = 0;
    for (int i = 0; i < m->plan->buffer_count; i++) {
        const buffer *b = &m->plan->buffers[i];
        if (b->input)
            host_copy(worker.arrays + offset, b->input, b->bytes);
        m->results[i] = worker.arrays + offset;
        json_array_append_new(arrays, json_pack("{sssIsIsbsb}", "type", pk_type_name(b->type),
                                                "count", (json_int_t)b->count, "offset",
                                                (json_int_t)offset, "is_input", b->input != NULL,
                                                "is_output", b->expected != NULL));
        offset += shared_bytes_of(b);
    }
    return arrays;
}

/* ---- The executor ---- */

static bool set_up(measurement *m)
{
    if ((!worker.program.process && !start_worker(m)) || !reserve_arrays(m))
        return false;
    const plan *p = m->plan;
    json_t *reply =
        python_ask(m, json_pack("{sssssssOsssIsoso}", "do", "open", "benchmark", m->benchmark->name,
                                "contender", contender_names[m->contender], "options", m->options,
                                "source", p->source, "n", (json_int_t)p->n, "arrays",
                                share_arrays(m), "steps", describe_steps(p)));
    json_decref(reply);
    return reply != NULL;
}

static bool run(measurement *m, double *seconds)
{
    json_t *steps = m->plan->vary ? describe_steps(m->plan) : json_null();
    json_t *reply = python_ask(m, json_pack("{ssso}", "do", "run", "steps", steps));
    *seconds = number_at(reply, "seconds");
    json_decref(reply);
    return reply != NULL;
}

static void clean_up(measurement *m)
{
    if (!worker.program.process || m->is_unavailable)
        return;
    json_t *reply = python_ask(m, json_pack("{ss}", "do", "close"));
    m->counters = json_incref(json_object_get(reply, "counters"));
    json_decref(reply);
}

static void finish(void)
{
    stop_worker();
}

const executor python_executor = {set_up, run, clean_up, finish};
