/* texture.c: keeps the texture copies of replicas, and queues the tasks that fill and store them.
 *
 * A copy's memory is a block of the device's pool. So it counts toward the memory limit, keeps its
 * access history, and goes back to the pool when its replica does. */
#include "array/texture.h"

#include "array/escape.h"
#include "array/memory/evict.h"

#include <stdlib.h>
#include <string.h>

/* A replica keeps this many copies, and no more bytes than this many times its buffer's. */
enum { MAX_COPIES = 64, MAX_MULTIPLE = 2 };
enum { MAX_HANDLES = 256 }; /* of one copy */

typedef struct cached_texture {
    struct cached_texture *next; /* the most recently used comes first */
    pool_block *block;
    texture_part part;
    bool is_snapshot;
    uint64_t stamp;    /* of the contents that it has; 0 if they are unknown */
    uint64_t last_use; /* on the clock of `use_count` */
} cached_texture;

static buffer *buffer_of(const texture_view *view)
{
    return view->use->array->buffer;
}

static step_status write_handle(array_encoder *encoder, unsigned device, uint64_t address, void *to)
{
    (void)device, (void)address;
    memcpy(to, &((texture_view *)encoder)->handle, sizeof(uint64_t));
    return PK_OK;
}

void texture_view_attach(texture_view *view, array_use *use)
{
    view->encoder.encode = write_handle;
    view->use = use;
    use->encoder = &view->encoder;
}

sched_access texture_view_access(const texture_view *view)
{
    return (sched_access){&view->cached->block->resource, {0, 1}, view->use->writes};
}

/* ---- Memory ---- */

static void drop_first(buffer *b, unsigned device, cached_texture **link)
{
    cached_texture *dropped = *link;
    *link = dropped->next;
    pool_release(&b->arrays->devices[device].pool, dropped->block);
    free(dropped);
}

void textures_drop(buffer *b, unsigned device)
{
    while (b->replicas[device].textures)
        drop_first(b, device, &b->replicas[device].textures);
}

static cached_texture *find_copy(const texture_view *view, unsigned device)
{
    buffer *b = buffer_of(view);
    cached_texture **first = &b->replicas[device].textures, **link = first, *found;
    while ((found = *link) && (found->is_snapshot != view->is_snapshot ||
                               memcmp(&found->part, &view->part, sizeof view->part) != 0))
        link = &found->next;
    if (!found)
        return NULL;
    *link = found->next;
    found->next = *first;
    found->last_use = b->arrays->use_count;
    return *first = found;
}

/* Drops the oldest copies, but none of this launch's, to leave room for `bytes` more. */
static void drop_old_copies(buffer *b, unsigned device, size_t bytes)
{
    size_t count = 1;
    for (cached_texture **link = &b->replicas[device].textures; *link;) {
        bytes += texture_bytes(&(*link)->part.shape);
        bool fits = ++count <= MAX_COPIES && bytes <= MAX_MULTIPLE * b->size;
        if (fits || (*link)->last_use == b->arrays->use_count)
            link = &(*link)->next;
        else
            drop_first(b, device, link);
    }
}

static step_status add_copy(const array_launch_request *request, texture_view *view,
                            unsigned device, bool *has_started_over)
{
    buffer *b = buffer_of(view);
    replica *r = &b->replicas[device];
    drop_old_copies(b, device, texture_bytes(&view->part.shape));
    pool_block *block = NULL;
    step_status status =
        evict_for_texture(b->arrays, device, request, &view->part.shape, has_started_over, &block);
    if (!block)
        return status;
    /* If the lock was free, the replica may be gone, or another thread may have added the copy. */
    bool is_wanted = r->block && !find_copy(view, device);
    cached_texture *added = is_wanted ? malloc(sizeof *added) : NULL;
    if (!added) {
        pool_release(&b->arrays->devices[device].pool, block);
        return is_wanted ? error_no_memory() : status;
    }
    *added = (cached_texture){r->textures, block, view->part, view->is_snapshot,
                              .last_use = b->arrays->use_count};
    view->cached = r->textures = added;
    return status;
}

/* ---- Handles ---- */

static step_status open_handle(pool *p, pool_block *block, const texture_sampler *sampler)
{
    texture_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return error_no_memory();
    *handle = (texture_handle){.texture = block->texture, .sampler = *sampler};
    block->users++; /* Its array may be freed meanwhile. */
    void *token = sched_begin_wait(p->sched);
    pk_status status = p->device->ops->textures->open(p->device, handle);
    sched_end_wait(p->sched, token);
    if (status == PK_OK) {
        handle->next = block->texture->handles;
        block->texture->handles = handle;
    } else {
        free(handle);
    }
    pool_release(p, block);
    return step_retry_after(sched_note_status(p->sched, status));
}

/* A device has only so many handles, and a loop may ask for a new border colour in each round. */
static step_status close_handles(pool *p, pool_block *block)
{
    block->users++;
    step_status status = sched_wait_step(p->sched, (sched_access){&block->resource, {0, 1}, true});
    if (status == PK_OK) {
        texture_handle *handles = block->texture->handles;
        block->texture->handles = NULL;
        void *token = sched_begin_wait(p->sched);
        texture_close_handles(p->device, handles);
        sched_end_wait(p->sched, token);
    }
    pool_release(p, block);
    return step_retry_after(status);
}

