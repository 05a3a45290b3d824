/* programs_unload.c: counts the users of each program, and unloads the oldest of those with none.
 *
 * Invariant: a program that a later build could find again stays once its variables may have
 * changed, since that build would otherwise see them reset. */
#include "kernel/programs_entry.h"

#include <stdlib.h>

/* The unused programs that stay loaded, and the bytes of their variables. */
enum { MOST_UNUSED = 64, MOST_UNUSED_BYTES = 64 << 20 };

static size_t bytes_of(const store_entry *entry)
{
    size_t bytes = 0;
    for (size_t i = 0; i < entry->program.code->variable_count; i++)
        bytes += entry->program.code->variables[i].size;
    return bytes;
}

static void unlist(kernel_store *store, store_entry *root)
{
    *(root->older ? &root->older->newer : &store->oldest_unused) = root->newer;
    *(root->newer ? &root->newer->older : &store->newest_unused) = root->older;
    store->unused_count--;
    store->unused_bytes -= bytes_of(root);
}

static bool may_unload(const store_entry *root)
{
    return !root->users && (!root->has_state || root->is_private);
}

void store_entry_use(kernel_store *store, store_entry *entry)
{
    if (may_unload(entry->root))
        unlist(store, entry->root);
    entry->root->users++;
}

void store_entry_drop(kernel_store *store, store_entry *entry)
{
    store_entry *root = entry->root;
    root->users--;
    if (!may_unload(root))
        return;
    root->older = store->newest_unused;
    root->newer = NULL;
    *(root->older ? &root->older->newer : &store->oldest_unused) = store->newest_unused = root;
    store->unused_count++;
    store->unused_bytes += bytes_of(root);
}

void store_retain(kernel_store *store, program *loaded)
{
    sched_enter_to_release(store->scheduler);
    store_entry_use(store, store_entry_of(loaded));
    sched_leave(store->scheduler);
}

void store_release(kernel_store *store, program *loaded, bool has_changed_variables)
{
    if (!loaded || sched_is_inherited(store->scheduler))
        return;
    sched_enter_to_release(store->scheduler);
    store_entry_of(loaded)->root->has_state |= has_changed_variables;
    store_entry_drop(store, store_entry_of(loaded));
    sched_leave(store->scheduler);
}

void store_entry_unlink(kernel_store *store, store_entry *entry)
{
    store_entry **link = &store->buckets[entry->key.low64 % STORE_BUCKETS];
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
}

void store_entry_free(store_entry *entry)
{
    program_free(&entry->program);
    unit_free(&entry->code);
    dependencies_free(&entry->dependencies);
    free(entry);
}

static bool retire(kernel_store *store, store_entry *root)
{
    for (store_entry *entry = root; entry; entry = entry->next_of_root) {
        if (!program_retire(store->scheduler, &entry->program))
            return false;
    }
    return true;
}

static void unload(kernel_store *store, store_entry *root)
{
    scheduler *sched = store->scheduler;
    store_entry *code_owner = root->code_owner;
    unlist(store, root);
    for (store_entry *entry = root; entry; entry = entry->next_of_root)
        store_entry_unlink(store, entry);
    void *token = sched_step_out(sched);
    for (store_entry *entry = root, *next; entry; entry = next) {
        next = entry->next_of_root;
        program_unload(sched, &entry->program);
        store_entry_free(entry);
    }
    sched_step_in(sched, token);
    if (code_owner)
        store_entry_drop(store, code_owner);
}

void kernel_store_trim(kernel_store *store)
{
    store_entry *root = store->oldest_unused;
    while (root && !store->scheduler->closed &&
           (store->unused_count > MOST_UNUSED || store->unused_bytes > MOST_UNUSED_BYTES)) {
        bool is_retired = retire(store, root);
        if (is_retired)
            unload(store, root);
        root = is_retired ? store->oldest_unused : root->newer;
    }
}
