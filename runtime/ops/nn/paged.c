/* paged.c: a cache of keys and values in blocks of tokens, and attention over it.
 *
 * Invariant: a launch depends on shapes alone. Only the kernels read slots, tables and lengths. */
#include "array/view.h"
#include "core/element.h"
#include "ops/codegen/template.h"
#include "ops/index/index.h"
#include "ops/nn/geometry.h"

#include "nn_texts.inc"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* The dimensions of a cache. The second has the keys and then the values. */
enum { BLOCKS, KINDS, HEADS, BLOCK_SIZE, SIZE, CACHE_RANK };
enum { MAX_SIZE = 256, MAX_HEADS = 32768 };

static int64_t cache_stride(const array *cache, size_t dimension)
{
    return view_stride(cache, CACHE_RANK - dimension);
}

static void check_type(op_call *c, pk_type type)
{
    if (type != PK_TYPE_FLOAT32 && type != PK_TYPE_FLOAT16 && type != PK_TYPE_BFLOAT16)
        call_fail(c, PK_ERR_TYPE, "a cache holds float32, float16 or bfloat16, not %s",
                  pk_type_name(type));
}

static void check_sizes(op_call *c, const int64_t *shape)
{
    if (shape[SIZE] > MAX_SIZE || shape[HEADS] > MAX_HEADS)
        call_fail(c, PK_ERR_VALUE, "a cache has at most %d heads, of size %d at most", MAX_HEADS,
                  MAX_SIZE);
    else if (shape[BLOCKS] > INT32_MAX || shape[BLOCK_SIZE] > INT32_MAX ||
             shape[BLOCKS] * shape[BLOCK_SIZE] > INT32_MAX)
        call_fail(c, PK_ERR_VALUE, "a cache has fewer than 2^31 slots");
}

static bool check_cache(op_call *c, const array *cache)
{
    const int64_t *shape = cache->shape;
    if (cache->rank != CACHE_RANK || shape[KINDS] != 2 || !shape[HEADS] || !shape[BLOCK_SIZE] ||
        !shape[SIZE])
        call_fail(c, PK_ERR_VALUE,
                  "'cache' must be [blocks, 2, heads, block_size, size], as kv_cache makes it");
    else
        check_sizes(c, shape);
    check_type(c, cache->type);
    return call_ok(c);
}

static pk_value kv_cache(op_call *c, const pk_value *args)
{
    int64_t shape[CACHE_RANK] = {[KINDS] = 2};
    shape[BLOCKS] = call_integer(c, args[0], "'blocks'", 0, INT64_MAX);
    shape[BLOCK_SIZE] = call_integer(c, args[1], "'block_size'", 1, INT32_MAX);
    shape[HEADS] = call_integer(c, args[2], "'heads'", 1, MAX_HEADS);
    shape[SIZE] = call_integer(c, args[3], "'size'", 1, MAX_SIZE);
    pk_type type = call_type(c, args[4], PK_TYPE_FLOAT32);
    check_type(c, type);
    check_sizes(c, shape);
    return call_new_array(c, type, shape, CACHE_RANK);
}

static const array *copy_of(op_call *c, const array *a, pk_type type)
{
    pk_value copy = call_new_array(c, type, a->shape, a->rank);
    call_store(c, copy, array_value(a));
    return call_array(c, copy);
}

/* ---- cache_write ---- */

/* Each token looks for its slot among the later ones of its launch, so a launch has few. */
enum { WRITE_THREADS = 256, WRITE_TOKENS = 1024 };

/* These two are as in cache_write.cuh. */
typedef struct {
    int64_t token, head, element;
} head_strides;

typedef struct {
    head_strides key, value, cache;
    int64_t block_stride, value_offset, slot_stride, first_token;
    uint32_t heads, slots;
    divisor block_size;
} writing;

static head_strides strides_of(const array *a)
{
    return (head_strides){view_stride(a, 3), view_stride(a, 2), view_stride(a, 1)};
}

