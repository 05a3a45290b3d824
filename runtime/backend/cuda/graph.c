/* graph.c: graphs on the CUDA Driver API.
 *
 * Every node is a kernel, since only those can be patched freely. Writes, zeroing and
 * copies therefore have small kernels of their own. */
#include "backend/cuda/graph.h"

#include "backend/cuda/call.h"
#include "backend/cuda/fill_kernels.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

struct backend_graph {
    CUgraph graph; /* kept, since a patch names its node in this graph */
    CUgraphExec runnable;
    CUevent started, ended;
    CUgraphNode nodes[];
};

/* A node as the driver takes it. It points into itself. */
typedef struct {
    driver_kernel_node kernel;
    void *extra[5];
    size_t args_size;
    struct {
        uint64_t to, size;
        union {
            uint64_t from;
            unsigned char bytes[BACKEND_WRITE_MAX];
        };
    } fill;
} node_description;

pk_status cuda_prepare_fills(backend *base)
{
    cuda_backend *self = (cuda_backend *)base;
    cuda_call call = cuda_begin(base);
    if (!self->fills)
        STEP(call, module_load, &self->fills,
             base->info.has_dependent_launch ? waiting_fill_ptx : fill_ptx, 0, NULL, NULL);
    const char *names[] = {"polykern_write", "polykern_zero", "polykern_move"};
    CUfunction *kernels[] = {&self->write_kernel, &self->zero_kernel, &self->copy_kernel};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        STEP(call, module_function, kernels[i], self->fills, names[i]);
        if (call.api->function_load)
            STEP(call, function_load, *kernels[i]);
    }
    return cuda_end(&call, "load the kernels that fill memory");
}

static backend_launch launch_of_fill(const cuda_backend *self, const backend_node *node,
                                     node_description *out)
{
    backend_launch launch = {.grid = {1, 1, 1}, .block = {1, 1, 1}, .args = &out->fill};
    out->fill.to = node->to;
    out->fill.size = node->size;
    if (node->kind == NODE_WRITE) {
        memcpy(out->fill.bytes, node->launch.args, BACKEND_WRITE_MAX);
        launch.function = (backend_function *)self->write_kernel;
        launch.block[0] = (uint32_t)node->size;
        launch.args_size = sizeof out->fill;
    } else {
        bool copies = node->kind == NODE_COPY;
        out->fill.from = node->from;
        launch.function = (backend_function *)(copies ? self->copy_kernel : self->zero_kernel);
        launch.grid[0] = (uint32_t)((node->size - 1) / THREAD_BYTES / BLOCK_THREADS + 1);
        launch.block[0] = BLOCK_THREADS;
        launch.args_size = (copies ? 3 : 2) * sizeof(uint64_t);
    }
    return launch;
}

static const CUDA_KERNEL_NODE_PARAMS *describe(const backend *base, const backend_node *node,
                                               node_description *out)
{
    backend_launch launch = node->kind == NODE_LAUNCH
                                ? node->launch
                                : launch_of_fill((const cuda_backend *)base, node, out);
    out->args_size = launch.args_size;
    out->extra[0] = (void *)DRIVER_LAUNCH_BUFFER;
    out->extra[1] = (void *)launch.args;
    out->extra[2] = (void *)DRIVER_LAUNCH_BUFFER_SIZE;
    out->extra[3] = &out->args_size;
    out->extra[4] = NULL;
    out->kernel = (driver_kernel_node){.function = (CUfunction)launch.function,
                                       .shared_bytes = launch.shared_bytes,
                                       .extra = launch.args_size ? out->extra : NULL};
    memcpy(out->kernel.grid, launch.grid, sizeof launch.grid);
    memcpy(out->kernel.block, launch.block, sizeof launch.block);
    return &out->kernel;
}

void cuda_graph_destroy(backend *base, backend_graph *graph)
{
    cuda_call call = cuda_begin(base);
    if (graph->runnable)
        call.api->graph_release(graph->runnable);
    if (graph->graph)
        call.api->graph_destroy(graph->graph);
    if (graph->started)
        call.api->event_destroy(graph->started);
    if (graph->ended)
        call.api->event_destroy(graph->ended);
    cuda_end_quietly(&call);
    free(graph);
}

pk_status cuda_graph_create(backend *base, const backend_plan *plan, backend_graph **out)
{
    static const driver_edge programmatic = {DRIVER_PORT_PROGRAMMATIC, 0, DRIVER_EDGE_PROGRAMMATIC};
    /* The second half of `nodes` is room to list one node's parents. */
    backend_graph *graph = calloc(1, sizeof *graph + 2 * plan->node_count * sizeof(CUgraphNode));
    if (!graph)
        return error_no_memory();
    CUgraphNode *parents = graph->nodes + plan->node_count;
    cuda_call call = cuda_begin(base);
    STEP(call, graph_create, &graph->graph, 0);
    for (size_t i = 0, edge = 0; i < plan->node_count; i++) {
        size_t count = 0;
        for (; edge < plan->edge_count && plan->edges[edge].to == i; edge++)
            parents[count++] = graph->nodes[plan->edges[edge].from];
        size_t plain = count && plan->edges[edge - 1].is_programmatic ? 0 : count;
        node_description node;
        STEP(call, graph_add, &graph->nodes[i], graph->graph, plain ? parents : NULL, plain,
             describe(base, &plan->nodes[i], &node));
        driver_attribute_value cluster = cuda_cluster_of(&plan->nodes[i].launch);
        if (cluster.numbers[0])
            STEP(call, node_set, graph->nodes[i], DRIVER_LAUNCH_CLUSTER, &cluster);
        for (size_t p = plain; p < count; p++)
            STEP(call, graph_link, graph->graph, &parents[p], &graph->nodes[i], &programmatic, 1);
    }
    STEP(call, graph_instantiate, &graph->runnable, graph->graph, 0);
    STEP(call, event_create, &graph->started, 0);
    STEP(call, event_create, &graph->ended, 0);
    pk_status status = cuda_end(&call, "build a graph");
    if (status == PK_OK)
        *out = graph;
    else
        cuda_graph_destroy(base, graph);
    return status;
}

pk_status cuda_graph_patch(backend *base, backend_graph *graph, size_t index,
                           const backend_node *node)
{
    node_description description;
    cuda_call call = cuda_begin_queuing(base);
    STEP(call, graph_patch, graph->runnable, graph->nodes[index],
         describe(base, node, &description));
    return cuda_end(&call, "patch a graph");
}

pk_status cuda_graph_launch(backend *base, backend_queue *queue, backend_graph *graph, bool timed)
{
    cuda_call call = cuda_begin(base);
    if (timed)
        STEP(call, event_record, graph->started, (CUstream)queue);
    STEP(call, graph_launch, graph->runnable, (CUstream)queue);
    /* The graph is already queued, so a failure here only loses its timing. */
    if (timed && call.result == DRIVER_OK)
        call.api->event_record(graph->ended, (CUstream)queue);
    return cuda_end(&call, "launch a graph");
}

bool cuda_graph_time(backend *base, backend_graph *graph, uint64_t *ns)
{
    float milliseconds = 0;
    cuda_call call = cuda_begin(base);
    if (call.api->event_elapsed)
        STEP(call, event_elapsed, &milliseconds, graph->started, graph->ended);
    cuda_end_quietly(&call);
    *ns = milliseconds > 0 ? (uint64_t)(milliseconds * 1e6F) : 0;
    return call.result == DRIVER_OK;
}
