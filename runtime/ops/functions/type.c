/* type.c: the functions on element types. */
#include "array/layout.h"
#include "array/view.h"
#include "core/element.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"
#include "ops/functions/call.h"

#include <math.h>

/* A type itself, or the type of an operand. */
static pk_type type_of(op_call *c, pk_value value)
{
    unsigned type = NO_TYPE;
    if (value.tag == PK_STRING)
        return call_type(c, value, PK_TYPE_BOOL);
    if (value.tag == PK_ARRAY || value_is_scalar(value))
        return type_of_input(value);
    if (call_ok(c) && arguments_type(value, &type) == PK_OK && type != NO_TYPE)
        return type;
    layout dense;
    if (value_has_memory(value))
        return ATTEMPT(c, layout_of_dense(value, &dense)) ? dense.type : PK_TYPE_BOOL;
    return call_array(c, value)->type;
}

/* ---- Converting ---- */

static bool may_cast(op_call *c, pk_type from, pk_type to, pk_value casting, const char *rules)
{
    call_choice(c, casting, "casting", rules);
    const char *rule = casting.tag == PK_STRING ? pk_string_text(casting, NULL) : rules;
    if (string_after(rule, "safe"))
        return element_promote(from, to) == to;
    if (string_after(rule, "same_kind"))
        return pk_type_kind(from) <= pk_type_kind(to);
    return from == to || string_after(rule, "unsafe");
}

static pk_value astype(op_call *c, const pk_value *args)
{
    enum { X, DTYPE, OUT, COPY, DEVICE, ORDER, CASTING };
    pk_value made = pk_nil();
    pk_type type = call_type(c, args[DTYPE], PK_TYPE_FLOAT64);
    int order = call_choice(c, args[ORDER], "order", "K|C|F");
    if (args[CASTING].tag != PK_NIL &&
        !may_cast(c, type_of(c, args[X]), type, args[CASTING], "unsafe|same_kind|safe|equiv|no"))
        return call_fail(c, PK_ERR_TYPE, "'casting' does not allow %s", pk_type_name(type));
    if (!call_flag(c, args[COPY], "copy") && args[OUT].tag == PK_NIL)
        return CALL(c, asarray, args[X], args[DTYPE], args[ORDER]);
    return MAKE(c, made,
                evaluate_cast(c->ops, args[X], type, args[OUT], (result_order)order, &made));
}

static pk_value view(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    pk_value made = pk_nil();
    pk_type type = call_type(c, args[1], a->type);
    return MAKE(c, made, view_as_type(a, type, &made));
}

/* ---- Questions ---- */

static pk_value result_type(op_call *c, const pk_value *args)
{
    size_t count;
    const pk_value *items = call_items(c, args[0], &count);
    if (!count)
        return call_fail(c, PK_ERR_VALUE, "it needs at least one array, type or number");
    pk_type strong = PK_TYPE_BOOL, weak = PK_TYPE_BOOL;
    /* Floats come first: int8 and uint8 each fit in float16, but their common type does not. */
    for (size_t pass = 0; pass < 2; pass++) {
        for (const pk_value *item = items; item < items + count; item++) {
            pk_type type = type_of(c, *item);
            bool is_weak = value_is_scalar(*item) && !element_type_of(*item, &type);
            pk_type *side = is_weak ? &weak : &strong;
            if (element_is_inexact(type) != pass)
                *side = element_promote(
                    *side, is_weak && item->tag == PK_UINT && count > 1 ? PK_TYPE_INT64 : type);
        }
    }
    return call_type_name(c, type_with_weak(strong, weak));
}

static pk_value promote_types(op_call *c, const pk_value *args)
{
    pk_type first = call_type(c, args[0], PK_TYPE_BOOL);
    return call_type_name(c, element_promote(first, call_type(c, args[1], PK_TYPE_BOOL)));
}

static pk_value can_cast(op_call *c, const pk_value *args)
{
    pk_type from = type_of(c, args[0]), to = call_type(c, args[1], PK_TYPE_BOOL);
    return pk_bool(may_cast(c, from, to, args[2], "safe|same_kind|unsafe|equiv|no"));
}

