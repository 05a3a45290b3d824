/* demangle.c: the part of the Itanium C++ ABI's grammar that concrete types use.
 *
 * Invariant: `seen` lists every substitutable component so far, in the ABI's order.
 * Each rule gives false if it cannot read the text. */
#include "compile/types/demangle.h"

#include "core/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_SPELLING = 4096, MAX_ARGUMENTS = 64 };

/* C writes a type around the declared name: "float(*" on its left and ")[4]" on its right. */
typedef struct {
    const char *left, *right, *base;
    unsigned indirections;
    bool is_reference;
} type;

typedef struct owned_string {
    struct owned_string *next;
    char *string;
} owned_string;

typedef struct {
    const char *at;
    type *seen; /* one slot for each character of the symbol */
    size_t seen_count;
    type arguments[MAX_ARGUMENTS]; /* of the template that the symbol itself names */
    size_t argument_count;
    owned_string *strings; /* every string that was made */
    unsigned depth;
    bool too_long, out_of_memory;
} reader;

static const struct {
    const char *code, *name;
} builtins[] = {
    {"v", "void"},
    {"b", "bool"},
    {"c", "char"},
    {"a", "signed char"},
    {"h", "unsigned char"},
    {"s", "short"},
    {"t", "unsigned short"},
    {"i", "int"},
    {"j", "unsigned int"},
    {"l", "long"},
    {"m", "unsigned long"},
    {"x", "long long"},
    {"y", "unsigned long long"},
    {"n", "__int128"},
    {"o", "unsigned __int128"},
    {"f", "float"},
    {"d", "double"},
    {"e", "long double"},
    {"g", "__float128"},
    {"w", "wchar_t"},
    {"z", "..."},
    {"Du", "char8_t"},
    {"Ds", "char16_t"},
    {"Di", "char32_t"},
    {"Dn", "nullptr_t"},
};

static bool read_type(reader *, type *out);

/* Returns a string that the reader owns. After any failure it returns "". */
PRINTF_LIKE(2) static const char *format_string(reader *r, const char *format, ...)
{
    text made = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&made, format, args);
    va_end(args);
    owned_string *kept = malloc(sizeof *kept);
    r->out_of_memory |= !kept || made.failed;
    r->too_long |= made.length > MAX_SPELLING;
    if (!kept || r->out_of_memory || r->too_long) {
        free(kept);
        text_free(&made);
        return "";
    }
    *kept = (owned_string){r->strings, made.data};
    r->strings = kept;
    return made.data ? made.data : "";
}

static bool take(reader *r, const char *code)
{
    return string_take(&r->at, code);
}

static const char *take_digits(reader *r)
{
    const char *start = r->at;
    r->at += strspn(start, "0123456789");
    return format_string(r, "%.*s", (int)(r->at - start), start);
}

static type named(const char *name)
{
    return (type){name, "", name};
}

static void remember(reader *r, type component)
{
    r->seen[r->seen_count++] = component;
}

static bool is_anonymous(const char *name)
{
    return string_after(name, "_GLOBAL__N");
}

static bool is_file_scope(const char *name)
{
    return string_after(name, "_INTERNAL_");
}

/* source-name := LENGTH CHARACTERS */
static bool read_identifier(reader *r, const char **out)
{
    take(r, "L"); /* internal linkage */
    size_t length = strtoul(take_digits(r), NULL, 10);
    if (length == 0 || strnlen(r->at, length) < length)
        return false;
    *out = is_file_scope(r->at)  ? ""
           : is_anonymous(r->at) ? "(anonymous)"
                                 : format_string(r, "%.*s", (int)length, r->at);
    r->at += length;
    return true;
}

/* substitution := 'S' [BASE-36] '_', with the 'S' taken */
static bool read_substitution(reader *r, type *out)
{
    size_t index = 0;
    if (*r->at != '_') {
        for (; (isdigit((unsigned char)*r->at) || isupper((unsigned char)*r->at)) &&
               index < r->seen_count;
             r->at++)
            index = index * 36 + (size_t)(*r->at <= '9' ? *r->at - '0' : *r->at - 'A' + 10);
        index++;
    }
    if (!take(r, "_") || index >= r->seen_count)
        return false;
    *out = r->seen[index];
    return true;
}

