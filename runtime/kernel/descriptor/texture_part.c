/* texture_part.c: reads an array's axes as channels, x, y and z.
 *
 * They are taken in the order of memory, fastest first: from the last in C order, and from the
 * first in F order. If there is one more than the geometry has, the fastest holds the channels. */
#include "kernel/descriptor/texture.h"

#include "array/layout.h"
#include "core/element_type.h"

enum { FACES = 6, MAX_AXES = 5 };

/* The limits are those of every GPU from sm_80 on. */
static const struct {
    size_t rank;
    int64_t limits[3];
} geometries[GEOMETRY_COUNT] = {
    [GEOMETRY_1D] = {1, {1 << 17, 1, 1}},
    [GEOMETRY_2D] = {2, {1 << 17, 1 << 16, 1}},
    [GEOMETRY_3D] = {3, {1 << 14, 1 << 14, 1 << 14}},
    [GEOMETRY_FETCH] = {1, {1 << 28, 1, 1}},
    [GEOMETRY_1D_LAYERED] = {2, {1 << 15, 1, 2048}},
    [GEOMETRY_2D_LAYERED] = {3, {1 << 15, 1 << 15, 2048}},
    [GEOMETRY_CUBEMAP] = {3, {1 << 15, 1 << 15, FACES}},
    [GEOMETRY_CUBEMAP_LAYERED] = {4, {1 << 15, 1 << 15, 2046}},
};

typedef struct {
    int64_t size, stride;
} axis;

/* Any type that a GPU cannot convert is read as its bits. */
static void find_channel_type(pk_type element, texture_shape *out)
{
    size_t bytes = pk_type_size(element);
    pk_type real = element_real_type(element);
    out->type = real;
    if (real != PK_TYPE_FLOAT16 && real != PK_TYPE_FLOAT32 &&
        !(element_is_integer(real) && bytes <= sizeof(uint32_t)))
        element_integer_type(bytes < sizeof(uint32_t) ? bytes : sizeof(uint32_t), false,
                             &out->type);
    out->channels = (uint32_t)(bytes / pk_type_size(out->type));
}

/* Joins the next axis to this one. */
static bool join(axis *inner, axis outer)
{
    bool are_even =
        inner->size == 1 || outer.size == 1 || outer.stride == inner->size * inner->stride;
    *inner = (axis){inner->size * outer.size, inner->size == 1 ? outer.stride : inner->stride};
    return are_even;
}

static const char *const unevenly_spaced =
    "the elements of a row must be adjacent, and rows evenly spaced: pass a copy of this view";

/* Returns why the array is no texture of this geometry, or NULL. */
static const char *find_spacing(axis row, axis rows, axis slices, texture_part *out)
{
    int64_t bytes = (int64_t)texture_row_bytes(&out->shape);
    int64_t pitch = rows.size > 1 ? rows.stride : slices.size > 1 ? slices.stride : bytes;
    pitch = rows.size == 1 && pitch > bytes && pitch % bytes == 0 ? bytes : pitch;
    if (row.size * row.stride != bytes || pitch < bytes || pitch > INT32_MAX ||
        (slices.size > 1 && (slices.stride % pitch || slices.stride / pitch < rows.size)))
        return unevenly_spaced;
    out->row_pitch = (size_t)pitch;
    out->rows_in_slice = (size_t)(slices.size > 1 ? slices.stride / pitch : rows.size);
    return NULL;
}

