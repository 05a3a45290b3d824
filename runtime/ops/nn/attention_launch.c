/* attention_launch.c: chooses tiles for the kernels of attention.cuh, and launches them.
 *
 * Only the types and the head sizes are compiled in, with one of three sizes of tile. */
#include "ops/nn/attention.h"

#include "array/view.h"
#include "ops/codegen/template.h"
#include "ops/nn/geometry.h"

#include "nn_texts.inc"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_RANK = 8, WARP = 32, WARPS = 4, STRIP = 16, MERGE_THREADS = 128 };
enum { CHUNK_BYTES = 16, MASK_RUN = 16 }; /* what a thread loads at once */
enum { SLICE_BYTES = 512 };               /* of a value's row, for one block */

/* These suit an H100. They are constants, so that other GPUs split a sum in the same way. */
enum { PROCESSORS = 132, PROCESSOR_WARPS = 8, HALF_OF_SHARED_BYTES = 113 << 10 };
enum { SECTION_BYTES = 16 << 20 }; /* of keys and values that stay in the L2 cache */

/* A batch is one head of the keys, with the query heads that share it. */
typedef struct {
    struct {
        int64_t token, head, batch[MAX_RANK]; /* in elements; `head` is within a group */
    } strides[ATTENTION_OPERANDS];
    double scale;
    uint32_t sizes[MAX_RANK], rank, batches; /* the dimensions of the batches, last first */
    uint32_t group, inverse, shift;          /* the last two divide by `group`: see token_of() */
    uint32_t rows, keys;                     /* `rows` is tokens times `group` */
    uint32_t reach;                          /* token t sees the keys before t + reach */
    uint32_t mask_step;                      /* 0 if the mask is the same for all keys, else 1 */
    uint32_t tiles;                          /* in one batch */
    uint32_t section;                        /* batches that run together */
    uint32_t parts, part_keys, merge_lanes;
} geometry;

typedef struct {
    uint32_t element_size, head_size, value_size;
    uint32_t warps, strips, keys, columns; /* `columns` of the values, in one block */
    bool uses_mma;
} tile;

static int64_t clamp(int64_t x, int64_t low, int64_t high)
{
    return x > high ? high : x < low ? low : x;
}

static int64_t row_size(const array *a)
{
    return a->rank ? a->shape[a->rank - 1] : 1;
}

/* ---- Operands ---- */

/* The array itself if its rows are whole, aligned runs of `run` elements. Otherwise a copy whose
 * rows are, with `size` elements and then zeros. What is broadcast is copied only once. */
static const array *with_aligned_rows(op_call *c, const array *a, int64_t size, int64_t run)
{
    size_t last = a->rank ? a->rank - 1 : 0;
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    bool is_aligned =
        size && size % run == 0 && view_stride(a, 1) == 1 && view_is_aligned(a, CHUNK_BYTES);
    for (size_t d = 0; d < last; d++) {
        strides[d] = a->strides[d];
        shape[d] = strides[d] ? a->shape[d] : 1;
        is_aligned &= shape[d] == 1 || strides[d] % CHUNK_BYTES == 0;
    }
    if (is_aligned)
        return a;
    shape[last] = divide_up(size ? size : 1, run) * run;
    pk_value copy = call_new_array(c, a->type, shape, last + 1);
    shape[last] = size;
    strides[last] = view_stride(a, 1) * (int64_t)a->element_size;
    if (size)
        call_store(c, call_slice(c, copy, last, 0, size, 1),
                   call_view(c, a, 0, shape, strides, last + 1));
    return call_array(c, copy);
}

/* Adds a dimension of the batches, or joins it to the one before. */
static void add_dimension(op_call *c, geometry *g, int64_t size, const int64_t *strides)
{
    if (size == 1)
        return;
    bool joins = g->rank > 0;
    for (size_t i = 0; joins && i < ATTENTION_OPERANDS; i++)
        joins = strides[i] == g->strides[i].batch[g->rank - 1] * g->sizes[g->rank - 1];
    g->batches *= (uint32_t)size;
    if (joins) {
        g->sizes[g->rank - 1] *= (uint32_t)size;
    } else if (g->rank == MAX_RANK) {
        call_fail(c, PK_ERR_UNSUPPORTED, "more than %d leading dimensions have unrelated strides",
                  MAX_RANK);
    } else {
        for (size_t i = 0; i < ATTENTION_OPERANDS; i++)
            g->strides[i].batch[g->rank] = strides[i];
        g->sizes[g->rank++] = (uint32_t)size;
    }
}

