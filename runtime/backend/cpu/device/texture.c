/* texture.c: the memory of textures, and the helpers that check a kernel's handles. */
#include "backend/cpu/device/texture.h"

#include "backend/cpu/device/block.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- The back end's slots ---- */

static pk_status allocate(backend *self, backend_texture *texture)
{
    return self->ops->alloc(self, texture_bytes(&texture->shape), &texture->memory);
}

static void give_back(backend *self, const backend_texture *texture)
{
    self->ops->free(self, texture->memory);
}

static pk_status open_handle(backend *self, texture_handle *handle)
{
    (void)self;
    handle->value = (uintptr_t)handle;
    return PK_OK;
}

static pk_status copy_texels(backend *self, void *stream, const texture_copy *copy)
{
    (void)self, (void)stream;
    const texture_shape *shape = &copy->texture->shape;
    size_t bytes = texture_row_bytes(shape);
    char *texels = cpu_pointer(copy->texture->memory);
    for (size_t z = 0; z < shape->size[2]; z++) {
        for (size_t y = 0; y < shape->size[1]; y++, texels += bytes) {
            char *row =
                cpu_pointer(copy->address + (z * copy->rows_in_slice + y) * copy->row_pitch);
            memcpy(copy->fills_texture ? texels : row, copy->fills_texture ? row : texels, bytes);
        }
    }
    return PK_OK;
}

static pk_status encode_tensor_map(backend *self, const tensor_layout *layout, void *out)
{
    (void)self;
    _Static_assert(sizeof *layout <= TENSOR_MAP_BYTES, "a tensor map is its layout");
    memset(out, 0, TENSOR_MAP_BYTES);
    memcpy(out, layout, sizeof *layout);
    return PK_OK;
}

const backend_texture_ops cpu_texture_ops = {allocate, give_back,   open_handle,
                                             NULL,     copy_texels, encode_tensor_map};

/* ---- The generated code's helpers ---- */

/* Faults and gives NULL unless the launch was given this handle. GEOMETRY_COUNT accepts any. */
static const texture_handle *find_handle(cpu_warp *w, u32 lane, u64 value, bool is_surface,
                                         texture_geometry geometry, const char *where)
{
    const task_outcome *launch = &block_run_of(w)->outcome;
    const texture_handle *handle = NULL;
    for (u32 i = 0; i < launch->reach.range_count && !handle; i++)
        if (value && launch->ranges[i].handle == value && launch->ranges[i].address != value)
            handle = cpu_pointer(value);
    bool is_of_kind = handle && handle->sampler.is_surface == is_surface;
    if (is_of_kind && (geometry == GEOMETRY_COUNT || geometry == handle->texture->shape.geometry))
        return handle;
    char detail[FAULT_MESSAGE_MAX];
    if (is_of_kind)
        snprintf(detail, sizeof detail, "%.300s: it is used as '%s', and its geometry is '%s'",
                 where, geometry_names[geometry], geometry_names[handle->texture->shape.geometry]);
    else
        snprintf(detail, sizeof detail, "%.300s: 0x%" PRIx64 " is no %s that this launch was given",
                 where, value, is_surface ? "Surface" : "Texture");
    block_fault(w, lane, is_surface ? "used a wrong surface" : "used a wrong texture", detail);
    return NULL;
}

u32 cpu_texture(cpu_warp *w, u32 lane, u64 value, u32 geometry, u32 sampling, const char *where)
{
    const texture_handle *handle = find_handle(w, lane, value, false, geometry, where);
    if (!handle)
        return false;
    u32 words[4];
    for (u32 i = 0; i < 4; i++)
        words[i] = w->fragments[i][lane];
    sampling_read(handle, sampling, words, words);
    for (u32 i = 0; i < 4; i++)
        w->fragments[i][lane] = words[i];
    return true;
}

u32 cpu_texture_sizes(cpu_warp *w, u32 lane, u64 value, u32 is_surface, const char *where)
{
    const texture_handle *handle = find_handle(w, lane, value, is_surface, GEOMETRY_COUNT, where);
    if (!handle)
        return false;
    const u32 *size = handle->texture->shape.size;
    /* The height and the depth, as a GPU reports them. */
    const u32 others[GEOMETRY_COUNT][2] = {[GEOMETRY_1D] = {!is_surface},
                                           [GEOMETRY_2D] = {size[1]},
                                           [GEOMETRY_3D] = {size[1], size[2]},
                                           [GEOMETRY_1D_LAYERED] = {size[2]},
                                           [GEOMETRY_2D_LAYERED] = {size[1], size[2]},
                                           [GEOMETRY_CUBEMAP] = {size[1]},
                                           [GEOMETRY_CUBEMAP_LAYERED] = {size[1], size[2] / 6}};
    w->fragments[0][lane] = size[0];
    w->fragments[1][lane] = others[handle->texture->shape.geometry][0];
    w->fragments[2][lane] = others[handle->texture->shape.geometry][1];
    return true;
}

u64 cpu_surface(cpu_warp *w, u32 lane, u64 value, u32 geometry, u32 mode, u32 bytes,
                const char *where)
{
    const texture_handle *handle = find_handle(w, lane, value, true, geometry, where);
    if (!handle)
        return SURFACE_FAULT;
    const texture_shape *shape = &handle->texture->shape;
    s64 row = (s64)texture_row_bytes(shape);
    /* x counts bytes. Only 16 bits of a layer count. */
    s64 given[3] = {(s32)w->fragments[0][lane], (s32)w->fragments[1][lane],
                    (s32)w->fragments[2][lane] + (u16)w->fragments[TEXEL_LAYER][lane]};
    s64 last[3] = {row - row % bytes - bytes, shape->size[1] - 1, shape->size[2] - 1}, at[3];
    bool is_aligned = given[0] % bytes == 0, is_inside = true;
    for (u32 axis = 0; axis < 3; axis++) {
        at[axis] = given[axis] < 0 ? 0 : given[axis] > last[axis] ? last[axis] : given[axis];
        is_inside &= given[axis] >= 0 && given[axis] <= last[axis];
    }
    if (is_aligned && (is_inside || (mode == OUTSIDE_CLAMPS && last[0] >= 0)))
        return handle->texture->memory + (u64)((at[2] * shape->size[1] + at[1]) * row + at[0]);
    if (is_aligned && mode != OUTSIDE_TRAPS)
        return SURFACE_OUTSIDE;
    char detail[FAULT_MESSAGE_MAX];
    snprintf(detail, sizeof detail,
             "%.300s: %u bytes at (%" PRId64 ", %" PRId64 ", %" PRId64 ") of a surface of (%" PRId64
             ", %u, %u), where x counts bytes",
             where, bytes, given[0], given[1], given[2], row, shape->size[1], shape->size[2]);
    block_fault(w, lane, is_aligned ? "went outside a surface" : "used a surface at a misaligned x",
                detail);
    return SURFACE_FAULT;
}
