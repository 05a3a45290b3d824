/* block.h: runs the blocks of one launch, on however many threads call in.
 *
 * Blocks start in index order, and each stays on its thread to its end, so a
 * block may wait for any earlier one. One that keeps waiting has later ones started beside it. */
#ifndef CPU_DEVICE_BLOCK_H
#define CPU_DEVICE_BLOCK_H

#include "backend/cpu/check/races.h"
#include "backend/cpu/device/heap.h"
#include "backend/cpu/interrupt.h"
#include "backend/cpu/module.h"
#include "backend/cpu/outcome.h"

#include <stdatomic.h>

enum { FAULT_MESSAGE_MAX = 1024 };

typedef struct grid_run {
    cpu_kernel *kernel;
    u32 grid_size[3], block_size[3], dynamic_shared_size;
    bool is_cooperative; /* one thread runs all the blocks, by turns */
    u64 workspace;       /* the barrier that cooperative groups keep for a grid */
    const void *args;
    cpu_heap *heap;
    task_outcome outcome; /* has the memory that it may use */
    bool is_strict;
    interrupt_watch interrupts;
    u64 block_count;
    _Atomic u64 next_block;
    /* The first failure stops the launch. Its message is whole once the launch has ended,
     * and stays NULL if there is no memory for it. */
    atomic_bool has_failed;
    char *failure;
} grid_run;

/* A thread's memory for the block that it runs. All zeros is empty. */
typedef struct {
    void *memory;
    size_t size;
    race_watch *races;
} block_scratch;

/* Returns when no block is left to start. `tick`, if given, is called every so
 * often, even from within a block, until it returns false. */
void block_run_all(grid_run *, block_scratch *, bool (*tick)(void *), void *tick_data);

void block_scratch_free(block_scratch *);

/* Whether the kernel has a store that may go elsewhere than to its arguments and variables. */
bool bounds_may_write_elsewhere(const grid_run *);

/* For the helpers that translated code calls. A report reads "kernel 'k' WHAT in block
 * (0, 0, 0), thread (0, 0, 0): DETAIL". */
grid_run *block_run_of(const cpu_warp *);
void block_fault(const cpu_warp *, u32 lane, const char *what, const char *detail);
void block_warn(const cpu_warp *, u32 lane, const char *what, const char *detail,
                const char *advice);

#endif
