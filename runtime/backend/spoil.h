/* spoil.h: which bytes hold no valid result, because a launch failed or was refused.
 *
 * Bytes are known by address, on the host and on every device. They stay spoiled until they are
 * overwritten, and copying them spoils the copy. Whoever changes memory updates the map at that
 * moment in the order of tasks: the CPU back end as it runs them, the scheduler as it submits them
 * to a GPU, and the array layer for the host.
 *
 * Any thread may call anything. All zeros is an empty map. */
#ifndef BACKEND_SPOIL_H
#define BACKEND_SPOIL_H

#include "core/range_tree.h"
#include "polykern.h"

#include <pthread.h>
#include <stdatomic.h>

/* One failure, or several that are reported as one. */
typedef struct spoil_cause {
    struct spoil_cause *next_unseen;
    char *message; /* NULL if there was no memory for it */
    uint64_t launches;
    size_t references;
    pthread_t thread; /* the thread that submitted the launch */
    bool is_unseen;
} spoil_cause;

typedef struct {
    range_node addresses; /* must be first */
    spoil_cause *cause;   /* NULL in a spare that is not in use */
} spoil_span;

enum { SPOIL_SPARES = 16 };

typedef struct spoil_map {
    pthread_mutex_t lock;
    atomic_size_t span_count;
    _Atomic uint64_t marks;      /* calls of spoil_mark() so far */
    range_node *spans;           /* disjoint */
    spoil_cause *_Atomic unseen; /* oldest first */
    /* Spares. A launch may have failed for lack of memory, so recording that must not allocate. */
    spoil_cause spare_cause;
    spoil_span spare_spans[SPOIL_SPARES];
    spoil_cause *everything; /* set once the spares have run out: then all bytes are spoiled */
} spoil_map;

void spoil_free(spoil_map *);

static inline bool spoil_is_empty(const spoil_map *map)
{
    return atomic_load_explicit(&map->span_count, memory_order_acquire) == 0;
}

/* ---- Causes. The caller releases those that it is given. ---- */

/* Records a failure that no call has raised yet. If `earlier` has not been raised either, the two
 * are reported as one. `earlier` and `message` may be NULL. */
spoil_cause *spoil_report(spoil_map *, const char *message, pthread_t, spoil_cause *earlier);

/* The cause of the first spoiled byte, or NULL. */
spoil_cause *spoil_find(spoil_map *, byte_range);

/* Accepts NULL. */
void spoil_release(spoil_map *, spoil_cause *);

/* ---- Bytes ---- */

void spoil_mark(spoil_map *, byte_range, spoil_cause *);
void spoil_clear(spoil_map *, byte_range);

/* The two ranges do not overlap. */
void spoil_copy(spoil_map *, uint64_t to, uint64_t from, size_t size);

/* The first stretch of spoiled bytes in the range; an empty one at its end if there is none. */
byte_range spoil_first(spoil_map *, byte_range);

/* ---- Errors. Each gives PK_ERR_FAULT or PK_OK, and what it raises counts as seen. ---- */

/* Fails if any of the bytes is spoiled. */
pk_status spoil_check(spoil_map *, byte_range);

/* Fails if there are failures that no call has raised: those of any thread, or only of this one. */
pk_status spoil_raise_unseen(spoil_map *, bool of_any_thread);

#endif
