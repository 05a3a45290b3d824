#include "support/unruly_backend.h"

#include "core/error.h"
#include "support/mix_kernel.h"
#include "support/random.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_QUEUES = 40 };

typedef enum {
    STEP_COPY,
    STEP_ZERO,
    STEP_MIX,
    STEP_CALL,
    STEP_CRASH,
    STEP_WAIT,
    STEP_STAMP
} step_kind;

/* Reached once `queue` has run this many steps. */
struct backend_event {
    backend_queue *queue;
    uint64_t steps;
};

typedef struct step {
    struct step *next;
    step_kind kind;
    void *to;
    const void *from;
    size_t size;
    union {
        unsigned char bytes[BACKEND_WRITE_MAX];
        mix_arguments mix;
        backend_event mark;
        unsigned char call[2 * BACKEND_WRITE_MAX];
    } with;
    backend_body *body; /* its data is `with` */
    const backend_function *function;
} step;

struct backend_stamp {
    step *pending;
    int64_t time;
};

struct backend_queue {
    step *first, *last;
    uint64_t queued, run;
    backend_capture *capture; /* if set, work is added to this, and does not run */
    bool cannot_capture;
};

struct backend_function {
    step_kind kind;
    bool has_clusters, has_tables, was_launched, is_unloaded;
};

/* None is freed before the back end closes, so that a late use shows. */
struct backend_module {
    backend_module *older;
    backend_function functions[4];
};

typedef struct stretch {
    struct stretch *next;
    char *start;
    size_t size;
} stretch;

typedef struct {
    backend base;
    pthread_mutex_t lock;
    random_source random;
    bool stalled, faulted, refuses_launches, has_fills;
    unruly_settings settings;
    uint64_t node_time;
    int64_t clock;
    unruly_counters counters;
    stretch *allocations, *pins;
    backend_module *modules;
    size_t queue_count;
    backend_queue queues[MAX_QUEUES], *default_stream;
} unruly;

static unruly *enter(backend *base)
{
    unruly *u = (unruly *)base;
    pthread_mutex_lock(&u->lock);
    return u;
}

static void *must_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

