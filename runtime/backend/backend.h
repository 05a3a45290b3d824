/* backend.h: one device, as the scheduler sees it.
 *
 * A back end allocates, copies, launches, and provides queues, events and graphs. It
 * decides nothing. A queue runs its work in order; separate queues run side by
 * side, ordered only by events.
 *
 * Threads: any slot may be called from any thread, and at the same time as any
 * other, but the caller never enqueues on one queue from two threads at once.
 * Faults: once a kernel has failed, every slot that reports on queued work gives
 * PK_ERR_FAULT, and the slots that free things still return. A back end that
 * `checks_accesses` reports through `spoiled` instead, and goes on working. */
#ifndef BACKEND_H
#define BACKEND_H

#include "backend/reach.h"
#include "backend/spoil.h"
#include "backend/texture.h"

/* Part of the message of a launch that failed because of `note_interrupt`. */
#define BACKEND_STOPPED "was stopped by an interrupt, so its results are incomplete"

typedef uint64_t backend_ptr;

/* Each back end casts these to types of its own. */
typedef struct backend_queue backend_queue;
typedef struct backend_event backend_event;
typedef struct backend_stamp backend_stamp;
typedef struct backend_module backend_module;
typedef struct backend_function backend_function;
typedef struct backend_graph backend_graph;

enum { BACKEND_ALIGNMENT = 256, BACKEND_WRITE_MAX = 64 };

/* A GPU aligns a parameter by its address in a constant bank, where the parameters start at a
 * multiple of this. The offset of a parameter with a larger alignment depends on the
 * architecture. */
enum { BACKEND_PORTABLE_ALIGNMENT = 16 };

typedef struct {
    char name[128];
    int architecture;          /* 90 for sm_90 */
    bool runs_binaries;        /* false: it needs PTX, and a cubin is of no use */
    bool is_host_memory;       /* the host can dereference a backend_ptr */
    bool reaches_host_memory;  /* kernels can use pinned memory, at the host's own addresses */
    bool checks_accesses;      /* it wants the backend_ranges of each launch and call */
    bool has_dependent_launch; /* its graphs may have programmatic edges */
    unsigned physical_count;   /* the machine's devices of this kind; 0 if all are logical */
    uint32_t multiprocessors;  /* 0 unless it is a GPU */
    size_t memory_bytes;
    uint32_t max_grid[3];
    uint32_t max_block[3];
    uint32_t max_shared_bytes; /* static and dynamic together, for one block */
} backend_info;

/* Either form may be absent. PTX is NUL-terminated. */
typedef struct {
    const char *ptx;
    const void *binary;
    size_t binary_size;
} backend_image;

typedef struct {
    uint32_t max_threads; /* in one block */
    uint32_t static_shared_bytes;
    bool has_clusters;
    uint32_t cluster[3]; /* that its binary declares; all 0 if it has none, or is PTX for the CPU */
} backend_function_info;

/* Memory that a launch may use. It may also run into the `slack` bytes that follow. */
typedef struct {
    uint64_t address, size;
    uint64_t handle; /* of a texture or a surface, or `address` for a tensor map; else 0 */
    uint32_t slack;
    uint16_t number, offset; /* of its parameter, counted from 1; 0 if it has none */
    bool writes, overwrites; /* `overwrites`: it writes every byte and reads none */
    bool is_variable;        /* of the kernel's module */
    bool is_nested;          /* it is a field or an item of its parameter */
    char name[36];
} backend_range;

static inline byte_range backend_addresses(const backend_range *range)
{
    return range_at(range->address, range->size);
}

typedef struct {
    uint32_t range_count;
    uint32_t stays_in_arguments; /* it uses no argument or loaded number as an address */
    /* Optional: more memory that it may use. Launches that name a set never run side by side. */
    reach_set *others;
    uint64_t version;
} backend_reach;

