/* bind_kernel.c: bindkernel, which finds a kernel in a compiled file and never needs NVRTC.
 *
 * Invariant: if two sources of a bundle define a name, the caller must say which one is meant. */
#include "kernel/bind_kernel.h"

#include "compile/image/bundle.h"
#include "compile/image/file_copy.h"
#include "compile/image/image_catalog.h"
#include "compile/source_names.h"
#include "compile/unit_ptx.h"
#include "kernel/programs.h"
#include "kernel/recipe.h"
#include "parser/mangle.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LISTED = 100 };

typedef struct {
    const char *path; /* NULL: the file is in `memory` */
    image_bytes memory;
    const char *source;    /* the bundle's source to look in; NULL for any */
    const char *names[2];  /* a symbol or a C++ name; the second, if any, is the fallback */
    const signature *list; /* may be NULL */
} wanted_kernel;

/* ---- Searching ---- */

typedef struct {
    unit code;        /* of the first source that has the kernel */
    const char *name; /* as that unit spells it */
    size_t source_count, other_count;
    text sources, others; /* for messages */
} search_result;

static const char *find_name(const unit *code, const char *name)
{
    name += strncmp(name, "::", 2) == 0 ? 2 : 0;
    for (size_t number = 0; number < code->kernel_count; number++) {
        const unit_kernel *k = &code->kernels[number];
        if (strcmp(k->symbol, name) == 0)
            return k->symbol;
        if (source_names_equal(k->name, name))
            return k->name;
    }
    return NULL;
}

static void list_kernels(const unit *code, const char *source, search_result *out)
{
    for (size_t i = 0; i < code->kernel_count && out->other_count++ < MAX_LISTED; i++) {
        const unit_kernel *k = &code->kernels[i];
        text_format(&out->others, "\n  %s%s%s", source ? source : "", source ? ":" : "", k->name);
        if (strcmp(k->name, k->symbol) != 0)
            text_format(&out->others, " (%s)", k->symbol);
    }
}

/* A source with no code for the device matters only if it has the kernel. */
static pk_status choose_or_skip(const catalog *file, size_t first, const backend_info *device,
                                const char *name, unit *out)
{
    pk_status status = catalog_choose(file, first, device, out);
    if (status != PK_ERR_UNSUPPORTED || !file->entries[first].source)
        return status;
    unit other;
    TRY(catalog_unit(&file->entries[first], &other));
    bool has_kernel = name && find_name(&other, name);
    unit_free(&other);
    return has_kernel ? status : PK_OK;
}

static pk_status search(const catalog *file, const backend_info *device, const char *only_source,
                        const char *name, search_result *out)
{
    for (size_t first = 0; first < file->count; first = catalog_source_end(file, first)) {
        const char *source = file->entries[first].source;
        bool may_look = !only_source || catalog_has_source(&file->entries[first], only_source);
        unit code;
        TRY(choose_or_skip(file, first, device, may_look ? name : NULL, &code));
        list_kernels(&code, source, out);
        const char *found = may_look ? find_name(&code, name) : NULL;
        if (found && source)
            text_format(&out->sources, "\n  %s:%s", source, name);
        if (found && out->source_count++ == 0) {
            out->code = code;
            out->name = found;
        } else {
            unit_free(&code);
        }
    }
    return PK_OK;
}

static void search_result_free(search_result *self)
{
    unit_free(&self->code);
    text_free(&self->sources);
    text_free(&self->others);
    *self = (search_result){0};
}

static pk_status require_one_match(const wanted_kernel *wanted, const search_result *found)
{
    const char *name = wanted->names[wanted->names[1] ? 1 : 0];
    if (found->source_count > 1)
        return error_set(PK_ERR_NAME, "several sources define '%s'; ask for one of:%s", name,
                         text_string(&found->sources));
    if (found->source_count == 0)
        return error_set(PK_ERR_NAME, "it has no kernel '%s%s%s'; %s%s%s",
                         wanted->source ? wanted->source : "", wanted->source ? ":" : "", name,
                         found->other_count ? "its kernels are:" : "it has none at all",
                         text_string(&found->others),
                         found->other_count > MAX_LISTED ? "\n  ..." : "");
    return PK_OK;
}

static pk_status find_in(image_bytes bytes, const backend_info *device, const wanted_kernel *wanted,
                         search_result *out)
{
    catalog file;
    pk_status status = catalog_read(bytes, &file);
    for (size_t i = 0; i < COUNT_OF(wanted->names) && status == PK_OK; i++) {
        if (wanted->names[i] && !out->source_count) {
            search_result_free(out);
            status = search(&file, device, wanted->source, wanted->names[i], out);
        }
    }
    catalog_free(&file);
    TRY(status);
    TRY(require_one_match(wanted, out));
    return unit_revise(&out->code);
}

/* ---- Binding ---- */

static pk_status load(kernel_context *kernels, const wanted_kernel *wanted, search_result *found,
                      const recipe *origin, pk_value *out)
{
    const unit_kernel *chosen = NULL;
    TRY(kernel_choose(&found->code, found->name, wanted->list, &chosen));
    if (wanted->list)
        TRY(unit_check_declared(&found->code, chosen, wanted->list));
    text full_name = {0};
    if (wanted->source)
        text_format(&full_name, "%s:", wanted->source);
    text_add(&full_name, found->name);
    program *code = NULL;
    pk_status status = text_status(&full_name);
    if (status == PK_OK)
        status = programs_load(kernels, &found->code, &code);
    if (status == PK_OK)
        status = kernel_from_description(kernels, code, chosen, wanted->list, out);
    if (status == PK_OK)
        status = recipe_attach(origin, full_name.data, wanted->list, out);
    programs_release(kernels, code, false);
    text_free(&full_name);
    return status;
}

