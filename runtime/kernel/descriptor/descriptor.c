/* descriptor.c: matches the textures, surfaces and tensor maps of a launch with its kernel's code.
 */
#include "kernel/descriptor/descriptor.h"

#include "array/layout.h"
#include "array/view.h"
#include "kernel/descriptor/tensor_map.h"
#include "kernel/descriptor/texture.h"

#include <stdlib.h>

/* ---- The values ---- */

void *descriptor_new(const object_class *class, size_t size, array *a)
{
    indirect_argument *self = object_new_owned(class, size, &a->base);
    if (self)
        self->array = a;
    return self;
}

static pk_status get_array(pk_object *object, pk_value *out)
{
    *out = pk_retain(value_of(PK_ARRAY, ((indirect_argument *)object)->array));
    return PK_OK;
}

const member_def descriptor_members[] = {{"array", get_array}, {NULL}};

pk_status descriptor_describe(pk_object *object, text *out)
{
    const array *a = ((indirect_argument *)object)->array;
    text_format(out, "%s of %s", object->class->name, pk_type_name(a->type));
    layout_describe_shape(a->shape, a->rank, out);
    return PK_OK;
}

/* ---- Launching ---- */

pk_status descriptor_bind(array_launch_request *request, array_use *use, uint32_t usage,
                          size_t most)
{
    const indirect_argument *given = indirect_argument_around(use->encoder);
    const texture *sampled = texture_of(given);
    bool stores = use->writes && usage & DESCRIPTOR_IS_STORED_TO;
    if (stores)
        TRY(view_check_writable(use->array));
    if (!sampled)
        return stores ? tensor_map_check_store(given) : PK_OK;
    uint32_t kinds = usage & (DESCRIPTOR_IS_TEXTURE | DESCRIPTOR_IS_SURFACE);
    if (kinds == (given->writes ? DESCRIPTOR_IS_TEXTURE : DESCRIPTOR_IS_SURFACE) &&
        !(usage & DESCRIPTOR_IS_UNKNOWN))
        return error_set(PK_ERR_TYPE, "the kernel needs a %s there, not a %s",
                         given->writes ? "Texture" : "Surface", given->base.class->name);
    use->escapes = false; /* A handle leads only to the texture's own copy. */
    if (!request->textures && !(request->textures = malloc(most * sizeof *request->textures)))
        return error_no_memory();
    texture_view *view = &request->textures[request->texture_count];
    TRY(texture_choose_view(sampled, usage, view));
    texture_view_attach(view, use);
    request->texture_count++;
    return PK_OK;
}

/* textures_check_surfaces() says why, and checks the writers that are no uses. */
pk_status descriptor_check_writer(array_launch_request *request, const texture_view *surface)
{
    if (!surface->use->writes)
        return PK_OK;
    texture_view *view = request->textures, *end = view + request->texture_count;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        texture_view *other = view < end && view->use == use ? view++ : NULL;
        if (!view_may_overlap(use->array, surface->use->array))
            continue;
        if (other && !other->sampler.is_surface)
            other->is_snapshot = true;
        bool is_same = other && use->array->buffer == surface->use->array->buffer &&
                       memcmp(&other->part, &surface->part, sizeof other->part) == 0;
        if (use->writes && !is_same)
            return error_set(PK_ERR_VALUE, TEXTURE_HAS_OTHER_WRITER "through another argument");
    }
    return PK_OK;
}
