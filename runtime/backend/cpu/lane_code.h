/* lane_code.h: the bodies of lane_ops.h. Whoever includes it defines LANE_API.
 *
 * A result is written in the lanes of `mask`, and the others keep their values. Lanes that
 * are not running compute too, so nothing here may trap on any input. Each operation has a
 * short path for linear inputs, and a loop that the compiler turns into vector instructions. */
#ifndef CPU_LANE_CODE_H
#define CPU_LANE_CODE_H

#define ALL 0xffffffffU
#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#ifdef __clang__
#define EACH_LANE _Pragma("clang loop vectorize(assume_safety)") for (u32 i = 0; i < 32; i++)
#else
#define EACH_LANE _Pragma("GCC ivdep") for (u32 i = 0; i < 32; i++)
#endif
#define SQRT32 __builtin_sqrtf
#define SQRT64 __builtin_sqrt
#define FMA32 __builtin_fmaf
#define FMA64 __builtin_fma

#define BASE(type, r) (*(type *)&(r)->base)
#define STEP(type, r) (sizeof(type) == 4 ? (u32)(r)->step : (r)->step)
#define LANES_OF(type, r) ((const type *)(sizeof(type) == 4 ? lanes32(r) : lanes64(r)))
#define LAST(first, step) ((s64)(first) + 31 * (s64)(s32)(step))
#define STAYS(type, first, step) (LAST(first, step) == (s64)(type)LAST(first, step))

/* Numbers that rise gently stay linear under a mask of low bits, or lose their differences in a
 * shift, so long as there is no carry between the two parts. */
#define KEEPS_LOW(a, sa, b) (!((b) & ((b) + 1)) && (sa) < 65536 && (b) - ((a) & (b)) >= 31 * (sa))
#define SAME_HIGH(type, n) (!sc && c < (n) && sa < 65536 && a >> c == (type)(a + 31 * sa) >> c)

#define BITS_FROM(i) 1U << (i), 2U << (i), 4U << (i), 8U << (i)
#define LANE_BITS                                                                                  \
    {                                                                                              \
        BITS_FROM(0), BITS_FROM(4), BITS_FROM(8), BITS_FROM(12), BITS_FROM(16), BITS_FROM(20),     \
            BITS_FROM(24), BITS_FROM(28)                                                           \
    }
static const u32 lane_bits[32] = LANE_BITS;
static const u64 wide_lane_bits[32] = LANE_BITS;

/* ---- Registers ---- */

