/* dump.c: describes blocks and values. Block 3 is b3, and value 7 of register %r1 is %r1#7. */
#include "ptx/dump.h"

#include "core/text.h"
#include "core/value.h"

#include <string.h>

pk_status dump_find_pass(const char *name, int *out)
{
    static const char *const names[] = {
        [IR_BLOCKS] = "blocks", [IR_DOMINATORS] = "dominators", [IR_LOOPS] = "loops",
        [IR_SSA] = "ssa",       [DUMP_ACCESSES] = "accesses",
    };
    for (*out = 0; *out < (int)COUNT_OF(names); ++*out)
        if (strcmp(name, names[*out]) == 0)
            return PK_OK;
    return error_set(PK_ERR_VALUE,
                     "there is no pass '%s'; choose blocks, dominators, loops, ssa or accesses",
                     name);
}

static void describe_block_name(const char *before, const ir_block *b, text *out)
{
    text_format(out, "%sb%td", before, b - b->function->blocks);
}

static void describe_block(const ir_block *b, text *out)
{
    describe_block_name("", b, out);
    text_add(out, b->is_reachable ? "" : " (unreachable)");
    for (const ir_edge *edge = b->successors; edge; edge = edge->next_successor)
        describe_block_name(edge == b->successors ? " -> " : " ", edge->to, out);
    if (b->dominator)
        describe_block_name(", dominator ", b->dominator, out);
    if (!b->loop)
        return;
    describe_block_name(", loop ", b->loop->header, out);
    if (!ir_is_header(b))
        return;
    text_format(out, " (depth %u", b->loop->depth);
    if (b->loop->parent)
        describe_block_name(", inside ", b->loop->parent->header, out);
    text_add(out, b->loop->is_irreducible ? ", irreducible)" : ")");
}

static void describe_value(const char *before, const ir_value *value, text *out)
{
    static const char *const kinds[] = {
        [IR_UNDEFINED] = "undefined", [IR_EXTERNAL] = "external", [IR_VARIABLE] = "variable"};
    const char *name = value->name->name;
    text_format(out, "%s%.*s#", before, (int)strcspn(name, "."), name);
    if (kinds[value->kind])
        text_add(out, kinds[value->kind]);
    else
        text_format(out, "%u", value->id);
}

static void describe_phi(const ir_value *phi, text *out)
{
    describe_value("", phi, out);
    text_add(out, " = phi");
    for (const ir_edge *edge = phi->block->predecessors; edge; edge = edge->next_predecessor) {
        describe_block_name(edge == phi->block->predecessors ? " " : ", ", edge->from, out);
        describe_value(" ", phi->inputs[edge->index], out);
    }
}

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static void describe_operand(const ptx_operand *o, bool is_written, text *out)
{
    if (o->value)
        describe_value(out->length ? " " : "", o->value, out);
    if (o->value && o->value->previous && is_written)
        describe_value(" or ", o->value->previous, out);
    for (const ptx_operand *item = o->items; item; item = item->next)
        describe_operand(item, is_written, out);
}

/* "%r1#5 or %r1#2 <- %p#3 %r2#4": each result, with any value that it merges; then the reads. */
static void describe_instruction(const ir_instruction *in, text *out)
{
    const ptx_operand *result = ir_result(in);
    if (result)
        describe_operand(result, true, out);
    size_t results_end = out->length;
    text_add(out, results_end ? " <-" : "");
    size_t reads_begin = out->length;
    if (in->guard)
        describe_operand(in->guard, false, out);
    for (const ptx_operand *o = result ? result->next : in->operands; o; o = o->next)
        describe_operand(o, in->op->operation == OP_UNKNOWN, out);
    if (out->length == reads_begin)
        out->length = results_end;
}

static pk_status dump_block(ir_module *m, ir_block *b, text *words)
{
    describe_block(b, words);
    TRY(ir_add_note(m, &b->notes, words));
    for (const ir_value *phi = b->phis; phi; phi = phi->next_phi) {
        describe_phi(phi, words);
        TRY(ir_add_note(m, &b->notes, words));
    }
    for (ir_instruction *in = b->first; in; in = in->next) {
        describe_instruction(in, words);
        TRY(ir_add_note(m, &in->notes, words));
    }
    return PK_OK;
}

pk_status dump_passes(ir_module *m)
{
    text words = {0};
    pk_status status = PK_OK;
    for (const ptx_symbol *s = m->tree->symbols; s && status == PK_OK; s = s->next) {
        ir_function *f = NULL;
        if (s->has_body)
            status = ir_function_of(m, s, &f);
        for (uint32_t i = 0; f && i < f->block_count && status == PK_OK; i++)
            status = dump_block(m, &f->blocks[i], &words);
    }
    text_free(&words);
    return status;
}
