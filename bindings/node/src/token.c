/* token.c: ties runtime values and contexts to JavaScript's garbage collector.
 *
 * Node runs finalizers only when the event loop turns, which a synchronous loop never lets it do.
 * But a weak reference reads as empty as soon as its object is collected. So all tokens are in a
 * table, which is swept when it is full and when the runtime wants memory back. */
#include "binding.h"

#include <string.h>

enum { FIRST_SLOT_COUNT = 1024 };

/* Slot 0 is never used, so that 0 can end the list of free ones. */
static void add_free(binding *b, size_t index)
{
    b->slots[index] = (slot){.next_free = b->first_free};
    b->first_free = index;
}

static void release(binding *b, size_t index)
{
    slot old = b->slots[index];
    add_free(b, index);
    if (old.token)
        napi_delete_reference(b->env, old.token);
    pk_release(old.value);
    if (old.context)
        context_close_unasked(b, old.context);
}

static bool release_if_collected(binding *b, size_t index)
{
    napi_handle_scope scope = NULL;
    napi_value token = NULL;
    if (!b->slots[index].token || napi_open_handle_scope(b->env, &scope) != napi_ok)
        return false;
    bool is_collected =
        napi_get_reference_value(b->env, b->slots[index].token, &token) == napi_ok && !token;
    napi_close_handle_scope(b->env, scope);
    if (is_collected)
        release(b, index);
    return is_collected;
}

/* A sweep may have come first, and the slot may have a new token since. */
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

static pk_status make_room(binding *b)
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

static pk_status occupy(binding *b, pk_value value, pk_context *context, napi_value *out)
{
    TRY(make_room(b));
    void *index = (void *)b->first_free; /* NOLINT(performance-no-int-to-ptr) */
    napi_ref token = NULL;
    TRY_JS(napi_create_external(b->env, index, NULL, NULL, out));
    TRY_JS(napi_add_finalizer(b->env, *out, index, finalize, b, &token));
    slot *taken = &b->slots[b->first_free];
    b->first_free = taken->next_free;
    *taken = (slot){.token = token, .value = value, .context = context};
    return PK_OK;
}

pk_status token_new(binding *b, pk_value value, pk_context *context, napi_value *out)
{
    pk_status status = occupy(b, value, context, out);
    if (status != PK_OK) {
        pk_release(value);
        if (context)
            context_close_unasked(b, context);
    }
    return status;
}

slot *token_slot(binding *b, napi_value token)
{
    void *data = NULL;
    if (napi_get_value_external(b->env, token, &data) != napi_ok)
        return NULL;
    size_t index = (uintptr_t)data;
    return index < b->slot_count && b->slots[index].token ? &b->slots[index] : NULL;
}

pk_status token_value(binding *b, napi_value token, pk_value *out)
{
    const slot *found = token_slot(b, token);
    if (!found)
        return errors_fail(PK_ERR_TYPE, "this is no polykern value");
    *out = found->value;
    return PK_OK;
}

/* Node-API has no call that collects, but V8 does so at once when it is told of more external
 * memory than its heap may hold. This changes no flag of the process, as exposing gc() would. */
void token_collect(binding *b)
{
    const int64_t more_than_any_heap = (int64_t)1 << 44;
    int64_t total = 0;
    if (napi_adjust_external_memory(b->env, more_than_any_heap, &total) == napi_ok)
        napi_adjust_external_memory(b->env, -more_than_any_heap, &total);
    sweep(b);
}

void token_release_all(binding *b)
{
    for (size_t i = 1; i < b->slot_count; i++) {
        if (b->slots[i].token)
            release(b, i);
    }
}
