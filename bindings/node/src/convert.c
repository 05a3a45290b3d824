/* convert.c: converts JavaScript values to runtime values, and back.
 *
 * Numbers and strings are passed exactly. The runtime decides whether a number fits an element or a
 * parameter. */
#include "binding.h"

#include <math.h>
#include <string.h>

#define MAX_SAFE_INTEGER 9007199254740991LL

/* ---- Into the runtime ---- */

/* A whole number outside the safe range may have been rounded, so it is passed as a float. */
static pk_value number_in(double number)
{
    bool is_integer = fabs(number) <= (double)MAX_SAFE_INTEGER &&
                      number == (double)(int64_t)number && (number != 0 || !signbit(number));
    return is_integer ? pk_int((int64_t)number) : pk_float(number);
}

static pk_status bigint_in(binding *b, napi_value bigint, pk_value *out)
{
    bool is_exact = false;
    *out = pk_int(0);
    TRY_JS(napi_get_value_bigint_int64(b->env, bigint, &out->as.i, &is_exact));
    if (is_exact)
        return PK_OK;
    out->tag = PK_UINT;
    TRY_JS(napi_get_value_bigint_uint64(b->env, bigint, &out->as.u, &is_exact));
    return is_exact ? PK_OK : errors_fail(PK_ERR_VALUE, "this BigInt does not fit in 64 bits");
}

static pk_status copy_string(binding *b, napi_value string, char **text, size_t *length)
{
    TRY_JS(napi_get_value_string_utf8(b->env, string, NULL, 0, length));
    if (!(*text = calloc(*length + 1, 1)))
        return errors_no_memory();
    napi_get_value_string_utf8(b->env, string, *text, *length + 1, length);
    return PK_OK;
}

static pk_status string_in(binding *b, napi_value string, pk_value *out)
{
    char *text = NULL;
    size_t length = 0;
    TRY(copy_string(b, string, &text, &length));
    pk_status status = pk_string(text, length, out);
    free(text);
    return status;
}

pk_status convert_text(binding *b, napi_value string, const char *what, char **out)
{
    napi_valuetype type = napi_undefined;
    size_t length = 0;
    TRY_JS(napi_typeof(b->env, string, &type));
    if (type != napi_string)
        return errors_fail(PK_ERR_TYPE, what);
    TRY(copy_string(b, string, out, &length));
    if (strlen(*out) == length)
        return PK_OK;
    free(*out);
    *out = NULL;
    return errors_fail(PK_ERR_VALUE, what);
}

static pk_status other_in(binding *b, napi_value value, pk_value *out)
{
    napi_valuetype type = napi_undefined;
    bool truth = false;
    TRY_JS(napi_typeof(b->env, value, &type));
    switch (type) {
    case napi_undefined:
    case napi_null:
        return PK_OK;
    case napi_boolean:
        TRY_JS(napi_get_value_bool(b->env, value, &truth));
        *out = pk_bool(truth);
        return PK_OK;
    case napi_bigint:
        return bigint_in(b, value, out);
    case napi_string:
        return string_in(b, value, out);
    case napi_object:
    case napi_function:
        return host_wrap(b, value, type, out);
    default:
        return errors_fail(PK_ERR_TYPE, "a symbol or an external cannot be passed to polykern");
    }
}

/* Tries a number and a handle first. Launches pass those, and trying is faster than napi_typeof. */
pk_status convert_in(binding *b, napi_value value, pk_value *out)
{
    double number = 0;
    if (napi_get_value_double(b->env, value, &number) == napi_ok) {
        *out = number_in(number);
        return PK_OK;
    }
    const slot *found = handle_slot(b, value);
    *out = found ? pk_retain(found->value) : pk_nil();
    pk_status status = found ? PK_OK : other_in(b, value, out);
    if (status != PK_OK)
        *out = pk_nil();
    return status;
}

pk_status convert_all(binding *b, const napi_value *args, size_t count, values *out)
{
    out->count = 0;
    out->items =
        count <= sizeof out->few / sizeof *out->few ? out->few : calloc(count, sizeof *out->items);
    if (!out->items)
        return errors_no_memory();
    for (; out->count < count; out->count++)
        TRY(convert_in(b, args[out->count], &out->items[out->count]));
    return PK_OK;
}

void values_release(values *all)
{
    while (all->count)
        pk_release(all->items[--all->count]);
    if (all->items != all->few)
        free(all->items);
}

/* ---- Out of the runtime. NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it. ---- */

enum { MAX_NESTING = 1000 };

static pk_status nested_out(binding *, pk_value value, unsigned depth, napi_value *out);

/* Converts the items of `list`. If `record` is not nil, `list` holds names, and this converts those
 * members of the record. */
