/* import.c: keeps another library's memory until the tasks on it have ended. A fence would not do,
 * since the owner's allocator may reuse the memory on any stream.
 *
 * Every launch on tensors passes through here, so it allocates nothing once a loop is running. */
#include "array/interop/import.h"

#include "array/memory/buffer.h"
#include "core/os/clock.h"

#include <stdlib.h>

/* Asking the device what has ended costs about as much as a launch. */
#define REAP_INTERVAL (250 * MICROSECONDS)

/* A host that runs ahead of the device could fill it with dropped tensors. So it waits once more
 * than so many retired ones take more than this part of the device's memory. */
enum { FREELY_RETIRED = 8, RETIRED_PART = 16 };

static pk_status reserve(import_set *set, size_t count)
{
    for (; set->spare_count < count; set->spare_count++) {
        import *added = calloc(1, sizeof *added);
        if (!added)
            return error_no_memory();
        added->next = set->spare;
        set->spare = added;
    }
    return PK_OK;
}

static import *take_spare(import_set *set, byte_range block)
{
    import *self = set->spare;
    set->spare = self->next;
    set->spare_count--;
    const sched_resource *old = &self->block.resource;
    self->block = (pool_block){.resource = {old->records, .capacity = old->capacity},
                               .size = range_size(block),
                               .address = block.begin};
    self->launch = (sched_ticket){0};
    self->was_renewed = false;
    return self;
}

static pk_status check_memory(const array_context *arrays, uint64_t address)
{
    backend *device = arrays->sched->backend;
    return device->ops->check_memory ? device->ops->check_memory(device, address) : PK_OK;
}

pk_status import_new(array_context *arrays, byte_range block, uint64_t first_byte, import **out)
{
    TRY(check_memory(arrays, first_byte));
    TRY(reserve(&arrays->imports, 1));
    pool_block *made = &(*out = take_spare(&arrays->imports, block))->block;
    made->users = 1;
    made->resource.is_shared = true;
    made->resource.address = block.begin;
    return PK_OK;
}

/* ---- Retiring ---- */

static sched_access all_of(import *self)
{
    return (sched_access){&self->block.resource, {0, SIZE_MAX}, true};
}

static bool is_idle(array_context *arrays, import *self)
{
    if (arrays->devices[0].pool.is_closed)
        return true;
    return self->launch.task ? sched_has_ended(arrays->sched, self->launch)
                             : sched_is_ready(arrays->sched, all_of(self), false);
}

static import **slot_of(import_set *set, uint64_t address)
{
    return &set->counted[hash_step(0, address) % IMPORT_SLOTS];
}

static void uncount(import_set *set, import **slot)
{
    set->counted_imports--;
    set->counted_bytes -= (*slot)->block.size;
    *slot = NULL;
}

static void append(import_set *set, import *self)
{
    self->next = NULL;
    *(set->oldest ? &set->newest->next : &set->oldest) = self;
    set->newest = self;
}

static void retire(import_set *set, import *self)
{
    append(set, self);
    import **slot = slot_of(set, self->block.address);
    if (*slot)
        uncount(set, slot);
    *slot = self;
    set->counted_imports++;
    set->counted_bytes += self->block.size;
}

void import_release(array_context *arrays, pool_block *block)
{
    import_set *set = &arrays->imports;
    import *self = (import *)block;
    if (--block->users)
        return;
    fence_remove_partner(arrays->sched, &self->partner);
    block->resource.is_shared = false;
    if (!is_idle(arrays, self)) {
        retire(set, self);
        return;
    }
    self->next = set->oldest;
    set->oldest = self;
    set->newest = self->next ? set->newest : self;
    set->has_idle = true;
}

/* ---- Tensors ---- */

/* The same tensor, if it is still kept from an earlier launch. */
static import *find_kept(import_set *set, const array_tensor *t)
{
    import *self = *slot_of(set, t->addresses.begin);
    bool is_same = self && self->launch.task && self->owner == t->given->owner &&
                   self->release == t->given->release &&
                   self->block.address == t->addresses.begin &&
                   self->block.size == range_size(t->addresses);
    return is_same ? self : NULL;
}

