/* descriptors.h: decodes the instructions that use a *descriptor*: the handle of a texture or of a
 * surface, or a tensor map. */
#ifndef PTX_DESCRIPTORS_H
#define PTX_DESCRIPTORS_H

#include "ptx/opcode.h"

struct ir_value;

/* How an instruction addresses texels. A GPU gives zeros for a texture of another geometry. */
typedef enum {
    GEOMETRY_1D,
    GEOMETRY_2D,
    GEOMETRY_3D,
    GEOMETRY_FETCH, /* tex1Dfetch */
    GEOMETRY_1D_LAYERED,
    GEOMETRY_2D_LAYERED,
    GEOMETRY_CUBEMAP,
    GEOMETRY_CUBEMAP_LAYERED,
    GEOMETRY_COUNT
} texture_geometry;

/* "2d", "fetch", "cubemap_layered" and so on, and then NULL. */
extern const char *const geometry_names[];

/* Of a tex, tld4, suld or sust. GEOMETRY_COUNT if it is none of these geometries. */
texture_geometry descriptor_geometry(const opcode *);

enum { EVERY_GEOMETRY = (1 << GEOMETRY_COUNT) - 1 };

/* How a kernel uses a descriptor. These lie above the ACCESS_ bits of access.h. */
enum {
    DESCRIPTOR_IS_TEXTURE = 1 << 8,
    DESCRIPTOR_IS_SURFACE = 1 << 9,
    DESCRIPTOR_GIVES_FLOATS = 1 << 10,
    DESCRIPTOR_GIVES_INTEGERS = 1 << 11,
    DESCRIPTOR_IS_STORED_TO = 1 << 12, /* this is seen, whereas ACCESS_WRITES may be assumed */
    DESCRIPTOR_IS_UNKNOWN = 1 << 13,   /* code that cannot be analysed may get it */
    DESCRIPTOR_GIVES_Y = 1 << 14,      /* the code is seen to use a texel's second channel */
    DESCRIPTOR_GIVES_Z_OR_W = 1 << 15,
    DESCRIPTOR_IS_BYPASSED = 1 << 16, /* the kernel also writes at an address of unknown origin */
    DESCRIPTOR_GEOMETRY_SHIFT = 20    /* from here on, there is a bit for each geometry */
};

/* Those bits, for one instruction; 0 if it uses no descriptor. */
uint32_t descriptor_usage(const opcode *);

/* The bits for using this value, if it is a result of `tex`; else 0. */
uint32_t descriptor_channel_usage(const struct ir_value *);

static inline uint32_t descriptor_geometries(uint32_t usage)
{
    return usage >> DESCRIPTOR_GEOMETRY_SHIFT & EVERY_GEOMETRY;
}

#endif
