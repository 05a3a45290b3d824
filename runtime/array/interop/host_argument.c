/* host_argument.c: copies host buffers into arrays for a launch, and back.
 *
 * Arguments that overlap become views of one buffer. So the kernel sees its own writes through
 * either pointer, and copying one back cannot undo another. */
#include "array/interop/host_argument.h"

#include "array/layout.h"
#include "array/memory/buffer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    layout host;
    byte_range addresses;
    size_t group;   /* the index of the first argument that shares its buffer */
    bool is_repeat; /* it has the very same elements as an earlier argument */
} argument_place;

static pk_status read_source(const host_argument *argument, layout *out)
{
    pk_memory memory;
    TRY(value_memory(argument->source, &memory));
    TRY(layout_of_memory(&memory, out));
    if (!out->rank) {
        out->rank = 1;
        out->shape[0] = 1;
        out->strides[0] = (int64_t)pk_type_size(out->type);
    }
    out->offset = (uintptr_t)out->data; /* so that layout_range() gives addresses */
    return PK_OK;
}

static pk_status check_writable(const layout *host)
{
    if (host->is_read_only)
        return error_set(PK_ERR_VALUE, "the kernel may write here, and this memory is read-only");
    for (size_t d = 0; d < host->rank; d++) {
        if (host->shape[d] > 1 && !host->strides[d] && layout_count(host))
            return error_set(PK_ERR_VALUE, "the kernel may write here, and this memory is "
                                           "broadcast: pass a copy of it");
    }
    return PK_OK;
}

/* ---- Overlap ---- */

static bool are_equal(const layout *a, const layout *b)
{
    return a->data == b->data && a->type == b->type && a->is_swapped == b->is_swapped &&
           a->order == b->order && layout_same_shape(a, b) &&
           memcmp(a->strides, b->strides, a->rank * sizeof *a->strides) == 0;
}

/* Whether their bytes will lie as far apart on the device as they do on the host. */
static bool keep_their_distance(const layout *a, const layout *b)
{
    size_t size = pk_type_size(a->type);
    if (!layout_is_in_order(a) || !layout_is_in_order(b) || a->is_swapped != b->is_swapped)
        return false;
    return !a->is_swapped || (size == pk_type_size(b->type) && (a->offset - b->offset) % size == 0);
}

/* `bits` has one bit for each byte of `within`. With `sets`, this sets the bits of the layout's
 * elements. Otherwise it returns whether any of them is set. */
static bool visit_bytes(const layout *l, byte_range within, unsigned char *bits, bool sets)
{
    int64_t index[ARRAY_MAX_RANK] = {0};
    size_t at = l->offset - within.begin, size = pk_type_size(l->type);
    for (size_t left = layout_count(l); left; left--) {
        for (size_t byte = at; byte != at + size; byte++) {
            if (byte >= range_size(within))
                continue;
            if (sets)
                bits[byte / 8] |= 1U << byte % 8;
            else if (bits[byte / 8] >> byte % 8 & 1)
                return true;
        }
        at += (size_t)layout_step(l, index);
    }
    return false;
}

/* Two ranges may overlap and still have no byte in common, as the columns of a matrix do. */
static pk_status check_disjoint(const argument_place *a, const argument_place *b)
{
    byte_range common = range_intersect(a->addresses, b->addresses);
    unsigned char *bits = calloc(range_size(common) / 8 + 1, 1);
    if (!bits)
        return error_no_memory();
    visit_bytes(&a->host, common, bits, true);
    bool meet = visit_bytes(&b->host, common, bits, false);
    free(bits);
    return meet ? error_set(PK_ERR_VALUE,
                            "it overlaps an earlier argument in another layout, and the "
                            "kernel may write both: pass a copy of one")
                : PK_OK;
}

static void join(argument_place *places, size_t count, size_t a, size_t b)
{
    size_t kept = a < b ? a : b, gone = a < b ? b : a;
    for (size_t i = 0; i < count; i++) {
        if (places[i].group == gone)
            places[i].group = kept;
    }
}

