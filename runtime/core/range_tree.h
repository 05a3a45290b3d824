/* range_tree.h: a set of ranges that may overlap, with O(log n) operations.
 * A tree is a pointer to its root, and NULL is empty. The caller does any locking. */
#ifndef CORE_RANGE_TREE_H
#define CORE_RANGE_TREE_H

#include "core/range.h"

/* Embedded in the object that has the range, so adding it allocates nothing and cannot fail. */
typedef struct range_node {
    byte_range range;
    size_t max_end; /* the greatest end in this subtree */
    struct range_node *left, *right;
} range_node;

void range_tree_add(range_node **root, range_node *, byte_range);
void range_tree_remove(range_node **root, range_node *);

/* Returns the first node, by `begin`, that overlaps the range and for which `accepts` returns true;
 * else NULL. If `accepts` is NULL, any overlapping node will do. */
range_node *range_tree_find(range_node *root, byte_range, bool (*accepts)(range_node *, void *data),
                            void *data);

#endif
