/* programs.c: the table of a context's programs.
 *
 * Invariant: an entry that is not `is_built` has exactly one thread building it,
 * outside the lock. Other threads that want it wait. If the build fails, the entry is removed.
 * A built entry stays while it has users, and then until programs_unload.c unloads it.
 * Each program belongs to the entry that holds it, and to nothing else. */
#include "compile/cache/cache.h"
#include "compile/compiler_options.h"
#include "core/hooks.h"
#include "kernel/programs_entry.h"
#include "schedule/trace/nvtx.h"

#include <stdlib.h>
#include <string.h>

pk_status kernel_context_open(scheduler *sched, array_context *arrays, kernel_context **out)
{
    kernel_context *kernels = *out = calloc(1, sizeof *kernels);
    if (!kernels)
        return error_no_memory();
    kernels->scheduler = sched;
    kernels->arrays = arrays;
    kernels->device = sched->backend->info;
    return PK_OK;
}

void kernel_context_close(kernel_context *kernels)
{
    if (!kernels || atomic_exchange(&kernels->closed, true) ||
        sched_is_inherited(kernels->scheduler))
        return;
    for (size_t i = 0; i < PROGRAM_BUCKETS; i++)
        for (program_entry *entry = kernels->buckets[i]; entry; entry = entry->next)
            program_unload(kernels->scheduler, &entry->program);
}

void kernel_context_destroy(kernel_context *kernels)
{
    for (size_t i = 0; kernels && i < PROGRAM_BUCKETS; i++) {
        while (kernels->buckets[i]) {
            program_entry *entry = kernels->buckets[i];
            kernels->buckets[i] = entry->next;
            program_entry_free(entry);
        }
    }
    free(kernels);
}

pk_status kernel_context_check_open(kernel_context *kernels)
{
    if (!atomic_load_explicit(&kernels->closed, memory_order_relaxed) &&
        !sched_is_inherited(kernels->scheduler))
        return PK_OK;
    TRY(sched_lock_if_open(kernels->scheduler)); /* fails with the reason */
    sched_unlock(kernels->scheduler);
    return PK_OK;
}

/* ---- Keys ---- */

static void mix(fingerprint *key, const void *bytes, size_t size)
{
    fingerprint parts[] = {*key, fingerprint_bytes(bytes, size)};
    *key = fingerprint_bytes(parts, sizeof parts);
}

static void mix_strings(fingerprint *key, const char *const *strings, size_t count)
{
    mix(key, &count, sizeof count);
    for (size_t i = 0; i < count; i++)
        mix(key, strings[i], strlen(strings[i]));
}

static fingerprint key_of(const unit_request *request, const program_entry *parent)
{
    const bool flags[] = {request->wants_all, request->lists_all, request->wants_layouts,
                          request->wants_targets, request->compiled != NULL};
    fingerprint key = fingerprint_bytes(flags, sizeof flags);
    mix_strings(&key, &request->source, 1);
    mix_strings(&key, &request->path, request->path != NULL);
    for (const unit_source *s = request->others; s && s < request->others + request->other_count;
         s++) {
        mix_strings(&key, &s->source, 1);
        mix_strings(&key, &s->path, s->path != NULL);
    }
    if (parent)
        mix(&key, &parent->id, sizeof parent->id);
    if (parent || !request->lists_all)
        mix_strings(&key, request->kernels, request->kernel_count);
    mix_strings(&key, request->options, request->option_count);
    mix_strings(&key, request->include_dirs, request->include_dir_count);
    return key;
}

/* Descriptions are left out, so units that differ only in those share one program. */
static fingerprint key_of_code(const unit *code)
{
    fingerprint key = {0};
    mix_strings(&key, (const char *const *)&code->ptx, code->ptx != NULL);
    mix(&key, code->cubin, code->cubin_size);
    for (size_t i = 0; i < code->kernel_count; i++)
        mix_strings(&key, (const char *const *)&code->kernels[i].symbol, 1);
    for (size_t i = 0; i < code->variable_count; i++)
        mix_strings(&key, (const char *const *)&code->variables[i].symbol, 1);
    return key;
}

/* ---- The table. These need the lock, and may unlock. ---- */

typedef struct {
    /* One of these gives an entry's unit. */
    const unit_request *request;
    unit *given;
    program_entry *shared;

    program *parent; /* optional: the entry becomes a child of this program's root */
    bool is_private;
} origin;

