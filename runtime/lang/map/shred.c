/* shred.c: the builtin shred. shred(o).m is o.m if o has that member. Otherwise it is a column,
 * whose element i is o[i].m. A column copies nothing: it reads its source at each access. */
#include "lang/map/map.h"

#include "core/outgoing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Reading or releasing a column of columns recurses, so their depth is limited. */
enum { MAX_DEPTH = 64 };

/* Either a shredded value, which has an empty name, or one of its columns. */
typedef struct {
    pk_object base;
    pk_value source;
    unsigned depth;
    char name[];
} shredded;

static const object_class shredded_class, column_class;

static pk_status wrap(const object_class *class, pk_value source, const char *name, pk_value *out)
{
    const shredded *inner = value_as(source, &column_class);
    if (inner && inner->depth == MAX_DEPTH)
        return error_set(PK_ERR_VALUE, "shredded members nest at most %d deep", MAX_DEPTH);
    size_t size = strlen(name) + 1;
    shredded *self = object_new(class, sizeof *self + size);
    if (!self)
        return PK_ERR_MEMORY;
    self->source = pk_retain(source);
    self->depth = inner ? inner->depth + 1 : 1;
    memcpy(self->name, name, size);
    *out = value_of(PK_OBJECT, self);
    /* Convert the source here, because a host reads columns with pk_get(), which does not
     * convert. */
    return value_keep_if(outgoing_convert(&self->source), out);
}

static void destroy(pk_object *object)
{
    pk_release(((shredded *)object)->source);
    free(object);
}

static pk_status column_length(pk_object *object, int64_t *out)
{
    return pk_length(((shredded *)object)->source, out);
}

pk_status shred_checked_get(pk_value sequence, int64_t index, pk_value *out)
{
    int64_t length;
    TRY(pk_length(sequence, &length));
    TRY(value_check_index(index, length));
    return pk_get(sequence, index, out);
}

static pk_status column_get(pk_object *object, int64_t index, pk_value *out)
{
    const shredded *self = (shredded *)object;
    pk_value element;
    TRY(shred_checked_get(self->source, index, &element));
    pk_status status = pk_member(element, self->name, out);
    pk_release(element);
    if (status != PK_OK)
        return error_prefix(status, "element %" PRId64 " of a shredded sequence: ", index);
    return PK_OK;
}

static pk_status column_describe(pk_object *object, text *out)
{
    const shredded *self = (shredded *)object;
    text_format(out, "<member %s of each element of a %s>", self->name, value_kind(self->source));
    return PK_OK;
}

static const object_class column_class = {.name = "shredded member",
                                          .destroy = destroy,
                                          .length = column_length,
                                          .get = column_get,
                                          .describe = column_describe};

static pk_status shredded_member(pk_object *object, const char *name, pk_value *out)
{
    pk_value source = ((shredded *)object)->source;
    pk_status status = pk_member(source, name, out);
    if (status != PK_ERR_NAME || !(pk_traits(source) & PK_SEQUENCE))
        return status;
    return wrap(&column_class, source, name, out);
}

static const object_class shredded_class = {
    .name = "shredded value", .destroy = destroy, .member = shredded_member};

pk_status shred_new(pk_value source, pk_value *out)
{
    if (!value_is_handle(source) || source.tag == PK_STRING || value_is_rank_0(source))
        return error_set(PK_ERR_TYPE, "shred takes a sequence or a record (got %s)",
                         value_kind(source));
    if (!value_as(source, &shredded_class))
        return wrap(&shredded_class, source, "", out);
    *out = pk_retain(source);
    return PK_OK;
}
