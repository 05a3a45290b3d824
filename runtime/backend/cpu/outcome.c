/* outcome.c: updates the map of spoiled bytes before and after a task. */
#include "backend/cpu/outcome.h"

static bool is_also_read(const task_outcome *self, const backend_range *output)
{
    for (uint32_t i = 0; i < self->reach.range_count; i++) {
        if (!self->ranges[i].overwrites &&
            range_overlaps(backend_addresses(&self->ranges[i]), backend_addresses(output)))
            return true;
    }
    return false;
}

bool outcome_begin(task_outcome *self, bool sees_accesses)
{
    if (self->reach.others)
        reach_forget_before(self->reach.others, self->reach.version);
    if (spoil_is_empty(self->map))
        return true;
    for (uint32_t i = 0; i < self->reach.range_count; i++) {
        const backend_range *range = &self->ranges[i];
        /* Reads of a __constant__ variable are not checked, nor are those through a handle. */
        bool is_seen = sees_accesses && !range->handle && (!range->is_variable || range->writes);
        if (!is_seen && !range->overwrites && !self->inherited)
            self->inherited = spoil_find(self->map, backend_addresses(range));
        if (range->writes && !self->earlier)
            self->earlier = spoil_find(self->map, backend_addresses(range));
    }
    for (uint32_t i = 0; i < self->reach.range_count && !self->inherited; i++) {
        const backend_range *range = &self->ranges[i];
        if (range->overwrites && !(sees_accesses && is_also_read(self, range)))
            spoil_clear(self->map, backend_addresses(range));
    }
    return !self->inherited;
}

static void spoil_entry(const reach_entry *entry, void *data)
{
    const task_outcome *self = data;
    spoil_mark(self->map, entry->addresses.range, self->inherited);
}

void outcome_end(task_outcome *self, bool has_failed, const char *message, bool writes_elsewhere,
                 byte_range heap)
{
    if (has_failed && !self->inherited)
        self->inherited = spoil_report(self->map, message, self->thread, self->earlier);
    for (uint32_t i = 0; self->inherited && i < self->reach.range_count; i++) {
        const backend_range *range = &self->ranges[i];
        if (range->writes && (range->number || range->is_variable || writes_elsewhere))
            spoil_mark(self->map, backend_addresses(range), self->inherited);
    }
    if (self->inherited && writes_elsewhere)
        spoil_mark(self->map, heap, self->inherited);
    if (self->inherited && self->reach.others && writes_elsewhere)
        reach_visit(self->reach.others, self->reach.version, (byte_range){0, SIZE_MAX}, spoil_entry,
                    self);
    spoil_release(self->map, self->inherited);
    spoil_release(self->map, self->earlier);
}
