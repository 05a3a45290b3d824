/* table.c: the rows of table.h, as data. */
#include "ops/table.h"

#include "core/value.h"

const operation_def operations[] = {
#define CODE(floats, integers, ...) floats, integers
#define X(name, symbol, arity, rule, domain, ...)                                                  \
    {#name, symbol, arity, RULE_##rule, DOMAIN_##domain, CODE(__VA_ARGS__, )},
    ALL_OPERATIONS(X)
#undef X
};

bool operation_named(const char *name, operation *out)
{
    for (*out = 0; *out < OP_moments; ++*out) {
        if (name_equals(operations[*out].name, name))
            return true;
    }
    return false;
}

bool operation_of_symbol(const char *symbol, size_t arity, operation *out)
{
    for (*out = 0; *out < OP_input; ++*out) {
        const operation_def *def = &operations[*out];
        if (def->symbol && def->arity == arity && name_equals(def->symbol, symbol))
            return true;
    }
    return false;
}
