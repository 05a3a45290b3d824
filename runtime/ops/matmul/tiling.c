/* tiling.c: chooses tiles, lanes and parts. The constants were measured on Hopper GPUs. */
#include "ops/matmul/tiling.h"

#include <stdlib.h>

/* 1 << FULL_BITS threads keep a large GPU busy. */
enum { FULL_BITS = 16 };
/* Parts cost a second kernel, which pays once a lane would wait for memory more often than this. */
enum { MAX_ROUNDS = 4 };

static int least(int a, int b)
{
    return a < b ? a : b;
}

static int most(int a, int b)
{
    return a > b ? a : b;
}

/* The exponent of the least power of two that is at least `count`. */
static int bits_for(uint32_t count)
{
    return count > 1 ? 32 - __builtin_clz(count - 1) : 0;
}

/* Rounds up. */
static uint32_t shift_down(uint32_t count, int bits)
{
    /* bits_for() is never negative. NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift) */
    return (count + (1U << bits) - 1) >> bits;
}

static int vector_width(pk_type type)
{
    return TILING_VECTOR_BYTES >> bits_for((uint32_t)pk_type_size(type));
}

static uint32_t matrices(const tiled_shape *s)
{
    return s->batch[0] * s->batch[1] * s->batch[2];
}

static double multiplications(const tiled_shape *s)
{
    return (double)s->m * s->n * s->k * matrices(s);
}

/* ---- Tiles ---- */

static uint32_t shorter_side(const tiled_shape *s)
{
    return s->m < s->n ? s->m : s->n;
}

/* Whether writing the result matters more than reading the operands. */
static bool is_shallow(const tiled_shape *s)
{
    bool is_large = shorter_side(s) >= 8 && multiplications(s) >= (double)s->k * (1 << 17);
    return s->k <= 128 && s->k / (is_large ? 8 : 2) <= shorter_side(s);
}

static bool is_stored_across(const tiled_strides *s)
{
    return s->outer && llabs(s->outer) < llabs(s->inner);
}

/* Neighbouring threads take neighbouring columns, which should suit the matrix that costs most. */
static bool should_swap(const tiled_shape *s)
{
    if (shorter_side(s) > 1 && is_shallow(s))
        return s->c.inner != 1;
    if (shorter_side(s) >= 8 && multiplications(s) >= 1 << 20 &&
        is_stored_across(&s->a) != is_stored_across(&s->b))
        return is_stored_across(&s->a);
    return s->m > s->n;
}

static tiled_shape swap(const tiled_shape *s)
{
    tiled_shape swapped = {
        s->b, s->a, s->c, s->n, s->m, s->k, {s->batch[0], s->batch[1], s->batch[2]}};
    swapped.c.outer = s->c.inner;
    swapped.c.inner = s->c.outer;
    return swapped;
}

/* Whether a matrix falls into aligned vectors of `width`, which run along the stride `step`. */
static bool has_vectors(const tiled_strides *s, int64_t step, uint32_t length, int width)
{
    int64_t other = step == s->inner ? s->outer : s->inner;
    return step == 1 && !((other | length | s->batch[0] | s->batch[1] | s->batch[2]) & (width - 1));
}

static tile_load choose_load(const tiled_strides *s, uint32_t lines, uint32_t k, int tile,
                             int width)
{
    if (has_vectors(s, s->inner, k, width))
        return LOAD_ALONG;
    return tile > 1 && has_vectors(s, s->outer, lines, least(tile, width)) ? LOAD_ACROSS
                                                                           : LOAD_ELEMENTS;
}

static tile_class choose_class(const tiled_shape *s, pk_type type, bool a_is_aligned,
                               bool b_is_aligned)
{
    int width = vector_width(type);
    tile_class c = {type, s->m > 2 ? 4 : s->m, 4};
    bool fills_eight = (s->m - 1) % 8 >= 4; /* Tiles of 8 rows would pad no more than those of 4. */
    if (type == PK_TYPE_FLOAT32 && fills_eight && s->k > 64 && multiplications(s) >= 1 << 23)
        c.rows = 8;
    c.a_load = a_is_aligned ? choose_load(&s->a, s->m, s->k, c.rows, width) : LOAD_ELEMENTS;
    c.b_load = b_is_aligned ? choose_load(&s->b, s->n, s->k, width, width) : LOAD_ELEMENTS;
    if (c.b_load == LOAD_ACROSS && (width > c.columns || c.rows < 4))
        c.columns = width;
    c.depth = c.a_load == LOAD_ALONG || c.b_load == LOAD_ALONG ? width : 1;
    /* A thread should have 4 to 8 loads of b in flight, if its registers allow. */
    bool is_narrow = width == 2 || (width == 4 && c.rows == 1);
    c.unroll = c.depth == 1 ? 4 : c.b_load == LOAD_ACROSS && is_narrow ? 2 : 1;
    return c;
}

/* ---- Threads ---- */

static void set_block(tiling *t, int block_bits, int adjacent_bits, int lane_bits)
{
    t->threads = 1U << block_bits;
    t->geometry.adjacent_bits = (uint32_t)adjacent_bits;
    t->geometry.lane_bits = (uint32_t)lane_bits;
    t->blocks = shift_down(t->geometry.tiles, block_bits - lane_bits);
}

/* b is stored along its sums, so a tile's lanes are neighbours. */
static void spread_along(tiling *t, int wanted_bits, int slice_bits)
{
    const tiled_shape *s = &t->geometry.shape;
    int lane_bits = least(wanted_bits + (t->class.rows == 1 && wanted_bits), 8);
    uint32_t vectors = s->k >> bits_for((uint32_t)vector_width(t->class.type));
    if (!is_shallow(s)) /* Together they read whole cache lines. */
        lane_bits = most(lane_bits, least(bits_for(vectors + 1) - 1, 3));
    lane_bits = least(lane_bits, slice_bits);
    set_block(t, most(lane_bits, 7), 0, lane_bits);
}

