/* batch.c: copies tasks, and links each to those that it conflicts with.
 *
 * Edges that follow from others are left out, so that a chain stays a plain chain,
 * which the driver launches fastest. That holds for programmatic edges too: a node that waits first
 * cannot end before its parents have. */
#include "schedule/replay/batch.h"

#include <string.h>

/* A graph copies and fills with kernels. Past these sizes the driver's copy engines are better,
 * since they leave the SMs to the user's kernels. */
enum { LARGEST_TRANSFER = (256 << 10) - 1, LARGEST_FILL = 16 << 20 };

bool batch_accepts(const sched_task *task)
{
    /* A node cannot be patched to a kernel that launches others, and nothing promises that a
     * programmatic edge waits for those. */
    if (task->operation == TASK_LAUNCH)
        return !task->launch->is_cooperative && !task->kernel->has_children;
    if (task->operation == TASK_CALL)
        return task->kernel != NULL;
    if (task->operation == TASK_PEER_COPY)
        return false;
    if (task->operation == TASK_UPLOAD || task->operation == TASK_DOWNLOAD)
        return task->is_reachable && task->size && task->size <= LARGEST_TRANSFER;
    return task->size && task->size <= LARGEST_FILL;
}

/* ---- Accesses ---- */

/* The held accesses that this one may conflict with: all for a write, and only writes for a
 * read. */
static size_t first_conflict(const batch *b, sched_access access)
{
    size_t link = access.resource->held;
    if (!link || access.writes || b->accesses[link - 1].writes)
        return link;
    return b->links[link - 1].older_write;
}

static size_t next_conflict(const batch *b, sched_access access, size_t link)
{
    return access.writes ? b->links[link - 1].older : b->links[link - 1].older_write;
}

bool batch_conflicts(const batch *b, sched_access access)
{
    for (size_t link = first_conflict(b, access); link; link = next_conflict(b, access, link)) {
        if (range_overlaps(b->accesses[link - 1].range, access.range))
            return true;
    }
    return false;
}

byte_range batch_widen(const batch *b, sched_access access, byte_range within)
{
    for (size_t link = first_conflict(b, access); link; link = next_conflict(b, access, link)) {
        if (range_overlaps(b->accesses[link - 1].range, within))
            within = range_stop_short(within, access.range, b->accesses[link - 1].range);
    }
    return within;
}

/* Gives whether there are any. */
static bool find_parents(batch *b, sched_access access, task_mask *parents)
{
    bool found = false;
    for (size_t link = first_conflict(b, access); link; link = next_conflict(b, access, link)) {
        const sched_access *old = &b->accesses[link - 1];
        access_link *about = &b->links[link - 1];
        if (!range_overlaps(old->range, access.range))
            continue;
        found = true;
        parents->words[about->task / 64] |= UINT64_C(1) << about->task % 64;
        about->is_implied |= access.writes && range_covers(access.range, old->range);
        if (old->writes && range_covers(old->range, access.range))
            break; /* Every earlier conflicting access is already ordered before that one. */
    }
    return found;
}

static void link_access(batch *b, size_t index)
{
    const sched_access *access = &b->accesses[index];
    size_t older = access->resource->held;
    b->links[index] =
        (access_link){.task = (uint16_t)b->count,
                      .older = (uint16_t)older,
                      .older_write = (uint16_t)first_conflict(b, (sched_access){access->resource}),
                      .is_implied = older && !access->writes &&
                                    range_covers(b->accesses[older - 1].range, access->range)};
    access->resource->held = (uint16_t)(index + 1);
}

