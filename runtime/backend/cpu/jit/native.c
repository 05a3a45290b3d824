/* native.c: decides when to build a kernel with the system compiler, and caches and loads it.
 *
 * Invariant: a library is loaded from memory, and only if the compiler has just made it or its
 * checksum matches. After any failure in the background, libtcc's code keeps running. */
#include "backend/cpu/jit/native.h"

#include "backend/cpu/codegen/translate.h"
#include "backend/cpu/jit/prelude.h"
#include "core/os/cache_folder.h"
#include "core/os/clock.h"
#include "core/os/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The run time after which a kernel is worth a cache lookup, which takes some milliseconds, and
 * after which it is worth a compile, which takes a few seconds. */
#define LOOKUP_AFTER (10 * MILLISECONDS)
#define COMPILE_AFTER (300 * MILLISECONDS)
#define NEVER UINT64_MAX
/* With more bytes of C than this, a compile takes minutes. */
enum { MAX_AUTOMATIC_SOURCE = 128 << 10 };

#define CACHE_MAGIC "pkcpuso"

/* ---- Loading ---- */

/* dlopen() returns an already loaded library if it has seen the path, and descriptor numbers are
 * reused. So each load spells the path differently, with a counter encoded as "./" and "/". */
static void *open_descriptor(int file)
{
    static _Atomic u64 loads;
    text path = {0};
    text_add(&path, "/proc/self/fd/");
    for (u64 rest = ++loads; rest; rest >>= 1)
        text_add(&path, rest & 1 ? "./" : "/");
    text_format(&path, "%d", file);
    void *library = path.failed ? NULL : dlopen(path.data, RTLD_NOW | RTLD_LOCAL);
    text_free(&path);
    return library;
}

static pk_status load(native_code *code, const char *bytes, size_t size)
{
    int file = memfd_create("polykern-kernel", MFD_CLOEXEC);
    bool is_written = file >= 0 && write(file, bytes, size) == (ssize_t)size;
    int error = errno;
    void *library = is_written ? open_descriptor(file) : NULL;
    if (file >= 0)
        close(file);
    void *found[] = {library ? dlsym(library, PRELUDE_BINDER) : NULL,
                     library ? dlsym(library, TRANSLATED_ENTRY) : NULL};
    if (!found[0] || !found[1]) {
        const char *why = is_written ? dlerror() : strerror(error);
        error_format("the system compiler's output does not load: %s",
                     why ? why : "it is not ours");
        if (library)
            dlclose(library);
        return PK_ERR_COMPILE;
    }
    prelude_binder bind;
    cpu_entry entry;
    memcpy(&bind, &found[0], sizeof bind);
    memcpy(&entry, &found[1], sizeof entry);
    bind(prelude_helpers());
    code->library = library;
    code->entry = entry;
    return PK_OK;
}

/* ---- Building ---- */

static pk_status open_compiler(native_builder *b, const atomic_bool *cancelled)
{
    pthread_mutex_lock(&b->compiler_lock);
    pk_status status = PK_OK;
    if (!b->has_compiler) {
        text_free(&b->compiler.identity);
        status = compiler_open(b->options->cc, cancelled, &b->compiler);
        b->has_compiler = status == PK_OK;
    }
    pthread_mutex_unlock(&b->compiler_lock);
    return status;
}

/* Loads the library from the cache, or else compiles it if `may_compile`. A cache miss without
 * `may_compile` succeeds, and loads nothing. */
static pk_status load_or_compile(native_code *code, const text *source, bool may_compile)
{
    const native_builder *b = code->builder;
    fingerprint parts[] = {
        fingerprint_bytes(source->data, source->length),
        fingerprint_bytes(b->compiler.identity.data, b->compiler.identity.length)};
    fingerprint key = fingerprint_bytes(parts, sizeof parts);
    cache_folder folder = {.descriptor = -1};
    bool caches =
        b->options->cache == CACHE_ON && *b->options->cache_dir &&
        cache_folder_open(b->options->cache_dir, b->options->cache_limit, true, &folder) == PK_OK;
    size_t size = 0;
    char *cached = caches ? cache_folder_read(&folder, CACHE_MAGIC, key, &size) : NULL;
    bool is_loaded = cached && load(code, cached, size) == PK_OK;
    free(cached);
    text library = {0};
    pk_status status = PK_OK;
    if (!is_loaded && may_compile) {
        status = compiler_build(&b->compiler, source, &code->is_cancelled, &library);
        if (status == PK_OK)
            status = load(code, library.data, library.length);
        if (status == PK_OK && caches)
            cache_folder_write(&folder, CACHE_MAGIC, key, &library);
    }
    text_free(&library);
    cache_folder_close(&folder);
    return status;
}

