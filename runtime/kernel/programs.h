/* programs.h: a context's programs, each built once and kept while it is used. */
#ifndef KERNEL_PROGRAMS_H
#define KERNEL_PROGRAMS_H

#include "compile/unit.h"
#include "kernel/kernel.h"
#include "kernel/program.h"
#include "parser/signature.h"

enum { PROGRAM_BUCKETS = 1024 };

typedef struct program_entry program_entry;

struct kernel_context {
    scheduler *scheduler;
    array_context *arrays;
    backend_info device; /* a copy, since values outlive the back end */
    atomic_bool closed;
    /* The context's lock guards the rest. */
    program_entry *buckets[PROGRAM_BUCKETS];
    uint64_t entries_made;
    program_entry *oldest_unused, *newest_unused;
    size_t unused_count, unused_bytes;
};

/* Compiles for the store's device, whatever the request says, and loads the result; or finds
 * that it has done so, and that no header has changed since. With `is_private` the program
 * shares its variables with no other. The caller releases it. Takes the lock.
 * With `lists_all` a source has one such program, whichever kernel was named first. */
pk_status programs_compile(kernel_context *, const unit_request *, bool is_private, program **out);

/* The same for a kernel that `first`, the program of this source, lacks. The result is in the
 * list that starts at first->next, and lives as long as `first`. */
pk_status programs_compile_later(kernel_context *, const unit_request *, program *first,
                                 program **out);

/* A fuller description of the kernels in a program of this source: see unit_request.compiled.
 * It loads nothing, and lives as long as the program. */
pk_status programs_describe(kernel_context *, const unit_request *, program *, const unit **out);

/* Loads a unit, unless one with the same code and symbols is loaded already. Free *code whatever
 * this returns: the store may have taken its parts over. The caller releases the program. */
pk_status programs_load(kernel_context *, unit *code, program **out);

/* Both take the lock. The second accepts NULL, and says whether a launch may have changed the
 * program's variables. */
void programs_retain(kernel_context *, program *);
void programs_release(kernel_context *, program *, bool has_changed_variables);

/* `name` is a kernel's C++ name or its symbol; if there is none such, PK_ERR_NAME lists those
 * there are. `declared` may be NULL, and its own name is ignored. Its list chooses among
 * overloads. */
pk_status kernel_choose(const unit *, const char *name, const signature *declared,
                        const unit_kernel **out);

/* A new kernel value, from a description of one of the program's kernels, which is copied.
 * A list in `declared` is required if a parameter is PARAMETER_UNTYPED. */
pk_status kernel_from_description(kernel_context *, program *, const unit_kernel *,
                                  const signature *declared, pk_value *out);

/* Both steps, with the program's own unit. */
pk_status kernel_from_program(kernel_context *, program *, const char *name,
                              const signature *declared, pk_value *out);

/* Fails if the context is closed or was inherited. Otherwise it takes no lock. */
pk_status kernel_context_check_open(kernel_context *);

#endif
