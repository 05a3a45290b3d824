/* program.h: a unit, loaded on a context's devices. It has variables of its own, on device 0.
 *
 * Its functions and variables are looked up when they are first wanted. */
#ifndef KERNEL_PROGRAM_H
#define KERNEL_PROGRAM_H

#include "array/array.h"
#include "compile/unit.h"
#include "parser/ptx.h"

/* Fixed once `function` is set, but for `scheduled`, which the context's lock guards. */
typedef struct {
    backend_function *function; /* on device 0 */
    backend_function_info limits;
    ptx_launch_rules rules; /* from the load on */
    sched_kernel scheduled;
} program_function;

typedef struct {
    pk_value array;   /* nil until it is wanted */
    bool has_address; /* else the array only orders the kernels that use the variable */
} program_variable;

/* What the kernels that buildkernel has given out do with a variable. */
typedef struct {
    bool is_named, is_changed;
} program_claim;

typedef struct program {
    const unit *code;
    backend_module *modules[MAX_DEVICES]; /* NULL for a device that is not its topology_owner() */
    program_function *functions;          /* one for each of the unit's kernels */
    program_variable *variables;
    /* The context's lock guards these two. */
    program_claim *claims; /* one for each variable */
    struct program *next;  /* borrowed: the same source again, with another template instance */
} program;

/* Slow, and needs no lock. The unit outlives the program. On failure *out is all zeros. */
pk_status program_load(const scheduler *, const unit *, program *out);

/* These take the lock. The function lives as long as the program; the array is retained. */
pk_status program_find_function(scheduler *, program *, size_t index, program_function **out);
pk_status program_find_variable(scheduler *, array_context *, program *, size_t index,
                                program_variable *out);

/* Whether its work has ended and nobody has its variables. If so, the scheduler has
 * forgotten its kernels, and it can be unloaded. Needs the lock. */
bool program_retire(scheduler *, program *);

/* Gives back the modules and the variables. The rest stays readable until program_free(). */
void program_unload(const scheduler *, program *);
void program_free(program *);

#endif
