/* build.c: the builtins buildkernel and buildmodule, and the module value. */
#include "compile/keywords.h"
#include "kernel/programs.h"
#include "kernel/recipe.h"
#include "parser/lexer.h"

#include <argz.h>
#include <stdlib.h>
#include <string.h>

/* Reads "name", "name(parameters)", or a name and a separate list of parameters. */
static pk_status read_signature(pk_value head, pk_value list, signature *out)
{
    const char *string;
    TRY(value_read_string(head, "the name", &string));
    TRY(signature_parse(string, out));
    if (strpbrk(out->name, "\r\n"))
        return error_set(PK_ERR_VALUE, "the name must be on one line");
    if (list.tag == PK_NIL)
        return PK_OK;
    if (out->has_list)
        return error_set(PK_ERR_VALUE, "the parameters of '%s' are given twice", out->name);
    signature both;
    TRY(value_read_string(list, "the signature", &string));
    TRY(signature_parse_list(string, &both));
    both.name = out->name;
    *out = both;
    return PK_OK;
}

static pk_status blame(const char *function, pk_status status)
{
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", function);
}

static pk_status read_source(pk_value value, const char *what, const char **out)
{
    TRY(value_read_string(value, what, out));
    return lexer_check_size(*out); /* before the cache look-up copies it */
}

/* Reads the keywords, and subtracts their record from *count. */
static pk_status read_keywords(const pk_value *args, size_t *count, bool is_module, keywords *given,
                               unit_request *out)
{
    *out = (unit_request){.wants_all = is_module};
    if (*count > 1 && args[*count - 1].tag == PK_RECORD)
        TRY(keywords_read(args[--*count], is_module, given));
    keywords_apply(given, out);
    return PK_OK;
}

pk_status kernel_build(kernel_context *kernels, const pk_value *args, size_t count, pk_value *out)
{
    *out = pk_nil();
    keywords given = {0};
    signature declared = {0};
    recipe origin = {0};
    unit_request request;
    pk_status status = blame("buildkernel", read_keywords(args, &count, false, &given, &request));
    if (status == PK_OK && count)
        status = blame("buildkernel", read_source(args[0], "the source", &request.source));
    if (status == PK_OK)
        status = value_check_arity("buildkernel", count, 2, 3);
    if (status == PK_OK)
        status = blame("buildkernel",
                       read_signature(args[1], count == 3 ? args[2] : pk_nil(), &declared));
    if (status == PK_OK)
        status = source_kernel(kernels, &request, &declared, out);
    if (status == PK_OK)
        status = value_keep_if(recipe_from_request(&request, args[0], &origin), out);
    if (status == PK_OK)
        status = recipe_attach(&origin, declared.name, &declared, out);
    recipe_free(&origin);
    signature_free(&declared);
    keywords_free(&given);
    return status;
}

/* ---- Modules ---- */

/* Immutable. It retains the context. */
typedef struct {
    pk_object base;
    kernel_context *kernels;
    program *program;
    recipe origin;
} module;

static pk_status module_kernel(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    module *self = (module *)object;
    TRY(kernel_context_check_open(self->kernels));
    signature declared = {0};
    pk_status status =
        blame("kernel", read_signature(args[0], count == 2 ? args[1] : pk_nil(), &declared));
    if (status == PK_OK)
        status = kernel_from_program(self->kernels, self->program, declared.name, &declared, out);
    if (status == PK_OK)
        status = recipe_attach(&self->origin, declared.name, &declared, out);
    if (status == PK_ERR_NAME && declared.name && strpbrk(declared.name, "<("))
        error_format("%s\n  a template's instance must be compiled with its module: "
                     "buildmodule(source, kernels=[\"%s\"])",
                     pk_last_error(), declared.name);
    signature_free(&declared);
    return status;
}

static pk_status refuse_variable(const unit *code, const char *name)
{
    text known = {0};
    for (size_t i = 0; i < code->variable_count; i++)
        text_format(&known, "%s%s", i ? ", " : "", code->variables[i].name);
    error_format(
        "the module has no __device__ or __constant__ variable '%s'\n  its variables are: %s", name,
        code->variable_count ? text_string(&known) : "none");
    text_free(&known);
    return PK_ERR_NAME;
}

/* Linked sources may each have a private variable of one name. Their symbols differ. */
static pk_status choose_variable(const unit *code, const char *name, size_t *out)
{
    text symbols = {0};
    size_t matches = 0;
    bool is_symbol = false;
    for (size_t i = 0; i < code->variable_count && !is_symbol; i++) {
        is_symbol = strcmp(code->variables[i].symbol, name) == 0;
        if (!is_symbol && strcmp(code->variables[i].name, name) != 0)
            continue;
        text_format(&symbols, "\n  %s", code->variables[i].symbol);
        matches++;
        *out = i;
    }
    pk_status status = matches ? PK_OK : refuse_variable(code, name);
    if (matches > 1 && !is_symbol)
        status = error_set(PK_ERR_NAME, "several variables are named '%s': give its symbol%s", name,
                           text_string(&symbols));
    text_free(&symbols);
    return status;
}

