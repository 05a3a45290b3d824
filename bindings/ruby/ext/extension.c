/* extension.c: what Ruby runs when it loads the extension. */
#include "binding.h"

PK_API void Init_native(void);

void Init_native(void)
{
    VALUE module = rb_define_module("Polykern");
    rb_define_const(module, "VERSION", rb_obj_freeze(rb_utf8_str_new_cstr(pk_version())));
    host_init();
    buffer_init(module);
    value_init(module);
    context_init(module);
}
