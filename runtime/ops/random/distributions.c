/* distributions.c: random numbers, as expressions over a seed and each element's index. */
#include "core/element.h"
#include "ops/functions/elementwise.h"
#include "ops/random/generator.h"

#include <float.h>
#include <math.h>

/* The inputs of every expression here. Each seed is an int64, so all seeds share one kernel. */
enum { FIRST, SECOND, SEED, CONSTANT, INPUT_COUNT };

typedef struct {
    pk_value inputs[INPUT_COUNT];
    pk_value size, dtype, seed;
    expression e;
} draw;

/* ---- Parameters ---- */

/* A host's number, or an array. */
static pk_value number_or_array(op_call *c, pk_value given)
{
    if (given.tag == PK_HOST)
        (void)ATTEMPT(c, element_unwrap(&given));
    bool is_number = value_is_number(given) || given.tag == PK_BOOL;
    given = is_number ? given : array_value(call_array(c, given));
    return call_ok(c) ? given : pk_int(0);
}

/* A host's float with no type of its own, or an array of float64. */
static pk_value real_parameter(op_call *c, pk_value given, double otherwise)
{
    if (given.tag == PK_NIL)
        return pk_float(otherwise);
    given = number_or_array(c, given);
    if (given.tag == PK_ARRAY && element_is_complex(value_array(given)->type))
        return call_fail(c, PK_ERR_TYPE, "the parameters must be real numbers");
    return given.tag == PK_ARRAY ? call_cast(c, given, PK_TYPE_FLOAT64)
                                 : pk_float(value_to_double(given));
}

/* The "min" or "max" of an array, as a host's number. A number gives itself. */
static pk_value extreme(op_call *c, const char *name, pk_value value)
{
    if (value.tag == PK_ARRAY)
        value = call_named(c, name, VALUES(value));
    return ATTEMPT(c, element_unwrap(&value)) ? value : pk_int(0);
}

static bool is_empty(pk_value value)
{
    return value.tag == PK_ARRAY && !value_array(value)->element_count;
}

static bool is_below(op_call *c, pk_value value, double limit)
{
    return !is_empty(value) && value_to_double(extreme(c, "min", value)) < limit;
}

/* Fails unless a number, or every element of an array, is from `low` to `high`. NaN passes only if
 * `high` is infinite. It waits for an array. */
static void check_range(op_call *c, pk_value value, const char *name, double low, double high)
{
    if (low > -INFINITY && is_below(c, value, low))
        call_fail(c, PK_ERR_VALUE, low > 0 ? "'%s' must be above 0" : "'%s' is below 0", name);
    if (high < INFINITY && !is_empty(value) && !(value_to_double(extreme(c, "max", value)) <= high))
        call_fail(c, PK_ERR_VALUE, "'%s' must be a number up to %g", name, high);
}

static pk_type float_type(op_call *c, pk_value dtype)
{
    pk_type type = call_type(c, dtype, PK_TYPE_FLOAT64);
    if (!element_is_float(type) || pk_type_size(type) < 2)
        call_fail(c, PK_ERR_TYPE, "these numbers are floats of 16 to 64 bits, not %s",
                  pk_type_name(type));
    return type;
}

/* ---- Running ---- */

static bool is_one_number(const draw *d)
{
    return d->size.tag == PK_NIL && d->inputs[FIRST].tag != PK_ARRAY &&
           d->inputs[SECOND].tag != PK_ARRAY;
}

/* Adds a term whose operands are the seed, the index, and maybe `third`. */
static uint8_t add_source(expression *e, operation op, pk_type type, uint8_t third)
{
    uint8_t operands[] = {expression_input(e, SEED), 0, third};
    operands[1] = expression_add(e, OP_index, NULL, PK_TYPE_INT64);
    return expression_add(e, op, operands, type);
}

