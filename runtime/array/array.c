/* array.c: creates arrays, and gives their views, elements and members.
 *
 * Invariant: an array's fields never change, and its elements lie inside its buffer. */
#include "array/layout.h"
#include "array/memory/buffer.h"
#include "core/element.h"
#include "core/sized.h"

#include <inttypes.h>
#include <stdlib.h>

static const object_class array_class, rank_0_class;

/* Recordings describe a buffer by the first array over it. No other thread has the buffer yet. */
static void describe_subject(const layout *l, sched_subject *subject)
{
    subject->type = element_types[l->type].names[0];
    subject->rank = l->rank;
    for (size_t d = 0; d < l->rank && d < SUBJECT_RANK; d++)
        subject->shape[d] = l->shape[d];
}

scheduler *array_scheduler(const array *a)
{
    return a->buffer->arrays->sched;
}

bool array_belongs_to(const array *a, const array_context *arrays)
{
    return a->buffer->arrays == arrays;
}

void array_give_name(const array *a, const char *name, recording *only)
{
    scheduler *s = array_scheduler(a);
    if (only || (s->tracer && !a->is_view))
        trace_name(s, only, &a->buffer->subject, name);
}

/* Sets what follows from the shape and the strides, as the functions of layout.c would. Every
 * operation makes an array, so this takes one pass. */
static void measure(array *a)
{
    int64_t size = (int64_t)a->element_size, count = 1, from_last = 1;
    byte_range range = range_at(a->offset, a->element_size);
    bool by_rows = true, by_columns = true;
    for (size_t d = 0, back = a->rank - 1; d < a->rank; d++, back--) {
        by_columns &= a->shape[d] == 1 || a->strides[d] == count * size;
        by_rows &= a->shape[back] == 1 || a->strides[back] == from_last * size;
        count *= a->shape[d];
        from_last *= a->shape[back];
        size_t reach = (size_t)(a->shape[d] - 1) * (size_t)a->strides[d];
        if (a->strides[d] < 0)
            range.begin += reach;
        else
            range.end += reach;
    }
    a->element_count = (size_t)count;
    a->is_in_order = !count || (a->order == PK_ORDER_F ? by_columns : by_rows);
    a->is_contiguous = !count || by_rows || by_columns;
    if (count)
        a->range = range;
    else
        a->offset = 0;
}

/* Takes over a reference to the layout's buffer, even on failure. */
static pk_status adopt_layout(const layout *l, bool is_view, pk_value *out)
{
    array *a = object_new(l->rank ? &array_class : &rank_0_class,
                          sizeof *a + 2 * l->rank * sizeof(int64_t));
    if (!a) {
        object_release(&l->buffer->base);
        return PK_ERR_MEMORY;
    }
    if (!l->buffer->subject.type)
        describe_subject(l, &l->buffer->subject);
    a->buffer = l->buffer;
    a->base.owner = &l->buffer->base;
    a->type = l->type;
    a->order = l->order;
    a->is_view = is_view;
    a->element_size = element_types[l->type].size;
    a->offset = l->offset;
    a->rank = l->rank;
    a->shape = (int64_t *)(a + 1);
    a->strides = a->shape + l->rank;
    for (size_t d = 0; d < l->rank; d++) {
        a->shape[d] = l->shape[d];
        a->strides[d] = l->strides[d];
    }
    measure(a);
    *out = value_of(PK_ARRAY, a);
    return PK_OK;
}

pk_status array_from_layout(const layout *l, bool is_view, pk_value *out)
{
    object_retain(&l->buffer->base);
    return adopt_layout(l, is_view, out);
}

/* `device` is the address of existing device memory to use, or 0. */
static pk_status create(array_context *arrays, backend_ptr device, pk_type type,
                        const int64_t *shape, size_t rank, pk_order order, pk_value *out)
{
    layout l;
    size_t bytes = 0;
    *out = pk_nil();
    if (order != PK_ORDER_C && order != PK_ORDER_F)
        return error_set(PK_ERR_VALUE, "%d is no pk_order", (int)order);
    TRY(layout_pack(&l, type, shape, rank, order, &bytes));
    TRY(buffer_new(arrays, bytes, device, &l.buffer));
    return adopt_layout(&l, false, out);
}

