/* tiles.c: keeps a kernel for each tile_class, and launches them.
 *
 * Invariant: a class holds no size, so products of any sizes compile a bounded number of kernels.
 */
#include "ops/matmul/tiles.h"

#include "core/element.h"
#include "kernel/packer.h"
#include "ops/codegen/kernel_table.h"

#include "matmul_texts.inc"

enum { MULTIPLY, MERGE, KERNEL_COUNT };
enum { WARP_BITS = 5, MERGE_THREADS = 256 };

struct tile_kernel {
    tile_kernel *next;
    tile_class class;
    generated built;
};

static pk_status build(ops *o, tile_kernel *kernel)
{
    static const char *const names[] = {"polykern_matmul", "polykern_matmul_merge"};
    static const char *const flag = "--std=c++17";
    const tile_class *c = &kernel->class;
    text source = {0};
    text_format(&source,
                "%stypedef t_%s Element;\nconst int MAX_THREADS = %d, MAX_PARTS = %d, ROWS = %u, "
                "COLUMNS = %u, "
                "DEPTH = %u, UNROLL = %u, A_LOAD = %u, B_LOAD = %u;\n%s",
                (const char *)types_text, pk_type_name(c->type), TILING_MAX_THREADS,
                TILING_MAX_PARTS, c->rows, c->columns, c->depth, c->unroll, c->a_load, c->b_load,
                (const char *)tiles_text);
    unit_request request = {.source = text_string(&source),
                            .kernels = names,
                            .kernel_count = KERNEL_COUNT,
                            .options = &flag,
                            .option_count = 1};
    pk_status status = text_status(&source);
    if (status == PK_OK)
        status = generated_build(o->kernels, &request, &kernel->built);
    text_free(&source);
    return status;
}

/* Two threads may add the same class at once, which is harmless. */
static pk_status find_or_build(ops *o, const tile_class *class, const tile_kernel **out)
{
    for (*out = atomic_load(&o->tile_kernels); *out; *out = (*out)->next) {
        if (memcmp(&(*out)->class, class, sizeof *class) == 0)
            return PK_OK;
    }
    tile_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return error_no_memory();
    kernel->class = *class;
    pk_status status = build(o, kernel);
    if (status != PK_OK) {
        free(kernel);
        return status;
    }
    while (!atomic_compare_exchange_weak(&o->tile_kernels, &kernel->next, kernel))
        continue;
    *out = kernel;
    return PK_OK;
}

void tiles_forget_kernels(ops *o)
{
    for (tile_kernel *kernel = atomic_load(&o->tile_kernels), *next; kernel; kernel = next) {
        next = kernel->next;
        free(kernel);
    }
}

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

/* `arrays` follow the geometry, and a NULL is left out. The first of them is written. */
static pk_status launch(ops *o, const tile_kernel *kernel, int which, const tiling *t,
                        const backend_launch *shape, array *const *arrays, size_t count)
{
    packer packed;
    TRY(packer_begin(&packed, &kernel->built.code->kernels[which], kernel->built.functions[which],
                     shape));
    memcpy(packer_argument(&packed, 0), &t->geometry, sizeof t->geometry);
    for (size_t i = 0; i < count; i++) {
        if (arrays[i])
            packer_add_array(&packed, i + 1, arrays[i]);
    }
    packed.uses[0].overwrites = true;
    size_t culprit;
    pk_status status = array_launch(o->arrays, &packed.request, &culprit);
    packer_end(&packed);
    return status;
}

pk_status tiles_multiply(ops *o, const tiling *t, array *a, array *b, array *c)
{
    const tile_kernel *kernel;
    TRY(find_or_build(o, &t->class, &kernel));
    array *arrays[] = {c, NULL, t->is_swapped ? b : a, t->is_swapped ? a : b};
    backend_launch shape = {.grid = {t->blocks, t->geometry.parts, 1},
                            .block = {t->threads, 1, 1},
                            .shared_bytes = shared_bytes(t)};
    if (t->geometry.parts == 1)
        return launch(o, kernel, MULTIPLY, t, &shape, arrays, COUNT_OF(arrays));

    pk_value partials;
    int64_t count = (int64_t)(t->geometry.results * t->geometry.parts);
    TRY(array_new(o->arrays, sum_type(t), &count, 1, PK_ORDER_C, &partials));
    arrays[0] = NULL;
    arrays[1] = value_array(partials);
    pk_status status = launch(o, kernel, MULTIPLY, t, &shape, arrays, COUNT_OF(arrays));
    uint64_t threads = t->geometry.results << t->geometry.merge_bits;
    shape = (backend_launch){.grid = {(uint32_t)((threads - 1) / MERGE_THREADS + 1), 1, 1},
                             .block = {MERGE_THREADS, 1, 1}};
    arrays[0] = c;
    if (status == PK_OK)
        status = launch(o, kernel, MERGE, t, &shape, arrays, 2);
    pk_release(partials);
    return status;
}
