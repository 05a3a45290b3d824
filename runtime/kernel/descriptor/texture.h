/* texture.h: Texture and Surface values.
 *
 * Such a value is an array and some options, and owns nothing on the device. What the options leave
 * open, each launch takes from its kernel's code. */
#ifndef KERNEL_DESCRIPTOR_TEXTURE_H
#define KERNEL_DESCRIPTOR_TEXTURE_H

#include "array/texture.h"
#include "kernel/indirect_argument.h"

typedef enum { READ_ELEMENT, READ_NORMALIZED, READ_AS_KERNEL_DOES } texture_reading;

typedef struct {
    texture_sampler sampler;   /* without `scales_integers` and `border` */
    texture_geometry geometry; /* GEOMETRY_COUNT if it is left open */
    uint32_t channels;         /* 0 if it is left open */
    texture_reading reading;
    double border[4];
    uint32_t border_count; /* 1 stands for every channel */
} texture_options;

typedef struct {
    indirect_argument base;
    texture_options options;
} texture;

/* Fails if no kernel could use the array so. */
pk_status texture_new(array *, const texture_options *, pk_value *out);

/* NULL if it is of another kind. */
const texture *texture_of(const indirect_argument *);

/* `usage` has the DESCRIPTOR_ bits of what the kernel may do with it. */
pk_status texture_choose_view(const texture *, uint32_t usage, texture_view *out);

/* ---- texture_part.c ---- */

bool texture_has_channel_axis(const array *, texture_geometry);

/* Finds the one geometry, among the bits of `wanted`, in which the array is a texture. If
 * `takes_first`, there may be several. */
pk_status texture_find_part(const array *, const texture_options *, uint32_t wanted,
                            bool takes_first, texture_part *out);

#endif
