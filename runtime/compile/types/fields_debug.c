/* fields_debug.c: flattens the types in debug information into layouts and targets.
 *
 * Invariant: a layout is either complete or absent. Each step returns false for a type that it
 * cannot describe. */
#include "compile/types/demangle.h"
#include "compile/types/fields.h"
#include "compile/types/fields_find.h"
#include "compile/types/named_types.h"
#include "compile/types/targets.h"
#include "parser/dwarf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* These limits stop the walk if damaged debug information has a cycle. */
enum { MAX_DEPTH = 64, MAX_STEPS = 1 << 17, MAX_NAME = 1024 };

/* Pointers to any further types take arrays of every type. */
enum { MAX_TARGETS = 256 };

/* The pointer types that a parameter's fields lead to, in the order of their numbers. */
typedef struct {
    const dwarf_entry *items[MAX_TARGETS];
    uint32_t count;
} pointer_types;

typedef struct {
    const dwarf *info;
    pointer_types *pointers;
    text layout;
    text name; /* of the current field */
    uint32_t size, steps, alignment;
} walk;

typedef struct {
    uint64_t offset;
    uint32_t flags, depth;
} place;

static bool add_value(walk *, const dwarf_entry *type, uint64_t count, place);

/* The entry's type, without typedefs and qualifiers; or NULL. */
static const dwarf_entry *type_of(const dwarf *info, const dwarf_entry *entry)
{
    for (int i = 0; i < MAX_DEPTH && (entry = dwarf_type(info, entry)); i++)
        if (entry->tag != DWARF_TYPEDEF && entry->tag != DWARF_CONST &&
            entry->tag != DWARF_VOLATILE && entry->tag != DWARF_RESTRICT)
            return entry;
    return NULL;
}

/* Fills in the element, count and flags. An enum's entry does not tell its sign. */
static bool as_numbers(const dwarf_entry *type, struct_field *out)
{
    *out = (struct_field){.element = PK_TYPE_UINT64, .count = 1, .flags = FIELD_TAKES_BITS};
    if (type->tag == DWARF_POINTER || type->tag == DWARF_REFERENCE)
        return true;
    if (type->tag == DWARF_ENUM)
        return element_integer_type(type->size, false, &out->element);
    if (type->tag != DWARF_BASE_TYPE)
        return named_type_numbers(type->name, out);
    if (type->size == 2 * sizeof(uint64_t))
        return named_type_numbers("__int128", out);
    out->flags = strcmp(type->name, "char") == 0 ? FIELD_TAKES_BITS : 0;
    if (type->encoding != DWARF_BOOL && type->encoding != DWARF_FLOAT)
        return element_integer_type(
            type->size, type->encoding == DWARF_SIGNED || type->encoding == DWARF_SIGNED_CHAR,
            &out->element);
    out->element = type->encoding == DWARF_BOOL ? PK_TYPE_BOOL
                   : type->size == 4            ? PK_TYPE_FLOAT32
                                                : PK_TYPE_FLOAT64;
    return pk_type_size(out->element) == type->size;
}

static bool is_pointer(const dwarf_entry *type)
{
    return type && (type->tag == DWARF_POINTER || type->tag == DWARF_REFERENCE);
}

/* Counted from 1; or 0 if there is no room for another. */
static uint32_t number_of(pointer_types *known, const dwarf_entry *pointer)
{
    uint32_t index = 0;
    while (index < known->count && known->items[index] != pointer)
        index++;
    if (index == known->count && index < MAX_TARGETS)
        known->items[known->count++] = pointer;
    return index < MAX_TARGETS ? index + 1 : 0;
}

/* Debug information has no alignments. So this follows the members, as far as their offsets allow.
 */
static void note_alignment(walk *w, uint32_t alignment, place at)
{
    if (alignment > w->alignment && (at.offset | w->size) % alignment == 0)
        w->alignment = alignment;
}

