/* value.c: the Value and Sequence classes, which wrap any runtime value.
 *
 * Invariant: a wrapper refers to no Ruby object, so the collector may move or free it at any
 * time. */
#include "binding.h"

#include <inttypes.h>

static VALUE value_class, sequence_class, array_class;

static void free_wrapper(void *data)
{
    wrapper *self = data;
    pk_release(self->value);
    if (self->owner)
        context_release(self->owner);
    xfree(self);
}

static const rb_data_type_t value_type = {
    .wrap_struct_name = "Polykern::Value",
    .function = {.dfree = free_wrapper},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED,
};

VALUE value_wrap(context *owner, pk_value value)
{
    VALUE class = pk_traits(value) & PK_SEQUENCE ? sequence_class : value_class;
    wrapper *self = NULL;
    VALUE object = TypedData_Make_Struct(value.tag == PK_ARRAY ? array_class : class, wrapper,
                                         &value_type, self);
    *self = (wrapper){.value = value, .owner = context_retain(owner)};
    if (value.tag == PK_ARRAY) {
        pk_memory layout = {.size = sizeof layout};
        errors_check(pk_array_layout(value, &layout));
        self->shape = layout.shape;
        self->rank = layout.rank;
    }
    return object;
}

const wrapper *value_unwrap(VALUE object)
{
    bool is_value =
        RB_TYPE_P(object, T_DATA) && RTYPEDDATA_P(object) && RTYPEDDATA_TYPE(object) == &value_type;
    return is_value ? RTYPEDDATA_DATA(object) : NULL;
}

static operation operation_on(VALUE object, pk_status (*run)(operation *), const void *data)
{
    const wrapper *self = RTYPEDDATA_DATA(object);
    return (operation){.run = run, .owner = self->owner, .subject = self->value, .data = data};
}

static VALUE run_on_value(VALUE self, pk_status (*run)(operation *), const void *data)
{
    operation op = operation_on(self, run, data);
    return operation_run(&op);
}

/* ---- Calls ---- */

/* A launch returns its callee. This sets op->item in that case, so that the wrapper is reused. */
static pk_status run_call(operation *op)
{
    pk_status status = pk_call(op->subject, op->data, op->count, &op->result);
    if (op->result.tag == PK_OBJECT && op->result.as.object == op->subject.as.object) {
        pk_release(op->result);
        op->result = pk_nil();
        op->item = pk_bool(true);
    }
    return status;
}

static VALUE call_with(void *data, const pk_value *args, size_t count)
{
    VALUE self = *(const VALUE *)data;
    operation op = operation_on(self, run_call, args);
    op.count = count;
    VALUE result = operation_run(&op);
    return op.item.as.i ? self : result;
}

static VALUE value_call(int count, VALUE *args, VALUE self)
{
    context *owner = value_unwrap(self)->owner;
    if (count == 0 || !RB_TYPE_P(args[count - 1], T_HASH) || !rb_keyword_given_p())
        return convert_all(owner, args, (size_t)count, call_with, &self);
    VALUE storage = 0, *all = ALLOCV_N(VALUE, storage, count);
    MEMCPY(all, args, VALUE, count - 1);
    all[count - 1] = convert_keywords(owner, args[count - 1]);
    VALUE result = convert_all(owner, all, (size_t)count, call_with, &self);
    ALLOCV_END(storage);
    return result;
}

static VALUE value_is_callable(VALUE self)
{
    return pk_traits(value_unwrap(self)->value) & PK_CALLABLE ? Qtrue : Qfalse;
}

/* ---- Members and elements ---- */

static pk_status run_member(operation *op)
{
    return pk_member(op->subject, op->data, &op->result);
}

static pk_status run_members(operation *op)
{
    return pk_members(op->subject, &op->result);
}

static VALUE value_members(VALUE self)
{
    return run_on_value(self, run_members, NULL);
}

static pk_status run_length(operation *op)
{
    op->result = pk_int(0);
    return pk_length(op->subject, &op->result.as.i);
}

static VALUE sequence_length(VALUE self)
{
    return run_on_value(self, run_length, NULL);
}

