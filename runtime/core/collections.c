/* collections.c: strings, complex numbers, lists and records. All are immutable, so they form no
 * cycles. */
#include "core/value.h"

#include <argz.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A description shows this many items of a list, and lists this deep. */
enum { SHOWN_ITEMS = 100, SHOWN_DEPTH = 16 };

/* ---- Strings ---- */

typedef struct {
    pk_object base;
    size_t length;
    char bytes[];
} string;

static pk_status string_describe(pk_object *object, text *out)
{
    const string *s = (string *)object;
    text_add(out, "\"");
    for (size_t i = 0; i < s->length; i++) {
        unsigned char c = (unsigned char)s->bytes[i];
        if (c == '"' || c == '\\')
            text_format(out, "\\%c", c);
        else if (c == '\n')
            text_add(out, "\\n");
        else if (c == '\t')
            text_add(out, "\\t");
        else if (c < ' ')
            text_format(out, "\\x%02x", c);
        else
            text_append(out, &s->bytes[i], 1);
    }
    text_add(out, "\"");
    return PK_OK;
}

static const object_class string_class = {.name = "string", .describe = string_describe};

pk_status pk_string(const char *bytes, size_t length, pk_value *out)
{
    *out = pk_nil();
    if (length > SIZE_MAX / 2)
        return error_no_memory();
    string *s = object_new(&string_class, sizeof *s + length + 1);
    if (!s)
        return PK_ERR_MEMORY;
    s->length = length;
    if (length)
        memcpy(s->bytes, bytes, length);
    *out = value_of(PK_STRING, s);
    return PK_OK;
}

const char *pk_string_text(pk_value value, size_t *length)
{
    const string *s = value_as(value, &string_class);
    if (length)
        *length = s ? s->length : 0;
    return s ? s->bytes : NULL;
}

pk_status value_string(const char *bytes, pk_value *out)
{
    return pk_string(bytes, strlen(bytes), out);
}

pk_status value_read_string(pk_value value, const char *what, const char **out)
{
    size_t length;
    if (!(*out = pk_string_text(value, &length)))
        return error_set(PK_ERR_TYPE, "%s must be a string, not a value of type %s", what,
                         value_kind(value));
    if (strlen(*out) != length)
        return error_set(PK_ERR_VALUE, "%s has a NUL character at byte %zu", what, strlen(*out));
    return PK_OK;
}

pk_status value_from_text(text *t, pk_value *out)
{
    *out = pk_nil();
    pk_status status = text_status(t);
    if (status == PK_OK)
        status = pk_string(t->data, t->length, out);
    text_free(t);
    return status;
}

/* ---- Complex numbers ---- */

typedef struct {
    pk_object base;
    double parts[2];
} complex_number;

void value_describe_complex(const double parts[2], bool single, text *out)
{
    value_describe_float(parts[0], single, out);
    text_add(out, signbit(parts[1]) && !isnan(parts[1]) ? "-" : "+");
    value_describe_float(fabs(parts[1]), single, out);
    text_add(out, "j");
}

static pk_status complex_describe(pk_object *object, text *out)
{
    value_describe_complex(((complex_number *)object)->parts, false, out);
    return PK_OK;
}

static const object_class complex_class = {.name = "complex number", .describe = complex_describe};

pk_status pk_complex(double real, double imaginary, pk_value *out)
{
    *out = pk_nil();
    complex_number *number = object_new(&complex_class, sizeof *number);
    if (!number)
        return PK_ERR_MEMORY;
    number->parts[0] = real;
    number->parts[1] = imaginary;
    *out = value_of(PK_OBJECT, number);
    return PK_OK;
}

const double *pk_complex_parts(pk_value value)
{
    const complex_number *number = value_as(value, &complex_class);
    return number ? number->parts : NULL;
}

/* ---- Lists and records ---- */

/* A record stores `count` values, followed by their `count` names. */
typedef struct container {
    pk_object base;
    struct container *next_to_free;
    size_t count, stored;
    bool holds_rank_0;  /* at any depth */
    const char *fields; /* see pk_tuple_fields() */
    pk_value items[];
} container;

/* Frees nested containers from a work list, so that deep nesting cannot overflow the stack. */
static void container_destroy(pk_object *object)
{
    static _Thread_local container *to_free;
    static _Thread_local bool draining;
    container *c = (container *)object;
    c->next_to_free = to_free;
    to_free = c;
    if (draining)
        return;
    draining = true;
    while ((c = to_free)) {
        to_free = c->next_to_free;
        for (size_t i = 0; i < c->stored; i++)
            pk_release(c->items[i]);
        free(c);
    }
    draining = false;
}

static const char *record_name(const container *record, size_t i)
{
    return pk_string_text(record->items[record->count + i], NULL);
}