/* literal := 'L' type ['n'] DIGITS 'E', with the 'L' taken */
static bool read_literal(reader *r, type *out)
{
    if (!read_type(r, out))
        return false;
    const char *sign = take(r, "n") ? "-" : "";
    const char *digits = take_digits(r);
    if (strcmp(out->base, "bool") == 0)
        *out = named(*digits == '0' ? "false" : "true");
    else
        *out = named(format_string(r, "%s%s", sign, digits));
    return take(r, "E");
}

/* arguments := (type | literal | 'J' arguments)* 'E' */
static bool read_arguments(reader *r, const char **out)
{
    *out = "";
    /* Only the symbol's own arguments are kept, and only up to a pack, which would shift their
     * indices. */
    bool are_own = r->depth == 0;
    if (are_own)
        r->argument_count = 0;
    for (size_t open = 1; open;) {
        type argument;
        if (take(r, "J")) {
            open++;
            are_own = false;
        } else if (take(r, "E")) {
            open--;
        } else if (take(r, "L") ? read_literal(r, &argument) : read_type(r, &argument)) {
            *out = format_string(r, "%s%s%s%s", *out, **out ? ", " : "", argument.left,
                                 argument.right);
            if (are_own && r->argument_count < MAX_ARGUMENTS)
                r->arguments[r->argument_count++] = argument;
        } else {
            return false;
        }
    }
    return true;
}

/* Extends a name by one identifier or one list of template arguments. */
static bool read_component(reader *r, type *name)
{
    const char *part;
    if (*name->left && take(r, "I")) {
        if (!read_arguments(r, &part))
            return false;
        *name = named(format_string(r, "%s<%s>", name->left, part));
    } else {
        if (!read_identifier(r, &part))
            return false;
        *name = named(format_string(r, "%s%s%s", name->left, *name->left ? "::" : "", part));
    }
    remember(r, *name);
    return true;
}

/* name := 'N' start component* 'E' | start ['I' arguments]
 * start := ['St'] source-name | substitution */
static bool read_name(reader *r, type *out)
{
    bool is_nested = take(r, "N");
    *out = named(take(r, "St") ? "std" : "");
    if (!(take(r, "S") ? read_substitution(r, out) : read_component(r, out)))
        return false;
    if (!is_nested)
        return *r->at != 'I' || read_component(r, out);
    while (!take(r, "E"))
        if (!read_component(r, out))
            return false;
    return true;
}

/* qualified := ['r'] ['V'] ['K'] type */
static bool read_qualified(reader *r, type *out)
{
    take(r, "r");
    const char *is_volatile = take(r, "V") ? " volatile" : "";
    const char *words = format_string(r, "%s%s", take(r, "K") ? " const" : "", is_volatile);
    if (!read_type(r, out))
        return false;
    if (*out->left && out->left[strlen(out->left) - 1] == '*')
        out->left = format_string(r, "%s%s", out->left, words);
    else if (*words)
        out->left = format_string(r, "%s %s", words + 1, out->left);
    return true;
}

/* pointer := ('P' | 'R') type */
static bool read_pointer(reader *r, type *out)
{
    const char *mark = *r->at++ == 'P' ? "*" : "&";
    if (!read_type(r, out))
        return false;
    out->indirections++;
    out->is_reference = *mark == '&';
    bool binds_looser = *out->right == '[' || *out->right == '(';
    out->left = format_string(r, "%s%s%s", out->left, binds_looser ? "(" : "", mark);
    out->right = format_string(r, "%s%s", binds_looser ? ")" : "", out->right);
    return true;
}

/* array := 'A' [DIGITS] '_' type, with the 'A' taken */
static bool read_array(reader *r, type *out)
{
    const char *extent = take_digits(r);
    if (!take(r, "_") || !read_type(r, out))
        return false;
    out->right = format_string(r, "[%s]%s", extent, out->right);
    return true;
}

/* function := 'F' ['Y'] type arguments, with the 'F' taken */
static bool read_function(reader *r, type *out)
{
    const char *parameters;
    take(r, "Y");
    if (!read_type(r, out) || !read_arguments(r, &parameters))
        return false;
    out->right = format_string(r, "(%s)%s", parameters, out->right);
    out->base = "";
    return true;
}

