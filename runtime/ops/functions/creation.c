/* creation.c: makes arrays from a shape or from data, and fills and copies them. */
#include "array/layout.h"
#include "core/element.h"
#include "ops/evaluate.h"
#include "ops/functions/shape.h"

/* `shape` is optional for an array. */
static pk_value copy_as(op_call *c, pk_value source, pk_type type, const extents *shape,
                        pk_order order)
{
    expression e;
    e.count = 0;
    expression_add(&e, OP_cast, &(uint8_t){expression_input(&e, 0)}, type);
    evaluation job = {"copy", &e, &source, 1, .shape = shape};
    job.order = order == PK_ORDER_F ? RESULT_IN_F_ORDER : RESULT_IN_C_ORDER;
    pk_value made = pk_nil();
    return MAKE(c, made, evaluate(c->ops, &job, &made));
}

/* A host's integer takes any integer type that holds it, and does not wrap around. False if these
 * are not both integers. */
static bool check_integer(op_call *c, pk_value value, pk_type type)
{
    char element[ELEMENT_MAX_SIZE];
    return (value.tag == PK_INT || value.tag == PK_UINT) && element_is_integer(type) &&
           ATTEMPT(c, element_store(type, value, element));
}

/* ---- From a shape ---- */

enum { ZEROS, ONES, FULL };

/* `args` are the fill value if the variant is FULL, the type and the order. `like` may be NULL. */
static pk_value create(op_call *c, pk_value sizes, const pk_value *args, const array *like)
{
    pk_value value = c->variant == FULL ? *args++ : pk_bool(true), made = pk_nil();
    extents shape;
    if (like && sizes.tag == PK_NIL)
        extents_of(like, &shape);
    else
        call_shape(c, sizes, &shape);
    if (!value_is_scalar(value))
        value = CALL(c, broadcast_to, value, call_integers(c, shape.sizes, shape.rank));
    pk_type type = like ? like->type : PK_TYPE_FLOAT64;
    if (call_ok(c) && !like && c->variant == FULL)
        type = type_of_input(value);
    type = call_type(c, args[0], type);
    pk_order order = shape_order(c, args[1], like, like ? like->order : PK_ORDER_C);
    check_integer(c, value, type);
    if (c->variant != ZEROS)
        return copy_as(c, value, type, &shape, order);
    return MAKE(c, made,
                array_new_result(c->ops->arrays, type, shape.sizes, shape.rank, order, &made));
}

static pk_value from_shape(op_call *c, const pk_value *args)
{
    return create(c, args[0], args + 1, NULL);
}

static pk_value from_model(op_call *c, const pk_value *args)
{
    return create(c, args[c->variant == FULL ? 4 : 3], args + 1, value_array(args[0]));
}

/* ---- From data ---- */

/* Converts by the rule of core/element.h. That needs no kernel, and keeps every digit of integers
 * that have no common type. */
static pk_status convert_exactly(op_call *c, pk_value source, pk_type type, pk_value *out)
{
    const array *model = call_array(c, call_new_array(c, type, NULL, 0));
    layout from, to;
    bool is_owned = false;
    TRY(c->status);
    TRY(layout_of_value(source, model, INT64_MAX, &from, &is_owned));
    layout_of_array(call_array(c, *out = call_new_array(c, type, from.shape, from.rank)), &to);
    pk_status status = call_ok(c) ? layout_copy(&to, &from) : c->status;
    if (is_owned)
        layout_free(&from);
    return status;
}

/* Copies what is no array of this context. The result may still need a cast, or another order. */
static const array *copy_in(op_call *c, pk_value source, pk_value dtype)
{
    bool is_array = source.tag == PK_ARRAY;
    if (!is_array &&
        (value_has_memory(source) || (dtype.tag == PK_NIL && !value_is_scalar(source))))
        return call_array(c, source);
    pk_type type = is_array ? type_of_input(source) : call_type(c, dtype, type_of_input(source));
    pk_value made = pk_nil();
    pk_status status = convert_exactly(c, source, type, &made);
    if (status != PK_ERR_VALUE && status != PK_ERR_TYPE) {
        c->status = status;
        return call_array(c, made);
    }
    /* NumPy truncates floats, but refuses an integer that does not fit, and a complex number. */
    const array *a = call_array(c, source);
    if ((element_is_integer(type) && element_is_integer(a->type)) ||
        (element_is_complex(a->type) && !element_is_complex(type) && type != PK_TYPE_BOOL))
        (void)ATTEMPT(c, convert_exactly(c, source, type, &made));
    return a;
}

static pk_value asarray(op_call *c, const pk_value *args)
{
    enum { SOURCE, DTYPE, ORDER, DEVICE, COPY };
    const array *a = value_array(args[SOURCE]);
    bool is_ours = a && array_belongs_to(a, c->ops->arrays);
    bool copies = call_flag(c, args[COPY], "copy");
    bool may_copy = copies || args[COPY].tag == PK_NIL;
    if (!is_ours && !may_copy)
        return call_fail(c, PK_ERR_VALUE, "this data must be copied, but 'copy' is false");
    if (!is_ours)
        a = copy_in(c, args[SOURCE], args[DTYPE]);
    pk_type type = call_type(c, args[DTYPE], a->type);
    pk_order order = shape_order(c, args[ORDER], a, a->order);
    const char *letter = pk_string_text(args[ORDER], NULL);
    bool is_in_order = !letter || !strpbrk(letter, "CcFf") ||
                       (a->is_in_order && (a->order == order || a->rank < 2));
    if (type == a->type && is_in_order && !(copies && is_ours))
        return array_value(a);
    if (!may_copy)
        return call_fail(c, PK_ERR_VALUE,
                         "another type or order needs a copy, but 'copy' is false");
    return copy_as(c, array_value(a), type, NULL, order);
}

