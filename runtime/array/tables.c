/* tables.c: writes addresses into a launch's tables, and uploads those. */
#include "array/tables.h"

#include "array/spoiled.h"

#include <string.h>

/* A table that an earlier launch left with the same bytes needs no upload. */
static step_status fill_table(buffer *b, const void *contents, unsigned device)
{
    byte_range whole = buffer_whole(b);
    TRY(coherence_ensure_host(b));
    sched_access on_host = {&b->host->resource, whole, false};
    TRY(sched_wait_step(b->arrays->sched, on_host));
    if (!validity_covers(&b->validity, whole, VALID_HOST) ||
        memcmp(block_host(b->host), contents, b->size) != 0) {
        on_host.writes = true;
        TRY(sched_wait_step(b->arrays->sched, on_host));
        memcpy(block_host(b->host), contents, b->size);
        spoil_clear(spoiled_map(b), host_addresses(b, whole));
        coherence_note(b, whole, WRITTEN_ON, VALID_HOST);
    }
    return coherence_prepare_device(b, device, whole, PK_READ);
}

step_status tables_fill(const array_launch_request *request, unsigned device)
{
    const array_use *end = request->uses + request->use_count;
    for (const array_use *use = request->uses; use < end; use++) {
        const array *a = use->array;
        if (use->is_in_table)
            TRY(array_use_store(
                use, device,
                !a->element_count ? 0 : replica_address(&a->buffer->replicas[device], a->offset)));
    }
    for (const array_use *use = request->uses; use < end; use++) {
        if (use->contents)
            TRY(fill_table(use->array->buffer, use->contents, device));
    }
    return PK_OK;
}
