/* builtin_list.c: implements pk_builtins(). It reads the tables, so it needs no context. */
#include "lang/builtin.h"
#include "lang/builtins/operation_table.h"
#include "parser/script.h"

#include <stdlib.h>

/* The tables are walked twice: with `paths` NULL to count the rows, and then to fill them in. */
typedef struct {
    text *paths;
    pk_value *descriptions;
    size_t count;
} listing;

/* A row with no function is a namespace. */
static pk_status add_row(listing *list, const char *owner, const builtin_def *row)
{
    size_t at = list->count++;
    if (!list->paths)
        return PK_OK;
    text_format(&list->paths[at], "%s%s%s", owner, *owner ? "." : "", row->name);
    TRY(text_status(&list->paths[at]));
    text description = {0};
    if (row->function || row->in_library)
        text_format(&description, "<function %s: %s>", row->name, row->help);
    else
        text_format(&description, "<namespace %s>", row->name);
    return value_from_text(&description, &list->descriptions[at]);
}

/* Keep this list of tables in step with define_builtins() in lang.c. */
static pk_status add_all(listing *list)
{
    static const builtin_def namespaces[] = {
        {SCRIPT_ROOT_NAMESPACE}, {"TOOLS", .members = tools_table}, {NULL}};
    const builtin_def *tables[] = {namespaces, builtin_table, library_namespaces, runtime_table,
                                   operation_table};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const builtin_def *row = tables[i]; row->name; row++) {
            TRY(add_row(list, "", row));
            for (const builtin_def *member = row->members; member && member->name; member++)
                TRY(add_row(list, row->name, member));
        }
    }
    return PK_OK;
}

pk_status pk_builtins(pk_value *out)
{
    *out = pk_nil();
    listing list = {0};
    TRY(add_all(&list));
    size_t count = list.count;
    list = (listing){calloc(count, sizeof(text)), calloc(count, sizeof(pk_value))};
    const char **names = (const char **)calloc(count, sizeof *names);
    pk_status status =
        list.paths && list.descriptions && names ? add_all(&list) : error_no_memory();
    for (size_t i = 0; status == PK_OK && i < count; i++)
        names[i] = text_string(&list.paths[i]);
    if (status == PK_OK)
        status = pk_record(names, list.descriptions, count, out);
    for (size_t i = 0; i < list.count; i++) {
        text_free(&list.paths[i]);
        pk_release(list.descriptions[i]);
    }
    free((void *)names);
    free(list.descriptions);
    free(list.paths);
    return status;
}
