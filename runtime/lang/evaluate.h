/* evaluate.h: expressions, as the statements around them use them. */
#ifndef LANG_EVALUATE_H
#define LANG_EVALUATE_H

#include "lang/state.h"
#include "parser/script.h"

/* One run of one script. */
typedef struct {
    lang *lang;
    const char *failed_at;
    const node *jump; /* a break or continue, on its way to its loop */
    uint64_t steps;
} interpreter;

/* A failure points at the innermost node that claims it. */
static inline pk_status blame(interpreter *in, const node *n, pk_status status)
{
    if (status != PK_OK && !in->failed_at)
        in->failed_at = n->at;
    return status;
}

/* An expression or an assignment. *out is given as nil, and left nil on failure. */
pk_status evaluate_node(interpreter *, const node *, pk_value *out);

pk_status evaluate_condition(interpreter *, const node *, bool *out);

#endif
