/* build_flags.c: turns flags into a request. */
#include "build_flags.h"

#include <string.h>

void request_add(request *self, const char *name, pk_value value)
{
    self->names[self->count] = name;
    self->values[self->count++] = value;
}

void request_add_string(request *self, const char *name, const char *string)
{
    if (string)
        request_add(self, name, string_of(string));
}

/* Splits a list such as "80,sm_86,9.0a". The library knows which of the names exist. */
static bool read_architectures(const char *at, list_draft *out)
{
    for (size_t length;; at += length + 1) {
        at += strspn(at, " ");
        length = strcspn(at, ",;");
        if (strcspn(at, "0123456789") >= length)
            return false;
        draft_add(out, string_taking(formatted("%.*s", (int)length, at)));
        if (!at[length])
            return true;
    }
}

void request_add_build_flags(request *self, const command_line *line)
{
    list_draft architectures = {0}, options = {0}, folders = {0};
    for (const flag_use *use = line->flags; use->name; use++) {
        if (strcmp(use->name, "include-dir") == 0)
            draft_add(&folders, string_of(use->value));
        else if (strcmp(use->name, "define") == 0)
            draft_add(&options, string_taking(formatted("-D%s", use->value)));
        else if (strcmp(use->name, "compiler") == 0)
            draft_add(&options, string_taking(formatted("--compiler=%s", use->value)));
        else if (strcmp(use->name, "nvrtc-option") == 0)
            draft_add(&options, string_of(use->value));
        else if (strcmp(use->name, "arch") == 0 && !read_architectures(use->value, &architectures))
            self->exit_status =
                report(EXIT_USAGE, "--arch takes names such as 80,86,90a, not '%s'", use->value);
    }
    request_add(self, "architectures", draft_finish(&architectures));
    request_add(self, "options", draft_finish(&options));
    request_add(self, "include_dirs", draft_finish(&folders));
}

int request_send(request *self, const command_line *line, const char *tool, pk_value *out)
{
    pk_value record = record_taking(self->names, self->values, self->count);
    *out = pk_nil();
    int status = self->exit_status;
    if (status == EXIT_SUCCESS)
        status = session_call_tool(line->settings, tool, &record, 1, out);
    pk_release(record);
    return status;
}
