/* call_cache.c: a set-associative cache. A miss costs about as much as making the call. */
#include "schedule/replay/call_cache.h"

#include "core/digest.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

struct cached_call {
    backend_capture *capture; /* NULL if the call cannot be captured */
    backend_body *body;
    size_t size;
    unsigned char data[];
};

static bool matches(const cached_call *known, const backend_call *call)
{
    return known && known->body == call->body && known->size == call->size &&
           memcmp(known->data, call->data, call->size) == 0;
}

static void drop(cached_call *known)
{
    if (known)
        free(known->capture);
    free(known);
}

/* A failure is not remembered, and not reported: the call then runs, and meets it again. */
static cached_call *capture(backend *device, const backend_call *call)
{
    cached_call *added = malloc(sizeof *added + call->size);
    if (!added)
        return NULL;
    *added = (cached_call){NULL, call->body, call->size};
    memcpy(added->data, call->data, call->size);
    error_pause();
    pk_status status = device->ops->capture(device, call, &added->capture);
    error_resume();
    if (status == PK_OK)
        return added;
    drop(added);
    return NULL;
}

const backend_capture *call_cache_find(call_cache *cache, backend *device, const backend_call *call)
{
    cached_call **set = cache->sets[fingerprint_bytes(call->data, call->size).words[0] % CALL_SETS];
    size_t at = 0;
    while (at < CALLS_IN_SET && !matches(set[at], call))
        at++;
    cached_call *found = at < CALLS_IN_SET ? set[at] : capture(device, call);
    if (!found)
        return NULL;
    if (at == CALLS_IN_SET)
        drop(set[--at]);
    for (; at > 0; at--)
        set[at] = set[at - 1];
    set[0] = found;
    return found->capture;
}

void call_cache_close(call_cache *cache)
{
    for (size_t i = 0; i < CALL_SETS; i++) {
        for (size_t j = 0; j < CALLS_IN_SET; j++)
            drop(cache->sets[i][j]);
    }
}
