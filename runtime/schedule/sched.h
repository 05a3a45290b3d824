/* sched.h: orders tasks on streams by the bytes that they read and write.
 *
 * Every function here needs the context's lock, unless it says otherwise: see lock.h. */
#ifndef SCHEDULE_SCHED_H
#define SCHEDULE_SCHED_H

#include "core/options.h"
#include "core/value.h"
#include "schedule/lock.h"
#include "schedule/task.h"

typedef struct {
    uint64_t launches, replayed, compiles, compiling;
    uint64_t bytes_uploaded, bytes_downloaded;
    uint64_t streams, events;
    uint64_t bytes_between_devices, bytes_evicted;
    struct {
        uint64_t launches, bytes;
    } loads[MAX_DEVICES]; /* counted only if there are several devices */
} sched_counters;

typedef struct bad_index bad_index;
typedef struct stream_set stream_set;
typedef struct placement placement;
typedef struct replay replay;
typedef struct tracer tracer;

struct scheduler {
    /* These are fixed from sched_open() on, and can be read without the lock. */
    pk_object *owner; /* the context; a value that retains it keeps the scheduler in memory */
    backend *backend; /* device 0, the only one that runs libraries and shares memory */
    backend *devices[MAX_DEVICES]; /* see topology.h */
    unsigned device_count;
    /* The rate of links[from][to] in bytes a microsecond, or 0 if there is no direct link. The host
     * is at index MAX_DEVICES. */
    uint32_t links[MAX_DEVICES + 1][MAX_DEVICES];
    const options *options;
    const pk_hooks *hooks;

    context_lock lock;
    atomic_bool closed; /* set under the lock */
    bool has_drained;   /* closing has waited for all work, so the back end may be gone */
    sched_counters counters;

    stream_set *streams;
    placement *placement;    /* NULL with one device */
    unsigned current_device; /* as set by cudaSetDevice */
    replay *replay;          /* NULL until the first task that a graph could hold */
    bool may_replay;
    tracer *_Atomic tracer;      /* NULL unless a recording or a profiler is on: see trace.h */
    sched_kernel *kernels;       /* a list of those that have been launched */
    struct range_node *partners; /* see fence.h */
    sched_resource shared_memory;
    uint64_t flushed_launches; /* the launch count when the kernels' output was last flushed */
    char *fault;               /* the first fault's report */
    bool faulted, fault_was_seen;
    spoil_map spoiled;            /* has a lock of its own */
    bad_index *_Atomic bad_index; /* NULL until it is needed: see bad_index.h */
    atomic_bool lacks_bad_index;
    /* Set by the layer that owns memory, and called by sched_should_retry(). */
    pk_status (*free_memory)(void *owner, size_t bytes, bool *has_freed);
    void *memory_owner;
    /* Set by the layer that keeps array operations pending: see sched_run_pending(). */
    pk_status (*run_pending)(void *owner);
    void *pending_owner;
};

/* ---- Opening and closing. These are called without the lock. ---- */

/* The arguments must outlive the scheduler. */
pk_status sched_open(scheduler *, pk_object *owner, backend *, const options *, const pk_hooks *);

/* Refuses new calls, finishes queued work and destroys the streams. After PK_ERR_INTERRUPTED work
 * is still running, and nothing may be freed. */
pk_status sched_close(scheduler *);

/* Call once no value of the context is left. */
void sched_destroy(scheduler *);

/* ---- Failures ---- */

/* Fails if the context was closed while the lock was free. */
static inline pk_status sched_check_open(const scheduler *s)
{
    return s->closed ? error_set(PK_ERR_STATE, "the context is closed") : PK_OK;
}

/* Whether to repeat a driver call that returned *status. If it ran out of memory, this evicts
 * arrays, more in each round, until none is left. Start *round at 0. May unlock, and may replace
 * *status with a failure of its own. */
bool sched_should_retry(scheduler *, pk_status *status, unsigned *round);

/* Returns a back end's status. The first PK_ERR_FAULT marks the context as faulted, and the names
 * of the unfinished kernels are added to its message. */
