/* range_tree_test.c: the tree finds what a plain search of the same ranges does. */
#include "core/range_tree.h"
#include "support/check.h"
#include "support/random.h"

enum { NODES = 200, SPAN = 1000 };

typedef struct {
    byte_range wanted;
    size_t count, last_begin;
} tally;

static bool count_node(range_node *n, void *data)
{
    tally *t = data;
    assert_true(range_overlaps(n->range, t->wanted));
    assert_true(n->range.begin >= t->last_begin);
    t->last_begin = n->range.begin;
    t->count++;
    return false;
}

static byte_range any_range(random_source *seed)
{
    size_t begin = random_below(seed, SPAN);
    return (byte_range){begin, begin + 1 + random_below(seed, random_below(seed, 8) ? 8 : SPAN)};
}

static void finds_just_the_overlapping_ranges_in_order(void **state)
{
    (void)state;
    range_node nodes[NODES], *root = NULL;
    bool is_in[NODES] = {false};
    random_source seed = random_seeded(1);
    for (int step = 0; step < 20000; step++) {
        size_t i = random_below(&seed, NODES);
        if (is_in[i])
            range_tree_remove(&root, &nodes[i]);
        else
            range_tree_add(&root, &nodes[i], any_range(&seed));
        is_in[i] = !is_in[i];

        tally found = {any_range(&seed)};
        size_t count = 0, lowest = SIZE_MAX;
        for (i = 0; i < NODES; i++) {
            if (!is_in[i] || !range_overlaps(nodes[i].range, found.wanted))
                continue;
            count++;
            lowest = nodes[i].range.begin < lowest ? nodes[i].range.begin : lowest;
        }
        assert_null(range_tree_find(root, found.wanted, count_node, &found));
        assert_int_equal(found.count, count);
        const range_node *first = range_tree_find(root, found.wanted, NULL, NULL);
        assert_int_equal(first ? first->range.begin : SIZE_MAX, lowest);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_just_the_overlapping_ranges_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
