/* sampling.c: random orders and choices, and correlated normal numbers. */
#include "ops/functions/call.h"

#include <math.h>

/* The positions from 0 to count - 1, sorted by random keys. */
static pk_value random_order(op_call *c, int64_t count, pk_value seed)
{
    return CALL(c, argsort,
                CALL(c, random.integers, pk_int(0), pk_uint(UINT64_MAX), pk_int(count),
                     call_type_name(c, PK_TYPE_UINT64), pk_bool(true), NAMED(seed, seed)));
}

/* Clipping needs no check of the positions, and so no wait. */
static pk_value take(op_call *c, pk_value items, pk_value positions, pk_value axis)
{
    return CALL(c, take, items, positions, NAMED(axis, axis), NAMED(mode, call_string(c, "clip")));
}

/* A number stands for the positions below it. */
static bool is_count(pk_value population)
{
    return !(pk_traits(population) & PK_SEQUENCE);
}

/* A host's list, whose items may be anything. */
static bool is_list(pk_value population)
{
    return !is_count(population) && population.tag != PK_ARRAY && !value_has_memory(population);
}

/* Gives the number of items. Unless *population is a count, it becomes an array. */
static int64_t measure(op_call *c, pk_value *population, pk_value axis)
{
    if (is_count(*population))
        return call_integer(c, *population, "the number of items", 0, INT64_MAX);
    const array *a = call_array(c, *population);
    *population = call_ok(c) ? array_value(a) : pk_nil();
    return a->shape[call_axis(c, axis, a->rank)];
}

static pk_value permutation(op_call *c, const pk_value *args)
{
    enum { X, AXIS, SEED };
    pk_value x = args[X], order = random_order(c, measure(c, &x, args[AXIS]), args[SEED]);
    return is_count(x) ? order : take(c, x, order, args[AXIS]);
}

static pk_value shuffle(op_call *c, const pk_value *args)
{
    enum { X, AXIS, SEED };
    if (is_count(args[X]))
        return call_fail(c, PK_ERR_TYPE, "only an array or a list can be shuffled (got %s)",
                         value_kind(args[X]));
    if (is_list(args[X])) {
        size_t count, moved;
        call_axis(c, args[AXIS], 1);
        const pk_value *items = call_items(c, args[X], &count);
        const pk_value *order = call_items(c, random_order(c, (int64_t)count, args[SEED]), &moved);
        for (size_t i = 0;
             i < moved && ATTEMPT(c, pk_set(args[X], (int64_t)i, items[order[i].as.i]));)
            i++;
    } else {
        CALL(c, copy, permutation(c, args), NAMED(out, args[X]));
    }
    return pk_nil();
}

static pk_value read_probabilities(op_call *c, pk_value given, int64_t count)
{
    const array *p = value_array(given);
    if (p->rank != 1 || p->shape[0] != count)
        return call_fail(c, PK_ERR_VALUE, "'p' needs one probability for each item");
    pk_value wide = call_cast(c, given, PK_TYPE_FLOAT64);
    double total = call_real(c, FORMULA(c, "sum(where(p < 0, bad, p))", wide, pk_float(NAN)), "p");
    double slack = 3 * pow(10, -(double)p->element_size); /* about the root of the precision */
    if (isnan(total))
        return call_fail(c, PK_ERR_VALUE, "a probability is below 0, or is NaN");
    if (fabs(total - 1) > slack)
        return call_fail(c, PK_ERR_VALUE, "the probabilities add up to %.9g, not to 1", total);
    return wide;
}

static pk_value with_replacement(op_call *c, int64_t count, pk_value p, pk_value size,
                                 pk_value seed)
{
    if (p.tag == PK_NIL)
        return CALL(c, random.integers, pk_int(count ? count : 1), pk_nil(), size,
                    NAMED(seed, seed));
    pk_value sums = CALL(c, cumulative_sum, p);
    sums = CALL(c, divide, sums, call_slice(c, sums, 0, count - 1, 1, 1));
    return CALL(c, searchsorted, sums, CALL(c, random.random, size, NAMED(seed, seed)),
                NAMED(side, call_string(c, "right")));
}

/* With weights, the items race with exponential times, as Efraimidis and Spirakis describe. */
static pk_value without_replacement(op_call *c, int64_t count, pk_value p, int64_t wanted,
                                    pk_value seed)
{
    int64_t possible =
        p.tag == PK_NIL
            ? count
            : call_integer(c, CALL(c, sum, CALL(c, greater, p, pk_int(0))), "p", 0, count);
    if (wanted > possible)
        return call_fail(c, PK_ERR_VALUE, "without replacement, only %lld items can be chosen",
                         (long long)possible);
    pk_value order;
    if (p.tag == PK_NIL) {
        order = random_order(c, count, seed);
    } else {
        pk_value times = CALL(c, random.exponential, pk_int(1), pk_int(count), NAMED(seed, seed));
        order = CALL(c, argsort, CALL(c, divide, times, p));
    }
    return CALL(c, copy, call_slice(c, order, 0, 0, wanted, 1));
}

