/* store.c: the table of a context's programs.
 *
 * Invariant: an entry that is not `is_built` has exactly one thread building it,
 * outside the lock. Others that want it wait; if the build fails, the entry goes. */
#include "kernel/store.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdlib.h>
#include <string.h>

struct store_entry {
    store_entry *next;
    XXH128_hash_t key; /* of everything that the program was built from */
    bool is_built;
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
            program_unload(store->scheduler->backend, &entry->program);
}

void kernel_store_destroy(kernel_store *store)
{
    for (size_t i = 0; store && i < STORE_BUCKETS; i++) {
        while (store->buckets[i]) {
            store_entry *entry = store->buckets[i];
            store->buckets[i] = entry->next;
            program_free(&entry->program);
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

static XXH128_hash_t key_of(const char *source, const char *name)
{
    XXH128_hash_t parts[] = {XXH3_128bits(source, strlen(source)),
                             XXH3_128bits(name, strlen(name))};
    return XXH3_128bits(parts, sizeof parts);
}

/* The link to the entry, or the null link that ends its bucket. */
static store_entry **find(kernel_store *store, XXH128_hash_t key)
{
    store_entry **link = &store->buckets[key.low64 % STORE_BUCKETS];
    while (*link && !XXH128_isEqual((*link)->key, key))
        link = &(*link)->next;
    return link;
}

static pk_status build(kernel_store *store, XXH128_hash_t key, const char *source, const char *name,
                       program **out)
{
    scheduler *sched = store->scheduler;
    store_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return error_no_memory();
    entry->key = key;
    *find(store, key) = entry;

    void *away = sched_step_out(sched);
    pk_status status = program_build(sched->backend, source, name, &entry->program);
    sched_step_in(sched, away);

    if (status == PK_OK) {
        entry->is_built = true;
        sched->counters.compiles++;
        *out = &entry->program;
    } else {
        *find(store, key) = entry->next;
        free(entry);
    }
    sched_announce(sched);
    return status;
}

static pk_status find_or_build(kernel_store *store, XXH128_hash_t key, const char *source,
                               const char *name, program **out)
{
    for (store_entry *entry; (entry = *find(store, key));) {
        if (entry->is_built) {
            *out = &entry->program;
            return PK_OK;
        }
        TRY(sched_await_change(store->scheduler));
    }
    return build(store, key, source, name, out);
}

pk_status store_program(kernel_store *store, const char *source, const char *name, program **out)
{
    XXH128_hash_t key = key_of(source, name);
    TRY(sched_enter(store->scheduler));
    pk_status status = find_or_build(store, key, source, name, out);
    sched_leave(store->scheduler);
    return status;
}
