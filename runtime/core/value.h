/* value.h: objects, and how the value protocol reaches them.
 *
 * A kind of object is an object_class. The pk_ protocol functions dispatch on it
 * and supply the errors for the slots that it leaves NULL. */
#ifndef CORE_VALUE_H
#define CORE_VALUE_H

#include "core/text.h"

#include <stdatomic.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For searching a table, where most rows differ in the first letter. */
static inline bool name_equals(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0;
}

/* A property has `get`. A method has `call`, which runs only if the argument count is in range. */
typedef struct {
    const char *name;
    pk_status (*get)(pk_object *self, pk_value *out);
    pk_status (*call)(pk_object *self, const pk_value *args, size_t count, pk_value *out);
    size_t min_args, max_args;
} member_def;

/* In every slot *out arrives nil, and must be left nil on failure. */
typedef struct {
    const char *name; /* for messages: "array" */
    /* The rest is optional. */
    void (*destroy)(pk_object *); /* must free the object too; the default only does that */
    const member_def *members;    /* ends with a NULL name */
    pk_status (*call)(pk_object *, const pk_value *args, size_t count, pk_value *out);
    /* For members that the table lacks. An unknown name is value_no_member(). */
    pk_status (*member)(pk_object *, const char *name, pk_value *out);
    /* A list of names, in place of the table's. */
    pk_status (*member_names)(pk_object *, pk_value *out);
    pk_status (*length)(pk_object *, int64_t *out);
    pk_status (*get)(pk_object *, int64_t index, pk_value *out);
    pk_status (*set)(pk_object *, int64_t index, pk_value item);
    pk_status (*memory)(pk_object *, pk_memory *out);
    pk_status (*describe)(pk_object *, text *out);
    /* Only arrays of rank 0 have these. `number` waits for the element, and gives it as a typed
     * number. `host_takes` gives pk_hooks.takes_rank_0 of the array's context. */
    pk_status (*number)(pk_object *, pk_value *out);
    bool (*host_takes)(pk_object *);
    bool is_tuple;             /* see pk_host_tuple() */
    bool is_indirect_argument; /* see kernel/indirect_argument.h */
} object_class;

/* The first member of every object. */
struct pk_object {
    const object_class *class;
    atomic_size_t references;
    pk_object *owner; /* may be NULL */
};

/* Zeroed, with one reference. NULL, with the error set, if memory ran out. */
void *object_new(const object_class *class, size_t size);
/* The same, and it retains `owner` until its destructor has returned. */
void *object_new_owned(const object_class *class, size_t size, pk_object *owner);

