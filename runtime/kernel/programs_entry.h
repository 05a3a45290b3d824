/* programs_entry.h: an entry of the store's table. Private to programs.c and programs_unload.c. */
#ifndef KERNEL_PROGRAMS_ENTRY_H
#define KERNEL_PROGRAMS_ENTRY_H

#include "compile/cache/dependencies.h"
#include "kernel/programs.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stddef.h>

struct program_entry {
    program_entry *next;
    XXH128_hash_t key; /* of everything that the program was built from */
    uint64_t id;       /* for the keys of the entries that add to this one */
    bool is_built;
    bool is_hidden; /* from look-ups: it is private, or a header has changed */
    dependency_list dependencies;
    unit code;       /* empty in a private entry, whose program uses another's */
    program program; /* all zeros if the entry is only a description */

    /* The entries that add to one go with it, and follow it in a list. */
    program_entry *root, *next_of_root;
    /* Only in a root: */
    program_entry *code_owner;    /* whose unit a private entry uses, as one of its users */
    program_entry *older, *newer; /* among the unused */
    size_t users;
    bool is_private;
    bool has_state; /* a launch may have changed its variables */
};

static inline program_entry *program_entry_of(const program *loaded)
{
    return (program_entry *)((const char *)loaded - offsetof(program_entry, program));
}

/* These need the lock. */
void program_entry_use(kernel_context *, program_entry *);
void program_entry_drop(kernel_context *, program_entry *);
void program_entry_unlink(kernel_context *, program_entry *);

/* Its program is not loaded. */
void program_entry_free(program_entry *);

#endif
