/* store.c: the table of a context's programs.
 *
 * Invariant: an entry that is not `is_built` has exactly one thread building it,
 * outside the lock. Others that want it wait; if the build fails, the entry goes.
 * A built entry stays to the end, since kernels and queued work point into it. */
#include "kernel/store.h"

#include "core/hooks.h"
#include "kernel/cache.h"
#include "kernel/nvrtc.h"
#include "schedule/nvtx.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdlib.h>
#include <string.h>

struct store_entry {
    store_entry *next;
    XXH128_hash_t key; /* of everything that the program was built from */
    bool is_built;
    bool is_hidden; /* from look-ups: it is private, or a header has changed */
    dependency_list dependencies;
    unit code; /* empty in a private entry, whose program uses another's */
    program program;
};

pk_status kernel_store_open(scheduler *sched, array_store *arrays, kernel_store **out)
{
    kernel_store *store = *out = calloc(1, sizeof *store);
    if (!store)
        return error_no_memory();
    store->scheduler = sched;
    store->arrays = arrays;
    store->device = sched->backend->info;
    return PK_OK;
}

void kernel_store_close(kernel_store *store)
{
    if (!store || atomic_exchange(&store->closed, true) || sched_is_inherited(store->scheduler))
        return;
    for (size_t i = 0; i < STORE_BUCKETS; i++)
        for (store_entry *entry = store->buckets[i]; entry; entry = entry->next)
            program_unload(store->scheduler, &entry->program);
}

void kernel_store_destroy(kernel_store *store)
{
    for (size_t i = 0; store && i < STORE_BUCKETS; i++) {
        while (store->buckets[i]) {
            store_entry *entry = store->buckets[i];
            store->buckets[i] = entry->next;
            program_free(&entry->program);
            unit_free(&entry->code);
            dependencies_free(&entry->dependencies);
            free(entry);
        }
    }
    free(store);
}

pk_status store_check_open(kernel_store *store)
{
    if (!atomic_load_explicit(&store->closed, memory_order_relaxed) &&
        !sched_is_inherited(store->scheduler))
        return PK_OK;
    TRY(sched_enter(store->scheduler)); /* which says why not */
    sched_leave(store->scheduler);
    return PK_OK;
}

/* ---- Keys ---- */

static void mix(XXH128_hash_t *key, const void *bytes, size_t size)
{
    XXH128_hash_t parts[] = {*key, XXH3_128bits(bytes, size)};
    *key = XXH3_128bits(parts, sizeof parts);
}

static void mix_strings(XXH128_hash_t *key, const char *const *strings, size_t count)
{
    mix(key, &count, sizeof count);
    for (size_t i = 0; i < count; i++)
        mix(key, strings[i], strlen(strings[i]));
}

static XXH128_hash_t key_of(const unit_request *request)
{
    XXH128_hash_t key = {.low64 = request->wants_all};
    mix_strings(&key, &request->source, 1);
    mix_strings(&key, &request->path, request->path != NULL);
    mix_strings(&key, request->kernels, request->kernel_count);
    mix_strings(&key, request->options, request->option_count);
    mix_strings(&key, request->include_dirs, request->include_dir_count);
    return key;
}

/* ---- The table. These need the lock, and may unlock. ---- */

/* One of these gives an entry's unit. */
typedef struct {
    const unit_request *request;
    unit *given;
    const unit *shared;
} origin;

static store_entry *find(kernel_store *store, XXH128_hash_t key)
{
    store_entry *entry = store->buckets[key.low64 % STORE_BUCKETS];
    while (entry && (entry->is_hidden || !XXH128_isEqual(entry->key, key)))
        entry = entry->next;
    return entry;
}

static void discard(kernel_store *store, store_entry *entry)
{
    store_entry **link = &store->buckets[entry->key.low64 % STORE_BUCKETS];
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    unit_free(&entry->code);
    dependencies_free(&entry->dependencies);
    free(entry);
}

