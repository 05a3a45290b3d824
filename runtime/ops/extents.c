/* extents.c: NumPy's broadcasting, and the order of a result. */
#include "ops/extents.h"

#include "array/view.h"

pk_status extents_broadcast(extents *shape, const int64_t *other, size_t rank)
{
    for (size_t back = 1; back <= rank && back <= shape->rank; back++) {
        int64_t ours = shape->sizes[shape->rank - back], theirs = other[rank - back];
        if (ours != theirs && ours != 1 && theirs != 1)
            return view_refuse_shapes("shapes %s and %s do not broadcast together", shape->sizes,
                                      shape->rank, other, rank);
    }
    size_t total = rank > shape->rank ? rank : shape->rank;
    for (size_t back = 1; back <= total; back++) {
        int64_t ours = back <= shape->rank ? shape->sizes[shape->rank - back] : 1;
        shape->sizes[total - back] = ours == 1 && back <= rank ? other[rank - back] : ours;
    }
    shape->rank = total;
    return PK_OK;
}

pk_order order_of_result(const pk_value *inputs, size_t count)
{
    pk_order order = PK_ORDER_C;
    for (size_t i = 0; i < count; i++) {
        const array *a = value_array(inputs[i]);
        if (!a || !a->rank)
            continue;
        if (a->order == PK_ORDER_C)
            return PK_ORDER_C;
        order = PK_ORDER_F;
    }
    return order;
}
