/* bounds.h: what the translator records of each access, so that it can be checked and named. */
#ifndef CPU_BOUNDS_H
#define CPU_BOUNDS_H

#include "backend/cpu/opcode.h"

/* A bit for each of a kernel's origins. */
typedef u64 origin_set;
enum { MAX_ORIGINS = 63 };
#define ORIGIN_UNKNOWN ((origin_set)1 << MAX_ORIGINS)

/* A module variable, or with no name, the parameter at `offset`. */
typedef struct {
    const char *name;
    u64 offset, size;
} access_origin;

typedef struct {
    origin_set origins;
    state_space space;
    u32 size; /* a power of two, to which the address must be aligned */
    bool writes;
    u64 frame_used; /* by the variables of the function that it is in */
    size_t place;   /* an offset in the layout's `places` */
} access_site;

/* A thread's stack starts with this many bytes that are no variable's. */
enum { FRAME_HEADER = 16 };

#endif
