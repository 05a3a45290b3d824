/* abi.h: the interface between the library and the C code that is generated for a kernel.
 *
 * The lists here are macros, so that one definition produces both these declarations and the
 * prelude of the generated code. */
#ifndef CPU_ABI_H
#define CPU_ABI_H

#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef int8_t s8;
typedef int16_t s16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;
typedef float f32;
typedef double f64;

#include "backend/cpu/device/lane_ops.h"

/* The canonical NaNs, which arithmetic returns in place of any NaN. */
#define CPU_NAN32 0x7fffffffU
#define CPU_NAN64 0xfff8000000000000U

enum { WARP_SIZE = 32, MAX_BLOCK_THREADS = 1024, BARRIER_COUNT = 16 };

/* The shared memories of a cluster's blocks lie this far apart, in the order of their ranks. An
 * address in shared::cluster is a signed offset from the block's own. */
enum { CLUSTER_STRIDE = 1 << 18 };

/* A point is a numbered place in the kernel where lanes can wait and resume. Lanes at a lower point
 * run first. NO_POINT is above every real point. */
enum { NO_POINT = INT32_MAX };

/* A register has 32 slots of 4 or 8 bytes, one per lane. These reserved registers come first in a
 * warp's register file. */
enum {
    TID_SIZE = REGISTER_HEADER + 4 * WARP_SIZE,
    REGISTER_FRAME = 0,                                  /* 8 bytes: the lane's stack frame */
    REGISTER_TID = REGISTER_FRAME + 8 * WARP_SIZE,       /* a cpu_register for each axis */
    REGISTER_CARRY = REGISTER_TID + 3 * TID_SIZE,        /* the carry flag of add.cc */
    REGISTER_ALLOCATED = REGISTER_CARRY + 4 * WARP_SIZE, /* the bytes that alloca has given */
    REGISTERS_RESERVED = REGISTER_ALLOCATED + 4 * WARP_SIZE,
};

/* A warp's turn ends after TURN_BUDGET loop iterations. In a loop that polls memory, each iteration
 * also costs one of the POLL_COST values. When the total reaches POLL_LIMIT, the warp's other lanes
 * run first. */
enum { TURN_BUDGET = 32, POLL_LIMIT = 4096, POLL_COST_WATCH = 1, POLL_COST_LOCK = 64 };

typedef enum { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_TIES_AWAY } cpu_rounding;
typedef enum { FORMAT_F16, FORMAT_BF16, FORMAT_F32, FORMAT_F64 } cpu_format;
typedef enum {
    EXACT_ADD,
    EXACT_SUB,
    EXACT_MUL,
    EXACT_FMA,
    EXACT_DIV,
    EXACT_RECIPROCAL,
    EXACT_SQRT
} cpu_exact_operation;
typedef enum { FAULT_TRAP, FAULT_STACK, FAULT_BRANCH, FAULT_CALL, FAULT_FREE } cpu_fault_kind;
typedef enum { BARRIER_WAIT, BARRIER_REDUCE, BARRIER_PASS } cpu_barrier_kind;

/* How atomics and warp reductions combine two values. */
typedef enum {
    COMBINE_ADD,
    COMBINE_AND,
    COMBINE_OR,
    COMBINE_XOR,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_MIN_SIGNED,
    COMBINE_MAX_SIGNED,
    COMBINE_INC,
    COMBINE_DEC,
    COMBINE_EXCHANGE,
    COMBINE_CAS,
    COMBINE_ADD_FLOAT,
    COMBINE_ADD_FLUSHING, /* f32 in global memory */
    COMBINE_ADD_F16,
    COMBINE_ADD_BF16,
    COMBINE_MIN_F16,
    COMBINE_MIN_BF16,
    COMBINE_MAX_F16,
    COMBINE_MAX_BF16,
} cpu_combination;

/* A meeting is a warp-level collective: __syncwarp, a shuffle, a vote, a match or a reduction. */
typedef enum {
    MEET_SYNC,
    MEET_UP,
    MEET_DOWN,
    MEET_BUTTERFLY,
    MEET_INDEX,
    MEET_BALLOT,
    MEET_ALL,
    MEET_ANY,
    MEET_UNIFORM,
    MEET_MATCH_ANY,
    MEET_MATCH_ALL,
    MEET_ELECT,
    MEET_REDUCE, /* plus a cpu_combination */
} cpu_meeting;

