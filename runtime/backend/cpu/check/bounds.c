/* bounds.c: admits or reports an access that failed its inline check.
 *
 * A site is one load or store in the code. Each has a window: the address range that it used last,
 * which the translated code tests inline. Windows start empty at each launch. Only this file sets
 * them. */
#include "backend/cpu/device/block.h"
#include "backend/cpu/device/warp.h"

#include <inttypes.h>
#include <stdio.h>

/* For an address of unknown origin, a report names no array that is further away than this. */
enum { NEARBY = 4096 };

typedef struct {
    u64 address, size, slack;
    const char *kind, *name;
    u32 number; /* of a parameter; otherwise 0 */
    bool is_per_lane;
} region;

typedef struct {
    const access_site *site;
    u64 address;
    region best;
    u64 distance; /* by which the access misses `best` */
} search;

static u64 distance_to(const search *s, region r)
{
    if (s->address < r.address)
        return r.address - s->address;
    u64 offset = s->address - r.address;
    if (offset >= r.size)
        return offset - r.size + 1;
    return offset + s->site->size > r.size;
}

static void consider(search *s, region r)
{
    u64 distance = distance_to(s, r);
    if (distance < s->distance) {
        s->distance = distance;
        s->best = r;
    }
}

/* Like `consider`, but only if the access lies inside. A report never blames such a region. */
static void accept(search *s, region r)
{
    if (distance_to(s, r) == 0)
        consider(s, r);
}

static region region_of_range(const backend_range *range)
{
    return (region){range->address,
                    range->size,
                    range->slack,
                    range->number ? "parameter" : "an array whose pointer was taken",
                    range->number ? range->name : NULL,
                    range->number};
}

static const backend_range *range_of_parameter(const grid_run *run, u64 offset)
{
    for (u32 i = 0; i < run->outcome.reach.range_count; i++)
        if (run->outcome.ranges[i].number && run->outcome.ranges[i].offset == offset)
            return &run->outcome.ranges[i];
    return NULL;
}

/* Considers the regions of the site's origins. Returns whether the address must lie in one. */
static bool consider_origins(search *s, const grid_run *run)
{
    const kernel_layout *layout = &run->kernel->layout;
    bool has_number = s->site->has_wide_parameter, any = false;
    for (origin_set left = s->site->origins & ~ORIGIN_UNKNOWN; left; left &= left - 1) {
        const access_origin *origin = &layout->origins[__builtin_ctzll(left)];
        const backend_range *range = origin->name ? NULL : range_of_parameter(run, origin->offset);
        if (range)
            consider(s, region_of_range(range));
        else if (origin->name)
            consider(s, (region){run->kernel->globals + origin->offset, origin->size, 0, "variable",
                                 origin->name});
        else
            has_number = true;
        any |= range || origin->name;
    }
    /* What seems a number in a struct may be the address of a field's array. */
    for (u32 i = 0; any && has_number && i < run->outcome.reach.range_count; i++)
        if (run->outcome.ranges[i].is_nested)
            accept(s, region_of_range(&run->outcome.ranges[i]));
    /* A number from the host may be an index or an address. Access inference has told which. */
    return any && !(s->site->origins & ORIGIN_UNKNOWN) &&
           (!has_number || run->outcome.reach.stays_in_arguments);
}

bool bounds_may_write_elsewhere(const grid_run *run)
{
    const kernel_layout *layout = &run->kernel->layout;
    for (u32 i = 0; i < layout->site_count; i++) {
        const access_site *site = &layout->sites[i];
        bool is_global = site->space == SPACE_GLOBAL || site->space == SPACE_GENERIC;
        if (site->writes && is_global && !consider_origins(&(search){site}, run))
            return true;
    }
    return false;
}

static void consider_entry(const reach_entry *entry, void *data)
{
    byte_range addresses = entry->addresses.range;
    consider(data, region_of_range(&(backend_range){addresses.begin, range_size(addresses),
                                                    .slack = entry->slack}));
}

static void consider_global(search *s, const grid_run *run)
{
    if (consider_origins(s, run))
        return;
    for (u32 i = 0; i < run->outcome.reach.range_count; i++) {
        region r = region_of_range(&run->outcome.ranges[i]);
        if (!run->outcome.ranges[i].is_variable && distance_to(s, r) <= NEARBY)
            consider(s, r);
    }
    const backend_reach *reach = &run->outcome.reach;
    if (reach->others && s->distance)
        reach_visit(reach->others, reach->version,
                    range_at(s->address - NEARBY, (size_t)2 * NEARBY), consider_entry, s);
    const cpu_kernel *kernel = run->kernel;
    accept(s, (region){kernel->globals, kernel->globals_size, 0, "the module's variables"});
    accept(s, (region){(uintptr_t)&run->workspace, sizeof run->workspace, 0, "the grid's barrier"});
    region allocation = {.kind = "an allocation on the heap"};
    if (s->distance && heap_find(run->heap, s->address, &allocation.address, &allocation.size))
        consider(s, allocation);
    if (!run->outcome.ranges)
        accept(s, (region){0, UINT64_MAX, 0, "memory"});
}

