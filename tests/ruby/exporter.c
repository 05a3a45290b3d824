/* exporter.c: a MemoryView exporter, since Ruby comes with none that has types or strides.
 *
 * Exporter.new(string, format, rows, columns) exports the String as a column-major matrix.
 * Exporter.open counts the views that have not been released. */
#include <ruby.h>
#include <ruby/memory_view.h>

static long open_views;

static bool get_view(VALUE self, rb_memory_view_t *view, int flags)
{
    (void)flags;
    VALUE string = rb_struct_getmember(self, rb_intern("string"));
    VALUE format = rb_struct_getmember(self, rb_intern("format"));
    ssize_t rows = NUM2LONG(rb_struct_getmember(self, rb_intern("rows")));
    ssize_t columns = NUM2LONG(rb_struct_getmember(self, rb_intern("columns")));
    ssize_t *layout = ALLOC_N(ssize_t, 4);
    rb_memory_view_init_as_byte_array(view, self, RSTRING_PTR(string), RSTRING_LEN(string),
                                      OBJ_FROZEN(string));
    view->format = StringValueCStr(format);
    view->item_size = RSTRING_LEN(string) / (rows * columns);
    layout[0] = rows;
    layout[1] = columns;
    layout[2] = view->item_size;
    layout[3] = view->item_size * rows;
    view->ndim = 2;
    view->shape = view->private_data = layout;
    view->strides = layout + 2;
    open_views++;
    return true;
}

static bool release_view(VALUE self, rb_memory_view_t *view)
{
    (void)self;
    xfree(view->private_data);
    open_views--;
    return true;
}

static bool is_available(VALUE self)
{
    (void)self;
    return true;
}

static VALUE count_open(VALUE class)
{
    (void)class;
    return LONG2NUM(open_views);
}

RUBY_FUNC_EXPORTED void Init_exporter(void);

void Init_exporter(void)
{
    static const rb_memory_view_entry_t entry = {get_view, release_view, is_available};
    VALUE class =
        rb_struct_define_under(rb_cObject, "Exporter", "string", "format", "rows", "columns", NULL);
    rb_define_singleton_method(class, "open", count_open, 0);
    rb_memory_view_register(class, &entry);
}
