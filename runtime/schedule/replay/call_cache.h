/* call_cache.h: a bounded set of library calls, each with the nodes that it was captured into.
 *
 * A call is found only by exactly the same body and data, addresses included. A library may encode
 * an address in any way, and may choose its kernel by it, so captured arguments are never
 * edited. */
#ifndef SCHEDULE_REPLAY_CALL_CACHE_H
#define SCHEDULE_REPLAY_CALL_CACHE_H

#include "backend/backend.h"

enum { CALL_SETS = 256, CALLS_IN_SET = 8 };

typedef struct cached_call cached_call;

/* All zeros is an empty one. In each set, the call that was used last comes first. */
typedef struct {
    cached_call *sets[CALL_SETS][CALLS_IN_SET];
} call_cache;

/* Captures the call if it is new. Returns NULL if it cannot be captured. The result lasts until the
 * cache is next used. */
const backend_capture *call_cache_find(call_cache *, backend *, const backend_call *);

void call_cache_close(call_cache *);

#endif
