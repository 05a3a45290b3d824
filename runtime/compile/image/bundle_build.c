/* bundle_build.c: plans a job for each source and target, and saves their code.
 *
 * A source is compiled on its own first, because that gives the best code. Only if that shows signs
 * of a symbol from elsewhere are all compiled to relocatable code, to learn which must be linked.
 *
 * Invariant: a bundle's bytes do not depend on the order in which jobs end, or on which were
 * reused. */
#include "compile/image/bundle_build.h"

#include "compile/image/bundle_jobs.h"
#include "compile/link/groups.h"
#include "compile/link/link.h"
#include "compile/link/link_options.h"
#include "core/value.h"
#include "parser/utf8.h"

#include <stdlib.h>
#include <string.h>

/* A source, and its place among those that are linked with it. */
typedef struct {
    text contents;
    size_t leader;       /* the first source of its group, whose jobs make the group's code */
    unit_source *others; /* of a leader */
    size_t other_count;
    bool is_linked;
} source_file;

typedef struct {
    const bundle_plan *plan;
    bundle_runner runner;
    bundle_request *requests; /* by target */
    source_file *sources;
    bundle_job *jobs; /* by source, then by target */
    size_t job_count;
} builder;

pk_status bundle_read_source(const char *path, text *out)
{
    TRY(image_read_file(path, out));
    pk_status status = utf8_normalize(out);
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", path);
}

pk_status bundle_request_make(const bundle_plan *plan, gpu_target target, bundle_request *out)
{
    *out = (bundle_request){plan->common};
    out->request.architecture = target.number;
    if (!target.suffix)
        return PK_OK;
    text option = {0};
    text_format(&option, "-arch=%s", target_spell(target).text);
    out->target_option = option.data;
    TRY(text_status(&option));
    out->options = unit_request_add_option(&out->request, option.data);
    return out->options ? PK_OK : error_no_memory();
}

void bundle_request_free(bundle_request *self)
{
    free((void *)self->options);
    free(self->target_option);
}

pk_status bundle_check_unit(const bundle_plan *plan, const unit_request *request, const unit *code)
{
    if (!plan->needs_cubins || code->architecture == request->architecture)
        return PK_OK;
    if (!code->nvrtc_major)
        return error_set(PK_ERR_UNSUPPORTED, "nvcc knows no architecture sm_%d",
                         request->architecture);
    return error_set(PK_ERR_UNSUPPORTED, "NVRTC %d.%d knows no architecture sm_%d",
                     code->nvrtc_major, code->nvrtc_minor, request->architecture);
}

/* ---- Jobs ---- */

static void jobs_free(const builder *self, bundle_job *jobs)
{
    for (size_t i = 0; jobs && i < self->job_count; i++)
        bundle_job_free(&jobs[i]);
    free(jobs);
}

/* Makes `work` the job at this index, for its source alone. */
static void plan_job(const builder *self, size_t index, bundle_job *work)
{
    size_t source = index / self->plan->targets.count;
    bundle_job_free(work);
    work->request = self->requests[index % self->plan->targets.count].request;
    work->request.source = text_string(&self->sources[source].contents);
    work->request.path = self->plan->paths[source];
    work->is_due = true;
}

static pk_status compile_each(builder *self, bool is_relocatable, bundle_job **out)
{
    bundle_job *jobs = *out = calloc(self->job_count + 1, sizeof *jobs);
    if (!jobs)
        return error_no_memory();
    for (size_t i = 0; i < self->job_count; i++) {
        plan_job(self, i, &jobs[i]);
        jobs[i].request.is_part = true;
        if (is_relocatable &&
            !(jobs[i].options = link_options_replace(&jobs[i].request, LINK_RELOCATABLE_OPTION)))
            return error_no_memory();
    }
    bundle_runner_run(&self->runner, jobs, self->job_count);
    return PK_OK;
}

static pk_status read_inputs(builder *self)
{
    const bundle_plan *plan = self->plan;
    self->job_count = plan->source_count * plan->targets.count;
    self->sources = calloc(plan->source_count + 1, sizeof *self->sources);
    self->requests = calloc(plan->targets.count + 1, sizeof *self->requests);
    if (!self->sources || !self->requests)
        return error_no_memory();
    for (size_t i = 0; i < plan->targets.count; i++)
        TRY(bundle_request_make(plan, plan->targets.items[i], &self->requests[i]));
    for (size_t i = 0; i < plan->source_count; i++) {
        self->sources[i].leader = i;
        TRY(bundle_read_source(plan->paths[i], &self->sources[i].contents));
    }
    return PK_OK;
}

/* ---- Linking ---- */