pk_status sched_note_status(scheduler *, pk_status);

/* For a step that must follow a task which is queued already. The task cannot be taken back, so a
 * failure counts as a fault. */
pk_status sched_require(scheduler *, pk_status);

/* Returns PK_ERR_INTERRUPTED. It also tells the device, which may then stop an endless kernel. */
pk_status sched_raise_interrupt(scheduler *);

/* Fails if the context has faulted, and quotes the first report. */
pk_status sched_check_fault(scheduler *);

/* Raises the failures of this thread's launches that no call has raised yet. On the process's main
 * thread, it raises those of all threads. Then it raises a bad index. May unlock. */
pk_status sched_raise_unseen(scheduler *);

/* ---- Submitting ---- */

/* Call before a series of submissions. It fails after a fault, and slows a host that is far ahead
 * of the device. */
step_status sched_before_submit(scheduler *);

/* The same within a long series, which it interrupts only if the host gets much further ahead. */
step_status sched_before_next_submit(scheduler *);

/* Queues the task after every earlier one that it conflicts with. Replay may hold it back, for
 * under a millisecond or until something needs it. */
pk_status sched_submit(scheduler *, const sched_task *);

/* Call after a series of submissions. It waits under execution=sync, and for tasks on memory that
 * the host shares. May unlock. */
pk_status sched_after_submit(scheduler *);

/* Hands the held tasks to the device. The waits below do this by themselves. */
pk_status sched_flush(scheduler *);

/* Submits the array operations that the layers above keep pending. May unlock. */
static inline pk_status sched_run_pending(scheduler *s)
{
    return s->run_pending ? s->run_pending(s->pending_owner) : PK_OK;
}

/* Whether the resource's latest use is part of a loop that is being replayed. */
static inline bool sched_is_looping(const sched_resource *resource)
{
    return resource->held || resource->was_replayed;
}

/* Runs a body on this thread, with the device's context current and no stream. That suits making a
 * library's handles, which may block. The body runs again if it ran out of memory. Takes the lock
 * itself. */
pk_status sched_call_now(scheduler *, backend_body *, void *data);

/* ---- Waiting ---- */

/* Waits until the host may make this access. May unlock. */
pk_status sched_wait(scheduler *, sched_access);

/* Waits until the task has ended. May unlock. The second only says whether it is known to have. */
pk_status sched_wait_for(scheduler *, sched_ticket);
bool sched_has_ended(const scheduler *, sched_ticket);

/* sched_wait() as a step, for a resource that is not shared with another library. */
step_status sched_wait_step(scheduler *, sched_access);

/* Both wait for all queued work, and may unlock. The second also calls sched_run_pending() and
 * sched_raise_unseen(), so it is only for a wait that the user asked for. */
pk_status sched_drain(scheduler *);
pk_status sched_wait_all(scheduler *);

/* Whether the host could make this access now. With `poll`, it asks the device. */
bool sched_is_ready(scheduler *, sched_access, bool poll);

/* Learns which tasks have ended, with few questions to the device however many are queued. */
void sched_catch_up(scheduler *);

/* Asks the device whether all submitted tasks have ended. */
bool sched_is_idle(scheduler *);

/* Widens access.range inside `within`, as far as it can without adding a task to wait for. */
byte_range sched_widen(scheduler *, sched_access, byte_range within);

/* ---- Resources and kernels ---- */

/* Orders later uses of a resource after the last task on `from`, as if that task had written all of
 * it. No held task may use either, and some task must have used the resource before. */
void sched_inherit(scheduler *, sched_resource *, const sched_resource *from);

/* Drops every reference to a kernel that will not be launched again. Returns false, and drops
 * nothing, while a launch of it is unfinished, or if it was captured. */
bool sched_forget_kernel(scheduler *, sched_kernel *);

/* Frees the history of a resource that no queued task uses. */
void sched_resource_free(sched_resource *);

/* The same for a resource that queued tasks may still use, though no later task will. */
void sched_forget(scheduler *, sched_resource *);

#endif