static pk_status container_describe(const container *c, const char *brackets, text *out)
{
    static _Thread_local unsigned depth;
    size_t shown = c->count < SHOWN_ITEMS ? c->count : SHOWN_ITEMS;
    if (depth == SHOWN_DEPTH || out->length > (1 << 20))
        shown = 0;
    pk_status status = PK_OK;
    text_append(out, brackets, 1);
    depth++;
    for (size_t i = 0; status == PK_OK && i < shown; i++) {
        text_add(out, i ? ", " : "");
        if (c->stored > c->count)
            text_format(out, "%s: ", record_name(c, i));
        status = value_describe(c->items[i], out);
    }
    depth--;
    if (shown < c->count)
        text_add(out, shown ? ", ..." : "...");
    text_append(out, brackets + 1, 1);
    return status;
}

static pk_status container_new(const object_class *class, pk_tag tag, size_t count, pk_value *out)
{
    *out = pk_nil();
    if (count > SIZE_MAX / 4 / sizeof(pk_value))
        return error_no_memory();
    size_t stored = tag == PK_RECORD ? 2 * count : count;
    container *c = object_new(class, sizeof *c + stored * sizeof(pk_value));
    if (!c)
        return PK_ERR_MEMORY;
    c->count = count;
    c->stored = stored;
    *out = value_of(tag, c);
    return PK_OK;
}

bool value_holds_rank_0(pk_value value)
{
    bool is_container = value.tag == PK_LIST || value.tag == PK_RECORD;
    return is_container ? ((container *)value.as.object)->holds_rank_0 : value_is_rank_0(value);
}

void value_finish_container(pk_value value)
{
    container *c = (container *)value.as.object;
    for (size_t i = 0; i < c->count; i++)
        c->holds_rank_0 |= value_holds_rank_0(c->items[i]);
}

pk_status value_map_items(pk_value value, pk_status (*replace)(pk_value *item), pk_value *out)
{
    const container *c = (container *)value.as.object;
    TRY(container_new(c->base.class, value.tag, c->count, out));
    container *copy = (container *)out->as.object;
    copy->fields = c->fields;
    pk_status status = PK_OK;
    for (size_t i = 0; status == PK_OK && i < c->stored; i++) {
        copy->items[i] = pk_retain(c->items[i]);
        status = i < c->count ? replace(&copy->items[i]) : PK_OK;
    }
    value_finish_container(*out);
    return value_keep_if(status, out);
}

static pk_status list_length(pk_object *object, int64_t *out)
{
    *out = (int64_t)((container *)object)->count;
    return PK_OK;
}

static pk_status list_get(pk_object *object, int64_t index, pk_value *out)
{
    const container *list = (container *)object;
    TRY(value_check_index(index, (int64_t)list->count));
    *out = pk_retain(list->items[index]);
    return PK_OK;
}

static pk_status list_describe(pk_object *object, text *out)
{
    return container_describe((container *)object, "[]", out);
}

static pk_status list_member(pk_object *object, const char *name, pk_value *out)
{
    const char *field = ((container *)object)->fields;
    for (int64_t i = 0; field && *field; i++, field += *field == ' ') {
        size_t length = strcspn(field, " ");
        if (strncmp(field, name, length) == 0 && !name[length])
            return list_get(object, i, out);
        field += length;
    }
    return value_no_member(object, name);
}

static const object_class list_class = {.name = "list",
                                        .destroy = container_destroy,
                                        .member = list_member,
                                        .length = list_length,
                                        .get = list_get,
                                        .describe = list_describe};

pk_status value_new_list(size_t count, pk_value **items, pk_value *out)
{
    TRY(container_new(&list_class, PK_LIST, count, out));
    *items = ((container *)out->as.object)->items;
    return PK_OK;
}

pk_status pk_list(const pk_value *items, size_t count, pk_value *out)
{
    pk_value list, *slots = NULL;
    pk_status status = value_new_list(count, &slots, &list);
    for (size_t i = 0; status == PK_OK && i < count; i++)
        slots[i] = pk_retain(items[i]);
    if (status == PK_OK)
        value_finish_container(list);
    *out = list;
    return status;
}

const pk_value *value_list_items(pk_value list, size_t *count)
{
    *count = ((container *)list.as.object)->count;
    return ((container *)list.as.object)->items;
}

void value_make_tuple(pk_value list, const char *fields)
{
    ((container *)list.as.object)->fields = fields;
}

const char *pk_tuple_fields(pk_value value)
{
    return value.tag == PK_LIST ? ((container *)value.as.object)->fields : NULL;
}

