/* texture.c: textures, surfaces and tensor maps on the CUDA Driver API.
 *
 * A texture's memory is a CUDA array, except for tex1Dfetch, which reads only linear memory. */
#include "backend/cuda/texture.h"

#include "backend/cuda/call.h"
#include "core/element.h"
#include "core/error.h"

#include <string.h>

enum { MAX_GATHER_SIZE = 32768 };

static CUarray array_of(const backend_texture *texture)
{
    return (CUarray)(uintptr_t)texture->memory; /* NOLINT(performance-no-int-to-ptr) */
}

static unsigned format_of(pk_type type)
{
    static const unsigned formats[ELEMENT_TYPE_COUNT] = {
        [PK_TYPE_UINT8] = DRIVER_FORMAT_UINT8,     [PK_TYPE_INT8] = DRIVER_FORMAT_INT8,
        [PK_TYPE_UINT16] = DRIVER_FORMAT_UINT16,   [PK_TYPE_INT16] = DRIVER_FORMAT_INT16,
        [PK_TYPE_UINT32] = DRIVER_FORMAT_UINT32,   [PK_TYPE_INT32] = DRIVER_FORMAT_INT32,
        [PK_TYPE_FLOAT16] = DRIVER_FORMAT_FLOAT16, [PK_TYPE_FLOAT32] = DRIVER_FORMAT_FLOAT32};
    return formats[type];
}

static driver_array describe_array(const texture_shape *shape)
{
    static const struct {
        bool has_height, has_depth;
        unsigned flags;
    } geometries[GEOMETRY_COUNT] = {
        [GEOMETRY_2D] = {true, false},
        [GEOMETRY_3D] = {true, true},
        [GEOMETRY_1D_LAYERED] = {false, true, DRIVER_ARRAY_LAYERED},
        [GEOMETRY_2D_LAYERED] = {true, true, DRIVER_ARRAY_LAYERED},
        [GEOMETRY_CUBEMAP] = {true, true, DRIVER_ARRAY_CUBEMAP},
        [GEOMETRY_CUBEMAP_LAYERED] = {true, true, DRIVER_ARRAY_CUBEMAP | DRIVER_ARRAY_LAYERED}};
    const uint32_t *size = shape->size;
    texture_geometry geometry = shape->geometry;
    unsigned flags = geometries[geometry].flags;
    if (geometry != GEOMETRY_1D || size[0] <= TEXTURE_MAX_SURFACE_WIDTH)
        flags |= DRIVER_ARRAY_SURFACE;
    if (geometry == GEOMETRY_2D && size[0] <= MAX_GATHER_SIZE && size[1] <= MAX_GATHER_SIZE)
        flags |= DRIVER_ARRAY_GATHER;
    return (driver_array){size[0],
                          geometries[geometry].has_height ? size[1] : 0,
                          geometries[geometry].has_depth ? size[2] : 0,
                          format_of(shape->type),
                          shape->channels,
                          flags};
}

static pk_status cuda_texture_alloc(backend *self, backend_texture *texture)
{
    if (texture->shape.geometry == GEOMETRY_FETCH)
        return self->ops->alloc(self, texture_bytes(&texture->shape), &texture->memory);
    driver_array wanted = describe_array(&texture->shape);
    CUarray array = NULL;
    cuda_call call = cuda_begin(self);
    STEP(call, array_create, &array, &wanted);
    texture->memory = (uintptr_t)array;
    return cuda_end(&call, "allocate a texture");
}

static void cuda_texture_free(backend *self, const backend_texture *texture)
{
    cuda_call call = cuda_begin(self);
    if (texture->shape.geometry == GEOMETRY_FETCH)
        STEP(call, free, texture->memory);
    else
        STEP(call, array_destroy, array_of(texture));
    cuda_end_quietly(&call);
}

/* The driver takes the bits of an integer, unless the texture gives floats. */
static void describe_border(const texture_shape *shape, const texture_sampler *sampler, float *out)
{
    for (uint32_t i = 0; i < shape->channels; i++) {
        double parts[2];
        element_load_parts(shape->type, sampler->border + i * pk_type_size(shape->type), parts);
        if (sampler->scales_integers) {
            out[i] = (float)(parts[0] / (double)element_types[shape->type].max);
        } else if (element_is_float(shape->type)) {
            out[i] = (float)parts[0];
        } else {
            uint32_t bits = (uint32_t)(int64_t)parts[0];
            memcpy(&out[i], &bits, sizeof bits);
        }
    }
}