static const char *fit(const array *a, const texture_options *asked, texture_geometry geometry,
                       texture_part *out)
{
    size_t rank = geometries[geometry].rank;
    if (a->rank != rank && a->rank != rank + 1)
        return "it needs an axis for each dimension, and at most one more for channels";
    axis all[MAX_AXES + 1], *axes = all + (a->rank - rank);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        size_t from = a->order == PK_ORDER_F ? i : a->rank - 1 - i;
        all[i] = i < a->rank ? (axis){a->shape[from], a->strides[from]} : (axis){1, 0};
    }
    int64_t channels = axes > all ? all[0].size : asked->channels ? asked->channels : 1;
    axis row = {1, (int64_t)a->element_size};
    bool is_even = true;
    for (const axis *part = all; part <= axes; part++)
        is_even &= part->size == 1 || (join(&row, *part) && row.stride == (int64_t)a->element_size);
    *out = (texture_part){.shape.geometry = geometry, .offset = a->offset};
    find_channel_type(a->type, &out->shape);
    int64_t words = channels * out->shape.channels;
    if ((asked->channels && channels != asked->channels) || row.size % channels)
        return "its fastest axis does not match `channels`";
    if (words > 4 || words == 3)
        return channels == 3 ? "a texel has 1, 2 or 4 channels, so pad the 3 to 4"
                             : "the extra axis would hold channels, and a texel has 1, 2 or 4 of "
                               "at most 32 bits";
    axis rows = axes[1], slices = axes[2];
    if (geometry == GEOMETRY_1D_LAYERED)
        rows = axes[2], slices = axes[1];
    if (geometry >= GEOMETRY_CUBEMAP && (slices.size != FACES || row.size / channels != rows.size))
        return "a cubemap has 6 square faces";
    is_even &= join(&slices, axes[3]);
    const int64_t sizes[3] = {row.size / channels, rows.size, slices.size};
    for (size_t i = 0; i < 3; i++) {
        if (sizes[i] > geometries[geometry].limits[i] ||
            (geometry == GEOMETRY_1D && asked->sampler.is_surface &&
             sizes[i] > TEXTURE_MAX_SURFACE_WIDTH))
            return "it is larger than a GPU allows";
        out->shape.size[i] = (uint32_t)sizes[i];
    }
    out->shape.channels = (uint32_t)words;
    return is_even ? find_spacing(row, rows, slices, out) : unevenly_spaced;
}

static bool has_rank_for(const array *a, texture_geometry geometry)
{
    return a->rank == geometries[geometry].rank;
}

bool texture_has_channel_axis(const array *a, texture_geometry geometry)
{
    return a->rank == geometries[geometry].rank + 1;
}

/* Gives the reason for the geometry that comes closest. */
static pk_status refuse(const array *a, const texture_options *asked, uint32_t wanted)
{
    texture_geometry closest = (texture_geometry)__builtin_ctz(wanted);
    for (texture_geometry g = GEOMETRY_COUNT; g-- > 0;)
        if (wanted >> g & 1 &&
            (has_rank_for(a, g) || (texture_has_channel_axis(a, g) && !has_rank_for(a, closest))))
            closest = g;
    texture_part unused;
    text shape = {0};
    layout_describe_shape(a->shape, a->rank, &shape);
    error_format("%s%s cannot be a '%s' %s: %s", pk_type_name(a->type), text_string(&shape),
                 geometry_names[closest], asked->sampler.is_surface ? "surface" : "texture",
                 fit(a, asked, closest, &unused));
    text_free(&shape);
    return PK_ERR_VALUE;
}

pk_status texture_find_part(const array *a, const texture_options *asked, uint32_t wanted,
                            bool takes_first, texture_part *out)
{
    bool is_found = false;
    for (texture_geometry g = 0; g < GEOMETRY_COUNT; g++) {
        texture_part part;
        if (!(wanted >> g & 1) || fit(a, asked, g, &part))
            continue;
        if (is_found && !takes_first)
            return error_set(PK_ERR_VALUE,
                             "the kernel's code does not show whether this is read as '%s' or as "
                             "'%s', so pass geometry=",
                             geometry_names[out->shape.geometry], geometry_names[g]);
        if (!is_found || (has_rank_for(a, g) && !has_rank_for(a, out->shape.geometry)))
            *out = part;
        is_found = true;
    }
    return is_found ? PK_OK : refuse(a, asked, wanted);
}
