/* repl_skim.c: finds where pasted C++ declarations end, and what they define. It does not
 * preprocess: the compiler has the last word. */
#include "repl.h"

#include <string.h>

/* A name, a number, a literal, a whole directive or one mark. It is empty at the end. */
typedef struct {
    const char *start;
    size_t length;
    bool is_cut; /* the text ends inside a comment or a directive */
} piece;

static piece piece_at(const char *at)
{
    for (at += strspn(at, BLANKS); at[0] == '/' && (at[1] == '/' || at[1] == '*');
         at += strspn(at, BLANKS)) {
        const char *end = at[1] == '/' ? at + strcspn(at, "\n") : strstr(at + 2, "*/");
        if (!end)
            return (piece){at + strlen(at), 0, true};
        at = end + (at[1] == '*' ? 2 : 0);
    }
    const char *end = at + strspn(at, NAME_CHARACTERS);
    if (*at == '#') {
        for (; *end && *end != '\n'; end++) {
            if (end[0] == '/' && end[1] == '*' && !(end = strstr(end + 2, "*/")))
                return (piece){at + strlen(at), 0, true};
            end += end[0] != '\\' ? 0 : end[1] == '\r' && end[2] == '\n' ? 2 : end[1] != '\0';
        }
        return (piece){at, *end ? (size_t)(end - at) : 0, !*end};
    }
    if (*at >= '0' && *at <= '9') {
        end += strspn(end, NAME_CHARACTERS "'.");
    } else if (*at == '"' || *at == '\'') {
        for (end++; *end && *end != *at && *end != '\n'; end++)
            end += end[0] == '\\' && end[1];
        end += *end != '\0';
    }
    return (piece){at, end == at ? *at != '\0' : (size_t)(end - at)};
}

static piece after(piece p)
{
    return piece_at(p.start + p.length);
}

/* `words` has a blank after each. */
static bool is_one_of(piece p, const char *words)
{
    for (; *words; words += strcspn(words, " ") + 1) {
        if (p.length == strcspn(words, " ") && strncmp(p.start, words, p.length) == 0)
            return true;
    }
    return false;
}

static bool is_name(piece p)
{
    return p.length && strchr(NAME_CHARACTERS, *p.start) && (*p.start < '0' || *p.start > '9');
}

/* The piece after `p`, or after the group that it opens. */
static piece after_group(piece p, const char *opening, const char *closing)
{
    for (int depth = 0; p.length; p = after(p)) {
        depth += is_one_of(p, opening) - is_one_of(p, closing);
        if (depth <= 0)
            return after(p);
    }
    return p;
}

bool skim_is_cuda(const char *source)
{
    piece first = piece_at(source), second = after(first);
    if (first.is_cut && !*first.start) /* An open comment, perhaps on a directive: read on. */
        return true;
    if (*first.start == '#')
        return is_one_of(piece_at(first.start + 1), "include define undef if ifdef ifndef pragma ");
    if (is_one_of(first, "__global__ __device__ __host__ __constant__ __forceinline__ __inline__ "
                         "__noinline__ static_assert "))
        return true;
    /* These could be variables, but then no such thing would follow. */
    if (is_one_of(first, "template "))
        return is_one_of(second, "< __global__ ");
    if (is_one_of(first, "extern static inline struct class enum union typedef using namespace "
                         "constexpr const void "))
        return (is_name(second) && !is_one_of(second, "and or ")) || *second.start == '"' ||
               *second.start == '{';
    return is_one_of(first, "bool char short int long unsigned float double half auto ") &&
           is_name(second) && (is_name(after(second)) || is_one_of(after(second), "( "));
}

