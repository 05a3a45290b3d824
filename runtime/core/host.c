/* host.c: a host's own values, seen through its pk_host_ops.
 *
 * Each value carries a class of its own, with just the slots that the host
 * filled in, so the protocol treats it like any other object. */
#include "core/outgoing.h"
#include "core/sized.h"

#include <stdlib.h>

typedef struct {
    pk_object base;
    object_class class;
    const pk_host_ops *ops;
    void *self;
} host_value;

static void host_destroy(pk_object *object)
{
    host_value *host = (host_value *)object;
    if (host->ops->release)
        host->ops->release(host->self);
    free(host);
}

static pk_status host_length(pk_object *object, int64_t *out)
{
    const host_value *host = (host_value *)object;
    TRY(host->ops->length(host->self, out));
    if (*out < 0)
        return error_set(PK_ERR_HOST, "this %s gave a negative length", host->class.name);
    return PK_OK;
}

static pk_status host_get(pk_object *object, int64_t index, pk_value *out)
{
    const host_value *host = (host_value *)object;
    return host->ops->get(host->self, index, out);
}

static pk_status host_set(pk_object *object, int64_t index, pk_value item)
{
    const host_value *host = (host_value *)object;
    pk_value given = pk_retain(item);
    TRY(outgoing_convert(&given));
    pk_status status = host->ops->set(host->self, index, given);
    pk_release(given);
    return status;
}

static pk_status host_member(pk_object *object, const char *name, pk_value *out)
{
    const host_value *host = (host_value *)object;
    return host->ops->member(host->self, name, out);
}

static pk_status host_members(pk_object *object, pk_value *out)
{
    const host_value *host = (host_value *)object;
    return host->ops->members(host->self, out);
}

static pk_status call_converted(const host_value *host, const pk_value *args, size_t count,
                                pk_value *out)
{
    pk_value list, *given = NULL;
    pk_status status = value_new_list(count, &given, &list);
    for (size_t i = 0; status == PK_OK && i < count; i++) {
        given[i] = pk_retain(args[i]);
        status = outgoing_convert(&given[i]);
    }
    if (status == PK_OK)
        status = host->ops->call(host->self, given, count, out);
    pk_release(list);
    return status;
}

static pk_status host_call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const host_value *host = (host_value *)object;
    bool converts = false;
    for (size_t i = 0; i < count; i++)
        converts |= value_holds_rank_0(args[i]);
    bool was_native = outgoing_set_native(false);
    pk_status status = converts ? call_converted(host, args, count, out)
                                : host->ops->call(host->self, args, count, out);
    outgoing_set_native(was_native);
    return status;
}

static pk_status host_memory(pk_object *object, pk_memory *out)
{
    const host_value *host = (host_value *)object;
    return host->ops->memory(host->self, out);
}

pk_status pk_host(const pk_host_ops *ops, void *self, pk_value *out)
{
    *out = pk_nil();
    pk_host_ops known;
    TRY(sized_read(&known, sizeof known, ops, SIZE_THROUGH(pk_host_ops, memory), "pk_host_ops"));
    host_value *host = object_new(NULL, sizeof *host);
    if (!host)
        return PK_ERR_MEMORY;
    host->class = (object_class){
        .name = known.kind ? known.kind : "host value",
        .destroy = host_destroy,
        .length = known.length ? host_length : NULL,
        .get = known.get ? host_get : NULL,
        .set = known.set ? host_set : NULL,
        .member = known.member ? host_member : NULL,
        .member_names = known.members ? host_members : NULL,
        .call = known.call ? host_call : NULL,
        .memory = known.memory ? host_memory : NULL,
    };
    host->base.class = &host->class;
    host->ops = ops;
    host->self = self;
    *out = value_of(PK_HOST, host);
    return PK_OK;
}

pk_status pk_host_tuple(const pk_host_ops *ops, void *self, pk_value *out)
{
    TRY(pk_host(ops, self, out));
    ((host_value *)out->as.object)->class.is_tuple = true;
    return PK_OK;
}

void *pk_host_self(pk_value value, const pk_host_ops *ops)
{
    if (value.tag != PK_HOST)
        return NULL;
    const host_value *host = (host_value *)value.as.object;
    return host->ops == ops ? host->self : NULL;
}
