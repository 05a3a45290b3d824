/* origins.h: the provenance of every value in a kernel and in the functions that it calls.
 *
 * One solver serves a module's kernels in turn. The cost of each does not grow with the parts of
 * the module that it cannot reach. */
#ifndef PTX_ORIGINS_H
#define PTX_ORIGINS_H

#include "ptx/ir.h"
#include "ptx/slots.h"

enum { ORIGIN_BITS = 64 };

/* A function that the kernel may run, or a variable that it names. */
typedef struct origins_reached {
    struct origins_reached *next;
    const ptx_symbol *symbol;
    ir_function *function; /* NULL for a variable */
    origin_set origin;     /* of a variable */
} origins_reached;

typedef struct {
    origins_reached *functions, *variables; /* the first function is the kernel */
    const ptx_symbol *owners[ORIGIN_BITS];  /* by bit: its first parameter or variable */
    origin_set shared_bits;                 /* the bits that stand for more than one */
    provenance scratch;                     /* all that may be stored in scratch memory */
    slot_map slots;
    origin_set pieces;       /* the slots whose bits a value with MAY_BE_PIECE may have */
    bool has_unknown_code;   /* an unknown function, instruction or label, which may do anything */
    bool may_write_anywhere; /* it uses the heap, or calls through a pointer */
    bool prints, uses_device_runtime;
    bool finds_grid_barrier; /* it reads the registers that hold the barrier's address */
} origins_summary;

typedef struct origins_solver origins_solver;

/* Close the solver whatever this returns. */
pk_status origins_open(ir_module *, origins_solver **out);
void origins_close(origins_solver *);

/* `is_pointer` has an item for each of the entry's parameters. An address in any other parameter
 * is foreign, unless it is in a slot. The summary, and the answers of the functions below, last
 * until the next call. */
pk_status origins_solve(origins_solver *, const ptx_symbol *entry, const bool *is_pointer,
                        ptx_slot_list, const origins_summary **out);

/* Of an operand that `in` reads. It is foreign if the kernel cannot reach that function. */
provenance origins_of(origins_solver *, const ir_instruction *in, const ptx_operand *);

/* For [handle, coordinates] or [tensor map, coordinates]: the array behind it, if that is known. */
provenance origins_behind(origins_solver *, const ir_instruction *in, const ptx_operand *);

/* The bit of one of the entry's parameters; 0 if it is no pointer. */
origin_set origins_of_parameter(const origins_solver *, const ptx_symbol *);

/* The parameter that `[name]` or `[name+8]` lies in, for ld.param or st.param. For a store into a
 * launch's buffer, it is the child's parameter. Otherwise it is NULL. */
const ptx_symbol *origins_parameter_at(const ir_instruction *, const ptx_operand *address);

#endif
