/* evaluate.c: works out a result's shape, finds its array, and runs the expression.
 *
 * Invariant: the result is as if every input had been read before any of it was written. */
#include "ops/evaluate.h"

#include "array/view.h"
#include "ops/arguments.h"
#include "ops/fusion/window.h"

typedef struct {
    extents walked; /* what the inputs broadcast to */
    extents result;
    uint64_t axes;
} shapes;

static pk_status broadcast_inputs(const evaluation *job, const pk_value *inputs, extents *out)
{
    out->rank = 0;
    if (job->shape)
        *out = *job->shape;
    for (size_t i = 0; i < job->input_count; i++) {
        const array *a = value_array(inputs[i]);
        if (a)
            TRY(extents_broadcast(out, a->shape, a->rank));
    }
    int64_t count = 1;
    for (size_t d = 0; d < out->rank; d++) {
        if (out->sizes[d] && __builtin_mul_overflow(count, out->sizes[d], &count))
            return error_set(PK_ERR_VALUE, "the operands broadcast to too many elements");
    }
    return PK_OK;
}

/* dot multiplies along an axis that both operands have in full. */
static pk_status check_dot(const evaluation *job, const pk_value *inputs, const shapes *s)
{
    if (job->axis.tag == PK_NIL && s->walked.rank > 1)
        return error_set(PK_ERR_VALUE,
                         "a dot of %zu dimensions needs an axis; see also matmul and sum(a * b)",
                         s->walked.rank);
    const array *a = value_array(inputs[0]), *b = value_array(inputs[job->input_count - 1]);
    for (size_t back = 1; job->expression->count == 3 && a && b && back <= s->walked.rank; back++) {
        if (s->axes >> (s->walked.rank - back) & 1 && back <= a->rank && back <= b->rank &&
            a->shape[a->rank - back] != b->shape[b->rank - back])
            return view_refuse_shapes("shapes %s and %s differ along the axis", a->shape, a->rank,
                                      b->shape, b->rank);
    }
    return PK_OK;
}

static pk_status reduce_shape(const evaluation *job, const pk_value *inputs, shapes *s)
{
    operation op = expression_root(job->expression)->op;
    bool is_position = operations[op].rule == RULE_POSITION;
    if (is_position && job->axis.tag != PK_NIL && !value_is_number(job->axis) &&
        !value_is_rank_0(job->axis))
        return error_set(PK_ERR_TYPE, "the axis must be one number (got %s)",
                         value_kind(job->axis));
    TRY(arguments_axes(job->axis, s->walked.rank, &s->axes, NULL));
    s->result.rank = 0;
    for (size_t d = 0; d < s->walked.rank; d++) {
        bool is_reduced = s->axes >> d & 1;
        if (is_reduced && !s->walked.sizes[d] && (is_position || op == OP_min || op == OP_max))
            return error_set(PK_ERR_VALUE, "there is no %s of no elements", operations[op].name);
        if (!is_reduced || job->keeps_dimensions)
            s->result.sizes[s->result.rank++] = is_reduced ? 1 : s->walked.sizes[d];
    }
    return op == OP_dot ? check_dot(job, inputs, s) : PK_OK;
}

pk_status evaluate_check_out(pk_value given, pk_type type, const extents *result)
{
    const array *target = value_array(given);
    if (given.tag == PK_NIL)
        return PK_OK;
    if (!target)
        return error_set(PK_ERR_TYPE, "'out' must be an array (got %s)", value_kind(given));
    bool fits = target->rank == result->rank || (target->rank == 1 && !result->rank);
    for (size_t d = 0; fits && d < target->rank; d++)
        fits = target->shape[d] == (result->rank ? result->sizes[d] : 1);
    if (!fits)
        return view_refuse_shapes("the result has shape %s, but 'out' has %s", result->sizes,
                                  result->rank, target->shape, target->rank);
    TRY(view_check_writable(target));
    return type_check_store(type, target->type);
}

