/* atomics.c: PTX atomics. All are sequentially consistent, whatever scope the instruction names. */
#include "backend/cpu/abi.h"

#include <stdbool.h>

static s64 sign_extend(u64 value, u32 bits)
{
    return (s64)(value << (64 - bits)) >> (64 - bits);
}

static u64 add_floats(u64 a, u64 b, u32 bits)
{
    union {
        u64 bits;
        f32 narrow;
        f64 wide;
    } x = {a}, y = {b};
    if (bits == 64)
        x.wide += y.wide;
    else
        x.narrow += y.narrow;
    return x.bits;
}

static u64 flushed(u64 single)
{
    return single & 0x7f800000 ? single : single & 0x80000000;
}

static u64 add_halves(u64 a, u64 b, u32 bits, cpu_format format)
{
    u64 result = 0;
    for (u32 at = 0; at < bits; at += 16) {
        f64 sum = cpu_widen((u32)(a >> at), format) + cpu_widen((u32)(b >> at), format);
        result |= (u64)cpu_narrow(sum, format, ROUND_NEAREST) << at;
    }
    return result;
}

u64 cpu_combine(cpu_combination combination, u32 bits, u64 old, u64 b, u64 c)
{
    switch (combination) {
    case COMBINE_ADD:
        return old + b;
    case COMBINE_AND:
        return old & b;
    case COMBINE_OR:
        return old | b;
    case COMBINE_XOR:
        return old ^ b;
    case COMBINE_MIN:
        return old < b ? old : b;
    case COMBINE_MAX:
        return old > b ? old : b;
    case COMBINE_MIN_SIGNED:
        return sign_extend(old, bits) < sign_extend(b, bits) ? old : b;
    case COMBINE_MAX_SIGNED:
        return sign_extend(old, bits) > sign_extend(b, bits) ? old : b;
    case COMBINE_INC:
        return old >= b ? 0 : old + 1;
    case COMBINE_DEC:
        return old == 0 || old > b ? b : old - 1;
    case COMBINE_EXCHANGE:
        return b;
    case COMBINE_CAS:
        return old == b ? c : old;
    case COMBINE_ADD_FLOAT:
        return add_floats(old, b, bits);
    case COMBINE_ADD_FLUSHING:
        return flushed(add_floats(flushed(old), flushed(b), bits));
    case COMBINE_ADD_F16:
        return add_halves(old, b, bits, FORMAT_F16);
    case COMBINE_ADD_BF16:
        return add_halves(old, b, bits, FORMAT_BF16);
    }
    return old;
}

#define RETURN_UPDATED(type)                                                                       \
    do {                                                                                           \
        type *place = cpu_pointer(address), old = __atomic_load_n(place, __ATOMIC_RELAXED);        \
        while (!__atomic_compare_exchange_n(place, &old,                                           \
                                            (type)cpu_combine(combination, bits, old, b, c), true, \
                                            __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))                   \
            continue;                                                                              \
        return old;                                                                                \
    } while (0)

u64 cpu_atomic(u64 address, u32 combination, u32 bits, u64 b, u64 c)
{
    /* A fast path for contended counters, which fetches the cache line only once. */
    if (combination == COMBINE_ADD && bits == 32)
        return __atomic_fetch_add((u32 *)cpu_pointer(address), (u32)b, __ATOMIC_SEQ_CST);
    if (combination == COMBINE_ADD && bits == 64)
        return __atomic_fetch_add((u64 *)cpu_pointer(address), b, __ATOMIC_SEQ_CST);
    if (bits == 16)
        RETURN_UPDATED(uint16_t);
    if (bits == 32)
        RETURN_UPDATED(u32);
    RETURN_UPDATED(u64);
}

/* Uses an atomic update of a shared word, because ThreadSanitizer does not support fences. */
void cpu_fence(void)
{
    static u32 word;
    __atomic_fetch_add(&word, 1, __ATOMIC_SEQ_CST);
}
