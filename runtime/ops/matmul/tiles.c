/* tiles.c: launches the kernels of tiles.cuh.
 *
 * Invariant: a class holds no size, so products of any sizes compile a bounded number of kernels.
 */
#include "ops/matmul/tiles.h"

#include "core/element.h"
#include "ops/codegen/template.h"

#include "matmul_texts.inc"

#include <stdio.h>

enum { WARP_BITS = 5, MERGE_THREADS = 256 };

static pk_type sum_type(const tiling *t)
{
    return element_promote(t->class.type, PK_TYPE_FLOAT32);
}

/* Each thread leaves there the sums that it has after the shuffles, padded to an odd number. */
static uint32_t shared_bytes(const tiling *t)
{
    const tile_geometry *g = &t->geometry;
    if (g->stores_vectors)
        return 0;
    uint32_t shuffles = WARP_BITS - g->adjacent_bits;
    if (shuffles > g->lane_bits)
        shuffles = g->lane_bits;
    uint32_t sums = (uint32_t)t->class.rows * t->class.columns >> shuffles;
    return (sums | 1) * t->threads * (uint32_t)pk_type_size(sum_type(t));
}

typedef struct {
    tile_class class;
    char text[192];
} definitions;

/* Formatting would add a third to the host's cost of a small product, so the last few are kept. */
static definitions define_class(const tile_class *k)
{
    static _Thread_local definitions kept[4];
    static _Thread_local size_t count;
    for (size_t i = 0; i < count && i < COUNT_OF(kept); i++) {
        if (memcmp(&kept[i].class, k, sizeof *k) == 0)
            return kept[i];
    }
    definitions *added = &kept[count++ % COUNT_OF(kept)];
    added->class = *k;
    snprintf(added->text, sizeof added->text,
             "typedef t_%s Element;\nconst int MAX_THREADS = %d, MAX_PARTS = %d, ROWS = %u, "
             "COLUMNS = %u, DEPTH = %u, UNROLL = %u, A_LOAD = %u, B_LOAD = %u;",
             pk_type_name(k->type), TILING_MAX_THREADS, TILING_MAX_PARTS, k->rows, k->columns,
             k->depth, k->unroll, k->a_load, k->b_load);
    return *added;
}

pk_status tiles_multiply(ops *o, const tiling *t, array *a, array *b, array *c)
{
    enum { GEOMETRY, RESULT, PARTIALS };
    definitions defined = define_class(&t->class);
    template_argument args[] = {{.bytes = &t->geometry},
                                {c, .overwrites = true},
                                {NULL},
                                {t->is_swapped ? b : a},
                                {t->is_swapped ? a : b}};
    template_launch launch = {tiles_text, "polykern_matmul", defined.text,
                              .shape = {.grid = {t->blocks, t->geometry.parts, 1},
                                        .block = {t->threads, 1, 1},
                                        .shared_bytes = shared_bytes(t)},
                              .contracts = true};
    if (t->geometry.parts == 1)
        return template_run(o, &launch, args, COUNT_OF(args));

    pk_value partials;
    int64_t count = (int64_t)(t->geometry.results * t->geometry.parts);
    TRY(array_new(o->arrays, sum_type(t), &count, 1, PK_ORDER_C, &partials));
    args[RESULT].array = NULL;
    args[PARTIALS] = (template_argument){value_array(partials), .overwrites = true};
    pk_status status = template_run(o, &launch, args, COUNT_OF(args));
    uint64_t threads = t->geometry.results << t->geometry.merge_bits;
    launch.name = "polykern_matmul_merge";
    launch.shape = (backend_launch){.grid = {(uint32_t)((threads - 1) / MERGE_THREADS + 1), 1, 1},
                                    .block = {MERGE_THREADS, 1, 1}};
    args[RESULT].array = c;
    args[PARTIALS].overwrites = false;
    if (status == PK_OK)
        status = template_run(o, &launch, args, PARTIALS + 1);
    pk_release(partials);
    return status;
}
