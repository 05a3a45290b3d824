/* safetensors_header.c: reads and writes the header through Jansson, and checks what it claims. */
#include "parser/safetensors_header.h"

#include "core/element_type.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#define METADATA "__metadata__"
#define damaged(...) error_set(PK_ERR_VALUE, "its header is damaged: " __VA_ARGS__)

static const char *const type_codes[ELEMENT_TYPE_COUNT] = {
    [PK_TYPE_BOOL] = "BOOL",     [PK_TYPE_INT8] = "I8",
    [PK_TYPE_UINT8] = "U8",      [PK_TYPE_INT16] = "I16",
    [PK_TYPE_UINT16] = "U16",    [PK_TYPE_INT32] = "I32",
    [PK_TYPE_UINT32] = "U32",    [PK_TYPE_INT64] = "I64",
    [PK_TYPE_UINT64] = "U64",    [PK_TYPE_FLOAT16] = "F16",
    [PK_TYPE_BFLOAT16] = "BF16", [PK_TYPE_FLOAT32] = "F32",
    [PK_TYPE_FLOAT64] = "F64",   [PK_TYPE_FLOAT8_E4M3FN] = "F8_E4M3",
    [PK_TYPE_COMPLEX64] = "C64", [PK_TYPE_FLOAT8_E5M2] = "F8_E5M2"};

/* Jansson reports some failed allocations as bad JSON, and goes on after others with part of a
 * token missing. So a failure is noted here, and repeated for the rest of the call. */
static _Thread_local bool lacks_memory;

/* The allocator of a shared Jansson is the host's to choose. */
#ifdef POLYKERN_STATIC_JANSSON
static void *allocate(size_t size)
{
    void *block = lacks_memory ? NULL : malloc(size);
    lacks_memory = !block;
    return block;
}

__attribute__((constructor)) static void watch_allocations(void)
{
    json_set_alloc_funcs(allocate, free);
}
#endif

/* Call after each use of Jansson that allocates. */
static bool ran_out_of_memory(void)
{
    bool did = lacks_memory;
    lacks_memory = false;
    return did;
}

/* ---- One tensor ---- */

static pk_status read_type(const json_t *code, safetensors_entry *e)
{
    const char *given = json_string_value(code);
    if (!given || strlen(given) != json_string_length(code))
        return damaged("the tensor '%s' needs a \"dtype\" that is a name", e->name);
    for (unsigned type = 0; type < ELEMENT_TYPE_COUNT; type++) {
        e->type = (pk_type)type;
        if (type_codes[type] && strcmp(given, type_codes[type]) == 0)
            return PK_OK;
    }
    return error_set(PK_ERR_UNSUPPORTED, "the tensor '%s' has the type %s, which polykern lacks",
                     e->name, given);
}

/* False unless it is a list of `count` integers, none of them negative. */
static bool read_sizes(const json_t *list, size_t count, int64_t *sizes)
{
    bool fits = json_is_array(list) && json_array_size(list) == count;
    for (size_t i = 0; fits && i < count; i++) {
        const json_t *item = json_array_get(list, i);
        sizes[i] = json_integer_value(item);
        fits = json_is_integer(item) && sizes[i] >= 0;
    }
    return fits;
}

static pk_status read_entry(const char *name, const json_t *fields, safetensors_entry *e)
{
    e->name = name;
    TRY(read_type(json_object_get(fields, "dtype"), e));
    const json_t *shape = json_object_get(fields, "shape");
    if ((e->rank = json_array_size(shape)) > SAFETENSORS_MAX_RANK)
        return error_set(PK_ERR_UNSUPPORTED, "the tensor '%s' has %zu dimensions; the limit is %d",
                         name, e->rank, SAFETENSORS_MAX_RANK);
    if (!read_sizes(shape, e->rank, e->shape))
        return damaged("the tensor '%s' needs a \"shape\" that is a list of sizes", name);
    int64_t offsets[2], size = element_types[e->type].size;
    if (!read_sizes(json_object_get(fields, "data_offsets"), 2, offsets) || offsets[0] > offsets[1])
        return damaged("the tensor '%s' needs \"data_offsets\" that are a start and an end", name);
    e->begin = offsets[0];
    e->end = offsets[1];
    for (size_t d = 0; d < e->rank; d++) {
        if (__builtin_mul_overflow(size, e->shape[d], &size))
            return damaged("the size of the tensor '%s' overflows", name);
    }
    if (size != e->end - e->begin)
        return damaged("the tensor '%s' has %" PRId64
                       " bytes, but its shape and type need %" PRId64,
                       name, e->end - e->begin, size);
    return PK_OK;
}

/* ---- All tensors ---- */

typedef struct {
    const char *name;
    int64_t begin, end;
} extent;