pk_status import_check_tensors(array_context *arrays, const array_launch_request *request)
{
    for (size_t i = 0; i < request->tensor_count; i++) {
        if (!find_kept(&arrays->imports, &request->tensors[i]))
            TRY(check_memory(arrays, request->tensors[i].addresses.begin));
    }
    return reserve(&arrays->imports, request->tensor_count);
}

void import_keep_tensors(array_context *arrays, const array_launch_request *request,
                         sched_ticket launch)
{
    import_set *set = &arrays->imports;
    for (const array_tensor *t = request->tensors; t < request->tensors + request->tensor_count;
         t++) {
        import *self = find_kept(set, t);
        if (self) {
            self->launch = launch;
            self->was_renewed = true;
        } else if (t->given->release && !t->given->is_kept) {
            self = take_spare(set, t->addresses);
            self->partner.addresses.range = t->addresses;
            self->release = t->given->release;
            self->owner = t->given->owner;
            self->launch = launch;
            t->given->is_kept = true;
            retire(set, self);
        }
    }
}

/* ---- Giving back ---- */

static import *take_idle(array_context *arrays, bool stops_at_busy)
{
    scheduler *s = arrays->sched;
    import_set *set = &arrays->imports;
    import *idle = NULL, *busy = NULL;
    set->has_idle = false;
    for (import **link = &set->oldest, *self; (self = *link);) {
        if (!is_idle(arrays, self)) {
            if (stops_at_busy)
                return idle;
            busy = self;
            link = &self->next;
            continue;
        }
        /* From now on its owner may overwrite it unseen, so it stops counting as spoiled, unless it
         * is still shared here. */
        byte_range addresses = self->partner.addresses.range;
        if (!spoil_is_empty(&s->spoiled) &&
            !range_tree_find(arrays->escaped_addresses, addresses, NULL, NULL))
            spoil_clear(&s->spoiled, addresses);
        import **slot = slot_of(set, self->block.address);
        if (*slot == self)
            uncount(set, slot);
        *link = self->next;
        self->next = idle;
        idle = self;
    }
    set->newest = busy;
    return idle;
}

static void give_back(array_context *arrays, import *idle)
{
    if (!idle)
        return;
    import *last = NULL;
    size_t count = 0;
    error_pause();
    sched_unlock(arrays->sched);
    for (import *self = idle; self; last = self, self = self->next, count++)
        self->release(self->owner);
    sched_lock(arrays->sched);
    error_resume();
    last->next = arrays->imports.spare;
    arrays->imports.spare = idle;
    arrays->imports.spare_count += count;
}

void import_reap(array_context *arrays)
{
    if (!arrays->imports.oldest)
        return;
    error_pause();
    if (!arrays->sched->closed)
        sched_catch_up(arrays->sched);
    error_resume();
    arrays->imports.next_reap = clock_now_ns() + REAP_INTERVAL;
    give_back(arrays, take_idle(arrays, false));
}

void import_reap_idle(array_context *arrays)
{
    if (arrays->imports.has_idle)
        give_back(arrays, take_idle(arrays, true));
}

pk_status import_make_room(array_context *arrays)
{
    import_set *set = &arrays->imports;
    scheduler *s = arrays->sched;
    if (set->oldest && clock_now_ns() >= set->next_reap)
        import_reap(arrays);
    while (set->oldest && set->counted_imports > FREELY_RETIRED && !s->closed &&
           set->counted_bytes > s->backend->info.memory_bytes / RETIRED_PART) {
        import *oldest = set->oldest;
        if (oldest->was_renewed) { /* Waiting for it would leave the device with no work. */
            oldest->was_renewed = false;
            set->oldest = oldest->next;
            append(set, oldest);
            continue;
        }
        TRY(oldest->launch.task ? sched_wait_for(s, oldest->launch)
                                : sched_wait(s, all_of(oldest)));
        give_back(arrays, take_idle(arrays, true));
    }
    return PK_OK;
}

void import_set_free(import_set *set)
{
    for (import *self; (self = set->spare); free(self)) {
        set->spare = self->next;
        sched_resource_free(&self->block.resource);
    }
}
