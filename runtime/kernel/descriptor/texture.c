/* texture.c: Texture and Surface values, and the view that each launch takes of one. */
#include "kernel/descriptor/texture.h"

#include "core/element.h"
#include "kernel/descriptor/descriptor.h"

#include <math.h>

/* A surface has no fetch, and reads a cubemap as layers. */
enum {
    PLAIN_GEOMETRIES = 1 << GEOMETRY_1D | 1 << GEOMETRY_2D | 1 << GEOMETRY_3D | 1 << GEOMETRY_FETCH,
    SURFACE_GEOMETRIES = (1 << GEOMETRY_CUBEMAP) - 1 - (1 << GEOMETRY_FETCH)
};

static const object_class texture_class = DESCRIPTOR_CLASS("Texture"),
                          surface_class = DESCRIPTOR_CLASS("Surface");

const texture *texture_of(const indirect_argument *given)
{
    const object_class *class = given->base.class;
    return class == &texture_class || class == &surface_class ? (const texture *)given : NULL;
}

/* ---- Reading ---- */

static bool can_scale(pk_type type)
{
    return element_is_integer(type) && pk_type_size(type) <= sizeof(uint16_t);
}

static bool gives_floats(pk_type type)
{
    pk_type real = element_real_type(type);
    return real == PK_TYPE_FLOAT16 || real == PK_TYPE_FLOAT32;
}

static pk_status check_reading(pk_type type, const texture_options *asked)
{
    if (asked->reading == READ_NORMALIZED && !can_scale(type))
        return error_set(PK_ERR_TYPE, "read='normalized' needs integers of 8 or 16 bits, not %s",
                         pk_type_name(type));
    if (asked->sampler.is_linear && !gives_floats(type) &&
        (!can_scale(type) || asked->reading == READ_ELEMENT))
        return error_set(PK_ERR_TYPE,
                         "filter='linear' needs float32, float16, or integers of 8 or 16 bits that "
                         "are read as normalized floats; this array has %s",
                         pk_type_name(type));
    return PK_OK;
}

/* A GPU converts nothing else, so any other mismatch would give the kernel meaningless bits. */
static pk_status choose_scaling(const texture *self, uint32_t usage, bool *scales)
{
    pk_type type = self->base.array->type;
    uint32_t wanted = usage & (DESCRIPTOR_GIVES_FLOATS | DESCRIPTOR_GIVES_INTEGERS);
    bool is_open = self->options.reading == READ_AS_KERNEL_DOES;
    bool is_linear = self->options.sampler.is_linear;
    bool is_unclear = wanted ? wanted & (wanted - 1) : usage & DESCRIPTOR_IS_UNKNOWN;
    if (is_open && can_scale(type) && !is_linear && is_unclear)
        return error_set(PK_ERR_VALUE,
                         "the kernel's code does not show whether it reads this %s as integers or "
                         "as floats, so pass read='element' or read='normalized'",
                         pk_type_name(type));
    *scales = self->options.reading == READ_NORMALIZED ||
              (is_open && can_scale(type) && (is_linear || wanted == DESCRIPTOR_GIVES_FLOATS));
    bool has_floats = *scales || gives_floats(type);
    if (wanted != (has_floats ? DESCRIPTOR_GIVES_INTEGERS : DESCRIPTOR_GIVES_FLOATS) ||
        self->options.reading == READ_ELEMENT)
        return PK_OK;
    if (has_floats)
        return error_set(PK_ERR_TYPE,
                         "the kernel reads integers, and this texture of %s gives floats",
                         pk_type_name(type));
    return error_set(PK_ERR_TYPE,
                     "the kernel reads floats, which a texture of %s cannot give: convert the "
                     "array to float32",
                     pk_type_name(type));
}

/* The colour is rounded to a texel here, so that every device sees the same one. */
static pk_status store_border(const texture *self, texture_view *view)
{
    const texture_options *asked = &self->options;
    pk_type type = element_real_type(self->base.array->type);
    size_t size = pk_type_size(type), count = texture_texel_bytes(&view->part.shape) / size;
    if (asked->border_count > 1 && asked->border_count != count)
        return error_set(PK_ERR_VALUE, "the border has %u channels, and a texel has %zu",
                         asked->border_count, count);
    for (size_t i = 0; i < count && asked->border_count; i++) {
        double value = asked->border[asked->border_count > 1 ? i : 0];
        if (view->sampler.scales_integers) {
            double least = element_is_signed_integer(type) ? -1 : 0;
            if (!(value >= least && value <= 1))
                return error_set(PK_ERR_VALUE,
                                 "the border is %g, and normalized %s runs from %g to 1", value,
                                 pk_type_name(type), least);
            value = rint(value * (double)element_types[type].max);
        }
        pk_status status = element_store(type, pk_float(value), view->sampler.border + i * size);
        if (status != PK_OK)
            return error_prefix(status, "the border: ");
    }
    return PK_OK;
}

