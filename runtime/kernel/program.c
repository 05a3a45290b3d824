/* program.c: from source to a loaded function whose parameters are known. */
#include "kernel/program.h"

#include "backend/cuda/driver.h"
#include "kernel/nvrtc.h"
#include "kernel/probe.h"
#include "kernel/source_names.h"

#include <stdlib.h>
#include <string.h>

/* ---- The compiler's log ---- */

/* NVRTC reports on name expressions as if they were in a file of this name. */
#define NAME_MAP "__nv_name_map"

static bool contains(const char *start, size_t length, const char *part)
{
    return memmem(start, length, part, strlen(part)) != NULL;
}

/* A diagnostic is a line, and the indented or empty lines after it. */
static size_t diagnostic_length(const char *start)
{
    const char *end = start;
    do {
        end += strcspn(end, "\n");
        end += *end == '\n';
    } while (*end == ' ' || *end == '\n');
    return (size_t)(end - start);
}

typedef struct {
    text about_source;
    bool source_has_errors;
    bool name_has_errors;
    text about_name; /* the first complaint about the name that the user gave */
} sorted_log;

static void sort_log(const char *log, sorted_log *out)
{
    for (size_t length; *log; log += length) {
        length = diagnostic_length(log);
        size_t line = strcspn(log, "\n");
        const char *error = memmem(log, line, "error: ", strlen("error: "));
        if (strncmp(log, NAME_MAP, strlen(NAME_MAP)) == 0) {
            out->name_has_errors |= error != NULL;
            if (error && !out->about_name.length && !contains(log, line, PROBE_PREFIX)) {
                error += strlen("error: ");
                text_append(&out->about_name, error, (size_t)(log + line - error));
            }
        } else if (strncmp(log, PROBE_PREFIX, strlen(PROBE_PREFIX)) != 0 &&
                   !contains(log, line, " detected in the compilation of ")) {
            text_append(&out->about_source, log, length);
            out->source_has_errors |= contains(log, line, "error");
        }
    }
    text *kept = &out->about_source;
    while (kept->length && kept->data[kept->length - 1] == '\n')
        kept->data[--kept->length] = '\0';
}

static pk_status refuse_name(const char *source, const char *name, const char *why)
{
    text kernels = {0};
    source_list_kernels(source, &kernels);
    error_format("'%s' names no single __global__ function of the source: %s%s%s", name, why,
                 kernels.length ? "\n  its kernels are: " : "", text_string(&kernels));
    text_free(&kernels);
    return PK_ERR_NAME;
}

/* Rewrites the log, which is the present message, without the probe's share of it. */
static pk_status explain_log(const char *source, const char *name)
{
    sorted_log log = {0};
    sort_log(pk_last_error(), &log);
    pk_status status = PK_ERR_COMPILE;
    if (!log.source_has_errors && log.name_has_errors)
        status = refuse_name(source, name,
                             log.about_name.length ? log.about_name.data : "it is no function");
    else
        error_format("cannot compile kernel '%s':\n%s", name,
                     log.source_has_errors ? text_string(&log.about_source) : pk_last_error());
    text_free(&log.about_source);
    text_free(&log.about_name);
    return status;
}

/* ---- The steps of a build ---- */

static pk_status compile(const backend_info *device, const char *source, const char *name,
                         nvrtc_output *out)
{
    text expressions[PROBE_NAME_COUNT] = {0};
    const char *names[PROBE_NAME_COUNT];
    pk_status status = probe_names(name, expressions);
    for (size_t i = 0; i < PROBE_NAME_COUNT; i++)
        names[i] = text_string(&expressions[i]);
    nvrtc_request request = {
        .source = source,
        .prelude = probe_prelude,
        .names = names,
        .name_count = PROBE_NAME_COUNT,
        .architecture = device->architecture,
        .for_gpu = device->runs_binaries,
    };
    if (status == PK_OK)
        status = nvrtc_compile(&request, out);
    for (size_t i = 0; i < PROBE_NAME_COUNT; i++)
        text_free(&expressions[i]);
    return status == PK_ERR_COMPILE ? explain_log(source, name) : status;
}

