/* emit.h: the translator's state, and what its parts share.
 *
 * A common instruction is one call that does the whole warp: see vector.c. Other consecutive
 * instructions share one loop over the lanes, which is called a run. A store to memory that lanes
 * share never joins a run with another access to such memory, because a lane could then tell the
 * order.
 *
 * A point is a place in the code where lanes can wait. A stretch is the code between two points,
 * and a step is one instruction. The kernel is emitted twice. The first pass only learns how long
 * registers live and where jumps land.
 *
 * The first failure is kept in `status`. Emitting goes on harmlessly until it is noticed. */
#ifndef CPU_CODEGEN_EMIT_H
#define CPU_CODEGEN_EMIT_H

#include "backend/cpu/codegen/flow.h"
#include "backend/cpu/codegen/translate.h"
#include "core/value.h"

/* The generated C passes these on as numbers. */
_Static_assert((int)ROUNDING_ZERO == ROUND_ZERO && (int)ROUNDING_DOWN == ROUND_DOWN &&
                   (int)ROUNDING_UP == ROUND_UP && (int)FLOAT_BF16 == FORMAT_BF16 &&
                   (int)FLOAT_F32 == FORMAT_F32 && (int)FLOAT_F64 == FORMAT_F64,
               "abi.h must number rounding modes and formats as the decoder does");

#define TYPE_PREDICATE ((scalar_type){CLASS_PREDICATE, 32})
#define TYPE_UNSIGNED(bits) ((scalar_type){CLASS_UNSIGNED, (bits)})

typedef struct register_info {
    u32 step, stretch; /* of its first use; the step is 0 if it is never used */
    u32 run;           /* the run that holds all its uses; or 0 */
    u32 last_step, mentions;
    bool lasting; /* it has a place of its own in the register file */
    bool numbered;
    u32 place; /* an offset in the register file, or the number of a variable */
    u32 horizon;
    u32 prepared[2]; /* the last runs that read it and that wrote it */

    /* copies.c fills these in, unless the kernel is recursive. */
    u32 occurrences, writes;
    const ir_instruction *first_in, *needless_move;
    const flow_block *written_in;
    bool is_written_above;
    struct register_info *original; /* the register that it copies, and is replaced by; or NULL */
    const ptx_operand *number;      /* the only value that it ever has; or NULL */
} register_info;

typedef struct routine {
    struct routine *next; /* callees come before their callers */
    const ptx_symbol *symbol;
    flow_graph flow;
    bool open;          /* its callees are being collected */
    u64 variables_size; /* a frame starts with the point to return to, then these */
    u64 frame_size;
    struct {
        u32 offset, count;
    } saved[2]; /* its lasting registers of 4 and of 8 bytes */
} routine;

/* alloca takes from these bytes, which are the last variable in the kernel's own frame. */
enum { ALLOCA_BYTES = 32 << 10 };
/* The room for the `...` of a variadic function, which is a parameter of open length. */
enum { VARIADIC_BYTES = 1024 };

typedef enum { HOME_NONE, HOME_ARGS, HOME_FRAME, HOME_SHARED, HOME_GLOBALS } symbol_home;

typedef struct {
    symbol_home home;
    u64 offset;
    register_info *registers;
    routine *routine;
    bool is_pointed_to; /* somewhere in the module */
} symbol_info;

typedef enum { ACCESS_NONE = 0, ACCESS_READ = 1, ACCESS_WRITE = 2 } lane_access;

