/* unit_ptx.c: finds a unit's kernels and variables in its PTX, and what each kernel touches. */
#include "kernel/unit_ptx.h"

#include "core/value.h"
#include "kernel/access.h"

#include <stdlib.h>
#include <string.h>

pk_status unit_parse_ptx(const char *ptx, ptx_module **out)
{
    ptx_error error;
    if ((*out = ptx_read(ptx, &error)))
        return PK_OK;
    if (error.out_of_memory)
        return error_no_memory();
    return error_set(PK_ERR_COMPILE, "cannot read the PTX, at line %d: %s", error.line,
                     error.message);
}

bool unit_is_kernel(const ptx_symbol *symbol)
{
    return symbol && symbol->kind == PTX_ENTRY && symbol->has_body;
}

static bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* String literals, the math library's tables, and the thousand constants that libcu++ emits.
 * Nothing writes them, so no launch needs ordering by them. */
static bool is_toolkit_constant(const char *symbol)
{
    static const char *const plain[] = {"$", "__unnamed_", "__cudart_", "__const_$"};
    static const char *const namespaces[] = {
        "4cuda3std", "4cuda3__4", "18cooperative_groups", "3cub", "6thrust", "2nv6target", "St"};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (starts_with(symbol, plain[i]))
            return true;
    if (!starts_with(symbol, "_ZN"))
        return false;
    const char *name = symbol + strlen("_ZN");
    char *first;
    size_t length = strtoul(name, &first, 10);
    if (starts_with(first, "_INTERNAL_"))
        name = first + strnlen(first, length);
    for (size_t i = 0; i < COUNT_OF(namespaces); i++)
        if (starts_with(name, namespaces[i]))
            return true;
    return false;
}

static bool is_variable(const ptx_symbol *symbol)
{
    return (symbol->kind == PTX_GLOBAL || symbol->kind == PTX_CONST) && !symbol->is_extern &&
           symbol->size && !is_toolkit_constant(symbol->name);
}

static bool has_kernel(const unit *self, const char *symbol)
{
    for (size_t i = 0; i < self->kernel_count; i++)
        if (strcmp(self->kernels[i].symbol, symbol) == 0)
            return true;
    return false;
}

pk_status unit_add_contents(unit *self, const ptx_module *tree, bool wants_kernels)
{
    for (const ptx_symbol *s = tree->symbols; s; s = s->next) {
        if (is_variable(s))
            TRY(unit_add_variable(self, s->name, s->size, s->kind == PTX_CONST));
        else if (wants_kernels && unit_is_kernel(s) && !has_kernel(self, s->name))
            TRY(unit_append_kernel(self, s));
    }
    return PK_OK;
}

/* ---- Accesses ---- */

static bool may_be_pointer(const parameter *p)
{
    return p->kind == PARAMETER_POINTER ||
           (p->kind == PARAMETER_UNTYPED && p->size == sizeof(uint64_t));
}

static pk_status note_variables(const unit *self, const ptx_module *tree, const unsigned char *uses,
                                unit_kernel *kernel)
{
    free(kernel->uses);
    kernel->use_count = 0;
    if (!(kernel->uses = calloc(self->variable_count + 1, sizeof *kernel->uses)))
        return error_no_memory();
    for (uint32_t i = 0; i < self->variable_count; i++) {
        const ptx_symbol *variable = ptx_find(tree, self->variables[i].symbol);
        unsigned use = variable ? uses[variable->id] : 0;
        if (use)
            kernel->uses[kernel->use_count++] =
                (unit_variable_use){i, use & ACCESS_WRITES, use & ACCESS_ESCAPES};
    }
    return PK_OK;
}

static pk_status note_report(const unit *self, const ptx_module *tree, const ptx_symbol *entry,
                             const access_report *report, unit_kernel *kernel)
{
    parameter *p = kernel->parameters.items;
    for (const ptx_symbol *slot = entry->params; slot; slot = slot->next, p++) {
        p->reads = report->uses[slot->id] & ACCESS_READS;
        p->writes = report->uses[slot->id] & ACCESS_WRITES;
        p->escapes = report->uses[slot->id] & ACCESS_ESCAPES;
    }
    kernel->leaves_arguments = report->leaves_arguments;
    kernel->prints = report->prints;
    kernel->syncs_grid = report->syncs_grid;
    return note_variables(self, tree, report->uses, kernel);
}

static pk_status infer(const unit *self, const ptx_module *tree, unit_kernel *kernel)
{
    const ptx_symbol *entry = ptx_find(tree, kernel->symbol);
    size_t count = 0;
    for (const ptx_symbol *slot = entry ? entry->params : NULL; slot; slot = slot->next)
        count++;
    if (!unit_is_kernel(entry) || count != kernel->parameters.count)
        return error_set(PK_ERR_VALUE, "kernel '%s' does not match its PTX", kernel->name);
    bool *is_pointer = calloc(count + 1, sizeof *is_pointer);
    if (!is_pointer)
        return error_no_memory();
    for (size_t i = 0; i < count; i++)
        is_pointer[i] = may_be_pointer(&kernel->parameters.items[i]);
    access_report report = {0};
    pk_status status = access_infer(tree, entry, is_pointer, &report);
    if (status == PK_OK)
        status = note_report(self, tree, entry, &report, kernel);
    free(report.uses);
    free(is_pointer);
    return status;
}

pk_status unit_infer_again(const unit *self, unit_kernel *kernel)
{
    ptx_module *tree;
    TRY(unit_parse_ptx(self->ptx, &tree));
    pk_status status = infer(self, tree, kernel);
    ptx_free(tree);
    return status;
}

/* ---- Whole units ---- */

static uint32_t static_shared_bytes(const ptx_symbol *entry)
{
    uint64_t bytes = 0;
    for (const ptx_symbol *v = entry->variables; v; v = v->next) {
        if (v->kind != PTX_SHARED)
            continue;
        if (v->alignment)
            bytes += (v->alignment - bytes % v->alignment) % v->alignment;
        bytes += v->size;
    }
    return (uint32_t)bytes;
}

pk_status unit_finish(unit *self, const ptx_module *tree, const char *source)
{
    const char *number = tree->target ? strpbrk(tree->target, "0123456789") : NULL;
    self->architecture = number ? (int)strtol(number, NULL, 10) : 0;
    for (size_t i = 0; i < self->kernel_count; i++) {
        unit_kernel *kernel = &self->kernels[i];
        TRY(unit_name_parameters(source, kernel));
        TRY(infer(self, tree, kernel));
        kernel->resources.shared_bytes = static_shared_bytes(ptx_find(tree, kernel->symbol));
    }
    return PK_OK;
}

pk_status unit_from_ptx(const char *ptx, unit *out)
{
    *out = (unit){0};
    ptx_module *tree;
    TRY(unit_parse_ptx(ptx, &tree));
    out->ptx = strdup(ptx);
    pk_status status = out->ptx ? unit_add_contents(out, tree, true) : error_no_memory();
    if (status == PK_OK)
        status = unit_finish(out, tree, "");
    if (status != PK_OK)
        unit_free(out);
    ptx_free(tree);
    return status;
}
