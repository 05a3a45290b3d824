/* lane_ops.h: lists the instructions that run on a whole warp at once, without a loop over lanes in
 * the generated code.
 *
 * The lane_*.h files are used twice. They are compiled into the library, for libtcc's code to call.
 * They are also passed as text to the system compiler, which inlines them. */
#ifndef CPU_DEVICE_LANE_OPS_H
#define CPU_DEVICE_LANE_OPS_H

/* Most integers are linear across a warp: lane i holds base + i * step, wrapping at the register's
 * width. A linear value is computed once for all lanes, and a linear address is checked once. */
#define CPU_REGISTER_FIELDS                                                                        \
    u64 base;                                                                                      \
    u32 form; /* keeps base and step apart: moving them as one vector stalls */                    \
    u64 step, unused;                                                                              \
    union {                                                                                        \
        u32 narrow[32];                                                                            \
        u64 wide[32]; /* a narrow register has only the first half of this */                      \
    } lanes;

typedef struct {
    CPU_REGISTER_FIELDS
} cpu_register;

/* A window caches the range that a load or store last used. An access is in bounds if it starts
 * less than `span` bytes after `start`. */
#define CPU_WINDOW_FIELDS u64 start, span, last_used;

typedef struct {
    CPU_WINDOW_FIELDS
} cpu_window;

/* Which fields hold the value: `base` and `step`, `lanes`, or both. */
enum { FORM_LINEAR = 0, FORM_SPREAD = 1, FORM_BOTH = 2 };
enum { REGISTER_HEADER = 32 };

/* X(inputs, name, opcodes, result type, type of a and b, type of c, value, linear, step).
 * Uniform inputs always give a uniform result. Other linear inputs give a linear result with the
 * given `step`, if the condition `linear` holds. sa, sb and sc are the steps of a, b and c. */