pk_status array_read_order(pk_value argument, pk_order *out)
{
    size_t length;
    const char *letter = pk_string_text(argument, &length);
    if (!letter)
        return error_set(PK_ERR_TYPE, "the order must be \"C\" or \"F\" (got %s)",
                         value_kind(argument));
    if (length != 1 || strspn(letter, "CcFf") != 1)
        return error_set(PK_ERR_VALUE, "the order must be \"C\" or \"F\", not \"%.40s\"", letter);
    *out = *letter == 'F' || *letter == 'f' ? PK_ORDER_F : PK_ORDER_C;
    return PK_OK;
}

pk_status array_new(array_context *arrays, pk_type type, const int64_t *shape, size_t rank,
                    pk_order order, pk_value *out)
{
    *out = pk_nil();
    if (!rank)
        return error_set(PK_ERR_VALUE, "an array needs at least one dimension");
    return create(arrays, 0, type, shape, rank, order, out);
}

pk_status array_new_result(array_context *arrays, pk_type type, const int64_t *shape, size_t rank,
                           pk_order order, pk_value *out)
{
    return create(arrays, 0, type, shape, rank, order, out);
}

pk_status array_new_stored_by_columns(array_context *arrays, pk_type type, const int64_t *shape,
                                      size_t rank, pk_value *out)
{
    TRY(array_new(arrays, type, shape, rank, PK_ORDER_F, out));
    array *a = value_array(*out); /* No other thread has it yet. */
    layout l;
    layout_of_array(a, &l);
    a->order = l.order = PK_ORDER_C;
    a->is_in_order = layout_is_in_order(&l);
    return PK_OK;
}

pk_status array_over_device(array_context *arrays, backend_ptr device, pk_type type,
                            const int64_t *shape, size_t rank, pk_value *out)
{
    return create(arrays, device, type, shape, rank, PK_ORDER_C, out);
}

pk_status array_argument(pk_value value, const char *function, array **out)
{
    if ((*out = value_array(value)))
        return PK_OK;
    return error_set(PK_ERR_TYPE, "%s needs an array, not a value of type %s", function,
                     value_kind(value));
}

pk_status array_export(const array *a, pk_memory *out)
{
    pk_memory checked;
    TRY(sized_read(&checked, sizeof checked, out, SIZE_THROUGH(pk_memory, strides), "pk_memory"));
    out->data = NULL;
    out->type = a->type;
    out->flags = (a->buffer->is_read_only ? PK_MEMORY_READ_ONLY : 0) |
                 (a->order == PK_ORDER_F ? PK_MEMORY_BY_COLUMNS : 0);
    out->rank = a->rank;
    out->shape = a->shape;
    out->strides = a->strides;
    return PK_OK;
}

pk_status pk_array_layout(pk_value value, pk_memory *out)
{
    array *a = NULL;
    TRY(array_argument(value, __func__, &a));
    return array_export(a, out);
}

/* ---- Elements ---- */

static inline pk_status locate(const array *a, const int64_t *indices, size_t count, size_t *offset)
{
    if (count != a->rank)
        return error_set(PK_ERR_INDEX, "an element of this array has %zu %s, but got %zu", a->rank,
                         a->rank == 1 ? "index" : "indices", count);
    int64_t at = (int64_t)a->offset;
    for (size_t d = 0; d < count; d++) {
        if ((uint64_t)indices[d] >= (uint64_t)a->shape[d])
            return value_check_index(indices[d], a->shape[d]);
        at += indices[d] * a->strides[d];
    }
    *offset = (size_t)at;
    return PK_OK;
}

static pk_status read_at(const array *a, size_t offset, pk_value *out)
{
    char bytes[ELEMENT_MAX_SIZE];
    TRY(buffer_read(a->buffer, offset, a->element_size, bytes));
    *out = element_load(a->type, bytes);
    return out->tag == PK_NIL ? PK_ERR_MEMORY : PK_OK;
}

static pk_status get_element(const array *a, const int64_t *indices, size_t count, pk_value *out)
{
    size_t offset = 0;
    TRY(locate(a, indices, count, &offset));
    return read_at(a, offset, out);
}

/* Reading the number would wait for the device. */
static __attribute__((noinline)) pk_status copy_element(const array *a, size_t offset,
                                                        const array *item)
{
    layout to, from;
    layout_of_array(a, &to);
    layout_of_array(item, &from);
    to.offset = offset;
    to.rank = 0;
    return layout_copy(&to, &from);
}

static inline pk_status write_at(const array *a, size_t offset, pk_value item)
{
    char bytes[ELEMENT_MAX_SIZE];
    TRY(element_store(a->type, item, bytes));
    return buffer_write(a->buffer, offset, a->element_size, bytes);
}

