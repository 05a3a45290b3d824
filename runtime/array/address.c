/* address.c: raw addresses, and copies of raw bytes. */
#include "array/escape.h"
#include "array/layout.h"
#include "array/memory/evict.h"
#include "core/element.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>

static step_status prepare_escape(buffer *b)
{
    /* Held bytes cannot be uploaded now. The next launch that may reach them does it. */
    byte_range range = b->holds ? (byte_range){0} : buffer_whole(b);
    TRY(buffer_settle(b, true)); /* Whoever has the address may write at any time. */
    TRY(buffer_begin_use(b, range, USE_READ));
    TRY(evict_to_fit_one(b, 0, buffer_whole(b)));
    return coherence_prepare_device(b, 0, range, PK_READ);
}

static pk_status escape(buffer *b, uint64_t *address)
{
    TRY(buffer_check_alive(b));
    *address = 0;
    if (!b->size)
        return PK_OK;
    TRY_WITH_RETRY(b->arrays->sched, prepare_escape(b));
    escape_begin(b);
    escape_keep(b); /* A table of addresses may soon be all that refers to the array. */
    *address = buffer_fixed_block(b)->address;
    return PK_OK;
}

pk_status buffer_escape(buffer *b, uint64_t *address)
{
    TRY(sched_lock_if_open(b->arrays->sched));
    pk_status status = escape(b, address);
    sched_unlock(b->arrays->sched);
    return status;
}

bool array_context_may_be_address(array_context *arrays, uint64_t number)
{
    if (number > UINT32_MAX)
        return !(number >> ADDRESS_BITS);
    /* Only the host's own heap can lie this low. */
    if (number <= UINT16_MAX || sched_lock_if_open(arrays->sched) != PK_OK)
        return false;
    bool is_address = escape_find_near(arrays, number);
    sched_unlock(arrays->sched);
    return is_address;
}

bool array_context_is_foreign(array_context *arrays, uint64_t address)
{
    backend *device = arrays->sched->backend;
    if (address < UINT32_MAX || address >> ADDRESS_BITS ||
        sched_lock_if_open(arrays->sched) != PK_OK)
        return false;
    error_pause();
    bool is_foreign =
        device->ops->check_memory &&
        !range_tree_find(arrays->escaped_addresses, range_at(address, 1), NULL, NULL) &&
        device->ops->check_memory(device, address) == PK_OK;
    error_resume();
    sched_unlock(arrays->sched);
    return is_foreign;
}

/* Detects an arbitrary number, or another library's device memory. In a sandbox that forbids this
 * system call, every address counts as readable. */
static bool is_unreadable(void *address)
{
    char byte;
    struct iovec to = {&byte, 1}, from = {address, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT;
}

static void *host_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

pk_status layout_place_at(layout *l, array_context *arrays, pk_value given, size_t size)
{
    int64_t number = 0;
    buffer *found = NULL;
    size_t offset = 0;
    TRY(element_integer(given, "the address", size ? 1 : 0, INT64_MAX, &number));
    uint64_t address = (uint64_t)number;
    TRY(escape_find_address(arrays, address, &found, &offset));
    if (!found) {
        l->data = host_pointer(address);
        if (size && (is_unreadable(l->data) || is_unreadable(host_pointer(address + size - 1))))
            return error_set(PK_ERR_VALUE,
                             "the %zu bytes at 0x%" PRIx64
                             " are neither in an array nor in the host's memory",
                             size, address);
        return PK_OK;
    }
    size_t available = found->size - offset;
    if (size > available) {
        object_release(&found->base);
        return error_set(PK_ERR_VALUE,
                         "cannot copy %zu bytes: the array at that address ends after %zu", size,
                         available);
    }
    l->buffer = found;
    l->offset = offset;
    return PK_OK;
}

/* If this sets out->buffer, the caller releases it. */
static pk_status find_bytes(array_context *arrays, pk_value value, int64_t count, layout *out)
{
    size_t size = 0;
    TRY(layout_pack(out, PK_TYPE_UINT8, &count, 1, PK_ORDER_C, &size));
    if (value_is_number(value))
        return layout_place_at(out, arrays, value, size);
    if (!value_array(value) && !value_has_memory(value))
        return error_set(PK_ERR_TYPE,
                         "needs an array, a buffer or an address, not a value of type %s",
                         value_kind(value));
    layout whole;
    TRY(layout_of_dense(value, &whole));
    size_t available = layout_count(&whole) * pk_type_size(whole.type);
    TRY(layout_check_in_order(&whole));
    if (size > available)
        return error_set(PK_ERR_VALUE, "cannot copy %zu bytes: it has only %zu", size, available);
    out->buffer = whole.buffer;
    out->offset = whole.offset;
    out->data = whole.data;
    out->is_read_only = whole.is_read_only;
    if (out->buffer)
        object_retain(&out->buffer->base);
    return PK_OK;
}

pk_status array_copy_bytes(array_context *arrays, pk_value to, pk_value from, int64_t size)
{
    layout sides[2] = {{0}};
    pk_status status = PK_OK;
    for (size_t i = 0; i < 2 && status == PK_OK; i++) {
        status = find_bytes(arrays, i ? from : to, size, &sides[i]);
        if (status != PK_OK)
            error_prepend("the %s: ", i ? "source" : "destination");
    }
    if (status == PK_OK)
        status = layout_copy(&sides[0], &sides[1]);
    for (size_t i = 0; i < 2; i++) {
        if (sides[i].buffer)
            object_release(&sides[i].buffer->base);
    }
    return status;
}