static pk_status cuda_texture_open(backend *self, texture_handle *handle)
{
    _Static_assert((int)TEXELS_WRAP == DRIVER_WRAP && (int)TEXELS_CLAMP == DRIVER_CLAMP &&
                       (int)TEXELS_MIRROR == DRIVER_MIRROR && (int)TEXELS_BORDER == DRIVER_BORDER,
                   "address modes are passed on as they are");
    const texture_shape *shape = &handle->texture->shape;
    const texture_sampler *sampler = &handle->sampler;
    driver_resource resource = {DRIVER_RESOURCE_ARRAY, handle->texture->memory};
    if (shape->geometry == GEOMETRY_FETCH)
        resource = (driver_resource){DRIVER_RESOURCE_LINEAR, handle->texture->memory,
                                     format_of(shape->type), shape->channels, texture_bytes(shape)};
    driver_sampler how = {{sampler->address[0], sampler->address[1], sampler->address[2]},
                          sampler->is_linear ? DRIVER_FILTER_LINEAR : 0,
                          (sampler->scales_integers ? 0 : DRIVER_READS_INTEGERS) |
                              (sampler->scales_coordinates ? DRIVER_SCALES_COORDINATES : 0)};
    describe_border(shape, sampler, how.border);
    unsigned long long value = 0;
    cuda_call call = cuda_begin(self);
    if (sampler->is_surface)
        STEP(call, surface_create, &value, &resource);
    else
        STEP(call, texture_create, &value, &resource, &how, NULL);
    handle->value = value;
    return cuda_end(&call, sampler->is_surface ? "create a surface" : "create a texture");
}

static void cuda_texture_close(backend *self, const texture_handle *handle)
{
    cuda_call call = cuda_begin(self);
    if (handle->sampler.is_surface)
        STEP(call, surface_destroy, handle->value);
    else
        STEP(call, texture_destroy, handle->value);
    cuda_end_quietly(&call);
}

static pk_status cuda_texture_copy(backend *self, void *stream, const texture_copy *copy)
{
    const backend_texture *texture = copy->texture;
    const texture_shape *shape = &texture->shape;
    bool fills = copy->fills_texture;
    if (shape->geometry == GEOMETRY_FETCH)
        return self->ops->copy(self, stream, fills ? texture->memory : copy->address,
                               fills ? copy->address : texture->memory, texture_bytes(shape));
    driver_copy_end texels = {.kind = DRIVER_MEMORY_ARRAY, .array = array_of(texture)};
    driver_copy_end plain = {.kind = DRIVER_MEMORY_DEVICE,
                             .address = copy->address,
                             .pitch = copy->row_pitch,
                             .height = copy->rows_in_slice};
    driver_copy whole = {fills ? plain : texels, fills ? texels : plain, texture_row_bytes(shape),
                         shape->size[1], shape->size[2]};
    cuda_call call = cuda_begin_queuing(self);
    STEP(call, copy_3d, &whole, stream);
    return cuda_end(&call, "copy a texture");
}

/* Only a reduction looks at more than the size of an element. */
static unsigned tensor_type_of(pk_type type)
{
    switch (type) {
    case PK_TYPE_INT32:
        return DRIVER_TENSOR_INT32;
    case PK_TYPE_INT64:
        return DRIVER_TENSOR_INT64;
    case PK_TYPE_FLOAT16:
        return DRIVER_TENSOR_FLOAT16;
    case PK_TYPE_BFLOAT16:
        return DRIVER_TENSOR_BFLOAT16;
    case PK_TYPE_FLOAT32:
        return DRIVER_TENSOR_FLOAT32;
    case PK_TYPE_FLOAT64:
        return DRIVER_TENSOR_FLOAT64;
    default:
        return (const unsigned[]){DRIVER_TENSOR_UINT8, DRIVER_TENSOR_UINT16, DRIVER_TENSOR_UINT32,
                                  DRIVER_TENSOR_UINT64}[__builtin_ctzll(pk_type_size(type))];
    }
}

/* The driver numbers these sizes from 1, doubling from the least. */
static unsigned numbered(unsigned bytes, unsigned least)
{
    return bytes ? 1 + (unsigned)__builtin_ctz(bytes / least) : 0;
}

static pk_status cuda_tensor_map(backend *self, const tensor_layout *layout, void *out)
{
    enum { FIRST_WITH_TENSOR_MAPS = 90 };
    if (self->info.architecture < FIRST_WITH_TENSOR_MAPS)
        return error_set(PK_ERR_UNSUPPORTED,
                         "a tensor map needs sm_90 or later, and the GPU is sm_%d",
                         self->info.architecture);
    uint32_t box[TENSOR_MAP_MAX_RANK], steps[TENSOR_MAP_MAX_RANK];
    for (size_t axis = 0; axis < TENSOR_MAP_MAX_RANK; axis++) {
        box[axis] = layout->box[axis];
        steps[axis] = layout->element_strides[axis];
    }
    _Alignas(TENSOR_MAP_BYTES) unsigned char map[TENSOR_MAP_BYTES] = {0};
    cuda_call call = cuda_begin_queuing(self);
    STEP(call, tensor_map, (CUtensorMap *)map, tensor_type_of(layout->type), layout->rank,
         (void *)(uintptr_t)layout->address, /* NOLINT(performance-no-int-to-ptr) */
         layout->sizes, layout->strides + 1, box, steps, 0, numbered(layout->swizzle, 32),
         numbered(layout->l2_promotion, 64), layout->fills_with_nan ? DRIVER_TENSOR_NAN : 0);
    memcpy(out, map, sizeof map);
    return cuda_end(&call, "make a tensor map");
}

const backend_texture_ops cuda_texture_ops = {cuda_texture_alloc, cuda_texture_free,
                                              cuda_texture_open,  cuda_texture_close,
                                              cuda_texture_copy,  cuda_tensor_map};