static pk_value choice(op_call *c, const pk_value *args)
{
    enum { A, SIZE, REPLACE, P, AXIS, SEED };
    pk_value a = args[A], size = args[SIZE], p = args[P], chosen, made = pk_nil();
    bool is_single = size.tag == PK_NIL;
    bool takes_item =
        is_single && is_list(a) && !call_integer(c, args[AXIS], "an axis", INT64_MIN, INT64_MAX);
    int64_t count = 0;
    if (takes_item)
        (void)ATTEMPT(c, pk_length(a, &count));
    else
        count = measure(c, &a, args[AXIS]);
    extents shape = {.rank = 0};
    if (!is_single)
        call_shape(c, size, &shape);
    int64_t wanted =
        (int64_t)call_array(c, call_new_array(c, PK_TYPE_BOOL, shape.sizes, shape.rank))
            ->element_count;
    if (wanted && !count)
        return call_fail(c, PK_ERR_VALUE, "there is nothing to choose from");
    if (p.tag != PK_NIL)
        p = read_probabilities(c, p, count);
    if (is_single || call_flag(c, args[REPLACE], "replace"))
        chosen = with_replacement(c, count, p, size, args[SEED]);
    else
        chosen = CALL(c, reshape, without_replacement(c, count, p, wanted, args[SEED]), size);
    if (is_single)
        chosen = pk_int(call_integer(c, chosen, "a position", 0, count));
    if (is_count(a))
        return chosen;
    if (takes_item || (is_single && value_array(a)->rank == 1))
        return MAKE(c, made, pk_get(a, chosen.as.i, &made));
    return take(c, a, chosen, args[AXIS]);
}

/* The symmetric square root of `cov` exists for a singular one too. It is also unique, so the
 * numbers do not depend on the signs that a library gives to eigenvectors. */
static pk_value multivariate_normal(op_call *c, const pk_value *args)
{
    enum { MEAN, COV, SIZE, SEED };
    const array *mean = value_array(args[MEAN]), *cov = value_array(args[COV]);
    if (mean->rank != 1 || cov->rank != 2 || cov->shape[0] != mean->shape[0] ||
        cov->shape[1] != mean->shape[0])
        return call_fail(c, PK_ERR_VALUE, "'mean' must be a vector of n numbers, and 'cov' n by n");
    extents shape = {.rank = 0};
    if (args[SIZE].tag != PK_NIL)
        call_shape(c, args[SIZE], &shape);
    if (shape.rank == ARRAY_MAX_RANK)
        return call_fail(c, PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
    shape.sizes[shape.rank++] = mean->shape[0];
    size_t count;
    const pk_value *eigen =
        call_items(c, CALL(c, linalg.eigh, call_cast(c, args[COV], PK_TYPE_FLOAT64)), &count);
    if (!count)
        return pk_nil();
    pk_value values = eigen[0], vectors = eigen[1];
    double least = call_real(c, CALL(c, min, values), "cov");
    if (!(least >= -1e-6 * call_real(c, CALL(c, max, values), "cov")))
        return call_fail(c, PK_ERR_VALUE, "'cov' is not positive semidefinite");
    pk_value scaled =
        CALL(c, multiply, vectors, CALL(c, sqrt, CALL(c, maximum, values, pk_int(0))));
    pk_value root = CALL(c, matmul, scaled, CALL(c, transpose, vectors));
    pk_value normals = CALL(c, random.standard_normal, call_integers(c, shape.sizes, shape.rank),
                            NAMED(seed, args[SEED]));
    return CALL(c, add, CALL(c, matmul, normals, root), args[MEAN]);
}

const function_row sampling_functions[] = {
    {"random.permutation", "x, axis=0, *, seed=nil",
     "gives an array, or the numbers below x, in a random order", permutation},
    {"random.shuffle", "x, axis=0, *, seed=nil", "puts an array in a random order, in place",
     shuffle},
    {"random.choice", "a, size=nil, replace=true, @p=nil, axis=0, *, seed=nil",
     "chooses from an array, or from the numbers below a", choice},
    {"random.multivariate_normal", "@mean, @cov, size=nil, *, seed=nil",
     "draws normal vectors with this mean and covariance", multivariate_normal},
    {NULL},
};
