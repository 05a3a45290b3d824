/* fields.c: stores a struct from a record or a sequence, one member at a time.
 *
 * A layout is flat, so a nested struct is a run of fields whose names start alike. */
#include "compile/types/fields_match.h"
#include "core/element.h"
#include "kernel/arguments/records.h"
#include "kernel/arguments/walk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAME = 1024, MAX_SEQUENCE_DEPTH = 32, WORD = sizeof(uint64_t) };

/* A struct, an array of structs, or one field. */
typedef struct {
    const struct_field *first, *end;
    size_t prefix; /* the length of the name that its fields share */
} member;

static pk_status store_member(gathering *, member, pk_value, container);

/* ---- Members ---- */

static bool is_field(member m)
{
    return m.first < m.end && !m.first->name[m.prefix];
}

/* Where the names of its own members start. */
static size_t inner_start(member m)
{
    return m.prefix ? m.prefix + 1 : 0;
}

/* Of structs. */
static bool is_array(member m)
{
    return m.first->name[inner_start(m)] == '0';
}

/* The member of `outer` that starts at this field. It is empty at the end. */
static member member_at(member outer, const struct_field *first)
{
    member inner = {first, first, outer.prefix};
    if (first == outer.end)
        return inner;
    size_t start = inner_start(outer);
    start += first->name[start] == '.'; /* A damaged name must not stop the descent. */
    inner.prefix = start + strcspn(first->name + start, ".");
    do
        inner.end++;
    while (inner.end < outer.end && first->name[inner.prefix] &&
           strncmp(inner.end->name, first->name, inner.prefix + 1) == 0);
    return inner;
}

static member first_member(member outer)
{
    return member_at(outer, outer.first);
}

static const char *name_of(member outer, member inner, char out[MAX_NAME])
{
    size_t start = inner_start(outer), length = inner.prefix - start;
    *(char *)mempcpy(out, inner.first->name + start, length < MAX_NAME ? length : MAX_NAME - 1) =
        '\0';
    return out;
}

static uint32_t width_of(const struct_field *f)
{
    return (uint32_t)pk_type_size(f->element);
}

/* In bits, since bit-fields share bytes. */
static byte_range bits_of(member m)
{
    byte_range all = {SIZE_MAX, 0};
    for (const struct_field *f = m.first; f < m.end; f++)
        all = range_hull(
            all, range_at((size_t)8 * f->offset + f->first_bit,
                          f->bit_count ? f->bit_count : (size_t)8 * f->count * width_of(f)));
    return all;
}

static byte_range bytes_of(member m)
{
    byte_range all = {SIZE_MAX, 0};
    for (const struct_field *f = m.first; f < m.end; f++)
        all = range_hull(all, range_at(f->offset, (size_t)f->count * width_of(f)));
    return all;
}

static bool is_pointer(const struct_field *f)
{
    return f->flags >= FIELD_TARGET && f->element == PK_TYPE_UINT64 && !f->bit_count;
}

/* Integers of 8 bytes may be addresses, and so may an array of bytes. */
static pk_status note_words(gathering *g, member m, container in)
{
    for (const struct_field *f = m.first; f < m.end; f++) {
        if (!element_is_integer(f->element) || (width_of(f) != WORD && width_of(f) != 1))
            continue;
        uint32_t end = f->offset + f->count * width_of(f);
        for (uint32_t at = (f->offset + WORD - 1) / WORD * WORD; at + WORD <= end; at += WORD)
            TRY(gather_note_word(g, in, at));
    }
    return PK_OK;
}

/* NOLINTBEGIN(misc-no-recursion): a name has few parts, and sequences are bounded below. */

/* ---- One field ---- */

static pk_status store_element(gathering *g, const struct_field *f, uint32_t index, pk_value value,
                               container in)
{
    uint32_t offset = f->offset + index * width_of(f);
    const indirect_argument *indirect = indirect_argument_of(value);
    /* Code from before pointers had targets shows them as bits. */
    bool may_be_pointer = f->element == PK_TYPE_UINT64 && f->flags & FIELD_TAKES_BITS &&
                          !g->targets->count && !value_is_number(value);
    if (is_pointer(f) || may_be_pointer)
        return gather_pointer(g, targets_of_field(g->targets, f), value, in, offset);
    if (!indirect)
        return field_store(f, index, value, in.bytes);
    if (indirect->size == width_of(f) && element_is_integer(f->element) && !f->bit_count)
        return gather_indirect(g, value, in, offset);
    return error_set(PK_ERR_TYPE, "cannot take a %s", indirect->base.class->name);
}

static pk_status refuse_count(const struct_field *f, int64_t count)
{
    return error_set(PK_ERR_VALUE, "needs %u element%s, not %" PRId64, f->count,
                     f->count == 1 ? "" : "s", count);
}

