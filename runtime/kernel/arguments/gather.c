/* gather.c: turns the values that pointers are given into references and slots.
 *
 * Invariant: in a parameter that has any slot, every word that may be an address has one. That is
 * what lets inference trust the other words: see ptx/slots.h. */
#include "compile/types/fields_match.h"
#include "compile/types/named_types.h"
#include "core/element.h"
#include "kernel/argument.h"
#include "kernel/arguments/records.h"
#include "kernel/arguments/walk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A record that contains itself would never end. */
enum { MAX_TABLE_DEPTH = 64 };

/* What a slot's `is_foreign` holds until the walk ends. */
enum { HAS_FOREIGN = 1, HAS_ARRAY = 2 };

/* ---- Paths ---- */

size_t gather_enter_field(gathering *g, const char *name, size_t length)
{
    size_t before = g->path.length;
    bool is_index = *name >= '0' && *name <= '9';
    text_append(&g->path, is_index ? "[" : ".", 1);
    text_append(&g->path, name, length);
    text_append(&g->path, "]", is_index);
    return before;
}

size_t gather_enter_item(gathering *g, int64_t index)
{
    char digits[24], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + index % 10);
    while (index /= 10);
    return gather_enter_field(g, first, (size_t)(end - first));
}

void gather_leave(gathering *g, size_t length)
{
    if (length < g->path.length)
        g->path.data[g->path.length = length] = '\0';
}

/* ---- Slots and references ---- */

static pk_status find_slot(gathering *g, container in, uint32_t offset, ptx_slot **out)
{
    ptx_slot wanted = {g->parameter, in.slot, offset};
    for (size_t at = (size_t)(in.slot + 1) * sizeof wanted; in.is_later && at < g->slots.length;
         at += sizeof wanted) {
        *out = (ptx_slot *)(g->slots.data + at);
        if ((*out)->parent == in.slot && (*out)->offset == offset)
            return PK_OK;
    }
    text_append(&g->slots, (const char *)&wanted, sizeof wanted);
    TRY(text_status(&g->slots));
    *out = (ptx_slot *)(g->slots.data + g->slots.length) - 1;
    return PK_OK;
}

static int32_t index_of(const gathering *g, const ptx_slot *slot)
{
    return (int32_t)(slot - gather_slots(g).items);
}

/* Takes over the reference's value and contents. */
static pk_status add_reference(gathering *g, array_reference added)
{
    added.parameter = g->parameter;
    added.name = g->names.length;
    text_push(&g->names, text_string(&g->path));
    text_append(&g->references, (const char *)&added, sizeof added);
    if (g->references.failed) {
        pk_release(added.value);
        free(added.contents);
    }
    return g->references.failed || g->names.failed || g->path.failed ? error_no_memory() : PK_OK;
}

static pk_status add_in_slot(gathering *g, array_reference added, container in, uint32_t offset)
{
    ptx_slot *slot;
    pk_status status = find_slot(g, in, offset, &slot);
    if (status != PK_OK) {
        pk_release(added.value);
        return status;
    }
    slot->is_foreign |= HAS_ARRAY;
    added.slot = index_of(g, slot);
    added.to = in.bytes + offset;
    added.is_in_table = in.slot != SLOT_IN_PARAMETER;
    return add_reference(g, added);
}

pk_status gather_indirect(gathering *g, pk_value value, container in, uint32_t offset)
{
    return add_in_slot(g, (array_reference){pk_retain(value)}, in, offset);
}

pk_status gather_note_word(gathering *g, container in, uint32_t offset)
{
    uint64_t word;
    ptx_slot *slot;
    memcpy(&word, in.bytes + offset, sizeof word);
    if (!array_context_may_be_address(g->kernel->kernels->arrays, word))
        return PK_OK;
    TRY(find_slot(g, in, offset, &slot));
    slot->is_foreign |= HAS_FOREIGN;
    return PK_OK;
}

/* ---- Tables ---- */

static bool is_tensor_map_pointer(const pointer_target *target)
{
    return strstr(target->pointer.type, "CUtensorMap") || strstr(target->pointer.type, "void");
}

/* The value, or each of its items, is an indirect argument like `first`. */
static pk_status size_for_indirect(const pointer_target *target, const indirect_argument *first,
                                   bool is_list, uint32_t *out)
{
    const struct_field *number = target_scalar(target);
    bool fits = first->size == sizeof(uint64_t)
                    ? is_list && number && number->flags < FIELD_TARGET &&
                          element_is_integer(number->element) && target->size == first->size
                    : !number && is_tensor_map_pointer(target);
    *out = fits ? first->size : 0;
    return fits ? PK_OK : error_set(PK_ERR_TYPE, "cannot take a %s", first->base.class->name);
}

