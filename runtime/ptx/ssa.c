/* ssa.c: gives each read and write of a register its SSA value.
 *
 * This is Cytron's algorithm, pruned: a phi goes in the iterated dominance frontier of a
 * register's writes, but only where the register is live. Compilers write most registers once,
 * and those need no search at all.
 *
 * SSA form can be as large as the square of the function. So the search for phis has a budget in
 * proportion to the function's size, and a register that comes after it is spent is left as an
 * IR_VARIABLE. */
#include "ptx/passes.h"

#include <string.h>

enum { BASE_BUDGET = 1 << 20, BUDGET_PER_OPERAND = 64, PHI_INPUT_COST = 8 };

typedef struct block_list {
    struct block_list *next;
    ir_block *block;
} block_list;

typedef struct definition {
    struct definition *earlier;
    ir_value *value;
} definition;

typedef struct register_state {
    struct register_state *next, *next_in_bucket;
    const ptx_operand *name;
    block_list *writers;
    block_list *readers;     /* the blocks that read it before they write it */
    definition *definitions; /* the latest first */
    ir_value *initial;       /* the undefined value; or the only one, if it is not in SSA form */
} register_state;

typedef struct {
    block_list *frontier;
    const register_state *written, *live, *has_phi; /* each marks the block for one register */
} block_state;

typedef struct {
    ir_function *function;
    ptx_arena *scratch;
    register_state *registers, **registers_end, **buckets;
    size_t operand_count, bucket_count;
    block_state *blocks; /* by order */
    ir_block **stack;
    int64_t budget;
} builder;

/* ---- Walking the operands ---- */

typedef enum { READ, OVERWRITE, MERGE } use_kind;
typedef pk_status visitor(builder *, ir_instruction *, ptx_operand *, use_kind);

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status visit_operand(builder *s, ir_instruction *in, ptx_operand *o, use_kind use,
                               visitor *visit)
{
    if (o->symbol && o->symbol->kind == PTX_REG)
        return visit(s, in, o, use == OVERWRITE && strchr(o->name, '.') ? MERGE : use);
    for (ptx_operand *item = o->items; item; item = item->next)
        TRY(visit_operand(s, in, item, use, visit));
    return PK_OK;
}

/* Visits each register operand of a block: an instruction's reads first, and then its writes. */
static pk_status visit_block(builder *s, const ir_block *b, visitor *visit)
{
    for (ir_instruction *in = b->first; in; in = in->next) {
        ptx_operand *result = ir_result(in);
        if (in->guard)
            TRY(visit_operand(s, in, in->guard, READ, visit));
        /* An unknown instruction may read and write every register that it names. */
        use_kind use = in->op->operation == OP_UNKNOWN ? MERGE : READ;
        for (ptx_operand *o = result ? result->next : in->operands; o; o = o->next)
            TRY(visit_operand(s, in, o, use, visit));
        bool merges = in->guard || in->op->result == RESULT_UPDATED;
        if (result)
            TRY(visit_operand(s, in, result, merges ? MERGE : OVERWRITE, visit));
    }
    return PK_OK;
}

static pk_status visit_function(builder *s, visitor *visit)
{
    for (uint32_t i = 0; i < s->function->reachable_count; i++)
        TRY(visit_block(s, s->function->order[i], visit));
    return PK_OK;
}

/* ---- Finding the registers ---- */

static pk_status count_operand(builder *s, ir_instruction *in, ptx_operand *o, use_kind use)
{
    (void)in, (void)o, (void)use;
    s->operand_count++;
    return PK_OK;
}

/* Registers are kept in a hash table, because %r<1000000> says little of how many are used. */
static pk_status find_register(builder *s, const ptx_operand *o, register_state **out)
{
    register_state **slot = &s->buckets[(o->symbol->id * 0x9e3779b1U + o->index) % s->bucket_count];
    while (*slot && ((*slot)->name->symbol != o->symbol || (*slot)->name->index != o->index))
        slot = &(*slot)->next_in_bucket;
    if (!*slot) {
        IR_ALLOCATE(*slot, s->scratch, 1);
        (*slot)->name = o;
        *s->registers_end = *slot;
        s->registers_end = &(*slot)->next;
    }
    *out = *slot;
    return PK_OK;
}

