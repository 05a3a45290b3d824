/* barriers.c: the barriers of a block and of a cluster.
 *
 * A thread that has exited counts as having reached every barrier. */
#include "backend/cpu/device/block_state.h"

static void open_if_complete(block_state *block, u32 number)
{
    barrier *b = &block->barriers[number];
    if (!b->arrived || b->arrived < (b->expected ? b->expected : block->live_warps))
        return;
    if (block->races && !b->expected)
        order_settle(races_order(block->races));
    FOR_EACH_LANE (index, b->waiting) {
        warp_state *w = &block->warps[index];
        if (block->races && b->expected)
            order_depart(races_order(block->races), index, w->at_barrier[number], number);
        FOR_EACH_LANE (lane, b->voters ? w->at_barrier[number] : 0) {
            w->view.result[lane] = b->votes;
            w->view.flag[lane] = b->votes == b->voters;
        }
        w->held &= ~w->at_barrier[number];
        w->at_barrier[number] = 0;
    }
    *b = (barrier){0};
}

/* A warp arrives at a barrier when the last of its live lanes does. */
static void arrive_if_complete(warp_state *w, u32 number)
{
    barrier *b = &w->block->barriers[number];
    if (w->live && w->at_barrier[number] == w->live) {
        b->waiting |= 1U << w->view.index;
        b->arrived++;
    }
    open_if_complete(w->block, number);
}

void cpu_barrier(cpu_warp *view, u32 lanes, u32 kind, u32 number, u32 threads)
{
    warp_state *w = (warp_state *)view;
    number %= BARRIER_COUNT;
    if (number >= w->block->barriers_used)
        w->block->barriers_used = number + 1;
    barrier *b = &w->block->barriers[number];
    b->expected = (threads + WARP_SIZE - 1) / WARP_SIZE;
    if (w->races && threads)
        order_arrive(races_order(w->races), view->index, lanes, number);
    if (kind == BARRIER_PASS) {
        /* Count a warp once, when its first live lane passes. */
        b->arrived += (lanes & w->live & (0 - w->live)) != 0;
        open_if_complete(w->block, number);
        return;
    }
    FOR_EACH_LANE (lane, kind == BARRIER_REDUCE ? lanes : 0) {
        b->votes += (u32)view->value[lane];
        b->voters++;
    }
    w->held |= lanes;
    w->at_barrier[number] |= lanes;
    arrive_if_complete(w, number);
}

void cpu_cluster_arrive(cpu_warp *view, u32 lanes)
{
    ((warp_state *)view)->at_cluster_barrier |= lanes;
}

/* Returns whether the lanes may go on. They poll, since no block can wake another. */
u32 cpu_cluster_wait(cpu_warp *view, u32 lanes)
{
    block_state *first = ((warp_state *)view)->block, *block = first;
    if (!(((warp_state *)view)->at_cluster_barrier & lanes))
        return true;
    u32 absent = 0;
    do
        for (u32 i = 0; i < block->warp_count && !absent; i++)
            absent = block->warps[i].live & ~block->warps[i].at_cluster_barrier;
    while ((block = block->next_in_cluster) != first);
    if (absent) {
        cpu_poll(view, lanes, POLL_LIMIT);
        view->budget = -1;
        return false;
    }
    do
        for (u32 i = 0; i < block->warp_count; i++)
            block->warps[i].at_cluster_barrier = 0;
    while ((block = block->next_in_cluster) != first);
    return true;
}

void cpu_exit(cpu_warp *view, u32 lanes)
{
    warp_state *w = (warp_state *)view;
    if (w->races)
        races_judge_last_store(w->races);
    w->live &= ~lanes;
    w->block->live_warps -= !w->live;
    warp_settle_meetings(w);
    for (u32 number = 0; number < w->block->barriers_used; number++)
        if (w->at_barrier[number] || w->block->barriers[number].arrived)
            arrive_if_complete(w, number);
}
