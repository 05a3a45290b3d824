/* repl_scan.c: finds where pasted C++ declarations end, and what they define. It neither
 * preprocesses nor checks them: the compiler does that. */
#include "repl.h"

#include <string.h>

/* A name, a number, a literal, a whole directive or one punctuation character. Its length is 0 at
 * the end of the text. */
typedef struct {
    const char *start;
    size_t length;
    bool is_unclosed; /* the text ends inside a comment or a directive */
} token;

static token token_at(const char *at)
{
    for (at += strspn(at, BLANKS); at[0] == '/' && (at[1] == '/' || at[1] == '*');
         at += strspn(at, BLANKS)) {
        const char *end = at[1] == '/' ? at + strcspn(at, "\n") : strstr(at + 2, "*/");
        if (!end)
            return (token){at + strlen(at), 0, true};
        at = end + (at[1] == '*' ? 2 : 0);
    }
    const char *end = at + strspn(at, NAME_CHARACTERS);
    if (*at == '#') {
        for (; *end && *end != '\n'; end++) {
            if (end[0] == '/' && end[1] == '*' && !(end = strstr(end + 2, "*/")))
                return (token){at + strlen(at), 0, true};
            end += end[0] != '\\' ? 0 : end[1] == '\r' && end[2] == '\n' ? 2 : end[1] != '\0';
        }
        return (token){at, *end ? (size_t)(end - at) : 0, !*end};
    }
    if (*at >= '0' && *at <= '9') {
        end += strspn(end, NAME_CHARACTERS "'.");
    } else if (*at == '"' || *at == '\'') {
        for (end++; *end && *end != *at && *end != '\n'; end++)
            end += end[0] == '\\' && end[1];
        end += *end != '\0';
    }
    return (token){at, end == at ? *at != '\0' : (size_t)(end - at)};
}

static token after(token t)
{
    return token_at(t.start + t.length);
}

/* Each of the `spellings` is followed by a space. */
static bool is_one_of(token t, const char *spellings)
{
    for (; *spellings; spellings += strcspn(spellings, " ") + 1) {
        if (t.length == strcspn(spellings, " ") && strncmp(t.start, spellings, t.length) == 0)
            return true;
    }
    return false;
}

static bool is_name(token t)
{
    return t.length && strchr(NAME_CHARACTERS, *t.start) && (*t.start < '0' || *t.start > '9');
}

/* The token after `t`, or after the group that it opens. */
static token after_group(token t, const char *opening, const char *closing)
{
    for (int depth = 0; t.length; t = after(t)) {
        depth += is_one_of(t, opening) - is_one_of(t, closing);
        if (depth <= 0)
            return after(t);
    }
    return t;
}

bool scan_is_cuda(const char *source)
{
    token first = token_at(source), second = after(first);
    if (first.is_unclosed && !*first.start) /* An open comment or directive needs more lines. */
        return true;
    if (*first.start == '#')
        return is_one_of(token_at(first.start + 1), "include define undef if ifdef ifndef pragma ");
    if (is_one_of(first, "__global__ __device__ __host__ __constant__ __forceinline__ __inline__ "
                         "__noinline__ static_assert "))
        return true;
    /* A script may have variables of these names, so the next tokens decide. */
    if (is_one_of(first, "template "))
        return is_one_of(second, "< __global__ ");
    if (is_one_of(first, "extern static inline struct class enum union typedef using namespace "
                         "constexpr const void "))
        return (is_name(second) && !is_one_of(second, "and or ")) || *second.start == '"' ||
               *second.start == '{';
    return is_one_of(first, "bool char short int long unsigned float double half auto ") &&
           is_name(second) && (is_name(after(second)) || is_one_of(after(second), "( "));
}

