/* share.h: buffers whose replica another library uses too. Private to runtime/array. Every function
 * needs the context's lock, unless it says otherwise. */
#ifndef ARRAY_INTEROP_SHARE_H
#define ARRAY_INTEROP_SHARE_H

#include "array/layout.h"
#include "array/memory/buffer.h"
#include "schedule/fence.h"

/* Bytes of a buffer that another library holds. */
typedef struct {
    sched_partner partner;
    buffer *buffer;    /* retained */
    pool_block *block; /* stays in use even after free() and pk_close() */
} share_export;

/* Memory that another library owns. */
typedef struct {
    byte_range addresses; /* not empty */
    void *stream;
    bool is_read_only;
    /* Called once no task uses the memory, with no lock held. */
    void (*release)(void *owner);
    void *owner;
} share_offer;

/* These three take the lock themselves. Ending an export neither waits nor calls a hook. */
pk_status share_begin_export(buffer *, byte_range, void *stream, share_export *out);
void share_end_export(share_export *);
/* The layout's offset is an address. On failure `release` is not called. */
pk_status share_import(array_context *, const share_offer *, layout *, pk_value *out);

/* Shares a module's variable with the default stream for good, once its tasks have ended. It must
 * have passed the gate. */
step_status share_variable(buffer *);

/* Whether the two ranges of different buffers are the same memory. */
bool share_aliases(const buffer *, byte_range, const buffer *other, byte_range in_other);

/* ---- For buffers with `shares` ---- */

/* Invalidates the host copy wherever the replica is valid and there is no hold. */
void share_distrust_host(buffer *);

/* Uploads what the host wrote under a hold that it has now dropped. May unlock. */
pk_status share_publish(buffer *, byte_range);

#endif