const char *skim_declaration_end(const char *source)
{
    int depth = 0, conditions = 0;
    piece first = piece_at(source), p = first;
    bool ends_at_brace = false, has_value = false, is_type = false;
    for (piece before = {"", 0}; p.length; before = p, p = after(p)) {
        if (*p.start == '#') {
            piece directive = piece_at(p.start + 1);
            conditions += is_one_of(directive, "if ifdef ifndef ") - is_one_of(directive, "endif ");
        }
        if (depth == 0 && is_one_of(p, "template "))
            for (piece end = after_group(after(p), "< ", "> "); after(p).start < end.start;)
                p = after(p);
        if (depth == 0) {
            is_type |= is_one_of(p, "struct class union enum ");
            is_type &= !is_one_of(p, "( ") || is_one_of(before, "__align__ alignas __attribute__ ");
            has_value |= is_one_of(p, "= ");
            has_value &= !is_one_of(p, "__global__ ") &&
                         !(is_one_of(p, "{ ") && is_one_of(before, ") const noexcept "));
            ends_at_brace = !is_type && !has_value;
        }
        depth += is_one_of(p, "( [ { ") - is_one_of(p, ") ] } ");
        bool ends = *first.start == '#' || is_one_of(p, ends_at_brace ? "; } " : "; ");
        if (conditions <= 0 && (depth < 0 || (depth == 0 && ends)))
            return is_one_of(after(p), "; ") ? after(p).start + 1 : p.start + p.length;
    }
    return first.length || first.is_cut ? NULL : source;
}

/* The name that the declaration from `p` on defines. *rest is what follows it. */
static piece find_name(piece p, piece *rest)
{
    piece name = {p.start, 0};
    bool is_alias = is_one_of(p, "typedef ");
    while (p.length && !is_one_of(p, is_alias ? "; [ " : "( ; = [ { ")) {
        if (is_one_of(p, "__launch_bounds__ __cluster_dims__ __maxnreg__ __align__ alignas "
                         "__attribute__ ")) {
            p = after_group(after(p), "( ", ") ");
        } else if (is_one_of(p, "operator ")) {
            *rest = after(p);
            return p;
        } else {
            name = is_name(p) ? p : name;
            p = *p.start == '<' ? after_group(p, "< ", "> ") : after_group(p, "{ ", "} ");
        }
    }
    *rest = after(name);
    return name;
}

char *skim_next_kernel(const char **cursor, bool *is_template)
{
    *is_template = false;
    for (piece p = piece_at(*cursor), rest; p.length; p = after(p)) {
        *is_template = is_one_of(p, "template ") || (*is_template && !is_one_of(p, "; { } "));
        if (is_one_of(p, "__global__ ")) {
            piece name = find_name(p, &rest);
            *cursor = name.start + name.length;
            return repl_format("%.*s", (int)name.length, name.start);
        }
    }
    return NULL;
}

/* Adds a function's parameter types, so that overloads keep apart. */
static void add_overload(piece p, FILE *key)
{
    for (piece before = {"", 0}; p.length && !is_one_of(p, "{ "); before = p, p = after(p)) {
        bool names_parameter = is_name(p) && is_one_of(after(p), ", ) [ = ") &&
                               !is_one_of(before, "( , const unsigned ");
        if (!names_parameter)
            fprintf(key, " %.*s", (int)p.length, p.start);
    }
}

void skim_identify(const char *source, char **name, char **key)
{
    piece first = piece_at(source), found = {first.start, 0}, rest = found;
    const char *cursor = source;
    bool is_template;
    char *kernel = skim_next_kernel(&cursor, &is_template);
    if (*first.start == '#' && is_one_of(piece_at(first.start + 1), "define "))
        rest = found = after(piece_at(first.start + 1));
    else if (*first.start != '#' && !is_one_of(first, "namespace static_assert "))
        found = find_name(first, &rest);
    *name = kernel ? kernel : repl_format("%.*s", (int)found.length, found.start);

    size_t size;
    FILE *stream = repl_checked(open_memstream(key, &size));
    fputs(**name ? *name : first.start, stream);
    if (is_one_of(rest, "< ") ||
        (!kernel && (is_one_of(rest, "( ") || is_one_of(found, "operator "))))
        add_overload(rest, stream);
    else if (!strchr(source, '{') && (kernel || is_one_of(first, "struct class ")))
        fputs(" ahead", stream);
    fclose(stream);
}

bool skim_mentions(const char *source, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = source; length && (at = strstr(at, name)); at++) {
        if ((at == source || !strchr(NAME_CHARACTERS, at[-1])) &&
            !strspn(at + length, NAME_CHARACTERS))
            return true;
    }
    return false;
}
