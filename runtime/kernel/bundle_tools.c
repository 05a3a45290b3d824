/* bundle_tools.c: reads the tools' requests, and chooses the default architectures. */
#include "kernel/bundle_tools.h"

#include "backend/cuda/driver.h"
#include "compile/cache/cache.h"
#include "compile/image/bundle.h"
#include "compile/image/bundle_build.h"
#include "compile/image/image_report.h"
#include "core/element.h"
#include "core/hooks.h"
#include "kernel/programs.h"
#include "ptx/dump.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_ARCHITECTURES = 64 };

typedef struct {
    const char **items; /* the strings belong to the request */
    size_t count;
} string_list;

typedef struct {
    string_list paths, names, options, include_dirs;
    int numbers[MAX_ARCHITECTURES];
    bundle_plan plan;
    int pass; /* to inspect */
} tool_request;

/* ---- Fields ---- */

static pk_value field(pk_value record, const char *name)
{
    const pk_value *found = value_field(record, name);
    return found ? *found : pk_nil();
}

static pk_status read_string(pk_value value, const char *name, const char **out)
{
    size_t length;
    if (!(*out = pk_string_text(value, &length)) || !length || strlen(*out) != length)
        return error_set(PK_ERR_VALUE, "'%s' needs text, which may not be empty", name);
    return PK_OK;
}

static pk_status read_strings(pk_value record, const char *name, string_list *out)
{
    pk_value list = field(record, name);
    int64_t count = 0;
    if (list.tag == PK_LIST)
        TRY(pk_length(list, &count));
    else if (list.tag != PK_NIL)
        return error_set(PK_ERR_TYPE, "'%s' is a list, not a value of type %s", name,
                         value_kind(list));
    if (!(out->items = (const char **)calloc((size_t)count + 1, sizeof *out->items)))
        return error_no_memory();
    for (int64_t i = 0; i < count; i++) {
        pk_value item;
        TRY(pk_get(list, i, &item));
        pk_release(item); /* the list keeps it */
        TRY(read_string(item, name, &out->items[out->count++]));
    }
    return PK_OK;
}

/* ---- Architectures ---- */

/* Keeps them ascending and distinct, so that the order in which they are given does not change the
 * bundle. */
static pk_status add_architecture(tool_request *self, int number)
{
    size_t count = self->plan.architecture_count, at = 0;
    while (at < count && self->numbers[at] < number)
        at++;
    if (at < count && self->numbers[at] == number)
        return PK_OK;
    if (count == MAX_ARCHITECTURES)
        return error_set(PK_ERR_VALUE, "there are more than %d architectures", MAX_ARCHITECTURES);
    memmove(&self->numbers[at + 1], &self->numbers[at], (count - at) * sizeof *self->numbers);
    self->numbers[at] = number;
    self->plan.architecture_count++;
    return PK_OK;
}

static pk_status add_gpus_present(tool_request *self)
{
    const driver_api *api;
    bool absent = false;
    int count;
    pk_status status = driver_load(&api, &absent);
    if (status == PK_OK)
        status = driver_start(api, &absent);
    if (status != PK_OK)
        return absent ? PK_OK : status;
    TRY(driver_check(api, api->device_count(&count), "count the GPUs"));
    for (int i = 0; i < count; i++) {
        CUdevice device;
        int major, minor;
        const char *doing = "find a GPU's architecture";
        TRY(driver_check(api, api->device_get(&device, i), doing));
        TRY(driver_check(api, api->device_attribute(&major, DRIVER_CAPABILITY_MAJOR, device),
                         doing));
        TRY(driver_check(api, api->device_attribute(&minor, DRIVER_CAPABILITY_MINOR, device),
                         doing));
        TRY(add_architecture(self, major * 10 + minor));
    }
    return PK_OK;
}

static pk_status read_architectures(pk_value list, const backend_info *device, tool_request *self)
{
    int64_t count = 0;
    if (list.tag != PK_NIL)
        TRY(pk_length(list, &count));
    for (int64_t i = 0; i < count; i++) {
        pk_value item;
        int64_t number;
        TRY(pk_get(list, i, &item));
        pk_status status = element_integer(item, "an architecture", 10, UINT16_MAX, &number);
        pk_release(item);
        TRY(status);
        TRY(add_architecture(self, (int)number));
    }
    self->plan.architectures = self->numbers;
    self->plan.needs_cubins = count > 0;
    if (count == 0)
        TRY(add_gpus_present(self));
    return self->plan.architecture_count ? PK_OK : add_architecture(self, device->architecture);
}

/* ---- Requests ---- */

static pk_status read_common(pk_value record, tool_request *self)
{
    if (record.tag != PK_RECORD)
        return error_set(PK_ERR_TYPE, "the request is a record, not a value of type %s",
                         value_kind(record));
    TRY(read_strings(record, "options", &self->options));
    TRY(read_strings(record, "include_dirs", &self->include_dirs));
    self->plan.common = (unit_request){
        .options = self->options.items,
        .option_count = self->options.count,
        .include_dirs = self->include_dirs.items,
        .include_dir_count = self->include_dirs.count,
        .wants_all = true,
        .wants_targets = true,
        .for_gpu = true,
    };
    return PK_OK;
}

