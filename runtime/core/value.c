/* value.c: reference counts, and the value protocol's dispatch on object classes. */
#include "core/value.h"

#include "core/os/stack.h"
#include "core/outgoing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(pk_value) == 16, "pk_value is part of the ABI");

void *object_new(const object_class *class, size_t size)
{
    pk_object *object = malloc(size); /* calloc() skips glibc's per-thread cache before 2.41 */
    if (!object) {
        (void)error_no_memory();
        return NULL;
    }
    object->class = class;
    atomic_init(&object->references, 1);
    object->owner = NULL;
    memset(object + 1, 0, size - sizeof *object);
    return object;
}

void *object_new_owned(const object_class *class, size_t size, pk_object *owner)
{
    pk_object *object = object_new(class, size);
    if (object)
        object_retain(object->owner = owner);
    return object;
}

bool object_retain_if_alive(pk_object *object)
{
    size_t count = atomic_load(&object->references);
    while (count && !atomic_compare_exchange_weak(&object->references, &count, count + 1))
        continue;
    return count != 0;
}

bool object_release_unless_last(pk_object *object)
{
    size_t count = atomic_load(&object->references);
    while (count > 1 && !atomic_compare_exchange_weak(&object->references, &count, count - 1))
        continue;
    return count > 1;
}

void object_release(pk_object *object)
{
    while (object && atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1) {
        pk_object *owner = object->owner;
        if (object->class->destroy) {
            /* Callers release values while returning a failure, whose message must survive. */
            error_pause();
            object->class->destroy(object);
            error_resume();
        } else {
            free(object);
        }
        object = owner;
    }
}

pk_value pk_retain(pk_value value)
{
    if (value_is_handle(value))
        object_retain(value.as.object);
    return value;
}

void pk_release(pk_value value)
{
    if (value_is_handle(value))
        object_release(value.as.object);
}

static const object_class *class_of(pk_value value)
{
    static const object_class nil = {"nil"}, boolean = {"boolean"}, integer = {"integer"},
                              real = {"float"}, tensor = {"pk_tensor"};
    if (value_is_handle(value))
        return value.as.object->class;
    if (value.tag == PK_FLOAT)
        return &real;
    if (value.tag == PK_BOOL)
        return &boolean;
    if (value.tag == PK_TENSOR)
        return &tensor;
    return value_is_number(value) ? &integer : &nil;
}

const char *value_kind(pk_value value)
{
    return class_of(value)->name;
}

/* ---- Bound methods ---- */

typedef struct {
    pk_object base; /* its owner is the object whose method it is */
    const member_def *def;
} method;

static pk_status method_call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const method *m = (method *)object;
    TRY(value_check_arity(m->def->name, count, m->def->min_args, m->def->max_args));
    return m->def->call(object->owner, args, count, out);
}

static pk_status method_describe(pk_object *object, text *out)
{
    const method *m = (method *)object;
    text_format(out, "<method %s of %s>", m->def->name, object->owner->class->name);
    return PK_OK;
}

static const object_class method_class = {
    .name = "method", .call = method_call, .describe = method_describe};

static pk_status method_bind(pk_object *self, const member_def *def, pk_value *out)
{
    method *m = object_new_owned(&method_class, sizeof *m, self);
    if (!m)
        return PK_ERR_MEMORY;
    m->def = def;
    *out = value_of(PK_OBJECT, m);
    return PK_OK;
}

/* ---- The protocol ---- */

static pk_status lacks(pk_value value, const char *what)
{
    return error_set(PK_ERR_TYPE, "a value of type %s %s", value_kind(value), what);
}

pk_status value_call(pk_value callee, const pk_value *args, size_t count, pk_value *out)
{
    const object_class *class = class_of(callee);
    /* `out` may point at one of the arguments. */
    pk_value result = pk_nil();
    pk_status status = class->call ? stack_check(0) : lacks(callee, "cannot be called");
    if (status == PK_OK)
        status = class->call(callee.as.object, args, count, &result);
    *out = result;
    return status;
}

pk_status pk_call(pk_value callee, const pk_value *args, size_t count, pk_value *out)
{
    TRY(value_call(callee, args, count, out));
    return outgoing_convert(out);
}

static pk_status no_member(const object_class *class, const char *name)
{
    return error_set(PK_ERR_NAME, "this %s has no member '%s'", class->name, name);
}

pk_status value_no_member(const pk_object *object, const char *name)
{
    return no_member(object->class, name);
}

