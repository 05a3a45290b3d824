/* import.h: other libraries' memory, and when it goes back to its owner. Private to runtime/array.
 * Every function needs the context's lock. */
#ifndef ARRAY_INTEROP_IMPORT_H
#define ARRAY_INTEROP_IMPORT_H

#include "array/launch.h"
#include "array/memory/pool.h"
#include "schedule/fence.h"

/* The block of an imported buffer, or the memory of a launch's tensor. It is *retired* from its
 * last release until its tasks have ended. A tensor is retired as soon as its launch is queued. */
typedef struct import {
    pool_block block; /* must be first; it belongs to no pool */
    sched_partner partner;
    void (*release)(void *owner); /* called with no lock held */
    void *owner;
    sched_ticket launch; /* the last one, for a tensor; its block has no history */
    bool was_renewed;    /* by a launch after the one that gave it its place in the list */
    struct import *next;
} import;

enum { IMPORT_SLOTS = 256 };

/* Zero it to initialise it. */
typedef struct {
    import *oldest, *newest; /* the retired ones */
    bool has_idle;           /* one was idle when it retired, and was put first */
    import *spare;
    size_t spare_count;
    uint64_t next_reap; /* when to ask the device about the retired ones again */
    /* Some of the retired ones, by a hash of their address. A tensor that is passed again and again
     * counts once in the two totals. */
    import *counted[IMPORT_SLOTS];
    size_t counted_imports, counted_bytes;
} import_set;

/* Checks that the first byte is on the device, and gives an import whose block has one user and no
 * history. The caller adds its partner. */
pk_status import_new(array_context *, byte_range block, uint64_t first_byte, import **out);

/* In place of pool_release(). */
void import_release(array_context *, pool_block *);

/* Call the first before submitting a launch, and the second after it, without unlocking between. */
pk_status import_check_tensors(array_context *, const array_launch_request *);
void import_keep_tensors(array_context *, const array_launch_request *, sched_ticket);

/* These give back retired imports that no task uses any more, and may unlock. The first finds them
 * all. The second finds those that were idle when they retired, which costs next to nothing. */
void import_reap(array_context *);
void import_reap_idle(array_context *);

/* Call before each import, and each launch on tensors. It reaps now and then, and waits if too much
 * memory is retired. May unlock. */
pk_status import_make_room(array_context *);

void import_set_free(import_set *);

#endif