/* Runs outside the lock. */
static pk_status fill(const scheduler *sched, origin from, store_entry *entry, bool *compiled)
{
    if (from.request)
        TRY(cache_compile_tracked(sched->options, from.request, &entry->code, compiled,
                                  &entry->dependencies));
    if (from.given) {
        entry->code = *from.given;
        *from.given = (unit){0};
    }
    return program_load(sched, from.shared ? from.shared : &entry->code, &entry->program);
}

static pk_status build(kernel_store *store, XXH128_hash_t key, origin from, program **out)
{
    scheduler *sched = store->scheduler;
    store_entry **bucket = &store->buckets[key.low64 % STORE_BUCKETS];
    store_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return error_no_memory();
    *entry = (store_entry){.next = *bucket, .key = key, .is_hidden = from.shared != NULL};
    *bucket = entry;

    bool compiled = false;
    hooks_watch watch;
    hooks_watch_begin(&watch, sched->hooks, sched_step_out(sched));
    pk_status status = fill(sched, from, entry, &compiled);
    sched_step_in(sched, hooks_watch_end(&watch));

    if (status == PK_OK) {
        entry->is_built = true;
        sched->counters.compiles += compiled;
        *out = &entry->program;
    } else {
        discard(store, entry);
    }
    sched_announce(sched);
    return status;
}

static bool is_current(scheduler *sched, const store_entry *entry)
{
    if (!entry->dependencies.count)
        return !entry->dependencies.is_unreliable;
    void *waiting = sched_step_out(sched);
    bool result = dependencies_are_current(&entry->dependencies);
    sched_step_in(sched, waiting);
    return result;
}

static pk_status find_or_build(kernel_store *store, XXH128_hash_t key, origin from, bool is_private,
                               program **out)
{
    for (store_entry *entry; (entry = find(store, key));) {
        if (!entry->is_built) {
            TRY(sched_await_change(store->scheduler));
            continue;
        }
        bool is_usable = is_current(store->scheduler, entry);
        TRY(sched_check_open(store->scheduler));
        if (is_usable && is_private && entry->code.variable_count)
            return build(store, key, (origin){.shared = &entry->code}, out);
        if (is_usable) {
            *out = &entry->program;
            return PK_OK;
        }
        entry->is_hidden = true;
    }
    return build(store, key, from, out);
}

pk_status store_compile(kernel_store *store, const unit_request *request, bool is_private,
                        program **out)
{
    unit_request own = *request;
    own.architecture = store->device.architecture;
    own.for_gpu = store->device.runs_binaries;
    const char **with_lines = NULL;
    if (own.for_gpu && nvtx_is_under_profiler() &&
        !nvrtc_asks_for_lines(own.options, own.option_count)) {
        if (!(with_lines = (const char **)calloc(own.option_count + 1, sizeof *with_lines)))
            return error_no_memory();
        for (size_t i = 0; i < own.option_count; i++)
            with_lines[i] = own.options[i];
        with_lines[own.option_count++] = "-lineinfo";
        own.options = with_lines;
    }
    XXH128_hash_t key = key_of(&own);
    mix(&key, &is_private, sizeof is_private);
    pk_status status = sched_enter(store->scheduler);
    if (status == PK_OK) {
        status = find_or_build(store, key, (origin){.request = &own}, is_private, out);
        sched_leave(store->scheduler);
    }
    free((void *)with_lines);
    return status;
}

pk_status store_load(kernel_store *store, unit *code, program **out)
{
    text bytes = {0};
    pk_status status = unit_write(code, &bytes);
    XXH128_hash_t key = XXH3_128bits(text_string(&bytes), bytes.length);
    text_free(&bytes);
    if (status == PK_OK && (status = sched_enter(store->scheduler)) == PK_OK) {
        status = find_or_build(store, key, (origin){.given = code}, false, out);
        sched_leave(store->scheduler);
    }
    unit_free(code);
    return status;
}
