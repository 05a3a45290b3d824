/* texture.h: the textures and surfaces of a launch.
 *
 * A GPU samples only memory of a layout of its own. So a replica keeps a *texture copy* of each
 * part that kernels use in that way. The array always has the true contents: a stale copy is filled
 * before the launch, and a copy that the launch writes is stored right behind it. */
#ifndef ARRAY_TEXTURE_H
#define ARRAY_TEXTURE_H

#include "array/launch.h"

/* The part of an array that a texture copy holds. It has no padding. */
typedef struct {
    texture_shape shape;
    size_t offset;                   /* in the buffer */
    size_t row_pitch, rows_in_slice; /* see texture_copy */
} texture_part;

/* How one launch sees one array. Call texture_view_attach() once it is filled in. */
typedef struct texture_view {
    array_encoder encoder;
    const array_use *use;
    texture_part part;
    texture_sampler sampler;
    bool is_snapshot; /* it shares its copy with no surface */
    bool is_bypassed; /* the kernel may write at an address of unknown origin */
    /* These hold from textures_prepare() on, until the lock is released. */
    struct cached_texture *cached;
    uint64_t handle;
} texture_view;

#define TEXTURE_HAS_OTHER_WRITER "the kernel writes this surface, and may write the same elements "

/* Makes the use write the view's handle among the arguments. */
void texture_view_attach(texture_view *, array_use *);

/* ---- For launch.c. These need the lock. ---- */

/* A surface is stored after the launch, over whatever else the launch wrote to those elements. So
 * this fails if a tensor or an escaped address may lead to them, and sets *culprit to that use. */
pk_status textures_check_surfaces(const array_launch_request *, unsigned device, size_t *culprit);

/* Gives each view a copy that is up to date, and a handle. The arrays are valid on the device.
 * *has_started_over starts false, and lasts for the whole launch. */
step_status textures_prepare(array_context *, const array_launch_request *, unsigned device,
                             bool *has_started_over);

sched_access texture_view_access(const texture_view *);

/* Call the first when the launch has been submitted, and the second when its writes are noted. */
pk_status textures_store(array_context *, const array_launch_request *, unsigned device);
void textures_note_stored(const array_launch_request *);

/* Gives a replica's texture copies back to the pool. */
void textures_drop(buffer *, unsigned device);

#endif
