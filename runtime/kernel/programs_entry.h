/* programs_entry.h: an entry in a context's table of programs.
 * Private to programs.c and programs_unload.c. */
#ifndef KERNEL_PROGRAMS_ENTRY_H
#define KERNEL_PROGRAMS_ENTRY_H

#include "compile/cache/dependencies.h"
#include "core/digest.h"
#include "kernel/programs.h"

#include <stddef.h>

struct program_entry {
    program_entry *next;
    fingerprint key; /* of everything that the program was built from */
    uint64_t id;     /* mixed into the keys of its children */
    bool is_built;
    bool is_hidden; /* look-ups skip it: it is private, or a header has changed */
    dependency_list dependencies;
    unit_request *request; /* that made the code; NULL if it was not compiled here */
    unit code;             /* empty in a private entry, whose program uses another's */
    program program;       /* all zeros if the entry is only a description */

    /* A child entry holds a later template instance or a description for its root. The children
     * follow the root in a list, and are freed with it. */
    program_entry *root, *next_of_root;
    /* Only in a root: */
    program_entry *code_owner; /* a private entry borrows this one's unit, and counts as its user */
    program_entry *older, *newer; /* in the list of unused roots */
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

/* Its program must not be loaded. */
void program_entry_free(program_entry *);

#endif
