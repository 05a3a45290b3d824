/* execute.c: packs the roots of a batch into kernels, in order, and launches those.
 *
 * While a fused kernel is not compiled yet, its nodes run one by one. The later kernels of the
 * batch keep their forms all the same, so that no kernel is compiled for a passing state. */
#include "ops/fusion/state.h"

enum { USES_BEFORE_BUILD = 3 };

/* The lock is free while this is in use. */
typedef struct {
    window *window;
    batch *batch;
    draft *draft;
    node_set waiting; /* the roots that no launch has taken */
    node_set drafted; /* the roots in the draft */
    node_set done;    /* their results are in memory */
    node_set freed;
} execution;

/* ---- Ends of nodes ---- */

/* Needs the lock. */
static void end_node(window *w, const batch *b, size_t index, bool is_done)
{
    op_node *n = b->nodes[index];
    pending_state *result = n->target.pending;
    if (!is_done && b->held & set_of(index)) {
        unstored_keep(w, n);
        return;
    }
    if (n->is_new)
        result->producer = NULL;
    if (b->guessed & set_of(index)) {
        site_record record = site_find(w, n->site);
        record.credit -= record.credit > 0;
        site_store(w, record);
    }
    /* A fused kernel would not have stored it, or did so on a guess. */
    if (b->held & set_of(index) && (!n->is_stored || b->guessed & set_of(index)))
        result->site = n->site;
    node_uncount_uses(n);
}

/* Unstored nodes become their buffers', and the rest are freed. Needs the lock, and may unlock. */
static void end_nodes_locked(execution *e, node_set nodes)
{
    buffer *targets[BATCH_SIZE];
    op_node **all = e->batch->nodes;
    for (node_set left = nodes; left;) {
        size_t i = set_take_first(&left);
        end_node(e->window, e->batch, i, e->done & set_of(i));
        targets[i] = all[i]->is_unstored ? all[i]->target.array.buffer : NULL;
    }
    e->freed |= nodes;
    while (nodes) {
        size_t i = set_take_first(&nodes);
        if (targets[i])
            pending_release(targets[i]);
        else
            node_free(&e->window->spare_nodes, all[i]);
        all[i] = NULL;
    }
}

static void end_nodes(execution *e, node_set nodes)
{
    if (!nodes)
        return;
    sched_lock(e->window->sched);
    end_nodes_locked(e, nodes);
    sched_unlock(e->window->sched);
}

/* The nodes that the waiting roots are computed from. */
static node_set still_needed(const execution *e)
{
    node_set needed = 0;
    for (node_set left = e->waiting; left;)
        needed |= e->batch->members[set_take_first(&left)];
    return needed;
}

/* ---- Launches ---- */

static pk_status run_drafted(execution *e, size_t index)
{
    run_progress progress = {.is_pending = true};
    pk_status status = run_alone(e->window->ops, e->draft, e->batch->nodes[index], &progress);
    e->done |= progress.has_reduced ? set_of(index) : 0;
    return status;
}

/* Temporaries are freed as early as they would be without fusion. */
static pk_status run_one_by_one(execution *e, node_set members)
{
    node_set later = still_needed(e);
    for (node_set left = members & ~e->done; left;) {
        size_t index = set_take_first(&left);
        draft_alone(e->draft, e->batch->nodes[index]);
        TRY(run_drafted(e, index));
        if (left)
            end_nodes(e, set_of(index) & ~later);
    }
    return PK_OK;
}

/* The draft of one node serves as it is, unless it has made a loop of a reduction. */
static pk_status run_single(execution *e, node_set member)
{
    e->draft->is_alone = true;
    return e->draft->counts.has_loops || member & e->done ? run_one_by_one(e, member)
                                                          : run_drafted(e, set_take_first(&member));
}

/* A recording shows the operations in the kernel's name. */
static void name_kernel(const batch *b, node_set members, text *out)
{
    while (members) {
        text_add(out, b->nodes[set_take_first(&members)]->name);
        text_add(out, members ? "_" : "");
    }
}

/* *out is NULL if the kernel is not ready. */
static pk_status find_kernel(execution *e, const generated **out)
{
    kernel_table *table = e->window->ops->table;
    const kernel_form *form = &e->draft->form;
    bool waits = e->window->sched->options->fusion == FUSION_EAGER;
    *out = kernel_table_find(table, form);
    unsigned uses = *out || waits ? 0 : kernel_table_count_use(table, form);
    cut_note_kernel(e->window, e->draft->counts.members, uses == 1);
    if (*out || (!waits && uses < USES_BEFORE_BUILD))
        return PK_OK;
    text name = {0};
    name_kernel(e->batch, e->draft->counts.members, &name);
    pk_status status = text_status(&name);
    if (status == PK_OK && waits)
        status = kernel_table_build(table, form, text_string(&name), out);
    else if (status == PK_OK)
        kernel_table_build_later(table, form, text_string(&name));
    text_free(&name);
    return status;
}

