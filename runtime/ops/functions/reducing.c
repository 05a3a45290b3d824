/* reducing.c: the reductions of table.h as functions, and their forms that leave out NaN. */
#include "ops/functions/reducing.h"

#include "ops/arguments.h"

#include <math.h>

#define REDUCING "a|x, axis=nil, out=nil, keepdims=false"
#define ADDING REDUCING ", dtype=nil, *, where=nil"
#define CHOOSING REDUCING ", initial=nil, where=nil"
#define NAN_ADDING "@a, axis=nil, dtype=nil, out=nil, keepdims=false"

typedef struct {
    pk_value a, axis, out, keepdims, dtype, where, initial;
} reduction;

static bool is_extreme(operation op)
{
    return op == OP_min || op == OP_max;
}

static pk_value reduce_all(op_call *c, operation op, const reduction *r)
{
    unsigned type = r->dtype.tag == PK_NIL ? NO_TYPE : call_type(c, r->dtype, PK_TYPE_FLOAT64);
    evaluation job = {.inputs = &r->a,
                      .out = r->out,
                      .axis = r->axis,
                      .keeps_dimensions = call_flag(c, r->keepdims, "keepdims")};
    return call_operation(c, op, type, job);
}

/* ---- where and initial ---- */

pk_value reducing_mask(op_call *c, pk_value where, const array *a)
{
    if (where.tag == PK_NIL || (where.tag == PK_BOOL && where.as.i))
        return pk_nil();
    const array *mask = call_array(c, where);
    if (mask->type != PK_TYPE_BOOL)
        return call_fail(c, PK_ERR_TYPE, "'where' must hold booleans, not %s",
                         pk_type_name(mask->type));
    return CALL(c, broadcast_to, array_value(mask), call_integers(c, a->shape, a->rank));
}

pk_value reducing_count(op_call *c, const array *a, pk_value mask, pk_value axis, pk_value keepdims)
{
    if (mask.tag != PK_NIL)
        return CALL(c, sum, mask, axis, pk_nil(), keepdims);
    uint64_t axes = 0;
    int64_t count = 1;
    for ((void)ATTEMPT(c, arguments_axes(axis, a->rank, &axes, NULL)); axes; axes &= axes - 1)
        count *= a->shape[__builtin_ctzll(axes)];
    return pk_int(count);
}

static pk_value masked_mean(op_call *c, const reduction *r, pk_value mask)
{
    const array *a = call_array(c, r->a);
    pk_type own = element_is_integer_or_bool(a->type) ? PK_TYPE_FLOAT64 : a->type;
    pk_type type = call_type(c, r->dtype, own);
    pk_value wide = call_type_name(c, element_promote(type, PK_TYPE_FLOAT64));
    pk_value total =
        reduce_all(c, OP_sum, &(reduction){r->a, r->axis, .keepdims = r->keepdims, wide});
    return call_cast(c, CALL(c, divide, total, reducing_count(c, a, mask, r->axis, r->keepdims)),
                     type);
}

static pk_value reduce(op_call *c, operation op, reduction r)
{
    if (r.where.tag == PK_NIL && r.initial.tag == PK_NIL)
        return reduce_all(c, op, &r);
    const array *a = call_array(c, r.a);
    pk_value mask = reducing_mask(c, r.where, a);
    if (r.initial.tag != PK_NIL && call_array(c, r.initial)->rank)
        return call_fail(c, PK_ERR_VALUE, "'initial' must be one number");
    if (is_extreme(op) && mask.tag != PK_NIL && r.initial.tag == PK_NIL)
        return call_fail(c, PK_ERR_VALUE, "'where' may choose no element, so give 'initial' too");
    /* A boolean takes the type of any array. */
    pk_value neutral =
        is_extreme(op) ? call_cast(c, r.initial, a->type) : pk_bool(op == OP_prod || op == OP_all);
    r.a = mask.tag == PK_NIL ? array_value(a) : CALL(c, where, mask, array_value(a), neutral);
    r.out = pk_nil();
    if (op == OP_mean && mask.tag != PK_NIL)
        return masked_mean(c, &r, mask);
    if (is_extreme(op) && r.initial.tag != PK_NIL && !a->element_count)
        return CALL(c, where, reduce_all(c, OP_all, &r), neutral, neutral);
    pk_value result = reduce_all(c, op, &r);
    if (r.initial.tag == PK_NIL)
        return result;
    const char *merge = op == OP_sum    ? "add"
                        : op == OP_prod ? "multiply"
                        : op == OP_min  ? "minimum"
                                        : "maximum";
    return call_named(c, merge,
                      VALUES(result, call_cast(c, r.initial, call_array(c, result)->type)));
}