#define LANE_INTEGER_OPS(X, n)                                                                     \
    X(1, mov##n,                                                                                   \
      "mov.b" #n " mov.u" #n " mov.s" #n " mov.f" #n " cvta.global.u" #n " cvta.to.global.u" #n,   \
      u##n, u##n, u##n, a, 1, sa)                                                                  \
    X(2, add##n, "add.s" #n " add.u" #n, u##n, u##n, u##n, a + b, 1, sa + sb)                      \
    X(2, sub##n, "sub.s" #n " sub.u" #n, u##n, u##n, u##n, a - b, 1, sa - sb)                      \
    X(1, neg##n, "neg.s" #n, u##n, u##n, u##n, 0 - a, 1, 0 - sa)                                   \
    X(1, not ##n, "not.b" #n, u##n, u##n, u##n, ~a, 1, 0 - sa)                                     \
    X(2, mul##n, "mul.lo.s" #n " mul.lo.u" #n, u##n, u##n, u##n, (a * b), !sa || !sb,              \
      sa * b + a * sb)                                                                             \
    X(3, mad##n, "mad.lo.s" #n " mad.lo.u" #n, u##n, u##n, u##n, (a * b + c), !sa || !sb,          \
      sa * b + a * sb + sc)                                                                        \
    X(2, and##n, "and.b" #n, u##n, u##n, u##n, (a & b), !sb && KEEPS_LOW(a, sa, b), sa)            \
    X(2, or ##n, "or.b" #n, u##n, u##n, u##n, a | b, 0, 0)                                         \
    X(2, xor##n, "xor.b" #n, u##n, u##n, u##n, a ^ b, 0, 0)                                        \
    X(1, abs##n, "abs.s" #n, u##n, u##n, u##n, (s##n)a < 0 ? 0 - a : a, 0, 0)                      \
    X(2, min_s##n, "min.s" #n, s##n, s##n, s##n, a < b ? a : b, 0, 0)                              \
    X(2, min_u##n, "min.u" #n, u##n, u##n, u##n, a < b ? a : b, 0, 0)                              \
    X(2, max_s##n, "max.s" #n, s##n, s##n, s##n, a > b ? a : b, 0, 0)                              \
    X(2, max_u##n, "max.u" #n, u##n, u##n, u##n, a > b ? a : b, 0, 0)                              \
    X(2, div_u##n, "div.u" #n, u##n, u##n, u##n, b ? a / b : ~(u##n)0, 0, 0)                       \
    X(2, rem_u##n, "rem.u" #n, u##n, u##n, u##n, b ? a % b : ~(u##n)0, 0, 0)                       \
    X(2, div_s##n, "div.s" #n, s##n, s##n, s##n, !b ? -1 : b == -1 ? -a : a / b, 0, 0)             \
    X(2, rem_s##n, "rem.s" #n, s##n, s##n, s##n, !b ? -1 : b == -1 ? 0 : a % b, 0, 0)              \
    X(SHIFT, shl##n, "shl.b" #n, u##n, u##n, u32, c < n ? a << (c & (n - 1)) : 0, !sc && c < n,    \
      sa << (c & (n - 1)))                                                                         \
    X(SHIFT, shr_u##n, "shr.u" #n " shr.b" #n, u##n, u##n, u32, c < n ? a >> (c & (n - 1)) : 0,    \
      SAME_HIGH(u##n, n), 0)                                                                       \
    X(SHIFT, shr_s##n, "shr.s" #n, s##n, s##n, u32, a >> (c < n ? c : n - 1), SAME_HIGH(s##n, n), 0)

/* Widening a linear value gives a linear value, unless it wraps within the warp. */
#define LANE_WIDENING_OPS(X, s)                                                                    \
    X(1, widen_##s, "cvt.s64." #s "32 cvt.u64." #s "32", s##64, s##32, s##32, a,                   \
      STAYS(s##32, a, sa), (s32)sa)                                                                \
    X(2, mul_wide_##s, "mul.wide." #s "32", s##64, s##32, s##32, ((s##64)a * b),                   \
      !sb && STAYS(s##32, a, sa), (s64)(s32)sa * b)                                                \
    X(3, mad_wide_##s, "", s##64, s##32, s##64, ((s##64)a * b + c), !sb && STAYS(s##32, a, sa),    \
      (s64)(s32)sa * b + sc)                                                                       \
    X(2, mul_high_##s, "mul.hi." #s "32", s##32, s##32, s##32, ((s##64)a * b) >> 32, 0, 0)

/* A NaN result is replaced by the canonical NaN, because compilers propagate different operands. */
#define LANE_FLOAT_OPS(X, n)                                                                       \
    X(2, add_f##n, "add.f" #n " add.rn.f" #n, f##n, f##n, f##n, tidy##n(a + b), 0, 0)              \
    X(2, sub_f##n, "sub.f" #n " sub.rn.f" #n, f##n, f##n, f##n, tidy##n(a - b), 0, 0)              \
    X(2, mul_f##n, "mul.f" #n " mul.rn.f" #n, f##n, f##n, f##n, tidy##n((a * b)), 0, 0)            \
    X(2, div_f##n, "div.rn.f" #n, f##n, f##n, f##n, tidy##n(a / b), 0, 0)                          \
    X(1, rcp_f##n, "rcp.rn.f" #n, f##n, f##n, f##n, tidy##n(1 / a), 0, 0)                          \
    X(1, sqrt_f##n, "sqrt.rn.f" #n, f##n, f##n, f##n, tidy##n(SQRT##n(a)), 0, 0)                   \
    X(3, fma_f##n, "fma.rn.f" #n, f##n, f##n, f##n, tidy##n(FMA##n(a, b, c)), 0, 0)                \
    X(1, neg_f##n, "neg.f" #n, u##n, u##n, u##n, a ^ (u##n)1 << (n - 1), 0, 0)                     \
    X(1, abs_f##n, "abs.f" #n, u##n, u##n, u##n, a << 1 >> 1, 0, 0)                                \
    X(2, min_f##n, "min.f" #n, f##n, f##n, f##n, tidy##n(lesser##n(a, b)), 0, 0)                   \
    X(2, max_f##n, "max.f" #n, f##n, f##n, f##n, tidy##n(-lesser##n(-a, -b)), 0, 0)                \
    X(1, s32_to_f##n, "cvt.rn.f" #n ".s32", f##n, s32, s32, (f##n)a, 0, 0)                         \
    X(1, u32_to_f##n, "cvt.rn.f" #n ".u32", f##n, u32, u32, (f##n)a, 0, 0)                         \
    X(1, s64_to_f##n, "cvt.rn.f" #n ".s64", f##n, s64, s64, (f##n)a, 0, 0)

/* A 16-bit register has 32-bit slots, of which only the low bits are read. */
#define LANE_SHORT(X, inputs, name, opcodes, value)                                                \
    X(inputs, name, opcodes, u32, u32, u32, value, 0, 0)
#define LANE_SHORT_OPS(X)                                                                          \
    LANE_SHORT(X, 1, from_u16, "mov.u16 mov.b16 mov.s16 cvt.u16.u32 cvt.u32.u16", (u16)a)          \
    LANE_SHORT(X, 1, from_s16, "cvt.s32.s16", (s16)a)                                              \
    LANE_SHORT(X, 1, from_u8, "cvt.u32.u8 cvt.u16.u8", (u8)a)                                      \
    LANE_SHORT(X, 1, from_s8, "cvt.s32.s8 cvt.s16.s8", (s8)a)                                      \
    LANE_SHORT(X, 2, add16, "add.s16 add.u16", (u16)(a + b))                                       \
    LANE_SHORT(X, 2, sub16, "sub.s16 sub.u16", (u16)(a - b))                                       \
    LANE_SHORT(X, 2, mul16, "mul.lo.s16 mul.lo.u16", (u16)(a * b))                                 \
    LANE_SHORT(X, 2, and16, "and.b16", (u16)(a & b))                                               \
    LANE_SHORT(X, 2, or16, "or.b16", (u16)(a | b))                                                 \
    LANE_SHORT(X, 2, xor16, "xor.b16", (u16)(a ^ b))                                               \
    LANE_SHORT(X, 2, shl16, "shl.b16", b < 16 ? (u16)(a << (b & 15)) : 0)                          \
    LANE_SHORT(X, 2, shr_u16, "shr.u16 shr.b16", b < 16 ? (u16)a >> (b & 15) : 0)                  \
    LANE_SHORT(X, 2, shr_s16, "shr.s16", (s16)a >> (b < 16 ? b : 15))                              \
    LANE_SHORT(X, 2, mul_wide_u16, "mul.wide.u16", (u32)(u16)a *(u16)b)                            \
    LANE_SHORT(X, 2, mul_wide_s16, "mul.wide.s16", (s16)a *(s16)b)                                 \
    X(1, u16_to_u64, "cvt.u64.u16", u64, u32, u32, (u16)a, 0, 0)                                   \
    X(1, u64_to_u16, "cvt.u16.u64", u32, u64, u64, (u16)a, 0, 0)

#define LANE_OPS(X)                                                                                \
    LANE_SHORT_OPS(X)                                                                              \
    LANE_INTEGER_OPS(X, 32)                                                                        \
    LANE_INTEGER_OPS(X, 64)                                                                        \
    LANE_WIDENING_OPS(X, s)                                                                        \
    LANE_WIDENING_OPS(X, u)                                                                        \
    LANE_FLOAT_OPS(X, 32)                                                                          \
    LANE_FLOAT_OPS(X, 64)                                                                          \
    X(1, low_half, "cvt.u32.u64 cvt.s32.s64 cvt.u32.s64 cvt.s32.u64", u32, u64, u64, (u32)a, 1,    \
      sa)                                                                                          \
    X(3, shl_add64, "", u64, u64, u64, (a << (b & 63)) + c, !sb, (sa << (b & 63)) + sc)            \
    X(1, high_half, "", u32, u64, u64, (u32)(a >> 32), 0, 0)                                       \
    X(2, join_halves, "", u64, u32, u32, (u64)b << 32 | a, 0, 0)                                   \
    X(1, f32_to_f64, "cvt.f64.f32", f64, f32, f32, tidy64(a), 0, 0)                                \
    X(1, f64_to_f32, "cvt.rn.f32.f64", f32, f64, f64, tidy32((f32)a), 0, 0)                        \
    X(1, saturate, "cvt.sat.f32.f32", f32, f32, f32, a > 1 ? 1 : a > 0 ? a : 0, 0, 0)

/* X(type). Each type has less_, at_most_ and equal_, which return a mask of lanes. */
#define LANE_COMPARISONS(X) X(s32) X(u32) X(s64) X(u64) X(f32) X(f64)

/* X(type in memory, register bits, address bits). Shared memory has 32-bit addresses. */
#define LANE_STORES_AT(X, bits)                                                                    \
    X(u8, 32, bits) X(u16, 32, bits) X(u32, 32, bits) X(u32, 64, bits) X(u64, 64, bits)
#define LANE_LOADS_AT(X, bits)                                                                     \
    LANE_STORES_AT(X, bits)                                                                        \
    X(s8, 32, bits) X(s16, 32, bits) X(s32, 32, bits) X(s32, 64, bits) X(s64, 64, bits)
#define LANE_STORES(X) LANE_STORES_AT(X, 32) LANE_STORES_AT(X, 64)
#define LANE_LOADS(X) LANE_LOADS_AT(X, 32) LANE_LOADS_AT(X, 64)

/* X(name) for the other functions, each of which has a 32-bit and a 64-bit version. */
#define LANE_OTHERS(X) X(line) X(fill) X(spread) X(select)

#endif