static pk_status find_target(ops *o, const evaluation *job, const pk_value *inputs, shapes *s,
                             pk_value *out)
{
    const term *root = expression_root(job->expression);
    const array *given = value_array(job->out);
    bool reduces = operation_reduces(root->op);
    TRY(broadcast_inputs(job, inputs, &s->walked));
    s->axes = 0;
    if (reduces)
        TRY(reduce_shape(job, inputs, s));
    else if (given)
        TRY(extents_broadcast(&s->walked, given->shape, given->rank));
    const extents *shape = reduces ? &s->result : &s->walked;
    TRY(evaluate_check_out(job->out, root->type, shape));
    if (given) {
        *out = pk_retain(job->out);
        return PK_OK;
    }
    pk_order order = job->order == RESULT_IN_F_ORDER ? PK_ORDER_F : PK_ORDER_C;
    if (job->order == RESULT_AS_INPUTS)
        order = order_of_result(inputs, job->input_count);
    return array_new_result(o->arrays, root->type, shape->sizes, shape->rank, order, out);
}

/* A thread reads an element before it writes that same one, so only other overlaps need a copy.
 * The copy goes to a new array, and so recurses no further. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status copy_overlaps(ops *o, const evaluation *job, pk_value *inputs)
{
    const array *target = value_array(job->out);
    bool reduces = operation_reduces(expression_root(job->expression)->op);
    for (size_t i = 0; target && i < job->input_count; i++) {
        const array *a = value_array(inputs[i]);
        if (!a || !view_may_overlap(a, target) || (!reduces && view_is_same(a, target)))
            continue;
        pk_value copy = pk_nil();
        TRY(evaluate_cast(o, inputs[i], a->type, pk_nil(), RESULT_AS_INPUTS, &copy));
        pk_release(inputs[i]);
        inputs[i] = copy;
    }
    return PK_OK;
}

static pk_status run(ops *o, const evaluation *job, const pk_value *inputs, const shapes *s,
                     const array *target)
{
    return window_submit(o->window, &(node_request){job->name, job->expression, inputs,
                                                    job->input_count, &s->walked, s->axes, target,
                                                    .is_new = job->out.tag == PK_NIL});
}

/* Computes the minimum of one term over all the elements, and waits for it. */
static pk_status find_minimum(ops *o, const evaluation *job, const pk_value *inputs, uint8_t number,
                              pk_value *out)
{
    expression e = *job->expression;
    e.count = number + 1U;
    expression_add(&e, OP_min, &number, NO_TYPE);
    evaluation part = {"min", &e, inputs, job->input_count};
    shapes s;
    pk_value least = pk_nil();
    TRY(expression_resolve(&e, inputs));
    TRY(find_target(o, &part, inputs, &s, &least));
    pk_status status = run(o, &part, inputs, &s, value_array(least));
    if (status == PK_OK)
        status = pk_array_get(least, NULL, 0, out);
    pk_release(least);
    return status;
}

/* An integer to a negative power is not an integer, so it is refused, as in NumPy. */
static pk_status check_exponents(ops *o, const evaluation *job, const pk_value *inputs,
                                 const extents *walked)
{
    for (size_t d = 0; d < walked->rank; d++) {
        if (!walked->sizes[d])
            return PK_OK;
    }
    for (size_t i = 0; i < job->expression->count; i++) {
        const term *t = &job->expression->terms[i];
        pk_value least = pk_nil();
        if (!t->exponent_is_unchecked)
            continue;
        TRY(find_minimum(o, job, inputs, t->args[1], &least));
        TRY(expression_check_exponent(least));
    }
    return PK_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
pk_status evaluate(ops *o, const evaluation *job, pk_value *out)
{
    pk_value inputs[MAX_INPUTS];
    size_t owned = 0;
    shapes s;
    *out = pk_nil();
    pk_status status = kernel_context_check_open(o->kernels);
    for (; status == PK_OK && owned < job->input_count; owned++)
        status = arguments_operand(o->arrays, job->inputs[owned], &inputs[owned]);
    if (status == PK_OK)
        status = expression_resolve(job->expression, inputs);
    if (status == PK_OK)
        status = find_target(o, job, inputs, &s, out);
    if (status == PK_OK)
        status = check_exponents(o, job, inputs, &s.walked);
    if (status == PK_OK)
        status = copy_overlaps(o, job, inputs);
    if (status == PK_OK)
        status = run(o, job, inputs, &s, value_array(*out));
    while (owned)
        pk_release(inputs[--owned]);
    return value_keep_if(status, out);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
pk_status evaluate_cast(ops *o, pk_value source, pk_type type, pk_value into, result_order order,
                        pk_value *out)
{
    expression e;
    e.count = 0;
    expression_add(&e, OP_cast, &(uint8_t){expression_input(&e, 0)}, type);
    return evaluate(o, &(evaluation){"copy", &e, &source, 1, .out = into, order}, out);
}
