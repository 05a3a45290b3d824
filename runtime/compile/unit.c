/* unit.c: a unit's lists, and their memory. */
#include "compile/unit.h"

#include "compile/source_names.h"
#include "compile/types/demangle.h"
#include "compile/types/probe.h"
#include "compile/unit_ptx.h"

#include <stdlib.h>
#include <string.h>

/* Where the lists and the strings of a copy go. With no memory yet, it only measures them. */
typedef struct {
    char *memory;
    size_t used;
} request_storage;

static void *keep_bytes(request_storage *to, const void *bytes, size_t size)
{
    void *kept = to->memory && bytes ? memcpy(to->memory + to->used, bytes, size) : NULL;
    to->used += (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    return kept;
}

static const char *keep_string(request_storage *to, const char *string)
{
    return string ? keep_bytes(to, string, strlen(string) + 1) : NULL;
}

static const char *const *keep_strings(request_storage *to, const char *const *list, size_t count)
{
    const char **kept = (const char **)keep_bytes(to, (const void *)list, count * sizeof *list);
    for (size_t i = 0; i < count; i++) {
        const char *string = keep_string(to, list[i]);
        if (kept)
            kept[i] = string;
    }
    return kept;
}

static unit_request keep_request(request_storage *to, unit_request copy)
{
    copy.source = keep_string(to, copy.source);
    copy.path = keep_string(to, copy.path);
    unit_source *others = keep_bytes(to, copy.others, copy.other_count * sizeof *others);
    for (size_t i = 0; i < copy.other_count; i++) {
        unit_source kept = {keep_string(to, copy.others[i].source),
                            keep_string(to, copy.others[i].path)};
        if (others)
            others[i] = kept;
    }
    copy.others = others;
    copy.kernels = keep_strings(to, copy.kernels, copy.kernel_count);
    copy.options = keep_strings(to, copy.options, copy.option_count);
    copy.include_dirs = keep_strings(to, copy.include_dirs, copy.include_dir_count);
    copy.compiled = NULL;
    copy.dependencies = NULL;
    copy.files_read = NULL;
    return copy;
}

unit_request *unit_request_copy(const unit_request *self)
{
    request_storage measured = {NULL, sizeof *self};
    keep_request(&measured, *self);
    unit_request *copy = malloc(measured.used);
    if (copy)
        *copy = keep_request(&(request_storage){(char *)copy, sizeof *self}, *self);
    return copy;
}

const char **unit_request_add_option(unit_request *request, const char *option)
{
    const char **options = (const char **)calloc(request->option_count + 1, sizeof *options);
    if (!options)
        return NULL;
    for (size_t i = 0; i < request->option_count; i++)
        options[i] = request->options[i];
    options[request->option_count++] = option;
    request->options = options;
    return options;
}

void unit_kernel_free(unit_kernel *self)
{
    free(self->name);
    free(self->symbol);
    free(self->uses);
    parameters_free(&self->parameters);
    *self = (unit_kernel){0};
}

pk_status unit_kernel_copy(const unit_kernel *from, unit_kernel *out)
{
    *out = *from;
    out->name = strdup(from->name);
    out->symbol = strdup(from->symbol);
    out->uses = calloc(from->use_count + 1, sizeof *out->uses);
    TRY(parameters_copy(&from->parameters, &out->parameters));
    if (!out->name || !out->symbol || !out->uses)
        return error_no_memory();
    if (from->use_count)
        memcpy(out->uses, from->uses, from->use_count * sizeof *out->uses);
    return PK_OK;
}

void unit_free(unit *self)
{
    for (size_t i = 0; i < self->kernel_count; i++)
        unit_kernel_free(&self->kernels[i]);
    for (size_t i = 0; i < self->variable_count; i++) {
        free(self->variables[i].name);
        free(self->variables[i].symbol);
    }
    free(self->kernels);
    free(self->variables);
    free(self->cubin);
    free(self->ptx);
    *self = (unit){0};
}

unit_kernel *unit_find_symbol(const unit *self, const char *symbol)
{
    /* Prefer an exact match: linked code may have the same name in the file scopes of several
     * sources. */
    for (size_t i = 0; i < self->kernel_count; i++)
        if (strcmp(self->kernels[i].symbol, symbol) == 0)
            return &self->kernels[i];
    for (size_t i = 0; i < self->kernel_count; i++)
        if (demangle_same_symbol(self->kernels[i].symbol, symbol))
            return &self->kernels[i];
    return NULL;
}

bool unit_kernel_lacks_layout(const unit_kernel *self)
{
    for (size_t i = 0; i < self->parameters.count; i++)
        if (parameter_lacks_layout(&self->parameters.items[i]))
            return true;
    return false;
}

bool unit_kernel_lacks_targets(const unit_kernel *self)
{
    for (size_t i = 0; i < self->parameters.count; i++)
        if (parameter_lacks_targets(&self->parameters.items[i]))
            return true;
    return false;
}

pk_status unit_add_variable(unit *self, const char *symbol, uint64_t size, bool is_constant)
{
    if (size > INT64_MAX)
        return error_set(PK_ERR_VALUE, "the variable '%s' is too large", symbol);
    unit_variable *all = reallocarray(self->variables, self->variable_count + 1, sizeof *all);
    if (!all)
        return error_no_memory();
    self->variables = all;
    unit_variable *added = &all[self->variable_count++];
    *added = (unit_variable){.symbol = strdup(symbol),
                             .size = size,
                             .is_constant = is_constant,
                             .element = PK_TYPE_UINT8,
                             .rank = 1,
                             .shape = {(int64_t)size}};
    return added->symbol ? demangle_symbol(symbol, &added->name, NULL, 0) : error_no_memory();
}

pk_status unit_append_kernel(unit *self, const ptx_symbol *entry)
{
    unit_kernel *all = reallocarray(self->kernels, self->kernel_count + 1, sizeof *all);
    if (!all)
        return error_no_memory();
    self->kernels = all;
    unit_kernel *added = &all[self->kernel_count++];
    *added = (unit_kernel){.symbol = strdup(entry->name)};
    return added->symbol ? probe_symbol(entry, added) : error_no_memory();
}

pk_status unit_name_parameters(const char *source, unit_kernel *self)
{
    size_t count = self->parameters.count;
    c_token *names = calloc(count + 1, sizeof *names);
    if (!names)
        return error_no_memory();
    source_parameter_names(source, self->name, names, count);
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++) {
        text name = {0};
        if (names[i].length)
            text_append(&name, names[i].start, names[i].length);
        else
            text_format(&name, "param%zu", i + 1);
        free(self->parameters.items[i].name);
        self->parameters.items[i].name = name.data;
        status = text_status(&name);
    }
    free(names);
    return status;
}

