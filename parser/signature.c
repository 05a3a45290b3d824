/* signature.c: reads signatures. Every error points at its place in the text. */
#include "parser/signature_reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const signature_type types[] = {
    {"void", SIGNATURE_VOID, "v", "void"},
    {"bool", SIGNATURE_NUMBER, "b", "_Bool", PK_TYPE_BOOL},
    {"char", SIGNATURE_NUMBER, "c", "char", PK_TYPE_INT8},
    {"sint8", SIGNATURE_NUMBER, "a", "signed char", PK_TYPE_INT8},
    {"uint8", SIGNATURE_NUMBER, "h", "unsigned char", PK_TYPE_UINT8},
    {"sint16", SIGNATURE_NUMBER, "s", "short", PK_TYPE_INT16},
    {"uint16", SIGNATURE_NUMBER, "t", "unsigned short", PK_TYPE_UINT16},
    {"sint32", SIGNATURE_NUMBER, "i", "int", PK_TYPE_INT32},
    {"uint32", SIGNATURE_NUMBER, "j", "unsigned int", PK_TYPE_UINT32},
    {"sint64", SIGNATURE_NUMBER, "l", "long", PK_TYPE_INT64},
    {"uint64", SIGNATURE_NUMBER, "m", "unsigned long", PK_TYPE_UINT64},
    {"sll64", SIGNATURE_NUMBER, "x", "long long", PK_TYPE_INT64},
    {"ull64", SIGNATURE_NUMBER, "y", "unsigned long long", PK_TYPE_UINT64},
    {"char16", SIGNATURE_NUMBER, "Ds", "unsigned short", PK_TYPE_UINT16},
    {"char32", SIGNATURE_NUMBER, "Di", "unsigned int", PK_TYPE_UINT32},
    {"wchar", SIGNATURE_NUMBER, "w", "int", PK_TYPE_INT32},
    {"half", SIGNATURE_NUMBER, "6__half", "unsigned short", PK_TYPE_FLOAT16},
    {"bfloat16", SIGNATURE_NUMBER, "13__nv_bfloat16", "unsigned short", PK_TYPE_BFLOAT16},
    {"float", SIGNATURE_NUMBER, "f", "float", PK_TYPE_FLOAT32},
    {"double", SIGNATURE_NUMBER, "d", "double", PK_TYPE_FLOAT64},
    {"string", SIGNATURE_STRING, "PKc", "const char *"},
};
static const signature_type *const void_type = &types[0];
static const signature_type handle_type = {"value", SIGNATURE_HANDLE, "8pk_value", "pk_value"};

static const char *const directions[] = {
    [SIGNATURE_IN] = "in", [SIGNATURE_OUT] = "out", [SIGNATURE_INOUT] = "inout"};

enum { TYPE_COUNT = sizeof types / sizeof types[0], MAX_NAME_BYTES = 16384 };

static pk_status fail_unknown_type(const lexer *lx)
{
    text names = {0};
    for (size_t i = 0; i < TYPE_COUNT; i++)
        text_format(&names, "%s%s", i ? ", " : "", types[i].name);
    pk_status status = lexer_fail(lx, lx->token.start, "'%.*s' is no signature type; they are %s",
                                  (int)lx->token.length, lx->token.start, text_string(&names));
    text_free(&names);
    return status;
}

static pk_status parse_type(lexer *lx, bool is_host, signature_parameter *out)
{
    if (lexer_at(lx, handle_type.name)) {
        if (!is_host || out->passing != SIGNATURE_VALUE)
            return lexer_fail(lx, lx->token.start,
                              "only host functions take a 'value', and not by pointer");
        out->type = &handle_type;
        return lexer_next(lx);
    }
    if (lx->token.kind != TOKEN_NAME)
        return lexer_expected(lx, "a type");
    for (size_t i = 0; i < TYPE_COUNT && !out->type; i++)
        if (lexer_at(lx, types[i].name))
            out->type = &types[i];
    if (!out->type)
        return fail_unknown_type(lx);
    if (out->type == void_type && out->passing == SIGNATURE_VALUE)
        return lexer_fail(lx, lx->token.start, "a parameter can point to void, but not be void");
    return lexer_next(lx);
}

static pk_status parse_device(lexer *lx, signature_parameter *out)
{
    out->on_device = lexer_at(lx, "device");
    if (!out->on_device)
        return PK_OK;
    TRY(lexer_next(lx));
    return lexer_at(lx, "pointer") ? PK_OK : lexer_expected(lx, "'pointer' after 'device'");
}