pk_status pk_member(pk_value value, const char *name, pk_value *out)
{
    const object_class *class = class_of(value);
    *out = pk_nil();
    for (const member_def *def = class->members; def && def->name; def++) {
        if (name_equals(def->name, name))
            return def->get ? def->get(value.as.object, out)
                            : method_bind(value.as.object, def, out);
    }
    return class->member ? class->member(value.as.object, name, out) : no_member(class, name);
}

pk_status pk_members(pk_value value, pk_value *out)
{
    const object_class *class = class_of(value);
    *out = pk_nil();
    if (class->member_names)
        return class->member_names(value.as.object, out);
    size_t count = 0;
    while (class->members && class->members[count].name)
        count++;
    pk_value *names = NULL;
    pk_status status = value_new_list(count, &names, out);
    for (size_t i = 0; status == PK_OK && i < count; i++)
        status = value_string(class->members[i].name, &names[i]);
    return value_keep_if(status, out);
}

pk_status pk_length(pk_value sequence, int64_t *out)
{
    const object_class *class = class_of(sequence);
    *out = 0;
    /* Every recursion over nested sequences, even in a binding, calls this at each level. */
    TRY(stack_check(0));
    return class->length ? class->length(sequence.as.object, out)
                         : lacks(sequence, "has no length");
}

pk_status pk_get(pk_value sequence, int64_t index, pk_value *out)
{
    const object_class *class = class_of(sequence);
    *out = pk_nil();
    return class->get ? class->get(sequence.as.object, index, out)
                      : lacks(sequence, "cannot be indexed");
}

pk_status pk_set(pk_value sequence, int64_t index, pk_value item)
{
    const object_class *class = class_of(sequence);
    return class->set ? class->set(sequence.as.object, index, item)
                      : lacks(sequence, "has no elements that can be assigned");
}

unsigned pk_traits(pk_value value)
{
    const object_class *class = class_of(value);
    return (class->call ? PK_CALLABLE : 0U) | (class->length && class->get ? PK_SEQUENCE : 0U);
}

bool value_has_memory(pk_value value)
{
    return class_of(value)->memory != NULL;
}

pk_status value_memory(pk_value value, pk_memory *out)
{
    const object_class *class = class_of(value);
    *out = (pk_memory){.size = sizeof *out};
    return class->memory ? class->memory(value.as.object, out) : lacks(value, "is no buffer");
}

pk_status value_keep_if(pk_status status, pk_value *value)
{
    if (status != PK_OK) {
        pk_release(*value);
        *value = pk_nil();
    }
    return status;
}

/* ---- Descriptions and common checks ---- */

void value_describe_float(double number, bool single, text *out)
{
    /* The fewest digits that read back as the same number. */
    char digits[40];
    int precision = single ? 6 : 15;
    for (; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        double back = strtod(digits, NULL);
        if (single ? (float)back == (float)number : back == number)
            break;
    }
    char *comma = strchr(digits, ','); /* the host's locale may use a decimal comma */
    if (comma)
        *comma = '.';
    text_add(out, strcmp(digits, "-nan") == 0 ? "nan" : digits);
    if (!strpbrk(digits, ".en"))
        text_add(out, ".0");
}

pk_status value_describe(pk_value value, text *out)
{
    const object_class *class = class_of(value);
    if (class->describe)
        return class->describe(value.as.object, out);
    if (value_is_handle(value))
        text_format(out, "<%s>", class->name);
    else if (value.tag == PK_BOOL)
        text_add(out, value.as.i ? "true" : "false");
    else if (value.tag == PK_INT)
        text_format(out, "%" PRId64, value.as.i);
    else if (value.tag == PK_UINT)
        text_format(out, "%" PRIu64, value.as.u);
    else if (value.tag == PK_FLOAT)
        value_describe_float(value.as.f, false, out);
    else
        text_add(out, "nil");
    return PK_OK;
}

pk_status pk_describe(pk_value value, pk_value *out)
{
    text description = {0};
    *out = pk_nil();
    pk_status status = value_describe(value, &description);
    if (status == PK_OK)
        return value_from_text(&description, out);
    text_free(&description);
    return status;
}

pk_status value_check_arity(const char *name, size_t count, size_t min, size_t max)
{
    if (count >= min && count <= max)
        return PK_OK;
    size_t limit = count < min ? min : max;
    const char *bound = count < min ? "at least " : "at most ";
    return error_set(PK_ERR_TYPE, "%s takes %s%zu argument%s, but got %zu", name,
                     min == max ? "" : bound, limit, limit == 1 ? "" : "s", count);
}

pk_status value_check_index(int64_t index, int64_t length)
{
    if (index >= 0 && index < length)
        return PK_OK;
    return error_set(PK_ERR_INDEX, "index %" PRId64 " is out of range for length %" PRId64, index,
                     length);
}
