/* ptx_arena.c: hands out memory from a list of chunks. Chunks start small and double in size. */
#include "parser/ptx_arena.h"

#include <stdint.h>
#include <stdlib.h>

enum { FIRST_CHUNK_BYTES = 1 << 12, CHUNK_BYTES = 1 << 16 };

typedef struct ptx_chunk {
    struct ptx_chunk *next;
    size_t used, size;
    uint64_t data[];
} chunk;

void *ptx_arena_allocate(ptx_arena *arena, size_t bytes)
{
    bytes = (bytes + 7) & ~(size_t)7;
    chunk *c = arena->chunks;
    if (!c || c->size - c->used < bytes) {
        size_t size = !c ? FIRST_CHUNK_BYTES : c->size < CHUNK_BYTES ? 2 * c->size : CHUNK_BYTES;
        size = bytes > size ? bytes : size;
        if (!(c = calloc(1, sizeof *c + size)))
            return NULL;
        c->size = size;
        c->next = arena->chunks;
        arena->chunks = c;
    }
    c->used += bytes;
    return (char *)c->data + c->used - bytes;
}

void ptx_arena_free(ptx_arena *arena)
{
    while (arena->chunks) {
        chunk *c = arena->chunks;
        arena->chunks = c->next;
        free(c);
    }
}
