/* fields.c: a struct's fields as text, and back. */
#include "compile/types/fields.h"

#include "core/element.h"

#include <stdlib.h>
#include <string.h>

void fields_add(text *layout, const struct_field *f)
{
    text_format(layout, "%u %s %u %u %u %u %s\n", f->offset, pk_type_name(f->element), f->count,
                f->first_bit, f->bit_count, f->flags, f->name);
}

bool fields_have_union(const field_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].flags & FIELD_IN_UNION)
            return true;
    return false;
}

/* Each of these reads one word and the space after it. */
static bool read_number(char **at, uint32_t *out)
{
    uint64_t number = 0;
    for (; **at >= '0' && **at <= '9' && number <= UINT32_MAX; ++*at)
        number = number * 10 + (uint64_t)(**at - '0');
    *out = (uint32_t)number;
    return number <= UINT32_MAX && *(*at)++ == ' ';
}

static bool read_type(char **at, pk_type *out)
{
    const char *start = *at;
    *at += strcspn(start, " ");
    return element_type_named(start, (size_t)(*at - start), out) && *(*at)++ == ' ';
}

static bool read_field(char *at, uint32_t size, struct_field *f)
{
    if (!read_number(&at, &f->offset) || !read_type(&at, &f->element) ||
        !read_number(&at, &f->count) || !read_number(&at, &f->first_bit) ||
        !read_number(&at, &f->bit_count) || !read_number(&at, &f->flags))
        return false;
    f->name = at;
    uint64_t width = pk_type_size(f->element);
    return f->count && f->offset + f->count * width <= size &&
           (uint64_t)f->first_bit + f->bit_count <= 8 * width;
}

pk_status fields_read(const char *layout, uint32_t size, field_list *out)
{
    size_t count = 0, length = strlen(layout);
    for (size_t i = 0; i < length; i++)
        count += layout[i] == '\n';
    /* The names are in a copy of the text, which follows the fields. */
    *out = (field_list){malloc(count * sizeof *out->items + length + 1)};
    if (!out->items)
        return error_no_memory();
    char *rest = memcpy(out->items + count, layout, length + 1);
    while (out->count < count)
        if (!read_field(strsep(&rest, "\n"), size, &out->items[out->count++]))
            return error_set(PK_ERR_VALUE, "the description of field %zu is damaged", out->count);
    return PK_OK;
}
