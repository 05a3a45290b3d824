/* standard_headers.c: the table of built-in headers. */
#include "compile/nvrtc/standard_headers.h"

#include "core/value.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The build makes an array NAME_text of each headers/NAME.cuh. */
#include "standard_header_texts.inc"

static const struct {
    const char *name;
    const unsigned char *text;
} headers[] = {
    {"assert.h", assert_text},
    {"cassert", assert_text},
    {"float.h", float_text},
    {"cfloat", float_text},
    {"limits.h", climits_text},
    {"climits", climits_text},
    {"math.h", math_text},
    {"cmath", math_text},
    {"stddef.h", stddef_text},
    {"cstddef", stddef_text},
    {"stdint.h", stdint_text},
    {"cstdint", stdint_text},
    {"stdio.h", stdio_text},
    {"cstdio", stdio_text},
    {"stdlib.h", stdlib_text},
    {"cstdlib", stdlib_text},
    {"string.h", string_text},
    {"cstring", string_text},
    {"stdbool.h", stddef_text},
    {"algorithm", algorithm_text},
    {"array", array_text},
    {"functional", functional_text},
    {"initializer_list", stddef_text}, /* NVRTC has it built in */
    {"new", new_text},
    {"tuple", tuple_text},
    {"limits", limits_text},
    {"type_traits", type_traits_text},
    {"utility", algorithm_text},
    {"cub/cub.cuh", cub_text},
    {"thrust/complex.h", thrust_complex_text},
    {"cuda.h", cuda_text},
    {"cuda_profiler_api.h", stddef_text},
    {IMPLICIT_HEADER, implicit_text},
    {UTILITY_HEADER, utility_text},
};

_Static_assert(COUNT_OF(headers) <= STANDARD_HEADERS_MAX, "callers make room for that many");

static bool has_file(const char *folder, size_t length, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

/* NVRTC prefers a header in memory to any file, so ours must not hide a user's file of that
 * name. */
static bool user_has(const unit_request *request, const char *name)
{
    /* Always use ours for these. Users often add the toolkit's include folders, and NVRTC cannot
     * compile the copies there. */
    if (strcmp(name, "cuda.h") == 0 || strcmp(name, "cub/cub.cuh") == 0 ||
        strcmp(name, "cuda_profiler_api.h") == 0)
        return false;
    for (size_t i = 0; i < request->include_dir_count; i++)
        if (has_file(request->include_dirs[i], strlen(request->include_dirs[i]), name))
            return true;
    if (!request->path)
        return false;
    const char *slash = strrchr(request->path, '/');
    return slash ? has_file(request->path, (size_t)(slash - request->path), name)
                 : has_file(".", 1, name);
}

size_t standard_headers_list(const unit_request *request, const char **names, const char **texts)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (user_has(request, headers[i].name))
            continue;
        names[count] = headers[i].name;
        texts[count++] = (const char *)headers[i].text;
    }
    return count;
}

bool standard_headers_log_needs_implicit(const char *log)
{
    static const char message[] = "error: identifier \"";
    static const char *const prefixes[] = {
        "INFINITY", "NAN\"",  "HUGE_VAL", "M_",      "FLT_",     "DBL_",    "INT",
        "UINT",     "LONG_",  "ULONG_",   "LLONG_",  "ULLONG_",  "SHRT_",   "USHRT_",
        "CHAR_",    "UCHAR_", "SIZE_MAX", "int8_t",  "int16_t",  "int32_t", "int64_t",
        "intptr_t", "uint",   "ushort\"", "ulong\"", "offsetof", "ssize_t",
    };
    for (const char *at = log; (at = strstr(at, message));) {
        at += strlen(message);
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (strncmp(at, prefixes[i], strlen(prefixes[i])) == 0)
                return true;
    }
    return strstr(log, "error: namespace \"std\" has no member") != NULL;
}

bool standard_headers_log_needs_utility(const char *log)
{
    static const char *const names[] = {"pair",
                                        "make_pair",
                                        "exchange",
                                        "get",
                                        "index_sequence",
                                        "make_index_sequence",
                                        "index_sequence_for",
                                        "integer_sequence",
                                        "make_integer_sequence",
                                        "as_const"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char member[64], identifier[64];
        snprintf(member, sizeof member, "\"std\" has no member \"%s\"", names[i]);
        snprintf(identifier, sizeof identifier, "identifier \"%s\" is undefined", names[i]);
        if (strstr(log, member) || (strstr(names[i], "pair") && strstr(log, identifier)))
            return true;
    }
    return false;
}
