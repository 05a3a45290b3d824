/* user_stream.c: an explicit stream as a value, which retains the context. */
#include "schedule/user_stream.h"

#include <stdlib.h>

static void destroy(pk_object *object)
{
    user_stream *self = (user_stream *)object;
    scheduler *s = self->sched;
    if (!sched_is_inherited(s)) {
        sched_lock(s);
        sched_forget(s, &self->order);
        sched_unlock(s);
    }
    free(self);
}

static const object_class stream_class = {.name = "stream", .destroy = destroy};

pk_status user_stream_new(scheduler *s, pk_value *out)
{
    user_stream *self = object_new_owned(&stream_class, sizeof *self, s->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->sched = s;
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

user_stream *user_stream_of(pk_value value)
{
    return value_as(value, &stream_class);
}

pk_status user_stream_check(const user_stream *self, const scheduler *s)
{
    if (self->sched != s)
        return error_set(PK_ERR_STATE, "the stream belongs to another context");
    return self->is_destroyed ? error_set(PK_ERR_STATE, "the stream was destroyed") : PK_OK;
}
