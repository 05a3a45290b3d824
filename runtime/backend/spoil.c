/* spoil.c: a tree of spoiled spans, each of which holds a reference to its cause.
 *
 * Invariant: a cause lives until it has been seen and has no references. Running out of memory
 * can leave too much spoiled, but never too little. */
#include "backend/spoil.h"

#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Causes. These need the lock. ---- */

static void unlist(spoil_map *map, spoil_cause *cause)
{
    if (!cause->is_unseen)
        return;
    cause->is_unseen = false;
    spoil_cause *before = map->unseen;
    if (before == cause) {
        map->unseen = cause->next_unseen;
        return;
    }
    while (before->next_unseen != cause)
        before = before->next_unseen;
    before->next_unseen = cause->next_unseen;
}

static void list(spoil_map *map, spoil_cause *cause)
{
    spoil_cause *last = map->unseen;
    while (last && last->next_unseen)
        last = last->next_unseen;
    cause->is_unseen = true;
    cause->next_unseen = NULL;
    if (last)
        last->next_unseen = cause;
    else
        map->unseen = cause;
}

static void free_if_done(spoil_map *map, spoil_cause *cause)
{
    if (cause->references || cause->is_unseen || cause == &map->spare_cause)
        return;
    free(cause->message);
    free(cause);
}

/* A failure that no read can meet any more is only counted, so that such failures do not pile
 * up. */
static void release(spoil_map *map, spoil_cause *cause)
{
    if (--cause->references)
        return;
    for (spoil_cause *older = map->unseen; cause->is_unseen && older != cause;
         older = older->next_unseen) {
        if (!older->references && pthread_equal(older->thread, cause->thread)) {
            older->launches += cause->launches;
            unlist(map, cause);
        }
    }
    free_if_done(map, cause);
}

static void describe(const spoil_cause *cause, uint64_t launches)
{
    error_format("%s", cause->message ? cause->message
                                      : "a launch failed, with no memory left to say how");
    if (launches > 1)
        error_format("%s. It was the first of %" PRIu64 " launches to fail", pk_last_error(),
                     launches);
}

/* ---- Spans. These need the lock. ---- */

static bool is_spare(const spoil_map *map, const spoil_span *span)
{
    return (uintptr_t)span - (uintptr_t)map->spare_spans < sizeof map->spare_spans;
}

static void add_span(spoil_map *map, byte_range addresses, spoil_cause *cause)
{
    spoil_span *span = malloc(sizeof *span);
    for (size_t i = 0; !span && i < SPOIL_SPARES; i++)
        span = map->spare_spans[i].cause ? NULL : &map->spare_spans[i];
    if (!span && map->everything)
        return;
    cause->references++;
    map->span_count++;
    if (!span) {
        map->everything = cause;
        return;
    }
    span->cause = cause;
    range_tree_add(&map->spans, &span->addresses, addresses);
}

static spoil_span *first_span(const spoil_map *map, byte_range addresses)
{
    if (!range_size(addresses))
        return NULL;
    return (spoil_span *)range_tree_find(map->spans, addresses, NULL, NULL);
}

static spoil_cause *first_cause(const spoil_map *map, byte_range addresses)
{
    const spoil_span *span = first_span(map, addresses);
    return span ? span->cause : range_size(addresses) ? map->everything : NULL;
}

static void clear(spoil_map *map, byte_range addresses)
{
    for (spoil_span *span; (span = first_span(map, addresses));) {
        byte_range old = span->addresses.range;
        byte_range before = {old.begin, addresses.begin}, after = {addresses.end, old.end};
        bool has_before = old.begin < addresses.begin, has_after = addresses.end < old.end;
        range_tree_remove(&map->spans, &span->addresses);
        if (has_before && has_after)
            add_span(map, before, span->cause);
        if (has_before || has_after) {
            range_tree_add(&map->spans, &span->addresses, has_after ? after : before);
            continue;
        }
        release(map, span->cause);
        span->cause = NULL;
        map->span_count--;
        if (!is_spare(map, span))
            free(span);
    }
}

/* ---- Entry points ---- */

void spoil_free(spoil_map *map)
{
    clear(map, (byte_range){0, SIZE_MAX});
    if (map->everything)
        release(map, map->everything);
    for (spoil_cause *cause; (cause = map->unseen); free_if_done(map, cause))
        unlist(map, cause);
}

