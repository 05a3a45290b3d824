/* values.c: makes text, strings, lists and records. */
#include "values.h"

#include "cli.h"

#include <stdarg.h>
#include <stdio.h>

static void require_memory(bool has_memory)
{
    if (!has_memory)
        exit(report(EXIT_FAILURE, "out of memory"));
}

void *checked(void *memory)
{
    require_memory(memory != NULL);
    return memory;
}

char *formatted(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

pk_value string_of(const char *text)
{
    pk_value string;
    require_memory(pk_string(text, strlen(text), &string) == PK_OK);
    return string;
}

pk_value string_taking(char *text)
{
    pk_value string = string_of(text);
    free(text);
    return string;
}

void draft_add(list_draft *draft, pk_value item)
{
    draft->items = checked(reallocarray(draft->items, draft->count + 1, sizeof item));
    draft->items[draft->count++] = item;
}

pk_value draft_finish(list_draft *draft)
{
    pk_value list;
    require_memory(pk_list(draft->items, draft->count, &list) == PK_OK);
    while (draft->count)
        pk_release(draft->items[--draft->count]);
    free(draft->items);
    return list;
}

pk_value list_of_strings(const char *const *strings)
{
    list_draft draft = {0};
    while (*strings)
        draft_add(&draft, string_of(*strings++));
    return draft_finish(&draft);
}

pk_value record_taking(const char *const *names, const pk_value *values, size_t count)
{
    pk_value record;
    require_memory(pk_record(names, values, count, &record) == PK_OK);
    while (count)
        pk_release(values[--count]);
    return record;
}
