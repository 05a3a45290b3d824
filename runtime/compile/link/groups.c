/* groups.c: the connected components of the graph of imports. Sources that need nothing of each
 * other stay apart, so they may define the same names. */
#include "compile/link/groups.h"

#include "compile/link/symbols.h"
#include "compile/types/demangle.h"

#include <stdlib.h>

bool groups_may_share_variable(const unit *a, const unit *b)
{
    for (size_t i = 0; i < a->variable_count; i++)
        for (size_t j = 0; j < b->variable_count; j++)
            if (strcmp(a->variables[i].name, b->variables[j].name) == 0)
                return true;
    return false;
}

static void join(size_t *leaders, size_t count, size_t a, size_t b)
{
    size_t kept = a < b ? a : b, dropped = a < b ? b : a;
    for (size_t i = 0; i < count; i++)
        leaders[i] = leaders[i] == dropped ? kept : leaders[i];
}

/* The two compilers may mangle one function differently, so between them only its name counts. The
 * link then builds both parts with nvcc. */
static pk_status may_define(const link_part *part, const link_part *user, const char *symbol,
                            bool *out)
{
    *out = link_part_exports(part, symbol);
    if (*out || !part->code->nvrtc_major == !user->code->nvrtc_major)
        return PK_OK;
    char *wanted = NULL;
    pk_status status = demangle_symbol(symbol, &wanted, NULL, 0);
    for (const ptx_symbol *s = part->tree->symbols; s && status == PK_OK && !*out; s = s->next) {
        char *name = NULL;
        if (link_part_exports(part, s->name))
            status = demangle_symbol(s->name, &name, NULL, 0);
        *out = name && strcmp(name, wanted) == 0;
        free(name);
    }
    free(wanted);
    return status;
}

static pk_status join_imports(const link_set *set, size_t user, size_t *leaders)
{
    const ptx_module *tree = set->parts[user].tree;
    for (const ptx_symbol *s = tree->symbols; s; s = s->next) {
        for (size_t i = 0; i < set->count && link_symbol_is_import(tree, s); i++) {
            bool defines;
            TRY(may_define(&set->parts[i], &set->parts[user], s->name, &defines));
            if (defines)
                join(leaders, set->count, leaders[user], leaders[i]);
        }
    }
    return PK_OK;
}

pk_status groups_join(const unit *const *units, size_t count, size_t *leaders)
{
    static const unit empty = {.ptx = (char *)".version 8.0 .target sm_80"};
    link_set set = {0};
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = link_set_add(&set, "", units[i]->ptx ? units[i] : &empty);
    for (size_t user = 0; user < count && status == PK_OK; user++)
        status = join_imports(&set, user, leaders);
    link_set_free(&set);
    return status;
}
