/* tensor_maps.c: cp.async.bulk.tensor and cp.reduce.async.bulk.tensor, in tiled mode. Like every
 * asynchronous copy, they are done at once. */
#include "backend/cpu/codegen/emit.h"
#include "backend/cpu/device/tensor_map.h"
#include "backend/texture.h"

#include <inttypes.h>
#include <string.h>

enum { BARRIER_BYTES = 8 };

/* BOX_STORE if the modifiers name no reduction. */
static u64 find_action(const char *form)
{
    static const char *const names[] = {".add", ".min", ".max", ".inc",
                                        ".dec", ".and", ".or",  ".xor"};
    static const scalar_type types[] = {[BOX_UNSIGNED] = {CLASS_UNSIGNED, 32},
                                        [BOX_SIGNED] = {CLASS_SIGNED, 32},
                                        [BOX_FLOAT] = {CLASS_F32, 32, FLOAT_F32},
                                        [BOX_HALF] = {CLASS_HALF, 16, FLOAT_F16},
                                        [BOX_BFLOAT] = {CLASS_HALF, 16, FLOAT_BF16}};
    u64 action = BOX_STORE;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (u32 class = BOX_UNSIGNED; class <= BOX_BFLOAT && strstr(form, names[i]); class ++)
            action |= (u64)(memory_combination(names[i], types[class]) + 1) << 8 * class;
    return action;
}

/* Sets `held` to the address of the map in [map, {...}], and passes the coordinates on. Returns how
 * many there are. */
static u32 locate_map(translator *t, const ptx_operand *address)
{
    ptx_operand base = *address->items, alone = {.kind = PTX_ADDRESS, .items = &base};
    base.next = NULL;
    memory_locate(t, &alone, SPACE_GENERIC, phrase(t, "%d", TENSOR_MAP_BYTES - BOX_UNIT), BOX_UNIT,
                  false);
    memory_locate(t, &alone, SPACE_GENERIC, NULL, BOX_UNIT, false);
    emit(t, "held = at;\n");
    u32 rank = 0;
    for (const ptx_operand *o;
         rank < TENSOR_MAP_MAX_RANK && (o = operand_element(address->items->next, rank)); rank++)
        emit(t, "w->fragments[%u][lane] = %s;\n", rank, operand_read(t, o, TYPE_UNSIGNED(32)));
    return rank;
}

void emit_tensor_copy(translator *t)
{
    const char *form = t->op.form;
    bool loads = t->op.first_space == SPACE_SHARED;
    const ptx_operand *map = operand_at(t, loads), *box = operand_at(t, !loads);
    if (strstr(form, "im2col") || strstr(form, ".tile::") || strstr(form, "cta_group")) {
        emit_unsupported(t);
        return;
    }
    if (!map || !map->items || !box || !box->items) {
        emit_malformed(t);
        return;
    }
    u64 action = loads ? BOX_LOAD : find_action(form);
    u32 rank = locate_map(t, map);
    emit(t, "{\nu32 start = %s;\n", operand_read(t, box->items, TYPE_UNSIGNED(32)));
    emit(t, "u32 bytes = cpu_box_bytes(w, lane, held, %u, %" PRIu64 "u, start, %s);\n", rank,
         action, emit_where(t));
    emit(t, "if (!bytes) return;\n");
    /* A multicast goes to the same places in each block of its mask. */
    const char *mask = strstr(form, ".multicast")
                           ? operand_read(t, operand_at(t, 3), TYPE_UNSIGNED(16))
                           : "(1 << w->rank)";
    const char *away = phrase(t, "((u64)rank - w->rank) * %d", CLUSTER_STRIDE);
    emit(t, "for (u32 rank = 0; %s >> rank; rank++) if (%s >> rank & 1) {\n", mask, mask);
    emit(t, "for (u32 byte = 0; byte < bytes; byte += %d) {\n", BOX_UNIT);
    memory_locate(t, box, SPACE_SHARED, phrase(t, "%s + cpu_box_place(held, start, byte)", away),
                  BOX_UNIT, loads);
    emit(t, "cpu_box_move(w, lane, held, %" PRIu64 "u, byte, at);\n}\n", action);
    if (loads) {
        t->op.modifiers |= MOD_MBARRIER; /* for check=race, which treats a barrier as atomic */
        memory_locate(t, operand_at(t, 2), SPACE_SHARED, away, BARRIER_BYTES, true);
        emit(t, "cpu_arrive(at, 0, 0, 0u - bytes);\n");
    }
    emit(t, "}\n}\n");
}