static pk_status find_group(const host_argument *arguments, argument_place *places, size_t index)
{
    argument_place *own = &places[index];
    TRY(read_source(&arguments[index], &own->host));
    /* Its owner may mean rows or columns, and the wrong guess would give wrong values. */
    if (own->host.order == PK_ORDER_C && layout_is_contiguous(&own->host))
        TRY(layout_check_in_order(&own->host));
    if (arguments[index].writes)
        TRY(check_writable(&own->host));
    own->addresses = layout_range(&own->host);
    own->group = index;
    own->is_repeat = false;
    for (size_t i = 0; i < index; i++) {
        if (!range_overlaps(own->addresses, places[i].addresses))
            continue;
        bool is_equal = are_equal(&own->host, &places[i].host);
        own->is_repeat |= is_equal;
        if (is_equal || keep_their_distance(&own->host, &places[i].host))
            join(places, index + 1, own->group, places[i].group);
        else if (arguments[index].writes && arguments[i].writes)
            TRY(check_disjoint(own, &places[i]));
    }
    return PK_OK;
}

/* ---- Copies ---- */

static pk_status pack(const layout *host, layout *out, size_t *bytes)
{
    return layout_pack(out, host->type, host->shape, host->rank, host->order, bytes);
}

/* Finds the host addresses that the group's buffer stands for. Their start is lowered, so that the
 * argument with the strictest alignment gets it. */
static pk_status measure_group(const host_argument *arguments, const argument_place *places,
                               size_t count, size_t group, byte_range *out)
{
    size_t strictest = group;
    *out = (byte_range){SIZE_MAX, 0};
    for (size_t i = group; i < count; i++) {
        if (places[i].group != group)
            continue;
        layout packed;
        size_t bytes = 0, first = places[i].host.offset;
        TRY(pack(&places[i].host, &packed, &bytes));
        *out = range_hull(*out, (byte_range){first, first + bytes});
        if (arguments[i].alignment > arguments[strictest].alignment)
            strictest = i;
    }
    out->begin -=
        (out->begin - places[strictest].host.offset) & (arguments[strictest].alignment - 1);
    return PK_OK;
}

static pk_status copy_in(host_argument *argument, const argument_place *place, buffer *b,
                         size_t start)
{
    layout inside;
    size_t bytes = 0;
    TRY(pack(&place->host, &inside, &bytes));
    inside.buffer = b;
    inside.offset = place->host.offset - start;
    TRY(array_from_layout(&inside, true, &argument->array));
    return place->is_repeat ? PK_OK : layout_copy(&inside, &place->host);
}

static pk_status copy_all_in(array_context *arrays, host_argument *arguments,
                             argument_place *places, size_t count, size_t *culprit)
{
    for (*culprit = 0; *culprit < count; ++*culprit)
        TRY(find_group(arguments, places, *culprit));
    for (size_t group = 0; group < count; group++) {
        if (places[group].group != group)
            continue;
        byte_range extent;
        buffer *b = NULL;
        *culprit = group;
        TRY(measure_group(arguments, places, count, group, &extent));
        TRY(buffer_new(arrays, range_size(extent), 0, &b));
        pk_status status = PK_OK;
        for (size_t i = group; status == PK_OK && i < count; i++) {
            if (places[i].group == group)
                status = copy_in(&arguments[i], &places[i], b, extent.begin);
        }
        object_release(&b->base);
        TRY(status);
    }
    return PK_OK;
}

pk_status host_arguments_copy_in(array_context *arrays, host_argument *arguments, size_t count,
                                 size_t *culprit)
{
    *culprit = 0;
    argument_place *places = malloc(count * sizeof *places);
    pk_status status =
        places ? copy_all_in(arrays, arguments, places, count, culprit) : error_no_memory();
    free(places);
    return status;
}

pk_status host_argument_copy_back(const host_argument *argument)
{
    layout host, inside;
    TRY(read_source(argument, &host));
    layout_of_array(value_array(argument->array), &inside);
    return layout_copy(&host, &inside);
}
