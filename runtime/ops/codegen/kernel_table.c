/* kernel_table.c: compiles forms, at once or in the background, and finds them again.
 *
 * Entries are only ever added, so finding one needs no lock. */
#include "ops/codegen/kernel_table.h"

#include "compile/nvrtc/nvrtc.h"
#include "core/hooks.h"
#include "core/os/clock.h"
#include "core/os/fork_delay.h"
#include "ops/codegen/generate.h"
#include "schedule/replay/alarm.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdlib.h>
#include <string.h>

enum {
    BUCKETS = 256,
    COUNTERS = 1024,
    MAX_QUEUED = 32,
    MAX_BUILT_LATER = 2048 /* since they are never unloaded */
};

typedef struct entry entry;

struct entry {
    entry *next, *next_queued;
    generated kernels;
    atomic_bool is_ready;
    char *name;
    size_t size;
    kernel_form form; /* only its first `size` bytes exist */
};

struct kernel_table {
    kernel_context *kernels;
    _Atomic(entry *) buckets[BUCKETS];
    atomic_bool has_compiler, lacks_compiler; /* both are false until someone has looked */
    /* A form that loses its counter to another just starts again. */
    struct {
        uint32_t tag, uses;
    } counters[COUNTERS];
    /* The context's lock guards the rest. */
    entry *queue, **queue_end;
    size_t built_later;
    alarm_clock *compiler;
};

pk_status kernel_table_open(kernel_context *kernels, kernel_table **out)
{
    kernel_table *table = *out = calloc(1, sizeof *table);
    if (!table)
        return error_no_memory();
    table->kernels = kernels;
    table->queue_end = &table->queue;
    fork_delay_prepare();
    return PK_OK;
}

void kernel_table_close(kernel_table *table)
{
    if (table)
        alarm_close(table->compiler);
}

void kernel_table_destroy(kernel_table *table)
{
    for (size_t i = 0; table && i < BUCKETS; i++) {
        for (entry *e = atomic_load(&table->buckets[i]), *next; e; e = next) {
            next = e->next;
            free(e);
        }
    }
    free(table);
}

static uint64_t hash_of(const kernel_form *form)
{
    return XXH3_64bits(form, form_size(form));
}

static entry *find(kernel_table *table, const kernel_form *form, uint64_t hash)
{
    size_t size = form_size(form);
    entry *e = atomic_load(&table->buckets[hash % BUCKETS]);
    while (e && (e->size != size || memcmp(&e->form, form, size) != 0))
        e = e->next;
    return e;
}

const generated *kernel_table_find(kernel_table *table, const kernel_form *form)
{
    entry *e = find(table, form, hash_of(form));
    return e && atomic_load(&e->is_ready) ? &e->kernels : NULL;
}

bool kernel_table_can_compile(kernel_table *table)
{
    if (!table->has_compiler && !table->lacks_compiler) {
        const toolkit *unused;
        pk_status status = nvrtc_toolkit(false, &unused);
        table->has_compiler = status == PK_OK;
        table->lacks_compiler = status == PK_ERR_DRIVER;
    }
    return table->has_compiler;
}

static entry *entry_new(const kernel_form *form, const char *name)
{
    size_t size = form_size(form);
    entry *e = calloc(1, offsetof(entry, form) + size + strlen(name) + 1);
    if (!e)
        return NULL;
    e->size = size;
    e->name = memcpy(mempcpy(&e->form, form, size), name, strlen(name) + 1);
    return e;
}

/* Two threads may add the same form at once, which is harmless. */
static void publish(kernel_table *table, entry *e)
{
    _Atomic(entry *) *bucket = &table->buckets[hash_of(&e->form) % BUCKETS];
    while (!atomic_compare_exchange_weak(bucket, &e->next, e))
        continue;
}

pk_status generated_build(kernel_context *kernels, const unit_request *request, generated *out)
{
    program *loaded = NULL;
    TRY(programs_compile(kernels, request, false, &loaded));
    out->code = loaded->code;
    for (size_t i = 0; i < request->kernel_count; i++)
        TRY(program_find_function(kernels->scheduler, loaded, i, &out->functions[i]));
    return PK_OK;
}

static pk_status build(kernel_table *table, entry *e)
{
    /* Each operation rounds by itself, so fusing changes no result. */
    static const char *const flags[] = {"--fmad=false"};
    /* A child of fork() would inherit NVRTC half loaded or in use, or the cache's claim. */
    bool delays_fork = hooks_are_muted() && fork_delay_begin();
    text first = {0}, second = {0}, source = {0};
    text_format(&first, "polykern_%s", e->name);
    text_format(&second, "polykern_%s_merge", e->name);
    const char *const names[] = {text_string(&first), text_string(&second)};
    pk_status status = text_status(&first);
    if (status == PK_OK)
        status = text_status(&second);
    if (status == PK_OK)
        status = generate_source(&e->form, names, &source);
    unit_request request = {.source = text_string(&source),
                            .kernels = names,
                            .kernel_count = form_reduces(&e->form) ? 2 : 1,
                            .options = flags,
                            .option_count = COUNT_OF(flags)};
    if (status == PK_OK)
        status = generated_build(table->kernels, &request, &e->kernels);
    text_free(&first);
    text_free(&second);
    text_free(&source);
    atomic_store(&e->is_ready, status == PK_OK);
    if (delays_fork)
        fork_delay_end();
    return status;
}

pk_status kernel_table_build(kernel_table *table, const kernel_form *form, const char *name,
                             const generated **out)
{
    entry *e = entry_new(form, name);
    pk_status status = e ? build(table, e) : error_no_memory();
    if (status != PK_OK) {
        free(e);
        return status;
    }
    publish(table, e);
    *out = &e->kernels;
    return PK_OK;
}

/* ---- In the background ---- */

unsigned kernel_table_count_use(kernel_table *table, const kernel_form *form)
{
    uint64_t hash = hash_of(form);
    if (find(table, form, hash))
        return 0;
    uint32_t tag = (uint32_t)(hash >> 32), *uses = &table->counters[hash % COUNTERS].uses;
    if (table->counters[hash % COUNTERS].tag != tag)
        *uses = 0;
    table->counters[hash % COUNTERS].tag = tag;
    return ++*uses;
}

static void build_queued(void *data)
{
    kernel_table *table = data;
    scheduler *s = table->kernels->scheduler;
    hooks_mute();
    error_pause();
    sched_lock(s);
    alarm_clear(table->compiler);
    for (entry *e; (e = table->queue) && !s->closed && !alarm_is_stopping(table->compiler);) {
        if (!(table->queue = e->next_queued))
            table->queue_end = &table->queue;
        sched_unlock(s);
        (void)build(table, e);
        sched_lock(s);
        s->counters.compiling--;
    }
    sched_unlock(s);
    error_resume();
}

void kernel_table_build_later(kernel_table *table, const kernel_form *form, const char *name)
{
    scheduler *s = table->kernels->scheduler;
    sched_lock(s);
    if (!table->compiler && !s->closed)
        table->compiler = alarm_open(MILLISECONDS, build_queued, table);
    bool has_room = s->counters.compiling < MAX_QUEUED && table->built_later < MAX_BUILT_LATER;
    entry *e = table->compiler && !s->closed && has_room ? entry_new(form, name) : NULL;
    if (e) {
        publish(table, e);
        *table->queue_end = e;
        table->queue_end = &e->next_queued;
        table->built_later++;
        s->counters.compiling++;
        alarm_set(table->compiler);
    }
    sched_unlock(s);
}
