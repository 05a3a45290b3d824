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

/* What a part's request and the messages about it refer to. */
typedef struct {
    char label[sizeof "source 18446744073709551615"];
    char target_option[sizeof "-arch=" + sizeof(target_spelling)];
    const char **options; /* NULL until it has one of its own */
} part_storage;

typedef struct {
    const options *settings;
    const unit_request *request;
    dependency_list *dependencies;
    size_t count;
    unit_request *parts;
    unit *units;
    part_storage *storage;
    /* The request's kernels. Those before `placed` are in a part's request, in the parts' order. */
    const char **kernels;
    size_t placed;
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

/* Compiles the part with one more option, which its compile for -dlto then has too. */
static pk_status recompile_with(linker *self, size_t index, const char *option)
{
    const char **list = unit_request_add_option(&self->parts[index], option);
    if (!list)
        return error_no_memory();
    free((void *)self->storage[index].options);
    self->storage[index].options = list;
    unit_free(&self->units[index]);
    return compile_part(self->settings, &self->parts[index], &self->units[index],
                        self->dependencies);
}

/* libcu++ calls an undefined function in place of an instruction that the target lacks. The
 * assembler reports that only in a whole program, so here the PTX stands in for its log. */
static pk_status add_suffix_if_needed(linker *self, size_t index)
{
    gpu_target target = unit_target(&self->units[index]);
    if (!target_adjust_for_retry(self->units[index].ptx, self->request->architecture, &target))
        return PK_OK;
    part_storage *own = &self->storage[index];
    snprintf(own->target_option, sizeof own->target_option, "-arch=%s", target_spell(target).text);
    return recompile_with(self, index, own->target_option);
}

static const char *name_of_part(const linker *self, size_t index)
{
    return self->parts[index].path ? self->parts[index].path : self->storage[index].label;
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
    char *label = self->storage[index].label;
    snprintf(label, sizeof self->storage->label, self->count > 1 ? "source %zu" : "the source",
             index + 1);
    pk_status status;
    do
        status = compile_part(self->settings, part, &self->units[index], self->dependencies);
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
    for (size_t i = 0; i < self->count && first < self->count; i++) {
        pk_status status =
            self->units[i].nvrtc_major ? recompile_with(self, i, COMPILER_OPTION "nvcc") : PK_OK;
        if (status != PK_OK)
            return error_prefix(status, "%s, which nvcc builds because it is linked with %s: ",
                                name_of_part(self, i), name_of_part(self, first));
    }
    return PK_OK;
}

static pk_status compile_and_link(linker *self, unit *out)
{
    if (!self->parts || !self->units || !self->storage || !self->kernels)
        return error_no_memory();
    for (size_t i = 0; i < self->request->kernel_count; i++)
        self->kernels[i] = self->request->kernels[i];
    for (size_t i = 0; i < self->count; i++)
        TRY(add_part(self, i));
    TRY(use_one_compiler(self));
    for (size_t i = 0; i < self->count; i++) {
        TRY(add_suffix_if_needed(self, i));
        TRY(link_set_add(&self->set, name_of_part(self, i), &self->units[i]));
    }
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
                   .storage = calloc(count, sizeof *self.storage),
                   .kernels = (const char **)calloc(request->kernel_count + 1, sizeof(char *))};
    pk_status status = compile_and_link(&self, out);
    link_set_free(&self.set);
    for (size_t i = 0; self.units && self.storage && i < count; i++) {
        unit_free(&self.units[i]);
        free((void *)self.storage[i].options);
    }
    free(self.parts);
    free(self.units);
    free(self.storage);
    free((void *)self.kernels);
    return status;
}