static pk_status assume_the_worst(const unit *self, unit_kernel *added)
{
    added->leaves_arguments = added->prints = true;
    if (!(added->uses = calloc(self->variable_count + 1, sizeof *added->uses)))
        return error_no_memory();
    for (uint32_t i = 0; i < self->variable_count; i++)
        added->uses[added->use_count++] = (unit_variable_use){i, !self->variables[i].is_constant};
    return PK_OK;
}

pk_status unit_add_kernel(unit *self, const char *symbol, const unit_slot *slots, size_t slot_count)
{
    ptx_symbol *params = calloc(slot_count + 1, sizeof *params);
    if (!params)
        return error_no_memory();
    for (size_t i = 0; i < slot_count; i++)
        params[i] = (ptx_symbol){.next = i + 1 < slot_count ? &params[i + 1] : NULL,
                                 .type = ".b8",
                                 .size = slots[i].size,
                                 .offset = slots[i].offset,
                                 .alignment = 1};
    pk_status status = unit_append_kernel(
        self, &(ptx_symbol){.name = symbol, .params = slot_count ? params : NULL});
    free(params);
    TRY(status);
    unit_kernel *added = &self->kernels[self->kernel_count - 1];
    TRY(unit_name_parameters("", added));
    return assume_the_worst(self, added);
}
