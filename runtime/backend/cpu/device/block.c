/* block.c: runs the warps of a block in turns.
 *
 * In each round, every warp that can run gets one turn. A round in which none can run is a
 * deadlock, which is reported as a fault. */
#include "backend/cpu/device/block.h"

#include "backend/cpu/device/block_state.h"
#include "core/error.h"
#include "core/os/clock.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_ALIGNMENT = 1024, SCRATCH_KEPT = 16 << 20, ROUNDS_TIMED_TOGETHER = 256 };
/* A block that polls for this many rounds may be waiting for a later block. So later blocks are
 * started beside it, up to a limit on their memory. */
enum { MAX_IDLE_ROUNDS = 1 << 10, MAX_POLLING_ROUNDS = 1 << 15, MAX_RESIDENT_SCRATCH = 256 << 20 };
/* The system's timers are too coarse for a shorter sleep. */
#define SHORTEST_SLEEP (60 * MICROSECONDS)

grid_run *block_run_of(const cpu_warp *view)
{
    return ((const warp_state *)view)->block->run;
}

static void raise_fault(grid_run *run, const char *what)
{
    if (!atomic_exchange(&run->has_failed, true) &&
        asprintf(&run->failure, "kernel '%.400s' %s", run->kernel->name, what) < 0)
        run->failure = NULL;
}

static text in_thread(const cpu_warp *view, u32 lane, const char *what, const char *detail)
{
    const u32 *block = view->block_index, *size = view->block_size;
    u32 thread = view->index * WARP_SIZE + lane;
    text words = {0};
    text_format(&words, "%s in block (%u, %u, %u), thread (%u, %u, %u): %s", what, block[0],
                block[1], block[2], thread % size[0], thread / size[0] % size[1],
                thread / size[0] / size[1], detail);
    return words;
}

void block_fault(const cpu_warp *view, u32 lane, const char *what, const char *detail)
{
    text words = in_thread(view, lane, what, detail);
    raise_fault(block_run_of(view), text_string(&words));
    text_free(&words);
}

void block_warn(const cpu_warp *view, u32 lane, const char *what, const char *detail,
                const char *advice)
{
    text words = in_thread(view, lane, what, detail);
    error_warn("kernel '%s' %s. %s", block_run_of(view)->kernel->name, text_string(&words), advice);
    text_free(&words);
}

void cpu_fault(cpu_warp *view, u32 lane, u32 kind, const char *where)
{
    static const char *const names[] = {
        [FAULT_TRAP] = "trapped",
        [FAULT_STACK] = "overflowed its stack",
        [FAULT_BRANCH] = "branched outside its table",
        [FAULT_CALL] = "called through a pointer to no function of that type",
        [FAULT_FREE] = "freed what malloc did not give, or what was already free,",
    };
    block_fault(view, lane, names[kind], where);
}

void cpu_assert_failed(cpu_warp *view, u32 lane, u64 condition, u64 file, u32 line)
{
    char detail[FAULT_MESSAGE_MAX / 2];
    snprintf(detail, sizeof detail, "%.200s:%u: %.280s", (const char *)cpu_pointer(file), line,
             (const char *)cpu_pointer(condition));
    block_fault(view, lane, "failed an assertion", detail);
}

static void report_deadlock(const block_state *block)
{
    const warp_state *stuck = NULL;
    for (const warp_state *w = block->warps; w < block->warps + block->warp_count; w++)
        if (w->live && (!stuck || (w->meeting && !stuck->meeting)))
            stuck = w;
    if (stuck && stuck->meeting)
        block_fault(&stuck->view, (u32)__builtin_ctz(stuck->meeting), "deadlocked",
                    "the mask of a warp operation names lanes that never reach it");
    else if (stuck)
        block_fault(&stuck->view, (u32)__builtin_ctz(stuck->live), "deadlocked",
                    "it waits at a barrier that other threads never reach");
}

static void sleep_until(u64 wake_ns)
{
    struct timespec until = clock_timespec(wake_ns);
    if (wake_ns > clock_now_ns() + SHORTEST_SLEEP)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    else
        sched_yield();
}

static bool stopped(const grid_run *run)
{
    return atomic_load_explicit(&run->has_failed, memory_order_relaxed);
}

static void count_time(block_state *block)
{
    native_code *code = &block->run->kernel->native;
    u64 now = native_needs_timing(code) ? clock_now_ns() : 0;
    if (now && block->timed_from)
        native_add_time(code, now - block->timed_from);
    block->timed_from = now;
}

