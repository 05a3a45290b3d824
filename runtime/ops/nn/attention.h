/* attention.h: runs the kernels of attention.cuh on operands that have been checked. */
#ifndef OPS_NN_ATTENTION_H
#define OPS_NN_ATTENTION_H

#include "ops/functions/call.h"

enum { ATTENTION_QUERY, ATTENTION_KEY, ATTENTION_VALUE, ATTENTION_MASK, ATTENTION_RESULT };
enum { ATTENTION_OPERANDS = ATTENTION_RESULT + 1 };

/* Each operand is [..., heads, tokens, size], with any strides, and broadcasts to the result's
 * leading dimensions. Only the mask may be NULL. There is at least one key, and one result. */
typedef struct {
    const array *operands[ATTENTION_OPERANDS];
    int64_t group; /* the consecutive query heads that share a head of the keys and values */
    double scale;
    bool is_causal;
} attention;

void attention_launch(op_call *, const attention *);

#endif