static void *pointer(backend_ptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void misuse(unruly *u, const char *what)
{
    fprintf(stderr, "back end misused: %s\n", what);
    u->counters.misuses++;
}

/* ---- Running ---- */

static bool is_reached(backend_event mark)
{
    return mark.queue->run >= mark.steps;
}

static bool is_blocked(const backend_queue *queue)
{
    return queue->first->kind == STEP_WAIT && !is_reached(queue->first->with.mark);
}

static bool stretch_holds(const stretch *s, const void *start, size_t size)
{
    uintptr_t offset = (uintptr_t)start - (uintptr_t)s->start;
    return offset < s->size && size <= s->size - offset;
}

static bool is_allocated(void *self, const void *start, size_t size)
{
    const stretch *list = ((unruly *)self)->allocations;
    while (list && !stretch_holds(list, start, size))
        list = list->next;
    return list;
}

static void run_first(unruly *u, backend_queue *queue)
{
    step *s = queue->first;
    u->faulted |= s->kind == STEP_CRASH;
    if (s->function && s->function->is_unloaded && !u->faulted)
        misuse(u, "a kernel ran after its module was unloaded");
    if (!u->faulted && s->kind == STEP_COPY)
        memcpy(s->to, s->from, s->size);
    if (!u->faulted && s->kind == STEP_ZERO)
        memset(s->to, 0, s->size);
    if (!u->faulted && s->kind == STEP_CALL)
        s->body(&s->with, NULL);
    if (!u->faulted && s->kind == STEP_MIX) {
        if (!(s->function && s->function->has_tables) ||
            mix_follow_tables(&s->with.mix, is_allocated, u))
            mix_on_host(&s->with.mix);
        u->counters.launches_run++;
    }
    if (s->kind == STEP_STAMP && s->to)
        *(backend_stamp *)s->to = (backend_stamp){.time = u->clock};
    else if (s->kind != STEP_STAMP && s->kind != STEP_WAIT)
        u->clock += UNRULY_STEP_NS;
    queue->first = s->next;
    queue->run++;
    u->counters.steps_queued--;
    free(s);
}

static void run_some(unruly *u)
{
    while (!u->stalled && u->counters.steps_queued &&
           random_below(&u->random, 100) < u->settings.eagerness) {
        size_t i = (size_t)random_below(&u->random, (int64_t)u->queue_count);
        while (!u->queues[i].first || is_blocked(&u->queues[i]))
            i = (i + 1) % u->queue_count;
        run_first(u, &u->queues[i]);
    }
}

static void run_until(unruly *u, backend_event mark)
{
    for (run_some(u); !is_reached(mark); run_some(u)) {
        backend_queue *queue = mark.queue;
        while (is_blocked(queue))
            queue = queue->first->with.mark.queue;
        run_first(u, queue);
    }
}

static pk_status leave(unruly *u)
{
    bool faulted = u->faulted;
    pthread_mutex_unlock(&u->lock);
    return faulted ? error_set(PK_ERR_FAULT, "the device trapped") : PK_OK;
}

/* ---- Memory ---- */

static void stretch_add(stretch **list, void *start, size_t size)
{
    stretch *s = must_allocate(sizeof *s);
    *s = (stretch){*list, start, size};
    *list = s;
}

static void require_inside(unruly *u, const stretch *list, const void *start, size_t size)
{
    while (list && !stretch_holds(list, start, size))
        list = list->next;
    if (!list)
        misuse(u, "a transfer is not inside one allocation or pinned range");
}

static bool step_uses(const step *s, const stretch *memory)
{
    const mix_arguments *mix = &s->with.mix;
    if (s->kind == STEP_MIX)
        return stretch_holds(memory, mix->out, 1) || stretch_holds(memory, mix->a, 1) ||
               stretch_holds(memory, mix->b, 1);
    return stretch_holds(memory, s->to, 1) || stretch_holds(memory, s->from, 1);
}

static size_t stretch_remove(unruly *u, stretch **list, const void *start)
{
    while ((*list)->start != start)
        list = &(*list)->next;
    stretch *found = *list;
    for (size_t i = 0; i < u->queue_count; i++) {
        for (const step *s = u->queues[i].first; s; s = s->next) {
            if (step_uses(s, found))
                misuse(u, "memory was given back while queued work uses it");
        }
    }
    size_t size = found->size;
    *list = found->next;
    free(found);
    return size;
}

static pk_status op_alloc(backend *base, size_t bytes, backend_ptr *out)
{
    unruly *u = enter(base);
    void *memory = NULL;
    if (bytes <= base->info.memory_bytes - u->counters.bytes_allocated)
        memory = aligned_alloc(BACKEND_ALIGNMENT, bytes);
    if (memory) {
        memset(memory, 0xa5, bytes);
        stretch_add(&u->allocations, memory, bytes);
        u->counters.bytes_allocated += bytes;
        u->counters.allocations++;
    }
    pthread_mutex_unlock(&u->lock);
    *out = (uintptr_t)memory;
    return memory ? PK_OK : error_set(PK_ERR_MEMORY, "the device is full");
}

static void op_free(backend *base, backend_ptr address)
{
    unruly *u = enter(base);
    u->counters.bytes_allocated -= stretch_remove(u, &u->allocations, pointer(address));
    free(pointer(address));
    pthread_mutex_unlock(&u->lock);
}

static pk_status op_pin(backend *base, void *host, size_t bytes)
{
    unruly *u = enter(base);
    stretch_add(&u->pins, host, bytes);
    pthread_mutex_unlock(&u->lock);
    return PK_OK;
}

static void op_unpin(backend *base, void *host)
{
    unruly *u = enter(base);
    stretch_remove(u, &u->pins, host);
    pthread_mutex_unlock(&u->lock);
}

/* ---- Modules ---- */

static bool is_short(unruly *u)
{
    bool result =
        u->base.info.memory_bytes - u->counters.bytes_allocated < u->settings.driver_bytes;
    u->counters.driver_shortages += result;
    return result;
}

static pk_status op_module_load(backend *base, const backend_image *image, backend_module **out)
{
    (void)image;
    unruly *u = enter(base);
    bool lacks_memory = is_short(u);
    if (!lacks_memory) {
        *out = must_allocate(sizeof **out);
        **out = (backend_module){
            u->modules,
            {{STEP_MIX}, {STEP_MIX, true}, {STEP_MIX, .has_tables = true}, {STEP_CRASH}}};
        u->modules = *out;
        u->counters.modules_alive++;
    }
    pthread_mutex_unlock(&u->lock);
    return lacks_memory ? error_set(PK_ERR_MEMORY, "no memory to load a module") : PK_OK;
}

static void op_module_unload(backend *base, backend_module *module)
{
    unruly *u = enter(base);
    for (size_t i = 0; i < sizeof module->functions / sizeof *module->functions; i++)
        module->functions[i].is_unloaded = true;
    u->counters.modules_alive--;
    pthread_mutex_unlock(&u->lock);
}

static pk_status op_module_function(backend *base, backend_module *module, const char *symbol,
                                    const char *name, backend_function **out,
                                    backend_function_info *info)
{
    (void)base, (void)name;
    *out = &module->functions[strcmp(symbol, "mix") == 0             ? 0
                              : strcmp(symbol, "mix_in_pairs") == 0  ? 1
                              : strcmp(symbol, "mix_in_tables") == 0 ? 2
                                                                     : 3];
    *info = (backend_function_info){.max_threads = 1, .has_clusters = (*out)->has_clusters};
    return PK_OK;
}

/* ---- Queues ---- */

static pk_status op_queue_create(backend *base, backend_queue **out)
{
    unruly *u = enter(base);
    *out = &u->queues[u->queue_count++];
    pthread_mutex_unlock(&u->lock);
    return PK_OK;
}

static void op_queue_destroy(backend *base, backend_queue *queue)
{
    unruly *u = enter(base);
    run_until(u, (backend_event){queue, queue->queued});
    pthread_mutex_unlock(&u->lock);
}

static void append(unruly *u, backend_queue *queue, step model)
{
    step *s = must_allocate(sizeof *s);
    *s = model;
    if (s->kind == STEP_COPY && !s->from)
        s->from = s->with.bytes;
    *(queue->first ? &queue->last->next : &queue->first) = s;
    queue->last = s;
    queue->queued++;
    u->counters.steps_queued++;
}

/* Ends the call that enter() began. */
static pk_status push(unruly *u, backend_queue *queue, step model)
{
    if (u->faulted)
        return leave(u);
    append(u, queue, model);
    run_some(u);
    pthread_mutex_unlock(&u->lock);
    return PK_OK;
}

static pk_status op_upload(backend *base, backend_queue *queue, backend_ptr to, const void *from,
                           size_t size)
{
    unruly *u = enter(base);
    require_inside(u, u->pins, from, size);
    require_inside(u, u->allocations, pointer(to), size);
    return push(u, queue, (step){NULL, STEP_COPY, pointer(to), from, size});
}

static pk_status op_download(backend *base, backend_queue *queue, void *to, backend_ptr from,
                             size_t size)
{
    unruly *u = enter(base);
    require_inside(u, u->pins, to, size);
    require_inside(u, u->allocations, pointer(from), size);
    return push(u, queue, (step){NULL, STEP_COPY, to, pointer(from), size});
}

static pk_status op_copy(backend *base, backend_queue *queue, backend_ptr to, backend_ptr from,
                         size_t size)
{
    return push(enter(base), queue, (step){NULL, STEP_COPY, pointer(to), pointer(from), size});
}

static pk_status op_write(backend *base, backend_queue *queue, backend_ptr to, const void *from,
                          size_t size)
{
    if (queue->capture) {
        queue->cannot_capture = true;
        return PK_OK;
    }
    step s = {NULL, STEP_COPY, pointer(to), NULL, size};
    memcpy(s.with.bytes, from, size);
    return push(enter(base), queue, s);
}

static pk_status op_zero(backend *base, backend_queue *queue, backend_ptr to, size_t size)
{
    if (!queue->capture)
        return push(enter(base), queue, (step){NULL, STEP_ZERO, pointer(to), NULL, size});
    queue->capture->nodes[queue->capture->count++] =
        (backend_node){NODE_ZERO, .to = to, .size = size};
    return PK_OK;
}

static pk_status op_call(backend *base, backend_queue *queue, const backend_call *call)
{
    if (!queue)
        return call->body(call->data, NULL);
    step s = {.kind = STEP_CALL, .body = call->body};
    if (call->size > sizeof s.with)
        return error_set(PK_ERR_UNSUPPORTED, "the call's data is too large for this back end");
    memcpy(&s.with, call->data, call->size);
    return push(enter(base), queue, s);
}

static pk_status op_capture(backend *base, const backend_call *call, backend_capture **out)
{
    unruly *u = enter(base);
    u->counters.captures++;
    TRY(leave(u));
    backend_queue queue = {
        .capture = must_allocate(sizeof **out + BACKEND_CAPTURE_MAX * sizeof(mix_arguments))};
    pk_status status = call->body(call->data, &queue);
    *out = status == PK_OK && !queue.cannot_capture ? queue.capture : NULL;
    if (!*out)
        free(queue.capture);
    return status;
}

static pk_status capture_launch(backend_capture *capture, const backend_launch *launch)
{
    void *args = capture->args + capture->count * sizeof(mix_arguments);
    backend_node *node = &capture->nodes[capture->count++];
    node->launch = *launch;
    node->launch.args = memcpy(args, launch->args, launch->args_size);
    return PK_OK;
}

static step step_of_launch(const backend_launch *launch)
{
    step s = {.kind = launch->function->kind, .function = launch->function};
    memcpy(&s.with.mix, launch->args, launch->args_size);
    return s;
}

static bool is_refused(const backend_launch *launch)
{
    return launch->function && step_of_launch(launch).with.mix.delay_ns == MIX_REFUSED;
}

static pk_status op_launch(backend *base, backend_queue *queue, const backend_launch *launch)
{
    if (queue->capture)
        return capture_launch(queue->capture, launch);
    unruly *u = enter(base);
    bool lacks_memory = u->refuses_launches || (!launch->function->was_launched && is_short(u));
    if (!lacks_memory && !is_refused(launch)) {
        launch->function->was_launched = true;
        return push(u, queue, step_of_launch(launch));
    }
    pthread_mutex_unlock(&u->lock);
    return lacks_memory ? error_set(PK_ERR_MEMORY, "no memory to launch")
                        : error_set(PK_ERR_DRIVER, "the launch is invalid");
}

/* ---- Graphs ---- */

enum { MAX_NODES = 256, MAX_EDGES = 8 * MAX_NODES };

struct backend_graph {
    size_t count, edge_count;
    step steps[MAX_NODES];
    backend_edge edges[MAX_EDGES];
    backend_event timed_end;
    uint64_t time;
};

/* If it gives true, the call that enter() began has ended. */
static bool graph_call_fails(unruly *u, const backend_node *nodes, size_t count)
{
    bool refuses = u->refuses_launches;
    for (size_t i = 0; i < count; i++)
        refuses |= is_refused(&nodes[i].launch);
    if (!refuses && random_below(&u->random, 100) >= u->settings.graph_failures)
        return false;
    pthread_mutex_unlock(&u->lock);
    error_format("the graph is broken");
    return true;
}

static void require_reachable(unruly *u, const void *start, size_t size)
{
    const stretch *pin = u->pins;
    while (pin && !stretch_holds(pin, start, size))
        pin = pin->next;
    if (!pin)
        require_inside(u, u->allocations, start, size);
}

static step step_of_node(unruly *u, const backend_node *node)
{
    if (node->kind == NODE_LAUNCH)
        return step_of_launch(&node->launch);
    if (!u->has_fills)
        misuse(u, "a graph fills memory before prepare_fills");
    step s = {NULL, node->kind == NODE_ZERO ? STEP_ZERO : STEP_COPY, pointer(node->to), NULL,
              node->size};
    if (node->kind == NODE_COPY) {
        s.from = pointer(node->from);
        require_reachable(u, s.from, s.size);
    }
    require_reachable(u, s.to, s.size);
    if (node->kind == NODE_WRITE)
        memcpy(s.with.bytes, node->launch.args, BACKEND_WRITE_MAX);
    return s;
}

static pk_status op_prepare_fills(backend *base)
{
    unruly *u = enter(base);
    u->has_fills = true;
    return leave(u);
}

static pk_status op_graph_create(backend *base, const backend_plan *plan, backend_graph **out)
{
    unruly *u = enter(base);
    if (graph_call_fails(u, plan->nodes, plan->node_count))
        return PK_ERR_DRIVER;
    backend_graph *graph = *out = must_allocate(sizeof *graph);
    graph->count = plan->node_count;
    for (size_t i = 0; i < graph->count; i++)
        graph->steps[i] = step_of_node(u, &plan->nodes[i]);
    graph->edge_count = u->settings.ignores_edges ? 0 : plan->edge_count;
    memcpy(graph->edges, plan->edges, graph->edge_count * sizeof *plan->edges);
    u->counters.graphs_built++;
    u->counters.graphs_alive++;
    pthread_mutex_unlock(&u->lock);
    return PK_OK;
}

static void op_graph_destroy(backend *base, backend_graph *graph)
{
    unruly *u = enter(base);
    u->counters.graphs_alive--;
    free(graph);
    pthread_mutex_unlock(&u->lock);
}

static pk_status op_graph_patch(backend *base, backend_graph *graph, size_t index,
                                const backend_node *node)
{
    unruly *u = enter(base);
    if (graph_call_fails(u, node, 1))
        return PK_ERR_DRIVER;
    const backend_function *old = graph->steps[index].function, *new = node->launch.function;
    if (old != new && ((old && old->has_clusters) || (new &&new->has_clusters)))
        misuse(u, "a patch changed a node's clusters");
    if (old && old->is_unloaded)
        misuse(u, "a graph outlived the module of one of its kernels");
    graph->steps[index] = step_of_node(u, node);
    u->counters.patches++;
    return leave(u);
}

/* Queues the nodes in an order of its own choosing, among those that the edges allow. */
static void append_graph(unruly *u, backend_queue *queue, const backend_graph *graph)
{
    size_t waits[MAX_NODES] = {0}, ready[MAX_NODES], ready_count = 0;
    for (size_t i = 0; i < graph->edge_count; i++)
        waits[graph->edges[i].to]++;
    for (size_t i = 0; i < graph->count; i++) {
        if (!waits[i])
            ready[ready_count++] = i;
    }
    while (ready_count) {
        size_t *chosen = &ready[random_below(&u->random, (int64_t)ready_count)], node = *chosen;
        *chosen = ready[--ready_count];
        append(u, queue, graph->steps[node]);
        for (const backend_edge *e = graph->edges; e < graph->edges + graph->edge_count; e++) {
            if (e->from == node && --waits[e->to] == 0)
                ready[ready_count++] = e->to;
        }
    }
}

static pk_status op_graph_launch(backend *base, backend_queue *queue, backend_graph *graph,
                                 bool timed)
{
    unruly *u = enter(base);
    if (u->faulted)
        return leave(u);
    if (graph_call_fails(u, NULL, 0))
        return PK_ERR_DRIVER;
    append_graph(u, queue, graph);
    if (timed) {
        if (graph->timed_end.queue)
            misuse(u, "a graph was timed again before its time was read");
        graph->timed_end = (backend_event){queue, queue->queued};
        graph->time = graph->count * u->node_time;
    }
    run_some(u);
    pthread_mutex_unlock(&u->lock);
    return PK_OK;
}

static bool op_graph_time(backend *base, backend_graph *graph, uint64_t *ns)
{
    unruly *u = enter(base);
    bool is_known = is_reached(graph->timed_end);
    if (is_known)
        graph->timed_end.queue = NULL;
    *ns = graph->time;
    pthread_mutex_unlock(&u->lock);
    return is_known;
}

/* ---- Events ---- */

static pk_status op_event_create(backend *base, backend_event **out)
{
    (void)base;
    *out = must_allocate(sizeof **out);
    return PK_OK;
}

static void op_event_destroy(backend *base, backend_event *event)
{
    (void)base;
    free(event);
}

static pk_status op_event_record(backend *base, backend_event *event, backend_queue *queue)
{
    unruly *u = enter(base);
    if (event->queue && !is_reached(*event))
        misuse(u, "an event was recorded again before it was done");
    *event = (backend_event){queue, queue->queued};
    return leave(u);
}

static pk_status op_queue_wait(backend *base, backend_queue *queue, backend_event *event)
{
    unruly *u = enter(base);
    return push(u, queue, (step){.kind = STEP_WAIT, .with.mark = *event});
}

static pk_status op_event_wait(backend *base, backend_event *event, uint64_t timeout_ns, bool *done)
{
    unruly *u = enter(base);
    run_some(u);
    if (timeout_ns && !u->stalled)
        run_until(u, *event);
    *done = is_reached(*event);
    pk_status status = leave(u);
    if (timeout_ns && !*done)
        usleep(1000);
    return status;
}

/* ---- Stamps: each step of any queue takes UNRULY_STEP_NS ---- */

static pk_status op_stamp_create(backend *base, backend_stamp **out)
{
    (void)base;
    *out = must_allocate(sizeof **out);
    return PK_OK;
}

static void op_stamp_destroy(backend *base, backend_stamp *stamp)
{
    unruly *u = enter(base);
    if (stamp->pending)
        stamp->pending->to = NULL;
    free(stamp);
    pthread_mutex_unlock(&u->lock);
}

static pk_status op_stamp_record(backend *base, backend_stamp *stamp, backend_queue *queue)
{
    unruly *u = enter(base);
    if (stamp->pending)
        misuse(u, "a stamp was recorded again before it was reached");
    append(u, queue, (step){.kind = STEP_STAMP, .to = stamp});
    stamp->pending = queue->last;
    return leave(u);
}

static bool op_stamp_interval(backend *base, backend_stamp *from, backend_stamp *to, int64_t *ns)
{
    unruly *u = enter(base);
    bool is_known = !from->pending && !to->pending && !u->faulted;
    *ns = to->time - from->time;
    pthread_mutex_unlock(&u->lock);
    return is_known;
}

/* ---- Other libraries ---- */

/* Needs the lock. */
static backend_queue *foreign_of(unruly *u, void *foreign)
{
    if (!foreign && !u->default_stream)
        u->default_stream = &u->queues[u->queue_count++];
    return foreign ? foreign : u->default_stream;
}

static pk_status op_fence(backend *base, backend_queue *queue, void *foreign,
                          backend_fence direction)
{
    unruly *u = enter(base);
    if (u->settings.dropped_fences >> direction & 1)
        return leave(u);
    foreign = foreign_of(u, foreign);
    backend_queue *first = direction == FENCE_FOLLOW ? foreign : queue;
    backend_queue *second = direction == FENCE_FOLLOW ? queue : foreign;
    return push(u, second, (step){.kind = STEP_WAIT, .with.mark = {first, first->queued}});
}

static pk_status op_foreign_queue(backend *base, void *foreign, backend_foreign *out)
{
    unruly *u = enter(base);
    backend_queue *queue = foreign_of(u, foreign);
    *out = (backend_foreign){queue, (uintptr_t)queue, .is_lasting = !foreign};
    return leave(u);
}

void *unruly_foreign_stream(backend *base)
{
    backend_queue *queue = NULL;
    op_queue_create(base, &queue);
    return queue;
}

void unruly_foreign_mix(backend *base, void *stream, const mix_arguments *mix)
{
    push(enter(base), stream, (step){.kind = STEP_MIX, .with.mix = *mix});
}

void unruly_foreign_finish(backend *base, void *stream)
{
    op_queue_destroy(base, stream);
}

static void op_close(backend *base)
{
    unruly *u = (unruly *)base;
    if (u->allocations || u->pins || u->counters.graphs_alive || u->counters.modules_alive ||
        u->counters.misuses) {
        fprintf(stderr, "back end closed with memory still out, or after misuse\n");
        abort();
    }
    for (size_t i = 0; i < u->queue_count; i++) /* fences may be left on foreign ones */
        run_until(u, (backend_event){&u->queues[i], u->queues[i].queued});
    for (backend_module *module; (module = u->modules); free(module))
        u->modules = module->older;
    pthread_mutex_destroy(&u->lock);
    free(u);
}

static const backend_ops ops = {
    .name = "unruly",
    .close = op_close,
    .alloc = op_alloc,
    .free = op_free,
    .pin = op_pin,
    .unpin = op_unpin,
    .module_load = op_module_load,
    .module_unload = op_module_unload,
    .module_function = op_module_function,
    .queue_create = op_queue_create,
    .queue_destroy = op_queue_destroy,
    .upload = op_upload,
    .download = op_download,
    .copy = op_copy,
    .write = op_write,
    .zero = op_zero,
    .launch = op_launch,
    .call = op_call,
    .capture = op_capture,
    .event_create = op_event_create,
    .event_destroy = op_event_destroy,
    .event_record = op_event_record,
    .queue_wait = op_queue_wait,
    .event_wait = op_event_wait,
    .stamp_create = op_stamp_create,
    .stamp_destroy = op_stamp_destroy,
    .stamp_record = op_stamp_record,
    .stamp_interval = op_stamp_interval,
    .fence = op_fence,
    .foreign_queue = op_foreign_queue,
    .prepare_fills = op_prepare_fills,
    .graph_create = op_graph_create,
    .graph_destroy = op_graph_destroy,
    .graph_patch = op_graph_patch,
    .graph_launch = op_graph_launch,
    .graph_time = op_graph_time,
};

backend *unruly_open(unruly_settings settings)
{
    unruly *u = must_allocate(sizeof *u);
    u->base.ops = &ops;
    u->base.info = (backend_info){
        .name = "unruly",
        .architecture = 80,
        .reaches_host_memory = true,
        .memory_bytes = settings.memory_bytes ? settings.memory_bytes : (size_t)1 << 40,
        .max_grid = {2, 1, 1},
        .max_block = {1, 1, 1},
    };
    pthread_mutex_init(&u->lock, NULL);
    u->random = random_seeded(settings.seed);
    u->settings = settings;
    return &u->base;
}

unruly_counters unruly_count(backend *base)
{
    unruly *u = enter(base);
    unruly_counters counters = u->counters;
    pthread_mutex_unlock(&u->lock);
    return counters;
}

void unruly_fault(backend *base)
{
    unruly *u = enter(base);
    u->faulted = true;
    pthread_mutex_unlock(&u->lock);
}

void unruly_set_node_time(backend *base, uint64_t ns)
{
    unruly *u = enter(base);
    u->node_time = ns;
    pthread_mutex_unlock(&u->lock);
}

void unruly_refuse_launches(backend *base, bool refuses)
{
    unruly *u = enter(base);
    u->refuses_launches = refuses;
    pthread_mutex_unlock(&u->lock);
}

void unruly_stall(backend *base, bool stalled)
{
    unruly *u = enter(base);
    u->stalled = stalled;
    pthread_mutex_unlock(&u->lock);
}
