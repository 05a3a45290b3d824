/* range_tree.c: an interval tree, balanced as a treap whose priorities are hashes of addresses.
 *
 * Recursion is as deep as the tree. NOLINTBEGIN(misc-no-recursion) */
#include "core/range_tree.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t priority_of(const range_node *n)
{
    uintptr_t address = (uintptr_t)n;
    return XXH3_64bits(&address, sizeof address);
}

static bool precedes(const range_node *a, const range_node *b)
{
    if (a->range.begin != b->range.begin)
        return a->range.begin < b->range.begin;
    return (uintptr_t)a < (uintptr_t)b;
}

static range_node *update_max_end(range_node *n)
{
    n->max_end = n->range.end;
    if (n->left && n->left->max_end > n->max_end)
        n->max_end = n->left->max_end;
    if (n->right && n->right->max_end > n->max_end)
        n->max_end = n->right->max_end;
    return n;
}

/* All of `left` precedes all of `right`. */
static range_node *join(range_node *left, range_node *right)
{
    if (!left || !right)
        return left ? left : right;
    if (priority_of(left) > priority_of(right)) {
        left->right = join(left->right, right);
        return update_max_end(left);
    }
    right->left = join(left, right->left);
    return update_max_end(right);
}

/* Splits a tree into the nodes before `at` and those after it. `at` itself is in neither. */
static void split(range_node *root, const range_node *at, range_node **before, range_node **after)
{
    if (!root || root == at) {
        *before = root ? root->left : NULL;
        *after = root ? root->right : NULL;
    } else if (precedes(root, at)) {
        split(root->right, at, &root->right, after);
        *before = update_max_end(root);
    } else {
        split(root->left, at, before, &root->left);
        *after = update_max_end(root);
    }
}

void range_tree_add(range_node **root, range_node *n, byte_range range)
{
    range_node *before, *after;
    *n = (range_node){range, range.end};
    split(*root, n, &before, &after);
    *root = join(join(before, n), after);
}

void range_tree_remove(range_node **root, range_node *n)
{
    range_node *before, *after;
    split(*root, n, &before, &after);
    *root = join(before, after);
}

range_node *range_tree_find(range_node *root, byte_range range,
                            bool (*accepts)(range_node *, void *data), void *data)
{
    for (range_node *n = root; n && n->max_end > range.begin; n = n->right) {
        range_node *earlier = range_tree_find(n->left, range, accepts, data);
        if (earlier || n->range.begin >= range.end)
            return earlier;
        if (range_overlaps(n->range, range) && (!accepts || accepts(n, data)))
            return n;
    }
    return NULL;
}
/* NOLINTEND(misc-no-recursion) */
