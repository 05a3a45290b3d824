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

/* Compiles for the context's device, whatever the request says, and loads the result. An earlier
 * program is reused if none of its headers has changed. With `is_private`, the program shares its
 * variables with no other. With `lists_all`, a source has one program, whichever kernel was named
 * first. The caller releases the program. Takes the lock. */
pk_status programs_compile(kernel_context *, const unit_request *, bool is_private, program **out);

/* Compiles a kernel that is missing from `first`, the program of the same source. The result joins
 * the list at first->next, and lives as long as `first`. */
pk_status programs_compile_later(kernel_context *, const unit_request *, program *first,
                                 program **out);

/* A fuller description of the kernels in a program of this source: see unit_request.compiled.
 * It loads nothing, and lives as long as the program. */
pk_status programs_describe(kernel_context *, const unit_request *, program *, const unit **out);

/* The same, with the targets of its kernels' pointers. That costs a compile, so it waits for the
 * first argument that needs one. A program that has no source gives its own unit. */
pk_status programs_describe_targets(kernel_context *, program *, const unit **out);

/* Loads a unit, unless one with the same code and symbols is loaded already. This may move the
 * parts out of *code; free *code in any case. The caller releases the program. */
pk_status programs_load(kernel_context *, unit *code, program **out);

/* Both take the lock. programs_release() accepts NULL. Its last argument says whether a launch may
 * have changed the program's variables. */
void programs_retain(kernel_context *, program *);
void programs_release(kernel_context *, program *, bool has_changed_variables);

/* Finds a kernel by its C++ name or its symbol. If there is none, the PK_ERR_NAME message lists the
 * unit's kernels. `declared` may be NULL. Its parameter list chooses among overloads, and its name
 * is ignored. */
pk_status kernel_choose(const unit *, const char *name, const signature *declared,
                        const unit_kernel **out);

/* A new kernel value, from a description of one of the program's kernels, which is copied.
 * A list in `declared` is required if a parameter is PARAMETER_UNTYPED. */
pk_status kernel_from_description(kernel_context *, program *, const unit_kernel *,
                                  const signature *declared, pk_value *out);

/* kernel_choose() on the program's own unit, then kernel_from_description(). */
pk_status kernel_from_program(kernel_context *, program *, const char *name,
                              const signature *declared, pk_value *out);

/* Fails if the context is closed or was inherited. Otherwise it takes no lock. */
pk_status kernel_context_check_open(kernel_context *);

/* ---- source_kernel.c ---- */

/* A new value for the kernel that `declared` names. The request has the source and the keywords.
 * Fails with PK_ERR_UNSUPPORTED if the kernel would need a second copy of a variable. */
pk_status source_kernel(kernel_context *, const unit_request *, const signature *declared,
                        pk_value *out);

#endif
