/* array.c: the DeviceArray class. It converts Ruby's indices to the runtime's subscripts. */
#include "binding.h"

static const wrapper *array_of(VALUE self)
{
    return RTYPEDDATA_DATA(self);
}

static pk_type type_of(VALUE self)
{
    pk_memory layout = {.size = sizeof layout};
    errors_check(pk_array_layout(array_of(self)->value, &layout));
    return layout.type;
}

/* ---- Subscripts ---- */

static bool is_ellipsis(VALUE key)
{
    return RB_TYPE_P(key, T_STRING) && RSTRING_LEN(key) == 3 && !memcmp(RSTRING_PTR(key), "...", 3);
}

/* A mask takes as many axes as it has. The ellipsis counts as none. */
static size_t axes_taken(VALUE key)
{
    size_t depth = 0;
    if (NIL_P(key) || is_ellipsis(key))
        return 0;
    for (; RB_TYPE_P(key, T_ARRAY) && depth < MAX_RANK; depth++)
        key = rb_ary_entry(key, 0);
    const wrapper *array = value_unwrap(key);
    const buffer *packed = buffer_unwrap(key);
    if (array && array->rank && type_of(key) == PK_TYPE_BOOL)
        return depth + array->rank;
    if (packed && packed->type == PK_TYPE_BOOL)
        return depth + packed->rank;
    return key == Qtrue || key == Qfalse ? depth : 1;
}

/* A Range or an ArithmeticSequence selects the same elements as it would in an Array. Returns false
 * if `key` is neither. */
static bool slice_of(VALUE key, int64_t length, pk_subscript *out)
{
    long start = 0, span = 0, step = 1;
    VALUE found = rb_arithmetic_sequence_beg_len_step(key, &start, &span, &step, length, 0);
    if (found == Qfalse)
        return false;
    if (NIL_P(found))
        errors_raise(PK_ERR_INDEX, "%+" PRIsVALUE " is out of range for a length of %ld", key,
                     (long)length);
    if (step == 0)
        errors_raise(PK_ERR_VALUE, "the step of %+" PRIsVALUE " is not a whole number", key);
    int64_t end = span > length - start ? length : start + span;
    *out = (pk_subscript){PK_SUBSCRIPT_SLICE, pk_int(start), pk_int(end), pk_int(step)};
    if (step < 0) /* Counted from the end, a bound can lie before the first element. */
        out->value = pk_int(end - length - 1), out->stop = pk_int(start - length - 1);
    return true;
}

typedef struct {
    operation op;
    pk_subscript subscripts[2 * MAX_RANK];
} selection;

static pk_status run_select(operation *op)
{
    return pk_index_get(op->subject, op->data, op->count, &op->result);
}

static pk_status run_store(operation *op)
{
    return pk_index_set(op->subject, op->data, op->count, op->item);
}

/* `values` has one for each subscript, and then the source if there is one. */
static VALUE run_selection(void *data, const pk_value *values, size_t count)
{
    selection *chosen = data;
    for (size_t i = 0; i < chosen->op.count; i++) {
        if (chosen->subscripts[i].kind == PK_SUBSCRIPT_VALUE)
            chosen->subscripts[i].value = values[i];
    }
    if (count > chosen->op.count)
        chosen->op.item = values[chosen->op.count];
    return operation_run(&chosen->op);
}

/* Reads what `count` keys select. If `stores` is set, stores the argument after them there. */
static VALUE index_array(const wrapper *array, const VALUE *keys, size_t count, bool stores)
{
    selection chosen;
    VALUE objects[2 * MAX_RANK + 1];
    size_t taken = 0, axis = 0;
    if (count > (size_t)2 * MAX_RANK)
        errors_raise(PK_ERR_INDEX, "%zu indices are too many for any array", count);
    for (size_t i = 0; i < count; i++)
        taken += axes_taken(keys[i]);
    if (taken > array->rank)
        errors_raise(PK_ERR_INDEX, "%zu indices are too many for an array of rank %zu", taken,
                     array->rank);
    for (size_t i = 0; i < count; i++) {
        pk_subscript *next = &chosen.subscripts[i];
        *next = (pk_subscript){is_ellipsis(keys[i]) ? PK_SUBSCRIPT_ELLIPSIS : PK_SUBSCRIPT_VALUE};
        bool is_slice = axis < array->rank && slice_of(keys[i], array->shape[axis], next);
        if (RB_TYPE_P(keys[i], T_BIGNUM))
            value_position(keys[i], 0); /* raises */
        objects[i] = is_slice ? Qnil : keys[i];
        axis += is_ellipsis(keys[i]) ? array->rank - taken : axes_taken(keys[i]);
    }
    objects[count] = stores ? keys[count] : Qnil;
    chosen.op = (operation){stores ? run_store : run_select, array->owner, array->value,
                            chosen.subscripts, count};
    return convert_all(array->owner, objects, count + stores, run_selection, &chosen);
}

/* ---- Elements, which take a faster path ---- */

static bool find_element(const wrapper *array, const VALUE *keys, size_t count, int64_t *indices)
{
    if (count != array->rank)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!FIXNUM_P(keys[i]))
            return false;
        long index = FIX2LONG(keys[i]);
        indices[i] = index >= 0 ? index : value_position(keys[i], array->shape[i]);
    }
    return true;
}

static pk_status run_get(operation *op)
{
    return pk_array_get(op->subject, op->data, op->count, &op->result);
}

static VALUE array_get(int count, VALUE *keys, VALUE self)
{
    const wrapper *array = array_of(self);
    int64_t indices[MAX_RANK];
    if (find_element(array, keys, (size_t)count, indices))
        return operation_run(
            &(operation){run_get, array->owner, array->value, indices, array->rank});
    if (count == 1 && (SYMBOL_P(keys[0]) || RB_TYPE_P(keys[0], T_STRING)) && !is_ellipsis(keys[0]))
        return value_get(self, keys[0]);
    return index_array(array, keys, (size_t)count, false);
}

static pk_status run_set(operation *op)
{
    return pk_array_set(op->subject, op->data, op->count, op->item);
}

static VALUE array_set(int count, VALUE *args, VALUE self)
{
    rb_check_arity(count, 1, UNLIMITED_ARGUMENTS);
    count--; /* The last is the source. */
    const wrapper *array = array_of(self);
    int64_t indices[MAX_RANK];
    if (find_element(array, args, (size_t)count, indices))
        value_store(&(operation){run_set, array->owner, array->value, indices, array->rank},
                    args[count]);
    else
        index_array(array, args, (size_t)count, true);
    return args[count];
}

/* ---- Other methods ---- */

static pk_status run_builtins(operation *op)
{
    return pk_eval(op->owner->handle, "CU", &op->result);
}

/* The namespace CU of the array's own context. */
static VALUE array_builtins(VALUE self)
{
    if (array_of(self)->owner->closed || !array_of(self)->owner->handle)
        errors_raise(PK_ERR_STATE, "the context is closed");
    return operation_run(&(operation){run_builtins, array_of(self)->owner});
}

static VALUE array_shape(VALUE self)
{
    const wrapper *array = array_of(self);
    VALUE shape = rb_ary_new_capa((long)array->rank);
    for (size_t i = 0; i < array->rank; i++)
        rb_ary_push(shape, LONG2NUM(array->shape[i]));
    return shape;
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
    rb_define_private_method(class, "builtins", array_builtins, 0);
    return class;
}
