/* convert.c: converts Ruby objects to runtime values, and back.
 *
 * Numbers and strings are passed exactly. The runtime decides whether a number fits an element or a
 * parameter. */
#include "binding.h"

/* Converts the objects that need no new reference: scalars, and Values, which the caller keeps
 * alive. Returns false for any other object. */
static bool borrow(VALUE object, pk_value *out)
{
    const wrapper *wrapped = NULL;
    if (FIXNUM_P(object))
        *out = pk_int(FIX2LONG(object));
    else if (RB_FLOAT_TYPE_P(object))
        *out = pk_float(RFLOAT_VALUE(object));
    else if ((wrapped = value_unwrap(object)))
        *out = wrapped->value;
    else if (object == Qtrue || object == Qfalse)
        *out = pk_bool(object == Qtrue);
    else if (NIL_P(object))
        *out = pk_nil();
    else
        return false;
    return true;
}

static pk_value big_integer_in(VALUE integer)
{
    uint64_t magnitude = 0;
    int sign =
        rb_integer_pack(integer, &magnitude, 1, sizeof magnitude, 0, INTEGER_PACK_LITTLE_ENDIAN);
    if (sign == 1)
        return pk_uint(magnitude);
    if (sign == -1 && magnitude - 1 <= INT64_MAX)
        return pk_int(-(int64_t)(magnitude - 1) - 1);
    errors_raise(PK_ERR_VALUE, "an integer %s does not fit in 64 bits",
                 sign > 0 ? "above 2**64 - 1" : "below -2**63");
}

/* A binary String is assumed to be UTF-8. Files read in the C locale give such Strings. */
static VALUE utf8_of(VALUE text)
{
    VALUE string = SYMBOL_P(text) ? rb_sym2str(text) : text;
    int encoding = rb_enc_get_index(string);
    if (encoding == rb_utf8_encindex() || encoding == rb_usascii_encindex() ||
        encoding == rb_ascii8bit_encindex())
        return string;
    return rb_str_encode(string, rb_enc_from_encoding(rb_utf8_encoding()), 0, Qnil);
}

VALUE convert_text(VALUE text, const char *what)
{
    if (!SYMBOL_P(text) && !RB_TYPE_P(text, T_STRING))
        errors_raise(PK_ERR_TYPE, "%s must be a String, not %s", what, rb_obj_classname(text));
    VALUE string = utf8_of(text);
    VALUE copy = rb_utf8_str_new(RSTRING_PTR(string), RSTRING_LEN(string));
    RB_GC_GUARD(string);
    if (strlen(RSTRING_PTR(copy)) != (size_t)RSTRING_LEN(copy))
        errors_raise(PK_ERR_VALUE, "%s holds a NUL character", what);
    return rb_obj_freeze(copy);
}

static pk_value string_in(VALUE text)
{
    VALUE string = utf8_of(text);
    pk_value value;
    errors_check(pk_string(RSTRING_PTR(string), (size_t)RSTRING_LEN(string), &value));
    RB_GC_GUARD(string);
    return value;
}

static pk_value complex_in(VALUE number)
{
    pk_value value;
    double real = NUM2DBL(rb_complex_real(number)), imaginary = NUM2DBL(rb_complex_imag(number));
    errors_check(pk_complex(real, imaginary, &value));
    return value;
}

pk_value convert_in(context *owner, VALUE object)
{
    pk_value value;
    if (borrow(object, &value))
        return pk_retain(value);
    if (RB_TYPE_P(object, T_BIGNUM))
        return big_integer_in(object);
    if (RB_TYPE_P(object, T_STRING) || SYMBOL_P(object))
        return string_in(object);
    if (RB_TYPE_P(object, T_ARRAY))
        return host_wrap(owner, object);
    if (RB_TYPE_P(object, T_COMPLEX))
        return complex_in(object);
    if (RTEST(rb_obj_is_kind_of(object, rb_cNumeric)))
        return pk_float(NUM2DBL(object));
    if (RTEST(rb_obj_is_kind_of(object, rb_cRange)))
        return host_wrap(owner, rb_obj_freeze(rb_Array(object)));
    if (rb_respond_to(object, rb_intern("to_path")))
        return string_in(rb_get_path(object));
    return host_wrap(owner, object);
}

typedef struct {
    context *owner;
    const VALUE *objects;
    pk_value *values;
    size_t count, borrowed, done; /* values from `borrowed` up to `done` are owned */
    convert_user *use;
    void *data;
} conversion;

