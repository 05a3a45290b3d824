/* buffer.h: the memory behind an array and its views. Private to this folder.
 *
 * Every function needs the scheduler's lock, unless it says otherwise. Those that
 * may unlock are called in a loop until a round passes with the lock held
 * throughout; only then does the caller change anything. */
#ifndef ARRAY_MEMORY_BUFFER_H
#define ARRAY_MEMORY_BUFFER_H

#include "array/array.h"
#include "array/launch.h"
#include "array/memory/pool.h"
#include "array/memory/replica.h"
#include "array/memory/validity.h"
#include "array/transfer/copy_threads.h"
#include "array/view.h"
#include "core/range_tree.h"
#include "schedule/trace/trace.h"

/* For transfers that use the user's own pinned memory. Made on first need. */
typedef struct {
    backend_queue *queue;
    backend_event *event;
    bool is_taken;
} direct_queue;

/* What the store keeps for each device. */
typedef struct {
    pool pool;
    replica ring;                /* only the head: after it comes the least recently used */
    sched_resource upload_order; /* of long uploads: see coherence.c */
    direct_queue direct;
} store_device;

/* What locate.c knows of the latest launches. The kernels are only compared, and may be gone. */
typedef struct {
    const sched_kernel *latest[2]; /* oldest first */
    const sched_kernel *joined[2]; /* two in a row, whose results the next launch read */
    unsigned latest_device;
    bool expects_join;
} join_memory;

/* See holders.h. */
typedef struct {
    buffer *buffers; /* each is retained, and has pointees or is one */
    size_t weight, weight_after_collection, weight_after_search;
    uint64_t version;
} holder_graph;

struct array_context {
    scheduler *sched;
    pool host;
    pool_pressure pressure;
    uint64_t use_count; /* the clock of `replica.last_use` */
    join_memory joins;
    /* See evict.c. */
    struct room_demand *evicting;
    size_t created_bytes, created_at_collection, charged_at_library_call;
    /* Every buffer is on one of these lists. See escape.h. */
    buffer *private_buffers, *escaped_buffers, *grouped_buffers;
    range_node *escaped_addresses;
    size_t listed_count; /* of `escaped_buffers` */
    size_t kept_bytes;
    sched_resource group;
    reach_set reach; /* the grouped buffers, for a device that checks accesses */
    holder_graph holders;
    /* What launches share outside any buffer: the order of their output, and the
     * memory behind pointers of unknown origin, such as the device's heap. */
    sched_resource output, unknown_memory;
    sched_subject output_subject, unknown_subject;
    uint64_t subject_count;
    struct share_import *retired, **retired_end; /* released, but perhaps still in use by tasks */
    size_t export_count;
    copy_threads copy_threads;
    view_member_finder *find_member; /* may be NULL */
    void *member_user;
    store_device devices[];
};

typedef enum {
    HOLD_ELEMENT, /* used with the lock held */
    HOLD_COPY,
    HOLD_MAPPING /* the user's: a conflict is an error, where the others are waited for */
} hold_kind;

/* The host is using these bytes of the host copy. */
typedef struct {
    range_node node; /* first */
    byte_range range;
    pk_access access;
    hold_kind kind;
    bool is_for_writing; /* it reads only to keep the bytes that are not written */
    pthread_t thread;
} buffer_hold;

/* What lets a loop over elements skip all the bookkeeping. */
typedef struct {
    byte_range readable; /* valid on the host, with no copy on its way there */
    byte_range writable; /* valid only on the host, with no copy under way */
    /* While not 0, `writable` may grow at its end up to here, and `validity` does
     * not know of it yet. */
    size_t run_limit;
} host_windows;

/* What prefetch.c has learned of the way that a buffer is used. */
typedef struct {
    byte_range read;      /* what the host last read in bulk */
    uint64_t period;      /* device writes between that read and the one before */
    uint64_t writes;      /* device writes since */
    uint64_t repeats;     /* how often in a row the period was the same */
    unsigned doubt;       /* the repeats that a guess needs */
    bool is_guess_open;   /* `read` was downloaded early, and neither used nor overwritten yet */
    bool device_has_read; /* since the last early upload */
} prefetch_state;

