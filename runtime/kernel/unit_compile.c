/* unit_compile.c: from source to a unit.
 *
 * Kernels that the request names are probed by the compile itself. The other kernels and
 * the variables are known only from its PTX, so a second pass, for names only, probes those.
 * What that pass cannot name, such as an overload, keeps the types that its symbol gives. */
#include "kernel/compile_log.h"
#include "kernel/marked_headers.h"
#include "kernel/probe.h"
#include "kernel/unit_ptx.h"

#include <stdlib.h>
#include <string.h>

/* What to ask the compiler about one kernel or variable. */
typedef struct {
    text names[PROBE_NAME_COUNT];
    unit_kernel *kernel;
    unit_variable *variable;
} question;

typedef struct {
    question *items;
    size_t count;
} question_list;

static pk_status questions_reserve(size_t most, question_list *out)
{
    *out = (question_list){calloc(most + 1, sizeof *out->items)};
    return out->items ? PK_OK : error_no_memory();
}

static void question_free(question *q)
{
    for (size_t i = 0; i < PROBE_NAME_COUNT; i++)
        text_free(&q->names[i]);
}

static void questions_free(question_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        question_free(&list->items[i]);
    free(list->items);
}

static pk_status ask(const unit_request *request, const question_list *list, bool names_only,
                     nvrtc_output *out)
{
    size_t count = list->count * PROBE_NAME_COUNT;
    const char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return error_no_memory();
    for (size_t i = 0; i < count; i++)
        names[i] = text_string(&list->items[i / PROBE_NAME_COUNT].names[i % PROBE_NAME_COUNT]);
    nvrtc_request job = {
        .source = request->source,
        .path = request->path,
        .prelude = probe_prelude,
        .names = names,
        .name_count = count,
        .options = request->options,
        .option_count = request->option_count,
        .include_dirs = request->include_dirs,
        .include_dir_count = request->include_dir_count,
        .architecture = request->architecture,
        .for_gpu = request->for_gpu,
        .names_only = names_only,
    };
    pk_status status = nvrtc_compile(&job, out);
    if (status == PK_ERR_COMPILE && strstr(pk_last_error(), BYTE_ORDER_MARK)) {
        text headers = {0};
        status = marked_headers_collect(request, &headers);
        job.headers = headers.data;
        job.headers_size = headers.length;
        if (status == PK_OK)
            status = nvrtc_compile(&job, out);
        text_free(&headers);
    }
    free(names);
    return status;
}

static pk_status read_parameters(char *const *symbols, const ptx_module *tree, unit_kernel *kernel)
{
    parameters_free(&kernel->parameters);
    pk_status status = probe_read(symbols, ptx_find(tree, kernel->symbol), &kernel->parameters);
    return status == PK_OK ? PK_OK
                           : error_prefix(status, "cannot call kernel '%s': ", kernel->name);
}

/* ---- The kernels that were named ---- */

static pk_status compile(const unit_request *request, nvrtc_output *out)
{
    question_list list;
    TRY(questions_reserve(request->kernel_count, &list));
    pk_status status = PK_OK;
    for (size_t i = 0; i < request->kernel_count && status == PK_OK; i++)
        status = probe_names(request->kernels[i], list.items[list.count++].names);
    if (status == PK_OK)
        status = ask(request, &list, false, out);
    questions_free(&list);
    return status;
}

static pk_status add_named(const unit_request *request, const char *name, char *const *symbols,
                           const ptx_module *tree, unit *self)
{
    const ptx_symbol *entry = ptx_find(tree, symbols[PROBE_KERNEL]);
    if (!unit_is_kernel(entry))
        return compile_log_refuse_name(request->source, name, "it is declared, but not defined");
    TRY(unit_append_kernel(self, entry));
    unit_kernel *added = &self->kernels[self->kernel_count - 1];
    free(added->name);
    return (added->name = strdup(name)) ? read_parameters(symbols, tree, added) : error_no_memory();
}

/* ---- The rest ---- */

/* A name that fits two kernels would have the answer be about the wrong one. */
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

