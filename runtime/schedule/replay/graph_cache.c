/* graph_cache.c: builds a graph for a batch that repeats, and patches it to fit.
 *
 * A graph starts when all its inputs are ready, and whoever needs one result waits for them all.
 * That is a loss unless its kernels are short. So graphs are timed on the device, and a slow one is
 * not used for a while.
 *
 * The arrays that a loop carries from round to round take turns in a few blocks. A graph that keeps
 * needing patches therefore gets further *instances*, each of which keeps one turn's addresses. */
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
    MAX_DEBT = 4096 * BUILD_COST,
    MAX_INSTANCES = 4,
    PATCHES_FOR_EACH_NODE = 8 /* cost about as much as building a graph */
};

typedef struct {
    backend_graph *graph;
    /* What the graph holds now. The nodes' own pointers to their arguments are not used. */
    unsigned char *args;
    backend_node nodes[];
} instance;

struct cached_graph {
    instance *instances[MAX_INSTANCES]; /* the latest used comes first */
    const instance *timed;
    size_t instance_count;
    size_t patches; /* since it last took a further instance into use */
    size_t slot, count, edge_count;
    uint64_t last_use; /* by the host's clock */
    uint64_t ns;
    uint64_t unused_until; /* 0 unless it was slow */
    unsigned untimed_runs; /* left before the next timed one */
    bool is_quick, is_being_timed;
    backend_edge edges[];
};

static void evict(graph_cache *cache, backend *device, size_t slot)
{
    cached_graph *g = cache->graphs[slot];
    for (size_t i = 0; g && i < g->instance_count; i++) {
        device->ops->graph_destroy(device, g->instances[i]->graph);
        free(g->instances[i]);
    }
    free(g);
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
            if (!function ||
                cache->graphs[slot]->instances[0]->nodes[i].launch.function == function)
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
        const backend_node *ours = &g->instances[0]->nodes[i], *theirs = &b->nodes[i];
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

static bool add_instance(graph_cache *cache, backend *device, cached_graph *g, const batch *b)
{
    size_t nodes_size = b->count * sizeof *b->nodes;
    instance *made = malloc(sizeof *made + nodes_size + b->args_size);
    backend_plan plan = batch_plan(b);
    cache->debt += b->count * BUILD_COST;
    if (!made || device->ops->graph_create(device, &plan, &made->graph) != PK_OK) {
        free(made);
        return false;
    }
    made->args = memcpy(mempcpy(made->nodes, b->nodes, nodes_size), b->args, b->args_size);
    g->instances[g->instance_count++] = made;
    return true;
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
    size_t edges_size = b->edge_count * sizeof *b->edges;
    cached_graph *g = is_due ? calloc(1, sizeof *g + edges_size) : NULL;
    if (!g || !add_instance(cache, device, g, b)) {
        free(g);
        return NULL;
    }
    g->count = b->count;
    g->edge_count = b->edge_count;
    memcpy(g->edges, b->edges, edges_size);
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
    if (!device->ops->graph_time(device, g->timed->graph, &ns))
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

typedef struct {
    size_t count;
    uint16_t nodes[RUN_LONGEST];
} differences;

/* It stops once it has found `limit`. */
static void compare(const instance *own, const batch *b, size_t limit, differences *out)
{
    out->count = 0;
    for (size_t i = 0; i < b->count && out->count < limit; i++) {
        const backend_node *node = &b->nodes[i];
        const unsigned char *args = node->launch.args;
        if (!same_shape(&own->nodes[i], node) ||
            memcmp(own->args + (args - b->args), args, node->launch.args_size) != 0)
            out->nodes[out->count++] = (uint16_t)i;
    }
}

static size_t find_closest(const cached_graph *g, const batch *b, differences *out)
{
    size_t closest = 0;
    compare(g->instances[0], b, b->count, out);
    for (size_t i = 1; i < g->instance_count && out->count; i++) {
        differences found;
        compare(g->instances[i], b, out->count, &found);
        if (found.count < out->count) {
            closest = i;
            *out = found;
        }
    }
    return closest;
}

/* Once patches have added up, the batch gets a new instance, or else the least recently used. */
static size_t choose_instance(graph_cache *cache, backend *device, cached_graph *g, const batch *b,
                              differences *out)
{
    size_t closest = find_closest(g, b, out);
    g->patches += out->count > 1 ? out->count : 0;
    if (g->patches <= b->count * PATCHES_FOR_EACH_NODE)
        return closest;
    g->patches = 0;
    if (g->instance_count < MAX_INSTANCES && cache->debt < MAX_DEBT)
        add_instance(cache, device, g, b);
    compare(g->instances[g->instance_count - 1], b, b->count, out);
    return g->instance_count - 1;
}

/* Makes the first instance equal to the batch. */
static bool patch(graph_cache *cache, backend *device, cached_graph *g, const batch *b)
{
    differences changed;
    size_t index = choose_instance(cache, device, g, b, &changed);
    instance *own = g->instances[index];
    for (; index; index--)
        g->instances[index] = g->instances[index - 1];
    g->instances[0] = own;
    for (const uint16_t *i = changed.nodes; i < changed.nodes + changed.count; i++) {
        const backend_node *node = &b->nodes[*i];
        const unsigned char *args = node->launch.args;
        if (device->ops->graph_patch(device, own->graph, *i, node) != PK_OK)
            return false;
        own->nodes[*i] = *node;
        memcpy(own->args + (args - b->args), args, node->launch.args_size);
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
    if (patch(cache, device, g, b))
        return g;
    evict(cache, device, g->slot);
    return NULL;
}

void graph_cache_describe(const cached_graph *g, sched_task *task)
{
    task->graph = g->instances[0]->graph;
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
    g->timed = g->is_being_timed ? g->timed : g->instances[0];
    g->is_being_timed = true;
}
