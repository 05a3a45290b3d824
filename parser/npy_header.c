/* npy_header.c: reads and writes {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "parser/npy_header.h"

#include "core/element_type.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define damaged(what) error_set(PK_ERR_VALUE, "its header is damaged: expected %s", (what))

/* Moves past blanks, and then past `word` if it is there. */
static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    return string_take(at, word);
}

enum { STRING_SIZE = 32 };

static bool take_string(const char **at, char out[STRING_SIZE])
{
    const char *quote = take(at, "'") ? "'" : take(at, "\"") ? "\"" : NULL;
    size_t length = 0;
    while (quote && (*at)[length] != *quote && (*at)[length] >= ' ' && (*at)[length] <= '~')
        length++;
    if (!quote || length >= STRING_SIZE || (*at)[length] != *quote)
        return false;
    memcpy(out, *at, length);
    out[length] = '\0';
    *at += length + 1;
    return true;
}

static const char *name_foreign_type(const char *code)
{
    switch (*code) {
    case 'O':
        return "Python objects";
    case 'c':
        return "complex long doubles (save them as complex128)";
    case 'U':
    case 'S':
        return "strings";
    case 'M':
    case 'm':
        return "dates or durations (save them as int64)";
    default:
        return strcmp(code, "f16") == 0 ? "long doubles (save them as float64)" : "elements";
    }
}

static pk_status parse_type(const char **at, npy_header *out)
{
    char descr[STRING_SIZE];
    if (take(at, "["))
        return error_set(PK_ERR_UNSUPPORTED, "it holds structured records, which no array can: "
                                             "save each field by itself");
    if (!take_string(at, descr))
        return damaged("a type after 'descr'");
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    out->is_big_endian = *descr == '>';
    for (out->type = 0; pk_type_name(out->type); out->type++) {
        const char *known = element_types[out->type].npy_code;
        if (known && strcmp(known, code) == 0)
            return PK_OK;
    }
    return error_set(PK_ERR_UNSUPPORTED, "no array has the type '%s' of its %s", descr,
                     name_foreign_type(code));
}

static pk_status parse_order(const char **at, npy_header *out)
{
    out->order = take(at, "True") ? PK_ORDER_F : PK_ORDER_C;
    if (out->order == PK_ORDER_C && !take(at, "False"))
        return damaged("True or False after 'fortran_order'");
    return PK_OK;
}

static pk_status parse_shape(const char **at, npy_header *out)
{
    if (!take(at, "("))
        return damaged("a tuple after 'shape'");
    for (bool has_comma = true; !take(at, ")"); has_comma = take(at, ",")) {
        char *end;
        errno = 0;
        int64_t size = strtoll(*at, &end, 10);
        if (!has_comma || **at < '0' || **at > '9' || errno || out->rank == NPY_MAX_RANK)
            return damaged("a size or ')' in 'shape'");
        out->shape[out->rank++] = size;
        *at = end + (*end == 'L'); /* from Python 2 */
    }
    return PK_OK;
}

pk_status npy_header_parse(const char *source, npy_header *out)
{
    enum { KEY_COUNT = 3 };
    struct {
        const char *name;
        pk_status (*parse)(const char **, npy_header *);
        bool was_seen;
    } keys[KEY_COUNT] = {
        {"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    *out = (npy_header){0};
    if (!take(&source, "{"))
        return damaged("'{'");
    for (size_t seen = 0; seen < KEY_COUNT; seen++) {
        char name[STRING_SIZE];
        size_t i = take_string(&source, name) && take(&source, ":") ? 0 : KEY_COUNT;
        while (i < KEY_COUNT && (keys[i].was_seen || strcmp(keys[i].name, name) != 0))
            i++;
        if (i == KEY_COUNT)
            return damaged("'descr', 'fortran_order' and 'shape', once each");
        keys[i].was_seen = true;
        TRY(keys[i].parse(&source, out));
        if (!take(&source, ",") && seen + 1 < KEY_COUNT)
            return damaged("','");
    }
    return take(&source, "}") && take(&source, "") && !*source ? PK_OK : damaged("'}' at its end");
}

pk_status npy_header_format(const npy_header *header, text *out)
{
    const char *code = element_types[header->type].npy_code;
    if (!code)
        return error_set(PK_ERR_UNSUPPORTED, "NumPy has no %s: copy it to a float32 array first",
                         pk_type_name(header->type));
    const char *mark = pk_type_size(header->type) == 1 ? "|" : header->is_big_endian ? ">" : "<";
    text_format(out, "{'descr': '%s%s', 'fortran_order': %s, 'shape': (", mark, code,
                header->order == PK_ORDER_F ? "True" : "False");
    for (size_t i = 0; i < header->rank; i++)
        text_format(out, "%s%" PRId64, i ? ", " : "", header->shape[i]);
    text_add(out, header->rank == 1 ? ",), }" : "), }");
    return text_status(out);
}
