/* cache_write.cuh: stores the keys and values of tokens in their slots. paged.c defines Element
 * and Slot. Strides count elements. */
typedef Element::Stored Stored;

struct Strides {
    i64 token, head, element;
};

struct Writing {
    Strides key, value, cache;
    i64 block_stride, value_offset, slot_stride, first_token;
    u32 heads, slots;
    u32 block_size, multiplier, shift; /* multiplying and shifting divides by the block's size */
};

/* A block's x is its token, and a thread's x its element. Of the tokens that have the same slot,
 * only the last is stored. */
extern "C" __global__ void polykern_cache_write(Stored *cache, const Stored *key,
                                                const Stored *value, const Slot::Stored *slots,
                                                Writing g, BadIndex *report)
{
    release_dependents();
    wait_for_parents();
    i64 token = g.first_token + blockIdx.x;
    u32 wanted = blockIdx.y * blockDim.y + threadIdx.y, head = min(wanted, g.heads - 1);
    slots += token * g.slot_stride;
    i64 slot = *slots;
    Stored k = key[token * g.key.token + head * g.key.head + threadIdx.x * g.key.element];
    Stored v = value[token * g.value.token + head * g.value.head + threadIdx.x * g.value.element];
    u32 thread = threadIdx.y * blockDim.x + threadIdx.x;
    bool is_replaced = false;
#pragma unroll 1
    for (u32 later = thread + 1; blockIdx.x + later < gridDim.x; later += blockDim.x * blockDim.y)
        is_replaced |= slots[later * g.slot_stride] == slot;
    if (__syncthreads_or(is_replaced) || slot == -1 || wanted != head)
        return;
    if ((u64)slot < g.slots) {
        u32 block = (u64)(u32)slot * g.multiplier >> g.shift;
        cache += block * g.block_stride + ((u32)slot - block * g.block_size) * g.cache.token +
                 head * g.cache.head + threadIdx.x * g.cache.element;
        cache[0] = k;
        cache[g.value_offset] = v;
    } else if (thread == 0) {
        report_bad_index(report, "cache_write was given the slot", slot, -1, g.slots - 1LL);
    }
}
