/* range_tree.h: a set of ranges, which may overlap, where each step costs the log of their number.
 * A tree is a pointer to its root, and NULL is empty. Its owner guards it. */
#ifndef CORE_RANGE_TREE_H
#define CORE_RANGE_TREE_H

#include "core/range.h"

/* Lies inside the thing that has the range, so that adding it cannot fail. */
typedef struct range_node {
    byte_range range;
    size_t reach; /* the greatest end here or below */
    struct range_node *left, *right;
} range_node;

void range_tree_add(range_node **root, range_node *, byte_range);
void range_tree_remove(range_node **root, range_node *);

/* Offers `accepts` the nodes that overlap the range, in the order of their beginnings, and gives
 * the first that it takes; or NULL. Without `accepts`, the first is taken. */
range_node *range_tree_find(range_node *root, byte_range, bool (*accepts)(range_node *, void *data),
                            void *data);

#endif
