/* block.h: runs the blocks of one launch. Any number of threads may share the work.
 *
 * Blocks start in index order, and each stays on one thread until it ends. So a block may wait for
 * any earlier block. If a block keeps waiting, later blocks are started on the same thread.
 * If the blocks of a cluster reach each other, they start together, and take turns on one thread.
 */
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
    u8 cluster_size[3]; /* all 1 unless it has clusters */
    bool has_clusters;
    u64 workspace; /* the grid barrier of cooperative groups */
    const void *args;
    cpu_heap *heap;
    task_outcome outcome; /* includes the memory that the launch may use */
    bool is_strict;
    bool is_cooperative; /* if so, one thread runs all the blocks in turns */
    interrupt_watch interrupts;
    u64 id, block_count;
    _Atomic u64 next_block;
    /* The first failure stops the launch. Read `failure` only after the launch has ended. It stays
     * NULL if there was no memory for the message. */
    atomic_bool has_failed;
    char *failure;
} grid_run;

/* One thread's memory for the block that it is running. A zeroed struct is empty. */
typedef struct {
    void *memory;
    size_t size;
    race_watch *races;
} block_scratch;

/* Runs blocks until none is left to start. If `tick` is not NULL, it is called after each round of
 * warp turns, until it returns false. */
void block_run_all(grid_run *, block_scratch *, bool (*tick)(void *), void *tick_data);

void block_scratch_free(block_scratch *);

/* How many blocks start together. */
static inline u32 block_group_size(const grid_run *run)
{
    const u8 *size = run->cluster_size;
    return run->kernel->layout.joins_blocks ? size[0] * size[1] * size[2] : 1;
}

/* Whether the kernel has a store that may write outside its arguments and its module's
 * variables. */
bool bounds_may_write_elsewhere(const grid_run *);

/* For the helpers that translated code calls. A report reads "kernel 'k' WHAT in block
 * (0, 0, 0), thread (0, 0, 0): DETAIL". */
grid_run *block_run_of(const cpu_warp *);
void block_fault(const cpu_warp *, u32 lane, const char *what, const char *detail);
void block_warn(const cpu_warp *, u32 lane, const char *what, const char *detail,
                const char *advice);

#endif