pk_status value_string_list(const char *const *strings, size_t count, pk_value *out)
{
    pk_value *items = NULL;
    pk_status status = value_new_list(count, &items, out);
    for (size_t i = 0; status == PK_OK && i < count; i++)
        status = value_string(strings[i], &items[i]);
    return value_keep_if(status, out);
}

const pk_value *value_field(pk_value value, const char *name)
{
    if (value.tag != PK_RECORD)
        return NULL;
    const container *record = (container *)value.as.object;
    for (size_t i = 0; i < record->count; i++) {
        if (strcmp(record_name(record, i), name) == 0)
            return &record->items[i];
    }
    return NULL;
}

const char *value_field_name(pk_value value, size_t index)
{
    const container *record = (container *)value.as.object;
    return value.tag == PK_RECORD && index < record->count ? record_name(record, index) : NULL;
}

static pk_status record_member(pk_object *object, const char *name, pk_value *out)
{
    const pk_value *field = value_field(value_of(PK_RECORD, object), name);
    if (!field)
        return value_no_member(object, name);
    *out = pk_retain(*field);
    return PK_OK;
}

static pk_status record_member_names(pk_object *object, pk_value *out)
{
    const container *record = (container *)object;
    return pk_list(record->items + record->count, record->count, out);
}

static pk_status record_describe(pk_object *object, text *out)
{
    return container_describe((container *)object, "{}", out);
}

static const object_class record_class = {.name = "record",
                                          .destroy = container_destroy,
                                          .member = record_member,
                                          .member_names = record_member_names,
                                          .describe = record_describe};

pk_status pk_record(const char *const *names, const pk_value *values, size_t count, pk_value *out)
{
    pk_value result;
    pk_status status = container_new(&record_class, PK_RECORD, count, &result);
    for (size_t i = 0; status == PK_OK && i < count; i++) {
        container *record = (container *)result.as.object;
        record->items[i] = pk_retain(values[i]);
        status = value_string(names[i], &record->items[count + i]);
    }
    if (status == PK_OK)
        value_finish_container(result);
    *out = result;
    return value_keep_if(status, out);
}

void record_add(record_builder *fields, const char *name, pk_value value)
{
    text_push(&fields->names, name);
    text_append(&fields->values, (const char *)&value, sizeof value);
    if (fields->values.failed)
        pk_release(value);
}

void record_add_string(record_builder *fields, const char *name, const char *bytes)
{
    pk_value value = pk_nil();
    fields->failed |= bytes && value_string(bytes, &value) != PK_OK;
    record_add(fields, name, value);
}

pk_status record_finish(record_builder *fields, pk_value *out)
{
    const pk_value *values = (const pk_value *)fields->values.data;
    size_t count = fields->values.length / sizeof *values;
    const char **names = calloc(count + 1, sizeof *names);
    bool is_whole = names && !fields->failed && !fields->names.failed && !fields->values.failed;
    if (is_whole)
        argz_extract(fields->names.data, fields->names.length, (char **)names);
    *out = pk_nil();
    pk_status status = is_whole ? pk_record(names, values, count, out) : error_no_memory();
    while (count)
        pk_release(values[--count]);
    free(names);
    text_free(&fields->names);
    text_free(&fields->values);
    return status;
}

/* ---- Splitting strings ---- */

/* Returns the next piece and moves *rest past it, or returns NULL at the end. If `separator` is
 * NULL, any run of blanks separates two pieces. */
static const char *next_piece(const char **rest, const char *separator, size_t *length)
{
    const char *start = *rest;
    if (!start)
        return NULL;
    if (!separator) {
        start += strspn(start, STRING_BLANKS);
        *length = strcspn(start, STRING_BLANKS);
        *rest = start + *length;
        return *length ? start : NULL;
    }
    const char *end = strstr(start, separator);
    *length = end ? (size_t)(end - start) : strlen(start);
    *rest = end ? end + strlen(separator) : NULL;
    return start;
}

pk_status value_split_string(pk_value given, pk_value at, pk_value *out)
{
    const char *whole, *separator = NULL;
    TRY(value_read_string(given, "the text to split", &whole));
    if (at.tag != PK_NIL)
        TRY(value_read_string(at, "the separator", &separator));
    if (separator && !*separator)
        return error_set(PK_ERR_VALUE, "the separator cannot be empty");
    size_t piece_count = 0, length = 0;
    for (const char *rest = whole; next_piece(&rest, separator, &length);)
        piece_count++;
    pk_value *pieces = NULL;
    pk_status status = value_new_list(piece_count, &pieces, out);
    for (size_t i = 0; i < piece_count && status == PK_OK; i++) {
        const char *piece = next_piece(&whole, separator, &length);
        status = pk_string(piece, length, &pieces[i]);
    }
    return value_keep_if(status, out);
}
