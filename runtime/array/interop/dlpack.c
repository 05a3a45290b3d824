/* dlpack.c: converts between arrays and DLPack tensors. share.c orders the uses of their memory. */
#include "abi/dlpack.h"

#include "array/escape.h"
#include "array/interop/share.h"
#include "array/layout.h"
#include "core/element_type.h"

#include <stdlib.h>

static dlpack_type describe_type(pk_type type)
{
    return (dlpack_type){element_types[type].dlpack_code, (uint8_t)(8 * pk_type_size(type)), 1};
}

static int32_t device_type(const array_context *arrays)
{
    return arrays->sched->backend->info.is_host_memory ? DLPACK_CPU : DLPACK_CUDA;
}

/* ---- Out ---- */

typedef struct {
    dlpack_managed managed;
    share_export export; /* unused if there is no element */
    int64_t dimensions[];
} exported_tensor;

static void delete_export(dlpack_managed *managed)
{
    exported_tensor *self = managed->manager;
    if (self->export.buffer)
        share_end_export(&self->export);
    free(self);
}

pk_status pk_array_to_dlpack(pk_value value, void *stream, dlpack_managed **out)
{
    array *a = NULL;
    *out = NULL;
    TRY(array_argument(value, __func__, &a));
    exported_tensor *self = calloc(1, sizeof *self + 2 * a->rank * sizeof *self->dimensions);
    if (!self)
        return error_no_memory();
    buffer *b = a->buffer;
    pk_status status =
        a->element_count ? share_begin_export(b, a->range, stream, &self->export) : buffer_check(b);
    if (status != PK_OK) {
        free(self);
        return status;
    }
    for (size_t d = 0; d < a->rank; d++) {
        self->dimensions[d] = a->shape[d];
        self->dimensions[a->rank + d] = a->strides[d] / (int64_t)a->element_size;
    }
    /* Consumers are known to ignore `byte_offset`. */
    self->managed = (dlpack_managed){
        .major = DLPACK_MAJOR,
        .manager = self,
        .deleter = delete_export,
        .flags = b->is_read_only ? DLPACK_READ_ONLY : 0,
        .tensor = {.data = a->element_count ? block_host(self->export.block) + a->offset : NULL,
                   .device_type = device_type(b->arrays),
                   .rank = (int32_t)a->rank,
                   .type = describe_type(a->type),
                   .shape = self->dimensions,
                   .strides = self->dimensions + a->rank}};
    *out = &self->managed;
    return PK_OK;
}

/* ---- In ---- */