static pk_value run(op_call *c, operation op, draw *d)
{
    extents shape = {.rank = 0};
    if (d->size.tag != PK_NIL)
        call_shape(c, d->size, &shape);
    for (size_t i = FIRST; i <= SECOND && d->size.tag != PK_NIL; i++) {
        if (d->inputs[i].tag == PK_ARRAY)
            d->inputs[i] =
                CALL(c, broadcast_to, d->inputs[i], call_integers(c, shape.sizes, shape.rank));
    }
    d->inputs[SEED] = pk_int((int64_t)generator_seed(c, d->seed));
    size_t count = d->inputs[CONSTANT].tag == PK_NIL ? CONSTANT : INPUT_COUNT;
    evaluation job = {operations[op].name,        &d->e,          d->inputs, count,
                      .order = RESULT_IN_C_ORDER, .shape = &shape};
    pk_value made = pk_nil(), result = MAKE(c, made, evaluate(c->ops, &job, &made));
    return is_one_number(d) ? MAKE(c, made, pk_array_get(result, NULL, 0, &made)) : result;
}

/* ---- Uniform and normal numbers ---- */

/* Programs draw single numbers in long loops, which should not wait for the device. */
static double standard_on_host(operation op, uint64_t seed)
{
    uint64_t words[2];
    generator_philox(seed, 0, 0, words);
    double u = (double)(words[0] >> 11) * 0x1p-53, v = (double)(words[1] >> 11) * 0x1p-53;
    return op == OP_uniform ? u : sqrt(-2 * log(1 - u)) * cos(2 * M_PI * v);
}

/* With no size, reversed bounds are more likely a shape and a seed. */
static pk_value width_of_range(op_call *c, pk_value low, pk_value high, pk_type type, pk_value size)
{
    bool has_array = low.tag != PK_FLOAT || high.tag != PK_FLOAT;
    pk_value width = has_array ? CALL(c, subtract, high, low) : pk_float(high.as.f - low.as.f);
    if (size.tag == PK_NIL && is_below(c, width, 0))
        return call_fail(c, PK_ERR_VALUE, "'high' is below 'low'");
    char element[ELEMENT_MAX_SIZE];
    if (!has_array && ATTEMPT(c, element_store(type, width, element)) &&
        !isfinite(element_load(type, element).as.f))
        return call_fail(c, PK_ERR_VALUE, "high - low is not finite as a %s", pk_type_name(type));
    return width;
}

static pk_value draw_scaled(op_call *c, operation op, draw *d)
{
    pk_type type = float_type(c, d->dtype);
    pk_value offset = d->inputs[FIRST] = real_parameter(c, d->inputs[FIRST], 0);
    pk_value scale = real_parameter(c, d->inputs[SECOND], 1);
    if (op == OP_uniform)
        scale = width_of_range(c, offset, scale, type, d->size);
    d->inputs[SECOND] = scale;
    if (is_one_number(d) && type == PK_TYPE_FLOAT64)
        return pk_float(offset.as.f +
                        scale.as.f * standard_on_host(op, generator_seed(c, d->seed)));
    expression *e = &d->e;
    uint8_t standard = add_source(e, op, type, 0);
    uint8_t scaled = TERM(e, multiply, NO_TYPE, standard, expression_input(e, SECOND));
    TERM(e, cast, type, TERM(e, add, NO_TYPE, scaled, expression_input(e, FIRST)));
    return run(c, op, d);
}

enum { ONLY_SHAPE = -1 };

static bool is_float_array(pk_value value)
{
    return value.tag == PK_ARRAY && element_is_inexact(value_array(value)->type);
}