static pk_value in_order(op_call *c, const pk_value *args)
{
    pk_value order = call_string(c, c->variant == PK_ORDER_F ? "F" : "C");
    return shape_raise(c, CALL(c, asarray, args[0], args[1], order), 1);
}

static pk_value copy(op_call *c, const pk_value *args)
{
    enum { A, OUT, ORDER };
    const array *a = value_array(args[A]);
    pk_value made = pk_nil();
    /* NumPy takes the order where `out` is. */
    bool is_order_second = args[OUT].tag == PK_STRING && args[ORDER].tag == PK_NIL;
    if (is_order_second)
        c->out = pk_nil();
    if (is_order_second || args[OUT].tag == PK_NIL)
        return copy_as(c, args[A], a->type, NULL,
                       shape_order(c, args[is_order_second ? OUT : ORDER], a, PK_ORDER_C));
    if (args[ORDER].tag != PK_NIL)
        return call_fail(c, PK_ERR_TYPE, "'out' has an order of its own, so leave out 'order'");
    return MAKE(c, made,
                evaluate_cast(c->ops, args[A], a->type, args[OUT], RESULT_AS_INPUTS, &made));
}

/* ---- Into an array ---- */

static pk_value copyto(op_call *c, const pk_value *args)
{
    enum { TARGET, SOURCE, CASTING, WHERE };
    const array *target = value_array(args[TARGET]);
    if (!target)
        return call_fail(c, PK_ERR_TYPE, "'dst' must be an array (got %s)",
                         value_kind(args[TARGET]));
    pk_value source = args[SOURCE];
    if (!value_is_scalar(source))
        source = array_value(call_array(c, source));
    bool is_unsafe = call_choice(c, args[CASTING], "casting", "same_kind|unsafe");
    if (!check_integer(c, source, target->type) && !is_unsafe)
        (void)ATTEMPT(c, type_check_store(type_of_input(source), target->type));
    if (args[WHERE].tag != PK_BOOL || !args[WHERE].as.i)
        source = CALL(c, where, args[WHERE], call_cast(c, source, target->type), args[TARGET]);
    call_store(c, args[TARGET], source);
    return pk_nil();
}

static pk_status fill_array(ops *o, const pk_value *slots, pk_value *out)
{
    const array *target = value_array(slots[0]);
    if (!target)
        return error_set(PK_ERR_TYPE, "only an array can be filled (got %s)", value_kind(slots[0]));
    pk_value value = slots[1];
    /* An array of the same type needs no check, and so no wait. */
    if (!value_is_rank_0(value) || value_array(value)->type != target->type) {
        char element[ELEMENT_MAX_SIZE];
        TRY(element_store(target->type, value, element));
        value = element_load(target->type, element);
    } else {
        pk_retain(value);
    }
    pk_status status = evaluate_cast(o, value, target->type, slots[0], RESULT_AS_INPUTS, out);
    pk_release(value);
    return status;
}

static pk_value fill(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    return MAKE(c, made, fill_array(c->ops, args, &made));
}

#define OF_SHAPE "dtype=nil, order='C', *, device=nil"
#define OF_MODEL "dtype=nil, order='K', *, shape=nil, device=nil"

const function_row creation_functions[] = {
    {"zeros|empty", "shape, " OF_SHAPE, "makes an array of zeros", from_shape, ZEROS},
    {"ones", "shape, " OF_SHAPE, "makes an array of ones", from_shape, ONES},
    {"full", "shape, fill_value, " OF_SHAPE, "makes an array of one value", from_shape, FULL},
    {"zeros_like|empty_like", "@x|a|prototype, " OF_MODEL,
     "makes zeros with an array's shape and type", from_model, ZEROS},
    {"ones_like", "@x|a, " OF_MODEL, "makes ones with an array's shape and type", from_model, ONES},
    {"full_like", "@x|a, fill_value, " OF_MODEL, "repeats a value in an array's shape and type",
     from_model, FULL},
    {"asarray|asanyarray", "obj|a, dtype=nil, order=nil, *, device=nil, copy=nil",
     "gives data as an array, and copies only if it must", asarray},
    {"ascontiguousarray", "a, dtype=nil", "gives data as an array that is stored by rows", in_order,
     PK_ORDER_C},
    {"asfortranarray", "a, dtype=nil", "gives data as an array that is stored by columns", in_order,
     PK_ORDER_F},
    {"copy|.copy", "@a, out=nil, order='C'", "copies an array, by rows or by columns", copy},
    {"copyto", "dst, src, casting='same_kind', where=true", "stores values in an array", copyto},
    {"fill|.fill", "a, value", "stores one number in every element", fill},
    {NULL},
};