/* The keys or the values, in the cache's type and outside its memory. */
static const array *read_heads(op_call *c, const array *a, const array *cache, const array *slots)
{
    if (a->rank != 3 || a->shape[1] != cache->shape[HEADS] || a->shape[2] != cache->shape[SIZE])
        call_refuse_shapes(c,
                           "keys and values must be [tokens, heads, size], not %s, to fit the "
                           "cache %s, which is [blocks, 2, heads, block_size, size]",
                           a, cache);
    else if (slots->rank != 1 || slots->shape[0] != a->shape[0])
        call_refuse_shapes(c, "slots %s must have one item for each token of %s", slots, a);
    else if (!element_is_float(a->type))
        call_fail(c, PK_ERR_TYPE, "keys and values must be floats, not %s", pk_type_name(a->type));
    bool suits = !call_ok(c) || (a->type == cache->type && !view_may_overlap(a, cache));
    return suits ? a : copy_of(c, a, cache->type);
}

static pk_value cache_write(op_call *c, const pk_value *args)
{
    const array *cache = value_array(args[0]);
    if (!cache)
        return call_fail(c, PK_ERR_TYPE, "'cache' must be an array on the device (got %s)",
                         value_kind(args[0]));
    if (!check_cache(c, cache) || !ATTEMPT(c, view_check_writable(cache)))
        return pk_nil();
    int64_t slot_count = cache->shape[BLOCKS] * cache->shape[BLOCK_SIZE];
    const array *slots = index_read_within(c, args[3], "slots", "slot", -1, slot_count - 1);
    const array *key = read_heads(c, value_array(args[1]), cache, slots);
    const array *value = read_heads(c, value_array(args[2]), cache, slots);
    if (call_ok(c) && view_may_overlap(slots, cache))
        slots = copy_of(c, slots, slots->type);
    if (!call_ok(c))
        return pk_nil();

    writing g = {
        strides_of(key),
        strides_of(value),
        {cache_stride(cache, BLOCK_SIZE), cache_stride(cache, HEADS), cache_stride(cache, SIZE)},
        .block_stride = cache_stride(cache, BLOCKS),
        .value_offset = cache_stride(cache, KINDS),
        .slot_stride = view_stride(slots, 1),
        .heads = (uint32_t)cache->shape[HEADS],
        .slots = (uint32_t)slot_count,
        .block_size = divisor_of((uint32_t)cache->shape[BLOCK_SIZE])};
    uint32_t size = (uint32_t)cache->shape[SIZE], heads_in_block = WRITE_THREADS / size;
    template_launch launch = {
        cache_write_text,
        "polykern_cache_write",
        "typedef @0 Element; typedef @1 Slot;",
        {.grid = {0, (g.heads - 1) / heads_in_block + 1, 1}, .block = {size, heads_in_block, 1}},
        .header = overlap_text,
        .constants = {cache->type, slots->type}};
    template_argument arguments[] = {{cache}, {key},         {value},
                                     {slots}, {.bytes = &g}, {.is_report = true}};
    /* Under execution=sync a launch raises its own bad slot, which must not stop the others. */
    for (; g.first_token < slots->shape[0] && (call_ok(c) || c->status == PK_ERR_INDEX);
         g.first_token += WRITE_TOKENS) {
        launch.shape.grid[0] = (uint32_t)MIN(slots->shape[0] - g.first_token, WRITE_TOKENS);
        pk_status status = template_run(c->ops, &launch, arguments, COUNT_OF(arguments));
        c->status = status == PK_OK ? c->status : status;
    }
    return pk_nil();
}

/* ---- paged_attention ---- */

enum {
    TEAM_HEADS = 8, /* the most query heads that a block takes: the columns of an mma */
    LEAST_MAX_PARTS = 16,
    MAX_GRID_Z = 65535,
    PART_TOKENS = 512, /* with fewer, merging the parts would take longer than it saves */
    BUSY_BLOCKS = 128, /* so many keep the memory busy, and leave room for the next kernel */
    /* Beyond these, the rows alone are enough blocks, and their parts would take much memory. */
    MAX_COUNTERS = 2048,
    MAX_STORED_PARTS = 32768
};