static pk_status module_variable(pk_object *object, const pk_value *args, size_t count,
                                 pk_value *out)
{
    (void)count;
    module *self = (module *)object;
    const char *name;
    size_t index = 0;
    program_variable found;
    TRY(kernel_context_check_open(self->kernels));
    TRY(blame("variable", value_read_string(args[0], "the name", &name)));
    TRY(choose_variable(self->program->code, name, &index));
    TRY(program_find_variable(self->kernels->scheduler, self->kernels->arrays, self->program, index,
                              &found));
    *out = found.array;
    if (found.has_address)
        return PK_OK;
    return value_keep_if(error_set(PK_ERR_NAME,
                                   "the variable '%s' is private to the module's code: "
                                   "define it at namespace scope, without static",
                                   name),
                         out);
}

static pk_status module_ptx(pk_object *object, pk_value *out)
{
    module *self = (module *)object;
    TRY(kernel_context_check_open(self->kernels));
    return value_string(self->program->code->ptx, out);
}

static pk_status module_compiler(pk_object *object, pk_value *out)
{
    module *self = (module *)object;
    TRY(kernel_context_check_open(self->kernels));
    return value_string(unit_compiler(self->program->code), out);
}

static pk_status module_kernels(pk_object *object, pk_value *out)
{
    module *self = (module *)object;
    TRY(kernel_context_check_open(self->kernels));
    const unit *code = self->program->code;
    pk_value *names = NULL;
    pk_status status = value_new_list(code->kernel_count, &names, out);
    for (size_t i = 0; i < code->kernel_count && status == PK_OK; i++)
        status = value_string(code->kernels[i].name, &names[i]);
    return value_keep_if(status, out);
}

static pk_status module_describe(pk_object *object, text *out)
{
    const unit *code = ((module *)object)->program->code;
    text_add(out, "module(");
    for (size_t i = 0; i < code->kernel_count; i++)
        text_format(out, "%s%s", i ? ", " : "", code->kernels[i].name);
    text_add(out, ")");
    return PK_OK;
}

static void module_destroy(pk_object *object)
{
    programs_release(((module *)object)->kernels, ((module *)object)->program, false);
    recipe_free(&((module *)object)->origin);
    free(object);
}

static const member_def module_members[] = {
    {"kernel", NULL, module_kernel, 1, 2}, {"variable", NULL, module_variable, 1, 1},
    {"kernels", module_kernels},           {"ptx", module_ptx},
    {"compiler", module_compiler},         {NULL},
};

static const object_class module_class = {
    .name = "module",
    .destroy = module_destroy,
    .members = module_members,
    .describe = module_describe,
};

static pk_status module_new(kernel_context *kernels, program *loaded, const unit_request *request,
                            pk_value source, pk_value *out)
{
    module *self = object_new_owned(&module_class, sizeof *self, kernels->scheduler->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->kernels = kernels;
    self->program = loaded;
    programs_retain(kernels, loaded);
    *out = value_of(PK_OBJECT, self);
    return value_keep_if(recipe_from_request(request, source, &self->origin), out);
}

/* Joins a sequence of sources, with a NUL between each two. */
static pk_status join_sources(pk_value sources, pk_value *out)
{
    int64_t count;
    TRY(pk_length(sources, &count));
    if (count == 0)
        return error_set(PK_ERR_VALUE, "the list of sources is empty");
    text all = {0};
    pk_status status = PK_OK;
    for (int64_t i = 0; i < count && status == PK_OK; i++) {
        pk_value item;
        const char *source = NULL;
        if ((status = pk_get(sources, i, &item)) == PK_OK)
            status = read_source(item, "each source", &source);
        if (status == PK_OK)
            text_push(&all, source);
        pk_release(item);
    }
    if (status == PK_OK && (status = text_status(&all)) == PK_OK)
        status = pk_string(all.data, all.length - 1, out);
    text_free(&all);
    return status;
}

/* The request borrows its sources from *joined, and their list from *others. */
static pk_status read_sources(pk_value given, pk_value *joined, unit_source **others,
                              unit_request *out)
{
    if (given.tag == PK_STRING || !(pk_traits(given) & PK_SEQUENCE)) {
        *joined = pk_retain(given);
        return read_source(given, "the source, unless it is a list of sources,", &out->source);
    }
    TRY(join_sources(given, joined));
    size_t size;
    const char *at = out->source = pk_string_text(*joined, &size);
    if (!(out->others = *others = calloc(argz_count(at, size + 1), sizeof **others)))
        return error_no_memory();
    while ((at = argz_next(out->source, size + 1, at)))
        (*others)[out->other_count++].source = at;
    return PK_OK;
}

pk_status kernel_build_module(kernel_context *kernels, const pk_value *args, size_t count,
                              pk_value *out)
{
    *out = pk_nil();
    keywords given = {0};
    unit_request request;
    program *loaded = NULL;
    pk_value sources = pk_nil();
    unit_source *others = NULL;
    pk_status status = blame("buildmodule", read_keywords(args, &count, true, &given, &request));
    if (status == PK_OK && count)
        status = blame("buildmodule", read_sources(args[0], &sources, &others, &request));
    if (status == PK_OK)
        status = value_check_arity("buildmodule", count, 1, 1);
    if (status == PK_OK)
        status = programs_compile(kernels, &request, true, &loaded);
    if (status == PK_OK)
        status = module_new(kernels, loaded, &request, sources, out);
    programs_release(kernels, loaded, false);
    pk_release(sources);
    free(others);
    keywords_free(&given);
    return status;
}
