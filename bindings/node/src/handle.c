/* handle.c: ties the lifetime of runtime values and contexts to JavaScript's garbage collector.
 *
 * Node runs finalizers only from the event loop, so never during a synchronous loop. But a weak
 * reference becomes empty as soon as its object is collected. So a table holds a weak reference to
 * every handle. It is swept when it is full, and when the runtime is short of memory. */
#include "binding.h"

#include <string.h>

enum { FIRST_SLOT_COUNT = 1024 };

/* Slot 0 is never used, so that index 0 can end the free list. */
static void add_free(binding *b, size_t index)
{
    b->slots[index] = (slot){.next_free = b->first_free};
    b->first_free = index;
}

static void release(binding *b, size_t index)
{
    slot old = b->slots[index];
    add_free(b, index);
    if (old.handle)
        napi_delete_reference(b->env, old.handle);
    pk_release(old.value);
    if (old.context)
        context_finalize(b, old.context);
}

static bool release_if_collected(binding *b, size_t index)
{
    napi_handle_scope scope = NULL;
    napi_value handle = NULL;
    if (!b->slots[index].handle || napi_open_handle_scope(b->env, &scope) != napi_ok)
        return false;
    bool is_collected =
        napi_get_reference_value(b->env, b->slots[index].handle, &handle) == napi_ok && !handle;
    napi_close_handle_scope(b->env, scope);
    if (is_collected)
        release(b, index);
    return is_collected;
}

/* A sweep may already have released the slot, and a new handle may be using it. */
static void finalize(napi_env env, void *index, void *data)
{
    (void)env;
    release_if_collected(data, (uintptr_t)index);
}

static size_t sweep(binding *b)
{
    size_t released = 0;
    for (size_t i = 1; i < b->slot_count; i++)
        released += release_if_collected(b, i);
    return released;
}

static pk_status reserve_slot(binding *b)
{
    if (b->first_free || sweep(b) > b->slot_count / 4)
        return PK_OK;
    size_t count = b->slot_count ? 2 * b->slot_count : FIRST_SLOT_COUNT;
    slot *slots = reallocarray(b->slots, count, sizeof *slots);
    if (!slots)
        return errors_no_memory();
    memset(slots + b->slot_count, 0, (count - b->slot_count) * sizeof *slots);
    b->slots = slots;
    for (size_t i = count - 1; i > 0 && i >= b->slot_count; i--)
        add_free(b, i);
    b->slot_count = count;
    return PK_OK;
}

static pk_status fill_slot(binding *b, pk_value value, pk_context *context, napi_value *out)
{
    TRY(reserve_slot(b));
    void *index = (void *)b->first_free; /* NOLINT(performance-no-int-to-ptr) */
    napi_ref handle = NULL;
    TRY_JS(napi_create_external(b->env, index, NULL, NULL, out));
    TRY_JS(napi_add_finalizer(b->env, *out, index, finalize, b, &handle));
    slot *taken = &b->slots[b->first_free];
    b->first_free = taken->next_free;
    *taken = (slot){.handle = handle, .value = value, .context = context};
    return PK_OK;
}

pk_status handle_new(binding *b, pk_value value, pk_context *context, napi_value *out)
{
    pk_status status = fill_slot(b, value, context, out);
    if (status != PK_OK) {
        pk_release(value);
        if (context)
            context_finalize(b, context);
    }
    return status;
}

slot *handle_slot(binding *b, napi_value handle)
{
    void *data = NULL;
    if (napi_get_value_external(b->env, handle, &data) != napi_ok)
        return NULL;
    size_t index = (uintptr_t)data;
    return index < b->slot_count && b->slots[index].handle ? &b->slots[index] : NULL;
}

/* Node-API has no call that forces a collection. But V8 collects at once when it is told of more
 * external memory than its heap may hold. Unlike exposing gc(), this changes no process flag. */
void handle_collect(binding *b)
{
    const int64_t more_than_any_heap = (int64_t)1 << 44;
    int64_t total = 0;
    if (napi_adjust_external_memory(b->env, more_than_any_heap, &total) == napi_ok)
        napi_adjust_external_memory(b->env, -more_than_any_heap, &total);
    sweep(b);
}

void handle_release_all(binding *b)
{
    for (size_t i = 1; i < b->slot_count; i++) {
        if (b->slots[i].handle)
            release(b, i);
    }
}
