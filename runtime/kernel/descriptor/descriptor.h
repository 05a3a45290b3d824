/* descriptor.h: what Texture, Surface and TensorMap values share, and their part in a launch. */
#ifndef KERNEL_DESCRIPTOR_DESCRIPTOR_H
#define KERNEL_DESCRIPTOR_DESCRIPTOR_H

#include "array/texture.h"
#include "kernel/indirect_argument.h"

extern const member_def descriptor_members[];
pk_status descriptor_describe(pk_object *, text *out);

#define DESCRIPTOR_CLASS(kind)                                                                     \
    {                                                                                              \
        .name = (kind), .members = descriptor_members, .describe = descriptor_describe,            \
        .is_indirect_argument = true                                                               \
    }

/* Like object_new(), for a struct that starts with an indirect_argument. It retains the array. */
void *descriptor_new(const object_class *, size_t size, array *);

/* Call for each use that has an encoder, in order. `usage` has its DESCRIPTOR_ bits. For a texture
 * or a surface, this adds a view to the request, which gets at most `most`. The caller frees those.
 */
pk_status descriptor_bind(array_launch_request *, array_use *, uint32_t usage, size_t most);

/* Call for each view, once the request has all its uses. */
pk_status descriptor_check_writer(array_launch_request *, const texture_view *);

#endif
