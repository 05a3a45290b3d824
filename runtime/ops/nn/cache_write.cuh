/* cache_write.cuh: stores the keys and values of tokens in their slots. paged.c defines Element,
 * Slot, THREADS and ITEMS. Strides count elements. */
typedef Element::Stored Stored;

struct Strides {
    i64 token, head, element;
};

struct Writing {
    Strides key, value, cache;
    i64 block_stride, value_offset, block_size, slot_count, slot_stride;
    i64 first_token, end_token;
    u32 size, elements; /* of a head, and of all the heads of a token */
};

/* The blocks with one x take one token. Where slots repeat, only the last token is stored. */
extern "C" __global__ void polykern_cache_write(Stored *cache, const Stored *key,
                                                const Stored *value, const Slot::Stored *slots,
                                                Writing g)
{
    release_dependents();
    i64 token = g.first_token + blockIdx.x;
    u32 first = blockIdx.y * THREADS * ITEMS + threadIdx.x, head[ITEMS], element[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        head[i] = (first + i * THREADS) / g.size;
        element[i] = (first + i * THREADS) % g.size;
    }
    wait_for_parents();
    i64 slot = slots[token * g.slot_stride];
    Stored k[ITEMS] = {}, v[ITEMS] = {};
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (first + i * THREADS < g.elements) {
            k[i] = key[token * g.key.token + head[i] * g.key.head + element[i] * g.key.element];
            v[i] = value[token * g.value.token + head[i] * g.value.head +
                         element[i] * g.value.element];
        }
    }
    bool is_replaced = false;
    for (i64 later = token + 1 + threadIdx.x; later < g.end_token; later += THREADS)
        is_replaced |= slots[later * g.slot_stride] == slot;
    if (__syncthreads_or(is_replaced) || (u64)slot >= g.slot_count)
        return;
    cache += slot / g.block_size * g.block_stride + slot % g.block_size * g.cache.token;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (first + i * THREADS < g.elements) {
            Stored *to = cache + head[i] * g.cache.head + element[i] * g.cache.element;
            to[0] = k[i];
            to[g.value_offset] = v[i];
        }
    }
}
