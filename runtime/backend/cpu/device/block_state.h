/* block_state.h: a running block, which block.c schedules and barriers.c holds back. */
#ifndef CPU_DEVICE_BLOCK_STATE_H
#define CPU_DEVICE_BLOCK_STATE_H

#include "backend/cpu/device/block.h"
#include "backend/cpu/device/warp.h"

typedef struct {
    u32 arrived, expected; /* in warps; an `expected` of 0 means all live warps */
    u32 waiting;           /* a mask of warps */
    u32 votes, voters;
} barrier;

typedef struct block_state {
    grid_run *run;
    warp_state *warps;
    struct block_state *next_in_cluster; /* a ring of the blocks that started together */
    race_watch *races;
    u32 thread_count, warp_count, live_warps;
    /* Rounds in which some warp polled, and consecutive rounds in which all polled or slept. */
    u32 polling_rounds, idle_rounds;
    barrier barriers[BARRIER_COUNT];
    u32 barriers_used; /* barriers from this number on are still zero */
    bool (*tick)(void *);
    void *tick_data;
    u32 rounds;
    u64 timed_from; /* 0 unless the kernel is being timed */
} block_state;

#endif
