/* placement.h: chooses a launch's device, in a context that has several.
 *
 * A wrong estimate costs only time. Every function but the first needs the context's lock. */
#ifndef SCHEDULE_DEVICES_PLACEMENT_H
#define SCHEDULE_DEVICES_PLACEMENT_H

#include "schedule/sched.h"

/* What is known of one launch. Start from all zeros. Times are in nanoseconds, and a set of devices
 * is a mask. */
typedef struct {
    uint64_t bytes;
    uint64_t present[MAX_DEVICES];
    /* The time to move the missing bytes to each device: over the best link, over the worst, and as
     * `balanced` estimates it. */
    uint64_t best[MAX_DEVICES], worst[MAX_DEVICES], moving[MAX_DEVICES];
    uint64_t inputs_ready;
    unsigned parents, first_parent;
    unsigned unclaimed, first_unclaimed; /* parents that are still last on their streams */
} placement_query;

/* Bytes of an argument that are all valid in the same places. If there is no place, they are
 * zeros. */
typedef struct {
    size_t size;
    unsigned devices;
    unsigned arriving; /* those of `devices` to which the host has only just uploaded them */
    bool on_host, writes;
} placement_stretch;

/* A launch's position in the work of its device. All zeros stands for no launch. */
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
/* The launch needs the result of the one that has this ticket. */
void placement_add_input(const scheduler *, placement_query *, unsigned device, placement_ticket);
/* The launch's result will be needed on that device. */
void placement_add_consumer(const scheduler *, placement_query *, unsigned device, size_t size);

unsigned placement_choose(scheduler *, const placement_query *);

/* Counts a launch whose arguments have this many bytes. */
placement_ticket placement_note_launch(scheduler *, unsigned device, uint64_t bytes);

/* Whether that launch is among the latest, one for each device, and the host has not waited
 * since. */
bool placement_is_recent(const scheduler *, placement_ticket);

/* Counts a launch's work against another device, on which it will run when it is repeated. */
void placement_reassign(scheduler *, placement_ticket, unsigned from, unsigned to);

#endif
