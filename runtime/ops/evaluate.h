/* evaluate.h: the one path from an expression and its inputs to a result. */
#ifndef OPS_EVALUATE_H
#define OPS_EVALUATE_H

#include "ops/extents.h"
#include "ops/state.h"

/* The memory order of a new result. */
typedef enum { RESULT_AS_INPUTS, RESULT_IN_C_ORDER, RESULT_IN_F_ORDER } result_order;

/* Every field is borrowed. */
typedef struct {
    const char *name; /* of the kernel */
    expression *expression;
    const pk_value *inputs; /* operands, as ops.h defines them */
    size_t input_count;
    pk_value out; /* the array to fill; nil for a new one */
    result_order order;
    pk_value axis; /* of a reduction: nil for all, a number, or a sequence */
    bool keeps_dimensions;
    const extents *shape; /* optional: what the inputs broadcast to, if all are numbers */
} evaluation;

/* Submits the work to the window, and gives the result's array, which may have rank 0. It waits
 * only to check an integer exponent that is not a host's number. */
pk_status evaluate(ops *, const evaluation *, pk_value *out);

/* Converts `source` to `type`. The result goes in `into`, or in a new array if that is nil. */
pk_status evaluate_cast(ops *, pk_value source, pk_type, pk_value into, result_order,
                        pk_value *out);

/* Fails unless `given` is nil, or an array that can take a result of this type and shape. */
pk_status evaluate_check_out(pk_value given, pk_type, const extents *);

#endif
