/* recipe.c: keeps what a kernel was made from, and turns that into a record.
 *
 * Invariant: a recipe never names a file. It holds the source if it can, because source suits any
 * GPU. If the source reads the user's headers, which may be missing or different on another
 * machine, the record holds the compiled code instead, as a bundle. */
#include "kernel/recipe.h"

#include "compile/cache/dependencies.h"
#include "compile/image/bundle.h"
#include "compile/image/file_copy.h"

#include <stdlib.h>
#include <string.h>

/* ---- Making recipes ---- */

static bool may_read_user_headers(const unit_request *request)
{
    if (request->include_dir_count)
        return true;
    dependency_list files;
    bool may = dependencies_record(request, &files) != PK_OK || files.is_unreliable;
    for (size_t i = 0; i < files.count; i++)
        may |= files.items[i].state.kind == DEPENDENCY_HEADER && files.items[i].state.exists;
    dependencies_free(&files);
    return may;
}

pk_status recipe_from_request(const unit_request *request, pk_value source, recipe *out)
{
    *out = (recipe){.is_module = request->wants_all};
    unit_request each = *request;
    for (size_t i = 0; i <= request->other_count; i++) {
        each.source = i ? request->others[i - 1].source : request->source;
        if (may_read_user_headers(&each))
            return PK_OK;
    }
    out->source = pk_retain(source);
    TRY(value_string_list(request->options, request->option_count, &out->options));
    return out->is_module
               ? value_string_list(request->kernels, request->kernel_count, &out->kernels)
               : PK_OK;
}

pk_status recipe_for_kernel(const recipe *code, const char *name, const signature *declared,
                            recipe *out)
{
    *out = (recipe){.source = pk_retain(code->source),
                    .file = pk_retain(code->file),
                    .options = pk_retain(code->options),
                    .kernels = pk_retain(code->kernels),
                    .is_module = code->is_module};
    TRY(value_string(name, &out->name));
    if (!declared || !declared->has_list)
        return PK_OK;
    text list = {0};
    text_add(&list, "(");
    signature_describe_list(declared, &list);
    text_add(&list, ")");
    return value_from_text(&list, &out->parameters);
}

void recipe_free(recipe *self)
{
    pk_value parts[] = {self->source,     self->file,    self->name,
                        self->parameters, self->options, self->kernels};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        pk_release(parts[i]);
    *self = (recipe){0};
}

/* ---- Making records ---- */

static pk_status record_of(const char *builder, image_bytes code, const recipe *rest, pk_value *out)
{
    pk_value bytes;
    TRY(pk_string((const char *)code.data, code.size, &bytes));
    record_builder fields = {0};
    record_add_string(&fields, "builder", builder);
    record_add(&fields, "code", bytes);
    record_add(&fields, "name", pk_retain(rest->name));
    record_add(&fields, "parameters", pk_retain(rest->parameters));
    record_add(&fields, "options", pk_retain(rest->options));
    record_add(&fields, "kernels", pk_retain(rest->kernels));
    return record_finish(&fields, out);
}

/* The unit's description of this kernel may be incomplete, so `described` replaces it. */
static pk_status write_bundle(unit code, const unit_kernel *described, text *out)
{
    static const unsigned char source_name[] = "kernel.cu";
    unit_kernel *kernels = calloc(code.kernel_count, sizeof *kernels);
    if (!kernels)
        return error_no_memory();
    for (size_t i = 0; i < code.kernel_count; i++)
        kernels[i] =
            strcmp(code.kernels[i].symbol, described->symbol) == 0 ? *described : code.kernels[i];
    code.kernels = kernels;
    text body = {0};
    pk_status status = bundle_write_code(&code, &body);
    bundle_begin(out, BUNDLE_MAGIC);
    bundle_add(out, BUNDLE_SOURCE, (image_bytes){source_name, sizeof source_name});
    bundle_add(out, BUNDLE_CODE, image_of_text(&body));
    text_free(&body);
    free(kernels);
    return status == PK_OK ? bundle_end(out) : status;
}

static pk_status record_of_unit(const recipe *self, const unit *loaded, const unit_kernel *code,
                                pk_value *out)
{
    text bundle = {0};
    recipe rest = {.parameters = self->parameters};
    pk_status status = write_bundle(*loaded, code, &bundle);
    if (status == PK_OK)
        status = value_string(code->symbol, &rest.name);
    if (status == PK_OK)
        status = record_of("bindkernel", image_of_text(&bundle), &rest, out);
    pk_release(rest.name);
    text_free(&bundle);
    return status;
}

pk_status recipe_record(const recipe *self, const unit *loaded, const unit_kernel *code,
                        pk_value *out)
{
    if (self->is_module && code->use_count)
        return error_set(PK_ERR_UNSUPPORTED,
                         "it uses its module's variable '%s', whose contents would stay behind; "
                         "pass that data as an argument, or build the module where it is to run",
                         loaded->variables[code->uses[0].variable].name);
    if (self->file.tag != PK_NIL)
        return record_of("bindkernel", file_copy_bytes(self->file), self, out);
    if (self->source.tag == PK_NIL)
        return record_of_unit(self, loaded, code, out);
    image_bytes source;
    source.data = (const unsigned char *)pk_string_text(self->source, &source.size);
    return record_of(self->is_module ? "buildmodule" : "buildkernel", source, self, out);
}

pk_status recipe_record_of_expression(const char *expression, pk_value *out)
{
    return record_of("fuse", (image_bytes){(const unsigned char *)expression, strlen(expression)},
                     &(recipe){0}, out);
}

static void add_extents(record_builder *fields, const char *name, const uint32_t extents[3])
{
    pk_value list, items[] = {pk_int(extents[0]), pk_int(extents[1]), pk_int(extents[2])};
    fields->failed |= pk_list(items, COUNT_OF(items), &list) != PK_OK;
    record_add(fields, name, list);
}

pk_status recipe_record_of_launch(pk_value kernel, const backend_launch *shape, pk_value *out)
{
    record_builder fields = {0};
    record_add(&fields, "kernel", pk_retain(kernel));
    add_extents(&fields, "grid", shape->grid);
    add_extents(&fields, "block", shape->block);
    record_add(&fields, "shared_bytes", pk_int(shape->shared_bytes));
    if (shape->cluster[0])
        add_extents(&fields, "cluster",
                    (uint32_t[]){shape->cluster[0], shape->cluster[1], shape->cluster[2]});
    return record_finish(&fields, out);
}
