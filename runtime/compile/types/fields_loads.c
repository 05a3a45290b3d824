/* fields_loads.c: learns a struct's fields from the instructions that load them.
 *
 * Invariant: such a layout has every field that the code reads. So a struct has none if its
 * address is taken, or if a load does not say what kind of number it takes. */
#include "compile/types/fields.h"
#include "compile/types/fields_find.h"

#include <stdlib.h>
#include <string.h>

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static bool mentions(const ptx_operand *list, const ptx_symbol *symbol, uint32_t index)
{
    for (; list; list = list->next)
        if ((list->symbol == symbol && list->index == index) ||
            mentions(list->items, symbol, index))
            return true;
    return false;
}

/* A compiler may load a float as an integer, and then move it to a register for floats. */
static bool becomes_float(const ptx_instruction *load, const ptx_operand *loaded)
{
    for (const ptx_instruction *in = load->next; in && loaded->symbol; in = in->next) {
        const ptx_operand *to = ptx_opcode_is(in->opcode, "mov") ? in->operands : NULL;
        if (!to || !mentions(to->next, loaded->symbol, loaded->index))
            continue;
        const ptx_symbol *first = to->items ? to->items->symbol : to->symbol;
        if (first && first->type && first->type[1] == 'f')
            return true;
    }
    return false;
}

/* The type is last in the opcode, as in ld.param.v2.f32. */
static bool read_type(const char *opcode, struct_field *out)
{
    const char *type = strrchr(opcode, '.') + 1;
    if (strcmp(type, "f32") == 0 || strcmp(type, "f64") == 0) {
        out->element = type[1] == '3' ? PK_TYPE_FLOAT32 : PK_TYPE_FLOAT64;
        return true;
    }
    out->flags = FIELD_TAKES_BITS;
    return (*type == 'u' || *type == 's') &&
           fields_integer_type(strtoul(type + 1, NULL, 10) / 8, false, &out->element);
}

/* ld.param.TYPE (register | {registers}), [slot] or [slot+offset] */
static bool add_load(const ptx_instruction *in, const ptx_symbol *slot, uint32_t size, text *out)
{
    struct_field field = {.count = 1, .name = ""};
    const ptx_operand *to = in->operands, *from = to->next ? to->next->items : NULL;
    if (!ptx_opcode_is(in->opcode, "ld.param") || !from || !read_type(in->opcode, &field))
        return false;
    uint64_t offset = 0, width = pk_type_size(field.element);
    if (from->kind == PTX_SUM && from->items->next->kind == PTX_INTEGER) {
        offset = from->items->next->bits;
        from = from->items;
    }
    const ptx_operand *end = to->items ? NULL : to->next;
    for (to = to->items ? to->items : to; to != end; to = to->next, offset += width) {
        if (from->symbol != slot || offset > size || offset + width > size ||
            (field.flags && becomes_float(in, to)))
            return false;
        field.offset = (uint32_t)offset;
        fields_add(out, &field);
    }
    return true;
}

static pk_status find_layout(const ptx_symbol *entry, const ptx_symbol *slot, parameter *p)
{
    text layout = {0};
    bool is_known = true;
    for (const ptx_instruction *in = entry->body; in && is_known; in = in->next)
        if (mentions(in->operands, slot, 0))
            is_known = add_load(in, slot, p->size, &layout);
    pk_status status = is_known ? parameter_set_layout(p, &layout, false) : PK_OK;
    text_free(&layout);
    return status;
}

pk_status fields_from_loads(const ptx_module *tree, unit *self)
{
    for (unit_kernel *k = self->kernels; k < self->kernels + self->kernel_count; k++) {
        const ptx_symbol *entry = ptx_find(tree, k->symbol), *slot = entry ? entry->params : NULL;
        for (size_t i = 0; slot && i < k->parameters.count; slot = slot->next, i++)
            if (parameter_lacks_layout(&k->parameters.items[i]))
                TRY(find_layout(entry, slot, &k->parameters.items[i]));
    }
    return PK_OK;
}
