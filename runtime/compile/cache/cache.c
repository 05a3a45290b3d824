/* cache.c: reads a unit from the disk cache, or compiles and stores it.
 *
 * Invariant: an entry's key is the fingerprint of the tools that really compiled it, and no header
 * changed during that compile. An entry is used only if it is intact and its headers are
 * unchanged. */
#include "compile/cache/cache.h"

#include "compile/cache/fingerprint.h"
#include "compile/link/link.h"
#include "compile/nvrtc/nvrtc.h"
#include "compile/stored_number.h"
#include "core/os/cache_folder.h"
#include "core/value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CACHE_MAGIC "pkcache"

/* An entry's body is the size of the dependencies in this many bytes, the dependencies, and the
 * unit. */
enum { SIZE_BYTES = 8 };

typedef struct {
    const options *settings;
    const unit_request *request;
    cache_folder folder;
    fingerprint key;
    unit *result;
    dependency_list *dependencies;
    bool compiled;
} job;

bool cache_entry_read(const char *body, size_t size, dependency_list *dependencies, unit *code)
{
    *dependencies = (dependency_list){0};
    *code = (unit){0};
    if (size < SIZE_BYTES || number_load(body, SIZE_BYTES) > size - SIZE_BYTES)
        return false;
    size_t unit_start = SIZE_BYTES + number_load(body, SIZE_BYTES);
    if (dependencies_read(body + SIZE_BYTES, unit_start - SIZE_BYTES, dependencies) == PK_OK &&
        unit_read(body + unit_start, size - unit_start, code) == PK_OK)
        return true;
    dependencies_free(dependencies);
    return false;
}

static bool fetch(job *self)
{
    size_t size = 0;
    char *bytes = cache_folder_read(&self->folder, CACHE_MAGIC, self->key, &size);
    bool is_found = bytes && cache_entry_read(bytes, size, self->dependencies, self->result);
    free(bytes);
    if (is_found && dependencies_are_current(self->dependencies))
        return true;
    dependencies_free(self->dependencies);
    unit_free(self->result);
    return false;
}

static void store(const job *self)
{
    text body = {0};
    number_append(&body, 0, SIZE_BYTES);
    if (!self->dependencies->is_unreliable &&
        dependencies_write(self->dependencies, &body) == PK_OK) {
        number_patch(&body, 0, body.length - SIZE_BYTES, SIZE_BYTES);
        if (unit_write(self->result, &body) == PK_OK)
            cache_folder_write(&self->folder, CACHE_MAGIC, self->key, &body);
    }
    text_free(&body);
}

/* ---- Compiling ---- */

static pk_status compile_one(job *self)
{
    TRY(dependencies_record(self->request, self->dependencies));
    text files_read = {0};
    unit_request request = *self->request;
    request.dependencies = self->dependencies;
    request.files_read = &files_read;
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    pk_status status = unit_compile(&request, self->result);
    if (status == PK_OK && files_read.length &&
        (status = dependencies_add_nvcc(self->dependencies, &files_read, start)) != PK_OK)
        unit_free(self->result);
    text_free(&files_read);
    TRY(status);
    return link_finish(self->request, self->result);
}

static pk_status compile(job *self)
{
    const toolkit *kit;
    TRY(nvrtc_toolkit(true, &kit));
    TRY(link_is_wanted(self->request)
            ? link_compile(self->settings, self->request, self->result, self->dependencies)
            : compile_one(self));
    dependencies_confirm(self->dependencies);
    self->compiled = !self->request->compiled;
    return PK_OK;
}

static pk_status fetch_or_compile(job *self)
{
    if (fetch(self))
        return PK_OK;
    /* The key assumed the first NVRTC that the search found. That one may fail to load, so compute
     * the key again. */
    const toolkit *kit;
    fingerprint assumed = self->key;
    TRY(nvrtc_toolkit(true, &kit));
    TRY(fingerprint_request(self->request, &self->key));
    if (!fingerprint_equals(assumed, self->key) && fetch(self))
        return PK_OK;
    TRY(compile(self));
    store(self);
    return PK_OK;
}

