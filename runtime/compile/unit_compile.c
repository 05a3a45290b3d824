/* unit_compile.c: compiles a source into a unit, in up to three passes.
 *
 * The first pass generates the code, and probes the kernels that the request names. The other
 * kernels and the variables are known only from its PTX, so a second pass probes those, without
 * generating code. A kernel that it cannot name, such as an overload, keeps the types that its
 * symbol gives. A third pass, with -G, runs only if a struct's layout is wanted. */
#include "compile/compile_log.h"
#include "compile/compiler_options.h"
#include "compile/job.h"
#include "compile/types/fields_find.h"
#include "compile/types/probe.h"
#include "compile/unit_ptx.h"
#include "parser/utf8.h"

#include <stdlib.h>
#include <string.h>

/* The name expressions that probe one kernel or variable. */
typedef struct {
    text names[PROBE_NAME_COUNT];
    unit_kernel *kernel;
    unit_variable *variable;
} query;

typedef struct {
    query *items;
    size_t count;
} query_list;

static pk_status queries_reserve(size_t most, query_list *out)
{
    *out = (query_list){calloc(most + 1, sizeof *out->items)};
    return out->items ? PK_OK : error_no_memory();
}

static void query_free(query *q)
{
    for (size_t i = 0; i < PROBE_NAME_COUNT; i++)
        text_free(&q->names[i]);
}

static void queries_free(query_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        query_free(&list->items[i]);
    free(list->items);
}

static pk_status run_compiler(const unit_request *request, const query_list *list, bool names_only,
                              compile_output *out)
{
    size_t count = list->count * PROBE_NAME_COUNT;
    const char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return error_no_memory();
    for (size_t i = 0; i < count; i++)
        names[i] = text_string(&list->items[i / PROBE_NAME_COUNT].names[i % PROBE_NAME_COUNT]);
    compile_job job = {*request, probe_prelude, names, count, .names_only = names_only};
    pk_status status = job_run(&job, out);
    free(names);
    return status;
}

/* On failure the kernel is as it was. */
static pk_status read_parameters(char *const *symbols, const ptx_module *tree, unit_kernel *kernel)
{
    parameter_list found;
    pk_status status = probe_read(symbols, ptx_find(tree, kernel->symbol), &found);
    parameters_free(status == PK_OK ? &kernel->parameters : &found);
    if (status != PK_OK)
        return error_prefix(status, "cannot call kernel '%s': ", kernel->name);
    kernel->parameters = found;
    kernel->is_typed = true;
    return PK_OK;
}

/* ---- The kernels that were named ---- */

static pk_status compile(const unit_request *request, bool names_only, compile_output *out)
{
    query_list list;
    TRY(queries_reserve(request->kernel_count, &list));
    pk_status status = PK_OK;
    for (size_t i = 0; i < request->kernel_count && status == PK_OK; i++)
        status = probe_names(request->kernels[i], list.items[list.count++].names);
    if (status == PK_OK)
        status = run_compiler(request, &list, names_only, out);
    queries_free(&list);
    return status;
}

/* Puts the request's kernel number `index` at that index in the unit. If the unit lists it under
 * another name, that entry stays too. */
static pk_status add_named(const unit_request *request, size_t index, char *const *symbols,
                           const ptx_module *tree, unit *self)
{
    const char *name = request->kernels[index], *symbol = symbols[PROBE_KERNEL];
    const unit_kernel *listed = request->lists_all ? unit_find_symbol(self, symbol) : NULL;
    const ptx_symbol *entry = ptx_find(tree, listed ? listed->symbol : symbol);
    if (!unit_is_kernel(entry))
        return compile_log_refuse_name(request->source, name, "it is declared, but not defined");
    size_t at = listed ? (size_t)(listed - self->kernels) : 0;
    if (!listed || strcmp(listed->name, name) != 0) {
        TRY(unit_append_kernel(self, entry));
        at = self->kernel_count - 1;
    }
    unit_kernel named = self->kernels[at];
    self->kernels[at] = self->kernels[index];
    free(named.name);
    named.name = strdup(name);
    self->kernels[index] = named;
    return named.name ? read_parameters(symbols, tree, &self->kernels[index]) : error_no_memory();
}

/* ---- The rest ---- */

/* The probe goes by name, so for an overloaded kernel it could describe the wrong one. */
static bool is_overloaded(const unit *self, const unit_kernel *kernel)
{
    for (const unit_kernel *other = self->kernels; other < self->kernels + self->kernel_count;
         other++)
        if (other != kernel && strcmp(other->name, kernel->name) == 0)
            return true;
    return false;
}

static bool was_demangled(const char *name)
{
    return strncmp(name, "_Z", 2) != 0;
}

/* A program that calls Thrust or CUB on the host has many such kernels. Nobody launches them by
 * hand, so they are worth another pass only if they are named. */