static void run_round(block_state *block)
{
    if (block->rounds++ % ROUNDS_TIMED_TOGETHER == 0)
        count_time(block);
    bool ran = false, any_polls = false, all_poll = true;
    u64 first_wake = UINT64_MAX;
    if (interrupt_is_due(&block->run->interrupts))
        raise_fault(block->run, BACKEND_STOPPED);
    for (warp_state *w = block->warps; w < block->warps + block->warp_count; w++) {
        if (!(w->live & ~w->held))
            continue;
        if (w->wake_ns && w->wake_ns > clock_now_ns()) {
            first_wake = w->wake_ns < first_wake ? w->wake_ns : first_wake;
            continue;
        }
        if (stopped(block->run))
            return;
        w->wake_ns = 0;
        w->is_polling = false;
        w->view.budget = TURN_BUDGET;
        /* Load it first: GCC 12 compiles a call through an atomic pointer with a plain load. */
        cpu_entry entry = block->run->kernel->native.entry;
        entry(&w->view);
        ran = true;
        any_polls |= w->is_polling;
        all_poll &= w->is_polling || w->wake_ns;
    }
    block->polling_rounds += any_polls;
    block->idle_rounds = all_poll ? block->idle_rounds + ran : 0;
    if (!ran && first_wake == UINT64_MAX)
        report_deadlock(block);
    else if (!ran)
        sleep_until(first_wake);
}

static void empty_stacks(const cpu_warp *view)
{
    u64 *frames = cpu_pointer(view->registers + REGISTER_FRAME);
    u64 stacks = view->stacks, stack_size = view->stack_size;
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        frames[lane] = stacks + lane * stack_size;
    memset(cpu_pointer(view->registers + REGISTER_ALLOCATED), 0, WARP_SIZE * sizeof(u32));
}

/* Finds a block's position in the grid, and returns its rank in its cluster. Blocks that start
 * together have consecutive indices. */
static u32 place_block(const grid_run *run, u64 index, u32 position[3])
{
    u32 together = block_group_size(run), within = (u32)(index % together), rank = 0, weight = 1;
    index /= together;
    for (int axis = 0; axis < 3; axis++) {
        u32 side = together > 1 ? run->cluster_size[axis] : 1, count = run->grid_size[axis] / side;
        position[axis] = (u32)(index % count) * side + within % side;
        index /= count;
        within /= side;
        rank += position[axis] % run->cluster_size[axis] * weight;
        weight *= run->cluster_size[axis];
    }
    return rank;
}

static void start_block(block_state *block, u64 index)
{
    const grid_run *run = block->run;
    u64 row = index / run->grid_size[0];
    u32 position[3] = {(u32)(index % run->grid_size[0]), (u32)(row % run->grid_size[1]),
                       (u32)(row / run->grid_size[1])};
    u32 rank = run->has_clusters ? place_block(run, index, position) : 0;
    for (u32 i = 0; i < block->warp_count; i++) {
        warp_state *w = &block->warps[i];
        u32 left = block->thread_count - i * WARP_SIZE;
        warp_start(w, run->kernel->layout.start, left < WARP_SIZE ? (1U << left) - 1 : UINT32_MAX);
        memcpy(w->view.block_index, position, sizeof position);
        w->view.rank = rank;
        w->at_cluster_barrier = 0;
        if (run->kernel->layout.moves_stack) /* a thread may have exited inside a call */
            empty_stacks(&w->view);
    }
    const kernel_layout *layout = &run->kernel->layout;
    memset(cpu_pointer(block->warps->view.shared + layout->group_scratch), 0,
           layout->group_scratch_size);
    memset(block->barriers, 0, block->barriers_used * sizeof *block->barriers);
    if (block->races)
        races_start_block(block->races, layout->group_scratch, layout->group_scratch_size);
    block->live_warps = block->warp_count;
    block->polling_rounds = block->idle_rounds = 0;
}

static bool seems_stuck(const block_state *block)
{
    return block->live_warps &&
           (block->idle_rounds >= MAX_IDLE_ROUNDS || block->polling_rounds >= MAX_POLLING_ROUNDS);
}

static void run_interleaved(grid_run *run, block_state *first, u64 more);

static void run_block(block_state *block, u64 index)
{
    start_block(block, index);
    while (block->live_warps && !stopped(block->run)) {
        run_round(block);
        if (block->tick && !block->tick(block->tick_data))
            block->tick = NULL;
        if (seems_stuck(block))
            run_interleaved(block->run, block, 0);
    }
}

