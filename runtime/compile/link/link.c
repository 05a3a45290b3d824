/* link.c: the steps of a link.
 *
 * Each source is compiled to relocatable PTX, and those are merged into one module. So inference,
 * the CPU back end and bundles see an ordinary unit. nvJitLink assembles it for a GPU. Without
 * nvJitLink the unit has only PTX, which the driver assembles when it loads it. */
#include "compile/link/link.h"

#include "compile/cache/cache.h"
#include "compile/compiler_options.h"
#include "compile/image/image.h"
#include "compile/link/assemble.h"
#include "compile/link/link_options.h"
#include "compile/link/merge.h"
#include "compile/nvrtc/toolkit.h"
#include "compile/unit_ptx.h"
#include "core/value.h"

#include <stdio.h>
#include <stdlib.h>

bool link_is_wanted(const unit_request *request)
{
    link_options asked = link_options_read(request);
    return !request->is_part &&
           (request->other_count || asked.is_relocatable || asked.is_optimized);
}

void link_identify_tools(text *out)
{
    static const char *const libraries[] = {"libnvJitLink.so.12", "libnvJitLink.so.13",
                                            "libcudart.so.12", "libcudart.so.13"};
    toolkit_search search = {0};
    toolkit_add_usual_roots(&search);
    text tried = {0};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (toolkit_locate_library(&search, libraries[i], path, &tried))
            toolkit_identify(out, path, "");
    text_free(&tried);
    text_free(&search.roots);
}

static bool has_relocatable_cubin(const unit *code)
{
    return code->cubin && cubin_is_relocatable((image_bytes){code->cubin, code->cubin_size});
}

bool link_is_pending(const unit *code)
{
    if (code->cubin)
        return has_relocatable_cubin(code);
    ptx_module *tree;
    bool imports = false;
    if (unit_parse_ptx(code->ptx, &tree) != PK_OK)
        return false;
    for (const ptx_symbol *s = tree->symbols; s; s = s->next)
        imports |= link_symbol_is_import(tree, s);
    ptx_free(tree);
    return imports;
}

/* ---- Linking ---- */

/* Where that cannot be done, the plain link stands: it differs only in speed. */
static pk_status optimize(const link_set *set, const unit_request *parts, unit *self)
{
    text ptx = {0};
    unit optimized = {0};
    pk_status status = assemble_optimized_ptx(parts, set->count, self, &ptx);
    if (status == PK_OK)
        status = merge_unit(set, text_string(&ptx), &optimized);
    text_free(&ptx);
    if (status == PK_OK) {
        unit_free(self);
        *self = optimized;
    } else if (status == PK_ERR_DRIVER || status == PK_ERR_COMPILE) {
        error_warn("linking without " LINK_OPTIMIZED_OPTION ": %s", pk_last_error());
        return PK_OK;
    }
    return status;
}

/* `parts` has the request of each part; NULL for no link-time optimization. */
static pk_status link_set_into(link_set *set, const unit_request *request,
                               const unit_request *parts, unit *out)
{
    *out = (unit){0};
    text ptx = {0};
    pk_status status = link_set_resolve(set);
    if (status == PK_OK)
        status = merge_ptx(set, &ptx);
    if (status == PK_OK)
        status = merge_unit(set, text_string(&ptx), out);
    text_free(&ptx);
    if (status == PK_OK && parts)
        status = optimize(set, parts, out);
    /* The compiler makes no cubin for the CPU, nor for a GPU that could not run it. */
    if (status == PK_OK && set->parts->code->cubin &&
        (status = assemble_unit(request, out)) == PK_ERR_DRIVER)
        status = PK_OK;
    if (status != PK_OK)
        unit_free(out);
    return status;
}

pk_status link_finish(const unit_request *request, unit *self)
{
    if (request->is_part || !has_relocatable_cubin(self))
        return PK_OK;
    unit part = *self;
    *self = (unit){0};
    link_set set = {0};
    pk_status status = link_set_add(&set, request->path ? request->path : "the source", &part);
    if (status == PK_OK)
        status = link_set_into(&set, request, NULL, self);
    link_set_free(&set);
    unit_free(&part);
    return status;
}

/* ---- Compiling the parts ---- */

static pk_status compile_part(const options *settings, const unit_request *request, unit *out,
                              dependency_list *all)
{
    unit_request part = *request;
    part.is_part = true;
    part.other_count = 0;
    const char **list = link_options_replace(&part, LINK_RELOCATABLE_OPTION);
    if (!list)
        return error_no_memory();
    dependency_list own;
    bool compiled;
    pk_status status = cache_compile_tracked(settings, &part, out, &compiled, &own);
    all->is_unreliable |= own.is_unreliable;
    for (size_t i = 0; i < own.count && status == PK_OK; i++)
        status = dependencies_add(all, &own.items[i], strlen(own.items[i].path));
    if (status != PK_OK)
        unit_free(out);
    dependencies_free(&own);
    free((void *)list);
    return status;
}

typedef struct {
    char text[sizeof "source 18446744073709551615"];
} source_label;

typedef struct {
    const options *settings;
    const unit_request *request;
    dependency_list *dependencies;
    size_t count;
    unit_request *parts;
    unit *units;
    source_label *labels;
    /* The request's kernels. Those before `placed` are in a part's request, in the parts' order. */
    const char **kernels;
    size_t placed;
    const char **nvcc_options; /* of the parts that were moved to nvcc */
    link_set set;
} linker;

