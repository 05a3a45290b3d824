/* scatter.c: writes to the elements that a selection picks.
 *
 * Invariant: the result is that of taking the indices one by one, in C order. Threads may race only
 * where the order cannot matter. */
#include "array/layout.h"
#include "array/view.h"
#include "core/element.h"
#include "ops/codegen/generate.h"
#include "ops/index/kernels.h"

#include <stdio.h>

/* ---- Values ---- */

pk_value scatter_convert(op_call *c, const array *target, pk_value source)
{
    char element[ELEMENT_MAX_SIZE];
    if (value_is_scalar(source))
        return ATTEMPT(c, element_store(target->type, source, element))
                   ? call_keep(c, pk_typed_number(target->type, element))
                   : pk_nil();
    const array *given = value_array(source);
    if (given && given->type == target->type && array_belongs_to(given, c->ops->arrays))
        return source;
    layout from, to;
    bool is_owned = false;
    if (!ATTEMPT(c, layout_of_value(source, target, INT64_MAX, &from, &is_owned)))
        return pk_nil();
    pk_value converted = call_new_array(c, target->type, from.shape, from.rank);
    if (call_ok(c)) {
        layout_of_array(value_array(converted), &to);
        c->status = layout_copy(&to, &from);
    }
    if (is_owned)
        layout_free(&from);
    return converted;
}

const array *scatter_broadcast(op_call *c, const array *a, const extents *shape)
{
    layout from, to;
    size_t bytes;
    if (!ATTEMPT(c, layout_pack(&to, a->type, shape->sizes, shape->rank, PK_ORDER_C, &bytes)))
        return a;
    layout_of_array(a, &from);
    (void)ATTEMPT(c, layout_broadcast(&from, &to));
    return call_array(c, call_view(c, a, 0, from.shape, from.strides, from.rank));
}

/* ---- What every scatter starts with ---- */

typedef struct {
    selection s;
    const array *values; /* with the shape of the selection's result; NULL for a number */
    bool varies;         /* from one index to another */
    unsigned char number[ELEMENT_MAX_SIZE];
} scatter;

static const array *apart_from(op_call *c, const array *target, const array *a)
{
    return call_ok(c) && view_may_overlap(a, target) ? call_array(c, CALL(c, copy, array_value(a)))
                                                     : a;
}

/* `values` has this type, or is a number or nil. False if there is nothing to do. */
static bool begin(op_call *c, const selection *s, pk_value values, pk_type type, scatter *out)
{
    extents shape;
    selection_shape(c, s, &shape);
    *out = (scatter){*s};
    out->s.index = apart_from(c, s->view, s->index);
    layout result;
    size_t bytes = 0;
    if (ATTEMPT(c, view_check_writable(s->view)))
        c->status = layout_pack(&result, type, shape.sizes, shape.rank, PK_ORDER_C, &bytes);
    if (value_array(values))
        out->values = scatter_broadcast(c, apart_from(c, s->view, value_array(values)), &shape);
    else if (values.tag != PK_NIL)
        (void)ATTEMPT(c, element_store(type, values, out->number));
    for (size_t d = s->axis; call_ok(c) && out->values && d < s->axis + s->index->rank; d++)
        out->varies |= shape.sizes[d] > 1 && out->values->strides[d];
    return call_ok(c) && bytes;
}

static void run(op_call *c, const scatter *job, walk_kernel kernel, const char *definitions)
{
    walk w;
    size_t rank = walk_selection(&job->s, job->values, &w);
    memcpy(w.number, job->number, sizeof job->number);
    kernels_walk(c,
                 &(walk_launch){kernel, job->s.view, job->s.index, job->values, NULL, definitions},
                 &w, rank);
}

/* Gives the index one packed dimension, and the values the same. */
static void flatten(op_call *c, scatter *job)
{
    selection *s = &job->s;
    if (s->index->rank != 1)
        s->index = call_array(c, CALL(c, reshape, array_value(s->index), pk_int(-1)));
    s->index = call_array(c, call_packed(c, array_value(s->index), s->index->type));
    extents shape;
    selection_shape(c, s, &shape);
    if (job->values && job->values->rank != shape.rank)
        job->values = call_array(c, CALL(c, reshape, array_value(job->values),
                                         call_integers(c, shape.sizes, shape.rank)));
}

/* Runs a kernel that finds the values of an index by itself, and visits `entries` in their place.
 */
static void run_entries(op_call *c, const scatter *job, walk_launch launch, int64_t entries)
{
    if (!call_ok(c))
        return;
    walk w;
    size_t rank = walk_selection(&job->s, job->values, &w);
    memcpy(w.number, job->number, sizeof job->number);
    w.entries = entries;
    w.value_stride = w.dimensions[job->s.axis].value;
    w.dimensions[job->s.axis] = (dimension){entries, .index = 1};
    launch.indexed = job->s.view;
    launch.index = job->s.index;
    launch.values = job->values;
    kernels_walk(c, &launch, &w, rank);
}

/* ---- Assignment ---- */

static void assign_last(op_call *c, scatter *job)
{
    flatten(c, job);
    const selection *s = &job->s;
    int64_t count = (int64_t)s->index->element_count, entries = s->length;
    if (call_ok(c) && entries > 4 * count)
        entries = INT64_C(4) << (63 - __builtin_clzll((uint64_t)count));
    const array *table = call_array(
        c, call_new_array(c, count >> 32 ? PK_TYPE_UINT64 : PK_TYPE_UINT32, &entries, 1));
    walk w;
    walk_begin(s, &w);
    w.entries = entries;
    w.dimensions[0] = (dimension){count};
    kernels_walk(c, &(walk_launch){CLAIM, .index = s->index, .table = table}, &w, 1);
    run_entries(c, job, (walk_launch){SCATTER_CLAIMED, .table = table}, entries);
}

