/* launch.h: queues a kernel or a library's routine on arrays.
 * These functions take the context's lock themselves. */
#ifndef ARRAY_LAUNCH_H
#define ARRAY_LAUNCH_H

#include "array/array.h"
#include "schedule/lock.h"

/* Writes something other than an array's address among a launch's arguments.
 *
 * `encode` is a step, and runs with the context's lock held, just before the launch is queued. The
 * array's first element is then at `address` on that device; it is 0 if the array is empty. Both
 * may differ from one launch to the next, and one launch may call it more than once. `to` has no
 * alignment. If it fails, nothing is queued. */
typedef struct array_encoder {
    step_status (*encode)(struct array_encoder *, unsigned device, uint64_t address, void *to);
} array_encoder;

/* One contiguous array that a launch uses: an argument, or a module's variable. */
typedef struct {
    array *array;
    bool writes;
    void *address;       /* where in the packed arguments its device address goes; may be NULL */
    bool escapes;        /* the kernel may store that address */
    uint16_t number;     /* of its parameter, counted from 1; 0 for a variable */
    const char *name;    /* of its parameter; NULL for a variable */
    bool overwrites;     /* it writes every element and reads none */
    bool takes_any_type; /* its parameter is untyped, or it is a variable */
    /* The kernel has no PTX, and its signature says that it only reads. Launches that say so may
     * overlap, but afterwards only the copy that they used counts as valid. */
    bool is_marked_const;
    /* The kernel reads it before `griddepcontrol.wait`. It thereby promises to wait before it uses
     * any array that is not marked so. */
    bool is_early;
    bool is_nested;   /* it is a field or an item of its parameter, and `name` says which */
    bool is_in_table; /* its `address` lies in the `contents` of another use */
    /* Optional: the array is a *table*, which is to have these bytes once their addresses are
     * known. It is a whole buffer, and nothing but launches with tables may use it. */
    const void *contents;
    array_encoder *encoder; /* optional: it writes to `address`, and the array may be strided */
} array_use;

static inline step_status array_use_store(const array_use *use, unsigned device, uint64_t address)
{
    if (use->encoder)
        return use->encoder->encode(use->encoder, device, address, use->address);
    if (use->address)
        memcpy(use->address, &address, sizeof address);
    return PK_OK;
}

/* Whether the array is likely to hold addresses: as 64-bit integers, or in the bytes of structs. */
static inline bool array_use_suits_addresses(const array_use *use)
{
    pk_type type = use->array->type;
    bool is_bytes = type == PK_TYPE_INT8 || type == PK_TYPE_UINT8;
    return range_size(use->array->range) >= sizeof(uint64_t) &&
           (type == PK_TYPE_INT64 || type == PK_TYPE_UINT64 || (is_bytes && use->takes_any_type));
}

/* Another library's memory that a launch uses, with no array over it. */
typedef struct {
    pk_tensor *given;
    byte_range addresses;
    bool writes;
    uint16_t index; /* of its parameter */
} array_tensor;

/* Finds the addresses and the type of a tensor that is contiguous in C order, not empty, on the
 * GPU, and writable if it is written. For any other, and while bytes are spoiled, it gives false.
 * It sets no error, and needs no lock. */
bool array_locate_tensor(const array_context *, array_tensor *, pk_type *type);

enum { ARRAY_MAX_FOREIGN_STREAMS = 8, ARRAY_MAX_TENSORS = 16 };

typedef struct {
    sched_kernel *kernel;
    const backend_launch *launch;
    const array_use *uses;
    size_t use_count;
    /* If false, the kernel may follow any address that was handed out, so it counts as writing
     * every escaped array. */
    bool stays_in_arguments;
    bool spares_unknown_memory; /* it may leave its arguments, but writes only arrays */
    bool hides_addresses;       /* a search of its outputs may miss the addresses that it stores */
    bool prints;                /* such launches keep their order */
    const backend_call *call;   /* in place of `launch`: see array_call() */
    sched_resource *stream;     /* optional: tasks that name the same one keep their order */
    bool may_overrun;           /* it is a user's kernel, and may run into an array's slack */
    bool is_opaque;             /* it has no PTX, so its accesses are a guess */
    /* Other libraries' streams. The launch is ordered with them as if it shared their memory. */
    void *const *foreign_streams;
    size_t foreign_count;
    bool reaches_foreign_memory; /* at addresses that are not known */
    const array_tensor *tensors; /* their stream is among the foreign ones */
    size_t tensor_count;
    struct texture_view *textures; /* see texture.h */
    size_t texture_count;
    /* If the kernel takes the report of schedule/bad_index.h: its parameter, counted from 1, and
     * where that is in the arguments. */
    uint16_t report_number, report_offset;
    bool has_tables; /* some use has `contents` */
    bool is_urgent;  /* it is never held for replay */
    bool is_pending; /* it runs operations from the window, so the gate must not run those first */
    bool *is_queued; /* optional: set once the launch is queued, after which it may still fail */
} array_launch_request;

/* Chooses a device, brings the arrays there, stores their addresses and queues the launch.
 * If one array is to blame for a failure (freed, mapped, of another context),
 * *culprit is its index in `uses`; otherwise it is `use_count`. A grid with no
 * blocks is checked in the same way, and queues nothing. */
pk_status array_launch(array_context *, const array_launch_request *, size_t *culprit);

typedef struct {
    backend_call call;
    const array_use *uses; /* each `address` points into call.data; views may be strided */
    size_t use_count;
    /* Device memory for this call alone, aligned to BACKEND_ALIGNMENT and not cleared. Its address
     * is stored at `workspace`, which also points into call.data. The address is 0 if the size is
     * 0. */
    size_t workspace_size;
    void *workspace;
    /* Optional: names the call in a fault's report, and lets replay capture it. The work that the
     * body queues must then depend on nothing but the bytes of call.data. */
    sched_kernel *kernel;
} array_call_request;

enum { ARRAY_CALL_MAX_USES = 8 };

/* Like array_launch(), for a library's routine that touches only `uses`. On a GPU the body runs
 * with the context's lock held, or not at all if the same call was captured before. It must not
 * call back into polykern. No two run at once, so one handle of a library serves a whole context.
 * `culprit` may be NULL. */
pk_status array_call(array_context *, const array_call_request *, size_t *culprit);

/* Calls `run`, and meanwhile evicts none of the arrays, so that the addresses which array_call()
 * gives stay valid between calls. No other thread may know of the arrays, and none may be empty. */
pk_status array_while_pinned(array_context *, const array_use *uses, size_t count,
                             pk_status (*run)(void *), void *data);

#endif
