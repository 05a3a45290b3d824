/* programs_unload.c: counts the users of each program, and unloads the oldest unused ones.
 *
 * Invariant: a shared program stays loaded once its variables may have changed. Otherwise a later
 * build of the same source would see them reset. */
#include "kernel/programs_entry.h"

#include <stdlib.h>

/* Limits on the number of unused programs that stay loaded, and on the bytes of their variables. */
enum { MAX_UNUSED = 64, MAX_UNUSED_BYTES = 64 << 20 };

static size_t bytes_of(const program_entry *entry)
{
    size_t bytes = 0;
    for (size_t i = 0; i < entry->program.code->variable_count; i++)
        bytes += entry->program.code->variables[i].size;
    return bytes;
}

static void remove_from_unused(kernel_context *kernels, program_entry *root)
{
    *(root->older ? &root->older->newer : &kernels->oldest_unused) = root->newer;
    *(root->newer ? &root->newer->older : &kernels->newest_unused) = root->older;
    kernels->unused_count--;
    kernels->unused_bytes -= bytes_of(root);
}

static bool may_unload(const program_entry *root)
{
    return !root->users && (!root->has_state || root->is_private);
}

void program_entry_use(kernel_context *kernels, program_entry *entry)
{
    if (may_unload(entry->root))
        remove_from_unused(kernels, entry->root);
    entry->root->users++;
}

void program_entry_drop(kernel_context *kernels, program_entry *entry)
{
    program_entry *root = entry->root;
    root->users--;
    if (!may_unload(root))
        return;
    root->older = kernels->newest_unused;
    root->newer = NULL;
    *(root->older ? &root->older->newer : &kernels->oldest_unused) = kernels->newest_unused = root;
    kernels->unused_count++;
    kernels->unused_bytes += bytes_of(root);
}

void programs_retain(kernel_context *kernels, program *loaded)
{
    sched_lock(kernels->scheduler);
    program_entry_use(kernels, program_entry_of(loaded));
    sched_unlock(kernels->scheduler);
}

void programs_release(kernel_context *kernels, program *loaded, bool has_changed_variables)
{
    if (!loaded || sched_is_inherited(kernels->scheduler))
        return;
    sched_lock(kernels->scheduler);
    program_entry_of(loaded)->root->has_state |= has_changed_variables;
    program_entry_drop(kernels, program_entry_of(loaded));
    sched_unlock(kernels->scheduler);
}

void program_entry_unlink(kernel_context *kernels, program_entry *entry)
{
    program_entry **link = &kernels->buckets[entry->key.words[0] % PROGRAM_BUCKETS];
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
}

void program_entry_free(program_entry *entry)
{
    program_free(&entry->program);
    unit_free(&entry->code);
    dependencies_free(&entry->dependencies);
    free(entry->request);
    free(entry);
}

static bool retire(kernel_context *kernels, program_entry *root)
{
    for (program_entry *entry = root; entry; entry = entry->next_of_root) {
        if (!program_retire(kernels->scheduler, &entry->program))
            return false;
    }
    return true;
}

static void unload(kernel_context *kernels, program_entry *root)
{
    scheduler *sched = kernels->scheduler;
    program_entry *code_owner = root->code_owner;
    remove_from_unused(kernels, root);
    for (program_entry *entry = root; entry; entry = entry->next_of_root)
        program_entry_unlink(kernels, entry);
    void *token = sched_begin_wait(sched);
    for (program_entry *entry = root, *next; entry; entry = next) {
        next = entry->next_of_root;
        program_unload(sched, &entry->program);
        program_entry_free(entry);
    }
    sched_end_wait(sched, token);
    if (code_owner)
        program_entry_drop(kernels, code_owner);
}

void kernel_context_trim(kernel_context *kernels)
{
    program_entry *root = kernels->oldest_unused;
    while (root && !kernels->scheduler->closed &&
           (kernels->unused_count > MAX_UNUSED || kernels->unused_bytes > MAX_UNUSED_BYTES)) {
        bool is_retired = retire(kernels, root);
        if (is_retired)
            unload(kernels, root);
        root = is_retired ? kernels->oldest_unused : root->newer;
    }
}
