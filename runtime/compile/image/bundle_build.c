/* bundle_build.c: compiles each source for each architecture, as jobs on several threads.
 *
 * Invariant: a bundle's bytes do not depend on the order in which jobs end, or on which were
 * reused. Paths of this machine go only into the build record. That record refers to code by its
 * hash, so a stale record can cause a needless compile, but never wrong code. */
#include "compile/image/bundle_build.h"

#include "compile/cache/cache.h"
#include "compile/cache/fingerprint.h"
#include "compile/image/bundle.h"
#include "core/value.h"
#include "parser/utf8.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Without a seed, NVRTC puts the process's id into the names of private symbols. */
#define SEED_OPTION "-frandom-seed"

/* The start of an entry in the build record. Its dependencies follow. */
typedef struct {
    fingerprint request, code;
} entry_head;

typedef struct {
    unit_request request;
    text code, entry; /* the bodies of its records, in the bundle and in the build record */
    text kernels;     /* their names, each ending in a NUL */
    bool was_reused;
    pk_status status;
    text failure;
} job;

typedef struct {
    fingerprint hash;
    image_bytes body;
} old_code;

typedef struct {
    const options *settings;
    const bundle_plan *plan;
    const char **options; /* the seed, then the plan's */
    text *sources;
    job *jobs; /* by source, then by architecture */
    size_t job_count;
    atomic_size_t next_job;

    text old_bundle, old_deps;
    image_bytes old_entries;
    old_code *old_codes;
    size_t old_code_count;
} builder;

pk_status bundle_read_source(const char *path, text *out)
{
    TRY(image_read_file(path, out));
    pk_status status = utf8_normalize(out);
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", path);
}

pk_status bundle_check_unit(const bundle_plan *plan, const unit_request *request, const unit *code)
{
    if (plan->needs_cubins && !code->cubin)
        return error_set(PK_ERR_UNSUPPORTED, "NVRTC %d.%d knows no architecture sm_%d",
                         code->nvrtc_major, code->nvrtc_minor, request->architecture);
    return PK_OK;
}

/* ---- The last build ---- */

/* Whatever is missing or damaged is built again. */
static void read_last_build(builder *self, const char *path, const char *deps_path)
{
    image_bytes codes;
    if (image_read_file(path, &self->old_bundle) != PK_OK ||
        image_read_file(deps_path, &self->old_deps) != PK_OK ||
        bundle_open(image_of_text(&self->old_bundle), BUNDLE_MAGIC, &codes) != PK_OK ||
        bundle_open(image_of_text(&self->old_deps), BUNDLE_DEPS_MAGIC, &self->old_entries) != PK_OK)
        return;
    size_t count = 0;
    bundle_record record;
    for (image_bytes rest = codes; bundle_next(&rest, &record);)
        count++;
    self->old_codes = calloc(count + 1, sizeof *self->old_codes);
    while (self->old_codes && bundle_next(&codes, &record))
        if (record.kind == BUNDLE_CODE && record.body.size >= BUNDLE_CODE_UNIT)
            self->old_codes[self->old_code_count++] =
                (old_code){fingerprint_bytes(record.body.data, record.body.size), record.body};
}

static bool is_current(image_bytes entry)
{
    dependency_list list = {0};
    bool current = dependencies_read(entry.data + sizeof(entry_head),
                                     entry.size - sizeof(entry_head), &list) == PK_OK &&
                   dependencies_are_current(&list);
    dependencies_free(&list);
    return current;
}

static const image_bytes *find_old_code(const builder *self, fingerprint hash)
{
    for (size_t i = 0; i < self->old_code_count; i++)
        if (fingerprint_equals(self->old_codes[i].hash, hash))
            return &self->old_codes[i].body;
    return NULL;
}

