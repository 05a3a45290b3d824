/* subscript.c: a script's subscripts on lists, records and hosts' sequences. ops/index has those on
 * arrays. */
#include "lang/subscript.h"

#include "core/element.h"
#include "lang/map/map.h"
#include "ops/index/index.h"

static pk_status resolve(pk_value target, const pk_subscript *s, size_t count, pk_range *out)
{
    int64_t length = 0;
    if (!(pk_traits(target) & PK_SEQUENCE))
        return error_set(PK_ERR_TYPE, "a value of type %s cannot be indexed%s", value_kind(target),
                         target.tag == PK_RECORD ? ", except by one name" : "");
    if (count > 1)
        return error_set(PK_ERR_INDEX, "%zu subscripts are too many: this %s has 1 dimension",
                         count, value_kind(target));
    if (s->kind == PK_SUBSCRIPT_ELLIPSIS)
        return error_set(PK_ERR_TYPE, "only an array can be indexed with '...'");
    TRY(pk_length(target, &length));
    return index_range(s, length, out);
}

static pk_status copy_range(pk_value sequence, pk_range range, pk_value *out)
{
    pk_value *items = NULL;
    pk_status status = value_new_list((size_t)range.count, &items, out);
    for (int64_t i = 0; i < range.count && status == PK_OK; i++)
        status = pk_get(sequence, range.start + i * range.step, &items[i]);
    if (status == PK_OK)
        value_finish_container(*out);
    return value_keep_if(status, out);
}

pk_status subscript_get(pk_value target, const pk_subscript *s, size_t count, pk_value *out)
{
    if (target.tag == PK_ARRAY)
        return index_get(target, s, count, out);
    bool is_one_value = count == 1 && s->kind == PK_SUBSCRIPT_VALUE;
    /* record["name"] reaches fields whose names are not identifiers. */
    const char *name = pk_string_text(s->value, NULL);
    if (target.tag == PK_RECORD && name && is_one_value)
        return pk_member(target, name, out);
    if (spec_is(target) && is_one_value) {
        int64_t index;
        TRY(element_integer(s->value, "an index", INT64_MIN, INT64_MAX, &index));
        return pk_get(target, index, out);
    }
    pk_range range;
    TRY(resolve(target, s, count, &range));
    return is_one_value ? pk_get(target, range.start, out) : copy_range(target, range, out);
}

pk_status subscript_set(pk_value target, const pk_subscript *s, size_t count, pk_value item)
{
    if (target.tag == PK_ARRAY)
        return pk_index_set(target, s, count, item);
    if (target.tag == PK_RECORD || target.tag == PK_LIST)
        return error_set(PK_ERR_TYPE, "a %s is read-only", value_kind(target));
    pk_range range;
    TRY(resolve(target, s, count, &range));
    if (s->kind == PK_SUBSCRIPT_SLICE)
        return error_set(PK_ERR_TYPE, "only an array's slices can be assigned");
    return pk_set(target, range.start, item);
}
