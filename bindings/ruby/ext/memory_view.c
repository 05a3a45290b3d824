/* memory_view.c: reads the memory that other libraries export through Ruby's MemoryView
 * protocol. */
#include "binding.h"

#include <ruby/memory_view.h>

typedef struct {
    rb_memory_view_t view;
    int64_t length; /* used as the shape if the exporter gives none */
} opened_view;

/* Ruby itself keeps an exporter alive until its view is released. */
static const rb_data_type_t view_type = {
    .wrap_struct_name = "polykern's memory view",
    .function = {.dfree = RUBY_TYPED_DEFAULT_FREE},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY,
};

/* The Array#pack directives that can mean each type. The item's size must match as well. */
static const char *const directives[] = {
    [PK_TYPE_INT8] = "c",      [PK_TYPE_UINT8] = "C",    [PK_TYPE_INT16] = "s",
    [PK_TYPE_UINT16] = "Snv",  [PK_TYPE_INT32] = "il",   [PK_TYPE_UINT32] = "ILNV",
    [PK_TYPE_INT64] = "lqj",   [PK_TYPE_UINT64] = "LQJ", [PK_TYPE_FLOAT32] = "feg",
    [PK_TYPE_FLOAT64] = "dEG",
};

static bool find_type(const rb_memory_view_item_component_t *item, pk_memory *out)
{
    for (pk_type type = 0; type < sizeof directives / sizeof *directives; type++) {
        if (directives[type] && strchr(directives[type], item->format) &&
            pk_type_size(type) == item->size) {
            out->type = type;
            out->flags |= item->size > 1 && !item->little_endian_p ? PK_MEMORY_SWAPPED : 0;
            return true;
        }
    }
    return false;
}

static bool read_format(const char *format, pk_memory *out)
{
    rb_memory_view_item_component_t *items = NULL;
    size_t count = 0;
    const char *error = NULL;
    ssize_t size = rb_memory_view_parse_item_format(format ? format : "C", &items, &count, &error);
    bool is_number = size > 0 && count == 1 && (size_t)size == items->size && find_type(items, out);
    xfree(items);
    return is_number;
}

VALUE memory_view_open(VALUE object, pk_memory *out)
{
    if (!rb_memory_view_available_p(object))
        return Qnil;
    opened_view *self = NULL;
    VALUE holder = TypedData_Make_Struct(0, opened_view, &view_type, self);
    const rb_memory_view_t *view = &self->view;
    if (!rb_memory_view_get(object, &self->view,
                            RUBY_MEMORY_VIEW_FORMAT | RUBY_MEMORY_VIEW_STRIDES))
        return Qnil;
    *out = (pk_memory){.size = sizeof *out,
                       .data = view->data,
                       .flags = view->readonly ? PK_MEMORY_READ_ONLY : 0,
                       .rank = (size_t)view->ndim,
                       .shape = view->shape ? view->shape : &self->length,
                       .strides = view->strides};
    if (view->sub_offsets || (!view->shape && view->ndim > 1) || !read_format(view->format, out)) {
        memory_view_close(holder);
        return Qnil;
    }
    self->length = view->byte_size / (ssize_t)pk_type_size(out->type);
    return holder;
}

void memory_view_close(VALUE holder)
{
    rb_memory_view_release(&((opened_view *)RTYPEDDATA_DATA(holder))->view);
}