static bool starts_with(const block_list *list, const ir_block *b)
{
    return list && list->block == b;
}

/* Does nothing if the block was the last one added. */
static pk_status add_block(builder *s, block_list **list, ir_block *b)
{
    if (starts_with(*list, b))
        return PK_OK;
    block_list *added;
    IR_ALLOCATE(added, s->scratch, 1);
    *added = (block_list){*list, b};
    *list = added;
    return PK_OK;
}

static pk_status record_use(builder *s, ir_instruction *in, ptx_operand *o, use_kind use)
{
    register_state *r;
    TRY(find_register(s, o, &r));
    if (use != OVERWRITE && !starts_with(r->writers, in->block))
        TRY(add_block(s, &r->readers, in->block));
    return use == READ ? PK_OK : add_block(s, &r->writers, in->block);
}

/* ---- Placing phis ---- */

static pk_status new_value(builder *s, const register_state *r, ir_value_kind kind, ir_value **out)
{
    IR_ALLOCATE(*out, &s->function->module->arena, 1);
    **out = (ir_value){kind, s->function->value_count++, r->name};
    return PK_OK;
}

static pk_status find_frontiers(builder *s)
{
    for (uint32_t i = 0; i < s->function->reachable_count && s->budget > 0; i++) {
        ir_block *b = s->function->order[i];
        for (const ir_edge *edge = b->predecessors; edge; edge = edge->next_predecessor) {
            for (const ir_block *up = edge->from; up != b->dominator; up = up->dominator) {
                block_list **frontier = &s->blocks[up->order].frontier;
                if (starts_with(*frontier, b))
                    break;
                TRY(add_block(s, frontier, b));
                s->budget -= PHI_INPUT_COST;
            }
        }
    }
    return PK_OK;
}

/* Marks the blocks that write the register, and those at whose start it is live. */
static void mark_live(builder *s, const register_state *r)
{
    size_t depth = 0;
    for (const block_list *l = r->writers; l; l = l->next)
        s->blocks[l->block->order].written = r;
    for (const block_list *l = r->readers; l; l = l->next) {
        s->blocks[l->block->order].live = r;
        s->stack[depth++] = l->block;
    }
    while (depth) {
        for (const ir_edge *e = s->stack[--depth]->predecessors; e; e = e->next_predecessor) {
            block_state *from = &s->blocks[e->from->order];
            s->budget--;
            if (from->written != r && from->live != r) {
                from->live = r;
                s->stack[depth++] = e->from;
            }
        }
    }
}

static pk_status add_phi(builder *s, const register_state *r, ir_block *b)
{
    ir_value *phi;
    TRY(new_value(s, r, IR_PHI, &phi));
    IR_ALLOCATE(phi->inputs, &s->function->module->arena, b->predecessor_count);
    phi->block = b;
    phi->next_phi = b->phis;
    b->phis = phi;
    s->budget -= (int64_t)PHI_INPUT_COST * b->predecessor_count;
    return PK_OK;
}

static pk_status place_phis(builder *s, const register_state *r)
{
    mark_live(s, r);
    size_t depth = 0;
    for (const block_list *l = r->writers; l; l = l->next)
        s->stack[depth++] = l->block;
    while (depth) {
        for (const block_list *l = s->blocks[s->stack[--depth]->order].frontier; l; l = l->next) {
            block_state *join = &s->blocks[l->block->order];
            s->budget--;
            if (join->live != r || join->has_phi == r)
                continue;
            join->has_phi = r;
            TRY(add_phi(s, r, l->block));
            if (join->written != r)
                s->stack[depth++] = l->block;
        }
    }
    return PK_OK;
}