/* The most neighbours that gain from having neighbouring tiles: they read a cache line of b. */
static int cache_line_bits(const tiling *t)
{
    return t->class.b_load == LOAD_ELEMENTS ? least(bits_for(t->geometry.column_tiles), 5)
                                            : least(bits_for(t->geometry.tiles), 3);
}

/* b is stored across its sums. Lanes give way to neighbours, so that these read whole sectors. */
static void spread_across(tiling *t, int wanted_bits, int slice_bits)
{
    const tiled_shape *s = &t->geometry.shape;
    int lane_bits = least(wanted_bits, slice_bits);
    int load_bits = slice_bits - bits_for(t->class.unroll);
    if (t->geometry.stores_vectors && lane_bits <= 2 && load_bits <= 2)
        lane_bits = 0; /* So few lanes gain less than they lose by storing single elements. */
    double vectors = (double)s->n * s->k * matrices(s) / vector_width(t->class.type);
    bool is_large = vectors >= 1 << 17 || load_bits > 8;
    int block_bits = lane_bits <= 4 ? 7 : is_large ? 9 : 8;
    int sector_bits = most(block_bits - 7, 1) + (t->class.b_load == LOAD_ELEMENTS ? 2 : 0);
    lane_bits = least(lane_bits, block_bits - least(sector_bits, cache_line_bits(t)));
    set_block(t, block_bits, least(block_bits - lane_bits, cache_line_bits(t)), lane_bits);
}

/* `wanted_bits` gives the lanes that would fill the device. Parts make up for those that a block
 * cannot hold. */
static void spread(tiling *t)
{
    tile_geometry *g = &t->geometry;
    uint32_t slices = shift_down(g->shape.k, bits_for(t->class.depth));
    uint32_t loads = shift_down(slices, bits_for(t->class.unroll));
    int wanted_bits = most(FULL_BITS - bits_for(g->tiles), 0);
    bool is_across = is_stored_across(&g->shape.b);
    (is_across ? spread_across : spread_along)(t, wanted_bits, bits_for(slices));
    g->parts = 1;
    g->merge_bits = 0;
    if ((int)g->lane_bits >= wanted_bits || shift_down(loads, (int)g->lane_bits) <= MAX_ROUNDS)
        return;
    int adjacent_bits = is_across ? cache_line_bits(t) : 0, lane_bits = 8 - adjacent_bits;
    set_block(t, 8, adjacent_bits, lane_bits);
    int room = TILING_MAX_PARTS / most((int)t->blocks, 1); /* Few tiles make at most 128 blocks. */
    g->parts = (uint32_t)least(room, (int)shift_down(loads, lane_bits));
    /* The merge allows a thread TILING_MAX_PARTS / 32 parts, and a result one warp. */
    g->merge_bits = (uint32_t)least(most(bits_for(g->parts) - 2, 0), 5);
}

bool tiling_make(const tiled_shape *given, pk_type type, const bool aligned[3], tiling *t)
{
    tile_geometry *g = &t->geometry;
    const tiled_shape *s = &g->shape;
    t->is_swapped = should_swap(given);
    g->shape = t->is_swapped ? swap(given) : *given;
    t->class = choose_class(s, type, aligned[t->is_swapped], aligned[!t->is_swapped]);
    g->row_tiles = shift_down(s->m, bits_for(t->class.rows));
    g->column_tiles = shift_down(s->n, bits_for(t->class.columns));
    if ((double)g->row_tiles * g->column_tiles * matrices(s) > INT32_MAX)
        return false;
    g->tiles = g->row_tiles * g->column_tiles * matrices(s);
    g->results = (uint64_t)s->m * s->n * matrices(s);
    g->stores_vectors =
        t->class.b_load != LOAD_ELEMENTS && aligned[2] &&
        has_vectors(&s->c, s->c.inner, s->n, least(t->class.columns, vector_width(type)));
    spread(t);
    g->stores_vectors &= !g->lane_bits;
    return true;
}

/* ---- The choice ---- */

/* The kernel starts sooner and keeps up with memory, but the library multiplies faster. These
 * weights turn every cost into multiplications. They were fitted to thousands of random shapes. */
typedef struct {
    double start, operand, result; /* the library's, for each call and each element */
    double batch_term;             /* the library does not split a batch's sums among blocks */
    double unaligned, scattered;   /* factors for the kernel's slower loads of b */
} weights;

static const weights with_tensor_cores = {6e6, 6.6, 6.8, 4.4e3, 1, 1.4};
static const weights in_float32 = {8.5e7, 19, 2.3, 7.5e4, 1.8, 4.5};

bool tiling_beats_library(const tiling *t)
{
    const tiled_shape *s = &t->geometry.shape;
    const weights *w = t->class.type == PK_TYPE_FLOAT32 ? &in_float32 : &with_tensor_cores;
    double operands = ((double)s->m + s->n) * s->k * matrices(s);
    double library = w->start + w->operand * operands + w->result * (double)t->geometry.results +
                     (matrices(s) > 1 ? w->batch_term * s->k : 0);
    double kernel = multiplications(s);
    if (t->class.b_load == LOAD_ELEMENTS)
        kernel *= w->unaligned;
    /* Then each thread of a warp reads a cache line of its own. */
    if (!is_stored_across(&s->b) && t->geometry.lane_bits < 3 && s->n > 16 && s->k > 1)
        kernel *= w->scattered;
    return kernel <= library;
}