struct buffer {
    pk_object base;
    array_context *arrays;
    buffer **link, *next;
    size_t size;
    /* Fixed, so they need no lock. They have a word to themselves: a compiler may load all of it.
     */
    bool is_module_variable;        /* its block is then no pool's */
    bool is_imported, is_read_only; /* the block is then another library's memory */
    pool_block *host;               /* NULL until it is needed */
    validity validity;
    range_node *holds;
    bool is_freed, is_escaped, is_grouped;
    bool is_kept;         /* see escape_keep(), which counts as a reference until it is freed */
    bool is_stored;       /* a kernel has stored its address, and an array may still hold that */
    bool was_left_mapped; /* see mapping.c */
    bool is_oversized;    /* it once found no room whole, and now gets only what is needed */
    /* For locate.c, each a device plus 1, or 0: where it was written whole and is yet to be read,
     * and where its first reader has been. */
    uint8_t producer, consumer;
    size_t shares; /* its import, and the exports that are out: see share.h */
    host_windows windows;
    prefetch_state prefetch;
    sched_subject subject;
    /* Since the device last used the buffer: */
    unsigned small_writes, misses;
    byte_range last_fetch;
    range_node addresses; /* on the device, once it has escaped */
    reach_entry *reach_entry;
    /* For holders.c. The first is a tsearch() tree of buffers. */
    void *pointees;
    buffer *next_in_graph, *next_to_visit;
    bool is_in_graph, is_reached;
    bool is_table;                       /* it was used as an array that is meant for addresses */
    bool has_hidden_pointees;            /* which a search of its contents may not find */
    uint64_t version, inherited_version; /* of its pointees, and of those last copied to it */
    replica replicas[];
};

/* Repeats `step`, an expression that may unlock, until it has run without. */
#define TRY_UNTIL_STEADY(sched, step)                                                              \
    do {                                                                                           \
        uint64_t unlocks_;                                                                         \
        do {                                                                                       \
            unlocks_ = (sched)->unlocks;                                                           \
            TRY(step);                                                                             \
        } while (unlocks_ != (sched)->unlocks);                                                    \
    } while (0)

static inline byte_range buffer_whole(const buffer *b)
{
    return (byte_range){0, b->size};
}

/* Such a buffer is whole on device 0, stays where it is there, and is used nowhere else. */
static inline bool buffer_is_fixed(const buffer *b)
{
    return b->is_escaped || b->is_module_variable;
}

/* The block of a fixed buffer; NULL once it is freed. */
static inline pool_block *buffer_fixed_block(const buffer *b)
{
    return b->replicas[0].block;
}

/* Marks the replica as used by the task that `array_context.use_count` stands for. */
static inline void buffer_touch(buffer *b, unsigned device)
{
    replica *r = &b->replicas[device];
    r->last_use = b->arrays->use_count;
    if (r->newer)
        replica_list(r, &b->arrays->devices[device].ring);
}

/* Tells recordings that the program uses these bytes on the host. */
static inline void buffer_trace_host(buffer *b, byte_range range, pk_access access)
{
    if (b->arrays->sched->tracer)
        trace_host_access(b->arrays->sched, &b->subject, range, access);
}

/* ---- buffer.c: life and holds ---- */

/* These three take the lock themselves. */
pk_status buffer_new(array_context *, size_t size, backend_ptr adopted, buffer **out);
pk_status buffer_free(buffer *);
pk_status buffer_check(buffer *); /* as buffer_check_alive() */

pk_status buffer_check_alive(const buffer *);

void buffer_move_to(buffer *, buffer **list);

/* Drops a reference. May unlock. */
void buffer_release_with_lock(buffer *);