static bool reuse(const builder *self, job *work, unit *out)
{
    fingerprint wanted;
    if (!self->old_code_count || fingerprint_request(&work->request, &wanted) != PK_OK)
        return false;
    bundle_record entry;
    for (image_bytes rest = self->old_entries; bundle_next(&rest, &entry);) {
        entry_head found;
        if (entry.body.size < sizeof found)
            continue;
        memcpy(&found, entry.body.data, sizeof found);
        const image_bytes *code =
            fingerprint_equals(found.request, wanted) ? find_old_code(self, found.code) : NULL;
        if (code && is_current(entry.body) &&
            unit_read(code->data + BUNDLE_CODE_UNIT, code->size - BUNDLE_CODE_UNIT, out) == PK_OK) {
            text_append(&work->code, (const char *)code->data, code->size);
            text_append(&work->entry, (const char *)entry.body.data, entry.body.size);
            return true;
        }
    }
    return false;
}

/* ---- Jobs ---- */

static pk_status serialize(job *work, const unit *code, const dependency_list *dependencies)
{
    TRY(bundle_write_code(code, &work->code));
    entry_head made = {.code = fingerprint_bytes(work->code.data, work->code.length)};
    TRY(fingerprint_request(&work->request, &made.request));
    text_append(&work->entry, (const char *)&made, sizeof made);
    return dependencies_write(dependencies, &work->entry);
}

static pk_status compile(const builder *self, job *work, unit *out)
{
    dependency_list dependencies = {0};
    bool compiled;
    pk_status status =
        cache_compile_tracked(self->settings, &work->request, out, &compiled, &dependencies);
    /* Try again without the seed: an older NVRTC lacks the option, and the user may have given it
     * already. */
    if (status == PK_ERR_COMPILE && strstr(pk_last_error(), SEED_OPTION)) {
        unit_request unseeded = work->request;
        unseeded.options++;
        unseeded.option_count--;
        dependencies_free(&dependencies);
        status = cache_compile_tracked(self->settings, &unseeded, out, &compiled, &dependencies);
    }
    if (status == PK_OK)
        status = serialize(work, out, &dependencies);
    dependencies_free(&dependencies);
    return status;
}

static pk_status run_job(const builder *self, job *work)
{
    unit code = {0};
    work->was_reused = reuse(self, work, &code);
    pk_status status = work->was_reused ? PK_OK : compile(self, work, &code);
    if (status == PK_OK)
        status = bundle_check_unit(self->plan, &work->request, &code);
    for (size_t i = 0; i < code.kernel_count; i++)
        text_push(&work->kernels, code.kernels[i].name);
    unit_free(&code);
    if (status == PK_OK && (work->code.failed || work->entry.failed || work->kernels.failed))
        return error_no_memory();
    return status;
}

static void *run_worker(void *argument)
{
    builder *self = argument;
    for (size_t i; (i = atomic_fetch_add(&self->next_job, 1)) < self->job_count;) {
        job *work = &self->jobs[i];
        if ((work->status = run_job(self, work)) != PK_OK)
            text_add(&work->failure, pk_last_error());
    }
    return NULL;
}

/* The calling thread runs jobs too, so the build still finishes if no other thread can start. */
static void run_jobs(builder *self)
{
    size_t wanted = self->plan->thread_count, started = 0;
    wanted = wanted < self->job_count ? wanted : self->job_count;
    pthread_t *threads = calloc(wanted + 1, sizeof *threads);
    while (threads && started + 1 < wanted &&
           pthread_create(&threads[started], NULL, run_worker, self) == 0)
        started++;
    run_worker(self);
    while (started)
        pthread_join(threads[--started], NULL);
    free(threads);
}

static pk_status plan_jobs(builder *self)
{
    const bundle_plan *plan = self->plan;
    self->sources = calloc(plan->source_count + 1, sizeof *self->sources);
    self->jobs = calloc(plan->source_count * plan->architecture_count + 1, sizeof *self->jobs);
    self->options = (const char **)calloc(plan->common.option_count + 1, sizeof *self->options);
    if (!self->sources || !self->jobs || !self->options)
        return error_no_memory();
    self->options[0] = SEED_OPTION "=1";
    for (size_t i = 0; i < plan->common.option_count; i++)
        self->options[i + 1] = plan->common.options[i];
    for (size_t i = 0; i < plan->source_count; i++) {
        TRY(bundle_read_source(plan->paths[i], &self->sources[i]));
        for (size_t j = 0; j < plan->architecture_count; j++) {
            unit_request *request = &self->jobs[self->job_count++].request;
            *request = plan->common;
            request->options = self->options;
            request->option_count++;
            request->source = text_string(&self->sources[i]);
            request->path = plan->paths[i];
            request->architecture = plan->architectures[j];
        }
    }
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
    for (const job *work = self->jobs; work < self->jobs + self->job_count; work++) {
        if (work->status == PK_OK || work->request.path == last_path)
            continue;
        last_path = work->request.path;
        text_format(&message, "%s%s, for sm_%d: %s", status == PK_OK ? "" : "\n", last_path,
                    work->request.architecture, text_string(&work->failure));
        status = work->status;
        if (status != PK_ERR_COMPILE)
            break;
    }
    if (status != PK_OK)
        error_format("%s", text_string(&message));
    text_free(&message);
    return status;
}

