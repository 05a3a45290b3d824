/* repl_kernels.c: builds CUDA source, and makes a variable of each kernel and kernel template. */
#include "repl.h"

#include <string.h>

/* ---- Templates, whose instances are built on use ---- */

/* What buildkernel is called with. A template's name lacks its <arguments>. */
typedef struct {
    pk_context *context;
    pk_value source, name, keywords;
} kernel_source;

static pk_status build_kernel(kernel_source from, pk_value name, pk_value *out)
{
    pk_value args[] = {from.source, name, from.keywords};
    return session_call(from.context, "::buildkernel", args, 3, out);
}

static void release_template(void *self)
{
    kernel_source *t = self;
    pk_release(t->source);
    pk_release(t->name);
    pk_release(t->keywords);
    free(t);
}

static pk_status wrap_template(const pk_host_ops *ops, kernel_source from, pk_value *out)
{
    kernel_source *self = checked(malloc(sizeof *self));
    *self = (kernel_source){from.context, pk_retain(from.source), pk_retain(from.name),
                            pk_retain(from.keywords)};
    pk_status status = pk_host(ops, self, out);
    if (status != PK_OK)
        release_template(self);
    return status;
}

static pk_status build_instance(void *self, const pk_value *args, size_t count, pk_value *out)
{
    const kernel_source *t = self;
    if (count != 1 || args[0].tag != PK_STRING)
        return pk_fail(PK_ERR_TYPE, "instance takes one string, such as \"float, 4\"");
    pk_value name = string_taking(formatted("%s<%s>", text_of(t->name), text_of(args[0])));
    pk_status status = build_kernel(*t, name, out);
    pk_release(name);
    return status;
}

static pk_status template_member(void *self, const char *name, pk_value *out)
{
    static const pk_host_ops method = {sizeof method, "method", release_template,
                                       .call = build_instance};
    if (strcmp(name, "instance") != 0)
        return pk_fail(PK_ERR_NAME, "a kernel template has only the member 'instance'");
    return wrap_template(&method, *(kernel_source *)self, out);
}

static pk_status refuse_call(void *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)self, (void)args, (void)count, (void)out;
    return pk_fail(PK_ERR_TYPE,
                   "a template needs its arguments, as in k<float><<<grid, block>>>(x)");
}

static const pk_host_ops template_ops = {sizeof template_ops, "kernel template", release_template,
                                         .member = template_member, .call = refuse_call};

/* ---- Variables ---- */

static bool holds_its_kernel(pk_context *context, const char *name)
{
    pk_value value, own_name = pk_nil();
    if (pk_eval(context, name, &value) == PK_OK && value.tag == PK_OBJECT)
        pk_member(value, "name", &own_name);
    bool holds = pk_host_self(value, &template_ops) || scan_mentions(text_of(own_name), name);
    pk_release(own_name);
    pk_release(value);
    return holds;
}

static bool defines(const char *source, const char *wanted)
{
    bool is_template, found = false;
    for (char *name; !found && (name = scan_next_kernel(&source, &is_template)); free(name))
        found = strcmp(name, wanted) == 0;
    return found;
}

static pk_status define(pk_context *context, const char *name, pk_value kernel,
                        const char *new_source)
{
    bool is_new = !new_source || defines(new_source, name);
    pk_status status =
        is_new || holds_its_kernel(context, name) ? session_assign(context, name, kernel) : PK_OK;
    if (status == PK_OK && is_new)
        printf("defined %s%s\n", name, pk_host_self(kernel, &template_ops) ? "<...>" : "");
    return status;
}

static bool has_template(const char *source)
{
    bool is_template = false;
    for (char *name; !is_template && (name = scan_next_kernel(&source, &is_template));)
        free(name);
    return is_template;
}

/* Template instances come from buildkernel. So if the source has a template, its plain kernels must
 * come from there too, to share __device__ variables with the instances. */
static pk_status define_plain(kernel_source from, pk_value module, const char *new_source)
{
    bool builds_each = has_template(text_of(from.source));
    pk_value names, finder = pk_nil();
    pk_status status = pk_member(module, "kernels", &names);
    if (status == PK_OK)
        status = pk_member(module, "kernel", &finder);
    for (int64_t i = 0; i < length_of(names) && status == PK_OK; i++) {
        pk_value full_name = item(names, i), kernel;
        const char *spelling = text_of(full_name), *colon = strrchr(spelling, ':');
        if (strchr(spelling, '<'))
            continue;
        if ((builds_each ? build_kernel(from, full_name, &kernel)
                         : pk_call(finder, &full_name, 1, &kernel)) == PK_OK)
            status = define(from.context, colon ? colon + 1 : spelling, kernel, new_source);
        else /* Such as an overload. Go on with the other kernels. */
            report(EXIT_SUCCESS, "%s is left undefined: %s", spelling, pk_last_error());
        pk_release(kernel);
    }
    pk_release(finder);
    pk_release(names);
    return status;
}

static pk_status define_templates(kernel_source from, const char *new_source)
{
    const char *cursor = text_of(from.source);
    pk_status status = PK_OK;
    bool is_template;
    for (char *name; status == PK_OK && (name = scan_next_kernel(&cursor, &is_template));
         free(name)) {
        if (!is_template || defines(cursor, name))
            continue;
        pk_value value;
        from.name = string_of(name);
        status = wrap_template(&template_ops, from, &value);
        if (status == PK_OK)
            status = define(from.context, name, value, new_source);
        pk_release(value);
        pk_release(from.name);
    }
    return status;
}

/* `define` may be NULL. */
static pk_value keywords_for(const char *folder, const char *define)
{
    pk_value fields[] = {list_of_strings((const char *[]){folder, NULL}),
                         define ? list_of_strings((const char *[]){define, NULL}) : pk_nil()};
    return record_taking((const char *[]){"include_dirs", "defines"}, fields, define ? 2 : 1);
}

pk_status kernels_define(pk_context *context, const char *source, const char *new_source,
                         const char *folder)
{
    /* buildkernel shares __device__ variables between builds with equal source and keywords. Each
     * paste needs fresh variables, so it gets a define of its own. */
    static unsigned pastes;
    char *define = formatted("POLYKERN_PASTE=%u", pastes);
    kernel_source from = {context, string_of(source), .keywords = keywords_for(folder, define)};
    pk_value args[] = {from.source, keywords_for(folder, NULL)}, module;
    pk_status status = session_call(context, "::buildmodule", args, 2, &module);
    pastes += status == PK_OK;
    if (status == PK_OK)
        status = define_plain(from, module, new_source);
    if (status == PK_OK)
        status = define_templates(from, new_source);
    pk_release(module);
    pk_release(args[1]);
    pk_release(from.keywords);
    pk_release(from.source);
    free(define);
    return status;
}