static bool is_sequence(pk_value value)
{
    return value.tag != PK_STRING && !value_is_rank_0(value) && pk_traits(value) & PK_SEQUENCE;
}

/* Nested sequences are flattened, since a layout does not keep an array's dimensions. An item for a
 * pointer is always one element. *count goes on past the field's end. */
static pk_status store_items(gathering *g, const struct_field *f, pk_value value, container in,
                             unsigned depth, int64_t *count)
{
    int64_t length;
    TRY(pk_length(value, &length));
    if (length > f->count)
        return refuse_count(f, *count + length);
    for (int64_t i = 0; i < length && *count <= f->count; i++) {
        size_t path = gather_enter_item(g, i);
        pk_value item;
        TRY(pk_get(value, i, &item));
        pk_status status = PK_OK;
        if (!is_pointer(f) && is_sequence(item) && depth < MAX_SEQUENCE_DEPTH)
            status = store_items(g, f, item, in, depth + 1, count);
        else if ((*count)++ < f->count)
            status = store_element(g, f, (uint32_t)(*count - 1), item, in);
        pk_release(item);
        TRY(status);
        gather_leave(g, path);
    }
    return PK_OK;
}

static pk_status store_string(const struct_field *f, pk_value value, container in)
{
    size_t length;
    const char *string = pk_string_text(value, &length);
    if (length >= f->count)
        return error_set(PK_ERR_VALUE, "has room for %u bytes and a NUL, and the string has %zu",
                         f->count - 1, length);
    memcpy(in.bytes + f->offset, string, length);
    return PK_OK;
}

static pk_status store_field(gathering *g, const struct_field *f, pk_value value, container in)
{
    if (f->count == 1 && (is_pointer(f) || value.tag == PK_ARRAY || !is_sequence(value)))
        return store_element(g, f, 0, value, in);
    if (value.tag == PK_STRING && element_is_integer(f->element) && width_of(f) == 1)
        return store_string(f, value, in);
    if (!is_sequence(value))
        return error_set(PK_ERR_TYPE, "needs a sequence of %u elements, not a value of type %s",
                         f->count, value_kind(value));
    int64_t count = 0;
    TRY(store_items(g, f, value, in, 0, &count));
    if (count > f->count)
        return error_set(PK_ERR_VALUE, "needs %u elements, and more are given", f->count);
    return count == f->count ? PK_OK : refuse_count(f, count);
}

/* ---- Structs, by name ---- */

static pk_status store_inner(gathering *g, member outer, member inner, pk_value value, container in)
{
    size_t start = inner_start(outer);
    size_t path = gather_enter_field(g, inner.first->name + start, inner.prefix - start);
    pk_status status = store_member(g, inner, value, in);
    pk_release(value);
    if (status == PK_OK)
        gather_leave(g, path);
    return status;
}

static pk_status refuse_name(member outer, const char *problem, const char *name)
{
    text known = {0};
    char own[MAX_NAME];
    for (member inner = first_member(outer); inner.first < outer.end;
         inner = member_at(outer, inner.end))
        text_format(&known, "%s%s", known.length ? ", " : "", name_of(outer, inner, own));
    error_format("%s '%s'\n  the struct's fields are: %s", problem, name,
                 known.length ? text_string(&known) : "none");
    text_free(&known);
    return PK_ERR_TYPE;
}

/* An object's methods are no fields. */
static pk_status check_known(member outer, pk_value record, const char *name)
{
    char own[MAX_NAME];
    for (member inner = first_member(outer); inner.first < outer.end;
         inner = member_at(outer, inner.end))
        if (strcmp(name_of(outer, inner, own), name) == 0)
            return PK_OK;
    pk_value value;
    TRY(pk_member(record, name, &value));
    bool is_method = value.tag == PK_HOST && pk_traits(value) & PK_CALLABLE;
    pk_release(value);
    return is_method ? PK_OK : refuse_name(outer, "there is no field", name);
}

static pk_status check_names(member outer, pk_value record, size_t used_count, bool is_complete)
{
    pk_value names;
    TRY(pk_members(record, &names));
    int64_t count = 0;
    pk_status status = pk_length(names, &count);
    for (int64_t i = 0;
         status == PK_OK && i < count && !(is_complete && (size_t)count == used_count); i++) {
        pk_value name;
        if ((status = pk_get(names, i, &name)) == PK_OK && name.tag == PK_STRING)
            status = check_known(outer, record, pk_string_text(name, NULL));
        pk_release(name);
    }
    pk_release(names);
    return status;
}

