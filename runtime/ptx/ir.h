/* ir.h: the IR of kernels: basic blocks of decoded instructions, dominators, loops and SSA values.
 *
 * The IR stands on the reader's tree, which supplies the symbols and must outlive it. Instructions
 * and operands are the IR's own copies, so a pass may change them. Registers keep their names,
 * and SSA values are attached to the operands, so the IR can always be printed as PTX.
 *
 * Threads: one thread at a time may use a module. Several modules may share one tree. */
#ifndef PTX_IR_H
#define PTX_IR_H

#include "core/text.h"
#include "parser/ptx.h"
#include "parser/ptx_arena.h"
#include "ptx/opcode.h"

typedef struct ir_block ir_block;
typedef struct ir_function ir_function;
typedef struct ir_module ir_module;

/* A comment for the printer to show. */
typedef struct ir_note {
    struct ir_note *next;
    char words[];
} ir_note;

typedef struct ir_instruction {
    struct ir_instruction *next; /* in its block */
    ir_block *block;
    const opcode *op;
    ptx_operand *guard, *operands;
    const ptx_instruction *parsed; /* has its line and the directives before it; NULL if added */
    ir_note *notes;
} ir_instruction;

typedef enum {
    IR_UNDEFINED, /* what a register holds before its first write */
    IR_RESULT,    /* what an instruction writes */
    IR_PHI,
    /* These two kinds are not in SSA form: all reads and writes of the register share one value. */
    IR_EXTERNAL, /* a parameter or result of the function, or a register of the module */
    IR_VARIABLE, /* a register whose phis would have been too costly to place */
} ir_value_kind;

/* An operand that reads a register points to the value that it reads. An operand that writes one
 * points to the value that it defines. The carry flag is no value. */
typedef struct ir_value {
    ir_value_kind kind;
    uint32_t id;                      /* below the function's value_count */
    const ptx_operand *name;          /* some operand that names its register */
    const ir_block *block;            /* of a result or a phi */
    const ir_instruction *definition; /* of a result */
    /* Of a result that may leave some of the register as it was: the value before. That is so if
     * the instruction is guarded or unknown, accumulates, or writes one component. */
    struct ir_value *previous;
    struct ir_value **inputs; /* of a phi: one for each predecessor, by the edge's `index` */
    struct ir_value *next_phi;
} ir_value;

typedef struct ir_edge {
    ir_block *from, *to;
    struct ir_edge *next_successor, *next_predecessor;
    uint32_t index; /* among the predecessors of `to` */
} ir_edge;

/* A loop is a header and those of its descendants, in the depth-first search, that lead back to it
 * through other descendants. Every cycle passes through the header of a loop that contains it. */
typedef struct ir_loop {
    ir_block *header;
    struct ir_loop *parent;
    uint32_t depth;      /* 1 for an outermost loop */
    bool is_irreducible; /* it can be entered other than through its header */
} ir_loop;

struct ir_block {
    ir_function *function;
    const ptx_instruction *label; /* may be NULL */
    ir_instruction *first, *last; /* both NULL if it is empty */
    ir_edge *successors;
    bool is_reachable;     /* if not, the fields below stay 0, and its operands have no values */
    ir_edge *predecessors; /* only the reachable ones */
    uint32_t predecessor_count;

    /* Its place in a depth-first search from the entry. */
    ir_block *search_parent;
    uint32_t preorder, order; /* its indices in the function's arrays of those names */

    ir_block *dominator; /* the immediate one; NULL for the entry */
    /* In a preorder of the dominator tree, it and the blocks that it dominates have these numbers.
     */
    uint32_t dominated_begin, dominated_end;

    ir_loop *loop; /* the innermost that contains it; or NULL */
    ir_value *phis;
    ir_note *notes;
};

struct ir_function {
    ir_module *module;
    const ptx_symbol *symbol;
    /* In the order of the text, so a block falls through to the next. The first is the entry and
     * the last is the exit, and both are empty. `ret`, `exit` and `trap` lead to the exit. */
    ir_block *blocks;
    uint32_t block_count;
    /* The reachable blocks. `order` is the reverse postorder: only back edges run against it. */
    ir_block **preorder, **order;
    uint32_t reachable_count;
    /* A branch to a label that does not exist; or NULL. The graph lacks that branch's edge. */
    const ir_instruction *stray_branch;
    uint32_t value_count;
};

/* The passes that build a function, in order. */
typedef enum { IR_BLOCKS, IR_DOMINATORS, IR_LOOPS, IR_SSA, IR_LAST_PASS = IR_SSA } ir_pass;

struct ir_module {
    const ptx_module *tree;
    ir_pass last_pass;
    union {
        ir_function *function; /* once it has been built */
        ir_block *block;       /* of a label */
    } * symbols;               /* by id */
    void *opcodes;             /* for tsearch() */
    ptx_arena arena;
};

/* Builds no function yet. Close the module whatever this returns. */
pk_status ir_open(ir_module *, const ptx_module *, ir_pass last_pass);
void ir_close(ir_module *);

/* Runs the passes on a function that has a body, the first time that it is asked for. */
pk_status ir_function_of(ir_module *, const ptx_symbol *function, ir_function **out);

/* Decodes each spelling once. `spelling` must outlive the module. NULL if memory ran out. */
const opcode *ir_opcode(ir_module *, const char *spelling);

/* Moves `comment`, unless it is empty, to the end of the notes of a block or an instruction. */
pk_status ir_add_note(ir_module *, ir_note **notes, text *comment);

/* ---- Instructions ---- */

/* The operand that the instruction writes, which is its first; or NULL. */
ptx_operand *ir_result(const ir_instruction *);

/* Whether control never passes to the next instruction, if the guard holds. */
bool ir_is_jump(const ir_instruction *);

/* NULL unless the operand, which may be NULL, names a label. */
ir_block *ir_labelled(const ir_function *, const ptx_operand *);

/* The labels that a brx.idx chooses from; or NULL. */
const ptx_operand *ir_branch_table(const ir_instruction *);

/* call [(results),] target [, (arguments)] */
typedef struct {
    const ptx_operand *results, *target, *arguments; /* each may be NULL */
    const ptx_symbol *callee; /* the function that the target names; or NULL */
} ir_call;

/* All NULL unless the instruction is a call. */
ir_call ir_call_of(const ir_instruction *);

/* ---- Blocks. They must be reachable. ---- */

static inline bool ir_dominates(const ir_block *a, const ir_block *b)
{
    return a->dominated_begin <= b->dominated_begin && b->dominated_begin < a->dominated_end;
}

/* Whether an edge between these blocks goes back to the header of a loop that contains both. */
static inline bool ir_is_back_edge(const ir_block *from, const ir_block *to)
{
    return to->order <= from->order;
}

static inline bool ir_is_header(const ir_block *b)
{
    return b->loop && b->loop->header == b;
}

#endif
