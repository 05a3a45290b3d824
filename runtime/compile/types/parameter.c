/* parameter.c: lists of parameters. */
#include "compile/types/parameter.h"

#include "compile/types/targets.h"

#include <stdlib.h>
#include <string.h>

pk_status parameter_set_layout(parameter *p, const text *layout, bool is_whole)
{
    TRY(text_status(layout));
    free(p->layout);
    p->layout = strdup(text_string(layout));
    p->has_whole_layout = is_whole;
    return p->layout ? PK_OK : error_no_memory();
}

bool parameter_lacks_layout(const parameter *p)
{
    return p->kind == PARAMETER_STRUCT && !p->has_whole_layout;
}

bool parameter_lacks_targets(const parameter *p)
{
    text targets = {0};
    bool lacks =
        p->kind == PARAMETER_POINTER && !p->targets && !targets_from_name(p->type, &targets);
    text_free(&targets);
    return lacks;
}

pk_status parameters_copy(const parameter_list *from, parameter_list *out)
{
    *out = (parameter_list){calloc(from->count + 1, sizeof *out->items)};
    if (!out->items)
        return error_no_memory();
    for (size_t i = 0; i < from->count; i++) {
        parameter *copy = &out->items[out->count++];
        *copy = from->items[i];
        copy->name = strdup(copy->name);
        copy->type = strdup(copy->type);
        copy->layout = copy->layout ? strdup(copy->layout) : NULL;
        copy->targets = copy->targets ? strdup(copy->targets) : NULL;
        if (!copy->name || !copy->type || (from->items[i].layout && !copy->layout) ||
            (from->items[i].targets && !copy->targets))
            return error_no_memory();
    }
    return PK_OK;
}

void parameters_free(parameter_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].type);
        free(list->items[i].layout);
        free(list->items[i].targets);
    }
    free(list->items);
    *list = (parameter_list){0};
}

void parameters_describe(const parameter_list *list, text *out)
{
    for (size_t i = 0; i < list->count; i++)
        text_format(out, "%s%s %s", i ? ", " : "", list->items[i].type, list->items[i].name);
}
