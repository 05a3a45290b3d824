/* keywords.c: reads the keywords of buildkernel and buildmodule. A nil value counts as omitted. */
#include "compile/keywords.h"

#include "compile/compiler_options.h"
#include "core/element.h"
#include "core/value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static pk_status append(string_list *list, const char *prefix, const char *string)
{
    if (!*string || strpbrk(string, "\r\n"))
        return error_set(PK_ERR_VALUE, "an item must be one line, and not empty");
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return error_no_memory();
    list->items = items;
    text whole = {0};
    text_format(&whole, "%s%s", prefix, string);
    items[list->count++] = whole.data;
    return text_status(&whole);
}

static pk_status read_list(pk_value value, const char *prefix, string_list *out)
{
    if (!(pk_traits(value) & PK_SEQUENCE))
        return error_set(PK_ERR_TYPE, "needs a list of strings, not a value of type %s",
                         value_kind(value));
    int64_t length;
    TRY(pk_length(value, &length));
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        const char *string;
        TRY(pk_get(value, i, &item));
        pk_status status = value_read_string(item, "the item", &string);
        if (status == PK_OK)
            status = append(out, prefix, string);
        pk_release(item);
        TRY(status);
    }
    return PK_OK;
}

static pk_status format_value(pk_value value, text *out)
{
    const char *string;
    TRY(element_unwrap(&value));
    if (value.tag == PK_BOOL) {
        text_add(out, value.as.i ? "1" : "0"); /* which #if understands too */
    } else if (value_is_number(value) && (value.tag != PK_FLOAT || isfinite(value.as.f))) {
        TRY(value_describe(value, out));
    } else {
        TRY(value_read_string(value, "the value, unless it is a finite number or a boolean,",
                              &string));
        text_add(out, string);
    }
    return text_status(out);
}

static pk_status read_define(const char *name, pk_value value, keywords *out)
{
    text define = {0};
    text_format(&define, "%s%s", name, value.tag == PK_NIL ? "" : "=");
    pk_status status = value.tag == PK_NIL ? text_status(&define) : format_value(value, &define);
    if (status == PK_OK)
        status = append(&out->options, "-D", text_string(&define));
    text_free(&define);
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", name);
}

static pk_status read_defines(pk_value record, keywords *out)
{
    const char *name;
    for (size_t i = 0; (name = value_field_name(record, i)); i++)
        TRY(read_define(name, *value_field(record, name), out));
    return PK_OK;
}

static pk_status read_compiler(pk_value value, keywords *out)
{
    const char *name;
    compiler_choice choice;
    TRY(value_read_string(value, "the value", &name));
    TRY(compiler_options_parse_choice(name, &choice));
    return choice == COMPILER_EITHER ? PK_OK : append(&out->options, COMPILER_OPTION, name);
}

static pk_status read_keyword(const char *name, pk_value value, bool is_module, keywords *out)
{
    bool is_defines = strcmp(name, "defines") == 0, is_compiler = strcmp(name, "compiler") == 0;
    string_list *list = NULL;
    if (is_defines || is_compiler || strcmp(name, "options") == 0)
        list = &out->options;
    else if (strcmp(name, "include_dirs") == 0)
        list = &out->include_dirs;
    else if (is_module && strcmp(name, "kernels") == 0)
        list = &out->kernels;
    else
        return error_set(
            PK_ERR_TYPE,
            "there is no keyword '%s'; the keywords are compiler, defines, include_dirs, %soptions",
            name, is_module ? "kernels, " : "");
    if (value.tag == PK_NIL)
        return PK_OK;
    pk_status status = is_compiler ? read_compiler(value, out)
                       : is_defines && value.tag == PK_RECORD
                           ? read_defines(value, out)
                           : read_list(value, is_defines ? "-D" : "", list);
    return status == PK_OK ? PK_OK : error_prefix(status, "%s: ", name);
}

pk_status keywords_read(pk_value record, bool is_module, keywords *out)
{
    *out = (keywords){0};
    const char *name;
    for (size_t i = 0; (name = value_field_name(record, i)); i++)
        TRY(read_keyword(name, *value_field(record, name), is_module, out));
    return PK_OK;
}

void keywords_apply(const keywords *self, unit_request *request)
{
    request->options = (const char *const *)self->options.items;
    request->option_count = self->options.count;
    request->include_dirs = (const char *const *)self->include_dirs.items;
    request->include_dir_count = self->include_dirs.count;
    request->kernels = (const char *const *)self->kernels.items;
    request->kernel_count = self->kernels.count;
}

static void list_free(string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

void keywords_free(keywords *self)
{
    list_free(&self->options);
    list_free(&self->include_dirs);
    list_free(&self->kernels);
    *self = (keywords){0};
}
