/* launch_shape.c: reads a launch's shape, and checks it against the kernel and the device. */
#include "kernel/launch_shape.h"

#include "core/element.h"

#include <inttypes.h>
#include <string.h>

/* ---- Checking ---- */

static pk_status refuse_extent(const char *what, int axis, uint64_t extent, uint32_t limit)
{
    return error_set(PK_ERR_VALUE, "the %s's %c size is %" PRIu64 ", and the limit is %u", what,
                     "xyz"[axis], extent, limit);
}

static pk_status check_shared(const kernel *self, uint64_t bytes)
{
    uint32_t fixed = self->function->limits.static_shared_bytes;
    uint32_t limit = self->kernels->device.max_shared_bytes;
    if (bytes + fixed <= limit)
        return PK_OK;
    return error_set(PK_ERR_VALUE,
                     "%" PRIu64 " bytes of dynamic shared memory and %u of static "
                     "are over the limit of %u for one block",
                     bytes, fixed, limit);
}

/* A kernel that syncs its grid needs all of its blocks running at once. */
static pk_status check_resident(const kernel *self, const backend_launch *shape, uint32_t threads)
{
    scheduler *sched = self->kernels->scheduler;
    uint64_t blocks = (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2];
    uint32_t limit = 0;
    TRY(sched_lock_if_open(sched));
    backend *device = sched->backend;
    pk_status status =
        device->ops->resident_blocks
            ? device->ops->resident_blocks(device, self->function->function, threads,
                                           shape->shared_bytes, &limit)
            : error_set(PK_ERR_UNSUPPORTED, "it syncs its grid, which this device cannot do");
    sched_unlock(sched);
    if (status != PK_OK || blocks <= limit)
        return status;
    return error_set(PK_ERR_VALUE,
                     "it syncs its grid, so all %" PRIu64 " blocks must run at once, "
                     "and the limit is %u blocks of this size",
                     blocks, limit);
}

/* The limit depends on the block and its shared memory, so only the device knows it. */
static pk_status check_cluster(kernel *self, const uint32_t size[3], uint32_t threads,
                               backend_launch *shape)
{
    uint64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (!size[axis])
            return error_set(PK_ERR_VALUE, "the cluster's %c size is 0", "xyz"[axis]);
        if (size[axis] > UINT8_MAX)
            return refuse_extent("cluster", axis, size[axis], UINT8_MAX);
        blocks *= size[axis];
    }
    scheduler *sched = self->kernels->scheduler;
    TRY(sched_lock_if_open(sched));
    backend *device = sched->backend;
    uint64_t key = (uint64_t)shape->shared_bytes << 32 | threads;
    pk_status status = PK_OK;
    if (self->cluster_key != key && device->ops->cluster_limit)
        status = device->ops->cluster_limit(device, self->function->function, shape->block,
                                            shape->shared_bytes, &self->cluster_limit);
    self->cluster_key = status == PK_OK ? key : 0;
    uint32_t limit = self->cluster_limit;
    sched_unlock(sched);
    TRY(status);
    if (!limit && blocks > 1)
        return error_set(PK_ERR_UNSUPPORTED,
                         "clusters need a GPU of sm_90 or later, and this one is sm_%d",
                         self->kernels->device.architecture);
    /* The driver's limit leaves out the one in __launch_bounds__. */
    uint32_t bound = self->function->rules.max_cluster[0];
    limit = bound && bound < limit ? bound : limit;
    if (limit && blocks > limit)
        return error_set(PK_ERR_VALUE,
                         "the cluster has %" PRIu64
                         " blocks, and the limit is %u blocks of this size",
                         blocks, limit);
    for (int axis = 0; axis < 3 && limit; axis++)
        shape->cluster[axis] = (uint8_t)size[axis];
    return PK_OK;
}

/* `asked` is NULL if the launch gives no cluster. */
static pk_status apply_rules(const ptx_launch_rules *rules, const uint32_t *asked,
                             backend_launch *shape)
{
    const uint32_t *block = rules->block, *given = shape->block;
    const uint32_t *cluster = asked ? asked : rules->cluster;
    /* The driver reads a block of 1 as the size that __block_size__ declares. */
    if (rules->grid_counts_clusters && block[0] && given[0] == 1 && given[1] == 1 && given[2] == 1)
        memcpy(shape->block, block, sizeof shape->block);
    if (block[0] && memcmp(block, given, sizeof rules->block) != 0)
        return error_set(PK_ERR_VALUE,
                         "its block must be (%u, %u, %u), as the kernel declares, not (%u, %u, %u)",
                         block[0], block[1], block[2], given[0], given[1], given[2]);
    if (rules->needs_clusters && !cluster[0])
        return error_set(PK_ERR_VALUE, "it needs clusters, and does not say of what size: "
                                       "launch it with cluster=");
    for (int axis = 0; axis < 3 && !rules->grid_counts_clusters; axis++) {
        uint32_t extent = shape->grid[axis];
        if (cluster[axis] && extent % cluster[axis])
            return error_set(
                PK_ERR_VALUE,
                "the grid's %c size is %u, and must be a multiple of the cluster's, %u",
                "xyz"[axis], extent, cluster[axis]);
    }
    return PK_OK;
}