/* ---- Views ---- */

static uint32_t possible_geometries(const texture_options *asked)
{
    uint32_t all = asked->sampler.is_surface ? SURFACE_GEOMETRIES : EVERY_GEOMETRY;
    return asked->geometry == GEOMETRY_COUNT ? all : all & 1U << asked->geometry;
}

static pk_status choose_part(const texture *self, uint32_t usage, texture_part *out)
{
    const texture_options *asked = &self->options;
    uint32_t possible = possible_geometries(asked), wanted = descriptor_geometries(usage);
    if (wanted && !(wanted & possible))
        return error_set(PK_ERR_VALUE, "the kernel uses it as '%s', which is not its geometry",
                         geometry_names[__builtin_ctz(wanted)]);
    /* Any geometry will do for a kernel that is known to read no texel. */
    bool takes_first = !wanted && !(usage & DESCRIPTOR_IS_UNKNOWN);
    if (!wanted)
        wanted = asked->geometry == GEOMETRY_COUNT && !takes_first ? PLAIN_GEOMETRIES : possible;
    return texture_find_part(self->base.array, asked, wanted & possible, takes_first, out);
}

/* A pointer to float4 takes a flat array of floats, so people try that here too. A GPU would give
 * zeros for the missing channels. */
static pk_status check_channels(const texture *self, uint32_t usage, const texture_shape *shape)
{
    uint32_t used = usage & DESCRIPTOR_GIVES_Z_OR_W ? 4 : usage & DESCRIPTOR_GIVES_Y ? 2 : 1;
    if (used <= shape->channels || self->options.channels ||
        texture_has_channel_axis(self->base.array, shape->geometry))
        return PK_OK;
    return error_set(PK_ERR_VALUE,
                     "the kernel reads %u channels, and a texel of this array has %u: give it an "
                     "axis for the channels, or pass channels=",
                     used, shape->channels);
}

pk_status texture_choose_view(const texture *self, uint32_t usage, texture_view *out)
{
    *out = (texture_view){.sampler = self->options.sampler,
                          .is_bypassed = usage & DESCRIPTOR_IS_BYPASSED};
    TRY(choose_part(self, usage, &out->part));
    texture_sampler *sampler = &out->sampler;
    texture_geometry geometry = out->part.shape.geometry;
    if (sampler->is_surface)
        return PK_OK;
    if (geometry == GEOMETRY_FETCH) /* It neither filters nor has a border. */
        *sampler = (texture_sampler){.address = {TEXELS_CLAMP, TEXELS_CLAMP, TEXELS_CLAMP}};
    /* A GPU reads one dimension at y = 0, where a linear filter would blend in the border. */
    if (geometry == GEOMETRY_1D || geometry == GEOMETRY_1D_LAYERED)
        sampler->address[1] = TEXELS_CLAMP;
    sampler->scales_coordinates |= geometry >= GEOMETRY_CUBEMAP;
    TRY(choose_scaling(self, usage, &sampler->scales_integers));
    TRY(check_channels(self, usage, &out->part.shape));
    return store_border(self, out);
}

/* ---- Making one ---- */

static pk_status check_options(const array *a, const texture_options *asked)
{
    const texture_sampler *sampler = &asked->sampler;
    bool has_border = false;
    for (size_t axis = 0; axis < 3 && !sampler->is_surface; axis++) {
        texture_address_mode mode = sampler->address[axis];
        if ((mode == TEXELS_WRAP || mode == TEXELS_MIRROR) && !sampler->scales_coordinates)
            return error_set(PK_ERR_VALUE, "a GPU wraps and mirrors only normalized coordinates: "
                                           "pass normalized=true, or address='clamp'");
        has_border |= mode == TEXELS_BORDER;
    }
    if (asked->border_count && !has_border)
        return error_set(PK_ERR_VALUE, "a border needs address='border'");
    if (!possible_geometries(asked))
        return error_set(PK_ERR_VALUE, "a surface cannot have the geometry '%s'",
                         geometry_names[asked->geometry]);
    if (!a->element_count)
        return error_set(PK_ERR_VALUE, "the array is empty");
    texture_part unused;
    TRY(texture_find_part(a, asked, possible_geometries(asked), true, &unused));
    return check_reading(a->type, asked);
}

pk_status texture_new(array *a, const texture_options *asked, pk_value *out)
{
    TRY(check_options(a, asked));
    bool is_surface = asked->sampler.is_surface;
    texture *self = descriptor_new(is_surface ? &surface_class : &texture_class, sizeof *self, a);
    if (!self)
        return PK_ERR_MEMORY;
    self->base.writes = is_surface;
    self->base.size = sizeof(uint64_t);
    self->options = *asked;
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}