static pk_status bind_wanted(kernel_context *kernels, const wanted_kernel *wanted, pk_value *out)
{
    TRY(sched_lock_if_open(kernels->scheduler));
    text path = {0}, contents = {0};
    search_result found = {0};
    recipe origin = {0};
    void *wait_token = sched_begin_wait(kernels->scheduler);
    pk_status status = wanted->path ? bundle_resolve_path(wanted->path, &path) : PK_OK;
    if (status == PK_OK && wanted->path)
        status = image_read_file(path.data, &contents);
    bool was_read = status == PK_OK;
    image_bytes file = wanted->path ? image_of_text(&contents) : wanted->memory;
    if (was_read)
        status = find_in(file, &kernels->device, wanted, &found);
    if (status == PK_OK)
        status = file_copy_of(file, &origin.file);
    sched_end_wait(kernels->scheduler, wait_token);
    sched_unlock(kernels->scheduler);

    if (status == PK_OK)
        status = load(kernels, wanted, &found, &origin, out);
    if (status != PK_OK && was_read)
        error_prepend("%s: ", wanted->path ? path.data : "the file in memory");
    recipe_free(&origin);
    search_result_free(&found);
    text_free(&contents);
    text_free(&path);
    return status;
}

pk_status bind_kernel_symbol(kernel_context *kernels, const char *path, const char *symbol,
                             const signature *declared, pk_value *out)
{
    *out = pk_nil();
    return bind_wanted(kernels, &(wanted_kernel){.path = path, .names = {symbol}, .list = declared},
                       out);
}

/* ---- Arguments ---- */

static pk_status read_string(pk_value value, const char *what, const char **out)
{
    size_t length;
    if (!(*out = pk_string_text(value, &length)))
        return error_set(PK_ERR_TYPE, "bindkernel: the %s is a string, not a value of type %s",
                         what, value_kind(value));
    if (strlen(*out) != length)
        return error_set(PK_ERR_VALUE, "bindkernel: the %s has a NUL character", what);
    return PK_OK;
}

static pk_status read_file_argument(pk_value value, wanted_kernel *out)
{
    if (value.tag == PK_STRING)
        return read_string(value, "path", &out->path);
    if (value.tag != PK_HOST || !value_has_memory(value))
        return error_set(PK_ERR_TYPE,
                         "bindkernel: the file is a path or bytes in host memory, "
                         "not a value of type %s",
                         value_kind(value));
    pk_memory memory = {.size = sizeof memory};
    TRY(value_memory(value, &memory));
    if (memory.rank != 1 || pk_type_size(memory.type) != 1 || memory.shape[0] > IMAGE_MAX_BYTES ||
        (memory.strides && memory.strides[0] != 1))
        return error_set(
            PK_ERR_VALUE,
            "bindkernel: a file in memory is one contiguous row of bytes, under 2 GiB");
    out->memory = memory.shape[0] > 0 ? (image_bytes){memory.data, (size_t)memory.shape[0]}
                                      : (image_bytes){(const unsigned char *)"", 0};
    return PK_OK;
}

/* `head` is "[SOURCE.cu:][cxx ]name[(parameters)]". `list` is the parameters, or nil. */
static pk_status read_signature(pk_value head, pk_value list, text *source, signature *out)
{
    const char *string;
    TRY(read_string(head, "name", &string));
    const char *mark = strcasestr(string, ".cu:");
    if (mark) {
        text_append(source, string, (size_t)(mark - string) + strlen(".cu"));
        TRY(text_status(source));
        string = mark + strlen(".cu:");
    }
    TRY(signature_parse(string, out));
    if (list.tag == PK_NIL)
        return PK_OK;
    if (out->has_list)
        return error_set(PK_ERR_VALUE, "bindkernel: the parameters of '%s' are given twice",
                         out->name);
    signature both;
    TRY(read_string(list, "signature", &string));
    TRY(signature_parse_list(string, &both));
    both.name = out->name;
    both.is_cxx = out->is_cxx;
    *out = both;
    return PK_OK;
}

pk_status bind_kernel(kernel_context *kernels, const pk_value *args, size_t count, pk_value *out)
{
    *out = pk_nil();
    signature declared = {0};
    wanted_kernel wanted = {.list = &declared};
    TRY(value_check_arity("bindkernel", count, 2, 3));
    TRY(read_file_argument(args[0], &wanted));
    text source = {0}, symbol = {0};
    pk_status status = read_signature(args[1], count == 3 ? args[2] : pk_nil(), &source, &declared);
    if (status == PK_OK) {
        wanted.source = source.data;
        /* The plain name is the fallback. The mangled one misses a template, and a kernel whose
         * parameters differ from the declared ones in a way that is allowed. */
        if (declared.is_cxx && mangle_symbol(&declared, &symbol) == PK_OK)
            wanted.names[0] = symbol.data;
        wanted.names[1] = declared.name;
        status = bind_wanted(kernels, &wanted, out);
    }
    signature_free(&declared);
    text_free(&symbol);
    text_free(&source);
    return status;
}