static pk_status store_element(gathering *g, const pointer_target *target, uint32_t indirect_size,
                               pk_value value, container in)
{
    const indirect_argument *indirect = indirect_argument_of(value);
    if (!indirect_size)
        return gather_fields(g, target->fields, value, in);
    if (indirect && indirect->size == indirect_size)
        return gather_indirect(g, value, in, 0);
    return error_set(PK_ERR_TYPE, "needs the same kind of value as the first item, not a %s",
                     value_kind(value));
}

/* `length` is that of a list; or -1 if the value is the only element. */
static pk_status fill_table(gathering *g, const pointer_target *target, uint32_t indirect_size,
                            pk_value value, int64_t length, container table)
{
    if (length < 0)
        return store_element(g, target, indirect_size, value, table);
    for (int64_t i = 0; i < length; i++) {
        size_t path = gather_enter_item(g, i);
        pk_value item;
        TRY(pk_get(value, i, &item));
        pk_status status = store_element(g, target, indirect_size, item, table);
        pk_release(item);
        TRY(status);
        gather_leave(g, path);
        table.bytes += indirect_size ? indirect_size : target->size;
        table.is_later = true;
    }
    return PK_OK;
}

static pk_status refuse_depth(gathering *g)
{
    gather_leave(g, 0); /* The path would drown the message. */
    return error_set(PK_ERR_VALUE, "it is nested more than %d deep: does it contain itself?",
                     MAX_TABLE_DEPTH);
}

static pk_status add_table(gathering *g, const pointer_target *target, uint32_t indirect_size,
                           pk_value value, int64_t length, container in, uint32_t offset)
{
    uint32_t stride = indirect_size ? indirect_size : target->size;
    size_t count = length < 0 ? 1 : (size_t)length;
    ptx_slot *slot;
    TRY(find_slot(g, in, offset, &slot));
    if (!count)
        return PK_OK;
    if (++g->depth > MAX_TABLE_DEPTH)
        return refuse_depth(g);
    /* Otherwise each node of a tree would have slots of its own: too many for inference. */
    for (const container *c = &in; c && !slot->stride && !slot->repeats; c = c->outer)
        slot->repeats = c->target == target && !indirect_size ? (uint32_t)c->slot + 1 : 0;
    container table = {calloc(count, stride),
                       slot->repeats ? (int32_t)slot->repeats - 1 : index_of(g, slot),
                       slot->stride || slot->repeats, target, &in};
    if (!table.bytes)
        return error_no_memory();
    if (!slot->stride)
        slot->stride = slot->repeats ? gather_slots(g).items[table.slot].stride : stride;
    slot->is_foreign |= slot->stride != stride ? HAS_FOREIGN : 0;
    TRY(add_reference(g, (array_reference){.slot = table.slot,
                                           .to = in.bytes + offset,
                                           .is_in_table = in.slot != SLOT_IN_PARAMETER,
                                           .contents = table.bytes,
                                           .size = count * stride}));
    TRY(fill_table(g, target, indirect_size, value, length, table));
    g->depth--;
    return PK_OK;
}

/* Whether the pointer takes records or lists: it points to structs or to pointers. */
static bool takes_tables(const pointer_target *target)
{
    const struct_field *number = target_scalar(target);
    return number ? number->flags >= FIELD_TARGET : target->pointer.array_types == EVERY_TYPE;
}

static pk_status find_indirect_size(const pointer_target *target, pk_value value, int64_t length,
                                    uint32_t *out)
{
    pk_value first = length < 0 ? pk_retain(value) : pk_nil();
    if (length > 0)
        TRY(pk_get(value, 0, &first));
    const indirect_argument *indirect = indirect_argument_of(first);
    pk_status status = indirect ? size_for_indirect(target, indirect, length > 0, out) : PK_OK;
    pk_release(first);
    return status;
}

