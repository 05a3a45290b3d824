/* function.h: the table of array functions. To add one, write it and give it a row. */
#ifndef OPS_FUNCTIONS_FUNCTION_H
#define OPS_FUNCTIONS_FUNCTION_H

#include "core/value.h"

typedef struct op_call op_call;

/* `args` has one borrowed value for each parameter of the signature. The result is borrowed too:
 * it is an argument, a number, or something that the call keeps. See call.h. */
typedef pk_value array_function(op_call *, const pk_value *args);

/* `names` are separated by '|'. "linalg.det" is a member of a namespace, ".sum" is a method of
 * arrays, and "ufunc.at" is a member of every element-wise function, whose name it gets first.
 *
 * `signature` lists the parameters, as in "@x|a, axis=nil, *, out=nil":
 *   @x        The argument becomes an array, unless it is nil. A number gets rank 0.
 *   x|a       The keyword has two spellings. `help` shows the first.
 *   n=1       The default: nil, true, false or a number. A 'string' is shown, but arrives as nil.
 *   *rest     A list of the other positional arguments. After it, or a bare *, come only keywords.
 *   out       The function may ignore it. Its result is then stored there. A host buffer arrives
 *             as nil, and gets the result afterwards.
 *   device    The function ignores it. It has been checked to be nil or the back end's name.
 *
 * R counts from 1, and learns where from a row's words (bindings/r/package/R/one_based.R):
 *   - Axes are in a parameter named axis, axes, axis1, dim, source or destination, and positions in
 *     one named indices, index, kth or sorter. That file lists the position parameters of nn.
 *   - If the result is positions, `help` starts with "gives the position". In a tuple, the name of
 *     such an item ends in "indices".
 *   - If positions count through the flat array and there is no `axis`, `help` says "flat".
 *
 * A row with no signature is a property if it has a function, and else a namespace. A table ends
 * with a row whose `names` is NULL. */
typedef struct {
    const char *names, *signature, *help;
    array_function *function;
    int variant; /* for a function that serves several rows */
} function_row;

#define FUNCTION_TABLES(X)                                                                         \
    X(elementwise)                                                                                 \
    X(numeric)                                                                                     \
    X(bit)                                                                                         \
    X(reducing)                                                                                    \
    X(statistics)                                                                                  \
    X(type)                                                                                        \
    X(creation)                                                                                    \
    X(fft)                                                                                         \
    X(convolve)                                                                                    \
    X(generator)                                                                                   \
    X(sampling)                                                                                    \
    X(random)                                                                                      \
    X(range)                                                                                       \
    X(diagonal)                                                                                    \
    X(axes)                                                                                        \
    X(repeating)                                                                                   \
    X(strides)                                                                                     \
    X(difference)                                                                                  \
    X(grid)                                                                                        \
    X(joining)                                                                                     \
    X(shape)                                                                                       \
    X(taking)                                                                                      \
    X(histogram)                                                                                   \
    X(scan)                                                                                        \
    X(sort)                                                                                        \
    X(set)                                                                                         \
    X(quantile)                                                                                    \
    X(product)                                                                                     \
    X(einsum)                                                                                      \
    X(composed_product)                                                                            \
    X(solve)                                                                                       \
    X(spectral)                                                                                    \
    X(fit)                                                                                         \
    X(token)                                                                                       \
    X(paged)                                                                                       \
    X(linear)                                                                                      \
    X(norm)                                                                                        \
    X(quantize)                                                                                    \
    X(normalization)                                                                               \
    X(attention)                                                                                   \
    X(sample)                                                                                      \
    X(activation)

#define X(name) extern const function_row name##_functions[];
FUNCTION_TABLES(X)
#undef X

enum { FUNCTION_MAX_NAME = 32, FUNCTION_MAX_PARAMETERS = 12, NO_PARAMETER = 255 };

/* A row under one of its names, with its signature parsed. It lives as long as the process. */
typedef struct {
    char name[FUNCTION_MAX_NAME];
    const function_row *row;
    uint8_t count, positional, out, device, rest; /* the last three may be NO_PARAMETER */
    uint16_t required, arrays;                    /* a bit for each parameter */
    pk_value defaults[FUNCTION_MAX_PARAMETERS];
} function_def;

/* Every function, sorted by name. So the members of a namespace follow it. */
const function_def *function_list(size_t *count);

/* Finds "owner.name", or "name" if `owner` is NULL. Gives NULL for an unknown one, and sets no
 * error. */
const function_def *function_find(const char *owner, const char *name);

/* The name of a function within `owner`, or NULL if it is no member of that. */
const char *function_name_within(const function_def *, const char *owner);

/* The functions within `owner`. The methods of arrays are within "". */
const function_def *function_members(const char *owner, size_t *count);

/* A list of the names within `owner`. */
pk_status function_member_names(const char *owner, pk_value *out);

/* The number of the parameter that has this spelling, or NO_PARAMETER. */
unsigned function_parameter(const function_def *, const char *keyword);

/* Appends the name of one parameter. */
void function_describe_parameter(const function_def *, unsigned number, text *out);

/* Appends "(x, axis=nil, *, out=nil)", without the first `skipped` parameters. */
void function_describe_signature(const function_def *, unsigned skipped, text *out);

/* The function of every element-wise row. Its variant is the operation. */
array_function function_elementwise;

#endif
