/* array.c: the DeviceArray class. It converts Integer and Range indices to the runtime's ranges. */
#include "binding.h"

static const wrapper *array_of(VALUE self)
{
    return RTYPEDDATA_DATA(self);
}

/* A Range or an ArithmeticSequence selects the same elements as it would in an Array. */
static pk_range range_of(VALUE key, int64_t length)
{
    if (RB_INTEGER_TYPE_P(key))
        return (pk_range){.start = value_position(key, length), .count = 1};
    long start = 0, span = 0, step = 1;
    VALUE found = rb_arithmetic_sequence_beg_len_step(key, &start, &span, &step, length, 0);
    if (found == Qfalse)
        errors_raise(PK_ERR_TYPE, "an index must be an Integer or a Range, not %s",
                     rb_obj_classname(key));
    if (NIL_P(found))
        errors_raise(PK_ERR_INDEX, "%+" PRIsVALUE " is out of range for a length of %ld", key,
                     (long)length);
    if (step == 0)
        errors_raise(PK_ERR_VALUE, "the step of %+" PRIsVALUE " is not a whole number", key);
    if (span > length - start)
        span = length - start;
    if (span <= 0)
        return (pk_range){.step = 1};
    int64_t count = labs((span - 1) / step) + 1;
    return (pk_range){step > 0 ? start : start + span - 1, count, count > 1 ? step : 1};
}

typedef union {
    int64_t indices[MAX_RANK];
    pk_range ranges[MAX_RANK];
} selection;

static bool select_element(const wrapper *array, const VALUE *keys, size_t count, selection *out)
{
    if (count != array->rank)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!FIXNUM_P(keys[i]))
            return false;
        long index = FIX2LONG(keys[i]);
        out->indices[i] = index >= 0 ? index : value_position(keys[i], array->shape[i]);
    }
    return true;
}

static void select_view(const wrapper *array, const VALUE *keys, size_t count, selection *out)
{
    if (count > array->rank)
        errors_raise(PK_ERR_INDEX, "%zu indices are too many for an array of rank %zu", count,
                     array->rank);
    for (size_t i = 0; i < count; i++)
        out->ranges[i] = range_of(keys[i], array->shape[i]);
}

static pk_status run_get(operation *op)
{
    return pk_array_get(op->subject, op->data, op->count, &op->result);
}

static pk_status run_slice(operation *op)
{
    return pk_slice(op->subject, op->data, op->count, &op->result);
}

static VALUE array_get(int count, VALUE *keys, VALUE self)
{
    const wrapper *array = array_of(self);
    selection chosen;
    operation op = {run_get, array->owner, array->value, &chosen, (size_t)count};
    if (!select_element(array, keys, op.count, &chosen)) {
        if (count == 1 && (SYMBOL_P(keys[0]) || RB_TYPE_P(keys[0], T_STRING)))
            return value_get(self, keys[0]);
        select_view(array, keys, op.count, &chosen);
        op.run = run_slice;
    }
    return operation_run(&op);
}

static pk_status run_set(operation *op)
{
    return pk_array_set(op->subject, op->data, op->count, op->item);
}

static pk_status run_assign(operation *op)
{
    pk_value view;
    pk_status status = pk_slice(op->subject, op->data, op->count, &view);
    if (status == PK_OK)
        status = pk_assign(view, op->item);
    pk_release(view);
    return status;
}

static VALUE array_set(int count, VALUE *args, VALUE self)
{
    rb_check_arity(count, 1, UNLIMITED_ARGUMENTS);
    const wrapper *array = array_of(self);
    selection chosen;
    operation op = {run_set, array->owner, array->value, &chosen, (size_t)count - 1};
    if (!select_element(array, args, op.count, &chosen)) {
        select_view(array, args, op.count, &chosen);
        op.run = run_assign;
    }
    value_store(&op, args[op.count]);
    return args[op.count];
}

static VALUE array_shape(VALUE self)
{
    const wrapper *array = array_of(self);
    VALUE shape = rb_ary_new_capa((long)array->rank);
    for (size_t i = 0; i < array->rank; i++)
        rb_ary_push(shape, LONG2NUM(array->shape[i]));
    return shape;
}

static pk_type type_of(VALUE self)
{
    pk_memory layout = {.size = sizeof layout};
    errors_check(pk_array_layout(array_of(self)->value, &layout));
    return layout.type;
}

static VALUE array_type(VALUE self)
{
    return ID2SYM(rb_intern(pk_type_name(type_of(self))));
}

static pk_status run_read(operation *op)
{
    return pk_array_read(op->subject, op->data);
}

static VALUE array_to_bytes(VALUE self)
{
    const wrapper *array = array_of(self);
    pk_memory to = {sizeof to, .type = type_of(self), .rank = array->rank, .shape = array->shape};
    size_t bytes = pk_type_size(to.type);
    for (size_t i = 0; i < array->rank; i++)
        bytes *= (size_t)array->shape[i];
    /* Hide the String from ObjectSpace, so that no other thread can reach it while it is filled. */
    VALUE string = rb_obj_hide(rb_str_new(NULL, (long)bytes));
    to.data = RSTRING_PTR(string);
    operation_run(&(operation){run_read, array->owner, array->value, &to});
    return rb_obj_reveal(string, rb_cString);
}

VALUE array_init(VALUE module, VALUE sequence_class)
{
    VALUE class = rb_define_class_under(module, "DeviceArray", sequence_class);
    rb_undef_alloc_func(class);
    rb_define_method(class, "[]", array_get, -1);
    rb_define_method(class, "[]=", array_set, -1);
    rb_define_method(class, "shape", array_shape, 0);
    rb_define_method(class, "type", array_type, 0);
    rb_define_method(class, "to_bytes", array_to_bytes, 0);
    return class;
}
