/* integers.c: the integer operations of PTX that C lacks, or may trap on.
 *
 * Operands arrive extended to 64 bits, and the caller truncates the result. */
#include "backend/cpu/abi.h"

#include <string.h>

static u64 low_ones(u32 count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

u64 cpu_divide(u64 a, u64 b, u32 is_signed)
{
    if (b == 0)
        return UINT64_MAX;
    if (!is_signed)
        return a / b;
    return b == UINT64_MAX ? 0 - a : (u64)((s64)a / (s64)b);
}

u64 cpu_remainder(u64 a, u64 b, u32 is_signed)
{
    return b == 0 ? UINT64_MAX : a - cpu_divide(a, b, is_signed) * b;
}

u64 cpu_multiply_high(u64 a, u64 b, u32 is_signed, u32 bits)
{
    if (bits < 64)
        return a * b >> bits;
    if (is_signed)
        return (u64)((__int128)(s64)a * (s64)b >> 64);
    return (u64)((unsigned __int128)a * b >> 64);
}

u64 cpu_add_carry(u64 a, u64 b, u32 carry_in, u32 *carry_out, u32 bits)
{
    unsigned __int128 sum = (unsigned __int128)(a & low_ones(bits)) + (b & low_ones(bits));
    sum += carry_in & 1;
    *carry_out = (u32)(sum >> bits);
    return (u64)sum;
}

u64 cpu_clamp(u64 value, u32 is_signed, u32 to_signed, u32 bits)
{
    u64 highest = low_ones(bits - to_signed), lowest = to_signed ? ~highest : 0;
    if (is_signed && (s64)value < 0)
        return (s64)value < (s64)lowest ? lowest : value;
    return value > highest ? highest : value;
}

u32 cpu_count_ones(u64 value)
{
    return (u32)__builtin_popcountll(value);
}

/* Returns the position of the highest bit that is not a sign bit, or all ones if there is none. */
u32 cpu_find_top(u64 value, u32 is_signed)
{
    if (is_signed && (s64)value < 0)
        value = ~value;
    return value ? 63 - (u32)__builtin_clzll(value) : UINT32_MAX;
}

u32 cpu_find_nth(u32 mask, u32 base, s32 offset)
{
    if (offset == 0)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    s32 step = offset > 0 ? 1 : -1;
    for (u32 at = base; at < 32; at += (u32)step)
        if (mask >> at & 1 && (offset -= step) == 0)
            return at;
    return UINT32_MAX;
}

u64 cpu_reverse(u64 value, u32 bits)
{
    u64 reversed = 0;
    for (u32 i = 0; i < bits; i++)
        reversed = reversed << 1 | (value >> i & 1);
    return reversed;
}

u64 cpu_extract(u64 value, u32 start, u32 length, u32 is_signed, u32 bits)
{
    if (length == 0)
        return 0;
    u32 end = (u64)start + length < bits ? start + length : bits;
    u64 fill = is_signed && value >> (end - 1) & 1 ? UINT64_MAX : 0;
    if (start >= bits)
        return fill;
    return (value >> start & low_ones(end - start)) | (fill & ~low_ones(end - start));
}

u64 cpu_insert(u64 field, u64 into, u32 start, u32 length)
{
    if (start >= 64)
        return into;
    u64 mask = low_ones(length) << start;
    return (into & ~mask) | (field << start & mask);
}

u32 cpu_permute(u32 a, u32 b, u32 selectors)
{
    u64 bytes = (u64)b << 32 | a;
    u32 result = 0;
    for (u32 i = 0; i < 4; i++, selectors >>= 4) {
        u32 byte = bytes >> 8 * (selectors & 7) & 0xff;
        if (selectors & 8)
            byte = byte & 0x80 ? 0xff : 0;
        result |= byte << 8 * i;
    }
    return result;
}

u32 cpu_logic(u32 a, u32 b, u32 c, u32 table)
{
    u32 result = 0;
    for (u32 row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

/* For dp4a and dp2a: the dot product of the `count` equal parts of a with the low bytes of b. */
u32 cpu_dot(u32 a, u32 b, u32 a_signed, u32 b_signed, u32 count)
{
    u64 sum = 0;
    for (u32 i = 0, width = 32 / count; i < count; i++)
        sum +=
            cpu_extract(a, i * width, width, a_signed, 32) * cpu_extract(b, i * 8, 8, b_signed, 32);
    return (u32)sum;
}

void cpu_copy_slots(u64 to, u32 to_step, u64 from, u32 from_step, u32 size, u32 count)
{
    for (; count; count--, to += to_step, from += from_step)
        memcpy(cpu_pointer(to), cpu_pointer(from), size);
}