static program_entry *find(kernel_context *kernels, fingerprint key)
{
    program_entry *entry = kernels->buckets[key.words[0] % PROGRAM_BUCKETS];
    while (entry && (entry->is_hidden || !fingerprint_equals(entry->key, key)))
        entry = entry->next;
    return entry;
}

/* Runs outside the lock. */
static pk_status make_unit(const scheduler *sched, origin from, program_entry *entry,
                           bool *compiled)
{
    if (from.request)
        TRY(cache_compile_tracked(sched->options, from.request, &entry->code, compiled,
                                  &entry->dependencies));
    if (from.request && !from.request->compiled &&
        !(entry->request = unit_request_copy(from.request)))
        return error_no_memory();
    if (from.given) {
        entry->code = *from.given;
        *from.given = (unit){0};
    }
    return PK_OK;
}

static pk_status load(scheduler *sched, const unit *code, program *out)
{
    pk_status status;
    unsigned round = 0;
    do {
        TRY(sched_check_open(sched));
        hooks_watch watch;
        hooks_watch_begin(&watch, sched->hooks, sched_begin_wait(sched));
        status = program_load(sched, code, out);
        sched_end_wait(sched, hooks_watch_end(&watch));
    } while (sched_should_retry(sched, &status, &round));
    return status;
}

/* Publishes a built entry. The thread that built it is its first user. */
static void finish(kernel_context *kernels, origin from, program_entry *entry)
{
    entry->is_built = true;
    entry->is_private = from.is_private;
    entry->root = from.parent ? program_entry_of(from.parent)->root : entry;
    entry->root->users++;
    if ((entry->code_owner = from.shared))
        program_entry_use(kernels, from.shared);
    if (!from.parent)
        return;
    entry->next_of_root = entry->root->next_of_root;
    entry->root->next_of_root = entry;
    program *last = from.parent;
    while (last->next)
        last = last->next;
    if (entry->program.code)
        last->next = &entry->program;
}

static pk_status build(kernel_context *kernels, fingerprint key, origin from, program_entry **out)
{
    scheduler *sched = kernels->scheduler;
    program_entry **bucket = &kernels->buckets[key.words[0] % PROGRAM_BUCKETS];
    program_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return error_no_memory();
    *entry = (program_entry){.next = *bucket,
                             .key = key,
                             .id = kernels->entries_made++,
                             .is_hidden = from.shared != NULL};
    *bucket = entry;

    bool compiled = false;
    hooks_watch watch;
    hooks_watch_begin(&watch, sched->hooks, sched_begin_wait(sched));
    pk_status status = make_unit(sched, from, entry, &compiled);
    sched_end_wait(sched, hooks_watch_end(&watch));

    if (status == PK_OK && !(from.request && from.request->compiled)) {
        kernel_context_trim(kernels);
        status = load(sched, from.shared ? &from.shared->code : &entry->code, &entry->program);
    }
    if (status == PK_OK) {
        sched->counters.compiles += compiled;
        finish(kernels, from, *out = entry);
    } else {
        program_entry_unlink(kernels, entry);
        program_entry_free(entry);
    }
    sched_notify(sched);
    return status;
}

/* Where the headers cannot be tracked, only a compile tells whether they have changed. */
static pk_status compiles_to_same_ptx(const scheduler *sched, const program_entry *entry,
                                      unit_request request, bool *out)
{
    request.kernels = (const char *const *)&entry->code.kernels[0].name;
    unit again;
    bool compiled;
    pk_status status = cache_compile(sched->options, &request, &again, &compiled);
    *out = status == PK_OK && strcmp(again.ptx, entry->code.ptx) == 0;
    unit_free(&again);
    return status == PK_ERR_COMPILE || status == PK_ERR_NAME ? PK_OK : status;
}

static pk_status check_current(scheduler *sched, const program_entry *entry,
                               const unit_request *request, bool *out)
{
    /* A new program would have variables of its own, so it is worth a compile to avoid one. */
    bool compares = request && entry->dependencies.is_unreliable && entry->program.code &&
                    request->lists_all && entry->code.variable_count;
    *out = !entry->dependencies.is_unreliable;
    if (!compares && !entry->dependencies.count)
        return PK_OK;
    hooks_watch watch;
    hooks_watch_begin(&watch, sched->hooks, sched_begin_wait(sched));
    pk_status status = compares ? compiles_to_same_ptx(sched, entry, *request, out) : PK_OK;
    if (!compares)
        *out = dependencies_are_current(&entry->dependencies);
    sched_end_wait(sched, hooks_watch_end(&watch));
    sched->counters.compiles += compares;
    return status;
}

