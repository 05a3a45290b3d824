/* blocks.c: decodes a function's instructions into basic blocks, links them, and orders them.
 *
 * A block starts at each label and after each instruction that may branch. */
#include "ptx/passes.h"

/* Branches that share a table could otherwise have edges by the square of the function's size. */
enum { MAX_EDGES = 1 << 22 };

/* ---- Splitting ---- */

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status copy_operands(ptx_arena *arena, const ptx_operand *list, ptx_operand **out)
{
    for (; list; list = list->next, out = &(*out)->next) {
        IR_ALLOCATE(*out, arena, 1);
        **out = *list;
        TRY(copy_operands(arena, list->items, &(*out)->items));
    }
    return PK_OK;
}

static pk_status decode(ir_module *m, const ptx_instruction *parsed, ir_instruction *out)
{
    out->parsed = parsed;
    if (!parsed->opcode)
        return PK_OK;
    if (!(out->op = ir_opcode(m, parsed->opcode)))
        return error_no_memory();
    TRY(copy_operands(&m->arena, parsed->guard, &out->guard));
    return copy_operands(&m->arena, parsed->operands, &out->operands);
}

/* An unknown instruction may branch to any label that it names. */
static bool may_branch(const ir_instruction *in)
{
    if (in->op->operation != OP_UNKNOWN)
        return ir_is_jump(in);
    const ptx_operand *o = in->operands;
    while (o && !(o->symbol && o->symbol->kind == PTX_LABEL))
        o = o->next;
    return o != NULL;
}

/* Labels are among the statements, and have no opcode. */
static bool starts_block(const ir_instruction *statements, size_t i)
{
    return i == 0 || !statements[i].op || (statements[i - 1].op && may_branch(&statements[i - 1]));
}

static pk_status split(ir_function *f)
{
    ir_module *m = f->module;
    size_t count = 0;
    for (const ptx_instruction *parsed = f->symbol->body; parsed; parsed = parsed->next)
        count++;
    ir_instruction *statements;
    IR_ALLOCATE(statements, &m->arena, count);
    f->block_count = 2;
    size_t decoded = 0;
    for (const ptx_instruction *parsed = f->symbol->body; parsed; parsed = parsed->next) {
        TRY(decode(m, parsed, &statements[decoded]));
        f->block_count += starts_block(statements, decoded++);
    }
    IR_ALLOCATE(f->blocks, &m->arena, f->block_count);
    for (uint32_t i = 0; i < f->block_count; i++)
        f->blocks[i].function = f;
    ir_block *b = f->blocks;
    for (size_t i = 0; i < decoded; i++) {
        ir_instruction *in = &statements[i];
        in->block = b += starts_block(statements, i);
        if (in->op) {
            b->last = *(b->last ? &b->last->next : &b->first) = in;
        } else {
            b->label = in->parsed;
            m->symbols[b->label->label->id].block = b;
        }
    }
    return PK_OK;
}

/* ---- Edges ---- */

/* `to` is NULL if the branch names no label. */
static pk_status add_edge(ir_block *from, ir_block *to, size_t *count)
{
    if (!to) {
        if (!from->function->stray_branch)
            from->function->stray_branch = from->last;
        return PK_OK;
    }
    if (++*count > MAX_EDGES)
        return error_set(PK_ERR_UNSUPPORTED, "a function has more than %d branches", MAX_EDGES);
    ir_edge *edge;
    IR_ALLOCATE(edge, &from->function->module->arena, 1);
    *edge = (ir_edge){from, to, from->successors};
    from->successors = edge;
    return PK_OK;
}

/* The edge that falls through ends up last in the list. The search then visits it last, which
 * keeps the reverse postorder close to the order of the text. */
static pk_status add_successors(ir_function *f, ir_block *b, size_t *count)
{
    const ir_instruction *last = b->last;
    if (!last || last->guard || !ir_is_jump(last))
        TRY(add_edge(b, b + 1, count));
    if (!last || !may_branch(last))
        return PK_OK;
    const ptx_operand *o = last->operands;
    switch (last->op->operation) {
    case OP_BRA:
        return add_edge(b, ir_labelled(f, o), count);
    case OP_BRX:
        o = ir_branch_table(last);
        do
            TRY(add_edge(b, ir_labelled(f, o), count));
        while (o && (o = o->next));
        return PK_OK;
    case OP_UNKNOWN:
        for (; o; o = o->next)
            if (ir_labelled(f, o))
                TRY(add_edge(b, ir_labelled(f, o), count));
        return PK_OK;
    default:
        return add_edge(b, &f->blocks[f->block_count - 1], count);
    }
}

/* ---- The depth-first search ---- */

static void reach(ir_function *f, ir_block *b, ir_block *parent, ir_edge **untried)
{
    b->is_reachable = true;
    b->search_parent = parent;
    b->preorder = f->reachable_count++;
    f->preorder[b->preorder] = b;
    untried[b->preorder] = b->successors;
}

static pk_status search(ir_function *f, ptx_arena *scratch)
{
    ir_edge **untried; /* by preorder: the next edge to follow out of each block */
    IR_ALLOCATE(untried, scratch, f->block_count);
    IR_ALLOCATE(f->preorder, &f->module->arena, f->block_count);
    IR_ALLOCATE(f->order, &f->module->arena, f->block_count);
    f->order += f->block_count; /* It is filled backwards, as the blocks are left. */
    reach(f, f->blocks, NULL, untried);
    for (ir_block *b = f->blocks; b;) {
        ir_edge *edge = untried[b->preorder];
        if (!edge) {
            *--f->order = b;
            b = b->search_parent;
            continue;
        }
        untried[b->preorder] = edge->next_successor;
        edge->index = edge->to->predecessor_count++;
        edge->next_predecessor = edge->to->predecessors;
        edge->to->predecessors = edge;
        if (!edge->to->is_reachable) {
            reach(f, edge->to, b, untried);
            b = edge->to;
        }
    }
    for (uint32_t i = 0; i < f->reachable_count; i++)
        f->order[i]->order = i;
    return PK_OK;
}

pk_status ir_find_blocks(ir_function *f, ptx_arena *scratch)
{
    TRY(split(f));
    size_t edge_count = 0;
    for (uint32_t i = 0; i + 1 < f->block_count; i++)
        TRY(add_successors(f, &f->blocks[i], &edge_count));
    return search(f, scratch);
}