typedef struct {
    const ptx_module *module;
    ir_module ir;
    origins_solver *origins;
    origin_set shared_origins; /* the bits that stand for more than one origin */
    kernel_layout *layout;
    symbol_info *symbols; /* by id */
    routine *routines;
    bool recursive;
    u64 frame_alignment, register_count;
    bool allocates; /* some routine has an alloca */
    u64 alloca_offset;
    pk_status status;

    bool final_pass;
    text code, cases, constants, statics;
    void *static_names;   /* for tsearch() */
    text before_run;      /* the code that prepares the run's registers, known only at its end */
    text mentions, slots; /* arrays that are private to registers.c */
    u32 point_count, constant_count, variable_count, mask_count;
    u32 run, stretch, step, run_step, run_variables;
    size_t run_start; /* in `code` */
    bool in_run;
    lane_access run_access;

    /* The instruction at hand. */
    routine *routine;
    const flow_block *block;
    const ir_instruction *instruction;
    const ir_instruction *absorbed; /* a later instruction that was emitted with this one */
    opcode op;
    u32 resume; /* the point for lanes that wait in the middle of it */
    struct phrase *phrases;
} translator;

static inline bool has_modifier(const translator *t, unsigned modifier)
{
    return t->op.modifiers & modifier;
}

/* emit.c */

/* The type in which the generated C holds such a value. */
const char *emit_c_type(scalar_type);

PRINTF_LIKE(2) void emit(translator *, const char *format, ...);
/* Formats a piece of C. The string lasts until the end of the instruction. */
PRINTF_LIKE(2) const char *phrase(translator *, const char *format, ...);
void emit_forget_phrases(translator *);
/* The instruction's source location, as plain text and as a C string literal. */
const char *emit_place(translator *);
const char *emit_where(translator *);

PRINTF_LIKE(3) void emit_fail(translator *, pk_status, const char *format, ...);
void emit_unsupported(translator *);
void emit_malformed(translator *);

/* Starts a run, or continues one. The code that follows is executed by each running lane, until
 * emit_for_warp ends the run. */
void emit_for_lanes(translator *, lane_access);
void emit_for_warp(translator *);
void emit_point(translator *, u32 point);
/* Lets other lanes run. The present lanes continue later, at the instruction's `resume`. */
void emit_wait(translator *);

/* registers.c */

/* NULL unless the operand, which may be NULL, is a register. */
register_info *register_of(const translator *, const ptx_operand *);
bool register_is_predicate(const ptx_symbol *);
u32 register_bits(const ptx_symbol *); /* of its slots */
/* Gives a lasting register its place. Call it between the two passes. */
void register_place(translator *, const ptx_symbol *, register_info *);
/* These two are for use inside a run. */
const char *register_slot(translator *, const ptx_operand *, scalar_type, bool writing);
void register_assign(translator *, const ptx_operand *, scalar_type, const char *value);
/* These are for use outside a run. A whole register is a cpu_register, or a predicate's mask. */
const char *register_whole(translator *, const ptx_operand *, bool writing);
const char *register_constant(translator *, u64 value, u32 bits);
void register_set_mask(translator *, const ptx_operand *, const char *value);
/* The masks of the lanes that execute the instruction, and of those that it may overwrite. */
const char *register_running(translator *);
const char *register_write_mask(translator *, const ptx_operand *);

/* copies.c */

void copies_find(translator *);
/* If the instruction is a needless move, emits what stands in for it and returns true. */
bool copies_skip_move(translator *);

/* vector.c */

/* Emits the instruction as one call for the whole warp. If it cannot, it emits nothing and returns
 * false. */
bool vector_emit(translator *);
/* Sets `taken` to the running lanes in which the predicate holds; or if `inverted`, does not. */
void vector_take_if(translator *, const ptx_operand *, bool inverted);
/* Emits the fast path of a shuffle or a warp sync, for when all its lanes arrive together. If it
 * returns true, it has opened an `else` for the general path. */
bool vector_meet_at_once(translator *, int meeting);

/* operands.c. A missing operand may be passed as NULL, which makes the translation fail. */

const ptx_operand *operand_at(const translator *, u32 index);
/* An item of a vector. A scalar counts as a vector of one. */
const ptx_operand *operand_element(const ptx_operand *, u32 index);
bool operand_is_number(const ptx_operand *);
const char *operand_read(translator *, const ptx_operand *, scalar_type);
void operand_write(translator *, const ptx_operand *, scalar_type, const char *value);
/* Writes "a" or "a|predicate". */
void operand_write_pair(translator *, const ptx_operand *, scalar_type, const char *value,
                        const char *flag);
