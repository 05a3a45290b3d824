/* buffer.h: the memory behind an array and its views. Private to runtime/array.
 *
 * Every function needs the context's lock, unless it says otherwise. schedule/lock.h explains the
 * functions that return a step_status. */
#ifndef ARRAY_MEMORY_BUFFER_H
#define ARRAY_MEMORY_BUFFER_H

#include "array/array.h"
#include "array/interop/import.h"
#include "array/launch.h"
#include "array/memory/pool.h"
#include "array/memory/replica.h"
#include "array/memory/validity.h"
#include "array/pending.h"
#include "array/transfer/copy_threads.h"
#include "array/view.h"
#include "core/range_tree.h"
#include "core/spares.h"
#include "schedule/trace/trace.h"

/* For transfers to and from the user's own pinned memory. Created on first use. */
typedef struct {
    backend_queue *queue;
    backend_event *event;
    bool is_taken;
} direct_queue;

typedef struct {
    pool pool;
    replica lru; /* the head of a ring; after it comes the least recently used */
    direct_queue direct;
} device_memory;

/* What locate.c remembers of the latest launches. The kernels may have been freed, so these
 * pointers are only compared. */
typedef struct {
    const sched_kernel *latest[2]; /* oldest first */
    const sched_kernel *joined[2]; /* two in a row, both of whose results the next launch read */
    unsigned latest_device;
    bool expects_join;
} join_history;

/* See holders.h. */
typedef struct {
    buffer *buffers; /* each is retained, and either has pointees or is one */
    size_t weight, weight_after_collection, weight_after_search;
    uint64_t version;
} holder_graph;

struct array_context {
    scheduler *sched;
    pool host;
    pool_pressure pressure;
    uint64_t use_count; /* counts the tasks that use buffers, as the clock of `replica.last_use` */
    join_history joins;
    /* For evict.c. */
    struct eviction_demand *evicting;
    size_t created_bytes, created_at_collection, charged_at_library_call;
    /* Every buffer is on one of these lists. See escape.h. */
    buffer *private_buffers, *escaped_buffers, *grouped_buffers;
    range_node *escaped_addresses;
    size_t listed_count; /* of `escaped_buffers` */
    size_t kept_bytes;
    sched_resource group;
    reach_set reach; /* the grouped buffers, for a device that checks accesses */
    holder_graph holders;
    /* Launches share two things outside any buffer: their printed output, and the memory behind
     * pointers of unknown origin, such as the device's heap. */
    sched_resource output, unknown_memory;
    sched_subject output_subject, unknown_subject;
    uint64_t subject_count;
    uint64_t stamp_count;
    sched_kernel texture_copies[2]; /* they name the tasks that store and that fill a texture */
    import_set imports;
    size_t export_count;
    copy_threads copy_threads;
    spares spare_buffers;
    size_t room_seen; /* for pending_has_room(): the driver had this much when it was last asked */
    pending_hooks pending;
    view_member_finder *find_member; /* may be NULL */
    void *member_user;
    view_assigner *assign; /* may be NULL */
    void *assign_user;
    device_memory devices[];
};

typedef enum {
    HOLD_ELEMENT, /* the host touches the bytes only while it has the lock */
    HOLD_COPY,
    HOLD_PIN,    /* it only prevents eviction, and conflicts with no use */
    HOLD_MAPPING /* the user decides when it ends, so a conflict is an error and not a wait */
} hold_kind;

/* Reserves bytes of a buffer for one thread, which may then unlock. */
typedef struct {
    range_node node; /* must be first */
    byte_range range;
    pk_access access;
    hold_kind kind;
    bool is_for_writing; /* it reads only to preserve the bytes that are not written */
    pthread_t thread;
} buffer_hold;

/* Ranges of the host copy in which a loop over elements skips all the bookkeeping. */
typedef struct {
    byte_range readable; /* valid on the host, with no download pending */
    byte_range writable; /* valid only on the host, with no transfer pending */
    /* While this is not 0, a *run* of consecutive writes may extend `writable` up to here.
     * `validity` learns of those writes when the run ends. */
    size_t run_limit;
} host_windows;

/* What prefetch.c has learned about how a buffer is used. */
typedef struct {
    byte_range read;         /* what the host last read in bulk */
    uint64_t period;         /* device writes between that read and the one before */
    uint64_t writes;         /* device writes since that read */
    uint64_t repeats;        /* how many times in a row the period was the same */
    unsigned repeats_needed; /* before the next prefetch; wasted prefetches raise it */
    bool is_prefetched;      /* `read` was downloaded early, and is not yet used or overwritten */
    bool device_has_read;    /* since the last early upload */
} prefetch_state;