int64_t value_position(VALUE index, int64_t length)
{
    if (!RB_INTEGER_TYPE_P(index))
        errors_raise(PK_ERR_TYPE, "an index must be an Integer, not %s", rb_obj_classname(index));
    if (!FIXNUM_P(index) || FIX2LONG(index) < -length)
        errors_raise(PK_ERR_INDEX, "index %" PRIsVALUE " is out of range", index);
    return FIX2LONG(index) < 0 ? FIX2LONG(index) + length : FIX2LONG(index);
}

static int64_t position_in(VALUE self, VALUE index)
{
    bool from_end = FIXNUM_P(index) && FIX2LONG(index) < 0;
    return value_position(index, from_end ? NUM2LONG(sequence_length(self)) : 0);
}

static pk_status run_get(operation *op)
{
    return pk_get(op->subject, *(const int64_t *)op->data, &op->result);
}

VALUE value_get(VALUE self, VALUE key)
{
    if (!SYMBOL_P(key) && !RB_TYPE_P(key, T_STRING))
        return run_on_value(self, run_get, &(int64_t){position_in(self, key)});
    VALUE name = convert_text(key, "a member's name");
    VALUE member = run_on_value(self, run_member, RSTRING_PTR(name));
    RB_GC_GUARD(name);
    return member;
}

static VALUE store_item(void *data, const pk_value *item, size_t count)
{
    (void)count;
    operation *op = data;
    op->item = *item;
    return operation_run(op);
}

void value_store(operation *op, VALUE item)
{
    convert_all(op->owner, &item, 1, store_item, op);
}

static pk_status run_set(operation *op)
{
    return pk_set(op->subject, *(const int64_t *)op->data, op->item);
}

static VALUE sequence_set(VALUE self, VALUE index, VALUE item)
{
    operation op = operation_on(self, run_set, &(int64_t){position_in(self, index)});
    value_store(&op, item);
    return item;
}

static VALUE enumerator_length(VALUE self, VALUE args, VALUE enumerator)
{
    (void)args;
    (void)enumerator;
    return sequence_length(self);
}

static VALUE sequence_each(VALUE self)
{
    RETURN_SIZED_ENUMERATOR(self, 0, NULL, enumerator_length);
    int64_t length = NUM2LONG(sequence_length(self));
    for (int64_t i = 0; i < length; i++) {
        rb_yield(run_on_value(self, run_get, &i));
        rb_thread_check_ints(); /* A C block, such as that of `sum`, never checks. */
    }
    return self;
}

/* ---- Identity and description ---- */

static pk_status run_describe(operation *op)
{
    return pk_describe(op->subject, &op->result);
}

static VALUE value_describe(VALUE self)
{
    return run_on_value(self, run_describe, NULL);
}

static VALUE value_equals(VALUE self, VALUE object)
{
    const wrapper *other = value_unwrap(object);
    return other && other->value.as.object == value_unwrap(self)->value.as.object ? Qtrue : Qfalse;
}

static VALUE value_hash(VALUE self)
{
    return ST2FIX(rb_memhash(&value_unwrap(self)->value.as, sizeof(uint64_t)));
}

void value_init(VALUE module)
{
    rb_gc_register_address(&value_class);
    rb_gc_register_address(&sequence_class);
    rb_gc_register_address(&array_class);

    value_class = rb_define_class_under(module, "Value", rb_cObject);
    rb_undef_alloc_func(value_class);
    rb_define_method(value_class, "call", value_call, -1);
    rb_define_method(value_class, "callable?", value_is_callable, 0);
    rb_define_method(value_class, "[]", value_get, 1);
    rb_define_method(value_class, "members", value_members, 0);
    rb_define_method(value_class, "to_s", value_describe, 0);
    rb_define_method(value_class, "==", value_equals, 1);
    rb_define_method(value_class, "eql?", value_equals, 1);
    rb_define_method(value_class, "hash", value_hash, 0);

    sequence_class = rb_define_class_under(module, "Sequence", value_class);
    rb_undef_alloc_func(sequence_class);
    rb_include_module(sequence_class, rb_mEnumerable);
    rb_define_method(sequence_class, "length", sequence_length, 0);
    rb_define_method(sequence_class, "size", sequence_length, 0);
    rb_define_method(sequence_class, "[]=", sequence_set, 2);
    rb_define_method(sequence_class, "each", sequence_each, 0);

    array_class = array_init(module, sequence_class);
}
