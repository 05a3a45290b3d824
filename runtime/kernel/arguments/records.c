/* records.c: checks a host's records against a struct, and converts them.
 *
 * Invariant: as for a struct that is passed by value, only raw bytes pass unchecked. */
#include "kernel/arguments/records.h"

#include "array/layout.h"
#include "compile/types/fields_match.h"
#include "compile/types/named_types.h"
#include "core/element.h"
#include "kernel/argument.h"

#include <stdlib.h>
#include <string.h>

/* An array of records has no `memory`, since a pk_memory has only numbers. It gives a view of its
 * bytes in this member, which is not a public interface. */
#define BYTES_MEMBER "_bytes"

/* ---- Reading a host's value ---- */

static pk_status find_bytes(pk_value value, pk_value *out)
{
    *out = pk_nil();
    if (value.tag != PK_HOST)
        return PK_OK;
    if (value_has_memory(value)) {
        pk_memory memory;
        TRY(value_memory(value, &memory));
        *out = memory.flags & PK_MEMORY_RECORD ? pk_retain(value) : pk_nil();
        return PK_OK;
    }
    pk_status status = value.as.object->class->member ? pk_member(value, BYTES_MEMBER, out) : PK_OK;
    if (status == PK_OK && !(out->tag == PK_HOST && value_has_memory(*out))) {
        pk_release(*out);
        *out = pk_nil();
    }
    return status == PK_ERR_NAME ? PK_OK : status;
}

pk_status records_open(pk_value value, host_records *out)
{
    *out = (host_records){.count = 1};
    TRY(find_bytes(value, &out->bytes));
    if (out->bytes.tag == PK_NIL)
        return PK_OK;
    const pk_memory *m = &out->memory;
    TRY(value_memory(out->bytes, &out->memory));
    if (m->type != PK_TYPE_UINT8 || !m->rank || m->shape[m->rank - 1] > INT32_MAX ||
        (m->strides && m->shape[m->rank - 1] > 1 && m->strides[m->rank - 1] != 1))
        return error_set(PK_ERR_VALUE, "needs records whose bytes are contiguous");
    out->size = (uint32_t)m->shape[m->rank - 1];
    for (size_t axis = 0; axis + 1 < m->rank; axis++)
        out->count *= (size_t)m->shape[axis];
    pk_value lines;
    pk_status status = pk_member(value, LAYOUT_MEMBER, &lines);
    out->is_raw = lines.tag != PK_STRING;
    if (!out->is_raw)
        status = fields_read(pk_string_text(lines, NULL), out->size, &out->fields);
    pk_release(lines);
    return status == PK_ERR_NAME ? PK_OK : status;
}

void records_close(host_records *self)
{
    pk_release(self->bytes);
    free(self->fields.items);
    *self = (host_records){0};
}

/* Copies all the records to `packed`, or back from there. */
static pk_status move_records(const host_records *self, unsigned char *packed, bool is_back)
{
    layout theirs, ours;
    size_t size = 0;
    TRY(layout_of_memory(&self->memory, &theirs));
    TRY(layout_pack(&ours, PK_TYPE_UINT8, theirs.shape, theirs.rank, PK_ORDER_C, &size));
    ours.data = (char *)packed;
    layout_copy_values(is_back ? &theirs : &ours, is_back ? &ours : &theirs);
    return PK_OK;
}

/* ---- One struct ---- */

static pk_status check_convertible(const field_match *m)
{
    if (!fields_have_union(&m->given) && !fields_have_union(&m->wanted))
        return PK_OK;
    return error_set(PK_ERR_TYPE,
                     "the record has another layout than the struct, and a struct with "
                     "a union cannot be converted");
}

pk_status records_store(const host_records *self, field_list wanted, uint32_t size,
                        unsigned char *to)
{
    if (self->memory.rank != 1)
        return error_set(PK_ERR_TYPE, "needs one record, not an array of them");
    field_match m = {self->fields, wanted};
    if (self->is_raw && self->size < size)
        return error_set(PK_ERR_VALUE, "needs %u bytes, not %u", size, self->size);
    if (self->is_raw || !fields_match_in_place(&m)) {
        memcpy(to, self->memory.data, size < self->size ? size : self->size);
        return PK_OK;
    }
    TRY(check_convertible(&m));
    return fields_convert(&m, (struct_arrays){self->memory.data, to, .count = 1});
}

/* ---- Converted copies ---- */

typedef struct {
    host_records source;
    const pointer_target *target;
    int64_t size;
    unsigned char *bytes, *before; /* the second is what the first had before the launch */
} converted_copy;

static void copy_release(void *data)
{
    converted_copy *self = data;
    records_close(&self->source);
    free(self->bytes);
    free(self->before);
    free(self);
}

static pk_status copy_memory(void *data, pk_memory *out)
{
    converted_copy *self = data;
    *out = (pk_memory){
        out->size, self->bytes, PK_TYPE_UINT8, self->source.memory.flags & PK_MEMORY_READ_ONLY,
        1,         &self->size};
    return PK_OK;
}

