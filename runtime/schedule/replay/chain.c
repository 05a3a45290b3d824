/* chain.c: patches every node for every run, and keeps timing the runs. It never gets many runs
 * ahead of the last time that it has read, so kernels that become long do little harm. */
#include "schedule/replay/chain.h"

#include "schedule/enqueue.h"

/* A chain pays while each node takes less than a launch costs the host, which is about this. */
#define QUICK_NS (6 * MICROSECONDS)
#define BACKOFF_AFTER_FAILURE (1 * SECONDS)

enum { RUNS_BEFORE_READING = 8, MOST_RUNS_UNREAD = 20, BACKOFF_FACTOR = 256 };

void chain_close(chain *c, backend *device)
{
    if (c->graph)
        device->ops->graph_destroy(device, c->graph);
    *c = (chain){0};
}

/* A patch changes a node's kernel but not its clusters, so launches that have those stay out.
 * So do a library's, which may have them. */
static bool all_fit(batch *b, size_t first)
{
    for (size_t i = first; i < first + CHAIN_LENGTH; i++) {
        sized_kernel task = batch_kernel(b, i);
        if (task.kernel &&
            (task.kernel->has_clusters || b->nodes[i].launch.cluster[0] ||
             !task.kernel->functions[0] || !(task.kernel->short_sizes & task.size_bit)))
            return false;
    }
    return true;
}

static void read_time(chain *c, backend *device)
{
    uint64_t ns = 0;
    if (!device->ops->graph_time(device, c->graph, &ns))
        return;
    c->is_being_timed = false;
    c->is_quick = ns <= CHAIN_LENGTH * QUICK_NS;
    if (c->is_quick)
        return;
    c->unused_until = clock_now_ns() + BACKOFF_FACTOR * ns;
    for (size_t i = 0; i < CHAIN_LENGTH; i++) {
        if (c->timed[i].kernel)
            c->timed[i].kernel->short_sizes &= ~c->timed[i].size_bit;
    }
}

static bool pays(chain *c, backend *device)
{
    if (c->is_being_timed && (!c->is_quick || c->runs_since_timed >= RUNS_BEFORE_READING))
        read_time(c, device);
    if (c->is_being_timed)
        return c->is_quick && c->runs_since_timed < MOST_RUNS_UNREAD;
    return c->is_quick || clock_now_ns() >= c->unused_until;
}

static pk_status load(chain *c, backend *device, const backend_node *nodes)
{
    if (c->graph) {
        for (size_t i = 0; i < CHAIN_LENGTH; i++)
            TRY(device->ops->graph_patch(device, c->graph, i, &nodes[i]));
        return PK_OK;
    }
    /* None is programmatic, since a node may later be given any kernel. */
    backend_edge edges[CHAIN_LENGTH - 1];
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        edges[i] = (backend_edge){(uint16_t)i, (uint16_t)(i + 1)};
    backend_plan plan = {nodes, edges, CHAIN_LENGTH, COUNT_OF(edges)};
    return device->ops->graph_create(device, &plan, &c->graph);
}

bool chain_send(chain *c, scheduler *s, batch *b, size_t first)
{
    backend *device = s->devices[b->device];
    if (b->count - first < CHAIN_LENGTH || !all_fit(b, first) || !pays(c, device))
        return false;
    pk_status status = load(c, device, b->nodes + first);
    size_t begin = b->first_access[first], end = b->first_access[first + CHAIN_LENGTH];
    sched_task task = {.operation = TASK_GRAPH,
                       .device = b->device,
                       .accesses = b->accesses + begin,
                       .access_count = end - begin,
                       .graph = c->graph,
                       .members = b->kernels + first,
                       .member_count = CHAIN_LENGTH,
                       .is_timed = !c->is_being_timed};
    if (status != PK_OK || enqueue_task(s, &task) != PK_OK) {
        chain_close(c, device);
        c->unused_until = clock_now_ns() + BACKOFF_AFTER_FAILURE;
        return false;
    }
    c->runs_since_timed = task.is_timed ? 0 : c->runs_since_timed + 1;
    for (size_t i = 0; task.is_timed && i < CHAIN_LENGTH; i++)
        c->timed[i] = batch_kernel(b, first + i);
    c->is_being_timed = true;
    return true;
}
