/* sampling.c: reads a texture as NVIDIA's texture units do.
 *
 * They work in fixed point. A position has 8 bits of fraction, and the weights of the texels around
 * it are whole numbers that add up to 256. Every rounding here was fitted to the answers of an
 * H100 and an H200, some of which the tests keep. */
#include "backend/cpu/device/texture.h"

#include "core/element_type.h"
#include "core/half.h"

#include <float.h>

enum { ONE = 256, FACES = 6 };
enum { DEEP = 2176 }; /* The GPU's own limit is known only to lie between 2100 and 2302. */

typedef struct {
    const texture_shape *shape;
    const texture_sampler *sampler;
    const u8 *texels; /* of the layer or the face */
    size_t texel_bytes;
    u32 rank;
} lookup;

static f32 float_of(u32 bits)
{
    f32 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static u32 bits_of(f32 value)
{
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* ---- Texels ---- */

/* The index that stands for `i`, or -1 for the border. */
static s64 resolve(s64 i, s64 size, texture_address_mode mode)
{
    if (i >= 0 && i < size)
        return i;
    if (mode == TEXELS_BORDER)
        return -1;
    if (mode == TEXELS_CLAMP)
        return i < 0 ? 0 : size - 1;
    s64 period = mode == TEXELS_MIRROR ? 2 * size : size, wrapped = (i % period + period) % period;
    return wrapped < size ? wrapped : period - 1 - wrapped;
}

static const u8 *texel_at(const lookup *l, const s64 at[3])
{
    s64 index = 0;
    for (u32 axis = l->rank; axis--;) {
        s64 size = l->shape->size[axis], i = resolve(at[axis], size, l->sampler->address[axis]);
        if (i < 0)
            return l->sampler->border;
        index = index * size + i;
    }
    return l->texels + (size_t)index * l->texel_bytes;
}

/* An integer, or the bits of a float32. A channel that the texture lacks is 0. */
static u32 load_channel(const lookup *l, const u8 *texel, u32 channel)
{
    pk_type type = l->shape->type;
    u32 size = element_types[type].size, bits = 0, unused = 32 - 8 * size;
    if (channel < l->shape->channels)
        memcpy(&bits, texel + (size_t)channel * size, size);
    if (type == PK_TYPE_FLOAT16)
        return bits_of((f32)half_to_double(bits, FLOAT16_FRACTION_BITS));
    return element_is_signed_integer(type) ? (u32)((s32)(bits << unused) >> unused) : bits;
}

static u32 read_channel(const lookup *l, const u8 *texel, u32 channel)
{
    u32 bits = load_channel(l, texel, channel);
    if (!l->sampler->scales_integers)
        return bits;
    return bits_of((f32)fmax((s32)bits / (f64)element_types[l->shape->type].max, -1));
}

/* ---- Positions ---- */

static f64 flushed(f32 value)
{
    return fabsf(value) < FLT_MIN ? copysign(0, value) : value;
}

/* How many bits a normalized coordinate keeps. That depends on which of its layouts a GPU uses, and
 * so on the sizes in an irregular way. */
static u32 fraction_bits(const texture_shape *shape, u32 axis)
{
    u32 longest = shape->size[0] > shape->size[1] ? shape->size[0] : shape->size[1];
    bool is_deep = shape->geometry == GEOMETRY_3D && shape->size[2] > DEEP;
    if (axis == 2 || longest <= 1 << 13)
        return 21 + is_deep;
    bool has_long_layout = shape->geometry == GEOMETRY_1D || longest > 1 << 15;
    return 22 + (longest > 1U << (has_long_layout ? 16 : 14));
}

/* In texels. */
static f64 position(const lookup *l, u32 axis, f32 coordinate)
{
    f64 x = isnan(coordinate) ? 0 : fmin(fmax(flushed(coordinate), -0x1p24), 0x1p24);
    if (!l->sampler->scales_coordinates)
        return x;
    f64 steps = (f64)(1 << fraction_bits(l->shape, axis));
    return floor(x * steps) / steps * l->shape->size[axis];
}

/* Replaces a direction with a place on the face that it points to, and returns that face. */
static u32 project(f32 v[3])
{
    f32 x = v[0], y = v[1], z = v[2];
    u32 axis = fabsf(z) >= fabsf(x) && fabsf(z) >= fabsf(y) ? 2 : fabsf(y) >= fabsf(x);
    u32 face = 2 * axis + (signbit(v[axis]) != 0);
    const f32 across[FACES] = {-z, z, x, x, x, -x}, down[FACES] = {-y, -y, z, -z, -y, -y};
    f32 major = fabsf(v[axis]);
    v[0] = across[face] / major / 2 + 0.5F;
    v[1] = down[face] / major / 2 + 0.5F;
    return face;
}

/* ---- Filtering. Bit 0 of a corner's number is its step in x, bit 1 in y, and bit 2 in z. ---- */

static void find_corners(const lookup *l, const f32 v[3], const u8 *corners[8], u32 fractions[3])
{
    s64 first[3] = {0};
    for (u32 axis = 0; axis < l->rank; axis++) {
        s64 fixed = (s64)floor(position(l, axis, v[axis]) * ONE + 0.5) - ONE / 2;
        fractions[axis] = (u32)(fixed & (ONE - 1));
        first[axis] = (fixed - fractions[axis]) / ONE;
        if (l->sampler->address[axis] == TEXELS_CLAMP &&
            (first[axis] < 0 || first[axis] >= l->shape->size[axis] - 1))
            fractions[axis] = 0;
    }
    for (u32 i = 0; i < 1U << l->rank; i++)
        corners[i] =
            texel_at(l, (s64[]){first[0] + (i & 1), first[1] + (i >> 1 & 1), first[2] + (i >> 2)});
}

static u32 share(u32 weight, u32 fraction)
{
    return (weight * fraction + ONE / 2) / ONE;
}

static void find_weights(const u32 fractions[3], u32 weights[8])
{
    for (u32 z = 0; z < 2; z++, weights += 4) {
        u32 slice = z ? fractions[2] : ONE - fractions[2];
        u32 right = share(slice, fractions[0]), left = slice - right;
        weights[0] = share(left, ONE - fractions[1]);
        weights[2] = left - weights[0];
        weights[3] = share(right, fractions[1]);
        weights[1] = right - weights[3];
    }
}

/* A texel of no weight is left out, even if it is a NaN. Scaled integers keep 16 bits. */
static f32 blend(const lookup *l, const u8 *const corners[8], const u32 weights[8], u32 channel)
{
    pk_type type = l->shape->type;
    f64 sum = -0.0;
    for (u32 i = 0; i < 1U << l->rank; i++) {
        u32 bits = load_channel(l, corners[i], channel);
        if (weights[i])
            sum += weights[i] * (element_is_float(type) ? flushed(float_of(bits)) : (s32)bits);
    }
    sum /= ONE;
    if (type == PK_TYPE_FLOAT32)
        return (f32)flushed((f32)sum);
    if (type == PK_TYPE_FLOAT16)
        return (f32)half_to_double(
            half_from_double(sum, FLOAT16_FRACTION_BITS, HALF_TO_NEAREST_EVEN),
            FLOAT16_FRACTION_BITS);
    f64 steps = element_is_signed_integer(type) ? INT16_MAX : UINT16_MAX;
    return (f32)fmax(floor(sum * steps / (f64)element_types[type].max + 0.5) / steps, -1);
}

static void sample(const lookup *l, cpu_sampling sampling, const f32 v[3], u32 out[4])
{
    if (sampling == SAMPLE_AT_FLOATS && !l->sampler->is_linear) {
        s64 at[3] = {0};
        for (u32 axis = 0; axis < l->rank; axis++)
            at[axis] = (s64)floor(position(l, axis, v[axis]));
        const u8 *texel = texel_at(l, at);
        for (u32 i = 0; i < l->shape->channels; i++)
            out[i] = read_channel(l, texel, i);
        return;
    }
    const u8 *corners[8] = {0};
    u32 fractions[3] = {0}, weights[8];
    find_corners(l, v, corners, fractions);
    if (sampling >= SAMPLE_GATHER && l->rank == 2) {
        static const u8 order[] = {2, 3, 1, 0};
        for (u32 i = 0; i < 4; i++)
            out[i] = read_channel(l, corners[order[i]], sampling - SAMPLE_GATHER);
        return;
    }
    find_weights(fractions, weights);
    for (u32 i = 0; i < l->shape->channels; i++)
        out[i] = bits_of(blend(l, corners, weights, i));
}

/* No address mode applies. */
static void fetch(const lookup *l, const s64 at[3], u32 out[4])
{
    for (u32 axis = 0; axis < l->rank; axis++)
        if (at[axis] >= l->shape->size[axis])
            return;
    const u8 *texel = texel_at(l, at);
    for (u32 i = 0; i < l->shape->channels; i++)
        out[i] = read_channel(l, texel, i);
}

/* Layers and faces do not count. */
static u32 rank_of(texture_geometry geometry)
{
    if (geometry == GEOMETRY_1D || geometry == GEOMETRY_FETCH || geometry == GEOMETRY_1D_LAYERED)
        return 1;
    return geometry == GEOMETRY_3D ? 3 : 2;
}

void sampling_read(const texture_handle *handle, cpu_sampling sampling, const u32 in[4], u32 out[4])
{
    const texture_shape *shape = &handle->texture->shape;
    lookup l = {shape, &handle->sampler, cpu_pointer(handle->texture->memory),
                (size_t)element_types[shape->type].size * shape->channels,
                rank_of(shape->geometry)};
    f32 v[3] = {float_of(in[0]), float_of(in[1]), float_of(in[2])};
    s64 at[3] = {in[0], in[1], in[2]};
    bool is_cube = shape->geometry >= GEOMETRY_CUBEMAP;
    u32 layers = is_cube ? shape->size[2] / FACES : shape->size[2];
    size_t slice = in[TEXEL_LAYER] < layers ? in[TEXEL_LAYER] : layers - 1;
    if (is_cube)
        slice = slice * FACES + project(v);
    l.texels += slice * shape->size[1] * shape->size[0] * l.texel_bytes;
    memset(out, 0, 4 * sizeof *out);
    if (sampling == SAMPLE_AT_INTEGERS)
        fetch(&l, at, out);
    else
        sample(&l, sampling, v, out);
}
