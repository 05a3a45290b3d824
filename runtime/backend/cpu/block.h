/* block.h: runs the blocks of one launch, on however many threads call in.
 *
 * Blocks start in index order, and each stays on its thread to its end, so a
 * block may wait for any earlier one. */
#ifndef CPU_BLOCK_H
#define CPU_BLOCK_H

#include "backend/cpu/module.h"

#include <stdatomic.h>

enum { FAULT_MESSAGE_MAX = 1024 };

/* The first failure on a device. Once it is raised, all kernels stop. The message
 * is whole by the time the launch that raised it has ended. */
typedef struct {
    atomic_bool raised;
    char message[FAULT_MESSAGE_MAX];
} fault_record;

typedef struct grid_run {
    const cpu_kernel *kernel;
    u32 grid_size[3], block_size[3], dynamic_shared_size;
    bool is_cooperative; /* one thread runs all the blocks, by turns */
    u64 workspace;       /* the barrier that cooperative groups keep for a grid */
    const void *args;
    fault_record *fault;
    u64 block_count;
    _Atomic u64 next_block;
} grid_run;

/* A thread's memory for the block that it runs. All zeros is empty. */
typedef struct {
    void *memory;
    size_t size;
} block_scratch;

/* Returns when no block is left to start. `tick`, if given, is called every so
 * often, even from within a block, until it returns false. */
void block_run_all(grid_run *, block_scratch *, bool (*tick)(void *), void *tick_data);

void block_scratch_free(block_scratch *);

#endif
