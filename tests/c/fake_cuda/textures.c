/* textures.c: CUDA arrays, their objects, and tensor maps. An array is an allocation, packed by
 * rows, and an object is the address of a fake_texture. */
#include "fake_cuda/state.h"

#include <string.h>

struct CUarray_st {
    handle base;
    span bytes;
    size_t row_bytes, objects;
    unsigned flags;
};

typedef struct {
    handle base;
    CUarray array; /* NULL for linear memory */
} fake_texture;

CUresult cuArray3DCreate_v2(CUarray *out, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    ENTER(CALL_WORK);
    unsigned format = shape->format;
    size_t channel = format == DRIVER_FORMAT_FLOAT32   ? 4
                     : format == DRIVER_FORMAT_FLOAT16 ? 2
                     : format >= DRIVER_FORMAT_INT8    ? 1U << (format - DRIVER_FORMAT_INT8)
                                                       : format * 4 / 3;
    REQUIRE(shape->width && channel && shape->channels && shape->channels != 3, INVALID_VALUE,
            "that is no shape");
    size_t row = shape->width * shape->channels * channel;
    span bytes = {.size = row * (shape->height + !shape->height) * (shape->depth + !shape->depth)};
    if (!(bytes.start = memory_allocate(bytes.size)))
        return DRIVER_OUT_OF_MEMORY;
    *out = handle_new(ARRAY, sizeof **out);
    **out = (struct CUarray_st){(*out)->base, bytes, row, 0, shape->flags};
    return DRIVER_OK;
}

CUresult cuArrayDestroy(CUarray array)
{
    ENTER(CALL_RELEASE);
    REQUIRE(handle_is(array, ARRAY) && !array->objects, INVALID_HANDLE,
            "that is no array, or it still has objects");
    handle_destroy(array);
    return memory_free(array->bytes.start);
}

static CUresult create(unsigned long long *out, const CUDA_RESOURCE_DESC *resource, unsigned flags)
{
    span place = span_at(resource->memory, resource->bytes);
    CUarray array = resource->kind == DRIVER_RESOURCE_ARRAY ? (CUarray)place.start : NULL;
    REQUIRE(array ? handle_is(array, ARRAY) && (array->flags & flags) == flags : !flags,
            INVALID_VALUE, "the resource cannot have such an object");
    REQUIRE(memory_is_reachable(context_current(), array ? array->bytes : place), INVALID_VALUE,
            "the resource is not on this GPU");
    fake_texture *object = handle_new(TEXTURE, sizeof *object);
    if ((object->array = array))
        array->objects++;
    *out = (uintptr_t)object;
    return DRIVER_OK;
}

CUresult cuTexObjectCreate(unsigned long long *out, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampler, const CUDA_RESOURCE_VIEW_DESC *view)
{
    ENTER(CALL_WORK);
    REQUIRE(sampler && !view, INVALID_VALUE, "the stand-in takes a sampler and no view");
    return create(out, resource, 0);
}

CUresult cuSurfObjectCreate(unsigned long long *out, const CUDA_RESOURCE_DESC *resource)
{
    ENTER(CALL_WORK);
    return create(out, resource, DRIVER_ARRAY_SURFACE);
}

CUresult cuTexObjectDestroy(unsigned long long value)
{
    ENTER(CALL_RELEASE);
    fake_texture *object = (fake_texture *)span_at(value, 0).start;
    REQUIRE(handle_is(object, TEXTURE), INVALID_HANDLE, "that is no texture or surface");
    if (object->array)
        object->array->objects--;
    handle_destroy(object);
    return sticky_fault;
}

CUresult cuSurfObjectDestroy(unsigned long long value)
{
    return cuTexObjectDestroy(value);
}

/* It queues a step for each row. */
CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    ENTER(CALL_WORK);
    bool fills = copy->to.kind == DRIVER_MEMORY_ARRAY;
    const driver_copy_end *plain = fills ? &copy->from : &copy->to;
    CUarray array = fills ? copy->to.array : copy->from.array;
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(handle_is(array, ARRAY) && copy->row_bytes == array->row_bytes &&
                plain->pitch >= copy->row_bytes && plain->height >= copy->height,
            INVALID_VALUE, "the ends do not match");
    for (size_t row = 0; row < copy->height * copy->depth; row++) {
        size_t index = row / copy->height * plain->height + row % copy->height;
        span ends[] = {span_at(plain->address + index * plain->pitch, copy->row_bytes),
                       {array->bytes.start + row * copy->row_bytes, copy->row_bytes}};
        REQUIRE(memory_is_reachable(stream->base.owner, ends[0]) &&
                    memory_is_reachable(stream->base.owner, ends[1]),
                INVALID_VALUE, "an end is not in one allocation that the stream's GPU reaches");
        stream_push(stream, (step){.run = memory_run_copy, .uses = {ends[fills], ends[!fills]}});
    }
    return DRIVER_OK;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *out, CUtensorMapDataType type, uint32_t rank,
                                void *address, const uint64_t *sizes, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    ENTER(CALL_WORK);
    bool is_valid = (uintptr_t)out % 64 == 0 && (uintptr_t)address % 16 == 0 && rank - 1 < 5 &&
                    type <= DRIVER_TENSOR_BFLOAT16 && !interleave && swizzle <= 3 &&
                    promotion <= 3 && fill <= DRIVER_TENSOR_NAN;
    for (uint32_t i = 0; is_valid && i < rank; i++)
        is_valid =
            sizes[i] && box[i] - 1 < 256 && steps[i] - 1 < 8 && (!i || !(strides[i - 1] % 16));
    REQUIRE(is_valid, INVALID_VALUE, "that is no tensor map");
    memcpy(out, (const void *)&address, sizeof address);
    return DRIVER_OK;
}