/* Moves the kernel that the last error refuses behind the part's others, and out of its list. */
static bool drop_refused(linker *self, unit_request *part)
{
    const char **own = self->kernels + self->placed, *error = pk_last_error();
    for (size_t i = 0; i < part->kernel_count; i++) {
        const char *name = own[i], *rest = *error == '\'' ? string_after(error + 1, name) : NULL;
        if (!rest || *rest != '\'')
            continue;
        memmove((void *)&own[i], (void *)&own[i + 1], (--part->kernel_count - i) * sizeof *own);
        own[part->kernel_count] = name;
        return true;
    }
    return false;
}

/* libcu++ calls an undefined function in place of an instruction that the target lacks. The
 * assembler reports that only in a whole program, so here the PTX stands in for its log. */
static pk_status add_suffix_if_needed(linker *self, unit_request part, unit *code)
{
    gpu_target target = unit_target(code);
    if (!target_adjust_for_retry(code->ptx, part.architecture, &target))
        return PK_OK;
    char option[sizeof "-arch=" + sizeof(target_spelling)];
    snprintf(option, sizeof option, "-arch=%s", target_spell(target).text);
    const char **list = unit_request_add_option(&part, option);
    unit_free(code);
    pk_status status =
        list ? compile_part(self->settings, &part, code, self->dependencies) : error_no_memory();
    free((void *)list);
    return status;
}

static pk_status build_part(linker *self, size_t index)
{
    unit_free(&self->units[index]);
    TRY(compile_part(self->settings, &self->parts[index], &self->units[index], self->dependencies));
    return add_suffix_if_needed(self, self->parts[index], &self->units[index]);
}

static const char *name_of_part(const linker *self, size_t index)
{
    return self->parts[index].path ? self->parts[index].path : self->labels[index].text;
}

/* A kernel that the request names is instantiated in the first source that can. */
static pk_status add_part(linker *self, size_t index)
{
    unit_request *part = &self->parts[index];
    *part = *self->request;
    if (index) {
        part->source = part->others[index - 1].source;
        part->path = part->others[index - 1].path;
    }
    part->kernels = self->kernels + self->placed;
    part->kernel_count -= self->placed;
    char *label = self->labels[index].text;
    snprintf(label, sizeof(source_label), self->count > 1 ? "source %zu" : "the source", index + 1);
    pk_status status;
    do
        status = build_part(self, index);
    while (status == PK_ERR_NAME && index + 1 < self->count && drop_refused(self, part));
    if (status != PK_OK)
        return self->count > 1 && !part->path ? error_prefix(status, "%s: ", label) : status;
    self->placed += part->kernel_count;
    return PK_OK;
}

/* The two compilers mangle int64_t differently, and lay out types such as std::tuple differently.
 * So if nvcc built one part, it must build them all. */
static pk_status use_one_compiler(linker *self)
{
    size_t first = 0;
    while (first < self->count && self->units[first].nvrtc_major)
        first++;
    if (first == self->count)
        return PK_OK;
    unit_request moved = *self->request;
    if (!(self->nvcc_options = unit_request_add_option(&moved, COMPILER_OPTION "nvcc")))
        return error_no_memory();
    for (size_t i = 0; i < self->count; i++) {
        if (!self->units[i].nvrtc_major)
            continue;
        self->parts[i].options = moved.options;
        self->parts[i].option_count = moved.option_count;
        pk_status status = build_part(self, i);
        if (status != PK_OK)
            return error_prefix(status, "%s, which nvcc builds because it is linked with %s: ",
                                name_of_part(self, i), name_of_part(self, first));
    }
    return PK_OK;
}

static pk_status compile_and_link(linker *self, unit *out)
{
    if (!self->parts || !self->units || !self->labels || !self->kernels)
        return error_no_memory();
    for (size_t i = 0; i < self->request->kernel_count; i++)
        self->kernels[i] = self->request->kernels[i];
    for (size_t i = 0; i < self->count; i++)
        TRY(add_part(self, i));
    TRY(use_one_compiler(self));
    for (size_t i = 0; i < self->count; i++)
        TRY(link_set_add(&self->set, name_of_part(self, i), &self->units[i]));
    bool optimizes = link_options_read(self->request).is_optimized;
    return link_set_into(&self->set, self->request, optimizes ? self->parts : NULL, out);
}

pk_status link_compile(const options *settings, const unit_request *request, unit *out,
                       dependency_list *dependencies)
{
    *out = (unit){0};
    if (request->compiled && !request->other_count) /* That code is linked already. */
        return compile_part(settings, request, out, dependencies);
    /* A fuller description of several sources comes from their own units, so they are linked anew.
     */
    unit_request whole = *request;
    whole.wants_all |= request->compiled != NULL;
    whole.compiled = NULL;
    size_t count = 1 + request->other_count;
    linker self = {settings,
                   &whole,
                   dependencies,
                   count,
                   .parts = calloc(count, sizeof *self.parts),
                   .units = calloc(count, sizeof *self.units),
                   .labels = calloc(count, sizeof *self.labels),
                   .kernels = (const char **)calloc(request->kernel_count + 1, sizeof(char *))};
    pk_status status = compile_and_link(&self, out);
    link_set_free(&self.set);
    for (size_t i = 0; self.units && i < count; i++)
        unit_free(&self.units[i]);
    free(self.parts);
    free(self.units);
    free(self.labels);
    free((void *)self.kernels);
    free((void *)self.nvcc_options);
    return status;
}