/* Shared variables give an offset, and all others a host address. */
const char *operand_symbol_address(translator *, const ptx_symbol *);

/* The instructions, which translate.c lists. */

/* arithmetic.c, video.c, convert.c */
void emit_arithmetic(translator *);
void emit_logic(translator *);
void emit_video(translator *);
void emit_convert(translator *);
void emit_compare(translator *);
void emit_move(translator *);
void emit_cache_policy(translator *);
/* float_input reads one element of a float operand, and float_output prepares a result. Both apply
 * the instruction's modifiers. Rounding may lift a result to the smallest normal number, so .ftz
 * also needs `twice` the result to tell whether to flush it. */
const char *float_input(translator *, const ptx_operand *, scalar_type, u32 element);
const char *float_output(translator *, const char *value, const char *twice, scalar_type);

/* memory.c */
/* Finds which parameters and variables each address may come from. */
pk_status memory_find_origins(translator *, const ptx_symbol *entry);
/* Records an access through the operand `address`, and returns its number for cpu_admit. */
u32 memory_site(translator *, const ptx_operand *address, state_space, u32 size, bool writes);
/* Faults unless the lane may use `size` bytes, a power of two, at the host address in `at`,
 * which was made from the operand `address`. */
void memory_check(translator *, const ptx_operand *address, state_space, u32 size, bool writes);
/* Sets the lane's `at` to the host address of an access, and checks it. `beyond`, if given, is
 * an expression for how many bytes after the operand's address it starts. */
void memory_locate(translator *, const ptx_operand *address, state_space, const char *beyond,
                   u32 size, bool writes);
void emit_load(translator *);
void emit_store(translator *);
void emit_atomic(translator *);
void emit_address_conversion(translator *);
void emit_space_test(translator *);
/* The cpu_combination that a modifier such as ".min" means for a type, or -1. */
int memory_combination(const char *modifier, scalar_type);

/* matrices.c, async.c */
void emit_matrix(translator *);
void emit_matrix_load(translator *);
void emit_matrix_store(translator *);
void emit_matrix_move(translator *);
void emit_async_copy(translator *);
void emit_memory_barrier(translator *);
/* Tells an mbarrier that an asynchronous copy has written so many bytes. */
void async_complete_bytes(translator *, const ptx_operand *barrier, const char *bytes);

/* cluster.c */
/* Whether the instruction needs the blocks of a cluster to run side by side. */
bool cluster_joins_blocks(const opcode *);
void emit_cluster_address(translator *);
void emit_cluster_barrier(translator *);

/* wide.c: mov, ld, st and atom of 128 bits. */
void emit_wide(translator *);

/* textures.c, tensor_maps.c */
void emit_texture_read(translator *);
void emit_texture_query(translator *);
void emit_surface_access(translator *);
void emit_tensor_copy(translator *);

/* sync.c */
void emit_meeting(translator *);
void emit_barrier(translator *);
void emit_active_mask(translator *);
void emit_fence(translator *);
void emit_sleep(translator *);

/* control.c */
void emit_branch(translator *);
void emit_indexed_branch(translator *);
void emit_exit(translator *);
void emit_trap(translator *);
void emit_stack(translator *);
void emit_call(translator *);
void emit_go(translator *, const flow_block *to);
void emit_latch(translator *);
void emit_return(translator *);
bool control_is_indirect(const ir_instruction *);
/* The functions that a call through a pointer may reach, one by one. NULL starts and ends. */
const ptx_symbol *control_next_candidate(const translator *, const ir_instruction *,
                                         const ptx_symbol *previous);

/* routines.c */

/* Collects the kernel's functions and places their variables. */
pk_status routines_collect(translator *, const ptx_symbol *entry, const u64 *global_offsets);
/* Between the passes: places registers and sizes the frames. */
void routines_allocate(translator *);
void routines_free(translator *);

#endif
