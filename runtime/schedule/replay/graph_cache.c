/* graph_cache.c: builds a graph for a batch that repeats, and patches it to fit.
 *
 * A graph starts when all its inputs are ready, and whoever needs one result waits for them all.
 * That is a loss unless its kernels are short. So graphs are timed on the device, and a slow one is
 * not used for a while. */
#include "schedule/replay/graph_cache.h"

#include <stdlib.h>
#include <string.h>

enum {
    TIMING_INTERVAL = 32, /* runs between two timings */
    BACKOFF_FACTOR = 64,  /* a slow graph is tried again after this many times its duration */
    /* Building a graph adds to a *debt*, and replaying or missing one pays it off. The unit is the
     * time of one launch. No graph is built while the debt is at its limit, so a cache that
     * thrashes spends only a few percent of the time on building. */
    BUILD_COST = 32,
    REPLAY_GAIN = 4,
    MAX_DEBT = 4096 * BUILD_COST
};

struct cached_graph {
    backend_graph *graph;
    size_t slot, count, edge_count;
    uint64_t last_use; /* by the host's clock */
    uint64_t ns;
    uint64_t unused_until; /* 0 unless it was slow */
    unsigned untimed_runs; /* left before the next timed one */
    bool is_quick, is_being_timed;
    /* What the graph holds now. These point into the struct's allocation. */
    backend_edge *edges;
    unsigned char *args;
    backend_node nodes[];
};

static void evict(graph_cache *cache, backend *device, size_t slot)
{
    if (cache->graphs[slot])
        device->ops->graph_destroy(device, cache->graphs[slot]->graph);
    free(cache->graphs[slot]);
    cache->graphs[slot] = NULL;
    cache->keys[slot] = 0;
}

void graph_cache_close(graph_cache *cache, backend *device)
{
    for (size_t slot = 0; slot < CACHED_GRAPHS; slot++)
        evict(cache, device, slot);
}

void graph_cache_forget(graph_cache *cache, backend *device, const backend_function *function)
{
    for (size_t slot = 0; slot < CACHED_GRAPHS; slot++) {
        for (size_t i = 0; cache->graphs[slot] && i < cache->graphs[slot]->count; i++) {
            if (!function || cache->graphs[slot]->nodes[i].launch.function == function)
                evict(cache, device, slot);
        }
    }
}

static void repay(graph_cache *cache, size_t amount)
{
    cache->debt -= amount < cache->debt ? amount : cache->debt;
}

/* ---- Finding and building ---- */

static bool fits(const cached_graph *g, const batch *b)
{
    if (g->count != b->count || g->edge_count != b->edge_count ||
        memcmp(g->edges, b->edges, b->edge_count * sizeof *b->edges) != 0)
        return false;
    for (size_t i = 0; i < b->count; i++) {
        const backend_node *ours = &g->nodes[i], *theirs = &b->nodes[i];
        if (ours->kind != theirs->kind || ours->launch.function != theirs->launch.function ||
            ours->launch.args_size != theirs->launch.args_size ||
            memcmp(ours->launch.cluster, theirs->launch.cluster, sizeof ours->launch.cluster) != 0)
            return false;
    }
    return true;
}

static cached_graph *find(const graph_cache *cache, const batch *b)
{
    for (size_t slot = 0; slot < CACHED_GRAPHS; slot++) {
        if (cache->keys[slot] == b->key && cache->graphs[slot] && fits(cache->graphs[slot], b))
            return cache->graphs[slot];
    }
    return NULL;
}

static size_t least_used_slot(const graph_cache *cache)
{
    size_t oldest = 0;
    for (size_t slot = 0; slot < CACHED_GRAPHS; slot++) {
        if (!cache->graphs[slot])
            return slot;
        if (cache->graphs[slot]->last_use < cache->graphs[oldest]->last_use)
            oldest = slot;
    }
    return oldest;
}

static cached_graph *copy_batch(const batch *b)
{
    size_t nodes_size = b->count * sizeof *b->nodes, edges_size = b->edge_count * sizeof *b->edges;
    cached_graph *g = calloc(1, sizeof *g + nodes_size + edges_size + b->args_size);
    if (!g)
        return NULL;
    g->count = b->count;
    g->edge_count = b->edge_count;
    memcpy(g->nodes, b->nodes, nodes_size);
    g->edges = memcpy(g->nodes + b->count, b->edges, edges_size);
    g->args = memcpy(g->edges + b->edge_count, b->args, b->args_size);
    return g;
}

static uint64_t *find_candidate(graph_cache *cache, uint64_t key)
{
    for (size_t i = 0; i < CANDIDATES; i++) {
        if (cache->candidates[i] == key)
            return &cache->candidates[i];
    }
    return NULL;
}