spoil_cause *spoil_report(spoil_map *map, const char *message, pthread_t thread,
                          spoil_cause *earlier)
{
    pthread_mutex_lock(&map->lock);
    spoil_cause *cause = earlier && earlier->is_unseen ? earlier : calloc(1, sizeof *cause);
    if (!cause)
        cause = &map->spare_cause;
    else if (cause != earlier && message)
        cause->message = strdup(message);
    if (!cause->is_unseen) {
        cause->launches = 0;
        cause->thread = thread;
        list(map, cause);
    }
    cause->launches++;
    cause->references++;
    pthread_mutex_unlock(&map->lock);
    return cause;
}

spoil_cause *spoil_find(spoil_map *map, byte_range addresses)
{
    if (spoil_is_empty(map))
        return NULL;
    pthread_mutex_lock(&map->lock);
    spoil_cause *cause = first_cause(map, addresses);
    if (cause)
        cause->references++;
    pthread_mutex_unlock(&map->lock);
    return cause;
}

void spoil_release(spoil_map *map, spoil_cause *cause)
{
    if (!cause)
        return;
    pthread_mutex_lock(&map->lock);
    release(map, cause);
    pthread_mutex_unlock(&map->lock);
}

void spoil_mark(spoil_map *map, byte_range addresses, spoil_cause *cause)
{
    if (!range_size(addresses))
        return;
    pthread_mutex_lock(&map->lock);
    clear(map, addresses);
    add_span(map, addresses, cause);
    map->marks++;
    pthread_mutex_unlock(&map->lock);
}

void spoil_clear(spoil_map *map, byte_range addresses)
{
    if (spoil_is_empty(map))
        return;
    pthread_mutex_lock(&map->lock);
    clear(map, addresses);
    pthread_mutex_unlock(&map->lock);
}

void spoil_copy(spoil_map *map, uint64_t to, uint64_t from, size_t size)
{
    if (spoil_is_empty(map))
        return;
    pthread_mutex_lock(&map->lock);
    clear(map, (byte_range){to, to + size});
    byte_range rest = {from, from + size};
    for (const spoil_span *span; (span = first_span(map, rest));) {
        byte_range part = range_intersect(span->addresses.range, rest);
        add_span(map, (byte_range){part.begin - from + to, part.end - from + to}, span->cause);
        rest.begin = part.end;
    }
    pthread_mutex_unlock(&map->lock);
}

byte_range spoil_first(spoil_map *map, byte_range addresses)
{
    byte_range found = {addresses.end, addresses.end};
    if (spoil_is_empty(map))
        return found;
    pthread_mutex_lock(&map->lock);
    const spoil_span *span = first_span(map, addresses);
    if (map->everything || span)
        found = map->everything ? addresses : range_intersect(span->addresses.range, addresses);
    pthread_mutex_unlock(&map->lock);
    return found;
}

pk_status spoil_check(spoil_map *map, byte_range addresses)
{
    if (spoil_is_empty(map))
        return PK_OK;
    pthread_mutex_lock(&map->lock);
    spoil_cause *cause = first_cause(map, addresses);
    if (cause) {
        describe(cause, cause->launches);
        error_format("%s. These elements depend on that launch, and cannot be read until they are "
                     "overwritten",
                     pk_last_error());
        if (!error_is_paused())
            unlist(map, cause);
    }
    pthread_mutex_unlock(&map->lock);
    return cause ? PK_ERR_FAULT : PK_OK;
}

pk_status spoil_raise_unseen(spoil_map *map, bool of_any_thread)
{
    if (!map->unseen)
        return PK_OK;
    pthread_mutex_lock(&map->lock);
    spoil_cause *first = NULL;
    uint64_t launches = 0;
    for (spoil_cause *cause = map->unseen, *next; cause; cause = next) {
        next = cause->next_unseen;
        if (!of_any_thread && !pthread_equal(cause->thread, pthread_self()))
            continue;
        launches += cause->launches;
        unlist(map, cause);
        if (first)
            free_if_done(map, cause);
        else
            first = cause;
    }
    if (first) {
        describe(first, launches);
        free_if_done(map, first);
    }
    pthread_mutex_unlock(&map->lock);
    return launches ? PK_ERR_FAULT : PK_OK;
}
