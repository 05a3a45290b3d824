/* linear.h: the nodes that the kernel of linear.cuh computes.
 *
 * Each has one term, and a new result. Its arrays are packed in C order, and aligned to 16 bytes.
 */
#ifndef OPS_NN_LINEAR_H
#define OPS_NN_LINEAR_H

#include "ops/functions/call.h"

/* The inputs of OP_linear and OP_rms_norm. A number stands for an array that is left out. */
enum { LINEAR_INPUT, LINEAR_WEIGHTS, LINEAR_SCALES, LINEAR_USES_MMA };
enum { NORM_INPUT, NORM_GAIN, NORM_EPSILON };

enum { LINEAR_TILE = 16, LINEAR_MAX_STAGED_TOKENS = 8, LINEAR_MAX_STAGED_BYTES = 32 << 10 };

/* Whether each block can keep all the tokens in shared memory, as a norm requires. */
static inline bool linear_can_stage(const array *input)
{
    return input->element_count * input->element_size <= LINEAR_MAX_STAGED_BYTES &&
           input->element_count <= LINEAR_MAX_STAGED_TOKENS * (size_t)input->shape[input->rank - 1];
}

/* A power of two. */
uint8_t linear_tokens_in_block(uint32_t tokens, bool uses_mma);

/* The RMS norm of the last dimension, as a node that a linear layer can compute for itself. Gives
 * nil if the input does not suit that. `gain` is nil, or a vector of the right length. */
pk_value linear_norm(op_call *, const array *input, pk_value gain, double epsilon);

/* Adds overlap.cuh and linear.cuh. */
void linear_add_source(text *out);

#endif
