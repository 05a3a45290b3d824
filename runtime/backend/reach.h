/* reach.h: the arrays that a launch may reach through stored addresses, when they are too many to
 * list with each launch.
 *
 * The set keeps changing while launches are queued, so each launch names the version that it was
 * submitted with. Any thread may call these. All zeros is an empty set. */
#ifndef BACKEND_REACH_H
#define BACKEND_REACH_H

#include "core/range_tree.h"

#include <pthread.h>
#include <stdint.h>

typedef struct reach_entry {
    range_node addresses; /* must be first */
    uint32_t slack;
    uint64_t added, removed; /* the versions that added and removed it */
    struct reach_entry *next_removed;
} reach_entry;

typedef struct {
    pthread_mutex_t lock;
    range_node *entries;
    reach_entry *first_removed, *last_removed;
    uint64_t version; /* only the thread that adds and removes may read it */
} reach_set;

/* NULL if memory ran out. */
reach_entry *reach_add(reach_set *, byte_range addresses, uint32_t slack);
void reach_remove(reach_set *, reach_entry *);

/* Calls `visit` for each entry of that version which overlaps the addresses. */
void reach_visit(reach_set *, uint64_t version, byte_range addresses,
                 void (*visit)(const reach_entry *, void *data), void *data);

/* Frees the entries that only earlier versions have. */
void reach_forget_before(reach_set *, uint64_t version);

#endif
