/* joining.c: joins arrays along an axis, and splits them. */
#include "array/view.h"
#include "ops/codegen/template.h"
#include "ops/functions/shape.h"

#include "function_texts.inc"

#include <inttypes.h>
#include <stdio.h>

/* Small arrays share a launch if there are enough of them. The others are copied by operations,
 * which can be fused. */
enum { SMALL_PART = 1 << 16, MIN_PARTS = 8, MAX_PARTS = 32, BLOCK = 256 };

/* ---- Joining ---- */

static bool is_small_part(const array *a, pk_type type)
{
    return a->type == type && a->element_count <= SMALL_PART && view_is_packed_by_rows(a);
}

/* `to` is the slice of a new array that the parts fill. */
static void copy_small_parts(op_call *c, const array *to, size_t axis, const pk_value *parts,
                             size_t count)
{
    if (!to->element_count)
        return;
    struct {
        uint64_t rows, pitch;
        uint32_t starts[MAX_PARTS + 1];
    } columns = {1, axis ? (uint64_t)to->strides[axis - 1] / to->element_size : 0};
    for (size_t d = 0; d < axis; d++)
        columns.rows *= (uint64_t)to->shape[d];
    template_argument args[2 + MAX_PARTS] = {{to, .overwrites = true}, {.bytes = &columns}};
    size_t largest = 1;
    for (size_t i = 0; i < count; i++) {
        const array *a = args[2 + i].array = call_array(c, parts[i]);
        columns.starts[i + 1] = columns.starts[i] + (uint32_t)(a->element_count / columns.rows);
        largest = a->element_count > largest ? a->element_count : largest;
    }
    char definitions[64];
    snprintf(definitions, sizeof definitions, "typedef t_%s::Stored Element;",
             pk_type_name(to->type));
    template_launch launch = {joining_text, "polykern_concat", definitions};
    uint32_t block = largest < BLOCK ? (uint32_t)largest : BLOCK;
    launch.shape = (backend_launch){
        .grid = {(uint32_t)(largest - 1) / block + 1, (uint32_t)count, 1}, .block = {block, 1, 1}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, args, COUNT_OF(args)));
}

static void copy_parts(op_call *c, pk_value whole, size_t axis, const pk_value *parts, size_t count)
{
    pk_type type = call_array(c, whole)->type;
    int64_t at = 0;
    for (size_t mark = c->kept_count, run; call_ok(c) && count; parts += run, count -= run) {
        for (run = 0;
             run < count && run < MAX_PARTS && is_small_part(call_array(c, parts[run]), type);)
            run++;
        run = run < MIN_PARTS ? 1 : run;
        int64_t start = at;
        for (size_t i = 0; i < run; i++)
            at += call_array(c, parts[i])->shape[axis];
        pk_value slice = call_slice(c, whole, axis, start, at - start, 1);
        if (run == 1)
            call_store(c, slice, *parts);
        else
            copy_small_parts(c, call_array(c, slice), axis, parts, run);
        call_release_since(c, mark, pk_nil());
    }
}

static pk_value join(op_call *c, const pk_value *parts, size_t count, pk_value along,
                     pk_value dtype)
{
    if (!call_ok(c) || !count)
        return call_fail(c, PK_ERR_VALUE, "there must be at least one array");
    const array *first = value_array(parts[0]);
    if (!first->rank)
        return call_fail(c, PK_ERR_VALUE, "numbers have no axis to be joined along; see stack");
    size_t axis = call_axis(c, along, first->rank);
    pk_type type = first->type;
    extents shape;
    extents_of(first, &shape);
    for (size_t i = 1; i < count; i++) {
        const array *a = value_array(parts[i]);
        bool fits = a->rank == first->rank;
        for (size_t d = 0; fits && d < a->rank; d++)
            fits = d == axis || a->shape[d] == first->shape[d];
        if (!fits)
            return call_refuse_shapes(c, "shapes %s and %s may differ only along the axis", first,
                                      a);
        if (__builtin_add_overflow(shape.sizes[axis], a->shape[axis], &shape.sizes[axis]))
            return call_fail(c, PK_ERR_VALUE, "the result has too many elements");
        type = element_promote(type, a->type);
    }
    pk_value whole = call_new_array(c, call_type(c, dtype, type), shape.sizes, shape.rank);
    copy_parts(c, whole, axis, parts, count);
    return whole;
}

