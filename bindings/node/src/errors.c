/* errors.c: turns a failed status into a JavaScript exception. */
#include "binding.h"

pk_status errors_create(binding *b, pk_status status, const char *message, napi_value *out)
{
    napi_value args[2];
    TRY_JS(napi_create_int32(b->env, (int32_t)status, &args[0]));
    TRY_JS(napi_create_string_utf8(b->env, message, NAPI_AUTO_LENGTH, &args[1]));
    return helper_call(b, HELPER_ERROR, args, 2, out);
}

void errors_throw(binding *b, pk_status status)
{
    bool is_pending = false;
    napi_value error = NULL;
    napi_is_exception_pending(b->env, &is_pending);
    if (!is_pending && errors_create(b, status, pk_last_error(), &error) == PK_OK)
        napi_throw(b->env, error);
}
