/* expression.h: what one generated kernel computes, and NumPy's rules for its types. */
#ifndef OPS_EXPRESSION_H
#define OPS_EXPRESSION_H

#include "array/array.h"
#include "core/element_type.h"
#include "ops/table.h"

enum { MAX_TERMS = 255, MAX_INPUTS = 48, NO_TYPE = 255 };

/* Every field is a byte, so there is no padding, and terms can be hashed and compared as keys. */
typedef struct {
    uint8_t op;
    uint8_t args[3]; /* earlier terms; for OP_input, the input's number */
    uint8_t wanted;  /* the result's type, or NO_TYPE to follow the rule */
    /* expression_resolve() sets the rest. */
    uint8_t type;
    uint8_t work; /* what the operands are converted to; NO_TYPE leaves them as they are */
    bool is_weak; /* made only of untyped host numbers, so it takes the other operand's type */
    bool exponent_is_unchecked; /* an integer power whose exponent's sign only the device knows */
} term;

/* The last term is the result, and no other is a reduction. These terms have no row of code:
 *
 *   OP_index      The element's position in C order, or along dimension args[0] - 1 if that is set.
 *   OP_displaced  The element of input 0 that lies args[0] elements further on in memory. It must
 *                 be the last term, and its result must go to a new array. */
typedef struct {
    size_t count;
    term terms[MAX_TERMS];
} expression;

/* These give the new term's number. The caller checks that `count` is below MAX_TERMS. */
uint8_t expression_add(expression *, operation, const uint8_t *args, unsigned wanted);
uint8_t expression_input(expression *, size_t number);

static inline const term *expression_root(const expression *e)
{
    return &e->terms[e->count - 1];
}

/* Types every term. Each input is an array, a number or a boolean. */
pk_status expression_resolve(expression *, const pk_value *inputs);

/* Takes the smallest exponent of an integer power, and fails if it is negative. Accepts nil. */
pk_status expression_check_exponent(pk_value least);

/* An untyped host number counts as the widest of its kind. */
pk_type type_of_input(pk_value);

/* The common type of an operand and an untyped host number, which counts only by its kind. */
pk_type type_with_weak(pk_type strong, pk_type weak);

/* Fails unless NumPy's "same_kind" rule lets a result be stored in this type. */
pk_status type_check_store(pk_type result, pk_type stored);

#endif
