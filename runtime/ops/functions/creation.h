/* creation.h: arrays that are computed from numbers and each element's index. */
#ifndef OPS_FUNCTIONS_CREATION_H
#define OPS_FUNCTIONS_CREATION_H

#include "ops/evaluate.h"
#include "ops/functions/call.h"

/* Fills a new array with `inputs[0] + inputs[1] * t`, where t is the expression's last term. */
pk_status create_scaled(ops *, evaluation, pk_type, const extents *shape, pk_value *out);

#endif
