/* graph.c: implements a graph as a list of nodes, which are queued together and in order.
 *
 * The edges are ignored. Only short kernels stay in graphs, and one thread runs those faster than
 * several threads that must wake each other. */
#include "backend/cpu/graph.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

struct backend_graph {
    stopwatch *watch;
    size_t count;
    backend_node nodes[]; /* each owns its arguments */
};

void cpu_graph_destroy(backend *device, backend_graph *graph)
{
    (void)device;
    for (size_t i = 0; i < graph->count; i++)
        free((void *)graph->nodes[i].launch.args);
    stopwatch_release(graph->watch);
    free(graph);
}

pk_status cpu_graph_patch(backend *device, backend_graph *graph, size_t index,
                          const backend_node *node)
{
    (void)device;
    backend_node *ours = &graph->nodes[index];
    void *args = realloc((void *)ours->launch.args, node->launch.args_size + 1);
    if (!args)
        return error_no_memory();
    *ours = *node;
    ours->launch.args = memcpy(args, node->launch.args, node->launch.args_size);
    return PK_OK;
}

pk_status cpu_graph_create(backend *device, const backend_plan *plan, backend_graph **out)
{
    backend_graph *graph = calloc(1, sizeof *graph + plan->node_count * sizeof *graph->nodes);
    if (!graph || !(graph->watch = stopwatch_new())) {
        free(graph);
        return error_no_memory();
    }
    graph->count = plan->node_count;
    pk_status status = PK_OK;
    for (size_t i = 0; status == PK_OK && i < graph->count; i++)
        status = cpu_graph_patch(device, graph, i, &plan->nodes[i]);
    if (status == PK_OK)
        *out = graph;
    else
        cpu_graph_destroy(device, graph);
    return status;
}

static pk_status work_of_node(const backend_node *node, queue_work **out)
{
    if (node->kind == NODE_LAUNCH)
        return work_of_launch(&node->launch, out);
    bool is_write = node->kind == NODE_WRITE;
    return work_of_bytes(node->kind == NODE_ZERO ? WORK_ZERO : WORK_COPY, cpu_pointer(node->to),
                         is_write ? node->launch.args : cpu_pointer(node->from), node->size,
                         is_write, out);
}

static pk_status list_work(backend_graph *graph, bool timed, queue_work **link)
{
    if (timed) {
        graph->watch->elapsed = 0;
        TRY(work_of_stopwatch(WORK_START, graph->watch, link));
        link = &(*link)->next;
    }
    for (size_t i = 0; i < graph->count; i++, link = &(*link)->next)
        TRY(work_of_node(&graph->nodes[i], link));
    return timed ? work_of_stopwatch(WORK_STOP, graph->watch, link) : PK_OK;
}

pk_status cpu_graph_launch(backend *device, backend_queue *queue, backend_graph *graph, bool timed)
{
    (void)device;
    queue_work *first = NULL;
    pk_status status = list_work(graph, timed, &first);
    if (status == PK_OK)
        return queue_submit((cpu_queue *)queue, first);
    for (queue_work *next; first; first = next) {
        next = first->next;
        work_free(first);
    }
    return status;
}

bool cpu_graph_time(backend *device, backend_graph *graph, uint64_t *ns)
{
    (void)device;
    *ns = graph->watch->elapsed;
    return *ns != 0;
}