#define CPU_WARP_FIELDS                                                                            \
    u32 active; /* the lanes that cpu_switch chose to run */                                       \
    u32 next;   /* the lowest point where other lanes are ready */                                 \
    u32 lowest; /* the lowest point with other lanes, ready or not */                              \
    s32 budget; /* loop iterations left; below 0 ends the turn */                                  \
    u32 index, block_index[3], block_size[3], grid_size[3], dynamic_shared_size;                   \
    u32 has_clusters, cluster_size[3], rank; /* of this block in its cluster */                    \
    u64 registers, args, globals, shared, shared_size, stacks, stack_size, now, workspace;         \
    u64 grid_id;                                                                                   \
    u64 windows; /* a cpu_window for each access_site */                                           \
    /* Each lane's operands and results for a meeting or a barrier. */                             \
    u64 value[32];                                                                                 \
    u32 members[32], selector[32], clamp[32], result[32], flag[32];                                \
    u32 fragments[65][32]; /* see tensor.h */

typedef struct {
    CPU_WARP_FIELDS
} cpu_warp;

/* Runs the warp until its turn is over or no lane is ready. */
typedef void (*cpu_entry)(cpu_warp *);

/* Defined in warp.c, block.c, barriers.c and bounds.c. The generated code must return after a
 * fault, or when cpu_admit returns 0. */
#define CPU_CONTROL_HELPERS(X)                                                                     \
    X(void, cpu_park, (cpu_warp * w, u32 point, u32 lanes))                                        \
    X(u32, cpu_switch, (cpu_warp * w, u32 point, u32 lanes))                                       \
    X(void, cpu_poll, (cpu_warp * w, u32 lanes, u32 cost))                                         \
    X(void, cpu_meet, (cpu_warp * w, u32 lanes, u32 meeting))                                      \
    X(u32, cpu_gather, (cpu_warp * w, u32 lanes))                                                  \
    X(void, cpu_barrier, (cpu_warp * w, u32 lanes, u32 kind, u32 number, u32 threads))             \
    X(void, cpu_cluster_arrive, (cpu_warp * w, u32 lanes))                                         \
    X(u32, cpu_cluster_wait, (cpu_warp * w, u32 lanes))                                            \
    X(void, cpu_watched_fence, (cpu_warp * w, u32 lanes))                                          \
    X(void, cpu_exit, (cpu_warp * w, u32 lanes))                                                   \
    X(void, cpu_sleep, (cpu_warp * w, u32 ns))                                                     \
    X(void, cpu_read_clock, (cpu_warp * w))                                                        \
    X(u32, cpu_admit, (cpu_warp * w, u32 site, u32 lane, u64 address))                             \
    X(void, cpu_fault, (cpu_warp * w, u32 lane, u32 kind, const char *where))                      \
    X(void, cpu_assert_failed, (cpu_warp * w, u32 lane, u64 condition, u64 file, u32 line))

/* floats.c */
#define CPU_FLOAT_HELPERS(X)                                                                       \
    X(f64, cpu_widen, (u32 bits, u32 format))                                                      \
    X(u32, cpu_narrow, (f64 value, u32 format, u32 rounding))                                      \
    X(f64, cpu_widen8, (u32 bits, u32 fraction_bits))                                              \
    X(u32, cpu_narrow8, (f64 value, u32 fraction_bits))                                            \
    X(f64, cpu_xor_signs, (f64 size, f64 a, f64 b))                                                \
    X(u32, cpu_round_tf32, (u32 bits, u32 rounding, u32 stays_finite))                             \
    X(f64, cpu_finite, (f64 value, u32 format))                                                    \
    X(f32, cpu_round_f32, (f64 value, u32 rounding))                                               \
    X(f64, cpu_integral, (f64 value, u32 rounding))                                                \
    X(f64, cpu_fma_odd, (f64 a, f64 b, f64 c))                                                     \
    X(f32, cpu_exact_f32, (u32 operation, u32 rounding, f32 a, f32 b, f32 c))                      \
    X(f64, cpu_exact_f64, (u32 operation, u32 rounding, f64 a, f64 b, f64 c))                      \
    X(f64, cpu_from_integer, (u64 value, u32 is_signed, u32 format, u32 rounding))                 \
    X(u64, cpu_to_integer, (f64 value, u32 is_signed, u32 bits, u32 rounding, u64 if_nan))         \
    X(f64, cpu_flush, (f64 value, u32 format))                                                     \
    X(f32, cpu_flush_result, (f32 value, f32 twice))                                               \
    X(f64, cpu_saturate, (f64 value))                                                              \
    X(f64, cpu_relu, (f64 value))                                                                  \
    X(f64, cpu_min, (f64 a, f64 b, u32 keep_nan))                                                  \
    X(f64, cpu_max, (f64 a, f64 b, u32 keep_nan))                                                  \
    X(u32, cpu_classify, (f64 value, u32 format))

