/* matmul.c: NumPy's matmul and dot.
 *
 * Floats go to polykern's own kernel or to a library, and the rest is a generated reduction. The
 * route depends only on shapes, types and layouts, so every run gives the same bits. */
#include "array/view.h"
#include "ops/arguments.h"
#include "ops/codegen/kernel_table.h"
#include "ops/functions/elementwise.h"
#include "ops/gemm.h"
#include "ops/matmul/tiles.h"

#include <string.h>

enum { MAX_HELD = 16 };

/* One product. It owns every temporary array, and releases them all at the end. */
typedef struct {
    ops *ops;
    array *a, *b; /* as given, until a route converts or reshapes them */
    extents batch, result;
    int64_t m, n, k;
    pk_type type;
    pk_value held[MAX_HELD];
    size_t held_count;
} product;

/* Returns the slot for one more temporary. */
static pk_value *hold(product *p)
{
    p->held[p->held_count] = pk_nil();
    return &p->held[p->held_count++];
}

static array *last_held(const product *p)
{
    return value_array(p->held[p->held_count - 1]);
}

static size_t batch_rank(const array *a)
{
    return a->rank > 2 ? a->rank - 2 : 0;
}

static pk_status find_shapes(product *p)
{
    const array *a = p->a, *b = p->b;
    p->m = a->rank > 1 ? a->shape[a->rank - 2] : 1;
    p->k = a->shape[a->rank - 1];
    p->n = b->rank > 1 ? b->shape[b->rank - 1] : 1;
    if (b->shape[batch_rank(b)] != p->k)
        return view_refuse_shapes("shapes %s and %s do not fit for a matrix product", a->shape,
                                  a->rank, b->shape, b->rank);
    TRY(extents_broadcast(&p->batch, a->shape, batch_rank(a)));
    TRY(extents_broadcast(&p->batch, b->shape, batch_rank(b)));
    if (p->batch.rank + 3 > ARRAY_MAX_RANK)
        return error_set(PK_ERR_VALUE, "the operands have too many dimensions");
    p->result.rank = p->batch.rank;
    memcpy(p->result.sizes, p->batch.sizes, p->batch.rank * sizeof *p->batch.sizes);
    if (a->rank > 1)
        p->result.sizes[p->result.rank++] = p->m;
    if (b->rank > 1)
        p->result.sizes[p->result.rank++] = p->n;
    p->type = element_promote(a->type, b->type);
    return PK_OK;
}

/* Whether the library can take it. The tiles take only real floats of 16 bits or more. */
static bool has_floats_in_range(const product *p)
{
    double batches = 1;
    for (size_t d = 0; d < p->batch.rank; d++)
        batches *= (double)p->batch.sizes[d];
    return element_is_inexact(p->type) && p->m && p->n && p->k && batches > 0 &&
           (p->m | p->n | p->k) <= INT32_MAX && batches <= INT32_MAX;
}

static bool is_stored_by_rows(const array *a)
{
    int64_t size = (int64_t)a->element_size;
    for (size_t d = a->rank; d--; size *= a->shape[d]) {
        if (a->shape[d] > 1 && a->strides[d] != size)
            return false;
    }
    return true;
}

static bool can_write_directly(const product *p, const array *target, pk_type type)
{
    return target->type == type && !view_may_overlap(target, p->a) &&
           !view_may_overlap(target, p->b);
}

/* Replaces *c with a temporary result, which deliver() copies to the target. */
static pk_status make_result(product *p, pk_type type, array **c)
{
    TRY(array_new(p->ops->arrays, type, p->result.sizes, p->result.rank, PK_ORDER_C, hold(p)));
    *c = last_held(p);
    return PK_OK;
}

static pk_status deliver(product *p, array *c, array *target)
{
    return c == target ? PK_OK
                       : evaluate_cast(p->ops, value_of(PK_ARRAY, c), p->type,
                                       value_of(PK_ARRAY, target), RESULT_AS_INPUTS, hold(p));
}

/* ---- In tiles ---- */

