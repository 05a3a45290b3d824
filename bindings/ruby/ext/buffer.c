/* buffer.c: the Buffer class, which gives the bytes of a String an element type and a shape. */
#include "binding.h"

static void mark_buffer(void *data)
{
    rb_gc_mark(((buffer *)data)->string);
}

static const rb_data_type_t buffer_type = {
    .wrap_struct_name = "Polykern::Buffer",
    .function = {.dmark = mark_buffer, .dfree = RUBY_TYPED_DEFAULT_FREE},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY,
};

const buffer *buffer_unwrap(VALUE object)
{
    return rb_typeddata_is_kind_of(object, &buffer_type) ? RTYPEDDATA_DATA(object) : NULL;
}

pk_memory buffer_memory(const buffer *self)
{
    int64_t bytes = (int64_t)pk_type_size(self->type);
    bool fits = true;
    for (size_t i = 0; fits && i < self->rank; i++)
        fits = self->shape[i] >= 0 && !__builtin_mul_overflow(bytes, self->shape[i], &bytes);
    if (!fits || bytes != RSTRING_LEN(self->string))
        errors_raise(PK_ERR_VALUE, "a String of %ld bytes does not hold %s elements of this shape",
                     RSTRING_LEN(self->string), pk_type_name(self->type));
    return (pk_memory){.size = sizeof(pk_memory),
                       .data = RSTRING_PTR(self->string),
                       .type = self->type,
                       .flags = OBJ_FROZEN(self->string) ? PK_MEMORY_READ_ONLY : 0,
                       .rank = self->rank,
                       .shape = self->shape};
}

static pk_type type_named(VALUE name)
{
    VALUE text = convert_text(name, "an element type"), known = rb_ary_new();
    for (pk_type type = 0; pk_type_name(type); type++) {
        if (strcmp(pk_type_name(type), RSTRING_PTR(text)) == 0)
            return type;
        rb_ary_push(known, rb_str_new_cstr(pk_type_name(type)));
    }
    errors_raise(PK_ERR_VALUE, "%+" PRIsVALUE " is not one of the element types %" PRIsVALUE, name,
                 rb_ary_join(known, rb_str_new_cstr(", ")));
}

static VALUE buffer_new(int count, VALUE *args, VALUE class)
{
    rb_check_arity(count, 2, 2 + MAX_RANK);
    if (!RB_TYPE_P(args[0], T_STRING))
        errors_raise(PK_ERR_TYPE, "a Buffer needs a String, not %s", rb_obj_classname(args[0]));
    buffer *self = NULL;
    VALUE object = TypedData_Make_Struct(class, buffer, &buffer_type, self);
    self->string = args[0];
    self->type = type_named(args[1]);
    self->rank = count > 2 ? (size_t)count - 2 : 1;
    self->shape[0] = RSTRING_LEN(self->string) / (long)pk_type_size(self->type);
    for (int i = 2; i < count; i++)
        self->shape[i - 2] = NUM2LONG(args[i]);
    buffer_memory(self);
    return object;
}

static VALUE buffer_string(VALUE self)
{
    return buffer_unwrap(self)->string;
}

void buffer_init(VALUE module)
{
    VALUE class = rb_define_class_under(module, "Buffer", rb_cObject);
    rb_undef_alloc_func(class);
    rb_define_singleton_method(class, "new", buffer_new, -1);
    rb_define_method(class, "string", buffer_string, 0);
}