static bool add_field(walk *w, struct_field field, uint64_t count, place at)
{
    count *= field.count;
    if (at.offset + count * pk_type_size(field.element) > w->size || w->name.length > MAX_NAME)
        return false;
    note_alignment(w, (uint32_t)pk_type_size(field.element), at);
    field.offset = (uint32_t)at.offset;
    field.count = (uint32_t)count;
    field.flags |= at.flags;
    field.name = text_string(&w->name);
    fields_add(&w->layout, &field);
    return true;
}

static bool add_bit_field(walk *w, const dwarf_entry *member, const dwarf_entry *type, place at)
{
    struct_field field;
    if (!type || !as_numbers(type, &field) || pk_type_size(field.element) != member->size ||
        member->bit_count > 8 * member->size ||
        member->bit_offset > 8 * member->size - member->bit_count)
        return false;
    field.bit_count = (uint32_t)member->bit_count;
    field.first_bit = (uint32_t)(8 * member->size - member->bit_offset - member->bit_count);
    return add_field(w, field, 1, at);
}

static void shorten_name(walk *w, size_t length)
{
    if (length < w->name.length)
        w->name.data[w->name.length = length] = '\0';
}

/* NOLINTBEGIN(misc-no-recursion): add_value() bounds the depth. */

static bool add_member(walk *w, const dwarf_entry *member, place at)
{
    /* NVIDIA's compiler lists a base class as a member, with a name like __b_4Base. */
    bool is_base = member->tag == DWARF_INHERITANCE || strncmp(member->name, "__b_", 4) == 0;
    if (member->bit_count && !*member->name)
        return true; /* padding */
    if (member->offset > w->size)
        return false;
    size_t length = w->name.length;
    if (!is_base && *member->name)
        text_format(&w->name, "%s%s", length ? "." : "", member->name);
    at.offset += member->offset;
    const dwarf_entry *type = type_of(w->info, member);
    bool ok = member->bit_count ? add_bit_field(w, member, type, at) : add_value(w, type, 1, at);
    shorten_name(w, length);
    return ok;
}

static bool add_members(walk *w, const dwarf_entry *type, place at)
{
    at.flags |= type->tag == DWARF_UNION ? FIELD_IN_UNION : 0;
    for (const dwarf_entry *m = NULL; (m = dwarf_child(w->info, type, m));) {
        bool is_stored = m->tag == DWARF_INHERITANCE || (m->tag == DWARF_MEMBER && m->has_offset);
        if (++w->steps > MAX_STEPS || (is_stored && !add_member(w, m, at)))
            return false;
    }
    return true;
}

static bool add_array(walk *w, const dwarf_entry *type, uint64_t count, place at)
{
    for (const dwarf_entry *d = NULL; (d = dwarf_child(w->info, type, d));)
        if (d->tag == DWARF_DIMENSION && (d->count > w->size || (count *= d->count) > w->size))
            return false;
    return !count || add_value(w, type_of(w->info, type), count, at);
}

/* `count` values in a row. The type may be NULL. */
static bool add_value(walk *w, const dwarf_entry *type, uint64_t count, place at)
{
    struct_field field;
    if (!type || ++at.depth > MAX_DEPTH || ++w->steps > MAX_STEPS)
        return false;
    if (as_numbers(type, &field)) {
        field.flags |= is_pointer(type) ? number_of(w->pointers, type) * FIELD_TARGET : 0;
        return add_field(w, field, count, at);
    }
    type_contents named = named_type_contents(type->name);
    if (named.kind == PARAMETER_VECTOR)
        note_alignment(w, named_type_alignment(named), at);
    if (type->tag == DWARF_ARRAY)
        return add_array(w, type, count, at);
    bool ok = (type->tag == DWARF_STRUCT || type->tag == DWARF_CLASS || type->tag == DWARF_UNION) &&
              type->size && type->size <= w->size;
    for (uint64_t i = 0, length = w->name.length; ok && i < count; i++, at.offset += type->size) {
        if (count > 1)
            text_format(&w->name, ".%" PRIu64, i);
        ok = add_members(w, type, at);
        shorten_name(w, length);
    }
    return ok;
}

/* NOLINTEND(misc-no-recursion) */

