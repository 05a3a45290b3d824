/* lang.c: creates and destroys a context's language state.
 *
 * Invariant: values in the scopes retain the context, which forms reference cycles. lang_close()
 * empties the scopes to break them. That also breaks the cycle of CU, which is its own member. */
#include "lang/builtin.h"
#include "lang/builtins/array_functions.h"
#include "lang/namespace.h"
#include "parser/script.h"

#include <stdlib.h>

static pk_status define_builtins(lang *l)
{
    pk_value root;
    TRY(namespace_new(l, SCRIPT_ROOT_NAMESPACE, &l->root, &root));
    pk_status status = scope_set(&l->root, SCRIPT_ROOT_NAMESPACE, root);
    pk_release(root);
    for (size_t i = 0; root_tables[i] && status == PK_OK; i++)
        status = builtin_define(l, root_tables[i], &l->root);
    return status == PK_OK ? array_functions_define(l) : status;
}

pk_status lang_open(scheduler *sched, array_context *arrays, kernel_context *kernels,
                    library_context *libraries, lang **out)
{
    *out = NULL;
    lang *l = malloc(sizeof *l);
    if (!l)
        return error_no_memory();
    *l = (lang){.sched = sched, .arrays = arrays, .kernels = kernels, .libraries = libraries};
    l->variables = SCOPE_INITIALIZER;
    l->functions = SCOPE_INITIALIZER;
    l->root = SCOPE_INITIALIZER;
    l->root.outer = &l->functions;
    pk_status status = define_builtins(l);
    if (status == PK_OK)
        status = ops_open(kernels, &l->ops);
    if (status != PK_OK) {
        lang_close(l);
        lang_destroy(l);
        return status;
    }
    view_extend_members(arrays, array_functions_method, l);
    view_extend_assignment(arrays, ops_assign, l->ops);
    *out = l;
    return PK_OK;
}

void lang_close(lang *l)
{
    /* In a child of fork(), a scope may be locked or half changed, so leave it alone. */
    if (!l || sched_is_inherited(l->sched))
        return;
    ops_close(l->ops);
    scope_close(&l->variables);
    scope_close(&l->root);
    scope_close(&l->functions);
}

void lang_destroy(lang *l)
{
    if (!l)
        return;
    ops_destroy(l->ops);
    scope_destroy(&l->variables);
    scope_destroy(&l->root);
    scope_destroy(&l->functions);
    free(l);
}
