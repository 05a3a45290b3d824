/* kernels.c: modules, their kernels, and launches of those, alone or as a graph. */
#include "fake_cuda/state.h"

#include <stdlib.h>
#include <string.h>

struct CUmod_st {
    handle base;
};

struct CUfunc_st {
    handle base;
    CUmodule module;
    const struct kernel_row *kernel;
};

/* ---- The kernels ---- */

static bool reaches_all(const step *s, CUcontext context)
{
    for (size_t i = 0; i < STEP_USES; i++) {
        if (s->uses[i].size && !memory_is_reachable(context, s->uses[i])) {
            misuse(DRIVER_OK, "an earlier kernel was given memory that its GPU cannot reach");
            return false;
        }
    }
    return true;
}

static CUresult run_mix(const step *s, CUcontext context)
{
    if (!reaches_all(s, context))
        return DRIVER_ILLEGAL_ADDRESS;
    mix_on_host(&s->with.mix);
    return DRIVER_OK;
}

static bool is_reachable(void *context, const void *start, size_t size)
{
    return memory_is_reachable(context, span_at((uintptr_t)start, size));
}

static CUresult run_mix_in_tables(const step *s, CUcontext context)
{
    mix_arguments followed = s->with.mix;
    if (!mix_follow_tables(&followed, is_reachable, context))
        return DRIVER_ILLEGAL_ADDRESS;
    mix_on_host(&followed);
    return DRIVER_OK;
}

static CUresult run_fill(const step *s, CUcontext context)
{
    if (!reaches_all(s, context))
        return DRIVER_ILLEGAL_ADDRESS;
    if (s->uses[1].size)
        memcpy(s->uses[0].start, s->uses[1].start, s->uses[0].size);
    else if (s->uses[0].size <= sizeof s->with.bytes)
        memcpy(s->uses[0].start, s->with.bytes, s->uses[0].size);
    else
        memset(s->uses[0].start, 0, s->uses[0].size);
    return DRIVER_OK;
}

static CUresult run_fault(const step *s, CUcontext context)
{
    (void)context;
    return s->with.fault;
}

static step read_mix(const void *arguments, size_t size)
{
    step s = {.run = run_mix};
    const mix_arguments *m = memcpy(&s.with.mix, arguments, size);
    s.uses[0] = span_at((uintptr_t)m->out, (size_t)m->out_count * sizeof *m->out);
    s.uses[1] = span_at((uintptr_t)m->a, (size_t)m->a_count * sizeof *m->a);
    s.uses[2] = span_at((uintptr_t)m->b, (size_t)m->b_count * sizeof *m->b);
    return s;
}

static step read_mix_in_tables(const void *arguments, size_t size)
{
    step s = {.run = run_mix_in_tables};
    memcpy(&s.with.mix, arguments, size);
    return s;
}

/* Each fill takes an address and a size. A copy's source, or a write's bytes, come next. */
static step read_fill(const void *arguments, size_t size)
{
    struct {
        uint64_t to, size;
        union {
            uint64_t from;
            unsigned char bytes[BACKEND_WRITE_MAX];
        };
    } given = {.bytes = {0}};
    memcpy(&given, arguments, size);
    step s = {.run = run_fill, .uses = {span_at(given.to, given.size)}};
    memcpy(s.with.bytes, given.bytes, sizeof given.bytes);
    if (size == 3 * sizeof(uint64_t))
        s.uses[1] = span_at(given.from, given.size);
    return s;
}

static const struct kernel_row {
    const char *name;
    step (*read_arguments)(const void *, size_t);
    CUresult fault;
} kernels[] = {
    {"mix", read_mix},
    {"mix_in_pairs", read_mix},
    {"mix_in_tables", read_mix_in_tables},
    {"polykern_write", read_fill},
    {"polykern_zero", read_fill},
    {"polykern_move", read_fill},
    {"crash", .fault = DRIVER_LAUNCH_FAILED},
    {"stray", .fault = DRIVER_ILLEGAL_ADDRESS},
    {"insist", .fault = DRIVER_ASSERT},
    {NULL},
};

/* ---- Modules ---- */

static bool is_loaded(CUfunction function)
{
    return handle_is(function, FUNCTION) && handle_is(function->module, MODULE);
}

