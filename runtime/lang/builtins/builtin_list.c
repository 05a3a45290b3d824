/* builtin_list.c: implements pk_builtins(). It reads the tables, so it needs no context. */
#include "lang/builtin.h"
#include "lang/builtins/array_functions.h"
#include "parser/script.h"

static void add_row(record_builder *list, const char *owner, const builtin_def *row)
{
    text path = {0}, description = {0};
    text_format(&path, "%s%s%s", owner, *owner ? "." : "", row->name);
    if (row->help)
        builtin_describe(row, &description);
    else
        text_format(&description, "<namespace %s>", row->name);
    list->failed |= path.failed || description.failed;
    record_add_string(list, text_string(&path), text_string(&description));
    text_free(&path);
    text_free(&description);
}

/* `owner` is NULL, or the element-wise function that has `f` as a member. */
static void add_function(record_builder *list, const function_def *f, const function_def *owner)
{
    text path = {0}, description = {0};
    text_format(&path, "%s%s", owner ? owner->name : f->name, owner ? strchr(f->name, '.') : "");
    text_add(&description, f->row->function ? "<function " : "<namespace ");
    if (f->row->function)
        array_function_describe(f, owner != NULL, &description);
    else
        text_add(&description, f->name);
    text_add(&description, ">");
    list->failed |= path.failed || description.failed;
    record_add_string(list, text_string(&path), text_string(&description));
    text_free(&path);
    text_free(&description);
}

pk_status pk_builtins(pk_value *out)
{
    record_builder list = {0};
    add_row(&list, "", &(builtin_def){SCRIPT_ROOT_NAMESPACE});
    for (size_t i = 0; root_tables[i]; i++) {
        for (const builtin_def *row = root_tables[i]; row->name; row++) {
            add_row(&list, "", row);
            for (const builtin_def *member = row->members; member && member->name; member++)
                add_row(&list, row->name, member);
        }
    }
    size_t count, member_count;
    const function_def *all = function_list(&count),
                       *members = function_members("ufunc", &member_count);
    for (const function_def *f = all; f < all + count; f++) {
        if (!array_function_is_builtin(f))
            continue;
        add_function(&list, f, NULL);
        for (size_t i = 0; f->row->function == function_elementwise && i < member_count; i++)
            add_function(&list, &members[i], f);
    }
    return record_finish(&list, out);
}
