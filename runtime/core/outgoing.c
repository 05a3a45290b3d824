/* outgoing.c: decides whether a host gets arrays of rank 0, or their numbers. */
#include "core/outgoing.h"

#include "core/os/stack.h"

static _Thread_local bool goes_to_native_code;

static pk_status convert(pk_value value, pk_value *out)
{
    if (value.tag != PK_ARRAY) {
        TRY(stack_check(0));
        return value_map_items(value, outgoing_convert, out);
    }
    const object_class *class = value.as.object->class;
    if (class->host_takes(value.as.object) && !goes_to_native_code) {
        *out = pk_retain(value);
        return PK_OK;
    }
    TRY(class->number(value.as.object, out));
    out->reserved = 0; /* The host's own numbers have no type. */
    return PK_OK;
}

pk_status outgoing_convert(pk_value *value)
{
    pk_value original = *value;
    if (!value_holds_rank_0(original))
        return PK_OK;
    *value = pk_nil();
    pk_status status = convert(original, value);
    pk_release(original);
    return status;
}

bool outgoing_set_native(bool is_native)
{
    bool before = goes_to_native_code;
    goes_to_native_code = is_native;
    return before;
}