/* What a pointer points to, without the extents of arrays; or NULL for void. */
static const dwarf_entry *target_of(const dwarf *info, const dwarf_entry *pointer)
{
    const dwarf_entry *type = type_of(info, pointer);
    for (int i = 0; i < MAX_DEPTH && type && type->tag == DWARF_ARRAY; i++)
        type = type_of(info, type);
    return type;
}

/* Without qualifiers and namespaces. */
static void spell(const dwarf *info, const dwarf_entry *type, text *out)
{
    int stars = 0;
    for (; is_pointer(type) && stars < MAX_DEPTH; stars++)
        type = target_of(info, type);
    const char *name = !type ? "void" : *type->name ? type->name : "struct";
    text_append(out, name, strcspn(name, "\n"));
    while (stars--)
        text_add(out, "*");
}

static void add_target(const dwarf *info, pointer_types *pointers, uint32_t index, text *out)
{
    const dwarf_entry *type = target_of(info, pointers->items[index]);
    uint64_t size = is_pointer(type) ? sizeof(uint64_t) : type ? type->size : 0;
    walk w = {info, pointers, .size = size <= INT32_MAX ? (uint32_t)size : 0, .alignment = 1};
    bool is_known = add_value(&w, type, 1, (place){0});
    text name = {0};
    spell(info, pointers->items[index], &name);
    targets_add(out, text_string(&name), is_known ? w.size : 0, w.alignment,
                is_known ? text_string(&w.layout) : "");
    out->failed |= name.failed || w.name.failed || w.layout.failed;
    text_free(&name);
    text_free(&w.layout);
    text_free(&w.name);
}

/* Each target may add further pointer types to the list. */
static pk_status find_targets(const dwarf *info, pointer_types *pointers, parameter *p)
{
    text targets = {0};
    for (uint32_t i = 0; i < pointers->count; i++)
        add_target(info, pointers, i, &targets);
    free(p->targets);
    p->targets = targets.data;
    return text_status(&targets);
}

static pk_status find_layout(const dwarf *info, const dwarf_entry *type, parameter *p)
{
    pointer_types pointers = {{type}, is_pointer(type)};
    if (is_pointer(type))
        return parameter_lacks_targets(p) ? find_targets(info, &pointers, p) : PK_OK;
    walk w = {info, &pointers, .size = p->size};
    pk_status status = PK_OK;
    if (parameter_lacks_layout(p) && type && type->size == p->size &&
        add_value(&w, type, 1, (place){0})) {
        status = w.name.failed ? error_no_memory() : parameter_set_layout(p, &w.layout, true);
        if (status == PK_OK)
            status = find_targets(info, &pointers, p);
    }
    text_free(&w.layout);
    text_free(&w.name);
    return status;
}

static const dwarf_entry *next_parameter(const dwarf *info, const dwarf_entry *function,
                                         const dwarf_entry *at)
{
    while ((at = dwarf_child(info, function, at)) && at->tag != DWARF_PARAMETER)
        continue;
    return at;
}

static pk_status find_layouts(const dwarf *info, const dwarf_entry *function, parameter_list *list)
{
    const dwarf_entry *at = NULL;
    size_t count = 0;
    while ((at = next_parameter(info, function, at)))
        count++;
    for (size_t i = 0; count == list->count && (at = next_parameter(info, function, at)); i++)
        TRY(find_layout(info, type_of(info, at), &list->items[i]));
    return PK_OK;
}

pk_status fields_from_debug(const char *ptx, unit *self)
{
    dwarf info;
    pk_status status = dwarf_read(ptx, &info);
    for (size_t number = 0; number < self->kernel_count; number++) {
        unit_kernel *k = &self->kernels[number];
        for (size_t i = 0; i < info.count && status == PK_OK; i++) {
            const dwarf_entry *entry = &info.entries[i];
            if (entry->tag == DWARF_FUNCTION && demangle_same_symbol(entry->symbol, k->symbol))
                status = find_layouts(&info, entry, &k->parameters);
        }
    }
    dwarf_free(&info);
    return status;
}