#define REQUIRE_OWN_MODULE(module)                                                                 \
    REQUIRE(handle_is(module, MODULE) && (module)->base.owner == context_current(),                \
            INVALID_HANDLE, "that is no module of the current context")

#define REQUIRE_OWN_FUNCTION(function)                                                             \
    REQUIRE(is_loaded(function) && (function)->base.owner == context_current(), INVALID_HANDLE,    \
            "that is no loaded function of the current context")

CUresult cuModuleLoadDataEx(CUmodule *out, const void *image, unsigned option_count,
                            CUjit_option *options, void **values)
{
    ENTER(CALL_WORK);
    REQUIRE(image && (!option_count || (options && values)), INVALID_VALUE, "an argument is NULL");
    if (fake_cuda.machine.load_result == DRIVER_OK)
        *out = handle_new(MODULE, sizeof **out);
    return fake_cuda.machine.load_result;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(CALL_RELEASE);
    REQUIRE_OWN_MODULE(module);
    handle_destroy(module);
    return sticky_fault;
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    ENTER(CALL_WORK);
    REQUIRE_OWN_MODULE(module);
    CUfunction function = *out = handle_new(FUNCTION, sizeof **out);
    fake_cuda.alive--; /* It goes with its module. */
    function->module = module;
    function->kernel = kernels;
    while (function->kernel->name && strcmp(function->kernel->name, name) != 0)
        function->kernel++;
    return DRIVER_OK;
}

/* It reads no code, so it hides every variable, as the assembler may. */
CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    ENTER(CALL_WORK);
    (void)address, (void)size, (void)name;
    REQUIRE_OWN_MODULE(module);
    return DRIVER_NOT_FOUND;
}

CUresult cuFuncLoad(CUfunction function)
{
    ENTER(CALL_WORK);
    REQUIRE_OWN_FUNCTION(function);
    return DRIVER_OK;
}

CUresult cuFuncGetAttribute(int *out, CUfunction_attribute which, CUfunction function)
{
    *out = which == DRIVER_FUNCTION_MAX_THREADS ? 1024 : 0;
    return cuFuncLoad(function);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value)
{
    (void)which, (void)value;
    return cuFuncLoad(function);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    (void)shared_bytes;
    *out = 2048 / threads;
    return cuFuncLoad(function);
}

CUresult cuOccupancyMaxPotentialClusterSize(int *out, CUfunction function,
                                            const driver_launch *shape)
{
    (void)shape;
    *out = 8;
    return cuFuncLoad(function);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    ENTER(CALL_WORK);
    REQUIRE_OWN_FUNCTION(function);
    REQUIRE(function->kernel->read_arguments == read_mix, INVALID_VALUE,
            "the stand-in knows only the parameters of `mix`");
    return mix_parameter(index, offset, size) ? DRIVER_OK : INVALID_VALUE;
}

/* ---- Linking ---- */

CUresult cuLinkCreate_v2(unsigned option_count, CUjit_option *options, void **values,
                         CUlinkState *out)
{
    ENTER(CALL_WORK);
    (void)option_count, (void)options, (void)values;
    *out = handle_new(LINK, sizeof(handle));
    return DRIVER_OK;
}

CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned option_count, CUjit_option *options,
                          void **values)
{
    ENTER(CALL_WORK);
    (void)name, (void)option_count, (void)options, (void)values;
    REQUIRE(handle_is(link, LINK), INVALID_HANDLE, "that is no link");
    REQUIRE(type == DRIVER_JIT_PTX && size == strlen(data) + 1, INVALID_VALUE, "that is no PTX");
    return DRIVER_OK;
}

CUresult cuLinkComplete(CUlinkState link, void **out, size_t *size)
{
    ENTER(CALL_WORK);
    REQUIRE(handle_is(link, LINK), INVALID_HANDLE, "that is no link");
    *out = (void *)fake_cuda.machine.linked;
    *size = fake_cuda.machine.linked_size;
    return *out ? DRIVER_OK : INVALID_VALUE;
}

CUresult cuLinkDestroy(CUlinkState link)
{
    ENTER(CALL_RELEASE);
    REQUIRE(handle_is(link, LINK), INVALID_HANDLE, "that is no link");
    handle_destroy(link);
    return DRIVER_OK;
}

/* ---- Launches ---- */

