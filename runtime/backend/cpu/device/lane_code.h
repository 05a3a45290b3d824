/* lane_code.h: implements the arithmetic that lane_ops.h lists. Define LANE_API and include
 * lane_vectors.h first.
 *
 * A result is written only in the lanes of `mask`. But all 32 lanes are computed, so nothing here
 * may trap on any input. Each operation has a fast path for linear inputs, and a loop that the
 * compiler vectorises. */
#ifndef CPU_DEVICE_LANE_CODE_H
#define CPU_DEVICE_LANE_CODE_H

#define SQRT32 __builtin_sqrtf
#define SQRT64 __builtin_sqrt
#define FMA32 __builtin_fmaf
#define FMA64 __builtin_fma

#define BASE(type, r) (*(type *)&(r)->base)
#define STEP(type, r) (sizeof(type) == 4 ? (u32)(r)->step : (r)->step)
#define LANES_OF(type, r) ((const type *)(sizeof(type) == 4 ? lanes32(r) : lanes64(r)))
#define LAST(first, step) ((s64)(first) + 31 * (s64)(s32)(step))
#define STAYS(type, first, step) (LAST(first, step) == (s64)(type)LAST(first, step))

/* A linear value with a small step stays linear under a mask of low bits, and becomes uniform under
 * a right shift. Both hold only if no lane carries from the low bits into the high bits. */
#define KEEPS_LOW(a, sa, b) (!((b) & ((b) + 1)) && (sa) < 65536 && (b) - ((a) & (b)) >= 31 * (sa))
#define SAME_HIGH(type, n) (!sc && c < (n) && sa < 65536 && a >> c == (type)(a + 31 * sa) >> c)

/* ---- Registers ---- */