/* The caller has checked the shape against the limits, and none of it is 0. */
typedef struct {
    backend_function *function;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    /* The parameters in order, each at its own alignment, with no padding after
     * the last. The back end has taken its copy when `launch` returns. */
    uint32_t args_size;
    const void *args;
    /* After the parameters, at a multiple of 8 bytes, `args` has backend_ranges and then a
     * backend_reach. Being there, they are copied and compared with the arguments. */
    bool has_reach;
    /* All blocks run at once, so that they can wait for each other. There are no more than
     * `resident_blocks` allows, and `arg_offsets` says where each parameter starts. */
    bool is_cooperative;
    uint8_t cluster[3]; /* in blocks; all 0 for none, or for the size that the kernel declares */
    uint32_t arg_count;
    const uint32_t *arg_offsets;
} backend_launch;

/* Work that a library does. On a GPU the body runs at once, with the device's context current, and
 * queues its work on `stream`, a CUstream.
 *
 * If the device `is_host_memory`, the queue's thread runs the body in its turn, on a copy of the
 * `size` bytes at `data`. Then `stream` is NULL, and a failure is reported like a kernel's. */
typedef pk_status backend_body(void *data, void *stream);
typedef struct {
    backend_body *body;
    void *data;
    size_t size;
    const backend_range *ranges;
    uint32_t range_count;
} backend_call;

typedef enum { NODE_LAUNCH, NODE_WRITE, NODE_ZERO, NODE_COPY } backend_node_kind;

/* One step of a graph: a launch that is not cooperative, or a fill of `size` bytes at
 * `to`. The bytes of a write are the BACKEND_WRITE_MAX at `launch.args`. Either end of a
 * copy may be pinned host memory, if the device `reaches_host_memory`. */
typedef struct {
    backend_node_kind kind;
    backend_launch launch;
    backend_ptr to, from;
    size_t size;
} backend_node;

/* Node `to` starts after node `from`, which has the lower index, has ended.
 *
 * Over a programmatic edge it may start earlier, so it must be a node that *waits first*: a fill,
 * or a kernel that begins with `griddepcontrol.wait` and reads no constant variable. Before
 * that wait it may read what no earlier node writes. All edges into one node are of one kind. */
typedef struct {
    uint16_t from, to;
    uint16_t is_programmatic; /* not a bool, so that there is no padding to compare */
} backend_edge;

/* The edges are sorted by `to`. */
typedef struct {
    const backend_node *nodes;
    const backend_edge *edges;
    size_t node_count, edge_count;
} backend_plan;

enum { BACKEND_CAPTURE_MAX = 8 };

/* The work of one call: launches and zeroings, which run in order. It is a single allocation. */
typedef struct {
    size_t count;
    backend_node nodes[BACKEND_CAPTURE_MAX];
    bool is_programmatic[BACKEND_CAPTURE_MAX]; /* the library put such an edge before the node */
    unsigned char args[];
} backend_capture;

/* Which of two queues waits for the work that is now on the other. */
typedef enum {
    FENCE_FOLLOW /* our queue waits */,
    FENCE_LEAD /* the foreign one waits */
} backend_fence;

/* Another library's stream, as it is now. */
typedef struct {
    backend_queue *queue; /* NULL while a capture on another stream forbids using this one */
    uint64_t id;          /* not 0, and never reused, as a handle may be; unset during a capture */
    bool is_lasting;      /* `event_record` works on it at any later time */
    bool is_capturing;    /* a launch on it joins that library's graph, and does not run */
} backend_foreign;

typedef struct backend backend;

typedef struct {
    /* These four may block. `alloc` sets `memory` from `shape`, and `open` sets `value` from the
     * rest. No queued work may still use what is freed or closed. `close` is optional. */
    pk_status (*alloc)(backend *, backend_texture *);
    void (*free)(backend *, const backend_texture *);
    pk_status (*open)(backend *, texture_handle *);
    void (*close)(backend *, const texture_handle *);
    /* For the body of a `call`, which passes its stream on. */
    pk_status (*copy)(backend *, void *stream, const texture_copy *);
    /* Writes TENSOR_MAP_BYTES, which need no alignment. */
    pk_status (*encode_tensor_map)(backend *, const tensor_layout *, void *out);
} backend_texture_ops;

