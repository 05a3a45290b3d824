/* foreign_graph.c: adds a launch to the graph that another library is capturing.
 *
 * That library replays the graph unseen. So the launch is no task, and may use only memory that
 * never moves and has no host copy: that library's own, and the module's variables, which stay
 * shared from then on. */
#include "array/interop/foreign_graph.h"

#include "array/escape.h"
#include "array/interop/share.h"

#define CAPTURING "another library is capturing a CUDA graph, and "

static pk_status consider_stream(scheduler *s, void *stream, backend_queue **capturing)
{
    backend_foreign theirs;
    TRY(sched_note_status(s, s->backend->ops->foreign_queue(s->backend, stream, &theirs)));
    if (!theirs.is_capturing)
        return PK_OK;
    if (*capturing && *capturing != theirs.queue)
        return error_set(PK_ERR_STATE, "two of its streams are each capturing a CUDA graph");
    *capturing = theirs.queue;
    return PK_OK;
}

static void *stream_of(const buffer *imported)
{
    return ((const import *)buffer_fixed_block(imported))->partner.stream;
}

static pk_status find_capture(scheduler *s, const array_launch_request *request,
                              backend_queue **capturing)
{
    const buffer *last = NULL;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        const buffer *b = use->array->buffer;
        if (!b->is_imported || (last && stream_of(last) == stream_of(b)))
            continue;
        TRY(consider_stream(s, stream_of(b), capturing));
        last = b;
    }
    for (size_t i = 0; i < request->foreign_count; i++)
        TRY(consider_stream(s, request->foreign_streams[i], capturing));
    return PK_OK;
}

static pk_status check_capturable(const array_launch_request *request, size_t *culprit)
{
    if (request->call)
        return error_set(PK_ERR_STATE, CAPTURING "a library's routine cannot be part of it");
    if (request->texture_count)
        return error_set(PK_ERR_STATE, CAPTURING "a texture or a surface cannot be part of it");
    if (request->stream)
        return error_set(PK_ERR_STATE,
                         CAPTURING "a launch on a stream of polykern's cannot be part of it");
    for (*culprit = 0; *culprit < request->use_count; ++*culprit) {
        const array *a = request->uses[*culprit].array;
        if (a->element_count && !a->buffer->is_imported && !a->buffer->is_module_variable)
            return error_set(PK_ERR_STATE,
                             CAPTURING "only its own GPU memory can be part of it: use its tensors "
                                       "for every input and output");
    }
    return PK_OK;
}

static pk_status check_reach(const array_context *arrays)
{
    const buffer *b = arrays->escaped_buffers;
    while (b && b->shares)
        b = b->next;
    if (!b && !arrays->grouped_buffers)
        return PK_OK;
    return error_set(PK_ERR_STATE, CAPTURING "the kernel may reach a polykern array whose pointer "
                                             "was taken, which cannot be part of it");
}

step_status foreign_graph_add(array_context *arrays, const array_launch_request *request,
                              size_t *culprit)
{
    scheduler *s = arrays->sched;
    backend_queue *queue = NULL;
    if (s->backend->ops->foreign_queue)
        TRY(find_capture(s, request, &queue));
    if (!queue)
        return PK_ERR_STATE;
    TRY(check_capturable(request, culprit));
    if (!request->stays_in_arguments)
        TRY(check_reach(arrays));
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        const array *a = use->array;
        if (a->buffer->is_module_variable)
            TRY(share_variable(a->buffer));
        if (a->buffer->is_module_variable && use->escapes)
            escape_begin(a->buffer);
        uint64_t address = a->element_count ? replica_address(a->buffer->replicas, a->offset) : 0;
        TRY(array_use_store(use, 0, address));
    }
    TRY(sched_note_status(s, s->backend->ops->launch(s->backend, queue, request->launch)));
    request->kernel->is_captured = true;
    s->counters.launches++;
    return PK_OK;
}