static pk_status run_fused(execution *e, node_set members)
{
    plan p;
    const generated *kernels = NULL;
    run_progress progress = {.is_pending = true};
    plan_make(e->draft, &p);
    TRY(find_kernel(e, &kernels));
    pk_status status =
        kernels ? run_draft(e->window->ops, e->draft, &p, kernels, &progress) : PK_OK;
    for (node_set left = progress.has_stored ? e->drafted : 0; left;) {
        const op_node *n = e->batch->nodes[set_take_first(&left)];
        if (progress.has_reduced || !node_reduces(n) || n->is_short)
            e->done |= set_of(n->index);
    }
    bool is_too_large = status == PK_ERR_MEMORY && !progress.has_stored;
    return !kernels || is_too_large ? run_one_by_one(e, members) : status;
}

/* Stores the values of the draft that later kernels would spend more on computing again. */
static void store_shared_values(execution *e)
{
    batch *b = e->batch;
    node_set members = e->draft->counts.members, later = still_needed(e);
    for (node_set left = members & later & ~b->roots; left;) {
        size_t i = set_take_first(&left);
        if (b->readers[i] & later & ~members && !batch_is_cheap_to_repeat(b, i) &&
            draft_add(e->draft, b->nodes[i], true) == DRAFT_FITS) {
            batch_store(b, set_of(i), later);
            e->drafted |= set_of(i);
        }
    }
}

static pk_status launch_draft(execution *e)
{
    if (!e->drafted)
        return PK_OK;
    store_shared_values(e);
    node_set members = e->draft->counts.members;
    TRY(members & (members - 1) ? run_fused(e, members) : run_single(e, members));
    if (e->waiting)
        end_nodes(e, (e->done | (members & ~e->batch->held)) & ~e->freed & ~still_needed(e));
    e->drafted = 0;
    draft_clear(e->draft);
    return PK_OK;
}

/* The unstored nodes that this one reads directly. */
static node_set find_sources(const op_node *n)
{
    node_set sources = 0;
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++)
        sources |= input->source ? set_of(input->source->index) : 0;
    return sources;
}

/* Rounds of a loop do not share a kernel if nothing reads their results. All those results would
 * need memory at once, and a timing would not measure a round. */
static bool repeats_draft(const execution *e, const op_node *n)
{
    const batch *b = e->batch;
    for (node_set left = n->is_new && !b->readers[n->index] ? e->drafted : 0; left;) {
        if (b->nodes[set_take_first(&left)]->site == n->site)
            return true;
    }
    return false;
}

/* Whether these nodes use both this buffer and one of the draft's. */
static bool connects(const execution *e, node_set members, const pending_state *target)
{
    bool uses_target = false, uses_draft = false;
    while (members) {
        const op_node *n = e->batch->nodes[set_take_first(&members)];
        for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
            uses_target |= input->pending == target;
            uses_draft |= input->pending && draft_uses(e->draft, input->array.buffer);
        }
    }
    return uses_target && uses_draft;
}

/* Unrelated work stays apart, so that it can overlap with transfers or go to another device. */
static bool try_to_draft(execution *e, const op_node *n)
{
    draft_verdict verdict =
        repeats_draft(e, n) ? DRAFT_NEEDS_KERNEL : draft_add(e->draft, n, false);
    for (node_set left = e->waiting & ~set_of(n->index); left && verdict == DRAFT_IS_UNRELATED;) {
        if (connects(e, e->batch->members[set_take_first(&left)], n->target.pending))
            verdict = draft_add(e->draft, n, true);
    }
    return verdict == DRAFT_FITS;
}

static pk_status launch_all(execution *e)
{
    draft_clear(e->draft);
    while (e->waiting) {
        size_t first = (size_t)__builtin_ctzll(e->waiting);
        const op_node *n = e->batch->nodes[first];
        node_set sources = 0;
        if (try_to_draft(e, n)) {
            e->waiting &= ~set_of(first);
            e->drafted |= set_of(first);
        } else if (e->drafted) {
            TRY(launch_draft(e));
        } else if ((sources = find_sources(n))) {
            /* It is too large for one kernel, or it writes what its sources read. */
            batch_store(e->batch, sources, still_needed(e));
            e->waiting |= sources;
        } else {
            e->waiting &= ~set_of(first);
            TRY(run_one_by_one(e, set_of(first)));
            draft_clear(e->draft);
        }
    }
    return launch_draft(e);
}

pk_status batch_execute(window *w, batch *b)
{
    execution e = {w, b, &w->draft, b->roots};
    /* An unstored result needs the nodes that it is computed from. */
    for (node_set left = b->held & ~b->roots; left;)
        b->held |= b->members[set_take_first(&left)] & ~b->roots;
    sched_unlock(w->sched);
    pk_status status = launch_all(&e);
    sched_lock(w->sched);
    end_nodes_locked(&e, (status == PK_OK ? batch_all(b) : e.done) & ~e.freed);
    return status;
}
