/* subscript.c: converts a script's subscripts to the indices and ranges of the C API.
 *
 * As in Python, a negative position counts from the end. An index must lie inside the sequence, and
 * a slice is clamped to it. */
#include "lang/subscript.h"

#include "array/array.h"
#include "core/element.h"
#include "lang/map/map.h"

#include <inttypes.h>

static pk_status resolve_index(pk_value index, int64_t length, pk_range *out)
{
    int64_t position;
    TRY(element_integer(index, "an index", INT64_MIN, INT64_MAX, &position));
    if (position < 0 && position >= -length)
        position += length;
    TRY(value_check_index(position, length));
    *out = (pk_range){.start = position, .count = 1};
    return PK_OK;
}

/* Leaves *position alone if the bound was left out. */
static pk_status resolve_bound(pk_value bound, int64_t length, int64_t step, int64_t *position)
{
    if (bound.tag == PK_NIL)
        return PK_OK;
    TRY(element_integer(bound, "a slice's bound", INT64_MIN, INT64_MAX, position));
    if (*position < 0)
        *position += length;
    if (*position < 0)
        *position = step < 0 ? -1 : 0;
    else if (*position >= length)
        *position = step < 0 ? length - 1 : length;
    return PK_OK;
}

static pk_status resolve_slice(const pk_value *parts, int64_t length, pk_range *out)
{
    int64_t step = 1;
    if (parts[SLICE_STEP].tag != PK_NIL)
        TRY(element_integer(parts[SLICE_STEP], "a slice's step", -INT64_MAX, INT64_MAX, &step));
    if (step == 0)
        return error_set(PK_ERR_VALUE, "a slice's step cannot be 0");
    int64_t start = step < 0 ? length - 1 : 0, stop = step < 0 ? -1 : length;
    TRY(resolve_bound(parts[SLICE_START], length, step, &start));
    TRY(resolve_bound(parts[SLICE_STOP], length, step, &stop));
    int64_t span = step < 0 ? start - stop : stop - start;
    int64_t count = span > 0 ? (span - 1) / imaxabs(step) + 1 : 0;
    *out = (pk_range){.start = count ? start : 0, .count = count, .step = count > 1 ? step : 1};
    return PK_OK;
}

/* Fills in one range for each subscript; `ranges` has room for ARRAY_MAX_RANK. */
static pk_status resolve(pk_value target, const subscript *subscripts, size_t count,
                         pk_range *ranges)
{
    const array *a = value_array(target);
    int64_t length = 0;
    if (!a && !(pk_traits(target) & PK_SEQUENCE))
        return error_set(PK_ERR_TYPE, "a value of type %s cannot be indexed%s", value_kind(target),
                         target.tag == PK_RECORD ? ", except by one name" : "");
    if (!a)
        TRY(pk_length(target, &length));
    size_t rank = a ? a->rank : 1;
    if (count > rank)
        return error_set(PK_ERR_INDEX, "%zu subscripts are too many: this %s has %zu dimension%s",
                         count, value_kind(target), rank, rank == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++) {
        int64_t size = a ? a->shape[i] : length;
        const subscript *s = &subscripts[i];
        TRY(s->is_slice ? resolve_slice(s->parts, size, &ranges[i])
                        : resolve_index(s->parts[0], size, &ranges[i]));
    }
    return PK_OK;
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

pk_status subscript_get(pk_value target, const subscript *subscripts, size_t count, pk_value *out)
{
    /* record["name"] reaches fields whose names are not identifiers. */
    const char *name = pk_string_text(subscripts[0].parts[0], NULL);
    if (target.tag == PK_RECORD && name && count == 1 && !subscripts[0].is_slice)
        return pk_member(target, name, out);
    if (spec_is(target) && count == 1 && !subscripts[0].is_slice) {
        int64_t index;
        TRY(element_integer(subscripts[0].parts[0], "an index", INT64_MIN, INT64_MAX, &index));
        return pk_get(target, index, out);
    }

    pk_range ranges[ARRAY_MAX_RANK];
    ranges[0] = (pk_range){0};
    TRY(resolve(target, subscripts, count, ranges));
    if (value_array(target))
        return pk_slice(target, ranges, count, out);
    if (subscripts[0].is_slice)
        return copy_range(target, ranges[0], out);
    return pk_get(target, ranges[0].start, out);
}

static pk_status assign_array(pk_value target, const pk_range *ranges, size_t count, pk_value item)
{
    int64_t indices[ARRAY_MAX_RANK];
    size_t picked = 0;
    for (; picked < count && ranges[picked].step == 0; picked++)
        indices[picked] = ranges[picked].start;
    if (picked == value_array(target)->rank)
        return pk_array_set(target, indices, picked, item);

    pk_value view;
    TRY(pk_slice(target, ranges, count, &view));
    pk_status status = pk_assign(view, item);
    pk_release(view);
    return status;
}

pk_status subscript_set(pk_value target, const subscript *subscripts, size_t count, pk_value item)
{
    if (target.tag == PK_RECORD || target.tag == PK_LIST)
        return error_set(PK_ERR_TYPE, "a %s is read-only", value_kind(target));
    pk_range ranges[ARRAY_MAX_RANK];
    ranges[0] = (pk_range){0};
    TRY(resolve(target, subscripts, count, ranges));
    if (value_array(target))
        return assign_array(target, ranges, count, item);
    if (subscripts[0].is_slice)
        return error_set(PK_ERR_TYPE, "only an array's slices can be assigned");
    return pk_set(target, ranges[0].start, item);
}
