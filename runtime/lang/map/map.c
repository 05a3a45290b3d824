/* map.c: the builtin Map and its members. They check their arguments and build specs or
 * functions. */
#include "lang/builtin.h"

#include "lang/map/map.h"

#include <string.h>

/* `args` holds a function, its specs and an optional description. `result` is a spec or nil. */
static pk_status wrap(pk_value result, const pk_value *args, size_t count, pk_value *out)
{
    TRY(spec_check_function("Map", args[0]));
    pk_value description = args[count - 1].tag == PK_STRING ? args[--count] : pk_nil();
    TRY(spec_check("Map", args + 1, count - 1));
    return mapped_new(args[0], args + 1, count - 1, result, description, out);
}

pk_status map_function(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l;
    return wrap(pk_nil(), args, count, out);
}

static pk_status map_with_result(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l;
    return wrap(args[0], args + 1, count - 1, out);
}

static pk_status map_ret(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const builtin_def returning = {
        "Map.ret(spec)", 1,          SIZE_MAX, "works like Map, but returns the spec's value",
        map_with_result, map_members};
    TRY(spec_check("Map.ret", args, count));
    return builtin_curry(l, &returning, args[0], out);
}

static pk_status check_name(const char *caller, pk_value name)
{
    size_t length;
    const char *string = pk_string_text(name, &length);
    if (!string)
        return error_set(PK_ERR_TYPE, "%s needs a name (got %s)", caller, value_kind(name));
    if (strlen(string) != length)
        return error_set(PK_ERR_VALUE, "%s needs a name with no NUL", caller);
    return PK_OK;
}

static pk_status map_arg(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l, (void)count;
    TRY(check_name("Map.arg", args[0]));
    return spec_new("Map.arg", SPEC_ARGUMENT, args[0], pk_nil(), NULL, 0, out);
}

static pk_status map_size(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l;
    return spec_new("Map.size", SPEC_SIZE, pk_nil(), pk_nil(), args, count, out);
}

static pk_status map_value(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l;
    TRY(check_name("Map.value", args[0]));
    if (count == 1)
        return spec_new("Map.value", SPEC_LOAD, args[0], pk_nil(), NULL, 0, out);
    return spec_new("Map.value", SPEC_STORE, args[0], args[1], args + 2, count - 2, out);
}

const builtin_def map_members[] = {
    {"arg", 1, 1, "stands for the caller's argument of this name", map_arg},
    {"size", 1, SIZE_MAX, "stands for the common length of some specs", map_size},
    {"value", 1, SIZE_MAX, "stores a function's result under a name, or reads it", map_value},
    {"ret", 1, 1, "gives a Map whose functions return this spec's value", map_ret},
    {NULL},
};
