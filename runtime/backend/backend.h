/* backend.h: one device, as the scheduler sees it.
 *
 * A back end allocates, copies, launches, and provides queues and events. It
 * decides nothing. A queue runs its work in order; separate queues run side by
 * side, ordered only by events.
 *
 * Threads: any slot may be called from any thread, and at the same time as any
 * other, but the caller never enqueues on one queue from two threads at once.
 * Faults: once a kernel has failed, every slot that reports on queued work gives
 * PK_ERR_FAULT, and the slots that free things still return. */
#ifndef BACKEND_H
#define BACKEND_H

#include "polykern.h"

typedef uint64_t backend_ptr;

/* Each back end casts these to types of its own. */
typedef struct backend_queue backend_queue;
typedef struct backend_event backend_event;
typedef struct backend_module backend_module;
typedef struct backend_function backend_function;

enum { BACKEND_ALIGNMENT = 256, BACKEND_WRITE_MAX = 64 };

typedef struct {
    char name[128];
    int architecture;    /* 90 for sm_90 */
    bool runs_binaries;  /* false: it needs PTX, and a cubin is of no use */
    bool is_host_memory; /* the host can dereference a backend_ptr */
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
} backend_function_info;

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
    /* All blocks run at once, so that they can wait for each other. There are no more than
     * `resident_blocks` allows, and `arg_offsets` says where each parameter starts. */
    bool is_cooperative;
    uint32_t arg_count;
    const uint32_t *arg_offsets;
} backend_launch;

typedef struct backend backend;

typedef struct {
    const char *name;
    /* All queues, events, modules and memory have been given back. */
    void (*close)(backend *);

    /* Aligned to BACKEND_ALIGNMENT, with unspecified contents. */
    pk_status (*alloc)(backend *, size_t bytes, backend_ptr *out);
    /* No queued work may still use the memory. May block. */
    void (*free)(backend *, backend_ptr);
    /* Optional. Makes whole pages of host memory fit for `upload` and `download`,
     * neither of which may then span two pinned ranges. `unpin` may block, and
     * ignores an address at which no range starts. */
    pk_status (*pin)(backend *, void *host, size_t bytes);
    void (*unpin)(backend *, void *host);
    /* Optional. Whether the bytes lie in one pinned range, which kernels can then address. */
    bool (*is_pinned)(backend *, const void *host, size_t bytes);

    /* These may block. The image is borrowed for the call. A function lives as
     * long as its module, and accepts as much dynamic shared memory as fits. */
    pk_status (*module_load)(backend *, const backend_image *, backend_module **out);
    void (*module_unload)(backend *, backend_module *);
    pk_status (*module_function)(backend *, backend_module *, const char *symbol,
                                 backend_function **out, backend_function_info *info);
    /* Optional. PK_ERR_NAME if the loaded code does not show such a variable. */
    pk_status (*module_variable)(backend *, backend_module *, const char *symbol, backend_ptr *out,
                                 size_t *size);
    /* Optional. The most blocks of this size that a cooperative launch can have. */
    pk_status (*resident_blocks)(backend *, backend_function *, uint32_t threads,
                                 uint32_t shared_bytes, uint32_t *out);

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

    pk_status (*event_create)(backend *, backend_event **out);
    void (*event_destroy)(backend *, backend_event *);
    /* Marks the work queued so far. An event is recorded again only after it was
     * seen done, though a `queue_wait` for the old mark may still be queued. */
    pk_status (*event_record)(backend *, backend_event *, backend_queue *);
    /* Holds the queue's later work until the event's present mark is reached. */
    pk_status (*queue_wait)(backend *, backend_queue *, backend_event *);
    /* Blocks until the mark is reached or the time is up; 0 only asks. */
    pk_status (*event_wait)(backend *, backend_event *, uint64_t timeout_ns, bool *done);
    /* Optional. Writes out what finished kernels have printed. May block. */
    void (*flush_output)(backend *);
    /* Optional. Blocks until the device is idle, other libraries' work included. */
    pk_status (*synchronize)(backend *);
} backend_ops;

/* The first member of each back end's own struct. */
struct backend {
    const backend_ops *ops;
    backend_info info;
};

/* Where there is no driver or no GPU, as opposed to a broken one, this fails
 * with *absent set. */
pk_status cuda_backend_open(backend **out, bool *absent);
pk_status cpu_backend_open(backend **out);

#endif
