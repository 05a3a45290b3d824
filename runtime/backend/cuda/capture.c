/* capture.c: runs a library's call on a capturing stream, and reads its work back as nodes.
 *
 * A kernel's arguments are copied as they are, and never interpreted. */
#include "backend/cuda/capture.h"

#include "backend/cuda/call.h"
#include "core/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The driver always has this much local memory for each thread. A kernel that needs more may be
 * refused for lack of memory, which its own call must then report. */
enum { RESERVED_LOCAL_BYTES = 1024 };

/* The driver refuses to synchronise a device while one of its streams is capturing, in any mode. */
static pthread_rwlock_t synchronising = PTHREAD_RWLOCK_INITIALIZER;

pk_status cuda_synchronize(backend *self)
{
    pthread_rwlock_rdlock(&synchronising);
    cuda_call call = cuda_begin(self);
    if (call.result == DRIVER_OK)
        call.result = call.api->context_synchronize();
    pthread_rwlock_unlock(&synchronising);
    return cuda_end(&call, "synchronise the device");
}

/* ---- Reading nodes. Each function returns false for what a backend_node cannot say. ---- */

static bool read_packed_arguments(void *const *extra, text *args)
{
    const char *bytes = NULL;
    size_t size = 0;
    for (; *extra; extra += 2) {
        if ((uintptr_t)extra[0] == DRIVER_LAUNCH_BUFFER)
            bytes = extra[1];
        else if ((uintptr_t)extra[0] == DRIVER_LAUNCH_BUFFER_SIZE)
            size = *(const size_t *)extra[1];
        else
            return false;
    }
    if (bytes)
        text_append(args, bytes, size);
    return bytes != NULL;
}

/* The driver does not say how many parameters a kernel has. It only refuses the next index. */
static bool read_each_argument(const driver_api *api, const driver_kernel_node *kernel, text *args)
{
    size_t start = args->length, offset = 0, size = 0;
    for (size_t i = 0; !args->failed; i++) {
        CUresult result = api->function_parameter(kernel->function, i, &offset, &size);
        if (result != DRIVER_OK)
            return result == DRIVER_INVALID_VALUE;
        if (!kernel->each_argument)
            return false;
        while (args->length < start + offset && !args->failed)
            text_append(args, "", 1);
        text_append(args, kernel->each_argument[i], size);
    }
    return false;
}

/* Of a launch's attributes, only these two can change its result. */
static bool read_launch(cuda_call *call, CUgraphNode node, backend_launch *out, text *args)
{
    driver_kernel_node kernel = {0};
    driver_attribute_value cooperative = {0}, cluster = {0};
    int local_bytes = 0;
    STEP(*call, node_kernel, node, &kernel);
    STEP(*call, node_get, node, DRIVER_LAUNCH_COOPERATIVE, &cooperative);
    STEP(*call, node_get, node, DRIVER_LAUNCH_CLUSTER, &cluster);
    STEP(*call, function_get, &local_bytes, DRIVER_FUNCTION_LOCAL_BYTES, kernel.function);
    if (call->result != DRIVER_OK || cooperative.numbers[0] || local_bytes > RESERVED_LOCAL_BYTES)
        return false;
    size_t start = args->length;
    bool is_read = kernel.extra ? read_packed_arguments(kernel.extra, args)
                                : read_each_argument(call->api, &kernel, args);
    *out = (backend_launch){.function = (backend_function *)kernel.function,
                            .shared_bytes = kernel.shared_bytes,
                            .args_size = (uint32_t)(args->length - start)};
    for (size_t axis = 0; axis < 3; axis++) {
        out->grid[axis] = kernel.grid[axis];
        out->block[axis] = kernel.block[axis];
        out->cluster[axis] = (uint8_t)cluster.numbers[axis];
    }
    return is_read;
}

static bool read_node(cuda_call *call, CUgraphNode node, backend_node *out, text *args)
{
    CUgraphNodeType type = DRIVER_NODE_KERNEL;
    STEP(*call, node_type, node, &type);
    if (type == DRIVER_NODE_KERNEL)
        return read_launch(call, node, &out->launch, args);
    driver_memset_node fill = {0};
    if (type == DRIVER_NODE_MEMSET)
        STEP(*call, node_memset, node, &fill);
    *out = (backend_node){NODE_ZERO, .to = fill.to, .size = fill.width * fill.element_size};
    return out->size && fill.height == 1 && !fill.value;
}

/* The nodes must form one row, in the order in which the driver lists them. */
static bool read_graph(cuda_call *call, CUgraph graph, backend_capture *out, text *args)
{
    enum { ROOM = BACKEND_CAPTURE_MAX + 1 };
    CUgraphNode nodes[ROOM], from[ROOM], to[ROOM];
    driver_edge edges[ROOM];
    size_t count = ROOM, edge_count = ROOM;
    STEP(*call, graph_nodes, graph, nodes, &count);
    STEP(*call, graph_edges, graph, from, to, edges, &edge_count);
    if (call->result != DRIVER_OK || count > BACKEND_CAPTURE_MAX || edge_count + 1 != count)
        return false;
    for (size_t i = 0; i < edge_count; i++) {
        if (from[i] != nodes[i] || to[i] != nodes[i + 1])
            return false;
        out->is_programmatic[i + 1] = edges[i].from_port == DRIVER_PORT_PROGRAMMATIC;
    }
    for (; out->count < count; out->count++) {
        if (!read_node(call, nodes[out->count], &out->nodes[out->count], args))
            return false;
    }
    return true;
}

/* ---- Capturing ---- */

static pk_status gather(const backend_capture *read, const text *args, backend_capture **out)
{
    backend_capture *whole = *out = args->failed ? NULL : malloc(sizeof *whole + args->length);
    if (!whole)
        return error_no_memory();
    *whole = *read;
    const unsigned char *next = memcpy(whole->args, text_string(args), args->length);
    for (size_t i = 0; i < whole->count; next += whole->nodes[i++].launch.args_size)
        whole->nodes[i].launch.args = next;
    return PK_OK;
}

static pk_status record(cuda_call *call, CUstream stream, const backend_call *work, CUgraph *out)
{
    if (pthread_rwlock_trywrlock(&synchronising) != 0)
        return error_set(PK_ERR_STATE, "another thread is synchronising the device");
    pk_status status = PK_OK;
    STEP(*call, capture_begin, stream, DRIVER_CAPTURE_RELAXED);
    if (call->result == DRIVER_OK)
        status = work->body(work->data, stream);
    STEP(*call, capture_end, stream, out);
    pthread_rwlock_unlock(&synchronising);
    return status;
}

pk_status cuda_capture(backend *base, const backend_call *work, backend_capture **out)
{
    cuda_backend *self = (cuda_backend *)base;
    *out = NULL;
    if (!self->api->function_parameter || !self->api->graph_edges)
        return PK_OK;
    CUgraph graph = NULL;
    backend_capture read = {0};
    text args = {0};
    cuda_call call = cuda_begin(base);
    if (!self->capture_stream)
        STEP(call, stream_create, &self->capture_stream, DRIVER_STREAM_NON_BLOCKING);
    pk_status status = record(&call, self->capture_stream, work, &graph);
    if (status == PK_OK && read_graph(&call, graph, &read, &args))
        status = gather(&read, &args, out);
    text_free(&args);
    if (graph)
        call.api->graph_destroy(graph);
    TRY(cuda_end(&call, "capture a library's call"));
    return status;
}