/* As in paged.cuh. */
typedef struct {
    int64_t query_stride, query_head_stride, query_element_stride;
    int64_t block_stride, value_offset, head_stride, token_stride, element_stride;
    int64_t table_stride, entry_stride, length_stride, blocks;
    uint32_t rows, query_heads, group;
    divisor block_size;
    uint32_t capacity, max_parts;
    float scale;
} paging;

static void check_attention(op_call *c, const array *query, const array *cache, const array *table,
                            const array *lengths)
{
    if (query->rank != 3 || query->shape[2] != cache->shape[SIZE] ||
        query->shape[1] % cache->shape[HEADS])
        call_refuse_shapes(c,
                           "query %s must be [sequences, a multiple of heads, size] to fit the "
                           "cache %s, which is [blocks, 2, heads, block_size, size]",
                           query, cache);
    else if (table->rank != 2 || table->shape[0] != query->shape[0])
        call_refuse_shapes(c, "block_table %s must have one row for each sequence of query %s",
                           table, query);
    else if (lengths->rank != 1 || lengths->shape[0] != query->shape[0])
        call_refuse_shapes(c, "lengths %s must have one item for each sequence of query %s",
                           lengths, query);
    else if (query->type != cache->type)
        call_fail(c, PK_ERR_TYPE, "the query is %s, but the cache is %s", pk_type_name(query->type),
                  pk_type_name(cache->type));
    else if (query->shape[0] * query->shape[1] > INT32_MAX)
        call_fail(c, PK_ERR_VALUE, "the query has too many heads for one launch");
}

/* Whether every head is whole chunks of 16 bytes, each of them aligned. */
static bool has_aligned_heads(const array *a)
{
    int64_t steps = a->shape[a->rank - 1];
    for (size_t back = 2; back <= a->rank; back++)
        steps |= view_stride(a, back);
    return view_stride(a, 1) == 1 && !(steps * (int64_t)a->element_size & 15) &&
           view_is_aligned(a, 16);
}

/* Zeros, which each launch leaves as zeros, so that they need clearing only once. Where a launch
 * may fail halfway or run on any device, it gets its own. */
static const array *find_counters(op_call *c)
{
    scheduler *s = c->ops->kernels->scheduler;
    pk_value *kept = &c->ops->part_counters;
    if (!ATTEMPT(c, sched_lock_if_open(s)))
        return NULL;
    bool shares =
        !s->backend->info.checks_accesses && s->device_count == 1 && spoil_is_empty(&s->spoiled);
    pk_value found = shares ? pk_retain(*kept) : *kept;
    if (!shares)
        *kept = pk_nil(); /* A skipped launch may have spoiled them. */
    sched_unlock(s);
    found = call_keep(c, found);
    if (shares && found.tag == PK_ARRAY)
        return value_array(found);
    pk_value made = call_new_array(c, PK_TYPE_UINT32, &(int64_t){MAX_COUNTERS}, 1);
    if (shares && ATTEMPT(c, sched_lock_if_open(s))) {
        if (kept->tag == PK_NIL)
            *kept = pk_retain(made);
        sched_unlock(s);
    }
    return value_array(made);
}

static paging lay_out_attention(const array *query, const array *cache, const array *table,
                                const array *lengths)
{
    int64_t block_size = cache->shape[BLOCK_SIZE];
    int64_t width = cache->shape[BLOCKS] ? MIN(table->shape[1], INT32_MAX) : 0;
    return (paging){.query_stride = query->strides[0],
                    .query_head_stride = query->strides[1],
                    .query_element_stride = query->strides[2],
                    .block_stride = cache->strides[BLOCKS],
                    .value_offset = cache->strides[KINDS],
                    .head_stride = cache->strides[HEADS],
                    .token_stride = cache->strides[BLOCK_SIZE],
                    .element_stride = cache->strides[SIZE],
                    .table_stride = table->strides[0],
                    .entry_stride = table->strides[1],
                    .length_stride = lengths->strides[0],
                    .blocks = cache->shape[BLOCKS],
                    .rows = (uint32_t)query->shape[0],
                    .query_heads = (uint32_t)query->shape[1],
                    .group = (uint32_t)(query->shape[1] / cache->shape[HEADS]),
                    .block_size = divisor_of((uint32_t)cache->shape[BLOCK_SIZE]),
                    .capacity = (uint32_t)MIN(width * block_size, INT32_MAX)};
}

