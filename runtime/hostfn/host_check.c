/* host_check.c: refuses a signature through which a function would be called wrongly.
 *
 * Numbers must agree in size, kind and sign. So must the numbers that pointers point to, unless
 * either side says void. */
#include "hostfn/host_function.h"

#include "compile/types/named_types.h"

#include <string.h>

typedef struct {
    char *base; /* "unsigned long", "struct point" */
    size_t stars;
    bool is_const; /* the base */
} c_type;

/* Parses a type, and ends the string after its base. */
static c_type read_type(char *spelling)
{
    c_type type = {0};
    const char *at = spelling;
    for (;;) {
        if (string_take(&at, "const "))
            type.is_const = true;
        else if (!string_take(&at, " ") && !string_take(&at, "static ") &&
                 !string_take(&at, "extern ") && !string_take(&at, "inline ") &&
                 !string_take(&at, "volatile "))
            break;
    }
    type.base = spelling + (at - spelling);
    size_t length = strcspn(at, "*(");
    bool is_function = strstr(at, ")(") != NULL;
    for (const char *c = at + length; *c; c++)
        type.stars += *c == '*';
    type.stars += is_function; /* a function pointer matches only a pointer to void */
    while (length && at[length - 1] == ' ')
        length--;
    type.base[length] = '\0';
    return type;
}

/* Whether the C type `real` has the size, kind and sign of the C type `declared`. */
static bool is_same_number(const char *real, const char *declared)
{
    pk_type wanted, found;
    if (!named_type_element(declared, &wanted)) /* _Bool, which C++ lacks */
        return strcmp(real, declared) == 0;
    if (string_after(real, "enum "))
        return wanted == PK_TYPE_INT32 || wanted == PK_TYPE_UINT32;
    return named_type_element(real, &found) && found == wanted;
}

static bool agrees(const signature_parameter *declared, c_type real)
{
    signature_kind kind = declared->type->kind;
    size_t stars = declared->passing != SIGNATURE_VALUE;
    bool is_void = strcmp(real.base, "void") == 0;
    if (stars && real.stars && (kind == SIGNATURE_VOID || (is_void && real.stars == 1)))
        return true;
    if (kind == SIGNATURE_STRING)
        return real.stars == stars + 1 && is_same_number(real.base, "char");
    if (real.stars != stars)
        return false;
    if (kind == SIGNATURE_NUMBER)
        return is_same_number(real.base, declared->type->c_name);
    return kind == SIGNATURE_VOID ? is_void : strcmp(real.base, "struct <anonymous>") == 0;
}

/* The ',' or ')' that ends the parameter at `at`; NULL if the text ends first. */
static char *end_of_parameter(char *at)
{
    for (size_t depth = 0; *at; at++) {
        if (!depth && (*at == ',' || *at == ')'))
            return at;
        depth += *at == '(';
        depth -= *at == ')';
    }
    return NULL;
}

static pk_status check_parameters(char *at, signature *declared, bool *is_complete)
{
    size_t count = 0;
    *is_complete = *at == ')';
    for (char *end; !*is_complete && (end = end_of_parameter(at)); at = end + 1, count++) {
        *is_complete = *end == ')';
        *end = '\0';
        if (count == declared->count)
            return error_set(PK_ERR_TYPE, "it has too few parameters");
        signature_parameter *next = &declared->parameters[count];
        c_type real = read_type(at);
        if (!agrees(next, real))
            return error_set(PK_ERR_TYPE, "parameter %zu differs", count + 1);
        if (next->passing == SIGNATURE_IN && !real.is_const)
            next->passing = SIGNATURE_INOUT;
    }
    if (*is_complete && count < declared->count)
        return error_set(PK_ERR_TYPE, "it has too many parameters");
    return PK_OK;
}

pk_status host_check_type(char *type, signature *declared, bool *is_complete)
{
    char *middle = strstr(type, "(*)(");
    if (!middle || middle != strchr(type, '('))
        return error_set(PK_ERR_TYPE, "that is no function, or its result is of no signature type");
    *middle = '\0';
    if (!agrees(&declared->result, read_type(type)))
        return error_set(PK_ERR_TYPE, "the result differs");
    return check_parameters(middle + strlen("(*)("), declared, is_complete);
}

static void declare_type(const signature_parameter *declared, text *out)
{
    text_format(out, "%s%s%s", declared->type->c_name,
                declared->passing == SIGNATURE_IN ? " const" : "",
                declared->passing == SIGNATURE_VALUE ? "" : " *");
}

void host_check_declare(const signature *declared, text *out)
{
    declare_type(&declared->result, out);
    text_format(out, " %s(", declared->name);
    for (size_t i = 0; i < declared->count; i++) {
        text_add(out, i ? ", " : "");
        declare_type(&declared->parameters[i], out);
    }
    text_add(out, declared->count ? ");" : "void);");
}
