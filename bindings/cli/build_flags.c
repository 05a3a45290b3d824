/* build_flags.c: turns flags into a request. */
#include "build_flags.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static void check(request *self, pk_status status)
{
    if (status != PK_OK && self->exit_status == EXIT_SUCCESS)
        self->exit_status = report(EXIT_FAILURE, "%s", pk_last_error());
}

void request_add(request *self, const char *name, pk_value value)
{
    self->names[self->count] = name;
    self->values[self->count++] = value;
}

static pk_value make_string(request *self, const char *prefix, const char *string)
{
    pk_value value = pk_nil();
    char *whole;
    int length = asprintf(&whole, "%s%s", prefix, string);
    if (length < 0) {
        check(self, pk_fail(PK_ERR_MEMORY, "out of memory"));
        return value;
    }
    check(self, pk_string(whole, (size_t)length, &value));
    free(whole);
    return value;
}

void request_add_string(request *self, const char *name, const char *string)
{
    if (string)
        request_add(self, name, make_string(self, "", string));
}

typedef struct {
    pk_value *items;
    size_t count;
} list;

static void list_append(request *self, list *to, pk_value item)
{
    pk_value *items = reallocarray(to->items, to->count + 1, sizeof *items);
    if (!items) {
        pk_release(item);
        check(self, pk_fail(PK_ERR_MEMORY, "out of memory"));
        return;
    }
    to->items = items;
    items[to->count++] = item;
}

static void add_list(request *self, const char *name, list *items)
{
    pk_value value;
    check(self, pk_list(items->items, items->count, &value));
    request_add(self, name, value);
    while (items->count)
        pk_release(items->items[--items->count]);
    free(items->items);
}

void request_add_strings(request *self, const char *name, const char *const *strings, size_t count)
{
    list items = {0};
    for (size_t i = 0; i < count; i++)
        list_append(self, &items, make_string(self, "", strings[i]));
    add_list(self, name, &items);
}

/* Reads a list such as "80,sm_86,9.0". */
static bool read_architectures(request *self, const char *at, list *out)
{
    for (char *end;; at = end + 1) {
        at += strspn(at, " ");
        at += strncmp(at, "sm_", 3) == 0 ? 3 : 0;
        long number = strtol(at, &end, 10);
        if (!isdigit((unsigned char)*at) || number > 999)
            return false;
        if (end[0] == '.' && isdigit((unsigned char)end[1])) {
            number = number * 10 + (end[1] - '0');
            end += 2;
        }
        if (number < 10 || (*end && *end != ',' && *end != ';'))
            return false;
        list_append(self, out, pk_int(number));
        if (!*end)
            return true;
    }
}

void request_add_build_flags(request *self, const command_line *line)
{
    list architectures = {0}, options = {0}, folders = {0};
    for (const flag_use *use = line->flags; use->name; use++) {
        if (strcmp(use->name, "include-dir") == 0)
            list_append(self, &folders, make_string(self, "", use->value));
        else if (strcmp(use->name, "define") == 0)
            list_append(self, &options, make_string(self, "-D", use->value));
        else if (strcmp(use->name, "nvrtc-option") == 0)
            list_append(self, &options, make_string(self, "", use->value));
        else if (strcmp(use->name, "arch") == 0 &&
                 !read_architectures(self, use->value, &architectures))
            self->exit_status =
                report(EXIT_USAGE, "--arch takes numbers such as 80,86,90, not '%s'", use->value);
    }
    add_list(self, "architectures", &architectures);
    add_list(self, "options", &options);
    add_list(self, "include_dirs", &folders);
}

int request_send(request *self, const command_line *line, const char *tool, pk_value *out)
{
    pk_value record;
    *out = pk_nil();
    check(self, pk_record(self->names, self->values, self->count, &record));
    while (self->count)
        pk_release(self->values[--self->count]);
    int status = self->exit_status;
    if (status == EXIT_SUCCESS)
        status = session_call_tool((const char *const *)line->settings, tool, &record, 1, out);
    pk_release(record);
    return status;
}