static void find_strides(op_call *c, geometry *g, const array *const *operands)
{
    const array *result = operands[ATTENTION_RESULT];
    for (size_t i = 0; i < ATTENTION_OPERANDS; i++) {
        g->strides[i].token = operands[i] ? view_stride(operands[i], 2) : 0;
        g->strides[i].head = operands[i] ? view_stride(operands[i], 3) : 0;
    }
    for (size_t back = 3; back <= result->rank; back++) {
        int64_t strides[ATTENTION_OPERANDS], group = back == 3 ? g->group : 1;
        for (size_t i = 0; i < ATTENTION_OPERANDS; i++) {
            bool is_shared = i == ATTENTION_KEY || i == ATTENTION_VALUE;
            strides[i] = operands[i] ? view_stride(operands[i], back) * (is_shared ? 1 : group) : 0;
        }
        add_dimension(c, g, result->shape[result->rank - back] / group, strides);
    }
}

/* ---- Tiles ---- */

static uint32_t tile_rows(const tile *t)
{
    return t->warps * t->strips * STRIP;
}

/* See Tile in attention_tiles.cuh. */
static int64_t pitch(const tile *t, uint32_t size)
{
    int64_t bytes = divide_up(size, STRIP) * STRIP * t->element_size;
    return bytes <= 64 ? bytes : divide_up(bytes, 128) * 128;
}

static int64_t shared_bytes(const tile *t)
{
    return pitch(t, t->head_size) * (tile_rows(t) + 2 * t->keys) +
           pitch(t, t->columns) * 2 * t->keys;
}

/* Larger tiles reuse more of what they load. Registers limit a thread's sums and scores. */
static void choose_tile(op_call *c, const geometry *g, bool has_mask, tile *t)
{
    const backend_info *device = &c->ops->kernels->device;
    t->uses_mma = t->element_size == 2 && device->architecture >= 80;
    uint32_t most_columns = SLICE_BYTES / t->element_size;
    int64_t slices = divide_up(t->value_size, most_columns);
    t->columns = (uint32_t)divide_up(t->value_size, slices * STRIP) * STRIP;
    t->warps = g->rows > STRIP ? WARPS : 1;
    int64_t large_tiles = g->batches * divide_up(g->rows, (int64_t)2 * WARPS * STRIP);
    bool is_large =
        g->rows > WARPS * STRIP && (large_tiles >= PROCESSORS || device->is_host_memory);
    t->strips = is_large && t->columns <= most_columns / 2 ? 2 : 1;
    t->keys = t->uses_mma && t->warps > 1 && !(has_mask && t->strips > 1) ? 64 : 32;
    while (t->keys > STRIP &&
           (shared_bytes(t) > HALF_OF_SHARED_BYTES || shared_bytes(t) > device->max_shared_bytes))
        t->keys /= 2;
    while (tile_rows(t) > STRIP && shared_bytes(t) > device->max_shared_bytes)
        *(t->strips > 1 ? &t->strips : &t->warps) /= 2;
    if (shared_bytes(t) > device->max_shared_bytes)
        call_fail(c, PK_ERR_UNSUPPORTED,
                  "a head size of %" PRIu32 " needs more shared memory than this device has",
                  t->head_size);
}

/* Splits the keys if there are too few tiles to fill a GPU. A part has several times as many keys
 * as rows, so that its partial sums cost little. */
static void divide_work(geometry *g, const tile *t)
{
    g->tiles = (uint32_t)divide_up(g->rows, tile_rows(t));
    int64_t batch_bytes = (int64_t)g->keys * (t->head_size + t->value_size) * t->element_size;
    g->section = (uint32_t)clamp(SECTION_BYTES / batch_bytes, 1, g->batches);
    int64_t wanted =
        (int64_t)PROCESSORS * PROCESSOR_WARPS / t->warps / ((int64_t)g->batches * g->tiles);
    int64_t parts = clamp(g->keys / (4 * tile_rows(t)), 1, wanted ? wanted : 1);
    g->part_keys = (uint32_t)divide_up(g->keys, parts * t->keys) * t->keys;
    g->parts = (uint32_t)divide_up(g->keys, g->part_keys);
    for (g->merge_lanes = 1; g->merge_lanes < WARP && g->merge_lanes * 4 < g->parts;)
        g->merge_lanes *= 2;
}

/* ---- Launching ---- */

