/* taint.h: where each value of a kernel may have come from. Private to access.c. */
#ifndef PTX_TAINT_H
#define PTX_TAINT_H

#include "parser/ptx.h"
#include "polykern.h"

/* One bit for each pointer parameter and module variable. Past 63 they share bits,
 * which can only add accesses. */
typedef uint64_t origin_set;

/* Shared, local and parameter memory, none of which outlasts the launch. */
#define ORIGIN_SCRATCH ((origin_set)1)

enum {
    /* It may be something other than an origin's address plus an offset. */
    TAINT_BASELESS = 1,
    /* It may hold a number from memory or from a parameter that is no pointer. */
    TAINT_FOREIGN = 2,
    /* An origin's address may have been subtracted, or worse, in making it. */
    TAINT_CANCELS = 4,
    /* A scratch address may have been subtracted, or worse, from something with no origin.
     * Added to another scratch address, the result can point anywhere. */
    TAINT_CANCELS_SCRATCH = 8,
    /* It may come from the address of the grid's barrier, other than through memory. */
    TAINT_GRID_BARRIER = 16,
    /* An origin's address may have gone into it by arithmetic that makes it look like none. */
    TAINT_ENCODED = 256,
    /* These last only while the value is neither scaled nor otherwise mangled. */
    TAINT_MAY_POINT = 32,   /* it may be a foreign address, intact */
    TAINT_REBASES = 64,     /* it may be a foreign address less another, or the reverse */
    TAINT_IN_SCRATCH = 128, /* it may be a scratch address plus an offset */
    TAINT_INTACT = 512      /* it may be an origin's address plus an offset */
};

typedef struct {
    origin_set origins; /* every address that went into it, by any operation */
    unsigned flags;
} taint_value;

typedef struct {
    size_t first_node; /* of its values in `nodes`, plus 1; 0 if it has none */
    origin_set origin;
    const ptx_symbol *definition; /* of a function that was looked up */
    bool is_reached;              /* a function that may run, or a variable that is named */
} taint_symbol;

/* It serves one kernel after another, each at a cost that the rest of the module adds nothing to.
 */
typedef struct {
    const ptx_module *module;
    taint_symbol *symbols; /* by id */
    taint_value *nodes;    /* registers, and the parameters of functions and calls */
    taint_value **filled;  /* the nodes that hold anything */
    const ptx_symbol **functions, **variables; /* those reached; the first function is the kernel */
    size_t filled_count, function_count, variable_count, origin_count;
    taint_value scratch;     /* all that was stored in scratch memory */
    bool has_unknown_call;   /* which may also store any address */
    bool may_write_anywhere; /* it uses the heap, or calls through a pointer */
    bool prints, finds_grid_barrier;
    bool changed, gave_up;
} taint_flow;

/* Free the flow whatever this returns. */
pk_status taint_open(taint_flow *, const ptx_module *);
void taint_free(taint_flow *);

void taint_solve(taint_flow *, const ptx_symbol *entry, const bool *is_pointer);

/* All that the operand's registers and symbols may hold. */
taint_value taint_of(taint_flow *, const ptx_operand *);

/* Whether the instruction's addresses can only be in scratch memory. */
bool taint_stays_in_scratch(const char *opcode);

#endif
