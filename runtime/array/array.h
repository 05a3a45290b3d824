/* array.h: arrays, as the layers above use them.
 *
 * An array is an immutable view (type, shape, strides, offset) of a buffer.
 * These functions take the context's lock themselves, unless they say otherwise. */
#ifndef ARRAY_H
#define ARRAY_H

#include "core/value.h"
#include "schedule/trace.h"

enum { ARRAY_MAX_RANK = 64 };

typedef struct array_store array_store; /* one context's buffers and pools */
typedef struct buffer buffer;

typedef struct {
    pk_object base;
    buffer *buffer;
    pk_type type;
    bool is_view;
    bool is_contiguous; /* `range` holds just its elements, in C or F order */
    size_t element_size;
    size_t element_count;
    size_t offset;    /* of the element whose indices are all 0 */
    byte_range range; /* from its lowest byte to its highest */
    size_t rank;
    int64_t *shape;
    int64_t *strides; /* in bytes */
} array;

static inline array *value_array(pk_value value)
{
    return value.tag == PK_ARRAY ? (array *)value.as.object : NULL;
}

/* array_store_close() follows sched_close(), and frees every array's memory.
 * array_store_destroy() follows when no value is left. Both accept NULL. */
pk_status array_store_open(scheduler *, array_store **out);
void array_store_close(array_store *);
void array_store_destroy(array_store *);

/* After array_store_close(): whether other libraries still hold device memory, for which the
 * back end must stay open until array_store_destroy(). Accepts NULL. */
bool array_store_has_exports(array_store *);

/* Gives back what the pools hold beyond their limits. Needs the lock; may unlock. */
void array_store_trim(array_store *);

/* A new array of zeros: see pk_array_new(). */
pk_status array_new(array_store *, pk_type, const int64_t *shape, size_t rank, pk_order,
                    pk_value *out);

/* See pk_array_from_dlpack(). */
pk_status array_from_dlpack(array_store *, struct DLManagedTensorVersioned *, void *stream,
                            pk_value *out);

/* Names the array's buffer in one recording; or, with NULL, in each running one where it has
 * no name yet, unless the array is a view. */
void array_give_name(const array *, const char *name, recording *only);

scheduler *array_scheduler(const array *);

/* array.copyFrom(source), for the whole array. */
pk_status array_copy_from(array *, pk_value source);

/* Fails if the array was freed, or belongs to another store. */
pk_status array_check_usable(const array_store *, const array *);

/* A view of one dimension, of the first `count` elements that a contiguous array stores. */
pk_status array_flat_view(const array *, size_t count, pk_value *out);

/* Copies raw bytes. Each side is a contiguous array or host buffer, or an address. */
pk_status array_copy_bytes(array_store *, pk_value to, pk_value from, int64_t size);

/* Starts to bring this many bytes, from the array's lowest on, to the device; or to device 0 if
 * the context has no such one. */
pk_status array_prefetch(array *, size_t size, unsigned device);

/* A C-order array over device memory that belongs to a module: valid on the device
 * from the start, and never freed. Its maker releases it before closing the store. */
pk_status array_over_device(array_store *, backend_ptr, pk_type, const int64_t *shape, size_t rank,
                            pk_value *out);

/* One contiguous array that a launch uses: an argument, or a module's variable. */
typedef struct {
    array *array;
    bool writes;
    void *address;    /* where in the packed arguments its device address goes; may be NULL */
    bool escapes;     /* the kernel may store that address */
    uint16_t number;  /* of its parameter, from 1; 0 for a variable */
    const char *name; /* likewise */
    bool overwrites;  /* it `writes` every element and reads none, so old contents may go */
} array_use;

typedef struct {
    sched_kernel *kernel;
    const backend_launch *launch;
    const array_use *uses;
    size_t use_count;
    /* Unless this is known, the kernel may go through any address that was handed
     * out, so it counts as writing every such array. */
    bool stays_in_arguments;
    bool spares_unknown_memory; /* though it leaves them, it writes nothing but arrays */
    bool prints;                /* such launches keep their order */
    const backend_call *call;   /* in place of `launch`: see array_call() */
    sched_resource *stream;     /* optional: tasks that name the same one keep their order */
} array_launch_request;

/* Chooses a device, brings the arrays there, stores their addresses and queues the launch.
 * If one array is to blame for a failure (freed, mapped, of another context),
 * *culprit is its index in `uses`; otherwise it is `use_count`. A grid with no
 * blocks is checked in the same way, and queues nothing. */
pk_status array_launch(array_store *, const array_launch_request *, size_t *culprit);

typedef struct {
    backend_call call;
    const array_use *uses; /* each `address` points into call.data; views may be strided */
    size_t use_count;
    /* Device memory for this call alone, aligned to BACKEND_ALIGNMENT and not cleared. Its
     * address, or 0 if the size is, goes to `workspace`, which also points into call.data. */
    size_t workspace_size;
    void *workspace;
    sched_kernel *kernel; /* optional: names the call in a fault's report */
} array_call_request;

enum { ARRAY_CALL_MAX_USES = 8 };

/* Like array_launch(), for a library's routine that touches only `uses`. It is never held for
 * replay. On a GPU the body runs with the context's lock held: it must not call back into
 * polykern, and no two run at once, so one handle of a library serves a whole context.
 * `culprit` may be NULL. */
pk_status array_call(array_store *, const array_call_request *, size_t *culprit);

#endif
