/* sort.c: the functions that sort along an axis, and that search what is sorted. */
#include "ops/sort/rows.h"

#include "ops/functions/shape.h"
#include "ops/index/index.h"

#include "sort_texts.inc"

#include <stdio.h>

enum { VALUES_WANTED, POSITIONS_WANTED, IN_PLACE };
enum { SEARCH_THREADS = 256 };

/* A view in which `axis` and the last axis have changed places. */
static pk_value swap_with_last(op_call *c, pk_value x, size_t axis)
{
    return axis + 1 == call_array(c, x)->rank
               ? x
               : CALL(c, swapaxes, x, pk_int((int64_t)axis), pk_int(-1));
}

/* A result gets C order, whichever axis was sorted. */
static pk_value swap_back(op_call *c, pk_value result, size_t axis)
{
    const array *a = call_array(c, result);
    result = call_packed(c, swap_with_last(c, result, axis), a->type);
    return c->variant == POSITIONS_WANTED
               ? index_note_positions(c, result, rows_length(a), a->rank == 1)
               : result;
}

/* Reads the axis, and flattens *x where NumPy does. */
static size_t read_axis(op_call *c, pk_value *x, pk_value axis)
{
    if (c->variant == POSITIONS_WANTED)
        *x = shape_raise(c, *x, 1);
    return c->variant == IN_PLACE ? call_axis(c, axis, value_array(*x)->rank)
                                  : shape_axis_or_flatten(c, x, axis);
}

static pk_value sort_along(op_call *c, pk_value x, size_t axis, bool descends)
{
    bool wants_positions = c->variant == POSITIONS_WANTED;
    pk_value result, rows = swap_with_last(c, x, axis);
    rows_sort(c, rows, descends, wants_positions ? NULL : &result,
              wants_positions ? &result : NULL);
    if (c->variant != IN_PLACE)
        return swap_back(c, result, axis);
    call_store(c, rows, result);
    return pk_nil();
}

/* Every sort is stable, so `kind` and `stable` are only checked. */
static pk_value sort(op_call *c, const pk_value *args)
{
    enum { X, AXIS, KIND, DESCENDING, STABLE };
    call_choice(c, args[KIND], "kind", "stable|quicksort|mergesort|heapsort");
    call_flag(c, args[STABLE], "stable");
    pk_value x = args[X];
    size_t axis = read_axis(c, &x, args[AXIS]);
    return sort_along(c, x, axis, call_flag(c, args[DESCENDING], "descending"));
}

static pk_value partition(op_call *c, const pk_value *args)
{
    enum { X, KTH, AXIS, KIND };
    pk_value x = args[X];
    size_t axis = read_axis(c, &x, args[AXIS]), count = 1;
    const array *a = call_array(c, x);
    const pk_value *kth = &args[KTH];
    if (!value_is_number(*kth))
        kth = call_items(c, rows_flat(c, *kth), &count);
    for (size_t i = 0; i < count && a->element_count; i++)
        call_integer(c, kth[i], "kth", -a->shape[axis], a->shape[axis] - 1);
    call_choice(c, args[KIND], "kind", "introselect");
    return sort_along(c, x, axis, false);
}

static pk_value lexsort(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *keys = call_arrays(c, args[0], &count);
    if (!count)
        return call_fail(c, PK_ERR_TYPE, "at least one key is needed");
    const array *first = value_array(keys[0]);
    size_t axis = call_axis(c, args[1], first->rank);
    for (size_t i = 0; i < count; i++) {
        const array *key = value_array(keys[i]);
        if (key->rank != first->rank ||
            memcmp(key->shape, first->shape, key->rank * sizeof *key->shape) != 0)
            return call_fail(c, PK_ERR_VALUE, "all keys must have the same shape");
        keys[i] = swap_with_last(c, keys[i], axis);
    }
    return swap_back(c, rows_sort_by(c, keys, count, false), axis);
}

static pk_value searchsorted(op_call *c, const pk_value *args)
{
    enum { SORTED, WANTED, SIDE, SORTER };
    const array *a = value_array(args[SORTED]), *sorter = value_array(args[SORTER]);
    bool is_right = call_choice(c, args[SIDE], "side", "left|right");
    if (a->rank != 1)
        return call_fail(c, PK_ERR_VALUE, "the sorted array must have one dimension, not %zu",
                         a->rank);
    if (sorter && (sorter->rank != 1 || sorter->shape[0] != a->shape[0]))
        return call_fail(c, PK_ERR_VALUE, "'sorter' must have the shape of the sorted array");
    a = call_array(
        c,
        call_packed(c, sorter ? CALL(c, take, args[SORTED], args[SORTER]) : args[SORTED], a->type));
    const array *wanted = call_array(c, args[WANTED]);
    /* With int64 they would be compared as floats. */
    bool is_unsigned =
        a->type == PK_TYPE_UINT64 && args[WANTED].tag == PK_INT && args[WANTED].as.i >= 0;
    wanted =
        call_array(c, call_packed(c, array_value(wanted), is_unsigned ? a->type : wanted->type));
    pk_value result = call_new_array(c, PK_TYPE_INT64, wanted->shape, wanted->rank);
    char definitions[128];
    snprintf(definitions, sizeof definitions,
             "typedef t_%s Sorted;\ntypedef t_%s Wanted;\ntypedef t_%s Common;",
             pk_type_name(a->type), pk_type_name(wanted->type),
             pk_type_name(element_promote(a->type, wanted->type)));
    uint64_t length = a->element_count, count = length ? wanted->element_count : 0;
    template_argument kernel_args[] = {{.bytes = &length},
                                       {.bytes = &count},
                                       {.bytes = &is_right},
                                       {a},
                                       {wanted},
                                       {value_array(result), .overwrites = true}};
    rows_launch(c, (template_launch){search_text, "polykern_searchsorted", definitions},
                divide_up(count, SEARCH_THREADS), SEARCH_THREADS, kernel_args,
                COUNT_OF(kernel_args));
    return result;
}

#define SORTING "@x|a, axis=-1, kind=nil, *, descending=false, stable=true"
#define PARTITIONING "@a, kth, axis=-1, kind='introselect'"

const function_row sort_functions[] = {
    {"sort", SORTING, "gives a copy that is sorted along an axis", sort, VALUES_WANTED},
    {".sort", SORTING, "sorts the array in place", sort, IN_PLACE},
    {"argsort|.argsort", SORTING, "gives the positions that sort an array along an axis", sort,
     POSITIONS_WANTED},
    {"partition", PARTITIONING, "gives a copy whose kth element is in its sorted place", partition,
     VALUES_WANTED},
    {".partition", PARTITIONING, "moves the kth element to its sorted place", partition, IN_PLACE},
    {"argpartition|.argpartition", PARTITIONING, "gives the positions that partition an array",
     partition, POSITIONS_WANTED},
    {"lexsort", "keys, axis=-1",
     "gives the positions that sort by several keys, the last one first", lexsort,
     POSITIONS_WANTED},
    {"searchsorted|.searchsorted", "@x1|a, x2|v, side='left', @sorter=nil",
     "gives the positions at which values belong in a sorted array", searchsorted},
    {NULL},
};
