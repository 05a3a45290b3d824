/* value.c: the operations on values. Each takes the value's handle first, unless it says
 * otherwise. */
#include "binding.h"

#define NAME_RULE "a name must be a string with no NUL character"

/* A launch returns its callee. This returns undefined in that case, to avoid making a new
 * handle. */
static pk_status call(binding *b, pk_value callee, const napi_value *args, size_t count,
                      napi_value *out)
{
    values given;
    pk_value result = pk_nil();
    pk_status status = convert_all(b, args, count, &given);
    if (status == PK_OK)
        status = pk_call(callee, given.items, given.count, &result);
    values_release(&given);
    TRY(status);
    if (result.tag != callee.tag || result.as.object != callee.as.object)
        return convert_out(b, result, out);
    pk_release(result);
    return PK_OK;
}

pk_status value_call(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    pk_value callee;
    TRY(handle_value(b, args[0], &callee));
    return call(b, callee, args + 1, count - 1, out);
}

static pk_status find_member(binding *b, const napi_value *args, pk_value *out)
{
    pk_value self;
    char *name = NULL;
    TRY(handle_value(b, args[0], &self));
    TRY(convert_text(b, args[1], NAME_RULE, &name));
    pk_status status = pk_member(self, name, out);
    free(name);
    return status;
}

/* Calls a method. Takes its name and its arguments. */
pk_status value_invoke(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    pk_value method;
    TRY(find_member(b, args, &method));
    pk_status status = call(b, method, args + 2, count - 2, out);
    pk_release(method);
    return status;
}

/* Gives undefined if there is no such member. */
pk_status value_member(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count;
    pk_value member;
    pk_status status = find_member(b, args, &member);
    if (status == PK_OK)
        return convert_out(b, member, out);
    return status == PK_ERR_NAME ? PK_OK : status;
}

static pk_status query(binding *b, napi_value handle, pk_status (*function)(pk_value, pk_value *),
                       napi_value *out)
{
    pk_value self, result;
    TRY(handle_value(b, handle, &self));
    TRY(function(self, &result));
    return convert_out(b, result, out);
}

pk_status value_members(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count;
    return query(b, args[0], pk_members, out);
}

pk_status value_describe(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count;
    return query(b, args[0], pk_describe, out);
}

pk_status value_length(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count;
    pk_value self;
    int64_t length = 0;
    TRY(handle_value(b, args[0], &self));
    TRY(pk_length(self, &length));
    return convert_out(b, pk_int(length), out);
}

pk_status value_get(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count;
    pk_value self, item;
    int64_t index = 0;
    TRY(handle_value(b, args[0], &self));
    TRY_JS(napi_get_value_int64(b->env, args[1], &index));
    TRY(pk_get(self, index, &item));
    return convert_out(b, item, out);
}

pk_status value_set(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count, (void)out;
    pk_value self, item;
    int64_t index = 0;
    TRY(handle_value(b, args[0], &self));
    TRY_JS(napi_get_value_int64(b->env, args[1], &index));
    TRY(convert_in(b, args[2], &item));
    pk_status status = pk_set(self, index, item);
    pk_release(item);
    return status;
}

/* Takes a start, a count and a step for each leading dimension. */
pk_status value_slice(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    pk_range ranges[64];
    pk_value self, part;
    size_t rank = count / 3;
    if (rank > sizeof ranges / sizeof *ranges)
        return errors_fail(PK_ERR_INDEX, "these are too many indices for any array");
    TRY(handle_value(b, args[0], &self));
    for (size_t d = 0; d < rank; d++) {
        TRY_JS(napi_get_value_int64(b->env, args[3 * d + 1], &ranges[d].start));
        TRY_JS(napi_get_value_int64(b->env, args[3 * d + 2], &ranges[d].count));
        TRY_JS(napi_get_value_int64(b->env, args[3 * d + 3], &ranges[d].step));
    }
    TRY(pk_slice(self, ranges, rank, &part));
    return convert_out(b, part, out);
}

pk_status value_assign(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count, (void)out;
    pk_value self, source;
    TRY(handle_value(b, args[0], &self));
    TRY(convert_in(b, args[1], &source));
    pk_status status = pk_assign(self, source);
    pk_release(source);
    return status;
}

pk_status value_read_arguments(binding *b, const napi_value *args, pk_value *array, pk_memory *to)
{
    pk_memory layout = {.size = sizeof layout};
    int64_t length = 0, needed = 1;
    TRY(handle_value(b, args[0], array));
    TRY(pk_array_layout(*array, &layout));
    TRY(host_describe(b, args[1], to, &length));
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
pk_status value_read(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count, (void)out;
    pk_value array;
    pk_memory to;
    TRY(value_read_arguments(b, args, &array, &to));
    return pk_array_read(array, &to);
}

/* Takes only the items. Returns a raw handle, with no wrapper object. */
pk_status value_list(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    values items;
    pk_value list = pk_nil();
    pk_status status = convert_all(b, args, count, &items);
    if (status == PK_OK)
        status = pk_list(items.items, count, &list);
    values_release(&items);
    return status == PK_OK ? handle_new(b, list, NULL, out) : status;
}

/* Takes the names and then their values. Returns a raw handle, with no wrapper object. */
pk_status value_record(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    values fields;
    pk_value record = pk_nil();
    count /= 2;
    char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return errors_no_memory();
    pk_status status = convert_all(b, args + count, count, &fields);
    for (size_t i = 0; status == PK_OK && i < count; i++)
        status = convert_text(b, args[i], NAME_RULE, &names[i]);
    if (status == PK_OK)
        status = pk_record((const char *const *)names, fields.items, count, &record);
    values_release(&fields);
    while (count)
        free(names[--count]);
    free(names);
    return status == PK_OK ? handle_new(b, record, NULL, out) : status;
}