#define REGISTERS(n, member, nan)                                                                  \
    INLINE void write_line##n(u##n *out, u##n base, u##n step)                                     \
    {                                                                                              \
        EACH_LANE                                                                                  \
        {                                                                                          \
            out[i] = base;                                                                         \
            base += step;                                                                          \
        }                                                                                          \
    }                                                                                              \
    OUTLINE void write_lanes##n(cpu_register *r)                                                   \
    {                                                                                              \
        write_line##n(r->lanes.member, BASE(u##n, r), (u##n)r->step);                              \
        r->form = FORM_BOTH;                                                                       \
    }                                                                                              \
    /* A constant has both forms already, so it is never written. */                               \
    INLINE const void *lanes##n(const cpu_register *r)                                             \
    {                                                                                              \
        if (r->form == FORM_LINEAR)                                                                \
            write_lanes##n((cpu_register *)r);                                                     \
        return r->lanes.member;                                                                    \
    }                                                                                              \
    INLINE void choose##n(u##n *out, const u##n *a, const u##n *b, u32 mask)                       \
    {                                                                                              \
        EACH_LANE                                                                                  \
        {                                                                                          \
            u##n from_b = (u##n)(s##n)(mask & lane_bits[i] ? 0 : -1);                              \
            out[i] = (a[i] & ~from_b) | (b[i] & from_b);                                           \
        }                                                                                          \
    }                                                                                              \
    OUTLINE void merge##n(cpu_register *d, const void *values, u32 mask)                           \
    {                                                                                              \
        choose##n(d->lanes.member, values, lanes##n(d), mask);                                     \
        d->form = FORM_SPREAD;                                                                     \
    }                                                                                              \
    OUTLINE void merge_line##n(cpu_register *d, u##n base, u##n step, u32 mask)                    \
    {                                                                                              \
        u##n values[32];                                                                           \
        if (!(d->form & FORM_SPREAD) && BASE(u##n, d) == base && (u##n)d->step == step)            \
            return;                                                                                \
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
    /* These two come before a loop over the lanes that reads, or writes, the register. */         \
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
    /* A number beats NaN, and -0 beats 0. */                                                      \
    INLINE f##n lesser##n(f##n a, f##n b)                                                          \
    {                                                                                              \
        u##n either = *(u##n *)&a | *(u##n *)&b;                                                   \
        f##n less = (a < b) | (b != b) ? a : b;                                                    \
        return a == b ? *(f##n *)&either : less;                                                   \
    }
REGISTERS(32, narrow, CPU_NAN32)
REGISTERS(64, wide, CPU_NAN64)

/* Runs a statement that fills `out`, and gives that to register d. */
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

/* Whether the lanes run from *first to *last without wrapping. Both then fit in 63 bits. */
#define ENDS(type, r, first, last)                                                                 \
    ((first) = (s64)BASE(type, r), (last) = LAST(first, (r)->step),                                \
     sizeof(type) == 4                                                                             \
         ? (last) == (s64)(type)(last)                                                             \
         : (r)->step == (u64)(s32)(r)->step && (u64)(first) + (1ULL << 62) < 1ULL << 63 &&         \
               ((type)-1 < (type)1 || ((first) | (last)) >= 0))

/* `decided` says that all lanes agree with the first, given the ends a0 to a1 and b0 to b1. */
#define COMPARISON(type, name, test, decided)                                                      \
    OUTLINE u32 each_##name##_##type(INPUTS_2)                                                     \
    {                                                                                              \
        const type *as = LANES_OF(type, x), *bs = LANES_OF(type, y);                               \
        u32 found = 0;                                                                             \
        for (u32 i = 0; i < 32; i++)                                                               \
            found |= lane_bits[i] & (as[i] test bs[i] ? ALL : 0);                                  \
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

/* ---- Memory. An access gives 0 after a fault ---- */

#define ACCESS_PARAMETERS                                                                          \
    cpu_warp *w, u32 site, u32 size, const cpu_register *x, u64 offset, u32 lanes
#define ACCESS_ARGUMENTS w, site, size, x, offset, lanes

INLINE u64 address32(const cpu_warp *w, u32 value, u64 offset)
{
    return w->shared + (u32)(value + offset);
}

INLINE u64 address64(const cpu_warp *w, u64 value, u64 offset)
{
    (void)w;
    return value + offset;
}

INLINE cpu_window *window_of(const cpu_warp *w, u32 site)
{
    return (cpu_window *)w->windows + site;
}

/* A grid-stride loop leaps further than the processor's own prefetching follows. */
INLINE void look_ahead(const cpu_warp *w, u32 site, u64 start, u32 size)
{
    cpu_window *window = window_of(w, site);
    u64 ahead = start + 4 * (start - window->last_used);
    window->last_used = start;
    for (u32 line = 0; line < 32 * size; line += 64)
        __builtin_prefetch((const void *)(ahead + line), 0, 2);
}

#define LOCATE(n)                                                                                  \
    /* Whether lanes `from` to `to` lie in the site's window, at *start + lane * *step. */         \
    INLINE u32 is_line##n(ACCESS_PARAMETERS, u32 from, u32 to, u64 *start, s64 *step)              \
    {                                                                                              \
        (void)lanes;                                                                               \
        const cpu_window *window = window_of(w, site);                                             \
        *step = (s32)x->step;                                                                      \
        u64 first = address##n(w, BASE(u##n, x) + (u##n)(from * *step), offset);                   \
        *start = first - (u64)(from * *step);                                                      \
        return !(x->form & FORM_SPREAD) && (u##n)x->step == (u##n) * step &&                       \
               first - window->start < window->span &&                                             \
               *start + (u64)(to * *step) - window->start < window->span &&                        \
               !((first | (u64)*step) & (size - 1));                                               \
    }                                                                                              \
    /* Gives each lane's address. One that is not running takes that of one that is. */            \
    OUTLINE u32 locate##n(ACCESS_PARAMETERS, u64 *restrict addresses)                              \
    {                                                                                              \
        const cpu_window *window = window_of(w, site);                                             \
        const u##n *values = lanes##n(x);                                                          \
        u64 start = window->start, last = window->span - 1, outside = last, all_bits = 0;          \
        u##n stand_in = values[__builtin_ctz(lanes)];                                              \
        for (u32 i = 0; i < 32; i++) {                                                             \
            u64 value =                                                                            \
                values[i] ^ ((values[i] ^ stand_in) & (wide_lane_bits[i] & lanes ? 0 : ~0ULL));    \
            u64 address = addresses[i] = address##n(w, (u##n)value, offset);                       \
            outside |= (address - start) | (last - (address - start));                             \
            all_bits |= address;                                                                   \
        }                                                                                          \
        for (u32 rest = outside >> 63 || all_bits & (size - 1) ? lanes : 0; rest;                  \
             rest &= rest - 1) {                                                                   \
            u32 lane = (u32)__builtin_ctz(rest);                                                   \
            u64 address = addresses[lane];                                                         \
            if ((address - window->start >= window->span || address & (size - 1)) &&               \
                !cpu_admit(w, site, lane, address))                                                \
                return 0;                                                                          \
        }                                                                                          \
        return 1;                                                                                  \
    }                                                                                              \
    /* is_line for the running lanes, of which there is one at least. */                           \
    INLINE u32 is_running_line##n(ACCESS_PARAMETERS, u64 *start, s64 *step)                        \
    {                                                                                              \
        return is_line##n(ACCESS_ARGUMENTS, (u32)__builtin_ctz(lanes),                             \
                          31 - (u32)__builtin_clz(lanes), start, step);                            \
    }
LOCATE(32)
LOCATE(64)

#define EACH_RUNNING_LANE(statement)                                                               \
    for (u32 rest = lanes; rest; rest &= rest - 1) {                                               \
        u32 i = (u32)__builtin_ctz(rest);                                                          \
        statement;                                                                                 \
    }

/* Whole vectors are stored, since the next instruction would stall on reading single lanes. */
#define LISTED(i) addresses[i]
#define SPACED(i) (start + (u64)((i)*step))
#define FOUR(M, bits, at, i)                                                                       \
    (u##bits) * (const M *)at(i), (u##bits) * (const M *)at(i + 1),                                \
        (u##bits) * (const M *)at(i + 2), (u##bits) * (const M *)at(i + 3)
#define VECTOR32(M, at, i) FOUR(M, 32, at, i), FOUR(M, 32, at, i + 4)
#define VECTOR64(M, at, i) FOUR(M, 64, at, i)
#define GATHER(M, bits, at)                                                                        \
    typedef u##bits vector __attribute__((vector_size(32), aligned(8)));                           \
    for (s64 i = 0; i < 32; i += 256 / bits)                                                       \
        *(vector *)(out + i) = (vector)                                                            \
        {                                                                                          \
            VECTOR##bits(M, at, i)                                                                 \
        }

/* Lanes that are not running may load too, if that stays within the window. */
#define X(M, bits, n)                                                                              \
    OUTLINE void line_load_##M##_##bits##_##n(cpu_register *d, u64 start, s64 step, u32 mask)      \
    {                                                                                              \
        PRODUCE(                                                                                   \
            u##bits,                                                                               \
            if (step == sizeof(M)) { EACH_LANE out[i] = (u##bits)((const M *)start)[i]; } else {   \
                GATHER(M, bits, SPACED);                                                           \
            });                                                                                    \
    }                                                                                              \
    OUTLINE u32 each_load_##M##_##bits##_##n(ACCESS_PARAMETERS, cpu_register *d, u32 mask)         \
    {                                                                                              \
        u64 addresses[32], start;                                                                  \
        s64 step;                                                                                  \
        if (!lanes)                                                                                \
            return 1;                                                                              \
        u32 is_line = is_running_line##n(ACCESS_ARGUMENTS, &start, &step);                         \
        if (!is_line && !locate##n(ACCESS_ARGUMENTS, addresses))                                   \
            return 0;                                                                              \
        PRODUCE(                                                                                   \
            u##bits,                                                                               \
            if (is_line) {                                                                         \
                EACH_RUNNING_LANE(out[i] = (u##bits) * (const M *)(start + (u64)(i * step)))       \
            } else { GATHER(M, bits, LISTED); });                                                  \
        return 1;                                                                                  \
    }                                                                                              \
    LANE_API u32 lane_load_##M##_##bits##_##n(ACCESS_PARAMETERS, cpu_register *d, u32 mask)        \
    {                                                                                              \
        u64 start;                                                                                 \
        s64 step;                                                                                  \
        if (!LIKELY(is_line##n(ACCESS_ARGUMENTS, 0, 31, &start, &step)))                           \
            return each_load_##M##_##bits##_##n(ACCESS_ARGUMENTS, d, mask);                        \
        if (step == sizeof(M))                                                                     \
            look_ahead(w, site, start, sizeof(M));                                                 \
        if (step)                                                                                  \
            line_load_##M##_##bits##_##n(d, start, step, mask);                                    \
        else                                                                                       \
            set_line##bits(d, (u##bits) * (const M *)start, 0, mask);                              \
        return 1;                                                                                  \
    }
LANE_LOADS(X)
#undef X

#define X(M, bits, n)                                                                              \
    OUTLINE u32 each_store_##M##_##bits##_##n(ACCESS_PARAMETERS, const cpu_register *y)            \
    {                                                                                              \
        const u##bits *values = lanes##bits(y);                                                    \
        u64 addresses[32], start;                                                                  \
        s64 step;                                                                                  \
        if (!lanes)                                                                                \
            return 1;                                                                              \
        if (!is_running_line##n(ACCESS_ARGUMENTS, &start, &step)) {                                \
            if (!locate##n(ACCESS_ARGUMENTS, addresses))                                           \
                return 0;                                                                          \
            EACH_RUNNING_LANE(*(M *)addresses[i] = (M)values[i])                                   \
        } else if (lanes == ALL && step == sizeof(M)) {                                            \
            look_ahead(w, site, start, sizeof(M));                                                 \
            EACH_LANE((M *)start)[i] = (M)values[i];                                               \
        } else {                                                                                   \
            EACH_RUNNING_LANE(*(M *)(start + (u64)(i * step)) = (M)values[i])                      \
        }                                                                                          \
        return 1;                                                                                  \
    }                                                                                              \
    LANE_API u32 lane_store_##M##_##bits##_##n(ACCESS_PARAMETERS, const cpu_register *y)           \
    {                                                                                              \
        return each_store_##M##_##bits##_##n(ACCESS_ARGUMENTS, y);                                 \
    }
LANE_STORES(X)
#undef X

/* ---- Shuffles ---- */

/* For a warp whose live lanes all run. Gives the lanes whose source was in range. */
OUTLINE u32 each_shuffle(cpu_register *d, INPUTS_3, u32 mode, u32 lanes)
{
    const u32 *selectors = lanes32(y), *clamps = lanes32(z), *given = lanes32(x);
    u32 values[32], sources[32], found = 0;
    for (s32 i = 0; i < 32; i++) {
        s32 selector = (s32)(selectors[i] & 31), segment = (s32)(clamps[i] >> 8 & 31),
            first = i & segment;
        s32 bound = first | ((s32)(clamps[i] & 31) & ~segment);
        s32 up = -(mode == MEET_UP);
        s32 source = (up & (i - selector)) | (-(mode == MEET_DOWN) & (i + selector)) |
                     (-(mode == MEET_BUTTERFLY) & (i ^ selector)) |
                     (-(mode == MEET_INDEX) & (first | (selector & ~segment)));
        s32 is_near = -((source ^ up) <= (bound ^ up));
        found |= lane_bits[i] & (u32)is_near;
        sources[i] = (u32)((source & is_near) | (i & ~is_near));
        values[i] = given[i] & (lanes & lane_bits[i] ? ALL : 0);
    }
    EACH_LANE d->lanes.narrow[i] = values[sources[i]];
    d->form = FORM_SPREAD;
    return found;
}

LANE_API u32 lane_shuffle(cpu_register *d, INPUTS_3, u32 mode, u32 lanes)
{
    /* One lane's value for all is the same in all. */
    if (mode == MEET_INDEX && !((y->form | z->form) & FORM_SPREAD) && !(u32)(y->step | z->step) &&
        (u32)z->base == 31 && lanes >> (y->base & 31) & 1) {
        set_line32(d, ((const u32 *)lanes32(x))[y->base & 31], 0, ALL);
        return ALL;
    }
    return each_shuffle(d, x, y, z, mode, lanes);
}

#endif