struct buffer {
    pk_object base;
    array_context *arrays;
    buffer **link, *next;
    size_t size;
    /* These three never change, so they are read without the lock. No other member shares their
     * word, since a compiler may load all of it. */
    bool is_module_variable;        /* then its block belongs to no pool */
    bool is_imported, is_read_only; /* then its block is another library's memory */
    pool_block *host;               /* NULL until it is needed */
    validity validity;
    uint64_t stamp; /* see view_stamp(); every write sets it to 0 */
    range_node *holds;
    atomic_bool is_freed; /* set under the lock */
    bool is_escaped, is_grouped;
    bool is_kept;         /* escape_keep() has added a reference, which lasts until free() */
    bool is_stored;       /* a kernel has stored its address, and an array may still hold that */
    bool was_left_mapped; /* see mapping.c */
    bool is_oversized;    /* it once did not fit whole, so replicas cover only what is needed */
    /* For locate.c, each a device number plus 1, or 0. The producer wrote the whole buffer, which
     * nothing has read since. The consumer is where the first reader of such a write last ran. */
    uint8_t producer, consumer;
    size_t shares; /* counts its import and its live exports: see share.h */
    host_windows windows;
    pending_state pending;
    prefetch_state prefetch;
    sched_subject subject;
    /* For host_access.c. They are reset when the device uses the buffer. */
    unsigned small_writes, misses;
    byte_range last_fetch;
    range_node addresses; /* on the device, once it has escaped */
    reach_entry *reach_entry;
    /* For holders.c. */
    void *pointees; /* a tsearch() tree of buffers */
    buffer *next_in_graph, *next_to_visit;
    bool is_in_graph, is_reached;
    bool is_table;                       /* it was used as an array of addresses */
    bool has_hidden_pointees;            /* a search of its contents may miss some */
    uint64_t version, inherited_version; /* of its pointees, and of those last copied to it */
    replica replicas[];
};

static inline byte_range buffer_whole(const buffer *b)
{
    return (byte_range){0, b->size};
}

/* Whether array operations that have not run yet use the buffer. */
static inline bool buffer_is_pending(const buffer *b)
{
    return pending_has_writes(&b->pending) || pending_has_reads(&b->pending);
}

/* view_stamp(), once no pending operation writes the buffer. Admitting closes the host windows, so
 * that the next write of an element is noted too. */
static inline uint64_t buffer_stamp(buffer *b)
{
    if (!pending_admit(b))
        return 0;
    if (!b->stamp)
        b->stamp = ++b->arrays->stamp_count;
    return b->stamp;
}

/* A fixed buffer lies whole on device 0, never moves there, and is used on no other device. */
static inline bool buffer_is_fixed(const buffer *b)
{
    return b->is_escaped || b->is_module_variable;
}

/* The block of a fixed buffer; NULL once it is freed. */
static inline pool_block *buffer_fixed_block(const buffer *b)
{
    return b->replicas[0].block;
}

/* Makes the replica its device's most recently used. */
static inline void buffer_touch(buffer *b, unsigned device)
{
    replica *r = &b->replicas[device];
    r->last_use = b->arrays->use_count;
    if (r->newer)
        replica_list(r, &b->arrays->devices[device].lru);
}

/* Tells recordings that the program uses these bytes on the host. */
static inline void buffer_trace_host(buffer *b, byte_range range, pk_access access)
{
    if (b->arrays->sched->tracer)
        trace_host_access(b->arrays->sched, &b->subject, range, access);
}

/* ---- buffer.c ---- */

/* These two take the lock themselves. `adopted` is the address of a module's variable, or 0. */
pk_status buffer_new(array_context *, size_t size, backend_ptr adopted, buffer **out);
pk_status buffer_free(buffer *);

/* As buffer_check_owned(), but it needs no lock. */
pk_status buffer_check(const buffer *);

/* Fails if the buffer was freed, or its context closed. */
static inline pk_status buffer_check_alive(const buffer *b)
{
    TRY(sched_check_open(b->arrays->sched));
    return b->is_freed ? error_set(PK_ERR_STATE, "the array has been freed") : PK_OK;
}

/* The same, and also if its memory stays only for pending operations. */
static inline pk_status buffer_check_owned(const buffer *b)
{
    TRY(buffer_check_alive(b));
    return b->pending.is_disowned ? error_set(PK_ERR_STATE, "the array has been freed") : PK_OK;
}

void buffer_release_memory(buffer *);
void buffer_move_to(buffer *, buffer **list);

/* Drops a reference. It must unlock to drop the last one. */
step_status buffer_release_with_lock(buffer *);

/* The first takes over a block of the device's pool. Neither changes `validity`. Queued work may
 * still use a dropped block, since the pool orders its next owner after that work. */
void buffer_add_replica(buffer *, unsigned device, pool_block *, byte_range extent);
void buffer_drop_replica(buffer *, unsigned device);

/* Finds a device whose replica covers the range. It prefers one where the whole range is valid or
 * zero, and then the most recently used. */
