/* kernel.c: makes kernel values, and gives their members.
 *
 * Each value has its own signature and launch count, and may share its program. */
#include "compile/source_names.h"
#include "compile/unit_ptx.h"
#include "kernel/arguments/cache.h"
#include "kernel/declared.h"
#include "kernel/launch.h"

#include <stdlib.h>
#include <string.h>

/* ---- Members ---- */

static pk_status get_name(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    return value_string(self->code.name, out);
}

static pk_status get_ptx(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    const char *ptx = self->program->code->ptx;
    return ptx ? value_string(ptx, out) : PK_OK;
}

static pk_status get_compiler(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    bool is_bound = self->origin.file.tag != PK_NIL;
    return is_bound ? PK_OK : value_string(unit_compiler(self->program->code), out);
}

static pk_status get_launch_count(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    *out = pk_uint(atomic_load_explicit(&self->launch_count, memory_order_relaxed));
    return PK_OK;
}

static pk_status parameter_record(const parameter *p, pk_value *out)
{
    const char *access = p->kind != PARAMETER_POINTER ? NULL : p->writes ? "inout" : "in";
    record_builder fields = {0};
    record_add_string(&fields, "name", p->name);
    record_add_string(&fields, "type", p->type);
    record_add_string(&fields, "access", access);
    return record_finish(&fields, out);
}

static pk_status get_parameters(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    pk_value *items;
    TRY(value_new_list(self->code.parameters.count, &items, out));
    pk_status status = PK_OK;
    for (size_t i = 0; i < self->code.parameters.count && status == PK_OK; i++)
        status = parameter_record(&self->code.parameters.items[i], &items[i]);
    return value_keep_if(status, out);
}

/* If a header has changed, the kernel goes without them. */
static pk_status add_targets(kernel *self, parameter_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *targets = NULL;
        pk_status status = parameter_lacks_targets(&list->items[i])
                               ? cache_find_targets(self, i, &targets)
                               : PK_OK;
        if (status != PK_ERR_STATE)
            TRY(status);
        if (targets && !(list->items[i].targets = strdup(targets)))
            return error_no_memory();
    }
    return PK_OK;
}

static pk_status unlisted_member(pk_object *object, const char *name, pk_value *out)
{
    if (strcmp(name, RECIPE_MEMBER) != 0)
        return value_no_member(object, name);
    kernel *self = (kernel *)object;
    TRY(kernel_context_check_open(self->kernels));
    unit_kernel described;
    pk_status status = unit_kernel_copy(&self->code, &described);
    /* With no source to go with it, another process could not find the targets. */
    if (status == PK_OK && self->origin.source.tag == PK_NIL)
        status = add_targets(self, &described.parameters);
    if (status == PK_OK)
        status = recipe_record(&self->origin, self->program->code, &described, out);
    unit_kernel_free(&described);
    return status;
}

static pk_status kernel_describe(pk_object *object, text *out)
{
    const kernel *self = (kernel *)object;
    text_format(out, "kernel %s(", self->code.name);
    parameters_describe(&self->code.parameters, out);
    text_add(out, ")");
    return PK_OK;
}

static void kernel_destroy(pk_object *object)
{
    kernel *self = (kernel *)object;
    bool has_changed_variables = false;
    for (size_t i = 0; self->variables && i < self->code.use_count; i++) {
        has_changed_variables |= self->launch_count && self->code.uses[i].writes;
        pk_release(self->variables[i]);
    }
    cache_free(self);
    programs_release(self->kernels, self->program, has_changed_variables);
    free(self->variables);
    free(self->offsets);
    unit_kernel_free(&self->code);
    recipe_free(&self->origin);
    free(self);
}

static const member_def kernel_members[] = {
    {"name", get_name},
    {"ptx", get_ptx},
    {"compiler", get_compiler},
    {"launchCount", get_launch_count},
    {"parameters", get_parameters},
    {NULL},
};

const object_class kernel_class = {
    .name = "kernel",
    .destroy = kernel_destroy,
    .members = kernel_members,
    .member = unlisted_member,
    .call = launch_configure,
    .describe = kernel_describe,
};

/* ---- Choosing a unit's kernel ---- */

static bool has_name(const unit_kernel *candidate, const char *name)
{
    return source_names_equal(candidate->name, name) || strcmp(candidate->symbol, name) == 0;
}

static pk_status refuse_unknown(const unit *code, const char *name)
{
    text known = {0};
    for (size_t i = 0; i < code->kernel_count; i++)
        text_format(&known, "%s%s", i ? ", " : "", code->kernels[i].name);
    error_format("the module has no kernel '%s'\n  its kernels are: %s", name,
                 code->kernel_count ? text_string(&known) : "none");
    text_free(&known);
    return PK_ERR_NAME;
}

static pk_status refuse_ambiguous(const unit *code, const char *name)
{
    text known = {0};
    for (size_t i = 0; i < code->kernel_count; i++) {
        if (!has_name(&code->kernels[i], name))
            continue;
        text_format(&known, "\n  %s: (", code->kernels[i].symbol);
        parameters_describe(&code->kernels[i].parameters, &known);
        text_add(&known, ")");
    }
    error_format("kernel '%s' is overloaded: give a signature that fits just one, or its symbol%s",
                 name, text_string(&known));
    text_free(&known);
    return PK_ERR_NAME;
}

