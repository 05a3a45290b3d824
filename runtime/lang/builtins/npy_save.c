/* npy_save.c: writes an array or a number as a .npy file, of format 1.0. */
#include "core/hooks.h"
#include "core/os/file.h"
#include "lang/builtins/npy.h"
#include "parser/npy_header.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_START = NPY_OPENING_SIZE + 2, DATA_ALIGNMENT = 64 };

static pk_status write_file(lang *l, const char *path, const npy_header *header, void *data,
                            size_t size)
{
    text parts[] = {{0}, {.data = data, .length = size}}, *head = &parts[0];
    text_append(head, NPY_MAGIC "\1\0\0\0", HEADER_START);
    pk_status status = npy_header_format(header, head);
    text_format(head, "%*s\n", (int)(DATA_ALIGNMENT - 1 - head->length % DATA_ALIGNMENT), "");
    if (status == PK_OK && (status = text_status(head)) == PK_OK) {
        uint16_t header_size = (uint16_t)(head->length - HEADER_START);
        memcpy(head->data + NPY_OPENING_SIZE, &header_size, sizeof header_size);
        void *wait_token = hooks_before_wait(l->sched->hooks);
        status = file_replace_parts(path, parts, COUNT_OF(parts));
        hooks_after_wait(l->sched->hooks, wait_token);
    }
    text_free(head);
    return status;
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

static pk_status save_array(lang *l, const char *path, pk_value value)
{
    const array *a = value_array(value);
    npy_header header = {.type = a->type, .rank = a->rank};
    memcpy(header.shape, a->shape, a->rank * sizeof *a->shape);
    size_t size = a->element_count * a->element_size;
    pk_memory memory = {.size = sizeof memory, .type = a->type, .rank = a->rank, .shape = a->shape};
    pk_value mapping = pk_nil();
    void *packed = NULL;
    pk_status status;
    if (a->is_contiguous) {
        header.order = order_of(a);
        status = pk_array_map(value, PK_READ, &memory, &mapping);
    } else {
        memory.data = packed = malloc(size + 1);
        status = packed ? pk_array_read(value, &memory) : error_no_memory();
    }
    if (status == PK_OK)
        status = write_file(l, path, &header, memory.data, size);
    pk_release(mapping);
    free(packed);
    return status;
}

pk_status npy_save(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count, (void)out;
    const char *path;
    TRY(value_read_string(args[0], "the path", &path));
    TRY(file_check_extension(path, "an array", ".npy"));
    pk_value value = args[1];
    if (value_array(value))
        return save_array(l, path, value);
    if (!value_is_number(value) && value.tag != PK_BOOL)
        return error_set(PK_ERR_TYPE, "save needs an array or a number (got %s)",
                         value_kind(value));
    static const pk_type types[] = {[PK_BOOL] = PK_TYPE_BOOL,
                                    [PK_INT] = PK_TYPE_INT64,
                                    [PK_UINT] = PK_TYPE_UINT64,
                                    [PK_FLOAT] = PK_TYPE_FLOAT64};
    npy_header header = {.type = types[value.tag]};
    return write_file(l, path, &header, &value.as, pk_type_size(header.type));
}