static pk_status find_or_build(kernel_context *kernels, fingerprint key, origin from,
                               program_entry **out)
{
    for (program_entry *entry; (entry = find(kernels, key));) {
        if (!entry->is_built) {
            TRY(sched_await_change(kernels->scheduler));
            continue;
        }
        bool is_usable = false;
        program_entry_use(kernels, entry);
        pk_status status = check_current(kernels->scheduler, entry, from.request, &is_usable);
        if (status == PK_OK)
            status = sched_check_open(kernels->scheduler);
        if (status == PK_OK && is_usable && !(from.is_private && entry->code.variable_count)) {
            *out = entry;
            return PK_OK;
        }
        if (status == PK_OK && is_usable)
            status = build(kernels, key, (origin){.shared = entry, .is_private = true}, out);
        else if (status == PK_OK)
            entry->is_hidden = true;
        program_entry_drop(kernels, entry);
        if (status != PK_OK || is_usable)
            return status;
    }
    return build(kernels, key, from, out);
}

/* ---- Requests. These take the lock. ---- */

static pk_status obtain(kernel_context *kernels, fingerprint key, origin from, program_entry **out)
{
    TRY(sched_lock_if_open(kernels->scheduler));
    pk_status status = find_or_build(kernels, key, from, out);
    sched_unlock(kernels->scheduler);
    return status;
}

/* `parent` is optional: see `origin`. */
static pk_status compile(kernel_context *kernels, unit_request own, program *parent,
                         bool is_private, program_entry **out)
{
    own.architecture = kernels->device.architecture;
    own.for_gpu = kernels->device.runs_binaries;
    const char **with_lines = NULL;
    if (own.for_gpu && nvtx_is_under_profiler() && !compiler_options_have(&own, FLAG_LINES)) {
        if (!(with_lines = unit_request_add_option(&own, "-lineinfo")))
            return error_no_memory();
    }
    fingerprint key = key_of(&own, parent ? program_entry_of(parent) : NULL);
    mix(&key, &is_private, sizeof is_private);
    origin from = {.request = &own, .parent = parent, .is_private = is_private};
    pk_status status = obtain(kernels, key, from, out);
    free((void *)with_lines);
    return status;
}

pk_status programs_compile(kernel_context *kernels, const unit_request *request, bool is_private,
                           program **out)
{
    program_entry *entry = NULL;
    TRY(compile(kernels, *request, NULL, is_private, &entry));
    *out = &entry->program;
    return PK_OK;
}

pk_status programs_compile_later(kernel_context *kernels, const unit_request *request,
                                 program *first, program **out)
{
    program_entry *entry = NULL;
    TRY(compile(kernels, *request, first, false, &entry));
    programs_release(kernels, first, false); /* The caller's reference to `first` keeps it. */
    *out = &entry->program;
    return PK_OK;
}

pk_status programs_describe(kernel_context *kernels, const unit_request *request, program *loaded,
                            const unit **out)
{
    unit_request own = *request;
    own.compiled = loaded->code;
    program_entry *entry = NULL;
    TRY(compile(kernels, own, loaded, false, &entry));
    programs_release(kernels, loaded, false);
    *out = &entry->code;
    return PK_OK;
}

pk_status programs_describe_targets(kernel_context *kernels, program *loaded, const unit **out)
{
    const program_entry *entry = program_entry_of(loaded);
    entry = entry->code_owner ? entry->code_owner : entry;
    *out = loaded->code;
    if (!entry->request)
        return PK_OK;
    if (!entry->dependencies.is_unreliable && !dependencies_are_current(&entry->dependencies))
        return error_set(PK_ERR_STATE, "a header has changed since the kernel was built, so the "
                                       "struct's fields cannot be read: build the kernel again");
    unit_request request = *entry->request;
    request.kernel_count = request.may_lack_kernels ? 0 : request.kernel_count;
    request.lists_all = request.wants_targets = true;
    request.wants_all = request.may_lack_kernels = false;
    return programs_describe(kernels, &request, loaded, out);
}

pk_status programs_load(kernel_context *kernels, unit *code, program **out)
{
    program_entry *entry = NULL;
    TRY(obtain(kernels, key_of_code(code), (origin){.given = code}, &entry));
    *out = &entry->program;
    return PK_OK;
}
