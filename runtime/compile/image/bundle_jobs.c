/* bundle_jobs.c: runs jobs on several threads, and reuses the code of the last build.
 *
 * Paths of this machine go only into the build record. That record refers to code by its hash, so a
 * stale record can cause a needless compile, but never wrong code. */
#include "compile/image/bundle_jobs.h"

#include "compile/cache/cache.h"
#include "compile/cache/fingerprint.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Without a seed, NVRTC puts the process's id into the names of private symbols. */
#define SEED_OPTION "-frandom-seed"

/* The start of an entry in the build record. Its dependencies follow. */
typedef struct {
    fingerprint request, code;
} entry_head;

typedef struct old_code {
    fingerprint hash;
    image_bytes body;
} old_code;

/* ---- The last build ---- */

void bundle_runner_read_last_build(bundle_runner *self, const char *path, const char *deps_path)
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

static const image_bytes *find_old_code(const bundle_runner *self, fingerprint hash)
{
    for (size_t i = 0; i < self->old_code_count; i++)
        if (fingerprint_equals(self->old_codes[i].hash, hash))
            return &self->old_codes[i].body;
    return NULL;
}

static bool reuse(const bundle_runner *self, bundle_job *work, unit *out)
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

static pk_status serialize(bundle_job *work, const unit *code, const dependency_list *dependencies)
{
    TRY(bundle_write_code(code, &work->code));
    entry_head made = {.code = fingerprint_bytes(work->code.data, work->code.length)};
    TRY(fingerprint_request(&work->request, &made.request));
    text_append(&work->entry, (const char *)&made, sizeof made);
    return dependencies_write(dependencies, &work->entry);
}

static pk_status compile(const bundle_runner *self, bundle_job *work, unit *out)
{
    dependency_list dependencies = {0};
    bool compiled;
    /* The seed goes first, so that a link finds its parts in the cache under the same options. */
    unit_request seeded = work->request;
    const char **list = (const char **)calloc(++seeded.option_count, sizeof *list);
    if (!list)
        return error_no_memory();
    list[0] = SEED_OPTION "=1";
    for (size_t i = 1; i < seeded.option_count; i++)
        list[i] = work->request.options[i - 1];
    seeded.options = list;
    pk_status status =
        cache_compile_tracked(self->settings, &seeded, out, &compiled, &dependencies);
    free((void *)list);
    /* Try again without the seed: an older NVRTC lacks the option, and the user may have given it
     * already. */
    if (status == PK_ERR_COMPILE && strstr(pk_last_error(), SEED_OPTION))
        status =
            cache_compile_tracked(self->settings, &work->request, out, &compiled, &dependencies);
    if (status == PK_OK)
        status = serialize(work, out, &dependencies);
    dependencies_free(&dependencies);
    return status;
}

static pk_status run_job(const bundle_runner *self, bundle_job *work)
{
    work->was_reused = reuse(self, work, &work->result);
    if (!work->was_reused)
        TRY(compile(self, work, &work->result));
    TRY(bundle_check_unit(self->plan, &work->request, &work->result));
    return work->code.failed || work->entry.failed ? error_no_memory() : PK_OK;
}

static void *run_worker(void *argument)
{
    bundle_runner *self = argument;
    for (size_t i; (i = atomic_fetch_add(&self->next_job, 1)) < self->job_count;) {
        bundle_job *work = &self->jobs[i];
        if (work->is_due && (work->status = run_job(self, work)) != PK_OK)
            text_add(&work->failure, pk_last_error());
        work->is_due = false;
    }
    return NULL;
}

/* The calling thread runs jobs too, so the build still finishes if no other thread can start. */
void bundle_runner_run(bundle_runner *self, bundle_job *jobs, size_t count)
{
    self->jobs = jobs;
    self->job_count = count;
    self->next_job = 0;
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

void bundle_job_free(bundle_job *work)
{
    free((void *)work->options);
    unit_free(&work->result);
    text_free(&work->code);
    text_free(&work->entry);
    text_free(&work->failure);
    *work = (bundle_job){0};
}

void bundle_runner_free(bundle_runner *self)
{
    free(self->old_codes);
    text_free(&self->old_bundle);
    text_free(&self->old_deps);
}