static pk_status visit_all(json_t *header, safetensors_visitor *visit, void *user)
{
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        safetensors_entry entry;
        if (strcmp(json_object_iter_key(at), METADATA) == 0)
            continue;
        TRY(read_entry(json_object_iter_key(at), json_object_iter_value(at), &entry));
        TRY(visit(user, &entry));
    }
    return PK_OK;
}

static pk_status note_extent(void *user, const safetensors_entry *e)
{
    extent **next = user;
    *(*next)++ = (extent){e->name, e->begin, e->end};
    return PK_OK;
}

static int compare_extents(const void *first, const void *second)
{
    const extent *a = first, *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static pk_status check_extents(extent *extents, size_t count, int64_t data_size)
{
    qsort(extents, count, sizeof *extents, compare_extents);
    int64_t end = 0;
    for (size_t i = 0; i < count; end = extents[i++].end) {
        if (i && extents[i].begin < end)
            return damaged("the tensors '%s' and '%s' overlap", extents[i - 1].name,
                           extents[i].name);
        if (extents[i].begin > end)
            return damaged("there is a hole of %" PRId64 " bytes before the tensor '%s'",
                           extents[i].begin - end, extents[i].name);
    }
    if (end > data_size)
        return error_set(PK_ERR_VALUE,
                         "it is cut short: its data has %" PRId64 " of %" PRId64 " bytes",
                         data_size, end);
    if (end < data_size)
        return error_set(PK_ERR_VALUE, "it is damaged: %" PRId64 " bytes follow its last tensor",
                         data_size - end);
    return PK_OK;
}

static pk_status check_header(json_t *header, int64_t data_size)
{
    if (!json_is_object(header))
        return damaged("it is not a JSON object");
    extent *extents = calloc(json_object_size(header) + 1, sizeof *extents), *next = extents;
    pk_status status = extents ? visit_all(header, note_extent, (void *)&next) : error_no_memory();
    if (status == PK_OK)
        status = check_extents(extents, (size_t)(next - extents), data_size);
    free(extents);
    return status;
}

static pk_status refuse_json(const char *json, const json_error_t *error)
{
    if (json_error_code(error) != json_error_duplicate_key)
        return damaged("bad JSON after %d bytes: %s", error->position, error->text);
    /* Jansson quotes only a short name. It has stopped just after this one. */
    int start = error->position - 2;
    while (start > 0 && (json[start] != '"' || json[start - 1] == '\\'))
        start--;
    return damaged("it has the duplicate name %.*s", error->position - start, json + start);
}

pk_status safetensors_header_parse(const char *json, size_t length, int64_t data_size,
                                   safetensors_visitor *visit, void *user)
{
    json_error_t error = {0};
    json_t *header = json_loadb(json, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    pk_status status = ran_out_of_memory() ? error_no_memory()
                       : header            ? check_header(header, data_size)
                                           : refuse_json(json, &error);
    if (status == PK_OK)
        status = visit_all(header, visit, user);
    json_decref(header);
    return status;
}

/* ---- Writing ---- */

static pk_status add_entry(json_t *header, const safetensors_entry *e)
{
    if (!type_codes[e->type])
        return error_set(PK_ERR_UNSUPPORTED, "the format has no type %s", pk_type_name(e->type));
    if (strcmp(e->name, METADATA) == 0 || json_object_get(header, e->name))
        return error_set(PK_ERR_VALUE, "that name is taken");
    json_t *shape = json_array();
    bool failed = false;
    for (size_t d = 0; d < e->rank; d++)
        failed |= json_array_append_new(shape, json_integer(e->shape[d])) != 0;
    json_t *fields = json_pack("{s:s,s:o,s:[I,I]}", "dtype", type_codes[e->type], "shape", shape,
                               "data_offsets", (json_int_t)e->begin, (json_int_t)e->end);
    if (json_object_set_new(header, e->name, fields) != 0 && fields && !lacks_memory)
        return error_set(PK_ERR_VALUE, "its name is not UTF-8");
    return failed || !fields || lacks_memory ? error_no_memory() : PK_OK;
}

static int append(const char *bytes, size_t length, void *out)
{
    text_append(out, bytes, length);
    return 0;
}

pk_status safetensors_header_format(const safetensors_entry *entries, size_t count, text *out)
{
    json_t *header = json_object();
    pk_status status = header ? PK_OK : error_no_memory();
    for (size_t i = 0; status == PK_OK && i < count; i++) {
        if ((status = add_entry(header, &entries[i])) != PK_OK)
            error_prepend("cannot save the tensor '%s': ", entries[i].name);
    }
    bool failed = status == PK_OK && json_dump_callback(header, append, out, JSON_COMPACT) != 0;
    if (ran_out_of_memory() || failed)
        status = error_no_memory();
    json_decref(header);
    text_format(out, "%*s", (int)(-out->length % 8), "");
    return status == PK_OK ? text_status(out) : status;
}
