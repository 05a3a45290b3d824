/* normalization.c: softmax and the norms.
 *
 * Each is two operations: a reduction that finds the statistics of each row in one pass, and an
 * element-wise one that applies them. Fusion joins those to each other and to their neighbours. */
#include "ops/functions/elementwise.h"

#include "array/view.h"
#include "ops/nn/linear.h"

#include <float.h>

/* The two expressions of a call, one after the other. */
typedef struct {
    op_call *call;
    const char *name;
    pk_value input;
    pk_type result, work;
    expression e;
    pk_value operands[5];
    size_t operand_count;
} normalizer;

static void begin(normalizer *n, op_call *c, const char *name, pk_value input)
{
    pk_type type = call_array(c, input)->type;
    if (element_is_complex(type))
        call_fail(c, PK_ERR_TYPE, "the input must be real, not %s", pk_type_name(type));
    n->call = c;
    n->name = name;
    n->input = input;
    n->result = element_is_float(type) ? type : element_promote(type, PK_TYPE_FLOAT16);
    n->work = n->result == PK_TYPE_FLOAT64 ? PK_TYPE_FLOAT64 : PK_TYPE_FLOAT32;
    n->e.count = n->operand_count = 0;
}

static uint8_t add_operand(normalizer *n, pk_value operand)
{
    n->operands[n->operand_count] = operand;
    return expression_input(&n->e, n->operand_count++);
}

static uint8_t add_converted(normalizer *n, pk_value operand)
{
    return TERM(&n->e, cast, n->work, add_operand(n, operand));
}

/* Evaluates the expression so far, and starts an empty one. */
static pk_value submit(normalizer *n, const char *name, pk_value axis)
{
    evaluation job = {
        name, &n->e, n->operands, n->operand_count, .axis = axis, .keeps_dimensions = true};
    pk_value made = pk_nil(), result = MAKE(n->call, made, evaluate(n->call->ops, &job, &made));
    n->e.count = n->operand_count = 0;
    return result;
}

static pk_value finish(normalizer *n, uint8_t value)
{
    TERM(&n->e, cast, n->result, value);
    return submit(n, n->name, pk_nil());
}

/* ---- Softmax ---- */

enum { TAKES_LOG = 1 };

static pk_value softmax(op_call *c, const pk_value *args)
{
    enum { INPUT, DIM, DTYPE };
    const array *a = value_array(args[INPUT]);
    pk_type type = call_type(c, args[DTYPE], a->type);
    if (args[DTYPE].tag != PK_NIL && !element_is_float(type))
        return call_fail(c, PK_ERR_TYPE, "'dtype' must be a floating type, not %s",
                         pk_type_name(type));
    size_t axis =
        call_axis(c, args[DIM].tag == PK_NIL ? pk_int(-1) : args[DIM], a->rank + !a->rank);
    normalizer n;
    expression *e = &n.e;
    begin(&n, c, c->variant == TAKES_LOG ? "log_softmax" : "softmax",
          element_is_complex(a->type) ? args[INPUT] : call_cast(c, args[INPUT], type));

    TERM(e, exponentials, element_complex_type(n.work), add_converted(&n, n.input));
    pk_value statistics = submit(&n, "exponentials", a->rank ? pk_int((int64_t)axis) : pk_nil());

    uint8_t x = add_converted(&n, n.input), pair = add_operand(&n, statistics);
    uint8_t shifted = TERM(e, subtract, NO_TYPE, x, TERM(e, real, NO_TYPE, pair));
    uint8_t sum = TERM(e, imag, NO_TYPE, pair);
    if (c->variant == TAKES_LOG)
        return finish(&n, TERM(e, subtract, NO_TYPE, shifted, TERM(e, log, NO_TYPE, sum)));
    uint8_t scale = TERM(e, reciprocal, NO_TYPE, sum);
    return finish(&n, TERM(e, multiply, NO_TYPE, TERM(e, exp, NO_TYPE, shifted), scale));
}

/* ---- Norms ---- */

static bool ends_with(const array *a, const extents *shape)
{
    return a->rank >= shape->rank && memcmp(a->shape + a->rank - shape->rank, shape->sizes,
                                            shape->rank * sizeof *shape->sizes) == 0;
}

static void read_normalized_shape(op_call *c, pk_value given, const array *input, extents *out)
{
    call_shape(c, given, out);
    if (!out->rank)
        call_fail(c, PK_ERR_VALUE, "'normalized_shape' must have at least one size");
    else if (!ends_with(input, out))
        (void)ATTEMPT(c, view_refuse_shapes("'normalized_shape' is %s, but the input's shape %s "
                                            "does not end with that",
                                            out->sizes, out->rank, input->shape, input->rank));
}

/* `refusal` is a format for view_refuse_shapes(). */
static void check_parameter(op_call *c, pk_value given, const extents *shape, const char *refusal)
{
    const array *a = value_array(given);
    if (a && element_is_complex(a->type))
        call_fail(c, PK_ERR_TYPE, "weights and biases must be real, not %s", pk_type_name(a->type));
    else if (a && (a->rank != shape->rank || !ends_with(a, shape)))
        (void)ATTEMPT(c, view_refuse_shapes(refusal, a->shape, a->rank, shape->sizes, shape->rank));
}