typedef struct {
    const char *name;
    /* The caller has given back all queues, events, modules and memory. */
    void (*close)(backend *);
    /* Optional: without it, this back end serves as all of a context's devices. Numbers past the
     * last physical device wrap around. A queue can wait for another device's event, and pinned
     * memory is pinned for all devices. Every other handle and address belongs to its own
     * device. */
    pk_status (*open_another)(backend *, unsigned number, backend **out);
    /* With `open_another`. Whether `copy_from_peer` can now read that device's memory. */
    bool (*connect_peer)(backend *, backend *source);

    /* Aligned to BACKEND_ALIGNMENT, with unspecified contents. */
    pk_status (*alloc)(backend *, size_t bytes, backend_ptr *out);
    /* No queued work may still use the memory. May block. */
    void (*free)(backend *, backend_ptr);
    /* Optional. The device's free memory; SIZE_MAX if that is unknown. */
    size_t (*free_bytes)(backend *);
    /* Optional. Makes whole pages of host memory fit for `upload` and `download`,
     * neither of which may then span two pinned ranges. `unpin` may block, and
     * ignores an address at which no range starts. */
    pk_status (*pin)(backend *, void *host, size_t bytes);
    void (*unpin)(backend *, void *host);
    /* Optional. Whether the bytes lie in one pinned range, which kernels can then address. */
    bool (*is_pinned)(backend *, const void *host, size_t bytes);

    /* These may block. The image is borrowed for the call. A function lives as
     * long as its module, and accepts as much dynamic shared memory as fits. Its `name` is for
     * messages, and outlives it. */
    pk_status (*module_load)(backend *, const backend_image *, backend_module **out);
    void (*module_unload)(backend *, backend_module *);
    pk_status (*module_function)(backend *, backend_module *, const char *symbol, const char *name,
                                 backend_function **out, backend_function_info *info);
    /* With `runs_binaries`. Gives a binary for `module_load`, which the caller frees. The PTX is
     * linked with the static library, unless its size is 0. */
    pk_status (*assemble)(backend *, const char *ptx, const void *library, size_t library_size,
                          void **binary, size_t *size);
    /* Optional. PK_ERR_NAME if the loaded code does not show such a variable. */
    pk_status (*module_variable)(backend *, backend_module *, const char *symbol, backend_ptr *out,
                                 size_t *size);
    /* Optional. The most blocks of this size that a cooperative launch can have. */
    pk_status (*resident_blocks)(backend *, backend_function *, uint32_t threads,
                                 uint32_t shared_bytes, uint32_t *out);
    /* Optional. The most blocks of this size that a cluster can have; 0 if there are no clusters.
     */
    pk_status (*cluster_limit)(backend *, backend_function *, const uint32_t block[3],
                               uint32_t shared_bytes, uint32_t *out);
    /* Optional. The real offset of a parameter that is aligned to more than
     * BACKEND_PORTABLE_ALIGNMENT. */
    pk_status (*parameter_offset)(backend *, backend_function *, size_t index, uint32_t *offset);

    pk_status (*queue_create)(backend *, backend_queue **out);
    /* Blocks until the queue has drained. */
    void (*queue_destroy)(backend *, backend_queue *);

    /* These enqueue and return. Host memory must stay as it is until the copy
     * ends, except for `write`, which carries up to BACKEND_WRITE_MAX bytes with
     * it. The ranges of a `copy` do not overlap. */
    pk_status (*upload)(backend *, backend_queue *, backend_ptr to, const void *from, size_t);
    pk_status (*download)(backend *, backend_queue *, void *to, backend_ptr from, size_t);
    pk_status (*copy)(backend *, backend_queue *, backend_ptr to, backend_ptr from, size_t);
    pk_status (*write)(backend *, backend_queue *, backend_ptr to, const void *from, size_t);
    pk_status (*zero)(backend *, backend_queue *, backend_ptr to, size_t);
    pk_status (*launch)(backend *, backend_queue *, const backend_launch *);
    /* With `open_another`: a `copy` from a device that `connect_peer` has accepted. */
    pk_status (*copy_from_peer)(backend *, backend_queue *, backend_ptr to, backend *source,
                                backend_ptr from, size_t);
    /* With no queue, this thread runs the body now, on `data` itself. */
    pk_status (*call)(backend *, backend_queue *, const backend_call *);
    /* Optional. Runs the body, and gives the work that it would have queued, which the caller
     * frees. *out is NULL if nodes cannot express that work. One thread at a time calls it. */
    pk_status (*capture)(backend *, const backend_call *, backend_capture **out);

    pk_status (*event_create)(backend *, backend_event **out);
    void (*event_destroy)(backend *, backend_event *);
    /* Marks the work queued so far. An event is recorded again only after it was
     * seen done, though a `queue_wait` for the old mark may still be queued. */
    pk_status (*event_record)(backend *, backend_event *, backend_queue *);
    /* Makes the queue's later work wait until the event's current mark is reached. */
    pk_status (*queue_wait)(backend *, backend_queue *, backend_event *);
    /* Blocks until the mark is reached or the time is up. A timeout of 0 polls. */
    pk_status (*event_wait)(backend *, backend_event *, uint64_t timeout_ns, bool *done);

    /* A stamp takes the device's time when its queue reaches it. It is recorded again only after
     * it was read, and may be destroyed while it is queued. */
    pk_status (*stamp_create)(backend *, backend_stamp **out);
    void (*stamp_destroy)(backend *, backend_stamp *);
    pk_status (*stamp_record)(backend *, backend_stamp *, backend_queue *);
    /* False until both are reached. The time may be negative, and is good to about 7 digits. */
    bool (*stamp_interval)(backend *, backend_stamp *from, backend_stamp *to, int64_t *ns);

    /* Optional: without it, other libraries have no queues. `foreign` is the handle of one of
     * theirs, or NULL for the default. It enqueues and returns. One thread at a time calls it. It
     * fails with PK_ERR_STATE rather than follow a stream that is capturing a graph. */
    pk_status (*fence)(backend *, backend_queue *, void *foreign, backend_fence);
    /* With `fence`. Gives such a stream as a queue, which is valid while its library keeps it. */
    pk_status (*foreign_queue)(backend *, void *foreign, backend_foreign *out);
    /* Optional. Fails unless the address, which another library gave, is on this device. */
    pk_status (*check_memory)(backend *, backend_ptr);

    /* Optional, and may block. It must succeed before a graph holds any node but launches. Only one
     * thread calls it. */
    pk_status (*prepare_fills)(backend *);
    /* A graph is used by one thread at a time. It copies what it is given. */
    pk_status (*graph_create)(backend *, const backend_plan *, backend_graph **out);
    /* Runs that are already queued go on unchanged, after this and after a patch. */
    void (*graph_destroy)(backend *, backend_graph *);
    /* Replaces a node with any other. If either has clusters, both must have the same function
     * and cluster size. If a programmatic edge leads to it, both must wait first. After a failure,
     * the graph can only be destroyed. */
    pk_status (*graph_patch)(backend *, backend_graph *, size_t index, const backend_node *);
    /* Queues the whole graph, or on failure none of it. A run is `timed` only once
     * the time of the last such run has been read. */
    pk_status (*graph_launch)(backend *, backend_queue *, backend_graph *, bool timed);
    /* How long the timed run took on the device; false until it has ended. */
    bool (*graph_time)(backend *, backend_graph *, uint64_t *ns);

    const backend_texture_ops *textures;

    /* Optional. The host was interrupted: launches queued so far fail if they run for too long. */
    void (*note_interrupt)(backend *);
    /* Optional. Writes out what finished kernels have printed. May block. */
    void (*flush_output)(backend *);
    /* Optional. Blocks until the device is idle, other libraries' work included. */
    pk_status (*synchronize)(backend *);
} backend_ops;

/* The first member of each back end's own struct. */
struct backend {
    const backend_ops *ops;
    backend_info info;
    spoil_map *spoiled; /* the caller sets this before it queues any work */
};

/* texture.c. These may block. The last two free a list of handles, and a texture with its own. */
pk_status texture_create(backend *, const texture_shape *, backend_texture **out);
void texture_close_handles(backend *, texture_handle *);
void texture_destroy(backend *, backend_texture *);

/* Sets *absent if it fails because there is no driver or no GPU, and not because one is broken. */
pk_status cuda_backend_open(backend **out, bool *absent);
struct options;
pk_status cpu_backend_open(const struct options *, backend **out);

#endif
