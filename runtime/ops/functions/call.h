/* call.h: one call of an array function, and what a function is composed with.
 *
 * A call keeps its first failure. From then on everything here does nothing, and gives nil, zeros
 * or an empty array. So a function checks `call_ok` only before it relies on a result.
 *
 * A call also keeps every value that is made through it, until the function that made it returns.
 * So a function retains and releases nothing. The context's lock must be free. */
#ifndef OPS_FUNCTIONS_CALL_H
#define OPS_FUNCTIONS_CALL_H

#include "ops/extents.h"
#include "ops/functions/function.h"
#include "ops/state.h"

enum { CALL_INLINE_VALUES = 24 };

struct op_call {
    ops *ops;
    pk_status status;
    int variant;          /* of the row that is running */
    pk_object *generator; /* of random numbers, if one of its methods is running; else NULL */
    pk_value out;         /* the running row's `out`, even a host buffer. The row may clear it. */
    pk_value *kept;
    size_t kept_count, kept_capacity;
    pk_value inline_values[CALL_INLINE_VALUES];
};

/* Calls a function for a user, whose keywords come as a last argument that is a record. */
pk_status function_call_with(ops *, pk_object *generator, const function_def *,
                             const pk_value *args, size_t count, pk_value *out);

static inline pk_status function_call(ops *o, const function_def *f, const pk_value *args,
                                      size_t count, pk_value *out)
{
    return function_call_with(o, NULL, f, args, count, out);
}

/* For work that is no row of a table. call_end() gives the status, and an owned result. */
static inline void call_begin(op_call *c, ops *o)
{
    c->ops = o; /* Clearing all of the call would slow a small operation. */
    c->status = PK_OK;
    c->variant = 0;
    c->generator = NULL;
    c->out = pk_nil();
    c->kept = c->inline_values;
    c->kept_count = 0;
    c->kept_capacity = CALL_INLINE_VALUES;
}

pk_status call_end(op_call *, pk_value result, pk_value *out);

static inline bool call_ok(const op_call *c)
{
    return c->status == PK_OK;
}

/* Runs an expression that gives a status, unless the call has failed. True if it succeeded. */
#define ATTEMPT(c, expression) (call_ok(c) && ((c)->status = (expression)) == PK_OK)

/* Fails the call, unless it has failed already, and gives nil. */
PRINTF_LIKE(3) pk_value call_fail(op_call *, pk_status, const char *format, ...);

/* The same with PK_ERR_VALUE, and the arrays' shapes in place of the format's two %s. */
pk_value call_refuse_shapes(op_call *, const char *format, const array *, const array *);

/* Takes over an owned value, and gives it back borrowed. */
pk_value call_keep(op_call *, pk_value);

/* Runs an expression that stores an owned value in the variable `made`, and keeps that. */
#define MAKE(c, made, expression) (ATTEMPT(c, expression) ? call_keep(c, made) : pk_nil())

/* For loops: releases what was kept since `kept_count` was `mark`, except `result`. */
pk_value call_release_since(op_call *, size_t mark, pk_value result);

/* ---- Calling other functions ---- */

/* CALL(c, sum, x, axis, NAMED(keepdims, pk_bool(true))) calls a function as a user would. */
#define CALL(c, name, ...) call_named(c, #name, VALUES(__VA_ARGS__))
#define VALUES(...) (const pk_value[]){__VA_ARGS__}, COUNT_OF(((const pk_value[]){__VA_ARGS__}))
#define NAMED(name, value) value_of(CALL_KEYWORD_TAG, #name), value
#define CALL_KEYWORD_TAG ((pk_tag)(PK_STRING - 1))

pk_value call_named(op_call *, const char *name, const pk_value *args, size_t count);

/* Computes a text for `fuse` in one kernel. The arguments follow the order in which their names
 * first appear. */
#define FORMULA(c, text, ...) call_formula(c, text, VALUES(__VA_ARGS__))
pk_value call_formula(op_call *, const char *formula, const pk_value *args, size_t count);

/* ---- Reading arguments ---- */

/* The array itself, or a copy of a host's data. A number gets rank 0. Never NULL. */
const array *call_array(op_call *, pk_value);

static inline pk_value array_value(const array *a)
{
    return value_of(PK_ARRAY, (array *)a);
}

int64_t call_integer(op_call *, pk_value, const char *name, int64_t min, int64_t max);
double call_real(op_call *, pk_value, const char *name);
bool call_flag(op_call *, pk_value, const char *name);

/* The position of a string among `choices`, which '|' separates. Nil gives 0. */
int call_choice(op_call *, pk_value, const char *name, const char *choices);

/* An element type, or `otherwise` for nil. */
pk_type call_type(op_call *, pk_value, pk_type otherwise);

/* One axis, counted from the end if it is negative. */
size_t call_axis(op_call *, pk_value, size_t rank);

/* A size, or a sequence of them. */
void call_shape(op_call *, pk_value, extents *out);

/* The items of a sequence, or the rows of an array. They last as long as kept values do. */
const pk_value *call_items(op_call *, pk_value, size_t *count);

/* The same items as arrays, in call_room(). */
pk_value *call_arrays(op_call *, pk_value, size_t *count);

/* ---- Making values ---- */

/* Room for borrowed values, which start as nil. It lasts as long as kept values do. NULL once the
 * call has failed. */
pk_value *call_room(op_call *, size_t count);

/* An array of zeros in C order. It takes no memory and no time until it is used. */
pk_value call_new_array(op_call *, pk_type, const int64_t *shape, size_t rank);

/* A view whose first element is `offset` bytes after that of `base`. See view_at(). */
pk_value call_view(op_call *, const array *base, int64_t offset, const int64_t *shape,
                   const int64_t *strides, size_t rank);

/* A view of `count` positions along one axis, `step` apart. They must exist. */
pk_value call_slice(op_call *, pk_value, size_t axis, int64_t start, int64_t count, int64_t step);

/* The array itself if it has this type and is packed in C order, and else such a copy. */
pk_value call_packed(op_call *, pk_value, pk_type);

/* The array itself if it has this type, and else a converted copy. */
pk_value call_cast(op_call *, pk_value, pk_type);

/* The array itself unless it is complex, and else its conjugate. */
pk_value call_conjugate(op_call *, pk_value);

pk_value call_reshape(op_call *, pk_value, const int64_t *shape, size_t rank);

/* Stores `source` in an array, with broadcasting, and converts as `astype` does. */
void call_store(op_call *, pk_value target, pk_value source);

pk_value call_string(op_call *, const char *);
pk_value call_type_name(op_call *, pk_type);
pk_value call_list(op_call *, const pk_value *items, size_t count);

/* See pk_tuple_fields(). `fields` is static. */
pk_value call_tuple(op_call *, const char *fields, const pk_value *items, size_t count);

/* A tuple of integers, such as a shape. */
pk_value call_integers(op_call *, const int64_t *numbers, size_t count);

#endif
