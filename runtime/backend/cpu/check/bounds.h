/* bounds.h: what the translator records of each access, so that it can be checked and named. */
#ifndef CPU_CHECK_BOUNDS_H
#define CPU_CHECK_BOUNDS_H

#include "backend/cpu/abi.h"
#include "ptx/opcode.h"
#include "ptx/provenance.h"

#include <stddef.h>

/* A site's origins are those of ptx/origins.h. Scratch memory needs no bit here, since every
 * generic access may use it, so that bit marks an address that may lead to any array. */
#define ORIGIN_UNKNOWN ORIGIN_SCRATCH

/* A module variable; or, if it has no name, the parameter at `offset`. */
typedef struct {
    const char *name;
    u64 offset, size;
} access_origin;

/* The traits of an access that check=race needs. */
enum {
    SITE_ATOMIC = 1,      /* or volatile; two such accesses never race */
    SITE_UPDATES = 2,     /* it reads what it writes */
    SITE_PUBLISHES = 4,   /* as a write, it may hand a lock or data to another thread */
    SITE_IN_LOCKSTEP = 8, /* it relies on the lanes of its warp running together */
    SITE_PLAIN_STORE = 16,
};

typedef struct {
    origin_set origins;
    bool has_wide_parameter; /* a 64-bit number from the host went into its address */
    state_space space;
    u32 size; /* a power of two, to which the address must be aligned */
    bool writes;
    u64 frame_used; /* bytes of the variables of the function that it is in */
    size_t place;   /* an offset in the layout's `places` */
    unsigned traits;
} access_site;

/* A thread's stack starts with this many bytes that are no variable's. */
enum { FRAME_HEADER = 16 };

#endif
