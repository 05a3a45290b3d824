/* elementwise.h: runs one operation of table.h. */
#ifndef OPS_FUNCTIONS_ELEMENTWISE_H
#define OPS_FUNCTIONS_ELEMENTWISE_H

#include "ops/evaluate.h"
#include "ops/functions/call.h"

/* The caller sets the inputs and the output in the evaluation. Unless `type` is NO_TYPE, the
 * operands are cast to it, and so is the result. */
pk_status operation_apply(ops *, operation, unsigned type, evaluation, pk_value *out);
pk_value call_operation(op_call *, operation, unsigned type, evaluation);

/* Adds a term to an expression, as in TERM(&e, square, NO_TYPE, x), and gives its number. */
#define TERM(e, op, wanted, ...) expression_add(e, OP_##op, (const uint8_t[]){__VA_ARGS__}, wanted)

#endif
