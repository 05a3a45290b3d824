/* failure.h: decides which call fails, and makes it fail. */
#ifndef INJECTION_FAILURE_H
#define INJECTION_FAILURE_H

#include "polykern.h"

typedef enum {
    HOST_ALLOCATION, /* and whatever else needs host memory: threads, streams of libc, ... */
    BACKEND_CALL,    /* a slot of the CPU back end */
    DRIVER_CALL      /* an entry point of the stand-in for libcuda */
} failure_source;

typedef enum {
    ONCE,
    UNTIL_REPORTED, /* every later call fails too, until the host has been given an error */
    PERMANENTLY,    /* the host then gives up, and releases all while calls still fail */
    STICKY          /* as a kernel's fault */
} failure_mode;

typedef struct {
    failure_source source;
    failure_mode mode;
    uint64_t nth; /* from 1; 0 only counts */
} failure_plan;

/* Calls count, on any thread, from failure_arm() until failure_disarm(). */
void failure_arm(failure_plan);
void failure_disarm(void);

/* Counts a call. */
bool failure_is_due(failure_source);

uint64_t failure_calls(void);
bool failure_has_occurred(void);

/* For fake_driver.inject. */
unsigned failure_of_driver_call(void);

/* ---- What is allocated: allocator.c ---- */

enum { MAX_SITES = 128 };

/* How many blocks from each place in the code are in use. */
typedef struct {
    size_t site_count;
    struct {
        const void *address;
        size_t blocks;
    } sites[MAX_SITES];
} block_counts;

/* Only blocks made after this call are known. */
void allocator_watch(void);
block_counts allocator_live_blocks(void);
size_t *blocks_from_site(block_counts *, const void *site);

#endif
