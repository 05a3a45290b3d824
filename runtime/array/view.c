/* view.c: makes and compares views, for array operations. */
#include "array/view.h"

#include "array/interop/share.h"
#include "array/layout.h"
#include "core/element_type.h"

#include <string.h>

pk_status view_at(const array *base, int64_t offset, const int64_t *shape, const int64_t *strides,
                  size_t rank, pk_value *out)
{
    layout view;
    layout_of_array(base, &view);
    view.offset += (size_t)offset;
    view.order = PK_ORDER_C;
    view.rank = rank;
    memcpy(view.shape, shape, rank * sizeof *shape);
    memcpy(view.strides, strides, rank * sizeof *strides);
    TRY(buffer_check(base->buffer));
    return array_from_layout(&view, true, out);
}

pk_status view_as_type(const array *base, pk_type type, pk_value *out)
{
    layout view;
    layout_of_array(base, &view);
    view.type = type;
    int64_t size = (int64_t)pk_type_size(type), old = (int64_t)base->element_size, steps = 0;
    if (size != old) {
        size_t last = base->rank - 1;
        if (!base->rank ||
            (base->strides[last] != old && base->shape[last] > 1 && base->element_count))
            return error_set(PK_ERR_VALUE, "a type of another size needs a contiguous last axis");
        if (base->shape[last] * old % size)
            return error_set(PK_ERR_VALUE, "the last axis does not hold a whole number of %s",
                             pk_type_name(type));
        view.shape[last] = base->shape[last] * old / size;
        view.strides[last] = size;
        view.order = PK_ORDER_C;
    }
    for (size_t d = 0; d < view.rank; d++)
        steps |= view.shape[d] > 1 ? view.strides[d] : 0;
    TRY(buffer_check(base->buffer));
    if (base->element_count && (steps % size || !view_is_aligned(base, (size_t)size)))
        return error_set(PK_ERR_VALUE, "the elements would not be aligned as %s needs; view a copy",
                         pk_type_name(type));
    return array_from_layout(&view, true, out);
}

pk_status view_of_part(const array *base, bool is_imaginary, pk_value *out)
{
    layout view;
    layout_of_array(base, &view);
    view.type = element_real_type(base->type);
    view.offset += is_imaginary && base->element_count ? pk_type_size(view.type) : 0;
    TRY(buffer_check(base->buffer));
    return array_from_layout(&view, true, out);
}

bool view_is_aligned(const array *a, size_t bytes)
{
    const buffer *b = a->buffer;
    uint64_t start = 0;
    /* Every other buffer, an import too, starts at a multiple of BACKEND_ALIGNMENT. */
    if (b->is_module_variable && !sched_is_inherited(b->arrays->sched)) {
        sched_lock(b->arrays->sched);
        start = buffer_fixed_block(b) ? buffer_fixed_block(b)->address : 0;
        sched_unlock(b->arrays->sched);
    }
    return ((start + a->offset) & (bytes - 1)) == 0;
}

bool view_is_packed_by_rows(const array *a)
{
    int64_t stride = (int64_t)a->element_size;
    for (size_t d = a->rank; a->element_count && d--; stride *= a->shape[d]) {
        if (a->shape[d] > 1 && a->strides[d] != stride)
            return false;
    }
    return true;
}

static bool are_aliases(const buffer *first, byte_range in_first, const buffer *second,
                        byte_range in_second)
{
    scheduler *s = first->arrays->sched;
    if (first->arrays != second->arrays || !(first->is_imported || second->is_imported) ||
        sched_is_inherited(s))
        return false;
    sched_lock(s);
    bool aliases = share_aliases(first, in_first, second, in_second);
    sched_unlock(s);
    return aliases;
}

bool view_may_overlap(const array *a, const array *b)
{
    if (a->buffer == b->buffer)
        return range_overlaps(a->range, b->range);
    return are_aliases(a->buffer, a->range, b->buffer, b->range);
}

/* Two imports of one tensor are separate buffers. */
static bool start_together(const array *a, const array *b)
{
    if (a->buffer == b->buffer)
        return a->offset == b->offset;
    return are_aliases(a->buffer, range_at(a->offset, 1), b->buffer, range_at(b->offset, 1));
}

bool view_is_same(const array *a, const array *b)
{
    return start_together(a, b) && a->type == b->type && a->rank == b->rank &&
           memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0 &&
           memcmp(a->strides, b->strides, a->rank * sizeof *a->strides) == 0;
}

pk_status view_check_writable(const array *a)
{
    if (a->is_contiguous)
        return PK_OK;
    layout view;
    layout_of_array(a, &view);
    return layout_check_distinct(&view);
}

static pk_status stamp(buffer *b, uint64_t *out)
{
    TRY_WITH_RETRY(b->arrays->sched, buffer_settle(b, false));
    *out = buffer_stamp(b);
    return PK_OK;
}

pk_status view_stamp(const array *a, uint64_t *out)
{
    *out = 0;
    TRY(sched_lock_if_open(array_scheduler(a)));
    pk_status status = stamp(a->buffer, out);
    sched_unlock(array_scheduler(a));
    return status;
}

void view_report_shapes(const char *format, const int64_t *first, size_t first_rank,
                        const int64_t *second, size_t second_rank)
{
    const char *one = strstr(format, "%s"), *two = strstr(one + 2, "%s");
    text message = {0};
    text_append(&message, format, (size_t)(one - format));
    layout_describe_shape(first, first_rank, &message);
    text_append(&message, one + 2, (size_t)(two - one - 2));
    layout_describe_shape(second, second_rank, &message);
    error_format("%s%s", text_string(&message), two + 2);
    text_free(&message);
}

void view_extend_members(array_context *arrays, view_member_finder *find, void *user)
{
    arrays->find_member = find;
    arrays->member_user = user;
}

void view_extend_assignment(array_context *arrays, view_assigner *assign, void *user)
{
    arrays->assign = assign;
    arrays->assign_user = user;
}

void *view_assigner_user(const array *a)
{
    return a->buffer->arrays->assign_user;
}