static pk_status read_parameters(const char *source, const nvrtc_output *compiled, program *self)
{
    ptx_error error;
    ptx_module *tree = ptx_read(compiled->ptx, &error);
    if (!tree)
        return error_set(error.out_of_memory ? PK_ERR_MEMORY : PK_ERR_COMPILE,
                         "cannot read the PTX of kernel '%s', at line %d: %s", self->name,
                         error.line, error.message);
    const ptx_symbol *entry = ptx_find(tree, compiled->symbols[PROBE_KERNEL]);
    pk_status status;
    if (!entry || entry->kind != PTX_ENTRY || !entry->has_body)
        status = refuse_name(source, self->name, "it is declared, but not defined");
    else if ((status = probe_read(compiled->symbols, entry, &self->parameters)) != PK_OK)
        error_prepend("cannot call kernel '%s': ", self->name);
    ptx_free(tree);
    return status;
}

static pk_status name_parameters(const char *source, program *self)
{
    size_t count = self->parameters.count;
    source_name *names = calloc(count + 1, sizeof *names);
    if (!names)
        return error_no_memory();
    source_parameter_names(source, self->name, names, count);
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++) {
        text name = {0};
        if (names[i].length)
            text_append(&name, names[i].start, names[i].length);
        else
            text_format(&name, "param%zu", i + 1);
        self->parameters.items[i].name = name.data;
        status = text_status(&name);
    }
    free(names);
    return status;
}

static pk_status load(backend *device, const nvrtc_output *compiled, program *self)
{
    backend_image image = {compiled->ptx, compiled->cubin, compiled->cubin_size};
    backend_module *module;
    pk_status status = device->ops->module_load(device, &image, &module);
    if (status == PK_OK) {
        self->module = module;
        status = device->ops->module_function(device, module, compiled->symbols[PROBE_KERNEL],
                                              &self->function, &self->limits);
    }
    if (status != PK_OK)
        error_prepend("kernel '%s', compiled by NVRTC %d.%d: ", self->name, compiled->major,
                      compiled->minor);
    return status;
}

/* PTX has the offsets, except from an over-aligned value on, where only the driver does. */
static pk_status lay_out(backend *device, program *self)
{
    bool is_portable = true;
    for (size_t i = 0; i < self->parameters.count; i++) {
        parameter *p = &self->parameters.items[i];
        if (p->kind == PARAMETER_POINTER)
            self->pointer_count++;
        else if (p->alignment > CUDA_PORTABLE_ALIGNMENT)
            is_portable = false;
        pk_status status =
            is_portable ? PK_OK : cuda_parameter_offset(device, self->function, i, &p->offset);
        if (status != PK_OK)
            return error_prefix(status, "cannot call kernel '%s': ", self->name);
        self->args_size = p->offset + p->size;
    }
    return PK_OK;
}

pk_status program_build(backend *device, const char *source, const char *name, program *out)
{
    *out = (program){.name = strdup(name)};
    if (!out->name)
        return error_no_memory();
    out->scheduled.name = out->name;

    nvrtc_output compiled = {0};
    pk_status status = compile(&device->info, source, name, &compiled);
    if (status == PK_OK)
        status = read_parameters(source, &compiled, out);
    if (status == PK_OK)
        status = name_parameters(source, out);
    if (status == PK_OK)
        status = load(device, &compiled, out);
    if (status == PK_OK)
        status = lay_out(device, out);
    out->ptx = compiled.ptx;
    compiled.ptx = NULL;
    nvrtc_output_free(&compiled);
    if (status != PK_OK) {
        program_unload(device, out);
        program_free(out);
    }
    return status;
}

void program_unload(backend *device, program *self)
{
    if (self->module)
        device->ops->module_unload(device, self->module);
    self->module = NULL;
}

void program_free(program *self)
{
    parameters_free(&self->parameters);
    free(self->ptx);
    free(self->name);
    *self = (program){0};
}
