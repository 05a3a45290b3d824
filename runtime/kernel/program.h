/* program.h: a unit, loaded on a context's devices. It has variables of its own, on device 0.
 *
 * Its functions and variables are looked up on first use. */
#ifndef KERNEL_PROGRAM_H
#define KERNEL_PROGRAM_H

#include "array/array.h"
#include "compile/unit.h"
#include "parser/ptx.h"

/* Constant once `function` is set, except for `scheduled`, which the context's lock guards. */
typedef struct {
    backend_function *function; /* on device 0 */
    backend_function_info limits;
    ptx_launch_rules rules; /* set when the program loads */
    sched_kernel scheduled;
} program_function;

typedef struct {
    pk_value array;   /* nil until first used */
    bool has_address; /* if false, the array only orders the kernels that use the variable */
} program_variable;

/* How a variable is used by the kernels that buildkernel has returned so far. */
typedef struct {
    bool is_named, is_changed;
} program_claim;

typedef struct program {
    const unit *code;
    backend_module *modules[MAX_DEVICES]; /* NULL for a device that is not its topology_owner() */
    program_function *functions;          /* one for each of the unit's kernels */
    program_variable *variables;
    void *assembled; /* optional: the cubin that was loaded in place of the unit's PTX */
    size_t assembled_size;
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

/* True if its launches have ended and nobody holds its variables. The scheduler has then forgotten
 * its kernels, and it can be unloaded. Needs the lock. */
bool program_retire(scheduler *, program *);

/* Frees the modules and the variables. The rest stays readable until program_free(). */
void program_unload(const scheduler *, program *);
void program_free(program *);

#endif
