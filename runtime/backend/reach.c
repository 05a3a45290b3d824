/* reach.c: a removed entry stays in the tree until no queued launch can still need it. */
#include "backend/reach.h"

#include <stdlib.h>

reach_entry *reach_add(reach_set *set, byte_range addresses, uint32_t slack)
{
    reach_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    pthread_mutex_lock(&set->lock);
    *entry = (reach_entry){.slack = slack, .added = ++set->version, .removed = UINT64_MAX};
    range_tree_add(&set->entries, &entry->addresses, addresses);
    pthread_mutex_unlock(&set->lock);
    return entry;
}

void reach_remove(reach_set *set, reach_entry *entry)
{
    pthread_mutex_lock(&set->lock);
    entry->removed = ++set->version;
    *(set->first_removed ? &set->last_removed->next_removed : &set->first_removed) = entry;
    set->last_removed = entry;
    pthread_mutex_unlock(&set->lock);
}

typedef struct {
    uint64_t version;
    void (*visit)(const reach_entry *, void *data);
    void *data;
} visitor;

static bool visit_if_present(range_node *node, void *data)
{
    const visitor *v = data;
    const reach_entry *entry = (reach_entry *)node;
    if (entry->added <= v->version && v->version < entry->removed)
        v->visit(entry, v->data);
    return false;
}

void reach_visit(reach_set *set, uint64_t version, byte_range addresses,
                 void (*visit)(const reach_entry *, void *data), void *data)
{
    pthread_mutex_lock(&set->lock);
    range_tree_find(set->entries, addresses, visit_if_present, &(visitor){version, visit, data});
    pthread_mutex_unlock(&set->lock);
}

void reach_forget_before(reach_set *set, uint64_t version)
{
    pthread_mutex_lock(&set->lock);
    for (reach_entry *entry; (entry = set->first_removed) && entry->removed <= version;) {
        set->first_removed = entry->next_removed;
        range_tree_remove(&set->entries, &entry->addresses);
        free(entry);
    }
    pthread_mutex_unlock(&set->lock);
}
