/* tensor_map.c: the helpers of cp.async.bulk.tensor, in tiled mode. */
#include "backend/cpu/device/tensor_map.h"

#include "backend/backend.h"
#include "backend/cpu/device/block.h"
#include "core/element_type.h"

#include <stdio.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 128, NAN_FILL = 0x7ff7 /* in every 16 bits */ };

static u32 row_bytes(const tensor_layout *map)
{
    return map->box[0] * (u32)element_types[map->type].size;
}

static u32 side_of(const tensor_layout *map, u32 axis)
{
    return (map->box[axis] - 1U) / map->element_strides[axis] + 1;
}

static int combination_of(const tensor_layout *map, u64 action)
{
    u32 class = map->type == PK_TYPE_BFLOAT16          ? BOX_BFLOAT
                : map->type == PK_TYPE_FLOAT16         ? BOX_HALF
                : element_is_float(map->type)          ? BOX_FLOAT
                : element_is_signed_integer(map->type) ? BOX_SIGNED
                                                       : BOX_UNSIGNED;
    return (int)(action >> 8 * class & 0xff) - 1;
}

/* A kernel may pass any bytes for a map, so it must lie within an array that the launch was given.
 */
static bool is_given(const task_outcome *launch, const tensor_layout *map, bool writes)
{
    if ((unsigned)map->type >= ELEMENT_TYPE_COUNT || map->rank - 1U >= TENSOR_MAP_MAX_RANK ||
        row_bytes(map) % BOX_UNIT || map->strides[0] != element_types[map->type].size)
        return false;
    unsigned __int128 bytes = map->strides[0];
    for (u32 axis = 0; axis < map->rank; axis++) {
        if (!map->box[axis] || !map->element_strides[axis] || (map->sizes[axis] - 1) >> 32)
            return false;
        bytes += (unsigned __int128)(map->sizes[axis] - 1) * map->strides[axis];
    }
    for (u32 i = 0; i < launch->reach.range_count; i++) {
        const backend_range *range = &launch->ranges[i];
        if (range->handle == map->address && range->address == map->address &&
            bytes <= range->size && (range->writes || !writes))
            return true;
    }
    return false;
}

static const char *find_mistake(cpu_warp *w, u32 lane, const tensor_layout *map, u32 rank,
                                u64 action, u32 start)
{
    if (!is_given(&block_run_of(w)->outcome, map, action != BOX_LOAD))
        return "that is no TensorMap that this launch was given";
    if (rank != map->rank)
        return "the map has another number of dimensions";
    if (start % SHARED_ALIGNMENT)
        return "the box in shared memory must be aligned to 128 bytes";
    if (w->fragments[0][lane] * map->strides[0] % BOX_UNIT)
        return "the first coordinate must be a multiple of 16 bytes";
    for (u32 axis = 0; axis < rank && action != BOX_LOAD; axis++)
        if ((s32)w->fragments[axis][lane] < 0)
            return "a store cannot start at a negative coordinate";
    if (action > BOX_STORE && combination_of(map, action) < 0)
        return "the map's elements have no such reduction";
    return NULL;
}

u32 cpu_box_bytes(cpu_warp *w, u32 lane, u64 address, u32 rank, u64 action, u32 start,
                  const char *where)
{
    const tensor_layout *map = cpu_pointer(address);
    const char *mistake = find_mistake(w, lane, map, rank, action, start);
    if (mistake) {
        char detail[FAULT_MESSAGE_MAX];
        snprintf(detail, sizeof detail, "%.300s: %s", where, mistake);
        block_fault(w, lane, "misused a tensor map", detail);
        return 0;
    }
    u64 bytes = row_bytes(map);
    for (u32 axis = 1; axis < rank && bytes <= INT32_MAX; axis++)
        bytes *= side_of(map, axis);
    return bytes < INT32_MAX ? (u32)bytes : INT32_MAX; /* which runs out of shared memory */
}

/* A swizzle pads each row to its own length, and then permutes the units by their address. */
u32 cpu_box_place(u64 address, u32 start, u32 byte)
{
    const tensor_layout *map = cpu_pointer(address);
    if (!map->swizzle)
        return byte;
    u32 at = start + byte / row_bytes(map) * map->swizzle + byte % row_bytes(map);
    return (at ^ (at / SHARED_ALIGNMENT * BOX_UNIT & (map->swizzle - 1U))) - start;
}

void cpu_box_move(cpu_warp *w, u32 lane, u64 address, u64 action, u32 byte, u64 unit)
{
    const tensor_layout *map = cpu_pointer(address);
    u32 size = element_types[map->type].size, row = byte / row_bytes(map);
    u64 x = (u64)(s32)w->fragments[0][lane] + byte % row_bytes(map) / size;
    u64 element = map->address + x * size;
    bool has_row = true;
    for (u32 axis = 1; axis < map->rank; row /= side_of(map, axis++)) {
        u64 index = (u64)(s32)w->fragments[axis][lane] +
                    (u64)(row % side_of(map, axis)) * map->element_strides[axis];
        has_row &= index < map->sizes[axis];
        element += index * map->strides[axis];
    }
    u64 fill = map->fills_with_nan ? NAN_FILL * UINT64_C(0x0001000100010001) : 0;
    for (u32 i = 0; i < BOX_UNIT; i += size, x++) {
        void *near = cpu_pointer(unit + i), *far = cpu_pointer(element + i);
        bool is_inside = has_row && x < map->sizes[0];
        if (action == BOX_LOAD) {
            memcpy(near, is_inside ? far : &fill, size);
        } else if (is_inside && action == BOX_STORE) {
            memcpy(far, near, size);
        } else if (is_inside) {
            u64 bits = 0;
            memcpy(&bits, near, size);
            cpu_atomic(element + i, (u32)combination_of(map, action), 8 * size, bits, 0);
        }
    }
}
