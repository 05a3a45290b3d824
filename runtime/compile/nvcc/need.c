/* need.c: recognises the common mistakes in a kernel, and the sure signs of a host program.
 *
 * Everything else may be a limit of NVRTC, and goes to nvcc. A wrong guess in that direction only
 * delays a message. Later errors often follow from the first, so only the first is judged. */
#include "compile/nvcc/need.h"

#include "compile/c_token.h"
#include "compile/job.h"
#include "compile/link/link_options.h"
#include "core/value.h"

#include <ctype.h>

#define ERROR_MARK "error: "

/* ---- The source ---- */

/* Whether the token `first` is followed by one that starts with `second`. */
static bool has_pair(const char *source, const char *first, const char *second)
{
    for (c_token t = c_token_first(source), next; t.length; t = next) {
        next = c_token_next(t);
        if (c_token_is(t, first) && string_after(next.start, second))
            return true;
    }
    return false;
}

static bool has_launch(const char *source)
{
    return has_pair(source, "<", "<<");
}

/* A statement expression or `a ?: b`, perhaps in a macro of the user's headers. */
static bool may_have_gnu_expression(const char *source)
{
    return has_pair(source, "(", "{") || has_pair(source, "(", "\\") ||
           has_pair(source, "?", ":") || has_pair(source, "include", "\"");
}

/* NVRTC's headers have only a part of these namespaces. */
static bool opens_partial_namespace(const char *source)
{
    return has_pair(source, "namespace", "std") || has_pair(source, "namespace", "cub") ||
           has_pair(source, "namespace", "thrust");
}

/* ---- The log ---- */

/* Returns the line of the first error, or NULL. Lines that quote the source are indented. */
static const char *first_error(const char *log)
{
    for (size_t length; *log; log += length + !!log[length]) {
        length = strcspn(log, "\n");
        const char *mark = memmem(log, length, ERROR_MARK, strlen(ERROR_MARK));
        if (mark && *log != ' ' && !memmem(log, (size_t)(mark - log), "warning", strlen("warning")))
            return log;
    }
    return NULL;
}

size_t nvcc_need_excerpt(const char *log)
{
    const char *end = first_error(log);
    if (!end)
        return strlen(log);
    do
        end = strchrnul(end + 1, '\n');
    while (*end && end[1] == ' ');
    return (size_t)(end - log);
}

/* nvcc includes the runtime's and the C library's headers in every source, and has GNU's
 * keywords. */
static bool may_be_predefined(c_token name)
{
    bool has_lower_case = false;
    for (size_t i = 0; i < name.length; i++)
        has_lower_case |= islower((unsigned char)name.start[i]) != 0;
    static const char *const prefixes[] = {"_", "cuda", "CU", "M_", "u_", "typeof"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (string_after(name.start, prefixes[i]))
            return true;
    return name.length > 2 && (!has_lower_case || string_after(name.start + name.length - 2, "_t"));
}

static bool is_plain_mistake(const char *source, const char *message)
{
    static const char *const beginnings[] = {"expected a \";\"",
                                             "expected a \")\"",
                                             "expected a \"]\"",
                                             "expected a \"}\"",
                                             "expected a \"(\"",
                                             "expected a declaration",
                                             "expression must be a modifiable",
                                             "expression must have arithmetic",
                                             "expression must have class",
                                             "expression must have pointer",
                                             "expression must have integral",
                                             "too few arguments",
                                             "too many arguments",
                                             "missing closing quote",
                                             "operand of \"*\"",
                                             "a value of type",
                                             "return value type"};
    const char *rest = string_after(message, "identifier \"");
    if (rest)
        return !may_be_predefined(c_token_at(rest)) && !opens_partial_namespace(source);
    if (string_after(message, "expected an expression"))
        return !may_have_gnu_expression(source);
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (string_after(message, beginnings[i]))
            return true;
    size_t length = strcspn(message, "\n");
    return (string_after(message, "class \"") && !string_after(message, "class \"cuda") &&
            memmem(message, length, "has no member", strlen("has no member"))) ||
           memmem(message, length, "in the current scope", strlen("in the current scope"));
}

bool nvcc_need_log_has_unmarked_code(const char *log)
{
    return strstr(log, "without execution space annotations") ||
           strstr(log, "without memory space annotations");
}

nvcc_need nvcc_need_of(const unit_request *request, const char *log)
{
    /* Bundles are built with a seed, and again without it if NVRTC is too old for that. */
    if (string_after(log, "nvrtc: error"))
        return strstr(log, "-frandom-seed") ? NVCC_CANNOT_HELP : NVCC_IS_NEEDED;
    /* Relocatable code would take a launcher for the device's. Otherwise the retry tells, since
     * the launch may be behind an #if. */
    link_options link = link_options_read(request);
    if (strstr(log, ERROR_MARK "cannot open source file") ||
        strstr(log, "explicitly marked as a __host__ function") ||
        ((link.is_relocatable || link.is_optimized) && nvcc_need_log_has_unmarked_code(log) &&
         has_launch(request->source)))
        return NVCC_IS_NEEDED;
    /* The assembler's errors have another form, and nvcc has the same assembler. */
    const char *line = first_error(log);
    if (!line || string_after(line, JOB_NAME_FILE))
        return NVCC_CANNOT_HELP;
    bool is_in_source = string_after(line, request->path ? request->path : JOB_SOURCE_NAME) ||
                        string_after(line, "At end of source");
    const char *message = strstr(line, ERROR_MARK) + strlen(ERROR_MARK);
    return is_in_source && is_plain_mistake(request->source, message) ? NVCC_CANNOT_HELP
                                                                      : NVCC_MAY_HELP;
}

nvcc_need nvcc_need_of_unmarked(const unit_request *request, const char *log)
{
    const char *line = first_error(log);
    if (!line || string_after(line, JOB_NAME_FILE))
        return NVCC_CANNOT_HELP;
    /* A header's launcher would otherwise be built as a launch from a kernel. */
    return has_pair(request->source, "main", "(") || has_launch(request->source) ||
                   strstr(log, "kernel launch") || nvcc_need_of(request, log) == NVCC_IS_NEEDED
               ? NVCC_IS_NEEDED
               : NVCC_MAY_HELP;
}