static pk_status set_element(const array *a, const int64_t *indices, size_t count, pk_value item)
{
    size_t offset = 0;
    TRY(locate(a, indices, count, &offset));
    return value_is_rank_0(item) ? copy_element(a, offset, value_array(item))
                                 : write_at(a, offset, item);
}

pk_status pk_array_get(pk_value value, const int64_t *indices, size_t count, pk_value *out)
{
    array *a = NULL;
    *out = pk_nil();
    TRY(array_argument(value, __func__, &a));
    return get_element(a, indices, count, out);
}

pk_status pk_array_set(pk_value value, const int64_t *indices, size_t count, pk_value item)
{
    array *a = NULL;
    TRY(array_argument(value, __func__, &a));
    return set_element(a, indices, count, item);
}

/* ---- Views ---- */

static pk_status check_range(pk_range range, int64_t length)
{
    if (!range.step)
        return value_check_index(range.start, length);
    if (range.count == 0)
        return PK_OK;
    int64_t reach = 0, last = 0;
    if (range.count < 0 || range.start < 0 || range.start >= length ||
        __builtin_mul_overflow(range.count - 1, range.step, &reach) ||
        __builtin_add_overflow(range.start, reach, &last) || last < 0 || last >= length)
        return error_set(PK_ERR_INDEX,
                         "%" PRId64 " indices from %" PRId64 " in steps of %" PRId64
                         " do not fit in length %" PRId64,
                         range.count, range.start, range.step, length);
    return PK_OK;
}

pk_status array_get_part(const array *a, const layout *part, bool reads_element, pk_value *out)
{
    if (!part->rank && reads_element)
        return read_at(a, part->offset, out);
    TRY(buffer_check(a->buffer));
    return array_from_layout(part, true, out);
}

pk_status array_set_part(const array *a, const layout *part, pk_value source)
{
    if (!part->rank && !value_is_handle(source))
        return write_at(a, part->offset, source);
    layout from;
    bool is_owned = false;
    TRY(layout_of_value(source, a, INT64_MAX, &from, &is_owned));
    pk_status status = layout_broadcast(&from, part);
    if (status == PK_OK)
        status = layout_copy(part, &from);
    if (is_owned)
        layout_free(&from);
    return status;
}

pk_status pk_assign(pk_value value, pk_value source)
{
    array *a = NULL;
    layout all;
    TRY(array_argument(value, __func__, &a));
    layout_of_array(a, &all);
    return array_set_part(a, &all, source);
}

static pk_status slice(const array *a, const pk_range *ranges, size_t count, pk_value *out)
{
    if (count > a->rank)
        return error_set(PK_ERR_INDEX, "%zu indices are too many for an array of rank %zu", count,
                         a->rank);
    layout view;
    layout_of_array(a, &view);
    view.rank = 0;
    for (size_t d = 0; d < a->rank; d++) {
        pk_range range = d < count ? ranges[d] : (pk_range){0, a->shape[d], 1};
        TRY(check_range(range, a->shape[d]));
        if (!range.step || range.count)
            view.offset += (size_t)(range.start * a->strides[d]);
        if (!range.step)
            continue;
        view.shape[view.rank] = range.count;
        view.strides[view.rank++] = a->strides[d] * (range.count > 1 ? range.step : 1);
    }
    return array_get_part(a, &view, true, out);
}

pk_status array_flat_view(const array *a, size_t count, pk_value *out)
{
    layout view;
    layout_of_array(a, &view);
    view.rank = 1;
    view.shape[0] = (int64_t)count;
    view.strides[0] = (int64_t)a->element_size;
    return array_from_layout(&view, true, out);
}

pk_status pk_slice(pk_value value, const pk_range *ranges, size_t count, pk_value *out)
{
    array *a = NULL;
    *out = pk_nil();
    TRY(array_argument(value, "slicing", &a));
    return slice(a, ranges, count, out);
}

/* ---- The protocol ---- */

static pk_status array_length(pk_object *self, int64_t *out)
{
    *out = ((array *)self)->shape[0];
    return PK_OK;
}

static pk_status array_get(pk_object *self, int64_t index, pk_value *out)
{
    const array *a = (array *)self;
    return a->rank == 1 ? get_element(a, &index, 1, out) : slice(a, &(pk_range){index}, 1, out);
}

static pk_status array_set(pk_object *self, int64_t index, pk_value item)
{
    const array *a = (array *)self;
    if (a->rank == 1)
        return set_element(a, &index, 1, item);
    if (!value_is_handle(item))
        return error_set(
            PK_ERR_TYPE,
            "an element of this array has %zu indices; assign to a slice to fill a row", a->rank);
    pk_value row = pk_nil();
    TRY(slice(a, &(pk_range){index}, 1, &row));
    pk_status status = pk_assign(row, item);
    pk_release(row);
    return status;
}

