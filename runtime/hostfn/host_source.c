/* host_source.c: supplies the built-in headers.
 *
 * tcc reads headers only from files. So an #include of one of ours is blanked, and the
 * header goes in front of the source, where it cannot disturb the line numbers. */
#include "hostfn/host_function.h"

#include "core/value.h"
#include "parser/utf8.h"

#include <string.h>

#define BLANKS " \t"
#define API_HEADER "polykern"

static const unsigned char libc_headers[] = {
#include "libc_headers.inc"
};
static const unsigned char api_header[] = {
#include "api_header.inc"
};

/* Each has a section in host_libc.inc. */
static const char *const header_names[] = {
    "assert",  "ctype",  "errno",  "float", "inttypes", "limits", "math", "stdalign", "stdarg",
    "stdbool", "stddef", "stdint", "stdio", "stdlib",   "string", "time", API_HEADER,
};

typedef struct {
    const char *name; /* just inside the brackets or quotes */
    size_t length;
} include;

static bool read_include(const char *line, include *out)
{
    const char *at = line + strspn(line, BLANKS);
    if (*at++ != '#')
        return false;
    at += strspn(at, BLANKS);
    if (!string_take(&at, "include"))
        return false;
    at += strspn(at, BLANKS);
    if (*at != '<' && *at != '"')
        return false;
    *out = (include){at + 1, strcspn(at + 1, ">\"\n")};
    return out->name[out->length] == (*at == '<' ? '>' : '"');
}

static const char *find_built_in(include header)
{
    for (size_t i = 0; i < COUNT_OF(header_names); i++) {
        size_t stem = strlen(header_names[i]);
        if (header.length == stem + 2 && memcmp(header.name, header_names[i], stem) == 0 &&
            memcmp(header.name + stem, ".h", 2) == 0)
            return header_names[i];
    }
    return NULL;
}

/* Copies the source without its #includes of built-in headers, and appends a #define for each of
 * those to `defines`. Returns whether polykern.h is among them. */
static bool copy_lines(const char *at, text *defines, text *out)
{
    bool has_api = false;
    while (*at) {
        include header;
        if (read_include(at, &header)) {
            const char *name = find_built_in(header);
            if (name)
                text_format(defines, "#define __pk_has_%s\n", name);
            else /* In quotes, it would be looked for in the working directory. */
                text_format(out, "#include <%.*s>", (int)header.length, header.name);
            has_api |= name && strcmp(name, API_HEADER) == 0;
            at = header.name + header.length + 1;
        }
        size_t length = strcspn(at, "\n");
        text_append(out, at, length);
        text_add(out, "\n");
        at += length + (at[length] == '\n');
    }
    return has_api;
}

void host_source_prepare(const char *source, bool needs_api, text *out)
{
    text plain = {0}, body = {0}, api = {0};
    text_add(&plain, source);
    out->failed |= utf8_normalize(&plain) != PK_OK;
    if (copy_lines(text_string(&plain), out, &body) || needs_api)
        copy_lines((const char *)api_header, out, &api);
    text_format(out, "#line 1 \"built-in headers\"\n%s%s\n#line 1 \"function.c\"\n%s\n",
                (const char *)libc_headers, text_string(&api), text_string(&body));
    out->failed |= body.failed || api.failed;
    text_free(&plain);
    text_free(&body);
    text_free(&api);
}