enum { ARRAYS, AXIS, OUT, DTYPE };

static pk_value concat(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *parts = call_arrays(c, args[ARRAYS], &count);
    for (size_t i = 0; args[AXIS].tag == PK_NIL && i < count; i++)
        parts[i] = CALL(c, reshape, parts[i], pk_int(-1));
    return join(c, parts, count, args[AXIS].tag == PK_NIL ? pk_int(0) : args[AXIS], args[DTYPE]);
}

static pk_value append(op_call *c, const pk_value *args)
{
    return CALL(c, concat, call_list(c, args, 2), args[2]);
}

static pk_value stack(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *parts = call_arrays(c, args[ARRAYS], &count);
    const array *first = count ? value_array(parts[0]) : NULL;
    for (size_t i = 0; i < count; i++) {
        const array *a = value_array(parts[i]);
        if (a->rank != first->rank ||
            memcmp(a->shape, first->shape, a->rank * sizeof *a->shape) != 0)
            return call_refuse_shapes(c, "shapes %s and %s differ", first, a);
        size_t axis = a->rank < ARRAY_MAX_RANK ? call_axis(c, args[AXIS], a->rank + 1) : 0;
        parts[i] = CALL(c, expand_dims, parts[i], pk_int((int64_t)axis));
    }
    return join(c, parts, count, args[AXIS], args[DTYPE]);
}

enum { VERTICAL, HORIZONTAL, IN_DEPTH, AS_COLUMNS };

static pk_value stack_along(op_call *c, const pk_value *args)
{
    size_t count;
    int axis = c->variant == AS_COLUMNS ? HORIZONTAL : c->variant;
    pk_value *parts = call_arrays(c, args[0], &count);
    for (size_t i = 0; i < count; i++) {
        bool is_column = c->variant == AS_COLUMNS && value_array(parts[i])->rank == 1;
        parts[i] = is_column          ? shape_along(c, parts[i], 0, 2)
                   : axis == IN_DEPTH ? CALL(c, atleast_3d, parts[i])
                                      : shape_raise(c, parts[i], c->variant == HORIZONTAL ? 1 : 2);
    }
    if (count && call_array(c, parts[0])->rank == 1)
        axis = 0;
    return join(c, parts, count, pk_int(axis), args[1]);
}

static bool is_list(pk_value value)
{
    return value.tag != PK_ARRAY && pk_traits(value) & PK_SEQUENCE && !value_has_memory(value);
}

/* Gives a block of lists that are nested `depth` deep, along the last `depth` axes.
 * The rank bounds the depth. NOLINTNEXTLINE(misc-no-recursion) */
static pk_value join_nested(op_call *c, pk_value value, size_t depth)
{
    if (is_list(value) != (depth > 0))
        return call_fail(c, PK_ERR_VALUE, "all lists must be nested equally deep");
    if (!depth)
        return array_value(call_array(c, value));
    size_t count, rank = depth;
    const pk_value *items = call_items(c, value, &count);
    pk_value *parts = call_room(c, count);
    for (size_t i = 0; call_ok(c) && i < count; i++) {
        parts[i] = join_nested(c, items[i], depth - 1);
        size_t own = call_array(c, parts[i])->rank;
        rank = own > rank ? own : rank;
    }
    for (size_t i = 0; call_ok(c) && i < count; i++)
        parts[i] = shape_raise(c, parts[i], rank);
    return join(c, parts, count, pk_int(-(int64_t)depth), pk_nil());
}

static pk_value block(op_call *c, const pk_value *args)
{
    size_t depth = 0, count = 1;
    for (const pk_value *first = args; count && depth < ARRAY_MAX_RANK && is_list(*first); depth++)
        first = call_items(c, *first, &count);
    return depth ? join_nested(c, args[0], depth) : CALL(c, copy, args[0]);
}

/* ---- Splitting ---- */

