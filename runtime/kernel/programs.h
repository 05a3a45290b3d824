/* programs.h: a context's programs, each built once and kept while it is used. */
#ifndef KERNEL_PROGRAMS_H
#define KERNEL_PROGRAMS_H

#include "compile/unit.h"
#include "kernel/kernel.h"
#include "kernel/program.h"
#include "parser/signature.h"

enum { STORE_BUCKETS = 1024 };

typedef struct store_entry store_entry;

struct kernel_store {
    scheduler *scheduler;
    array_store *arrays;
    backend_info device; /* a copy, since values outlive the back end */
    atomic_bool closed;
    /* The context's lock guards the rest. */
    store_entry *buckets[STORE_BUCKETS];
    uint64_t entries_made;
    store_entry *oldest_unused, *newest_unused;
    size_t unused_count, unused_bytes;
};

/* Compiles for the store's device, whatever the request says, and loads the result; or finds
 * that it has done so, and that no header has changed since. With `is_private` the program
 * shares its variables with no other. The caller releases it. Takes the lock.
 * With `lists_all` a source has one such program, whichever kernel was named first. */
pk_status store_compile(kernel_store *, const unit_request *, bool is_private, program **out);

/* The same for a kernel that `first`, the program of this source, lacks. The result is in the
 * list that starts at first->next, and lives as long as `first`. */
pk_status store_compile_later(kernel_store *, const unit_request *, program *first, program **out);

/* A fuller description of the kernels in a program of this source: see unit_request.compiled.
 * It loads nothing, and lives as long as the program. */
pk_status store_describe(kernel_store *, const unit_request *, program *, const unit **out);

/* Loads a unit, unless one with the same code and symbols is loaded already. Free *code whatever
 * this returns: the store may have taken its parts over. The caller releases the program. */
pk_status store_load(kernel_store *, unit *code, program **out);

/* Both take the lock. The second accepts NULL, and says whether a launch may have changed the
 * program's variables. */
void store_retain(kernel_store *, program *);
void store_release(kernel_store *, program *, bool has_changed_variables);

/* `name` is a kernel's C++ name or its symbol; if there is none such, PK_ERR_NAME lists those
 * there are. `declared` may be NULL, and its own name is ignored. Its list chooses among
 * overloads. */
pk_status kernel_choose(const unit *, const char *name, const signature *declared,
                        const unit_kernel **out);

/* A new kernel value, from a description of one of the program's kernels, which is copied.
 * A list in `declared` is required if a parameter is PARAMETER_UNTYPED. */
pk_status store_described_kernel(kernel_store *, program *, const unit_kernel *,
                                 const signature *declared, pk_value *out);

/* Both steps, with the program's own unit. */
pk_status store_kernel(kernel_store *, program *, const char *name, const signature *declared,
                       pk_value *out);

/* Fails if the context is closed or was inherited. Otherwise it takes no lock. */
pk_status store_check_open(kernel_store *);

#endif