static bool is_of_kind(op_call *c, pk_type type, pk_value kind)
{
    static const struct {
        const char *name;
        pk_kind first, last;
    } kinds[] = {
        {"signed integer", PK_KIND_SIGNED, PK_KIND_SIGNED},
        {"unsigned integer", PK_KIND_UNSIGNED, PK_KIND_UNSIGNED},
        {"integral", PK_KIND_UNSIGNED, PK_KIND_SIGNED},
        {"real floating", PK_KIND_FLOAT, PK_KIND_FLOAT},
        {"complex floating", PK_KIND_COMPLEX, PK_KIND_COMPLEX},
        {"numeric", PK_KIND_UNSIGNED, PK_KIND_COMPLEX},
    };
    const char *name = pk_string_text(kind, NULL);
    for (size_t i = 0; name && i < COUNT_OF(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return pk_type_kind(type) >= kinds[i].first && pk_type_kind(type) <= kinds[i].last;
    }
    return call_type(c, kind, PK_TYPE_BOOL) == type;
}

static pk_value isdtype(op_call *c, const pk_value *args)
{
    pk_type type = call_type(c, args[0], PK_TYPE_BOOL);
    size_t count = 1;
    bool is_one = args[1].tag == PK_STRING || arguments_type(args[1], &(unsigned){0}) == PK_OK,
         found = false;
    const pk_value *kinds = is_one ? &args[1] : call_items(c, args[1], &count);
    for (size_t i = 0; i < count; i++)
        found |= is_of_kind(c, type, kinds[i]);
    return pk_bool(found);
}

static pk_value has_complex_type(op_call *c, const pk_value *args)
{
    return pk_bool(element_is_complex(type_of(c, args[0])) == c->variant);
}

/* ---- Limits ---- */

static pk_value finish_limits(op_call *c, record_builder *r, pk_type type)
{
    pk_value made = pk_nil();
    record_add(r, "bits", pk_int(8 * (int64_t)pk_type_size(type)));
    record_add(r, "dtype", pk_retain(call_type_name(c, type)));
    pk_status status = record_finish(r, &made);
    (void)ATTEMPT(c, status);
    return call_keep(c, made);
}

static pk_value finfo(op_call *c, const pk_value *args)
{
    pk_type type = element_real_type(type_of(c, args[0]));
    if (!element_is_float(type))
        return call_fail(c, PK_ERR_VALUE, "%s is not a floating type", pk_type_name(type));
    const element_type_info *row = &element_types[type];
    double eps = ldexp(1, 1 - row->digits), tiny = ldexp(1, 2 - (1 << (row->exponent_bits - 1)));
    int precision = (int)-log10(eps);
    record_builder r = {0};
    record_add(&r, "eps", pk_float(eps));
    record_add(&r, "epsneg", pk_float(eps / 2));
    record_add(&r, "max", pk_float(element_largest(type)));
    record_add(&r, "min", pk_float(-element_largest(type)));
    record_add(&r, "smallest_normal", pk_float(tiny));
    record_add(&r, "tiny", pk_float(tiny));
    record_add(&r, "smallest_subnormal", pk_float(tiny * eps));
    record_add(&r, "nmant", pk_int(row->digits - 1));
    record_add(&r, "precision", pk_int(precision));
    record_add(&r, "resolution", pk_float(pow(10, -precision)));
    return finish_limits(c, &r, type);
}

static pk_value iinfo(op_call *c, const pk_value *args)
{
    pk_type type = type_of(c, args[0]);
    if (!element_is_integer(type))
        return call_fail(c, PK_ERR_VALUE, "%s is not an integer type", pk_type_name(type));
    record_builder r = {0};
    record_add(&r, "max", pk_uint(element_types[type].max));
    record_add(&r, "min", pk_int(element_types[type].min));
    return finish_limits(c, &r, type);
}

const function_row type_functions[] = {
    {"astype|.astype", "x|a, dtype, out=nil, *, copy=true, device=nil, order='K', casting='unsafe'",
     "converts an array to another element type", astype},
    {".view", "@a, dtype=nil", "gives a view of the same bytes as another element type", view},
    {"result_type", "*arrays_and_dtypes", "gives the type that operands are promoted to",
     result_type},
    {"promote_types", "type1, type2", "gives the smallest type that holds two others",
     promote_types},
    {"can_cast", "from_, to, casting='safe'",
     "tells whether one type converts to another by a rule", can_cast},
    {"isdtype", "dtype, kind", "tells whether a type is of a kind, such as \"integral\"", isdtype},
    {"iscomplexobj", "x", "tells whether the type is complex", has_complex_type, true},
    {"isrealobj", "x", "tells whether the type is not complex", has_complex_type, false},
    {"finfo", "type|dtype", "gives the limits of a floating type", finfo},
    {"iinfo", "type|int_type", "gives the limits of an integer type", iinfo},
    {NULL},
};