/* One positional argument is polykern's shape, unless something else speaks for NumPy's order. */
static pk_value uniform_or_normal(op_call *c, const pk_value *args)
{
    enum { ARGS, LOC, SCALE, SIZE, DTYPE, GIVEN_SEED, MEAN, STD };
    operation op = c->variant == OP_normal ? OP_normal : OP_uniform;
    size_t count;
    const pk_value *positional = call_items(c, args[ARGS], &count);
    pk_value slots[] = {args[LOC], args[SCALE], args[SIZE]};
    bool has_shape = count == 1 && args[SIZE].tag == PK_NIL && !c->generator &&
                     !is_float_array(positional[0]) &&
                     (op == OP_uniform || (args[LOC].tag == PK_NIL && args[SCALE].tag == PK_NIL));
    if (count && c->variant == ONLY_SHAPE && !has_shape)
        return call_fail(c, PK_ERR_TYPE, "only the shape goes by position, as in random([2, 3])");
    for (size_t i = 0; op == OP_normal && i < 2; i++) {
        if (args[MEAN + i].tag != PK_NIL && slots[i].tag != PK_NIL)
            return call_fail(c, PK_ERR_TYPE,
                             "'mean' and 'std' are other names of 'loc' and 'scale'");
        slots[i] = slots[i].tag == PK_NIL ? args[MEAN + i] : slots[i];
    }
    for (size_t i = 0, at = has_shape ? 2 : 0; i < count; i++, at++) {
        if (at >= COUNT_OF(slots) || slots[at].tag != PK_NIL)
            return call_fail(c, PK_ERR_TYPE, "argument %zu is one too many, or is given twice",
                             i + 1);
        slots[at] = positional[i];
    }
    pk_value first = real_parameter(c, slots[0], 0), second = real_parameter(c, slots[1], 1);
    if (op == OP_normal)
        check_range(c, second, args[STD].tag == PK_NIL ? "scale" : "std", 0, INFINITY);
    return draw_scaled(c, op, &(draw){{first, second}, slots[2], args[DTYPE], args[GIVEN_SEED]});
}

static pk_value standard(op_call *c, const pk_value *args)
{
    enum { SIZE, DTYPE, OUT, GIVEN_SEED };
    bool follows_out = args[SIZE].tag == PK_NIL && args[OUT].tag == PK_ARRAY;
    pk_value size = follows_out ? CALL(c, shape, args[OUT]) : args[SIZE];
    return draw_scaled(c, c->variant, &(draw){.size = size, args[DTYPE], args[GIVEN_SEED]});
}

static pk_value standard_of_sizes(op_call *c, const pk_value *args)
{
    size_t count;
    call_items(c, args[0], &count);
    return draw_scaled(c, c->variant,
                       &(draw){.size = count ? args[0] : pk_nil(), args[1], args[2]});
}

/* ---- Integers ---- */

/* integer() of random.cuh. */
static uint64_t integer_on_host(uint64_t seed, uint64_t greatest)
{
    for (uint32_t attempt = 0;; attempt++) {
        uint64_t words[2], count = greatest + 1;
        generator_philox(seed, 0, attempt, words);
        unsigned __int128 product = (unsigned __int128)words[0] * count;
        if (!count || (uint64_t)product >= -count % count)
            return count ? (uint64_t)(product >> 64) : words[0];
    }
}

static pk_value from_wide(__int128 number)
{
    return number > INT64_MAX ? pk_uint((uint64_t)number) : pk_int((int64_t)number);
}

/* The "min" or "max" of a bound, less `excess`. The type must hold it. */
static __int128 integer_limit(op_call *c, const char *name, pk_value bound, int excess,
                              pk_type type)
{
    pk_value limit = extreme(c, name, bound);
    if (limit.tag == PK_FLOAT)
        limit = pk_int(call_integer(c, limit, "a bound", INT64_MIN, INT64_MAX));
    limit = from_wide(value_to_wide(limit) - excess);
    if (type == PK_TYPE_BOOL)
        call_integer(c, limit, "a bound of booleans", 0, 1);
    else
        (void)ATTEMPT(c, element_store(type, limit, &(uint64_t){0}));
    return value_to_wide(limit);
}

