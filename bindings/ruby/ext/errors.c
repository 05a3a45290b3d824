/* errors.c: turns a pk_status into one of the exceptions of polykern/errors.rb. */
#include "binding.h"

static VALUE exception_for(pk_status status, VALUE message)
{
    VALUE error = rb_path2class("Polykern::Error");
    return rb_funcall(error, rb_intern("for_status"), 2, INT2FIX(status), message);
}

VALUE errors_last(pk_status status)
{
    return exception_for(status, rb_utf8_str_new_cstr(pk_last_error()));
}

void errors_check(pk_status status)
{
    if (status != PK_OK)
        rb_exc_raise(errors_last(status));
}

void errors_raise(pk_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    VALUE message = rb_enc_vsprintf(rb_utf8_encoding(), format, args);
    va_end(args);
    rb_exc_raise(exception_for(status, message));
}