#define SHAPE_REFUSAL(name) "'" name "' has shape %s, but 'normalized_shape' is %s"

static double read_eps(op_call *c, pk_value given, double otherwise)
{
    double eps = given.tag == PK_NIL ? otherwise : call_real(c, given, "eps");
    if (!(eps >= 0))
        call_fail(c, PK_ERR_VALUE, "'eps' must be 0 or more (got %g)", eps);
    return eps;
}

static pk_value last_axes(op_call *c, size_t count)
{
    int64_t axes[ARRAY_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        axes[i] = -1 - (int64_t)i;
    return count == 1 ? pk_int(-1) : call_integers(c, axes, count);
}

/* x / sqrt(variance + eps) * weight + bias, of which the last two may be nil. */
static pk_value finish_norm(normalizer *n, uint8_t x, uint8_t variance, double eps, pk_value weight,
                            pk_value bias)
{
    expression *e = &n->e;
    uint8_t padded = TERM(e, add, NO_TYPE, variance, add_converted(n, pk_float(eps)));
    x = TERM(e, multiply, NO_TYPE, x, TERM(e, reciprocal, NO_TYPE, TERM(e, sqrt, NO_TYPE, padded)));
    if (weight.tag != PK_NIL)
        x = TERM(e, multiply, NO_TYPE, x, add_converted(n, weight));
    if (bias.tag != PK_NIL)
        x = TERM(e, add, NO_TYPE, x, add_converted(n, bias));
    return finish(n, x);
}

static pk_value layer_norm(op_call *c, const pk_value *args)
{
    enum { INPUT, SHAPE, WEIGHT, BIAS, EPS };
    normalizer n;
    expression *e = &n.e;
    extents shape;
    begin(&n, c, "layer_norm", args[INPUT]);
    read_normalized_shape(c, args[SHAPE], value_array(args[INPUT]), &shape);
    check_parameter(c, args[WEIGHT], &shape, SHAPE_REFUSAL("weight"));
    check_parameter(c, args[BIAS], &shape, SHAPE_REFUSAL("bias"));
    double eps = read_eps(c, args[EPS], 1e-5);

    TERM(e, moments, PK_TYPE_COMPLEX128, add_converted(&n, n.input));
    pk_value statistics = submit(&n, "moments", last_axes(c, shape.rank));

    /* A float cannot hold a large mean closely enough, so it is subtracted in two parts. */
    uint8_t x = add_converted(&n, n.input), pair = add_operand(&n, statistics);
    uint8_t mean = TERM(e, real, NO_TYPE, pair), high = TERM(e, cast, n.work, mean);
    uint8_t low = TERM(e, subtract, n.work, mean, high);
    x = TERM(e, subtract, NO_TYPE, TERM(e, subtract, NO_TYPE, x, high), low);
    return finish_norm(&n, x, TERM(e, imag, n.work, pair), eps, args[WEIGHT], args[BIAS]);
}

static pk_value rms_norm(op_call *c, const pk_value *args)
{
    enum { INPUT, SHAPE, WEIGHT, EPS };
    normalizer n;
    expression *e = &n.e;
    extents shape;
    begin(&n, c, "rms_norm", args[INPUT]);
    read_normalized_shape(c, args[SHAPE], value_array(args[INPUT]), &shape);
    check_parameter(c, args[WEIGHT], &shape, SHAPE_REFUSAL("weight"));
    double eps = read_eps(c, args[EPS], n.work == PK_TYPE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);

    pk_value few = call_ok(c) && shape.rank == 1
                       ? linear_norm(c, value_array(args[INPUT]), args[WEIGHT], eps)
                       : pk_nil();
    if (few.tag != PK_NIL)
        return few;

    TERM(e, mean, NO_TYPE, TERM(e, square, NO_TYPE, add_converted(&n, n.input)));
    pk_value mean_square = submit(&n, "mean_square", last_axes(c, shape.rank));

    uint8_t x = add_converted(&n, n.input);
    return finish_norm(&n, x, add_operand(&n, mean_square), eps, args[WEIGHT], pk_nil());
}

#define SOFTMAX "@input, dim|axis=-1, dtype=nil"

const function_row normalization_functions[] = {
    {"nn.softmax", SOFTMAX, "gives exp(x) / sum(exp(x)) along an axis", softmax},
    {"nn.log_softmax", SOFTMAX, "gives the logarithm of softmax, accurately for a small result",
     softmax, TAKES_LOG},
    {"nn.layer_norm", "@input, normalized_shape, @weight=nil, @bias=nil, eps=1e-5",
     "scales the last axes to mean 0 and variance 1, then applies a weight and a bias", layer_norm},
    {"nn.rms_norm", "@input, normalized_shape, @weight=nil, eps=nil",
     "divides the last axes by their root mean square, then applies a weight", rms_norm},
    {NULL},
};
