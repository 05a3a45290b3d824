/* table.c: the rows of table.h, as data. */
#include "ops/table.h"

#include <string.h>

const operation_def operations[] = {
#define X(name, symbol, arity, rule, floats, rest)                                                 \
    {#name, symbol, arity, RULE_##rule, floats, rest},
    ALL_OPERATIONS(X)
#undef X
};

bool operation_named(const char *name, operation *out)
{
    for (*out = 0; *out < OP_input; ++*out) {
        if (strcmp(operations[*out].name, name) == 0)
            return true;
    }
    return false;
}

bool operation_of_symbol(const char *symbol, size_t arity, operation *out)
{
    for (*out = 0; *out < OP_input; ++*out) {
        const operation_def *def = &operations[*out];
        if (def->symbol && def->arity == arity && strcmp(def->symbol, symbol) == 0)
            return true;
    }
    return false;
}
