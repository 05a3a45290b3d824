/* escape.c: moves buffers between the context's three lists: private, escaped and grouped.
 *
 * Invariant: the last task on a grouped buffer is one that wrote `array_context.group`. */
#include "array/escape.h"

/* A launch gives this many escaped buffers an access of their own. The rest are grouped. */
enum { LISTED = 16 };

void escape_begin(buffer *b)
{
    if (b->is_escaped)
        return;
    b->is_escaped = true;
    b->arrays->listed_count++;
    replica_unlist(&b->replicas[0]);
    buffer_move_to(b, &b->arrays->escaped_buffers);
    range_tree_add(&b->arrays->escaped_addresses, &b->addresses,
                   range_at(buffer_fixed_block(b)->address, b->size));
}

void escape_forget(buffer *b)
{
    if (!b->is_escaped)
        return;
    escape_ungroup(b);
    b->is_escaped = false;
    b->arrays->listed_count--;
    b->arrays->kept_bytes -= b->is_kept ? b->size : 0;
    range_tree_remove(&b->arrays->escaped_addresses, &b->addresses);
}

void escape_end_if_unneeded(buffer *b)
{
    if (!b->is_escaped || b->shares || b->is_kept || b->is_stored || b->is_module_variable)
        return;
    escape_forget(b);
    buffer_move_to(b, &b->arrays->private_buffers);
    replica_list(&b->replicas[0], &b->arrays->devices[0].lru);
}

void escape_keep(buffer *b)
{
    if (b->is_kept || !b->is_escaped)
        return;
    b->is_kept = true;
    b->arrays->kept_bytes += b->size;
    object_retain(&b->base);
}

/* ---- The group ---- */

bool escape_uses_group(const array_context *arrays)
{
    return arrays->grouped_buffers || arrays->listed_count > LISTED;
}

static void join_group(buffer *b)
{
    array_context *arrays = b->arrays;
    if (arrays->sched->backend->info.checks_accesses &&
        !(b->reach_entry = reach_add(&arrays->reach, b->addresses.range,
                                     b->is_module_variable ? 0 : POOL_SLACK)))
        return;
    b->is_grouped = true;
    arrays->listed_count--;
    buffer_move_to(b, &arrays->grouped_buffers);
}

void escape_leave_group(buffer *b)
{
    array_context *arrays = b->arrays;
    sched_inherit(arrays->sched, &buffer_fixed_block(b)->resource, &arrays->group);
    if (b->reach_entry)
        reach_remove(&arrays->reach, b->reach_entry);
    b->reach_entry = NULL;
    b->is_grouped = false;
    arrays->listed_count++;
    buffer_move_to(b, &arrays->escaped_buffers);
}

/* Shared buffers stay listed, since each needs its fences. */
void escape_group_the_rest(array_context *arrays)
{
    size_t kept = 0;
    for (buffer *b = arrays->escaped_buffers, *next; b; b = next) {
        next = b->next;
        if (!b->shares && !b->holds && ++kept > LISTED)
            join_group(b);
    }
}

/* ---- Finding an address ---- */

typedef struct {
    uint64_t older_than; /* a subject's number */
    buffer *newest;
} escaped_search;

static bool consider_escaped(range_node *node, void *data)
{
    escaped_search *search = data;
    buffer *b = (buffer *)((char *)node - offsetof(buffer, addresses));
    if (b->subject.number < search->older_than &&
        (!search->newest || b->subject.number > search->newest->subject.number))
        search->newest = b;
    return false;
}

buffer *escape_find_near(const array_context *arrays, uint64_t address)
{
    escaped_search search = {UINT64_MAX};
    range_tree_find(arrays->escaped_addresses, range_at(address - POOL_SLACK / 2, POOL_SLACK),
                    consider_escaped, &search);
    return search.newest;
}

/* Imports may overlap. Then the address belongs to the newest one that is alive. */
buffer *escape_find(array_context *arrays, uint64_t address, size_t *offset)
{
    for (uint64_t older_than = UINT64_MAX;;) {
        escaped_search search = {older_than};
        range_tree_find(arrays->escaped_addresses, (byte_range){address, address + 1},
                        consider_escaped, &search);
        buffer *b = search.newest;
        if (!b)
            return NULL;
        *offset = address - b->addresses.range.begin;
        if (object_retain_if_alive(&b->base))
            return b;
        older_than = b->subject.number;
    }
}

pk_status escape_find_address(array_context *arrays, uint64_t address, buffer **out, size_t *offset)
{
    TRY(sched_lock_if_open(arrays->sched));
    *out = escape_find(arrays, address, offset);
    bool is_stray = !*out && pool_contains(&arrays->devices[0].pool, address);
    sched_unlock(arrays->sched);
    return is_stray ? error_set(PK_ERR_VALUE,
                                "the address is on the device, but in no array: was it freed?")
                    : PK_OK;
}
