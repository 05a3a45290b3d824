/* heap.c: malloc and free for kernels. It is a next-fit allocator of 16-byte grains. */
#include "backend/cpu/device/heap.h"

#include "backend/cpu/device/block.h"

#include <sys/mman.h>

enum { HEAP_BYTES = 8 << 20, GRAIN = 16, GRAINS = HEAP_BYTES / GRAIN };

typedef struct heap_pages {
    char memory[HEAP_BYTES];
    u32 owner[GRAINS]; /* for each grain: its allocation's first grain plus 1, or 0 if free */
    u32 size[GRAINS];  /* in bytes, of the allocation that starts at this grain */
} heap_pages;

/* Adds at least one spare byte, so that an access just past the end misses the next allocation. */
static u32 grains_for(u64 size)
{
    return (u32)(size / GRAIN + 1);
}

/* Returns the first of `count` free grains at or after `from`, or GRAINS if there is no such
 * gap. */
static u32 find_gap(const heap_pages *pages, u32 from, u32 count, u64 alignment)
{
    u32 start = from;
    for (u32 at = from; at < GRAINS;) {
        u32 owner = pages->owner[at];
        if (owner)
            start = at = owner - 1 + grains_for(pages->size[owner - 1]);
        else if (at == start && ((uintptr_t)pages + (u64)at * GRAIN) & (alignment - 1))
            start = ++at;
        else if (++at - start == count)
            return start;
    }
    return GRAINS;
}

static void set_owner(heap_pages *pages, u32 first, u32 owner)
{
    for (u32 i = 0, count = grains_for(pages->size[first]); i < count; i++)
        pages->owner[first + i] = owner;
}

static u64 allocate(cpu_heap *heap, u32 size, u64 alignment)
{
    if (!heap->pages) {
        void *pages = mmap(NULL, sizeof *heap->pages, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED)
            return 0;
        heap->pages = pages;
    }
    u32 count = grains_for(size), first = find_gap(heap->pages, heap->cursor, count, alignment);
    if (first == GRAINS && (first = find_gap(heap->pages, 0, count, alignment)) == GRAINS)
        return 0;
    heap->cursor = first + count;
    heap->pages->size[first] = size;
    set_owner(heap->pages, first, first + 1);
    return (uintptr_t)heap->pages->memory + (u64)first * GRAIN;
}

/* Returns the first grain of the allocation that holds an address, or GRAINS if none does. */
static u32 grain_of(const cpu_heap *heap, u64 address)
{
    u64 offset = address - (uintptr_t)heap->pages;
    u32 owner = heap->pages && offset < HEAP_BYTES ? heap->pages->owner[offset / GRAIN] : 0;
    return owner ? owner - 1 : GRAINS;
}

u64 cpu_malloc(cpu_warp *w, u64 size, u64 alignment)
{
    cpu_heap *heap = block_run_of(w)->heap;
    pthread_mutex_lock(&heap->lock);
    u64 address = size < HEAP_BYTES ? allocate(heap, (u32)size, alignment) : 0;
    pthread_mutex_unlock(&heap->lock);
    if (address)
        spoil_clear(block_run_of(w)->outcome.map, range_at(address, size));
    return address;
}

/* Returns false if the address is neither null nor the start of an allocation. */
u32 cpu_free(cpu_warp *w, u64 address)
{
    cpu_heap *heap = block_run_of(w)->heap;
    pthread_mutex_lock(&heap->lock);
    u32 first = grain_of(heap, address);
    bool is_start = first < GRAINS && address == (uintptr_t)heap->pages + (u64)first * GRAIN;
    if (is_start)
        set_owner(heap->pages, first, 0);
    pthread_mutex_unlock(&heap->lock);
    return is_start || !address;
}

bool heap_find(cpu_heap *heap, u64 address, u64 *start, u64 *size)
{
    pthread_mutex_lock(&heap->lock);
    u32 first = grain_of(heap, address);
    if (first < GRAINS) {
        *start = (uintptr_t)heap->pages + (u64)first * GRAIN;
        *size = heap->pages->size[first];
    }
    pthread_mutex_unlock(&heap->lock);
    return first < GRAINS;
}

byte_range heap_addresses(cpu_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    byte_range addresses = range_at((uintptr_t)heap->pages, heap->pages ? HEAP_BYTES : 0);
    pthread_mutex_unlock(&heap->lock);
    return addresses;
}

void heap_destroy(cpu_heap *heap)
{
    if (heap->pages)
        munmap(heap->pages, sizeof *heap->pages);
    pthread_mutex_destroy(&heap->lock);
}