/* nidl      := NAME ':' [direction 'pointer' | [direction] 'device' 'pointer'] type
 * direction := 'in' | 'out' | 'inout' */
static pk_status parse_nidl(lexer *lx, bool is_host, signature_parameter *out)
{
    if (!(out->name = strndup(lx->token.start, lx->token.length)))
        return error_no_memory();
    TRY(lexer_next(lx));
    TRY(lexer_expect(lx, ":", NULL));
    if (lexer_at(lx, "pointer"))
        return lexer_fail(lx, lx->token.start, "expected 'in', 'out' or 'inout' before 'pointer'");
    for (signature_passing passing = SIGNATURE_IN; passing <= SIGNATURE_INOUT; passing++)
        if (lexer_at(lx, directions[passing]))
            out->passing = passing;
    if (out->passing != SIGNATURE_VALUE)
        TRY(lexer_next(lx));
    TRY(parse_device(lx, out));
    if (out->on_device && out->passing == SIGNATURE_VALUE)
        out->passing = SIGNATURE_INOUT;
    if (out->passing != SIGNATURE_VALUE)
        TRY(lexer_expect(lx, "pointer", "after the direction"));
    return parse_type(lx, is_host, out);
}

/* legacy := 'const' base | base ['const']
 * base   := ['device'] 'pointer' | type */
static pk_status parse_legacy(lexer *lx, bool is_host, signature_parameter *out)
{
    bool is_const = lexer_at(lx, "const");
    if (is_const)
        TRY(lexer_next(lx));
    TRY(parse_device(lx, out));
    bool is_pointer = lexer_at(lx, "pointer");
    TRY(is_pointer ? lexer_next(lx) : parse_type(lx, is_host, out));
    if (!is_const && lexer_at(lx, "const")) {
        is_const = true;
        TRY(lexer_next(lx));
    }
    if (is_pointer) {
        out->type = void_type;
        out->passing = is_const ? SIGNATURE_IN : SIGNATURE_INOUT;
    }
    return PK_OK;
}

static pk_status parse_parameter(lexer *lx, signature *out)
{
    if (out->count == SIGNATURE_MAX_PARAMETERS)
        return lexer_fail(lx, lx->token.start, "more than %d parameters", SIGNATURE_MAX_PARAMETERS);
    if ((out->count & (out->count - 1)) == 0) { /* full at each power of two */
        void *grown = realloc(out->parameters, (2 * out->count + 1) * sizeof *out->parameters);
        if (!grown)
            return error_no_memory();
        out->parameters = grown;
    }
    signature_parameter *parameter = &out->parameters[out->count++];
    *parameter = (signature_parameter){0};

    lexer ahead = *lx;
    TRY(lexer_next(&ahead));
    bool is_named = lx->token.kind == TOKEN_NAME && lexer_at(&ahead, ":");
    return is_named ? parse_nidl(lx, out->is_host, parameter)
                    : parse_legacy(lx, out->is_host, parameter);
}

/* list := [parameter (',' parameter)*] */
static pk_status parse_list(lexer *lx, signature *out)
{
    out->has_list = true;
    if (lx->token.kind == TOKEN_END || lexer_at(lx, ")"))
        return PK_OK;
    TRY(parse_parameter(lx, out));
    while (lexer_at(lx, ",")) {
        TRY(lexer_next(lx));
        TRY(parse_parameter(lx, out));
    }
    return PK_OK;
}

static pk_status skip_to_parenthesis(lexer *lx)
{
    while (lx->token.kind != TOKEN_END && !lexer_at(lx, "(") && !lexer_at(lx, ")"))
        TRY(lexer_next(lx));
    return PK_OK;
}

/* result := ':' ('void' | 'pointer' | type) */
static pk_status parse_result(lexer *lx, signature_parameter *out)
{
    TRY(lexer_expect(lx, ":", "and the result type (such as void)"));
    if (lexer_at(lx, "pointer"))
        out->passing = SIGNATURE_INOUT;
    else if (!lexer_at(lx, "void"))
        return parse_type(lx, true, out);
    out->type = void_type;
    return lexer_next(lx);
}

pk_status signature_read(lexer *lx, signature *out)
{
    TRY(lexer_expect(lx, "(", NULL));
    TRY(parse_list(lx, out));
    if (!lexer_at(lx, ")"))
        return lexer_expected(lx, "',' or ')'");
    TRY(lexer_next(lx));
    return out->is_host ? parse_result(lx, &out->result) : PK_OK;
}