/* The arithmetic wraps, so a bound is taken as its lowest 64 bits. */
static pk_value bits_of(op_call *c, pk_value bound, __int128 number)
{
    return bound.tag == PK_ARRAY ? call_cast(c, bound, PK_TYPE_INT64) : pk_int((int64_t)number);
}

static pk_value integers(op_call *c, const pk_value *args)
{
    enum { LOW, HIGH, SIZE, DTYPE, ENDPOINT, GIVEN_SEED };
    bool has_low = args[HIGH].tag != PK_NIL;
    pk_value low = has_low ? number_or_array(c, args[LOW]) : pk_int(0);
    pk_value high = number_or_array(c, args[has_low ? HIGH : LOW]);
    pk_type type = call_type(c, args[DTYPE], PK_TYPE_INT64);
    int excess = !call_flag(c, args[ENDPOINT], "endpoint");
    if (!element_is_integer_or_bool(type))
        return call_fail(c, PK_ERR_TYPE, "these numbers are integers, not %s", pk_type_name(type));
    extents shape = {.rank = 0};
    if (args[SIZE].tag != PK_NIL)
        call_shape(c, args[SIZE], &shape);
    for (size_t d = 0; d < shape.rank; d++) {
        if (!shape.sizes[d]) { /* The range may be empty too, as in integers(n, size=n). */
            generator_seed(c, args[GIVEN_SEED]);
            return call_new_array(c, type, shape.sizes, shape.rank);
        }
    }
    __int128 least = integer_limit(c, "min", low, 0, type);
    __int128 greatest = integer_limit(c, "max", high, excess, type);
    bool has_none = greatest < least;
    if (low.tag == PK_ARRAY || high.tag == PK_ARRAY)
        has_none = call_flag(
            c, CALL(c, any, call_named(c, excess ? "less_equal" : "less", VALUES(high, low))),
            "any");
    if (has_none)
        return call_fail(c, PK_ERR_VALUE, "there is no integer from 'low' to 'high'");
    draw d = {
        {bits_of(c, low, least), bits_of(c, high, greatest + excess), [CONSTANT] = pk_int(excess)},
        args[SIZE],
        .seed = args[GIVEN_SEED]};
    if (is_one_number(&d) && type != PK_TYPE_BOOL)
        return from_wide(least +
                         integer_on_host(generator_seed(c, d.seed), (uint64_t)(greatest - least)));
    expression *e = &d.e;
    uint8_t start = TERM(e, cast, PK_TYPE_UINT64, expression_input(e, FIRST));
    uint8_t span = TERM(e, cast, PK_TYPE_UINT64, expression_input(e, SECOND));
    span = TERM(e, subtract, NO_TYPE, span, start);
    span = TERM(e, subtract, NO_TYPE, span, expression_input(e, CONSTANT));
    TERM(e, cast, type,
         TERM(e, add, NO_TYPE, start, add_source(e, OP_integer, PK_TYPE_UINT64, span)));
    return run(c, OP_integer, &d);
}

/* ---- Distributions that take several random words for each element ---- */

typedef struct {
    const char *name;
    double low, high;
} parameter_range;

// clang-format off
#define ANY(name) {name, -INFINITY, INFINITY}
#define SCALE(name) {name, 0, INFINITY}
#define POSITIVE(name) {name, DBL_MIN, DBL_MAX}
#define DISTRIBUTION(name) [OP_##name - OP_exponential]

