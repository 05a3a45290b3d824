/* sched.h: orders tasks on streams by the bytes that they read and write.
 *
 * One lock guards a context's scheduler and its buffers. Every function here
 * needs it held, unless it says otherwise. Those marked "may unlock" let other
 * threads in, which shows as a change in `unlocks`. */
#ifndef SCHEDULE_SCHED_H
#define SCHEDULE_SCHED_H

#include "core/options.h"
#include "core/value.h"
#include "schedule/task.h"

#include <pthread.h>

typedef struct {
    uint64_t launches, replayed, compiles;
    uint64_t bytes_uploaded, bytes_downloaded;
    uint64_t streams, events;
    uint64_t bytes_between_devices, bytes_evicted;
    struct {
        uint64_t launches, bytes;
    } loads[MAX_DEVICES]; /* kept only where there are several */
} sched_counters;

typedef struct stream_set stream_set;
typedef struct placement placement;
typedef struct replay replay;
typedef struct tracer tracer;

typedef struct {
    /* Fixed from sched_open() on, and readable without the lock. */
    pk_object *owner; /* the context: a value that retains it keeps all this in memory */
    backend *backend; /* device 0, which alone runs libraries and shares memory */
    backend *devices[MAX_DEVICES]; /* see topology.h */
    unsigned device_count;
    /* In bytes a microsecond. From the host is at [MAX_DEVICES], and 0 means no direct link. */
    uint32_t links[MAX_DEVICES + 1][MAX_DEVICES];
    const options *options;
    const pk_hooks *hooks;
    unsigned fork_generation;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t unlocks, announcements;
    unsigned away; /* threads between sched_step_out() and sched_step_in() */
    bool closed;
    bool has_drained; /* closing has waited for all work, so the back end may be gone */
    sched_counters counters;

    stream_set *streams;
    placement *placement;    /* NULL with one device */
    unsigned current_device; /* as cudaSetDevice has it */
    replay *replay;          /* NULL until the first task that a graph could hold */
    bool may_replay;
    tracer *_Atomic tracer;      /* NULL unless someone is watching: see trace.h */
    sched_kernel *kernels;       /* all that were ever launched */
    struct range_node *partners; /* see fence.h */
    sched_resource shared_memory;
    uint64_t flushed_launches;
    char *fault; /* the first report */
    bool faulted, fault_was_seen;
    spoil_map spoiled; /* has a lock of its own */
    /* Set by the layer that owns memory: see sched_should_retry(). */
    pk_status (*free_memory)(void *owner, size_t bytes, bool *has_freed);
    void *memory_owner;
} scheduler;

/* These three are called without the lock. The arguments of sched_open() must
 * outlive the scheduler. sched_close() refuses new calls, finishes queued work
 * and gives back the streams; sched_destroy() follows when no value is left. After
 * PK_ERR_INTERRUPTED work is still running, and nothing may be freed. */
pk_status sched_open(scheduler *, pk_object *owner, backend *, const options *, const pk_hooks *);
pk_status sched_close(scheduler *);
void sched_destroy(scheduler *);

/* Takes the lock; fails, without it, if the context is closed or was inherited. */
pk_status sched_enter(scheduler *);
void sched_leave(scheduler *);

/* Fails if the context was closed while the lock was free. */
pk_status sched_check_open(const scheduler *);

/* True in a child of fork(), where neither lock nor device may be touched. */
bool sched_is_inherited(const scheduler *);

/* Takes the lock even if the context is closed, to give things back. */
void sched_enter_to_release(scheduler *);

/* Bracket slow work: between them the lock is free, the host has been told of a
 * wait, and sched_close() holds off, so the back end stays usable. */
void *sched_step_out(scheduler *);
void sched_step_in(scheduler *, void *token);

/* The same for a thread of polykern's own, of which the host is told nothing. */
void sched_step_out_silently(scheduler *);
void sched_step_in_silently(scheduler *);

/* Whether to repeat a driver call that gave *status. If that says that memory ran out, this evicts
 * arrays, more in each round, until none is left. *round starts at 0. May unlock, and may replace
 * *status with a failure of its own. */
bool sched_should_retry(scheduler *, pk_status *status, unsigned *round);

/* Runs a body on this thread, with the device's context current and no stream: for making a
 * library's handles, which may block. It runs again if it ran out of memory. Called without the
 * lock. */
pk_status sched_call_now(scheduler *, backend_body *, void *data);

/* Sleeps until sched_announce(), or for a short while. May unlock. */
pk_status sched_await_change(scheduler *);
void sched_announce(scheduler *);

/* Passes on a back end's status. The first PK_ERR_FAULT marks the context as
 * faulted, and gains the names of the kernels that were unfinished. */
pk_status sched_note_status(scheduler *, pk_status);

/* Gives PK_ERR_INTERRUPTED, and tells a device that can stop an endless kernel. */
pk_status sched_raise_interrupt(scheduler *);

/* Fails, quoting the first report, if the context has faulted. */
pk_status sched_check_fault(scheduler *);

/* Call before a run of submissions: fails after a fault, and slows a host that
 * is far ahead of the device. May unlock. */
pk_status sched_admit(scheduler *);

/* Queues the task after every earlier one that it conflicts with. It may be
 * held back for replay, for under a millisecond, or until something needs it. */
pk_status sched_submit(scheduler *, const sched_task *);

/* Hands the held tasks to the device. The waits below do this by themselves. */
pk_status sched_flush(scheduler *);

/* Whether the resource's latest use is part of a loop that is being replayed. */
static inline bool sched_is_looping(const sched_resource *resource)
{
    return resource->held || resource->was_replayed;
}

/* Call after a run of submissions: waits under execution=sync, and for tasks on memory that
 * the host shares. May unlock. */
pk_status sched_settle(scheduler *);

/* Waits until the host may make this access. May unlock. */
pk_status sched_wait(scheduler *, sched_access);

/* Wait for all queued work. The second then raises the failures that nobody has seen, so it is
 * only for a wait that the user asked for. May unlock. */
pk_status sched_drain(scheduler *);
pk_status sched_wait_all(scheduler *);

/* Raises the unseen failures of this thread's launches. The process's main thread gets all. */
pk_status sched_raise_unseen(scheduler *);

/* Whether the host could make this access now. Asks the device if `poll`. */
bool sched_is_ready(scheduler *, sched_access, bool poll);

/* Whether all submitted tasks have ended. Asks the device. */
bool sched_is_idle(scheduler *);

/* The widest part of `within`, around access.range, over which that access would
 * wait for no more than it does now. */
byte_range sched_widen(scheduler *, sched_access, byte_range within);

/* Makes later uses of a resource follow the last task on `from`, as if that had written all of it.
 * No held task uses either, and a task has used the resource before. */
void sched_inherit(scheduler *, sched_resource *, const sched_resource *from);

/* Drops every reference to a kernel that will not be launched again. False if it cannot yet, since
 * a launch of it has not ended. */
bool sched_forget_kernel(scheduler *, sched_kernel *);

/* Frees the history of a resource that no queued task uses. */
void sched_resource_free(sched_resource *);

/* The same for one that tasks may still use, though no later one will. */
void sched_forget(scheduler *, sched_resource *);

#endif
