/* translate.h: translates one PTX kernel, and the functions that it calls, to C.
 *
 * The C holds no addresses, and needs only what prelude.c puts before it. It must be compiled with
 * wrapping arithmetic, with aliasing between types, and without contraction into fma. */
#ifndef CPU_CODEGEN_TRANSLATE_H
#define CPU_CODEGEN_TRANSLATE_H

#include "backend/cpu/check/bounds.h"
#include "core/text.h"
#include "ptx/origins.h"

/* The name of the cpu_entry that the C defines. */
#define TRANSLATED_ENTRY "run_warp"

/* An A100's limits. */
enum { MAX_SHARED_BYTES = 163 << 10, MAX_STATIC_SHARED_BYTES = 48 << 10 };
enum { MAX_STACK_BYTES = 512 << 10 };

typedef struct {
    bool moves_stack;  /* by a call or an alloca */
    bool joins_blocks; /* the blocks of a cluster must run side by side */
    bool watches_races;
    u32 start;          /* the first point */
    u64 registers_size; /* of one warp */
    u64 stack_size;     /* of one thread */
    u64 static_shared_size, dynamic_shared_offset;
    /* Shared memory that starts as zeros, for the barriers of groups of several warps. */
    u64 group_scratch, group_scratch_size;

    access_site *sites;
    u32 site_count;
    access_origin origins[ORIGIN_BITS]; /* by bit */
    text places;                        /* strings, each with its NUL */
} kernel_layout;

void translate_free_layout(kernel_layout *);

/* `global_offsets` has the offset of each of the module's variables, by symbol id. */
pk_status translate_kernel(const ptx_module *, const ptx_symbol *entry, const u64 *global_offsets,
                           bool watches_races, text *source, kernel_layout *);

/* The bits of a literal that is used at `width` bits. A float is converted to that precision. */
u64 translate_literal(const ptx_operand *, u32 width);
u64 translate_function_address(const ptx_symbol *);

static inline bool translate_is_function(const ptx_symbol *symbol)
{
    return symbol->kind == PTX_FUNC || symbol->kind == PTX_ENTRY;
}

#endif
