/* run_polykern.c: carries out a plan through polykern.h, as plain sequential calls.
 *
 * Each measurement has a context of its own, so that no row profits from an earlier one. */
#include "suite/executor.h"
#include "suite/program.h"

#include <stdlib.h>
#include <string.h>

/* A launch, with its arguments prepared before the clock starts. */
typedef struct {
    pk_value kernel;
    pk_launch_config config;
    pk_value arguments[MAX_ARGUMENTS];
    bool has_variables;
} call;

enum { MAX_KERNELS = 32 };

typedef struct {
    pk_context *context;
    pk_value module, arrays[MAX_BUFFERS], mappings[MAX_BUFFERS], kernels[MAX_KERNELS];
    const char *kernel_names[MAX_KERNELS];
    call *calls; /* one for each step */
} state;

static bool succeeds(measurement *m, pk_status status)
{
    return status == PK_OK || measurement_fail(m, "%s", pk_last_error());
}

/* Releases `callee`. */
static bool call_with_text(measurement *m, pk_value callee, const char *text, pk_value *out)
{
    pk_value string;
    bool ok = succeeds(m, pk_string(text, strlen(text), &string)) &&
              succeeds(m, pk_call(callee, &string, 1, out));
    pk_release(string);
    pk_release(callee);
    return ok;
}

enum { SETTING_SIZE = 64, OWN_SETTINGS = 4 };

/* What the contender adds to the user's settings, or NULL. */
static const char *setting_of(contender_id contender, char space[SETTING_SIZE])
{
    if (contender >= SINGLE_GPU) {
        snprintf(space, SETTING_SIZE, "device_policy=%s", contender_names[contender]);
        return space;
    }
    return contender == POLYKERN_SYNC     ? "execution=sync"
           : contender == POLYKERN_CC     ? "cpu_compiler=system"
           : contender == POLYKERN_LIBTCC ? "cpu_compiler=libtcc"
                                          : NULL;
}

static bool open_module(measurement *m, state *s)
{
    size_t count = 0;
    while (m->selection->settings[count])
        count++;
    const char **settings = (const char **)host_alloc(count + OWN_SETTINGS + 1, sizeof *settings);
    const char **next = settings; /* later ones win */
    char limit[SETTING_SIZE], own[SETTING_SIZE];
    if (m->benchmark->group == MULTI_GPU && m->several_devices)
        *next++ = m->several_devices;
    for (size_t i = 0; i < count; i++)
        *next++ = m->selection->settings[i];
    if (m->plan->memory_limit) {
        snprintf(limit, sizeof limit, "memory_limit=%zu", m->plan->memory_limit);
        *next++ = limit;
        *next++ = "devices=1";
    }
    *next = setting_of(m->contender, own);
    bool ok = succeeds(m, pk_open(settings, NULL, &s->context));
    free((void *)settings);
    pk_value build;
    return ok && succeeds(m, pk_eval(s->context, "buildmodule", &build)) &&
           call_with_text(m, build, m->plan->source, &s->module);
}

char *measurement_ptx(measurement *m)
{
    state s = {0};
    pk_value ptx = pk_nil();
    char *copy = NULL;
    if (open_module(m, &s) && succeeds(m, pk_member(s.module, "ptx", &ptx))) {
        size_t length = 0;
        const char *text = pk_string_text(ptx, &length);
        copy = memcpy(host_alloc(length + 1, 1), text ? text : "", length);
    }
    pk_release(ptx);
    pk_release(s.module);
    pk_close(s.context);
    return copy;
}

static bool find_kernel(measurement *m, state *s, const char *name, pk_value *out)
{
    for (size_t i = 0; i < MAX_KERNELS; i++) {
        if (!s->kernel_names[i]) {
            pk_value method;
            if (!succeeds(m, pk_member(s->module, "kernel", &method)) ||
                !call_with_text(m, method, name, &s->kernels[i]))
                return false;
            s->kernel_names[i] = name;
        }
        if (strcmp(s->kernel_names[i], name) == 0) {
            *out = s->kernels[i];
            return true;
        }
    }
    return measurement_fail(m, "the plan has more than %d kernels", MAX_KERNELS);
}

