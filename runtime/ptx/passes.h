/* passes.h: the passes that ir.c runs. Each is in the file of its name.
 *
 * A pass keeps its results in the module's arena, and all else in `scratch`, which is freed when
 * the function has been built. No pass recurses on blocks, since a function may have millions. */
#ifndef PTX_PASSES_H
#define PTX_PASSES_H

#include "ptx/ir.h"

pk_status ir_find_blocks(ir_function *, ptx_arena *scratch);
pk_status ir_find_dominators(ir_function *, ptx_arena *scratch);
pk_status ir_find_loops(ir_function *, ptx_arena *scratch);
pk_status ir_build_ssa(ir_function *, ptx_arena *scratch);

/* Points `pointer` to `count` zeroed items, or returns from the calling function with an error. */
#define IR_ALLOCATE(pointer, arena, count)                                                         \
    do {                                                                                           \
        if (!((pointer) = ptx_arena_allocate(arena, (count) * sizeof(__typeof__(*(pointer))))))    \
            return error_no_memory();                                                              \
    } while (0)

#endif
