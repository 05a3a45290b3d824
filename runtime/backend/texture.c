/* texture.c: makes and frees what both back ends keep of a texture. */
#include "backend/backend.h"

#include "core/error.h"

#include <stdlib.h>

pk_status texture_create(backend *device, const texture_shape *shape, backend_texture **out)
{
    backend_texture *texture = calloc(1, sizeof *texture);
    if (!texture)
        return error_no_memory();
    texture->shape = *shape;
    pk_status status = device->ops->textures->alloc(device, texture);
    if (status == PK_OK)
        *out = texture;
    else
        free(texture);
    return status;
}

void texture_close_handles(backend *device, texture_handle *handles)
{
    for (texture_handle *h; (h = handles);) {
        handles = h->next;
        if (device->ops->textures->close)
            device->ops->textures->close(device, h);
        free(h);
    }
}

void texture_destroy(backend *device, backend_texture *texture)
{
    texture_close_handles(device, texture->handles);
    device->ops->textures->free(device, texture);
    free(texture);
}
