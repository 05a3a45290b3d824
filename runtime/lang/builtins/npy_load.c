/* npy_load.c: reads a .npy file straight into a new array's host copy.
 *
 * Invariant: a file that is too short for its header is refused before its array takes memory. */
#include "core/element.h"
#include "core/hooks.h"
#include "lang/builtins/npy.h"
#include "parser/npy_header.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_HEADER = 1 << 20 };

typedef struct {
    const pk_hooks *hooks;
    FILE *file;
    uint64_t left; /* of the file's bytes */
    npy_header header;
    size_t data_size;
} reader;

/* *got is less than `size` only at the end of the file. */
static pk_status read_some(reader *r, void *to, size_t size, size_t *got)
{
    for (*got = 0; *got < size && !feof(r->file);) {
        if (*got && hooks_interrupted(r->hooks))
            return error_set(PK_ERR_INTERRUPTED, "interrupted");
        void *wait_token = hooks_before_wait(r->hooks);
        /* The analyzer loses track of *got.
         * NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions) */
        *got += fread((char *)to + *got, 1, MIN(size - *got, NPY_CHUNK), r->file);
        int cause = ferror(r->file) ? errno : 0;
        hooks_after_wait(r->hooks, wait_token);
        if (cause == EINTR && hooks_interrupted(r->hooks))
            return error_set(PK_ERR_INTERRUPTED, "interrupted");
        if (cause == EINTR)
            clearerr(r->file);
        else if (cause)
            return error_set(PK_ERR_IO, "%s", strerror(cause));
    }
    r->left -= MIN(*got, r->left);
    return PK_OK;
}

static pk_status check_whole(const char *part, size_t got, size_t size)
{
    if (got < size)
        return error_set(PK_ERR_VALUE, "it is cut short: its %s has %zu of %zu bytes", part, got,
                         size);
    return PK_OK;
}

static pk_status read_part(reader *r, const char *part, void *to, size_t size)
{
    size_t got;
    TRY(read_some(r, to, size, &got));
    return check_whole(part, got, size);
}

static pk_status read_header_size(reader *r, uint32_t *size)
{
    unsigned char opening[NPY_OPENING_SIZE] = {0};
    size_t got;
    TRY(read_some(r, opening, sizeof opening, &got));
    if (memcmp(opening, "PK\3\4", 4) == 0)
        return error_set(PK_ERR_VALUE, "it is a zip archive, which only a regular file can hold");
    if (got == 0 || memcmp(opening, NPY_MAGIC, MIN(got, NPY_MAGIC_SIZE)) != 0)
        return error_set(PK_ERR_VALUE,
                         got ? "it is no .npy file, nor .npz or .safetensors" : "it is empty");
    TRY(check_whole("opening", got, sizeof opening));
    unsigned major = opening[NPY_MAGIC_SIZE], minor = opening[NPY_MAGIC_SIZE + 1];
    if (major < 1 || major > 3 || minor != 0)
        return error_set(PK_ERR_UNSUPPORTED, "its format is version %u.%u; 1.0 to 3.0 are known",
                         major, minor);
    *size = 0;
    TRY(read_part(r, "header's size", size, major == 1 ? 2 : 4));
    if (*size > LONGEST_HEADER)
        return error_set(PK_ERR_VALUE, "its header is damaged: it claims %u bytes",
                         (unsigned)*size);
    return PK_OK;
}

static pk_status read_header(reader *r)
{
    uint32_t size;
    TRY(read_header_size(r, &size));
    char *source = calloc((size_t)size + 1, 1);
    if (!source)
        return error_no_memory();
    pk_status status = read_part(r, "header", source, size);
    if (status == PK_OK && strlen(source) != size)
        status = error_set(PK_ERR_VALUE, "its header is damaged: it has a NUL byte");
    if (status == PK_OK)
        status = npy_header_parse(source, &r->header);
    free(source);
    return status;
}

static pk_status measure_data(reader *r)
{
    r->data_size = pk_type_size(r->header.type);
    for (size_t i = 0; i < r->header.rank; i++) {
        if (__builtin_mul_overflow(r->data_size, r->header.shape[i], &r->data_size))
            return error_set(PK_ERR_VALUE, "its header is damaged: no array has so large a shape");
    }
    return check_whole("data", r->left, r->data_size);
}

static pk_status read_data(reader *r, unsigned char *data)
{
    TRY(read_part(r, "data", data, r->data_size));
    void *wait_token = hooks_before_wait(r->hooks);
    size_t size = pk_type_size(r->header.type);
    for (size_t at = 0; r->header.is_big_endian && at < r->data_size; at += size)
        element_swap_bytes(r->header.type, data + at);
    for (size_t i = 0; r->header.type == PK_TYPE_BOOL && i < r->data_size; i++)
        data[i] = data[i] != 0;
    hooks_after_wait(r->hooks, wait_token);

    /* NumPy can save several arrays to one file. Any other trailing data means that the shape is
     * wrong. */
    char next[NPY_MAGIC_SIZE] = {0};
    size_t got;
    TRY(read_some(r, next, sizeof next, &got));
    if (got && memcmp(next, NPY_MAGIC, sizeof next) != 0)
        return error_set(PK_ERR_VALUE, "it is damaged: it has more data than its shape holds");
    return PK_OK;
}

static pk_status read_value(lang *l, reader *r, pk_value *out)
{
    const npy_header *header = &r->header;
    TRY(read_header(r));
    TRY(measure_data(r));
    if (header->rank == 0) {
        unsigned char element[ELEMENT_MAX_SIZE] = {0};
        TRY(read_data(r, element));
        *out = element_load(header->type, element);
        return PK_OK;
    }
    /* NumPy saves any transposed view by columns. So the file's order says only how the data is
     * stored, not that the user chose column-major order. */
    TRY(header->order == PK_ORDER_F
            ? array_new_stored_by_columns(l->arrays, header->type, header->shape, header->rank, out)
            : array_new(l->arrays, header->type, header->shape, header->rank, PK_ORDER_C, out));
    pk_memory memory = {.size = sizeof memory};
    pk_value mapping;
    pk_status status = pk_array_map(*out, PK_WRITE, &memory, &mapping);
    if (status == PK_OK)
        status = read_data(r, memory.data);
    if (status == PK_OK)
        status = pk_array_unmap_in_place(mapping);
    pk_release(mapping);
    return value_keep_if(status, out);
}

pk_status npy_read(lang *l, FILE *file, uint64_t size, pk_value *out)
{
    return read_value(l, &(reader){l->sched->hooks, file, size}, out);
}
