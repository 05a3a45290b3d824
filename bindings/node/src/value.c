/* value.c: the operations on values. */
#include "binding.h"

#define NAME_RULE "a name must be a string with no NUL character"

/* A launch returns its callee. This returns undefined in that case, to avoid making a new
 * handle. */
static pk_status call_with(const call *c, pk_value callee, size_t first_arg)
{
    values given;
    pk_value result = pk_nil();
    pk_status status = convert_all(c->b, c->args + first_arg, c->count - first_arg, &given);
    if (status == PK_OK)
        status = pk_call(callee, given.items, given.count, &result);
    values_release(&given);
    TRY(status);
    if (result.tag != callee.tag || result.as.object != callee.as.object)
        return convert_out(c->b, result, c->out);
    pk_release(result);
    return PK_OK;
}

pk_status value_call(const call *c)
{
    return call_with(c, c->self, 0);
}

static pk_status find_member(const call *c, pk_value *out)
{
    char *name = NULL;
    TRY(convert_text(c->b, c->args[0], NAME_RULE, &name));
    pk_status status = pk_member(c->self, name, out);
    free(name);
    return status;
}

/* Calls a method. Takes its name and its arguments. */
pk_status value_invoke(const call *c)
{
    pk_value method;
    TRY(find_member(c, &method));
    pk_status status = call_with(c, method, 1);
    pk_release(method);
    return status;
}

/* Gives undefined if there is no such member. */
pk_status value_member(const call *c)
{
    pk_value member;
    pk_status status = find_member(c, &member);
    return status == PK_ERR_NAME ? PK_OK : convert_result(c, status, &member);
}

pk_status value_members(const call *c)
{
    pk_value result;
    return convert_result(c, pk_members(c->self, &result), &result);
}

pk_status value_describe(const call *c)
{
    pk_value result;
    return convert_result(c, pk_describe(c->self, &result), &result);
}

pk_status value_length(const call *c)
{
    int64_t length = 0;
    TRY(pk_length(c->self, &length));
    return convert_out(c->b, pk_int(length), c->out);
}

pk_status value_get(const call *c)
{
    pk_value item;
    int64_t index = 0;
    TRY_JS(napi_get_value_int64(c->b->env, c->args[0], &index));
    return convert_result(c, pk_get(c->self, index, &item), &item);
}

pk_status value_set(const call *c)
{
    pk_value item;
    int64_t index = 0;
    TRY_JS(napi_get_value_int64(c->b->env, c->args[0], &index));
    TRY(convert_in(c->b, c->args[1], &item));
    pk_status status = pk_set(c->self, index, item);
    pk_release(item);
    return status;
}

/* Takes four values for each subscript, in the order of pk_subscript's fields. If there is one
 * more, it is stored in what they select. */
pk_status value_index(const call *c)
{
    values given;
    pk_value part = pk_nil();
    size_t count = c->count / 4;
    pk_subscript *subscripts = calloc(count + 1, sizeof *subscripts);
    if (!subscripts)
        return errors_no_memory();
    pk_status status = convert_all(c->b, c->args, c->count, &given);
    const pk_value *next = given.items;
    for (size_t i = 0; status == PK_OK && i < count; i++, next += 4)
        subscripts[i] = (pk_subscript){(pk_subscript_kind)next[0].as.i, next[1], next[2], next[3]};
    if (status == PK_OK)
        status = c->count % 4 ? pk_index_set(c->self, subscripts, count, *next)
                              : pk_index_get(c->self, subscripts, count, &part);
    values_release(&given);
    free(subscripts);
    return convert_result(c, status, &part);
}

pk_status value_destination(const call *c, pk_memory *to)
{
    pk_memory layout = {.size = sizeof layout};
    int64_t length = 0, needed = 1;
    TRY(pk_array_layout(c->self, &layout));
    TRY(host_describe(c->b, c->args[0], to, &length));
    for (size_t d = 0; d < layout.rank; d++)
        needed *= layout.shape[d];
    if (pk_type_kind(layout.type) == PK_KIND_COMPLEX) {
        needed *= (int64_t)(pk_type_size(layout.type) / pk_type_size(to->type));
        to->type = layout.type;
    }
    if (length != needed)
        return errors_fail(PK_ERR_VALUE, "the typed array has the wrong length");
    to->size = sizeof *to;
    to->rank = layout.rank;
    to->shape = layout.shape;
    return PK_OK;
}

/* Takes a typed array with the same number of elements, and fills it in C order. */
pk_status value_read(const call *c)
{
    pk_memory to;
    TRY(value_destination(c, &to));
    return pk_array_read(c->self, &to);
}

/* Takes the two parts. Returns a raw handle, with no wrapper object. */
pk_status value_complex(const call *c)
{
    double real = 0, imaginary = 0;
    pk_value number;
    TRY_JS(napi_get_value_double(c->b->env, c->args[0], &real));
    TRY_JS(napi_get_value_double(c->b->env, c->args[1], &imaginary));
    TRY(pk_complex(real, imaginary, &number));
    return handle_new(c->b, number, NULL, c->out);
}

/* Takes the items. Returns a raw handle, with no wrapper object. */
pk_status value_list(const call *c)
{
    values items;
    pk_value list = pk_nil();
    pk_status status = convert_all(c->b, c->args, c->count, &items);
    if (status == PK_OK)
        status = pk_list(items.items, c->count, &list);
    values_release(&items);
    return status == PK_OK ? handle_new(c->b, list, NULL, c->out) : status;
}

/* Takes the names and then their values. Returns a raw handle, with no wrapper object. */
pk_status value_record(const call *c)
{
    values fields;
    pk_value record = pk_nil();
    size_t count = c->count / 2;
    char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return errors_no_memory();
    pk_status status = convert_all(c->b, c->args + count, count, &fields);
    for (size_t i = 0; status == PK_OK && i < count; i++)
        status = convert_text(c->b, c->args[i], NAME_RULE, &names[i]);
    if (status == PK_OK)
        status = pk_record((const char *const *)names, fields.items, count, &record);
    values_release(&fields);
    while (count)
        free(names[--count]);
    free(names);
    return status == PK_OK ? handle_new(c->b, record, NULL, c->out) : status;
}
