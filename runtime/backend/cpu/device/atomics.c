/* atomics.c: PTX atomics. All are sequentially consistent, whatever scope the instruction names. */
#include "backend/cpu/abi.h"

#include <sched.h>
#include <stdbool.h>
#include <string.h>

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

/* Each operation on halves is listed for f16, and then for bf16. */
static u64 combine_halves(cpu_combination combination, u32 bits, u64 a, u64 b)
{
    cpu_format format = (combination - COMBINE_ADD_F16) % 2 ? FORMAT_BF16 : FORMAT_F16;
    u64 result = 0;
    for (u32 at = 0; at < bits; at += 16) {
        f64 x = cpu_widen((u32)(a >> at), format), y = cpu_widen((u32)(b >> at), format);
        f64 value = combination >= COMBINE_MAX_F16   ? cpu_max(x, y, false)
                    : combination >= COMBINE_MIN_F16 ? cpu_min(x, y, false)
                                                     : x + y;
        result |= (u64)cpu_narrow(value, format, ROUND_NEAREST) << at;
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
    default:
        return combine_halves(combination, bits, old, b);
    }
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

/* An exchange, a compare-and-swap, or else a load. `words` has the operands b and c, and gets the
 * old value. Not every processor has such an instruction, so a lock makes these atomic among
 * themselves. */
void cpu_atomic128(u64 address, u32 combination, u64 *words)
{
    static bool is_locked;
    u64 *place = cpu_pointer(address), old[2];
    while (__atomic_test_and_set(&is_locked, __ATOMIC_SEQ_CST))
        sched_yield();
    memcpy(old, place, sizeof old);
    if (combination == COMBINE_EXCHANGE)
        memcpy(place, words, sizeof old);
    else if (combination == COMBINE_CAS && memcmp(old, words, sizeof old) == 0)
        memcpy(place, words + 2, sizeof old);
    __atomic_clear(&is_locked, __ATOMIC_SEQ_CST);
    memcpy(words, old, sizeof old);
}

/* Uses an atomic update of a shared word, because ThreadSanitizer does not support fences. */
void cpu_fence(void)
{
    static u32 word;
    __atomic_fetch_add(&word, 1, __ATOMIC_SEQ_CST);
}