static step_status find_handle(pool *p, texture_view *view, size_t most)
{
    pool_block *block = view->cached->block;
    size_t count = 0;
    for (const texture_handle *h = block->texture->handles; h; h = h->next, count++) {
        if (memcmp(&h->sampler, &view->sampler, sizeof view->sampler) == 0) {
            view->handle = h->value;
            return PK_OK;
        }
    }
    return count < most ? open_handle(p, block, &view->sampler) : close_handles(p, block);
}

/* ---- Copying ---- */

typedef struct {
    backend *device;
    texture_copy copy;
} texel_job;

static pk_status run_copy(void *data, void *stream)
{
    const texel_job *job = data;
    return job->device->ops->textures->copy(job->device, stream, &job->copy);
}

/* The launch accounts for spoiled bytes, through its access to the array. */
static pk_status submit_copy(const array_launch_request *request, const texture_view *view,
                             unsigned device, bool fills)
{
    const array *a = view->use->array;
    array_context *arrays = a->buffer->arrays;
    const replica *r = &a->buffer->replicas[device];
    pool_block *block = view->cached->block;
    texel_job job = {arrays->sched->devices[device],
                     {block->texture, fills, replica_address(r, a->offset), view->part.row_pitch,
                      view->part.rows_in_slice}};
    sched_access accesses[4] = {replica_access(r, a->range, !fills),
                                {&block->resource, {0, 1}, fills}};
    size_t count = 2;
    /* Some tasks follow a launch through its stream, or through the group of escape.h, without
     * naming the array. They must follow the store too. */
    if (!fills && request->stream)
        accesses[count++] = (sched_access){request->stream, {0, 1}, true};
    if (!fills && !request->stays_in_arguments && escape_uses_group(arrays))
        accesses[count++] = (sched_access){&arrays->group, {0, 1}, true};
    return sched_submit(arrays->sched,
                        &(sched_task){.operation = TASK_CALL,
                                      .device = device,
                                      .is_urgent = true,
                                      .accesses = accesses,
                                      .access_count = count,
                                      .kernel = &arrays->texture_copies[fills],
                                      .call = &(backend_call){run_copy, &job, sizeof job}});
}

/* ---- Launching ---- */

static pk_status check_surface(const array_launch_request *request, const texture_view *view,
                               unsigned device)
{
    const array *a = view->use->array;
    if (view->is_bypassed && a->buffer->is_escaped)
        return error_set(PK_ERR_VALUE, TEXTURE_HAS_OTHER_WRITER
                         "through the array's address, which was taken or shared: use a copy");
    byte_range addresses = range_at(replica_address(&a->buffer->replicas[device], a->range.begin),
                                    range_size(a->range));
    for (size_t i = 0; i < request->tensor_count; i++)
        if (request->tensors[i].writes && range_overlaps(request->tensors[i].addresses, addresses))
            return error_set(PK_ERR_VALUE, TEXTURE_HAS_OTHER_WRITER "through another argument");
    return PK_OK;
}

pk_status textures_check_surfaces(const array_launch_request *request, unsigned device,
                                  size_t *culprit)
{
    for (size_t i = 0; i < request->texture_count; i++) {
        const texture_view *view = &request->textures[i];
        pk_status status = view->use->writes ? check_surface(request, view, device) : PK_OK;
        if (status != PK_OK) {
            *culprit = (size_t)(view->use - request->uses);
            return status;
        }
    }
    return PK_OK;
}

step_status textures_prepare(array_context *arrays, const array_launch_request *request,
                             unsigned device, bool *has_started_over)
{
    texture_view *views = request->textures, *end = views + request->texture_count;
    for (texture_view *view = views; view < end; view++)
        find_copy(view, device); /* which keeps the others from pushing it out */
    for (texture_view *view = views; view < end; view++) {
        if (!(view->cached = find_copy(view, device)))
            TRY(add_copy(request, view, device, has_started_over));
        TRY(find_handle(&arrays->devices[device].pool, view, MAX_HANDLES + request->texture_count));
    }
    for (texture_view *view = views; view < end; view++) {
        uint64_t stamp = buffer_stamp(buffer_of(view));
        if (!stamp || stamp != view->cached->stamp)
            TRY(submit_copy(request, view, device, true));
        view->cached->stamp = stamp;
    }
    return PK_OK;
}

pk_status textures_store(array_context *arrays, const array_launch_request *request,
                         unsigned device)
{
    for (size_t i = 0; i < request->texture_count; i++) {
        if (request->textures[i].use->writes)
            TRY(sched_require(arrays->sched,
                              submit_copy(request, &request->textures[i], device, false)));
    }
    return PK_OK;
}

void textures_note_stored(const array_launch_request *request)
{
    for (size_t i = 0; i < request->texture_count; i++) {
        const texture_view *view = &request->textures[i];
        if (view->use->writes)
            view->cached->stamp = buffer_stamp(buffer_of(view));
    }
}
