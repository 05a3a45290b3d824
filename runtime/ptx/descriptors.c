/* descriptors.c: reads a geometry, and the kind of a result, from an opcode. */
#include "ptx/descriptors.h"

#include "ptx/ir.h"

#include <string.h>

const char *const geometry_names[] = {
    "1d", "2d", "3d", "fetch", "1d_layered", "2d_layered", "cubemap", "cubemap_layered", NULL};

static bool has_word(const opcode *op, const char *word)
{
    for (const char *dot = strchr(op->form, '.'); dot; dot = strchr(dot + 1, '.'))
        if (opcode_word_is(dot + 1, word))
            return true;
    return false;
}

texture_geometry descriptor_geometry(const opcode *op)
{
    static const char *const words[GEOMETRY_COUNT] = {"1d",  "2d",  "3d",   "1d",
                                                      "a1d", "a2d", "cube", "acube"};
    texture_geometry found = 0;
    while (found < GEOMETRY_COUNT && !has_word(op, words[found]))
        found++;
    bool is_fetch = op->operation == OP_TEX && op->types[1].class == CLASS_SIGNED;
    return found == GEOMETRY_1D && is_fetch ? GEOMETRY_FETCH : found;
}

static uint32_t geometry_bit(const opcode *op)
{
    return (1U << descriptor_geometry(op) & EVERY_GEOMETRY) << DESCRIPTOR_GEOMETRY_SHIFT;
}

uint32_t descriptor_usage(const opcode *op)
{
    switch (op->operation) {
    case OP_TEX:
    case OP_TLD4:
        return DESCRIPTOR_IS_TEXTURE | geometry_bit(op) |
               (op->types[0].class & CLASS_FLOAT ? DESCRIPTOR_GIVES_FLOATS
                                                 : DESCRIPTOR_GIVES_INTEGERS);
    case OP_TXQ:
        return DESCRIPTOR_IS_TEXTURE;
    case OP_SULD:
    case OP_SUQ:
        return DESCRIPTOR_IS_SURFACE | geometry_bit(op);
    case OP_SUST:
    case OP_SURED:
        return DESCRIPTOR_IS_SURFACE | geometry_bit(op) | DESCRIPTOR_IS_STORED_TO;
    case OP_CP:
        return has_word(op, "tensor") && op->space == SPACE_SHARED ? DESCRIPTOR_IS_STORED_TO : 0;
    default:
        return 0;
    }
}

uint32_t descriptor_channel_usage(const ir_value *value)
{
    const ir_instruction *read = value ? value->definition : NULL;
    if (!read || read->op->operation != OP_TEX || read->op->vector != 4)
        return 0;
    const ptx_operand *results = read->operands;
    const ptx_operand *item = (results->kind == PTX_PAIR ? results->items : results)->items;
    for (unsigned channel = 0; item; item = item->next, channel++)
        if (item->value == value && channel)
            return channel == 1 ? DESCRIPTOR_GIVES_Y : DESCRIPTOR_GIVES_Z_OR_W;
    return 0;
}