static pk_status items_out(binding *b, pk_value list, pk_value record, unsigned depth,
                           napi_value *out)
{
    int64_t length = 0;
    if (depth == MAX_NESTING)
        return errors_fail(PK_ERR_VALUE, "lists and records are nested too deeply");
    TRY(pk_length(list, &length));
    TRY_JS(napi_create_array(b->env, out));
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        napi_value converted = NULL;
        TRY(pk_get(list, i, &item));
        if (record.tag == PK_RECORD) {
            pk_value name = item;
            pk_status status = pk_member(record, pk_string_text(name, NULL), &item);
            pk_release(name);
            TRY(status);
        }
        TRY(nested_out(b, item, depth + 1, &converted));
        TRY_JS(napi_set_element(b->env, *out, (uint32_t)i, converted));
    }
    return PK_OK;
}

static pk_status record_out(binding *b, pk_value record, unsigned depth, napi_value *out)
{
    pk_value names;
    napi_value columns[2];
    TRY(pk_members(record, &names));
    pk_status status = items_out(b, names, pk_nil(), depth, &columns[0]);
    if (status == PK_OK)
        status = items_out(b, names, record, depth, &columns[1]);
    pk_release(names);
    return status == PK_OK ? helper_call(b, HELPER_RECORD, columns, 2, out) : status;
}

/* The items of a tuple also become properties, if they have names. */
static pk_status list_out(binding *b, pk_value list, unsigned depth, napi_value *out)
{
    const char *names = pk_tuple_fields(list);
    TRY(items_out(b, list, pk_nil(), depth, out));
    if (!names || !*names)
        return PK_OK;
    napi_value args[2] = {*out}, unused = NULL;
    TRY_JS(napi_create_string_utf8(b->env, names, NAPI_AUTO_LENGTH, &args[1]));
    return helper_call(b, HELPER_NAME_ITEMS, args, 2, &unused);
}

static pk_status complex_out(binding *b, const double *parts, napi_value *out)
{
    napi_value args[2];
    TRY_JS(napi_create_double(b->env, parts[0], &args[0]));
    TRY_JS(napi_create_double(b->env, parts[1], &args[1]));
    return helper_call(b, HELPER_COMPLEX, args, 2, out);
}

static pk_status wrapper_out(binding *b, pk_value value, napi_value *out)
{
    napi_value args[4] = {b->owner};
    TRY(handle_new(b, pk_retain(value), NULL, &args[1]));
    if (value.tag != PK_ARRAY) {
        TRY_JS(napi_create_uint32(b->env, pk_traits(value), &args[2]));
        return helper_call(b, HELPER_WRAP_OBJECT, args, 3, out);
    }
    pk_memory layout = {.size = sizeof layout};
    TRY(pk_array_layout(value, &layout));
    TRY_JS(napi_create_uint32(b->env, layout.type, &args[2]));
    TRY_JS(napi_create_int64(b->env, layout.shape[0], &args[3]));
    return helper_call(b, HELPER_WRAP_ARRAY, args, 4, out);
}

static pk_status borrowed_out(binding *b, pk_value value, unsigned depth, napi_value *out)
{
    size_t length = 0;
    const char *text = pk_string_text(value, &length);
    if (text) {
        TRY_JS(napi_create_string_utf8(b->env, text, length, out));
        return PK_OK;
    }
    if (value.tag == PK_LIST)
        return list_out(b, value, depth, out);
    if (value.tag == PK_RECORD)
        return record_out(b, value, depth, out);
    if (pk_complex_parts(value))
        return complex_out(b, pk_complex_parts(value), out);
    TRY(host_object(b, value, out));
    return *out ? PK_OK : wrapper_out(b, value, out);
}

static pk_status nested_out(binding *b, pk_value value, unsigned depth, napi_value *out)
{
    switch (value.tag) {
    case PK_NIL:
        TRY_JS(napi_get_null(b->env, out));
        return PK_OK;
    case PK_BOOL:
        TRY_JS(napi_get_boolean(b->env, value.as.i != 0, out));
        return PK_OK;
    case PK_INT:
        if (value.as.i >= -MAX_SAFE_INTEGER && value.as.i <= MAX_SAFE_INTEGER)
            TRY_JS(napi_create_int64(b->env, value.as.i, out));
        else
            TRY_JS(napi_create_bigint_int64(b->env, value.as.i, out));
        return PK_OK;
    case PK_UINT:
        TRY_JS(napi_create_bigint_uint64(b->env, value.as.u, out));
        return PK_OK;
    case PK_FLOAT:
        TRY_JS(napi_create_double(b->env, value.as.f, out));
        return PK_OK;
    default: {
        pk_status status = borrowed_out(b, value, depth, out);
        pk_release(value);
        return status;
    }
    }
}

/* NOLINTEND(misc-no-recursion) */

pk_status convert_out(binding *b, pk_value value, napi_value *out)
{
    return nested_out(b, value, 0, out);
}