pk_status shape_check(kernel *self, const uint32_t cluster[3], backend_launch *shape)
{
    const backend_info *device = &self->kernels->device;
    bool asks_for_cluster = cluster[0] | cluster[1] | cluster[2];
    const program_function *f = self->function;
    const uint32_t *declared = f->rules.cluster[0] ? f->rules.cluster : f->limits.cluster;
    if (asks_for_cluster && declared[0] && memcmp(cluster, declared, sizeof f->rules.cluster) != 0)
        return error_set(
            PK_ERR_VALUE,
            "its cluster must be (%u, %u, %u), as the kernel declares, not (%u, %u, %u)",
            declared[0], declared[1], declared[2], cluster[0], cluster[1], cluster[2]);
    TRY(apply_rules(&f->rules, asks_for_cluster ? cluster : NULL, shape));
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (shape->grid[axis] > device->max_grid[axis])
            return refuse_extent("grid", axis, shape->grid[axis], device->max_grid[axis]);
        if (shape->block[axis] > device->max_block[axis])
            return refuse_extent("block", axis, shape->block[axis], device->max_block[axis]);
        threads *= shape->block[axis];
    }
    uint32_t max_threads = self->function->limits.max_threads;
    if (threads == 0 || threads > max_threads)
        return error_set(PK_ERR_VALUE,
                         "the block has %" PRIu64 " threads, and this kernel takes from 1 to %u",
                         threads, max_threads);
    TRY(check_shared(self, shape->shared_bytes));
    if (asks_for_cluster && !declared[0])
        TRY(check_cluster(self, cluster, (uint32_t)threads, shape));
    return self->code.syncs_grid ? check_resident(self, shape, (uint32_t)threads) : PK_OK;
}

/* ---- Reading ---- */

static pk_status read_extent(pk_value value, const char *what, int axis, const uint32_t limits[3],
                             uint32_t out[3])
{
    int64_t extent;
    TRY(element_integer(value, what, 0, INT64_MAX, &extent));
    if (extent > limits[axis])
        return refuse_extent(what, axis, (uint64_t)extent, limits[axis]);
    out[axis] = (uint32_t)extent;
    return PK_OK;
}

static pk_status read_extents(pk_value value, const char *what, const uint32_t limits[3],
                              uint32_t out[3])
{
    out[1] = out[2] = 1;
    if (value_is_handle(value))
        TRY(element_unwrap(&value));
    if (value_is_number(value))
        return read_extent(value, what, 0, limits, out);
    if (!(pk_traits(value) & PK_SEQUENCE))
        return error_set(PK_ERR_TYPE,
                         "the %s is a number or a sequence of 1 to 3, not a value of type %s", what,
                         value_kind(value));
    int64_t length;
    TRY(pk_length(value, &length));
    if (length < 1 || length > 3)
        return error_set(PK_ERR_VALUE, "the %s has 1 to 3 dimensions, not %" PRId64, what, length);
    for (int axis = 0; axis < length; axis++) {
        pk_value item;
        TRY(pk_get(value, axis, &item));
        pk_status status = read_extent(item, what, axis, limits, out);
        pk_release(item);
        TRY(status);
    }
    return PK_OK;
}

static pk_status read_keywords(pk_value keywords, uint32_t cluster[3])
{
    static const uint32_t any[] = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
    const char *name;
    for (size_t i = 0; (name = value_field_name(keywords, i)); i++) {
        if (strcmp(name, "cluster") != 0)
            return error_set(PK_ERR_TYPE, "a launch has no keyword '%s'; its only one is 'cluster'",
                             name);
        if (value_field(keywords, name)->tag != PK_NIL)
            TRY(read_extents(*value_field(keywords, name), "cluster", any, cluster));
    }
    return PK_OK;
}

pk_status shape_read(kernel *self, const pk_value *args, size_t count, pk_value keywords,
                     backend_launch *out)
{
    if (count == 4 && !user_stream_of(args[3]))
        return error_set(PK_ERR_TYPE,
                         "in kernel(grid, block, sharedBytes, stream), the last is a stream, "
                         "not a value of type %s",
                         value_kind(args[3]));
    if (count < 2 || count > 3)
        return error_set(PK_ERR_TYPE,
                         "a launch is kernel(grid, block[, sharedBytes][, stream])(arguments), "
                         "and the first call has %zu value%s",
                         count, count == 1 ? "" : "s");
    TRY(read_extents(args[0], "grid", self->kernels->device.max_grid, out->grid));
    TRY(read_extents(args[1], "block", self->kernels->device.max_block, out->block));
    if (count == 3) {
        int64_t bytes;
        TRY(element_integer(args[2], "shared memory", 0, INT64_MAX, &bytes));
        TRY(check_shared(self, (uint64_t)bytes));
        out->shared_bytes = (uint32_t)bytes;
    }
    uint32_t cluster[3] = {0};
    if (keywords.tag != PK_NIL)
        TRY(read_keywords(keywords, cluster));
    return shape_check(self, cluster, out);
}
