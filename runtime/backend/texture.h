/* texture.h: textures, surfaces and tensor maps, as a back end sees them. */
#ifndef BACKEND_TEXTURE_H
#define BACKEND_TEXTURE_H

#include "polykern.h"
#include "ptx/descriptors.h"

/* This and texture_sampler have no padding, so that memcmp() compares them. */
typedef struct {
    texture_geometry geometry;
    pk_type type; /* of a channel: an integer of up to 32 bits, float16 or float32 */
    uint32_t channels;
    uint32_t size[3]; /* in texels, and each at least 1; layers and faces count in the last */
} texture_shape;

static inline size_t texture_texel_bytes(const texture_shape *shape)
{
    return pk_type_size(shape->type) * shape->channels;
}

static inline size_t texture_row_bytes(const texture_shape *shape)
{
    return texture_texel_bytes(shape) * shape->size[0];
}

static inline size_t texture_bytes(const texture_shape *shape)
{
    return texture_row_bytes(shape) * shape->size[1] * shape->size[2];
}

/* The widest texture of one dimension that can also be a surface. */
enum { TEXTURE_MAX_SURFACE_WIDTH = 32768 };

typedef enum { TEXELS_WRAP, TEXELS_CLAMP, TEXELS_MIRROR, TEXELS_BORDER } texture_address_mode;

/* How a handle reads its texture. For a surface, all but the first member are zeros. */
typedef struct {
    bool is_surface;
    bool is_linear;
    bool scales_coordinates;  /* they run from 0 to 1 */
    bool scales_integers;     /* to floats, from 0 or -1 to 1 */
    uint8_t address[3];       /* a texture_address_mode for x, y and z */
    unsigned char border[16]; /* a texel */
} texture_sampler;

typedef struct texture_handle {
    struct texture_handle *next;
    const struct backend_texture *texture;
    texture_sampler sampler;
    uint64_t value; /* what a kernel gets */
} texture_handle;

/* Memory in the layout that the device samples. No pointer leads into it. */
typedef struct backend_texture {
    texture_shape shape;
    uint64_t memory; /* the back end's own */
    texture_handle *handles;
} backend_texture;

/* Moves all of a texture's texels to or from ordinary memory. */
typedef struct {
    const backend_texture *texture;
    bool fills_texture;
    uint64_t address;
    size_t row_pitch, rows_in_slice; /* there, in bytes and in rows */
} texture_copy;

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_MAX_RANK = 5 };

/* A tiled tensor map, with the innermost axis first. The caller has checked the driver's rules. */
typedef struct {
    uint64_t address;
    uint64_t sizes[TENSOR_MAP_MAX_RANK];
    uint64_t strides[TENSOR_MAP_MAX_RANK]; /* in bytes */
    uint16_t box[TENSOR_MAP_MAX_RANK];
    uint16_t swizzle, l2_promotion; /* in bytes, or 0 */
    uint8_t element_strides[TENSOR_MAP_MAX_RANK];
    uint8_t rank;
    bool fills_with_nan;
    pk_type type; /* of at most 8 bytes */
} tensor_layout;

#endif