static pk_value paged_attention(op_call *c, const pk_value *args)
{
    const array *query = value_array(args[0]), *cache = value_array(args[1]);
    const array *table = index_read_integers(c, args[2], "block_table");
    const array *lengths = index_read_integers(c, args[3], "lengths");
    if (check_cache(c, cache))
        check_attention(c, query, cache, table, lengths);
    if (!call_ok(c))
        return pk_nil();
    int32_t size = (int32_t)cache->shape[SIZE], warps = size > 128 ? 4 : 8;
    double scale = args[4].tag == PK_NIL ? 1 / sqrt(size) : call_real(c, args[4], "scale");
    pk_value result = call_new_array(c, query->type, query->shape, query->rank);
    if (!call_ok(c) || !query->element_count)
        return result;

    bool is_aligned = has_aligned_heads(cache);
    if (is_aligned && !has_aligned_heads(query))
        query = copy_of(c, query, query->type);
    if (!call_ok(c))
        return pk_nil();
    paging g = lay_out_attention(query, cache, table, lengths);
    g.scale = (float)(scale * M_LOG2E);
    int64_t teams_in_group = divide_up(g.group, TEAM_HEADS);
    int64_t teams = cache->shape[HEADS] * teams_in_group, workers = MIN(g.rows, MAX_GRID_Z);
    int32_t heads = (int32_t)divide_up(g.group, teams_in_group);
    g.max_parts = (uint32_t)MIN(divide_up(g.capacity, PART_TOKENS),
                                MAX(BUSY_BLOCKS / teams, LEAST_MAX_PARTS));
    const array *partials = NULL, *counters = NULL;
    int64_t parts = g.rows * teams * g.max_parts;
    if (g.max_parts > 1 && g.rows <= 32U * (uint32_t)warps && g.rows * teams <= MAX_COUNTERS &&
        parts <= MAX_STORED_PARTS) {
        workers = MAX(g.rows, MIN(parts, BUSY_BLOCKS) / teams);
        counters = find_counters(c);
        int64_t floats = parts * heads * (size + 2);
        partials = value_array(call_new_array(c, PK_TYPE_FLOAT32, &floats, 1));
    }
    template_launch launch = {
        paged_text,
        "polykern_paged_attention",
        "typedef @0 Element; typedef @1 Entry; typedef @2 Length;"
        "const int SIZE = $3, HEADS = $4, WARPS = $5, PART_TOKENS = $6, IS_ALIGNED = $7;",
        {.grid = {(uint32_t)teams_in_group, (uint32_t)cache->shape[HEADS], (uint32_t)workers},
         .block = {32 * (uint32_t)warps, 1, 1}},
        .header = overlap_text,
        .constants = {query->type, table->type, lengths->type, size, heads, warps, PART_TOKENS,
                      is_aligned}};
    template_argument arguments[] = {{value_array(result), .overwrites = true},
                                     {query},
                                     {cache},
                                     {table},
                                     {lengths},
                                     {partials, .overwrites = true},
                                     {counters},
                                     {.bytes = &g},
                                     {.is_report = true}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, arguments, COUNT_OF(arguments)));
    return result;
}

const function_row paged_functions[] = {
    {"nn.kv_cache", "blocks, block_size, heads, size, dtype=nil",
     "gives a cache of zeros for the keys and values of one layer", kv_cache},
    {"nn.cache_write", "cache, @key, @value, slots",
     "stores each token's key and value in its slot, unless that is -1", cache_write},
    {"nn.paged_attention", "@query, @cache, block_table, lengths, *, scale=nil",
     "gives the attention of one query for each sequence over its tokens in the cache",
     paged_attention},
    {NULL},
};