/* Takes the latest parent first, so that its ancestors need no edge. */
static void add_edges(batch *b, const task_mask *parents, bool waits_first)
{
    bool is_programmatic = b->has_dependent_launch && waits_first;
    task_mask reached = {0};
    for (size_t word = TASK_MASK_WORDS; word-- > 0;) {
        for (uint64_t left; (left = parents->words[word] & ~reached.words[word]);) {
            size_t bit = 63 - (size_t)__builtin_clzll(left), parent = word * 64 + bit;
            for (size_t i = 0; i < TASK_MASK_WORDS; i++)
                reached.words[i] |= b->ancestors[parent].words[i];
            reached.words[word] |= UINT64_C(1) << bit;
            b->edges[b->edge_count++] =
                (backend_edge){(uint16_t)parent, (uint16_t)b->count, is_programmatic};
            b->key = hash_step(b->key, parent + 1);
        }
    }
    b->ancestors[b->count] = reached;
}

static void add_accesses(batch *b, const sched_task *task, bool exclusive, bool waits_first)
{
    task_mask parents = {0};
    bool reads_too_early = false; /* Any ancestor may still run when a kernel starts early. */
    sched_access *accesses = b->accesses + b->access_count;
    for (size_t i = 0; i < task->access_count; i++) {
        accesses[i] = task->accesses[i];
        accesses[i].writes |= exclusive;
        /* The summary cannot keep such accesses apart from plain writes. */
        accesses[i].is_marked_const = false;
        reads_too_early |= find_parents(b, accesses[i], &parents) && accesses[i].is_early;
        waits_first |= accesses[i].is_early;
    }
    for (size_t i = 0; i < task->access_count; i++)
        link_access(b, b->access_count++);
    b->first_access[b->count + 1] = (uint16_t)b->access_count;
    add_edges(b, &parents, waits_first && !reads_too_early);
}

size_t batch_summarise(batch *b)
{
    size_t count = 0;
    for (size_t i = 0; i < b->access_count; i++) {
        if (!b->links[i].is_implied)
            b->summary[count++] = b->accesses[i];
    }
    return count;
}

/* ---- Tasks ---- */

static size_t args_size_of(const sched_task *task)
{
    if (task->operation == TASK_LAUNCH)
        return task->launch->args_size;
    return task->operation == TASK_WRITE ? BACKEND_WRITE_MAX : 0;
}

static backend_node node_of_fill(const sched_task *task, unsigned char *args)
{
    backend_node node = {NODE_COPY, .to = task->to, .from = task->from, .size = task->size};
    if (task->operation == TASK_UPLOAD) {
        node.from = (uintptr_t)task->host;
    } else if (task->operation == TASK_DOWNLOAD) {
        node.to = (uintptr_t)task->host;
    } else if (task->operation == TASK_ZERO) {
        node.kind = NODE_ZERO;
    } else if (task->operation == TASK_WRITE) {
        node.kind = NODE_WRITE;
        node.launch.args_size = BACKEND_WRITE_MAX;
        memcpy(memset(args, 0, BACKEND_WRITE_MAX), task->host, task->size);
    }
    return node;
}

static void add_node(batch *b, const sched_task *task)
{
    backend_node *node = &b->nodes[b->count];
    unsigned char *args = b->args + b->args_size;
    bool is_launch = task->operation == TASK_LAUNCH;
    if (is_launch) {
        node->kind = NODE_LAUNCH;
        node->launch = *task->launch;
        node->to = node->from = node->size = 0;
        node->launch.arg_offsets = NULL; /* borrowed, and needed only by cooperative launches */
        memcpy(args, task->launch->args, task->launch->args_size);
    } else {
        *node = node_of_fill(task, args);
        b->has_fills = true;
    }
    node->launch.args = args;
    b->args_size += node->launch.args_size;
    b->kernels[b->count] = is_launch ? task->kernel : NULL;
    b->operations[b->count] = task->operation;
    b->key = hash_step(b->key, (uintptr_t)node->launch.function + task->operation);
}

/* For nodes in a row, each with the task's accesses. Only the first can have many parents. */
static bool has_room(const batch *b, const sched_task *task, size_t nodes, size_t args_size)
{
    return b->count + nodes <= RUN_LONGEST && b->edge_count + b->count + nodes <= BATCH_EDGES &&
           nodes * task->access_count <= BATCH_ACCESSES - b->access_count &&
           args_size <= BATCH_ARGS_BYTES - b->args_size;
}

