/* groups.c: the connected components of the graph of imports. Sources that need nothing of each
 * other stay apart, so they may define the same names. */
#include "compile/link/groups.h"

#include "compile/link/symbols.h"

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

pk_status groups_join(const unit *const *units, size_t count, size_t *leaders)
{
    static const unit empty = {.ptx = (char *)".version 8.0 .target sm_80"};
    link_set set = {0};
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = link_set_add(&set, "", units[i]->ptx ? units[i] : &empty);
    for (size_t user = 0; user < count && status == PK_OK; user++) {
        const ptx_module *tree = set.parts[user].tree;
        for (const ptx_symbol *s = tree->symbols; s; s = s->next)
            for (size_t i = 0; i < count && link_symbol_is_import(tree, s); i++)
                if (link_part_exports(&set.parts[i], s->name))
                    join(leaders, count, leaders[user], leaders[i]);
    }
    link_set_free(&set);
    return status;
}
