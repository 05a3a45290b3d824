/* ptx_arena.h: memory that is allocated piece by piece and freed at once. All zeros is empty. */
#ifndef PARSER_PTX_ARENA_H
#define PARSER_PTX_ARENA_H

#include <stddef.h>

typedef struct {
    struct ptx_chunk *chunks;
} ptx_arena;

/* Zeroed and aligned to 8 bytes. NULL if memory ran out. */
void *ptx_arena_allocate(ptx_arena *, size_t bytes);

/* Leaves the arena empty, and ready for more use. */
void ptx_arena_free(ptx_arena *);

#endif
