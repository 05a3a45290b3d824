/* jitlink.c: loads nvJitLink, one copy for each major version of CUDA, and runs it.
 *
 * The version must be the compiler's: an older one cannot read its code, and a newer one's cubins
 * need a newer driver. A library that was found is never unloaded. */
#include "compile/link/jitlink.h"

#include "compile/nvrtc/toolkit.h"
#include "core/os/imports.h"
#include "core/os/process_lock.h"
#include "core/os/thread.h"

#include <argz.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_MAJOR = 12, MAJOR_COUNT = 2 };

typedef struct {
#define X(field, name, params) unsigned(*field) params;
    JITLINK_SYMBOLS(X)
#undef X
    bool is_loaded;
} jitlink_api;

/* Held during a link too, so that a child that was forked in the middle of one fails cleanly. */
static process_lock lock = PROCESS_LOCK("linking");

static bool is_exiting;

/* ---- Loading ---- */

/* Keeps nvJitLink's static destructors from running during another thread's link. */
static void end_links(void)
{
    if (process_lock_take(&lock) != PK_OK)
        return;
    is_exiting = true;
    process_lock_drop(&lock);
}

/* The destructors that a link registers would run before end_links(). */
static int drop_destructor(void (*destructor)(void *), void *object, void *library)
{
    (void)destructor, (void)object, (void)library;
    return 0;
}

static pk_status refuse(int major, const char *why)
{
    return error_set(PK_ERR_DRIVER, "%s: pip install %s", why,
                     major == 12 ? "--upgrade nvidia-nvjitlink-cu12"
                                 : "--upgrade 'nvidia-nvjitlink==13.*'");
}

static bool resolve(void *library, int major, const char *name, void *field)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "__nvJitLink%s_%d_0", name, major);
    void *address = dlsym(library, symbol); /* ISO C cannot cast this to a function pointer. */
    memcpy(field, (void *)&address, sizeof address);
    return address != NULL;
}

static pk_status load(int major, const jitlink_api **out)
{
    static jitlink_api loaded[MAJOR_COUNT];
    if (major < FIRST_MAJOR || major >= FIRST_MAJOR + MAJOR_COUNT)
        return error_set(PK_ERR_DRIVER, "polykern knows no nvJitLink for CUDA %d", major);
    jitlink_api *api = &loaded[major - FIRST_MAJOR];
    *out = api;
    if (api->is_loaded)
        return PK_OK;
    const char *soname = major == 12 ? "libnvJitLink.so.12" : "libnvJitLink.so.13";
    toolkit_search search = {0};
    toolkit_add_usual_roots(&search);
    text tried = {0};
    void *library = toolkit_open(
        &search, (toolkit_version[TOOLKIT_VERSIONS]){{major, soname}, {major, soname}}, &tried);
    text_free(&tried);
    text_free(&search.roots);
    api->is_loaded = library != NULL;
#define X(field, name, params)                                                                     \
    api->is_loaded = api->is_loaded && resolve(library, major, #name, (void *)&api->field);
    JITLINK_SYMBOLS(X)
#undef X
    if (!api->is_loaded)
        return refuse(major, "cannot find nvJitLink");
    imports_redirect(library, "__cxa_atexit", (any_function)drop_destructor);
    atexit(end_links);
    return PK_OK;
}

/* ---- Linking ---- */

typedef struct {
    const jitlink_api *api;
    const jitlink_job *job;
    text *out, *report;
    jitlink_handle handle;
    pk_status status;
    text failure;
} attempt;

/* A hit in the driver's cache would skip the assembler's report, and nvJitLink would start the
 * driver to look. An old version has neither that cache nor the option. It also crashes if a handle
 * that it failed to create is destroyed. */
static pk_status create(attempt *self)
{
    const text *words = self->job->options;
    uint32_t count = (uint32_t)argz_count(words->data, words->length);
    const char **options = (const char **)calloc(count + 2, sizeof *options);
    if (!options)
        return error_no_memory();
    argz_extract(words->data, words->length, (char **)options);
    options[count] = "-no-cache";
    unsigned result = self->api->create(&self->handle, count + 1, options);
    if (result == JITLINK_UNKNOWN_OPTION)
        result = self->api->create(&self->handle, count, options);
    free((void *)options);
    return result == JITLINK_OK ? PK_OK : refuse(self->job->cuda_major, "nvJitLink is too old");
}

/* Makes `out`, which is empty, as long as get_size() says. Returns whether there is room to fill.
 */
static bool make_room(const attempt *self, unsigned (*get_size)(jitlink_handle, size_t *),
                      text *out)
{
    size_t size = 0;
    if (get_size(self->handle, &size) != JITLINK_OK || !size)
        return false;
    char *zeros = calloc(size + 1, 1);
    *out = zeros ? (text){zeros, size, size + 1} : (text){.failed = true};
    return zeros != NULL;
}

static pk_status report_failure(const attempt *self)
{
    text log = {0};
    if (make_room(self, self->api->errors_size, &log))
        self->api->errors(self->handle, log.data);
    const char *words = text_string(&log);
    int length = (int)strlen(words);
    while (length && words[length - 1] == '\n')
        length--;
    pk_status status = strstr(words, "Unsupported .version") || strstr(words, "newer than")
                           ? refuse(self->job->cuda_major, "nvJitLink is older than the compiler")
                           : error_set(PK_ERR_COMPILE, "cannot link:\n%.*s", length, words);
    text_free(&log);
    return status;
}

static pk_status complete(const attempt *self)
{
    const jitlink_api *api = self->api;
    const jitlink_job *job = self->job;
    for (const jitlink_input *in = job->inputs; in < job->inputs + job->input_count; in++)
        if (api->add(self->handle, in->kind, in->bytes.data, in->bytes.size, "module") !=
            JITLINK_OK)
            return report_failure(self);
    text *out = self->out;
    if (api->complete(self->handle) != JITLINK_OK ||
        !make_room(self, job->wants_ptx ? api->ptx_size : api->cubin_size, out) ||
        (job->wants_ptx ? api->ptx(self->handle, out->data)
                        : api->cubin(self->handle, out->data)) != JITLINK_OK)
        return out->failed ? error_no_memory() : report_failure(self);
    if (make_room(self, api->report_size, self->report))
        api->report(self->handle, self->report->data);
    return PK_OK;
}

/* A handle's whole life must be on one thread: nvJitLink keeps some of its state there. */
static void *run(void *data)
{
    attempt *self = data;
    if ((self->status = create(self)) == PK_OK) {
        self->status = complete(self);
        self->api->destroy(&self->handle);
    }
    if (self->status != PK_OK)
        text_add(&self->failure, pk_last_error());
    return NULL;
}

/* The host's thread may have too small a stack for a compiler. */
static pk_status run_on_deep_stack(attempt *self)
{
    pthread_t thread;
    if (thread_start_deep(&thread, run, self) == 0)
        pthread_join(thread, NULL);
    else
        run(self);
    if (self->status != PK_OK)
        error_format("%s", text_string(&self->failure));
    text_free(&self->failure);
    return self->status;
}

pk_status jitlink_run(const jitlink_job *job, text *out, text *report)
{
    TRY(text_status(job->options));
    TRY(process_lock_take(&lock));
    attempt self = {NULL, job, out, report};
    pk_status status =
        is_exiting ? error_set(PK_ERR_STATE, "nothing can be linked: the process is exiting")
                   : load(job->cuda_major, &self.api);
    if (status == PK_OK)
        status = run_on_deep_stack(&self);
    process_lock_drop(&lock);
    return status;
}