bool buffer_find_device(const buffer *, byte_range, unsigned *device);

/* ---- gate.c ---- */

typedef enum {
    USE_READ,
    USE_WRITE,
    /* The runtime takes the whole buffer, to free or export it or for a kernel that may reach it.
     * That conflicts with holds as a write does, but is allowed on a read-only buffer. */
    USE_EXCLUSIVE
} buffer_use;

enum { MAX_VALIDITY_SPANS = 256 };

static inline buffer_use use_that(bool writes)
{
    return writes ? USE_WRITE : USE_READ;
}

/* The gate that every use of a buffer passes first. It fails if the bytes are freed, mapped or
 * read-only, runs the pending operations that must come first, and waits while another thread holds
 * the bytes. Afterwards `validity` is exact. */
step_status buffer_begin_use(buffer *, byte_range, buffer_use);

/* The gate's two halves. A launch of pending operations passes only the second. */
step_status buffer_settle(buffer *, bool writes);
step_status buffer_begin_settled_use(buffer *, byte_range, buffer_use);

void buffer_add_hold(buffer *, buffer_hold *);
void buffer_drop_hold(buffer *, buffer_hold *);

/* Fails if the hold is this thread's own, and so cannot be waited for. */
pk_status buffer_check_foreign_hold(const buffer_hold *);

/* Widens `range` inside `within`, as far as it can without conflicting with a hold. */
byte_range buffer_avoid_holds(const buffer *, byte_range range, byte_range within, bool writes);

/* The first records a run of element writes in `validity`. The second also closes both windows. */
void buffer_end_run(buffer *);
void buffer_close_windows(buffer *);

/* ---- coherence.c. A *side* is VALID_HOST or a valid_on(). ---- */

typedef enum {
    COPIED_TO,   /* the sides become valid too */
    WRITTEN_ON,  /* only the sides stay valid */
    DROPPED_FROM /* the sides become invalid; every byte is valid elsewhere */
} validity_change;

/* Makes sure that this many calls of coherence_note() cannot fail. Unlocking cancels that. */
pk_status coherence_reserve(buffer *, size_t changes);

/* The one function that changes `validity`. Unless the range is the whole buffer, call
 * coherence_reserve() first. */
void coherence_note(buffer *, byte_range, validity_change, unsigned sides);

/* Call after submitting a task that uses the replica. */
void coherence_note_device_use(buffer *, unsigned device, byte_range, bool writes);

/* Gives the buffer its host block. */
step_status coherence_ensure_host(buffer *);

/* Gives the buffer a replica that covers the range. With PK_READ in `access`, it also queues the
 * transfers that make the range valid there. Pass the gate first. */
step_status coherence_prepare_device(buffer *, unsigned device, byte_range, pk_access access);

/* Passes the gate, adds the hold, and waits until the host may use its bytes. The caller sets the
 * hold's range, access and kind, and drops it afterwards unless this fails. May unlock. */
pk_status coherence_hold_host(buffer *, buffer_hold *);

/* Queues the transfers that make `range` valid on `side`. A device must already have a replica that
 * covers it. Bytes that are still zero are not cleared on the host. */
step_status coherence_fill(buffer *, byte_range range, unsigned side, transfer_cause);

/* Queues one transfer between `piece` of a replica and pinned memory. */
pk_status coherence_submit_transfer(buffer *, unsigned device, byte_range piece, void *host,
                                    bool upload, transfer_cause, const sched_access *,
                                    size_t access_count);

/* Queues zeros for the slack after a replica, unless it has had them. */
pk_status coherence_clear_slack(buffer *, unsigned device);

/* Makes the whole buffer valid on one side, so that `validity` shrinks to one span. */
step_status coherence_merge_spans(buffer *);

/* ---- prefetch.c ---- */

void prefetch_note_read(buffer *, byte_range);  /* by the host, in bulk */
void prefetch_note_write(buffer *, byte_range); /* by the device */

/* Call the first after the host has written the range, and the second after submitting a launch.
 * They may unlock. They fail only if interrupted, or if a shared buffer's bytes cannot be sent. */
pk_status prefetch_upload(buffer *, byte_range);
pk_status prefetch_download(const array_launch_request *);

/* ---- host_access.c: up to BACKEND_WRITE_MAX bytes. These take the lock themselves. ---- */

pk_status buffer_read(buffer *, size_t offset, size_t size, void *to);
pk_status buffer_write(buffer *, size_t offset, size_t size, const void *from);

/* ---- device_copy.c and address.c. These take the lock themselves. ---- */

/* Queues a copy if the source has a replica; *done says whether it did. */
pk_status buffer_copy_on_device(buffer *to, size_t to_offset, buffer *from, byte_range, bool *done);

/* Makes the replica on device 0 valid and fixed, and gives its address. */
pk_status buffer_escape(buffer *, uint64_t *address);

#endif