static pk_value plain(op_call *c, const pk_value *args)
{
    operation op = c->variant;
    reduction r = {args[0], args[1], args[2], args[3]};
    if (op == OP_sum || op == OP_prod || op == OP_mean) {
        r.dtype = args[4];
        r.where = args[5];
        r.initial = op == OP_mean ? pk_nil() : args[6];
    } else if (is_extreme(op)) {
        r.initial = args[4];
        r.where = args[5];
    } else if (op == OP_all || op == OP_any) {
        r.where = args[4];
    }
    return reduce(c, op, r);
}

/* ---- Without NaN ---- */

static pk_value add_numbers(op_call *c, const pk_value *args)
{
    enum { A, AXIS, DTYPE, OUT, KEEPDIMS };
    pk_value is_number = CALL(c, equal, args[A], args[A]);
    return reduce(
        c, c->variant,
        (reduction){args[A], args[AXIS], args[OUT], args[KEEPDIMS], args[DTYPE], is_number});
}

static pk_value choose_number(op_call *c, const pk_value *args)
{
    operation op = c->variant;
    reduction r = {args[0], args[1], .keepdims = args[3]};
    if (element_is_integer_or_bool(value_array(r.a)->type))
        return reduce_all(c, op, &r);
    pk_value is_nan = CALL(c, isnan, r.a);
    pk_value has_none = CALL(c, all, is_nan, r.axis, pk_nil(), r.keepdims);
    r.a = CALL(c, where, is_nan, pk_float(op == OP_min || op == OP_argmin ? INFINITY : -INFINITY),
               r.a);
    pk_value result = reduce_all(c, op, &r);
    if (is_extreme(op))
        return CALL(c, where, has_none, pk_float(NAN), result);
    if (call_flag(c, CALL(c, any, has_none), "any"))
        return call_fail(c, PK_ERR_VALUE, "all the elements of a slice are NaN");
    return result;
}

const function_row reducing_functions[] = {
    {"sum|.sum", ADDING ", initial=nil", "adds the elements, whole or along axes", plain, OP_sum},
    {"prod|.prod", ADDING ", initial=nil", "multiplies the elements, whole or along axes", plain,
     OP_prod},
    {"mean|.mean", ADDING, "averages the elements, whole or along axes", plain, OP_mean},
    {"min|amin|.min", CHOOSING, "gives the least element, whole or along axes", plain, OP_min},
    {"max|amax|.max", CHOOSING, "gives the greatest element, whole or along axes", plain, OP_max},
    {"argmin|.argmin", REDUCING, "gives the position of the least element", plain, OP_argmin},
    {"argmax|.argmax", REDUCING, "gives the position of the greatest element", plain, OP_argmax},
    {"all|.all", REDUCING ", *, where=nil", "tells whether every element is true", plain, OP_all},
    {"any|.any", REDUCING ", *, where=nil", "tells whether some element is true", plain, OP_any},
    {"nansum", NAN_ADDING, "is sum without the NaNs", add_numbers, OP_sum},
    {"nanprod", NAN_ADDING, "is prod without the NaNs", add_numbers, OP_prod},
    {"nanmean", NAN_ADDING, "is mean without the NaNs", add_numbers, OP_mean},
    {"nanmin", "@" REDUCING, "is min without the NaNs", choose_number, OP_min},
    {"nanmax", "@" REDUCING, "is max without the NaNs", choose_number, OP_max},
    {"nanargmin", "@" REDUCING, "gives the position of the least number, without the NaNs",
     choose_number, OP_argmin},
    {"nanargmax", "@" REDUCING, "gives the position of the greatest number, without the NaNs",
     choose_number, OP_argmax},
    {NULL},
};