/* Sets *is_table unless the pointer takes no such value. */
static pk_status try_table(gathering *g, const pointer_target *target, pk_value value, container in,
                           uint32_t offset, bool *is_table)
{
    bool has_names = false, is_struct = !target_scalar(target);
    if (is_struct)
        TRY(gather_has_names(value, &has_names));
    int64_t length = -1;
    if (!has_names && value.tag != PK_STRING && pk_traits(value) & PK_SEQUENCE)
        TRY(pk_length(value, &length));
    /* A list for `CUtensorMap **` has pointers to its items, and not the items themselves. */
    uint32_t indirect_size = 0;
    if (is_struct || !takes_tables(target))
        TRY(find_indirect_size(target, value, length, &indirect_size));
    *is_table = indirect_size || (takes_tables(target) && (has_names || length >= 0));
    if (*is_table && !indirect_size && !target->size)
        return error_set(
            PK_ERR_TYPE, "needs an array, not a value of type %s, because %s", value_kind(value),
            strstr(target->pointer.type, "void") ? "it points to no type" : UNKNOWN_FIELDS);
    return *is_table ? add_table(g, target, indirect_size, value, length, in, offset) : PK_OK;
}

/* ---- Pointers ---- */

/* NOLINTBEGIN(misc-no-recursion): add_table() bounds the depth. */

static bool is_plain_buffer(pk_value value)
{
    pk_memory memory;
    return value.tag == PK_HOST && value_has_memory(value) &&
           (value_memory(value, &memory) != PK_OK || !(memory.flags & PK_MEMORY_RECORD));
}

/* Makes a table of the value, and leaves out->value nil; or else gives the memory that it stands
 * for. */
static pk_status find_memory(gathering *g, const pointer_target *target, pk_value value,
                             container in, uint32_t offset, array_reference *out)
{
    host_records records;
    pk_status status = records_open(value, &records);
    if (status == PK_OK && records.bytes.tag != PK_NIL) {
        out->is_checked = true;
        return records_for_pointer(&records, target, &out->value);
    }
    records_close(&records);
    TRY(status);
    bool is_table = false;
    TRY(try_table(g, target, value, in, offset, &is_table));
    array *unused;
    return is_table ? PK_OK : argument_array(out->pointer, value, &unused);
}

/* A number in the wrong place would be a fault, after which the process could not use the GPU. Code
 * does keep small numbers in a `void *`. */
static pk_status store_address(const pointer_target *target, pk_value number, ptx_slot *slot,
                               unsigned char *to)
{
    uint64_t address = 0;
    TRY(element_store(PK_TYPE_UINT64, number, &address));
    if (address && address <= UINT16_MAX && !named_type_is_void(target->pointer.type))
        return error_set(PK_ERR_TYPE, "needs an array, null or an address, not the number %" PRIu64,
                         address);
    if (address & (target->pointer.alignment - 1))
        return error_set(PK_ERR_VALUE, "needs an address aligned to %u bytes, not %#" PRIx64,
                         target->pointer.alignment, address);
    memcpy(to, &address, sizeof address);
    slot->is_foreign |= address ? HAS_FOREIGN : 0;
    return PK_OK;
}

pk_status gather_pointer(gathering *g, const pointer_target *target, pk_value value, container in,
                         uint32_t offset)
{
    static const pointer_target any = {{.type = (char *)"void*",
                                        .kind = PARAMETER_POINTER,
                                        .alignment = 1,
                                        .array_types = EVERY_TYPE}};
    target = target ? target : &any;
    if (value.tag == PK_NIL || value_is_number(value)) {
        ptx_slot *slot;
        TRY(find_slot(g, in, offset, &slot));
        return value.tag == PK_NIL ? PK_OK : store_address(target, value, slot, in.bytes + offset);
    }
    array_reference added = {.pointer = &target->pointer};
    if (value.tag == PK_ARRAY || is_plain_buffer(value))
        added.value = pk_retain(value);
    else
        TRY(find_memory(g, target, value, in, offset, &added));
    return added.value.tag == PK_NIL ? PK_OK : add_in_slot(g, added, in, offset);
}

/* NOLINTEND(misc-no-recursion) */

/* ---- Arguments ---- */

static bool is_compound(pk_value value)
{
    return value.tag == PK_LIST || value.tag == PK_RECORD || value.tag == PK_HOST;
}

/* Whether argument_store() takes the value. It knows no names but those of a record in memory. */
static bool takes_in_order(const parameter *p, pk_value value)
{
    return value_has_memory(value) ||
           (p->kind != PARAMETER_STRUCT && pk_traits(value) & PK_SEQUENCE);
}

bool gather_is_needed(const parameter *p, pk_value value)
{
    if (indirect_argument_of(value))
        return true;
    if (p->kind == PARAMETER_POINTER || !is_compound(value))
        return is_compound(value);
    if (p->kind == PARAMETER_SCALAR)
        return false;
    bool has_names = false;
    if (!takes_in_order(p, value))
        return true;
    return p->has_whole_layout && (is_plain_buffer(value) || !value_has_memory(value)) &&
           gather_has_names(value, &has_names) == PK_OK && has_names;
}