/* Merges the dimensions of the batch where their strides allow it. False if too many are left. */
static bool describe_batch(const product *p, tiled_shape *s)
{
    int64_t results = p->m * p->n;
    for (size_t back = 1, used = 0; back <= p->batch.rank; back++) {
        int64_t size = p->batch.sizes[p->batch.rank - back];
        int64_t a = view_stride(p->a, back + 2), b = view_stride(p->b, back + 2);
        if (size == 1)
            continue;
        if (!used || a != s->a.batch[used - 1] * s->batch[used - 1] ||
            b != s->b.batch[used - 1] * s->batch[used - 1]) {
            if (used == TILING_BATCH_RANK)
                return false;
            s->a.batch[used] = a;
            s->b.batch[used] = b;
            s->c.batch[used++] = results;
        }
        s->batch[used - 1] *= (uint32_t)size;
        results *= size;
    }
    return true;
}

/* `c` is contiguous, or NULL for a new array in C order. */
static bool plan_tiles(const product *p, const array *c, tiling *out)
{
    tiled_shape s = {.a = {view_stride(p->a, 2), view_stride(p->a, 1)},
                     .b = {view_stride(p->b, 1), view_stride(p->b, 2)},
                     .c = {p->m > 1 ? p->n : 0, p->n > 1},
                     (uint32_t)p->m,
                     (uint32_t)p->n,
                     (uint32_t)p->k,
                     {1, 1, 1}};
    if (p->b->rank == 1)
        s.b = (tiled_strides){0, view_stride(p->b, 1)};
    if (c && !is_stored_by_rows(c))
        s.c = (tiled_strides){1, p->m};
    const bool aligned[] = {view_is_aligned(p->a, TILING_VECTOR_BYTES),
                            view_is_aligned(p->b, TILING_VECTOR_BYTES),
                            !c || view_is_aligned(c, TILING_VECTOR_BYTES)};
    return describe_batch(p, &s) && tiling_make(&s, p->type, aligned, out);
}

static pk_status convert(product *p, array **a)
{
    if ((*a)->type == p->type)
        return PK_OK;
    TRY(evaluate_cast(p->ops, value_of(PK_ARRAY, *a), p->type, pk_nil(), RESULT_AS_INPUTS,
                      hold(p)));
    *a = last_held(p);
    return PK_OK;
}

static pk_status prefers_tiles(const product *p, const tiling *t, bool *out)
{
    int choice = p->ops->kernels->scheduler->options->matmul;
    bool on_cpu = p->ops->kernels->device.is_host_memory, has_library = true;
    pk_type work;
    if (on_cpu && choice != MATMUL_KERNEL)
        TRY(gemm_prepare(p->ops, p->type, &work, &has_library));
    *out = choice == MATMUL_KERNEL || !has_library ||
           (choice == MATMUL_AUTO && !on_cpu && tiling_beats_library(t) &&
            kernel_table_can_compile(p->ops->table));
    return PK_OK;
}

/* Leaves *is_done false if the product should take another route. */
static pk_status multiply_in_tiles(product *p, array *target, bool *is_done)
{
    TRY(convert(p, &p->a));
    TRY(convert(p, &p->b));
    bool is_direct = (p->batch.rank ? is_stored_by_rows(target) : target->is_contiguous) &&
                     can_write_directly(p, target, p->type);
    tiling t;
    if (plan_tiles(p, is_direct ? target : NULL, &t))
        TRY(prefers_tiles(p, &t, is_done));
    if (!*is_done)
        return PK_OK;
    array *c = target;
    if (!is_direct)
        TRY(make_result(p, p->type, &c));
    TRY(tiles_multiply(p->ops, &t, p->a, p->b, c));
    return deliver(p, c, target);
}

/* ---- Views for the other routes ---- */

/* Replaces *a with a view that has the batch's shape, followed by `count` dimensions. */
static pk_status stack(product *p, array **a, const int64_t *sizes, const int64_t *steps,
                       size_t count)
{
    extents shape = p->batch;
    int64_t strides[ARRAY_MAX_RANK] = {0};
    for (size_t own = batch_rank(*a), d = 0; d < own; d++)
        strides[shape.rank - own + d] = (*a)->shape[d] == 1 ? 0 : (*a)->strides[d];
    for (size_t i = 0; i < count; i++) {
        strides[shape.rank] = steps[i];
        shape.sizes[shape.rank++] = sizes[i];
    }
    TRY(view_new(*a, shape.sizes, strides, shape.rank, hold(p)));
    *a = last_held(p);
    return PK_OK;
}

