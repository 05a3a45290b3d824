/* operation_table.c: the array operations, as members of CU and as methods of arrays. */
#include "lang/builtins/operation_table.h"

static pk_status prefix_error(const char *name, pk_status status)
{
    /* A fault was caused by an earlier launch, so its message must not name this operation. */
    return status == PK_OK || status == PK_ERR_FAULT ? status : error_prefix(status, "%s: ", name);
}

#define X(name, ...)                                                                               \
    static pk_status builtin_##name(lang *l, const pk_value *args, size_t count, pk_value *out)    \
    {                                                                                              \
        if (OP_##name == OP_dot)                                                                   \
            return prefix_error(#name, ops_dot(l->ops, args, count, out));                         \
        return prefix_error(#name, ops_call(l->ops, OP_##name, args, count, out));                 \
    }
ELEMENTWISE_OPERATIONS(X)
REDUCING_OPERATIONS(X)
#undef X

#define FORWARD(name)                                                                              \
    static pk_status builtin_##name(lang *l, const pk_value *args, size_t count, pk_value *out)    \
    {                                                                                              \
        return prefix_error(#name, ops_##name(l->ops, args, count, out));                          \
    }
FORWARD(arange)
FORWARD(astype)
FORWARD(copy)
FORWARD(fill)
FORWARD(fuse)
FORWARD(matmul)
FORWARD(normal)
FORWARD(reshape)
FORWARD(transpose)
FORWARD(uniform)

static const builtin_def random_members[] = {
    {"uniform", 1, SIZE_MAX, "makes an array of uniform random numbers in [low, high)",
     builtin_uniform},
    {"normal", 1, SIZE_MAX, "makes an array of normally distributed numbers", builtin_normal},
    {NULL},
};

/* The rows before FIRST_METHOD take no array, so they are not methods. Rows that allow any number
 * of arguments leave the check to the operation. */
enum { FIRST_METHOD = 3 };
#define ELEMENTWISE_ROW(name, ...) {#name, 0, SIZE_MAX, "works element by element", builtin_##name},
#define REDUCING_ROW(name, ...)                                                                    \
    {#name, 0, SIZE_MAX, "reduces an array, whole or along an axis", builtin_##name},

const builtin_def operation_table[] = {
    {"fuse", 1, 1, "turns an expression over arrays into one kernel", builtin_fuse},
    {"arange", 1, SIZE_MAX, "makes an array of evenly spaced numbers", builtin_arange},
    {"random", 1, SIZE_MAX, "makes an array of uniform random numbers", builtin_uniform,
     random_members},
    {"astype", 0, SIZE_MAX, "converts an array to another element type", builtin_astype},
    {"copy", 0, SIZE_MAX, "copies an array, in C order unless order=\"F\"", builtin_copy},
    {"fill", 0, SIZE_MAX, "stores one number in every element", builtin_fill},
    {"matmul", 0, SIZE_MAX, "multiplies matrices", builtin_matmul},
    {"reshape", 0, SIZE_MAX, "gives an array's elements in another shape", builtin_reshape},
    {"transpose", 0, SIZE_MAX, "gives a view with the axes in another order", builtin_transpose},
    // clang-format off
    REDUCING_OPERATIONS(REDUCING_ROW)
    ELEMENTWISE_OPERATIONS(ELEMENTWISE_ROW)
    // clang-format on
    {NULL},
};

/* The methods are the rows from FIRST_METHOD up to the first element-wise row, which is `add`. */
pk_status operation_method(void *user, pk_value self, const char *name, pk_value *out)
{
    lang *l = user;
    if (name_equals(name, "T"))
        return builtin_transpose(l, &self, 1, out);
    for (const builtin_def *row = operation_table + FIRST_METHOD; row->function != builtin_add;
         row++) {
        if (name_equals(row->name, name))
            return builtin_curry(l, row, self, out);
    }
    return PK_ERR_NAME;
}
