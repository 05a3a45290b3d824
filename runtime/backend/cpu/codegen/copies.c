/* copies.c: finds the registers that only hold a constant or a copy of another register.
 *
 * NVRTC leaves its moves for the GPU's assembler to remove. Here each one would cost a pass over
 * the lanes. */
#include "backend/cpu/codegen/emit.h"

#include <string.h>

/* How many instructions after a move are searched for the uses of its result. */
enum { MAX_DISTANCE = 64 };

static u32 count_in(const translator *t, const ptx_operand *o, const register_info *reg)
{
    u32 count = register_of(t, o) == reg;
    for (const ptx_operand *item = o->items; item; item = item->next)
        count += count_in(t, item, reg);
    return count;
}

static void count_uses(translator *t, const ptx_operand *o, const ir_instruction *in, bool writes)
{
    register_info *info = register_of(t, o);
    if (info && !info->occurrences++)
        info->first_in = in;
    if (info && writes) {
        info->writes++;
        info->written_in = t->block;
    }
    for (const ptx_operand *item = o->items; item; item = item->next)
        count_uses(t, item, in, writes);
}

static void count_operand_uses(translator *t, const ir_instruction *in)
{
    for (const ptx_operand *o = in->operands; o; o = o->next)
        count_uses(t, o, in, o == ir_result(in));
}

static bool is_whole_register(const translator *t, const ptx_operand *o, u32 bits)
{
    return register_of(t, o) && !register_is_predicate(o->symbol) && !o->negated &&
           8 * o->symbol->size == bits;
}

/* The width of an unconditional move of one value to a register; otherwise 0. */
static u32 bits_moved(const translator *t, const ir_instruction *in)
{
    if (in->op->operation != OP_MOV && strcmp(in->op->spelling, "cvta.to.global.u64") != 0)
        return 0;
    u32 bits = in->op->types[0].bits;
    const ptx_operand *to = in->operands;
    bool is_plain = in->op->vector == 1 && (bits == 32 || bits == 64) && !in->guard && to &&
                    to->next && !to->next->next;
    return is_plain && is_whole_register(t, to, bits) ? bits : 0;
}

/* Whether every use of the copy follows in the same block, before its source changes. */
static bool is_used_before_source_changes(const translator *t, const ir_instruction *move,
                                          const register_info *copy, const register_info *source)
{
    u32 left = copy->occurrences - 1, distance = 0;
    for (const ir_instruction *in = move->next; left && in; in = in->next) {
        if (distance++ == MAX_DISTANCE || (ir_result(in) && count_in(t, ir_result(in), source)))
            return false;
        for (const ptx_operand *o = in->operands; o; o = o->next)
            left -= count_in(t, o, copy);
    }
    return !left;
}

static void consider_move(translator *t, const ir_instruction *in)
{
    u32 bits = bits_moved(t, in);
    register_info *copy = bits ? register_of(t, in->operands) : NULL;
    if (!copy || copy->writes != 1 || copy->first_in != in)
        return;
    const ptx_operand *from = in->operands->next;
    if (operand_is_number(from)) {
        copy->number = from;
        copy->needless_move = in;
        return;
    }
    register_info *source = is_whole_register(t, from, bits) ? register_of(t, from) : NULL;
    if (!source || source == copy)
        return;
    const flow_block *entry = t->routine->flow.order[0];
    bool is_direct = source == &t->symbols[from->symbol->id].registers[from->index];
    bool never_changes =
        source->number || (source->writes == 1 && source->written_in == entry && !entry->latch);
    bool changes_with_copy = is_direct && source->writes == 1 && source->written_in == t->block &&
                             source->is_written_above;
    if (never_changes || changes_with_copy || is_used_before_source_changes(t, in, copy, source)) {
        copy->original = source;
        copy->needless_move = in;
    }
}

static void visit_move(translator *t, const ir_instruction *in)
{
    consider_move(t, in);
    register_info *result = register_of(t, ir_result(in));
    if (result)
        result->is_written_above = true;
}

static void each_instruction(translator *t, void (*visit)(translator *, const ir_instruction *))
{
    for (t->routine = t->routines; t->routine; t->routine = t->routine->next)
        for (u32 i = 0; i < t->routine->flow.order_count; i++) {
            t->block = t->routine->flow.order[i];
            for (const ir_instruction *in = flow_instructions(t->block); in; in = in->next)
                if (in->op->operation != OP_DIRECTIVE)
                    visit(t, in);
        }
}

void copies_find(translator *t)
{
    if (t->recursive)
        return;
    each_instruction(t, count_operand_uses);
    each_instruction(t, visit_move);
}

bool copies_skip_move(translator *t)
{
    const ptx_operand *to = t->instruction->operands;
    const register_info *info =
        register_of(t, to) ? &t->symbols[to->symbol->id].registers[to->index] : NULL;
    if (!info || info->needless_move != t->instruction)
        return false;
    if (info->original)
        return true;
    /* A run still reads a constant from its register, so the register must be filled. */
    u32 bits = register_bits(to->symbol);
    emit_for_warp(t);
    if (t->final_pass && info->lasting)
        emit(t, "lane_mov%u(R(%u), %s, ~0u);\n", bits, info->place, register_whole(t, to, false));
    return true;
}
