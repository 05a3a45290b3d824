/* sort.c: the functions that sort along an axis, and that search what is sorted. */
#include "ops/index/index.h"
#include "ops/sort/rows.h"

#include "sort_texts.inc"

#include <stdio.h>

enum { VALUES_WANTED, POSITIONS_WANTED, IN_PLACE };
enum { SEARCH_THREADS = 256 };

/* Undoes the swap that made `axis` the last one. */
static pk_value restore_axis(op_call *c, pk_value result, size_t axis)
{
    const array *a = call_array(c, result);
    return call_packed(c, rows_swap_axes(c, result, axis, a->rank - 1), a->type);
}

static pk_value restore_positions(op_call *c, pk_value positions, size_t axis)
{
    const array *a = call_array(c, restore_axis(c, positions, axis));
    return index_note_positions(c, array_value(a), a->shape[axis], a->rank == 1);
}

static pk_value sort_along(op_call *c, pk_value x, pk_value axis, bool descends)
{
    const array *a = value_array(x);
    bool is_flat = c->variant != IN_PLACE &&
                   (axis.tag == PK_NIL || (!a->rank && c->variant == POSITIONS_WANTED));
    size_t rank = is_flat ? 1 : a->rank;
    size_t along = is_flat && axis.tag == PK_NIL ? 0 : call_axis(c, axis, rank);
    if (!call_ok(c))
        return pk_nil();
    pk_value result, swapped = is_flat ? rows_flat(c, x) : rows_swap_axes(c, x, along, rank - 1);
    bool wants_positions = c->variant == POSITIONS_WANTED;
    rows_sort(c, swapped, descends, wants_positions ? NULL : &result,
              wants_positions ? &result : NULL);
    if (c->variant != IN_PLACE)
        return (wants_positions ? restore_positions : restore_axis)(c, result, along);
    call_store(c, swapped, result);
    return pk_nil();
}

/* Every sort is stable, so `kind` and `stable` are only checked. */
static pk_value sort(op_call *c, const pk_value *args)
{
    enum { X, AXIS, KIND, DESCENDING, STABLE };
    call_choice(c, args[KIND], "kind", "stable|quicksort|mergesort|heapsort");
    call_flag(c, args[STABLE], "stable");
    return sort_along(c, args[X], args[AXIS], call_flag(c, args[DESCENDING], "descending"));
}

static pk_value partition(op_call *c, const pk_value *args)
{
    enum { X, KTH, AXIS, KIND };
    const array *a = value_array(args[X]);
    size_t along = args[AXIS].tag == PK_NIL ? 0 : call_axis(c, args[AXIS], a->rank), count = 1;
    if (!call_ok(c))
        return pk_nil();
    int64_t length = args[AXIS].tag == PK_NIL ? (int64_t)a->element_count : a->shape[along];
    const pk_value *kth = &args[KTH];
    if (!value_is_number(*kth))
        kth = call_items(c, rows_flat(c, array_value(call_array(c, *kth))), &count);
    for (size_t i = 0; i < count && a->element_count; i++)
        call_integer(c, kth[i], "kth", -length, length - 1);
    call_choice(c, args[KIND], "kind", "introselect");
    return sort_along(c, args[X], args[AXIS], false);
}

static pk_value lexsort(op_call *c, const pk_value *args)
{
    size_t count, along = 0;
    const pk_value *items = call_items(c, args[0], &count);
    pk_value *keys = NULL, list = pk_nil();
    if (!count)
        return call_fail(c, PK_ERR_TYPE, "at least one key is needed");
    (void)MAKE(c, list, value_new_list(count, &keys, &list));
    const array *first = call_array(c, items[0]);
    along = call_axis(c, args[1], first->rank);
    for (size_t i = 0; i < count && call_ok(c); i++) {
        const array *key = i ? call_array(c, items[i]) : first;
        if (key->rank != first->rank ||
            memcmp(key->shape, first->shape, key->rank * sizeof *key->shape) != 0)
            return call_fail(c, PK_ERR_VALUE, "key %zu has another shape than the first key", i);
        keys[i] = pk_retain(rows_swap_axes(c, array_value(key), along, key->rank - 1));
    }
    return restore_positions(c, rows_sort_by(c, keys, count, false), along);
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
    wanted = call_array(c, call_packed(c, array_value(wanted), wanted->type));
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
     "gives the positions that sort by several keys, the last one first", lexsort},
    {"searchsorted|.searchsorted", "@x1|a, x2|v, side='left', @sorter=nil",
     "gives the positions at which values belong in a sorted array", searchsorted},
    {NULL},
};