void scatter_assign(op_call *c, const selection *s, pk_value values)
{
    scatter job;
    if (!begin(c, s, values, s->view->type, &job))
        return;
    if (job.varies && !s->is_distinct)
        assign_last(c, &job);
    else
        run(c, &job, SCATTER, NULL);
}

/* ---- Operations ---- */

/* The atomic that does the operation, or NULL. Wrapping makes sums and bits independent of the
 * operands' width. */
static const char *atomic_for(const term *t, pk_type target)
{
    if (!element_is_integer(target) || pk_type_size(target) < 4 || !element_is_integer(t->work))
        return NULL;
    switch (t->op) {
    case OP_add:
        return "atomicAdd(at, x)";
    case OP_subtract:
        return "atomicAdd(at, -(x))";
    case OP_bitwise_and:
        return "atomicAnd(at, x)";
    case OP_bitwise_or:
        return "atomicOr(at, x)";
    case OP_bitwise_xor:
        return "atomicXor(at, x)";
    case OP_minimum:
        return t->work == target ? "atomicMin(at, x)" : NULL;
    case OP_maximum:
        return t->work == target ? "atomicMax(at, x)" : NULL;
    default:
        return NULL;
    }
}

static void accumulate(op_call *c, const scatter *job, operation op, const char *atomic)
{
    const selection *s = &job->s;
    bool is_signed =
        (op == OP_minimum || op == OP_maximum) && element_is_signed_integer(s->view->type);
    bool counts =
        op == OP_add && !job->varies && s->axes == s->view->rank && s->length < UINT32_MAX;
    char definitions[96];
    (void)snprintf(definitions, sizeof definitions,
                   "typedef t_%sint%zu::Stored Element;\n#define APPLY(at, x) %s",
                   is_signed ? "" : "u", 8 * s->view->element_size, atomic);
    run(c, job, counts ? TALLY : ACCUMULATE, definitions);
}

/* Brings equal indices together, in their order. Narrow keys sort faster. */
static void group(op_call *c, scatter *job)
{
    selection *s = &job->s;
    pk_value keys =
        FORMULA(c, "int64(i) + (int64(i) < 0) * n", array_value(s->index), pk_int(s->length));
    keys = call_cast(c, keys,
                     s->length <= 1 << 8      ? PK_TYPE_UINT8
                     : s->length <= 1 << 16   ? PK_TYPE_UINT16
                     : s->length <= INT32_MAX ? PK_TYPE_INT32
                                              : PK_TYPE_INT64);
    pk_value order = CALL(c, argsort, keys), clip = call_string(c, "clip");
    s->index = call_array(c, CALL(c, take, keys, order, NAMED(mode, clip)));
    if (job->varies)
        job->values = call_array(c, CALL(c, take, array_value(job->values), order,
                                         pk_int((int64_t)s->axis), NAMED(mode, clip)));
}

static void fold(op_call *c, scatter *job, const term *t)
{
    flatten(c, job);
    if (!job->s.is_distinct)
        group(c, job);
    text definitions = {0};
    generate_operation(t->op, t->work, t->type, &definitions);
    text_format(&definitions, "typedef t_%s Work;\ntypedef t_%s Result;\ntypedef t_%s Target;",
                pk_type_name(t->work), pk_type_name(t->type), pk_type_name(job->s.view->type));
    if (ATTEMPT(c, text_status(&definitions)))
        run_entries(c, job, (walk_launch){FOLD, .definitions = text_string(&definitions)},
                    (int64_t)job->s.index->element_count);
    text_free(&definitions);
}

void scatter_apply(op_call *c, const selection *s, operation op, pk_value values)
{
    /* NumPy gives a host's number the widest type of its kind here. With uint64 that would turn
     * integers into floats. */
    pk_type own;
    if (value_is_handle(values))
        values = array_value(call_array(c, values));
    else if (value_is_number(values) && !element_type_of(values, &own) &&
             s->view->type != PK_TYPE_UINT64)
        values = pk_typed_number(type_of_input(values), &values.as);
    expression e;
    e.count = 0;
    uint8_t operands[] = {expression_input(&e, 0),
                          values.tag == PK_NIL ? 0 : expression_input(&e, 1)};
    const term *t = &e.terms[expression_add(&e, op, operands, NO_TYPE)];
    if (!ATTEMPT(c, expression_resolve(&e, (pk_value[]){array_value(s->view), values})))
        return;
    if (t->work == NO_TYPE || t->exponent_is_unchecked) {
        call_fail(c, PK_ERR_UNSUPPORTED, "%s cannot be applied in place to these types",
                  operations[op].name);
        return;
    }
    const char *atomic = atomic_for(t, s->view->type);
    pk_type type = atomic ? s->view->type : t->work;
    char element[ELEMENT_MAX_SIZE];
    /* A kernel converts a number that the rule for elements refuses, such as 2 to a boolean. */
    if (value_array(values) ||
        (values.tag != PK_NIL && element_store(type, values, element) != PK_OK))
        values = call_cast(c, values, type);
    scatter job;
    if (!begin(c, s, values, type, &job))
        return;
    if (atomic)
        accumulate(c, &job, op, atomic);
    else
        fold(c, &job, t);
}