static void find_region(search *s, const cpu_warp *w, u32 lane)
{
    const grid_run *run = block_run_of(w);
    u64 stack = w->stacks + lane * w->stack_size + FRAME_HEADER;
    u64 frame = ((const u64 *)cpu_pointer(w->registers + REGISTER_FRAME))[lane];
    region local = {stack, frame + s->site->frame_used - stack, 0, "local memory",
                    .is_per_lane = true};
    region shared = {w->shared, w->shared_size, 0, "shared memory"};
    u64 first = w->shared - (u64)w->rank * CLUSTER_STRIDE,
        rank = (s->address - first) / CLUSTER_STRIDE;
    if (block_group_size(run) > 1 && rank < block_group_size(run) && rank != w->rank)
        shared = (region){first + rank * CLUSTER_STRIDE, w->shared_size, 0,
                          "another block's shared memory"};
    region parameters = {w->args, run->kernel->args_size, 0, "the parameters"};
    switch (s->site->space) {
    case SPACE_SHARED:
        consider(s, shared);
        break;
    case SPACE_LOCAL:
        consider(s, local);
        break;
    case SPACE_PARAM:
        consider(s, parameters);
        accept(s, local);
        break;
    case SPACE_GENERIC:
        accept(s, parameters);
        if (distance_to(s, local) <= NEARBY)
            consider(s, local);
        if (distance_to(s, shared) <= NEARBY)
            consider(s, shared);
        consider_global(s, run);
        break;
    default:
        consider_global(s, run);
    }
}

static void describe(const search *s, const grid_run *run, char *out, size_t size)
{
    const region *r = &s->best;
    text words = {0};
    text_format(&words, "%.300s: %u byte%s at ", run->kernel->layout.places.data + s->site->place,
                s->site->size, s->site->size == 1 ? "" : "s");
    if (!r->kind) {
        text_format(&words, "address 0x%" PRIx64 ", which is in no array that it can reach",
                    s->address);
    } else {
        s64 offset = (s64)(s->address - r->address);
        text_format(&words, "offset %" PRId64 " of %s",
                    s->site->space == SPACE_SHARED ? (s32)offset : offset, r->kind);
        if (r->number)
            text_format(&words, " %u", r->number);
        if (r->name)
            text_format(&words, " '%.200s'", r->name);
        text_format(&words, ", which has %" PRIu64 " bytes", r->size);
    }
    snprintf(out, size, "%s", text_string(&words));
    text_free(&words);
}

static bool is_in_slack(const search *s)
{
    region widened = s->best;
    widened.size += widened.slack;
    return s->best.slack && distance_to(s, widened) == 0;
}

/* A write clears spoiled bytes. A read of one stops the launch, which inherits that fault. */
static bool admit_near_spoiled(grid_run *run, const access_site *site, u64 address)
{
    spoil_map *map = run->outcome.map;
    if (site->writes && !(site->traits & SITE_UPDATES)) {
        spoil_clear(map, range_at(address, site->size));
        return true;
    }
    spoil_cause *cause = spoil_find(map, range_at(address, site->size));
    if (cause && !atomic_exchange(&run->has_failed, true))
        run->outcome.inherited = cause;
    else
        spoil_release(map, cause);
    return !cause;
}

u32 cpu_admit(cpu_warp *w, u32 site, u32 lane, u64 address)
{
    grid_run *run = block_run_of(w);
    search s = {&run->kernel->layout.sites[site], address, .distance = UINT64_MAX};
    find_region(&s, w, lane);
    bool is_aligned = address % s.site->size == 0;
    if (is_aligned && s.distance == 0) {
        race_watch *races = ((warp_state *)w)->races;
        /* A region with spoiled bytes gets no window, so that every access to it comes here. */
        bool is_clean =
            !range_size(spoil_first(run->outcome.map, range_at(s.best.address, s.best.size)));
        if (!is_clean && !admit_near_spoiled(run, s.site, address))
            return false;
        if (races && (address - w->shared < w->shared_size || s.site->traits & SITE_ATOMIC))
            return races_admit(races, w, lane, s.site, address);
        if (is_clean && !s.best.is_per_lane)
            ((cpu_window *)cpu_pointer(w->windows))[site] =
                (cpu_window){s.best.address, s.best.size - s.site->size + 1};
        return true;
    }
    bool is_tolerated = is_aligned && is_in_slack(&s) && !run->is_strict;
    if (is_tolerated && atomic_exchange(&run->kernel->has_warned, true))
        return true;
    static const char *const offences[2][2] = {
        {"read out of bounds", "wrote out of bounds"},
        {"read from a misaligned address", "wrote to a misaligned address"}};
    const char *offence = offences[s.distance == 0][s.site->writes];
    char detail[FAULT_MESSAGE_MAX];
    describe(&s, run, detail, sizeof detail);
    if (is_tolerated)
        block_warn(w, lane, offence, detail,
                   s.site->writes ? "That value is in no element: fix the kernel's bounds check. "
                                    "check=strict makes this a fault"
                                  : "That is no element, so the result may be wrong: fix the "
                                    "kernel's bounds check. check=strict makes this a fault");
    else
        block_fault(w, lane, offence, detail);
    return is_tolerated;
}