/* template-parameter := 'T' [DIGITS] '_', with the 'T' taken */
static bool read_template_parameter(reader *r, type *out)
{
    size_t index = *r->at == '_' ? 0 : strtoul(take_digits(r), NULL, 10) + 1;
    if (!take(r, "_") || index >= r->argument_count)
        return false;
    *out = r->arguments[index];
    return *r->at != 'I';
}

static bool read_any_type(reader *r, type *out)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (take(r, builtins[i].code)) {
            *out = named(builtins[i].name);
            return true;
        }
    }
    bool ok;
    if (*r->at == 'r' || *r->at == 'V' || *r->at == 'K')
        ok = read_qualified(r, out);
    else if (*r->at == 'P' || *r->at == 'R')
        ok = read_pointer(r, out);
    else if (take(r, "A"))
        ok = read_array(r, out);
    else if (take(r, "F"))
        ok = read_function(r, out);
    else if (take(r, "T"))
        ok = read_template_parameter(r, out);
    else
        return read_name(r, out);
    if (ok)
        remember(r, *out);
    return ok;
}

static bool read_type(reader *r, type *out)
{
    bool ok = ++r->depth <= MAX_DEPTH && read_any_type(r, out);
    r->depth--;
    return ok && !r->too_long && !r->out_of_memory;
}

static void read_parameters(reader *r, demangled_type *types, size_t count)
{
    type parameter;
    for (size_t i = 0; i < count && read_type(r, &parameter); i++) {
        types[i] = (demangled_type){
            strdup(format_string(r, "%s%s", parameter.left, parameter.right)),
            strdup(parameter.base), parameter.indirections, parameter.is_reference};
        r->out_of_memory |= !types[i].spelling || !types[i].base;
    }
}

static pk_status begin(reader *r, const char *symbol)
{
    *r = (reader){.at = symbol, .seen = calloc(strlen(symbol) + 1, sizeof *r->seen)};
    return r->seen ? PK_OK : error_no_memory();
}

static pk_status end(reader *r)
{
    while (r->strings) {
        owned_string *next = r->strings->next;
        free(r->strings->string);
        free(r->strings);
        r->strings = next;
    }
    free(r->seen);
    return r->out_of_memory ? error_no_memory() : PK_OK;
}

/* symbol := '_Z' source-name 'I' 'F' ['Y'] 'v' type* ... */
pk_status demangle_parameters(const char *symbol, demangled_type *types, size_t count)
{
    reader r;
    TRY(begin(&r, symbol));
    type name = named("");
    if (take(&r, "_Z") && read_component(&r, &name) && (take(&r, "IFv") || take(&r, "IFYv")))
        read_parameters(&r, types, count);
    return end(&r);
}

/* Source code refers to these names without their anonymous namespace. */
static void drop_anonymous_namespaces(char *name)
{
    static const char mark[] = "(anonymous)::";
    for (char *at; (at = strstr(name, mark));)
        memmove(at, at + strlen(mark), strlen(at + strlen(mark)) + 1);
}

/* symbol := '_Z' name ['v'] type*, where only a template has the result type */
pk_status demangle_symbol(const char *symbol, char **name, demangled_type *types, size_t count)
{
    reader r;
    *name = NULL;
    TRY(begin(&r, symbol));
    type whole;
    bool is_read = take(&r, "_Z") && read_name(&r, &whole) && *whole.left && r.seen_count;
    if (is_read) {
        r.seen_count--; /* a function's name is not substitutable */
        if (whole.left[strlen(whole.left) - 1] != '>' || take(&r, "v"))
            read_parameters(&r, types, count);
    }
    if ((*name = strdup(is_read ? whole.left : symbol)))
        drop_anonymous_namespaces(*name);
    r.out_of_memory |= !*name;
    return end(&r);
}

/* If an anonymous namespace or a file scope is named here, returns the end of its name; else
 * NULL. */
static const char *skip_private_scope(const char *at)
{
    char *name;
    size_t length = isdigit((unsigned char)*at) ? strtoul(at, &name, 10) : 0;
    return length && (is_anonymous(name) || is_file_scope(name)) && strnlen(name, length) == length
               ? name + length
               : NULL;
}

bool demangle_same_symbol(const char *a, const char *b)
{
    while (*a && *b) {
        const char *rest_of_a = skip_private_scope(a), *rest_of_b = skip_private_scope(b);
        if (rest_of_a && rest_of_b) {
            a = rest_of_a;
            b = rest_of_b;
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return *a == *b;
}