static pk_status gather_for_pointer(gathering *g, const parameter *p, pk_value value, container in)
{
    array_reference added = {.pointer = p, .slot = NO_SLOT, .to = in.bytes};
    const argument_type *type;
    array *given;
    if (value.tag == PK_ARRAY || is_plain_buffer(value)) {
        added.value = pk_retain(value);
    } else if (!gather_is_needed(p, value)) {
        return argument_array(p, value, &given);
    } else {
        TRY(cache_type(g->kernel, g->parameter, &type));
        if (!type->targets.count)
            return argument_array(p, value, &given);
        g->targets = &type->targets;
        size_t before = g->references.length;
        TRY(find_memory(g, type->targets.items, value, in, 0, &added));
        if (p->is_reference && added.value.tag == PK_NIL && g->references.length == before)
            return error_set(PK_ERR_VALUE, "is a reference, and an empty list would be null");
    }
    return added.value.tag == PK_NIL ? PK_OK : add_reference(g, added);
}

static pk_status gather_for_value(gathering *g, const parameter *p, pk_value value, container in)
{
    const indirect_argument *indirect = indirect_argument_of(value);
    bool is_integer = p->kind == PARAMETER_SCALAR && element_is_integer(p->element);
    if (indirect && (p->size != indirect->size || !(is_integer || p->kind == PARAMETER_STRUCT)))
        return error_set(PK_ERR_TYPE, "cannot take a %s", indirect->base.class->name);
    if (indirect && !p->has_whole_layout)
        return gather_indirect(g, value, in, 0);
    if (!p->has_whole_layout)
        return error_set(PK_ERR_TYPE,
                         "needs the struct's %u bytes, in a host buffer or record, and not a value "
                         "of type %s, because " UNKNOWN_FIELDS,
                         p->size, value_kind(value));
    const argument_type *type;
    TRY(cache_type(g->kernel, g->parameter, &type));
    /* Items with other names are taken in order, such as r, g and b for a float3. */
    if (!indirect && takes_in_order(p, value) && !gather_names_every_field(type->fields, value))
        return argument_store(p, value, in.bytes);
    g->targets = &type->targets;
    return gather_fields(g, type->fields, value, in);
}

/* A slot that has a table in one element and an array in another leads to unknown contents. */
static void finish_slots(gathering *g, size_t first)
{
    for (size_t at = first; at < g->slots.length; at += sizeof(ptx_slot)) {
        ptx_slot *slot = (ptx_slot *)(g->slots.data + at);
        slot->is_foreign = (slot->is_foreign & (slot->stride ? ~0U : HAS_FOREIGN)) != 0;
    }
}

pk_status gather_argument(gathering *g, size_t index, pk_value value, unsigned char *to)
{
    const parameter *p = &g->kernel->code.parameters.items[index];
    if (p->kind != PARAMETER_POINTER && !gather_is_needed(p, value))
        return argument_store(p, value, to);
    g->parameter = (uint32_t)index;
    gather_leave(g, 0);
    text_add(&g->path, p->name);
    size_t first_slot = g->slots.length, first_reference = g->references.length;
    container in = {to, SLOT_IN_PARAMETER};
    pk_status status = p->kind == PARAMETER_POINTER ? gather_for_pointer(g, p, value, in)
                                                    : gather_for_value(g, p, value, in);
    if (status != PK_OK && g->path.length > strlen(p->name))
        return error_prefix(status, "%.200s: ", g->path.data);
    finish_slots(g, first_slot);
    /* With no array in it, slots would tell only that its pointers are null. That is worth an
     * inference, but addresses that are all foreign are not. */
    bool is_all_foreign = g->references.length == first_reference;
    for (size_t at = first_slot; at < g->slots.length; at += sizeof(ptx_slot))
        is_all_foreign &= ((ptx_slot *)(g->slots.data + at))->is_foreign;
    if (is_all_foreign)
        g->slots.length = first_slot;
    return status;
}

void gather_free(gathering *g)
{
    size_t count;
    array_reference *references = gather_references(g, &count);
    for (size_t i = 0; i < count; i++) {
        pk_release(references[i].value);
        free(references[i].contents);
    }
    text_free(&g->references);
    text_free(&g->slots);
    text_free(&g->names);
    text_free(&g->path);
}