/* A vector gets the same stride for rows and columns. One of them has size 1, and is never used. */
static pk_status stack_matrices(product *p, array **a, int64_t rows, int64_t columns)
{
    int64_t steps[] = {(*a)->strides[batch_rank(*a)], (*a)->strides[(*a)->rank - 1]};
    return stack(p, a, (int64_t[]){rows, columns}, steps, 2);
}

/* ---- As a reduction ---- */

static pk_status reduce(product *p, array *c)
{
    const int64_t *a_steps = p->a->strides + p->batch.rank,
                  *b_steps = p->b->strides + p->batch.rank;
    int64_t sizes[] = {p->m, p->n, p->k}, size = (int64_t)c->element_size;
    TRY(stack(p, &p->a, sizes, (int64_t[]){a_steps[0], 0, a_steps[1]}, 3));
    TRY(stack(p, &p->b, sizes, (int64_t[]){0, b_steps[1], b_steps[0]}, 3));
    int64_t strides[ARRAY_MAX_RANK];
    for (size_t d = p->batch.rank + 2; d--; size *= p->a->shape[d])
        strides[d] = size;
    TRY(view_new(c, p->a->shape, strides, p->batch.rank + 2, hold(p)));
    pk_value args[] = {array_value(p->a), array_value(p->b)};
    evaluation job = {.inputs = args, .out = array_value(last_held(p)), .axis = pk_int(-1)};
    return operation_apply(p->ops, OP_dot, NO_TYPE, job, hold(p));
}

/* ---- By a library ---- */

/* False unless the rows or the columns are contiguous, and the matrices are evenly spaced. */
static bool describe(array *a, gemm_matrix *out)
{
    size_t batch = a->rank - 2;
    int64_t size = (int64_t)a->element_size, matrices = 1;
    *out = (gemm_matrix){a};
    for (size_t d = batch; d--; matrices *= a->shape[d]) {
        if (a->shape[d] > 1 && matrices == 1)
            out->batch_stride = a->strides[d] / size;
        if (a->shape[d] > 1 && a->strides[d] != out->batch_stride * matrices * size)
            return false;
    }
    for (int by_columns = 0; by_columns < 2 && out->batch_stride >= 0; by_columns++) {
        size_t inner = batch + !by_columns, outer = batch + by_columns;
        out->is_column_major = by_columns;
        out->leading = a->shape[outer] > 1 ? a->strides[outer] / size : a->shape[inner];
        if ((a->shape[inner] == 1 || a->strides[inner] == size) &&
            out->leading >= a->shape[inner] && out->leading <= INT32_MAX)
            return true;
    }
    return false;
}

static pk_status prepare_matrix(product *p, array *a, pk_type type, gemm_matrix *out)
{
    if (a->type == type && describe(a, out))
        return PK_OK;
    TRY(evaluate_cast(p->ops, value_of(PK_ARRAY, a), type, pk_nil(), RESULT_IN_C_ORDER, hold(p)));
    describe(last_held(p), out);
    return PK_OK;
}

static pk_status call_library(product *p, array *c)
{
    gemm_problem problem = {.c = {c, false, p->n, p->m * p->n}, p->m, p->n, p->k};
    problem.batches = (int64_t)c->element_count / (p->m * p->n);
    TRY(prepare_matrix(p, p->a, c->type, &problem.a));
    TRY(prepare_matrix(p, p->b, c->type, &problem.b));
    return gemm_queue(p->ops, &problem);
}

static pk_status transpose(product *p, array **matrix)
{
    const array *m = *matrix;
    TRY(view_new(m, (int64_t[]){m->shape[1], m->shape[0]},
                 (int64_t[]){m->strides[1], m->strides[0]}, 2, hold(p)));
    *matrix = last_held(p);
    return PK_OK;
}

/* A product is computed by rows. The columns of a @ b are the rows of b.T @ a.T. */
static pk_status swap_sides(product *p, array **target)
{
    array *a = p->a;
    p->a = p->b;
    p->b = a;
    TRY(transpose(p, &p->a));
    TRY(transpose(p, &p->b));
    TRY(transpose(p, target));
    return find_shapes(p);
}

