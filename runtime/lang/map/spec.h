/* spec.h: a spec is a recipe for one argument of a function that Map wraps. It is immutable. */
#ifndef LANG_MAP_SPEC_H
#define LANG_MAP_SPEC_H

#include "core/value.h"

typedef enum {
    SPEC_ARGUMENT, /* Map.arg(key) */
    SPEC_MEMBER,   /* operand.key */
    SPEC_ELEMENT,  /* operand[key] */
    SPEC_MAP,      /* operand.map(function) */
    SPEC_SHRED,    /* operand.shred() */
    SPEC_SIZE,     /* Map.size(operands) */
    SPEC_STORE,    /* Map.value(key, function, operands) */
    SPEC_LOAD      /* Map.value(key) */
} spec_kind;

typedef struct {
    pk_object base;
    spec_kind kind;
    size_t steps; /* itself, and those of its operands */
    /* `parts` owns these, since a list releases what nests without recursion. */
    pk_value key, function;
    const pk_value *operands;
    size_t count;
    pk_value parts;
} spec;

/* `key` and `function` are nil where the kind has none. `caller` names the function in messages. */
pk_status spec_new(const char *caller, spec_kind, pk_value key, pk_value function,
                   const pk_value *operands, size_t count, pk_value *out);

bool spec_is(pk_value);

/* Fails unless all are specs. */
pk_status spec_check(const char *caller, const pk_value *values, size_t count);
pk_status spec_check_function(const char *caller, pk_value function);

/* For a value that spec_check() has passed. */
static inline const spec *spec_of(pk_value value)
{
    return (const spec *)value.as.object;
}

static inline const char *spec_name(const spec *s)
{
    return pk_string_text(s->key, NULL);
}

/* Appends the expression that made it. */
void spec_describe(const spec *, text *out);

#endif