static pk_status build(native_code *code, bool may_compile)
{
    TRY(open_compiler(code->builder, &code->is_cancelled));
    text source = {0};
    prelude_for_system_compiler(text_string(&code->source), &source);
    pk_status status =
        source.failed ? error_no_memory() : load_or_compile(code, &source, may_compile);
    text_free(&source);
    return status;
}

pk_status native_compile(native_code *code)
{
    pk_status status = build(code, true);
    return status == PK_OK ? PK_OK : error_prefix(status, "cpu_compiler=system, but ");
}

/* ---- In the background ---- */

/* Looks in the cache, or compiles if the kernel has run long enough. Returns false if the compiler
 * is unusable. It warns unless the machine simply has no compiler. */
static bool try_upgrade(native_code *code)
{
    const native_builder *b = code->builder;
    pk_status status = build(code, code->spent >= COMPILE_AFTER);
    if (status == PK_OK && !code->library)
        code->upgrade_at = COMPILE_AFTER;
    if (status == PK_OK || code->is_cancelled)
        return true;
    if (b->has_compiler || *b->options->cc)
        error_warn("kernels stay on libtcc, which is slower: %s", pk_last_error());
    return false;
}

static void *run_builder(void *data)
{
    native_builder *b = data;
    pthread_setname_np(pthread_self(), "polykern-cc");
    pthread_mutex_lock(&b->lock);
    while (!b->is_closing) {
        if (!b->waiting || b->lacks_compiler) {
            pthread_cond_wait(&b->changed, &b->lock);
            continue;
        }
        native_code *code = b->current = b->waiting;
        b->waiting = code->next;
        pthread_mutex_unlock(&b->lock);
        bool works = try_upgrade(code);
        pthread_mutex_lock(&b->lock);
        b->lacks_compiler = !works;
        b->current = NULL;
        pthread_cond_broadcast(&b->changed);
    }
    pthread_mutex_unlock(&b->lock);
    return NULL;
}

static native_code **link_to(native_builder *b, const native_code *code)
{
    native_code **link = &b->waiting;
    while (*link && *link != code)
        link = &(*link)->next;
    return link;
}

void native_add_time(native_code *code, u64 ns)
{
    u64 due = code->upgrade_at;
    u64 spent = atomic_fetch_add(&code->spent, ns) + ns;
    if (spent < due || !atomic_compare_exchange_strong(&code->upgrade_at, &due, NEVER))
        return;
    native_builder *b = code->builder;
    pthread_mutex_lock(&b->lock);
    code->next = NULL;
    *link_to(b, NULL) = code;
    b->has_thread = b->has_thread || thread_start(&b->thread, run_builder, b) == 0;
    pthread_cond_broadcast(&b->changed);
    pthread_mutex_unlock(&b->lock);
}

/* ---- Creation and destruction ---- */

void native_init(native_code *code, native_builder *b, text source)
{
    bool is_automatic =
        b->options->cpu_compiler == CPU_COMPILER_AUTO && source.length <= MAX_AUTOMATIC_SOURCE;
    *code = (native_code){
        .builder = b, .source = source, .upgrade_at = is_automatic ? LOOKUP_AFTER : NEVER};
}

void native_free(native_code *code)
{
    native_builder *b = code->builder;
    code->is_cancelled = true;
    pthread_mutex_lock(&b->lock);
    native_code **link = link_to(b, code);
    if (*link)
        *link = code->next;
    while (b->current == code)
        pthread_cond_wait(&b->changed, &b->lock);
    pthread_mutex_unlock(&b->lock);
    if (code->library)
        dlclose(code->library);
    text_free(&code->source);
}

void native_builder_init(native_builder *b, const options *settings)
{
    *b = (native_builder){.options = settings,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER,
                          .compiler_lock = PTHREAD_MUTEX_INITIALIZER};
}

void native_builder_destroy(native_builder *b)
{
    pthread_mutex_lock(&b->lock);
    b->is_closing = true;
    pthread_cond_broadcast(&b->changed);
    pthread_mutex_unlock(&b->lock);
    if (b->has_thread)
        pthread_join(b->thread, NULL);
    text_free(&b->compiler.identity);
    pthread_mutex_destroy(&b->compiler_lock);
    pthread_cond_destroy(&b->changed);
    pthread_mutex_destroy(&b->lock);
}