static void add_task(batch *b, const sched_task *task, bool exclusive, bool waits_first)
{
    add_node(b, task);
    add_accesses(b, task, exclusive, waits_first);
    b->count++;
}

bool batch_add(batch *b, const sched_task *task, bool exclusive)
{
    if (!has_room(b, task, 1, args_size_of(task)))
        return false;
    add_task(b, task, exclusive, task->operation != TASK_LAUNCH || task->kernel->waits_first);
    return true;
}

static sched_task task_of_captured(const sched_task *call, const backend_node *node)
{
    sched_task task = {TASK_ZERO, .accesses = call->accesses, .access_count = call->access_count,
                       .to = node->to, .size = node->size};
    if (node->kind == NODE_ZERO)
        return task;
    task.operation = TASK_LAUNCH;
    task.kernel = call->kernel;
    task.launch = &node->launch;
    return task;
}

bool batch_add_call(batch *b, const sched_task *call, const backend_capture *capture)
{
    size_t args_size = 0;
    bool writes = false, has_launched = false; /* A write is what puts the nodes in a row. */
    for (size_t i = 0; i < capture->count; i++)
        args_size += capture->nodes[i].launch.args_size;
    for (size_t i = 0; i < call->access_count; i++)
        writes |= call->accesses[i].writes;
    if (!writes || !has_room(b, call, capture->count, args_size))
        return false;
    for (size_t i = 0; i < capture->count; i++) {
        sched_task task = task_of_captured(call, &capture->nodes[i]);
        bool is_launch = task.operation == TASK_LAUNCH;
        add_task(b, &task, false, !is_launch || capture->is_programmatic[i]);
        /* A later kernel reads what the first wrote, so it cannot make up for a refusal of that. */
        for (size_t j = 1; has_launched && j <= task.access_count; j++)
            b->accesses[b->access_count - j].overwrites = false;
        has_launched |= is_launch;
    }
    return true;
}

sched_task batch_task(batch *b, size_t index)
{
    const backend_node *node = &b->nodes[index];
    sched_task task = {.operation = b->operations[index],
                       .device = b->device,
                       .was_held = true,
                       .accesses = b->accesses + b->first_access[index],
                       .access_count = b->first_access[index + 1] - b->first_access[index]};
    if (task.operation == TASK_LAUNCH) {
        task.kernel = b->kernels[index];
        task.launch = &node->launch;
        return task;
    }
    uintptr_t host = task.operation == TASK_UPLOAD ? node->from : node->to;
    task.host = (void *)host; /* NOLINT(performance-no-int-to-ptr) */
    if (task.operation == TASK_WRITE)
        task.host = (void *)node->launch.args;
    task.to = node->to;
    task.from = node->from;
    task.size = node->size;
    return task;
}

sized_kernel batch_kernel(batch *b, size_t index)
{
    sched_task task = batch_task(b, index);
    return (sized_kernel){b->kernels[index], task_size_bit(&task)};
}

bool batch_has_one_end(const batch *b)
{
    size_t ancestors = 0;
    for (size_t i = 0; i < TASK_MASK_WORDS; i++)
        ancestors += (size_t)__builtin_popcountll(b->ancestors[b->count - 1].words[i]);
    return ancestors == b->count - 1;
}

backend_plan batch_plan(const batch *b)
{
    return (backend_plan){b->nodes, b->edges, b->count, b->edge_count};
}

void batch_forget(batch *b, sched_resource *resource)
{
    for (size_t link = resource->held; link; link = b->links[link - 1].older)
        b->accesses[link - 1].resource = &b->forgotten;
    resource->held = 0;
}

void batch_clear(batch *b)
{
    for (size_t i = 0; i < b->access_count; i++)
        b->accesses[i].resource->held = 0;
    b->count = b->access_count = b->edge_count = b->args_size = 0;
    b->key = 0;
    b->has_fills = false;
}
