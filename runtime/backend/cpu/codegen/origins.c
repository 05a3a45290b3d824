/* origins.c: which parameters and variables each 64-bit register may be an address in.
 *
 * Origins pass through every instruction, whatever the control flow, so a set may be too
 * large but never too small. Too large a set only lets a stray access go unreported. */
#include "backend/cpu/codegen/emit.h"

enum {
    MAX_PASSES = 100
}; /* each takes an origin at least one step against the order of the code */

static origin_set origin_for(translator *t, access_origin origin)
{
    kernel_layout *layout = t->layout;
    u32 i = 0;
    while (i < layout->origin_count &&
           (layout->origins[i].name != origin.name || layout->origins[i].offset != origin.offset))
        i++;
    if (i == MAX_ORIGINS)
        return ORIGIN_UNKNOWN;
    if (i == layout->origin_count)
        layout->origins[layout->origin_count++] = origin;
    return (origin_set)1 << i;
}

static register_info *wide_register(const translator *t, const ptx_operand *o)
{
    register_info *registers = o->symbol ? t->symbols[o->symbol->id].registers : NULL;
    return registers && o->symbol->size == 8 ? &registers[o->index] : NULL;
}

origin_set origins_of(translator *t, const ptx_operand *o)
{
    if (t->origins_gave_up)
        return ORIGIN_UNKNOWN;
    const register_info *info = wide_register(t, o);
    if (info)
        return info->origins;
    if (o->symbol && t->symbols[o->symbol->id].home == HOME_GLOBALS)
        return origin_for(
            t, (access_origin){o->symbol->name, t->symbols[o->symbol->id].offset, o->symbol->size});
    origin_set found = 0;
    for (const ptx_operand *item = o->items; item; item = item->next)
        found |= origins_of(t, item);
    return found;
}

/* What a load from this address gives. */
static origin_set loaded_from(translator *t, const ptx_operand *address)
{
    const ptx_symbol *symbol = address->items ? address->items->symbol : NULL;
    if (!symbol || t->symbols[symbol->id].home != HOME_ARGS)
        return ORIGIN_UNKNOWN;
    return origin_for(t, (access_origin){.offset = t->symbols[symbol->id].offset});
}

static bool propagate(translator *t, const ptx_instruction *in)
{
    const ptx_operand *to = in->opcode ? in->operands : NULL;
    if (!to || to->kind == PTX_ADDRESS)
        return false;
    bool changed = false;
    for (const ptx_operand *o = to->items ? to->items : to; o; o = o == to ? NULL : o->next) {
        register_info *info = wide_register(t, o);
        for (const ptx_operand *from = to->next; info && from; from = from->next) {
            /* An address that is put together from halves could be anything. */
            origin_set added = from->kind == PTX_ADDRESS  ? loaded_from(t, from)
                               : from->kind == PTX_VECTOR ? ORIGIN_UNKNOWN
                                                          : origins_of(t, from);
            changed |= (added & ~info->origins) != 0;
            info->origins |= added;
        }
    }
    return changed;
}

void origins_trace(translator *t)
{
    bool changed = true;
    for (int pass = 0; changed && pass < MAX_PASSES; pass++) {
        changed = false;
        for (const routine *r = t->routines; r; r = r->next)
            for (const ptx_instruction *in = r->symbol->body; in; in = in->next)
                changed |= propagate(t, in);
    }
    t->origins_gave_up = changed;
}
