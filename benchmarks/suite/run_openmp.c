/* run_openmp.c: carries out a plan with the plain C of baselines/plain.c.in.
 *
 * That file is compiled at run time, for this machine, so the suite links no OpenMP. A C program
 * works on its data in place, so no upload or download is timed. */
#include "suite/executor.h"

#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STRINGIFY_(...) #__VA_ARGS__
#define STRINGIFY(...) STRINGIFY_(__VA_ARGS__)
#define VALUE_UNION                                                                                \
    union {                                                                                        \
        void *pointer;                                                                             \
        int integer;                                                                               \
        double number;                                                                             \
    }

typedef VALUE_UNION value;
typedef void (*wrapper)(const value *);

typedef struct {
    void *library, *arrays[MAX_BUFFERS];
    wrapper *wrappers; /* one for each step */
} state;

/* Adds a wrapper, call_NAME, for each function. It takes the arguments from an array. */
static void write_source(const plan *p, FILE *out)
{
    fprintf(out, "%s\ntypedef " STRINGIFY(VALUE_UNION) " value;\n", host_embedded("plain.c.in"));
    for (const step *at = p->steps; at < p->steps + p->step_count; at++) {
        if (at->kind != STEP_LAUNCH)
            continue;
        fprintf(out, "#ifndef HAS_%s\n#define HAS_%s\nvoid call_%s(const value *a) { %s(",
                at->kernel, at->kernel, at->kernel, at->kernel);
        for (size_t k = 0; k < at->argument_count; k++) {
            argument_kind kind = at->arguments[k].kind;
            fprintf(out, "%sa[%zu].%s", k ? ", " : "", k,
                    kind <= ARG_OUT   ? "pointer"
                    : kind == ARG_INT ? "integer"
                                      : "number");
        }
        fputs("); }\n#endif\n", out);
    }
}

static bool compile(measurement *m, const char *source, const char *library)
{
    FILE *file = fopen(source, "wxe");
    if (file)
        write_source(m->plan, file);
    if (!file || fclose(file) != 0)
        return measurement_fail(m, "cannot write %s", source);
    const char *named = text_at(m->options, "cc");
    const char *words[] = {*named ? named : "cc",
                           "-O3",
                           "-march=native",
                           "-fopenmp",
                           "-fPIC",
                           "-fno-semantic-interposition",
                           "-shared",
                           "-o",
                           library,
                           source,
                           "-lm",
                           NULL};
    pid_t child;
    int status = 1;
    /* The linker looks for some libraries in its working directory. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    if (posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    m->is_unavailable = status != 0;
    return status == 0 || measurement_fail(m, "needs a C compiler with OpenMP");
}

static bool load(measurement *m, state *s)
{
    const char *root = getenv("TMPDIR");
    char folder[PATH_MAX], source[PATH_MAX + 16], library[PATH_MAX + 16];
    snprintf(folder, sizeof folder, "%s/polykern-XXXXXX", root && *root == '/' ? root : "/tmp");
    if (!mkdtemp(folder))
        return measurement_fail(m, "cannot make %s", folder);
    snprintf(source, sizeof source, "%s/plain.c", folder);
    snprintf(library, sizeof library, "%s/plain.so", folder);
    /* OpenMP's threads outlive the measurement, so the library must stay mapped. */
    if (compile(m, source, library) && !(s->library = dlopen(library, RTLD_NOW | RTLD_NODELETE)))
        measurement_fail(m, "%s", dlerror());
    unlink(source);
    unlink(library);
    rmdir(folder);
    return s->library != NULL;
}

static bool set_up(measurement *m)
{
    const plan *p = m->plan;
    state *s = m->state = host_alloc(1, sizeof *s);
    s->wrappers = (wrapper *)host_alloc(p->step_count, sizeof *s->wrappers);
    for (int i = 0; i < p->buffer_count; i++)
        m->results[i] = s->arrays[i] = host_alloc(p->buffers[i].bytes, 1);
    if (!load(m, s))
        return false;
    for (size_t i = 0; i < p->step_count; i++) {
        if (p->steps[i].kind != STEP_LAUNCH)
            continue;
        char name[64];
        snprintf(name, sizeof name, "call_%s", p->steps[i].kernel);
        void *address = dlsym(s->library, name);
        memcpy((void *)&s->wrappers[i], (const void *)&address, sizeof address);
    }
    return true;
}

static void call(const state *s, const step *at, wrapper function, const double *variables)
{
    value values[MAX_ARGUMENTS];
    for (size_t k = 0; k < at->argument_count; k++) {
        const argument *a = &at->arguments[k];
        if (a->kind <= ARG_OUT)
            values[k].pointer = s->arrays[a->index];
        else if (a->kind == ARG_INT)
            values[k].integer = (int)a->number;
        else
            values[k].number = a->kind == ARG_VARIABLE ? variables[a->index] : a->number;
    }
    function(values);
}

static bool run(measurement *m, double *seconds)
{
    const state *s = m->state;
    const plan *p = m->plan;
    for (int i = 0; i < p->buffer_count; i++)
        if (p->buffers[i].input)
            memcpy(s->arrays[i], p->buffers[i].input, p->buffers[i].bytes);
    double variables[MAX_VARIABLES] = {0}, start = host_seconds();
    for (size_t i = 0; i < p->step_count; i++) {
        const step *at = &p->steps[i];
        if (at->kind == STEP_LAUNCH)
            call(s, at, s->wrappers[i], variables);
        else if (at->kind == STEP_ZERO)
            memset(s->arrays[at->buffer], 0, sizeof(float));
        else if (at->kind == STEP_READ)
            variables[at->variable] = *(const float *)s->arrays[at->buffer];
        else if (at->kind == STEP_COMPUTE)
            step_compute(at, variables);
    }
    *seconds = host_seconds() - start;
    return true;
}

static void clean_up(measurement *m)
{
    state *s = m->state;
    for (int i = 0; i < MAX_BUFFERS; i++)
        free(s->arrays[i]);
    if (s->library)
        dlclose(s->library);
    free((void *)s->wrappers);
    free(s);
}

const executor openmp_executor = {set_up, run, clean_up};
