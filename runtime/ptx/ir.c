/* ir.c: the pipeline, and what the passes share. */
#include "ptx/passes.h"

#include <search.h>
#include <string.h>

static pk_status (*const pipeline[])(ir_function *, ptx_arena *scratch) = {
    [IR_BLOCKS] = ir_find_blocks,
    [IR_DOMINATORS] = ir_find_dominators,
    [IR_LOOPS] = ir_find_loops,
    [IR_SSA] = ir_build_ssa,
};

pk_status ir_open(ir_module *m, const ptx_module *tree, ir_pass last_pass)
{
    *m = (ir_module){tree, last_pass};
    IR_ALLOCATE(m->symbols, &m->arena, tree->symbol_count);
    return PK_OK;
}

static void leave_to_arena(void *item)
{
    (void)item;
}

void ir_close(ir_module *m)
{
    tdestroy(m->opcodes, leave_to_arena);
    ptx_arena_free(&m->arena);
}

pk_status ir_function_of(ir_module *m, const ptx_symbol *function, ir_function **out)
{
    if ((*out = m->symbols[function->id].function))
        return PK_OK;
    ir_function *f;
    IR_ALLOCATE(f, &m->arena, 1);
    *f = (ir_function){m, function};
    ptx_arena scratch = {0};
    pk_status status = PK_OK;
    for (ir_pass pass = 0; pass <= m->last_pass && status == PK_OK; pass++)
        status = pipeline[pass](f, &scratch);
    ptx_arena_free(&scratch);
    if (status == PK_OK)
        *out = m->symbols[function->id].function = f;
    return status;
}

static int by_spelling(const void *a, const void *b)
{
    return strcmp(((const opcode *)a)->spelling, ((const opcode *)b)->spelling);
}

const opcode *ir_opcode(ir_module *m, const char *spelling)
{
    const opcode *const *known = tfind(&(opcode){spelling}, &m->opcodes, by_spelling);
    if (known)
        return *known;
    opcode *op = ptx_arena_allocate(&m->arena, sizeof *op + strlen(spelling) + 1);
    if (!op)
        return NULL;
    *op = opcode_decode(spelling, (char *)(op + 1));
    return tsearch(op, &m->opcodes, by_spelling) ? op : NULL;
}

pk_status ir_add_note(ir_module *m, ir_note **notes, text *comment)
{
    if (comment->failed || !comment->length)
        return text_status(comment);
    while (*notes)
        notes = &(*notes)->next;
    if (!(*notes = ptx_arena_allocate(&m->arena, sizeof **notes + comment->length + 1)))
        return error_no_memory();
    memcpy((*notes)->words, comment->data, comment->length);
    comment->length = 0;
    return PK_OK;
}

ptx_operand *ir_result(const ir_instruction *in)
{
    ptx_operand *first = in->operands;
    if (!first || in->op->result == RESULT_NONE || first->kind == PTX_ADDRESS)
        return NULL;
    return in->op->operation != OP_CALL || first->kind == PTX_LIST ? first : NULL;
}

bool ir_is_jump(const ir_instruction *in)
{
    opcode_operation op = in->op->operation;
    return op == OP_BRA || op == OP_BRX || op == OP_RET || op == OP_EXIT || op == OP_TRAP;
}

ir_block *ir_labelled(const ir_function *f, const ptx_operand *o)
{
    bool is_label = o && o->symbol && o->symbol->kind == PTX_LABEL;
    return is_label ? f->module->symbols[o->symbol->id].block : NULL;
}

const ptx_operand *ir_branch_table(const ir_instruction *in)
{
    const ir_block *b = in->operands ? ir_labelled(in->block->function, in->operands->next) : NULL;
    bool is_table = b && b->first && strcmp(b->first->op->spelling, ".branchtargets") == 0;
    return is_table ? b->first->operands : NULL;
}

ir_call ir_call_of(const ir_instruction *in)
{
    if (in->op->operation != OP_CALL)
        return (ir_call){0};
    const ptx_operand *results = ir_result(in), *target = results ? results->next : in->operands;
    ir_call call = {results ? results->items : NULL, target};
    if (target && target->next && target->next->kind == PTX_LIST)
        call.arguments = target->next->items;
    if (target && target->symbol && target->symbol->kind == PTX_FUNC)
        call.callee = target->symbol;
    return call;
}
