/* host_build.c: checks a C function against its signature, and compiles it with libtcc.
 *
 * libtcc cannot be asked for a type, but its error messages print types. So the source is first
 * compiled with a deliberate mistake appended, whose message shows the function's type. */
#include "hostfn/host_function.h"

#include "compile/source_limits.h"
#include "core/hooks.h"
#include "kernel/programs.h"

#include <stdlib.h>
#include <string.h>

#define OUR_FILE "signature"
#define OUR_ERROR "\n" OUR_FILE ":1: error: "
#define TYPE_BEFORE OUR_ERROR "cannot convert '"
#define IMPLICIT "warning: implicit declaration of function"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool takes_values(const signature *declared)
{
    for (size_t i = 0; i < declared->count; i++)
        if (declared->parameters[i].type->kind == SIGNATURE_HANDLE)
            return true;
    return declared->result.type->kind == SIGNATURE_HANDLE;
}

static pk_status fail_mismatch(const signature *declared, const char *shown, const char *type)
{
    const char *middle = strstr(type, "(*)");
    while (string_take(&type, "static ") || string_take(&type, "extern "))
        continue;
    return error_set(PK_ERR_TYPE,
                     "the signature does not match the definition of '%s': %s\n"
                     "  declared: %s\n  defined:  %.*s%s%s",
                     declared->name, pk_last_error(), shown,
                     (int)(middle ? (size_t)(middle - type) : strlen(type) - 1), type,
                     declared->name, middle ? middle + strlen("(*)") : "");
}

static pk_status compare(const char *message, signature *declared, bool *is_complete)
{
    text shown = {0};
    host_describe_signature(declared, &shown);
    size_t length = strcspn(message, "'");
    char *type = strndup(message, length), *pieces = strndup(message, length);
    pk_status status = type && pieces && length ? host_check_type(pieces, declared, is_complete)
                                                : error_no_memory();
    if (status == PK_ERR_TYPE)
        status = fail_mismatch(declared, text_string(&shown), type);
    free(pieces);
    free(type);
    text_free(&shown);
    return status;
}

/* This is the first compile, so it also reports the errors in the user's source. */
static pk_status check_signature(const text *prepared, signature *declared, bool *is_complete)
{
    text probe = {0};
    text_format(&probe,
                "%sstruct __pk_wrong { int i; } __pk_wrong; void __pk_probe(void) "
                "{ __pk_wrong = &%s; }\n",
                text_string(prepared), declared->name);
    jit_code *code = NULL;
    pk_status status = text_status(&probe);
    if (status == PK_OK)
        status = jit_compile(text_string(&probe), NULL, 0, &code);
    text_free(&probe);
    jit_free(code);
    if (status != PK_ERR_COMPILE)
        return status;
    const char *type = strstr(pk_last_error(), TYPE_BEFORE);
    if (type)
        return compare(type + strlen(TYPE_BEFORE), declared, is_complete);
    const char *ours = strstr(pk_last_error(), OUR_ERROR);
    if (ours && strstr(ours, "undeclared"))
        return error_set(PK_ERR_NAME, "the source defines no function '%s'", declared->name);
    if (ours)
        return error_set(status, "the source ends in the middle of a declaration or function; is "
                                 "a '}' or ';' missing?");
    if (strstr(pk_last_error(), "error: index too large"))
        error_format(
            "%s\ntcc cannot count struct values: write `pk_value a[2] = {x, y}`, with the length",
            pk_last_error());
    return status;
}

/* tcc only warns about an undeclared function, and would call sqrt(2) with an integer. */
static pk_status refuse_implicit_declarations(const jit_code *code)
{
    if (!strstr(jit_warnings(code), IMPLICIT))
        return PK_OK;
    return error_set(PK_ERR_COMPILE,
                     "a function is called before it is declared; is an #include "
                     "missing?%s",
                     jit_warnings(code));
}

static pk_status link_function(text *prepared, const signature *declared, bool is_checked,
                               native_code *out)
{
    if (!is_checked)
        host_check_declare(declared, prepared);
    /* Get the address through a function, because a static function has no symbol to look up. */
    text_format(prepared, "void *__pk_entry(void) { return &%s; }\n", declared->name);
    TRY(text_status(prepared));
    pk_status status = host_link(text_string(prepared), &out->compiled, &out->calls_back);
    if (status == PK_ERR_COMPILE && !is_checked && strstr(pk_last_error(), OUR_ERROR))
        return error_set(PK_ERR_TYPE,
                         "the signature does not match the definition of '%s'; with this many "
                         "parameters, every type must be the same, const included",
                         declared->name);
    TRY(status);
    TRY(refuse_implicit_declarations(out->compiled));
    jit_function (*entry)(void) = (jit_function(*)(void))jit_find(out->compiled, "__pk_entry");
    if (!entry)
        return error_set(PK_ERR_COMPILE, "the source leaves a comment or an #if open");
    out->address = entry();
    return PK_OK;
}

static pk_status compile(const char *source, signature *declared, native_code *out)
{
    TRY(source_limits_check(source));
    text prepared = {0};
    host_source_prepare(source, takes_values(declared), &prepared);
    text_add(&prepared, "#line 1 \"" OUR_FILE "\"\n");
    pk_status status = text_status(&prepared);
    bool is_checked = false;
    if (status == PK_OK)
        status = check_signature(&prepared, declared, &is_checked);
    if (status == PK_OK)
        status = link_function(&prepared, declared, is_checked, out);
    text_free(&prepared);
    return status;
}

static pk_status build(kernel_context *kernels, const char *source, signature *declared,
                       pk_value *out)
{
    if (declared->is_cxx || declared->name[strspn(declared->name, NAME_CHARACTERS)])
        return error_set(PK_ERR_VALUE,
                         "buildfunction compiles C, so '%s%s' cannot name its function",
                         declared->is_cxx ? "cxx " : "", declared->name);
    native_code code = {0};
    void *token = hooks_before_wait(kernels->scheduler->hooks);
    pk_status status = compile(source, declared, &code);
    hooks_after_wait(kernels->scheduler->hooks, token);
    if (status == PK_OK)
        return host_function_new(kernels, declared, code, out);
    jit_free(code.compiled);
    return status;
}

pk_status host_build(kernel_context *kernels, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    const char *code, *spelled;
    TRY(value_read_string(args[0], "buildfunction: the source", &code));
    TRY(value_read_string(args[1], "buildfunction: the signature", &spelled));
    signature declared;
    TRY(signature_parse_host(spelled, &declared));
    pk_status status = build(kernels, code, &declared, out);
    signature_free(&declared);
    return status;
}
