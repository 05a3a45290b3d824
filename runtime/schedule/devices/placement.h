/* placement.h: chooses a launch's device, in a context that has several.
 *
 * Its estimates can cost only time. Every function but the first needs the scheduler's lock. */
#ifndef SCHEDULE_DEVICES_PLACEMENT_H
#define SCHEDULE_DEVICES_PLACEMENT_H

#include "schedule/sched.h"

/* What is known of one launch. All zeros is one with no arguments. Times are in nanoseconds, and
 * a set of devices has a bit for each. */
typedef struct {
    uint64_t bytes;
    uint64_t present[MAX_DEVICES];
    /* To bring the rest, over the best and the worst links that could; and as `balanced` has it. */
    uint64_t best[MAX_DEVICES], worst[MAX_DEVICES], moving[MAX_DEVICES];
    uint64_t inputs_ready;
    unsigned parents, first_parent;
    unsigned unclaimed, first_unclaimed; /* parents that are still last on their streams */
} placement_query;

/* Bytes of an argument that are all in the same places. With none, they are zeros. */
typedef struct {
    size_t size;
    unsigned devices;
    unsigned arriving; /* those of `devices` that have only just been sent them by the host */
    bool on_host, writes;
} placement_stretch;

/* A launch's place in the work of its device, or of nothing if all zeros. */
typedef struct {
    uint64_t serial, work, end;
} placement_ticket;

pk_status placement_open(scheduler *);

/* The host has waited, so the devices may have caught up. */
void placement_note_wait(scheduler *);

/* Call before the functions that describe a launch. */
void placement_begin(scheduler *);
void placement_add_stretch(const scheduler *, placement_query *, placement_stretch);
/* Finds the parents behind an access to memory on the device. */
void placement_add_access(const scheduler *, placement_query *, unsigned device, sched_access);
/* The launch needs what that one writes. */
void placement_add_input(const scheduler *, placement_query *, unsigned device, placement_ticket);
/* What the launch writes will be wanted on that device. */
void placement_add_consumer(const scheduler *, placement_query *, unsigned device, size_t size);

unsigned placement_choose(scheduler *, const placement_query *);

/* Counts a launch whose arguments have this many bytes. */
placement_ticket placement_note_launch(scheduler *, unsigned device, uint64_t bytes);

/* Whether that launch is one of the last round of the devices, with no wait since. */
bool placement_is_recent(const scheduler *, placement_ticket);

/* Counts a launch's work against another device, on which it will run when it is repeated. */
void placement_reassign(scheduler *, placement_ticket, unsigned from, unsigned to);

#endif