static void launch_tiles(op_call *c, const geometry *g, const tile *t, const array *const *operands)
{
    const array *result = operands[ATTENTION_RESULT], *mask = operands[ATTENTION_MASK];
    /* Only an ordinary positive scale can wait until the greatest score has been subtracted. */
    bool scales_first =
        (mask && mask->type != PK_TYPE_BOOL) || !(g->scale > 1e-20 && g->scale < 1e20);
    char definitions[384];
    snprintf(definitions, sizeof definitions,
             "#define PRODUCTS %sProducts\ntypedef t_%s Element;\ntypedef t_%s Mask;\n"
             "const int MAX_RANK = %d, HEAD_SIZE = %u, VALUE_SIZE = %u, COLUMNS = %u, WARPS = %u, "
             "STRIPS = %u, KEYS = %u, HAS_MASK = %d, SCALES_FIRST = %d;",
             t->uses_mma ? "Tensor" : "Plain", pk_type_name(result->type),
             pk_type_name(mask ? mask->type : PK_TYPE_BOOL), MAX_RANK, t->head_size, t->value_size,
             t->columns, t->warps, t->strips, t->keys, mask != NULL, scales_first);
    uint32_t slices = (uint32_t)divide_up(t->value_size, t->columns);
    template_launch launch = {attention_text,
                              "polykern_attention",
                              definitions,
                              .shape = {.grid = {g->batches * g->tiles, g->parts, slices},
                                        .block = {t->warps * WARP, 1, 1},
                                        .shared_bytes = (uint32_t)shared_bytes(t)},
                              .contracts = true,
                              .header = attention_tiles_text};
    enum { GEOMETRY, RESULT, PARTIALS };
    template_argument args[] = {{.bytes = g},
                                {g->parts == 1 ? result : NULL, .overwrites = true},
                                {NULL, .overwrites = true},
                                {operands[ATTENTION_QUERY]},
                                {operands[ATTENTION_KEY]},
                                {operands[ATTENTION_VALUE]},
                                {mask}};
    int64_t rows = (int64_t)g->batches * g->rows, pairs = divide_up(t->value_size, 2);
    if (g->parts > 1) {
        pk_type type = element_promote(result->type, PK_TYPE_FLOAT32);
        int64_t count = rows * g->parts * (pairs + 1) * 2;
        args[PARTIALS].array = call_array(c, call_new_array(c, type, &count, 1));
    }
    if (!ATTEMPT(c, template_run(c->ops, &launch, args, COUNT_OF(args))) || g->parts == 1)
        return;

    uint32_t blocks = (uint32_t)divide_up(rows * pairs * g->merge_lanes, MERGE_THREADS);
    launch.name = "polykern_attention_merge";
    launch.shape = (backend_launch){.grid = {blocks, 1, 1}, .block = {MERGE_THREADS, 1, 1}};
    args[RESULT].array = result;
    args[PARTIALS].overwrites = false;
    (void)ATTEMPT(c, template_run(c->ops, &launch, args, PARTIALS + 1));
}

void attention_launch(op_call *c, const attention *a)
{
    enum { MAX_COUNT = 1 << 30, MAX_SIZE = 1 << 16 };
    const array *key = a->operands[ATTENTION_KEY], *mask = a->operands[ATTENTION_MASK];
    const array *result = a->operands[ATTENTION_RESULT];
    int64_t tokens = result->shape[result->rank - 2], keys = key->shape[key->rank - 2];
    if (keys > MAX_COUNT || (int64_t)result->element_count / row_size(result) > MAX_COUNT ||
        row_size(key) > MAX_SIZE || row_size(result) > MAX_SIZE) {
        call_fail(c, PK_ERR_UNSUPPORTED,
                  "attention takes at most 2^30 queries and keys, of at most 65536 elements");
        return;
    }
    const array *operands[ATTENTION_OPERANDS] = {[ATTENTION_RESULT] = result};
    for (size_t i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++)
        operands[i] = with_aligned_rows(c, a->operands[i], row_size(a->operands[i]),
                                        CHUNK_BYTES / (int64_t)result->element_size);
    geometry g = {.scale = a->scale,
                  .batches = 1,
                  .group = (uint32_t)a->group,
                  .rows = (uint32_t)(tokens * a->group),
                  .keys = (uint32_t)(a->is_causal && tokens < keys ? tokens : keys),
                  .reach = a->is_causal ? 1 : (uint32_t)keys,
                  .mask_step = mask && view_stride(mask, 1)};
    divisor by_group = divisor_of(g.group);
    g.inverse = by_group.multiplier;
    g.shift = by_group.shift - 31;
    if (mask)
        operands[ATTENTION_MASK] =
            with_aligned_rows(c, mask, g.mask_step ? keys : MASK_RUN, MASK_RUN);
    tile t = {(uint32_t)result->element_size, (uint32_t)clamp(row_size(key), 1, MAX_SIZE),
              (uint32_t)row_size(result)};
    find_strides(c, &g, operands);
    choose_tile(c, &g, mask != NULL, &t);
    divide_work(&g, &t);
    launch_tiles(c, &g, &t, operands);
}