static bool is_from_library(const unit_kernel *kernel)
{
    return string_after(kernel->name, "cub::") || string_after(kernel->name, "thrust::");
}

/* NVRTC emits every constant of every template's instance, which in a library such as CUTLASS is
 * thousands. Many cannot be probed, and each failure costs a compile. */
static bool is_unused_instance(const unit *self, const unit_variable *variable)
{
    const char *first = strchr(variable->name, '<') ? strstr(self->ptx, variable->symbol) : NULL;
    return first && !strstr(first + 1, variable->symbol);
}

static pk_status list_the_rest(unit *self, bool wants_variables, query_list *list)
{
    for (size_t i = 0; i < self->kernel_count; i++) {
        unit_kernel *kernel = &self->kernels[i];
        if (kernel->is_typed || !was_demangled(kernel->name) || is_from_library(kernel) ||
            is_overloaded(self, kernel))
            continue;
        query *q = &list->items[list->count++];
        q->kernel = kernel;
        TRY(probe_names(kernel->name, q->names));
    }
    for (size_t i = 0; i < self->variable_count && wants_variables; i++) {
        if (!was_demangled(self->variables[i].name) ||
            is_unused_instance(self, &self->variables[i]))
            continue;
        query *q = &list->items[list->count++];
        q->variable = &self->variables[i];
        TRY(probe_variable_names(q->variable->name, q->names));
    }
    return PK_OK;
}

