/* tensor_map.c: describes an array, or a view, as a tiled tensor map. */
#include "kernel/descriptor/tensor_map.h"

#include "array/view.h"
#include "core/element_type.h"
#include "kernel/descriptor/descriptor.h"

#include <inttypes.h>

enum { ALIGNMENT = 16, MAX_BOX = 256, MAX_ELEMENT_STRIDE = 8 };
#define MAX_SIZE (INT64_C(1) << 32)
#define STRIDE_LIMIT (INT64_C(1) << 40)

typedef struct {
    indirect_argument base;
    tensor_layout layout; /* without its address */
} tensor_map;

static const object_class tensor_map_class = DESCRIPTOR_CLASS("TensorMap");

static step_status encode(array_encoder *encoder, unsigned device, uint64_t address, void *to)
{
    const tensor_map *self = (tensor_map *)indirect_argument_around(encoder);
    scheduler *s = array_scheduler(self->base.array);
    backend *target = s->devices[device];
    tensor_layout layout = self->layout;
    layout.address = address;
    return sched_note_status(s, target->ops->textures->encode_tensor_map(target, &layout, to));
}

static bool is_adjacent(const array *a, size_t axis)
{
    return a->shape[axis] == 1 || a->strides[axis] == (int64_t)a->element_size;
}

static pk_status check_array(const array *a)
{
    if (a->rank < 1 || a->rank > TENSOR_MAP_MAX_RANK)
        return error_set(PK_ERR_VALUE, "the array needs 1 to %d dimensions, not %zu",
                         TENSOR_MAP_MAX_RANK, a->rank);
    if (!a->element_count)
        return error_set(PK_ERR_VALUE, "the array is empty");
    if (a->element_size > sizeof(uint64_t))
        return error_set(PK_ERR_TYPE, "an element has at most 8 bytes, and %s has more",
                         pk_type_name(a->type));
    if (!is_adjacent(a, 0) && !is_adjacent(a, a->rank - 1))
        return error_set(PK_ERR_VALUE, "the elements must be adjacent along the first axis or the "
                                       "last: pass a copy of this view");
    if (!view_is_aligned(a, ALIGNMENT))
        return error_set(PK_ERR_VALUE, "the first element must be aligned to %d bytes", ALIGNMENT);
    return PK_OK;
}

static pk_status add_axis(const array *a, const tensor_map_options *asked, size_t axis,
                          tensor_layout *out)
{
    size_t at = out->rank++;
    int64_t step = asked->element_strides ? asked->element_strides[axis] : 1;
    /* No index moves along an axis of size 1, but the driver still checks its stride. */
    int64_t stride = !at                  ? (int64_t)a->element_size
                     : a->shape[axis] > 1 ? a->strides[axis]
                                          : ALIGNMENT;
    if (at && (stride < 0 || stride % ALIGNMENT || stride >= STRIDE_LIMIT))
        return error_set(PK_ERR_VALUE,
                         "the stride of axis %zu is %" PRId64
                         " bytes, and must be a multiple of %d "
                         "from 0 up: pass a slice of an array with longer rows",
                         axis, stride, ALIGNMENT);
    if (a->shape[axis] > MAX_SIZE)
        return error_set(PK_ERR_VALUE, "axis %zu has more than 2^32 elements", axis);
    if (asked->box[axis] > MAX_BOX)
        return error_set(PK_ERR_VALUE, "a side of the box is at most %d, not %" PRId64, MAX_BOX,
                         asked->box[axis]);
    if (step > (at ? MAX_ELEMENT_STRIDE : 1))
        return error_set(PK_ERR_VALUE,
                         "an element stride is at most %d, and is 1 along the innermost axis",
                         MAX_ELEMENT_STRIDE);
    out->sizes[at] = (uint64_t)a->shape[axis];
    out->strides[at] = (uint64_t)stride;
    out->box[at] = (uint16_t)asked->box[axis];
    out->element_strides[at] = (uint8_t)step;
    return PK_OK;
}

static pk_status check_span(const char *name, int64_t bytes, int64_t least)
{
    if (bytes == 0 || bytes == least || bytes == 2 * least || bytes == 4 * least)
        return PK_OK;
    return error_set(PK_ERR_VALUE,
                     "%s is 0, %" PRId64 ", %" PRId64 " or %" PRId64 " bytes, not %" PRId64, name,
                     least, 2 * least, 4 * least, bytes);
}

static pk_status describe_layout(const array *a, const tensor_map_options *asked,
                                 tensor_layout *out)
{
    TRY(check_array(a));
    TRY(check_span("swizzle", asked->swizzle, 32));
    TRY(check_span("l2_promotion", asked->l2_promotion, 64));
    if (asked->fills_with_nan && (!element_is_float(a->type) || a->element_size == 1))
        return error_set(PK_ERR_TYPE, "fill='nan' needs floats of 16 bits or more, not %s",
                         pk_type_name(a->type));
    *out = (tensor_layout){.swizzle = (uint16_t)asked->swizzle,
                           .l2_promotion = (uint16_t)asked->l2_promotion,
                           .fills_with_nan = asked->fills_with_nan,
                           .type = a->type};
    bool starts_first = a->order == PK_ORDER_F ? is_adjacent(a, 0) : !is_adjacent(a, a->rank - 1);
    for (size_t i = 0; i < a->rank; i++)
        TRY(add_axis(a, asked, starts_first ? i : a->rank - 1 - i, out));
    size_t row = out->box[0] * a->element_size;
    if (row % ALIGNMENT)
        return error_set(PK_ERR_VALUE,
                         "the box's innermost side has %zu bytes, and needs a multiple of %d", row,
                         ALIGNMENT);
    if (out->swizzle && row > out->swizzle)
        return error_set(
            PK_ERR_VALUE,
            "the box's innermost side has %zu bytes, which is more than the swizzle's %u", row,
            out->swizzle);
    return PK_OK;
}

pk_status tensor_map_new(array *a, const tensor_map_options *asked, pk_value *out)
{
    tensor_layout layout;
    TRY(describe_layout(a, asked, &layout));
    tensor_map *self = descriptor_new(&tensor_map_class, sizeof *self, a);
    if (!self)
        return PK_ERR_MEMORY;
    self->base.writes = true;
    self->base.size = TENSOR_MAP_BYTES;
    self->base.encoder.encode = encode;
    self->layout = layout;
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

pk_status tensor_map_check_store(const indirect_argument *given)
{
    const tensor_layout *map = &((const tensor_map *)given)->layout;
    uint64_t row = map->sizes[0] * map->strides[0];
    if (row % ALIGNMENT == 0)
        return PK_OK;
    return error_set(
        PK_ERR_VALUE,
        "the kernel stores through this map, and a GPU would write on past its rows of "
        "%" PRIu64 " bytes to a multiple of %d: make the map from a wider slice",
        row, ALIGNMENT);
}
