/* reducing.h: reductions of only the elements that a mask chooses. */
#ifndef OPS_FUNCTIONS_REDUCING_H
#define OPS_FUNCTIONS_REDUCING_H

#include "ops/functions/elementwise.h"

/* Reads `where`, and gives a boolean view with the shape of `a`. Nil or true gives nil. */
pk_value reducing_mask(op_call *, pk_value where, const array *a);

/* How many elements of `a` each result takes. With no mask it is a host's number. */
pk_value reducing_count(op_call *, const array *a, pk_value mask, pk_value axis, pk_value keepdims);

#endif