/* Sets threadIdx for every warp. Lanes past the block's end get numbers too, which keeps the
 * register linear in a partial warp. */
static void set_thread_indices(const block_state *block)
{
    const u32 *size = block->run->block_size;
    u32 position[3] = {0};
    for (u32 i = 0; i < block->warp_count; i++) {
        cpu_register *tid[3];
        for (u32 axis = 0; axis < 3; axis++)
            tid[axis] =
                cpu_pointer(block->warps[i].view.registers + REGISTER_TID + axis * TID_SIZE);
        bool is_one_row = position[0] + WARP_SIZE <= size[0] || size[1] * size[2] == 1;
        for (u32 axis = 0; axis < 3; axis++) {
            tid[axis]->base = position[axis];
            tid[axis]->step = axis == 0;
            tid[axis]->form = is_one_row ? FORM_BOTH : FORM_SPREAD;
        }
        if (is_one_row) {
            u32 x = position[0], y = position[1], z = position[2];
            for (u32 lane = 0; lane < WARP_SIZE; lane++) {
                tid[0]->lanes.narrow[lane] = x + lane;
                tid[1]->lanes.narrow[lane] = y;
                tid[2]->lanes.narrow[lane] = z;
            }
            position[0] += WARP_SIZE - 1;
        }
        for (u32 lane = is_one_row ? WARP_SIZE - 1 : 0; lane < WARP_SIZE; lane++) {
            for (u32 axis = 0; axis < 3; axis++)
                tid[axis]->lanes.narrow[lane] = position[axis];
            for (u32 axis = 0; axis < 3 && ++position[axis] == size[axis]; axis++)
                position[axis] = 0;
        }
    }
}

static bool reserve(block_scratch *scratch, size_t size)
{
    if (scratch->memory && scratch->size >= size)
        return true;
    block_scratch_free(scratch);
    scratch->memory = aligned_alloc(SCRATCH_ALIGNMENT, size);
    scratch->size = scratch->memory ? size : 0;
    return scratch->memory != NULL;
}

/* Divides the scratch memory into warp states, windows, registers, stacks and shared memory. */
static bool lay_out(block_state *block, block_scratch *scratch)
{
    const grid_run *run = block->run;
    const kernel_layout *layout = &run->kernel->layout;
    u64 count = block->warp_count, warp_stacks = WARP_SIZE * layout->stack_size;
    u64 shared_size = layout->dynamic_shared_offset + run->dynamic_shared_size;
    u64 windows = count * sizeof(warp_state),
        windows_size = layout->site_count * sizeof(cpu_window);
    u64 registers = cpu_align(windows + windows_size, SCRATCH_ALIGNMENT);
    u64 stacks = cpu_align(registers + count * layout->registers_size, SCRATCH_ALIGNMENT);
    u64 shared = cpu_align(stacks + count * warp_stacks, SCRATCH_ALIGNMENT);
    if (!reserve(scratch, cpu_align(shared + shared_size + 1, SCRATCH_ALIGNMENT)))
        return false;

    races_free(scratch->races);
    block->races = scratch->races = NULL;
    if (layout->watches_races &&
        !(block->races = scratch->races = races_create(block->warp_count, shared_size)))
        return false;

    u64 base = (uintptr_t)scratch->memory;
    block->warps = scratch->memory;
    memset(cpu_pointer(base + windows), 0, windows_size);
    for (u32 i = 0; i < count; i++) {
        cpu_warp *view = &block->warps[i].view;
        block->warps[i].block = block;
        block->warps[i].races = block->races;
        view->index = i;
        view->next = NO_POINT;
        memcpy(view->block_size, run->block_size, sizeof view->block_size);
        memcpy(view->grid_size, run->grid_size, sizeof view->grid_size);
        for (int axis = 0; axis < 3; axis++)
            view->cluster_size[axis] = run->cluster_size[axis];
        view->grid_id = run->id;
        view->has_clusters = run->has_clusters;
        view->dynamic_shared_size = run->dynamic_shared_size;
        view->registers = base + registers + i * layout->registers_size;
        view->windows = base + windows;
        view->args = (uintptr_t)run->args;
        view->globals = run->kernel->globals;
        view->workspace = run->is_cooperative ? (uintptr_t)&run->workspace : 0;
        view->shared = base + shared;
        view->shared_size = shared_size;
        view->stacks = base + stacks + i * warp_stacks;
        view->stack_size = layout->stack_size;
        empty_stacks(view);
    }
    set_thread_indices(block);
    return true;
}