static pk_status multiply_stacks(product *p, array *target)
{
    if (target->order == PK_ORDER_F && p->a->rank == 2 && p->b->rank == 2)
        TRY(swap_sides(p, &target));
    TRY(stack_matrices(p, &p->a, p->m, p->k));
    TRY(stack_matrices(p, &p->b, p->k, p->n));
    pk_type work = p->type;
    bool has_library = false;
    if (has_floats_in_range(p))
        TRY(gemm_prepare(p->ops, p->type, &work, &has_library));
    array *c = target;
    if (work != p->type || !is_stored_by_rows(c) || !can_write_directly(p, c, work))
        TRY(make_result(p, work, &c));
    TRY(has_library ? call_library(p, c) : reduce(p, c));
    return deliver(p, c, target);
}

/* ---- The builtins ---- */

static pk_status multiply_into(product *p, array *target)
{
    bool is_done = false;
    if (has_floats_in_range(p) && element_is_float(p->type) && pk_type_size(p->type) > 1)
        TRY(multiply_in_tiles(p, target, &is_done));
    return is_done ? PK_OK : multiply_stacks(p, target);
}

static pk_status multiply(product *p, pk_value into, pk_value *out)
{
    TRY(find_shapes(p));
    pk_value args[] = {value_of(PK_ARRAY, p->a), value_of(PK_ARRAY, p->b)};
    if (!p->result.rank)
        return operation_apply(p->ops, OP_dot, NO_TYPE, (evaluation){.inputs = args, .out = into},
                               out);
    TRY(evaluate_check_out(into, p->type, &p->result));
    *out = pk_retain(into);
    if (into.tag == PK_NIL)
        TRY(array_new(p->ops->arrays, p->type, p->result.sizes, p->result.rank,
                      order_of_result(args, 2), out));
    return value_keep_if(multiply_into(p, value_array(*out)), out);
}

/* `slots` are the operands and `out`. */
static pk_status run(ops *o, const pk_value *slots, pk_value *out)
{
    product p; /* Clearing all of it would slow a tiny product. */
    p.ops = o;
    p.batch.rank = p.held_count = 0;
    pk_status status = arguments_array(o->arrays, slots[0], hold(&p));
    p.a = last_held(&p);
    if (status == PK_OK)
        status = arguments_array(o->arrays, slots[1], hold(&p));
    p.b = last_held(&p);
    if (status == PK_OK && (!p.a->rank || !p.b->rank))
        status = error_set(PK_ERR_TYPE, "this needs an array, not one number");
    if (status == PK_OK)
        status = multiply(&p, slots[2], out);
    while (p.held_count)
        pk_release(p.held[--p.held_count]);
    return status;
}

static pk_value matmul(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    return MAKE(c, made, run(c->ops, args, &made));
}

static pk_value dot(op_call *c, const pk_value *args)
{
    enum { A, B, AXIS, OUT, KEEPDIMS };
    if (value_array(args[AXIS]) && value_array(args[AXIS])->rank) /* NumPy's third is `out`. */
        return call_fail(c, PK_ERR_TYPE, "the third argument is the axis: give 'out' by name");
    if (args[AXIS].tag != PK_NIL || args[KEEPDIMS].tag != PK_NIL)
        return call_operation(
            c, OP_dot, NO_TYPE,
            (evaluation){.inputs = args,
                         .out = args[OUT],
                         .axis = args[AXIS],
                         .keeps_dimensions = call_flag(c, args[KEEPDIMS], "keepdims")});
    const array *a = call_array(c, args[A]), *b = call_array(c, args[B]);
    pk_value slots[] = {array_value(a), array_value(b), args[OUT]};
    if (!a->rank || !b->rank)
        return call_named(c, "multiply", slots, COUNT_OF(slots));
    if (a->rank > 1 && b->rank > 2)
        return CALL(c, tensordot, slots[A], slots[B], call_integers(c, (int64_t[]){-1, -2}, 2));
    return matmul(c, slots);
}

const function_row product_functions[] = {
    {"matmul|.matmul|linalg.matmul", "a, b, out=nil", "multiplies matrices", matmul},
    {"dot|.dot", "a, b, axis=nil, out=nil, keepdims=nil", "sums products along an axis", dot},
    {NULL},
};
