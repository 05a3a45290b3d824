/* quantize.h: weights that are stored as small integers and their scales. */
#ifndef OPS_NN_QUANTIZE_H
#define OPS_NN_QUANTIZE_H

#include "ops/functions/call.h"

/* A weight is its integer times the scale of its group, which is a run of columns in one row. Both
 * arrays are packed in C order, but may start at any element of their buffers.
 *
 *   8 bits  values: int8[rows][columns]       scales: [rows], so a group is a whole row
 *   4 bits  values: uint8[rows][columns / 2]  scales: [rows][columns / group_size]
 *
 * A nibble is its integer plus 8, and the low one is the even column. A scale may be negative. */
typedef struct {
    const array *values, *scales; /* the scales are float16, bfloat16, float32 or float64 */
    int bits;
    int64_t group_size; /* even for 4 bits; 0 if there are no columns */
    int64_t rows, columns;
} quantized;

/* Reads a pair (values, scales), whose arrays the call then keeps. Gives false for anything else,
 * such as a plain weight. A pair whose parts do not fit also gives false, and fails the call. */
bool quantized_read(op_call *, pk_value, quantized *out);

/* The weights, each rounded once to a floating type, in a new array of [rows][columns]. */
pk_value quantized_expand(op_call *, const quantized *, pk_type);

#endif
