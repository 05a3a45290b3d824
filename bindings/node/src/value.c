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

/* Takes a start, a count and a step for each leading dimension. */
pk_status value_slice(const call *c)
{
    pk_range ranges[64];
    pk_value part;
    size_t rank = c->count / 3;
    if (rank > sizeof ranges / sizeof *ranges)
        return errors_fail(PK_ERR_INDEX, "these are too many indices for any array");
    for (size_t d = 0; d < rank; d++) {
        TRY_JS(napi_get_value_int64(c->b->env, c->args[3 * d], &ranges[d].start));
        TRY_JS(napi_get_value_int64(c->b->env, c->args[3 * d + 1], &ranges[d].count));
        TRY_JS(napi_get_value_int64(c->b->env, c->args[3 * d + 2], &ranges[d].step));
    }
    return convert_result(c, pk_slice(c->self, ranges, rank, &part), &part);
}

pk_status value_assign(const call *c)
{
    pk_value source;
    TRY(convert_in(c->b, c->args[0], &source));
    pk_status status = pk_assign(c->self, source);
    pk_release(source);
    return status;
}

pk_status value_destination(const call *c, pk_memory *to)
{
    pk_memory layout = {.size = sizeof layout};
    int64_t length = 0, needed = 1;
    TRY(pk_array_layout(c->self, &layout));
    TRY(host_describe(c->b, c->args[0], to, &length));
    for (size_t d = 0; d < layout.rank; d++)
        needed *= layout.shape[d];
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
