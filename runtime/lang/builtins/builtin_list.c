/* builtin_list.c: implements pk_builtins(). It reads the tables, so it needs no context. */
#include "lang/builtin.h"
#include "lang/builtins/operation_table.h"
#include "parser/script.h"

/* A row with no function is a namespace. */
static void add_row(record_builder *list, const char *owner, const builtin_def *row)
{
    text path = {0}, description = {0};
    text_format(&path, "%s%s%s", owner, *owner ? "." : "", row->name);
    if (row->function || row->in_library)
        text_format(&description, "<function %s: %s>", row->name, row->help);
    else
        text_format(&description, "<namespace %s>", row->name);
    list->values.failed |= path.failed || description.failed;
    record_add_string(list, text_string(&path), text_string(&description));
    text_free(&path);
    text_free(&description);
}

/* Keep this list of tables in step with define_builtins() in lang.c. */
pk_status pk_builtins(pk_value *out)
{
    static const builtin_def namespaces[] = {
        {SCRIPT_ROOT_NAMESPACE}, {"TOOLS", .members = tools_table}, {NULL}};
    const builtin_def *tables[] = {namespaces, builtin_table, library_namespaces, runtime_table,
                                   operation_table};
    record_builder list = {0};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const builtin_def *row = tables[i]; row->name; row++) {
            add_row(&list, "", row);
            for (const builtin_def *member = row->members; member && member->name; member++)
                add_row(&list, row->name, member);
        }
    }
    return record_finish(&list, out);
}
