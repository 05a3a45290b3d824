/* describe.c: an array as a line of text, with only the ends of a long one. */
#include "array/layout.h"
#include "array/memory/buffer.h"
#include "core/element.h"

enum { EDGE_ITEMS = 3, SHOWN_WHOLE = 100, MAX_TEXT = 4096 };

static pk_status describe_element(const array *a, int64_t offset, text *out)
{
    char bytes[ELEMENT_MAX_SIZE];
    TRY(buffer_read(a->buffer, (size_t)offset, a->element_size, bytes));
    if (!element_is_inexact(a->type))
        return value_describe(element_load(a->type, bytes), out);
    double parts[2];
    element_load_parts(a->type, bytes, parts);
    bool single = element_real_type(a->type) != PK_TYPE_FLOAT64;
    if (element_is_complex(a->type))
        value_describe_complex(parts, single, out);
    else
        value_describe_float(parts[0], single, out);
    return PK_OK;
}

/* Recursion is as deep as the rank. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status describe_from(const array *a, size_t depth, int64_t offset, text *out)
{
    if (depth == a->rank)
        return describe_element(a, offset, out);
    int64_t length = a->shape[depth];
    text_add(out, "[");
    for (int64_t i = 0; i < length; i++) {
        text_add(out, i ? ", " : "");
        if (out->length > MAX_TEXT || out->failed) {
            text_add(out, "...");
            break;
        }
        if (a->element_count > SHOWN_WHOLE && i == EDGE_ITEMS && length - EDGE_ITEMS > i) {
            text_add(out, "..., ");
            i = length - EDGE_ITEMS;
        }
        TRY(describe_from(a, depth + 1, offset + i * a->strides[depth], out));
    }
    text_add(out, "]");
    return PK_OK;
}

pk_status array_describe(pk_object *self, text *out)
{
    const array *a = (array *)self;
    text values = {0};
    pk_status status = PK_OK;
    if (a->element_count)
        status = describe_from(a, 0, (int64_t)a->offset, &values);
    else
        text_add(&values, "[]");
    text_add(out, pk_type_name(a->type));
    layout_describe_shape(a->shape, a->rank, out);
    /* A freed or mapped array can still be named, in a debugger or another error. */
    if (status == PK_ERR_STATE) {
        text_format(out, " <%s>", pk_last_error());
        status = PK_OK;
    } else if (status == PK_OK && (status = text_status(&values)) == PK_OK) {
        text_format(out, " %s", text_string(&values));
    }
    text_free(&values);
    return status;
}