const char *scan_declaration_end(const char *source)
{
    int depth = 0, conditions = 0;
    token first = token_at(source), t = first;
    bool ends_at_brace = false, has_value = false, is_type = false;
    for (token before = {"", 0}; t.length; before = t, t = after(t)) {
        if (*t.start == '#') {
            token directive = token_at(t.start + 1);
            conditions += is_one_of(directive, "if ifdef ifndef ") - is_one_of(directive, "endif ");
        }
        if (depth == 0 && is_one_of(t, "template "))
            for (token end = after_group(after(t), "< ", "> "); after(t).start < end.start;)
                t = after(t);
        if (depth == 0) {
            is_type |= is_one_of(t, "struct class union enum ");
            is_type &= !is_one_of(t, "( ") || is_one_of(before, "__align__ alignas __attribute__ ");
            has_value |= is_one_of(t, "= ");
            has_value &= !is_one_of(t, "__global__ ") &&
                         !(is_one_of(t, "{ ") && is_one_of(before, ") const noexcept "));
            ends_at_brace = !is_type && !has_value;
        }
        depth += is_one_of(t, "( [ { ") - is_one_of(t, ") ] } ");
        bool ends = *first.start == '#' || is_one_of(t, ends_at_brace ? "; } " : "; ");
        if (conditions <= 0 && (depth < 0 || (depth == 0 && ends)))
            return is_one_of(after(t), "; ") ? after(t).start + 1 : t.start + t.length;
    }
    return first.length || first.is_unclosed ? NULL : source;
}

/* The name that the declaration from `t` on defines. *rest is what follows it. */
static token find_name(token t, token *rest)
{
    token name = {t.start, 0};
    bool is_alias = is_one_of(t, "typedef ");
    while (t.length && !is_one_of(t, is_alias ? "; [ " : "( ; = [ { ")) {
        if (is_one_of(t, "__launch_bounds__ __cluster_dims__ __maxnreg__ __align__ alignas "
                         "__attribute__ ")) {
            t = after_group(after(t), "( ", ") ");
        } else if (is_one_of(t, "operator ")) {
            *rest = after(t);
            return t;
        } else {
            name = is_name(t) ? t : name;
            t = *t.start == '<' ? after_group(t, "< ", "> ") : after_group(t, "{ ", "} ");
        }
    }
    *rest = after(name);
    return name;
}

char *scan_next_kernel(const char **cursor, bool *is_template)
{
    *is_template = false;
    for (token t = token_at(*cursor), rest; t.length; t = after(t)) {
        *is_template = is_one_of(t, "template ") || (*is_template && !is_one_of(t, "; { } "));
        if (is_one_of(t, "__global__ ")) {
            token name = find_name(t, &rest);
            *cursor = name.start + name.length;
            return formatted("%.*s", (int)name.length, name.start);
        }
    }
    return NULL;
}

/* Appends a function's parameter types, so that overloads get different keys. */
static void add_overload(token t, FILE *key)
{
    for (token before = {"", 0}; t.length && !is_one_of(t, "{ "); before = t, t = after(t)) {
        bool names_parameter = is_name(t) && is_one_of(after(t), ", ) [ = ") &&
                               !is_one_of(before, "( , const unsigned ");
        if (!names_parameter)
            fprintf(key, " %.*s", (int)t.length, t.start);
    }
}

void scan_identify(const char *source, char **name, char **key)
{
    token first = token_at(source), found = {first.start, 0}, rest = found;
    const char *cursor = source;
    bool is_template;
    char *kernel = scan_next_kernel(&cursor, &is_template);
    if (*first.start == '#' && is_one_of(token_at(first.start + 1), "define "))
        rest = found = after(token_at(first.start + 1));
    else if (*first.start != '#' && !is_one_of(first, "namespace static_assert "))
        found = find_name(first, &rest);
    *name = kernel ? kernel : formatted("%.*s", (int)found.length, found.start);

    size_t size;
    FILE *stream = checked(open_memstream(key, &size));
    fputs(**name ? *name : first.start, stream);
    if (is_one_of(rest, "< ") ||
        (!kernel && (is_one_of(rest, "( ") || is_one_of(found, "operator "))))
        add_overload(rest, stream);
    else if (!strchr(source, '{') && (kernel || is_one_of(first, "struct class ")))
        fputs(" ahead", stream);
    fclose(stream);
}

bool scan_mentions(const char *source, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = source; length && (at = strstr(at, name)); at++) {
        if ((at == source || !strchr(NAME_CHARACTERS, at[-1])) &&
            !strspn(at + length, NAME_CHARACTERS))
            return true;
    }
    return false;
}