static pk_status member_length(pk_object *self, pk_value *out)
{
    *out = pk_int(((array *)self)->shape[0]);
    return PK_OK;
}

static pk_status member_shape(pk_object *self, pk_value *out)
{
    const array *a = (array *)self;
    pk_value *items = NULL;
    TRY(value_new_list(a->rank, &items, out));
    for (size_t d = 0; d < a->rank; d++)
        items[d] = pk_int(a->shape[d]);
    return PK_OK;
}

static pk_status member_order(pk_object *self, pk_value *out)
{
    return value_string(((array *)self)->order == PK_ORDER_F ? "F" : "C", out);
}

static pk_status member_free(pk_object *self, const pk_value *args, size_t count, pk_value *out)
{
    const array *a = (array *)self;
    (void)args, (void)count, (void)out;
    if (a->is_view)
        return error_set(PK_ERR_STATE, "a view cannot be freed; free the array that it came from");
    if (a->buffer->is_module_variable)
        return error_set(PK_ERR_STATE, "a module's variable cannot be freed");
    return buffer_free(a->buffer);
}

static pk_status member_is_freed(pk_object *self, pk_value *out)
{
    const buffer *b = ((array *)self)->buffer;
    if (sched_is_inherited(b->arrays->sched))
        return sched_check_usable(b->arrays->sched);
    *out = pk_bool(b->is_freed || b->pending.is_disowned);
    return PK_OK;
}

/* `pointer` is not listed, so that a debugger that reads every member moves no data. */
static pk_status unlisted_member(pk_object *self, const char *name, pk_value *out)
{
    const array *a = (array *)self;
    if (!name_equals(name, "pointer")) {
        const array_context *arrays = a->buffer->arrays;
        pk_status status =
            arrays->find_member
                ? arrays->find_member(arrays->member_user, value_of(PK_ARRAY, self), name, out)
                : PK_ERR_NAME;
        return status == PK_ERR_NAME ? value_no_member(self, name) : status;
    }
    uint64_t address = 0;
    TRY(buffer_escape(a->buffer, &address));
    *out = pk_uint(address + a->offset);
    return PK_OK;
}

static pk_status member_names(pk_object *self, pk_value *out)
{
    const array_context *arrays = ((array *)self)->buffer->arrays;
    if (!arrays->find_member)
        return pk_list(NULL, 0, out);
    return arrays->find_member(arrays->member_user, value_of(PK_ARRAY, self), NULL, out);
}

/* An array of rank 0 has all these members but the first. */
static const member_def array_members[] = {
    {"length", .get = member_length},
    {"shape", .get = member_shape},
    {"order", .get = member_order},
    {"isMemoryFreed", .get = member_is_freed},
    {"free", .call = member_free},
    {"copyFrom", .call = transfer_copy_from, 1, 2},
    {"copyTo", .call = transfer_copy_to, 1, 2},
    {NULL},
};

static const object_class array_class = {.name = "array",
                                         .members = array_members,
                                         .member = unlisted_member,
                                         .member_names = member_names,
                                         .length = array_length,
                                         .get = array_get,
                                         .set = array_set,
                                         .describe = array_describe};

/* ---- Arrays of rank 0, which are no sequences ---- */

static pk_status rank_0_number(pk_object *self, pk_value *out)
{
    const array *a = (array *)self;
    char bytes[ELEMENT_MAX_SIZE];
    TRY(buffer_read(a->buffer, a->offset, a->element_size, bytes));
    *out = pk_typed_number(a->type, bytes);
    return out->tag == PK_NIL ? PK_ERR_MEMORY : PK_OK;
}

static bool rank_0_host_takes(pk_object *self)
{
    return array_scheduler((array *)self)->hooks->takes_rank_0;
}

static pk_status rank_0_describe(pk_object *self, text *out)
{
    pk_value number = pk_nil();
    TRY(rank_0_number(self, &number));
    pk_status status = value_describe(number, out);
    pk_release(number);
    return status;
}

static const object_class rank_0_class = {.name = "0-d array",
                                          .members = array_members + 1,
                                          .member = unlisted_member,
                                          .member_names = member_names,
                                          .describe = rank_0_describe,
                                          .number = rank_0_number,
                                          .host_takes = rank_0_host_takes};