static void delete_import(void *owner)
{
    dlpack_managed *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static pk_status check_device(const array_context *arrays, const dlpack_tensor *tensor)
{
    int32_t type = tensor->device_type;
    bool is_host = type == DLPACK_CPU || type == DLPACK_CUDA_HOST;
    bool is_gpu = type == DLPACK_CUDA || type == DLPACK_CUDA_MANAGED;
    bool wants_host = device_type(arrays) == DLPACK_CPU;
    if (wants_host ? is_host : is_gpu && tensor->device_id == 0)
        return PK_OK;
    const char *own = wants_host ? "the CPU" : "GPU 0";
    if (is_host)
        return error_set(PK_ERR_UNSUPPORTED,
                         "the tensor is in host memory, and this context runs on %s: copy it", own);
    if (is_gpu)
        return error_set(PK_ERR_UNSUPPORTED, "the tensor is on GPU %d, and this context runs on %s",
                         tensor->device_id, own);
    return error_set(PK_ERR_UNSUPPORTED,
                     "the tensor is on DLPack's device type %d, and this context runs on %s", type,
                     own);
}

static bool find_type(dlpack_type given, pk_type *out)
{
    for (size_t type = ELEMENT_TYPE_COUNT; type-- && given.lanes == 1;) {
        if (element_types[type].dlpack_code == given.code &&
            8 * element_types[type].size == given.bits) {
            *out = (pk_type)type;
            return true;
        }
    }
    return false;
}

static pk_status read_type(dlpack_type given, pk_type *out)
{
    if (find_type(given, out))
        return PK_OK;
    return error_set(PK_ERR_UNSUPPORTED,
                     "no element type matches the tensor's (DLPack code %u, %u bits, %u lanes): "
                     "view it as integers",
                     given.code, given.bits, given.lanes);
}

/* Leaves the first element's address in out->offset. */
static pk_status read_layout(const dlpack_tensor *tensor, layout *out)
{
    static const int64_t one = 1;
    pk_type type = PK_TYPE_BOOL;
    size_t bytes = 0;
    TRY(read_type(tensor->type, &type));
    TRY(layout_pack(out, type, tensor->rank ? tensor->shape : &one,
                    tensor->rank ? (size_t)tensor->rank : 1, PK_ORDER_C, &bytes));
    out->offset = (uintptr_t)tensor->data + tensor->byte_offset;
    if (!bytes)
        return PK_OK;
    int64_t size = (int64_t)pk_type_size(type), reach = 0;
    if (!tensor->data || out->offset % (size_t)size)
        return error_set(PK_ERR_VALUE, "the tensor's address is %s",
                         tensor->data ? "not a multiple of its element size" : "NULL");
    for (int32_t d = 0; tensor->strides && d < tensor->rank; d++) {
        if (out->shape[d] > 1 &&
            (__builtin_mul_overflow(tensor->strides[d], size, &out->strides[d]) ||
             __builtin_mul_overflow(out->strides[d], out->shape[d], &reach)))
            return error_set(PK_ERR_VALUE, "the tensor's strides overflow");
    }
    return PK_OK;
}

/* `offer` has the stream and the owner. */
static pk_status import_tensor(array_context *arrays, const dlpack_managed *managed,
                               share_offer offer, pk_value *out)
{
    if (managed->major != DLPACK_MAJOR)
        return error_set(PK_ERR_UNSUPPORTED,
                         "the tensor is of DLPack %u.%u, and polykern reads %d.x", managed->major,
                         managed->minor, DLPACK_MAJOR);
    layout l;
    TRY(check_device(arrays, &managed->tensor));
    TRY(read_layout(&managed->tensor, &l));
    if (!layout_count(&l)) {
        TRY(array_new(arrays, l.type, l.shape, l.rank, PK_ORDER_C, out));
        offer.release(offer.owner);
        return PK_OK;
    }
    offer.addresses = layout_range(&l);
    offer.is_read_only = managed->flags & DLPACK_READ_ONLY;
    return share_import(arrays, &offer, &l, out);
}

pk_status array_from_dlpack(array_context *arrays, dlpack_managed *managed, void *stream,
                            pk_value *out)
{
    if (!managed)
        return error_set(PK_ERR_VALUE, "the tensor is NULL");
    share_offer offer = {.stream = stream, .release = delete_import, .owner = managed};
    return import_tensor(arrays, managed, offer, out);
}

/* ---- Arguments ---- */

static void keep_nothing(void *owner)
{
    (void)owner;
}

pk_status array_from_tensor(array_context *arrays, pk_tensor *given, pk_value *out)
{
    bool keeps = given->release && !given->is_kept;
    share_offer offer = {.stream = given->stream,
                         .release = keeps ? given->release : keep_nothing,
                         .owner = given->owner};
    TRY(import_tensor(arrays, given->tensor, offer, out));
    given->is_kept |= keeps;
    return PK_OK;
}

void array_end_tensor(pk_value value)
{
    buffer *b = value_array(value)->buffer;
    /* It outlives the call if the kernel stored its address, but its stream need not. */
    sched_lock(b->arrays->sched);
    if (b->is_imported && !b->is_freed)
        ((import *)buffer_fixed_block(b))->partner.stream = NULL;
    sched_unlock(b->arrays->sched);
    pk_release(value);
}

bool array_locate_tensor(const array_context *arrays, array_tensor *self, pk_type *type)
{
    const dlpack_managed *managed = self->given->tensor;
    const dlpack_tensor *t = &managed->tensor;
    if (managed->major != DLPACK_MAJOR || t->device_type != DLPACK_CUDA || t->device_id != 0 ||
        (self->writes && managed->flags & DLPACK_READ_ONLY) || !find_type(t->type, type) ||
        !t->data || (uint32_t)t->rank > ARRAY_MAX_RANK || (t->rank && !t->shape) ||
        !spoil_is_empty(&arrays->sched->spoiled))
        return false;
    int64_t count = 1;
    for (int32_t d = t->rank; d--;) {
        if (t->shape[d] <= 0 || (t->strides && t->shape[d] > 1 && t->strides[d] != count) ||
            __builtin_mul_overflow(count, t->shape[d], &count))
            return false;
    }
    size_t size = element_types[*type].size, address = (uintptr_t)t->data + t->byte_offset;
    self->addresses = range_at(address, (size_t)count * size);
    return !((address | (size_t)count) >> ADDRESS_BITS) && !(address & (size - 1));
}