static VALUE convert_rest(VALUE data)
{
    conversion *c = DATA_OF(conversion, data);
    for (; c->done < c->count; c->done++)
        c->values[c->done] = convert_in(c->owner, c->objects[c->done]);
    return c->use(c->data, c->values, c->count);
}

static VALUE release_rest(VALUE data)
{
    const conversion *c = DATA_OF(conversion, data);
    for (size_t i = c->borrowed; i < c->done; i++)
        pk_release(c->values[i]);
    host_clean_up();
    return Qnil;
}

VALUE convert_all(context *owner, const VALUE *objects, size_t count, convert_user *use, void *data)
{
    VALUE storage = 0, result;
    pk_value *values = ALLOCV_N(pk_value, storage, count + 1);
    size_t borrowed = 0;
    while (borrowed < count && borrow(objects[borrowed], &values[borrowed]))
        borrowed++;
    if (borrowed == count) {
        result = use(data, values, count);
    } else {
        conversion c = {owner, objects, values, count, borrowed, borrowed, use, data};
        result = rb_ensure(convert_rest, (VALUE)&c, release_rest, (VALUE)&c);
    }
    if (storage)
        ALLOCV_END(storage);
    return result;
}

/* `values` holds the names, and then as many items. */
static VALUE make_record(void *owner, const pk_value *values, size_t count)
{
    VALUE storage = 0;
    size_t length = count / 2;
    const char **names = ALLOCV_N(const char *, storage, length + 1);
    for (size_t i = 0; i < length; i++)
        names[i] = pk_string_text(values[i], NULL);
    pk_value record;
    errors_check(pk_record(names, values + length, length, &record));
    ALLOCV_END(storage);
    return value_wrap(owner, record);
}

/* A Hash that is a keyword's value becomes a record too. NOLINTNEXTLINE(misc-no-recursion) */
static VALUE record_of(context *owner, VALUE hash, bool is_nested)
{
    VALUE pairs = rb_Array(hash), storage = 0;
    long length = RARRAY_LEN(pairs);
    VALUE *objects = ALLOCV_N(VALUE, storage, 2 * length + 1);
    for (long i = 0; i < length; i++) {
        VALUE pair = rb_Array(rb_ary_entry(pairs, i)), item = rb_ary_entry(pair, 1);
        objects[i] = convert_text(rb_ary_entry(pair, 0), "a keyword");
        objects[length + i] =
            !is_nested && RB_TYPE_P(item, T_HASH) ? record_of(owner, item, true) : item;
    }
    VALUE record = convert_all(owner, objects, 2 * (size_t)length, make_record, owner);
    ALLOCV_END(storage);
    return record;
}

VALUE convert_keywords(context *owner, VALUE hash)
{
    return record_of(owner, hash, false);
}

/* Reading a list neither waits nor calls back. NOLINTNEXTLINE(misc-no-recursion) */
static VALUE list_out(context *owner, pk_value list)
{
    if (ruby_stack_check())
        rb_raise(rb_eSysStackError, "a polykern list is nested too deeply");
    int64_t length = 0;
    errors_check(pk_length(list, &length));
    VALUE items = rb_ary_new_capa(length);
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        errors_check(pk_get(list, i, &item));
        rb_ary_push(items, convert_out(owner, item));
    }
    const char *names = pk_tuple_fields(list);
    if (!names || !*names)
        return items;
    VALUE args[] = {items, rb_utf8_str_new_cstr(names)};
    return rb_class_new_instance(2, args, rb_path2class("Polykern::Tuple"));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static VALUE handle_out(context *owner, pk_value value)
{
    VALUE object = Qundef;
    const double *parts = pk_complex_parts(value);
    if (parts) {
        object = rb_dbl_complex_new(parts[0], parts[1]);
    } else if (value.tag == PK_STRING) {
        size_t length = 0;
        const char *text = pk_string_text(value, &length);
        object = rb_utf8_str_new(text, (long)length);
    } else if (value.tag == PK_LIST) {
        object = list_out(owner, value);
    } else if (value.tag == PK_HOST) {
        object = host_object(value);
    }
    if (object == Qundef)
        return value_wrap(owner, value);
    pk_release(value);
    return object;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
VALUE convert_out(context *owner, pk_value value)
{
    switch (value.tag) {
    case PK_NIL:
        return Qnil;
    case PK_BOOL:
        return value.as.i ? Qtrue : Qfalse;
    case PK_INT:
        return LONG2NUM(value.as.i);
    case PK_UINT:
        return ULONG2NUM(value.as.u);
    case PK_FLOAT:
        return DBL2NUM(value.as.f);
    default:
        return handle_out(owner, value);
    }
}
