/* struct_argument.c: checks and converts a struct that is passed by value.
 *
 * Invariant: only raw bytes pass unchecked. Memory that has types reaches the kernel with the
 * same values, or is refused. */
#include "kernel/argument.h"

#include "compile/types/fields_match.h"
#include "core/element.h"
#include "core/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ADVICE "; raw bytes are passed unchecked"

static pk_status copy_bytes(const parameter *p, const pk_memory *memory, unsigned char *to)
{
    uint64_t size = pk_type_size(memory->type);
    bool is_contiguous = true;
    for (size_t axis = memory->rank; axis--;) {
        if (memory->strides && memory->shape[axis] > 1 && memory->strides[axis] != (int64_t)size)
            is_contiguous = false;
        if (__builtin_mul_overflow(size, (uint64_t)memory->shape[axis], &size))
            size = UINT64_MAX;
    }
    if (size != p->size)
        return error_set(PK_ERR_VALUE, "needs %u bytes, padding included, not %" PRIu64, p->size,
                         size);
    if (!is_contiguous || memory->flags & PK_MEMORY_SWAPPED)
        return error_set(PK_ERR_VALUE, "needs contiguous bytes, in this machine's byte order");
    memcpy(to, memory->data, p->size);
    return PK_OK;
}

/* A plain array may hold the bits of other types, so only the sign of its integers may change. */
static bool differs_only_in_sign(const field_list *wanted, pk_type given)
{
    for (const struct_field *w = wanted->items; w < wanted->items + wanted->count; w++)
        if (!element_is_integer(w->element) || !element_is_integer(given) || w->bit_count ||
            pk_type_size(w->element) != pk_type_size(given))
            return false;
    return true;
}

static pk_status refuse_field(const struct_field *wanted, const char *why)
{
    return error_set(PK_ERR_TYPE, "%s%s%s needs %s at byte %u, and %s" ADVICE,
                     *wanted->name ? "field '" : "it", wanted->name, *wanted->name ? "'" : "",
                     pk_type_name(wanted->element), wanted->offset, why);
}

/* `to` holds the given bytes. */
static pk_status convert(const parameter *p, const field_match *fields, const pk_memory *memory,
                         unsigned char *to)
{
    const struct_field *mismatch = fields_match_in_place(fields);
    if (!mismatch)
        return PK_OK;
    if (!(memory->flags & PK_MEMORY_RECORD) &&
        !(p->has_whole_layout && differs_only_in_sign(&fields->wanted, memory->type)))
        return refuse_field(mismatch, "the array's elements are of another type");
    if (!p->has_whole_layout)
        return refuse_field(mismatch, "the compiled code tells too little to convert the record");
    if (fields_have_union(&fields->wanted) || fields_have_union(&fields->given))
        return refuse_field(mismatch, "a struct with a union cannot be converted");
    memset(to, 0, p->size);
    return fields_convert(fields, (struct_arrays){memory->data, to, .count = 1});
}

static pk_status check_fields(const parameter *p, const char *layout, const pk_memory *memory,
                              unsigned char *to)
{
    if (!p->layout)
        return error_set(PK_ERR_TYPE, UNKNOWN_FIELDS ", so typed memory cannot be checked" ADVICE);
    if (strcmp(layout, p->layout) == 0)
        return PK_OK;
    field_match fields = {0};
    pk_status status = fields_read(layout, p->size, &fields.given);
    if (status == PK_OK)
        status = fields_read(p->layout, p->size, &fields.wanted);
    if (status == PK_OK)
        status = convert(p, &fields, memory, to);
    free(fields.given.items);
    free(fields.wanted.items);
    return status;
}

static pk_status check_record(const parameter *p, pk_value record, const pk_memory *memory,
                              unsigned char *to)
{
    pk_value layout;
    pk_status status = pk_member(record, LAYOUT_MEMBER, &layout);
    if (status == PK_OK && layout.tag == PK_STRING)
        status = check_fields(p, pk_string_text(layout, NULL), memory, to);
    pk_release(layout);
    return status == PK_ERR_NAME ? PK_OK : status;
}

static pk_status check_array(const parameter *p, const pk_memory *memory, unsigned char *to)
{
    uint32_t count = p->size / (uint32_t)pk_type_size(memory->type);
    text layout = {0};
    fields_add(&layout, &(struct_field){0, memory->type, count, .name = ""});
    pk_status status = text_status(&layout);
    if (status == PK_OK)
        status = check_fields(p, layout.data, memory, to);
    text_free(&layout);
    return status;
}

pk_status struct_store(const parameter *p, pk_value value, unsigned char *to)
{
    if (value.tag != PK_HOST || !value_has_memory(value))
        return error_set(PK_ERR_TYPE,
                         "needs a record, or the struct's %u bytes in a host buffer, "
                         "not a value of type %s",
                         p->size, value_kind(value));
    pk_memory memory = {.size = sizeof memory};
    TRY(value_memory(value, &memory));
    TRY(copy_bytes(p, &memory, to));
    if (memory.flags & PK_MEMORY_RECORD)
        return check_record(p, value, &memory, to);
    bool is_bytes = memory.type == PK_TYPE_UINT8 || memory.type == PK_TYPE_INT8;
    return is_bytes ? PK_OK : check_array(p, &memory, to);
}
