/* capture.c: stream capture, and the questions that read a captured graph. */
#include "fake_cuda/state.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 16, MIX_PARAMETERS = 8 };

struct CUgraphNode_st {
    bool is_memset;
    driver_memset_node fill;
    driver_kernel_node launch;
    driver_attribute_value cluster;
    mix_arguments arguments;
    size_t size;
    void *pointers[MIX_PARAMETERS];
};

static size_t captures_running;

bool capture_is_running(void)
{
    return captures_running;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(CALL_WORK);
    REQUIRE(handle_is(stream, STREAM) && !stream->captured, INVALID_HANDLE,
            "that is no stream, or it is capturing already");
    REQUIRE(mode == DRIVER_CAPTURE_RELAXED, INVALID_VALUE, "other threads' calls would fail");
    stream->captured = handle_new(GRAPH, sizeof *stream->captured);
    stream->captured->captured = must_allocate(MOST_NODES * sizeof(struct CUgraphNode_st));
    captures_running++;
    return DRIVER_OK;
}

/* It counts as a release, since even a failed capture must end. */
CUresult cuStreamEndCapture(CUstream stream, CUgraph *out)
{
    ENTER(CALL_RELEASE);
    REQUIRE(handle_is(stream, STREAM) && stream->captured, INVALID_HANDLE, "no capture has begun");
    *out = stream->captured;
    stream->captured = NULL;
    captures_running--;
    return DRIVER_OK;
}

static CUgraphNode add_node(CUgraph graph)
{
    if (graph->count == MOST_NODES)
        abort();
    return &graph->captured[graph->count++];
}

void capture_memset(CUgraph graph, driver_memset_node fill)
{
    *add_node(graph) = (struct CUgraphNode_st){true, fill};
}

/* Libraries pass arguments in both forms, so the parity of the salt picks one. */
void capture_launch(CUgraph graph, const driver_kernel_node *launch, driver_attribute_value cluster)
{
    CUgraphNode node = add_node(graph);
    *node = (struct CUgraphNode_st){
        .launch = *launch, .cluster = cluster, .size = *(size_t *)launch->extra[3]};
    memcpy(&node->arguments, launch->extra[1], node->size);
    if (node->arguments.salt % 2) {
        void *extra[] = {launch->extra[2], &node->size, launch->extra[0], &node->arguments, NULL};
        node->launch.extra = memcpy(node->pointers, extra, sizeof extra);
        return;
    }
    node->launch.extra = NULL;
    node->launch.each_argument = node->pointers;
    for (size_t i = 0, offset, size; mix_parameter(i, &offset, &size); i++)
        node->pointers[i] = (char *)&node->arguments + offset;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER(CALL_WORK);
    *count = *count < graph->count ? *count : graph->count;
    for (size_t i = 0; i < *count; i++)
        nodes[i] = &graph->captured[i];
    return DRIVER_OK;
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to, driver_edge *edges,
                            size_t *count)
{
    ENTER(CALL_WORK);
    size_t room = *count;
    for (*count = 0; *count < room && *count + 1 < graph->count; ++*count) {
        from[*count] = &graph->captured[*count];
        to[*count] = from[*count] + 1;
        edges[*count] = (driver_edge){0};
    }
    return DRIVER_OK;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *out)
{
    ENTER(CALL_WORK);
    *out = node->is_memset ? DRIVER_NODE_MEMSET : DRIVER_NODE_KERNEL;
    return DRIVER_OK;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, driver_kernel_node *out)
{
    ENTER(CALL_WORK);
    REQUIRE(!node->is_memset, INVALID_VALUE, "the node is no kernel");
    *out = node->launch;
    return DRIVER_OK;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, driver_memset_node *out)
{
    ENTER(CALL_WORK);
    REQUIRE(node->is_memset, INVALID_VALUE, "the node is no memset");
    *out = node->fill;
    return DRIVER_OK;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID name,
                                       driver_attribute_value *out)
{
    ENTER(CALL_WORK);
    *out = name == DRIVER_LAUNCH_CLUSTER ? node->cluster : (driver_attribute_value){0};
    return DRIVER_OK;
}
