/* pending.h: what the array layer knows of array operations that have not run yet.
 *
 * runtime/ops keeps those operations, and counts them on each buffer. The gate then calls it back
 * before any other use of that buffer. Everything here needs the context's lock. */
#ifndef ARRAY_PENDING_H
#define ARRAY_PENDING_H

#include "array/array.h"

typedef struct {
    uint32_t reads, writes;   /* by operations that are waiting to run */
    struct op_node *producer; /* the operation whose new result this is, until that is stored */
    struct operand *readers;  /* the inputs of unstored results that lie in this buffer */
    uint32_t reader_count;
    uint32_t site;           /* not 0 while runtime/ops watches for a use of this result */
    uint32_t waiters;        /* uses at the gate that are waiting for those operations */
    atomic_bool is_disowned; /* the user has freed it, but operations still need it */
} pending_state;

/* Whether the buffer's copies lack part of its value. */
static inline bool pending_has_writes(const pending_state *p)
{
    return p->writes || p->producer;
}

static inline bool pending_has_reads(const pending_state *p)
{
    return p->reads || p->readers;
}

/* Both may unlock. */
typedef struct {
    /* Stores the buffer's value. Before a write, it also ends every pending read. */
    step_status (*settle)(void *user, buffer *, bool writes);
    /* Drops the producer of an unstored result that nobody can read any more. */
    void (*discard)(void *user, struct op_node *producer);
    void *user;
} pending_hooks;

/* Call once, before any array exists. */
void pending_set_hooks(array_context *, pending_hooks);

/* These two need no lock. */
pending_state *pending_of(buffer *);
size_t pending_buffer_bytes(const buffer *);

/* Whether an operation on the buffer can wait: it cannot fail at the gate, and nobody can reach the
 * bytes without passing the gate. If so, this closes the buffer's host windows. */
bool pending_admit(buffer *);

/* Call after taking a read or a write off the counts. */
void pending_end_use(buffer *);

/* Drops a reference. May unlock. */
void pending_release(buffer *);

/* Whether a launch can expect to get this much memory, if others' arrays are evicted. */
bool pending_has_room(array_context *, size_t bytes);

/* The bytes that the smallest device can hold. */
size_t pending_device_bytes(const array_context *);

#endif
