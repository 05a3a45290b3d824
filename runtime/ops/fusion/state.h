/* state.h: the window, as the files of this folder share it.
 *
 * One thread at a time, the *runner*, takes a *batch* from the front of the window and launches it.
 * Others may add to the back meanwhile. The context's lock guards the window, each buffer's
 * pending_state, and the layouts in nodes. Every function here needs that lock. */
#ifndef OPS_FUSION_STATE_H
#define OPS_FUSION_STATE_H

#include "ops/fusion/window.h"
#include "ops/run.h"
#include "schedule/replay/alarm.h"

enum {
    BATCH_SIZE = 64,  /* so that a set of its nodes is one word */
    WINDOW_SIZE = 96, /* the rest shows which of a batch's results are still needed */
    SITES = 1024
};

typedef uint64_t node_set;

static inline node_set set_of(size_t index)
{
    return UINT64_C(1) << index;
}

static inline size_t set_take_first(node_set *set)
{
    size_t first = (size_t)__builtin_ctzll(*set);
    *set &= *set - 1;
    return first;
}

/* Consecutive nodes. A *root* is one whose result is stored. */
typedef struct {
    size_t count;
    op_node *nodes[BATCH_SIZE];
    node_set held;    /* the program can still read their results */
    node_set writers; /* they write arrays that existed before */
    node_set roots;
    node_set guessed;                /* roots only because the last round needed them later */
    node_set readers[BATCH_SIZE];    /* of each result */
    node_set members[BATCH_SIZE];    /* the node, and the unstored ones that it is computed from */
    node_set overwrites[BATCH_SIZE]; /* the later writers that change what those members read */
} batch;

static inline node_set batch_all(const batch *b)
{
    return b->count < BATCH_SIZE ? set_of(b->count) - 1 : ~(node_set)0;
}

/* What the window has learned about one place in a loop. */
typedef struct {
    uint32_t site;
    uint8_t credit; /* for this many more rounds, its result counts as needed later */
    bool ends_batch;
} site_record;

struct window {
    ops *ops;
    scheduler *sched;
    size_t device_bytes;
    op_node *nodes[WINDOW_SIZE + BATCH_SIZE]; /* a batch that fails comes back */
    size_t count;
    uint64_t serial, history;
    size_t input_bytes; /* added since the last look at how much memory the window keeps alive */
    operand *unstored, **unstored_end; /* the targets of such nodes, oldest first */
    size_t unstored_count;
    site_record sites[SITES];
    alarm_clock *alarm;
    uint64_t serial_at_ring, serial_at_wait;
    unsigned quiet_rings, rings_since_batch;
    bool has_runner, has_waiter;
    bool is_stuck; /* its first batch has failed, so new operations do not queue behind that */
    pthread_t runner;
    spares spare_nodes;
    bool may_wait; /* the options allow it */
    /* These are the runner's. */
    unsigned novelty; /* see cut.c */
    draft draft;
};

/* The record is blank if the site is new, or has lost its place to another. */
static inline site_record site_find(const window *w, uint32_t site)
{
    site_record record = w->sites[site % SITES];
    return record.site == site ? record : (site_record){site};
}

static inline void site_store(window *w, site_record record)
{
    w->sites[record.site % SITES] = record;
}

/* ---- window.c ---- */

/* Adds a node's uses to the counts of its buffers, or takes them off. */
void node_count_uses(const op_node *);
void node_uncount_uses(const op_node *);

/* Runs a node that is in no batch, and frees it. See run_progress for `is_pending`. May unlock. */
pk_status node_run_now(window *, op_node *, bool is_pending);

/* ---- drain.c ---- */

/* Makes this thread the runner. runner_end() may unlock, if the context is closed. */
step_status runner_begin(window *);
void runner_end(window *);

/* For the runner of a stuck window. Drops the nodes whose results nobody can read any more. If
 * there are any, it may unlock, and the window is no longer stuck. */
void drain_drop_unneeded(window *);

/* These are for the runner, and may unlock. The last is what pending_hooks.settle needs. */
pk_status drain_batch(window *);
pk_status drain_all(window *);
pk_status drain_for_use(window *, buffer *, bool writes);

/* ---- cut.c ---- */

/* How many of the window's nodes make the next batch. */
size_t cut_choose(window *);

/* Says whether the form of a fused kernel was seen for the first time. This one needs no lock. */
void cut_note_kernel(window *, node_set members, bool is_novel);

/* ---- analyse.c ---- */

/* Fills in a batch whose `nodes` are set. It links each input to its source. */
void batch_analyse(const window *, batch *);

/* Makes these nodes roots. The nodes in `among`, which includes their own members, then load those
 * results, and keep no pointer to their nodes. */
void batch_store(batch *, node_set, node_set among);

/* Whether a later kernel should compute this unstored node again, and not load it. */
bool batch_is_cheap_to_repeat(const batch *, size_t index);

/* ---- execute.c. For the runner. ---- */

/* Launches an analysed batch, and frees its nodes. After a failure, the nodes that have not run
 * stay in `nodes`, and the other entries are NULL. May unlock. */
pk_status batch_execute(window *, batch *);

/* ---- unstored.c. For the runner, but for the first two. ---- */

/* Leaves a finished node's result as its expression. The caller then releases the target. */
void unstored_keep(window *, op_node *);

/* See pending_hooks. May unlock. */
void unstored_discard(void *user, op_node *);

/* Computes and stores the result. May unlock. */
pk_status unstored_compute(window *, op_node *);

/* Computes the unstored results that are smaller than the inputs which only they keep alive. May
 * unlock. */
pk_status unstored_free_inputs(window *);

/* What it costs to save the unstored results that read some bytes from a write to them. */
typedef struct {
    size_t result_bytes; /* to be moved if they are computed now */
    byte_range hull;     /* of the bytes that they read */
} exposure;

void unstored_measure(const pending_state *, byte_range written, exposure *);

/* A snapshot needs the old bytes and their copy on the device at once. */
static inline bool exposure_prefers_snapshot(window *w, const exposure *e)
{
    size_t bytes = 2 * range_size(e->hull);
    return e->result_bytes > bytes && bytes <= w->draft.max_bytes &&
           pending_has_room(w->ops->arrays, bytes);
}

/* Computes every unstored result that reads these bytes. May unlock. */
pk_status unstored_compute_readers(window *, pending_state *, byte_range);

/* Copies the range to a new buffer. The unstored results and the `count` nodes that read inside it
 * then read that copy. May unlock. */
pk_status unstored_snapshot(window *, buffer *, byte_range, op_node **nodes, size_t count);

#endif
