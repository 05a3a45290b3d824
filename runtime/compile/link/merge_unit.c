/* merge_unit.c: carries the parts' descriptions over to the linked code.
 *
 * Only a part's compile knows the types of its kernels and variables. Only the linked code shows
 * what they access. */
#include "compile/link/merge.h"

#include "compile/nvcc/nvcc_files.h"
#include "compile/types/demangle.h"
#include "compile/unit_ptx.h"

#include <stdlib.h>

static bool has_variable(const unit *self, const char *symbol)
{
    for (size_t i = 0; i < self->variable_count; i++)
        if (strcmp(self->variables[i].symbol, symbol) == 0)
            return true;
    return false;
}

static bool has_kernel(const unit *self, const char *symbol, const char *name)
{
    for (size_t i = 0; i < self->kernel_count; i++)
        if (strcmp(self->kernels[i].symbol, symbol) == 0 &&
            (!name || strcmp(self->kernels[i].name, name) == 0))
            return true;
    return false;
}

/* Whether link-time optimization may have made this symbol of that one. It tells private symbols
 * apart by a '$' and a number, or nvcc has done so by a prefix. */
static bool may_be_renamed(const ptx_symbol *linked, const ptx_symbol *original)
{
    const char *name = nvcc_skip_static_prefix(linked->name);
    char *stem = strndup(name, strcspn(name, "$"));
    bool may = stem && linked->kind == original->kind && linked->size == original->size &&
               linked->has_body == original->has_body && !linked->is_extern &&
               demangle_same_symbol(stem, original->name);
    free(stem);
    return may;
}

/* NULL if the optimizer has removed it. */
static const char *find_symbol(const link_set *set, const link_part *part, const char *symbol,
                               const ptx_module *linked, const unit *so_far)
{
    const link_symbol *kept = link_set_find(set, part, ptx_find(part->tree, symbol));
    const ptx_symbol *s = ptx_find(linked, kept->name);
    if (s && s->kind == kept->source->kind && s->size == kept->source->size)
        return s->name;
    for (s = linked->symbols; s; s = s->next)
        if (may_be_renamed(s, kept->source) && !has_variable(so_far, s->name) &&
            !has_kernel(so_far, s->name, NULL))
            return s->name;
    return NULL;
}

static pk_status add_kernel(unit *self, const unit_kernel *described, const char *symbol)
{
    if (!symbol || has_kernel(self, symbol, described->name))
        return PK_OK;
    unit_kernel renamed = *described;
    renamed.symbol = (char *)symbol;
    renamed.resources = (unit_resources){.shared_bytes = described->resources.shared_bytes};
    /* Its compile could not rule out a grid sync in the code of another source. */
    renamed.syncs_grid |= described->hides_addresses;
    return unit_kernel_copy(&renamed, &self->kernels[self->kernel_count++]);
}

static pk_status add_variable(unit *self, const unit_variable *described, const char *symbol)
{
    if (!symbol || has_variable(self, symbol))
        return PK_OK;
    unit_variable *added = &self->variables[self->variable_count++];
    *added = *described;
    added->name = strdup(described->name);
    added->symbol = strdup(symbol);
    return added->name && added->symbol ? PK_OK : error_no_memory();
}

static pk_status add_descriptions(const link_set *set, const ptx_module *linked, unit *out)
{
    size_t kernels = 0, variables = 0;
    for (size_t i = 0; i < set->count; i++) {
        kernels += set->parts[i].code->kernel_count;
        variables += set->parts[i].code->variable_count;
    }
    out->kernels = calloc(kernels + 1, sizeof *out->kernels);
    out->variables = calloc(variables + 1, sizeof *out->variables);
    if (!out->kernels || !out->variables)
        return error_no_memory();
    for (const link_part *part = set->parts; part < set->parts + set->count; part++) {
        const unit *code = part->code;
        for (const unit_kernel *k = code->kernels; k < code->kernels + code->kernel_count; k++)
            TRY(add_kernel(out, k, find_symbol(set, part, k->symbol, linked, out)));
        for (size_t i = 0; i < code->variable_count; i++) {
            const unit_variable *v = &code->variables[i];
            TRY(add_variable(out, v, find_symbol(set, part, v->symbol, linked, out)));
        }
    }
    return PK_OK;
}

pk_status merge_unit(const link_set *set, const char *ptx, unit *out)
{
    *out = (unit){.nvrtc_major = set->parts->code->nvrtc_major,
                  .nvrtc_minor = set->parts->code->nvrtc_minor,
                  .ptx = strdup(ptx)};
    ptx_module *linked = NULL;
    pk_status status = out->ptx ? unit_parse_ptx(ptx, &linked) : error_no_memory();
    if (status == PK_OK)
        status = add_descriptions(set, linked, out);
    if (status == PK_OK)
        status = unit_analyze(out, linked);
    if (status != PK_OK)
        unit_free(out);
    ptx_free(linked);
    return status;
}