static bool prepare_calls(measurement *m, state *s)
{
    for (size_t i = 0; i < m->plan->step_count; i++) {
        const step *at = &m->plan->steps[i];
        if (at->kind != STEP_LAUNCH)
            continue;
        call *c = &s->calls[i];
        *c = (call){.config = {.size = sizeof c->config, .shared_bytes = at->shape.shared_bytes}};
        memcpy(c->config.grid, at->shape.grid, sizeof c->config.grid);
        memcpy(c->config.block, at->shape.block, sizeof c->config.block);
        if (!find_kernel(m, s, at->kernel, &c->kernel))
            return false;
        for (size_t k = 0; k < at->argument_count; k++) {
            const argument *a = &at->arguments[k];
            c->has_variables |= a->kind == ARG_VARIABLE;
            c->arguments[k] = a->kind == ARG_IN || a->kind == ARG_OUT ? s->arrays[a->index]
                              : a->kind == ARG_INT                    ? pk_int((int64_t)a->number)
                                                                      : pk_float(a->number);
        }
    }
    return true;
}

static bool new_array(measurement *m, const state *s, pk_type type, size_t count, pk_value *out)
{
    return succeeds(m,
                    pk_array_new(s->context, type, &(int64_t){(int64_t)count}, 1, PK_ORDER_C, out));
}

static bool new_slice(measurement *m, pk_value whole, size_t first, size_t count, pk_value *out)
{
    return succeeds(m, pk_slice(whole, &(pk_range){(int64_t)first, (int64_t)count, 1}, 1, out));
}

/* A slice of a result counts as a result. */
static bool is_result(const buffer *b)
{
    return (b->whole ? b->whole : b)->expected != NULL;
}

/* Makes either the results' arrays or all the others. For POLYKERN_SLICES, they are consecutive
 * slices of one array. */
static bool make_arrays(measurement *m, state *s, bool results)
{
    const buffer *start = m->plan->buffers, *end = start + m->plan->buffer_count;
    size_t total = 0, first = 0;
    for (const buffer *b = start; b < end; b++)
        total += is_result(b) == results ? b->count : 0;
    pk_value all = pk_nil();
    bool is_joined = m->contender == POLYKERN_SLICES;
    bool ok = !is_joined || new_array(m, s, start->type, total, &all);
    for (const buffer *b = start; ok && b < end; b++) {
        if (is_result(b) != results)
            continue;
        pk_value *out = &s->arrays[b->index];
        ok = is_joined  ? new_slice(m, all, first, b->count, out)
             : b->whole ? new_slice(m, s->arrays[b->whole->index], b->first, b->count, out)
                        : new_array(m, s, b->type, b->count, out);
        first += b->count;
    }
    pk_release(all);
    return ok;
}

static bool set_up(measurement *m)
{
    state *s = m->state = host_alloc(1, sizeof *s);
    s->calls = host_alloc(m->plan->step_count, sizeof *s->calls);
    m->is_unavailable =
        m->contender == POLYKERN_CC && !*text_at(m->options, "cc") && !program_is_on_path("cc");
    bool ok = m->is_unavailable ? measurement_fail(m, "needs a C compiler") : open_module(m, s);
    return ok && make_arrays(m, s, false) && make_arrays(m, s, true) && prepare_calls(m, s);
}

static void unmap(state *s, int index)
{
    pk_release(s->mappings[index]);
    s->mappings[index] = pk_nil();
}

/* Maps the array's host copy, and fills it with the input, or with poison if there is none. */
static bool fill_mapped(measurement *m, state *s, const buffer *b)
{
    pk_memory memory = {.size = sizeof memory};
    if (!succeeds(m, pk_array_map(s->arrays[b->index], PK_WRITE, &memory, &s->mappings[b->index])))
        return false;
    host_copy(memory.data, b->input, b->bytes);
    return true;
}

/* Replaces the results' arrays, and poisons the old ones, whose memory the new ones will reuse. */
static bool renew_results(measurement *m, state *s)
{
    for (int i = 0; i < m->plan->buffer_count; i++) {
        if (!is_result(&m->plan->buffers[i]))
            continue;
        unmap(s, i);
        if (m->results[i] && !fill_mapped(m, s, &m->plan->buffers[i]))
            return false;
        unmap(s, i);
        pk_release(s->arrays[i]);
        s->arrays[i] = pk_nil();
    }
    return make_arrays(m, s, true) && prepare_calls(m, s);
}

