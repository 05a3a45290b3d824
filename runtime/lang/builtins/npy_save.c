/* npy_save.c: writes an array or a number as a .npy file, of format 1.0. */
#include "core/element.h"
#include "core/hooks.h"
#include "core/os/file.h"
#include "lang/builtins/npy.h"
#include "ops/arguments.h"
#include "parser/npy_header.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_START = NPY_OPENING_SIZE + 2, DATA_ALIGNMENT = 64 };

static pk_status write_head(const npy_header *header, text *head)
{
    text_append(head, NPY_MAGIC "\1\0\0\0", HEADER_START);
    TRY(npy_header_format(header, head));
    text_format(head, "%*s\n", (int)(DATA_ALIGNMENT - 1 - head->length % DATA_ALIGNMENT), "");
    TRY(text_status(head));
    uint16_t header_size = (uint16_t)(head->length - HEADER_START);
    memcpy(head->data + NPY_OPENING_SIZE, &header_size, sizeof header_size);
    return PK_OK;
}

/* Returns the order of a contiguous array. Axes of size 1 are skipped, because any stride fits
 * them. */
static pk_order order_of(const array *a)
{
    for (size_t i = a->rank; a->element_count && i-- > 0;) {
        if (a->shape[i] > 1)
            return a->strides[i] == (int64_t)a->element_size ? PK_ORDER_C : PK_ORDER_F;
    }
    return PK_ORDER_C;
}

pk_status npy_encode(lang *l, pk_value value, npy_bytes *out)
{
    *out = (npy_bytes){0};
    TRY(arguments_operand(l->arrays, value, &out->source));
    const array *a = value_array(out->source);
    npy_header header = {.type = type_of_input(out->source)};
    pk_memory memory = {.size = sizeof memory, .type = header.type};
    size_t size = pk_type_size(header.type);
    if (a) {
        header.rank = memory.rank = a->rank;
        memory.shape = memcpy(header.shape, a->shape, a->rank * sizeof *a->shape);
        size *= a->element_count;
    }
    if (a && a->is_contiguous) {
        header.order = order_of(a);
        TRY(pk_array_map(out->source, PK_READ, &memory, &out->mapping));
    } else {
        if (!(memory.data = out->packed = malloc(size + 1)))
            return error_no_memory();
        TRY(a ? pk_array_read(out->source, &memory)
              : element_store(header.type, out->source, memory.data));
    }
    out->parts[1] = (text){.data = memory.data, .length = size};
    return write_head(&header, &out->parts[0]);
}

void npy_bytes_free(npy_bytes *bytes)
{
    text_free(&bytes->parts[0]);
    pk_release(bytes->mapping);
    pk_release(bytes->source);
    free(bytes->packed);
}

pk_status npy_write(lang *l, const char *path, pk_value value)
{
    TRY(file_check_extension(path, "an array", ".npy"));
    npy_bytes bytes;
    pk_status status = npy_encode(l, value, &bytes);
    if (status == PK_OK) {
        void *wait_token = hooks_before_wait(l->sched->hooks);
        status = file_replace_parts(path, bytes.parts, COUNT_OF(bytes.parts));
        hooks_after_wait(l->sched->hooks, wait_token);
    }
    npy_bytes_free(&bytes);
    return status;
}