static pk_value unstack(op_call *c, const pk_value *args)
{
    const array *a = call_array(c, CALL(c, moveaxis, args[0], args[1], pk_int(0)));
    pk_value *parts = call_room(c, (size_t)a->shape[0]);
    for (int64_t i = 0; call_ok(c) && i < a->shape[0]; i++)
        parts[i] = call_view(c, a, i * a->strides[0], a->shape + 1, a->strides + 1, a->rank - 1);
    return call_tuple(c, "", parts, (size_t)a->shape[0]);
}

/* Reads a position as a slice does. */
static int64_t read_cut(op_call *c, pk_value value, int64_t length)
{
    int64_t at = call_integer(c, value, "a position", INT64_MIN, INT64_MAX);
    at += at < 0 ? length : 0;
    return at < 0 ? 0 : at > length ? length : at;
}

enum { UNEVEN, EVEN };

static pk_value split_array(op_call *c, const pk_value *args)
{
    const array *a = call_array(c, args[0]);
    size_t axis = call_axis(c, args[2], a->rank), count;
    if (!call_ok(c))
        return pk_nil();
    int64_t length = a->shape[axis], start = 0, sections = 0;
    const pk_value *cuts = NULL;
    if (pk_traits(args[1]) & PK_SEQUENCE) {
        cuts = call_items(c, args[1], &count);
        count++;
    } else {
        count = (size_t)(sections = call_integer(c, args[1], "the number of parts", 1, INT32_MAX));
    }
    if (sections && c->variant == EVEN && length % sections)
        return call_fail(c, PK_ERR_VALUE,
                         "%" PRId64 " elements do not make %zu equal parts; see array_split",
                         length, count);
    pk_value *parts = call_room(c, count);
    for (size_t i = 0; call_ok(c) && i < count; i++) {
        int64_t end = sections        ? start + length / sections + ((int64_t)i < length % sections)
                      : i + 1 < count ? read_cut(c, cuts[i], length)
                                      : length;
        parts[i] = call_slice(c, array_value(a), axis, start, end > start ? end - start : 0, 1);
        start = end;
    }
    return call_list(c, parts, count);
}

static pk_value split(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    if (args[0].tag == PK_STRING)
        return MAKE(c, made, value_split_string(args[0], args[1], &made));
    return split_array(c, args);
}

static pk_value split_along(op_call *c, const pk_value *args)
{
    bool is_vector = c->variant == HORIZONTAL && value_array(args[0])->rank == 1;
    return CALL(c, split, args[0], args[1], pk_int(is_vector ? 0 : c->variant));
}

#define JOINING "arrays, axis=0, out=nil, *, dtype=nil"
#define STACKING "tup, *, dtype=nil"
#define SPLITTING "@ary, indices_or_sections"

const function_row joining_functions[] = {
    {"concat|concatenate", JOINING, "joins arrays along an axis", concat},
    {"append", "arr, values, axis=nil", "copies an array, with values after it", append},
    {"stack", JOINING, "joins arrays along a new axis", stack},
    {"vstack|row_stack", STACKING, "joins arrays as rows", stack_along, VERTICAL},
    {"hstack", STACKING, "joins arrays side by side", stack_along, HORIZONTAL},
    {"dstack", STACKING, "joins arrays along the third axis", stack_along, IN_DEPTH},
    {"column_stack", STACKING, "joins vectors and matrices as columns", stack_along, AS_COLUMNS},
    {"block", "arrays", "joins nested lists of arrays", block},
    {"unstack", "@x, axis=0", "gives a view for each position along an axis", unstack},
    {"split", "ary, indices_or_sections|separator=nil, axis=0",
     "splits an array into views, or a string at blanks or at each separator", split, EVEN},
    {"array_split", SPLITTING ", axis=0", "splits an array into views of nearly equal size",
     split_array, UNEVEN},
    {"vsplit", SPLITTING, "splits an array between rows", split_along, VERTICAL},
    {"hsplit", SPLITTING, "splits an array between columns", split_along, HORIZONTAL},
    {"dsplit", SPLITTING, "splits an array along the third axis", split_along, IN_DEPTH},
    {NULL},
};