/* Marks the sources that cannot stand alone. Returns whether any may need another. */
static bool may_need_links(builder *self)
{
    size_t targets = self->plan->targets.count;
    bool may = false;
    for (size_t i = 0; i < self->job_count; i++) {
        const unit *code = &self->jobs[i].result;
        may |= self->sources[i / targets].is_linked |= link_is_pending(code);
        for (size_t other = i % targets; other < i && !may; other += targets)
            may = groups_may_share_variable(code, &self->jobs[other].result);
    }
    return may;
}

static pk_status find_groups(builder *self, const bundle_job *parts)
{
    size_t count = self->plan->source_count, targets = self->plan->targets.count;
    size_t *leaders = calloc(count + 1, sizeof *leaders);
    const unit **units = (const unit **)calloc(count + 1, sizeof(const unit *));
    pk_status status = leaders && units ? PK_OK : error_no_memory();
    for (size_t i = 0; i < count && status == PK_OK; i++)
        leaders[i] = i;
    for (size_t target = 0; target < targets && status == PK_OK; target++) {
        for (size_t i = 0; i < count; i++)
            units[i] = &parts[i * targets + target].result;
        status = groups_join(units, count, leaders);
    }
    for (size_t i = 0; i < count && status == PK_OK; i++)
        self->sources[i].leader = leaders[i];
    free(leaders);
    free((void *)units);
    return status;
}

static pk_status add_to_leader(builder *self, size_t source)
{
    source_file *leader = &self->sources[self->sources[source].leader];
    unit_source *others = reallocarray(leader->others, leader->other_count + 1, sizeof *others);
    if (!others)
        return error_no_memory();
    leader->others = others;
    leader->is_linked = true;
    others[leader->other_count++] =
        (unit_source){text_string(&self->sources[source].contents), self->plan->paths[source]};
    return PK_OK;
}

/* `parts` has the relocatable code of each source, where that compiled. */
static pk_status link_groups(builder *self, const bundle_job *parts)
{
    TRY(find_groups(self, parts));
    for (size_t i = 0; i < self->plan->source_count; i++)
        if (self->sources[i].leader != i)
            TRY(add_to_leader(self, i));
    for (size_t i = 0; i < self->job_count; i++) {
        size_t source = i / self->plan->targets.count;
        const source_file *file = &self->sources[source];
        bundle_job *work = &self->jobs[i];
        if (file->leader != source || !file->is_linked)
            continue;
        plan_job(self, i, work);
        work->request.others = file->others;
        work->request.other_count = file->other_count;
        if (!link_is_wanted(&work->request) &&
            !(work->options = link_options_replace(&work->request, LINK_RELOCATABLE_OPTION)))
            return error_no_memory();
    }
    bundle_runner_run(&self->runner, self->jobs, self->job_count);
    return PK_OK;
}

/* ---- Results ---- */

/* Reports each source's first failure. It stops at one that is no compile error, such as a missing
 * NVRTC, because every source would repeat it. */
static pk_status gather_failures(const builder *self)
{
    text message = {0};
    pk_status status = PK_OK;
    const char *last_path = NULL;
    for (const bundle_job *work = self->jobs; work < self->jobs + self->job_count; work++) {
        if (work->status == PK_OK || work->request.path == last_path)
            continue;
        last_path = work->request.path;
        const gpu_target_list *targets = &self->plan->targets;
        gpu_target target = targets->items[(size_t)(work - self->jobs) % targets->count];
        text_format(&message, "%s%s, for %s: %s", status == PK_OK ? "" : "\n", last_path,
                    target_spell(target).text, text_string(&work->failure));
        status = work->status;
        if (status != PK_ERR_COMPILE)
            break;
    }
    if (status != PK_OK)
        error_format("%s", text_string(&message));
    text_free(&message);
    return status;
}

static bool has_kernel(const unit *code, const char *name)
{
    for (size_t i = 0; i < code->kernel_count; i++)
        if (strcmp(code->kernels[i].name, name) == 0)
            return true;
    return false;
}

/* Returns the source's code for its newest target; NULL if that is its leader's. */
static const unit *code_of(const builder *self, size_t source)
{
    const bundle_job *last = &self->jobs[(source + 1) * self->plan->targets.count - 1];
    return self->sources[source].leader == source ? &last->result : NULL;
}

static void warn_about_kernels(const builder *self, size_t source, bundle_outcome *out)
{
    const char *const *files = self->plan->names;
    const unit *code = code_of(self, source);
    if (!code->kernel_count)
        text_format(&out->warnings,
                    "%s defines no kernel; a template needs an explicit instantiation\n",
                    files[source]);
    out->kernels += code->kernel_count;
    for (size_t i = 0; i < code->kernel_count; i++) {
        const char *name = code->kernels[i].name;
        size_t other = 0;
        while (other < source && !(code_of(self, other) && has_kernel(code_of(self, other), name)))
            other++;
        if (other < source)
            text_format(&out->warnings, "%s and %s both define %s; bind it as \"%s:%s\"\n",
                        files[other], files[source], name, files[source], name);
    }
}