static bool prepare(block_state *block, grid_run *run, block_scratch *scratch)
{
    block->run = run;
    block->next_in_cluster = block;
    block->thread_count = run->block_size[0] * run->block_size[1] * run->block_size[2];
    block->warp_count = (block->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    if (lay_out(block, scratch))
        return true;
    raise_fault(run, "ran out of host memory for the registers and stacks of a block");
    return false;
}

typedef struct resident {
    struct resident *next;
    block_state block;
    block_scratch scratch;
    void *cluster_memory; /* the first block of a cluster owns the shared memory of all */
} resident;

static void join_cluster(resident *first, block_state *block, u32 rank)
{
    for (u32 i = 0; i < block->warp_count; i++)
        block->warps[i].view.shared = (uintptr_t)first->cluster_memory + (u64)rank * CLUSTER_STRIDE;
    block->next_in_cluster = first->block.next_in_cluster;
    first->block.next_in_cluster = block;
}

/* Starts the next block, or the next cluster, and appends it to a list. Returns the list's new end,
 * or NULL if it was not started. */
static resident **start_next_block(grid_run *run, resident **end)
{
    u32 together = block_group_size(run);
    u64 index = atomic_fetch_add(&run->next_block, together);
    if (index >= run->block_count)
        return NULL;
    resident **first = end;
    for (u32 rank = 0; rank < together; rank++, end = &(*end)->next) {
        resident *r = *end = calloc(1, sizeof *r);
        if (r && together > 1 && !rank)
            r->cluster_memory = aligned_alloc(SCRATCH_ALIGNMENT, (size_t)together * CLUSTER_STRIDE);
        if (!r || (together > 1 && !(*first)->cluster_memory)) {
            raise_fault(run, "ran out of host memory for its blocks");
            return NULL;
        }
        if (!prepare(&r->block, run, &r->scratch))
            return NULL;
        if (together > 1)
            join_cluster(*first, &r->block, rank);
        start_block(&r->block, index + rank);
    }
    return end;
}

static void take_turn(block_state *block, u64 *live, u64 *waiting)
{
    if (!block->live_warps || stopped(block->run))
        return;
    run_round(block);
    *live += block->live_warps > 0;
    *waiting += seems_stuck(block);
}

/* Runs `first`, which may be NULL, and `more` new blocks or clusters in turns, until all have
 * ended. If they all seem stuck, they may be waiting for a later block, so their number is doubled.
 */
static void run_interleaved(grid_run *run, block_state *first, u64 more)
{
    resident *all = NULL, **end = &all;
    for (u64 live = 1; live && !stopped(run);) {
        for (; more && end; more--)
            end = start_next_block(run, end);
        u64 waiting = 0, memory = 0;
        live = 0;
        if (first)
            take_turn(first, &live, &waiting);
        for (resident *r = all; r; r = r->next) {
            take_turn(&r->block, &live, &waiting);
            memory += r->scratch.size;
        }
        more = waiting == live && memory < MAX_RESIDENT_SCRATCH
                   ? (live + block_group_size(run) - 1) / block_group_size(run)
                   : 0;
    }
    for (resident *next; all; all = next) {
        next = all->next;
        block_scratch_free(&all->scratch);
        free(all->cluster_memory);
        free(all);
    }
}

void block_run_all(grid_run *run, block_scratch *scratch, bool (*tick)(void *), void *tick_data)
{
    if (run->is_cooperative) {
        run_interleaved(run, NULL, run->block_count);
        return;
    }
    if (block_group_size(run) > 1) {
        while (!stopped(run) && run->next_block < run->block_count) {
            run_interleaved(run, NULL, 1);
            tick = tick && tick(tick_data) ? tick : NULL;
        }
        return;
    }
    block_state block = {.tick = tick, .tick_data = tick_data};
    if (!prepare(&block, run, scratch))
        return;
    u64 index;
    while (!stopped(run) && (index = atomic_fetch_add(&run->next_block, 1)) < run->block_count)
        run_block(&block, index);
    count_time(&block);
    if (scratch->size > SCRATCH_KEPT)
        block_scratch_free(scratch);
}

void block_scratch_free(block_scratch *scratch)
{
    free(scratch->memory);
    races_free(scratch->races);
    *scratch = (block_scratch){0};
}