/* integers.c, video.c, atomics.c and print.c */
#define CPU_INTEGER_HELPERS(X)                                                                     \
    X(u64, cpu_divide, (u64 a, u64 b, u32 is_signed))                                              \
    X(u64, cpu_remainder, (u64 a, u64 b, u32 is_signed))                                           \
    X(u64, cpu_multiply_high, (u64 a, u64 b, u32 is_signed, u32 bits))                             \
    X(u64, cpu_add_carry, (u64 a, u64 b, u32 carry_in, u32 * carry_out, u32 bits))                 \
    X(u64, cpu_clamp, (u64 value, u32 is_signed, u32 to_signed, u32 bits))                         \
    X(u32, cpu_count_ones, (u64 value))                                                            \
    X(u32, cpu_find_top, (u64 value, u32 is_signed))                                               \
    X(u32, cpu_find_nth, (u32 mask, u32 base, s32 offset))                                         \
    X(u64, cpu_reverse, (u64 value, u32 bits))                                                     \
    X(u64, cpu_extract, (u64 value, u32 start, u32 length, u32 is_signed, u32 bits))               \
    X(u64, cpu_insert, (u64 field, u64 into, u32 start, u32 length))                               \
    X(u32, cpu_permute, (u32 a, u32 b, u32 selectors))                                             \
    X(u32, cpu_logic, (u32 a, u32 b, u32 c, u32 table))                                            \
    X(u32, cpu_dot, (u32 a, u32 b, u32 a_signed, u32 b_signed, u32 count))                         \
    X(u32, cpu_video, (u64 plan, u32 a, u32 b, u32 c))                                             \
    X(u64, cpu_atomic, (u64 address, u32 combination, u32 bits, u64 b, u64 c))                     \
    X(void, cpu_atomic128, (u64 address, u32 combination, u64 * words))                            \
    X(void, cpu_fence, (void))                                                                     \
    X(void, cpu_copy_slots, (u64 to, u32 to_step, u64 from, u32 from_step, u32 size, u32 count))   \
    X(s32, cpu_printf, (u64 format, u64 args))

/* tensor.c, async.c and heap.c */
#define CPU_FEATURE_HELPERS(X)                                                                     \
    X(void, cpu_multiply_matrices, (cpu_warp * w, u64 plan))                                       \
    X(void, cpu_transpose_matrix, (cpu_warp * w))                                                  \
    X(void, cpu_spread_rows, (cpu_warp * w, u32 count, u32 transposes))                            \
    X(void, cpu_gather_rows, (cpu_warp * w, u32 count, u32 transposes))                            \
    X(u64, cpu_arrive, (u64 address, u32 count, u32 drops, u32 bytes))                             \
    X(u64, cpu_malloc, (cpu_warp * w, u64 size, u64 alignment))                                    \
    X(u32, cpu_free, (cpu_warp * w, u64 address))

/* texture.c and tensor_map.c. Those that take `where` give 0 after a fault. */
#define CPU_TEXTURE_HELPERS(X)                                                                     \
    X(u32, cpu_box_bytes,                                                                          \
      (cpu_warp * w, u32 lane, u64 map, u32 rank, u64 action, u32 start, const char *where))       \
    X(u32, cpu_box_place, (u64 map, u32 start, u32 byte))                                          \
    X(void, cpu_box_move, (cpu_warp * w, u32 lane, u64 map, u64 action, u32 byte, u64 unit))       \
    X(u32, cpu_texture,                                                                            \
      (cpu_warp * w, u32 lane, u64 handle, u32 geometry, u32 sampling, const char *where))         \
    X(u32, cpu_texture_sizes,                                                                      \
      (cpu_warp * w, u32 lane, u64 handle, u32 is_surface, const char *where))                     \
    X(u64, cpu_surface,                                                                            \
      (cpu_warp * w, u32 lane, u64 handle, u32 geometry, u32 mode, u32 bytes, const char *where))

#define CPU_HELPERS(X)                                                                             \
    CPU_TEXTURE_HELPERS(X)                                                                         \
    CPU_FEATURE_HELPERS(X) CPU_CONTROL_HELPERS(X) CPU_FLOAT_HELPERS(X) CPU_INTEGER_HELPERS(X)

#define CPU_LIBM(X)                                                                                \
    X(f32, fmaf, (f32, f32, f32))                                                                  \
    X(f64, fma, (f64, f64, f64))                                                                   \
    X(f64, sqrt, (f64))                                                                            \
    X(f64, exp2, (f64))                                                                            \
    X(f64, log2, (f64))                                                                            \
    X(f64, sin, (f64))                                                                             \
    X(f64, cos, (f64))                                                                             \
    X(f64, tanh, (f64))                                                                            \
    X(f64, fabs, (f64))

#define X(result, name, params) result name params;
CPU_HELPERS(X)
#undef X

/* Computes the value that an atomic or a reduction stores. Operands are zero-extended from
 * `bits`. */
u64 cpu_combine(cpu_combination, u32 bits, u64 old, u64 b, u64 c);

/* Device addresses are host addresses. */
static inline void *cpu_pointer(u64 address)
{
    return (void *)(uintptr_t)address;
}

static inline u64 cpu_align(u64 size, u64 alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

#endif