/* With pinned memory, puts each input in its array's mapped host copy before the clock starts. */
static bool map_inputs(measurement *m, state *s)
{
    for (int i = 0; m->memory == PINNED && i < m->plan->buffer_count; i++) {
        const buffer *b = &m->plan->buffers[i];
        unmap(s, i);
        if (b->input && !fill_mapped(m, s, b))
            return false;
    }
    return true;
}

static pk_status transfer(measurement *m, state *s, const step *at)
{
    const buffer *b = &m->plan->buffers[at->buffer];
    pk_value array = s->arrays[b->index];
    int64_t count = (int64_t)b->count;
    pk_memory memory = {.size = sizeof memory, .type = b->type, .rank = 1, .shape = &count};
    if (at->kind == STEP_UPLOAD && m->memory == PINNED) {
        unmap(s, b->index);
        return PK_OK;
    }
    if (at->kind == STEP_UPLOAD) {
        memory.data = b->input;
        return pk_array_write(array, &memory);
    }
    memory.data = b->output;
    pk_status status = m->memory == PINNED
                           ? pk_array_map(array, PK_READ, &memory, &s->mappings[b->index])
                           : pk_array_read(array, &memory);
    m->results[b->index] = memory.data;
    return status;
}

static pk_status run_step(measurement *m, state *s, const step *at, call *c, double *variables)
{
    static const int64_t first = 0;
    switch (at->kind) {
    case STEP_LAUNCH:
        for (size_t k = 0; c->has_variables && k < at->argument_count; k++)
            if (at->arguments[k].kind == ARG_VARIABLE)
                c->arguments[k] = pk_float(variables[at->arguments[k].index]);
        return pk_launch(c->kernel, &c->config, c->arguments, at->argument_count);
    case STEP_UPLOAD:
    case STEP_DOWNLOAD:
        return transfer(m, s, at);
    case STEP_ZERO:
        return pk_array_set(s->arrays[at->buffer], &first, 1, pk_int(0));
    case STEP_READ: {
        pk_value value;
        pk_status status = pk_array_get(s->arrays[at->buffer], &first, 1, &value);
        variables[at->variable] = value.as.f;
        return status;
    }
    case STEP_COMPUTE:
        step_compute(at, variables);
        return PK_OK;
    default:
        return PK_OK;
    }
}

static bool run(measurement *m, double *seconds)
{
    state *s = m->state;
    const plan *p = m->plan;
    if ((p->vary && !prepare_calls(m, s)) || (p->memory_limit && !renew_results(m, s)) ||
        !map_inputs(m, s))
        return false;
    double variables[MAX_VARIABLES] = {0};
    pk_status status = PK_OK;
    double start = host_seconds();
    for (size_t i = 0; status == PK_OK && i < p->step_count; i++)
        status = run_step(m, s, &p->steps[i], &s->calls[i], variables);
    *seconds = host_seconds() - start;
    return succeeds(m, status) && succeeds(m, pk_synchronize(s->context));
}

static json_t *read_counters(const measurement *m)
{
    const state *s = m->state;
    json_t *counters = json_object();
    pk_value stats = pk_nil(), names = pk_nil(), name, value;
    if (pk_stats(s->context, &stats) == PK_OK && pk_members(stats, &names) == PK_OK) {
        for (int64_t i = 0; pk_get(names, i, &name) == PK_OK; i++) {
            const char *text = pk_string_text(name, NULL);
            if (pk_member(stats, text, &value) == PK_OK)
                json_object_set_new(counters, text, json_integer(value.as.i));
            pk_release(name);
        }
    }
    pk_release(names);
    pk_release(stats);
    return counters;
}

static void clean_up(measurement *m)
{
    state *s = m->state;
    if (s->context)
        m->counters = read_counters(m);
    for (int i = 0; i < MAX_BUFFERS; i++) {
        unmap(s, i);
        pk_release(s->arrays[i]);
    }
    for (int i = 0; i < MAX_KERNELS; i++)
        pk_release(s->kernels[i]);
    pk_release(s->module);
    succeeds(m, pk_close(s->context));
    free(s->calls);
    free(s);
}

const executor polykern_executor = {set_up, run, clean_up, .count = read_counters};