/* The first takes over a block of the device's pool. Neither changes `validity`. */
void buffer_add_replica(buffer *, unsigned device, pool_block *, byte_range extent);
void buffer_drop_replica(buffer *, unsigned device);

/* Of the devices whose replicas cover the range, one where all of it is valid or zero, and else
 * the last to be used. False if there is none. */
bool buffer_find_device(const buffer *, byte_range, unsigned *device);

/* The widest part of `within`, around `range`, that conflicts with no hold. */
byte_range buffer_avoid_holds(const buffer *, byte_range range, byte_range within, bool writes);

/* Fails if the bytes are freed or mapped; waits for other threads' copies. May unlock. */
pk_status buffer_await_access(buffer *, byte_range, bool writes);

/* The error for meeting a hold of this very thread. */
pk_status buffer_refuse_reentry(void);

void buffer_add_hold(buffer *, buffer_hold *);
void buffer_drop_hold(buffer *, buffer_hold *);

/* Makes `validity` exact, by telling it of a run of writes. */
void buffer_end_run(buffer *);
void buffer_close_windows(buffer *);

/* ---- coherence.c: moving bytes between the copies ---- */

/* Readies a replica for a task. With PK_READ in `access`, queues what makes
 * the range valid there. May unlock. */
pk_status coherence_prepare_device(buffer *, unsigned device, byte_range, pk_access access);

/* Queues zeros for the slack after a replica, unless it has had them. */
pk_status coherence_clear_slack(buffer *, unsigned device);

/* After such a task was submitted. */
void coherence_note_device_write(buffer *, unsigned device, byte_range);

static inline void buffer_note_device_use(buffer *b, unsigned device, byte_range range, bool writes)
{
    if (writes)
        coherence_note_device_write(b, device, range);
    buffer_touch(b, device);
    b->small_writes = b->misses = 0;
    b->last_fetch = (byte_range){0};
}

/* Gives the buffer its host block. May unlock. */
pk_status coherence_ensure_host(buffer *);

/* Adds the hold and waits until the host may use its bytes. The caller has set its
 * range, access and kind, and drops it afterwards unless this fails. May unlock. */
pk_status coherence_hold_host(buffer *, buffer_hold *);

/* Waits until `range` is free for use and `validity` is exact. May unlock. */
pk_status coherence_begin(buffer *, byte_range range, bool writes);

/* Queues what `side`, VALID_HOST or a valid_on(), lacks of `range`, but for the host's zeros.
 * That side has memory for it. May unlock, and then stops early. */
pk_status coherence_fill(buffer *, byte_range range, unsigned side, transfer_cause);

/* Queues one transfer between `piece` of a replica and pinned memory. */
pk_status coherence_submit_transfer(buffer *, unsigned device, byte_range piece, void *host,
                                    bool upload, transfer_cause, const sched_access *,
                                    size_t access_count);

/* ---- prefetch.c: transfers that start before they are asked for ---- */

void prefetch_note_read(buffer *, byte_range);  /* by the host, in bulk */
void prefetch_note_write(buffer *, byte_range); /* by the device */

/* After the host has written the range, and after a launch was submitted. These may unlock,
 * and fail only if they are interrupted, or if a shared buffer's bytes cannot be sent on. */
pk_status prefetch_upload(buffer *, byte_range);
pk_status prefetch_download(const array_launch_request *);

/* ---- host_access.c: up to BACKEND_WRITE_MAX bytes. These take the lock themselves. ---- */

pk_status buffer_read(buffer *, size_t offset, size_t size, void *to);
pk_status buffer_write(buffer *, size_t offset, size_t size, const void *from);

/* ---- device_copy.c and address.c. These take the lock themselves. ---- */

/* Queues a copy if the source is in use on the device; *done says whether it did. */
pk_status buffer_copy_on_device(buffer *to, size_t to_offset, buffer *from, byte_range, bool *done);

/* Makes the copy on device 0 current, and gives its address. */
pk_status buffer_escape(buffer *, uint64_t *address);

#endif