/* `given` lists members of unions. Returns the first that overlaps this one; or NULL. */
static const member *find_overlap(const text *given, member m)
{
    for (size_t at = 0; at < given->length; at += sizeof m) {
        const member *other = (const member *)(given->data + at);
        if (range_overlaps(bits_of(*other), bits_of(m)))
            return other;
    }
    return NULL;
}

static pk_status note_union_member(text *given, member outer, member inner)
{
    char names[2][MAX_NAME];
    const member *other = find_overlap(given, inner);
    if (other)
        return error_set(PK_ERR_TYPE, "the fields '%s' and '%s' share a union: give only one",
                         name_of(outer, *other, names[0]), name_of(outer, inner, names[1]));
    text_append(given, (const char *)&inner, sizeof inner);
    return text_status(given);
}

/* `given` and `missing` are lists of members. */
static pk_status store_named(gathering *g, member outer, pk_value record, container in, text *given,
                             text *missing)
{
    char name[MAX_NAME];
    size_t used_count = 0;
    for (member inner = first_member(outer); inner.first < outer.end;
         inner = member_at(outer, inner.end)) {
        pk_value value;
        pk_status status = pk_member(record, name_of(outer, inner, name), &value);
        if (status == PK_ERR_NAME) {
            text_append(missing, (const char *)&inner, sizeof inner);
            continue;
        }
        if (status == PK_OK && inner.first->flags & FIELD_IN_UNION)
            status = value_keep_if(note_union_member(given, outer, inner), &value);
        TRY(status);
        TRY(store_inner(g, outer, inner, value, in));
        used_count++;
    }
    TRY(text_status(missing));
    TRY(check_names(outer, record, used_count, !missing->length));
    for (size_t at = 0; at < missing->length; at += sizeof(member)) {
        member inner = *(const member *)(missing->data + at);
        if (!find_overlap(given, inner))
            return refuse_name(outer, "needs the field", name_of(outer, inner, name));
    }
    return PK_OK;
}

pk_status gather_has_names(pk_value value, bool *out)
{
    *out = value.tag == PK_RECORD;
    if (value.tag != PK_HOST || !value.as.object->class->member_names)
        return PK_OK;
    if (!(pk_traits(value) & PK_SEQUENCE)) {
        *out = !value_has_memory(value);
        return PK_OK;
    }
    pk_value names, first = pk_nil();
    int64_t length = 0, name_count = 0;
    TRY(pk_length(value, &length));
    TRY(pk_members(value, &names));
    pk_status status = pk_length(names, &name_count);
    if (status == PK_OK && length && name_count == length)
        status = pk_get(names, 0, &first);
    /* Some hosts name the items of an array by their indices. */
    const char *name = pk_string_text(first, NULL);
    *out = name && *name && (*name < '0' || *name > '9');
    pk_release(first);
    pk_release(names);
    return status;
}

bool gather_names_every_field(field_list fields, pk_value record)
{
    char name[MAX_NAME];
    member outer = {fields.items, fields.items + fields.count};
    for (member inner = first_member(outer); inner.first < outer.end;
         inner = member_at(outer, inner.end)) {
        pk_value value;
        if (pk_member(record, name_of(outer, inner, name), &value) != PK_OK)
            return false;
        pk_release(value);
    }
    return true;
}

/* ---- Structs, in other forms ---- */

static pk_status store_in_order(gathering *g, member outer, int64_t count, pk_value sequence,
                                container in)
{
    int64_t length, index = 0;
    TRY(pk_length(sequence, &length));
    if (length != count)
        return error_set(PK_ERR_VALUE, "needs %" PRId64 " items, one for each %s, not %" PRId64,
                         count, is_array(outer) ? "element" : "field", length);
    for (member inner = first_member(outer); inner.first < outer.end;
         inner = member_at(outer, inner.end)) {
        if (inner.first->flags & FIELD_IN_UNION && inner.end < outer.end &&
            range_overlaps(bits_of(inner), bits_of((member){inner.end, outer.end})))
            return error_set(PK_ERR_TYPE, "has a union, so its fields must be given by name");
        pk_value item;
        TRY(pk_get(sequence, index++, &item));
        TRY(store_inner(g, outer, inner, item, in));
    }
    return PK_OK;
}

static pk_status store_record(const host_records *record, member m, container in)
{
    byte_range bytes = bytes_of(m);
    field_list own = {calloc((size_t)(m.end - m.first), sizeof *own.items)};
    if (!own.items)
        return error_no_memory();
    for (const struct_field *f = m.first; f < m.end; f++, own.count++) {
        own.items[own.count] = *f;
        own.items[own.count].offset -= (uint32_t)bytes.begin;
        own.items[own.count].name += inner_start(m);
    }
    pk_status status =
        records_store(record, own, (uint32_t)range_size(bytes), in.bytes + bytes.begin);
    free(own.items);
    return status;
}

