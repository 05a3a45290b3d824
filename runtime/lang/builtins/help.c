/* help.c: implements help(). It reads the builtin tables, so a new row needs no change here. */
#include "lang/builtin.h"

#include "lang/builtins/array_functions.h"
#include "lang/console.h"
#include "lang/namespace.h"
#include "lang/suggest.h"

#include <stdio.h>

static void add_arity(const builtin_def *row, text *out)
{
    text_format(out, "It takes %zu", row->min_args);
    if (row->max_args == SIZE_MAX)
        text_add(out, " or more");
    else if (row->max_args != row->min_args)
        text_format(out, " to %zu", row->max_args);
    text_add(out, row->min_args == 1 && row->max_args == 1 ? " argument.\n" : " arguments.\n");
}

static void add_row(const builtin_def *row, text *out)
{
    text_add(out, row->name);
    if (row->parameters)
        text_format(out, "(%s)", row->parameters);
    text_format(out, ": %s.\n", row->help);
    /* Otherwise the function checks the count. */
    if (!row->parameters && (row->min_args > 0 || row->max_args != SIZE_MAX))
        add_arity(row, out);
    for (const builtin_def *member = row->members; member && member->name; member++)
        text_format(out, "  %s.%s: %s\n", row->name, member->name, member->help);
}

/* Lists a value's members. Reading a member could start work, such as binding a kernel. So this
 * reads a namespace's scope directly, and lists only the names for any other value. */
static pk_status add_members(pk_value owner, text *out)
{
    scope *members = namespace_members(owner);
    pk_value names, name;
    int64_t count = 0;
    TRY(pk_members(owner, &names));
    pk_status status = pk_length(names, &count);
    for (int64_t i = 0; i < count && (status = pk_get(names, i, &name)) == PK_OK; i++) {
        const char *spelling = pk_string_text(name, NULL);
        pk_value member;
        if (spelling && !members) {
            text_format(out, "%s%s%s", i ? ", " : "Members: ", spelling, i + 1 < count ? "" : "\n");
        } else if (spelling && scope_get(members, spelling, &member) == PK_OK) {
            const builtin_def *row = builtin_row(member);
            const function_def *function = array_function_of(member);
            text_format(out, "  %-22s ", spelling);
            if (function)
                function_describe_signature(function, 0, out);
            if (function || row)
                text_format(out, "%s%s", function ? ": " : "",
                            function ? function->row->help : row->help);
            else if (value_is_handle(member))
                text_add(out, value_kind(member));
            else
                (void)value_describe(member, out);
            text_add(out, "\n");
            pk_release(member);
        }
        pk_release(name);
    }
    pk_release(names);
    return status;
}

static pk_status add_help(pk_value topic, text *out)
{
    const builtin_def *row = builtin_row(topic);
    if (row) {
        add_row(row, out);
        return PK_OK;
    }
    if (array_function_of(topic))
        array_function_describe(array_function_of(topic), 0, out);
    else
        TRY(value_describe(topic, out));
    text_add(out, "\n");
    return add_members(topic, out);
}

/* `path` is a name such as "sort" or "linalg.solve". */
static pk_status find_topic(lang *l, const char *path, pk_value *out)
{
    const char *dot = strchr(path, '.');
    char name[FUNCTION_MAX_NAME];
    if (dot && snprintf(name, sizeof name, "%.*s", (int)(dot - path), path) < (int)sizeof name)
        path = name;
    pk_status status = scope_get(&l->root, path, out);
    if (status == PK_ERR_NAME) {
        error_format("no builtin is named '%s'", path);
        suggest_name(l, path);
    } else if (status == PK_OK && dot) {
        pk_value owner = *out;
        status = pk_member(owner, dot + 1, out);
        pk_release(owner);
    }
    return status;
}

pk_status help_print(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)out;
    const char *name = count ? pk_string_text(args[0], NULL) : "CU";
    pk_value topic = name ? pk_nil() : pk_retain(args[0]);
    pk_status status = name ? find_topic(l, name, &topic) : PK_OK;
    text page = {0};
    if (status == PK_OK)
        status = add_help(topic, &page);
    if (status == PK_OK)
        status = console_write(l, &page);
    text_free(&page);
    pk_release(topic);
    return status;
}