static pk_status list_the_rest(unit *self, size_t named, question_list *list)
{
    for (size_t i = named; i < self->kernel_count; i++) {
        unit_kernel *kernel = &self->kernels[i];
        if (!kernel->parameters.count || !was_demangled(kernel->name) ||
            is_overloaded(self, kernel))
            continue;
        question *q = &list->items[list->count++];
        q->kernel = kernel;
        TRY(probe_names(kernel->name, q->names));
    }
    for (size_t i = 0; i < self->variable_count; i++) {
        if (!was_demangled(self->variables[i].name))
            continue;
        question *q = &list->items[list->count++];
        q->variable = &self->variables[i];
        TRY(probe_variable_names(q->variable->name, q->names));
    }
    return PK_OK;
}

/* False if the log blames none. */
static bool drop_blamed(const char *log, question_list *list)
{
    size_t kept = 0, count = list->count;
    for (size_t i = 0; i < count; i++) {
        bool is_blamed = false;
        for (size_t j = 0; j < PROBE_NAME_COUNT; j++)
            is_blamed |= compile_log_blames(log, text_string(&list->items[i].names[j]));
        if (is_blamed)
            question_free(&list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    return kept < count;
}

static pk_status take_answers(const question_list *list, char *const *symbols,
                              const ptx_module *tree)
{
    for (size_t i = 0; i < list->count; i++, symbols += PROBE_NAME_COUNT) {
        const question *q = &list->items[i];
        TRY(q->kernel ? read_parameters(symbols, tree, q->kernel)
                      : probe_read_variable(symbols, q->variable));
    }
    return PK_OK;
}

static pk_status probe_the_rest(const unit_request *request, const ptx_module *tree, unit *self)
{
    question_list list;
    TRY(questions_reserve(self->kernel_count + self->variable_count, &list));
    pk_status status = list_the_rest(self, request->kernel_count, &list);
    for (bool asks = true; asks && list.count && status == PK_OK;) {
        nvrtc_output answers = {0};
        status = ask(request, &list, true, &answers);
        asks = status == PK_ERR_COMPILE && drop_blamed(pk_last_error(), &list);
        if (status == PK_OK)
            status = take_answers(&list, answers.symbols, tree);
        else if (status == PK_ERR_COMPILE)
            status = PK_OK;
        nvrtc_output_free(&answers);
    }
    questions_free(&list);
    return status;
}

static pk_status describe(const unit_request *request, const nvrtc_output *compiled,
                          const ptx_module *tree, unit *self)
{
    for (size_t i = 0; i < request->kernel_count; i++)
        TRY(add_named(request, request->kernels[i], compiled->symbols + i * PROBE_NAME_COUNT, tree,
                      self));
    TRY(unit_add_contents(self, tree, request->wants_all));
    if (request->wants_all)
        TRY(probe_the_rest(request, tree, self));
    TRY(unit_finish(self, tree, request->source));
    for (size_t i = 0; i < self->kernel_count; i++)
        compile_log_resources(compiled->log, self->kernels[i].symbol, &self->kernels[i].resources);
    return PK_OK;
}

pk_status unit_compile(const unit_request *request, unit *out)
{
    *out = (unit){0};
    nvrtc_output compiled = {0};
    pk_status status = compile(request, &compiled);
    if (status != PK_OK)
        return status == PK_ERR_COMPILE ? compile_log_explain(request) : status;
    *out = (unit){.nvrtc_major = compiled.major,
                  .nvrtc_minor = compiled.minor,
                  .ptx = compiled.ptx,
                  .cubin = compiled.cubin,
                  .cubin_size = compiled.cubin_size};
    compiled.ptx = compiled.cubin = NULL;

    ptx_module *tree;
    status = unit_parse_ptx(out->ptx, &tree);
    if (status == PK_OK) {
        status = describe(request, &compiled, tree, out);
        ptx_free(tree);
    }
    if (status != PK_OK)
        unit_free(out);
    nvrtc_output_free(&compiled);
    return status;
}