/* Sets *is_stored if the value is a host's record or raw bytes. The layout does not show a struct's
 * last padding, so the bytes may have a little more than its fields. */
static pk_status store_memory(gathering *g, member m, pk_value value, container in, bool *is_stored)
{
    host_records record;
    pk_status status = records_open(value, &record);
    if ((*is_stored = status == PK_OK && record.memory.rank == 1))
        status = store_record(&record, m, in);
    records_close(&record);
    TRY(status);
    pk_memory memory = {0};
    if (!*is_stored && value.tag == PK_HOST && value_has_memory(value))
        TRY(value_memory(value, &memory));
    byte_range bytes = bytes_of(m);
    if (memory.rank == 1 && (memory.type == PK_TYPE_UINT8 || memory.type == PK_TYPE_INT8) &&
        (!memory.strides || *memory.strides == 1) &&
        (size_t)*memory.shape - range_size(bytes) < (0 - range_size(bytes)) % 16 + 1) {
        memcpy(in.bytes + bytes.begin, memory.data, range_size(bytes));
        *is_stored = true;
    }
    return *is_stored ? note_words(g, m, in) : PK_OK;
}

static bool is_pair_of_floats(member m)
{
    return m.end - m.first == 2 && m.first[0].count == 1 && m.first[1].count == 1 &&
           element_is_float(m.first[0].element) && m.first[0].element == m.first[1].element;
}

/* Libraries call it im, imag or __im_. */
static bool is_imaginary_part(const struct_field *f)
{
    const char *dot = strrchr(f->name, '.'), *name = dot ? dot + 1 : f->name;
    name += strspn(name, "_");
    size_t length = strcspn(name, "_");
    return length >= 2 && strncmp(name, "imaginary", length) == 0;
}

static pk_status store_struct(gathering *g, member m, pk_value value, container in)
{
    bool is_done = false, has_names = false;
    if (m.first < m.end && (value_has_memory(value) || pk_traits(value) & PK_SEQUENCE))
        TRY(store_memory(g, m, value, in, &is_done));
    if (is_done)
        return PK_OK;
    TRY(gather_has_names(value, &has_names));
    if (has_names) {
        text given = {0}, missing = {0};
        pk_status status = store_named(g, m, value, in, &given, &missing);
        text_free(&given);
        text_free(&missing);
        return status;
    }
    const double *parts = pk_complex_parts(value);
    if (is_pair_of_floats(m) &&
        (parts || (value_is_number(value) && is_imaginary_part(m.first + 1)))) {
        TRY(field_store(m.first, 0, parts ? pk_float(parts[0]) : value, in.bytes));
        return field_store(m.first + 1, 0, pk_float(parts ? parts[1] : 0), in.bytes);
    }
    int64_t count = 0;
    for (member inner = first_member(m); inner.first < m.end; inner = member_at(m, inner.end))
        count++;
    if (count == 1) /* A wrapper, such as std::array, takes what its member does. */
        return store_inner(g, m, first_member(m), pk_retain(value), in);
    if (count && is_sequence(value))
        return store_in_order(g, m, count, value, in);
    return error_set(PK_ERR_TYPE, "needs a record or a sequence, not a value of type %s",
                     value_kind(value));
}

/* An array of one struct has no index in its names. */
static pk_status find_only_record(member m, pk_value value, pk_value *out)
{
    bool has_names = false;
    int64_t length = 0;
    if (m.first == m.end || !m.prefix || is_array(m) || value.tag == PK_ARRAY ||
        !is_sequence(value) || (m.end - m.first == 1 && is_pointer(m.first)))
        return PK_OK;
    TRY(gather_has_names(value, &has_names));
    TRY(pk_length(value, &length));
    if (has_names || length != 1)
        return PK_OK;
    return pk_get(value, 0, out);
}

static pk_status store_member(gathering *g, member m, pk_value value, container in)
{
    const indirect_argument *indirect = indirect_argument_of(value);
    if (indirect && m.end - m.first == 1 && element_is_integer(m.first->element) &&
        !is_pointer(m.first) && indirect->size > WORD && range_size(bytes_of(m)) == indirect->size)
        return gather_indirect(g, value, in, m.first->offset);
    if (is_field(m)) {
        TRY(store_field(g, m.first, value, in));
        return is_pointer(m.first) ? PK_OK : note_words(g, m, in);
    }
    pk_value only = pk_nil();
    TRY(find_only_record(m, value, &only));
    pk_status status = store_struct(g, m, only.tag == PK_NIL ? value : only, in);
    pk_release(only);
    return status;
}

pk_status gather_fields(gathering *g, field_list fields, pk_value value, container in)
{
    return store_member(g, (member){fields.items, fields.items + fields.count}, value, in);
}

/* NOLINTEND(misc-no-recursion) */