static void warn_about_code(const char *name, gpu_target asked, const unit *code, text *warnings)
{
    gpu_target made = unit_target(code);
    if (made.suffix != asked.suffix)
        text_format(warnings, "%s needs %s, so that code runs on no later GPU\n", name,
                    target_spell(made).text);
    if (!code->cubin && made.number == asked.number)
        text_format(warnings,
                    "%s has only PTX for %s, since a linked cubin needs an nvJitLink as new as the "
                    "compiler, and libcudadevrt.a if a kernel launches kernels\n",
                    name, target_spell(made).text);
}

static void add_group(const builder *self, size_t leader, text *bundle, text *deps,
                      bundle_outcome *out)
{
    const bundle_plan *plan = self->plan;
    text names = {0};
    for (size_t i = leader; i < plan->source_count; i++)
        if (self->sources[i].leader == leader)
            text_push(&names, plan->names[i]);
    bundle_add(bundle, BUNDLE_SOURCE, image_of_text(&names));
    bundle->failed |= names.failed;
    text_free(&names);
    for (size_t i = 0; i < plan->targets.count; i++) {
        const bundle_job *work = &self->jobs[leader * plan->targets.count + i];
        bundle_add(bundle, BUNDLE_CODE, image_of_text(&work->code));
        bundle_add(deps, BUNDLE_CODE, image_of_text(&work->entry));
        out->reused += work->was_reused;
        out->built += !work->was_reused;
        warn_about_code(plan->names[leader], plan->targets.items[i], &work->result, &out->warnings);
    }
    warn_about_kernels(self, leader, out);
}

static pk_status save(const builder *self, const char *deps_path, bundle_outcome *out)
{
    const bundle_plan *plan = self->plan;
    text bundle = {0}, deps = {0};
    bundle_begin(&bundle, BUNDLE_MAGIC);
    bundle_begin(&deps, BUNDLE_DEPS_MAGIC);
    for (size_t i = 0; i < plan->source_count; i++)
        if (self->sources[i].leader == i)
            add_group(self, i, &bundle, &deps, out);
    pk_status status = bundle_end(&bundle);
    if (status == PK_OK)
        status = bundle_end(&deps);
    if (status == PK_OK)
        status = bundle_save(out->path.data, &bundle, deps_path, &deps, plan->embed);
    text_free(&bundle);
    text_free(&deps);
    return status;
}

static void builder_free(builder *self)
{
    jobs_free(self, self->jobs);
    for (size_t i = 0; self->sources && i < self->plan->source_count; i++) {
        text_free(&self->sources[i].contents);
        free(self->sources[i].others);
    }
    for (size_t i = 0; self->requests && i < self->plan->targets.count; i++)
        bundle_request_free(&self->requests[i]);
    free(self->requests);
    free(self->sources);
    bundle_runner_free(&self->runner);
}

static pk_status compile_all(builder *self)
{
    bool links_all = link_is_wanted(&self->plan->common);
    TRY(compile_each(self, links_all, &self->jobs));
    TRY(gather_failures(self));
    for (size_t i = 0; i < self->plan->source_count; i++)
        self->sources[i].is_linked = links_all;
    if (links_all)
        return link_groups(self, self->jobs);
    if (!may_need_links(self))
        return PK_OK;
    bundle_job *parts = NULL;
    pk_status status = compile_each(self, true, &parts);
    if (status == PK_OK)
        status = link_groups(self, parts);
    jobs_free(self, parts);
    return status;
}

static pk_status build(builder *self, const char *deps_path, bundle_outcome *out)
{
    TRY(bundle_check_outputs(out->path.data, deps_path, self->plan->embed));
    TRY(read_inputs(self));
    bundle_runner_read_last_build(&self->runner, out->path.data, deps_path);
    TRY(compile_all(self));
    TRY(gather_failures(self));
    return save(self, deps_path, out);
}

pk_status bundle_build(const options *settings, const bundle_plan *plan, bundle_outcome *out)
{
    *out = (bundle_outcome){0};
    TRY(bundle_resolve_path(plan->output, &out->path));
    text deps_path = {0};
    text_format(&deps_path, "%s.deps", out->path.data);
    builder self = {plan, {settings, plan}};
    pk_status status = text_status(&deps_path);
    if (status == PK_OK)
        status = build(&self, deps_path.data, out);
    builder_free(&self);
    text_free(&deps_path);
    return status;
}
