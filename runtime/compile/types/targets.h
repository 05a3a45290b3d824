/* targets.h: what a parameter's pointers point to: its own, its fields', and so on.
 *
 * Targets are kept as text, like layouts: docs/internals/formats.md has the format. A field that is
 * a pointer has its target's number in its flags. */
#ifndef COMPILE_TYPES_TARGETS_H
#define COMPILE_TYPES_TARGETS_H

#include "compile/types/fields.h"
#include "compile/types/parameter.h"

typedef struct {
    parameter pointer; /* only its `type` and what decides which arrays it takes */
    uint32_t size;     /* of one element; 0 if its fields are not known */
    field_list fields;
} pointer_target;

/* The first is a pointer parameter's own. */
typedef struct {
    pointer_target *items;
    size_t count;
} target_list;

/* Appends a target. `type` is the pointer's, as C spells it. */
void targets_add(text *targets, const char *type, uint32_t size, uint32_t alignment,
                 const char *layout);

/* The targets of a pointer, as far as the name of its type tells them. Returns false if that leaves
 * one unknown, which debug information could describe. */
bool targets_from_name(const char *type, text *out);

/* Safe on any text. Free *out even on failure. */
pk_status targets_read(const char *targets, target_list *out);
void targets_free(target_list *);

/* NULL unless the field is a pointer whose target is listed. */
static inline const pointer_target *targets_of_field(const target_list *list, const struct_field *f)
{
    size_t number = f->flags / FIELD_TARGET;
    return number && number <= list->count && f->element == PK_TYPE_UINT64 && !f->bit_count
               ? &list->items[number - 1]
               : NULL;
}

/* The target's only field, if it is a number or a pointer and not a struct; else NULL. */
static inline const struct_field *target_scalar(const pointer_target *t)
{
    return t->fields.count == 1 && !*t->fields.items->name ? t->fields.items : NULL;
}

#endif
