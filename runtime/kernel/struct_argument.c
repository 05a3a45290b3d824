/* struct_argument.c: checks and converts a struct that is passed by value. */
#include "kernel/struct_argument.h"

#include "core/value.h"

#include <inttypes.h>
#include <string.h>

pk_status struct_store_bytes(const parameter *p, const pk_memory *memory, unsigned char *to)
{
    uint64_t size = pk_type_size(memory->type);
    bool is_contiguous = true;
    for (size_t axis = memory->rank; axis--;) {
        if (memory->strides && memory->shape[axis] > 1 && memory->strides[axis] != (int64_t)size)
            is_contiguous = false;
        if (__builtin_mul_overflow(size, (uint64_t)memory->shape[axis], &size))
            size = UINT64_MAX;
    }
    if (size != p->size)
        return error_set(PK_ERR_VALUE, "needs %u bytes, padding included, not %" PRIu64, p->size,
                         size);
    if (!is_contiguous || memory->flags & PK_MEMORY_SWAPPED)
        return error_set(PK_ERR_VALUE, "needs contiguous bytes, in this machine's byte order");
    memcpy(to, memory->data, p->size);
    return PK_OK;
}

pk_status struct_store(const parameter *p, pk_value value, unsigned char *to)
{
    if (value.tag != PK_HOST || !value_has_memory(value))
        return error_set(PK_ERR_TYPE,
                         "needs the struct's %u bytes, in a host buffer or record, "
                         "not a value of type %s",
                         p->size, value_kind(value));
    pk_memory memory = {.size = sizeof memory};
    TRY(value_memory(value, &memory));
    return struct_store_bytes(p, &memory, to);
}