static int match_score(const unit_kernel *candidate, const char *name, const signature *list)
{
    if (!has_name(candidate, name))
        return 0;
    return 1 + (list && declared_fits(list, &candidate->parameters, false)) +
           (list && declared_fits(list, &candidate->parameters, true));
}

static const signature *list_of(const signature *declared)
{
    return declared && declared->has_list ? declared : NULL;
}

pk_status kernel_choose(const unit *code, const char *name, const signature *declared,
                        const unit_kernel **out)
{
    int best = 0;
    bool is_tied = false;
    for (size_t i = 0; i < code->kernel_count; i++) {
        int score = match_score(&code->kernels[i], name, list_of(declared));
        if (score > best) {
            best = score;
            is_tied = false;
            *out = &code->kernels[i];
        } else if (score && score == best) {
            is_tied |= strcmp(code->kernels[i].symbol, (*out)->symbol) != 0;
        }
    }
    if (!best)
        return refuse_unknown(code, name);
    return is_tied ? refuse_ambiguous(code, name) : PK_OK;
}

/* ---- Making a value ---- */

static pk_status apply_signature(kernel *self, const signature *list)
{
    const unit *code = self->program->code;
    bool is_untyped = false;
    for (size_t i = 0; i < self->code.parameters.count; i++)
        is_untyped |= self->code.parameters.items[i].kind == PARAMETER_UNTYPED;
    if (is_untyped && !list)
        TRY(unit_guess_types(code, &self->code));
    if (list)
        TRY(declared_apply(list, self->code.name, !code->ptx, &self->code.parameters));
    return is_untyped && code->ptx ? unit_infer_again(code, &self->code) : PK_OK;
}

/* PTX gives the parameters' offsets, but only the driver knows those of an over-aligned value and
 * of the parameters after it. */
static pk_status query_offset(kernel *self, size_t index)
{
    scheduler *sched = self->kernels->scheduler;
    TRY(sched_lock_if_open(sched));
    backend *device = sched->backend;
    pk_status status = PK_OK;
    if (device->ops->parameter_offset)
        status = device->ops->parameter_offset(device, self->function->function, index,
                                               &self->code.parameters.items[index].offset);
    sched_unlock(sched);
    return status == PK_OK ? PK_OK
                           : error_prefix(status, "cannot call kernel '%s': ", self->code.name);
}

static pk_status find_offsets(kernel *self)
{
    if (!(self->offsets = calloc(self->code.parameters.count + 1, sizeof *self->offsets)))
        return error_no_memory();
    bool is_portable = true;
    for (size_t i = 0; i < self->code.parameters.count; i++) {
        const parameter *p = &self->code.parameters.items[i];
        if (p->kind != PARAMETER_POINTER && p->alignment > BACKEND_PORTABLE_ALIGNMENT)
            is_portable = false;
        if (!is_portable)
            TRY(query_offset(self, i));
        self->offsets[i] = p->offset;
    }
    return PK_OK;
}

static pk_status find_variables(kernel *self)
{
    if (!(self->variables = calloc(self->code.use_count + 1, sizeof *self->variables)))
        return error_no_memory();
    for (size_t i = 0; i < self->code.use_count; i++) {
        program_variable found;
        TRY(program_find_variable(self->kernels->scheduler, self->kernels->arrays, self->program,
                                  self->code.uses[i].variable, &found));
        self->variables[i] = found.array;
    }
    return PK_OK;
}

static pk_status set_up(kernel *self, const unit_kernel *described, const signature *list)
{
    const unit *code = self->program->code;
    size_t index = (size_t)(unit_find_symbol(code, described->symbol) - code->kernels);
    TRY(unit_kernel_copy(described, &self->code));
    TRY(apply_signature(self, list));
    TRY(program_find_function(self->kernels->scheduler, self->program, index, &self->function));
    TRY(find_offsets(self));
    return find_variables(self);
}

pk_status kernel_from_description(kernel_context *kernels, program *loaded,
                                  const unit_kernel *described, const signature *declared,
                                  pk_value *out)
{
    *out = pk_nil();
    kernel *self = object_new_owned(&kernel_class, sizeof *self, kernels->scheduler->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->kernels = kernels;
    self->program = loaded;
    programs_retain(kernels, loaded);
    *out = value_of(PK_OBJECT, self);
    return value_keep_if(set_up(self, described, list_of(declared)), out);
}

pk_status kernel_from_program(kernel_context *kernels, program *loaded, const char *name,
                              const signature *declared, pk_value *out)
{
    const unit_kernel *chosen = NULL;
    *out = pk_nil();
    TRY(kernel_choose(loaded->code, name, declared, &chosen));
    return kernel_from_description(kernels, loaded, chosen, declared, out);
}

pk_status recipe_attach(const recipe *code, const char *name, const signature *declared,
                        pk_value *value)
{
    kernel *self = value_as(*value, &kernel_class);
    return value_keep_if(recipe_for_kernel(code, name, declared, &self->origin), value);
}
