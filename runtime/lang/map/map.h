/* map.h: the parts of Map. A spec is an immutable expression for one argument of a function that
 * Map wraps. */
#ifndef LANG_MAP_MAP_H
#define LANG_MAP_MAP_H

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
    size_t steps; /* 1, plus the steps of its operands */
    /* These are borrowed from the list `parts`. Releasing a list does not recurse, so deep nesting
     * cannot overflow the stack. */
    pk_value key, function;
    const pk_value *operands;
    size_t count;
    pk_value parts;
} spec;

/* `key` and `function` are nil where the kind has none. `caller` names the function in messages. */
pk_status spec_new(const char *caller, spec_kind, pk_value key, pk_value function,
                   const pk_value *operands, size_t count, pk_value *out);

bool spec_is(pk_value);

/* Fails unless every value is a spec. */
pk_status spec_check(const char *caller, const pk_value *values, size_t count);
pk_status spec_check_function(const char *caller, pk_value function);

/* The value must have passed spec_check(). */
static inline const spec *spec_of(pk_value value)
{
    return (const spec *)value.as.object;
}

static inline const char *spec_name(const spec *s)
{
    return pk_string_text(s->key, NULL);
}

/* Appends the spec as source text. */
void spec_describe(const spec *, text *out);

/* ---- mapped.c ---- */

/* The caller has checked `specs`. `result` is a spec or nil, and `description` a string or nil. */
pk_status mapped_new(pk_value function, const pk_value *specs, size_t count, pk_value result,
                     pk_value description, pk_value *out);

/* ---- shred.c ---- */

/* Presents a sequence of records as a record of sequences. */
pk_status shred_new(pk_value source, pk_value *out);

/* pk_get(), but it checks the index first. A host's sequence may return nil for one that is out of
 * range. */
pk_status shred_checked_get(pk_value sequence, int64_t index, pk_value *out);

#endif
