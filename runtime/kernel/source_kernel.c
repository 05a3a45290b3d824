/* source_kernel.c: finds the program of a source that a kernel is to run in.
 *
 * A source's first compile holds all its kernels, except the instances of templates that are named
 * later. Each of those needs another program, which has its own copy of every variable.
 *
 * Invariant: if a kernel that buildkernel has returned changes a variable, then every returned
 * kernel that names the variable is in the same program. So a variable is used in two copies only
 * if it keeps its initial value. */
#include "kernel/programs.h"

#include "compile/source_names.h"
#include "compile/types/demangle.h"

#include <string.h>

typedef struct {
    kernel_context *kernels;
    unit_request request; /* which names the kernel */
    const char *name;
    program *first;
} search;

/* ---- Describing ---- */

/* NULL if no kernel has the name, or if several have. */
static const unit_kernel *find_name(const unit *code, const char *name)
{
    const unit_kernel *found = NULL;
    for (size_t number = 0; number < code->kernel_count; number++) {
        const unit_kernel *k = &code->kernels[number];
        if (!source_names_equal(k->name, name))
            continue;
        if (found && strcmp(found->symbol, k->symbol) != 0)
            return NULL;
        found = found ? found : k;
    }
    return found;
}

static bool is_described(const unit_kernel *k)
{
    return k && k->is_typed && !unit_kernel_lacks_layout(k);
}

/* One compile describes all of a program's kernels. Struct layouts cost a second compile, which is
 * made only if the kernel needs a layout. */
static pk_status describe_all(const search *s, program *in, const unit_kernel **k)
{
    unit_request request = s->request;
    request.kernel_count = 0;
    for (int pass = 0; pass < 2 && *k && !is_described(*k); pass++) {
        const unit *described;
        request.wants_layouts = unit_kernel_lacks_layout(*k);
        TRY(programs_describe(s->kernels, &request, in, &described));
        *k = find_name(described, s->name);
    }
    return PK_OK;
}

/* PK_ERR_NAME if the program lacks the kernel. */
static pk_status describe(const search *s, program *in, const unit_kernel **out)
{
    *out = find_name(in->code, s->name);
    TRY(describe_all(s, in, out));
    if (is_described(*out))
        return PK_OK;
    const unit *described; /* only the compiler can tell what the name means */
    TRY(programs_describe(s->kernels, &s->request, in, &described));
    *out = &described->kernels[0];
    return PK_OK;
}

/* ---- Claiming variables. These need the lock. ---- */

static bool conflicts(const program *other, const char *symbol, const unit_variable_use *use)
{
    for (size_t i = 0; i < other->code->variable_count; i++) {
        const program_claim *claim = &other->claims[i];
        if (claim->is_named && (claim->is_changed || use->is_changed) &&
            demangle_same_symbol(other->code->variables[i].symbol, symbol))
            return true;
    }
    return false;
}

/* Claims the kernel's variables in this program, and returns NULL. If one of them conflicts with
 * its copy in another program, claims nothing and returns that variable. */
static const unit_variable *claim_variables(const search *s, program *in, const unit_kernel *k)
{
    const unit_variable_use *end = k->uses + k->use_count;
    for (const unit_variable_use *use = k->uses; use < end; use++) {
        const unit_variable *variable = &in->code->variables[use->variable];
        for (const program *other = s->first; other && use->is_named; other = other->next)
            if (other != in && conflicts(other, variable->symbol, use))
                return variable;
    }
    for (const unit_variable_use *use = k->uses; use < end; use++) {
        in->claims[use->variable].is_named |= use->is_named;
        in->claims[use->variable].is_changed |= use->is_changed;
    }
    return NULL;
}

static pk_status claim_oldest(const search *s, const char *symbol, program **out)
{
    const unit_variable *conflict = NULL;
    for (*out = s->first; *out; *out = (*out)->next) {
        const unit_kernel *k = unit_find_symbol((*out)->code, symbol);
        if (k && !(conflict = claim_variables(s, *out, k)))
            return PK_OK;
    }
    return error_set(PK_ERR_UNSUPPORTED,
                     "kernel '%s' cannot share the variable '%s' with the kernels that were built "
                     "from this source before it\n"
                     "  a template's instances must be compiled together: instantiate them in the "
                     "source, or name them in buildmodule(source, kernels=[...])",
                     s->name, conflict ? conflict->name : "");
}

/* ---- Choosing a program ---- */

/* Gives a program that has the kernel, and the kernel as described for that program. */
static pk_status locate(const search *s, program **in, const unit_kernel **out)
{
    TRY(sched_lock_if_open(s->kernels->scheduler));
    program *listing = s->first;
    while (!find_name(listing->code, s->name) && listing->next)
        listing = listing->next;
    sched_unlock(s->kernels->scheduler);
    if (find_name(listing->code, s->name))
        return describe(s, *in = listing, out);
    if (!strchr(s->name, '<')) {
        pk_status status = describe(s, *in = s->first, out);
        if (status != PK_ERR_NAME) /* A cast or a macro may name an instance too. */
            return status;
    }
    TRY(programs_compile_later(s->kernels, &s->request, s->first, in));
    return describe(s, *in, out);
}

static pk_status choose(const search *s, program **in, const unit_kernel **out)
{
    program *found_in;
    TRY(locate(s, &found_in, out));
    TRY(sched_lock_if_open(s->kernels->scheduler));
    pk_status status = claim_oldest(s, (*out)->symbol, in);
    sched_unlock(s->kernels->scheduler);
    return status == PK_OK && *in != found_in ? describe(s, *in, out) : status;
}

pk_status source_kernel(kernel_context *kernels, const unit_request *request,
                        const signature *declared, pk_value *out)
{
    search s = {kernels, *request, declared->name};
    s.request.kernels = &s.name;
    s.request.kernel_count = 1;
    s.request.lists_all = s.request.wants_layouts = true;
    unit_request first = s.request;
    first.may_lack_kernels = !strchr(s.name, '<');
    TRY(programs_compile(kernels, &first, false, &s.first));

    program *chosen = NULL;
    const unit_kernel *described = NULL;
    pk_status status = choose(&s, &chosen, &described);
    if (status == PK_OK) {
        unit_kernel named = *described;
        named.name = declared->name;
        status = kernel_from_description(kernels, chosen, &named, declared, out);
    }
    programs_release(kernels, s.first, false);
    return status;
}