void graph_cache_add_candidate(graph_cache *cache, uint64_t key)
{
    if (!find_candidate(cache, key))
        cache->candidates[cache->candidate_count++ % CANDIDATES] = key;
}

static cached_graph *build_if_due(graph_cache *cache, backend *device, const batch *b)
{
    uint64_t *candidate = find_candidate(cache, b->key);
    bool is_due = candidate && cache->debt < MAX_DEBT;
    if (is_due)
        *candidate = 0;
    else if (batch_has_one_end(b))
        graph_cache_add_candidate(cache, b->key);
    repay(cache, b->count);
    cached_graph *g = is_due ? copy_batch(b) : NULL;
    if (!g)
        return NULL;
    cache->debt += b->count * BUILD_COST;
    backend_plan plan = batch_plan(b);
    if (device->ops->graph_create(device, &plan, &g->graph) != PK_OK) {
        free(g);
        return NULL;
    }
    g->slot = least_used_slot(cache);
    evict(cache, device, g->slot);
    cache->graphs[g->slot] = g;
    cache->keys[g->slot] = b->key;
    return g;
}

/* ---- Running ---- */

static void read_time(backend *device, cached_graph *g)
{
    uint64_t ns = 0;
    if (!device->ops->graph_time(device, g->graph, &ns))
        return;
    g->is_being_timed = false;
    g->ns = ns;
    g->is_quick = ns <= g->count * SHORT_KERNEL_NS;
    if (!g->is_quick)
        g->unused_until = clock_now_ns() + BACKOFF_FACTOR * ns;
}

static bool pays(backend *device, cached_graph *g)
{
    /* Reading the time takes a microsecond or two, so a quick graph is asked only when it is
     * due. */
    if (g->is_being_timed && (!g->is_quick || !g->untimed_runs)) {
        read_time(device, g);
        g->untimed_runs = g->is_being_timed && g->is_quick ? TIMING_INTERVAL / 4 : 0;
    }
    if (g->is_quick || g->is_being_timed)
        return g->is_quick;
    return clock_now_ns() >= g->unused_until;
}

static bool same_shape(const backend_node *a, const backend_node *b)
{
    return memcmp(a->launch.grid, b->launch.grid, sizeof a->launch.grid) == 0 &&
           memcmp(a->launch.block, b->launch.block, sizeof a->launch.block) == 0 &&
           a->launch.shared_bytes == b->launch.shared_bytes && a->to == b->to &&
           a->from == b->from && a->size == b->size;
}

static bool patch(backend *device, cached_graph *g, const batch *b)
{
    unsigned char *args = g->args;
    for (size_t i = 0; i < b->count; args += b->nodes[i++].launch.args_size) {
        const backend_node *node = &b->nodes[i];
        if (same_shape(&g->nodes[i], node) &&
            memcmp(args, node->launch.args, node->launch.args_size) == 0)
            continue;
        if (device->ops->graph_patch(device, g->graph, i, node) != PK_OK)
            return false;
        g->nodes[i] = *node;
        memcpy(args, node->launch.args, node->launch.args_size);
    }
    return true;
}

cached_graph *graph_cache_prepare(graph_cache *cache, backend *device, const batch *b)
{
    cached_graph *g = find(cache, b);
    if (!g && !(g = build_if_due(cache, device, b)))
        return NULL;
    uint64_t now = clock_now_ns();
    /* After a long gap, time it again: its kernels may have become long. If they have not, the host
     * was idle and can afford to ask. */
    if (now - g->last_use > 2 * g->count * SHORT_KERNEL_NS)
        g->untimed_runs = 0;
    g->last_use = now;
    if (!pays(device, g)) {
        /* A graph with several ends must first pass as a timed batch again. */
        if (!g->is_being_timed && !batch_has_one_end(b))
            evict(cache, device, g->slot);
        return NULL;
    }
    if (patch(device, g, b))
        return g;
    evict(cache, device, g->slot);
    return NULL;
}

void graph_cache_describe(const cached_graph *g, sched_task *task)
{
    task->graph = g->graph;
    task->is_timed = !g->is_being_timed;
}

uint64_t graph_cache_duration(const cached_graph *g)
{
    return g->ns;
}

void graph_cache_note_run(graph_cache *cache, backend *device, cached_graph *g, bool succeeded)
{
    if (!succeeded) {
        evict(cache, device, g->slot);
        return;
    }
    repay(cache, g->count * REPLAY_GAIN);
    g->untimed_runs = g->is_being_timed ? g->untimed_runs - 1 : TIMING_INTERVAL;
    g->is_being_timed = true;
}