/* enclosed := '(' list ')' (result | ANYTHING-BUT-PARENTHESES) */
static pk_status parse_enclosed(lexer *lx, signature *out)
{
    TRY(signature_read(lx, out));
    if (out->is_host)
        return lx->token.kind == TOKEN_END ? PK_OK : lexer_expected(lx, "the end of the signature");
    TRY(skip_to_parenthesis(lx));
    if (lx->token.kind != TOKEN_END)
        return lexer_fail(lx, lx->token.start, "a signature has one pair of parentheses at most");
    return PK_OK;
}

static pk_status parse_bare_or_enclosed(const char *source, signature *out)
{
    lexer lx;
    TRY(lexer_start(&lx, source));
    lexer ahead = lx;
    TRY(skip_to_parenthesis(&ahead));
    if (lexer_at(&ahead, "("))
        return parse_enclosed(&ahead, out);
    TRY(parse_list(&lx, out));
    return lx.token.kind == TOKEN_END ? PK_OK : lexer_expected(&lx, "',' or the end of the list");
}

/* A name is a C++ expression, which the lexer cannot read. It ends at the first '(' that is outside
 * its template arguments and does not start a leading cast. */
static const char *find_end_of_name(const char *name)
{
    size_t angles = 0, parentheses = 0;
    const char *at = name;
    for (; *at; at++) {
        if (*at == '(' && !angles && !parentheses && at != name)
            break;
        if (*at == '(')
            parentheses++;
        else if (parentheses)
            parentheses -= *at == ')';
        else if (at[0] == '<' && (at[1] == '<' || at[1] == '='))
            at++;
        else if (*at == '<')
            angles++;
        else if (*at == '>' && angles)
            angles--;
    }
    return at;
}

static pk_status parse_named(const char *source, signature *out)
{
    lexer lx;
    TRY(lexer_start(&lx, source));
    lexer ahead = lx;
    if (lexer_at(&lx, "cxx")) {
        TRY(lexer_next(&ahead));
        out->is_cxx = ahead.token.kind == TOKEN_NAME;
    }
    if (out->is_cxx)
        lx = ahead;
    if (lx.token.kind != TOKEN_NAME && lx.token.kind != TOKEN_SYMBOL)
        return lexer_expected(&lx, "a name");
    const char *start = lx.token.start, *end = find_end_of_name(start);
    size_t length = (size_t)(end - start);
    while (isspace((unsigned char)start[length - 1]))
        length--;
    /* "(float)" and "(float): void" are lists with no name, not casts. */
    const char *close = *start == '(' ? memrchr(start, ')', length) : NULL;
    if (close && (close == start + length - 1 || (close[1] == ':' && close[2] != ':')))
        return lexer_expected(&lx, "a name");
    if (length > MAX_NAME_BYTES)
        return lexer_fail(&lx, start, "a name has at most %d bytes", MAX_NAME_BYTES);
    if (!(out->name = strndup(start, length)))
        return error_no_memory();
    lx.token.length = (size_t)(end - start);
    TRY(lexer_next(&lx));
    return *end || out->is_host ? parse_enclosed(&lx, out) : PK_OK;
}

static pk_status keep_if(pk_status status, signature *parsed)
{
    if (status != PK_OK)
        signature_free(parsed);
    return status;
}

pk_status signature_parse(const char *source, signature *out)
{
    *out = (signature){0};
    return keep_if(parse_named(source, out), out);
}

pk_status signature_parse_host(const char *source, signature *out)
{
    *out = (signature){.is_host = true};
    return keep_if(parse_named(source, out), out);
}

pk_status signature_parse_list(const char *source, signature *out)
{
    *out = (signature){0};
    return keep_if(parse_bare_or_enclosed(source, out), out);
}

void signature_free(signature *parsed)
{
    for (size_t i = 0; i < parsed->count; i++)
        free(parsed->parameters[i].name);
    free(parsed->parameters);
    free(parsed->name);
    *parsed = (signature){0};
}

void signature_describe_parameter(const signature_parameter *parameter, text *out)
{
    const char *pointer = parameter->on_device ? "device pointer" : "pointer";
    if (parameter->name)
        text_format(out, "%s: ", parameter->name);
    if (parameter->passing == SIGNATURE_VALUE)
        text_add(out, parameter->type->name);
    else if (parameter->name)
        text_format(out, "%s %s %s", directions[parameter->passing], pointer,
                    parameter->type->name);
    else
        text_format(out, "%s%s", parameter->passing == SIGNATURE_IN ? "const " : "", pointer);
}

void signature_describe_list(const signature *parsed, text *out)
{
    for (size_t i = 0; i < parsed->count; i++) {
        text_add(out, i ? ", " : "");
        signature_describe_parameter(&parsed->parameters[i], out);
    }
}