static bool has_name(const text *names, const char *wanted)
{
    const char *name = text_next(names, NULL);
    while (name && strcmp(name, wanted) != 0)
        name = text_next(names, name);
    return name != NULL;
}

/* Returns the kernels that the source has on its newest architecture. */
static const text *kernels_of(const builder *self, size_t source)
{
    return &self->jobs[(source + 1) * self->plan->architecture_count - 1].kernels;
}

static void warn_about_source(const builder *self, size_t source, bundle_outcome *out)
{
    const char *const *files = self->plan->names;
    const text *names = kernels_of(self, source);
    if (!names->length)
        text_format(&out->warnings,
                    "%s defines no kernel; a template needs an explicit instantiation\n",
                    files[source]);
    for (const char *name = NULL; (name = text_next(names, name)); out->kernels++) {
        size_t other = 0;
        while (other < source && !has_name(kernels_of(self, other), name))
            other++;
        if (other < source)
            text_format(&out->warnings, "%s and %s both define %s; bind it as \"%s:%s\"\n",
                        files[other], files[source], name, files[source], name);
    }
}

static pk_status save(const builder *self, const char *deps_path, bundle_outcome *out)
{
    const bundle_plan *plan = self->plan;
    text bundle = {0}, deps = {0};
    bundle_begin(&bundle, BUNDLE_MAGIC);
    bundle_begin(&deps, BUNDLE_DEPS_MAGIC);
    const job *work = self->jobs;
    for (size_t i = 0; i < plan->source_count; i++) {
        const char *name = plan->names[i];
        bundle_add(&bundle, BUNDLE_SOURCE,
                   (image_bytes){(const unsigned char *)name, strlen(name) + 1});
        for (size_t j = 0; j < plan->architecture_count; j++, work++) {
            bundle_add(&bundle, BUNDLE_CODE, image_of_text(&work->code));
            bundle_add(&deps, BUNDLE_CODE, image_of_text(&work->entry));
            out->reused += work->was_reused;
            out->built += !work->was_reused;
        }
        warn_about_source(self, i, out);
    }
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
    for (job *work = self->jobs; work && work < self->jobs + self->job_count; work++) {
        text_free(&work->code);
        text_free(&work->entry);
        text_free(&work->kernels);
        text_free(&work->failure);
    }
    for (size_t i = 0; self->sources && i < self->plan->source_count; i++)
        text_free(&self->sources[i]);
    free((void *)self->options);
    free(self->sources);
    free(self->jobs);
    free(self->old_codes);
    text_free(&self->old_bundle);
    text_free(&self->old_deps);
}

static pk_status build(builder *self, const char *deps_path, bundle_outcome *out)
{
    TRY(bundle_check_outputs(out->path.data, deps_path, self->plan->embed));
    TRY(plan_jobs(self));
    read_last_build(self, out->path.data, deps_path);
    run_jobs(self);
    TRY(gather_failures(self));
    return save(self, deps_path, out);
}

pk_status bundle_build(const options *settings, const bundle_plan *plan, bundle_outcome *out)
{
    *out = (bundle_outcome){0};
    TRY(bundle_resolve_path(plan->output, &out->path));
    text deps_path = {0};
    text_format(&deps_path, "%s.deps", out->path.data);
    builder self = {.settings = settings, .plan = plan};
    pk_status status = text_status(&deps_path);
    if (status == PK_OK)
        status = build(&self, deps_path.data, out);
    builder_free(&self);
    text_free(&deps_path);
    return status;
}
