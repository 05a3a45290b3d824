/* repl_kernels.c: builds CUDA source, and makes a variable of each kernel and kernel template. */
#include "repl.h"
#include "values.h"

#include <string.h>

/* ---- A template is the list [source, name, keywords], whose instances are built on use ---- */

typedef struct {
    pk_context *context;
    pk_value parts;
} kernel_template;

enum { SOURCE, NAME, KEYWORDS, PART_COUNT };

static void release_template(void *self)
{
    pk_release(((kernel_template *)self)->parts);
    free(self);
}

static pk_status wrap_template(const pk_host_ops *ops, kernel_template from, pk_value *out)
{
    kernel_template *self = repl_checked(malloc(sizeof *self));
    *self = (kernel_template){from.context, pk_retain(from.parts)};
    pk_status status = pk_host(ops, self, out);
    if (status != PK_OK)
        release_template(self);
    return status;
}

static pk_status build_instance(void *self, const pk_value *args, size_t count, pk_value *out)
{
    const kernel_template *t = self;
    const char *arguments = count == 1 ? pk_string_text(args[0], NULL) : NULL;
    if (!arguments)
        return pk_fail(PK_ERR_TYPE, "instance takes one string, such as \"float, 4\"");
    char *name = repl_format("%s<%s>", pk_string_text(item(t->parts, NAME), NULL), arguments);
    pk_value parts[] = {item(t->parts, SOURCE), pk_nil(), item(t->parts, KEYWORDS)};
    pk_status status = pk_string(name, strlen(name), &parts[NAME]);
    if (status == PK_OK)
        status = session_call(t->context, "::buildkernel", parts, PART_COUNT, out);
    pk_release(parts[NAME]);
    free(name);
    return status;
}

static pk_status template_member(void *self, const char *name, pk_value *out)
{
    static const pk_host_ops method = {sizeof method, "method", release_template,
                                       .call = build_instance};
    if (strcmp(name, "instance") != 0)
        return pk_fail(PK_ERR_NAME, "a kernel template has only the member 'instance'");
    return wrap_template(&method, *(kernel_template *)self, out);
}

static pk_status refuse_call(void *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)self, (void)args, (void)count, (void)out;
    return pk_fail(PK_ERR_TYPE,
                   "a template needs its arguments, as in k<float><<<grid, block>>>(x)");
}

static const pk_host_ops template_ops = {sizeof template_ops, "kernel template", release_template,
                                         .member = template_member, .call = refuse_call};

static pk_status make_template(pk_context *context, const pk_value parts[PART_COUNT], pk_value *out)
{
    kernel_template t = {context};
    pk_status status = pk_list(parts, PART_COUNT, &t.parts);
    if (status == PK_OK)
        status = wrap_template(&template_ops, t, out);
    pk_release(t.parts);
    return status;
}

/* ---- Variables ---- */

static bool holds_its_kernel(pk_context *context, const char *name)
{
    pk_value value, own_name = pk_nil();
    if (pk_eval(context, name, &value) == PK_OK && value.tag == PK_OBJECT)
        pk_member(value, "name", &own_name);
    const char *spelling = pk_string_text(own_name, NULL);
    bool holds = pk_host_self(value, &template_ops) || (spelling && scan_mentions(spelling, name));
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
static pk_status define_plain(pk_context *context, pk_value module, pk_value source,
                              pk_value keywords, const char *new_source)
{
    bool builds_each = has_template(pk_string_text(source, NULL));
    pk_value names, finder = pk_nil();
    pk_status status = pk_member(module, "kernels", &names);
    if (status == PK_OK)
        status = pk_member(module, "kernel", &finder);
    for (int64_t i = 0; i < length_of(names) && status == PK_OK; i++) {
        pk_value full_name = item(names, i), kernel;
        const char *spelling = pk_string_text(full_name, NULL), *colon = strrchr(spelling, ':');
        if (strchr(spelling, '<'))
            continue;
        pk_value parts[] = {source, full_name, keywords};
        if ((builds_each ? session_call(context, "::buildkernel", parts, PART_COUNT, &kernel)
                         : pk_call(finder, &full_name, 1, &kernel)) == PK_OK)
            status = define(context, colon ? colon + 1 : spelling, kernel, new_source);
        else /* Such as an overload. Go on with the other kernels. */
            report(EXIT_SUCCESS, "%s is left undefined: %s", spelling, pk_last_error());
        pk_release(kernel);
    }
    pk_release(finder);
    pk_release(names);
    return status;
}

static pk_status define_templates(pk_context *context, pk_value source, pk_value keywords,
                                  const char *new_source)
{
    const char *cursor = pk_string_text(source, NULL);
    pk_status status = PK_OK;
    bool is_template;
    for (char *name; status == PK_OK && (name = scan_next_kernel(&cursor, &is_template));
         free(name)) {
        if (!is_template || defines(cursor, name))
            continue;
        pk_value parts[] = {source, pk_nil(), keywords}, value = pk_nil();
        status = pk_string(name, strlen(name), &parts[NAME]);
        if (status == PK_OK)
            status = make_template(context, parts, &value);
        if (status == PK_OK)
            status = define(context, name, value, new_source);
        pk_release(value);
        pk_release(parts[NAME]);
    }
    return status;
}

/* buildkernel shares __device__ variables between builds with equal source and keywords. Each paste
 * needs fresh variables, so it gets a define of its own. */
static pk_status fresh_keywords(pk_value folders, pk_value *out)
{
    static unsigned pastes;
    char *define = repl_format("POLYKERN_PASTE=%u", pastes++);
    pk_value fields[] = {folders, pk_nil()};
    pk_status status = list_of_strings((const char *[]){define, NULL}, &fields[1]);
    if (status == PK_OK)
        status = pk_record((const char *[]){"include_dirs", "defines"}, fields, 2, out);
    pk_release(fields[1]);
    free(define);
    return status;
}

pk_status kernels_define(pk_context *context, const char *source, const char *new_source,
                         const char *folder)
{
    pk_value folders, args[2] = {{0}}, module = pk_nil(), keywords = pk_nil();
    pk_status status = list_of_strings((const char *[]){folder, NULL}, &folders);
    if (status == PK_OK)
        status = pk_string(source, strlen(source), &args[0]);
    if (status == PK_OK)
        status = pk_record((const char *[]){"include_dirs"}, &folders, 1, &args[1]);
    if (status == PK_OK)
        status = session_call(context, "::buildmodule", args, 2, &module);
    if (status == PK_OK)
        status = fresh_keywords(folders, &keywords);
    if (status == PK_OK)
        status = define_plain(context, module, args[0], keywords, new_source);
    if (status == PK_OK)
        status = define_templates(context, args[0], keywords, new_source);
    pk_release(keywords);
    pk_release(module);
    pk_release(args[1]);
    pk_release(args[0]);
    pk_release(folders);
    return status;
}