static CUresult read_launch(const driver_kernel_node *launch, step *out)
{
    REQUIRE_OWN_FUNCTION(launch->function);
    for (size_t axis = 0; axis < 3; axis++)
        REQUIRE(launch->grid[axis] && launch->block[axis], INVALID_VALUE, "a dimension is 0");
    const struct kernel_row *kernel = launch->function->kernel;
    *out = (step){.run = run_fault, .with.fault = kernel->fault};
    if (!kernel->read_arguments)
        return DRIVER_OK;
    void *const *extra = launch->extra;
    REQUIRE(extra && (uintptr_t)extra[0] == DRIVER_LAUNCH_BUFFER &&
                (uintptr_t)extra[2] == DRIVER_LAUNCH_BUFFER_SIZE && !extra[4],
            INVALID_VALUE, "the arguments are not one packed buffer");
    *out = kernel->read_arguments(extra[1], *(size_t *)extra[3]);
    return DRIVER_OK;
}

static CUresult launch_steps(const step *steps, size_t count, CUstream stream)
{
    REQUIRE((stream = stream_find(stream)), INVALID_HANDLE, "that is no stream");
    REQUIRE(stream->base.owner == context_current(), INVALID_HANDLE,
            "the kernel and the stream are of different contexts");
    for (size_t i = 0; i < count; i++)
        stream_push(stream, steps[i]);
    fake_cuda.launches[stream->base.owner->ordinal] += count;
    return DRIVER_OK;
}

/* What another library has captured. */
static struct {
    CUfunction function;
    step work;
} captured[16];

static CUresult capture(CUfunction function, step work)
{
    REQUIRE(fake_cuda.captured_launches < sizeof captured / sizeof *captured, INVALID_VALUE,
            "the capture is too long for the stand-in");
    captured[fake_cuda.captured_launches].function = function;
    captured[fake_cuda.captured_launches++].work = work;
    return DRIVER_OK;
}

static CUresult launch_captured(CUstream stream)
{
    ENTER(CALL_BOOKKEEPING);
    for (size_t i = 0; i < fake_cuda.captured_launches; i++) {
        REQUIRE(is_loaded(captured[i].function), INVALID_HANDLE, "its module was unloaded");
        stream_push(stream, captured[i].work);
    }
    return DRIVER_OK;
}

void replay_capture(void *stream)
{
    launch_captured(stream);
}

static CUresult launch_or_capture(const driver_kernel_node *launch, driver_attribute_value cluster,
                                  CUstream stream)
{
    step s;
    CUresult result = read_launch(launch, &s);
    if (result == DRIVER_OK && stream && stream == fake_cuda.capturing_stream)
        return capture(launch->function, s);
    if (result != DRIVER_OK || !stream_find(stream) || !stream_find(stream)->captured)
        return result == DRIVER_OK ? launch_steps(&s, 1, stream) : result;
    capture_launch(stream_find(stream)->captured, launch, cluster);
    return DRIVER_OK;
}

CUresult cuLaunchKernelEx(const driver_launch *shape, CUfunction function, void **each_argument,
                          void **extra)
{
    ENTER(CALL_WORK);
    REQUIRE(shape->attribute_count == 1 && shape->attributes->name == DRIVER_LAUNCH_CLUSTER,
            INVALID_VALUE, "the stand-in knows no attribute but the cluster size");
    driver_kernel_node launch = {function, .shared_bytes = shape->shared_bytes, each_argument,
                                 extra};
    memcpy(launch.grid, shape->grid, sizeof launch.grid);
    memcpy(launch.block, shape->block, sizeof launch.block);
    return launch_or_capture(&launch, shape->attributes->value, shape->stream);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **each_argument, void **extra)
{
    ENTER(CALL_WORK);
    driver_kernel_node launch = {function,
                                 {grid_x, grid_y, grid_z},
                                 {block_x, block_y, block_z},
                                 shared_bytes,
                                 each_argument,
                                 extra};
    return launch_or_capture(&launch, (driver_attribute_value){0}, stream);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **each_argument)
{
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                          stream, each_argument, NULL);
}

/* ---- Graphs. Nodes run in the order of their making, and a node's handle is its number. ---- */