static pk_status fetch_or_compile_once(job *self)
{
    if (fetch(self))
        return PK_OK;
    fingerprint claimed = self->key;
    int claim = cache_folder_claim(&self->folder, claimed);
    pk_status status = fetch_or_compile(self);
    cache_folder_release(&self->folder, claimed, claim);
    return status;
}

static pk_status open_folder(const options *settings, bool creates, cache_folder *out)
{
    if (*settings->cache_dir)
        return cache_folder_open(settings->cache_dir, settings->cache_limit, creates, out);
    return error_set(PK_ERR_IO, "there is no folder: set HOME, XDG_CACHE_HOME or cache_dir");
}

static bool can_use_cache(const options *settings, job *self)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (settings->cache == CACHE_OFF)
        return false;
    pk_status status = open_folder(settings, true, &self->folder);
    if (status == PK_ERR_STATE && !atomic_flag_test_and_set(&warned))
        error_warn("compiled kernels are not kept: %s", pk_last_error());
    return status == PK_OK && fingerprint_request(self->request, &self->key) == PK_OK;
}

pk_status cache_compile_tracked(const options *settings, const unit_request *request, unit *out,
                                bool *compiled, dependency_list *dependencies)
{
    *out = (unit){0};
    *dependencies = (dependency_list){0};
    job self = {settings, request, {.descriptor = -1}, .result = out, .dependencies = dependencies};
    pk_status status =
        can_use_cache(settings, &self) ? fetch_or_compile_once(&self) : compile(&self);
    cache_folder_close(&self.folder);
    if (status != PK_OK)
        dependencies_free(dependencies);
    *compiled = self.compiled;
    return status;
}

pk_status cache_compile(const options *settings, const unit_request *request, unit *out,
                        bool *compiled)
{
    dependency_list dependencies;
    pk_status status = cache_compile_tracked(settings, request, out, compiled, &dependencies);
    dependencies_free(&dependencies);
    return status;
}

/* ---- Showing and clearing ---- */

/* The folder is created on first use. Until then, check its nearest existing ancestor. */
static pk_status check_writable(const char *folder)
{
    char path[PATH_MAX];
    memcpy(path, folder, strlen(folder) + 1);
    while (eaccess(*path ? path : "/", W_OK | X_OK) != 0) {
        char *slash = strrchr(path, '/');
        if (errno != ENOENT || !slash)
            return error_set(PK_ERR_IO, "cannot write to %s: %s", folder, strerror(errno));
        *slash = '\0';
    }
    return PK_OK;
}

static pk_status measure_or_clear(const options *settings, bool clears, cache_usage *out)
{
    cache_folder folder = {.descriptor = -1};
    pk_status status = open_folder(settings, false, &folder);
    if (status == PK_OK)
        status = clears ? cache_folder_clear(&folder, out) : cache_folder_measure(&folder, out);
    cache_folder_close(&folder);
    return status == PK_ERR_NAME ? PK_OK : status;
}

pk_status cache_report(const options *settings, bool clears, pk_value *out)
{
    cache_usage usage = {0};
    pk_status health = measure_or_clear(settings, clears, &usage);
    if (health != PK_OK && clears)
        return error_prefix(PK_ERR_IO, "cannot clear the cache: ");
    if (settings->cache == CACHE_OFF)
        health = error_set(PK_ERR_STATE, "the option cache is off");
    else if (health == PK_OK)
        health = check_writable(settings->cache_dir);

    record_builder report = {0};
    record_add_string(&report, "folder", *settings->cache_dir ? settings->cache_dir : NULL);
    record_add_string(&report, "problem", health == PK_OK ? NULL : pk_last_error());
    record_add(&report, "entries", pk_int((int64_t)usage.entries));
    record_add(&report, "bytes", pk_int((int64_t)usage.bytes));
    record_add(&report, "limit", pk_int((int64_t)settings->cache_limit));
    return record_finish(&report, out);
}
