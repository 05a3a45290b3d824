/* fields_loads.c: learns a struct's fields from the instructions that load them.
 *
 * Invariant: such a layout has every field that the code reads. So a struct gets no layout if its
 * address is taken, or if a load does not say what kind of number it takes. */
#include "compile/types/fields.h"
#include "compile/types/fields_find.h"
#include "core/element_type.h"
#include "ptx/origins.h"

/* The reader bounds how deep operands nest. NOLINTNEXTLINE(misc-no-recursion) */
static bool mentions(const ptx_operand *list, const ptx_symbol *symbol)
{
    for (; list; list = list->next)
        if (list->symbol == symbol || mentions(list->items, symbol))
            return true;
    return false;
}

static bool is_float(scalar_type type)
{
    return type.class & (CLASS_F32 | CLASS_F64);
}

/* A compiler may load a float as an integer, and then move it to a register for floats. */
static bool moves_integer_to_float(const ir_instruction *in, const ptx_symbol *slot)
{
    const ptx_operand *to = in->op->operation == OP_MOV ? in->operands : NULL;
    const ptx_symbol *first = !to ? NULL : to->items ? to->items->symbol : to->symbol;
    if (!first || !first->type || first->type[1] != 'f' || !to->next)
        return false;
    for (const ptx_operand *o = to->next->items ? to->next->items : to->next; o; o = o->next) {
        const ir_instruction *load = o->value ? o->value->definition : NULL;
        if (load && !is_float(load->op->types[0]) &&
            origins_parameter_at(load, load->operands->next) == slot)
            return true;
    }
    return false;
}

static bool read_type(scalar_type type, struct_field *out)
{
    if (is_float(type)) {
        out->element = type.bits == 32 ? PK_TYPE_FLOAT32 : PK_TYPE_FLOAT64;
        return true;
    }
    out->flags = FIELD_TAKES_BITS;
    return type.class & (CLASS_SIGNED | CLASS_UNSIGNED) &&
           element_integer_type(type.bits / 8, false, &out->element);
}

/* ld.param.TYPE (register | {registers}), [slot] or [slot+offset] */
static bool add_load(const ir_instruction *in, const ptx_symbol *slot, uint32_t size, text *out)
{
    struct_field field = {.count = 1, .name = ""};
    const ptx_operand *to = in->operands, *from = to->next ? to->next->items : NULL;
    if (in->op->operation != OP_LD || in->op->space != SPACE_PARAM || !from ||
        !read_type(in->op->types[0], &field))
        return false;
    uint64_t offset = 0, width = pk_type_size(field.element);
    if (from->kind == PTX_SUM && from->items->next->kind == PTX_INTEGER) {
        offset = from->items->next->bits;
        from = from->items;
    }
    const ptx_operand *end = to->items ? NULL : to->next;
    for (to = to->items ? to->items : to; to != end; to = to->next, offset += width) {
        if (from->symbol != slot || offset > size || offset + width > size)
            return false;
        field.offset = (uint32_t)offset;
        fields_add(out, &field);
    }
    return true;
}

static pk_status find_layout(ir_module *ir, const ptx_symbol *entry, const ptx_symbol *slot,
                             parameter *p)
{
    ir_function *f;
    TRY(ir_function_of(ir, entry, &f));
    text layout = {0};
    bool is_known = true;
    for (uint32_t i = 0; i < f->block_count; i++)
        for (const ir_instruction *in = f->blocks[i].first; in && is_known; in = in->next)
            is_known = mentions(in->operands, slot) ? add_load(in, slot, p->size, &layout)
                                                    : !moves_integer_to_float(in, slot);
    pk_status status = is_known ? parameter_set_layout(p, &layout, false) : PK_OK;
    text_free(&layout);
    return status;
}

static pk_status find_layouts(ir_module *ir, unit *self)
{
    for (size_t number = 0; number < self->kernel_count; number++) {
        unit_kernel *k = &self->kernels[number];
        const ptx_symbol *entry = ptx_find(ir->tree, k->symbol),
                         *slot = entry ? entry->params : NULL;
        for (size_t i = 0; slot && i < k->parameters.count; slot = slot->next, i++)
            if (parameter_lacks_layout(&k->parameters.items[i]))
                TRY(find_layout(ir, entry, slot, &k->parameters.items[i]));
    }
    return PK_OK;
}

pk_status fields_from_loads(const ptx_module *tree, unit *self)
{
    ir_module ir;
    pk_status status = ir_open(&ir, tree, IR_SSA);
    if (status == PK_OK)
        status = find_layouts(&ir, self);
    ir_close(&ir);
    return status;
}