static const pk_host_ops copy_ops = {sizeof copy_ops, "array of records", copy_release,
                                     .memory = copy_memory};

static pk_status convert(converted_copy *self, bool is_back)
{
    const host_records *source = &self->source;
    field_match m = {source->fields, self->target->fields};
    TRY(check_convertible(&m));
    struct_arrays all = {calloc(source->count + 1, source->size + (size_t)1), self->bytes,
                         source->size, self->target->size, source->count};
    if (!all.given)
        return error_no_memory();
    pk_status status = move_records(source, all.given, false);
    if (status == PK_OK)
        status = is_back ? fields_convert_back(&m, all, self->before) : fields_convert(&m, all);
    if (status == PK_OK && is_back)
        status = move_records(source, all.given, true);
    free(all.given);
    return status;
}

static pk_status make_copy(host_records *records, const pointer_target *target, pk_value *out)
{
    converted_copy *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (converted_copy){*records, target, .bytes = calloc(records->count + 1, target->size),
                             .before = calloc(records->count + 1, target->size)};
    *records = (host_records){0};
    pk_status status = self->bytes && self->before ? convert(self, false) : error_no_memory();
    if (status == PK_OK) {
        self->size = (int64_t)(self->source.count * target->size);
        memcpy(self->before, self->bytes, (size_t)self->size);
        status = pk_host(&copy_ops, self, out);
    }
    if (status == PK_ERR_TYPE)
        error_format("%s; raw bytes are passed unchecked", pk_last_error());
    if (status != PK_OK)
        copy_release(self);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the value owns `self` */
}

/* A pointer to numbers takes records that are nothing but such numbers. */
static pk_status check_numbers(const host_records *records, struct_field number)
{
    uint32_t width = (uint32_t)pk_type_size(number.element);
    number.count = records->size / width;
    if (records->size % width == 0 &&
        !fields_match_in_place(&(field_match){records->fields, {&number, 1}}))
        return PK_OK;
    return error_set(PK_ERR_TYPE, "needs an array of %s, and the records have other fields or gaps",
                     pk_type_name(number.element));
}

/* Sets *needs_copy if the kernel cannot use the records as they are. */
static pk_status check_target(const host_records *records, const pointer_target *target,
                              bool *needs_copy)
{
    const struct_field *number = target_scalar(target);
    bool takes_bytes = target->pointer.array_types & TYPE_SET(PK_TYPE_UINT8);
    if (takes_bytes && (records->is_raw || number || named_type_is_void(target->pointer.type)))
        return PK_OK;
    if (records->is_raw)
        return error_set(PK_ERR_TYPE, "needs an array of %s, not raw records",
                         pk_type_name(target->pointer.element));
    if (number)
        return check_numbers(records, *number);
    if (!target->size && records->memory.rank > 1)
        return error_set(PK_ERR_TYPE, UNKNOWN_FIELDS ", so an array of records cannot be checked; "
                                                     "a view of it as uint8 is passed unchecked");
    *needs_copy =
        target->size && (records->size != target->size ||
                         fields_match_in_place(&(field_match){records->fields, target->fields}));
    return PK_OK;
}

pk_status records_for_pointer(host_records *records, const pointer_target *target, pk_value *out)
{
    bool needs_copy = false;
    *out = pk_nil();
    pk_status status = check_target(records, target, &needs_copy);
    if (status == PK_OK && needs_copy)
        status = make_copy(records, target, out);
    else if (status == PK_OK)
        *out = pk_retain(records->bytes);
    records_close(records);
    return status;
}

static bool have_same_fields(const field_list *a, const field_list *b)
{
    bool are_same = a->count == b->count;
    for (size_t i = 0; are_same && i < a->count; i++)
        are_same = memcmp(&a->items[i], &b->items[i], offsetof(struct_field, name)) == 0 &&
                   strcmp(a->items[i].name, b->items[i].name) == 0;
    return are_same;
}

bool records_are_same_copy(pk_value first, pk_value second)
{
    const converted_copy *a = pk_host_self(first, &copy_ops), *b = pk_host_self(second, &copy_ops);
    if (!a || !b)
        return false;
    const pk_memory *m = &a->source.memory, *n = &b->source.memory;
    size_t size = m->rank * sizeof *m->shape;
    return m->data == n->data && m->rank == n->rank && m->flags == n->flags &&
           memcmp(m->shape, n->shape, size) == 0 &&
           (m->strides && n->strides ? memcmp(m->strides, n->strides, size) == 0
                                     : m->strides == n->strides) &&
           a->size == b->size && have_same_fields(&a->source.fields, &b->source.fields) &&
           have_same_fields(&a->target->fields, &b->target->fields);
}

pk_status records_copy_back(pk_value value)
{
    converted_copy *self = pk_host_self(value, &copy_ops);
    pk_status status = self ? convert(self, true) : PK_OK;
    return status == PK_OK ? PK_OK : error_prefix(status, "cannot copy the records back: ");
}
