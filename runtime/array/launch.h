/* launch.h: queues a kernel or a library's routine on arrays.
 * These functions take the context's lock themselves. */
#ifndef ARRAY_LAUNCH_H
#define ARRAY_LAUNCH_H

#include "array/array.h"

/* One contiguous array that a launch uses: an argument, or a module's variable. */
typedef struct {
    array *array;
    bool writes;
    void *address;       /* where in the packed arguments its device address goes; may be NULL */
    bool escapes;        /* the kernel may store that address */
    uint16_t number;     /* of its parameter, from 1; 0 for a variable */
    const char *name;    /* likewise */
    bool overwrites;     /* it `writes` every element and reads none, so old contents may go */
    bool takes_any_type; /* its parameter does, or it is a variable */
    /* The code is not known, and a signature says that it only reads. Launches that say so may
     * overlap, but no other copy of the array is trusted afterwards. */
    bool is_marked_const;
} array_use;

/* Whether addresses are likely to be kept in it: as 64-bit integers, or in the bytes of structs. */
static inline bool array_use_suits_addresses(const array_use *use)
{
    pk_type type = use->array->type;
    bool is_bytes = type == PK_TYPE_INT8 || type == PK_TYPE_UINT8;
    return range_size(use->array->range) >= sizeof(uint64_t) &&
           (type == PK_TYPE_INT64 || type == PK_TYPE_UINT64 || (is_bytes && use->takes_any_type));
}

typedef struct {
    sched_kernel *kernel;
    const backend_launch *launch;
    const array_use *uses;
    size_t use_count;
    /* Unless this is known, the kernel may go through any address that was handed
     * out, so it counts as writing every such array. */
    bool stays_in_arguments;
    bool spares_unknown_memory; /* though it leaves them, it writes nothing but arrays */
    bool hides_addresses;       /* a search of its outputs may not find those that it stores */
    bool prints;                /* such launches keep their order */
    const backend_call *call;   /* in place of `launch`: see array_call() */
    sched_resource *stream;     /* optional: tasks that name the same one keep their order */
    bool may_overrun;           /* it is a user's kernel, and may stray into an array's slack */
    bool is_opaque;             /* it has no PTX, so what it is said to do is a guess */
    /* Other libraries' streams, with which it is ordered as if it shared their memory. */
    void *const *foreign_streams;
    size_t foreign_count;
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
pk_status array_call(array_context *, const array_call_request *, size_t *culprit);

#endif
