/* wide.c: the instructions on 128 bits, which only move them: mov, ld, st and atom.
 *
 * Such a register is too wide for the register file, so it is a variable in its function's frame.
 * Values pass through the generated code's `parts`. */
#include "backend/cpu/codegen/emit.h"

enum { WIDE_BYTES = 16 };

/* Copies between an operand and `parts`, from the word `first` on. */
static void move_parts(translator *t, const ptx_operand *o, u32 first, bool writes)
{
    bool is_register =
        o && o->symbol && o->symbol->kind == PTX_REG && o->symbol->size == WIDE_BYTES;
    scalar_type type = TYPE_UNSIGNED(operand_element(o, 3) ? 32 : 64);
    for (u32 i = 0; i < 8 * WIDE_BYTES / type.bits; i++) {
        const char *part = phrase(t, "((u%u *)(parts + %u))[%u]", type.bits, first, i);
        const char *word = is_register
                               ? phrase(t, "((u64 *)%s)[%u]", operand_symbol_address(t, o->symbol),
                                        2 * o->index + i)
                               : NULL;
        if (word)
            emit(t, "%s = %s;\n", writes ? word : part, writes ? part : word);
        else if (writes)
            operand_write(t, operand_element(o, i), type, part);
        else
            emit(t, "%s = %s;\n", part, operand_read(t, operand_element(o, i), type));
    }
}

void emit_wide(translator *t)
{
    static const struct {
        const char *form;
        bool has_result;
        u32 inputs;
        int combination;
    } rules[] = {
        {"mov.b128", true, 1},
        {"ld.b128", true, 0, COMBINE_OR},
        {"ldu.b128", true, 0, COMBINE_OR},
        {"st.b128", false, 1, COMBINE_EXCHANGE},
        {"atom.exch.b128", true, 1, COMBINE_EXCHANGE},
        {"atom.cas.b128", true, 2, COMBINE_CAS},
    };
    size_t i = 0;
    while (i < COUNT_OF(rules) && !opcode_same_form(t->op.form, rules[i].form))
        i++;
    if (i == COUNT_OF(rules)) {
        emit_unsupported(t);
        return;
    }
    u32 has_address = t->op.operation != OP_MOV, first = rules[i].has_result + has_address;
    for (u32 input = 0; input < rules[i].inputs; input++)
        move_parts(t, operand_at(t, first + input), 2 * input, false);
    if (has_address) {
        memory_locate(t, operand_at(t, first - 1), t->op.space, NULL, WIDE_BYTES, rules[i].inputs);
        emit(t, "cpu_atomic128(at, %d, parts);\n", rules[i].combination);
    }
    if (rules[i].has_result)
        move_parts(t, operand_at(t, 0), 0, true);
}