static inline void object_retain(pk_object *object)
{
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

/* Retains the object unless its last reference is gone. Use it on an object found in a list from
 * which its destructor removes it. */
bool object_retain_if_alive(pk_object *object);

/* Drops a reference and returns true, unless it is the last one. So it never runs the destructor,
 * and is safe under a lock that the destructor takes. */
bool object_release_unless_last(pk_object *object);

/* Accepts NULL. */
void object_release(pk_object *object);

/* The value takes over one reference. */
static inline pk_value value_of(pk_tag tag, void *object)
{
    return (pk_value){.tag = tag, .as.object = object};
}

static inline bool value_is_handle(pk_value value)
{
    return value.tag >= PK_STRING;
}

static inline bool value_is_number(pk_value value)
{
    return value.tag == PK_INT || value.tag == PK_UINT || value.tag == PK_FLOAT;
}

/* A boolean or a number, which may be complex. */
static inline bool value_is_scalar(pk_value value)
{
    return value.tag == PK_BOOL || value_is_number(value) ||
           (value.tag == PK_OBJECT && pk_complex_parts(value));
}

/* Takes a boolean or an integer. The result has room for the sum or difference of two. */
static inline __int128 value_to_wide(pk_value integer)
{
    return integer.tag == PK_UINT ? (__int128)integer.as.u : (__int128)integer.as.i;
}

/* Takes a boolean or a number, and may round. */
static inline double value_to_double(pk_value number)
{
    if (number.tag == PK_FLOAT)
        return number.as.f;
    return number.tag == PK_UINT ? (double)number.as.u : (double)number.as.i;
}

/* The object if it is of this class; else NULL. */
static inline void *value_as(pk_value value, const object_class *class)
{
    return value_is_handle(value) && value.as.object->class == class ? value.as.object : NULL;
}

static inline bool value_is_rank_0(pk_value value)
{
    return value.tag == PK_ARRAY && value.as.object->class->number;
}

/* pk_call() for the runtime's own use: a result of rank 0 stays an array. */
pk_status value_call(pk_value callee, const pk_value *args, size_t count, pk_value *out);

/* For messages: "integer", "string", "array". */
const char *value_kind(pk_value value);

/* Appends what pk_describe() gives. Strings are quoted. */
pk_status value_describe(pk_value value, text *out);

/* With `single`, only as many digits as a float32 holds. */
void value_describe_float(double number, bool single, text *out);

/* Appends "1.0+2.0j", as a script writes it. */
void value_describe_complex(const double parts[2], bool single, text *out);

/* The host memory behind a value, if it has any: see pk_host_ops.memory. */
bool value_has_memory(pk_value value);
pk_status value_memory(pk_value value, pk_memory *out);

/* Returns `status`; on a failure, releases *value and makes it nil. */
pk_status value_keep_if(pk_status status, pk_value *value);

pk_status value_no_member(const pk_object *object, const char *name);
pk_status value_check_arity(const char *name, size_t count, size_t min, size_t max);
pk_status value_check_index(int64_t index, int64_t length);

pk_status value_string(const char *bytes, pk_value *out);
/* Borrows the text of a value that must be a string with no NUL. `what` starts the message. */
pk_status value_read_string(pk_value, const char *what, const char **out);
/* A list of copies of the strings. */
pk_status value_string_list(const char *const *strings, size_t count, pk_value *out);
#define STRING_BLANKS " \t\n\r\f\v"
/* A list of the parts between the separators `at`, or of the words if that is nil. */
pk_status value_split_string(pk_value, pk_value at, pk_value *out);
/* Makes a string. Frees `t`, even on failure. */
pk_status value_from_text(text *t, pk_value *out);

/* Makes a list of nils. The caller stores owned values in *items before it shares the list. If the
 * list may reach a host and may contain an array of rank 0, the caller must then call
 * value_finish_container(), which records that. */
pk_status value_new_list(size_t count, pk_value **items, pk_value *out);
void value_finish_container(pk_value);

/* The items of a PK_LIST, borrowed. */
const pk_value *value_list_items(pk_value list, size_t *count);

/* Marks a list that is not shared yet: see pk_tuple_fields(). `fields` is static. */
void value_make_tuple(pk_value list, const char *fields);

/* Whether it is an array of rank 0, or a list or record with one at any depth. */
bool value_holds_rank_0(pk_value);

/* Copies a list or record. `replace` gets each item of the copy, owned, and may replace it. */
pk_status value_map_items(pk_value, pk_status (*replace)(pk_value *item), pk_value *out);

/* Collects a record's fields. All zeros is empty. As with `text`, running out of memory is reported
 * once, by record_finish(). */
typedef struct {
    text names;  /* each ends in a NUL */
    text values; /* of pk_value */
    bool failed; /* a caller sets this if there was no memory to make a value */
} record_builder;

/* Takes ownership of the value. */
void record_add(record_builder *, const char *name, pk_value);
/* Copies the string. NULL gives nil. */
void record_add_string(record_builder *, const char *name, const char *bytes);
/* Frees the builder, even on failure. */
pk_status record_finish(record_builder *, pk_value *out);

/* The name of a record's field, borrowed; NULL if there is no such field. */
const char *value_field_name(pk_value, size_t index);
/* The value of a record's field, borrowed; NULL if there is no such field. */
const pk_value *value_field(pk_value value, const char *name);

#endif
