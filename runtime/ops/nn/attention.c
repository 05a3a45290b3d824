/* attention.c: checks the arguments of nn.scaled_dot_product_attention, and lays out its result. */
#include "ops/nn/attention.h"

#include "array/view.h"

#include <math.h>

/* Dimensions, counted from the end. */
enum { SIZE = 1, TOKENS, HEADS };

static int64_t size_of(const array *a, size_t back)
{
    return back > a->rank ? 1 : a->shape[a->rank - back];
}

static void check_operands(op_call *c, const array *query, const array *key, const array *value)
{
    if (!element_is_float(query->type) || query->element_size == 1 || key->type != query->type ||
        value->type != query->type)
        call_fail(c, PK_ERR_TYPE,
                  "the query, key and value must have one type: float16, bfloat16, float32 or "
                  "float64 (got %s, %s and %s)",
                  pk_type_name(query->type), pk_type_name(key->type), pk_type_name(value->type));
    if (query->rank < TOKENS || key->rank < TOKENS || value->rank < TOKENS)
        call_fail(c, PK_ERR_VALUE,
                  "the query, key and value need at least 2 dimensions (got %zu, %zu and %zu)",
                  (size_t)query->rank, (size_t)key->rank, (size_t)value->rank);
    if (size_of(query, SIZE) != size_of(key, SIZE))
        call_refuse_shapes(c, "a query of shape %s and a key of shape %s differ in head size",
                           query, key);
    if (size_of(key, TOKENS) != size_of(value, TOKENS))
        call_refuse_shapes(c, "a key of shape %s and a value of shape %s differ in tokens", key,
                           value);
}

/* Broadcasts the result's shape with the leading dimensions of the key or the value. */
static void broadcast_with(op_call *c, extents *shape, const array *query, const array *other,
                           bool has_groups)
{
    int64_t ours = size_of(query, HEADS), theirs = size_of(other, HEADS);
    bool divides = theirs ? ours % theirs == 0 : !ours;
    if (has_groups && !divides)
        call_refuse_shapes(c, "the heads of a query of shape %s are no multiple of those of %s",
                           query, other);
    if (!has_groups && divides && theirs != ours && theirs != 1 && ours)
        call_refuse_shapes(c, "a query of shape %s has more heads than %s: pass enable_gqa", query,
                           other);
    if (!call_ok(c))
        return;
    extents leading;
    extents_of(other, &leading);
    leading.rank -= TOKENS;
    if (has_groups && leading.rank)
        leading.sizes[leading.rank - 1] = 1;
    if (extents_broadcast(shape, leading.sizes, leading.rank) != PK_OK)
        call_refuse_shapes(c, "the leading dimensions of shapes %s and %s do not broadcast", query,
                           other);
}

static void check_mask(op_call *c, const array *mask, const extents *scores)
{
    if (mask->type != PK_TYPE_BOOL && !element_is_float(mask->type))
        call_fail(c, PK_ERR_TYPE, "'attn_mask' must be booleans or floats (got %s)",
                  pk_type_name(mask->type));
    bool fits = mask->rank <= scores->rank;
    for (size_t back = 1; fits && back <= mask->rank; back++)
        fits =
            size_of(mask, back) == 1 || size_of(mask, back) == scores->sizes[scores->rank - back];
    if (!fits)
        (void)ATTEMPT(c, view_refuse_shapes("a mask of shape %s does not broadcast to the scores, "
                                            "of shape %s",
                                            mask->shape, mask->rank, scores->sizes, scores->rank));
}

/* A token's heads are adjacent, so that joining them again needs no copy. A packed query with three
 * dimensions may have a batch in place of heads, so its result is packed too. */
static pk_value new_result(op_call *c, const array *query, extents shape)
{
    if (shape.rank < HEADS || (shape.rank == HEADS && view_is_packed_by_rows(query)))
        return call_new_array(c, query->type, shape.sizes, shape.rank);
    int64_t *heads = &shape.sizes[shape.rank - HEADS], tokens = heads[1];
    heads[1] = heads[0];
    heads[0] = tokens;
    return CALL(c, swapaxes, call_new_array(c, query->type, shape.sizes, shape.rank),
                pk_int(-HEADS), pk_int(-TOKENS));
}

static const array *repeat_heads(op_call *c, const array *a, int64_t heads)
{
    pk_value times = pk_int(heads / size_of(a, HEADS));
    return call_array(c, CALL(c, repeat, array_value(a), times, pk_int(-HEADS)));
}

static pk_value scaled_dot_product_attention(op_call *c, const pk_value *args)
{
    const array *query = call_array(c, args[0]), *key = call_array(c, args[1]);
    const array *value = call_array(c, args[2]);
    const array *mask = args[3].tag == PK_NIL ? NULL : call_array(c, args[3]);
    if (call_real(c, args[4], "dropout_p") != 0)
        return call_fail(c, PK_ERR_UNSUPPORTED, "'dropout_p' must be 0: there is no dropout");
    bool is_causal = call_flag(c, args[5], "is_causal");
    double scale = args[6].tag == PK_NIL ? 1 / sqrt(fmax(1, (double)size_of(query, SIZE)))
                                         : call_real(c, args[6], "scale");
    bool has_groups = call_flag(c, args[7], "enable_gqa");
    check_operands(c, query, key, value);
    if (!call_ok(c))
        return pk_nil();

    extents shape;
    extents_of(query, &shape);
    shape.rank -= TOKENS;
    broadcast_with(c, &shape, query, key, has_groups);
    broadcast_with(c, &shape, query, value, has_groups);
    int64_t heads = shape.rank ? shape.sizes[shape.rank - 1] : 1;
    shape.sizes[shape.rank++] = size_of(query, TOKENS);
    shape.sizes[shape.rank++] = size_of(key, TOKENS);
    if (mask)
        check_mask(c, mask, &shape);
    shape.sizes[shape.rank - SIZE] = size_of(value, SIZE);
    pk_value result = new_result(c, query, shape);
    if (!call_array(c, result)->element_count || !size_of(key, TOKENS))
        return result;

    int64_t key_heads = size_of(key, HEADS), value_heads = size_of(value, HEADS);
    if (key_heads != value_heads && key_heads > 1 && value_heads > 1) {
        key = repeat_heads(c, key, heads);
        value = repeat_heads(c, value, heads);
        key_heads = heads;
    }
    int64_t group = heads / (key_heads > 1 ? key_heads : value_heads);
    attention a = {{query, key, value, mask, value_array(result)}, group, scale, is_causal};
    if (call_ok(c))
        attention_launch(c, &a);
    return result;
}

const function_row attention_functions[] = {
    {"nn.scaled_dot_product_attention",
     "@query, @key, @value, @attn_mask=nil, dropout_p=0, is_causal=false, *, scale=nil, "
     "enable_gqa=false",
     "gives softmax(query @ key.mT * scale + attn_mask) @ value", scaled_dot_product_attention},
    {NULL},
};