static bool may_need_phis(const register_state *r)
{
    if (!r->writers)
        return false;
    const ir_block *writer = r->writers->block;
    for (const block_list *l = r->readers; l; l = l->next)
        if (r->writers->next || l->block == writer || !ir_dominates(writer, l->block))
            return true;
    return false;
}

/* The reader numbers symbols as it meets their ends, so a function follows its own variables. */
static bool is_declared_in_body(const ptx_symbol *function, const ptx_symbol *symbol)
{
    return function->variables && symbol->id >= function->variables->id &&
           symbol->id < function->id;
}

static pk_status prepare_register(builder *s, register_state *r)
{
    if (!is_declared_in_body(s->function->symbol, r->name->symbol))
        return new_value(s, r, IR_EXTERNAL, &r->initial);
    if (!may_need_phis(r))
        return PK_OK;
    return s->budget > 0 ? place_phis(s, r) : new_value(s, r, IR_VARIABLE, &r->initial);
}

/* ---- Renaming ---- */

static pk_status define(builder *s, register_state *r, ir_value *value)
{
    definition *added;
    IR_ALLOCATE(added, s->scratch, 1);
    *added = (definition){r->definitions, value};
    r->definitions = added;
    return PK_OK;
}

/* Blocks are renamed in a preorder of the dominator tree. So a definition that does not dominate
 * this block dominates no later one either, and can be dropped. */
static pk_status current_value(builder *s, register_state *r, const ir_block *b, ir_value **out)
{
    while (r->definitions && !ir_dominates(r->definitions->value->block, b))
        r->definitions = r->definitions->earlier;
    if (!r->definitions && !r->initial)
        TRY(new_value(s, r, IR_UNDEFINED, &r->initial));
    *out = r->definitions ? r->definitions->value : r->initial;
    return PK_OK;
}

static pk_status rename_operand(builder *s, ir_instruction *in, ptx_operand *o, use_kind use)
{
    register_state *r;
    TRY(find_register(s, o, &r));
    if (use == READ || (r->initial && r->initial->kind != IR_UNDEFINED))
        return current_value(s, r, in->block, &o->value);
    TRY(new_value(s, r, IR_RESULT, &o->value));
    o->value->block = in->block;
    o->value->definition = in;
    if (use == MERGE)
        TRY(current_value(s, r, in->block, &o->value->previous));
    return define(s, r, o->value);
}

static pk_status rename_block(builder *s, const ir_block *b)
{
    register_state *r;
    for (ir_value *phi = b->phis; phi; phi = phi->next_phi) {
        TRY(find_register(s, phi->name, &r));
        TRY(define(s, r, phi));
    }
    TRY(visit_block(s, b, rename_operand));
    for (const ir_edge *edge = b->successors; edge; edge = edge->next_successor) {
        for (const ir_value *phi = edge->to->phis; phi; phi = phi->next_phi) {
            TRY(find_register(s, phi->name, &r));
            TRY(current_value(s, r, b, &phi->inputs[edge->index]));
        }
    }
    return PK_OK;
}

pk_status ir_build_ssa(ir_function *f, ptx_arena *scratch)
{
    builder s = {f, scratch, .registers_end = &s.registers};
    TRY(visit_function(&s, count_operand));
    s.bucket_count = s.operand_count / 2 + 1;
    s.budget = BASE_BUDGET + BUDGET_PER_OPERAND * (int64_t)(s.operand_count + f->block_count);
    IR_ALLOCATE(s.buckets, scratch, s.bucket_count);
    IR_ALLOCATE(s.blocks, scratch, f->reachable_count);
    IR_ALLOCATE(s.stack, scratch, f->reachable_count);
    TRY(visit_function(&s, record_use));
    TRY(find_frontiers(&s));
    for (register_state *r = s.registers; r; r = r->next)
        TRY(prepare_register(&s, r));
    for (uint32_t i = 0; i < f->reachable_count; i++)
        s.stack[f->order[i]->dominated_begin] = f->order[i];
    for (uint32_t i = 0; i < f->reachable_count; i++)
        TRY(rename_block(&s, s.stack[i]));
    return PK_OK;
}
