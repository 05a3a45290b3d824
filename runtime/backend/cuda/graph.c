/* graph.c: graphs on the CUDA Driver API.
 *
 * Every node is a kernel, since only those can be patched freely. Writes and
 * zeroing therefore have two small kernels of their own. */
#include "backend/cuda/graph.h"

#include "backend/cuda/call.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

/* polykern_write has a thread for each byte, and polykern_zero one for each ZERO_BYTES. */
enum { ZERO_BYTES = 16, ZERO_THREADS = 256 };

static const char fill_ptx[] = ".version 7.0\n"
                               ".target sm_52\n"
                               ".address_size 64\n"
                               ".visible .entry polykern_write(.param .u64 to, .param .u64 size,\n"
                               "                               .param .align 8 .b8 bytes[64]) {\n"
                               "    .reg .b32 %thread, %byte;\n"
                               "    .reg .b64 %index, %to, %from;\n"
                               "    mov.u32 %thread, %tid.x;\n"
                               "    cvt.u64.u32 %index, %thread;\n"
                               "    ld.param.u64 %to, [to];\n"
                               "    mov.u64 %from, bytes;\n"
                               "    add.u64 %from, %from, %index;\n"
                               "    add.u64 %to, %to, %index;\n"
                               "    ld.param.u8 %byte, [%from];\n"
                               "    st.global.u8 [%to], %byte;\n"
                               "    ret;\n"
                               "}\n"
                               ".visible .entry polykern_zero(.param .u64 to, .param .u64 size) {\n"
                               "    .reg .pred %ragged, %done;\n"
                               "    .reg .b32 %block, %thread;\n"
                               "    .reg .b64 %at, %end, %next, %low;\n"
                               "    ld.param.u64 %at, [to];\n"
                               "    ld.param.u64 %end, [size];\n"
                               "    add.u64 %end, %end, %at;\n"
                               "    mov.u32 %block, %ctaid.x;\n"
                               "    mov.u32 %thread, %tid.x;\n"
                               "    mad.wide.u32 %at, %block, 4096, %at;\n"
                               "    mad.wide.u32 %at, %thread, 16, %at;\n"
                               "    add.u64 %next, %at, 16;\n"
                               "    and.b64 %low, %at, 15;\n"
                               "    setp.ne.u64 %ragged, %low, 0;\n"
                               "    setp.gt.or.u64 %ragged, %next, %end, %ragged;\n"
                               "    min.u64 %end, %end, %next;\n"
                               "    @%ragged bra BYTES;\n"
                               "    st.global.v4.u32 [%at], {0, 0, 0, 0};\n"
                               "    ret;\n"
                               "BYTES:\n"
                               "    setp.ge.u64 %done, %at, %end;\n"
                               "    @%done ret;\n"
                               "    st.global.u8 [%at], 0;\n"
                               "    add.u64 %at, %at, 1;\n"
                               "    bra BYTES;\n"
                               "}\n";

struct backend_graph {
    CUgraph graph; /* kept, since its nodes name what a patch replaces */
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
        unsigned char bytes[BACKEND_WRITE_MAX];
    } fill;
} node_description;

pk_status cuda_prepare_fills(backend *base)
{
    cuda_backend *self = (cuda_backend *)base;
    cuda_call call = cuda_begin(base);
    if (!self->fills)
        STEP(call, module_load, &self->fills, fill_ptx, 0, NULL, NULL);
    STEP(call, module_function, &self->write_kernel, self->fills, "polykern_write");
    STEP(call, module_function, &self->zero_kernel, self->fills, "polykern_zero");
    if (call.api->function_load) {
        STEP(call, function_load, self->write_kernel);
        STEP(call, function_load, self->zero_kernel);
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
        launch.function = (backend_function *)self->zero_kernel;
        launch.grid[0] = (uint32_t)((node->size - 1) / ZERO_BYTES / ZERO_THREADS + 1);
        launch.block[0] = ZERO_THREADS;
        launch.args_size = sizeof out->fill - BACKEND_WRITE_MAX;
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
        node_description node;
        STEP(call, graph_add, &graph->nodes[i], graph->graph, count ? parents : NULL, count,
             describe(base, &plan->nodes[i], &node));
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
    cuda_call call = cuda_begin(base);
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
    /* The graph is queued by now, so a failure here may cost only its time. */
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