#define REQUIRE_OWN_GRAPH(graph, kind)                                                             \
    REQUIRE(handle_is(graph, kind) && (graph)->base.owner == context_current(), INVALID_VALUE,     \
            "that is no graph of the current context")

static bool has_node(CUgraph graph, CUgraphNode node)
{
    return (uintptr_t)node - 1 < graph->count;
}

CUresult cuGraphCreate(CUgraph *out, unsigned flags)
{
    ENTER(CALL_WORK);
    REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
    *out = handle_new(GRAPH, sizeof **out);
    return DRIVER_OK;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *out, CUgraph graph, const CUgraphNode *parents,
                                 size_t parent_count, const driver_kernel_node *launch)
{
    ENTER(CALL_WORK);
    REQUIRE_OWN_GRAPH(graph, GRAPH);
    for (size_t i = 0; i < parent_count; i++) {
        REQUIRE(has_node(graph, parents[i]), INVALID_VALUE, "a parent is not in the graph");
        for (size_t j = 0; j < i; j++)
            REQUIRE(parents[j] != parents[i], INVALID_VALUE, "a parent is listed twice");
    }
    if (!(graph->nodes = reallocarray(graph->nodes, graph->count + 1, sizeof *graph->nodes)))
        abort();
    CUresult result = read_launch(launch, &graph->nodes[graph->count]);
    if (result == DRIVER_OK)
        *out = (CUgraphNode)(uintptr_t)++graph->count; /* NOLINT(performance-no-int-to-ptr) */
    return result;
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const driver_edge *edges, size_t count)
{
    ENTER(CALL_WORK);
    REQUIRE_OWN_GRAPH(graph, GRAPH);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(has_node(graph, to[i]) && from[i] && from[i] < to[i], INVALID_VALUE,
                "the edge does not lead to a later node");
        REQUIRE(edges[i].type == DRIVER_EDGE_PROGRAMMATIC &&
                    edges[i].from_port == DRIVER_PORT_PROGRAMMATIC && !edges[i].to_port,
                INVALID_VALUE, "the edge is not programmatic");
    }
    fake_cuda.programmatic_edges += count;
    return DRIVER_OK;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID name,
                                       const driver_attribute_value *value)
{
    ENTER(CALL_WORK);
    REQUIRE(node && name == DRIVER_LAUNCH_CLUSTER && value->numbers[0], INVALID_VALUE,
            "that is no node, or no cluster size");
    return DRIVER_OK;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    ENTER(CALL_WORK);
    (void)flags;
    REQUIRE_OWN_GRAPH(graph, GRAPH);
    CUgraph runnable = handle_new(RUNNABLE_GRAPH, sizeof *runnable);
    size_t size = graph->count * sizeof *graph->nodes;
    runnable->nodes = memcpy(must_allocate(size), graph->nodes, size);
    runnable->count = graph->count;
    runnable->origin = graph;
    *out = (CUgraphExec)runnable;
    return DRIVER_OK;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec runnable, CUgraphNode node,
                                           const driver_kernel_node *launch)
{
    ENTER(CALL_WORK);
    CUgraph graph = (CUgraph)runnable;
    REQUIRE_OWN_GRAPH(graph, RUNNABLE_GRAPH);
    REQUIRE(handle_is(graph->origin, GRAPH) && has_node(graph, node), INVALID_VALUE,
            "the node is gone, or never was in the graph");
    return read_launch(launch, &graph->nodes[(uintptr_t)node - 1]);
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream)
{
    ENTER(CALL_WORK);
    CUgraph graph = (CUgraph)runnable;
    REQUIRE_OWN_GRAPH(graph, RUNNABLE_GRAPH);
    fake_cuda.graph_launches++;
    return launch_steps(graph->nodes, graph->count, stream);
}

static CUresult destroy_graph(CUgraph graph, handle_kind kind)
{
    REQUIRE(handle_is(graph, kind), INVALID_VALUE, "that is no graph");
    free(graph->nodes);
    free(graph->captured);
    handle_destroy(graph);
    return sticky_fault;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(CALL_RELEASE);
    return destroy_graph(graph, GRAPH);
}

CUresult cuGraphExecDestroy(CUgraphExec runnable)
{
    ENTER(CALL_RELEASE);
    return destroy_graph((CUgraph)runnable, RUNNABLE_GRAPH);
}
