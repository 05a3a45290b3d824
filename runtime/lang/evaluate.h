/* evaluate.h: evaluates expressions for interpreter.c, which runs the statements. */
#ifndef LANG_EVALUATE_H
#define LANG_EVALUATE_H

#include "lang/state.h"
#include "parser/script.h"

/* The state of one run of a script. */
typedef struct {
    lang *lang;
    const char *failed_at;
    const node *jump; /* a break or continue that its loop has yet to handle */
    uint64_t steps;
} interpreter;

/* Records `n` as the position of a failure, unless a node inside it was recorded first. */
static inline pk_status locate_error(interpreter *in, const node *n, pk_status status)
{
    if (status != PK_OK && !in->failed_at)
        in->failed_at = n->at;
    return status;
}

/* Evaluates an expression or an assignment. *out must be nil, and stays nil on failure. */
pk_status evaluate_node(interpreter *, const node *, pk_value *out);

pk_status evaluate_condition(interpreter *, const node *, bool *out);

#endif