static const struct {
    parameter_range parameters[2];
    bool is_whole;
} distributions[] = {
    DISTRIBUTION(exponential) = {{SCALE("scale")}},
    DISTRIBUTION(laplace) = {{ANY("loc"), SCALE("scale")}},
    DISTRIBUTION(lognormal) = {{ANY("mean"), SCALE("sigma")}},
    DISTRIBUTION(gamma) = {{{"shape", 0, DBL_MAX}, SCALE("scale")}},
    DISTRIBUTION(beta) = {{POSITIVE("a"), POSITIVE("b")}},
    DISTRIBUTION(chisquare) = {{POSITIVE("df")}},
    DISTRIBUTION(standard_t) = {{POSITIVE("df")}},
    DISTRIBUTION(geometric) = {{{"p", DBL_MIN, 1}}, true},
    DISTRIBUTION(poisson) = {{{"lam", 0, 1e12}}, true},
    DISTRIBUTION(binomial) = {{{"n", 0, 1e12}, {"p", 0, 1}}, true},
};
// clang-format on

static pk_value sample(op_call *c, const pk_value *args)
{
    operation op = c->variant;
    const parameter_range *wanted = distributions[op - OP_exponential].parameters;
    size_t count = operations[op].arity - 1;
    draw d = {{pk_float(0), pk_float(0), [CONSTANT] = pk_int(-1)},
              args[count],
              args[count + 1],
              args[count + 2]};
    expression *e = &d.e;
    /* Each element gets a key of 64 random bits, and draws from that. */
    uint8_t operands[3] = {
        add_source(e, OP_integer, PK_TYPE_UINT64, expression_input(e, CONSTANT))};
    for (size_t i = 0; i < count; i++) {
        d.inputs[i] = real_parameter(c, args[i], 1);
        check_range(c, d.inputs[i], wanted[i].name, wanted[i].low, wanted[i].high);
        operands[i + 1] = expression_input(e, i);
    }
    bool is_whole = distributions[op - OP_exponential].is_whole;
    expression_add(e, op, operands,
                   is_whole ? call_type(c, d.dtype, PK_TYPE_INT64) : float_type(c, d.dtype));
    return run(c, op, &d);
}

#define OPTIONS "dtype=nil, seed=nil"
#define RANGE "*args, low=nil, high=nil, size|shape=nil, " OPTIONS
#define STANDARD "size=nil, dtype=nil, out=nil, *, seed=nil"
#define SAMPLE(name, parameters)                                                                   \
    {                                                                                              \
        "random." #name, parameters ", size=nil, *, " OPTIONS,                                     \
            "draws from the " #name " distribution", sample, OP_##name                             \
    }

const function_row random_functions[] = {
    {"random", RANGE, "draws uniform numbers, given a shape", uniform_or_normal, ONLY_SHAPE},
    {"random.uniform", RANGE, "draws from [low, high), given (shape) or (low, high, size)",
     uniform_or_normal, OP_uniform},
    {"random.normal", "*args, loc=nil, scale=nil, size|shape=nil, " OPTIONS ", mean=nil, std=nil",
     "draws normal numbers, given (shape) or (loc, scale, size)", uniform_or_normal, OP_normal},
    {"random.random|random.random_sample", STANDARD, "draws from [0, 1)", standard, OP_uniform},
    {"random.standard_normal", STANDARD, "draws standard normal numbers", standard, OP_normal},
    {"random.rand", "*sizes, " OPTIONS, "draws from [0, 1)", standard_of_sizes, OP_uniform},
    {"random.randn", "*sizes, " OPTIONS, "draws standard normal numbers", standard_of_sizes,
     OP_normal},
    {"random.integers|random.randint",
     "low, high=nil, size=nil, dtype=nil, endpoint=false, *, seed=nil",
     "draws integers from [low, high), or from [0, low)", integers},
    SAMPLE(exponential, "scale=1"),
    SAMPLE(laplace, "loc=0, scale=1"),
    SAMPLE(lognormal, "mean=0, sigma=1"),
    SAMPLE(gamma, "shape, scale=1"),
    SAMPLE(beta, "a, b"),
    SAMPLE(chisquare, "df"),
    SAMPLE(standard_t, "df"),
    SAMPLE(geometric, "p"),
    SAMPLE(poisson, "lam=1"),
    SAMPLE(binomial, "n, p"),
    {NULL},
};
