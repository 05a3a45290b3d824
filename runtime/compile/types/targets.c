/* targets.c: the targets of pointers as text, and back. */
#include "compile/types/targets.h"

#include "compile/types/named_types.h"
#include "core/value.h"

#include <stdlib.h>
#include <string.h>

void targets_add(text *targets, const char *type, uint32_t size, uint32_t alignment,
                 const char *layout)
{
    text_format(targets, ">%u %u %s\n%s", size, alignment, type, layout);
}

/* The length of "T*" in "T* const*"; or 0 if it does not point to a pointer. */
static size_t inner_pointer_length(const char *type, size_t length)
{
    if (!length || !strchr("*&", type[--length]))
        return 0;
    while (length && strchr(" _abcdefghijklmnopqrstuvwxyz", type[length - 1]))
        length--;
    return length && type[length - 1] == '*' ? length : 0;
}

bool targets_from_name(const char *type, text *out)
{
    size_t length = strlen(type);
    for (uint32_t number = 1;; number++) {
        text name = {0}, layout = {0};
        text_append(&name, type, length);
        parameter pointer = {.type = (char *)text_string(&name), .alignment = sizeof(uint64_t)};
        uint32_t size = sizeof(uint64_t);
        if ((length = inner_pointer_length(type, length)))
            fields_add(&layout,
                       &(struct_field){0, PK_TYPE_UINT64, 1, .name = "",
                                       .flags = FIELD_TAKES_BITS | (number + 1) * FIELD_TARGET});
        else
            size = named_type_pointer(&pointer, &layout);
        targets_add(out, pointer.type, size, pointer.alignment, text_string(&layout));
        bool is_known = size || named_type_is_void(pointer.type);
        out->failed |= name.failed || layout.failed;
        text_free(&name);
        text_free(&layout);
        if (!length)
            return is_known;
    }
}

static void choose_array_types(pointer_target *t, uint32_t alignment)
{
    parameter *p = &t->pointer;
    const struct_field *scalar = target_scalar(t);
    text unused = {0};
    bool is_named = !(scalar && scalar->flags >= FIELD_TARGET) && named_type_pointer(p, &unused);
    text_free(&unused);
    if (is_named)
        return;
    p->alignment = alignment;
    p->array_types = scalar ? 0 : EVERY_TYPE;
    /* An enum or a pointer, whose sign has no meaning. */
    for (int is_signed = 0; scalar && is_signed < 2; is_signed++)
        if (element_integer_type(pk_type_size(scalar->element), is_signed, &p->element))
            p->array_types |= TYPE_SET(p->element);
}

/* >SIZE ALIGNMENT TYPE, and then the lines of a layout. */
static pk_status read_target(char *at, pointer_target *out)
{
    uint64_t size = strtoull(at, &at, 10), alignment = strtoull(at, &at, 10);
    if (*at++ != ' ' || size > UINT32_MAX || alignment > UINT32_MAX || !alignment ||
        alignment & (alignment - 1))
        return error_set(PK_ERR_VALUE, "the description of a pointer is damaged");
    out->pointer = (parameter){.type = strdup(strsep(&at, "\n")), .kind = PARAMETER_POINTER};
    if (!out->pointer.type)
        return error_no_memory();
    out->size = (uint32_t)size;
    TRY(fields_read(at ? at : "", out->size, &out->fields));
    choose_array_types(out, (uint32_t)alignment);
    return PK_OK;
}

/* The start of the next target; or the end of the text. */
static const char *next_target(const char *at)
{
    const char *found = strstr(at, "\n>");
    return found ? found + 1 : at + strlen(at);
}

pk_status targets_read(const char *targets, target_list *out)
{
    size_t count = 0;
    for (const char *at = targets; *at; at = next_target(at))
        count++;
    *out = (target_list){calloc(count + 1, sizeof *out->items)};
    pk_status status = out->items ? PK_OK : error_no_memory();
    for (const char *at = targets; *at && status == PK_OK; at = next_target(at)) {
        char *copy = strndup(at + 1, (size_t)(next_target(at) - at - 1));
        status = copy ? read_target(copy, &out->items[out->count++]) : error_no_memory();
        free(copy);
    }
    return status;
}

void targets_free(target_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].pointer.type);
        free(list->items[i].fields.items);
    }
    free(list->items);
    *list = (target_list){0};
}