/* Removes the queries that the log rejects. Returns false if there are none. */
static bool drop_blamed(const char *log, query_list *list)
{
    size_t kept = 0, count = list->count;
    for (size_t i = 0; i < count; i++) {
        bool is_blamed = false;
        for (size_t j = 0; j < PROBE_NAME_COUNT; j++)
            is_blamed |= compile_log_blames(log, text_string(&list->items[i].names[j]));
        if (is_blamed)
            query_free(&list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    return kept < count;
}

static pk_status read_results(const query_list *list, char *const *symbols, const ptx_module *tree)
{
    for (size_t i = 0; i < list->count; i++, symbols += PROBE_NAME_COUNT) {
        const query *q = &list->items[i];
        pk_status status = q->kernel ? read_parameters(symbols, tree, q->kernel)
                                     : probe_read_variable(symbols, q->variable);
        /* One kernel's unsupported parameter must not fail the other kernels. */
        if (status != PK_OK && status != PK_ERR_UNSUPPORTED)
            return status;
    }
    return PK_OK;
}

/* Skips the queries that the compiler rejects, so that the others still get results. If the log
 * does not name them, it runs each half of the list separately. Frees the queries, but not their
 * array. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status run_queries(const unit_request *request, const ptx_module *tree, query_list list)
{
    pk_status status = PK_OK;
    for (bool tries_again = list.count; tries_again;) {
        compile_output results = {0};
        status = run_compiler(request, &list, true, &results);
        tries_again = status == PK_ERR_COMPILE && drop_blamed(pk_last_error(), &list) && list.count;
        if (status == PK_OK)
            status = read_results(&list, results.symbols, tree);
        job_output_free(&results);
    }
    if (status == PK_ERR_COMPILE && list.count > 1) {
        size_t half = list.count / 2;
        status = run_queries(request, tree, (query_list){list.items, half});
        list = (query_list){list.items + half, list.count - half};
        if (status == PK_OK)
            return run_queries(request, tree, list);
    }
    for (size_t i = 0; i < list.count; i++)
        query_free(&list.items[i]);
    return status == PK_ERR_COMPILE ? PK_OK : status;
}

static pk_status probe_the_rest(const unit_request *request, const ptx_module *tree, unit *self)
{
    query_list list;
    TRY(queries_reserve(self->kernel_count + self->variable_count, &list));
    pk_status status = list_the_rest(self, request->wants_all, &list);
    if (status == PK_OK) {
        status = run_queries(request, tree, list);
        list.count = 0;
    }
    queries_free(&list);
    return status;
}

/* ---- What only a compile with other options shows ---- */

/* Compiles again with one more option, and passes the PTX to `use`. A compile error is ignored, and
 * the unit then stays as it is. */
static pk_status compile_with(const unit_request *request, const char *option,
                              pk_status (*use)(const char *ptx, unit *), unit *self)
{
    unit_request changed = *request;
    const char **options = unit_request_add_option(&changed, option);
    if (!options)
        return error_no_memory();
    changed.for_gpu = false;
    compile_output compiled = {0};
    pk_status status = compile(&changed, false, &compiled);
    if (status == PK_OK)
        status = use(compiled.ptx, self);
    job_output_free(&compiled);
    free((void *)options);
    return status == PK_ERR_COMPILE ? PK_OK : status;
}

static bool needs_layouts(const unit_request *request, const unit *self)
{
    for (size_t i = 0; i < self->kernel_count && request->wants_targets; i++)
        if (unit_kernel_lacks_targets(&self->kernels[i]))
            return true;
    size_t count =
        request->wants_all || !request->kernel_count ? self->kernel_count : request->kernel_count;
    for (size_t i = 0; i < count; i++)
        if (unit_kernel_lacks_layout(&self->kernels[i]) &&
            (i < request->kernel_count || !is_from_library(&self->kernels[i])))
            return request->wants_all || request->wants_layouts;
    return false;
}

/* Debug code keeps every branch of thread_group::sync(), so it seems to sync the grid even if it
 * never does. The optimized code shows which kernels really do. */
static pk_status rule_out_grid_syncs(const char *optimized_ptx, unit *self)
{
    unit optimized;
    TRY(unit_from_ptx(optimized_ptx, &optimized));
    for (size_t number = 0; number < self->kernel_count; number++) {
        unit_kernel *k = &self->kernels[number];
        const unit_kernel *match = unit_find_symbol(&optimized, k->symbol);
        k->syncs_grid &= !match || match->syncs_grid;
    }
    unit_free(&optimized);
    return PK_OK;
}

static bool syncs_any_grid(const unit *self)
{
    for (size_t i = 0; i < self->kernel_count; i++)
        if (self->kernels[i].syncs_grid)
            return true;
    return false;
}

/* ---- Whole units ---- */

static pk_status describe(const unit_request *request, const compile_output *compiled,
                          const ptx_module *tree, unit *self)
{
    if (request->lists_all && !request->compiled)
        TRY(unit_add_contents(self, tree, true));
    for (size_t i = 0; compiled->symbols && i < request->kernel_count; i++)
        TRY(add_named(request, i, compiled->symbols + i * PROBE_NAME_COUNT, tree, self));
    if (!request->lists_all)
        TRY(unit_add_contents(self, tree, request->wants_all));
    if (request->wants_all || (request->compiled && !request->kernel_count))
        TRY(probe_the_rest(request, tree, self));
    TRY(unit_finish(self, tree, request->source));
    for (size_t i = 0; i < self->kernel_count && !request->compiled; i++)
        compile_log_resources(compiled->log, self->kernels[i].symbol, &self->kernels[i].resources);
    if (tree->is_debug)
        return syncs_any_grid(self) ? compile_with(request, "--dopt=on", rule_out_grid_syncs, self)
                                    : PK_OK;
    return needs_layouts(request, self) ? compile_with(request, "-G", fields_from_debug, self)
                                        : PK_OK;
}

static pk_status copy_unit(const unit *from, unit *out)
{
    text bytes = {0};
    pk_status status = unit_write(from, &bytes);
    if (status == PK_OK)
        status = unit_read(bytes.data, bytes.length, out);
    text_free(&bytes);
    return status;
}

static pk_status take_code(const unit_request *request, compile_output *compiled, unit *out)
{
    if (request->compiled)
        return copy_unit(request->compiled, out);
    *out = (unit){.nvrtc_major = compiled->major,
                  .nvrtc_minor = compiled->minor,
                  .ptx = compiled->ptx,
                  .cubin = compiled->cubin,
                  .cubin_size = compiled->cubin_size};
    compiled->ptx = compiled->cubin = NULL;
    return PK_OK;
}

static pk_status compile_and_describe(const unit_request *request, unit *out)
{
    compile_output compiled = {0};
    pk_status status = PK_OK;
    if (!request->compiled || request->kernel_count)
        status = compile(request, request->compiled != NULL, &compiled);
    if (status != PK_OK)
        return status == PK_ERR_COMPILE ? compile_log_explain(request) : status;
    ptx_module *tree = NULL;
    unit_request later = *request; /* The other passes take the compiler that made the code. */
    const char **options = unit_request_add_option(&later, compiled.major ? COMPILER_OPTION "nvrtc"
                                                                          : COMPILER_OPTION "nvcc");
    status = options ? take_code(request, &compiled, out) : error_no_memory();
    if (status == PK_OK)
        status = unit_parse_ptx(out->ptx, &tree);
    if (status == PK_OK)
        status = describe(&later, &compiled, tree, out);
    if (status != PK_OK)
        unit_free(out);
    free((void *)options);
    ptx_free(tree);
    job_output_free(&compiled);
    return status;
}

pk_status unit_compile(const unit_request *request, unit *out)
{
    *out = (unit){0};
    text source = {0};
    text_add(&source, request->source);
    pk_status status = utf8_normalize(&source);
    unit_request normalized = *request;
    normalized.source = text_string(&source);
    if (status == PK_OK)
        status = compile_and_describe(&normalized, out);
    text_free(&source);
    return status;
}