static pk_status read_plan(pk_value record, tool_request *self)
{
    bundle_plan *plan = &self->plan;
    TRY(read_strings(record, "paths", &self->paths));
    TRY(read_strings(record, "names", &self->names));
    if (self->names.count != self->paths.count)
        return error_set(PK_ERR_VALUE, "each path needs a name");
    plan->paths = self->paths.items;
    plan->names = self->names.items;
    plan->source_count = self->paths.count;
    TRY(read_string(field(record, "output"), "output", &plan->output));
    if (field(record, "embed").tag != PK_NIL)
        TRY(read_string(field(record, "embed"), "embed", &plan->embed));

    cpu_set_t processors;
    int64_t jobs =
        sched_getaffinity(0, sizeof processors, &processors) ? 1 : CPU_COUNT(&processors);
    if (field(record, "jobs").tag != PK_NIL)
        TRY(element_integer(field(record, "jobs"), "the number of jobs", 1, INT32_MAX, &jobs));
    plan->thread_count = (size_t)jobs;
    return PK_OK;
}

static void request_free(tool_request *self)
{
    free((void *)self->paths.items);
    free((void *)self->names.items);
    free((void *)self->options.items);
    free((void *)self->include_dirs.items);
}

/* ---- The tools ---- */

static pk_status compile(const scheduler *sched, const bundle_plan *plan, pk_value *out)
{
    bundle_outcome done;
    void *wait_token = hooks_before_wait(sched->hooks);
    pk_status status = bundle_build(sched->options, plan, &done);
    hooks_after_wait(sched->hooks, wait_token);

    if (status == PK_OK) {
        record_builder fields = {0};
        record_add_string(&fields, "output", text_string(&done.path));
        record_add_string(&fields, "warnings", text_string(&done.warnings));
        record_add(&fields, "kernels", pk_uint(done.kernels));
        record_add(&fields, "built", pk_uint(done.built));
        record_add(&fields, "reused", pk_uint(done.reused));
        status = record_finish(&fields, out);
    }
    text_free(&done.path);
    text_free(&done.warnings);
    return status;
}

pk_status bundle_tool_compile(kernel_context *kernels, pk_value request, pk_value *out)
{
    tool_request self = {0};
    pk_status status = read_common(request, &self);
    if (status == PK_OK)
        status = read_plan(request, &self);
    if (status == PK_OK)
        status = read_architectures(field(request, "architectures"), &kernels->device, &self);
    if (status == PK_OK)
        status = compile(kernels->scheduler, &self.plan, out);
    request_free(&self);
    return status;
}

static pk_status inspect_source(const options *settings, const tool_request *self, const char *path,
                                const char *source, pk_value *out)
{
    const bundle_plan *plan = &self->plan;
    unit *units = calloc(plan->architecture_count + 1, sizeof *units);
    if (!units)
        return error_no_memory();
    unit_request request = plan->common;
    request.path = path;
    request.source = source;
    pk_status status = PK_OK;
    for (size_t i = 0; i < plan->architecture_count && status == PK_OK; i++) {
        bool compiled;
        request.architecture = plan->architectures[i];
        status = cache_compile(settings, &request, &units[i], &compiled);
        if (status == PK_OK)
            status = bundle_check_unit(plan, &request, &units[i]);
    }
    if (status == PK_OK)
        status = image_report_compiled(units, plan->architecture_count, self->pass, out);
    for (size_t i = 0; i < plan->architecture_count; i++)
        unit_free(&units[i]);
    free(units);
    return status;
}

/* Source is recognized by its file name, because its text may quote PTX. */
static bool names_source(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".cu") == 0 || strcasecmp(dot, ".cuh") == 0);
}

static pk_status inspect(const options *settings, const tool_request *self, const char *path,
                         text *contents, pk_value *out)
{
    bool is_source = names_source(path);
    TRY(is_source ? bundle_read_source(path, contents) : image_read_file(path, contents));
    pk_status status = is_source ? inspect_source(settings, self, path, text_string(contents), out)
                                 : image_report_bytes(image_of_text(contents), self->pass, out);
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", path);
}

static pk_status read_pass(pk_value value, int *out)
{
    const char *name;
    *out = REPORT_NO_PASS;
    if (value.tag == PK_NIL)
        return PK_OK;
    TRY(read_string(value, "pass", &name));
    return dump_find_pass(name, out);
}

pk_status bundle_tool_inspect(kernel_context *kernels, pk_value request, pk_value *out)
{
    const scheduler *sched = kernels->scheduler;
    tool_request self = {0};
    text path = {0}, contents = {0};
    const char *given = NULL;
    pk_status status = read_common(request, &self);
    if (status == PK_OK)
        status = read_pass(field(request, "pass"), &self.pass);
    if (status == PK_OK)
        status = read_string(field(request, "path"), "path", &given);
    if (status == PK_OK)
        status = bundle_resolve_path(given, &path);
    if (status == PK_OK && names_source(path.data))
        status = read_architectures(field(request, "architectures"), &kernels->device, &self);
    if (status == PK_OK) {
        void *wait_token = hooks_before_wait(sched->hooks);
        status = inspect(sched->options, &self, path.data, &contents, out);
        hooks_after_wait(sched->hooks, wait_token);
    }
    text_free(&contents);
    text_free(&path);
    request_free(&self);
    return status;
}
