/* unit_ptx.c: finds a unit's kernels and variables in its PTX, and what each kernel touches. */
#include "compile/unit_ptx.h"

#include "compile/types/fields_find.h"
#include "compile/types/named_types.h"
#include "core/value.h"
#include "ptx/access.h"
#include "ptx/dump.h"
#include "ptx/print.h"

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

static bool is_among(const unit_kernel *kernels, size_t count, const char *symbol)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(kernels[i].symbol, symbol) == 0)
            return true;
    return false;
}

pk_status unit_add_contents(unit *self, const ptx_module *tree, bool wants_kernels)
{
    size_t named = self->kernel_count;
    for (const ptx_symbol *s = tree->symbols; s; s = s->next) {
        if (is_variable(s))
            TRY(unit_add_variable(self, s->name, s->size, s->kind == PTX_CONST));
        else if (wants_kernels && unit_is_kernel(s) && ptx_find(tree, s->name) == s &&
                 !is_among(self->kernels, named, s->name))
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

typedef struct {
    ptx_module *own_tree; /* if it had to be read */
    ir_module ir;
    access_analysis *analysis;
    uint32_t *variable_at; /* by symbol id: its index in the unit, plus 1 */
    /* Of the last kernel. */
    const ptx_symbol *entry;
    const access_report *report;
} inference;

/* Reads the unit's PTX if `tree` is NULL. Close the inference whatever this returns. */
static pk_status inference_open(const unit *self, const ptx_module *tree, inference *out)
{
    *out = (inference){0};
    if (!tree) {
        TRY(unit_parse_ptx(self->ptx, &out->own_tree));
        tree = out->own_tree;
    }
    if (!(out->variable_at = calloc(tree->symbol_count + 1, sizeof *out->variable_at)))
        return error_no_memory();
    for (uint32_t i = 0; i < self->variable_count; i++) {
        const ptx_symbol *variable = ptx_find(tree, self->variables[i].symbol);
        if (variable)
            out->variable_at[variable->id] = i + 1;
    }
    TRY(ir_open(&out->ir, tree, IR_LAST_PASS));
    return access_open(&out->ir, &out->analysis);
}

static void inference_close(inference *in)
{
    access_close(in->analysis);
    ir_close(&in->ir);
    free(in->variable_at);
    ptx_free(in->own_tree);
}

static pk_status infer(inference *in, const unit_kernel *kernel)
{
    const ptx_symbol *entry = in->entry = ptx_find(in->ir.tree, kernel->symbol);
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
    pk_status status = access_infer(in->analysis, entry, is_pointer, &in->report);
    free(is_pointer);
    return status;
}

static int by_variable(const void *a, const void *b)
{
    uint32_t x = ((const unit_variable_use *)a)->variable,
             y = ((const unit_variable_use *)b)->variable;
    return (x > y) - (x < y);
}

static pk_status note_variables(const inference *in, unit_kernel *kernel)
{
    const access_report *report = in->report;
    free(kernel->uses);
    kernel->use_count = 0;
    if (!(kernel->uses = calloc(report->variable_count + 1, sizeof *kernel->uses)))
        return error_no_memory();
    for (size_t i = 0; i < report->variable_count; i++) {
        size_t id = report->variables[i]->id;
        unsigned use = report->uses[id];
        if (in->variable_at[id])
            kernel->uses[kernel->use_count++] =
                (unit_variable_use){in->variable_at[id] - 1, use & ACCESS_WRITES,
                                    use & ACCESS_ESCAPES, use & ACCESS_NAMED, use & ACCESS_CHANGED};
    }
    qsort(kernel->uses, kernel->use_count, sizeof *kernel->uses, by_variable);
    return PK_OK;
}

static pk_status describe_accesses(inference *in, unit_kernel *kernel)
{
    TRY(infer(in, kernel));
    const access_report *report = in->report;
    parameter *p = kernel->parameters.items;
    for (const ptx_symbol *slot = in->entry->params; slot; slot = slot->next, p++) {
        p->reads = report->uses[slot->id] & ACCESS_READS;
        p->writes = report->uses[slot->id] & ACCESS_WRITES;
        p->escapes = report->uses[slot->id] & ACCESS_ESCAPES;
    }
    kernel->leaves_arguments = report->leaves_arguments;
    kernel->hides_addresses = report->hides_addresses;
    kernel->prints = report->prints;
    kernel->uses_device_runtime = report->uses_device_runtime;
    /* If an earlier inference ruled out a grid sync, that stands. It may have known more than this
     * PTX shows. */
    bool was_inferred = kernel->uses != NULL;
    kernel->syncs_grid = report->syncs_grid && (kernel->syncs_grid || !was_inferred);
    return note_variables(in, kernel);
}

pk_status unit_infer_again(const unit *self, unit_kernel *kernel)
{
    inference in;
    pk_status status = inference_open(self, NULL, &in);
    if (status == PK_OK)
        status = describe_accesses(&in, kernel);
    inference_close(&in);
    return status;
}

pk_status unit_infer_with_slots(const unit *self, unit_kernel *kernel, ptx_slot_list slots,
                                uint32_t *slot_uses)
{
    inference in;
    pk_status status = inference_open(self, NULL, &in);
    if (status == PK_OK) {
        access_assume(in.analysis, slots, slot_uses);
        status = describe_accesses(&in, kernel);
    }
    inference_close(&in);
    return status;
}

static pk_status guess_type(parameter *p, bool is_address)
{
    /* Its `type` is a PTX type, such as ".u32", unless it is an array of bytes. */
    if (p->type[0] != '.') {
        p->kind = PARAMETER_STRUCT;
        return PK_OK;
    }
    p->kind = is_address ? PARAMETER_POINTER : PARAMETER_SCALAR;
    p->lanes = 1;
    if (is_address) {
        p->array_types = EVERY_TYPE;
        p->alignment = 1;
    } else {
        element_integer_type(p->size, true, &p->element);
    }
    char *type = strdup(is_address ? "void*" : pk_type_name(p->element));
    if (!type)
        return error_no_memory();
    free(p->type);
    p->type = type;
    return PK_OK;
}

static pk_status guess_types(inference *in, unit_kernel *kernel)
{
    TRY(infer(in, kernel));
    parameter *p = kernel->parameters.items;
    for (const ptx_symbol *slot = in->entry->params; slot; slot = slot->next, p++)
        if (p->kind == PARAMETER_UNTYPED)
            TRY(guess_type(p, in->report->uses[slot->id] & ACCESS_IS_ADDRESS));
    return PK_OK;
}

pk_status unit_guess_types(const unit *self, unit_kernel *kernel)
{
    if (!self->ptx || !starts_with(kernel->symbol, "_Z"))
        return error_set(
            PK_ERR_TYPE,
            "kernel '%s' needs a signature: its code does not tell its parameters' types",
            kernel->name);
    inference in;
    pk_status status = inference_open(self, NULL, &in);
    if (status == PK_OK)
        status = guess_types(&in, kernel);
    inference_close(&in);
    return status;
}

static bool is_in_doubt(const parameter *real, const signature_parameter *declared)
{
    return real->kind == PARAMETER_UNTYPED && may_be_pointer(real) &&
           declared->passing == SIGNATURE_VALUE && declared->type->kind == SIGNATURE_NUMBER;
}

static pk_status check_numbers(inference *in, const unit_kernel *k, const signature *declared)
{
    TRY(infer(in, k));
    size_t i = 0;
    for (const ptx_symbol *slot = in->entry->params; slot; slot = slot->next, i++)
        if (in->report->uses[slot->id] & ACCESS_IS_ADDRESS &&
            is_in_doubt(&k->parameters.items[i], &declared->parameters[i]))
            return error_set(PK_ERR_TYPE,
                             "the signature does not match kernel '%s': parameter %zu is "
                             "declared '%s', and is a pointer",
                             k->name, i + 1, declared->parameters[i].type->name);
    return PK_OK;
}

pk_status unit_check_declared(const unit *self, const unit_kernel *k, const signature *declared)
{
    bool has_doubt = false;
    for (size_t i = 0; i < declared->count && declared->count == k->parameters.count; i++)
        has_doubt |= is_in_doubt(&k->parameters.items[i], &declared->parameters[i]);
    if (!self->ptx || !has_doubt)
        return PK_OK;
    inference in;
    pk_status status = inference_open(self, NULL, &in);
    if (status == PK_OK)
        status = check_numbers(&in, k, declared);
    inference_close(&in);
    return status;
}

static pk_status print_pass(const unit *self, inference *in, int pass, text *out)
{
    TRY(inference_open(self, NULL, in));
    if (pass != DUMP_ACCESSES) {
        in->ir.last_pass = (ir_pass)pass; /* No function has been built yet. */
        TRY(dump_passes(&in->ir));
    }
    for (size_t i = 0; i < self->kernel_count && pass == DUMP_ACCESSES; i++) {
        TRY(infer(in, &self->kernels[i]));
        TRY(access_add_notes(in->analysis));
    }
    return ir_print(&in->ir, out);
}

pk_status unit_print_pass(const unit *self, int pass, text *out)
{
    inference in;
    pk_status status = print_pass(self, &in, pass, out);
    inference_close(&in);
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

/* Reads the unit's PTX if `tree` is NULL. */
static pk_status analyze(unit *self, const ptx_module *tree)
{
    self->revision = UNIT_REVISION;
    inference in;
    pk_status status = inference_open(self, tree, &in);
    for (size_t i = 0; i < self->kernel_count && status == PK_OK; i++)
        status = describe_accesses(&in, &self->kernels[i]);
    if (status == PK_OK && in.ir.tree->is_debug)
        status = fields_from_debug(self->ptx, self);
    if (status == PK_OK)
        status = fields_from_loads(in.ir.tree, self);
    inference_close(&in);
    return status;
}

pk_status unit_analyze(unit *self, const ptx_module *tree)
{
    self->architecture = ptx_architecture(tree);
    return analyze(self, tree);
}

pk_status unit_finish(unit *self, const ptx_module *tree, const char *source)
{
    TRY(unit_analyze(self, tree));
    for (size_t number = 0; number < self->kernel_count; number++) {
        unit_kernel *k = &self->kernels[number];
        TRY(unit_name_parameters(source, k));
        if (!k->resources.shared_bytes)
            k->resources.shared_bytes = static_shared_bytes(ptx_find(tree, k->symbol));
    }
    return PK_OK;
}

pk_status unit_revise(unit *self)
{
    if (!self->ptx || self->revision >= UNIT_REVISION)
        return PK_OK;
    for (size_t k = 0; k < self->kernel_count; k++)
        for (size_t i = 0; i < self->kernels[k].parameters.count; i++)
            TRY(named_type_refine(&self->kernels[k].parameters.items[i]));
    return analyze(self, NULL);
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
