/* textures.c: the instructions of textures and surfaces. Each calls a helper for every lane. */
#include "backend/cpu/codegen/emit.h"
#include "backend/cpu/device/texture.h"

#include <string.h>

#define WORD TYPE_UNSIGNED(32)

static const ptx_operand *first_item(const ptx_operand *o)
{
    return o && o->kind == PTX_VECTOR ? o->items : o;
}

static const char *read_handle(translator *t, const ptx_operand *address)
{
    bool is_address = address && address->kind == PTX_ADDRESS;
    return operand_read(t, is_address ? address->items : NULL, TYPE_UNSIGNED(64));
}

/* Stores the coordinates of [handle, {...}] for the helper. A layer comes first there. */
static void pass_coordinates(translator *t, const ptx_operand *address, texture_geometry geometry)
{
    static const u8 counts[GEOMETRY_COUNT] = {1, 2, 3, 1, 1, 2, 3, 3};
    const ptx_operand *item = first_item(address && address->items ? address->items->next : NULL);
    bool has_layer = geometry >= GEOMETRY_1D_LAYERED && geometry != GEOMETRY_CUBEMAP;
    for (u32 i = 0; i < 4; i++) {
        bool is_given = i ? i <= counts[geometry] : has_layer;
        emit(t, "w->fragments[%u][lane] = %s;\n", i ? i - 1 : TEXEL_LAYER,
             is_given ? operand_read(t, item, WORD) : "0");
        item = item && is_given ? item->next : item;
    }
}

/* A texture has a single level, so a level of detail and gradients change nothing. */
void emit_texture_read(translator *t)
{
    const char *form = t->op.form;
    texture_geometry geometry = descriptor_geometry(&t->op);
    u32 operands = strstr(form, ".grad") ? 4 : strstr(form, ".level") ? 3 : 2;
    if (geometry == GEOMETRY_COUNT || t->op.vector != 4 || t->op.types[0].bits != 32 ||
        t->op.types[0].class == CLASS_HALF || operand_at(t, operands)) {
        emit_unsupported(t);
        return;
    }
    u32 sampling = t->op.types[1].class == CLASS_SIGNED ? SAMPLE_AT_INTEGERS : SAMPLE_AT_FLOATS;
    if (t->op.operation == OP_TLD4) {
        static const char channels[] = "rgba";
        const char *channel = strchr(channels, form[strlen("tld4.")]);
        sampling = SAMPLE_GATHER + (u32)(channel ? channel - channels : 0);
        if (!channel || !strstr(form, "2d"))
            emit_unsupported(t);
    }
    const ptx_operand *result = operand_at(t, 0), *address = operand_at(t, 1);
    pass_coordinates(t, address, geometry);
    emit(t, "if (!cpu_texture(w, lane, %s, %u, %u, %s)) return;\n", read_handle(t, address),
         geometry, sampling, emit_where(t));
    bool asks_if_resident = result && result->kind == PTX_PAIR;
    const ptx_operand *item = first_item(asks_if_resident ? result->items : result);
    for (u32 i = 0; i < 4; i++, item = item ? item->next : NULL)
        operand_write(t, item, WORD, phrase(t, "w->fragments[%u][lane]", i));
    if (asks_if_resident)
        operand_write(t, result->items->next, TYPE_PREDICATE, "1");
}

void emit_texture_query(translator *t)
{
    static const char *const sizes[] = {".width", ".height", ".depth"};
    u32 axis = 0;
    while (axis < COUNT_OF(sizes) && strcmp(t->op.form + strlen("txq"), sizes[axis]) != 0)
        axis++;
    if (axis == COUNT_OF(sizes)) {
        emit_unsupported(t);
        return;
    }
    emit(t, "if (!cpu_texture_sizes(w, lane, %s, %d, %s)) return;\n",
         read_handle(t, operand_at(t, 1)), t->op.operation == OP_SUQ, emit_where(t));
    operand_write(t, operand_at(t, 0), WORD, phrase(t, "w->fragments[%u][lane]", axis));
}

void emit_surface_access(translator *t)
{
    const char *form = t->op.form;
    texture_geometry geometry = descriptor_geometry(&t->op);
    if (geometry == GEOMETRY_COUNT || !strstr(form, ".b.") || !t->op.type_count) {
        emit_unsupported(t);
        return;
    }
    bool stores = t->op.operation == OP_SUST;
    const ptx_operand *address = operand_at(t, !stores), *item = first_item(operand_at(t, stores));
    scalar_type type = TYPE_UNSIGNED(t->op.types[0].bits);
    cpu_surface_mode mode = strstr(form, ".clamp")  ? OUTSIDE_CLAMPS
                            : strstr(form, ".zero") ? OUTSIDE_IS_ZERO
                                                    : OUTSIDE_TRAPS;
    pass_coordinates(t, address, geometry);
    emit(t, "at = cpu_surface(w, lane, %s, %u, %u, %u, %s);\nif (at == %d) return;\n",
         read_handle(t, address), geometry, mode, type.bits / 8 * t->op.vector, emit_where(t),
         SURFACE_FAULT);
    for (u32 i = 0; i < t->op.vector; i++, item = item ? item->next : NULL) {
        const char *element = phrase(t, "((%s *)at)[%u]", emit_c_type(type), i);
        if (stores)
            emit(t, "if (at != %d) %s = %s;\n", SURFACE_OUTSIDE, element,
                 operand_read(t, item, type));
        else
            operand_write(t, item, type,
                          phrase(t, "(at == %d ? 0 : %s)", SURFACE_OUTSIDE, element));
    }
}
