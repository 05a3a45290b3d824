/* heap.h: the memory that kernels get from malloc. A device has one, of CUDA's default size.
 *
 * Its records lie outside it, and it stays mapped, so no kernel can harm the host through it. */
#ifndef CPU_DEVICE_HEAP_H
#define CPU_DEVICE_HEAP_H

#include "backend/cpu/abi.h"
#include "core/range.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    struct heap_pages *pages; /* NULL until the first malloc */
    u32 cursor;               /* where the next search starts */
} cpu_heap;

#define HEAP_EMPTY ((cpu_heap){.lock = PTHREAD_MUTEX_INITIALIZER})

void heap_destroy(cpu_heap *);

/* Empty until the first malloc. */
byte_range heap_addresses(cpu_heap *);

/* The allocation that an address is in, or lies just after. */
bool heap_find(cpu_heap *, u64 address, u64 *start, u64 *size);

#endif
