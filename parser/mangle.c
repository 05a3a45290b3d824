/* mangle.c: the Itanium C++ ABI's mangling, for the types that signatures can name.
 *
 * Each enclosing namespace, and each type that is not built in, gets a numbered slot when it first
 * appears, innermost type first. Later uses refer to the slot: the ABI calls that a
 * substitution. */
#include "parser/mangle.h"

#include "parser/lexer.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Each signature type fills at most five slots: T, PT, KT, PKT, and Kc for a string. */
enum { MAX_TYPES = 160, MAX_SPELLING = 32 };

typedef struct {
    text *out;
    size_t namespace_slots, type_count;
    char types[MAX_TYPES][MAX_SPELLING];
} mangler;

static void add_base36(text *out, size_t number)
{
    if (number >= 36)
        add_base36(out, number / 36);
    text_append(out, &"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[number % 36], 1);
}

/* S_, S0_ ... S9_, SA_ ... */
static void add_slot(text *out, size_t slot)
{
    text_add(out, "S");
    if (slot)
        add_base36(out, slot - 1);
    text_add(out, "_");
}

/* `spelling` is the type's mangling with no substitutions. */
static void add_type(mangler *m, const char *spelling)
{
    for (size_t i = 0; i < m->type_count; i++) {
        if (strcmp(m->types[i], spelling) == 0) {
            add_slot(m->out, m->namespace_slots + i);
            return;
        }
    }
    bool is_derived = *spelling == 'P' || *spelling == 'K';
    if (is_derived) {
        text_append(m->out, spelling, 1);
        add_type(m, spelling + 1);
    } else {
        text_add(m->out, spelling);
    }
    if (is_derived || isdigit((unsigned char)*spelling))
        snprintf(m->types[m->type_count++], MAX_SPELLING, "%s", spelling);
}

static void add_parameter(mangler *m, const signature_parameter *parameter)
{
    const char *pointer = parameter->passing == SIGNATURE_IN ? "PK" : "P";
    char spelling[MAX_SPELLING];
    snprintf(spelling, sizeof spelling, "%s%s",
             parameter->passing == SIGNATURE_VALUE ? "" : pointer, parameter->type->mangled);
    add_type(m, spelling);
}

/* name := NAME ('::' NAME)* */
static pk_status read_name(const char *name, text *parts, size_t *count)
{
    lexer lx;
    TRY(lexer_start(&lx, name));
    while (lx.token.kind == TOKEN_NAME) {
        token part = lx.token;
        bool is_std = parts->length == 0 && lexer_at(&lx, "std");
        TRY(lexer_next(&lx));
        if (is_std && lexer_at(&lx, "::")) {
            text_add(parts, "St"); /* an abbreviation, which takes no slot */
        } else {
            text_format(parts, "%zu%.*s", part.length, (int)part.length, part.start);
            ++*count;
        }
        if (lx.token.kind == TOKEN_END)
            return text_status(parts);
        if (!lexer_at(&lx, "::"))
            break;
        TRY(lexer_next(&lx));
    }
    return error_set(PK_ERR_VALUE,
                     "cannot mangle '%s': cxx takes a name such as a::b::f; for a template, give "
                     "the mangled symbol instead",
                     name);
}

pk_status mangle_symbol(const signature *function, text *out)
{
    if (!function->is_cxx) {
        text_add(out, function->name);
        return text_status(out);
    }
    if (!function->has_list)
        return error_set(PK_ERR_VALUE, "cannot mangle '%s' without its parameters", function->name);

    text parts = {0};
    size_t count = 0;
    pk_status status = read_name(function->name, &parts, &count);
    if (status == PK_OK)
        text_format(out, count > 1 ? "_ZN%sE" : "_Z%s", text_string(&parts));
    text_free(&parts);
    TRY(status);

    mangler m = {.out = out, .namespace_slots = count - 1};
    for (size_t i = 0; i < function->count; i++)
        add_parameter(&m, &function->parameters[i]);
    if (function->count == 0)
        text_add(out, "v");
    return text_status(out);
}
