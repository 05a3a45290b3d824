/* generate.h: the CUDA source for a form.
 *
 * Its kernel takes the partial states of its reductions, which may be null; an address for each
 * slot; each number, as a float, a double or a 64-bit integer in eight bytes; and then the Geometry
 * of walk.cuh. A form that reduces has a second kernel with the same parameters, which merges the
 * partial states. */
#ifndef OPS_CODEGEN_GENERATE_H
#define OPS_CODEGEN_GENERATE_H

#include "ops/codegen/form.h"

/* `names` has the kernels' names. */
pk_status generate_source(const kernel_form *, const char *const names[2], text *out);

/* Defines `operate(v0, v1)`: an operation of one or two operands of the type `work`, whose result
 * is yet to be converted to `type`. It follows types.cuh. */
void generate_operation(operation, pk_type work, pk_type type, text *out);

/* The text of types.cuh. */
const char *generate_types_source(void);

#endif