#define REGISTERS(n, member, nan)                                                                  \
    OUTLINE void write_lanes##n(cpu_register *r)                                                   \
    {                                                                                              \
        write_line##n(r->lanes.member, BASE(u##n, r), (u##n)r->step);                              \
        r->form = FORM_BOTH;                                                                       \
    }                                                                                              \
    /* A constant is always FORM_BOTH, so this never writes to one. */                             \
    INLINE const void *lanes##n(const cpu_register *r)                                             \
    {                                                                                              \
        if (r->form == FORM_LINEAR)                                                                \
            write_lanes##n((cpu_register *)r);                                                     \
        return r->lanes.member;                                                                    \
    }                                                                                              \
    OUTLINE void merge##n(cpu_register *d, const void *values, u32 mask)                           \
    {                                                                                              \
        choose##n(d->lanes.member, values, lanes##n(d), mask);                                     \
        d->form = FORM_SPREAD;                                                                     \
    }                                                                                              \
    OUTLINE void merge_line##n(cpu_register *d, u##n base, u##n step, u32 mask)                    \
    {                                                                                              \
        u##n values[32];                                                                           \
        if (!(d->form & FORM_SPREAD) && BASE(u##n, d) == base && (u##n)d->step == step) {          \
            /* Before its first write, a register's lanes may not agree with its form. */          \
            d->form = FORM_LINEAR;                                                                 \
            return;                                                                                \
        }                                                                                          \
        write_line##n(values, base, step);                                                         \
        merge##n(d, values, mask);                                                                 \
    }                                                                                              \
    INLINE void set_line##n(cpu_register *d, u##n base, u##n step, u32 mask)                       \
    {                                                                                              \
        if (LIKELY(mask == ALL)) {                                                                 \
            d->base = base;                                                                        \
            d->step = step;                                                                        \
            d->form = FORM_LINEAR;                                                                 \
        } else {                                                                                   \
            merge_line##n(d, base, step, mask);                                                    \
        }                                                                                          \
    }                                                                                              \
    LANE_API void lane_line##n(cpu_register *d, u##n base, u##n step, u32 mask)                    \
    {                                                                                              \
        set_line##n(d, base, step, mask);                                                          \
    }                                                                                              \
    /* Call fill before a lane loop reads a register, and spread before one writes it. */          \
    LANE_API void lane_fill##n(cpu_register *r)                                                    \
    {                                                                                              \
        lanes##n(r);                                                                               \
    }                                                                                              \
    LANE_API void lane_spread##n(cpu_register *r)                                                  \
    {                                                                                              \
        lanes##n(r);                                                                               \
        r->form = FORM_SPREAD;                                                                     \
    }                                                                                              \
    INLINE f##n tidy##n(f##n value)                                                                \
    {                                                                                              \
        u##n bits = nan;                                                                           \
        return value != value ? *(f##n *)&bits : value;                                            \
    }                                                                                              \
    /* PTX's min: it prefers a number to NaN, and -0 to 0. */                                      \
    INLINE f##n lesser##n(f##n a, f##n b)                                                          \
    {                                                                                              \
        u##n either = *(u##n *)&a | *(u##n *)&b;                                                   \
        f##n less = (a < b) | (b != b) ? a : b;                                                    \
        return a == b ? *(f##n *)&either : less;                                                   \
    }
REGISTERS(32, narrow, CPU_NAN32)
REGISTERS(64, wide, CPU_NAN64)

/* Runs a statement that fills `out`, and stores the lanes of `mask` in register d. */
#define PRODUCE(type, ...)                                                                         \
    type spare[32] __attribute__((aligned(32)));                                                   \
    type *out = mask == ALL ? (type *)&d->lanes : spare;                                           \
    __VA_ARGS__;                                                                                   \
    if (LIKELY(mask == ALL))                                                                       \
        d->form = FORM_SPREAD;                                                                     \
    else if (sizeof(type) == 4)                                                                    \
        merge32(d, spare, mask);                                                                   \
    else                                                                                           \
        merge64(d, spare, mask)

#define SET_LINE(type, value, step)                                                                \
    type first = (type)(value);                                                                    \
    u64 bits = 0;                                                                                  \
    __builtin_memcpy(&bits, &first, sizeof first);                                                 \
    if (sizeof first == 4)                                                                         \
        set_line32(d, (u32)bits, (u32)(step), mask);                                               \
    else                                                                                           \
        set_line64(d, bits, (u64)(step), mask)

/* ---- Arithmetic ---- */

#define INPUTS_1 const cpu_register *x
#define INPUTS_2 INPUTS_1, const cpu_register *y
#define INPUTS_3 INPUTS_2, const cpu_register *z
#define INPUTS_SHIFT INPUTS_1, const cpu_register *z
#define GIVEN_1 x
#define GIVEN_2 x, y
#define GIVEN_3 x, y, z
#define GIVEN_SHIFT x, z
#define MISSING_1 const cpu_register *y = x, *z = x
#define MISSING_2 const cpu_register *z = x
#define MISSING_3
#define MISSING_SHIFT const cpu_register *y = x

#define X(inputs, name, opcodes, D, A, C, value, linear, next)                                     \
    OUTLINE void each_##name(cpu_register *d, INPUTS_##inputs, u32 mask)                           \
    {                                                                                              \
        MISSING_##inputs;                                                                          \
        const A *as = LANES_OF(A, x), *bs = LANES_OF(A, y);                                        \
        const C *cs = LANES_OF(C, z);                                                              \
        PRODUCE(                                                                                   \
            D, EACH_LANE {                                                                         \
                __attribute__((unused)) A a = as[i], b = bs[i];                                    \
                __attribute__((unused)) C c = cs[i];                                               \
                out[i] = (D)(value);                                                               \
            });                                                                                    \
    }                                                                                              \
    LANE_API void lane_##name(cpu_register *d, INPUTS_##inputs, u32 mask)                          \
    {                                                                                              \
        MISSING_##inputs;                                                                          \
        if (LIKELY(!((x->form | y->form | z->form) & FORM_SPREAD))) {                              \
            __attribute__((unused)) A a = BASE(A, x), b = BASE(A, y);                              \
            __attribute__((unused)) C c = BASE(C, z);                                              \
            u64 sa = STEP(A, x), sb = STEP(A, y), sc = STEP(C, z);                                 \
            if (LIKELY((linear) || !(sa | sb | sc))) {                                             \
                SET_LINE(D, value, next);                                                          \
                return;                                                                            \
            }                                                                                      \
        }                                                                                          \
        each_##name(d, GIVEN_##inputs, mask);                                                      \
    }
LANE_OPS(X)
#undef X

#define SELECT(n)                                                                                  \
    OUTLINE void each_select##n(cpu_register *d, INPUTS_2, u32 chosen, u32 mask)                   \
    {                                                                                              \
        const u##n *as = lanes##n(x), *bs = lanes##n(y);                                           \
        PRODUCE(u##n, choose##n(out, as, bs, chosen));                                             \
    }                                                                                              \
    LANE_API void lane_select##n(cpu_register *d, INPUTS_2, u32 chosen, u32 lanes, u32 mask)       \
    {                                                                                              \
        chosen &= lanes;                                                                           \
        if (!chosen || chosen == lanes)                                                            \
            lane_mov##n(d, chosen ? x : y, mask);                                                  \
        else                                                                                       \
            each_select##n(d, x, y, chosen, mask);                                                 \
    }
SELECT(32)
SELECT(64)

/* ---- Comparisons ---- */

/* Sets `first` and `last` to the values of lanes 0 and 31 of a linear register. True if the values
 * do not wrap between them. Both then fit in 63 bits. */
#define ENDS(type, r, first, last)                                                                 \
    ((first) = (s64)BASE(type, r), (last) = LAST(first, (r)->step),                                \
     sizeof(type) == 4                                                                             \
         ? (last) == (s64)(type)(last)                                                             \
         : (r)->step == (u64)(s32)(r)->step && (u64)(first) + (1ULL << 62) < 1ULL << 63 &&         \
               ((type)-1 < (type)1 || ((first) | (last)) >= 0))

/* `decided` is true if every lane gives the same answer as lane 0. It may use the end values of the
 * two inputs, a0 to a1 and b0 to b1. */
#define COMPARISON(type, name, test, decided)                                                      \
    OUTLINE u32 each_##name##_##type(INPUTS_2)                                                     \
    {                                                                                              \
        s64 a0, a1, b0, b1, gain = (s64)(s32)x->step - (s32)y->step;                               \
        /* In a test such as i < n, the inputs are equal at one lane, which splits the rest. */    \
        if ((type)0.5 == 0 && !((x->form | y->form) & FORM_SPREAD) && (gain == 1 || gain == -1) && \
            ENDS(type, x, a0, a1) && ENDS(type, y, b0, b1) && (u64)((b0 - a0) * gain) < 32) {      \
            u32 level = 1U << (b0 - a0) * gain, below = gain > 0 ? level - 1 : 0 - 2 * level;      \
            return (0 test 1 ? below : 0) | (0 test 0 ? level : 0);                                \
        }                                                                                          \
        const type *as = LANES_OF(type, x), *bs = LANES_OF(type, y);                               \
        u32 found = 0;                                                                             \
        FIND_LANES(type, as, test, bs);                                                            \
        return found;                                                                              \
    }                                                                                              \
    LANE_API u32 lane_##name##_##type(INPUTS_2)                                                    \
    {                                                                                              \
        s64 a0, a1, b0, b1;                                                                        \
        if (LIKELY(                                                                                \
                !((x->form | y->form) & FORM_SPREAD) &&                                            \
                (!(STEP(type, x) | STEP(type, y)) || ((type)0.5 == 0 && ENDS(type, x, a0, a1) &&   \
                                                      ENDS(type, y, b0, b1) && (decided)))))       \
            return BASE(type, x) test BASE(type, y) ? ALL : 0;                                     \
        return each_##name##_##type(x, y);                                                         \
    }
#define X(type)                                                                                    \
    COMPARISON(type, less, <, (a0 < b0) == (a1 < b1))                                              \
    COMPARISON(type, at_most, <=, (a0 <= b0) == (a1 <= b1))                                        \
    COMPARISON(type, equal, ==, (a0 < b0 && a1 < b1) || (a0 > b0 && a1 > b1))
LANE_COMPARISONS(X)
#undef X

#endif
