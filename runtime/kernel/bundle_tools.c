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

typedef struct {
    const char **items; /* the strings belong to the request */
    size_t count;
} string_list;

typedef struct {
    string_list paths, names, options, include_dirs, architectures;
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
        TRY(target_list_add(&self->plan.targets, (gpu_target){major * 10 + minor}));
    }
    return PK_OK;
}

/* Options such as -gencode add to the list. */
static pk_status read_architectures(pk_value record, const backend_info *device, tool_request *self)
{
    gpu_target_list *targets = &self->plan.targets;
    TRY(read_strings(record, "architectures", &self->architectures));
    for (size_t i = 0; i < self->architectures.count; i++) {
        gpu_target target;
        const char *name = self->architectures.items[i], *end = target_parse(name, &target);
        if (!end || *end)
            return error_set(PK_ERR_VALUE, "--arch takes names such as 80, 90a or 100f, not '%s'",
                             name);
        TRY(target_list_add(targets, target));
    }
    TRY(target_take_options(self->options.items, self->options.count, targets, self->options.items,
                            &self->plan.common.option_count));
    self->plan.needs_cubins = targets->count > 0;
    if (!targets->count)
        TRY(add_gpus_present(self));
    return targets->count ? PK_OK : target_list_add(targets, (gpu_target){device->architecture});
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
    free((void *)self->architectures.items);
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
        status = read_architectures(request, &kernels->device, &self);
    if (status == PK_OK)
        status = compile(kernels->scheduler, &self.plan, out);
    request_free(&self);
    return status;
}

static pk_status inspect_source(const options *settings, const tool_request *self, const char *path,
                                const char *source, pk_value *out)
{
    const bundle_plan *plan = &self->plan;
    unit *units = calloc(plan->targets.count + 1, sizeof *units);
    if (!units)
        return error_no_memory();
    pk_status status = PK_OK;
    for (size_t i = 0; i < plan->targets.count && status == PK_OK; i++) {
        bundle_request job;
        bool compiled;
        status = bundle_request_make(plan, plan->targets.items[i], &job);
        job.request.path = path;
        job.request.source = source;
        if (status == PK_OK)
            status = cache_compile(settings, &job.request, &units[i], &compiled);
        if (status == PK_OK)
            status = bundle_check_unit(plan, &job.request, &units[i]);
        bundle_request_free(&job);
    }
    if (status == PK_OK)
        status = image_report_compiled(units, plan->targets.count, self->pass, out);
    for (size_t i = 0; i < plan->targets.count; i++)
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
        status = read_architectures(request, &kernels->device, &self);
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
